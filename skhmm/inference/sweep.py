"""The kernel that takes one tile through the recursions that a task needs."""

from typing import NamedTuple

import numpy as np

from .._jit import kernel, subroutine
from .._simd import LANES, Vector, any_lane, exp, lane_sum, load, log, splat, store, where
from .._typing import Array
from .backtrace import count_paths, trace_back
from .chain import Chain
from .lanes import AFTER, BEFORE, PIECE, ROWS
from .logspace import log_backward, log_forward, normalise
from .scaled import count_moves_by_step, count_scaled_moves, scaled_backward, scaled_forward


class Task(NamedTuple):
    """What a sweep computes besides each piece's log-likelihood."""

    best_only: bool = False
    """Maximise over paths, where the default is to sum."""
    stepwise: bool = False
    """Make ``gains`` the log-likelihood of each step given the earlier ones."""
    filtering: bool = False
    """Put the forward table in ``states``. Needs ``stepwise``."""
    as_logs: bool = False
    """Give that table as logs, which keep even the smallest entry."""
    predicting: bool = False
    """Give that table before each step is seen. Needs ``as_logs``."""
    backward: bool = False
    """Put the posteriors in ``states``, or the best paths in ``paths``."""
    counting: bool = False
    """Add the expected starts, moves and ends to ``Counts``. Needs ``backward``."""


class Seams(NamedTuple):
    """What pieces of one sequence tell each other about the step they share; ``(seams, K)``."""

    entry: Array
    """Read: the log filtered distribution."""
    exit: Array
    """Read: the posterior."""
    reached: Array
    """Written: the log filtered distribution, as the earlier piece finds it."""
    smoothed: Array
    """Written: the posterior, as the later piece finds it."""


class Counts(NamedTuple):
    starts: Array
    moves: Array
    ends: Array


class Tile(NamedTuple):
    """A tile's arrays, in lane order."""

    groups: Array
    observed: list[Array]
    scores: Array
    """Emission likelihoods or their logs; afterwards, the posterior of whatever emits."""
    states: Array
    """One result for each state. Unless arcs emit, this is ``scores`` itself."""
    gains: Array
    paths: Array


# Rows of the small ``notes`` array, each with one vector a state.
_CARRIED, _ENTRY, _LAST, _FINAL, _WEIGHTS = range(5)
N_NOTES = 5


@subroutine
def _read_seams(table: Array, groups: Array, group: int, side: int, out: Array) -> None:
    if any_lane(load(groups, (group, side)) >= 0):
        for lane in range(LANES):
            seam = groups[group, side, lane]
            for k in range(table.shape[1] if seam >= 0 else 0):
                out[k, lane] = table[seam, k]


@subroutine
def _write_seams(values: Array, groups: Array, group: int, side: int, table: Array) -> None:
    if any_lane(load(groups, (group, side)) >= 0):
        for lane in range(LANES):
            seam = groups[group, side, lane]
            for k in range(table.shape[1] if seam >= 0 else 0):
                table[seam, k] = values[k, lane]


@subroutine
def _best_state(table: Array, n_states: int) -> Vector:
    best, state = splat(-np.inf), splat(0.0)
    for k in range(n_states):
        is_better = load(table, k) > best
        best = where(is_better, load(table, k), best)
        state = where(is_better, k, state)
    return state


