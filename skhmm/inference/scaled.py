"""Forward and backward recursions on scaled probabilities: the fast path.

Each function handles one group of lanes. ``scores`` and ``posteriors`` are a tile's, and the
group starts at their row ``top``. ``predicted`` and ``filtered`` are ``(rows, K, LANES)``, with K
padded to whole blocks; ``t & keep`` picks their row, so ``keep = 1`` makes do with two rows.

``matrices`` is None, which numba compiles away, or has a probability for each of the tile's rows
and each arc, by rank. Those then stand in for the chain's own, and must be at least ``FLOOR``.
"""

import math

import numpy as np

from .._jit import inlined, subroutine
from .._simd import (
    BLOCK,
    Vector,
    any_lane,
    exp_in_range,
    fma,
    lane_max,
    lane_sum,
    load,
    log,
    maximum,
    minimum,
    registers,
    splat,
    split_exponent,
    store,
    where,
)
from .._typing import Array
from .chain import FLOOR, Chain

SAFE = 1e-70
"""Next to a probability this large, whatever was dropped below ``FLOOR`` can't show."""
_LOG_BELOW_FLOOR = -231.0
_FACTORS_AT_ONCE = 4  # SAFE**4 doesn't underflow
_ROWS_IN_CACHE = 32

# The rows of ``notes``, a small working array in which each has a vector a state.
CARRIED, ENTRY, LAST, LAST_PREDICTED, FINAL, WEIGHTS = range(6)
N_NOTES = 6


@inlined
def exp_above_floor(log_value: Vector) -> Vector:
    """``exp``, but what is merely tiny becomes just less than ``FLOOR``, and never 0."""
    return where(log_value > -np.inf, exp_in_range(maximum(log_value, _LOG_BELOW_FLOOR)), 0.0)


@inlined
def shortest_of(lengths: Vector) -> int:
    """Until this row no lane ends, which one comparison shows in place of sixteen."""
    return int(-lane_max(0.0 - lengths))


@inlined
def _propagate(
    chain: Chain, direction: int, source: Array, source_row: int, target: Array, target_row: int
) -> None:
    """``target[j] = sum_i source[i] A[i, j]``, or the same with A transposed."""
    bounds, states, weights = chain.block_bounds, chain.block_source, chain.block_weight
    sums = registers()
    for block in range(bounds.shape[1] - 1):
        for n in range(BLOCK):
            sums[n] = splat(0.0)
        for entry in range(bounds[direction, block], bounds[direction, block + 1]):
            probability = load(source, (source_row, states[entry]))
            for n in range(BLOCK):
                sums[n] = fma(probability, weights[entry, n], sums[n])
        for n in range(BLOCK):
            store(target, (target_row, BLOCK * block + n), sums[n])


@inlined
def _propagate_by_step(
    chain: Chain, matrices: Array, row: int, filtered: Array, before: int, out: Array, now: int
) -> None:
    """``out[j] = sum_i filtered[i] A[row, i, j]``."""
    for j in range(len(chain.log_start)):
        total = splat(0.0)
        for arc in range(chain.arc_bounds[j], chain.arc_bounds[j + 1]):
            probability = load(matrices, (row, chain.arc_score[arc]))
            total = fma(load(filtered, (before, chain.arc_source[arc])), probability, total)
        store(out, (now, j), total)


@inlined
def _smooth_by_step(
    chain: Chain,
    matrices: Array,
    top: int,
    t: int,
    ratios: Array,
    filtered: Array,
    out: Array,
    xi: Array,
) -> None:
    """``out = A[t] @ ratios[t]``; ``xi[t, i, j] = filtered[t - 1, i] A[t, i, j] ratios[t, j]``."""
    for i in range(len(chain.log_start)):
        store(out, (CARRIED, i), 0.0)
    for j in range(len(chain.log_start)):
        for arc in range(chain.arc_bounds[j], chain.arc_bounds[j + 1]):
            i, rank = chain.arc_source[arc], chain.arc_score[arc]
            term = load(matrices, (top + t, rank)) * load(ratios, (t, j))
            store(out, (CARRIED, i), load(out, (CARRIED, i)) + term)
            store(xi, (top + t, rank), load(filtered, (t - 1, i)) * term)


