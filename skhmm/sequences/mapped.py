"""Steps that stay on disk until a part of them is needed."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from .._typing import Array
from .columns import Columns, join_columns

BLOCK_SIZE = 2**17
"""Values handled at once by code that must not copy all the steps."""


def _take(array: Array, rows: Array) -> Array:
    # take is quicker than indexing, but would first copy a whole array that is not in C order.
    is_plain = array.flags.c_contiguous and array.flags.aligned
    return array.take(rows, axis=0) if is_plain else array[rows]


class MappedSteps:
    """Memory-mapped arrays that act as their concatenation, converted as they are read."""

    def __init__(
        self, parts: Sequence[Array], conversions: Sequence[Callable[[Array], Array]] = ()
    ) -> None:
        self.parts = list(map(np.asarray, parts))  # plain views are quicker to index
        self.conversions = conversions
        self.offsets = np.cumsum([0, *map(len, parts)])
        nothing = self.convert(self.parts[0][:0])
        self.dtype = nothing.dtype
        self.shape = (int(self.offsets[-1]), *nothing.shape[1:])

    def convert(self, values: Array) -> Array:
        for conversion in self.conversions:
            values = conversion(values)
        return values

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array) -> Array:
        """Read the steps at the given positions."""
        owners = np.searchsorted(self.offsets, rows, side="right") - 1
        places = rows - self.offsets[owners]
        cuts = [0, *(np.flatnonzero(np.diff(owners)) + 1).tolist(), len(rows)]
        found = [_take(self.parts[owners[a]], places[a:b]) for a, b in pairwise(cuts) if a < b]
        return self.convert(np.concatenate([self.parts[0][:0], *found]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        # In blocks, so that a few channels of a large file take only their own memory.
        nothing = np.empty((0, *self.shape[1:]), self.dtype)
        return np.concatenate([nothing, *(block for _, block in blocks(self))], dtype=dtype)

    def keep(self, starts: Array, stops: Array) -> "MappedSteps":
        """Keep some ranges of steps, each of which lies within one part."""
        owners = np.searchsorted(self.offsets[:-1], starts, side="right") - 1
        base = self.offsets[owners]
        ranges = zip(owners, starts - base, stops - base, strict=True)
        parts = [self.parts[i][start:stop] for i, start, stop in ranges]
        return MappedSteps(parts, self.conversions)


Steps: TypeAlias = Array | MappedSteps
"""Until steps are encoded, ``Columns`` may stand in for the array."""


def select_channels(values: Steps, positions: Sequence[int]) -> Steps:
    """Keep some channels, each in its own dtype. Mapped steps stay on disk."""
    if isinstance(values, Columns):
        return join_columns([values.columns[position] for position in positions])
    return convert_steps(values, itemgetter((slice(None), list(positions))))


def blocks(values: Steps) -> Iterator[tuple[int, Array]]:
    """Yield the position and the values of consecutive blocks of steps."""
    if type(values) is np.ndarray and 0 < values.size <= BLOCK_SIZE:
        yield 0, values
        return
    stored = values.parts[0] if isinstance(values, MappedSteps) else values
    size = max(1, BLOCK_SIZE // max(1, math.prod(stored.shape[1:])))
    for start in range(0, len(values), size):
        stop = min(start + size, len(values))
        if isinstance(values, MappedSteps):
            yield start, values[np.arange(start, stop)]
        else:
            yield start, values[start:stop]


def convert_steps(values: Steps, convert: Callable[[Array], Array]) -> Steps:
    """Convert steps in memory now, and mapped steps whenever they are read."""
    if isinstance(values, MappedSteps):
        return MappedSteps(values.parts, (*values.conversions, convert))
    return convert(np.asarray(values))
