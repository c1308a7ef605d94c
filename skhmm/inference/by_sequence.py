"""The statistics of an E-step, kept apart for each sequence."""

import numpy as np

from .._jit import kernel
from .._simd import LANES, fma, load, splat, store, where
from .._typing import Array
from . import queries
from .lanes import LEAD, PIECE, ROWS
from .runner import Collector, Runner
from .sweep import Task, Tile


@kernel
def _piece_moments(
    observed: Array,
    posteriors: Array,
    groups: Array,
    means: Array,
    variances: Array,
    lanes: Array,
    out: Array,
) -> None:
    top = 0
    for group in range(len(groups)):
        n_rows = groups[group, ROWS, 0]
        first, last = load(groups, (group, LEAD)), load(groups, (group, ROWS))
        for k in range(means.shape[0]):
            occupancy = splat(0.0)
            for t in range(n_rows):
                occupancy += where(
                    (first < t + 1) & (last > t), load(posteriors, (top + t, k)), 0.0
                )
            store(lanes, (k, 0), occupancy)
            for d in range(means.shape[1]):
                sum0 = sum1 = sum2 = splat(0.0)
                for row in range(top, top + n_rows):
                    x = load(observed, (row, d))
                    share = where(x == x, load(posteriors, (row, k)), 0.0)
                    deviation = where(x == x, x - means[k, d], 0.0)
                    weighted = share * deviation
                    sum0 += share
                    sum1 += weighted
                    sum2 = fma(weighted, deviation, sum2)
                store(lanes, (k, 1 + d), sum1)
                store(lanes, (k, 1 + means.shape[1] + d), fma(sum0, -variances[k, d], sum2))
        for lane in range(LANES):
            for k in range(lanes.shape[0] if groups[group, ROWS, lane] else 0):
                for column in range(lanes.shape[1]):
                    out[groups[group, PIECE, lane], k, column] = lanes[k, column, lane]
        top += n_rows


class _Moments(Collector):
    """Each piece writes a row of its own, so threads don't meet and a restart overwrites it."""

    def __init__(self, n_pieces: int, means: Array, variances: Array) -> None:
        self.means, self.variances = np.ascontiguousarray(means), np.ascontiguousarray(variances)
        self.moments = np.zeros((n_pieces, len(means), 1 + 2 * means.shape[1]))

    def collect(self, shard: int, tile: Tile) -> None:
        lanes = np.empty((*self.moments.shape[1:], LANES))
        observed = tile.observed[-1]
        _piece_moments(
            observed, tile.states, tile.groups, self.means, self.variances, lanes, self.moments
        )


def moment_residuals(runner: Runner, means: Array, variances: Array) -> list[Array]:
    """Return log-likelihoods, and sums over the last array of the batch, skipping its gaps.

    The sums have the shape ``(sequences, states, 1 + 2 * channels)``. Weighted by the state's
    posterior, they add up 1, each ``x - mean``, and each ``(x - mean) ** 2 - variance``.
    """
    layout = runner.layout
    collector = _Moments(len(layout.pieces.starts), means, variances)
    totals, _ = runner.run(Task(backward=True), collector)
    if layout.owners is None:
        return [totals, collector.moments]
    return [totals, np.add.reduceat(collector.moments, np.flatnonzero(layout.ranks == 0))]


@kernel
def _add_outer_products(left: Array, right: Array, offsets: Array, out: Array) -> None:
    for sequence in range(len(out)):
        for step in range(offsets[sequence], offsets[sequence + 1] - 1):
            for i in range(left.shape[1]):
                for j in range(right.shape[1]):
                    out[sequence, i, j] += left[step, i] * right[step + 1, j]


def expected_moves(runner: Runner, transmat: Array, posteriors: Array) -> Array:
    """Return how often each possible sequence makes each move: ``(sequences, from, to)``."""
    filtered = queries.filtered(runner.without_end())[1]
    predicted = np.roll(filtered @ transmat, 1, axis=0)
    ratios = np.divide(posteriors, predicted, np.zeros(predicted.shape), where=predicted > 1e-290)
    sums = np.zeros((len(runner.batch), *transmat.shape))
    _add_outer_products(filtered, ratios, runner.batch.offsets, sums)
    return sums * transmat
