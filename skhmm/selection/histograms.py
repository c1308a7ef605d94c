"""What each sample adds to each feature's fine histogram.

The bins don't depend on the labels, which lets one set of histograms serve every shuffle.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from .._typing import Array
from ..sequences.mapped import BLOCK_SIZE
from ..sequences.numbers import find_missing
from ..sequences.packed import Sequences, offsets_of
from .changes import find_changes
from .columns import encode_columns
from .kernels import BINS_PER_BANDWIDTH, GRID_STEP
from .matching import match_sequences

FEW_LEVELS = 10
"""A numeric feature is discrete if it has at most this many values..."""
MIN_REPEATS = 5
"""... which occur this often on average."""
MAX_LEVELS = 1000


class Histograms(NamedTuple):
    """A sparse ``(bins, samples)`` matrix of counts, in which each feature has a run of rows."""

    is_discrete: Array
    first_bin: Array
    """Feature ``f`` has the bins from ``first_bin[f]`` up to ``first_bin[f + 1]``."""
    first_entry: Array
    """Bin ``b`` has the entries from ``first_entry[b]`` up to ``first_entry[b + 1]``."""
    samples: Array
    counts: Array
    """``(entries, classes)``: the count under each label; one column if none needs matching."""
    is_present: Array
    """``(features, samples)``: whether the sample has the feature; empty if the data is even."""
    weights: Array
    """The weights of ``match_sequences``; empty if no sequence needs matching."""


def silverman_bandwidth(n_values: Array | int) -> Array:
    """Return Silverman's rule of thumb for values of unit spread."""
    return 0.9 * np.maximum(n_values, 1) ** -0.2


