"""The kernels that take one tile through the recursions that a task needs.

They are apart so that a first call compiles only what it uses: most never need log space.
"""

from typing import NamedTuple

import numpy as np

from .._jit import lean_kernel, subroutine
from .._simd import Vector, any_lane, exp, lane_sum, load, log, splat, store, where
from .._typing import Array
from .backtrace import count_paths, trace_back
from .chain import Chain
from .dense_viterbi import dense_forward, dense_trace_back
from .lanes import AFTER, BEFORE, PIECE, ROWS
from .logspace import log_backward, log_forward, normalise
from .scaled import (
    CARRIED,
    ENTRY,
    FINAL,
    LAST,
    WEIGHTS,
    count_moves_by_step,
    count_scaled_moves,
    scaled_backward,
    scaled_forward,
)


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


class Work(NamedTuple):
    """Working arrays, which a group uses from their first row."""

    predicted: Array
    filtered: Array
    notes: Array


@subroutine
def _copy_seams(table: Array, seams: Array, values: Array, is_reading: bool) -> None:
    """Copy between each lane's column of ``values`` and its seam's row of ``table``."""
    for lane in range(len(seams)):
        for k in range(table.shape[1] if seams[lane] >= 0 else 0):
            if is_reading:
                values[k, lane] = table[seams[lane], k]
            else:
                table[seams[lane], k] = values[k, lane]


@subroutine
def _enter(chain: Chain, seams: Seams, group: Array, notes: Array) -> None:
    for k in range(len(chain.log_start)):
        store(notes, (ENTRY, k), chain.log_start[k])
        store(notes, (LAST, k), 0.0)
        store(notes, (FINAL, k), 0.0)
    _copy_seams(seams.entry, group[BEFORE], notes[ENTRY], np.bool_(True))


@subroutine
def _leave(chain: Chain, seams: Seams, group: Array, notes: Array, best_only: bool) -> Vector:
    """Pass ``LAST`` to the next pieces or add the end to it, and set ``FINAL``. Return the gain."""
    n_states, row = len(chain.log_start), np.int64(LAST)
    gain = normalise(notes, row, n_states, best_only)
    _copy_seams(seams.reached, group[AFTER], notes[LAST], np.bool_(False))
    for k in range(n_states):
        end = where(load(group, AFTER) < 0, chain.log_end[k], 0.0)
        store(notes, (LAST, k), load(notes, (LAST, k)) + end)
    gain += normalise(notes, row, n_states, best_only)
    for k in range(n_states):
        store(
            notes, (FINAL, k), load(notes, (LAST, k)) if best_only else exp(load(notes, (LAST, k)))
        )
    return gain


@subroutine
def _turn(
    task: Task,
    seams: Seams,
    group: Array,
    total: Vector,
    totals: Array,
    weights: Array,
    notes: Array,
) -> Vector:
    """Record each piece's total, make ready for the way back, and return the lanes' weights."""
    store(notes, (CARRIED, 0), total)
    for lane in range(group.shape[1]):
        notes[WEIGHTS, 0, lane] = 0.0
        if group[ROWS, lane]:
            totals[group[PIECE, lane]] = notes[CARRIED, 0, lane]
            notes[WEIGHTS, 0, lane] = weights[group[PIECE, lane]] if task.counting else 1.0
    _copy_seams(seams.exit, group[AFTER], notes[FINAL], np.bool_(True))
    for k in range(0 if task.best_only else seams.exit.shape[1]):
        store(notes, (FINAL, k), load(notes, (FINAL, k)) * load(notes, (WEIGHTS, 0)))
    return load(notes, (WEIGHTS, 0))


