"""The one way in which this package compiles a function."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba import njit

from ._cache import KernelCache
from ._typing import Array

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes so many objects that looking for garbage takes a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def kernel(function: Callable[..., Any], allocates: bool = True) -> Any:
    """Compile a function that Python calls: serial, free of the GIL and cached on disk."""
    compiled = njit(nogil=True, _nrt=allocates, **_OPTIONS)(function)
    compiled._cache = KernelCache(function)  # numba has no public way to give it a cache
    compiled.compile = _collector_paused()(compiled.compile)
    return compiled


def lean_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that neither creates nor returns an array.

    With no references to count, it is quicker to compile and to call.
    """
    return kernel(function, allocates=False)


def subroutine(function: Callable[..., Any], inline: bool = False) -> Any:
    """Compile a function that only kernels call. It is cached as part of them.

    It can't allocate: reference counting is off, as that made inner loops 50 times slower.
    """
    return njit(_nrt=False, no_cpython_wrapper=True, forceinline=inline, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small subroutine into each of its callers."""
    return subroutine(function, inline=True)


def read_only(array: Array) -> Array:
    """Return a read-only view, so that writable and read-only input share one compilation."""
    view = array.view()
    view.flags.writeable = False
    return view
