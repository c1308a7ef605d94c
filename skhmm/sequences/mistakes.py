"""Inputs that can be read, but almost surely not as the user meant.

Each check looks at a bounded sample of X. What might be meant gets a warning, and not an error.
"""

import re
from itertools import pairwise
from typing import Any

import numpy as np

from .._checks import warn_user
from .._typing import Array, Data
from .columns import kind_of
from .frames import column_names, index_of
from .missing import find_equal, find_missing
from .packed import Sequences
from .reading import Reading, is_sequence, read_sequences

_ROWS, _SEQUENCES, _STEPS, _COLUMNS = 1000, 32, 64, 32  # the most that a check looks at
_MANY = 20  # rows, steps or channels; a pattern in fewer may be chance
_FEW_COLUMNS = 8
_NUMBERS = (int, float, np.integer, np.floating)
_SCALARS = (str, int, float)
_LONG_STRING = 10  # characters; words are shorter on average
_FEW_WORDS, _LONGEST_WORD = 20, 20
_ID_NAME = re.compile(r"(^|[\W_])(id|Id|ID)$|[a-z]I[dD]$")
_CALENDAR_NAME = re.compile("year|quarter|month|week|day|date|time", re.IGNORECASE)
_NUMBER_OR_DATE = re.compile(r"\s*[-+$]?\d[\d.,:/ T+-]*[%Z]?$")
_PAD_TOKEN = re.compile(r"\W*(pad)?\W*", re.IGNORECASE)
_SPELLINGS = (
    "A column of whole sequences is passed as df['name'], or as a list of strings. "
    "One series, with a symbol in each row, is passed as df[['name']], or as [list_of_symbols]."
)


def check_input(X: Data, data: Sequences, rows: Reading, *, reset: bool, has_chosen: bool) -> None:
    """Check X for any model of sequences. ``has_chosen``: the user listed the columns to use."""
    if reset:
        finding = _padding(data) or _padded_rows(data) or _channels_first(X, data)
        _warn(finding if finding or has_chosen else _stray_columns(X, data, rows))
        _warn(_out_of_order(X if data.form == "series" else _first_sequence(X)))
        _warn(_grouped_index(X) if data.form == "series" else None)
    elif len(data) > 1:
        _warn(_single_steps(data) or _padding(data))


def check_unsupervised(X: Data, y: Data, data: Sequences, rows: Reading) -> None:
    """Check the training data of a model that has only the order of steps to learn from."""
    check_ignored_labels(y, data)
    if rows == "symbols":
        check_strings(X, data)
    if data.form == "list" and len(data.values) and data.lengths.max() < 2:
        raise ValueError(
            "No sequence in X has two steps, so there are no transitions to learn. If X is "
            f"itself one sequence, reshape your data. {_SPELLINGS}"
        )


def _warn(finding: str | None) -> None:
    if finding:
        warn_user(finding)


def _spread(n: int, most: int) -> Array:
    """Return up to ``most`` positions below n, evenly spaced, with the first and the last."""
    return np.arange(n) if n <= most else np.arange(most) * (n - 1) // (most - 1)


def _read(data: Sequences, steps: Array) -> Array:
    """Return the values at an array of steps, with the channels as a further axis."""
    return data.values[steps.ravel()].reshape(*steps.shape, data.n_channels)


def _comparable(values: Array) -> Array:
    """Return floats that are equal where the values are, with NaN for what is missing."""
    if values.dtype.kind in "biuf":
        return values.astype(float)
    is_gap = find_missing(values)
    if all(
        isinstance(value, _NUMBERS) and -1e300 < value < 1e300 for value in values[~is_gap].tolist()
    ):
        return np.where(is_gap, np.nan, values).astype(float)
    codes = np.unique(list(map(str, values.flat)), return_inverse=True)[1]
    return np.where(is_gap, np.nan, codes.reshape(values.shape))


def _comparable_columns(table: Array) -> Array:
    """Return ``(columns, rows)`` floats. A column of text leaves the others' numbers intact."""
    return (
        np.array(list(map(_comparable, table.T))) if table.dtype == object else _comparable(table.T)
    )


def _is_whole(values: Array) -> bool:
    return not (np.floor(values) < values).any()


def _common_length(data: Sequences) -> int:
    """Return the length that all the sequences have, or 0."""
    length = int(data.offsets[1])
    is_possible = length * len(data) == len(data.values)
    return length if is_possible and (data.form != "list" or (data.lengths == length).all()) else 0