@subroutine
def scaled_forward(
    chain: Chain,
    matrices: Array | None,
    scores: Array,
    scores_are_logs: bool,
    top: int,
    n_rows: int,
    lengths: Vector,
    predicted: Array,
    filtered: Array,
    keep: int,
    gains: Array,
    notes: Array,
    stepwise: bool,
    needs_logs: bool,
) -> tuple[bool, Vector]:
    """Filter from the log distribution ``ENTRY``; return whether that was exact, and log p(x).

    ``predicted[t] = filtered[t - 1] @ A`` and ``filtered[t] = predicted[t] * factor[t]``, where
    ``factor[t] = b[t] / c[t - 1]`` and ``c[t] = sum(filtered[t])``. Dividing a step late lets it
    overlap the product. If the rows are kept, ``factor`` then replaces ``predicted``. If
    ``stepwise``, ``gains[t] = log c[t]``. Each lane's last distribution goes to ``FINAL`` and, if
    it ``needs_logs``, to ``LAST``.

    The guard: after a step that drops a probability, every predicted probability must be so
    large that the loss is below its rounding error. Relative errors never grow in this
    recursion, so every later value is then right too.
    """
    n_states = len(chain.log_start)
    for k in range(n_states):
        store(predicted, (0, k), exp_above_floor(load(notes, (ENTRY, k))))
    needed = shifts = powers = splat(0.0)
    scale = product = splat(1.0)
    shortest, has_dropped = shortest_of(lengths), False
    for t in range(n_rows):
        now, row = t & keep, top + t
        if t:
            if matrices is None:
                _propagate(chain, 0, filtered, (t - 1) & keep, predicted, now)
            else:
                _propagate_by_step(chain, matrices, row, filtered, (t - 1) & keep, predicted, now)
        for k in range(n_states if has_dropped else 0):
            if any_lane((lengths > t) & (load(predicted, (now, k)) < needed)):
                return False, shifts
        any_ends = t + 1 >= shortest and any_lane(lengths == t + 1)
        for k in range(n_states if any_ends else 0):
            _store_where(notes, LAST_PREDICTED, k, lengths == t + 1, load(predicted, (now, k)))

        shift = splat(-np.inf if scores_are_logs else 0.0)
        for k in range(n_states if scores_are_logs else 0):
            shift = maximum(shift, load(scores, (row, k)))
        total, least = splat(0.0), splat(1.0)
        for k in range(n_states):
            likelihood = load(scores, (row, k))
            factor = scale * (
                exp_above_floor(likelihood - shift) if scores_are_logs else likelihood
            )
            joint = load(predicted, (now, k)) * factor
            store(filtered, (now, k), joint)
            if keep < 0:
                store(predicted, (now, k), factor)
            total += joint
            least = minimum(least, joint)
        needed, has_dropped = splat(SAFE if chain.drops_arcs else 0.0), chain.drops_arcs
        if any_lane(least < SAFE):
            if any_lane((lengths > t) & (total < SAFE)):
                return False, shifts
            needed = _drop_tiny(scores, row, predicted, filtered, now, n_states, needed)
            has_dropped = any_lane(needed > 0.0)

        reciprocal = 1.0 / maximum(total, SAFE)
        for k in range(n_states if any_ends else 0):
            ending = lengths == t + 1
            _store_where(notes, FINAL, k, ending, load(filtered, (now, k)) * reciprocal)
            if needs_logs:
                # Taken afresh, as an end or a later piece may need a state that was just dropped.
                share = load(notes, (LAST_PREDICTED, k)) * scale if t else splat(1.0)
                value = log(share * reciprocal) + (splat(0.0) if t else load(notes, (ENTRY, k)))
                score = load(scores, (row, k))
                value += score - shift if scores_are_logs else log(score)
                _store_where(notes, LAST, k, ending, value)
        scale = reciprocal

        if t >= shortest:
            shift, total = where(lengths > t, shift, 0.0), where(lengths > t, total, 1.0)
        if stepwise:
            store(gains, (row, 0), shift + log(total))
        shifts += shift
        product *= total
        if t % _FACTORS_AT_ONCE == _FACTORS_AT_ONCE - 1:
            product, power = split_exponent(product)
            powers += power
    return True, shifts + fma(powers, math.log(2.0), log(product))


@inlined
def _store_where(table: Array, row: int, state: int, lanes: Vector, value: Vector) -> None:
    store(table, (row, state), where(lanes, value, load(table, (row, state))))


