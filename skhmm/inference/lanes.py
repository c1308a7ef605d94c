"""Moving steps between packed sequences and vector lanes.

A *piece* is a sequence, or a stretch of a long one. A *group* is ``LANES`` pieces that advance
together, one *row* a step. A *tile* is as many groups as suit the cache. Arrays in lane order
have the shape ``(rows, width, LANES)``.

A piece that continues another has one extra *lead* row, which observes nothing and stands for
the earlier piece's last step. So does every piece of a chain that emits on its arcs.
"""

import numpy as np

from .._jit import kernel, read_only
from .._simd import LANES
from .._typing import Array
from ..sequences.alphabet import MISSING
from ..sequences.mapped import MappedSteps, Steps
from ..sequences.packed import offsets_of, spell_out

# The fields of a piece. FIRST is the step of row 0; BEFORE and AFTER number its seams.
FIRST, LEAD, ROWS, SEQUENCE, BEFORE, AFTER = range(6)
NO_SEAM = -1


def make_pieces(
    starts: Array,
    lengths: Array,
    sequences: Array,
    before: Array | int = NO_SEAM,
    after: Array | int = NO_SEAM,
    always_lead: bool = False,
) -> Array:
    """Return a table with one row for each field and one column for each piece."""
    lead = 1 if always_lead else before != NO_SEAM
    pieces = np.empty((6, len(starts)), np.int64)
    for field, values in enumerate((starts - lead, lead, lengths + lead, sequences, before, after)):
        pieces[field] = values
    return pieces


def make_groups(pieces: Array) -> Array:
    """Deal pieces into ``(groups, fields, LANES)``, longest first so that few rows are idle."""
    n_pieces = pieces.shape[1]
    rows = pieces[ROWS]
    if n_pieces > 1 and (rows[1:] > rows[:-1]).any():
        pieces = pieces.take(np.argsort(-rows.astype(np.int16), kind="stable"), axis=1)
    padded = np.zeros((6, -(-n_pieces // LANES) * LANES), np.int64)
    padded[:, :n_pieces] = pieces
    padded[BEFORE:, n_pieces:] = NO_SEAM
    return padded.reshape(6, -1, LANES).transpose(1, 0, 2).copy()


def make_tiles(groups: Array, rows_per_tile: int) -> list[tuple[Array, int]]:
    """Split the groups into runs of about equal work, each with its number of rows."""
    if len(groups) == 1:
        return [(groups, int(groups[0, ROWS, 0]))]
    bounds = offsets_of(groups[:, ROWS, 0])
    n_tiles = -(-int(bounds[-1]) // rows_per_tile)
    n_tiles += n_tiles > 1 and n_tiles % 2  # an even number shares out better
    cuts = np.searchsorted(bounds, np.arange(n_tiles + 1) * bounds[-1] // n_tiles).tolist()
    ranges = zip(cuts[:-1], cuts[1:], strict=True)  # noqa: RUF007
    return [(groups[a:b], int(bounds[b] - bounds[a])) for a, b in ranges if a < b]


def gather(values: Steps, groups: Array, out: Array) -> Array:
    """Copy ``(steps, channels)`` values into lane order. Idle rows read as missing."""
    if isinstance(values, MappedSteps):
        lead = groups[:, LEAD].ravel()
        lengths = groups[:, ROWS].ravel() - lead
        values = values[spell_out(groups[:, FIRST].ravel() + lead, lengths)]
        groups = groups.copy()
        groups[:, FIRST] = (offsets_of(lengths)[:-1] - lead).reshape(-1, LANES)
    missing = np.nan if values.dtype.kind == "f" else MISSING
    _gather(read_only(values), groups, values.dtype.type(missing), out)
    return out


@kernel
def _gather(values: Array, groups: Array, missing: float, out: Array) -> None:
    n_channels = values.shape[1]
    top = 0
    for group in range(len(groups)):
        n_rows = groups[group, ROWS, 0]
        for lane in range(LANES):
            first, lead = groups[group, FIRST, lane], groups[group, LEAD, lane]
            length = groups[group, ROWS, lane]
            if n_channels == 1:
                for t in range(lead, length):
                    out[np.uint64(top + t), 0, lane] = values[np.uint64(first + t), 0]
            else:
                for t in range(lead, length):
                    for channel in range(n_channels):
                        out[np.uint64(top + t), channel, lane] = values[
                            np.uint64(first + t), channel
                        ]
            for t in range(length - lead, n_rows):
                idle = 0 if t < length else t
                for channel in range(n_channels):
                    out[top + idle, channel, lane] = missing
        top += n_rows


@kernel
def scatter(in_lanes: Array, groups: Array, out: Array) -> None:
    """Copy results from lane order into ``(steps, width)``."""
    top = 0
    for group in range(len(groups)):
        n_rows = groups[group, ROWS, 0]
        # A few rows at a time, so that all the lanes find them in the cache.
        for low in range(0, n_rows, 16):
            for lane in range(LANES):
                first, lead = groups[group, FIRST, lane], groups[group, LEAD, lane]
                for t in range(max(low, lead), min(low + 16, groups[group, ROWS, lane])):
                    for k in range(out.shape[1]):
                        out[np.uint64(first + t), k] = in_lanes[np.uint64(top + t), k, lane]
        top += n_rows


def to_lanes(values: Array, fill: float) -> Array:
    """Deal independent ``(steps, width)`` values into lane order, padded with ``fill``."""
    padded = np.full((-(-len(values) // LANES) * LANES, values.shape[1]), fill, values.dtype)
    padded[: len(values)] = values
    return padded.reshape(-1, LANES, values.shape[1]).transpose(0, 2, 1).copy()


def from_lanes(in_lanes: Array, n_steps: int) -> Array:
    """Undo ``to_lanes``."""
    return in_lanes.transpose(0, 2, 1).reshape(-1, in_lanes.shape[1])[:n_steps]
