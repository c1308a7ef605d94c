"""Comparing classes fairly when some were trained without a channel."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import logsumexp

from .._typing import Array
from ..sequences.mapped import blocks, convert_steps
from ..sequences.missing import find_missing
from ..sequences.packed import Sequences

_VALUES_A_STATE = 30  # the usual least sample for a mean and a spread


def count_values(data: Sequences, weights: Array) -> Array:
    """Return the weighted number of values in each channel of each sequence."""
    counts = np.outer(data.lengths, np.ones(data.n_channels))
    is_plain = data.values.dtype.kind in "biuf"
    everything = np.arange(data.n_channels)
    for channels in [everything] if is_plain else everything[:, np.newaxis]:
        for start, block in blocks(data.select(channels.tolist()).values):
            if (is_missing := find_missing(block)).any():
                rows, columns = is_missing.nonzero()
                np.subtract.at(counts, (data.owners(start + rows), channels[columns]), 1)
    return counts * weights[:, np.newaxis]


def count_by_class(
    data: Sequences, weights: Array, targets: Array, shape: tuple[int, int]
) -> Array:
    """Return the weighted number of values that each class has in each channel."""
    counts = np.zeros(shape)
    if len(data.values):
        np.add.at(counts, targets, count_values(data, weights))
    return counts


def find_lacking(counts: Array, n_states: int) -> Array:
    """Mark where a class has few values of a channel, and far more gaps than another class."""
    fullest = counts.max(axis=1, keepdims=True)
    shares = counts / np.where(fullest > 0, fullest, 1.0)
    is_few = counts < _VALUES_A_STATE * n_states
    return is_few & (shares < shares.max(axis=0) / 2) & (fullest > 0)


def score_by_channel_groups(
    scorers: Sequence[Callable[[Sequences], Array]], data: Sequences, lacks: Array
) -> Array:
    """Return ``(sequences, classes)`` log-likelihoods, given which channels each class lacks.

    By the chain rule, the likelihood is that of the channels that all classes have, times that
    of each further group of channels given the earlier ones. A class that lacks a group takes
    that factor from the mixture of the classes that have it, so it neither gains nor loses.
    """

    def score(is_shown: Array) -> Array:
        pairs = zip(scorers, lacks | ~is_shown, strict=True)
        return np.column_stack([scorer(_hide(data, is_hidden)) for scorer, is_hidden in pairs])

    is_shown = lacks.sum(axis=0) == 0
    totals = own = score(is_shown)
    for is_lacking in sorted(np.unique(lacks.T[~is_shown], axis=0), key=np.count_nonzero):
        is_shown = is_shown | (is_lacking == lacks.T).all(axis=1)
        earlier, own = own, score(is_shown)
        updated = np.where(own > -np.inf, totals + _log_ratio(own, earlier), -np.inf)
        after, before = (logsumexp(t[:, ~is_lacking], axis=1) for t in (updated, totals))
        totals = updated + np.outer(_log_ratio(after, before), is_lacking)
    return totals


def _hide(data: Sequences, is_hidden: Array) -> Sequences:
    return data.with_values(convert_steps(data.values, lambda x: np.where(is_hidden, np.nan, x)))


def _log_ratio(after: Array, before: Array) -> Array:
    """Return ``after - before``, or 0 where the sequence has become impossible."""
    return np.subtract(after, before, out=np.zeros(after.shape), where=after > -np.inf)
