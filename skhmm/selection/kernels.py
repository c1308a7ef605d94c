"""Shuffled labels and the divergences under them, one shuffle in each vector lane."""

from typing import Any

import numpy as np

from .._jit import inlined, kernel
from .._simd import LANES, fma, load, log, maximum, splat, store, where
from .._typing import Array

BINS_PER_BANDWIDTH = 2
"""Binning this finely widens the kernel by 1%."""
GRID_STEP = 3
"""Bins from one grid point to the next. Sums of Gaussians need no finer grid."""
PRIOR_COUNT = 1.0
"""Observations that each class borrows from the pooled density, so that no ratio is infinite."""


def _gaussian_taps() -> Array:
    """Sample a Gaussian out to three bandwidths, so that each bin gives the grid a mass of 1."""
    offsets = np.arange(-3 * BINS_PER_BANDWIDTH, 3 * BINS_PER_BANDWIDTH + 1)
    taps = np.exp(-0.5 * (offsets / BINS_PER_BANDWIDTH) ** 2)
    phases = offsets % GRID_STEP
    return taps / np.bincount(phases, taps)[phases]


_TAPS = _gaussian_taps()
_GOLDEN_GAP = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _random_bits(seed: Any, position: Any) -> Any:
    """Return the SplitMix64 stream of ``seed`` at any position, without visiting the others."""
    bits = seed + np.uint64(position + 1) * _GOLDEN_GAP
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def fill_shuffles(labels: Array, seed: int, first: int, shuffles: Array) -> None:
    """Fill ``shuffles``, ``(tiles, samples, LANES)``, with the shuffles from number ``first`` on.

    A shuffle depends on the seed and its own number alone, so work can be split in any way.
    NumPy's shuffles would take longer than the test itself.
    """
    for tile in range(len(shuffles)):
        for lane in range(LANES):
            stream = _random_bits(np.uint64(seed), first + tile * LANES + lane)
            for i in range(len(labels)):
                uniform = np.int64(_random_bits(stream, i) >> np.uint64(11)) * 2.0**-53
                j = np.uint64(uniform * (i + 1))
                shuffles[tile, i, lane] = shuffles[tile, j, lane]
                shuffles[tile, j, lane] = labels[i]


@inlined
def _count_classes(
    first_entry: Array, samples: Array, counts: Array, labels: Array, binned: Array, sizes: Array
) -> float:
    """Fill ``binned[class, bin]`` and its row sums ``sizes``, and return the total count.

    The last row of ``binned`` gets the pooled counts.
    """
    last = len(sizes) - 1
    total = 0.0
    for label in range(last + 1):
        store(sizes, label, 0.0)
    for b in range(len(first_entry) - 1):
        start, stop = np.uint64(first_entry[b]), np.uint64(first_entry[b + 1])
        taken = splat(0.0)
        pooled = 0
        for label in range(last):
            found = splat(0.0)
            pooled = 0
            for entry in range(start, stop):
                found = where(load(labels, samples[entry]) == label, found + counts[entry], found)
                pooled += counts[entry]
            store(binned, (label, b), found)
            store(sizes, label, load(sizes, label) + found)
            taken += found
        store(binned, (last, b), pooled - taken)
        store(sizes, last, load(sizes, last) + (pooled - taken))
        store(binned, (last + 1, b), pooled)
        total += pooled
    return total


@inlined
def _smooth(binned: Array, row: int, n_bins: int, point: int, is_discrete: bool) -> Any:
    """Return the count that one row of ``binned`` gives a grid point."""
    if is_discrete:
        return load(binned, (row, point))
    start = point * GRID_STEP - (len(_TAPS) - 1)
    mass = splat(0.0)
    for b in range(max(start, 0), min(start + len(_TAPS), n_bins)):
        mass = fma(load(binned, (row, b)), _TAPS[np.uint64(b - start)], mass)
    return mass


@kernel
def fill_divergences(
    is_discrete: Array,
    first_bin: Array,
    first_entry: Array,
    samples: Array,
    counts: Array,
    features: Array,
    shuffles: Array,
    shares: Array,
    forward: float,
    binned: Array,
    sizes: Array,
    out: Array,
) -> None:
    """Fill ``out``, ``(features, tiles, LANES)``, with the divergence under each shuffle.

    That is the sum over the classes ``a < b`` of::

        shares[a] * shares[b] * (forward * KL(a || b) + (1 - forward) * KL(b || a))

    Running sums over ``a`` make the cost linear in the classes. ``binned``, ``(classes + 1,
    bins, LANES)``, and ``sizes``, ``(classes, LANES)``, are working space.
    """
    n_classes = len(shares)
    for position in range(len(features)):
        feature = features[position]
        entries = first_entry[first_bin[feature] : first_bin[feature + 1] + 1]
        n_bins = len(entries) - 1
        discrete = is_discrete[feature]
        n_points = n_bins if discrete else (n_bins + len(_TAPS) - 2) // GRID_STEP + 1
        for tile in range(len(shuffles)):
            total = _count_classes(entries, samples, counts, shuffles[tile], binned, sizes)
            divergence = splat(0.0)
            for point in range(n_points):
                prior = _smooth(binned, n_classes, n_bins, point, discrete) * (PRIOR_COUNT / total)
                weight = 0.0
                sum_p = sum_log = sum_p_log = terms = splat(0.0)
                for label in range(n_classes):
                    mass = _smooth(binned, label, n_bins, point, discrete)
                    p = (mass + prior) / (load(sizes, label) + PRIOR_COUNT)
                    log_p = log(p)
                    from_earlier = sum_p_log - sum_p * log_p
                    to_earlier = p * (weight * log_p - sum_log)
                    share = shares[label]
                    terms += share * (forward * from_earlier + (1.0 - forward) * to_earlier)
                    weight += share
                    sum_p += share * p
                    sum_log += share * log_p
                    sum_p_log += share * p * log_p
                divergence += where(prior > 0.0, terms, 0.0)  # an empty point gives NaN
            store(out, (position, tile), maximum(divergence, 0.0))
