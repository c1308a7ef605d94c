"""Guessing a word's tags from its shape, its ending and its other cases.

Unknown words behave like rare ones, so the guesses are learned from the rare training words.
A clue is kept as a 64-bit hash. Saved taggers hold these, so the hashing is part of their format.
"""

import unicodedata
import zlib

import numpy as np
from scipy.sparse import csr_array

from .._jit import kernel, subroutine
from .._typing import Array, Arrays
from ..emissions.arithmetic import normalise_rows
from ..sequences.reading import read_sequences

RARE_COUNT = 10
LONGEST_SUFFIX = 4
VAGUER_CLUE_WEIGHT = 3.0
"""How many rare words' worth of trust a clue gives to the vaguer clue before it."""
OTHER_CASE_SHARE = 0.5
_SHAPE_RUNS = 4
_NO_CLUE = 0
_N_CLUES = LONGEST_SUFFIX + 2


def character_kind(character: str) -> str:
    """Name a character's Unicode category or, for a letter without case, its script.

    A combining mark has none.
    """
    name = unicodedata.category(character)
    if name in ("Lo", "Lm"):
        name = unicodedata.name(character, name).partition(" ")[0]
    return "" if name in ("Mn", "Mc", "Me") else name


@subroutine
def _mix(key: int, value: int) -> np.uint64:
    mixed = (np.uint64(key) ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) | np.uint64(1)  # odd, so never _NO_CLUE


@kernel
def _hash_clues(letters: Array, kinds: Array, offsets: Array, keys: Array) -> None:
    for word in range(len(keys)):
        start, stop = offsets[word], offsets[word + 1]
        whole, shape, n_runs, last_kind = np.uint64(1), np.uint64(3), 0, 0
        for i in range(start, stop):
            whole = _mix(whole, 2 * letters[i])
            if kinds[i] and kinds[i] != last_kind and n_runs < _SHAPE_RUNS:
                shape, n_runs, last_kind = _mix(shape, 2 * kinds[i]), n_runs + 1, kinds[i]
        if start < stop:
            keys[word, 0] = _mix(np.uint64(5), 2 * kinds[start])
            keys[word, 1] = shape
            keys[word, _N_CLUES] = whole
        for size in range(1, min(LONGEST_SUFFIX + 1, stop - start)):
            keys[word, size + 1] = _mix(keys[word, size], 2 * letters[stop - size])


def find_clues(words: list) -> Array:
    """Return each word's clues from vague to sharp, and last a key that its other cases share.

    The clues are its first kind of character; its shape, which is its first few runs of one
    kind; and that shape with ever longer endings. Symbols that aren't strings have none.
    """
    text = read_sequences(
        ["", *(word if isinstance(word, str) else "" for word in words)], "symbols"
    )
    points = np.asarray(text.values)[:, 0]
    distinct = np.flatnonzero(np.bincount(points))
    characters = list(map(chr, distinct))
    tables = np.zeros((2, distinct.max(initial=0) + 1), np.int64)
    tables[0, distinct] = [ord(character.casefold()[0]) for character in characters]
    tables[1, distinct] = [zlib.crc32(character_kind(c).encode()) for c in characters]
    keys = np.full((len(words), _N_CLUES + 1), _NO_CLUE, np.uint64)
    _hash_clues(tables[0].take(points), tables[1].take(points), text.offsets[1:], keys)
    return keys


def _sum_by_key(keys: Array, counts: Array) -> tuple[Array, Array]:
    """Sum each word's counts under each of its keys. Row 0, for no clue, stays zero."""
    distinct, rows = np.unique(np.append(np.uint64(_NO_CLUE), keys), return_inverse=True)
    bounds = np.arange(len(keys) + 1) * keys.shape[1]
    membership = csr_array((1.0 * (rows[1:] > 0), rows[1:], bounds), (len(keys), len(distinct)))
    return distinct, membership.T @ counts


def _rows_of(keys: Array, distinct: Array) -> Array:
    rows = np.searchsorted(distinct, keys).clip(max=len(distinct) - 1)
    return rows * (distinct[rows] == keys)


def learn_backoff(keys: Array, counts: Array) -> Arrays:
    """Tabulate the clues, given what ``find_clues`` returns and ``(words, tags)`` counts."""
    totals = counts.sum(axis=1)
    # Over a quarter of a vocabulary occurs once, so this is one occurrence's usual weight.
    seen = np.sort(totals[totals > 0])
    unit = seen[(len(seen) - 1) // 4] if len(seen) else 1.0
    rare = np.flatnonzero((totals > 0) & (totals <= RARE_COUNT * unit))
    votes = counts[rare] / np.maximum(totals[rare, np.newaxis], unit)
    overall = counts.sum(axis=0) / max(totals.sum(), unit)
    clues, cases = np.hsplit(keys, [_N_CLUES])
    backoff = {"prior": (votes.sum(axis=0) + overall) / (votes.sum() + 1), "counts": counts.copy()}
    backoff["clues"], backoff["clue_votes"] = _sum_by_key(clues[rare], votes)
    backoff["cases"], backoff["case_counts"] = _sum_by_key(cases, counts)
    return backoff


def guess_tags(backoff: Arrays, keys: Array, known: Array) -> Array:
    """Return ``p(tag | clues)`` for each word. ``known`` is its training number, or -1."""
    clues, cases = np.hsplit(keys, [_N_CLUES])
    guess = np.tile(backoff["prior"], (len(keys), 1))
    n_votes = backoff["clue_votes"] @ np.ones(guess.shape[1])
    for rows in _rows_of(clues, backoff["clues"]).T:
        guess *= VAGUER_CLUE_WEIGHT
        guess += backoff["clue_votes"][rows]
        guess /= VAGUER_CLUE_WEIGHT + n_votes[rows, np.newaxis]
    others = backoff["case_counts"][_rows_of(cases[:, 0], backoff["cases"])]
    others -= backoff["counts"][known] * (known >= 0)[:, np.newaxis]
    others *= others > 1e-9  # less what rounding leaves of the word's own counts
    return (1 - OTHER_CASE_SHARE) * guess + OTHER_CASE_SHARE * normalise_rows(others, guess)
