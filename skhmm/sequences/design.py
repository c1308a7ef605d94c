"""Covariates as the numeric terms of a regression."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from .._checks import ParameterError, check_floats, check_size, warn_user
from .._typing import Array, Data
from .alphabet import FIRST_SYMBOL, MISSING, UNKNOWN, Encoder, find_symbols, sorted_symbols
from .columns import join_columns
from .features import find_columns
from .frames import index_of, is_frame
from .mistakes import check_categories
from .numbers import to_numbers
from .packed import Sequences
from .reading import as_array, is_sequence, read_sequences

Column: TypeAlias = str | int
MOST_LEVELS = 1000
_FAR = 10.0  # ranges of a covariate's other values
_FEWEST_OTHERS = 10  # distinct values; fewer may be the levels of a design
_NO_ROWS = np.zeros(0, int)


def listed_columns(name: str, columns: object) -> list[Column]:
    """Check a parameter that names columns of X."""
    if columns is None:
        return []
    listed = np.array(columns, object, ndmin=1).tolist()
    if not all(isinstance(c, str | Integral) and not isinstance(c, bool) for c in listed):
        raise ParameterError(
            f"{name} must list columns of X, by name or position; got {columns!r:.60}."
        )
    if len(set(listed)) < len(listed):
        raise ParameterError(f"{name} names a column twice: {listed}.")
    return [c if isinstance(c, str) else int(c) for c in listed]


def observed_labels(width: int) -> list[Column]:
    """What to call the observed columns of a model that was given, and never told their names."""
    return ["y"] if width == 1 else [f"y{column}" for column in range(width)]


class Moments(NamedTuple):
    """The weight, mean and variance of a column of numbers."""

    weight: float
    mean: float
    variance: float

    @classmethod
    def of(cls, values: Array, weights: Array, variances: Array | float = 0.0) -> Self:
        """Measure numbers or, given their ``variances``, pool the means of several parts."""
        weights = np.where(values == values, weights, 0.0)
        if not (total := weights.sum()):
            return cls(0.0, 0.0, 0.0)
        origin = values[weights.argmax()]  # so that a constant has a variance of exactly 0
        deviations = np.where(weights > 0, values - origin, 0.0)
        shift = weights @ deviations / total
        return cls(total, origin + shift, weights @ ((deviations - shift) ** 2 + variances) / total)


class Levels(NamedTuple):
    """The weight of each category in a column, and their order if a frame declares one."""

    weights: Counter
    declared: tuple


ColumnSummary: TypeAlias = Moments | Levels


def summarise_columns(
    data: Sequences, weights: Array, unused: Array = _NO_ROWS
) -> list[ColumnSummary]:
    """Find what ``Design.fit`` needs of some covariates, given each sequence's weight.

    The ``unused`` rows have no say, unless there are no others.
    """
    check_categories(data, "If these are categories, give the column a categorical dtype.")
    weights = np.repeat(weights, data.lengths)
    if len(unused) < len(weights):
        weights[unused] = 0.0
    summaries: list[ColumnSummary] = []
    for position, kind in enumerate(data.kinds):
        column = data.select([position])
        if kind == "category":
            levels = sorted_symbols(find_symbols(column)).tolist()
            totals = np.bincount(_codes(column, levels), weights)[FIRST_SYMBOL:]
            counts = Counter(dict(zip(levels, totals.tolist(), strict=True)))
            summaries.append(Levels(counts, data.categories.get(position, ())))
        else:
            values = np.asarray(to_numbers(column).values)[:, 0]
            _warn_of_far_value(column, np.where(weights > 0, values, np.nan))
            summaries.append(Moments.of(values, weights))
    return summaries


def _warn_of_far_value(column: Sequences, values: Array) -> None:
    """A mark such as -9999 would decide the slope by itself, but so may a real value."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    others = values[(low < values) & (values < high)]
    if not len(others):
        return
    least, most = others.min(), others.max()
    for end, gap in (low, least - low), (high, high - most):
        if gap > _FAR * (most - least) and len(np.unique(others)) >= _FEWEST_OTHERS:
            warn_user(
                f"The covariate in {column.name_channel(0)} is {end:g} in "
                f"{name_row(column, int((values == end).argmax()))}, far from its usual {least:g} "
                f"to {most:g}, so that value will decide its effect. If it marks a missing value, "
                "replace it. If it is real, consider a transform such as the logarithm."
            )


def _codes(column: Sequences, levels: list[Hashable]) -> Array:
    encoder = Encoder(np.fromiter(levels, object), column.is_text)
    return encoder(np.asarray(column.values))[:, 0]


