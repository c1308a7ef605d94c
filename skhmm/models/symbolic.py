"""How models of symbols learn and apply their alphabet."""

import warnings
from typing import Any, ClassVar

import numpy as np

from .._checks import ParameterError, check_option
from .._typing import Array
from ..sequences.alphabet import (
    FIRST_SYMBOL,
    UNKNOWN,
    Encoder,
    check_one_channel,
    find_places,
    find_symbols,
    sorted_symbols,
    symbol_array,
)
from ..sequences.mapped import blocks, convert_steps
from ..sequences.numbers import NOTHING_MESSAGE, is_missing
from ..sequences.packed import Sequences
from ..sequences.reading import Reading
from .base import SequenceModel

_UNSEEN_COUNT = 0.5
"""A symbol that training never saw counts as half an occurrence in the pooled data."""


class SymbolModel(SequenceModel):
    """Sets ``symbols_`` and ``unknown_prob_``, and encodes symbols as integer codes."""

    _rows: ClassVar[Reading] = "symbols"
    symbols: Any
    handle_unknown: str
    symbols_: Array
    unknown_prob_: float

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _check_alphabet_params(self) -> None:
        check_option("handle_unknown", self.handle_unknown, ("auto", "smooth", "error"))
        if self.symbols is not None:
            read_alphabet(self.symbols)

    @property
    def _refuses_unknown(self) -> bool:
        is_declared = self.symbols is not None
        return self.handle_unknown == "error" or (self.handle_unknown == "auto" and is_declared)

    def _survey(self, data: Sequences, weights: Array) -> tuple[set, float]:
        return find_symbols(data), float((weights * data.lengths).sum())

    def _adopt(self, surveys: list[tuple[set, float]], continuing: bool) -> None:
        found = set().union(*(symbols for symbols, _ in surveys))
        n_steps = sum(n_steps for _, n_steps in surveys)
        if continuing:
            self.unknown_prob_ = pooled_unknown_prob([self], n_steps)
            known = set(self._alphabet().tolist())
            if self._may_grow() and not found <= known:
                self._widen(sorted_symbols(found | known), self.unknown_prob_)
            return
        if not found:
            raise ValueError(NOTHING_MESSAGE)
        self.unknown_prob_ = pooled_unknown_prob([], n_steps)
        self.symbols_ = self._choose_symbols(found)

    def _choose_symbols(self, found: set) -> Array:
        return sorted_symbols(found) if self.symbols is None else read_alphabet(self.symbols)

    def _may_grow(self) -> bool:
        """Tell whether further training adds new symbols to the alphabet."""
        return self.symbols is None

    def _declare(self, n_symbols: int) -> None:
        """Set the alphabet of a model that is built from its parameters."""
        self.symbols = list(range(n_symbols)) if self.symbols is None else self.symbols
        self._check_params()
        self.symbols_ = read_alphabet(self.symbols)
        if len(self.symbols_) != n_symbols:
            raise ParameterError(
                f"symbols has {len(self.symbols_)} entries, but the parameters have {n_symbols}."
            )
        self.unknown_prob_ = pooled_unknown_prob([], 1000.0 * n_symbols)

    def _widen(self, symbols: Array, probability: float) -> None:
        """Move to a larger alphabet, whose new symbols start with about this probability."""
        places = find_places(self._alphabet(), symbols)
        self.symbols_ = symbols
        if self.symbols is not None:
            self.symbols = symbols.tolist()
        if self.__sklearn_is_fitted__():
            self._renumber_symbols(places, probability)

    def _renumber_symbols(self, places: Array, probability: float) -> None:
        """Rewrite the fitted arrays now that old symbol m is ``symbols_[places[m]]``."""
        raise NotImplementedError

    def _alphabet(self) -> Array:
        """``symbols_``, even if the user has put a list there."""
        symbols = self.symbols_
        is_intact = isinstance(symbols, np.ndarray) and symbols.ndim == 1
        return symbols if is_intact else read_alphabet(symbols)

    def _has_words(self) -> bool:
        is_word = [isinstance(s, str) and len(s) > 1 for s in self._alphabet().tolist()]
        return 2 * sum(is_word) >= len(is_word)

    def _encode_quietly(self, data: Sequences) -> Sequences:
        """Encode, leaving unknown symbols for the caller to deal with."""
        check_one_channel(data)
        if data.is_text and len(data.values) and self._has_words():
            raise ValueError(
                "X holds plain strings, which are read character by character, but this model's "
                f"symbols are words, such as {self._alphabet()[-3:].tolist()}. Split each string, "
                "as in [text.split() for text in X]."
            )
        return data.with_values(convert_steps(data.values, Encoder(self._alphabet(), data.is_text)))

    def _encode(self, data: Sequences, warn: bool = True) -> Sequences:
        encoded = self._encode_quietly(data)
        n_unknown = n_observed = 0
        examples: list[int] = []
        for start, codes in blocks(encoded.values):
            if codes.min() >= FIRST_SYMBOL:
                n_observed += len(codes)
                continue
            unknown = np.flatnonzero(codes == UNKNOWN)
            n_unknown += len(unknown)
            n_observed += int(np.count_nonzero(codes))
            examples += (start + unknown[: 10_000 - len(examples)]).tolist()
        if n_unknown and (self._refuses_unknown or 2 * n_unknown > n_observed):
            self._report_unknown(data, np.array(examples), n_unknown / n_observed, warn)
        return encoded

    def _report_unknown(self, data: Sequences, steps: Array, share: float, warn: bool) -> None:
        some = Sequences.single(data.values[steps], data.is_text)
        examples = sorted_symbols(find_symbols(some))[:5].tolist()
        known = self._alphabet()[:5].tolist()
        if self._refuses_unknown:
            raise ValueError(
                f"X has unknown symbols, such as {examples}, first in sequence "
                f"{data.owners(steps)[0]}; the model's symbols begin {known}. Add them to "
                "symbols=, mark them as missing with None, or set handle_unknown='smooth'."
            )
        if warn:
            warnings.warn(
                f"{share:.0%} of X is unknown symbols, such as {examples}; the model's symbols "
                f"begin {known}. Check their case and their type.",
                UserWarning,
                stacklevel=5,
            )

    def _encodes_like(self, other: Any) -> bool:
        is_as_strict = other._refuses_unknown or not self._refuses_unknown
        return is_as_strict and np.array_equal(self._alphabet(), other._alphabet())

    def _decode(self, values: Array) -> Array:
        return self._alphabet()[values[:, 0] - FIRST_SYMBOL]


