"""The terms of a regression: earlier steps, and what the data says of them before any fitting."""

import numpy as np

from ..._typing import Array
from ...sequences.batch import Outlier
from ...sequences.packed import Sequences

_GRID_FLOOR = 0.25  # in squared steps of the grid, as for a plain family
_UNUSUAL = 2.0  # standard deviations of a term


def with_past(
    values: Array, offsets: Array, n_lags: int, past: Array | None
) -> tuple[Array, Array]:
    """Put ``n_lags`` rows before each sequence: its ``(sequences, lags, width)`` past, or NaN.

    Return all the rows, and where each of the given ones has gone.
    """
    n_sequences = len(offsets) - 1
    places = np.arange(len(values)) + n_lags * np.repeat(
        np.arange(1, n_sequences + 1), np.diff(offsets)
    )
    rows = np.full((len(values) + n_lags * n_sequences, values.shape[1]), np.nan)
    rows[places] = values
    if past is not None:
        rows[_before(offsets[:-1], n_lags)] = past
    return rows, places


def _before(steps: Array, n_lags: int) -> Array:
    """The places in ``with_past`` of the lags of one step of each sequence, latest first."""
    return (steps + n_lags * np.arange(1, len(steps) + 1))[:, np.newaxis] - np.arange(1, n_lags + 1)


def last_lags(values: Array, offsets: Array, n_lags: int, past: Array | None) -> Array:
    """The ``(sequences, lags, width)`` lags of the step after each sequence, latest first."""
    return with_past(values, offsets, n_lags, past)[0][_before(offsets[1:], n_lags)]


def grid_floors(sample: Array) -> Array:
    """For each column that was rounded, the variance that keeps a state off one rounded value."""
    floors = np.zeros(sample.shape[1])
    for column, values in enumerate(sample.T):
        gaps = np.diff(np.unique(values[values == values]))
        gaps = gaps[gaps > 1e-9 * gaps.max(initial=0)]  # the rest is rounding noise
        if len(gaps):
            multiples = np.sort(gaps)[: len(gaps) // 2 + 1] / gaps.min()
            is_grid = np.abs(multiples - multiples.round()).max() < 0.01
            floors[column] = is_grid * _GRID_FLOOR * gaps.min() ** 2
    return floors


def explained(outliers: list[Outlier], data: Sequences, linked: Array, terms: Array) -> Array:
    """Mark the outliers that came with covariates as unusual as they are, such as a holiday's.

    ``linked`` is the observations on the scale of the predictor, and ``terms`` is standardised.
    Equal readings are judged together, since a mark for "no data" comes with any covariates.
    """
    names = [data.name_channel(column) for column in range(data.n_channels)]
    steps = np.array([outlier.step for outlier in outliers])
    columns = np.array([names.index(outlier.channel) for outlier in outliers])
    distances = np.zeros(len(steps))
    for column in np.unique(columns):
        values, mine = linked[:, column], columns == column
        distances[mine] = np.abs(values[steps[mine]] - np.nanmean(values)) / np.nanstd(values)
    reach = np.nan_to_num(np.abs(terms[steps])).max(axis=1, initial=0)
    is_matched = reach > np.maximum(_UNUSUAL, distances / 2)
    unmatched = {outlier[1:] for outlier, ok in zip(outliers, is_matched, strict=True) if not ok}
    return np.array([outlier[1:] not in unmatched for outlier in outliers])
