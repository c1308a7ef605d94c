"""Moving steps between packed sequences and vector lanes.

A *piece* is a sequence, or a stretch of a long one. A *group* is ``LANES`` pieces that advance
together, one *row* a step. A *tile* is as many groups as suit the cache. Arrays in lane order
have the shape ``(rows, width, LANES)``.

A piece that continues another has one extra *lead* row, which observes nothing and stands for
the earlier piece's last step. So does every piece of a chain that emits on its arcs.
"""

from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from .._jit import lean_kernel, read_only, subroutine
from .._simd import LANES
from .._typing import Array
from ..sequences.alphabet import MISSING
from ..sequences.mapped import MappedSteps, Steps
from ..sequences.packed import concatenated_ranges, offsets_of
from .transpose import SLICE_WIDTH, read_slices, write_slices

# The fields of a lane. FIRST is the step of row 0; BEFORE and AFTER number its piece's seams.
FIRST, LEAD, ROWS, PIECE, BEFORE, AFTER = range(6)
N_FIELDS = 6
NO_SEAM = -1


class Pieces(NamedTuple):
    """Where each piece's steps are, and its seams. Without seams, those arrays may be empty."""

    starts: Array
    lengths: Array
    before: Array = np.zeros(0, np.int64)
    after: Array = np.zeros(0, np.int64)


Tiles: TypeAlias = list[tuple[Array, int]]
"""Each tile's ``(groups, fields, LANES)`` table, and its number of rows."""


@lean_kernel
def _deal(pieces: Pieces, order: Array, always_lead: bool, groups: Array, bounds: Array) -> None:
    bounds[0] = 0
    for group in range(len(groups)):
        for lane in range(LANES):
            piece = first = lead = rows = 0
            before = after = NO_SEAM
            if group * LANES + lane < len(order):
                piece = order[group * LANES + lane]
                before = pieces.before[piece] if len(pieces.before) else NO_SEAM
                after = pieces.after[piece] if len(pieces.after) else NO_SEAM
                lead = 1 if always_lead or before != NO_SEAM else 0
                first, rows = pieces.starts[piece] - lead, pieces.lengths[piece] + lead
            groups[group, FIRST, lane] = first
            groups[group, LEAD, lane] = lead
            groups[group, ROWS, lane] = rows
            groups[group, PIECE, lane] = piece
            groups[group, BEFORE, lane] = before
            groups[group, AFTER, lane] = after
        bounds[group + 1] = bounds[group] + groups[group, ROWS, 0]


