"""Shuffled labels and the divergences under them, one shuffle in each vector lane."""

import numpy as np

from .._jit import inlined, kernel
from .._simd import LANES, Vector, fma, load, log, maximum, splat, store, where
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
def _random_bits(seed: np.uint64, position: int) -> np.uint64:
    """Return the SplitMix64 stream of ``seed`` at any position, without visiting the others."""
    bits = seed + np.uint64(position + 1) * _GOLDEN_GAP
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _uniform(seed: np.uint64, position: int) -> float:
    return np.int64(_random_bits(seed, position) >> np.uint64(11)) * 2.0**-53


@kernel
def fill_shuffles(labels: Array, seed: int, first: int, shuffles: Array, draws: Array) -> None:
    """Fill ``shuffles``, ``(tiles, samples, LANES)``, with the shuffles from number ``first`` on.

    A shuffle depends on the seed and its own number alone, so work can be split in any way.
    NumPy's shuffles would take longer than the test itself. ``draws``, unless it is empty, has the
    same shape and gets the uniform random numbers.
    """
    for tile in range(len(shuffles)):
        for lane in range(LANES):
            stream = _random_bits(np.uint64(seed), first + tile * LANES + lane)
            for i in range(len(labels)):
                j = np.uint64(_uniform(stream, i) * (i + 1))
                shuffles[tile, i, lane] = shuffles[tile, j, lane]
                shuffles[tile, j, lane] = labels[i]
            for i in range(draws.shape[1]):
                draws[tile, i, lane] = _uniform(stream, i)


@inlined
def _shuffle_present(
    is_present: Array, class_ends: Array, draws: Array, ends: Array, labels: Array
) -> None:
    """Fill ``labels`` with shuffles among the samples that are present, and no others.

    Each draws a label from those left. ``class_ends`` is the running sum of the class sizes.
    """
    last = len(class_ends) - 1
    for label in range(last):
        store(ends, label, class_ends[label])
    n_left = class_ends[last]
    for i in range(len(is_present)):
        if is_present[i]:
            position, drawn = load(draws, i) * n_left, splat(0.0)
            for label in range(last):
                end = load(ends, label)
                drawn = where(position < end, drawn, drawn + 1.0)
                store(ends, label, where(position < end, end - 1.0, end))
            store(ends, last, drawn)  # a vector can be stored as floats only
            for lane in range(LANES):
                labels[i, lane] = ends[last, lane]
            n_left -= 1


@inlined
def _count(first_entry: Array, samples: Array, counts: Array, labels: Array, binned: Array) -> None:
    """Fill ``binned[class, bin]``, and its last row with the pooled counts."""
    last = len(binned) - 2
    for b in range(len(first_entry) - 1):
        start, stop = np.uint64(first_entry[b]), np.uint64(first_entry[b + 1])
        taken = splat(0.0)
        pooled = 0
        for label in range(last):
            found = splat(0.0)
            pooled = 0
            for entry in range(start, stop):
                count = counts[entry, 0]
                found = where(load(labels, samples[entry]) == label, found + count, found)
                pooled += count
            store(binned, (label, b), found)
            taken += found
        store(binned, (last, b), pooled - taken)
        store(binned, (last + 1, b), pooled)


@inlined
def _add(binned: Array, index: tuple[int, ...], count: Vector) -> None:
    store(binned, index, load(binned, index) + count)


