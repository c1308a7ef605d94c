"""Converting between sequences and other ways of writing them down."""

from itertools import pairwise
from typing import Any

import numpy as np

from .._checks import check_floats
from .frames import slice_rows
from .missing import find_missing
from .packed import as_batch, offsets_of
from .reading import as_array, as_text, is_sequence


def split_sequences(X: Any, lengths: Any) -> list[Any]:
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


def find_segments(path: Any) -> list[tuple[int, int, Any]]:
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
