"""Features and labels as numbers, whatever they were given as."""

from typing import Any

import numpy as np

from .._checks import ParameterError
from .._typing import Array, Data
from ..sequences.classes import read_class_labels
from ..sequences.numbers import INFINITY_MESSAGE, as_floats, find_missing
from ..sequences.packed import Sequences
from ..sequences.reading import is_sequence, read_sequences

MAX_CLASSES = 1000


def read_samples(**samples: Any) -> Sequences:
    """Pack flat samples as sequences of one channel. The keywords name them in errors."""
    for name, sample in samples.items():
        data = read_sequences([sample], "sequences") if is_sequence(sample) else None
        if data is None or data.n_channels != 1:
            raise ValueError(
                f"{name} must be one-dimensional: a list, array or Series of single values. "
                "Pass one feature at a time."
            )
        if find_missing(np.asarray(data.values)).all():
            raise ValueError(f"{name} is empty or wholly missing; it needs at least one value.")
    return read_sequences(list(samples.values()), "sequences")


def encode_labels(y: Data, n_samples: int) -> tuple[Array, Array]:
    """Return the sorted classes, and each sample's position among them."""
    classes, codes = read_class_labels(y, n_samples)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes)} class(es), but from 2 to {MAX_CLASSES:,} are needed. "
            "Give the same label to all samples of a class."
        )
    return classes, codes.astype(np.int16)


def declared_discrete(discrete_features: Any, names: Any, n_features: int) -> Array | None:
    """Turn the ``discrete_features`` parameter into a mask, or None for ``"auto"``."""
    if isinstance(discrete_features, str) and discrete_features == "auto":
        return None
    if isinstance(discrete_features, bool | np.bool_):
        return np.full(n_features, discrete_features)
    given = np.asarray(discrete_features, dtype=object)
    given = np.array(given.tolist()) if all(map(np.isscalar, given.flat)) else given
    if given.ndim == 1:
        if given.dtype == bool and len(given) == n_features:
            return given
        if given.dtype.kind == "U" and names is not None and np.isin(given, names).all():
            return np.isin(names, given)
        is_index = given.dtype.kind in "iu" and np.isin(given, range(-n_features, n_features)).all()
        if is_index or not len(given):
            return np.isin(np.arange(n_features), given.astype(int) % n_features)
    raise ParameterError(
        f"discrete_features must be 'auto', True, False, a mask of {n_features} booleans, or a "
        f"list of positions or names of X's columns; got {discrete_features!r:.80}."
    )


def holds_text(values: Array) -> bool:
    if values.dtype != object:
        return values.dtype.kind in "UST"
    return any(issubclass(kind, str | bytes) for kind in set(map(type, values.flat)))


def encode_columns(values: Array, discrete: Array | bool = False) -> tuple[Array, Array]:
    """Return ``(features, steps)`` floats, and a mask of those that are ``discrete`` or text.

    Missing values become NaN. In those features, values that aren't plain numbers are numbered.
    """
    is_discrete = np.full(values.shape[1], discrete)
    if values.dtype.kind not in "OUST":
        columns = as_floats(values.T)
    else:
        columns = np.empty(values.shape[::-1])
        for j, column in enumerate(values.T):
            is_discrete[j] = is_discrete[j] or holds_text(column)
            columns[j] = number_levels(column)[1] if is_discrete[j] else as_floats(column)
    if np.isinf(columns).any():
        raise ValueError(INFINITY_MESSAGE)
    return columns, is_discrete


def number_levels(column: Array) -> tuple[list[Any], Array]:
    """Return the distinct values in order of appearance, and each value's position or NaN."""
    is_seen = ~find_missing(column)
    positions: dict[Any, int] = {}
    codes = np.full(len(column), np.nan)
    try:
        codes[is_seen] = [positions.setdefault(v, len(positions)) for v in column[is_seen].tolist()]
    except TypeError as error:
        raise TypeError(f"Each value in X must be a string or a number, but: {error}.") from error
    return list(positions), codes
