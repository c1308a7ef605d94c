"""The recursions of ``logspace.py`` for one sequence at a time, as in ``across_states.py``.

``log_moves`` is ``DenseChain.padded_logs``, and ``scores`` holds logs.
"""

import math

import numpy as np

from .._jit import inlined, lean_kernel
from .._simd import (
    LANES,
    Vector,
    any_lane,
    exp,
    lane_max,
    lane_sum,
    load,
    log,
    maximum,
    splat,
    store,
)
from .._typing import Array
from .across_states import FACTORS, FILTERED, RESULTS, pack, unpack

_UNSEEN = -45.0  # a term this far below the largest can't show in their sum


@inlined
def _best_prior(log_moves: Array, tables: Array, t: int, first: int, is_start: bool) -> Vector:
    """One vector's worth of ``max_i(filtered[t - 1, i] + log A[i, j])``, or of the log start."""
    n_states = len(log_moves) - 2
    if is_start:
        return load(log_moves, (n_states, first))
    prior = splat(-np.inf)
    for i in range(n_states):
        before = tables[FILTERED, np.uint64(t - 1), np.uint64(i)]
        prior = maximum(load(log_moves, (i, first)) + before, prior)
    return prior


@lean_kernel
def best_paths(
    log_moves: Array, offsets: Array, scores: Array, tables: Array, totals: Array, paths: Array
) -> None:
    """Find the best paths and their log probabilities."""
    n_states, last = scores.shape[1], tables.shape[2] - LANES
    unpack(scores, tables)
    for sequence in range(len(totals)):
        start, stop, total = offsets[sequence], offsets[sequence + 1], 0.0
        for t in range(start, stop):
            # The last vector, which is often the only one, stays in registers.
            prior = _best_prior(log_moves, tables, t, last, t == start)
            peaks = prior + load(tables, (FACTORS, t, last))
            for first in range(0, last, LANES):
                other = _best_prior(log_moves, tables, t, first, t == start)
                store(tables, (FILTERED, t, first), other)
                peaks = maximum(peaks, other + load(tables, (FACTORS, t, first)))
            peak = lane_max(peaks)
            total += peak
            if peak == -np.inf:
                peak = 0.0
            store(tables, (FILTERED, t, last), (load(tables, (FACTORS, t, last)) - peak) + prior)
            for first in range(0, last, LANES):
                score = load(tables, (FACTORS, t, first)) - peak
                store(tables, (FILTERED, t, first), score + load(tables, (FILTERED, t, first)))
        later = 0
        for t in range(stop - 1, start - 1, -1):
            state, best = 0, -np.inf
            for i in range(n_states):
                row, column = (i, later) if t + 1 < stop else (n_states + 1, i)
                onward = log_moves[np.uint64(row), np.uint64(column)]
                value = tables[FILTERED, np.uint64(t), np.uint64(i)] + onward
                state, best = (i, value) if value > best else (state, best)
            total += 0.0 if t + 1 < stop else best
            paths[t] = later = state
        totals[sequence] = total


@inlined
def _join(priors: Array, scores: Array, logs: Array, probabilities: Array) -> float:
    """Normalise ``priors + scores`` into ``logs`` and ``probabilities``; return the log total."""
    peaks, mass = splat(-np.inf), splat(0.0)
    for first in range(0, len(logs), LANES):
        peaks = maximum(peaks, load(priors, first) + load(scores, first))
    centre, peaks = lane_max(peaks), splat(-np.inf)
    if centre == -np.inf:
        return centre
    for first in range(0, len(logs), LANES):
        # Centring the score first keeps the prior's digits next to a huge outlier.
        store(logs, first, (load(scores, first) - centre) + load(priors, first))
        peaks = maximum(peaks, load(logs, first))
    peak = lane_max(peaks)
    for first in range(0, len(logs), LANES):
        store(probabilities, first, exp(load(logs, first) - peak))
        mass += load(probabilities, first)
    total = lane_sum(mass)
    rest = math.log(total)
    for first in range(0, len(logs), LANES):
        store(logs, first, load(logs, first) - peak - rest)
        store(probabilities, first, load(probabilities, first) * (1 / total))
    return centre + (peak + rest)


@lean_kernel
def log_sum_paths(
    log_moves: Array,
    offsets: Array,
    weights: Array,
    scores: Array,
    backward: bool,
    tables: Array,
    predicted: Array,
    gains: Array,
    totals: Array,
    moves: Array,
) -> bool:
    """Do as ``sum_paths`` does, whatever underflows. Tell whether every sequence is possible."""
    n_states, width = scores.shape[1], tables.shape[2]
    unpack(scores, tables)
    for sequence in range(len(totals)):
        start, stop, total = offsets[sequence], offsets[sequence + 1], 0.0
        for t in range(start, stop):
            for first in range(0, width, LANES):
                peak = _best_prior(log_moves, tables, t, first, t == start)
                mass = splat(1.0 if t == start else 0.0)
                for i in range(n_states if t > start else 0):
                    term = load(log_moves, (i, first)) + tables[FILTERED, t - 1, i] - peak
                    if any_lane(term > _UNSEEN):
                        mass += exp(term)
                store(predicted, (t, first), peak + log(mass))
            filtered, results = tables[FILTERED, t], tables[RESULTS, t]
            gains[t] = _join(predicted[t], tables[FACTORS, t], filtered, results)
            total += gains[t]
            if total == -np.inf:
                return False
        if start < stop:
            spare = tables[FACTORS, start]
            final = tables[RESULTS, stop - 1] if backward else predicted[start]
            total += _join(tables[FILTERED, stop - 1], log_moves[n_states + 1], spare, final)
        totals[sequence] = total
        if total == -np.inf:
            return False

        for t in range(stop - 1, start - 1 if backward else stop, -1):
            for i in range(n_states if t + 1 < stop else 0):
                posterior = splat(0.0)
                for first in range(0, width, LANES):
                    term = load(log_moves, (i, first)) + tables[FILTERED, t, i]
                    term -= load(predicted, (t + 1, first))
                    if any_lane(term > -700.0):
                        xi = exp(term) * load(tables, (RESULTS, t + 1, first))
                        posterior += xi
                        if len(moves):
                            store(moves, (i, first), load(moves, (i, first)) + xi)
                tables[RESULTS, t, i] = lane_sum(posterior)
            # Logs near -1e12, as an outlier makes, round too coarsely for the row to keep its sum.
            mass = splat(0.0)
            for first in range(0, width, LANES):
                mass += load(tables, (RESULTS, t, first))
            scale = weights[sequence] / lane_sum(mass) if weights[sequence] else 0.0
            for first in range(0, width, LANES):
                store(tables, (RESULTS, t, first), load(tables, (RESULTS, t, first)) * scale)
    if len(moves):
        pack(tables, scores)
    return True