class Design(NamedTuple):
    """Turns columns into terms with mean 0 and variance 1, so that their units don't matter.

    A number is one term. A category has a term of 0 or 1 for each level but the first, in
    the order that a frame declares, or else in sorted order.
    Fitted models keep it as ``_asdict()``, which is plain data.
    """

    columns: list[Column]
    levels: list[list[Hashable] | None]
    """Of each column; None for numbers."""
    centre: Array
    scale: Array
    """A term is ``(value - centre) / scale``."""

    @classmethod
    def of_numbers(cls, columns: Sequence[Column]) -> Self:
        """The design of a model that was given, and so has seen no data."""
        width = len(columns)
        return cls(list(columns), [None] * width, np.zeros(width), np.ones(width))

    @classmethod
    def fit(cls, columns: Sequence[Column], summaries: Sequence[list[ColumnSummary]]) -> Self:
        """Join the summaries of one batch, or of each partition of a bag."""
        levels: list[list[Hashable] | None] = []
        moments = []
        for column, *parts in zip(columns, *summaries, strict=True):
            counts = [part for part in parts if isinstance(part, Levels) and part.weights]
            numbers = [part for part in parts if isinstance(part, Moments) and part.weight]
            if bool(counts) == bool(numbers):
                problem = "holds both numbers and categories" if counts else "is always missing"
                raise ValueError(f"The covariate {column!r} {problem}. Mend it, or leave it out.")
            if numbers:
                weights, means, variances = np.array(numbers).T
                levels.append(None)
                moments.append(Moments.of(means, weights, variances)[1:])
                continue
            total: Counter = sum((part.weights for part in counts), Counter())
            if len(total) > MOST_LEVELS:
                raise ValueError(
                    f"The covariate {column!r} has {len(total):,} levels, over the limit of "
                    f"{MOST_LEVELS:,}. Convert it to numbers, or merge its rare levels."
                )
            ranks = {level: rank for rank, level in enumerate(counts[0].declared)}
            ordered = sorted(sorted_symbols(total).tolist(), key=lambda x: ranks.get(x, len(ranks)))
            levels.append(ordered)
            shares = [total[level] / total.total() for level in ordered[1:]]
            moments += [(share, share * (1 - share)) for share in shares]
        centre, variances = np.array(moments, float).reshape(-1, 2).T.copy()
        # A column that varies by rounding alone is a constant.
        scale = np.sqrt(np.where(variances > (1e-15 * centre) ** 2, variances, 1.0 + centre**2))
        return cls(list(columns), levels, centre, scale)

    @classmethod
    def checked(cls, saved: Mapping[str, Any]) -> Self:
        """Restore a design from ``_asdict()``."""
        design = cls(**saved)
        shape = (sum(1 if levels is None else len(levels) - 1 for levels in design.levels),)
        centre, scale = (check_floats(name, saved[name], shape) for name in ("centre", "scale"))
        return design._replace(centre=centre, scale=scale)

    @property
    def names(self) -> list[str]:
        """The terms, as in ``["price", "season[summer]", "season[winter]"]``."""
        names = []
        for column, levels in zip(self.columns, self.levels, strict=True):
            name = column if isinstance(column, str) else f"x{column}"
            names += [name] if levels is None else [f"{name}[{level}]" for level in levels[1:]]
        return names

    def equals(self, other: "Design") -> bool:
        return self.levels == other.levels and all(map(np.array_equal, self[2:], other[2:]))

    def encode(self, data: Sequences, unused: Array = _NO_ROWS) -> Array:
        """Return ``(steps, terms)`` for data that holds ``columns``, with NaN for a missing one.

        The ``unused`` rows may hold anything, and get terms of 0.
        """
        shape = len(data.values), len(self.centre)
        fix = "Use fewer covariates, or merge their rare levels."
        check_size("The terms of the covariates", shape[0] * (shape[1] - data.n_channels), fix)
        terms, first = np.empty(shape), 0
        for position, levels in enumerate(self.levels if shape[0] else ()):
            column = data.select([position])
            if levels is None:
                values = np.asarray(to_numbers(column).values)
            else:
                codes = _codes(column, levels)[:, np.newaxis]
                is_unknown = codes == UNKNOWN
                is_unknown[unused] = False
                if is_unknown.any():
                    raise _unknown_level(column, int(is_unknown.argmax()), levels)
                is_level = codes == FIRST_SYMBOL + np.arange(1, len(levels))
                values = np.where(codes == MISSING, np.nan, is_level)
            terms[:, first : (first := first + values.shape[1])] = values
        terms -= self.centre
        terms /= self.scale
        terms[unused] = 0.0
        return terms

    def encode_ahead(self, given: Sequences) -> Array:
        """Return ``(sequences, steps, terms)`` for what ``read_given`` has read."""
        terms = self.encode(given)
        if len(gaps := np.argwhere(np.isnan(terms))):
            raise ValueError(
                f"covariates has no value for {self.names[gaps[0, 1]]!r} in "
                f"{name_row(given, gaps[0, 0])}. Fill it in."
            )
        return terms.reshape(len(given), int(given.offsets[1]), terms.shape[1])


