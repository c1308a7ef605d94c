"""The ways of spelling a missing value."""

import sys
from typing import Any

import numpy as np

from .._typing import Array


def is_missing(item: Any) -> bool:
    """Tell whether one value is None, NaN, NaT, masked, or pandas' NA."""
    if isinstance(item, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(item != item)
    if item is None or item is np.ma.masked:
        return True
    pandas = sys.modules.get("pandas")  # whoever holds an NA has imported it already
    return pandas is not None and (item is pandas.NA or item is pandas.NaT)


def find_missing(values: Array) -> Array:
    """Return a mask of the missing values in an array of any dtype."""
    if values.dtype == object:
        return np.fromiter(map(is_missing, values.flat), bool, values.size).reshape(values.shape)
    return np.isnan(values) if values.dtype.kind == "f" else np.zeros(values.shape, dtype=bool)


def find_equal(values: Array, value: Any) -> Array:
    """Return a mask of the values that equal one value. A missing one equals every other."""
    if is_missing(value):
        return find_missing(values)
    if values.dtype != object:
        return values == value
    # Comparing with pandas' NA or with an array gives something other than a boolean.
    found = (isinstance(same := item == value, bool | np.bool_) and same for item in values.flat)
    return np.fromiter(found, bool, values.size).reshape(values.shape)
