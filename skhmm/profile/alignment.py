"""Alignments, each held as the column of every residue, or ``UNMATCHED``."""

import numpy as np

from .._jit import kernel
from .._typing import Array, Arrays
from ..sequences.batch import Batch
from .parameters import DELETE, INSERT, MATCH, UNMATCHED, Profile
from .passes import Passes, count_flanks
from .recursions import ENTRY, EXIT, N_MOVES

_SKIPPING = 1e-3  # the cost of each residue within an alignment, so that it keeps to one repeat


@kernel
def _chain_pairs(pairs: Array, bounds: Array, n_columns: int, columns: Array) -> None:
    """For each sequence, find the rising chain of pairs with the highest sum of posteriors.

    Pairs come by rising step and falling column. ``best`` is a Fenwick tree, which gives the best
    chain that ends before a column.
    """
    value, before = np.empty(len(pairs)), np.empty(len(pairs), np.int64)
    best = np.empty(n_columns + 1, np.int64)
    for sequence in range(len(bounds) - 1):
        best[:], last, most = -1, -1, 0.0
        for pair in range(bounds[sequence], bounds[sequence + 1]):
            distance = _SKIPPING * (pairs[pair, 0] - pairs[bounds[sequence], 0])
            node, before[pair], earlier = int(pairs[pair, 1]), -1, distance
            while node > 0:
                if best[node] >= 0 and value[best[node]] > earlier:
                    before[pair], earlier = best[node], value[best[node]]
                node -= node & -node
            value[pair], node = earlier + pairs[pair, 2], int(pairs[pair, 1]) + 1
            while node <= n_columns:
                if best[node] < 0 or value[pair] > value[best[node]]:
                    best[node] = pair
                node += node & -node
            if value[pair] - distance > most:
                last, most = pair, value[pair] - distance
        while last >= 0:
            columns[int(pairs[last, 0])] = int(pairs[last, 1])
            last = before[last]


def decode(passes: Passes, profile: Profile) -> Array:
    """Align the sequences so that the expected number of right matches is highest."""
    pairs = passes.pairs(profile)
    pairs = pairs[np.argsort(pairs[:, 0] * profile.n_columns - pairs[:, 1])]
    columns = np.full(passes.batch.offsets[-1], UNMATCHED)
    bounds = np.searchsorted(pairs[:, 0], passes.batch.offsets)
    _chain_pairs(pairs, bounds, profile.n_columns, columns)
    return columns


@kernel
def _count_moves(
    columns: Array, offsets: Array, weights: Array, moves: Array, bounds: Array
) -> None:
    for sequence in range(len(weights)):
        weight, last = weights[sequence], -1
        for step in range(offsets[sequence], offsets[sequence + 1]):
            if columns[step] == UNMATCHED:
                continue
            if last < 0:
                moves[columns[step], ENTRY] += weight
                bounds[step, 0] = 1.0
            else:
                state = MATCH
                for _ in range(step - last - 1):
                    moves[columns[last], 3 * state + INSERT] += weight
                    state = INSERT
                for column in range(columns[last], columns[step] - 1):
                    moves[column, 3 * state + DELETE] += weight
                    state = DELETE
                moves[columns[step] - 1, 3 * state + MATCH] += weight
            last = step
        if last >= 0:
            moves[columns[last], EXIT] += weight
            bounds[last, 1] = 1.0


def count(batch: Batch, columns: Array, n_columns: int, n_codes: int) -> Arrays:
    """Return an alignment's counts, in the form of an E-step's."""
    moves, bounds = np.zeros((n_columns, N_MOVES)), np.zeros((len(columns), 2))
    _count_moves(columns, batch.offsets, batch.weights, moves, bounds)
    is_matched = columns != UNMATCHED
    cells = (columns * n_codes + np.ravel(batch.values[0]))[is_matched]
    codes = np.bincount(cells, batch.weights.repeat(batch.lengths)[is_matched], n_columns * n_codes)
    return {
        "codes": codes.reshape(n_columns, -1),
        "moves": moves,
        "flanks": count_flanks(batch, batch.weights, bounds),
    }


def diversity_weights(batch: Batch, columns: Array) -> Array:
    """Weight down sequences that have many near copies (Henikoff and Henikoff, 1994).

    Each column shares one unit among the symbols in it, and each symbol's share among the
    sequences that have it. The weights keep their sum.
    """
    is_matched, codes = columns != UNMATCHED, np.ravel(batch.values[0])
    n_codes = int(codes.max()) + 1
    cells = (columns + 1) * n_codes + codes
    table = np.bincount(cells, minlength=(columns.max() + 2) * n_codes).reshape(-1, n_codes)
    shares = table.sum(axis=1) / np.count_nonzero(table, axis=1).clip(1)
    shares = is_matched * shares[columns + 1] / table.ravel()[cells]
    weights = (
        batch.weights
        * (batch.sum_by_sequence(shares) + 1)
        / (batch.sum_by_sequence(is_matched * 1.0) + 1)
    )
    return weights * (batch.weights.sum() / weights.sum())
