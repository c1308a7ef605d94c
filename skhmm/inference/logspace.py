"""Forward, Viterbi and backward recursions in log space: exact whatever underflows.

The arrays are as in ``scaled.py``, but ``scores``, ``predicted`` and ``filtered`` hold logs.
"""

import numpy as np

from .._jit import inlined, subroutine
from .._simd import (
    Vector,
    any_lane,
    exp,
    lane_sum,
    load,
    log,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from .._typing import Array
from .chain import Chain


@inlined
def or_zero(log_value: Vector) -> Vector:
    """Replace -inf by 0, so that subtracting the result never gives NaN."""
    return where(log_value > -np.inf, log_value, 0.0)


@inlined
def _along(
    chain: Chain,
    log_matrices: Array | None,
    arc: int,
    filtered: Array,
    before: int,
    scores: Array,
    row: int,
) -> Vector:
    """The log probability of being at an arc's source and then taking it."""
    value = load(filtered, (before, chain.arc_source[arc])) + chain.arc_log_weight[arc]
    if chain.emits_on_arcs:
        value += load(scores, (row, chain.arc_score[arc]))
    if log_matrices is not None:
        value += load(log_matrices, (row, chain.arc_score[arc]))
    return value


@subroutine
def normalise(table: Array, row: int, n_states: int, by_maximum: bool) -> Vector:
    """Subtract its log-sum-exp, or its maximum, from ``table[row]``, and return that."""
    peak = splat(-np.inf)
    for k in range(n_states):
        peak = maximum(peak, load(table, (row, k)))
    rest = splat(0.0)
    if not by_maximum:
        for k in range(n_states):
            rest += exp(load(table, (row, k)) - peak)
        rest = or_zero(log(rest))
    for k in range(n_states):
        store(table, (row, k), load(table, (row, k)) - or_zero(peak) - rest)
    return peak + rest


@subroutine
def log_forward(
    chain: Chain,
    log_matrices: Array | None,
    scores: Array,
    top: int,
    n_rows: int,
    lengths: Vector,
    entry: Array,
    predicted: Array,
    filtered: Array,
    keep: int,
    gains: Array,
    last: Array,
    best_arcs: Array,
    best_only: bool,
    stepwise: bool,
    is_start: Vector,
) -> Vector:
    """``filtered[t, j] = scores[t, j] + logsumexp_i(filtered[t - 1, i] + log A[i, j]) - gains[t]``.

    With ``best_only`` the maximum replaces the sum, which is Viterbi's recursion, and
    ``best_arcs``, which may be ``scores`` itself, gets the best arc into each state.
    Each row peaks near 0 or, if ``stepwise``, is a log distribution. Returns each lane's sum
    of gains.
    """
    n_states = len(chain.log_start)
    gained = splat(0.0)
    for t in range(n_rows):
        now, before, row = t & keep, (t - 1) & keep, top + t
        peak = splat(-np.inf)
        for j in range(n_states):
            if t == 0:
                prior = load(entry, j)
            else:
                low, high = chain.arc_bounds[j], chain.arc_bounds[j + 1]
                prior = splat(-np.inf)
                best_arc = splat(0.0)
                for arc in range(low, high):
                    candidate = _along(chain, log_matrices, arc, filtered, before, scores, row)
                    best_arc = where(candidate > prior, arc, best_arc)
                    prior = maximum(candidate, prior)
                if high > low + 1 and (not best_only or (t == 1 and chain.sums_first_state)):
                    if high == low + 2:  # as in left-right models; the best term is 1
                        first = _along(chain, log_matrices, low, filtered, before, scores, row)
                        second = _along(chain, log_matrices, low + 1, filtered, before, scores, row)
                        total = 1.0 + exp(minimum(first, second) - prior)
                    else:
                        total = splat(0.0)
                        for arc in range(low, high):
                            total += exp(
                                _along(chain, log_matrices, arc, filtered, before, scores, row)
                                - prior
                            )
                    prior += where(is_start, log(total), 0.0) if best_only else log(total)
                store(predicted, (now, j), best_arc if best_only else prior)
            store(filtered, (now, j), prior)
            peak = maximum(peak, prior if chain.emits_on_arcs else prior + load(scores, (row, j)))
        centre = or_zero(peak)
        for j in range(n_states):
            # Centring the score first keeps the prior's digits next to a huge outlier.
            score = splat(0.0) if chain.emits_on_arcs else load(scores, (row, j))
            store(filtered, (now, j), (score - centre) + load(filtered, (now, j)))
            if best_only:
                store(best_arcs, (row, j), load(predicted, (now, j)))
        if stepwise:
            peak += normalise(filtered, now, n_states, best_only)
            store(gains, (row, 0), peak)
        gained += where(lengths > t, peak, 0.0)

        ending = lengths == t + 1
        if any_lane(ending):
            for j in range(n_states):
                store(last, j, where(ending, load(filtered, (now, j)), load(last, j)))
    return gained


@subroutine
def log_backward(
    chain: Chain,
    log_matrices: Array | None,
    scores: Array,
    top: int,
    n_rows: int,
    lengths: Vector,
    weights: Vector,
    final: Array,
    predicted: Array,
    filtered: Array,
    posteriors: Array,
    moves: Array,
    counting: bool,
) -> None:
    """Smooth back from each lane's ``final`` posterior, which sums to its weight.

    ``xi[t, i, j] = posteriors[t + 1, j] exp(filtered[t, i] + log A[i, j] - predicted[t + 1, j])``
    and ``posteriors[t, i] = sum_j xi[t, i, j]``. Where arcs emit, xi replaces their scores,
    and where each step has a matrix, it replaces ``log_matrices``.
    """
    n_states = len(chain.log_start)
    for t in range(n_rows - 1, -1, -1):
        row = top + t
        for i in range(n_states):
            store(posteriors, (row, i), 0.0)
        total = splat(0.0)
        for j in range(n_states if t + 1 < n_rows else 0):
            later = load(posteriors, (row + 1, j))
            prior = load(predicted, (t + 1, j))
            for arc in range(chain.arc_bounds[j], chain.arc_bounds[j + 1]):
                i = chain.arc_source[arc]
                xi = later * exp(
                    _along(chain, log_matrices, arc, filtered, t, scores, row + 1) - prior
                )
                store(posteriors, (row, i), load(posteriors, (row, i)) + xi)
                total += xi
                if counting:
                    moves[i, j] += lane_sum(xi)
                if log_matrices is not None:
                    store(log_matrices, (row + 1, chain.arc_score[arc]), xi)
                if chain.emits_on_arcs:
                    store(scores, (row + 1, chain.arc_score[arc]), xi)
        # Logs near -1e12, as an outlier makes, round too coarsely for the row to keep its sum.
        scale = where(total > 0.0, weights / total, 0.0)
        ending = lengths == t + 1
        for i in range(n_states):
            posterior = load(posteriors, (row, i)) * scale
            store(posteriors, (row, i), where(ending, load(final, i), posterior))
