"""How models of symbols learn and apply their alphabet."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from .._checks import ParameterError, check_non_negative, check_option, warn_user
from .._typing import Array
from ..sequences.alphabet import (
    FIRST_SYMBOL,
    UNKNOWN,
    check_one_channel,
    encoder_of,
    find_symbols,
    sorted_symbols,
    symbol_array,
)
from ..sequences.mapped import Steps, blocks, convert_steps
from ..sequences.numbers import NOTHING_MESSAGE, find_missing
from ..sequences.packed import Sequences

_UNSEEN_COUNT = 0.5
"""A symbol that training never saw counts as half an occurrence in the pooled data."""
SymbolSummary: TypeAlias = tuple[set, float]
"""The symbols in some data, and its weighted number of steps."""


class Alphabet:
    """A mixin that holds ``symbols_`` and ``unknown_prob_``, and encodes symbols as integers."""

    symbols: Any
    handle_unknown: str
    symbols_: Array
    unknown_prob_: float

    def _check_alphabet_settings(self) -> None:
        check_option("handle_unknown", self.handle_unknown, ("auto", "smooth", "error"))
        if self.symbols is not None:
            read_alphabet(self.symbols)

    @property
    def _refuses_unknown(self) -> bool:
        is_declared = self.symbols is not None
        return self.handle_unknown == "error" or (self.handle_unknown == "auto" and is_declared)

    def _symbols(self) -> Array:
        """``symbols_``, even if the user has put a list there."""
        symbols = self.symbols_
        is_intact = isinstance(symbols, np.ndarray) and symbols.ndim == 1
        return symbols if is_intact else read_alphabet(symbols)

    def _unknown_prob(self) -> float:
        return min(check_non_negative("unknown_prob_", self.unknown_prob_), 1.0)

    def _reads_codes_of(self, other: object) -> bool:
        if not isinstance(other, Alphabet) or self._refuses_unknown > other._refuses_unknown:
            return False
        return self.symbols_ is other.symbols_ or np.array_equal(self._symbols(), other._symbols())

    def _summarise(self, data: Sequences, weights: Array) -> SymbolSummary:
        return find_symbols(data), float(weights @ data.lengths)

    def _new_alphabet(self, summaries: list[SymbolSummary]) -> tuple[Array, float]:
        """Return ``symbols_`` and ``unknown_prob_`` for some training data."""
        found, n_steps = join_summaries(summaries)
        if not found:
            raise ValueError(NOTHING_MESSAGE)
        symbols = sorted_symbols(found) if self.symbols is None else read_alphabet(self.symbols)
        return symbols, pooled_unknown_prob([], n_steps)

    def _declared_alphabet(self, n_symbols: int) -> tuple[Array, float]:
        """The same, for a model that is built from its parameters."""
        symbols = np.arange(n_symbols) if self.symbols is None else read_alphabet(self.symbols)
        if len(symbols) != n_symbols:
            raise ParameterError(
                f"symbols has {len(symbols)} entries, but the parameters have {n_symbols}."
            )
        return symbols, pooled_unknown_prob([], 1000.0 * n_symbols)

    def _encode_symbols(self, data: Sequences, warn: bool) -> Steps:
        check_one_channel(data)
        encoder = encoder_of(self._symbols(), data.is_text)
        if data.is_text and len(data.values) and encoder.has_words:
            raise ValueError(
                "X holds plain strings, which are read character by character, but this model's "
                f"symbols are words, such as {self._symbols()[-3:].tolist()}. Split each string, "
                "as in [text.split() for text in X]."
            )
        encoded = convert_steps(data.values, encoder)
        n_unknown = n_observed = 0
        examples: list[int] = []
        for start, codes in blocks(encoded):
            if codes.min() >= FIRST_SYMBOL:
                n_observed += len(codes)
                continue
            unknown = np.flatnonzero(codes == UNKNOWN)
            n_unknown += len(unknown)
            n_observed += int(np.count_nonzero(codes))
            examples += (start + unknown[: 10_000 - len(examples)]).tolist()
        if n_unknown and (self._refuses_unknown or (warn and 2 * n_unknown > n_observed)):
            self._report_unknown(data, np.array(examples), n_unknown / n_observed)
        return encoded

    def _report_unknown(self, data: Sequences, steps: Array, share: float) -> None:
        some = Sequences.single(data.values[steps], data.is_text)
        examples = sorted_symbols(find_symbols(some))[:5].tolist()
        known = self._symbols()[:5].tolist()
        name = f"X's {data.name_channel(0)}" if data.channel_names else "X"
        if self._refuses_unknown:
            sequence = data.owners(steps)[0]
            raise ValueError(
                f"{name} has unknown symbols, such as {examples}, first in sequence {sequence}, "
                f"row {steps[0] - data.offsets[sequence]}; the model's symbols begin {known}. Add "
                "them to symbols=, mark them as missing with None, or set handle_unknown='smooth'."
            )
        warn_user(
            f"{share:.0%} of {name} is unknown symbols, such as {examples}; the model's symbols "
            f"begin {known}. Check their case and their type."
        )


def join_summaries(summaries: list[SymbolSummary]) -> SymbolSummary:
    return set().union(*(found for found, _ in summaries)), sum(n for _, n in summaries)


def pooled_unknown_prob(alphabets: Iterable[Alphabet], n_more_steps: float = 0.0) -> float:
    """The probability of an unseen symbol, given the data behind some models and some more."""
    n_steps = sum(
        _UNSEEN_COUNT / max(alphabet._unknown_prob(), 1e-100) - 1 for alphabet in alphabets
    )
    return _UNSEEN_COUNT / (n_steps + n_more_steps + 1)


def read_alphabet(symbols: Any) -> Array:
    """Check a declared alphabet, and keep its order."""
    try:
        is_unordered = isinstance(symbols, set | frozenset)
        alphabet = sorted_symbols(symbols) if is_unordered else symbol_array(symbols)
        n_distinct = len(set(alphabet.tolist()))
    except TypeError:
        raise ParameterError(
            f"symbols must be a string or a list of hashable values; got {symbols!r:.60}."
        ) from None
    if not n_distinct or n_distinct < len(alphabet) or find_missing(alphabet).any():
        raise ParameterError(
            "symbols must list each symbol once, and can't be empty or hold None or NaN, which "
            f"mean a missing step; got {symbols!r:.60}."
        )
    return alphabet
