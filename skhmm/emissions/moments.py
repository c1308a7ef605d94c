"""Weighted, centred sums of numeric steps, in lane order."""

import math

import numpy as np

from .._jit import inlined, lean_kernel
from .._simd import (
    BLOCK,
    any_lane,
    fma,
    lane_sum,
    load,
    maximum,
    registers,
    splat,
    sqrt,
    store,
    where,
)
from .._typing import Array

ROWS_IN_CACHE = 32


@inlined
def has_gaps(observed: Array, low: int, high: int) -> bool:
    """Tell whether some rows hold a NaN. Most don't, and then need no masks."""
    total = splat(0.0)
    for row in range(low, high):
        for d in range(observed.shape[1]):
            total += load(observed, (row, d))
    return math.isnan(lane_sum(total))


@lean_kernel
def add_channel_moments(
    observed: Array, posteriors: Array, centres: Array, weight: Array, first: Array, second: Array
) -> None:
    """Add ``sum_t w[t, k] (x[t, d] - centres[k, d]) ** n`` for n = 0, 1, 2, skipping NaN."""
    for low in range(0, len(observed), 4 * ROWS_IN_CACHE):
        high = min(low + 4 * ROWS_IN_CACHE, len(observed))
        is_complete = not has_gaps(observed, low, high)
        for k in range(centres.shape[0]):
            sum0 = splat(0.0)
            for row in range(low, high):
                sum0 += load(posteriors, (row, k))
            for d in range(centres.shape[1]):
                sum1 = sum2 = splat(0.0)
                if not is_complete:
                    sum0 = splat(0.0)
                for row in range(low, high):
                    share = load(posteriors, (row, k))
                    deviation = load(observed, (row, d)) - centres[k, d]
                    if not is_complete:
                        sum0 += where(deviation == deviation, share, 0.0)
                        deviation = where(deviation == deviation, deviation, 0.0)
                    weighted = share * deviation
                    sum1 += weighted
                    sum2 = fma(weighted, deviation, sum2)
                weight[k, d] += lane_sum(sum0)
                first[k, d] += lane_sum(sum1)
                second[k, d] += lane_sum(sum2)


@lean_kernel
def mark_complete(observed: Array, complete: Array) -> bool:
    """Write 1 where a step has every channel, else 0. Tell whether any has only some."""
    any_partial = False
    for row in range(len(observed)):
        n_seen = splat(0.0)
        for d in range(observed.shape[1]):
            x = load(observed, (row, d))
            n_seen += where(x == x, 1.0, 0.0)
        store(complete, row, where(n_seen == observed.shape[1], 1.0, 0.0))
        any_partial |= any_lane((n_seen > 0) & (n_seen < observed.shape[1]))
    return any_partial


@lean_kernel
def add_joint_moments(
    observed: Array,
    complete: Array,
    posteriors: Array,
    centres: Array,
    weight: Array,
    first: Array,
    second: Array,
    roots: Array,
    deviations: Array,
) -> None:
    """As ``add_channel_moments``, over complete steps, with ``second[k]`` a full matrix.

    Each deviation is multiplied by the root of its weight, so that one array serves as both
    factors. That working array is ``(channels padded to whole blocks, ROWS_IN_CACHE + 1, LANES)``.
    """
    n_channels = centres.shape[1]
    sums = registers()
    for d in range(n_channels, len(deviations)):
        for t in range(ROWS_IN_CACHE):
            store(deviations, (d, t), 0.0)
    for low in range(0, len(observed), ROWS_IN_CACHE):
        n_rows = min(ROWS_IN_CACHE, len(observed) - low)
        for k in range(len(centres)):
            total = splat(0.0)
            for t in range(n_rows):
                share = maximum(load(posteriors, (low + t, k)) * load(complete, low + t), 0.0)
                store(roots, t, sqrt(share))
                total += share
            if not any_lane(total > 0.0):
                continue
            for d in range(n_channels):
                sum1 = splat(0.0)
                for t in range(n_rows):
                    deviation = load(observed, (low + t, d)) - centres[k, d]
                    deviation = where(deviation == deviation, deviation * load(roots, t), 0.0)
                    store(deviations, (d, t), deviation)
                    sum1 = fma(deviation, load(roots, t), sum1)
                weight[k, d] += lane_sum(total)
                first[k, d] += lane_sum(sum1)
            for d in range(n_channels):
                for e in range(0, d + 1, BLOCK):
                    for n in range(BLOCK):
                        sums[n] = splat(0.0)
                    for t in range(n_rows):
                        product = load(deviations, (d, t))
                        for n in range(BLOCK):
                            sums[n] = fma(product, load(deviations, (e + n, t)), sums[n])
                    for n in range(BLOCK):
                        if e + n <= d:
                            column = np.uint64(e + n)
                            second[k, d, column] += lane_sum(sums[n])
                            second[k, column, d] = second[k, d, column]