@subroutine
def _finish(
    task: Task,
    seams: Seams,
    counts: Counts,
    group: Array,
    first: Array,
    xi: Array | None,
    top: int,
    notes: Array,
) -> None:
    """Hand the weighted posterior of the ``first`` row to the earlier pieces, or count it."""
    n_states = seams.exit.shape[1]
    for k in range(n_states if task.counting else 0):
        counts.starts[k] += lane_sum(where(load(group, BEFORE) < 0, load(first, k), 0.0))
        counts.ends[k] += lane_sum(where(load(group, AFTER) < 0, load(notes, (FINAL, k)), 0.0))
    if any_lane(load(group, BEFORE) >= 0):
        for k in range(n_states):
            store(notes, (CARRIED, k), load(first, k) / load(notes, (WEIGHTS, 0)))
        _copy_seams(seams.smoothed, group[BEFORE], notes[CARRIED], np.bool_(False))
    if xi is not None:
        for k in range(xi.shape[1]):
            store(xi, (top, k), 0.0)  # no move leads into a piece's first row


@lean_kernel
def scaled_sweep(
    chain: Chain,
    matrices: Array | None,
    xi: Array | None,
    task: Task,
    seams: Seams,
    counts: Counts,
    groups: Array,
    weights: Array,
    scores: Array,
    scores_are_logs: bool,
    gains: Array,
    work: Work,
    totals: Array,
    is_done: Array,
) -> int:
    """Run the groups for which scaling is provably exact, mark them, and return their number.

    ``totals`` gets each piece's log-likelihood, and the states' results replace ``scores``. With
    ``matrices``, counting puts each move's posterior in ``xi``.
    """
    (predicted, filtered, notes), n_states = work, len(chain.log_start)
    keep, n_done = -1 if task.filtering or task.backward else 1, 0
    top = np.int64(0)  # as a literal, each constant would compile its callees once more
    for number in range(len(groups)):
        group, n_rows = groups[number], groups[number, ROWS, 0]
        lengths, needs_logs = load(group, ROWS), chain.has_end or any_lane(load(group, AFTER) >= 0)
        _enter(chain, seams, group, notes)
        is_done[number], total = scaled_forward(
            chain, matrices, scores, scores_are_logs, top, n_rows, lengths,
            predicted, filtered, keep, gains, notes, task.stepwise, needs_logs,
        )  # fmt: skip
        if is_done[number]:
            n_done += 1
            if needs_logs:
                total += _leave(chain, seams, group, notes, task.best_only)
            _turn(task, seams, group, total, totals, weights, notes)
            for t in range(n_rows if task.filtering else 0):
                mass = splat(0.0)
                for k in range(n_states):
                    mass += load(filtered, (t, k))
                for k in range(n_states):
                    store(scores, (top + t, k), load(filtered, (t, k)) / mass)
            if task.backward:
                scaled_backward(
                    chain, matrices, xi, top, n_rows, lengths, predicted, filtered, scores, notes
                )
                if task.counting:
                    if xi is None:
                        count_scaled_moves(chain, n_rows, predicted, filtered, counts.moves)
                    else:
                        count_moves_by_step(chain, top, n_rows, xi, counts.moves)
                _finish(task, seams, counts, group, scores[top], xi, top, notes)
        top += n_rows
    return n_done


@subroutine
def _best_last_state(notes: Array, n_states: int) -> Vector:
    best, state = splat(-np.inf), splat(0.0)
    for k in range(n_states):
        is_better = load(notes, (FINAL, k)) > best
        best = where(is_better, load(notes, (FINAL, k)), best)
        state = where(is_better, k, state)
    return state


@subroutine
def _mark(notes: Array, row: int, n_states: int, state: Vector) -> None:
    """Write a posterior that is certain of each lane's state."""
    for k in range(n_states):
        store(notes, (row, k), where(state == k, load(notes, (WEIGHTS, 0)), 0.0))


