"""Reading every form of X into packed sequences."""

import sys
from dataclasses import replace
from itertools import chain
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy.sparse import issparse

from .._typing import Array, Data
from .columns import LARGEST_EXACT_INTEGER
from .frames import (
    are_alike,
    column_names,
    is_frame,
    is_series,
    read_frame,
    read_series,
    stack_frames,
)
from .mapped import MappedSteps, Steps
from .missing import is_missing
from .packed import Sequences, offsets_of

Reading: TypeAlias = Literal["symbols", "steps", "sequences"]
"""What the rows of 2-D input are.

``"steps"``: the steps of one series, or the rows of a table. ``"sequences"``: one sequence each.
``"symbols"``: one sequence each, unless there is a single column, which is one series.
"""

_SMALL_FILE = 2**22  # bytes; a memory map below this is cheaper to read once
_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_COMPLEX = "Complex data not supported. Pass real and imaginary parts as channels."
_RESHAPE = (
    "Reshape your data: pass [X] for a batch of one sequence, or a single column, as in "
    "np.reshape(X, (-1, 1)) or df[['name']], for one series."
)


def read_sequences(X: Data, rows: Reading, tuples_are_symbols: bool = False) -> Sequences:
    """Pack X, leaving its values as they are. X itself is never written to."""
    if isinstance(X, Sequences):
        return X
    if isinstance(X, list | tuple):
        if rows == "steps" and _is_nested_table(X):
            return _read_table(_nested_table(X), rows, tuples_are_symbols)
        return _read_batch(X, tuples_are_symbols)
    if isinstance(as_text(X), str):
        raise ValueError("X is a bare string. Reshape your data: pass [X], a list of sequences.")
    if issparse(X):
        raise TypeError("Sparse input is not supported. Pass X.toarray().")
    if not hasattr(X, "__array__"):
        raise TypeError(
            f"X must be a list, tuple, array, Series or DataFrame; got {type(X).__name__}. "
            "If it yields sequences, pass list(X), and for a lazy frame X.collect(). In place of "
            "a groupby, use group_sequences(table, by=...), which leaves out the id."
        )
    if is_frame(X) and rows == "steps" and 0 not in X.shape:
        return _read_frame(X)
    array = as_array(X)
    if array.ndim == 0 or (array.ndim == 1 and array.dtype.kind not in "OUST"):
        raise ValueError(f"X is flat, with shape {array.shape}. {_RESHAPE}")
    if array.ndim == 1:
        return _read_batch(array.tolist(), tuples_are_symbols)
    if array.ndim > 3:
        raise ValueError(
            f"X has {array.ndim} dimensions; the most is (sequences, steps, channels)."
        )
    if len(array) == 0:
        raise ValueError(f"X has 0 samples (shape={array.shape}); at least 1 is required.")
    if array.shape[-1] == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    if array.ndim == 3:
        return _read_block(array)
    return _read_table(array, rows, tuples_are_symbols)


def is_two_dimensional(X: Data) -> bool:
    """Tell whether X is a 2-D array or a DataFrame."""
    return len(getattr(X, "shape", ())) == 2


def as_text(item: Any) -> Any:
    """Return bytes, and Biopython's sequences and records, as strings; all else as it is."""
    if isinstance(item, bytes):
        return item.decode("latin-1")
    # Whoever holds one has imported its module already.
    if (module := sys.modules.get("Bio.SeqRecord")) and isinstance(item, module.SeqRecord):
        item = item.seq
    if (module := sys.modules.get("Bio.Seq")) and isinstance(item, module.Seq | module.MutableSeq):
        return str(item)
    return item


def as_array(X: Data) -> Array:
    """Convert an array, a frame or a Series, keeping what is missing and large integers."""
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.array(None), X.data.astype(object))
    elif is_frame(X):
        X = read_frame(X).values
    elif is_series(X):
        X = read_series(X)
    array = X if isinstance(X, np.memmap) else np.asarray(X)
    if array.dtype.kind == "c":
        raise ValueError(_COMPLEX)
    if array.dtype.kind == "V":
        raise ValueError("X is a structured array. Pass a plain array or a DataFrame.")
    return array


def _read_frame(frame: Any) -> Sequences:
    data = read_frame(frame)
    if data.values.dtype.kind == "c":
        raise ValueError(_COMPLEX)
    return data


