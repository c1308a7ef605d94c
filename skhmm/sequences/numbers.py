"""Steps as float64, with NaN for whatever is missing."""

import sys
from typing import Any

import numpy as np

from .._typing import Array
from .mapped import blocks, convert_steps
from .packed import Sequences

LARGEST_VALUE = 1e100
NOTHING_MESSAGE = "X has nothing to learn from: every step is missing, or there is none."
INFINITY_MESSAGE = "X contains infinity (inf). Replace it with NaN to mark the value as missing."


def is_missing(item: Any) -> bool:
    """Tell whether one value is None, NaN or pandas' NA or NaT."""
    if isinstance(item, float | np.floating):
        return bool(item != item)
    pandas = sys.modules.get("pandas")  # whoever holds an NA has imported it already
    return item is None or (pandas is not None and (item is pandas.NA or item is pandas.NaT))


def find_missing(values: Array) -> Array:
    """Return a mask of the missing values in an array of any dtype."""
    if values.dtype == object:
        return np.fromiter(map(is_missing, values.flat), bool, values.size).reshape(values.shape)
    return np.isnan(values) if values.dtype.kind == "f" else np.zeros(values.shape, dtype=bool)


def as_floats(values: Array) -> Array:
    """Return float64 in C order, without a copy if it is that already."""
    if values.dtype.kind in "mM":
        raise ValueError("X holds dates or times. Drop them, or make them the index.")
    if values.dtype == object:
        values = np.where(find_missing(values), np.nan, values)
    try:
        return np.require(values, np.float64, ["C", "A", "E"])
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(
            f"X must hold numbers here, but: {error}. Drop columns of text or dates, or use "
            "MultinomialHMMEstimator if the steps are symbols."
        ) from error


def to_numbers(data: Sequences) -> Sequences:
    """Return the same sequences as float64, refusing text, infinity and huge values."""
    if data.is_text:
        raise ValueError(
            "X holds strings, but numbers are needed here. Use MultinomialHMMEstimator for symbols."
        )
    values, largest = convert_steps(data.values, as_floats), LARGEST_VALUE
    for _, block in blocks(values) if data.values.dtype.kind not in "biu" else ():
        is_plain = -largest <= block.min() and block.max() <= largest  # quick, but NaN fails it
        if not is_plain and (abs(block) > largest).any():
            if np.isinf(block).any():
                raise ValueError(INFINITY_MESSAGE)
            raise ValueError(f"X has a value beyond {largest:g}, too large to square. Rescale it.")
    return data.with_values(values)
