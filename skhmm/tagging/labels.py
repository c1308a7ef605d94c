"""Reading one label a step, and what the labels alone say about the chain."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from .._checks import relative_weights
from .._typing import Array, Data
from ..sequences.alphabet import FIRST_SYMBOL, MISSING, Encoder
from ..sequences.batch import UNLABELLED
from ..sequences.numbers import is_missing
from ..sequences.packed import Sequences
from ..sequences.reading import is_sequence, is_two_dimensional, read_sequences
from ..sequences.steps import read_step_labels

UNKNOWN_LABEL = -2
"""The number of a label that the tagger doesn't know."""
MOST_LETTERS = 100
"""The largest alphabet whose symbols, like DNA's, are taken to say little one by one."""


@dataclass
class Labelled:
    """Training sequences as they were read, with a label's number or ``UNLABELLED`` a step."""

    data: Sequences
    labels: Array
    n_labels: int
    weights: Array
    numbers: Array
    """Each sequence's position in the user's X."""

    @cached_property
    def is_known(self) -> Array:
        return self.labels != UNLABELLED

    @cached_property
    def step_weights(self) -> Array:
        """How many times each step's label counts: 0 if it has none."""
        return np.repeat(self.weights, self.data.lengths) * self.is_known

    def frequencies(self) -> Array:
        counts = np.bincount(self.labels.clip(0), self.step_weights, self.n_labels)
        return counts / counts.sum()

    def with_relative_weights(self) -> "Labelled":
        if self.weights.min() >= 1:
            return self
        return replace(self, weights=relative_weights(self.weights))

    def where(self, is_kept: Array) -> "Labelled":
        """Keep some steps. Each unbroken stretch of a sequence becomes a sequence."""
        cuts = np.union1d(self.data.offsets, np.flatnonzero(np.diff(is_kept)) + 1)
        chosen = np.flatnonzero(is_kept[cuts[:-1]])
        data, owners = replace(self.data, offsets=cuts).take(chosen), self.data.owners(cuts[chosen])
        weights, numbers = self.weights[owners], self.numbers[owners]
        return Labelled(data, self.labels[is_kept], self.n_labels, weights, numbers)


def count_moves(states: Array, offsets: Array, weights: Array, n_states: int) -> csr_array:
    """Count the moves between known states. The last row is starts; the last column, ends."""
    lengths = np.diff(offsets)
    is_filled = lengths > 0
    path = np.append(np.insert(states, offsets[:-1][is_filled], n_states), n_states)
    repeats = np.repeat(weights, lengths + is_filled)
    is_pair = (path[:-1] != UNLABELLED) & (path[1:] != UNLABELLED)
    pairs = path[:-1][is_pair], path[1:][is_pair]
    return csr_array((repeats[is_pair], pairs), shape=(n_states + 1, n_states + 1))


def is_one_series(X: Data, y: Data) -> bool:
    """Tell a table with one label a row from a batch with a sequence of labels a row."""
    if y is None:
        raise ValueError("A tagger requires y to be passed, but the target y is None.")
    if issparse(X):
        return True  # which the reader refuses
    if is_two_dimensional(y):
        return is_two_dimensional(X) and y.shape[1] == 1
    if hasattr(y, "__array__"):
        y = np.asarray(y)
    if not is_sequence(y) or any(map(is_sequence, _head(y))):
        return False
    if is_two_dimensional(X):
        first = np.asarray(X[:1]).ravel().tolist()
    elif isinstance(X, list | tuple) and X and all(isinstance(r, list | tuple) for r in X):
        first = X[0]
        if len(set(map(len, X))) > 1 or any(map(is_sequence, first)):
            return False
    else:
        return hasattr(X, "__array__") and np.ndim(np.asarray(X)) == 2
    rows = [row for row in y if not is_missing(row)]
    if len(first) < 2 or not all(isinstance(row, str) and len(row) == len(first) for row in rows):
        return True
    if any(isinstance(step, str) for step in first):
        return False  # symbols have one channel, so each string spells out a row's labels
    if len(set(rows)) > len(rows) / 2:
        raise ValueError(
            f"y holds strings of {len(first)} characters and X has {len(first)} columns, so it "
            "isn't clear whether a string is one label or one a column. For a batch, pass "
            "[list(labels) for labels in y]; for one series, labels of other lengths or numbers."
        )
    return True


def _head(y: Data) -> list:
    """The first entry that is not None."""
    return next(([row] for row in y if not is_missing(row)), [])


def read_labels(y: Data, data: Sequences) -> Sequences:
    """Pack the labels, given that there is one for each step of the data."""
    if data.form != "series":
        return read_step_labels(y, data)
    if not hasattr(y, "__array__") and not is_sequence(y):
        raise ValueError(f"y must hold one label for each row of X; got {y!r:.40}.")
    labels = read_sequences(
        [y if is_sequence(y) else np.asarray(y)], "sequences", tuples_are_symbols=True
    )
    if labels.values.shape != (data.n_samples, 1):
        raise ValueError(
            f"X is one series of {data.n_samples} steps, but y has the shape "
            f"{labels.values.shape}. Give one label a step, with None where it isn't known."
        )
    return labels


def encode_labels(labels: Sequences, classes: Array) -> Array:
    """Return each step's label as its place in ``classes``, ``UNLABELLED`` or ``UNKNOWN_LABEL``."""
    codes = Encoder(classes, labels.is_text)(np.asarray(labels.values))[:, 0]
    others = np.where(codes == MISSING, UNLABELLED, UNKNOWN_LABEL)
    return np.where(codes >= FIRST_SYMBOL, codes - FIRST_SYMBOL, others)


def seen_moves(labelled: Labelled) -> Array:
    """Mark the starts, moves and ends that the labels show, laid out as by ``count_moves``."""
    data, outside = labelled.data, labelled.n_labels
    seen = count_moves(labelled.labels, data.offsets, labelled.weights, outside).toarray() > 0
    starts, ends = seen[outside, :outside], seen[:outside, outside]
    is_series = data.form == "series"  # whose start and end are only where it was cut
    starts |= is_series or not starts.any()
    if is_series:
        ends[:] = False
    stuck = np.flatnonzero(~seen[:outside].any(axis=1) & (is_series or ends.any()))
    seen[stuck, stuck] = True
    ends |= not ends.any()
    return seen


def seen_transitions(labelled: Labelled, n_each: int) -> dict[str, Any]:
    """Return HMM parameters that allow only those, where each label has ``n_each`` states."""
    seen, has_end = seen_moves(labelled), labelled.data.form != "series"
    starts, rows = seen[-1, :-1], seen[:-1] if has_end else seen[:-1, :-1]
    moves = (rows / rows.sum(axis=1, keepdims=True))[:, : len(rows)]
    return {
        "startprob_init": np.repeat(starts / starts.sum(), n_each) / n_each,
        "transmat_init": np.kron(moves, np.full((n_each, n_each), 1 / n_each)),
        "model_end": has_end,
    }