def build_histograms(
    data: Sequences,
    declared: Array | None = None,
    labels: Array | None = None,
    seed: int = 0,
    lags: Sequence[int] = (),
) -> Histograms:
    """Bin every channel. A sample is a row of a table, or a whole sequence of a batch.

    ``declared`` says which features are discrete. Without it they are the categorical ones,
    text, and those with few values. Histograms that are to be shuffled need the ``labels``.
    With ``lags``, each channel is followed by its changes over each lag, as further features.
    """
    values = np.asarray(data.values)
    steps = np.arange(len(values))
    owners = (steps if data.form == "series" else data.owners(steps)).astype(np.int32)
    width = max(1, BLOCK_SIZE // (len(values) * (1 + len(lags))))
    known = np.zeros(data.n_channels, dtype=bool)
    known[list(data.categorical) if declared is None else declared] = True
    # Data is even if all samples have the same length, and nothing is missing.
    is_uneven = labels is not None and (np.ptp(data.lengths) > 0 or find_missing(values).any())
    parts = []
    for start in range(0, data.n_channels, width):
        block = slice(start, start + width)
        columns, is_discrete = encode_columns(values[:, block], known[block])
        levels = _find_levels(columns)
        if declared is None:
            is_discrete |= _has_few_levels(levels)
        elif (text := np.flatnonzero(is_discrete & ~declared[block])).size:
            raise ValueError(
                f"Column {start + text[0]} of X holds text, but discrete_features leaves it out. "
                "List it too, convert it to numbers, or use discrete_features='auto'."
            )
        is_seen = ~np.isnan(columns)
        if lags:
            changes = find_changes(_codes(levels, is_discrete, columns), is_discrete, owners, lags)
            columns = np.hstack([columns[:, np.newaxis], changes]).reshape(-1, len(values))
            levels, is_discrete = _find_levels(columns), is_discrete.repeat(1 + len(lags))
        n_bins, bins = _bin(levels, is_discrete)
        samples, is_kept = owners[levels.steps], np.ones((1, len(bins)), dtype=bool)
        is_present, weights = np.empty((0, 0), dtype=bool), np.empty((0, 0, 0, 2))
        if labels is not None and is_uneven:
            is_present = is_seen
            if data.form != "series":
                channels, seen_steps = is_seen.nonzero()
                is_present = np.zeros((len(is_seen), len(data)), dtype=bool)
                is_present[channels, owners[seen_steps]] = True
                # A channel's changes go wherever a shuffle takes its values.
                is_present = is_present.repeat(1 + len(lags), axis=0)
                is_kept, weights = match_sequences(
                    ~np.isnan(columns), is_present, owners, labels, seed
                )
                is_kept = is_kept[:, np.repeat(levels.feature, levels.size), levels.steps]
        entries = _count(bins, samples, is_kept, (n_bins.sum(), data.n_samples))
        parts.append((is_discrete, n_bins, *entries, is_present, weights))
    is_discrete, n_bins, n_entries, *rest = map(np.concatenate, zip(*parts, strict=True))
    return Histograms(is_discrete, offsets_of(n_bins), offsets_of(n_entries), *rest)


class _Levels(NamedTuple):
    """The distinct values of some features, feature by feature and rising."""

    feature: Array
    size: Array
    n_below: Array
    """How many of the feature's values are smaller."""
    steps: Array
    """Where each level occurs: ``size`` positions a level."""
    n_values: Array
    """How many values each feature has, the missing ones aside."""


def _find_levels(columns: Array) -> _Levels:
    order = np.argsort(columns, axis=1)  # NaN goes last
    ordered = np.take_along_axis(columns, order, axis=1)
    is_seen = ~np.isnan(ordered)
    is_new = is_seen.copy()
    is_new[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    feature, n_below = np.nonzero(is_new)
    size = np.diff(np.flatnonzero(is_new[is_seen]), append=is_seen.sum())
    return _Levels(feature, size, n_below, order[is_seen], is_seen.sum(axis=1))


def _has_few_levels(levels: _Levels) -> Array:
    n_levels = np.bincount(levels.feature, minlength=len(levels.n_values))
    return n_levels <= np.clip(levels.n_values // MIN_REPEATS, 1, FEW_LEVELS)


def _normal_scores(levels: _Levels) -> Array:
    scores: Array = ndtri((levels.n_below + levels.size / 2) / levels.n_values[levels.feature])
    return scores


def _codes(levels: _Levels, is_discrete: Array, columns: Array) -> Array:
    """Replace each value by its normal score or, if it is discrete, by its bin."""
    # Rounded to binary fractions, the scores have exact differences, so equal changes tie.
    scores = np.rint(_normal_scores(levels) * 2**32) / 2**32
    by_level = np.where(is_discrete[levels.feature], _bin_by_level(levels)[0], scores)
    codes = np.full(columns.shape, np.nan)
    codes[levels.feature.repeat(levels.size), levels.steps] = by_level.repeat(levels.size)
    return codes


def _bin_by_rank(levels: _Levels) -> tuple[Array, Array]:
    """Return each level's bin on the scale of normal scores, and each feature's bin count.

    KL divergence is the same on any monotone scale, and on this one no value is an outlier.
    """
    n_values = np.maximum(levels.n_values, 1)
    width = silverman_bandwidth(n_values) / BINS_PER_BANDWIDTH
    # With the middle bin on the grid, negating a feature only mirrors its densities.
    middle = GRID_STEP * np.ceil(-ndtri(0.5 / n_values) / width / GRID_STEP).astype(int)
    bins = (
        np.rint(_normal_scores(levels) / width[levels.feature]).astype(int) + middle[levels.feature]
    )
    return bins, 2 * middle + 1


def _bin_by_level(levels: _Levels) -> tuple[Array, Array]:
    """Return each level's bin, and each feature's bin count.

    Rare levels share bin 0, or a column of unique names would seem to tell every class apart.
    """
    is_common = levels.size >= np.maximum(2, levels.n_values / MAX_LEVELS)[levels.feature]
    n_common = np.bincount(levels.feature[is_common], minlength=len(levels.n_values))
    bins: Array = np.cumsum(is_common) - offsets_of(n_common)[levels.feature]
    return bins * is_common, n_common + 1


def _bin(levels: _Levels, is_discrete: Array) -> tuple[Array, Array]:
    """Return each feature's bin count, and the bin of each of ``levels.steps``."""
    level_bins, n_level_bins = _bin_by_level(levels)
    rank_bins, n_rank_bins = _bin_by_rank(levels)
    n_bins = np.where(is_discrete, n_level_bins, n_rank_bins)
    bins = np.where(is_discrete[levels.feature], level_bins, rank_bins)
    return n_bins, np.repeat(offsets_of(n_bins)[levels.feature] + bins, levels.size)


def _count(bins: Array, samples: Array, masks: Array, shape: tuple[int, int]) -> tuple[Array, ...]:
    """Return the entries a bin, each entry's sample, and its count under each mask."""
    counts = []
    for mask in masks:
        matrix = sparse.csr_array((mask.astype(np.int32), (bins, samples)), shape)  # zeros stay
        counts.append(matrix.data.copy())  # without the room of the duplicates that were summed
    return np.diff(matrix.indptr), matrix.indices.astype(np.int32), np.column_stack(counts)
