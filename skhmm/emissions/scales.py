"""What the training values of each numeric column say about its scale, before any fitting."""

from typing import NamedTuple

import numpy as np

from .._checks import check_floats
from .._typing import Array
from ..sequences.batch import Subsample
from ..sequences.numbers import LARGEST_VALUE

N_QUANTILES = 50
FEWEST_STEPS = 8
"""A narrow state is believed where this many steps back it."""
_SHARES = (np.arange(N_QUANTILES) + 0.382) / N_QUANTILES  # clear of the ties at round shares
_MAD_TO_SIGMA = 1.4826
_GAP_OF_NORMAL = 0.063  # the median gap between those quantiles, in standard deviations
_MOST_CLUSTER_SPREADS = 4.0
_NARROWEST_SHARE = 0.004  # of the data; on less, a rare repeated value could outscore a regime
_REPEATED_SHARE = 0.015
_NOISE = 1e-8  # of the range; closer values count as equal, where many are
_TIED_SHARE = 0.05  # of the distinct values
_GRID_FLOOR = 0.25
"""In squared grid steps. A normal density then sums to at most 1.015 over the grid's values."""


class Scales(NamedTuple):
    """One row for each column. A family keeps them as ``centre_``, ``spread_`` and so on."""

    centre: Array
    """The median."""
    spread: Array
    """A robust standard deviation; 0 for a constant or unobserved column."""
    quantiles: Array
    narrowest: Array
    """At each quantile, the variance of the few nearest other values."""
    grid_floors: Array
    """At each quantile, the least variance that keeps a state off that one rounded value."""

    def modes(self) -> Array:
        """The value that fills the most quantiles of each column, or NaN if none fills two."""
        counts = (self.quantiles[..., np.newaxis] == self.quantiles[:, np.newaxis]).sum(axis=2)
        modes = self.quantiles[np.arange(len(counts)), counts.argmax(axis=1)]
        return np.where((counts.max(axis=1) > 1) & (self.spread > 0), modes, np.nan)

    def checked(self, n_columns: int) -> "Scales":
        shapes = 2 * [(n_columns,)] + 3 * [(n_columns, N_QUANTILES)]
        return Scales(*map(check_floats, [name + "_" for name in self._fields], self, shapes))

    def extended(self, sample: Subsample, n_columns: int, for_floors: bool) -> "Scales":
        """Check the scales, and measure again the columns that were constant so far."""
        old = self.checked(n_columns)
        if old.spread.all() or not len(sample.weights):
            return old
        new = measure_columns(sample, for_floors)
        is_new = (old.spread == 0) & (new.spread > 0)
        return Scales(*(np.where(is_new, a.T, b.T).T for a, b in zip(new, old, strict=True)))


def measure_columns(sample: Subsample, for_floors: bool) -> Scales:
    """Measure each column of a sample of numbers, ignoring NaN; the floors only if asked."""
    columns = np.ascontiguousarray(sample.values[0].T)
    scales = Scales(*np.zeros((2, len(columns))), *np.zeros((3, len(columns), N_QUANTILES)))
    for column, values in enumerate(columns):
        if not np.isnan(values).all():
            for array, measured in zip(scales, _measure(values, sample, for_floors), strict=False):
                array[column] = measured
    if ((scales.spread > 0) & (scales.spread < 1 / LARGEST_VALUE)).any():
        raise ValueError("A channel of X varies by under 1e-100, too little to square. Rescale it.")
    return scales


class _Distribution:
    """Weighted values, on which repeating a value and weighting it give the same answers."""

    def __init__(self, values: Array, weights: Array) -> None:
        if weights.min() == weights.max():
            self.values = np.sort(values)
        else:
            order = np.argsort(values)
            self.values, weights = values[order], weights[order]
        self.below = np.concatenate([[0.0], weights.cumsum()])
        self.total = self.below[-1]

    def around(self, values: Array) -> tuple[Array, Array]:
        """The weight below each value, and at or below it."""
        low, high = self.values.searchsorted(values), self.values.searchsorted(values, "right")
        return self.below[low], self.below[high]

    def at(self, weight: Array | float) -> Array:
        """The lowest value that has this much weight at or below it."""
        places = self.below.searchsorted(weight - 1e-12 * self.total) - 1
        return self.values.take(places, mode="clip")


