"""Inputs that can be read, but almost surely not as the user meant."""

import warnings
from itertools import pairwise
from typing import Any

import numpy as np

from .packed import Sequences
from .reading import is_sequence

_LONG_STRING = 10  # characters; words are shorter on average
_MANY_ROWS, _FEW_WORDS, _LONGEST_WORD = 20, 20, 20
_SPELLINGS = (
    "A column of whole sequences is passed as df['name'], or as a list of strings. "
    "One series, with a symbol in each row, is passed as df[['name']], or as [list_of_symbols]."
)


def check_ignored_labels(y: Any, data: Sequences) -> None:
    """Allow one label a sample, as a Pipeline passes, and refuse what would be lost."""
    if y is None:
        return
    labels = y if isinstance(y, list | tuple) else np.asarray(y)
    n_labels = len(labels) if is_sequence(labels) else "no"
    if n_labels != data.n_samples:
        raise ValueError(
            f"y has {n_labels} entries, but X has {data.n_samples} samples. If these are "
            "hmmlearn's lengths, pass skhmm.split_sequences(X, lengths) as X, and no y."
        )
    first = labels[0]
    is_column = isinstance(labels, np.ndarray) and labels.shape[1:] == (1,)
    spells_states = (
        isinstance(first, str)
        and len(np.unique(data.lengths)) > 1
        and [len(str(label)) for label in labels] == data.lengths.tolist()
    )
    if spells_states or (is_sequence(first) and not is_column):
        raise ValueError(
            "y holds a sequence for each sample, which this estimator would ignore. To learn "
            "from known states, use HMMTagger."
        )


def check_has_order(data: Sequences) -> None:
    """Refuse a list in which nothing follows anything."""
    if data.form == "list" and len(data.values) and data.lengths.max() < 2:
        raise ValueError(
            "No sequence in X has two steps, so there are no transitions to learn. If X is "
            f"itself one sequence, reshape your data. {_SPELLINGS}"
        )


def warn_if_transposed(X: Any, data: Sequences) -> None:
    """Nested lists are a table, but a few long rows are more likely a few sequences."""
    is_wide = data.n_channels >= _MANY_ROWS and data.n_channels > 4 * data.n_samples
    if data.form == "series" and isinstance(X, list | tuple) and is_wide:
        warnings.warn(
            f"X is read as one series of {data.n_samples} steps with {data.n_channels} channels. "
            "If each inner list is a sequence, pass [np.asarray(sequence) for sequence in X].",
            UserWarning,
            stacklevel=5,
        )


def warn_if_column_of_letters(data: Sequences) -> None:
    """For a model that was fitted on one series."""
    if len(data) > 1 and data.lengths.max() == 1:
        message = f"Each entry of X is read as a sequence of one step. {_SPELLINGS}"
        warnings.warn(message, UserWarning, stacklevel=5)


def check_strings(X: Any, data: Sequences) -> None:
    """Catch whole sequences that were read as symbols, and symbols read as whole sequences."""
    if data.form == "series" and data.values.dtype.kind in "OUT":
        cells = data.values[np.arange(min(len(data.values), 1000))][:, 0].tolist()
        strings = [cell for cell in cells if isinstance(cell, str)]
        is_long = bool(strings) and np.median(list(map(len, strings))) >= _LONG_STRING
        if is_long and len(set(strings)) > len(cells) / 2:
            raise ValueError(
                "X is a single column of long, mostly distinct strings, each of which would "
                f"count as one symbol. {_SPELLINGS}"
            )
    elif data.is_text and len(data) >= _MANY_ROWS and data.lengths.max() <= _LONGEST_WORD:
        text = "".join(map(chr, np.asarray(data.values)[: data.offsets[:1001][-1], 0].tolist()))
        words = {text[start:stop] for start, stop in pairwise(data.offsets[:1001].tolist())}
        if len(words) <= min(_FEW_WORDS, len(data) / 4):
            message = (
                f"X repeats a few words, such as {sorted(map(str, words))[:3]}, each of which "
                f"is read as a sequence of characters. {_SPELLINGS}"
            )
            if not isinstance(X, list | tuple | np.ndarray):
                raise ValueError(message)
            warnings.warn(message, UserWarning, stacklevel=5)
