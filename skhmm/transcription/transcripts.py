"""Reading transcripts, and counting the errors in them."""

from collections.abc import Hashable, Iterable

import numpy as np

from .._jit import kernel
from .._typing import Array, Data
from ..sequences.alphabet import find_places, sorted_symbols, symbol_array
from ..sequences.frames import is_frame, is_series
from ..sequences.missing import is_missing
from ..sequences.packed import offsets_of
from ..sequences.reading import as_array, as_text, is_sequence


def read_transcripts(y: Data, n_recordings: int) -> list[list[Hashable]]:
    """Return each recording's words. A string is split at spaces; a lone label is one word."""
    if y is None:
        raise ValueError("HMMTranscriber requires y to be passed, but the target y is None.")
    if hasattr(y, "__array__") and not is_sequence(y):
        y = np.asarray(y)
    if not is_sequence(y):
        raise ValueError(f"y must be a list with a transcript for each recording; got {y!r:.40}.")
    if len(y) != n_recordings:
        raise ValueError(
            f"X has {n_recordings} recordings, but y has {len(y)} transcripts. For one recording, "
            "pass [X] and [y]."
        )
    rows = as_array(y) if is_frame(y) or is_series(y) else y
    if is_frame(y) and y.shape[1] == 1:
        rows = rows[:, 0]
    return [_read_words(as_text(row), number) for number, row in enumerate(rows)]


def _read_words(row: Data, number: int) -> list[Hashable]:
    row = row.split() if isinstance(row, str) else row
    words: list[Hashable] = list(row) if is_sequence(row) else [row]
    for word in words:
        is_fraction = isinstance(word, float | np.floating) and not word.is_integer()
        if not isinstance(word, Hashable) or is_fraction or is_missing(word):
            raise ValueError(
                f"Unknown label type: transcript {number} holds {word!r:.40}, which is not a word. "
                "Give strings or whole numbers with no padding, and drop recordings that have no "
                "transcript."
            )
    return words


def find_words(transcripts: Iterable[list[Hashable]]) -> Array:
    return sorted_symbols({word for words in transcripts for word in words})


def number_words(transcripts: list[list[Hashable]], vocabulary: Array) -> list[Array]:
    """Replace each word by its place in the vocabulary, or by a negative number."""
    words = symbol_array(word for words in transcripts for word in words)
    places = find_places(words, vocabulary).astype(np.int64)
    return np.split(places, offsets_of(list(map(len, transcripts)))[1:-1])


@kernel
def _edit_distance(true: Array, found: Array, row: Array) -> int:
    for i in range(len(true)):
        diagonal, row[0] = row[0], i + 1
        for j in range(len(found)):
            best = min(diagonal + (true[i] != found[j]), row[j] + 1, row[j + 1] + 1)
            diagonal, row[j + 1] = row[j + 1], best
    return row[-1]


def count_errors(true: list[Array], found: list[Array]) -> Array:
    """For each recording, the fewest substitutions, insertions and deletions that correct it."""
    return np.array(
        [_edit_distance(a, b, np.arange(len(b) + 1)) for a, b in zip(true, found, strict=True)]
    )
