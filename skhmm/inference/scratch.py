"""Working arrays that each thread reuses, as fresh pages cost more than filling them."""

import math
import threading
from collections.abc import Hashable

import numpy as np
from numpy.typing import DTypeLike

from .._simd import LANES
from .._typing import Array

_CACHE_LINE = 64
_MOST_KEPT = 2**23  # bytes a buffer, between calls


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.buffers: dict[Hashable, Array] = {}
        self.large: set[Hashable] = set()
        self.views: dict[Hashable, tuple[tuple, Array]] = {}


_scratch = _Scratch()


def lane_array(name: Hashable, *shape: int, dtype: DTypeLike = np.float64) -> Array:
    """Return an aligned, uninitialised ``(*shape, LANES)`` array, valid until ``name`` recurs."""
    form, view = _scratch.views.get(name, (None, None))
    if view is not None and form == (shape, dtype):
        return view
    size = math.prod(shape) * LANES * 8
    buffer = _scratch.buffers.get(name)
    if buffer is None or len(buffer) < size:
        raw = np.empty(size + size // 8 + _CACHE_LINE, np.uint8)
        buffer = _scratch.buffers[name] = raw[-raw.ctypes.data % _CACHE_LINE :]
        if len(buffer) > _MOST_KEPT:
            _scratch.large.add(name)
    view = np.ndarray((*shape, LANES), dtype, buffer)
    _scratch.views[name] = (shape, dtype), view
    return view


def release_large_arrays() -> None:
    while _scratch.large:
        name = _scratch.large.pop()
        del _scratch.buffers[name], _scratch.views[name]
