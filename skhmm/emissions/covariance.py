"""The floor under variances, and the robust spread that it is relative to."""

import numpy as np

from .._typing import Array

_MAD_TO_SIGMA = 1.4826


def _median(values: Array, weights: Array) -> float:
    """The lower weighted median, which repeating a value and weighting it give alike."""
    if weights.min() == weights.max():
        middle = (len(values) - 1) // 2
        return float(np.partition(values, middle)[middle])
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def robust_centre_and_spread(steps: Array, weights: Array) -> tuple[Array, Array]:
    """Return each channel's median and scaled median absolute deviation, ignoring NaN.

    Where most values equal the median, the deviation is that of the others. A constant or
    unobserved channel has spread 0.
    """
    centres, spreads = np.zeros((2, steps.shape[1]))
    for channel, values in enumerate(np.ascontiguousarray(steps.T)):
        is_seen = ~np.isnan(values)
        if not is_seen.any():
            continue
        values, counts = values[is_seen], weights[is_seen]
        centres[channel] = _median(values, counts)
        deviations = np.abs(values - centres[channel])
        spreads[channel] = _median(deviations, counts)
        if not spreads[channel] and deviations.any():
            spreads[channel] = _median(deviations[deviations > 0], counts[deviations > 0])
    return centres, spreads * _MAD_TO_SIGMA


def is_positive_definite(matrices: Array) -> bool:
    """Tell whether every matrix has a Cholesky factor once scaled to a unit diagonal."""
    variances = np.diagonal(matrices, axis1=-2, axis2=-1)
    if not (variances > 0).all():
        return False
    spreads = np.sqrt(variances)
    try:
        np.linalg.cholesky(matrices / spreads[..., np.newaxis, :] / spreads[..., np.newaxis])
    except np.linalg.LinAlgError:
        return False
    return True


def floor_eigenvalues(covariances: Array, scale: Array, floor: float) -> Array:
    """Raise to ``floor`` the eigenvalues of matrices whose channels are measured in ``scale``.

    This is the most likely matrix among those that respect the floor, so EM still never falls.
    """
    identity, units = np.eye(len(scale)), np.outer(scale, scale)
    standard = covariances / units
    rounding = 4 * len(scale) * float(np.finfo(float).eps)
    if is_positive_definite((standard - floor * identity) * (1 - rounding * identity)):
        return covariances
    values, vectors = np.linalg.eigh(standard)
    lift = (vectors * np.maximum(floor - values, 0)[..., np.newaxis, :]) @ vectors.swapaxes(-1, -2)
    standard = standard + (lift + lift.swapaxes(-1, -2)) / 2
    # Beside a huge eigenvalue, the floor can be lost in rounding.
    while not is_positive_definite(standard * units * (1 - rounding * identity)):
        variances = np.abs(np.diagonal(standard, axis1=-2, axis2=-1)) + floor
        standard = standard + 2 * rounding * variances[..., np.newaxis] * identity
        rounding = min(2 * rounding, 0.25)
    return standard * units
