"""The named features of each step, for a conditional random field.

Saved taggers hold these names, so the names and the values are part of their format. A feature's
value sets how freely its weight may grow. The values here were chosen by cross-validation on
English, Chinese, ATIS and protein structure.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, repeat
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._checks import warn_user
from .._typing import Array
from ..models.choice import default_model
from ..sequences.alphabet import find_places, find_symbols, sorted_symbols
from ..sequences.numbers import to_numbers
from ..sequences.packed import Sequences
from .backoff import character_kind
from .dicts import Entries, holds_dicts, number, read_dicts
from .labels import MOST_LETTERS, Labelled

MOST_FEATURE_VALUES = 100_000_000
_WINDOW, _WIDE_WINDOW = 2, 6
_OWN_VALUE, _NEARBY_VALUE = 2.0, 0.2
_NEARBY = 8  # words; those beyond the window count wherever they stand on their side
_LONGEST_PREFIX, _LONGEST_SUFFIX, _SHAPE_RUNS = 3, 4, 4
_LINEAR_RANGE = 3.0  # standard deviations; beyond it, a number grows as its logarithm
_BORDER = "<none>"


class Column(NamedTuple):
    """How one column of X becomes features."""

    kind: Literal["dicts", "words", "symbols", "numbers"]
    prefix: str
    n_symbols: int = 0
    window: int = 0
    centre: float = 0.0
    scale: float = 1.0


def describe_columns(labelled: Labelled, window: int | None) -> list[Column]:
    """Learn what each column holds. ``window`` is None to suit it to the alphabet."""
    data, columns = labelled.data, []
    for position, kind in enumerate(data.kinds):
        column, names = data.select([position]), data.channel_names or range(data.n_channels)
        prefix = f"{names[position]}:" if data.n_channels > 1 else ""
        may_be_codes = data.n_channels == 1 and kind == "number"
        if holds_dicts(data):
            columns.append(Column("dicts", prefix))
        elif kind == "category" or (
            may_be_codes and default_model(data, labelled.labels)._is_symbolic
        ):
            symbols = find_symbols(column)
            has_words = 2 * sum(isinstance(s, str) and len(s) > 1 for s in symbols) > len(symbols)
            usual = _WINDOW if has_words or len(symbols) > MOST_LETTERS else _WIDE_WINDOW
            sizes = len(symbols), usual if window is None else window
            columns.append(Column("words" if has_words else "symbols", prefix, *sizes))
        else:
            weights = np.repeat(labelled.weights, data.lengths)
            centre, scale = _centre_and_scale(_floats(column), weights)
            columns.append(Column("numbers", prefix, centre=centre, scale=scale))
    return columns


def feature_matrix(
    data: Sequences, columns: Sequence[Column], vocabulary: dict[str, int], is_training: bool
) -> csr_array:
    """Return ``(steps, features)`` values. In training, new features join the vocabulary."""
    parts, selected = [], [(data.select([i]), column) for i, column in enumerate(columns)]
    if (n_values := sum(_most_values(*pair) for pair in selected)) > MOST_FEATURE_VALUES:
        raise ValueError(
            f"The steps of X would have up to {n_values:,} features in all, over the limit of "
            f"{MOST_FEATURE_VALUES:,}. Pass fewer steps at a time, or use a smaller window."
        )
    for steps_of_column, column in selected:
        expects_known = column.kind != "words" and column.n_symbols <= MOST_LETTERS
        for rank, (names, steps, codes, values) in enumerate(_read(steps_of_column, column)):
            names = [column.prefix + name for name in names] if column.prefix else names
            if is_training:
                numbers = [vocabulary.setdefault(name, len(vocabulary)) for name in names]
            else:
                numbers = list(map(vocabulary.get, names, repeat(-1)))
            found = np.array(numbers, np.int32)[codes]
            is_known = found >= 0
            if rank == 0 and expects_known and len(found) and not is_known.any():
                warn_user(
                    f"Training saw none of X's features, such as {names[:3]}. Check their case "
                    "and their type."
                )
            parts.append((values[is_known], steps[is_known].astype(np.int32), found[is_known]))
    values, steps, found = map(np.concatenate, zip(*parts, strict=True))
    return csr_array((values, (steps, found)), (len(data.values), len(vocabulary)))


def _most_values(data: Sequences, column: Column) -> int:
    if column.kind == "dicts":
        steps = np.asarray(data.values)[:, 0].tolist()
        return sum([len(step) for step in steps if isinstance(step, dict)])
    n_words = 2 * max(_NEARBY - column.window, 0) + _LONGEST_PREFIX + _LONGEST_SUFFIX
    n_symbols = 2 * column.window + 9 + n_words * (column.kind == "words")
    return len(data.values) * (5 if column.kind == "numbers" else n_symbols)


def _read(data: Sequences, column: Column) -> Iterator[Entries]:
    """Yield a column's features. The first ones stand for the steps themselves."""
    if column.kind == "dicts":
        yield read_dicts(np.asarray(data.values)[:, 0].tolist())
    elif column.kind == "numbers":
        yield from _of_numbers(data, column)
    else:
        yield from _of_symbols(data, column)


