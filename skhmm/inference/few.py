"""Running a task on a few short sequences.

The main engine gives each lane of a vector its own sequence, so a few sequences would leave most
lanes idle. Here the lanes hold the states of one sequence instead.
"""

from typing import NamedTuple

import numpy as np

from .._simd import LANES
from .._typing import Array, Arrays
from .across_states import N_TABLES, RESULTS, sum_paths
from .dense import DenseChain
from .lanes import to_lanes
from .logs_across_states import best_paths, log_sum_paths
from .runner import Runner
from .scratch import lane_array, release_large_arrays
from .sweep import Task

_LONGEST = 4096  # a longer sequence fills the lanes with its own pieces
_LAYOUT_NANOSECONDS = 30_000  # what the main engine spends on dealing sequences into lanes
_LARGEST_TABLE = 2**20  # values; this bounds memory, and the wait for Ctrl-C


class Answers(NamedTuple):
    """What a task found. The arrays with a row a step are named as a ``Tile``'s."""

    totals: Array
    arrays: Arrays
    counts: Arrays
    observed: list[Array]
    posteriors: Array
    """In lane order, as ``observed`` is, if the task is counting."""


def is_quicker(runner: Runner, chain: DenseChain) -> bool:
    """Tell whether this way beats the main engine, by rough times measured with AVX-512.

    ``a_step`` is the nanoseconds for one step here, and ``a_row`` for a step of every lane there.
    """
    batch, n_steps = runner.batch, runner.n_steps
    if not 0 < n_steps * chain.width <= _LARGEST_TABLE:
        return False
    n_states, longest = chain.n_states, n_steps if len(batch) == 1 else int(batch.lengths.max())
    a_step = 12 + 2 * n_states + n_states * -(-n_states // LANES)
    a_row = 20 + 3 * n_states + 0.35 * chain.n_arcs
    n_rows = max(longest, n_steps / LANES)
    return longest <= _LONGEST and n_steps * a_step < n_rows * a_row + _LAYOUT_NANOSECONDS


def run(runner: Runner, task: Task) -> Answers | None:
    """Return None where the lanes must do the task: they are quicker, or it is unusual."""
    chain = runner.given
    if task.as_logs or (task.best_only and task.counting) or not runner.is_plain:
        return None
    if not (isinstance(chain, DenseChain) and is_quicker(runner, chain)):
        return None
    try:
        return _run(runner, chain, task)
    finally:
        release_large_arrays()


def _run(runner: Runner, chain: DenseChain, task: Task) -> Answers | None:
    scorer, batch, n_steps = runner.scorer, runner.batch, runner.n_steps
    n_states, width = chain.n_states, chain.width
    observed = [to_lanes(np.asarray(part)) for part in batch.values]
    scores = lane_array("scores", len(observed[0]), n_states)
    fill = scorer.log_likelihood if task.best_only else scorer.likelihood or scorer.log_likelihood
    fill(observed, scores)
    tables = lane_array("tables", N_TABLES * n_steps * width // LANES).reshape(N_TABLES, -1, width)
    totals, offsets = np.empty(len(batch)), np.array(batch.offsets, np.int64)
    if task.best_only:
        paths = np.empty(n_steps, np.int64)
        best_paths(chain.padded_logs, offsets, scores, tables, totals, paths)
        return Answers(totals, {"paths": paths}, {}, observed, scores)

    gains, moves = np.empty(len(scores) * LANES), np.zeros((n_states * task.counting, width))
    weights = np.array(batch.weights, float) if task.counting else np.ones(len(batch))
    if not sum_paths(
        *chain.padded, offsets, weights, scores, fill is scorer.log_likelihood, task.stepwise,
        task.backward, tables, gains, totals, moves,
    ):  # fmt: skip
        scorer.log_likelihood(observed, scores)
        predicted = lane_array("predicted", n_steps * width // LANES).reshape(-1, width)
        if not log_sum_paths(
            chain.padded_logs, offsets, weights, scores, task.backward, tables, predicted,
            gains, totals, moves,
        ):  # fmt: skip
            return None
    arrays, counts, states = {"gains": gains[:n_steps]}, {}, tables[RESULTS, :, :n_states]
    if task.counting:
        counts["moves"] = moves[:, :n_states].copy()
        if len(batch) == 1:
            counts["starts"], counts["ends"] = states[0].copy(), states[-1].copy()
        else:
            is_filled = batch.lengths > 0
            counts["starts"] = states[offsets[:-1][is_filled]].sum(axis=0)
            counts["ends"] = states[offsets[1:][is_filled] - 1].sum(axis=0)
    elif task.backward or task.filtering:
        arrays["states"] = states.copy()
    return Answers(totals, arrays, counts, observed, scores)
