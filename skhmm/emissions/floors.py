"""The floors under variances, which keep a state from collapsing onto a few values."""

import numpy as np

from .._typing import Array
from .scales import FEWEST_STEPS, Scales

DEFAULT_FLOOR = 1e-3
"""As a share of a column's squared spread."""
_SINGULAR = 1e-6  # of the floor; a thinner direction is an exact dependence among channels


def squared_units(scales: Scales) -> Array:
    return np.where(scales.spread > 0, scales.spread**2, 1.0)


def variance_floors(
    scales: Scales, share: float, means: Array, variances: Array, counts: Array
) -> Array:
    """Return the floor under each of the ``(..., columns)`` variances, from ``counts`` steps each.

    It is ``share`` of the squared spread; but lower, for a state whose many steps really lie
    closer, and higher, for a state on one value of a grid.
    """
    usual = share * squared_units(scales)
    if (variances >= np.maximum(usual, scales.grid_floors.max(axis=1))).all():
        return usual + np.zeros(variances.shape)
    distances = (means[..., np.newaxis] - scales.quantiles) ** 2
    narrowest = scales.narrowest[np.arange(len(usual)), distances.argmin(axis=-1)]
    is_believed = (counts >= FEWEST_STEPS) & (narrowest > 0)
    floors = np.where(is_believed, np.minimum(np.maximum(variances, narrowest), usual), usual)
    return np.maximum(floors, (scales.grid_floors - distances).max(axis=-1))


def is_positive_definite(matrices: Array) -> bool:
    """Tell whether every matrix has a Cholesky factor once scaled to a unit diagonal."""
    variances = np.diagonal(matrices, axis1=-2, axis2=-1)
    if not (variances > 0).all():
        return False
    try:
        np.linalg.cholesky(matrices / outer_roots(variances))
    except np.linalg.LinAlgError:
        return False
    return True


def outer_roots(variances: Array) -> Array:
    roots = np.sqrt(variances)
    return roots[..., np.newaxis] * roots[..., np.newaxis, :]


def inverses(covariances: Array) -> Array:
    """Invert matrices by way of their correlations, so that the units cost no digits."""
    units = outer_roots(np.diagonal(covariances, axis1=-2, axis2=-1))
    return np.linalg.inv(covariances / units) / units


def floor_matrices(
    covariances: Array, floors: Array, old: Array | None = None, is_believed: Array | bool = False
) -> Array:
    """Raise matrices until no direction has less variance than ``diag(floors)`` gives it.

    This is the most likely matrix among those that respect the floors, so EM still never falls.
    The floors give way as far as the ``old`` matrices were below them, and for a matrix
    that ``is_believed`` and is thin only because its channels are closely correlated.
    """
    identity, units = np.eye(floors.shape[-1]), outer_roots(floors)
    standard = covariances / units
    rounding = 4 * len(identity) * float(np.finfo(float).eps)
    if is_positive_definite((standard - identity) * (1 - rounding * identity)):
        return covariances
    least = 1.0 if old is None else np.linalg.eigvalsh(old / units)[..., :1].clip(1e-12, 1)
    values, vectors = np.linalg.eigh(standard)
    is_wide = (np.diagonal(standard, axis1=-2, axis2=-1) >= 1).all(axis=-1, keepdims=True)
    least = np.where(is_believed & is_wide & (values[..., :1] > _SINGULAR), 0.0, least)
    lift = (vectors * np.maximum(least - values, 0)[..., np.newaxis, :]) @ vectors.swapaxes(-1, -2)
    standard = standard + (lift + lift.swapaxes(-1, -2)) / 2
    # Beside a huge eigenvalue, the floor can be lost in rounding.
    while not is_positive_definite(standard * units * (1 - rounding * identity)):
        variances = np.abs(np.diagonal(standard, axis1=-2, axis2=-1)) + 1
        standard = standard + 2 * rounding * variances[..., np.newaxis] * identity
        rounding = min(2 * rounding, 0.25)
    return standard * units
