"""Lone, wild readings, such as -9999 for "no data". Each would take a state of its own."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from .._typing import Array
from ..sequences.batch import Outlier
from ..sequences.mapped import blocks, convert_steps
from ..sequences.packed import Sequences

_MOST_DISTINCT = 10  # on each side; more are a tail, or a rare regime
_LONGEST_RUN = 2
_LARGEST_SHARE = 0.02
_MARK_GAP = 10.0  # in ranges of the other values


def remove_outliers(
    data: Sequences,
    quantiles: Array,
    stabilise: Callable[[Array], Array],
    gap: float,
    removed: list[Outlier],
) -> Sequences:
    """Mark the outliers among some numbers as missing, and add them to ``removed``.

    ``stabilise`` is a rising function under which the family's tails are about normal.
    """
    for channel, steps, values in _wild_readings(data, quantiles, stabilise, gap):
        name = data.name_channel(channel)
        removed += [Outlier(int(i), name, float(x)) for i, x in zip(steps, values, strict=True)]
        blank = partial(_blank, channel, np.unique(values))
        data = data.with_values(convert_steps(data.values, blank))
    return data


def _wild_readings(
    data: Sequences, quantiles: Array, stabilise: Callable[[Array], Array], gap: float
) -> Iterator[tuple[int, Array, Array]]:
    """Yield the channel, steps and values of each group of outliers."""
    quantiles = _without_marks(quantiles)
    low, high = quantiles[:, 2], quantiles[:, -3]  # all but 5% on each side
    ranges = np.where(high > low, high - low, np.inf)
    steps, channels, values = _values_outside(data, low - ranges, high + ranges)
    for channel in sorted(set(channels.tolist())):
        bottom, top = stabilise(np.array([low[channel], high[channel]]))
        mine = np.flatnonzero(channels == channel)
        for beyond in (stabilise(values[mine]) - top, bottom - stabilise(values[mine])):
            wild = mine[beyond >= _first_after_gap(beyond[beyond > 0], top - bottom, gap)]
            is_mark = _is_mark(values[wild], _MARK_GAP * (high - low)[channel], quantiles[channel])
            if _are_lone(steps[wild], data) or (is_mark and _come_at_random(steps[wild], data)):
                yield channel, steps[wild], values[wild]


def _without_marks(quantiles: Array) -> Array:
    """Pull in the quantiles that a frequent mark for "no data" fills, up to a quarter a side."""
    quarter = quantiles.shape[1] // 4
    middle = quantiles[:, -quarter - 1] - quantiles[:, quarter]
    is_suspect = (quantiles[:, -3] - quantiles[:, 2] > _MARK_GAP * middle) & (middle > 0)
    quantiles = quantiles.copy()
    for channel in np.flatnonzero(is_suspect):
        row = quantiles[channel]
        others = row[(row > row[0]) & (row < row[-1])]
        for end in (row[0], row[-1]) if len(others) >= 2 * quarter else ():
            if _is_mark(row[row == end], _MARK_GAP * np.ptp(others), others):
                row[row == end] = end.clip(others[0], others[-1])
    return quantiles


def _is_mark(values: Array, distance: float, others: Array) -> bool:
    """Tell whether values are all one, far from the others. A 0 is more likely real."""
    if not len(values) or np.ptp(values) or not values[0]:
        return False
    return bool(abs(values[0] - np.median(others)) > distance > 0)


def _come_at_random(steps: Array, data: Sequences) -> bool:
    """Tell whether some steps follow each other about as seldom as by chance, unlike a state's."""
    by_chance = len(steps) ** 2 / len(data.values)
    n_pairs = np.count_nonzero(np.diff(steps) == 1)
    return bool(3 * len(steps) < len(data.values) and n_pairs <= by_chance + 4 * by_chance**0.5)


def _are_lone(steps: Array, data: Sequences) -> bool:
    """Tell whether some steps are few, and come in short runs within their sequences."""
    runs = np.flatnonzero(np.diff(steps, prepend=-2, append=-2) != 1)
    owners, counts = np.unique(data.owners(steps), return_counts=True)
    return bool(
        0 < len(steps) <= max(_LARGEST_SHARE * len(data.values), _LONGEST_RUN)
        and np.diff(runs).max() <= _LONGEST_RUN
        and (data.form == "series" or (counts < data.lengths[owners]).all())
    )


def blank_where(values: Array, encoded: Array) -> Array:
    """Mark as missing each feature of the columns whose first feature has the given value."""
    is_equal = encoded[:, : values.size] == values
    return np.where(np.tile(is_equal, encoded.shape[1] // values.size), np.nan, encoded)


def _blank(channel: int, wild: Array, steps: Array) -> Array:
    steps = steps.copy()
    steps[np.isin(steps[:, channel], wild), channel] = np.nan
    return steps


def _values_outside(data: Sequences, low: Array, high: Array) -> list[Array]:
    found = []
    for start, block in blocks(data.values):
        if not start:  # NumPy compares flat arrays far faster than narrow rows
            low, high = (limit[np.newaxis].repeat(len(block), 0).ravel() for limit in (low, high))
        flat = block.ravel()
        cells = np.flatnonzero((flat < low[: flat.size]) | (flat > high[: flat.size]))
        if len(cells):
            found.append((start * data.n_channels + cells, flat[cells]))
    if not found:
        return 3 * [np.zeros(0)]
    cells, values = map(np.concatenate, zip(*found, strict=True))
    return [*np.divmod(cells, data.n_channels), values]


def _first_after_gap(distances: Array, bulk: float, gap: float) -> float:
    """The least of the last few distances beyond the bulk that has a wide gap before it."""
    distances = np.append(bulk / 2, np.unique(distances))[-_MOST_DISTINCT - 1 :]
    after_gaps = distances[1:][np.diff(distances) > gap * (bulk + distances[:-1])]
    return float(after_gaps.min(initial=np.inf))
