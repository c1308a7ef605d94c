"""The letters of DNA, RNA and proteins, and which of them tend to replace which."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cache
from typing import NamedTuple, TypeGuard

import numpy as np

from .._typing import Array
from ..sequences.alphabet import FIRST_SYMBOL, UNKNOWN, Encoder, sorted_symbols, symbol_array

LETTERS = {"dna": "ACGT", "rna": "ACGU", "protein": "ACDEFGHIKLMNPQRSTVWY"}
GAPS = "-."
_IGNORED = "-.~* \t\r\n"  # in DNA, RNA and proteins; * is a stop codon

# The IUPAC codes. Selenocysteine (U) and pyrrolysine (O) are read as the residues they resemble.
_BASES = "R=AG Y=CT S=CG W=AT K=GT M=AC B=CGT D=AGT H=ACT V=ACG N=ACGT X=ACGT"
_AMBIGUOUS = {
    name: dict(code.split("=") for code in codes.split())
    for name, codes in (
        ("dna", f"{_BASES} U=T"),
        ("rna", f"{_BASES.replace('T', 'U')} T=U"),
        ("protein", f"B=DN Z=EQ J=IL U=C O=K X={LETTERS['protein']}"),
    )
}

# BLOSUM62 in half bits, from Henikoff and Henikoff (1992), as the NCBI distributes it.
_BLOSUM62 = """
A  4
C  0  9
D -2 -3  6
E -1 -4  2  5
F -2 -2 -3 -3  6
G  0 -3 -1 -2 -3  6
H -2 -3 -1  0 -1 -2  8
I -1 -1 -3 -3  0 -4 -3  4
K -1 -3 -1  1 -3 -2 -1 -3  5
L -1 -1 -4 -3  0 -4 -3  2 -2  4
M -1 -1 -3 -2  0 -3 -2  1 -1  2  5
N -2 -3  1  0 -3  0  1 -3  0 -3 -2  6
P -1 -3 -1 -1 -4 -2 -2 -3 -1 -3 -2 -2  7
Q -1 -3  0  2 -3 -2  0 -3  1 -2  0  0 -1  5
R -1 -3 -2  0 -3 -2  0 -3  2 -2 -1  0 -2  1  5
S  1 -1  0  0 -2  0 -1 -2  0 -2 -1  1 -1  0 -1  4
T  0 -1 -1 -1 -2 -2 -2 -1 -1 -1 -1  0 -1 -1 -1  1  5
V  0 -1 -3 -2 -1 -3 -3  3 -2  1  1 -3 -2 -2 -3 -2  0  4
W -3 -2 -4 -3  1 -2 -2 -3 -3 -2 -1 -4 -4 -2 -3 -3 -2 -3 11
Y -2 -2 -3 -2  3 -3  2 -1 -2 -1 -1 -2 -3 -1 -2 -2 -2 -1  2  7
"""
_SAME = 0.5  # outside proteins, how often a substitute is a copy, and not a fresh draw


class Codebook(NamedTuple):
    """What each code stands for: missing, unknown, each symbol, each ambiguous letter, a gap."""

    name: str
    symbols: Array

    @property
    def spellings(self) -> list[Hashable]:
        """The symbols and ambiguous letters, whose codes start at ``FIRST_SYMBOL``."""
        return [*self.symbols.tolist(), *_AMBIGUOUS.get(self.name, ())]

    @property
    def gap(self) -> int:
        return FIRST_SYMBOL + len(self.symbols) + len(_AMBIGUOUS.get(self.name, ()))

    @property
    def meanings(self) -> Array:
        """For each code but the gap, 1 at the symbols that it may be."""
        symbols, n = self.symbols.tolist(), len(self.symbols)
        ambiguous = [
            [s in some for s in symbols] for some in _AMBIGUOUS.get(self.name, {}).values()
        ]
        return np.vstack([np.ones((FIRST_SYMBOL, n)), np.eye(n), *ambiguous])

    def encode(self, values: Array, is_text: bool) -> Array:
        """Return ``(steps, 1)`` codes. A letter's case matters only if both are symbols."""
        own = {symbol: FIRST_SYMBOL + i for i, symbol in enumerate(self.spellings)}
        codes: dict[Hashable, int] = dict.fromkeys(_gaps(self.name), self.gap)
        codes |= {s.swapcase(): code for s, code in own.items() if is_letter(s)} | own
        table = np.array([*range(FIRST_SYMBOL), *codes.values()], np.int32)
        return table[Encoder(symbol_array(codes), is_text)(values)]

    def spell(self, numbers: Array) -> str | list:
        """Return the symbols with these numbers: as a string, if all symbols are characters."""
        is_text = all(isinstance(symbol, str) and len(symbol) == 1 for symbol in self.symbols)
        return "".join(self.symbols[numbers]) if is_text else self.symbols[numbers].tolist()

    def composition(self, counts: Counter) -> Array:
        """Count each symbol, in either case, given the count of each value in some data."""
        codes = self.encode(np.fromiter(counts, object)[:, np.newaxis], False)[:, 0]
        totals = np.bincount(codes, list(counts.values()), self.gap + 1)
        is_certain = self.meanings.sum(axis=1) == 1
        is_certain[: UNKNOWN + 1] = False
        return (totals[:-1] * is_certain) @ self.meanings

    @property
    def usual_composition(self) -> Array:
        n = len(self.symbols)
        return _blosum()[0] if self.name == "protein" else np.full(n, 1 / n)

    def substitutes(self, frequencies: Array, background: Array) -> Array:
        """For each row of frequencies, the frequencies expected in distant relatives."""
        if self.name == "protein":
            return frequencies @ _blosum()[1]
        return _SAME * frequencies + (1 - _SAME) * background


