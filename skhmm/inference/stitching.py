"""Three exact ways to run the pieces of long sequences, cheapest first.

*Guessing* runs all pieces side by side from guesses at their seams, and checks the guesses.
*Bridging* runs each piece from every state, which gives the seams of a chain that never
forgets, at K times the work. Running the pieces *in turn* leaves most lanes idle.
"""

from typing import TYPE_CHECKING

import numpy as np

from .._jit import kernel, subroutine
from .._typing import Array
from .lanes import NO_SEAM, Pieces
from .sweep import Seams, Task

if TYPE_CHECKING:
    from .runner import Collector, Runner

_SEAM_TOLERANCE = 1e-11
_MOST_ATTEMPTS = 4
_LARGEST_BRIDGE = 1e6
"""A piece whose log-likelihood is larger, from an outlier, rounds too coarsely to bridge."""


def stitch(
    runner: "Runner", task: Task, seams: Seams, collector: "Collector", totals: Array
) -> None:
    """Run the task on a layout with cuts, filling in ``totals`` and the seams."""
    chain, layout = runner.chain, runner.layout
    bridging = 1 + chain.n_states * (0.5 if task.backward else 1.0)
    if not chain.never_forgets:
        n_attempts = int(np.clip(min(bridging, layout.sequential_slowdown) // 2, 1, _MOST_ATTEMPTS))
        if _guess(runner, task, seams, collector, totals, n_attempts):
            return
    if bridging < layout.sequential_slowdown and _bridge(runner, task, seams):
        _run_bridged(runner, task, seams, collector, totals)
    else:
        _run_in_turn(runner, task, seams, collector, totals)


def _linked(seams: Seams) -> Seams:
    """Make what one piece writes the very thing that its neighbour reads."""
    return Seams(seams.entry, seams.exit, seams.entry, seams.exit)


def _agree(guessed: Array, found: Array) -> bool:
    lowest = np.finfo(float).min  # so that two impossible states agree
    gaps = np.abs(np.maximum(guessed, lowest) - np.maximum(found, lowest))
    return bool((gaps <= _SEAM_TOLERANCE - 1e-14 * np.maximum(found, -1e20)).all())


def _guess(
    runner: "Runner",
    task: Task,
    seams: Seams,
    collector: "Collector",
    totals: Array,
    n_attempts: int,
) -> bool:
    layout, guess = runner.layout, Task(best_only=task.best_only)
    unused = np.empty(layout.n_cuts)
    runner.sweep(guess, layout.run_ins, _linked(seams), unused)
    if task.backward:
        endless = runner.without_end()
        endless.sweep(guess._replace(backward=True), layout.run_outs, _linked(seams), unused)
    entry, exit, reached, smoothed = (table[: layout.n_cuts] for table in seams)
    for _ in range(n_attempts):
        runner.sweep(task, layout.tiles, seams, totals, collector)
        if _agree(entry, reached) and _agree(exit, smoothed):
            return True
        # Each attempt lengthens the run-in by a whole piece.
        entry[:], exit[:] = reached, smoothed
        collector.restart()
    return False


def _run_in_turn(
    runner: "Runner", task: Task, seams: Seams, collector: "Collector", totals: Array
) -> None:
    stages = runner.layout.sequential_tiles
    if task.backward:
        for tiles in stages[:-1]:
            runner.sweep(Task(best_only=task.best_only), tiles, _linked(seams), totals)
    for tiles in stages[::-1] if task.backward else stages:
        runner.sweep(task, tiles, _linked(seams), totals, collector)
    seams.reached[:] = seams.entry


def _run_bridged(
    runner: "Runner", task: Task, seams: Seams, collector: "Collector", totals: Array
) -> None:
    layout = runner.layout
    if not (task.best_only and task.backward):
        runner.sweep(task, layout.tiles, seams, totals, collector)
        return
    # Where paths tie, a piece could trace back to another state than its neighbour ends in.
    chosen = seams.exit[: layout.n_cuts] > 0
    seams.entry[: layout.n_cuts] = np.where(chosen, 0.0, -np.inf)
    runner.sweep(task, layout.tiles, seams, totals, collector)
    totals[np.flatnonzero(layout.ranks) - 1] += seams.reached[: layout.n_cuts][chosen]


def _bridge(runner: "Runner", task: Task, seams: Seams) -> bool:
    """Set the seams from each piece's ``bridges[i, j] = log p(piece, last j | i before it)``."""
    layout, n_states = runner.layout, runner.chain.n_states
    pieces = layout.pieces
    is_later = layout.ranks > 0
    involved = np.flatnonzero(is_later | np.append(is_later[1:], False))
    copies, states = np.repeat(involved, n_states), np.tile(np.arange(n_states), len(involved))
    # Past the layout's own seams: one that starts in each state, then one after each copy.
    first_own = layout.n_seams + n_states
    before = np.where(is_later[copies], layout.n_seams + states, pieces.before[copies])
    after = first_own + np.arange(len(copies))
    entry = np.zeros((first_own + len(copies), n_states))
    entry[: layout.n_seams] = seams.entry
    entry[layout.n_seams : first_own] = np.where(np.eye(n_states), 0.0, -np.inf)
    totals = np.zeros(len(copies))
    tiles = layout.tile(Pieces(pieces.starts[copies], pieces.lengths[copies], before, after))
    runner.sweep(Task(best_only=task.best_only), tiles, Seams(*[entry] * 4), totals)
    if np.abs(totals[np.isfinite(totals)]).max(initial=0) > _LARGEST_BRIDGE:
        return False
    bridges = (entry[first_own:] + totals[:, np.newaxis]).reshape(-1, n_states, n_states)
    cut_after = np.where(pieces.after < layout.n_cuts, pieces.after, NO_SEAM)[involved]
    _cross(bridges, cut_after, runner.chain.log_end, task.best_only, seams.entry, seams.exit)
    return True


@kernel
def _cross(
    bridges: Array, seam_after: Array, log_end: Array, best_only: bool, entry: Array, exit: Array
) -> None:
    """Chain the bridges forwards into ``entry``, then backwards into ``exit``."""
    n_states = len(log_end)
    filtered, posterior, sums = np.zeros(n_states), np.zeros(n_states), np.empty(n_states)
    for piece in range(len(bridges)):
        # A first piece has the same bridge from every state, so any distribution will do.
        for j in range(n_states):
            for i in range(n_states):
                bridges[piece, i, j] += filtered[i]
        for j in range(n_states):
            filtered[j] = sums[j] = _normalise(bridges[piece, :, j], best_only)
        total = _normalise(sums, best_only)
        for j in range(n_states):
            filtered[j] -= total if total > -np.inf else 0.0
        if seam_after[piece] != NO_SEAM:
            for j in range(n_states):
                entry[seam_after[piece], j] = filtered[j]
            continue
        for j in range(n_states):
            posterior[j], filtered[j] = filtered[j] + log_end[j], 0.0
        _normalise(posterior, best_only)
        later = piece
        while later and seam_after[later - 1] != NO_SEAM:
            for i in range(n_states):
                sums[i] = 0.0
                for j in range(n_states):
                    sums[i] += bridges[later, i, j] * posterior[j]
            later -= 1
            for i in range(n_states):
                posterior[i] = exit[seam_after[later], i] = sums[i]


@subroutine
def _normalise(values: Array, best_only: bool) -> float:
    """Turn logs into probabilities, or mark the first best; return their log total or best."""
    best = 0
    for i in range(len(values)):
        best = i if values[i] > values[best] else best
    peak, total = values[best], 0.0
    for i in range(len(values)):
        values[i] = i == best if best_only or peak == -np.inf else np.exp(values[i] - peak)
        total += values[i]
    for i in range(len(values)):
        values[i] /= total
    return peak + np.log(total)
