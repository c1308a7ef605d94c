"""Reading X for an estimator, which remembers and enforces its columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._checks import check_integer
from .._typing import Data
from .frames import are_alike, column_names, is_frame, keep_columns
from .mistakes import check_input, check_unsupervised, explain_channel_count
from .packed import Sequences
from .reading import Reading, is_two_dimensional, read_sequences


def read_input(
    estimator: Any,
    X: Data,
    rows: Reading,
    *,
    reset: bool,
    tuples_are_symbols: bool = False,
    columns: Sequence[str | int] | None = None,
    covariates: Sequence[str | int] = (),
    check: bool = False,
    unsupervised: bool = False,
    y: Data = None,
) -> Sequences:
    """Pack X, then record its columns on the estimator (``reset``) or check them.

    Where rows are steps, the features are the channels, whatever the form of X. Elsewhere they
    are the positions in a sequence, which only 2-D input is held to.

    ``columns`` lists the channels that the estimator uses, by name or by position in the X of
    ``fit``. The result holds those alone, in that order. After ``fit``, X needs no others if it
    names its columns.

    ``check`` looks for the usual mistakes in X; every model of sequences asks for it. It passes
    over ``covariates``, which may well be constant, or count the steps.
    ``unsupervised`` says that X is to train a model which ignores ``y``, and adds the checks
    for that.
    """
    if covariates and not (reset or columns or hasattr(estimator, "feature_names_in_")):
        X = read_sequences(X, rows)  # a model that was given may name its covariates alone
    data = _read_columns(estimator, X, rows, reset, tuples_are_symbols, columns)
    if unsupervised:
        check_unsupervised(X, y, data, rows)
    if check:
        observed = _without(data, covariates, columns) if covariates and reset else data
        check_input(X, observed, rows, reset=reset, has_chosen=columns is not None)
    return data


def _without(
    data: Sequences, covariates: Sequence[str | int], columns: Sequence[str | int] | None
) -> Sequences:
    if columns:
        found = list(map(columns.index, covariates))
    else:
        found = find_columns(covariates, data.channel_names, data.n_channels)
    kept = [position for position in range(data.n_channels) if position not in found]
    return data.select(kept) if kept else data


def _read_columns(
    estimator: Any,
    X: Data,
    rows: Reading,
    reset: bool,
    tuples_are_symbols: bool,
    columns: Sequence[str | int] | None,
) -> Sequences:
    names_attribute = "feature_names_in_" if rows == "steps" else "channel_names_in_"
    names = None if reset else getattr(estimator, names_attribute, None)
    wanted = None if reset or columns is None else _as_names(columns, names)
    if wanted and isinstance(X, list | tuple) and X and all(map(is_frame, X)) and not are_alike(X):
        X = [keep_columns(frame, wanted) if column_names(frame) else frame for frame in X]
    data = read_sequences(X, rows, tuples_are_symbols)
    if wanted and data.channel_names:
        return data.select(find_columns(wanted, data.channel_names, data.n_channels))
    if reset:
        _record_columns(estimator, X, data, rows)
        if (names := data.channel_names) is not None:
            setattr(estimator, names_attribute, np.array(names, dtype=object))
    else:
        _check_columns(estimator, X, data, rows, names)
    if columns is None:
        return data
    if not len(data.values) and not data.channel_names:  # empty sequences show no channels
        return data.with_values(np.empty((0, len(columns))))
    return data.select(find_columns(columns, names, data.n_channels))


def find_columns(columns: Sequence[str | int], names: Any, n_columns: int) -> list[int]:
    """Return the positions of columns that are given by name or by position."""
    known = [] if names is None else list(names)
    for column in columns:
        if isinstance(column, str) and column not in known:
            has = f"its columns are {known}" if known else "it has no column names"
            raise ValueError(
                f"X has no column {column!r}; {has}. Pass a DataFrame with that column, or name "
                "another, or give its position."
            )
        if not isinstance(column, str) and not -n_columns <= column < n_columns:
            raise ValueError(f"X has no column {column}: it has {n_columns}, counted from 0.")
    return [known.index(c) if isinstance(c, str) else c % n_columns for c in columns]


def _as_names(columns: Sequence[str | int], names: Any) -> list[str] | None:
    """Name the given columns, if the names seen in ``fit`` or their own allow it."""
    if names is not None:
        return [names[position] for position in find_columns(columns, names, len(names))]
    named = [column for column in columns if isinstance(column, str)]
    return named if len(named) == len(columns) else None


def _record_columns(estimator: Any, X: Data, data: Sequences, rows: Reading) -> None:
    if is_frame(X):
        validate_data(estimator, X, reset=True, skip_check_array=True)
    elif is_two_dimensional(X):
        estimator.n_features_in_ = X.shape[1]
    elif (width := data.n_channels if rows == "steps" else data.width) is not None:
        estimator.n_features_in_ = width


def _check_columns(estimator: Any, X: Data, data: Sequences, rows: Reading, names: Any) -> None:
    # Older scikit-learn can't see a polars frame's names, so its check alone would not do.
    has_same_names = names is not None and data.channel_names == tuple(np.ravel(names))
    width = fitted_width(estimator)
    if is_two_dimensional(X) and not has_same_names:
        _check_table(estimator, X, rows)
    check_channel_names(data.channel_names, names)
    if rows == "steps" and width is not None:
        check_channel_count(data, width, type(estimator).__name__)


def fitted_width(estimator: object) -> int | None:
    """Return ``n_features_in_``, if there is one. It is checked, as users may have set it."""
    width = getattr(estimator, "n_features_in_", None)
    return width if width is None or type(width) is int else check_integer("n_features_in_", width)


def check_channel_count(data: Sequences, expected: int, owner: str) -> None:
    if data.n_channels != expected and len(data.values):
        raise ValueError(
            f"X has {data.n_channels} features, but {owner} is expecting {expected} features as "
            f"input: give each sequence as an array of shape (steps, {expected} channels)."
            + explain_channel_count(data, expected)
        )


def _check_table(estimator: Any, X: Data, rows: Reading) -> None:
    same_width = X.shape[1] == getattr(estimator, "n_features_in_", X.shape[1])
    if same_width and isinstance(X, np.ndarray) and not hasattr(estimator, "feature_names_in_"):
        return  # nothing is left to check, and validate_data costs more than a small job
    try:
        validate_data(estimator, X, reset=False, skip_check_array=True)
    except ValueError as error:
        if same_width or rows == "steps":
            raise
        raise ValueError(
            f"{error} If each row is a sequence, and these have another length, pass "
            "list(np.asarray(X)). If X is itself one sequence, pass [X]."
        ) from None


def check_channel_names(names: Any, expected: Any) -> None:
    """Refuse channels with other names or in another order, where both sides have names."""
    if names is not None and expected is not None and list(names) != list(expected):
        raise ValueError(
            f"X has the columns {list(names)}, but the feature names seen in fit were "
            f"{list(expected)}. Select those, in that order."
        )
