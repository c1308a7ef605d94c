"""A scan statistic: how rare a sequence's oddest stretch is, for a sequence of its length.

The surprises of the steps are summed over windows of 1, 2, 4, ... steps. Narrow windows find a
brief fault, and wide ones a slight but lasting one.
"""

from collections.abc import Iterator

import numpy as np

from .._typing import Array

_N_KNOTS = 16
_TAIL_COUNT = 20  # independent values from which a tail is extrapolated
_SHORTEST_TAIL = 0.05  # nats; normal data that never varies would otherwise make any change certain
_SHARE_OF_CHORD = 0.3  # in simulations, 0.5 began to miss brief faults among symbols
_DEPTHS = np.arange(1.0, 23) ** 2  # how far the log probability falls at each extrapolated knot
# Overlapping windows, and tests of neighbouring widths, count as fewer independent ones. These
# values give about equal false alarms for 5 to 3,000 steps of simulated HMMs.
_WINDOWS_A_WIDTH = 4
_SHARE_OF_A_TEST = 0.8
TAIL_SIZE = _N_KNOTS + len(_DEPTHS)


def window_sums(values: Array, owners: Array, n_widths: int) -> Iterator[tuple[Array, Array]]:
    """Yield, for each width, the sum of every window within a sequence, and that sequence."""
    for width in 2 ** np.arange(n_widths):
        yield values, owners
        is_whole = owners[:-width] == owners[width:]
        values, owners = (values[:-width] + values[width:])[is_whole], owners[width:][is_whole]


def weighted_quantiles(values: Array, weights: Array, levels: Array | float) -> Array:
    """Return the least values that have more than the given shares of the weight at or below."""
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    places = np.searchsorted(totals, (np.asarray(levels) + 1e-9) * totals[-1])
    return values[order[np.minimum(places, len(values) - 1)]]


def fit_tail(values: Array, weights: Array, width: int = 1) -> Array:
    """Return rising knots, and the log probability of reaching each, as ``(2, knots)``.

    The tail is empirical as far as the data goes. From there it is an exponential one whose
    length is uncertain, which makes it a Pareto tail.
    """
    values = values.round(3)  # so that equal ones tie
    last = np.clip(_TAIL_COUNT * width / weights.sum(), 1e-4, 0.25)
    knots = weighted_quantiles(values, weights, 1 - np.geomspace(1, last, _N_KNOTS))
    shares = np.array([weights @ (values >= knot) for knot in knots]) / weights.sum()
    beyond = weights * (values > knots[-1])
    excess = beyond @ (values - knots[-1]) / max(beyond.sum(), 1e-300)
    # The values may come in clumps, as those of symbols do, and the last clump have no excess.
    chord = (knots[-1] - weighted_quantiles(values, weights, 0.5)) / np.log(0.5 / last)
    length = max(excess, _SHARE_OF_CHORD * chord, _SHORTEST_TAIL * width**0.5)
    further = knots[-1] + length * _TAIL_COUNT * np.expm1(_DEPTHS / _TAIL_COUNT)
    return np.array([[*knots, *further], [*np.log(shares), *np.log(shares[-1]) - _DEPTHS]])


def log_tail(tail: Array, values: Array) -> Array:
    """Return the log probability of reaching each value."""
    return np.interp(values, *tail)


def _log_any(log_probabilities: Array, n_tries: Array) -> Array:
    """Return the log probability that any of several independent tries succeeds."""
    p = np.exp(log_probabilities).clip(1e-12, 1 - 1e-12)
    return np.minimum(log_probabilities + np.log(-np.expm1(n_tries * np.log1p(-p)) / p), 0.0)


def scan(tails: Array, values: Array, owners: Array, n_sequences: int) -> Array:
    """Return ``(widths, sequences)`` log p-values of the highest window; NaN where none fits."""
    found = np.full((len(tails), n_sequences), np.nan)
    for level, (sums, mine) in enumerate(window_sums(values, owners, len(tails))):
        bounds = mine.searchsorted(np.arange(n_sequences + 1))
        sequences = np.flatnonzero(bounds[1:] > bounds[:-1])
        firsts, counts = bounds[sequences], bounds[sequences + 1] - bounds[sequences]
        n_tries = 1 + (counts - 1) * min(1, _WINDOWS_A_WIDTH / 2**level)
        highest = np.maximum.reduceat(sums, firsts)
        found[level, sequences] = _log_any(log_tail(tails[level], highest), n_tries)
    return found


def combine(log_pvalues: Array) -> Array:
    """Return the log p-value of the lowest in each column. NaN is a test that was not made."""
    n_tests = np.count_nonzero(~np.isnan(log_pvalues), axis=0).clip(1)
    return _log_any(np.fmin(log_pvalues, 0.0).min(axis=0), 1 + _SHARE_OF_A_TEST * (n_tests - 1))