# Tables and columns


@np.errstate(all="ignore")  # infinity is refused later
def _stray_columns(X: Data, data: Sequences, rows: Reading) -> str | None:
    if data.form == "series":
        if data.n_channels < 2 or len(data.values) < _MANY:
            return None
        some = data.select(range(min(data.n_channels, _COLUMNS)))
        head, across = (_read(some, steps) for steps in _table_rows(len(data.values)))
        return _long_table(head, across, data.channel_names) or _row_counter(some, head)
    if data.n_channels > 1:
        return _id_channel(data)
    if (data.width or 0) < 2 or len(data) < _MANY or data.is_text:
        return None
    starts = (data.offsets[chosen, np.newaxis] for chosen in _table_rows(len(data)))
    columns = np.arange(min(data.lengths[0], _COLUMNS))
    head, across = (_read(data, first + columns)[..., 0] for first in starts)
    names = column_names(X)
    is_symbols = rows == "symbols" and data.width == len(columns)
    return (
        (_count_vectors(head) if is_symbols else None)
        or _long_table(head, across, names)
        or _different_variables(head, names, is_symbols)
    )


def _table_rows(n_rows: int) -> tuple[Array, Array]:
    """The first rows show short groups, and rows from all over show long ones."""
    return np.arange(min(n_rows, _ROWS)), _spread(n_rows, _ROWS)


def _is_grouped(column: Array) -> bool:
    """Tell whether a column holds whole numbers, none of which comes back after its run."""
    n_runs = 1 + np.count_nonzero(column[1:] != column[:-1])
    return bool(n_runs == len(np.unique(column))) and _is_whole(column)


def _long_table(head: Array, across: Array, names: tuple[str, ...] | None) -> str | None:
    """Find a column that tells which sequence each row belongs to."""
    head, across = (_comparable_columns(table) for table in (head, across))
    is_named = [bool(_ID_NAME.search(name)) for name in (names or [""] * len(head))[: len(head)]]
    has_runs = [3 * (t[:, 1:] != t[:, :-1]).sum(axis=1) < t.shape[1] for t in (head, across)]
    for position in np.flatnonzero(has_runs[0] | has_runs[1] | is_named).tolist():
        top, spread = head[position], across[position]
        if np.isnan(top).any() or not _is_whole(top) or (spread == spread[0]).all():
            continue
        is_id = is_named[position]
        if not is_id and _is_grouped(top) and _is_grouped(spread):
            is_id = _marks_groups(position, head) or _marks_groups(position, across)
        if is_id:
            label = names[position] if names else position
            return (
                f"Column {label!r} of X looks like the id, time or label of a long table, but is "
                "read as an observation. If X holds several sequences with one step a row, pass "
                "group_sequences(X, by=<id>, time=<time>). Otherwise drop that column."
            )
    return None


def _marks_groups(position: int, columns: Array) -> bool:
    """Tell an id from a channel that happens to rise in a few stairs."""
    ids, others = columns[position], np.delete(columns, position, axis=0)
    is_first = np.append(True, ids[1:] != ids[:-1])
    if not 2 <= is_first.sum() <= len(ids) / 3:
        return False
    for other in others:
        is_rising = np.diff(other) > 0
        if is_rising[~is_first[1:]].all() and not is_rising.all():  # a clock that restarts
            return True
    # The first column of sorted symbols has runs too, but its values recur in the others.
    is_apart = not any(_is_whole(c) and np.isin(ids[is_first], c).all() for c in others)
    is_long = is_first.sum() >= 3 and len(ids) >= 5 * _MANY
    return is_long and is_apart and not all(map(_is_grouped, others))