def _measure(column: Array, sample: Subsample, for_floors: bool) -> tuple[Array | float, ...]:
    values, weights = column, sample.weights
    if not (is_seen := column == column).all():
        values, weights = values[is_seen], weights[is_seen]
    data = _Distribution(values, weights)
    centre, quantiles = data.at(data.total / 2), data.at(_SHARES * data.total)
    unit, gaps = _NOISE * (quantiles[-2] - quantiles[1]), np.diff(data.values)
    if for_floors and 10 * np.count_nonzero((gaps > 0) & (gaps < unit / 10)) > len(gaps):
        # Values on a grid that arithmetic has blurred, such as differences of prices in cents.
        return _measure(centre + ((column - centre) / unit).round() * unit, sample, for_floors)
    spread = _robust_spread(np.abs(values - centre), weights, quantiles)
    if not for_floors:
        return centre, spread, quantiles
    low, high = data.around(quantiles)
    few = max(FEWEST_STEPS, _NARROWEST_SHARE * data.total)
    reach = np.minimum(
        np.where(low >= few, quantiles - data.at(low - few * (1 - 1e-6)), np.inf),
        np.where(high + few <= data.total, data.at(high + few) - quantiles, np.inf),
    )
    floors = np.zeros(N_QUANTILES)
    is_repeated = high - low > max(_REPEATED_SHARE * data.total, 1.5)
    if is_repeated.any() and (steps := _grid_steps(data, quantiles) * is_repeated).any():
        shares = (high - low) / data.total
        floors = _GRID_FLOOR * steps**2 * ~_is_state(quantiles, shares, column, sample)
    return centre, spread, quantiles, np.minimum(reach / 2, spread) ** 2, floors


def _robust_spread(deviations: Array, weights: Array, quantiles: Array) -> float:
    """The scaled median absolute deviation; where most values equal the median, that of the rest.

    Where the values form narrow clusters far apart, it is cut to a few times what the gaps
    between close quantiles imply.
    """
    data = _Distribution(deviations, weights)
    at_median = data.around(np.zeros(()))[1]
    spread = _MAD_TO_SIGMA * float(data.at(data.total / 2) or data.at((data.total + at_median) / 2))
    gaps = np.sort(quantiles[1:] - quantiles[:-1])
    if (gaps := gaps[gaps > 0]).size:
        return min(spread, _MOST_CLUSTER_SPREADS * gaps[len(gaps) // 2] / _GAP_OF_NORMAL)
    return spread


def _grid_steps(data: _Distribution, quantiles: Array) -> Array:
    """The distance to the neighbouring values, for the quantiles that lie on a grid.

    A value does if its nearest neighbour is repeated too. So does one between others that tie
    here and there, like a return of 0 among those of a price in cents. Its distance is then the
    radius that holds as many other values as it has repeats.
    """
    distinct = np.unique(data.values)
    weights = np.diff(data.around(distinct), axis=0)[0]
    places = distinct.searchsorted(quantiles)
    gaps = np.diff(distinct, prepend=-np.inf, append=np.inf)
    # Of two neighbours as near, the inner one counts, as the outer may be too rare to repeat.
    is_below = gaps[places] <= gaps[places + 1] * np.where(_SHARES < 0.5, 0.999, 1.001)
    nearest = np.where(is_below, places - 1, places + 1) % len(distinct)
    is_grid = weights[nearest] > max(_REPEATED_SHARE / 4 * data.total, 1.5)
    steps = np.where(is_grid, np.minimum(gaps[places], gaps[places + 1]), 0.0)
    if np.mean(weights > 1.5 * weights.min()) > _TIED_SHARE:
        is_inner = ~is_grid & (quantiles > quantiles[0]) & (quantiles < quantiles[-1])
        distances = np.sort(np.abs(quantiles[:, np.newaxis] - quantiles), axis=1)
        n_equal = np.count_nonzero(distances == 0, axis=1)
        ranks = n_equal + np.minimum(n_equal, (N_QUANTILES - n_equal) // 2) - 1
        steps[is_inner] = distances[np.arange(N_QUANTILES), ranks][is_inner]
    return np.nan_to_num(steps, posinf=0)


def _is_state(quantiles: Array, shares: Array, column: Array, sample: Subsample) -> Array:
    """Tell which repeated values are a state of their own, such as a machine that is off.

    Whether a step is in a state is a Markov chain, whose autocorrelation at lag 2 is about the
    square of that at lag 1. A value that merely turns up within regimes has either none, or as
    much at both lags.
    """
    places = quantiles.searchsorted(column).clip(max=N_QUANTILES - 1)
    is_quantile, is_linked, correlations = quantiles[places] == column, sample.follows, []
    for lag in (1, 2):
        weights = (sample.weights * is_quantile * is_linked)[lag:] * ~np.isnan(column[:-lag])
        stays = np.bincount(places[lag:], weights * (column[lag:] == column[:-lag]), N_QUANTILES)
        chance = stays / np.maximum(np.bincount(places[lag:], weights, N_QUANTILES), 1e-300)
        correlations.append((chance[quantiles.searchsorted(quantiles)] - shares) / (1 - shares))
        is_linked = is_linked & np.roll(is_linked, 1)
    first, second = correlations
    noise = 0.5 / np.sqrt(shares * sample.weights.sum())  # the most that a standard error can be
    return (np.abs(first) > 0.2 + 3 * noise) & (second - first**2 < 0.05)
