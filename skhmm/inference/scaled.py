"""Forward and backward recursions on scaled probabilities: the fast path.

Each function handles one group of lanes. ``scores`` and ``posteriors`` are a tile's, and the
group starts at their row ``top``. ``predicted`` and ``filtered`` are ``(rows, K, LANES)``, with K
padded to whole blocks; ``t & keep`` picks their row, so ``keep = 1`` makes do with two rows.

``matrices`` is None, which numba compiles away, or has a probability for each of the tile's rows
and each arc, by rank. Those then stand in for the chain's own, and must be at least ``FLOOR``.
"""

import numpy as np

from .._jit import inlined, subroutine
from .._simd import (
    Vector,
    any_lane,
    exp,
    fma,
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
from .chain import BLOCK, FLOOR, Chain

SAFE = 1e-70
"""Next to a probability this large, whatever was dropped below ``FLOOR`` can't show."""
_LOG_BELOW_FLOOR = -231.0
_FACTORS_A_LOG = 4  # SAFE**4 doesn't underflow
_ROWS_IN_CACHE = 32


@inlined
def _propagate(
    chain: Chain, direction: int, source: Array, source_row: int, target: Array, target_row: int
) -> None:
    """``target[j] = sum_i source[i] A[i, j]``, or the same with A transposed."""
    bounds, states, weights = chain.block_bounds, chain.block_source, chain.block_weight
    for block in range(bounds.shape[1] - 1):
        sum0 = sum1 = sum2 = sum3 = splat(0.0)
        for entry in range(bounds[direction, block], bounds[direction, block + 1]):
            probability = load(source, (source_row, states[entry]))
            sum0 = fma(probability, weights[entry, 0], sum0)
            sum1 = fma(probability, weights[entry, 1], sum1)
            sum2 = fma(probability, weights[entry, 2], sum2)
            sum3 = fma(probability, weights[entry, 3], sum3)
        store(target, (target_row, BLOCK * block), sum0)
        store(target, (target_row, BLOCK * block + 1), sum1)
        store(target, (target_row, BLOCK * block + 2), sum2)
        store(target, (target_row, BLOCK * block + 3), sum3)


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
        store(out, (0, i), 0.0)
    for j in range(len(chain.log_start)):
        for arc in range(chain.arc_bounds[j], chain.arc_bounds[j + 1]):
            i, rank = chain.arc_source[arc], chain.arc_score[arc]
            term = load(matrices, (top + t, rank)) * load(ratios, (t, j))
            store(out, (0, i), load(out, (0, i)) + term)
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
    entry: Array,
    predicted: Array,
    filtered: Array,
    keep: int,
    gains: Array,
    last: Array,
    stepwise: bool,
) -> tuple[bool, Vector]:
    """Filter from the log distribution ``entry``; return whether that was exact, and log p(x).

    ``predicted[t] = filtered[t - 1] @ A`` and ``filtered[t] = predicted[t] * b[t] / c[t - 1]``,
    where ``c[t] = sum(filtered[t])``. Dividing a step late lets it overlap the product. If
    ``stepwise``, ``gains[t] = log c[t]``. ``last`` gets each lane's last log distribution.

    The guard: after a step that drops a probability, every predicted probability must be so
    large that the loss is below its rounding error. Relative errors never grow in this
    recursion, so every later value is then right too.
    """
    n_states = len(chain.log_start)
    for k in range(n_states):
        log_entry = load(entry, k)
        possible = exp(maximum(log_entry, _LOG_BELOW_FLOOR))
        store(predicted, (0, k), where(log_entry > -np.inf, possible, 0.0))
    needed = log_likelihood = splat(0.0)
    scale = product = splat(1.0)
    for t in range(n_rows):
        now = t & keep
        if t:
            if matrices is None:
                _propagate(chain, 0, filtered, (t - 1) & keep, predicted, now)
            else:
                _propagate_by_step(
                    chain, matrices, top + t, filtered, (t - 1) & keep, predicted, now
                )
        shift = splat(0.0)
        if scores_are_logs:
            shift = splat(-np.inf)
            for k in range(n_states):
                shift = maximum(shift, load(scores, (top + t, k)))
        total = splat(0.0)
        least_predicted = splat(1.0)
        least_possible = splat(0.0 if chain.drops_arcs else 1.0)
        for k in range(n_states):
            prior = load(predicted, (now, k)) * scale
            likelihood = load(scores, (top + t, k))
            if scores_are_logs:
                possible = exp(maximum(likelihood - shift, _LOG_BELOW_FLOOR))
                likelihood = where(likelihood > -np.inf, possible, 0.0)
            joint = prior * likelihood
            is_possible = minimum(prior, likelihood) > 0.0
            least_predicted = minimum(least_predicted, prior)
            least_possible = where(is_possible, minimum(least_possible, joint), least_possible)
            joint = where(joint >= FLOOR, joint, 0.0)
            store(filtered, (now, k), joint)
            total += joint
        is_active = lengths > t
        if any_lane(is_active & ((total < SAFE) | (least_predicted < needed))):
            return False, log_likelihood

        ending = lengths == t + 1
        if any_lane(ending):
            # Taken afresh, as an end or a later piece may need a state that was just dropped.
            for k in range(n_states):
                share = load(predicted, (now, k)) * scale / total
                value = log(share) if t else load(entry, k) - log(total)
                score = load(scores, (top + t, k))
                value += score - shift if scores_are_logs else log(score)
                store(last, k, where(ending, value, load(last, k)))
        scale = 1.0 / maximum(total, SAFE)
        needed = where(least_possible < FLOOR, SAFE * scale, 0.0)

        product *= where(is_active, total, 1.0)
        gain = where(is_active, shift, 0.0)
        if stepwise or t % _FACTORS_A_LOG == _FACTORS_A_LOG - 1 or t == n_rows - 1:
            gain += log(product)
            product = splat(1.0)
        if stepwise:
            store(gains, (top + t, 0), gain)
        log_likelihood += gain
    return True, log_likelihood