@kernel
def sweep(
    chain: Chain,
    matrices: Array | None,
    xi: Array | None,
    task: Task,
    seams: Seams,
    counts: Counts,
    groups: Array,
    piece_weights: Array,
    scores: Array,
    scores_are_logs: bool,
    states: Array,
    gains: Array,
    paths: Array,
    predicted: Array,
    filtered: Array,
    notes: Array,
    totals: Array,
) -> None:
    """Run each group scaled where that is provably exact, and in log space otherwise.

    ``totals`` gets each piece's log-likelihood, or the log probability of its best path. With
    ``matrices``, counting puts each move's posterior in ``xi``. Log space first keeps logs there.
    """
    n_states = len(chain.log_start)
    carried, entry, last, final = notes[_CARRIED], notes[_ENTRY], notes[_LAST], notes[_FINAL]
    lane_weights = notes[_WEIGHTS, 0]
    keep = -1 if task.filtering or (task.backward and not task.best_only) else 1
    may_scale = not (task.best_only or task.as_logs or chain.emits_on_arcs)
    top = np.int64(0)  # as a literal, each constant would compile its callees once more
    for group in range(len(groups)):
        n_rows = groups[group, ROWS, 0]
        lengths = load(groups, (group, ROWS))
        is_start = load(groups, (group, BEFORE)) < 0
        is_end = load(groups, (group, AFTER)) < 0
        for k in range(n_states):
            store(entry, k, chain.log_start[k])
            store(last, k, 0.0)
        _read_seams(seams.entry, groups, group, np.int64(BEFORE), entry)

        is_scaled, total = False, splat(0.0)
        if may_scale:
            is_scaled, total = scaled_forward(
                chain, matrices, scores, scores_are_logs, top, n_rows, lengths, entry,
                predicted, filtered, keep, gains, last, task.stepwise,
            )  # fmt: skip
        if not is_scaled:
            for row in range(top, top if scores_are_logs else top + n_rows):
                for k in range(scores.shape[1]):
                    store(scores, (row, k), log(load(scores, (row, k))))
            if matrices is not None:
                for row in range(top, top + n_rows):
                    for k in range(matrices.shape[1]):
                        store(xi, (row, k), log(load(matrices, (row, k))))
            total = log_forward(
                chain, xi, scores, top, n_rows, lengths, entry,
                predicted, filtered, keep, gains, last, states,
                task.best_only, task.stepwise, is_start,
            )  # fmt: skip

        total += normalise(notes, np.int64(_LAST), n_states, task.best_only)
        _write_seams(last, groups, group, np.int64(AFTER), seams.reached)
        for k in range(n_states):
            store(last, k, load(last, k) + where(is_end, chain.log_end[k], 0.0))
        total += normalise(notes, np.int64(_LAST), n_states, task.best_only)
        store(carried, 0, total)
        for lane in range(LANES):
            if groups[group, ROWS, lane]:
                totals[groups[group, PIECE, lane]] = carried[0, lane]

        for t in range(n_rows if task.filtering else 0):
            mass = splat(0.0)
            for k in range(n_states):
                mass += load(filtered, (t, k))
            for k in range(n_states):
                value = load(filtered, (t, k))
                if task.predicting:
                    value = load(predicted, (t, k)) if t else load(entry, k)
                if not task.as_logs:
                    value = value / mass if is_scaled else exp(value)
                store(states, (top + t, k), value)

        if task.backward:
            for lane in range(LANES):
                weight = piece_weights[groups[group, PIECE, lane]] if task.counting else 1.0
                lane_weights[lane] = weight if groups[group, ROWS, lane] else 0.0
            weights = load(notes, (_WEIGHTS, 0))
            for k in range(n_states):
                store(final, k, load(last, k) if task.best_only else exp(load(last, k)))
            _read_seams(seams.exit, groups, group, np.int64(AFTER), final)
            if task.best_only:
                last_state = _best_state(final, n_states)
                store(carried, 0, last_state)
                trace_back(chain, top, groups, group, carried, states, paths)
                for k in range(n_states):
                    store(final, k, where(last_state == k, weights, 0.0))
                    store(entry, k, where(load(paths, (top, 0)) == k, 1.0, 0.0))
                if task.counting:
                    count_paths(
                        chain, top, groups, group, weights, lane_weights, paths, states,
                        scores if xi is None else xi, chain.emits_on_arcs or xi is not None,
                        counts.moves,
                    )  # fmt: skip
            else:
                for k in range(n_states):
                    store(final, k, load(final, k) * weights)
                if is_scaled:
                    scaled_backward(
                        chain, matrices, xi, top, n_rows, lengths, final,
                        predicted, filtered, states, notes,
                    )  # fmt: skip
                    if task.counting:
                        if xi is None:
                            count_scaled_moves(chain, n_rows, predicted, filtered, counts.moves)
                        else:
                            count_moves_by_step(chain, top, n_rows, xi, counts.moves)
                else:
                    log_backward(
                        chain, xi, scores, top, n_rows, lengths, weights, final,
                        predicted, filtered, states, counts.moves, task.counting,
                    )  # fmt: skip
                for k in range(n_states):
                    store(entry, k, load(states, (top, k)) / weights)
            if xi is not None:
                for k in range(xi.shape[1]):
                    store(xi, (top, k), 0.0)  # no move leads into a piece's first row
            _write_seams(entry, groups, group, np.int64(BEFORE), seams.smoothed)
            for k in range(n_states if task.counting else 0):
                counts.starts[k] += lane_sum(where(is_start, load(states, (top, k)), 0.0))
                counts.ends[k] += lane_sum(where(is_end, load(final, k), 0.0))
        top += n_rows
