"""The recursions of a semi-Markov chain, which sum over where each stay began.

They run in log space, so are exact, on one sequence at a time. A vector holds neighbouring start
times, so a step costs states times the longest stay, and memory is states times steps.

A sequence that continues an earlier one gets ``lead`` extra rows in front, which observe nothing:
one for each time at which its first stay may have begun.
"""

import math
from typing import NamedTuple

import numpy as np

from .._jit import kernel, subroutine
from .._simd import LANES, any_lane, exp, fma, lane_max, lane_sum, load, maximum, splat, store
from .._typing import Array
from .sweep import Task

_NEGLIGIBLE = -45.0  # a term this far below the largest can't show in a sum of 100,000
_LARGEST_OFFSET = 256.0  # beyond it, adding the offset to a window would cost digits
_ROUNDING = 1e-13


class SemiMarkovChain(NamedTuple):
    """Log probabilities. The tables of stays have a row a state, laid out as by ``by_start``."""

    start: Array
    moves: Array
    complete: Array
    """That a stay lasts exactly so long."""
    ongoing: Array
    """That it lasts at least so long."""
    final: Array
    """That it is so long where the sequence stops."""


class StayCounts(NamedTuple):
    starts: Array
    moves: Array
    """``(1, K, K)``, or a matrix for each step. The diagonal counts the steps that stay."""
    stays: Array
    """Stays that another follows, laid out as by ``by_start``."""
    first_stays: Array
    """``(K, longest)``: how long the first stay had lasted before the sequence began."""
    last_stays: Array
    """``(K, longest)``: how long the last one had lasted when it stopped."""


class _Work(NamedTuple):
    """One sequence's tables, each row up to a constant."""

    entries: Array
    """``log p(x[:t], a stay in k begins at t)``."""
    exits: Array
    """``log p(x[:t + 1], a stay in k ends at t)``."""
    scores: Array
    """The log emissions, less that constant."""
    window: Array
    """``window[k, s] + offsets[k]`` is ``entries[s, k]`` plus the scores since."""
    offsets: Array
    by_state: Array
    """Rows for working values."""


def by_start(log_table: Array) -> Array:
    """Reverse a table of stays, so that it lines up with start times, and pad it for vectors."""
    padded = np.full((len(log_table), log_table.shape[1] + 2 * LANES), -np.inf)
    padded[:, LANES:-LANES] = log_table[:, ::-1]
    return padded


@subroutine
def _at_length(table: Array, state: int, length: int) -> float:
    return table[state, max(table.shape[1] - LANES - length, 0)]


@subroutine
def _log_sum(first: Array, second: Array, best_only: bool) -> float:
    """``logsumexp(first + second)``, or the maximum."""
    peak, total = -np.inf, 0.0
    for i in range(len(first)):
        peak = max(peak, first[i] + second[i])
    for i in range(0 if best_only else len(first)):
        gap = first[i] + second[i] - peak
        total += 1.0 if gap == 0 else math.exp(gap) if gap > _NEGLIGIBLE else 0.0
    return peak + math.log(total) if total > 1 else peak


@subroutine
def _over_stays(
    work: _Work,
    table: Array,
    state: int,
    now: int,
    latest: int,
    best_only: bool,
    log_scale: float,
    counts: Array,
) -> float:
    """``logsumexp_s(window[s] + table[now - s + 1])`` over ``s <= latest``, or the maximum.

    Each term, times ``exp(log_scale)``, is added to its length's entry of ``counts``.
    """
    window, longest = work.window, table.shape[1] - 2 * LANES
    first, shift = max(now - longest + 1, 0) // LANES * LANES, LANES + longest - 1 - now
    peaks = splat(-np.inf)
    for s in range(first, latest + 1, LANES):
        peaks = maximum(peaks, load(window, (state, s)) + load(table, (state, s + shift)))
    peak = lane_max(peaks)
    largest = peak + work.offsets[state]
    if best_only or largest == -np.inf:
        return largest
    total, scale = splat(0.0), math.exp(largest + log_scale) if log_scale > -np.inf else 0.0
    for s in range(first, latest + 1, LANES):
        gaps = load(window, (state, s)) + load(table, (state, s + shift)) - peak
        if any_lane(gaps > _NEGLIGIBLE):
            terms = exp(gaps)
            total += terms
            if scale > 1e-200:
                place = state, s + shift
                store(counts, place, fma(terms, scale, load(counts, place)))
    return largest + math.log(lane_sum(total))


@subroutine
def _sum_stays(work: _Work, table: Array, state: int, now: int, best_only: bool) -> float:
    return _over_stays(work, table, state, now, now, best_only, -np.inf, table)


