"""Wild readings in new recordings. To explain just one, a path would take in a wrong word."""

from dataclasses import replace

import numpy as np

from .._checks import ParameterError, warn_user
from .._typing import Array
from ..models.hmm import HMMEstimator
from ..models.parts import families_of
from ..sequences.batch import Outlier
from ..sequences.columns import join_columns
from ..sequences.numbers import to_numbers
from ..sequences.packed import Sequences

_MARGIN = 0.5  # in ranges of the training values


def _numbers(data: Sequences, channel: int) -> Array:
    return np.array(to_numbers(data.select([channel])).values)[:, 0]


def has_limits(hmm: HMMEstimator) -> bool:
    """Symbols have no range, angles wrap round, and a covariate may explain an extreme value."""
    has_angles = any(family.support == "angle" for family in families_of(hmm._emission()))
    return not (hmm.keep_outliers or hmm._is_symbolic or has_angles or hmm._covariates())


def find_limits(data: Sequences, outliers: list[Outlier]) -> Array:
    """Return each channel's lowest and highest credible value. Only varying numbers have any."""
    limits = np.tile([-np.inf, np.inf], (data.n_channels, 1))
    for channel in np.flatnonzero(np.array(data.kinds) == "number").tolist():
        values = np.delete(_numbers(data, channel), [outlier.step for outlier in outliers])
        low = np.fmin.reduce(values, initial=np.inf)
        high = np.fmax.reduce(values, initial=-np.inf)
        if low < high:
            limits[channel] = low - _MARGIN * (high - low), high + _MARGIN * (high - low)
    return limits


def hide_beyond(data: Sequences, limits: Array) -> Sequences:
    """Mark the values beyond the limits as missing, with a warning."""
    is_numeric = isinstance(limits, np.ndarray) and limits.dtype.kind in "iuf"
    if not is_numeric or limits.shape != (data.n_channels, 2):
        raise ParameterError(
            f"limits_ must be None, or an array of numbers with the shape ({data.n_channels}, 2)."
        )
    hidden, places, count = {}, [], 0
    for channel in np.flatnonzero(np.isfinite(limits).any(axis=1)).tolist():
        values, (low, high) = _numbers(data, channel), limits[channel]
        if len(steps := np.flatnonzero((values < low) | (values > high))):
            owner = data.owners(steps[0])
            row = steps[0] - data.offsets[owner]
            places.append(f"{values[steps[0]]:g} in row {row} of recording {owner}")
            values[steps] = np.nan
            hidden[channel], count = values, count + len(steps)
    if not hidden:
        return data
    warn_user(
        f"{count:,} reading(s) lie far outside the range of the training data, and are taken as "
        f"missing, such as {places[0]}. If they are many, check X's units and columns."
    )
    columns = [
        hidden[channel] if channel in hidden else np.asarray(data.select([channel]).values)[:, 0]
        for channel in range(data.n_channels)
    ]
    return replace(data, values=join_columns(columns))