def _neighbours(offsets: Array, shift: int) -> Array:
    """Return the step that lies ``shift`` steps after each, or -1 if its sequence has none."""
    lengths, steps = np.diff(offsets), np.arange(offsets[-1]) + shift
    is_inside = (
        steps >= offsets[:-1].repeat(lengths) if shift < 0 else steps < offsets[1:].repeat(lengths)
    )
    return np.where(is_inside, steps, -1)


class _Text(NamedTuple):
    """One of ``strings`` for each step, or none where its code is negative."""

    strings: list[str]
    codes: Array

    def apply(self, function: Callable[[str], str]) -> "_Text":
        """Transform each string. An empty result means none."""
        strings, places = number(["", *map(function, self.strings)], len(self.strings) + 1)
        return _Text(strings[1:], places[self.codes + 1] - 1)

    def at(self, steps: Array) -> "_Text":
        """Take the strings of other steps, where -1 lies beyond a sequence's ends."""
        return _Text([*self.strings, _BORDER], np.append(self.codes, len(self.strings))[steps])

    def joined(self, other: "_Text") -> "_Text":
        is_pair, width = (self.codes >= 0) & (other.codes >= 0), len(other.strings)
        codes = np.full(len(is_pair), -1)
        pairs, codes[is_pair] = np.unique((self.codes * width + other.codes)[is_pair], False, True)
        strings = [f"{self.strings[p // width]} {other.strings[p % width]}" for p in pairs.tolist()]
        return _Text(strings, codes)

    def entries(self, name: str, value: float = 1.0) -> Entries:
        steps = np.flatnonzero(self.codes >= 0)
        names = [f"{name}:{string}" for string in self.strings]
        return Entries(names, steps, self.codes[steps], np.full(len(steps), value))


def _shape(word: str) -> str:
    """Name a word's first few runs of one kind of character, as "LuLl" for "Oslo"."""
    runs = [kind for kind, _ in groupby(filter(None, map(character_kind, word)))]
    return "".join(runs[:_SHAPE_RUNS])


def _of_symbols(data: Sequences, column: Column) -> Iterator[Entries]:
    has_words, window = column.kind == "words", column.window
    if has_words and data.is_text:
        raise ValueError(
            "X holds plain strings, which are read character by character, but this tagger's "
            "symbols are words. Split each string, as in [text.split() for text in X]."
        )
    symbols = sorted_symbols(find_symbols(data))
    codes = find_places(np.asarray(data.values)[:, 0], symbols, data.is_text)
    spelled = _Text(list(map(str, symbols.tolist())), codes.astype(np.int64).clip(-1))
    text, shapes = spelled.apply(str.casefold) if has_words else spelled, spelled.apply(_shape)
    yield text.entries("symbol", _OWN_VALUE)
    yield _constant("bias", np.ones(len(codes)))
    yield shapes.entries("shape")
    if has_words:
        yield spelled.entries("spelling")
        for size in range(1, _LONGEST_PREFIX + 1):
            yield text.apply(lambda w: w[:size] * (len(w) >= size)).entries("prefix")  # noqa: B023
        for size in range(1, _LONGEST_SUFFIX + 1):
            yield text.apply(lambda w: w[-size:] * (len(w) >= size)).entries("suffix")  # noqa: B023
    for sign, side in ((-1, "earlier"), (1, "later")) if window else ():
        steps, place = _neighbours(data.offsets, sign), f"[{sign:+d}]"
        yield shapes.at(steps).entries("shape" + place)
        yield text.joined(text.at(steps)).entries("pair" + place)
        if not has_words:
            yield shapes.joined(shapes.at(steps)).entries("shapes" + place)
        for distance in range(1, max(window, _NEARBY * has_words) + 1):
            steps = _neighbours(data.offsets, sign * distance)
            if distance <= window:
                yield text.at(steps).entries(f"symbol[{sign * distance:+d}]", 1 / distance)
            else:
                yield text.at(steps).entries(side, _NEARBY_VALUE)


def _constant(name: str, values: Array) -> Entries:
    """One feature, at the steps where its value is not missing."""
    steps = np.flatnonzero(values == values)
    return Entries([name], steps, np.zeros_like(steps), values[steps])


def _floats(data: Sequences) -> Array:
    return np.asarray(to_numbers(data).values)[:, 0]


def _centre_and_scale(x: Array, weights: Array) -> tuple[float, float]:
    """A mean and a standard deviation, on which the outer tenths have no say if others vary."""
    x, weights = x[x == x], weights[x == x]
    if not len(x):
        return 0.0, 1.0
    low, high = np.quantile(x, [0.1, 0.9], weights=weights, method="inverted_cdf")
    x = x.clip(low, high) if low < high else x
    centre = x[0] + np.average(x - x[0], weights=weights)  # exact for a constant
    return float(centre), float(np.sqrt(np.average((x - centre) ** 2, weights=weights))) or 1.0


def _of_numbers(data: Sequences, column: Column) -> Iterator[Entries]:
    z = _LINEAR_RANGE * np.arcsinh((_floats(data) - column.centre) / column.scale / _LINEAR_RANGE)
    before, after = (np.append(z, np.nan)[_neighbours(data.offsets, shift)] for shift in (-1, 1))
    slope = (after - before) / 2
    yield _constant("value", z)
    yield _constant("bias", 1 + 0 * z)
    yield _constant("square", z**2 / 2)
    yield _constant("slope", slope)
    yield _constant("steepness", abs(slope))
