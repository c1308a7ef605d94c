"""What the classifier and the tagger share about their labels."""

import numpy as np
from scipy.special import logsumexp

from .._checks import warn_user
from .._typing import Array
from ..sequences.packed import Sequences

CERTAIN_LOG_ODDS = 1e6
"""Stands for infinity, which scikit-learn's metrics refuse."""
_TEXT_MARKS = ("-1", "", "nan", "None", "<NA>")  # astype(str) makes the last three of gaps
_STEPS_A_LABEL = 400
_KOLMOGOROV_99 = 1.63


def log_odds(log_proba: Array) -> Array:
    """Return each class's log odds against the rest; of two classes, the second's alone."""
    # 1 - p loses its digits for the likeliest class, so there the rest are summed.
    is_best = np.arange(log_proba.shape[1]) == log_proba.argmax(axis=1, keepdims=True)
    others = np.where(is_best, -np.inf, log_proba)
    rest = np.where(is_best, logsumexp(others, axis=1, keepdims=True), np.log1p(-np.exp(others)))
    odds = np.nan_to_num(log_proba - rest, posinf=CERTAIN_LOG_ODDS, neginf=-CERTAIN_LOG_ODDS)
    return odds[:, 1] if odds.shape[1] == 2 else odds


def warn_if_marks_unlabelled(classes: Array, data: Sequences, targets: Array, fix: str) -> None:
    """Warn of a lone label, such as -1 or "nan", that seems to stand for "not known".

    ``targets`` holds the place in ``classes`` of each sequence's label, or of each step's.
    """
    labels = classes.tolist()
    marks = [x for x in labels if x in _TEXT_MARKS or (isinstance(x, int | float) and x < 0)]
    if len(marks) != 1 or len(labels) < 3:
        return
    may_be_signs = len(labels) == 3 and labels[1] in (0, "0")  # such as down, level and up
    if may_be_signs and not _first_is_a_blend(data, targets):
        return
    warn_user(
        f"y has the label {marks[0]!r}, which is learned as a class like any other. If it means "
        f"'unlabelled', {fix}. If it is a class, renaming it silences this warning."
    )


def _first_is_a_blend(data: Sequences, targets: Array) -> bool:
    """Tell whether the steps of class 0 are distributed like a mixture of classes 1 and 2."""
    states = targets if len(targets) == len(data.values) else targets.repeat(data.lengths)
    groups = [np.flatnonzero(states == state) for state in range(3)]
    if min(map(len, groups)) == 0:
        return False
    samples = [data.values[group[:: len(group) // _STEPS_A_LABEL + 1]] for group in groups]
    if data.values.dtype == object:
        samples = [sample.astype(str) for sample in samples]  # any fixed order will do
    pooled = np.sort(np.concatenate(samples), axis=0)
    octiles = pooled[np.arange(1, 8) * len(pooled) // 8, np.newaxis]
    first, second, third = ((sample <= octiles).mean(axis=1).ravel() for sample in samples)
    noise = np.sqrt(1 / len(samples[1]) + 1 / len(samples[2]))
    if np.abs(second - third).max() < _KOLMOGOROV_99 * noise:
        return False  # the parts themselves don't differ
    # A mixture's distribution function lies on the line between its parts', so the cosine of
    # the angle there is -1. It is 0.5 for three unrelated classes, and near 1 for ordered ones.
    a, b = second - first, third - first
    return bool(a @ b < -0.5 * np.linalg.norm(a) * np.linalg.norm(b))