def is_letter(symbol: object) -> TypeGuard[str]:
    """Tell whether a symbol is one character with an upper and a lower case."""
    if not isinstance(symbol, str):
        return False
    return len(symbol) == len(symbol.swapcase()) == 1 and symbol != symbol.swapcase()


def _gaps(name: str) -> str:
    return _IGNORED if name in LETTERS else GAPS


def detect(counts: Counter) -> Codebook:
    """Recognise DNA, RNA or proteins by their letters, or else take the symbols that occur."""
    folded: Counter = Counter()
    for symbol, count in counts.items():
        if symbol not in set(_IGNORED):
            folded[symbol.upper() if is_letter(symbol) else symbol] += count

    def share(letters: Iterable[str]) -> float:
        return sum(folded[letter] for letter in letters) / (folded.total() or 1)

    if share("ACGTUN") >= 0.7 and share(["A", "C", "G", "T", *_AMBIGUOUS["dna"]]) >= 0.99:
        return named("rna" if folded["U"] > folded["T"] else "dna")
    if share(LETTERS["protein"] + "X") >= 0.9:
        return named("protein")
    kept = [
        symbol
        for symbol in counts
        if symbol not in set(GAPS)
        and not (is_letter(symbol) and symbol.islower() and symbol.upper() in counts)
    ]
    return Codebook("other", sorted_symbols(kept))


def named(name: str) -> Codebook:
    return Codebook(name, symbol_array(LETTERS[name]))


@cache
def _blosum() -> tuple[Array, Array]:
    """Return the composition and the substitution probabilities that the scores imply."""
    scores = np.zeros((20, 20))
    scores[np.tril_indices(20)] = [int(cell) for cell in _BLOSUM62.split() if not cell.isalpha()]
    # The scores are rounded, so they imply probabilities at a scale just under half a bit.
    odds = np.exp(0.324 * (scores + np.tril(scores, -1).T))
    composition = np.linalg.solve(odds, np.ones(20))
    return composition / composition.sum(), odds * composition  # whose rows sum to 1