@lean_kernel
def dense_sweep(
    chain: Chain,
    log_weights: Array,
    task: Task,
    seams: Seams,
    counts: Counts,
    groups: Array,
    scores: Array,
    paths: Array,
    into_state: Array,
    notes: Array,
    totals: Array,
) -> None:
    """Find the best paths, and their log probabilities, where every move is allowed."""
    n_states, top = len(chain.log_start), np.int64(0)
    for number in range(len(groups)):
        group, n_rows = groups[number], groups[number, ROWS, 0]
        lengths = load(group, ROWS)
        _enter(chain, seams, group, notes)
        total = dense_forward(log_weights, scores, top, n_rows, lengths, notes)
        total += _leave(chain, seams, group, notes, task.best_only)
        _turn(task, seams, group, total, totals, totals, notes)
        if task.backward:
            last = _best_last_state(notes, n_states)
            dense_trace_back(log_weights, scores, top, n_rows, lengths, last, paths, into_state)
            _mark(notes, np.int64(ENTRY), n_states, load(paths, (top, 0)))
            _finish(task, seams, counts, group, notes[ENTRY], None, top, notes)
        top += n_rows


@lean_kernel
def log_sweep(
    chain: Chain,
    matrices: Array | None,
    xi: Array | None,
    task: Task,
    seams: Seams,
    counts: Counts,
    groups: Array,
    weights: Array,
    scores: Array,
    scores_are_logs: bool,
    states: Array,
    gains: Array,
    paths: Array,
    work: Work,
    totals: Array,
    is_done: Array,
) -> None:
    """Run the groups that are not done, for any task and any chain.

    Until it gets the moves' posteriors, ``xi`` holds the logs of ``matrices``.
    """
    (predicted, filtered, notes), n_states, top = work, len(chain.log_start), np.int64(0)
    keep = -1 if task.filtering or (task.backward and not task.best_only) else 1
    for number in range(len(groups)):
        group, n_rows = groups[number], groups[number, ROWS, 0]
        if is_done[number]:
            top += n_rows
            continue
        for row in range(top, top + n_rows):
            for k in range(0 if scores_are_logs else scores.shape[1]):
                store(scores, (row, k), log(load(scores, (row, k))))
            if matrices is not None:
                for k in range(matrices.shape[1]):
                    store(xi, (row, k), log(load(matrices, (row, k))))
        lengths = load(group, ROWS)
        _enter(chain, seams, group, notes)
        total = log_forward(
            chain, xi, scores, top, n_rows, lengths, notes[ENTRY], predicted, filtered, keep,
            gains, notes[LAST], states, task.best_only, task.stepwise, load(group, BEFORE) < 0,
        )  # fmt: skip
        total += _leave(chain, seams, group, notes, task.best_only)
        lane_weights = _turn(task, seams, group, total, totals, weights, notes)
        for t in range(n_rows if task.filtering else 0):
            for k in range(n_states):
                value = load(filtered, (t, k))
                if task.predicting:
                    value = load(predicted, (t, k)) if t else load(notes, (ENTRY, k))
                store(states, (top + t, k), value if task.as_logs else exp(value))
        if task.backward and task.best_only:
            last_state = _best_last_state(notes, n_states)
            store(notes, (CARRIED, 0), last_state)
            trace_back(chain, top, group, notes[CARRIED], states, paths)
            _mark(notes, np.int64(FINAL), n_states, last_state)
            _mark(notes, np.int64(ENTRY), n_states, load(paths, (top, 0)))
            if task.counting:
                count_paths(
                    chain, top, group, notes[WEIGHTS], paths, states,
                    scores if xi is None else xi, chain.emits_on_arcs or xi is not None,
                    counts.moves,
                )  # fmt: skip
            _finish(task, seams, counts, group, notes[ENTRY], xi, top, notes)
        elif task.backward:
            log_backward(
                chain, xi, scores, top, n_rows, lengths, lane_weights, notes[FINAL],
                predicted, filtered, states, counts.moves, task.counting,
            )  # fmt: skip
            _finish(task, seams, counts, group, states[top], xi, top, notes)
        top += n_rows