@inlined
def _drop_tiny(
    scores: Array,
    row: int,
    factors: Array,
    filtered: Array,
    now: int,
    n_states: int,
    needed: Vector,
) -> Vector:
    """Set what is below ``FLOOR`` to 0, and return ``SAFE`` in the lanes that lose by that."""
    for k in range(n_states):
        joint, score = load(filtered, (now, k)), load(scores, (row, k))
        store(filtered, (now, k), where(joint < FLOOR, 0.0, joint))
        store(factors, (now, k), where(joint < FLOOR, 0.0, load(factors, (now, k))))
        # A tiny likelihood may have made the product underflow all the way.
        size = where(score > 0.0, where(score < FLOOR, maximum(joint, score), joint), joint)
        needed = where(size > 0.0, where(size < FLOOR, SAFE, needed), needed)
    return needed


@subroutine
def scaled_backward(
    chain: Chain,
    matrices: Array | None,
    xi: Array | None,
    top: int,
    n_rows: int,
    lengths: Vector,
    factors: Array,
    filtered: Array,
    posteriors: Array,
    notes: Array,
) -> None:
    """Smooth back from each lane's ``FINAL`` posterior. No emission is needed again.

    With ``beta[t] = A @ ratio[t + 1]``, the posterior is ``filtered[t] * beta[t]``. Its ratio to
    the predicted probability is ``factors[t] * beta[t]``, which replaces ``factors[t]``. With
    ``matrices``, ``xi`` gets the posterior of each move into each row but the first.
    """
    n_states, shortest = len(chain.log_start), shortest_of(lengths)
    for k in range(n_states):
        store(notes, (CARRIED, k), 0.0)
    for t in range(n_rows - 1, -1, -1):
        if t + 1 < n_rows:
            if matrices is None:
                _propagate(chain, 1, factors, t + 1, notes, CARRIED)
            else:
                _smooth_by_step(chain, matrices, top, t + 1, factors, filtered, notes, xi)
        for k in range(n_states):
            beta = load(notes, (CARRIED, k))
            store(posteriors, (top + t, k), load(filtered, (t, k)) * beta)
            store(factors, (t, k), load(factors, (t, k)) * beta)
        for k in range(n_states if t + 1 >= shortest and any_lane(lengths == t + 1) else 0):
            ending, final = lengths == t + 1, load(notes, (FINAL, k))
            ratio = final / maximum(load(notes, (LAST_PREDICTED, k)), FLOOR * FLOOR)
            _store_where(posteriors, top + t, k, ending, final)
            _store_where(factors, t, k, ending, ratio)


@subroutine
def count_scaled_moves(
    chain: Chain, n_rows: int, ratios: Array, filtered: Array, moves: Array
) -> None:
    """``moves[i, j] += A[i, j] sum_t filtered[t - 1, i] ratios[t, j]``, as a matrix product."""
    bounds, sums = chain.block_bounds, registers()
    for low in range(1, n_rows, _ROWS_IN_CACHE):
        high = min(low + _ROWS_IN_CACHE, n_rows)
        for block in range(bounds.shape[1] - 1):
            for entry in range(bounds[0, block], bounds[0, block + 1]):
                source = chain.block_source[entry]
                for n in range(BLOCK):
                    sums[n] = splat(0.0)
                for t in range(low, high):
                    probability = load(filtered, (t - 1, source))
                    for n in range(BLOCK):
                        sums[n] = fma(probability, load(ratios, (t, BLOCK * block + n)), sums[n])
                for n in range(BLOCK):
                    if chain.block_weight[entry, n] > 0:
                        moves[source, BLOCK * block + n] += chain.block_weight[entry, n] * lane_sum(
                            sums[n]
                        )


@subroutine
def count_moves_by_step(chain: Chain, top: int, n_rows: int, xi: Array, moves: Array) -> None:
    """``moves[i, j] += sum_t xi[t, i, j]``."""
    for j in range(len(chain.log_start)):
        for arc in range(chain.arc_bounds[j], chain.arc_bounds[j + 1]):
            total = splat(0.0)
            for row in range(top + 1, top + n_rows):
                total += load(xi, (row, chain.arc_score[arc]))
            moves[chain.arc_source[arc], j] += lane_sum(total)
