"""Symbols as integer codes."""

from collections.abc import Iterable
from functools import cached_property
from itertools import count, repeat
from typing import Any

import numpy as np

from .._jit import lean_kernel, read_only
from .._memo import until_changed
from .._typing import Array
from .mapped import blocks
from .missing import is_missing
from .numbers import INFINITY_MESSAGE, WORTH_A_KERNEL
from .packed import Sequences

MISSING, UNKNOWN, FIRST_SYMBOL = range(3)
"""Symbol m has the code ``FIRST_SYMBOL + m``."""
MOST_FRACTIONAL_SYMBOLS = 1000
_FEW_STEPS = 200  # a dictionary looks these up before they could be sorted

_UNHASHABLE = (
    "Each symbol in the X argument must be a string, a number or another hashable value, but: {}. "
    "For a column whose cells are whole sequences, pass df['name'] and not df[['name']]."
)


def _plain(symbol: Any) -> Any:
    """Spell equal symbols alike, so that 2, 2.0 and np.int8(2) give the same model."""
    if isinstance(symbol, np.generic) and symbol.dtype.kind not in "mM":
        symbol = symbol.item()
    if isinstance(symbol, float) and np.isinf(symbol):
        raise ValueError(INFINITY_MESSAGE)
    return int(symbol) if isinstance(symbol, float) and symbol.is_integer() else symbol


def _are_plain(items: Iterable[Any]) -> bool:
    """Strings and integers need no tidying and are never missing; this spares a loop over them."""
    return set(map(type, items)) <= {str, int}


def _plain_list(symbols: Iterable[Any]) -> list:
    items = list(symbols)
    return items if _are_plain(items) else list(map(_plain, items))


def symbol_array(symbols: Iterable[Any]) -> Array:
    """Hold symbols in a numeric array if that changes none of them, and as objects if not."""
    items = _plain_list(symbols)
    kinds = set(map(type, items))
    if kinds <= {int, float} or kinds == {bool}:
        array = np.array(items)
        if array.tolist() == items:
            return array
    return np.fromiter(items, dtype=object, count=len(items))


def sorted_symbols(symbols: Iterable[Any]) -> Array:
    """Sort symbols; those that can't be compared go by the name of their type, then by repr."""
    items = _plain_list(symbols)
    try:
        ordered = sorted(sorted(items, key=repr) if _has_sets(items) else items)
    except TypeError:
        ordered = sorted(items, key=lambda item: (type(item).__name__, repr(item)))
    return symbol_array(ordered)


def _has_sets(items: list) -> bool:
    return frozenset in set(map(type, items))  # they compare without error, but only partly


def check_one_channel(data: Sequences) -> None:
    if data.n_channels != 1:
        raise ValueError(
            f"X has {data.n_channels} channels, but a symbol model takes one symbol a step. For "
            "measurements, put VectorQuantizer before it, or use GaussianHMMEstimator. For several "
            "categorical or mixed columns, use HMMEstimator, which takes a family for each column; "
            "for a vector of counts a step, HMMEstimator(emissions=Multinomial())."
        )


def _distinct(column: Array) -> Iterable[Any]:
    if column.dtype.kind in "iu":
        low, high = int(column.min()), int(column.max())
        if high - low < 4 * len(column) and high < 2**63:
            is_seen = np.zeros(high - low + 1, bool)
            is_seen[column.astype(np.int64) - low if low else column] = True
            return (np.flatnonzero(is_seen) + low).tolist()
    return np.unique(column).tolist() if column.dtype.kind in "biuf" else column.tolist()


def find_symbols(data: Sequences) -> set:
    """Return the distinct symbols, refusing data that is plainly continuous."""
    check_one_channel(data)
    found: set = set()
    n_fractional = 0
    for _, block in blocks(data.values):
        try:
            fresh = set(_distinct(block[:, 0])) - found
        except TypeError as error:
            raise TypeError(_UNHASHABLE.format(error)) from None
        if not _are_plain(fresh):
            fresh = {symbol for symbol in fresh if not is_missing(symbol)}
            n_fractional += sum(isinstance(_plain(symbol), float) for symbol in fresh)
            _refuse_continuous(n_fractional)
        found |= fresh
    return set(map(chr, found)) if data.is_text else found