@subroutine
def scaled_backward(
    chain: Chain,
    matrices: Array | None,
    xi: Array | None,
    top: int,
    n_rows: int,
    lengths: Vector,
    final: Array,
    predicted: Array,
    filtered: Array,
    posteriors: Array,
    carried: Array,
) -> None:
    """Smooth back from each lane's ``final`` posterior. No emission is needed again.

    ``ratio[t] = posteriors[t] / predicted[t]`` replaces ``predicted[t]``, and
    ``posteriors[t] = filtered[t] * (A @ ratio[t + 1])``. With ``matrices``, ``xi`` gets the
    posterior of each move into each row but the first.
    """
    n_states = len(chain.log_start)
    for k in range(n_states):
        store(carried, (0, k), 0.0)
    for t in range(n_rows - 1, -1, -1):
        if t + 1 < n_rows:
            if matrices is None:
                _propagate(chain, 1, predicted, t + 1, carried, 0)
            else:
                _smooth_by_step(chain, matrices, top, t + 1, predicted, filtered, carried, xi)
        ending = lengths == t + 1
        for k in range(n_states):
            posterior = load(filtered, (t, k)) * load(carried, (0, k))
            posterior = where(ending, load(final, k), posterior)
            store(posteriors, (top + t, k), posterior)
            store(predicted, (t, k), posterior / maximum(load(predicted, (t, k)), FLOOR * FLOOR))


@subroutine
def count_scaled_moves(
    chain: Chain, n_rows: int, ratios: Array, filtered: Array, moves: Array
) -> None:
    """``moves[i, j] += A[i, j] sum_t filtered[t - 1, i] ratios[t, j]``, as a matrix product."""
    bounds, weights = chain.block_bounds, chain.block_weight
    for low in range(1, n_rows, _ROWS_IN_CACHE):
        high = min(low + _ROWS_IN_CACHE, n_rows)
        for block in range(bounds.shape[1] - 1):
            target = BLOCK * block
            for entry in range(bounds[0, block], bounds[0, block + 1]):
                source = chain.block_source[entry]
                sum0 = sum1 = sum2 = sum3 = splat(0.0)
                for t in range(low, high):
                    probability = load(filtered, (t - 1, source))
                    sum0 = fma(probability, load(ratios, (t, target)), sum0)
                    sum1 = fma(probability, load(ratios, (t, target + 1)), sum1)
                    sum2 = fma(probability, load(ratios, (t, target + 2)), sum2)
                    sum3 = fma(probability, load(ratios, (t, target + 3)), sum3)
                sums = (lane_sum(sum0), lane_sum(sum1), lane_sum(sum2), lane_sum(sum3))
                for offset in range(BLOCK):
                    if weights[entry, offset] > 0:
                        moves[source, target + offset] += weights[entry, offset] * sums[offset]


@subroutine
def count_moves_by_step(chain: Chain, top: int, n_rows: int, xi: Array, moves: Array) -> None:
    """``moves[i, j] += sum_t xi[t, i, j]``."""
    for j in range(len(chain.log_start)):
        for arc in range(chain.arc_bounds[j], chain.arc_bounds[j + 1]):
            total = splat(0.0)
            for row in range(top + 1, top + n_rows):
                total += load(xi, (row, chain.arc_score[arc]))
            moves[chain.arc_source[arc], j] += lane_sum(total)
