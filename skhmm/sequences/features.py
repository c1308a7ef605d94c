"""Reading X for an estimator, which remembers and enforces its columns."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .packed import Sequences
from .reading import Reading, is_two_dimensional, read_sequences


def read_input(
    estimator: Any, X: Any, rows: Reading, *, reset: bool, tuples_are_symbols: bool = False
) -> Sequences:
    """Pack X, then record its columns on the estimator (``reset``) or check them.

    Where rows are steps, the features are the channels, whatever the form of X. Elsewhere they
    are the positions in a sequence, which only 2-D input is held to.
    """
    data = read_sequences(X, rows, tuples_are_symbols)
    names_attribute = "feature_names_in_" if rows == "steps" else "channel_names_in_"
    width = data.n_channels if rows == "steps" else data.width
    if reset:
        if is_two_dimensional(X):
            validate_data(estimator, X, reset=True, skip_check_array=True)
        elif width is not None:
            estimator.n_features_in_ = width
        if data.channel_names is not None:
            setattr(estimator, names_attribute, np.array(data.channel_names, dtype=object))
        return data
    names = getattr(estimator, names_attribute, None)
    # Older scikit-learn can't see a polars frame's names, so its check alone would not do.
    has_same_names = names is not None and data.channel_names == tuple(np.ravel(names))
    if is_two_dimensional(X) and not has_same_names:
        _check_table(estimator, X, rows)
    check_channel_names(data.channel_names, names)
    if rows == "steps" and hasattr(estimator, "n_features_in_"):
        check_channel_count(data, estimator.n_features_in_, type(estimator).__name__)
    return data


def check_channel_count(data: Sequences, expected: int, owner: str) -> None:
    if data.n_channels != expected and len(data.values):
        raise ValueError(
            f"X has {data.n_channels} features, but {owner} is expecting {expected} features as "
            f"input: give each sequence as an array of shape (steps, {expected} channels)."
        )


def _check_table(estimator: Any, X: Any, rows: Reading) -> None:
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
            "list(np.asarray(X))."
        ) from None


def check_channel_names(names: Any, expected: Any) -> None:
    """Refuse channels with other names or in another order, where both sides have names."""
    if names is not None and expected is not None and list(names) != list(expected):
        raise ValueError(
            f"X has the columns {list(names)}, but the feature names seen in fit were "
            f"{list(expected)}. Select those, in that order."
        )