def name_row(data: Sequences, step: int) -> str:
    sequence = int(data.owners(np.array(step)))
    row = f"row {step - data.offsets[sequence]}"
    return row if len(data) == 1 else f"{row} of sequence {sequence}"


def _unknown_level(column: Sequences, step: int, levels: list[Hashable]) -> ValueError:
    value = np.asarray(column.values)[step].tolist()[0]
    return ValueError(
        f"The covariate in {column.name_channel(0)} is {value!r} in {name_row(column, step)}, a "
        f"level that fit never saw; its levels begin {levels[:10]}. Replace it, or fit again on "
        "data that has every level."
    )


def read_given(covariates: Data, columns: Sequence[Column], n_steps: int | None) -> Sequences:
    """Read a method's ``covariates=`` as sequences of ``n_steps``, which hold ``columns``.

    It is a table, a batch of tables, or a dict of columns. One row stands for every step.
    None for ``n_steps`` takes as many as there are.
    """
    if covariates is None:
        raise ValueError(
            f"This model has the covariates {list(columns)}. Pass their values as covariates=: a "
            "table with a row for each step, or a dict of values that hold throughout."
        )
    if _is_labelled_row(covariates, columns):
        covariates = covariates.to_dict()
    if isinstance(covariates, Mapping):
        data = _read_dict(covariates, columns)
    else:
        data = read_sequences(_as_table(covariates, len(columns)), "steps")
    names, labels = data.channel_names, [c for c in columns if isinstance(c, str)]
    if names and labels == list(columns):
        if absent := [label for label in labels if label not in names]:
            raise ValueError(f"covariates has no column {absent[0]!r}; it has {list(names)}.")
        data = data.select(find_columns(labels, names, data.n_channels))
    elif data.n_channels != len(columns):
        raise ValueError(
            f"covariates must hold the columns {list(columns)}, in that order; got "
            f"{data.n_channels} columns."
        )
    values: Any = data.values
    n_steps = n_steps or max(int(data.lengths[0]), 1)
    if (data.lengths == 1).all():
        check_size("covariates", len(data) * n_steps * len(columns), "Ask for fewer steps.")
        values = values.take(np.arange(len(data)).repeat(n_steps), axis=0)
    elif (data.lengths != n_steps).any():
        raise ValueError(
            f"covariates must have a row for each of the {n_steps} steps, or one row for all; got "
            f"{data.lengths[data.lengths != n_steps][0]} rows."
        )
    return Sequences(values, np.arange(len(data) + 1) * n_steps).labelled(columns)


def _is_labelled_row(covariates: Data, columns: Sequence[Column]) -> bool:
    """Tell a pandas Series such as ``X.iloc[-1]`` or ``X.mean()`` from one covariate's steps."""
    index = None if is_frame(covariates) else index_of(covariates)
    if index is None or index.dtype.kind != "O":
        return False
    return any(isinstance(column, str) and column in index for column in columns)


def _as_table(covariates: Data, n_columns: int) -> Data:
    """Read flat values as the steps of a single covariate, or else as one row."""
    if is_frame(covariates) or isinstance(covariates, Sequences):
        return covariates
    values = covariates if is_sequence(covariates) else [covariates]
    if any(is_frame(item) or is_sequence(item) for item in values[:1]):
        return values
    flat = list(values)
    return [[value] for value in flat] if n_columns == 1 else [flat]


def _read_dict(covariates: Mapping, columns: Sequence[Column]) -> Sequences:
    if absent := [column for column in columns if column not in covariates]:
        raise ValueError(f"covariates has no column {absent[0]!r}; it has {list(covariates)}.")
    cells = [covariates[column] for column in columns]
    arrays = [as_array(cell if is_sequence(cell) else [cell]) for cell in cells]
    n_rows = max(map(len, arrays))
    if any(array.ndim != 1 or len(array) not in (1, n_rows) for array in arrays):
        raise ValueError("Each entry of covariates must be one value, or a value for each step.")
    return Sequences.single(join_columns([np.resize(array, n_rows) for array in arrays]))
