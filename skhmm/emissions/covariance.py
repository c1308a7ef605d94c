"""The floor under variances, and the robust spread that it is relative to."""

import numpy as np

from .._typing import Array

_MAD_TO_SIGMA = 1.4826
_MEDIAN = np.array([0.5])
_FIFTIETHS = (np.arange(50) + 0.382) / 50  # clear of the ties that round shares would make
_FIFTIETH_OF_NORMAL = 0.063  # the median gap between those quantiles, in standard deviations
_MOST_CLUSTER_SPREADS = 4.0


def _quantiles(values: Array, weights: Array, shares: Array) -> Array:
    """Lower weighted quantiles, which repeating a value and weighting it give alike."""
    if weights.min() == weights.max():
        return np.sort(values)[np.ceil(shares * len(values)).astype(int) - 1]
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")


def robust_centre_and_spread(steps: Array, weights: Array) -> tuple[Array, Array]:
    """Return each channel's median and robust standard deviation, ignoring NaN.

    The spread is the scaled median absolute deviation; where most values equal the median, that
    of the others. Where the values form narrow clusters far apart, it is cut to a few times what
    the gaps between close quantiles imply, or a floor based on it would swamp their variances.
    A constant or unobserved channel has spread 0.
    """
    centres, spreads = np.zeros((2, steps.shape[1]))
    for channel, values in enumerate(np.ascontiguousarray(steps.T)):
        is_seen = ~np.isnan(values)
        if not is_seen.any():
            continue
        values, counts = values[is_seen], weights[is_seen]
        centre, *ladder = _quantiles(values, counts, np.append(_MEDIAN, _FIFTIETHS))
        deviations = np.abs(values - centre)
        (deviation,) = _quantiles(deviations, counts, _MEDIAN)
        if not deviation and (is_off := deviations > 0).any():
            (deviation,) = _quantiles(deviations[is_off], counts[is_off], _MEDIAN)
        centres[channel], spreads[channel] = centre, deviation * _MAD_TO_SIGMA
        gaps = np.sort(np.diff(ladder))
        if (gaps := gaps[gaps > 0]).size:
            within = gaps[len(gaps) // 2] / _FIFTIETH_OF_NORMAL
            spreads[channel] = min(spreads[channel], _MOST_CLUSTER_SPREADS * within)
    return centres, spreads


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
