"""Viterbi's recursion where every move is allowed, in blocks, for one group of lanes.

It finds the very paths that ``logspace.py`` would, ties included.
"""

import numpy as np

from .._jit import subroutine
from .._simd import BLOCK, Vector, any_lane, load, maximum, registers, splat, store, where
from .._typing import Array
from .logspace import or_zero
from .scaled import ENTRY, LAST

_TARGETS = BLOCK if BLOCK > 2 else 1  # each takes two vectors: its best value, and where from


@subroutine
def dense_forward(
    log_weights: Array,
    scores: Array,
    top: int,
    n_rows: int,
    lengths: Vector,
    best: Array,
    sources: Array,
    notes: Array,
) -> Vector:
    """``best[t, j] = scores[t, j] + max_i(best[t - 1, i] + log_weights[j, i])``, less its peak.

    The best source of each state replaces its score. Returns each lane's sum of those peaks.
    """
    n_states, gained = len(log_weights), splat(0.0)
    priors, chosen = registers(), registers()
    for t in range(n_rows):
        now, before, row = t & 1, (t - 1) & 1, top + t
        for k in range(0 if t else n_states):
            store(best, (now, k), load(notes, (ENTRY, k)))
        for first in range(0, n_states if t else 0, _TARGETS):
            source = splat(0.0)
            for n in range(_TARGETS):
                priors[n], chosen[n] = splat(-np.inf), source
            for i in range(n_states):
                value = load(best, (before, i))
                for n in range(_TARGETS):
                    target = np.uint64(min(first + n, n_states - 1))
                    candidate = value + log_weights[target, np.uint64(i)]
                    chosen[n] = where(candidate > priors[n], source, chosen[n])
                    priors[n] = maximum(candidate, priors[n])
                source += 1.0
            for n in range(_TARGETS):
                store(best, (now, first + n), priors[n])
                store(sources, (0, first + n), chosen[n])
        peak = splat(-np.inf)
        for k in range(n_states):
            peak = maximum(peak, load(best, (now, k)) + load(scores, (row, k)))
        centre = or_zero(peak)
        for k in range(n_states):
            store(best, (now, k), (load(scores, (row, k)) - centre) + load(best, (now, k)))
            store(scores, (row, k), load(sources, (0, k)))
        gained += where(lengths > t, peak, 0.0)
        ending = lengths == t + 1
        for k in range(n_states if any_lane(ending) else 0):
            store(notes, (LAST, k), where(ending, load(best, (now, k)), load(notes, (LAST, k))))
    return gained


@subroutine
def dense_trace_back(
    sources: Array, top: int, n_rows: int, lengths: Vector, last_state: Vector, paths: Array
) -> None:
    """Follow the best sources back from each lane's last state."""
    state = last_state
    for t in range(n_rows - 1, -1, -1):
        state = where(lengths > t + 1, state, last_state)
        store(paths, (top + t, 0), state)
        earlier, candidate = state, splat(0.0)
        for k in range(sources.shape[1]):
            earlier = where(state == candidate, load(sources, (top + t, k)), earlier)
            candidate += 1.0
        state = earlier
