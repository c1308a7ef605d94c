"""Viterbi's recursion where every move is allowed, in blocks, for one group of lanes.

It finds the very paths that ``logspace.py`` would, ties included.
"""

import numpy as np

from .._jit import subroutine
from .._simd import BLOCK, Vector, any_lane, load, maximum, registers, splat, store, where
from .._typing import Array
from .logspace import or_zero
from .scaled import ENTRY, LAST, shortest_of
from .transpose import SLICE_WIDTH, read_slices

_MOST_SELECTED = BLOCK  # up to here, trying every state's weight is quicker than looking one up


@subroutine
def dense_forward(
    log_weights: Array, scores: Array, top: int, n_rows: int, lengths: Vector, notes: Array
) -> Vector:
    """``best[t, j] = scores[t, j] + max_i(best[t - 1, i] + log_weights[j, i])``, less its peak.

    ``best`` replaces ``scores``. Returns each lane's sum of those peaks. ``log_weights`` is padded
    with -inf to whole blocks and slices.
    """
    n_states, gained, priors = scores.shape[1], splat(0.0), registers()
    shortest = shortest_of(lengths)
    for t in range(n_rows):
        row = top + t
        for first in range(0, n_states if t else 0, BLOCK):
            for n in range(BLOCK):
                priors[n] = splat(-np.inf)
            for i in range(n_states):
                before = load(scores, (row - 1, i))
                for n in range(BLOCK):
                    candidate = before + log_weights[np.uint64(first + n), np.uint64(i)]
                    priors[n] = maximum(priors[n], candidate)
            for n in range(BLOCK):
                store(notes, (ENTRY, first + n), priors[n])
        peak = splat(-np.inf)
        for k in range(n_states):
            peak = maximum(peak, load(notes, (ENTRY, k)) + load(scores, (row, k)))
        centre = or_zero(peak)
        for k in range(n_states):
            store(scores, (row, k), (load(scores, (row, k)) - centre) + load(notes, (ENTRY, k)))
        gained += peak if t < shortest else where(lengths > t, peak, 0.0)
        for k in range(n_states if t + 1 >= shortest and any_lane(lengths == t + 1) else 0):
            ending = lengths == t + 1
            store(notes, (LAST, k), where(ending, load(scores, (row, k)), load(notes, (LAST, k))))
    return gained


@subroutine
def dense_trace_back(
    log_weights: Array,
    best: Array,
    top: int,
    n_rows: int,
    lengths: Vector,
    last_state: Vector,
    paths: Array,
    into_state: Array,
) -> None:
    """Follow the best paths back from each lane's last state.

    Finding the best source again, for the one state on the path, is cheaper than keeping them all.
    """
    n_states, width = best.shape[1], log_weights.shape[1]
    has_few_states, state = n_states <= _MOST_SELECTED, last_state
    store(paths, (top + n_rows - 1, 0), state)
    for t in range(n_rows - 2, -1, -1):
        for first in range(0, 0 if has_few_states else n_states, SLICE_WIDTH):
            read_slices(log_weights, paths, top + t + 1, width, first, into_state, first)
        peak, source = splat(-np.inf), splat(0.0)
        for i in range(n_states):
            weight = load(into_state, i)
            for j in range(n_states if has_few_states else 0):
                weight = where(state == j, log_weights[np.uint64(j), np.uint64(i)], weight)
            candidate = load(best, (top + t, i)) + weight
            source = where(candidate > peak, i, source)
            peak = maximum(candidate, peak)
        state = where(lengths > t + 1, source, last_state)
        store(paths, (top + t, 0), state)
