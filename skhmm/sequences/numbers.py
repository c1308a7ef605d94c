"""Steps as float64, with NaN for whatever is missing."""

import numpy as np

from .._jit import lean_kernel, read_only
from .._typing import Array
from .columns import Columns, holds_times
from .mapped import Steps, blocks, convert_steps
from .missing import find_missing, is_missing
from .packed import Sequences

__all__ = ["as_floats", "find_missing", "is_missing", "to_numbers"]

LARGEST_VALUE = 1e100
WORTH_A_KERNEL = 10_000
"""On fewer values NumPy is quick enough, which spares a first small fit some compilation."""
NOTHING_MESSAGE = "X has nothing to learn from: every step is missing, or there is none."
INFINITY_MESSAGE = "X contains infinity (inf). Replace it with NaN to mark the value as missing."


def as_floats(values: Array, name: str = "X") -> Array:
    """Return float64 in C order, without a copy if it is that already."""
    if values.dtype == np.float64 and type(values) is np.ndarray and values.flags.carray:
        return values
    if values.dtype.kind in "mM" or (values.dtype == object and holds_times(values.flat)):
        raise ValueError(
            f"{name} holds dates or times, but must hold numbers here. Drop it, or make it the "
            "index. To cut a long table into sequences, use group_sequences."
        )
    if values.dtype == object and values.size and isinstance(values.flat[0], list | np.ndarray):
        raise ValueError(
            f"{name} holds a list in each cell, but must hold numbers here. Pass one column of "
            "sequences as df['name'], and several as [np.column_stack(r) for r in df.to_numpy()]."
        )
    if values.dtype == object:
        values = np.where(find_missing(values), np.nan, values)
    try:
        return np.require(values, np.float64, ["C", "A", "E"])
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(
            f"{name} must hold numbers here, but: {error}. Drop it, or use HMMEstimator, which "
            "takes a family for each column, such as Categorical for text."
        ) from error


@lean_kernel
def _count_huge(values: Array) -> int:
    count = 0
    for i in range(len(values)):
        count += abs(values[i]) > LARGEST_VALUE
    return count


def to_numbers(data: Sequences) -> Sequences:
    """Return the same sequences as float64, refusing text, dates, infinity and huge values."""
    if data.is_text:
        raise ValueError(
            "X holds strings, but numbers are needed here. Use MultinomialHMMEstimator for symbols."
        )
    values: Steps
    if data.values.dtype.kind in "biuf":
        values = convert_steps(data.values, as_floats)
    else:
        values = np.empty(data.values.shape)
        stored = data.values
        columns = stored.columns if isinstance(stored, Columns) else np.asarray(stored).T
        for position, column in enumerate(columns):
            values[:, position] = as_floats(column, f"X's {data.name_channel(position)}")
    for _, block in blocks(values) if data.values.dtype.kind not in "biu" else ():
        if block.size > WORTH_A_KERNEL and not _count_huge(read_only(block.ravel())):
            continue
        if np.count_nonzero(is_huge := abs(block) > LARGEST_VALUE):
            row, position = np.argwhere(is_huge)[0]
            place = f"It is in {data.name_channel(position)}."
            if np.isinf(block[row, position]):
                raise ValueError(f"{INFINITY_MESSAGE} {place}")
            raise ValueError(
                f"X has a value beyond {LARGEST_VALUE:g}, too large to square. {place} Rescale it."
            )
    return data.with_values(values)
