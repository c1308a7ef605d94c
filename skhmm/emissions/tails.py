"""Where observations lie in their distributions, which is what residuals measure.

*Tails* are three arrays, stacked: the probability of a value below x, of x itself, and of a value
above it. Far from the middle each is computed apart, as 1 minus the others would round to 0.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy import stats

from .._typing import Array
from .distributions import Distribution

if TYPE_CHECKING:
    from .base import Emission

_MOST_DRAWS, _FEWEST_DRAWS, _MOST_DRAWN_VALUES = 2**17, 10_000, 2**23


def of_scipy(distribution: Distribution, x: Array) -> Array:
    """The tails of a frozen SciPy distribution, whose parameters broadcast against ``x``."""
    up_to = distribution.cdf(x)
    # The upper tail can cost ten times as much, so it is computed only where digits are at stake.
    above, is_far = 1 - up_to, up_to > 1 - 1e-5

    def far(values: Array) -> Array:
        return np.broadcast_to(values, is_far.shape)[is_far]

    named = {name: far(values) for name, values in distribution.kwds.items()}
    above[is_far] = distribution.dist.sf(far(x), *map(far, distribution.args), **named)
    if hasattr(distribution, "pmf"):
        return np.array([distribution.cdf(x - 1), distribution.pmf(x), above])
    return np.array([up_to, 0 * above, above])


def of_angles(means: Array, concentrations: Array, angles: Array) -> Array:
    """The tails of von Mises distributions, on a circle that is cut at pi."""
    cdf = stats.vonmises(concentrations.clip(1e-300), means).cdf  # it grows by 1 with each turn
    below = (cdf(angles[:, np.newaxis]) - cdf(-np.pi)).clip(1e-16, 1 - 1e-16)
    return np.array([below, 0 * below, 1 - below])


def of_symbols(probabilities: Array, positions: Array) -> Array:
    """The tails of ``(steps or 1, states, symbols)`` probabilities, in the order of the symbols.

    A step whose position is negative has none, and gets NaN.
    """
    below = np.cumsum(probabilities, axis=-1) - probabilities
    above = np.cumsum(probabilities[..., ::-1], axis=-1)[..., ::-1] - probabilities
    chosen = positions.reshape(1, -1, 1, 1)
    found = np.take_along_axis(np.array([below, probabilities, above]), chosen.clip(0), axis=-1)
    return np.where(chosen < 0, np.nan, found)


def of_cdf(family: "Emission", x: Array) -> Array:
    """The tails that follow from a family's own ``cdf``, which sees nothing outside its support."""
    is_seen = x == x
    filled = np.where(is_seen, x, np.nanmax(x) if is_seen.any() else family._draws(1)[0, 0])
    below = up_to = family.cdf(filled)
    if np.shape(up_to) != (shape := (len(x), family.n_states_, family.n_columns_)):
        name = type(family).__name__
        raise ValueError(f"{name}.cdf must return the shape {shape}; got {np.shape(up_to)}.")
    if family._is_discrete:
        below = np.where(filled > 0, family.cdf(np.maximum(filled - 1, 0)), 0.0)
    above = np.maximum(1 - up_to, np.finfo(float).epsneg / 2)  # what rounding to 1 may hide
    return np.where(is_seen, [below, up_to - below, above], np.nan)


def of_draws(family: "Emission", x: Array) -> Array:
    """Estimate the tails by the rank of each value among the family's draws."""
    shape = family.n_states_, family.n_columns_
    n_draws = min(max(_MOST_DRAWN_VALUES // (shape[0] * shape[1]), _FEWEST_DRAWS), _MOST_DRAWS)
    draws, counts = family._draws(n_draws), np.empty((3, len(x), *shape))
    for state, column in np.ndindex(shape):
        ordered, values = np.sort(draws[:, state, column]), x[:, 0, column]
        low, high = ordered.searchsorted(values), ordered.searchsorted(values, "right")
        counts[:, :, state, column] = low, high - low + 1, n_draws - high  # x is one more draw
    return np.where(x == x, counts / (n_draws + 1), np.nan)