def _id_channel(data: Sequences) -> str | None:
    """Find a channel of a batch that never changes within a sequence."""
    chosen = _spread(len(data), _SEQUENCES)
    chosen = chosen[data.lengths[chosen] > 1]
    lengths = data.lengths[chosen, np.newaxis]
    if lengths.sum() < _MANY:
        return None
    some = data.select(range(min(data.n_channels, _COLUMNS)))
    starts, n_steps = data.offsets[chosen, np.newaxis], min(int(lengths.max()), _STEPS)
    block = _read(some, starts + np.arange(n_steps) * (lengths - 1) // (n_steps - 1))
    block = np.where(find_missing(block), np.nan, block) if block.dtype == object else block
    if block.dtype == object and "other" in some.kinds:
        return None  # arrays can't be compared, and to_numbers refuses dates
    is_constant = (block == block[:, :1]).all(axis=(0, 1))
    static = np.flatnonzero(is_constant & (block[:, 0] != block[0, 0]).any(axis=0))
    # Fractions are measurements, such as a patient's weight, and not ids or labels.
    ids = [i for i in static.tolist() if _is_whole(_comparable(block[:, 0, i]))]
    if ids and not is_constant.all():
        return (
            f"X's {data.name_channel(ids[0])} never changes within a sequence, as an id or a label "
            "doesn't, so the model would learn to recognise it. Unless it is a real measurement, "
            "drop it; group_sequences(table, by=<id>, label=<label>) leaves both out."
        )
    longest = int(lengths.argmax())
    return _row_counter(some, _read(some, starts[longest] + np.arange(n_steps)))


def _row_counter(data: Sequences, steps: Array) -> str | None:
    """Find a frame's column that rises by the same amount at every step."""
    for position, column in enumerate(steps.T if data.channel_names and len(steps) >= 10 else ()):
        rises = np.diff(_comparable(column))
        if rises[0] > 0 and np.ptp(rises) < 1e-6 * rises[0] and kind_of(column) == "number":
            return (
                f"X's {data.name_channel(position)} rises evenly, like a time or a row number, but "
                "is read as an observation. Drop it, or pass it to group_sequences as time=."
            )
    return None


def _rows_follow_each_other(table: Array) -> bool:
    """Tell whether neighbouring rows are more alike than others, as the steps of a series are."""
    if len(table) < 10 * _MANY or table.shape[1] > 2 * _FEW_COLUMNS:
        return False
    if (np.diff(table[:, 0]) >= 0).all():  # the rows were sorted
        return False
    # Rows move only within a stretch, since sequences that are listed by class are alike too.
    stretches = np.arange(len(table)) // max(len(table) // 10, 2 * _MANY)
    shuffled = table[np.argsort(stretches + np.random.default_rng(0).random(len(table)))]
    near, far = (np.nansum(abs(np.diff(rows, axis=0))) for rows in (table, shuffled))
    return bool(near < 0.8 * far)


def _count_vectors(table: Array) -> str | None:
    """For a table that is read as one sequence of symbols a row."""
    if kind_of(table.ravel()) != "number":
        return None
    counts = _comparable(table)
    counts = counts[~np.isnan(counts.sum(axis=1))]
    totals = counts.sum(axis=1)
    if len(counts) < _MANY or np.ptp(totals) or counts.min() < 0 or not _is_whole(counts):
        return None
    is_ranking = len(set(counts[0])) > 2 and not np.ptp(np.sort(counts), axis=0).any()
    if is_ranking or (counts == counts[0]).all():
        return None
    return (
        f"Every row of X adds up to {totals[0]:.0f}, like a vector of counts or a one-hot code, "
        "but each row is read as a sequence of symbols. For one series of counts, use "
        "HMMEstimator(emissions=Multinomial())."
    )


def _different_variables(table: Array, names: Any, is_symbols: bool) -> str | None:
    """Tell whether the columns of a table, which are read as steps, are different things."""
    codes = _comparable(table[:, : 2 * _FEW_COLUMNS + 1])
    some = codes[_spread(len(codes), _STEPS), :_FEW_COLUMNS]
    alphabets = [set(column[column == column].tolist()) for column in some.T]
    are_apart = [
        not a & b and 1 < min(len(a), len(b)) <= len(some) / 4 for a, b in pairwise(alphabets)
    ]
    is_numbered = not names or len(names) > _FEW_COLUMNS or any(map(str.isdigit, "".join(names)))
    if not (
        2 * sum(are_apart) >= len(are_apart)
        or not is_numbered
        or (is_symbols and _rows_follow_each_other(codes))
    ):
        return None
    return (
        "Each row of X is read as a sequence, with one step a column, but the columns look like "
        "different variables. For one series of several categorical or mixed columns, use "
        "HMMEstimator, which takes a family for each; for vectors of counts, "
        "HMMEstimator(emissions=Multinomial()). For a long table, use group_sequences. If the "
        "rows are sequences, pass list(np.asarray(X))."
    )


# Axes


def _channels_first(X: Data, data: Sequences) -> str | None:
    n_steps, n_channels = _common_length(data), data.n_channels
    if not 0 < n_steps < n_channels or n_channels < _FEW_COLUMNS:
        return None
    is_short = n_steps <= _FEW_COLUMNS or (data.form == "series" and isinstance(X, list | tuple))
    is_wide = is_short and n_channels >= _MANY and n_channels > 4 * n_steps
    if not (is_wide or _is_smooth_across_channels(data, n_steps)):
        return None
    if data.form == "series":
        return (
            f"X is read as one series of {n_steps} steps with {n_channels} channels. If each row "
            "is a sequence, pass [np.asarray(row) for row in X]; if it is a channel, pass X.T."
        )
    return (
        f"X is read as sequences of {n_steps} steps with {n_channels} channels. If it is "
        "(sequences, channels, steps), as in aeon and sktime, pass np.swapaxes(X, 1, 2)."
    )


@np.errstate(all="ignore")
def _is_smooth_across_channels(data: Sequences, n_steps: int) -> bool:
    """Neighbouring steps are alike, so they show which axis is time."""
    if n_steps < 2 or data.values.dtype.kind not in "iuf":
        return False
    some = data.select(range(min(data.n_channels, 4 * _STEPS)))
    starts = data.offsets[_spread(len(data), 8), np.newaxis]
    block = _read(some, starts + np.arange(min(n_steps, _STEPS))).astype(float)
    jumps = [abs(np.diff(block, axis=axis)) for axis in (1, 2)]
    along_steps, along_channels = (np.nansum(jump) / jump.size for jump in jumps)
    return bool(along_channels < 0.6 * along_steps)


def explain_channel_count(data: Sequences, expected: int) -> str:
    """Say why X may have the wrong number of channels, if its shape shows it."""
    if _common_length(data) != expected:
        return ""
    if data.n_channels == 1 and data.form != "series":
        return " Each row of X was read as a sequence. If X is itself one sequence, pass [X]."
    return " X seems to have its channels first: transpose each sequence."


def _first_sequence(X: Data) -> Data:
    return X[0] if isinstance(X, list | tuple) and X else None


def _out_of_order(sequence: Data) -> str | None:
    index = index_of(sequence)
    if index is None or index.dtype.kind != "M" or index.is_monotonic_increasing:
        return None
    if 4 * np.count_nonzero(index[1:] < index[:-1]) < len(index):
        return None  # clocks go back now and then
    return (
        "The dates in X's index are not in rising order, but its rows are read from oldest to "
        "newest. Sort them with sort_index(), and don't shuffle the rows of a sequence."
    )


def _grouped_index(X: Data) -> str | None:
    """Find a long table whose id is the outer level of its index."""
    index = index_of(X)
    if index is None or index.nlevels < 2 or len(index) < _MANY:
        return None
    outer, name = index[_spread(len(index), _ROWS)].get_level_values(0), index.names[0]
    if outer.dtype.kind == "M" or _CALENDAR_NAME.search(str(name)) or outer.nunique() < 2:
        return None
    return (
        f"X is read as one series, but the outer level of its index, {name!r}, looks like the id "
        "of a long table. For several sequences, pass group_sequences(X.reset_index(), by=<id>, "
        "time=<time>); for one, X.reset_index(drop=True)."
    )


def _single_steps(data: Sequences) -> str | None:
    if len(data.values) != len(data) or len(data) < 4 or _common_length(data) != 1:
        return None
    return (
        f"Each of the {len(data)} entries of X is read as a sequence of one step. If X is itself "
        f"one sequence, pass [X]. {_SPELLINGS if data.is_text else ''}"
    ).strip()


# Padding


def _padding(data: Sequences) -> str | None:
    """Find a value that fills up the ends of sequences, and occurs nowhere else."""
    length = 0 if data.is_text or len(data) < 2 else _common_length(data)
    if length < 4:
        return None
    starts = data.offsets[: len(data) : -(-len(data) // _SEQUENCES)]
    for end, side in ((length - 1, "end"), (0, "start")):
        for fill in _likely_fills(data.values[starts + end][:, 0].tolist()):
            places = abs(end - _spread(length, _STEPS))
            if _is_padding(_read(data, starts[:, np.newaxis] + places), fill):
                return (
                    f"The sequences of X {side} in runs of {fill!r}, which look like padding but "
                    "are read as steps. Sequences may differ in length: pass "
                    f"unpad(X{'' if fill != fill else f', {fill!r}'})."
                )
    return None


def _likely_fills(ends: list) -> list:
    """Return the values that half of the sequences end in, if they are such as people pad with."""
    plain = [end if isinstance(end, _SCALARS) and end == end else None for end in ends]
    if 2 * (len(set(plain)) - 1) > len(plain):
        return []  # the usual case: too many values for one to make up half
    return [
        np.nan if fill is None else fill
        for fill in dict.fromkeys(plain)
        if 2 * plain.count(fill) >= max(4, len(plain)) and _could_pad(fill)
    ]


def _could_pad(value: str | float | None) -> bool:
    if isinstance(value, str):
        return bool(_PAD_TOKEN.fullmatch(value))
    return value not in range(1, 99)  # these are ordinary symbols and counts


def _is_padding(block: Array, fill: Any) -> bool:
    """Judge ``(sequences, steps, channels)`` values whose steps run inwards from one end."""
    is_fill = find_equal(block, fill).all(axis=2)
    is_pad = np.logical_and.accumulate(is_fill, axis=1)
    sizes = is_pad.sum(axis=1)
    if len(set(sizes.tolist())) < 2 or sizes.max() < 2 or (is_fill != is_pad).any():
        return False
    # Among a few symbols, one that ends sequences is more likely an absorbing state.
    is_ordinary = fill == 0 or (isinstance(fill, str) and fill.strip() and len(fill) < 3)
    return not is_ordinary or len(set(map(str, block[~is_pad][:100, 0].tolist()))) > 4


def _padded_rows(data: Sequences) -> str | None:
    """Find a table of one series whose rows are padded, and so must be sequences."""
    width = data.n_channels
    if data.form != "series" or width < _FEW_COLUMNS or len(data.values) < 3:
        return None
    chosen = _spread(len(data.values), _SEQUENCES)
    table = _read(data.select(_spread(width, _STEPS).tolist()), chosen)
    gaps = np.diff(find_missing(table).sum(axis=1))
    if gaps.any() and (gaps <= 0).all() and data.channel_names:
        return None  # channels that start one after another
    finding = _padding(read_sequences(table, "sequences"))
    return finding and f"X is read as one series, but its rows seem to be sequences. {finding}"


# Labels and strings


def check_ignored_labels(y: Data, data: Sequences) -> None:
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


def check_categories(data: Sequences, fix: str) -> None:
    """Catch columns of text that would be taken for categories, but hold numbers or dates."""
    for position, kind in enumerate(data.kinds):
        if kind != "category" or position in data.categorical:
            continue
        cells = _read(data.select([position]), _spread(len(data.values), _STEPS)).ravel().tolist()
        texts = {cell for cell in cells if isinstance(cell, str)}
        n_numbers = sum(bool(_NUMBER_OR_DATE.match(text)) for text in texts)
        if n_numbers >= max(_MANY / 2, 0.8 * len(texts)):
            _warn(
                f"X's {data.name_channel(position)} holds numbers or dates as text, such as "
                f"{max(texts, key=cells.index)!r}, so each distinct value is read as a category. "
                f"Convert it to numbers, with NaN for what is missing, or drop it. {fix}"
            )


def check_strings(X: Data, data: Sequences) -> None:
    """Catch whole sequences that were read as symbols, and symbols read as whole sequences."""
    if data.form == "series" and data.values.dtype.kind in "OUT":
        cells = data.values[np.arange(min(len(data.values), _ROWS))][:, 0].tolist()
        strings = [cell for cell in cells if isinstance(cell, str)]
        is_long = bool(strings) and np.median(list(map(len, strings))) >= _LONG_STRING
        if is_long and len(set(strings)) > len(cells) / 2:
            raise ValueError(
                "X is a single column of long, mostly distinct strings, each of which would "
                f"count as one symbol. {_SPELLINGS}"
            )
    elif data.is_text and len(data) >= _MANY and data.lengths.max() <= _LONGEST_WORD:
        some = data.take(_spread(len(data), _ROWS))
        text = "".join(map(chr, np.ravel(some.values).tolist()))
        words = {text[start:stop] for start, stop in pairwise(some.offsets.tolist())}
        if len(words) <= min(_FEW_WORDS, len(data) / 4):
            message = (
                f"X repeats a few words, such as {sorted(words)[:3]}, each of which is read as a "
                f"sequence of characters. {_SPELLINGS}"
            )
            if not isinstance(X, list | tuple | np.ndarray):
                raise ValueError(message)
            _warn(message)
