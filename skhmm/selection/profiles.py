"""One feature's distributions and permutation null, as a plot needs them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._typing import Array, Data
from ..sequences.frames import read_frame
from .columns import encode_columns, encode_labels, number_levels, read_samples
from .estimates import robust_spread
from .histograms import silverman_bandwidth
from .selector import KLPermutationSelector
from .significance import assess

_GRID_POINTS = 256
_REACH = 8  # robust standard deviations from a class's median; the grid leaves out wilder values


class FeatureProfile(NamedTuple):
    classes: Array
    grid: Array
    """Rising values in the feature's own units, or a discrete feature's levels."""
    densities: Array
    """``(classes, grid)`` densities or frequencies; zero for a class with no observed value."""
    is_discrete: bool
    score: float
    pvalue: float
    null: Array
    """The score under each shuffle."""


def profile_feature(column: Data, y: Data, **options: Any) -> FeatureProfile:
    """Describe one column of a table. ``options`` are ``KLPermutationSelector``'s parameters.

    The score, p-value and null are the selector's for the same options, ``fdr`` aside. The
    densities are drawn on the feature's own scale, whereas the score compares them on ranks.
    """
    selector = KLPermutationSelector().set_params(**options)
    selector._check_parameters()
    data = replace(read_samples(column=column), form="series")
    if hasattr(column, "to_frame"):  # only a frame's columns are marked as categorical
        data = replace(data, categorical=read_frame(column.to_frame()).categorical)
    test = selector._prepare_test(data, y)
    n_permutations = int(selector.n_permutations)
    result = assess(test, n_permutations, None, selector.n_jobs, selector.verbose)
    null = np.hstack(list(test.null(test.features, 0, n_permutations)))[0]
    classes, labels = encode_labels(y, data.n_samples)
    is_discrete = bool(test.histograms.is_discrete[0])
    describe = _frequencies if is_discrete else _densities
    grid, densities = describe(np.asarray(data.values), labels)
    score, pvalue = float(result.scores[0]), float(result.pvalues[0])
    return FeatureProfile(classes, grid, densities, is_discrete, score, pvalue, null)


def _by_class(values: Array, labels: Array) -> list[Array]:
    return [values[(labels == label) & ~np.isnan(values)] for label in range(labels.max() + 1)]


def _frequencies(table: Array, labels: Array) -> tuple[Array, Array]:
    levels, codes = number_levels(table[:, 0])
    groups = _by_class(codes, labels)
    counts = np.array([np.bincount(group.astype(int), minlength=len(levels)) for group in groups])
    try:
        order = sorted(range(len(levels)), key=levels.__getitem__)
    except TypeError:  # numbers among strings
        order = list(range(len(levels)))
    frequencies = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return np.fromiter(levels, dtype=object)[order], frequencies[:, order]


def _densities(table: Array, labels: Array) -> tuple[Array, Array]:
    (values,), _ = encode_columns(table)
    groups = _by_class(values, labels)
    pooled_spread = robust_spread(np.concatenate(groups))
    bandwidths, ends = {}, []
    for label, group in enumerate(groups):
        if len(group):
            spread = robust_spread(group) if np.ptp(group) else pooled_spread
            bandwidths[label] = bandwidth = spread * silverman_bandwidth(len(group))
            near = group[np.abs(group - np.median(group)) <= _REACH * spread]
            ends += [near.min() - 3 * bandwidth, near.max() + 3 * bandwidth]
    grid = np.linspace(min(ends), max(ends), _GRID_POINTS)
    densities = np.zeros((len(groups), len(grid)))
    for label, bandwidth in bandwidths.items():
        width = max(bandwidth, grid[1] - grid[0])  # a narrower peak would fall between the points
        # Clipped, since a wild outlier's square would overflow.
        values = np.clip(groups[label], grid[0] - 10 * width, grid[-1] + 10 * width)
        heights = [np.exp(-0.5 * ((values - point) / width) ** 2).mean() for point in grid]
        densities[label] = np.array(heights) / (width * np.sqrt(2 * np.pi))
    return grid, densities
