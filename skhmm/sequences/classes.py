"""Reading one label a sample."""

from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from .._typing import Array, Data
from .alphabet import find_places, sorted_symbols
from .missing import find_missing
from .packed import as_batch
from .reading import as_array

_NOT_FLAT = "y should be a 1d array, one label a sample. For one label a step, use HMMTagger."


def read_class_labels(y: Data, n_samples: int) -> tuple[Array, Array]:
    """Return the sorted classes, which may be any hashables, and each sample's place among them."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    # A list goes in as objects, or NumPy would turn a NaN among strings into "nan".
    labels = as_batch(y) if isinstance(y, list | tuple) else as_array(y)
    if labels.ndim == 1 and len(labels) and all(_is_single(row) for row in labels):
        labels = as_batch(row[0] for row in labels)[:, np.newaxis]
    if labels.ndim == 0 or labels.shape[1:] not in ((), (1,)):
        raise ValueError(_NOT_FLAT)
    labels = labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
    if len(labels) != n_samples:
        raise ValueError(
            f"X has {n_samples} samples, but y has {len(labels)} labels. Give one label for each "
            "sequence of a batch, or for each row of a table."
        )
    if (missing := np.flatnonzero(find_missing(labels))).size:
        raise ValueError(
            f"Input y contains NaN or None, first for sample {missing[0]}. Drop the samples "
            "with missing labels."
        )
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("Input y contains infinity, which is not a label.")
    if labels.dtype != object:
        classes, places = np.unique(labels, return_inverse=True)
    else:
        try:
            classes = sorted_symbols(set(labels))
        except TypeError:
            raise ValueError(_NOT_FLAT) from None
        places = find_places(labels, classes)
    if any(isinstance(label, float) and not label.is_integer() for label in classes.tolist()):
        raise ValueError(
            "Unknown label type: y is continuous, but class labels are needed. Cut it into "
            "classes first, for instance with np.digitize."
        )
    return classes, places


def _is_single(row: Any) -> bool:
    return isinstance(row, list) and len(row) == 1
