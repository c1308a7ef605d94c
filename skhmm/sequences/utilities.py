"""Converting between sequences and other ways of writing them down."""

import re
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .._checks import check_floats
from .._typing import Array, Data
from .alphabet import find_places
from .frames import column_labels, is_frame, ordered_categories, read_column, slice_rows, take_table
from .missing import find_equal, find_missing
from .packed import as_batch, offsets_of
from .reading import as_array, as_text, is_sequence, read_sequences
from .steps import plain_values

_ISO_TIME = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:[\d:.]+Z?)?)?$|\d\d:\d\d[\d:.]*$")
"""Text in this form sorts as the times do."""


def split_sequences(X: Data, lengths: Data) -> list[Any]:
    """Cut stacked steps into a list of sequences: hmmlearn's layout to skhmm's.

    Parameters
    ----------
    X : array-like, DataFrame or str of length ``sum(lengths)``
        The steps of all the sequences, one after another.
    lengths : array-like of int
        The length of each sequence.

    Returns
    -------
    list
        Slices of X. Those of an array are views, so nothing is copied.

    Examples
    --------
    >>> from skhmm import split_sequences
    >>> split_sequences([1, 2, 3, 4, 5], [2, 3])
    [array([1, 2]), array([3, 4, 5])]
    """
    if not (isinstance(as_text(X), str) or is_sequence(X)):
        raise TypeError(f"X must be an array, list, DataFrame or string; got {type(X).__name__}.")
    sizes = check_floats("lengths", lengths)
    if sizes.ndim != 1 or (sizes < 0).any() or (sizes % 1).any():
        raise ValueError("lengths must be a flat list of whole numbers, none negative.")
    if sizes.sum() != len(X):
        raise ValueError(f"lengths sums to {sizes.sum():.0f}, but X has {len(X)} steps.")
    if isinstance(X, list | tuple | range):
        array = np.array(X)
        X = array if array.dtype.kind in "biuf" else np.array(X, dtype=object)
    return slice_rows(X, list(pairwise(offsets_of(sizes.astype(int)).tolist())))


def group_sequences(
    table: Any,
    by: Hashable | Sequence[Hashable],
    *,
    time: Hashable | Sequence[Hashable] | None = None,
    columns: Hashable | Sequence[Hashable] | None = None,
    label: Hashable | None = None,
) -> list[Any] | tuple[list[Any], Array]:
    """Turn a long table, with a row for each step, into a batch with a frame for each sequence.

    Parameters
    ----------
    table : DataFrame
        A table of pandas, polars or pyarrow.
    by : column name, or list of them
        What tells the sequences apart. They come in the order of their first rows.
    time : column name, or list of them, default=None
        What orders the steps of a sequence. By default, and in a tie, the rows keep their order.
    columns : column name, or list of them, default=None
        The channels. By default they are all columns but ``by``, ``time`` and ``label``.
    label : column name, default=None
        The class of each sequence, which must be the same in all its rows.

    Returns
    -------
    batch : list of DataFrame
        One frame a sequence, of the same library as ``table``.
    y : ndarray of shape (n_sequences,)
        The labels. They are only returned if ``label`` is given.

    Examples
    --------
    >>> import pandas as pd
    >>> from skhmm import group_sequences
    >>> table = pd.DataFrame(
    ...     {"id": [7, 8, 7], "t": [1, 0, 0], "x": [0.5, 2.0, 0.1], "word": ["no", "yes", "no"]}
    ... )
    >>> batch, y = group_sequences(table, "id", time="t", label="word")
    >>> [frame["x"].tolist() for frame in batch], y.tolist()
    ([[0.1, 0.5], [2.0]], ['no', 'yes'])
    """
    if not is_frame(table):
        raise TypeError(
            f"table must be a pandas, polars or pyarrow table; got {type(table).__name__}. "
            "Collect a lazy frame first, and for an array use split_sequences."
        )
    known = column_labels(table)
    keys, times = _name_columns("by", by, known), _name_columns("time", time, known)
    labels, kept = _name_columns("label", label, known), _name_columns("columns", columns, known)
    if columns is None:
        kept = [name for name in known if name not in keys + times + labels]
    if not (keys and kept and len(table)) or len(labels) > 1:
        raise ValueError(
            "group_sequences needs a table with rows, a column for by, at most one for label, and "
            "at least one other for the channels."
        )
    groups = np.zeros(len(table), np.int64)
    for name in keys:
        pairs = groups * len(table) + _rank(table, name)
        _, first_rows, groups = np.unique(pairs, return_index=True, return_inverse=True)
    owners = first_rows[groups]  # each row's group, named by its first row
    order = np.lexsort([*(_rank(table, name, is_time=True) for name in times[::-1]), owners])
    starts = np.flatnonzero(np.diff(owners[order], prepend=-1)).tolist()
    batch = slice_rows(take_table(table, order, kept), list(pairwise([*starts, len(order)])))
    if label is None:
        return batch
    y = read_column(table, labels[0])
    codes = _number_values(y)
    if len(differing := np.flatnonzero(codes != codes[owners])):
        row = differing[0]
        group = {name: read_column(table, name)[row : row + 1].tolist()[0] for name in keys}
        raise ValueError(
            f"The label {labels[0]!r} varies within the group {group}. Give each sequence one "
            "label, or add the label to by. For one label a step, as HMMTagger takes, call "
            "group_sequences a second time with the label as columns."
        )
    return batch, y[np.sort(first_rows)]