@inlined
def _count_matched(
    first_entry: Array,
    samples: Array,
    counts: Array,
    weights: Array,
    true_labels: Array,
    labels: Array,
    binned: Array,
) -> None:
    """Count what each sample keeps: in ``binned[0]`` by shuffled label, in ``[1]`` by true one."""
    n_classes = counts.shape[1]
    for b in range(len(first_entry) - 1):
        for row in range(n_classes + 1):
            store(binned, (0, row, b), 0.0)
            store(binned, (1, row, b), 0.0)
        for entry in range(np.uint64(first_entry[b]), np.uint64(first_entry[b + 1])):
            sample = np.uint64(samples[entry])
            drawn, own = load(labels, sample), splat(0.0)
            for label in range(n_classes):
                count, is_drawn = counts[entry, label], drawn == label
                _add(binned, (0, label, b), where(is_drawn, count * weights[sample, label, 0], 0.0))
                own = where(is_drawn, count * weights[sample, label, 1], own)
            _add(binned, (1, true_labels[sample], b), own)
        for label in range(n_classes):
            _add(binned, (0, n_classes, b), load(binned, (0, label, b)))
            _add(binned, (1, n_classes, b), load(binned, (1, label, b)))


@inlined
def _smooth(binned: Array, row: int, n_bins: int, point: int, is_discrete: bool) -> Vector:
    """Return the count that one row of ``binned`` gives a grid point."""
    if is_discrete:
        return load(binned, (row, point))
    start = point * GRID_STEP - (len(_TAPS) - 1)
    mass = splat(0.0)
    for b in range(max(start, 0), min(start + len(_TAPS), n_bins)):
        mass = fma(load(binned, (row, b)), _TAPS[np.uint64(b - start)], mass)
    return mass


@inlined
def _divergence(
    binned: Array, n_bins: int, is_discrete: bool, shares: Array, forward: float, scales: Array
) -> Vector:
    """Return the sum over the classes ``a < b`` of::

        shares[a] * shares[b] * (forward * KL(a || b) + (1 - forward) * KL(b || a))

    Running sums over ``a`` make the cost linear in the classes.
    """
    n_classes = len(shares)
    total = splat(0.0)
    for label in range(n_classes):
        size = splat(0.0)
        for b in range(n_bins):
            size += load(binned, (label, b))
        store(scales, label, 1.0 / (size + PRIOR_COUNT))
        total += size
    prior_share = PRIOR_COUNT / total
    divergence = splat(0.0)
    for point in range(n_bins if is_discrete else (n_bins + len(_TAPS) - 2) // GRID_STEP + 1):
        prior = _smooth(binned, n_classes, n_bins, point, is_discrete) * prior_share
        weight = 0.0
        sum_p = sum_log = sum_p_log = terms = splat(0.0)
        for label in range(n_classes):
            p = (_smooth(binned, label, n_bins, point, is_discrete) + prior) * load(scales, label)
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
    return maximum(divergence, 0.0)


@kernel
def fill_divergences(
    is_discrete: Array,
    first_bin: Array,
    first_entry: Array,
    samples: Array,
    counts: Array,
    is_present: Array,
    weights: Array,
    true_labels: Array,
    class_ends: Array,
    features: Array,
    shuffles: Array,
    draws: Array,
    shares: Array,
    forward: float,
    binned: Array,
    scratch: Array,
    redrawn: Array,
    out: Array,
) -> None:
    """Fill ``out[0]``, ``(features, tiles, LANES)``, with the divergence under each shuffle.

    Where sequences are matched, ``out[1]`` gets that of the true labels on the same steps. A
    feature that some samples lack is shuffled anew from ``draws``, if there are any. ``binned``,
    ``scratch`` and ``redrawn`` are working space.
    """
    for position, feature in enumerate(features):
        entries = first_entry[first_bin[feature] : first_bin[feature + 1] + 1]
        n_bins, discrete = len(entries) - 1, is_discrete[feature]
        for tile in range(len(shuffles)):
            labels = shuffles[tile]
            if len(draws) and class_ends[feature, -1] < len(labels):
                labels = redrawn
                _shuffle_present(
                    is_present[feature], class_ends[feature], draws[tile], scratch, labels
                )
            if len(weights):
                _count_matched(
                    entries, samples, counts, weights[feature], true_labels, labels, binned
                )
            else:
                _count(entries, samples, counts, labels, binned[0])
            for version in range(len(out)):
                divergence = _divergence(
                    binned[version], n_bins, discrete, shares, forward, scratch
                )
                store(out, (version, position, tile), divergence)
