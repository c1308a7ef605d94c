"""Reading one label a sequence."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._typing import Array
from .numbers import find_missing
from .packed import Sequences


def read_class_labels(y: Any, data: Sequences) -> Array:
    if y is None:
        raise ValueError("HMMClassifier requires y to be passed, but the target y is None.")
    try:
        labels = column_or_1d(y, warn=True)
        is_flat = not any(isinstance(label, list | np.ndarray) for label in labels[:1])
    except ValueError as error:
        if "Complex" in str(error):
            raise
        is_flat = False
    if not is_flat:
        raise ValueError(
            "y should be a 1d array, one label a sequence. For one label a step, use HMMTagger."
        )
    if len(labels) != len(data):
        raise ValueError(f"X has {len(data)} sequences, but y has {len(labels)} labels.")
    if (missing := np.flatnonzero(find_missing(labels))).size:
        raise ValueError(f"Input y contains NaN or None, first for sequence {missing[0]}. Drop it.")
    if labels.dtype == object and not isinstance(labels[0], str):
        labels = np.array(labels.tolist())  # as from a nullable or categorical column
    if labels.dtype.kind == "f" or labels.dtype == object:
        check_classification_targets(labels)
    return labels
