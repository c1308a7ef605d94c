"""Guessing a word's tags from its shape, its ending and its other cases.

Unknown words behave like rare ones, so the guesses are learned from the rare training words.
"""

import unicodedata
from functools import lru_cache
from itertools import groupby, repeat
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._typing import Array
from ..emissions.base import normalise_rows

RARE_COUNT = 10
LONGEST_SUFFIX = 4
SHORTER_CLUE_WEIGHT = 3.0
"""How many rare words' worth of trust a clue gives to the vaguer clue before it."""
OTHER_CASE_SHARE = 0.5
_SHAPE_RUNS = 4


@lru_cache(maxsize=2**14)
def _kind(character: str) -> str:
    """A character's Unicode category; for letters without case, their script."""
    category = unicodedata.category(character)
    if category in ("Lo", "Lm"):
        return unicodedata.name(character, category).partition(" ")[0]
    return "" if category[0] == "M" else category


def _shape(word: Any) -> str:
    """The first few runs of one kind of character, so ``Mid-2020s`` is ``Lu Ll Pd Nd``."""
    if not isinstance(word, str):
        return type(word).__name__
    if word.isascii() and word.isalpha() and word.islower():
        return "Ll"
    runs = [kind for kind, _ in groupby(filter(None, map(_kind, word)))]
    return " ".join(runs[:_SHAPE_RUNS])


def _clues(words: list) -> list[list[str | None]]:
    """Each word's clues, from vague to sharp; None where it is too short to have one."""
    shapes = list(map(_shape, words))
    texts = [word.lower() if isinstance(word, str) else "" for word in words]
    levels: list[list[str | None]] = [
        [shape.partition(" ")[0] for shape in shapes],
        [shape + "|" for shape in shapes],
    ]
    for size in range(1, LONGEST_SUFFIX + 1):
        pairs = zip(shapes, texts, strict=True)
        levels.append([f"{s}|{text[-size:]}" if len(text) > size else None for s, text in pairs])
    return levels


def _folded(words: list) -> list[str | None]:
    return [word.casefold() if isinstance(word, str) else None for word in words]


def _pool(keys: list[str | None], counts: Array, rows: dict[str, int]) -> Array:
    """Sum the counts by key, numbering the keys in ``rows``. A last row of zeros is for none."""
    places = np.array([-1 if key is None else rows.setdefault(key, len(rows)) for key in keys], int)
    keyed = np.flatnonzero(places >= 0)
    shape = (len(rows) + 1, len(keys))
    return csr_array((np.ones(len(keyed)), (places[keyed], keyed)), shape) @ counts


def _fetch(keys: list[str | None], rows: dict[str, int], table: Array) -> Array:
    return table[np.fromiter(map(rows.get, keys, repeat(-1)), int, len(keys))]  # type: ignore[arg-type]


def learn_backoff(words: list, counts: Array) -> dict[str, Any]:
    """Tabulate the clues, given each word's ``(words, tags)`` labelled counts."""
    totals = counts.sum(axis=1)
    # Relative to the rarest word, so that scaling the sample weights changes nothing.
    unit = min(totals[totals > 0].min(initial=1.0), 1.0)
    rare = np.flatnonzero((totals > 0) & (totals <= RARE_COUNT * unit))
    votes = counts[rare] / totals[rare, np.newaxis]
    overall = counts.sum(axis=0) / max(totals.sum(), unit)
    levels = []
    for keys in _clues([words[word] for word in rare]):
        rows: dict[str, int] = {}
        levels.append((rows, _pool(keys, votes, rows)))
    cases: dict[str, int] = {}
    return {
        "prior": (votes.sum(axis=0) + overall) / (len(rare) + 1),
        "clues": levels,
        "cases": (cases, _pool(_folded(words), counts, cases)),
        "counts": np.vstack([counts, np.zeros(counts.shape[1])]),
    }


def guess_tags(backoff: dict[str, Any], words: list, known: Array) -> Array:
    """Return ``p(tag | clues)`` for each word. ``known`` is its training number, or -1."""
    guess = np.tile(backoff["prior"], (len(words), 1))
    for keys, level in zip(_clues(words), backoff["clues"], strict=True):
        votes = _fetch(keys, *level)
        guess = normalise_rows(votes + SHORTER_CLUE_WEIGHT * guess, guess)
    others = np.maximum(_fetch(_folded(words), *backoff["cases"]) - backoff["counts"][known], 0.0)
    others[others < 1e-9] = 0.0  # what rounding leaves of the word's own counts
    return (1 - OTHER_CASE_SHARE) * guess + OTHER_CASE_SHARE * normalise_rows(others, guess)