def make_tiles(pieces: Pieces, chosen: Array, always_lead: bool, rows_per_tile: int) -> Tiles:
    """Deal some pieces into tiles of about equal work, longest first so that few rows are idle."""
    if len(chosen) > 1:
        rows = pieces.lengths if len(chosen) == len(pieces.lengths) else pieces.lengths[chosen]
        if len(pieces.before) and not always_lead:
            rows = rows + (pieces.before[chosen] != NO_SEAM)
        if (rows[1:] > rows[:-1]).any():
            chosen = chosen[np.argsort(-rows.astype(np.int16), kind="stable")]
    groups = np.empty((-(-len(chosen) // LANES), N_FIELDS, LANES), np.int64)
    bounds = np.empty(len(groups) + 1, np.int64)
    _deal(pieces, chosen, always_lead, groups, bounds)
    n_rows = int(bounds[-1])
    if 4 * n_rows <= rows_per_tile:  # too little work to wake a second thread for
        return [(groups, n_rows)] if n_rows else []
    n_tiles = 2 * -(-n_rows // (2 * rows_per_tile))  # an even number shares out better
    cuts = np.searchsorted(bounds, np.arange(n_tiles + 1) * n_rows // n_tiles)
    ranges = pairwise(zip(cuts.tolist(), bounds[cuts].tolist(), strict=True))
    return [(groups[a:b], stop - start) for (a, start), (b, stop) in ranges if a < b]


def gather(values: Steps, groups: Array, out: Array, fill: float | None = None) -> Array:
    """Copy ``(steps, channels)`` values into lane order. Idle rows read as missing, or ``fill``."""
    if isinstance(values, MappedSteps):
        lead = groups[:, LEAD].ravel()
        lengths = groups[:, ROWS].ravel() - lead
        values = values[concatenated_ranges(groups[:, FIRST].ravel() + lead, lengths)]
        groups = groups.copy()
        groups[:, FIRST] = (offsets_of(lengths)[:-1] - lead).reshape(-1, LANES)
    fill = missing_value(values) if fill is None else fill
    _gather(read_only(values), groups, values.dtype.type(fill), out)
    return out


@subroutine
def _whole_slices(groups: Array, group: int, width: int) -> tuple[int, int]:
    """The range of a group's values, counted along a lane, that all lanes can move in runs."""
    low = 0
    for lane in range(LANES):
        low = max(low, groups[group, LEAD, lane] * width)
    n_shared = max(groups[group, ROWS, LANES - 1] * width - low, 0)
    return low, low + n_shared // SLICE_WIDTH * SLICE_WIDTH


@lean_kernel
def _gather(values: Array, groups: Array, missing: float, out: Array) -> None:
    width = values.shape[1]
    flat, lanes = values.reshape(values.size), out.reshape(out.size // LANES, LANES)
    top = 0
    for group in range(len(groups)):
        n_values = groups[group, ROWS, 0] * width
        low, high = _whole_slices(groups, group, width)
        for i in range(low, high, SLICE_WIDTH):
            read_slices(flat, groups, group * N_FIELDS + FIRST, width, i, lanes, top + i)
        for start, stop in ((0, low), (high, n_values)):
            for i in range(start, stop):
                for lane in range(LANES):
                    lanes[np.uint64(top + i), lane] = missing
            for lane in range(LANES if start < stop else 0):
                first = groups[group, FIRST, lane] * width
                lead, rows = groups[group, LEAD, lane], groups[group, ROWS, lane]
                for i in range(max(start, lead * width), min(stop, rows * width)):
                    lanes[np.uint64(top + i), lane] = flat[np.uint64(first + i)]
        top += n_values


@lean_kernel
def scatter(in_lanes: Array, groups: Array, out: Array) -> None:
    """Copy results from lane order into ``(steps, width)``."""
    width = out.shape[1]
    flat, lanes = out.reshape(out.size), in_lanes.reshape(in_lanes.size // LANES, LANES)
    top = 0
    for group in range(len(groups)):
        n_values = groups[group, ROWS, 0] * width
        low, high = _whole_slices(groups, group, width)
        for i in range(low, high, SLICE_WIDTH):
            write_slices(flat, groups, group * N_FIELDS + FIRST, width, i, lanes, top + i)
        for start, stop in ((0, low), (high, n_values)):
            for lane in range(LANES if start < stop else 0):
                first = groups[group, FIRST, lane] * width
                lead, rows = groups[group, LEAD, lane], groups[group, ROWS, lane]
                for i in range(max(start, lead * width), min(stop, rows * width)):
                    flat[np.uint64(first + i)] = lanes[np.uint64(top + i), lane]
        top += n_values


def missing_value(values: Steps) -> float:
    return np.nan if values.dtype.kind == "f" else MISSING


def to_lanes(values: Array, fill: float | None = None) -> Array:
    """Deal independent ``(steps, width)`` values into lane order, padded with missing ones."""
    shape = (-(-len(values) // LANES) * LANES, values.shape[1])
    padded = np.full(shape, missing_value(values) if fill is None else fill, values.dtype)
    padded[: len(values)] = values
    return padded.reshape(-1, LANES, values.shape[1]).transpose(0, 2, 1).copy()


def from_lanes(in_lanes: Array) -> Array:
    """Undo ``to_lanes``, keeping its padding. Each column is contiguous, so sums are quick."""
    return in_lanes.transpose(1, 0, 2).reshape(in_lanes.shape[1], -1).T