@subroutine
def _clear(work: _Work, n_rows: int) -> None:
    for k in range(len(work.offsets)):
        work.offsets[k] = 0.0
        for s in range(0, n_rows, LANES):
            store(work.window, (k, s), -np.inf)


@subroutine
def _observe(work: _Work, state: int, now: int, longest: int, score: float) -> None:
    """Add a step's score to every stay that is under way."""
    work.offsets[state] += score
    if abs(work.offsets[state]) > _LARGEST_OFFSET:
        for s in range(max(now - longest + 1, 0) // LANES * LANES, now + 1, LANES):
            store(work.window, (state, s), load(work.window, (state, s)) + work.offsets[state])
        work.offsets[state] = 0.0


@subroutine
def _forward(
    chain: SemiMarkovChain,
    into: Array,
    task: Task,
    work: _Work,
    carried: Array,
    states: Array,
    gains: Array,
) -> float:
    """Fill ``work`` from the log emissions in ``states``; return the sum of the rows' constants."""
    n_states, lead, longest = len(into), carried.shape[1], chain.complete.shape[1] - 2 * LANES
    entries, exits, scores, window, offsets, by_state = work
    priors, total = by_state[0], 0.0
    _clear(work, lead + len(states))
    for k in range(n_states if lead else 0):
        for s in range(lead):
            reached = _at_length(chain.ongoing, k, lead - s)
            entry = carried[k, lead - s - 1] - reached if reached > -np.inf else -np.inf
            entries[s, k], window[k, s], scores[s, k] = entry, entry, 0.0
        exits[lead - 1, k] = _sum_stays(work, chain.complete, k, lead - 1, task.best_only)
    for t in range(len(states)):
        now = lead + t
        for k in range(n_states):
            entry = _log_sum(exits[now - 1], into[k], task.best_only) if now else chain.start[k]
            entries[now, k], window[k, now] = entry, entry - offsets[k]
        for k in range(n_states):
            priors[k] = _sum_stays(work, chain.ongoing, k, now, task.best_only or not task.stepwise)
        peak = _log_sum(priors, states[t], np.bool_(True))
        if peak == -np.inf:
            for later in range(t, len(gains)):
                gains[later] = peak
            return peak
        # Centring the score first keeps the other digits next to a huge outlier.
        for k in range(n_states):
            scores[now, k] = states[t, k] - peak
        rest = _log_sum(priors, scores[now], task.best_only) if task.stepwise else 0.0
        total += peak + rest
        gains[t] = peak + rest
        for k in range(n_states):
            scores[now, k] -= rest
            _observe(work, k, now, longest, scores[now, k])
            exits[now, k] = _sum_stays(work, chain.complete, k, now, task.best_only)
            if task.filtering:
                value = priors[k] if task.predicting else priors[k] + scores[now, k]
                states[t, k] = value if task.as_logs else math.exp(value)
    return total


@subroutine
def _backward(
    chain: SemiMarkovChain,
    work: _Work,
    lead: int,
    last: Array,
    total: float,
    weight: float,
    counts: StayCounts,
    posteriors: Array,
) -> None:
    """The same recursion in reverse, where the window holds the stays' possible ends.

    ``begins[k] = log p(x[t:] | a stay in k begins at t)``. A state's posterior is the probability
    of the stays that end at ``t`` or later, less that of those that begin after it.
    """
    (n_steps, n_states), longest = posteriors.shape, chain.complete.shape[1] - 2 * LANES
    entries, exits, scores, window, offsets, by_state = work
    begins, to_the_end, occupancy = by_state[0], by_state[1], by_state[2]
    log_weight = math.log(weight)
    _clear(work, lead + n_steps)
    for k in range(n_states):
        to_the_end[k], occupancy[k] = 0.0, math.exp(last[k] - total)
    for back in range(lead + n_steps):
        t = n_steps - 1 - back
        now, moves = lead + t, counts.moves[max(min(t, len(counts.moves) - 1), 0)]
        for i in range(n_states if 0 < back <= n_steps else 0):
            window[i, back] = _log_sum(chain.moves[i], begins, np.bool_(False)) - offsets[i]
            moves[i, i] += weight * max(occupancy[i], 0.0)
            for j in range(n_states):
                log_move = exits[now, i] + chain.moves[i, j] + begins[j] - total
                move = math.exp(log_move) if log_move > -700 else 0.0
                moves[i, j] += weight * move
                occupancy[i] += move
        if t >= 0:
            mass = 0.0
            for k in range(n_states):
                is_real = occupancy[k] > _ROUNDING and scores[now, k] > -np.inf
                posteriors[t, k] = occupancy[k] if is_real else 0.0
                mass += posteriors[t, k]
            for k in range(n_states):
                posteriors[t, k] *= weight / mass
        for k in range(n_states):
            _observe(work, k, back, longest, scores[now, k])
            to_the_end[k] += scores[now, k]
            before = entries[now, k] - total
            begins[k] = _over_stays(
                work, chain.complete, k, back, min(back, n_steps), np.bool_(False),
                before + log_weight, counts.stays,
            )  # fmt: skip
            if back < longest:
                as_last = to_the_end[k] + _at_length(chain.final, k, back + 1)
                counts.last_stays[k, back] += weight * math.exp(before + as_last)
                begins[k] = np.logaddexp(begins[k], as_last)
            entering = math.exp(before + begins[k])
            occupancy[k] -= entering
            if t < 0:
                counts.first_stays[k, -t - 1] += weight * entering
            elif now == 0:
                counts.starts[k] += weight * entering


@subroutine
def _trace_back(
    chain: SemiMarkovChain,
    into: Array,
    work: _Work,
    lead: int,
    last: Array,
    weight: float,
    counts: StayCounts,
    posteriors: Array,
    path: Array,
) -> None:
    """Find the best path's stays from last to first, and count them as certain."""
    longest, stop, later = chain.complete.shape[1] - 2 * LANES, lead + len(path), -1
    while stop > 0 and stop >= lead:
        state, best = 0, -np.inf
        for k in range(len(last)):
            value = last[k] if later < 0 else work.exits[stop - 1, k] + into[later, k]
            state, best = (k, value) if value > best else (state, best)
        table = chain.final if later < 0 else chain.complete
        length, best, emitted = 1, -np.inf, 0.0
        for tried in range(1, min(longest, stop) + 1):
            emitted += work.scores[stop - tried, state]
            value = work.entries[stop - tried, state] + emitted + _at_length(table, state, tried)
            length, best = (tried, value) if value > best else (length, best)
        first = stop - length
        for now in range(max(first, lead), stop):
            path[now - lead] = state
            for k in range(len(last)):
                posteriors[now - lead, k] = weight if k == state else 0.0
        counts.moves[0, state, state] += weight * (stop - max(first + 1, lead))
        if later < 0:
            counts.last_stays[state, length - 1] += weight
        else:
            counts.moves[0, state, later] += weight
            counts.stays[state, LANES + longest - length] += weight
        if first < lead:
            counts.first_stays[state, lead - first - 1] += weight
        elif first == 0:
            counts.starts[state] += weight
        stop, later = first, state


@kernel
def run_sequences(
    chain: SemiMarkovChain,
    task: Task,
    offsets: Array,
    weights: Array,
    carried: Array,
    counts: StayCounts,
    states: Array,
    gains: Array,
    paths: Array,
    totals: Array,
    tails: Array,
) -> None:
    """Take sequences through a task. Its results replace the log emissions in ``states``.

    ``carried`` and each of ``tails`` are ``(K, longest)``, or have no columns: the log
    distribution of the state and its age before the first step, and after the last.
    """
    n_states, lead, n_rows = len(chain.start), carried.shape[1], 0
    for sequence in range(len(totals)):
        n_rows = max(n_rows, lead + offsets[sequence + 1] - offsets[sequence])
    tables, rows = np.empty((3, n_rows, n_states)), np.zeros((6, n_states))
    window = np.empty((n_states, n_rows + LANES))
    work = _Work(tables[0], tables[1], tables[2], window, rows[5], rows)
    last, zeros, into = rows[3], rows[4], np.empty((n_states, n_states))
    for i in range(n_states):
        for j in range(n_states):
            into[j, i] = chain.moves[i, j]
    for sequence in range(len(totals)):
        steps = slice(offsets[sequence], offsets[sequence + 1])
        now = lead + steps.stop - steps.start - 1
        if now < lead:
            continue
        totals[sequence] = _forward(chain, into, task, work, carried, states[steps], gains[steps])
        total = -np.inf
        if totals[sequence] > -np.inf:
            for k in range(n_states):
                last[k] = _sum_stays(work, chain.final, k, now, task.best_only)
            total = _log_sum(last, zeros, task.best_only)
        totals[sequence] += total
        if total == -np.inf:
            for t in range(steps.start, steps.stop):
                for k in range(n_states):
                    states[t, k] = 0.0
            continue
        for k in range(n_states):
            for age in range(tails.shape[2]):
                begun = window[k, now - age] + work.offsets[k] if age <= now else -np.inf
                tails[sequence, k, age] = begun + _at_length(chain.ongoing, k, age + 1) - total
        weight = weights[sequence] if task.counting else 1.0
        if task.backward and task.best_only:
            _trace_back(chain, into, work, lead, last, weight, counts, states[steps], paths[steps])
        elif task.backward:
            _backward(chain, work, lead, last, total, weight, counts, states[steps])