def _refuse_continuous(n_fractional: int) -> None:
    if n_fractional > MOST_FRACTIONAL_SYMBOLS:
        raise ValueError(
            f"X looks continuous: it has over {MOST_FRACTIONAL_SYMBOLS:,} distinct non-integer "
            "values. Use GaussianHMMEstimator, or make symbols with VectorQuantizer or "
            "KBinsDiscretizer(encode='ordinal')."
        )


@lean_kernel
def _translate(values: Array, low: int, table: Array, codes: Array) -> None:
    last = np.uint64(len(table) - 1)
    for step in range(len(values)):
        codes[step] = table[min(np.uint64(values[step]) - np.uint64(low), last)]


class Encoder:
    """Maps ``(steps, 1)`` values, or the code points of text, to ``(steps, 1)`` int32 codes."""

    def __init__(self, symbols: Array, is_text: bool) -> None:
        self.symbols, self.is_text = symbols.tolist(), is_text

    @cached_property
    def codes(self) -> dict[Any, int]:
        codes = dict(zip(self.symbols, count(FIRST_SYMBOL)))
        if self.is_text:
            return {ord(s): code for s, code in codes.items() if isinstance(s, str) and len(s) == 1}
        return codes

    @cached_property
    def has_words(self) -> bool:
        """Whether most symbols are strings of several characters."""
        return 2 * sum(isinstance(s, str) and len(s) > 1 for s in self.symbols) >= len(self.symbols)

    def __call__(self, values: Array) -> Array:
        is_integer = values.dtype.kind in "bi" or (values.dtype.kind == "u" and values.itemsize < 8)
        is_tabled = is_integer and self._span[1] - self._span[0] < 8 * len(values) + 2**16
        if is_tabled and len(values) <= WORTH_A_KERNEL:
            return self._table.take(values - np.int64(self._span[0]), mode="clip")
        codes = np.empty(values.shape, np.int32)
        for start, block in blocks(values):
            column, out = block[:, 0], codes[start : start + len(block), 0]
            if is_tabled:
                column = read_only(np.require(column, np.int64, ["C", "A"]))
                _translate(column, self._span[0], self._table, out)
            elif len(values) > _FEW_STEPS and column.dtype.kind in "biuf":
                distinct = np.unique(column)
                out[:] = self._look_up(distinct.tolist())[np.searchsorted(distinct, column)]
            else:
                out[:] = self._look_up(column.tolist())
        return codes

    @cached_property
    def _integers(self) -> list[int]:
        return [symbol for symbol in self.codes if isinstance(symbol, int)]

    @cached_property
    def _span(self) -> tuple[int, int]:
        """The integers just below and just above those among the symbols."""
        low, high = min(self._integers, default=0), max(self._integers, default=0)
        return (low - 1, high + 1) if max(-low, high) < 2**62 else (-(2**63), 2**63)

    @cached_property
    def _table(self) -> Array:
        """The code of each integer in that span, so both its ends are UNKNOWN."""
        (low, high), integers = self._span, self._integers
        table = np.full(high - low + 1, UNKNOWN, np.int32)
        table[[symbol - low for symbol in integers]] = [self.codes[symbol] for symbol in integers]
        return table

    def _look_up(self, items: list) -> Array:
        try:
            codes = np.fromiter(map(self.codes.get, items, repeat(UNKNOWN)), np.int32, len(items))
        except TypeError as error:
            raise TypeError(_UNHASHABLE.format(error)) from None
        for position in (codes == UNKNOWN).nonzero()[0].tolist():
            if type(items[position]) is not str and is_missing(_plain(items[position])):
                codes[position] = MISSING
        return codes


@until_changed
def _encoders(symbols: Array) -> dict[bool, Encoder]:
    return {is_text: Encoder(symbols, is_text) for is_text in (False, True)}


def encoder_of(symbols: Array, is_text: bool) -> Encoder:
    """The encoder of a fitted alphabet, which is built once and not for every call."""
    return _encoders(symbols)[is_text]


def find_places(items: Array, symbols: Array, is_text: bool = False) -> Array:
    """Return the position of each item in ``symbols``, or a negative number if it has none."""
    encoder = Encoder(np.asarray(symbols), is_text)
    return encoder(np.asarray(items)[:, np.newaxis])[:, 0] - FIRST_SYMBOL
