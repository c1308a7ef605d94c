"""Keeping the kernels' machine code on disk, where it can only ever save time.

numba's own cache misses a change to a callee in another file, shares an index among a kernel's
signatures without a lock, and raises if it can't write. Here each signature has one file, which
starts with a checksum of its contents and of all that they were compiled from. A file that is
stale, cut short or written by two processes at once fails that check, and is compiled again.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps
from numba.extending import is_jitted


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


# Read on import, as an upgrade may replace the files while this process runs their old code.
_SOURCES = {str(path): path.read_bytes() for path in Path(__file__).parent.rglob("[!.]*.py")}
_EXTENDS_NUMBA = {f for f, text in _SOURCES.items() if re.search(rb"\n(from|import) numba", text)}


def _source_files(function: Callable[..., Any], found: set[str]) -> set[str]:
    """Add the file of a function, and those of all the compiled functions that it can reach."""
    if (file := function.__globals__["__file__"]) not in found:
        found.add(file)
        for value in filter(is_jitted, list(function.__globals__.values())):
            _source_files(value.py_func, found)
    return found


def _constants(function: Callable[..., Any], seen: set[object]) -> Iterator[object]:
    """Yield the values that numba freezes into a function and its callees, from whatever file."""
    for name in function.__code__.co_names:
        value: Any = function.__globals__.get(name)
        if is_jitted(value) and value not in seen:
            seen.add(value)
            yield from _constants(value.py_func, seen)
        elif isinstance(value, int | float | tuple | np.generic | np.ndarray):
            yield value


class KernelCache(NullCache):
    """The cache of one module-level function, in the folder that numba would choose."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    @cached_property
    def _storage(self) -> CompileResultCacheImpl:
        try:
            return CompileResultCacheImpl(self.function)
        except RuntimeError as error:
            raise OSError("No folder for the cache is writable.") from error

    def _path(self, signature: Any, codegen: Any) -> Path:
        target = (signature, codegen.magic_tuple(), sys.version, numba.config.BOUNDSCHECK)
        name = f"{self.function.__module__}.{self.function.__name__}"
        suffix = _digest(repr(target).encode()).hex()[:16]
        return Path(self._storage.locator.get_cache_path(), f"{name}-{suffix}.nbc")

    def _checksum(self, path: Path, signature: Any, code: bytes) -> bytes:
        files = sorted(_source_files(self.function, set()) | _EXTENDS_NUMBA)
        inputs = (
            path.name,
            _digest(b"".join(_SOURCES.get(file, b"") for file in files)),
            self._storage.locator.get_source_stamp(),  # covers a zipped or frozen package
            [pickle.dumps(value) for value in _constants(self.function, set())],
            [getattr(kind, "fields", None) for kind in signature],  # of named tuples
            numba.__version__,
        )
        return _digest(repr(inputs).encode() + code)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            path = self._path(signature, context.codegen())
            saved = path.read_bytes()
            checksum, code = saved[:32], saved[32:]
            is_sound = checksum == self._checksum(path, signature, code)
        except OSError:
            return None
        return self._storage.rebuild(context, pickle.loads(code)) if is_sound else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            if self._storage.check_cachable(compiled):
                self._storage.locator.ensure_cache_path()
                code = dumps(self._storage.reduce(compiled))
                path = self._path(signature, compiled.codegen)
                path.write_bytes(self._checksum(path, signature, code) + code)