def _name_columns(parameter: str, given: Any, known: tuple) -> list:
    if given is None:
        return []
    is_one = not is_sequence(given) or (isinstance(given, tuple) and given in known)
    names = [given] if is_one else list(given)
    if absent := [name for name in names if name not in known]:
        raise ValueError(
            f"{parameter} names {absent[0]!r}, but the table's columns are {list(known)}. If it is "
            "in the index, pass table.reset_index()."
        )
    return names


def _number_values(values: Array) -> Array:
    """Return integers that are equal where the values are. All missing values are equal."""
    if values.dtype != object:
        return np.unique(values, return_inverse=True)[1]
    codes: dict[Hashable, int] = {}
    keys = np.where(find_missing(values), np.array(None), values).tolist()
    return np.array([codes.setdefault(key, len(codes)) for key in keys])


def _rank(table: Any, name: Hashable, is_time: bool = False) -> Array:
    """Return numbers that stand for a column of ids, or that sort as a column of times does."""
    values = read_column(table, name)
    is_gap = np.isnat(values) if values.dtype.kind in "mM" else find_missing(values)
    if is_gap.any():
        raise ValueError(
            f"Column {name!r} has no value in row {is_gap.argmax()}, so that row has no place in "
            "a sequence. Fill it in, or drop the row."
        )
    if not is_time:
        return _number_values(values)
    if categories := ordered_categories(table, name):
        return find_places(values, as_batch(categories))
    if isinstance(values[0], str) and not all(map(_ISO_TIME.match, set(values.tolist()))):
        raise ValueError(
            f"Column {name!r} holds text, such as {values[0]!r}, whose alphabetical order need not "
            "be that of time. Convert it to dates or numbers, as with pandas.to_datetime."
        )
    return np.unique(values, return_inverse=True)[1]


def unpad(X: Data, value: Any = np.nan) -> list[Array]:
    """Strip the padding from sequences that were filled up to one length.

    Parameters
    ----------
    X : array-like of shape (n_sequences, n_steps) or (n_sequences, n_steps, n_channels)
        The padded sequences.
    value : scalar, default=np.nan
        What every channel of a padding step holds. NaN stands for any missing value.

    Returns
    -------
    list of ndarray
        The sequences without their padding. It is taken from the ends, or from the starts if
        there is more of it there. Such steps elsewhere are kept.

    Examples
    --------
    >>> from skhmm import unpad
    >>> unpad([[3, 0, 1, 0], [2, 5, 0, 0]], 0)
    [array([3, 0, 1]), array([2, 5])]
    """
    if is_sequence(value):
        raise TypeError(f"value must be one value, such as 0 or np.nan; got {value!r:.40}.")
    data = read_sequences(X, "sequences")
    values = plain_values(data)
    is_step = np.count_nonzero(find_equal(values, value), axis=1) < data.n_channels
    steps, starts, stops = np.flatnonzero(is_step), data.offsets[:-1], data.offsets[1:]
    first, last = steps.searchsorted(starts), steps.searchsorted(stops) - 1
    steps = np.append(steps, 0)  # to be indexed in vain where a sequence is all padding
    without_ends = starts, np.where(first <= last, steps[last] + 1, starts)
    without_starts = np.where(first <= last, steps[first], stops), stops
    shorter = min(without_ends, without_starts, key=lambda spans: (spans[1] - spans[0]).sum())
    kept = np.transpose(shorter).tolist()
    is_flat = data.n_channels == 1 and len(getattr(X, "shape", ())) < 3
    return slice_rows(values[:, 0] if is_flat else values, kept)


def find_segments(path: Data) -> list[tuple[int, int, Any]]:
    """Describe a path as its runs of one state.

    Parameters
    ----------
    path : array-like of shape (steps,)
        The states or labels of one sequence.

    Returns
    -------
    list of (start, stop, state)
        ``path[start:stop]`` is all ``state``.

    Examples
    --------
    >>> from skhmm import find_segments
    >>> find_segments([0, 0, 1, 1, 1, 0])
    [(0, 2, 0), (2, 5, 1), (5, 6, 0)]
    """
    states = as_batch(path) if isinstance(path, str | list | tuple) else as_array(path)
    kinds = set(map(type, states.flat)) if states.dtype == object else set()
    if states.ndim != 1 or any(kind.__hash__ is None for kind in kinds):
        raise ValueError("path must be the flat path of one sequence, such as predict(X)[0].")
    if not len(states):
        return []
    if (is_missing := find_missing(states)).any():
        states = np.where(is_missing, np.array(None), states)
    starts = np.append(0, np.flatnonzero(states[1:] != states[:-1]) + 1)
    stops = np.append(starts[1:], len(states))
    return list(zip(starts.tolist(), stops.tolist(), states[starts].tolist(), strict=True))