def is_sequence(item: Any) -> bool:
    if isinstance(item, list | tuple | range):
        return True
    is_sized = hasattr(item, "__array__") and hasattr(item, "__len__")
    return is_sized and getattr(item, "shape", None) != ()


def _is_nested_table(X: list | tuple) -> bool:
    """Tell whether X is lists of single values, as against lists of steps with channels."""
    if not X or not all(isinstance(row, list | tuple) for row in X):
        return False
    first = next((row[0] for row in X if row), None)
    return not is_sequence(first)


def _nested_table(X: list | tuple) -> Array:
    if len(set(map(len, X))) > 1:
        raise ValueError(
            "X is nested lists of plain values, which are read as a table with one step a row, "
            "but the rows differ in length. For a batch of sequences, pass "
            "[np.asarray(sequence) for sequence in X]."
        )
    if not X[0]:
        raise ValueError("X has 0 feature(s) while a minimum of 1 is required.")
    return _pack_items(list(chain.from_iterable(X))).reshape(len(X), -1)


def _read_table(table: Array, rows: Reading, tuples_are_symbols: bool) -> Sequences:
    n_rows, width = table.shape
    if rows == "steps" or (rows == "symbols" and width == 1):
        return Sequences(_join([table]), np.array([0, n_rows]), "series", width=width)
    if width == 1 and table.dtype.kind in "OUST":
        cells = table[:, 0].tolist()
        if any(isinstance(as_text(cell), str) or is_sequence(cell) for cell in cells):
            return replace(_read_batch(cells, tuples_are_symbols), width=1)
    return _read_block(table[:, :, np.newaxis], width)


def _read_block(block: Array, width: int | None = None) -> Sequences:
    n_sequences, n_steps, n_channels = block.shape
    scattered_on_disk = isinstance(block, np.memmap) and not block.flags.c_contiguous
    parts = list(block) if scattered_on_disk else [block.reshape(-1, n_channels)]
    return Sequences(_join(parts), np.arange(n_sequences + 1) * n_steps, "array", width=width)


def _read_batch(batch: list | tuple, tuples_are_symbols: bool) -> Sequences:
    if not batch:
        raise ValueError("X has 0 samples; at least 1 sequence is required.")
    kinds = set(map(type, batch))
    if not kinds <= {str, list, tuple, np.ndarray}:
        if are_alike(batch) and batch[0].shape[1]:
            data, offsets = _read_frame(stack_frames(batch)), offsets_of(list(map(len, batch)))
            return replace(data, offsets=offsets, form="list", width=None)
        batch = list(map(as_text, batch))
        kinds = set(map(type, batch))
    if all(issubclass(kind, str) for kind in kinds):
        return _read_text(batch)
    if kinds == {np.ndarray} and (uniform := _read_uniform_arrays(batch)) is not None:
        return uniform
    if kinds <= {list, tuple}:
        lengths = list(map(len, batch))
        values = _pack_steps(list(chain.from_iterable(batch)), tuples_are_symbols)
        is_table = len(set(lengths)) == 1 and values.shape[1] == 1
        return Sequences(values, offsets_of(lengths), width=lengths[0] if is_table else None)
    parts = [_read_one(batch, i, tuples_are_symbols) for i in range(len(batch))]
    offsets = offsets_of(list(map(len, parts)))
    return Sequences(_join(parts), offsets, channel_names=_shared_names(batch))


def _read_text(batch: list | tuple) -> Sequences:
    code_points = np.frombuffer("".join(batch).encode("utf-32-le", "surrogatepass"), "<u4")
    return Sequences(code_points[:, np.newaxis], offsets_of(list(map(len, batch))), is_text=True)


def _read_uniform_arrays(batch: list | tuple) -> Sequences | None:
    """Pack numeric arrays of one dtype in a single call, or return None if they aren't that."""
    first = batch[0]
    if first.dtype.kind not in "biuf" or first.ndim not in (1, 2) or 0 in first.shape[1:]:
        return None
    try:
        values = first if len(batch) == 1 else np.concatenate(batch, casting="no")
    except (TypeError, ValueError):
        return None
    values = values[:, np.newaxis] if values.ndim == 1 else values
    return Sequences(values, offsets_of(list(map(len, batch))))