def pooled_unknown_prob(models: list[Any], n_more_steps: float = 0.0) -> float:
    """The probability of an unseen symbol, given the data behind some models and some more."""
    n_steps = (
        sum(_UNSEEN_COUNT / max(model.unknown_prob_, 1e-100) - 1 for model in models) + n_more_steps
    )
    return _UNSEEN_COUNT / (n_steps + 1)


def share_alphabet(models: list[Any]) -> None:
    """Make models that were built apart comparable, without changing a known probability.

    A model with a declared alphabet gives probability 0 to the symbols that only others know.
    The rest share one probability for unknown symbols.
    """
    symbols = set().union(*(model._alphabet().tolist() for model in models))
    unknown_prob = pooled_unknown_prob(models)
    for model in models:
        model.unknown_prob_ = unknown_prob
        own = model._alphabet().tolist()
        if model._refuses_unknown and len(own) < len(symbols):
            model._widen(symbol_array([*own, *sorted_symbols(symbols.difference(own))]), 0.0)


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
    if not n_distinct or n_distinct < len(alphabet) or any(map(is_missing, alphabet.tolist())):
        raise ParameterError(
            "symbols must list each symbol once, and can't be empty or hold None or NaN, which "
            f"mean a missing step; got {symbols!r:.60}."
        )
    return alphabet
