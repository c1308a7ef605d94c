"""Small formulas that several families, and the transitions, share."""

import numpy as np
from scipy.special import digamma, i0e, i1e, zeta

from .._jit import lean_kernel
from .._typing import Array

_NEGLIGIBLE = 1e-200  # a state with less weight has lost its data, and keeps its parameters


def ratio(total: Array, weight: Array, otherwise: Array) -> Array:
    """``total / weight``, or ``otherwise`` where there is next to no weight."""
    return np.divide(total, weight, out=otherwise.copy(), where=weight > _NEGLIGIBLE)


@lean_kernel
def _normalise(counts: Array, rows: Array) -> None:
    for i in range(len(rows)):
        total = 0.0
        for j in range(rows.shape[1]):
            total += counts[i, j]
        for j in range(rows.shape[1] if total > _NEGLIGIBLE else 0):
            rows[i, j] = counts[i, j] / total


def normalise_rows(counts: Array, otherwise: Array) -> Array:
    """Turn counts into probabilities; a row without counts becomes that of ``otherwise``."""
    rows = np.empty(counts.shape)
    rows[...], shape = otherwise, (-1, counts.shape[-1])
    _normalise(np.ascontiguousarray(counts, float).reshape(shape), rows.reshape(shape))
    return rows


def keep_held(rows: Array, is_held: Array, old: Array) -> Array:
    """Give the held entries of rows of probabilities their ``old`` values.

    The others share the rest in proportion, which is the M-step under that constraint.
    """
    rest = np.where(is_held, 0.0, old)
    shares = normalise_rows(np.where(is_held, 0.0, rows), normalise_rows(rest, rest))
    return np.where(is_held, old, shares * rest.sum(axis=-1, keepdims=True))


def over_probabilities(counts: Array, probabilities: Array) -> Array:
    """The derivative of ``counts * log(probabilities)``, or 0 where there can be no count."""
    return ratio(counts, probabilities, np.zeros(probabilities.shape))


def log_of(probabilities: Array) -> Array:
    """The logarithm, with -inf and no warning for zero."""
    return np.log(probabilities, out=np.full(probabilities.shape, -np.inf), where=probabilities > 0)


def dirichlet_log_prior(probabilities: Array, pseudo_count: Array | float) -> float:
    """The log prior that adds ``pseudo_count`` to each allowed, and so non-zero, entry."""
    if isinstance(pseudo_count, np.ndarray):
        return float((pseudo_count * np.log(np.where(probabilities > 0, probabilities, 1))).sum())
    if not pseudo_count:
        return 0.0
    return pseudo_count * float(np.log(probabilities[probabilities > 0]).sum())


def draw_from_rows(rows: Array, chosen: Array, rng: np.random.Generator) -> Array:
    """Draw one column from each ``rows[chosen[i]]``, a row of probabilities."""
    drawn = np.empty(len(chosen), np.int64)
    order = np.argsort(chosen, kind="stable")
    used, firsts = np.unique(chosen[order], return_index=True)
    for row, steps in zip(used, np.split(order, firsts[1:]), strict=False):
        drawn[steps] = rng.choice(rows.shape[1], len(steps), p=rows[row] / rows[row].sum())
    return drawn


def mixture_moments(weights: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    """Each column's mean and variance, where ``weights[..., k]`` mixes the given distributions."""
    mean = weights @ means
    variance = np.zeros(mean.shape)
    for k in range(len(means)):
        weight = weights[..., k, np.newaxis]
        variance += weight * np.where(weight > 0, variances[k] + (means[k] - mean) ** 2, 0.0)
    return mean, variance


def weighted_moments(x: Array, weights: Array) -> tuple[Array, Array]:
    """Each state's mean and variance, from arrays as ``Emission.statistics`` takes them."""
    shares = weights / weights.sum(axis=0)
    mean = (shares * x).sum(axis=0)
    return mean, (shares * (x - mean) ** 2).sum(axis=0)


def mean_length(concentrations: Array) -> Array:
    """The length of the mean of unit vectors whose angles have a von Mises distribution."""
    return i1e(concentrations) / i0e(concentrations)


def gamma_shape(gap: Array) -> Array:
    """Solve ``log(a) - digamma(a) = gap``, by Newton's method on ``1 / a`` (Minka)."""
    gap = np.maximum(gap, 1e-12)
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(3):
        step = (np.log(shape) - digamma(shape) - gap) / (shape - shape**2 * zeta(2, shape))
        shape = np.where(shape < 1e5, 1 / (1 / shape + step), shape)  # above, the guess is exact
    return shape