def _read_one(batch: list | tuple, position: int, tuples_are_symbols: bool) -> Array:
    """Return one sequence of the batch as ``(steps, channels)``."""
    sequence = batch[position]
    if isinstance(sequence, str | list | tuple | range):
        return _pack_steps(list(sequence), tuples_are_symbols)
    if not is_sequence(sequence):
        is_flat = not any(isinstance(item, str) or is_sequence(item) for item in batch)
        if is_flat and (isinstance(sequence, _NUMBERS) or is_missing(sequence)):
            raise ValueError(f"X is a flat list of values. {_RESHAPE}")
        raise ValueError(
            f"Sample {position} of X is {sequence!r:.40}, which is not a sequence. Drop it, or "
            f"pass a string, list or array in its place. If X is itself one sequence: {_RESHAPE}"
        )
    array = as_array(sequence)
    if array.ndim == 1 and array.dtype == object:
        return _pack_steps(array.tolist(), tuples_are_symbols)
    if array.ndim > 2 or 0 in array.shape[1:]:
        raise ValueError(
            f"Sequence {position} has shape {array.shape}; expected (steps,) or (steps, channels)."
        )
    return array[:, np.newaxis] if array.ndim == 1 else array


def _shared_names(batch: list | tuple) -> tuple[str, ...] | None:
    names = list(dict.fromkeys(filter(None, map(column_names, batch))))
    if len(names) > 1:
        raise ValueError(
            f"The sequences have different columns, {list(names[0])} and {list(names[1])}. "
            "Select the same columns, in the same order, from each."
        )
    return names[0] if names else None


def _pack_steps(steps: list, tuples_are_symbols: bool) -> Array:
    """Pack Python steps, each one value or a row of channels, as ``(steps, channels)``."""
    first = next((step for step in steps if not is_missing(step)), None)
    is_symbol = isinstance(first, tuple) and (
        tuples_are_symbols or not all(isinstance(v, _NUMBERS) or is_missing(v) for v in first)
    )
    if is_symbol or not is_sequence(first):
        return _pack_items(steps)[:, np.newaxis]
    n_channels = len(first)  # type: ignore[arg-type]
    steps = [[None] * n_channels if is_missing(step) else step for step in steps]
    if not n_channels or not all(_is_row(s) and len(s) == n_channels for s in steps):
        raise ValueError("Each step of X must be one value, or a flat row of the same channels.")
    return _pack_items(list(chain.from_iterable(steps))).reshape(-1, n_channels)


def _is_row(step: Any) -> bool:
    return isinstance(step, list | tuple | range) or len(getattr(step, "shape", ())) == 1


def _pack_items(items: list) -> Array:
    """Make a 1-D array without letting NumPy turn a mixture of types into strings."""
    kinds = set(map(type, items))
    if any(issubclass(kind, complex | np.complexfloating) for kind in kinds):
        raise ValueError(_COMPLEX)
    if all(issubclass(kind, _NUMBERS) for kind in kinds):
        array = np.array(items)
        # Floats would merge integer symbols above 2**53.
        is_rounded = array.dtype.kind == "f" and int in kinds
        if not (is_rounded and (np.abs(array) >= LARGEST_EXACT_INTEGER).any()):
            return array
    return np.fromiter(items, dtype=object, count=len(items))


def _join(parts: list[Array]) -> Steps:
    """Concatenate ``(steps, channels)`` arrays; large memory maps stay on disk."""
    filled = [part for part in parts if len(part)] or parts[:1]
    for position, part in enumerate(parts):
        if len(part) and part.shape[1] != filled[0].shape[1]:
            raise ValueError(
                f"Sequence {position} has {part.shape[1]} channels, but earlier ones have "
                f"{filled[0].shape[1]}. Each sequence must be (steps, channels): is it transposed?"
            )
    dtypes = {part.dtype for part in filled}
    on_disk = sum(part.nbytes for part in filled if isinstance(part, np.memmap))
    if on_disk > _SMALL_FILE and len(dtypes) == 1:
        return MappedSteps(filled)
    if len(filled) == 1:
        return np.asarray(filled[0])
    kinds = {dtype.kind for dtype in dtypes}
    return np.concatenate(filled, dtype=None if len(kinds) == 1 or kinds <= set("biuf") else object)
