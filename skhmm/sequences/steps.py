"""Steps as the rows of a table, with one label each, for ordinary scikit-learn estimators."""

from typing import Any

import numpy as np

from .._typing import Array, Data
from .frames import are_alike, is_series, stack_frames
from .missing import is_missing
from .packed import Sequences
from .reading import as_array, is_two_dimensional, read_sequences


def plain_values(data: Sequences) -> Array:
    """Return ``(steps, channels)`` values in memory, with text as characters."""
    values = np.asarray(data.values)
    return values.view("<U1").astype(object) if data.is_text else values


def step_table(X: Data, data: Sequences) -> Any:
    """Return one row a step; DataFrames stay so, for estimators that pick columns by name."""
    if is_two_dimensional(X) and data.form == "series":
        return X
    if data.channel_names and are_alike(frames := list(X)):
        return stack_frames(frames)
    values = plain_values(data)
    has_dicts = values.shape[1] == 1 and any(isinstance(step, dict) for step in values[:1, 0])
    return values[:, 0] if has_dicts else values  # as DictVectorizer takes them


def read_step_labels(y: Data, data: Sequences) -> Sequences:
    """Pack a sequence of labels for each sequence; None stands for a wholly unlabelled one."""
    if not hasattr(y, "__len__") or isinstance(y, str):
        raise ValueError(f"y must hold a sequence of labels for each sequence; got {y!r:.40}.")
    if len(y) != len(data):
        raise ValueError(f"X has {len(data)} sequences, but y has {len(y)}.")
    if not is_two_dimensional(y):
        y = as_array(y) if is_series(y) else y
        y = [[None] * n if is_missing(row) else row for row, n in zip(y, data.lengths, strict=True)]
        if not all(hasattr(row, "__len__") for row in y):
            raise ValueError(
                "y must hold a sequence of labels for each sequence of X, with one label a step. "
                "For one label a sequence, use HMMClassifier."
            )
    labels = read_sequences(y, "sequences", tuples_are_symbols=True)
    if (differing := np.flatnonzero(labels.lengths != data.lengths)).size:
        first = differing[0]
        raise ValueError(
            f"Sequence {first} has {data.lengths[first]} steps, but {labels.lengths[first]} "
            "labels. Give one label a step, with None where it isn't known."
        )
    if labels.n_channels != 1:
        raise ValueError(f"y must have one label a step, but has {labels.n_channels}.")
    return labels
