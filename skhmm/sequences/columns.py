"""Steps whose channels differ in type, and what kind of values a channel holds."""

import datetime
from collections.abc import Iterable, Sequence
from itertools import filterfalse, islice
from numbers import Number
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from .._typing import Array
from .missing import is_missing

Kind: TypeAlias = Literal["number", "category", "other"]

LARGEST_EXACT_INTEGER = 2**53
"""Above this, a float no longer tells neighbouring integers apart."""
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_TELLING_VALUES = 1000


class Columns:
    """1-D arrays of different dtypes that act as the ``(steps, channels)`` array of them all.

    That array is only built when it is asked for, as it may have to hold Python objects.
    """

    def __init__(self, columns: Sequence[Array]) -> None:
        self.columns = columns
        self.shape = (len(columns[0]), len(columns))
        dtypes = {column.dtype for column in columns}
        is_numeric = all(dtype.kind in "biuf" for dtype in dtypes)
        self.dtype = np.result_type(*dtypes) if is_numeric else np.dtype(object)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array | slice) -> Array:
        table = np.empty((len(self.columns[0][rows]), self.shape[1]), self.dtype)
        for position, column in enumerate(self.columns):
            part, kind = column[rows], column.dtype.kind
            # As objects, nanoseconds would be plain integers.
            table[:, position] = part.astype(f"{kind}8[us]") if kind in "mM" else part
        return table

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def take(self, rows: Array, axis: Literal[0]) -> "Columns":
        return Columns([column[rows] for column in self.columns])


def join_columns(columns: Sequence[Array]) -> Array:
    """Put columns side by side, in a plain array if they share a dtype."""
    if len({column.dtype for column in columns}) > 1:
        return cast(Array, Columns(columns))
    return columns[0][:, np.newaxis] if len(columns) == 1 else np.column_stack(columns)


def _types(items: Iterable) -> set[type]:
    return set(map(type, islice(filterfalse(is_missing, items), _TELLING_VALUES)))


def holds_times(items: Iterable) -> bool:
    return any(issubclass(each, _TIMES) for each in _types(items))


def kind_of(column: Array) -> Kind:
    """Tell what a 1-D array holds. Objects are judged by the first that aren't missing."""
    if column.dtype != object:
        kind = column.dtype.kind
        return "number" if kind in "iuf" else "category" if kind in "bSTU" else "other"
    types = _types(column)
    if any(issubclass(each, _TIMES) or each.__hash__ is None for each in types):
        return "other"
    is_number = types != {bool} and all(issubclass(each, Number) for each in types)
    return "number" if is_number else "category"
