"""The questions that can be put to a runner. Per-step answers are packed like the steps."""

import numpy as np
from scipy.special import softmax

from .._typing import Array, Arrays
from . import few
from .lanes import scatter
from .runner import Adder, Collector, Runner
from .sweep import Task, Tile

_MOST_COUNTING_SHARDS = 64
_SMOOTH = "Check what the topology forbids, or fit with priors above 0."


class _Scatter(Collector):
    """Copies the named arrays of each tile into packed order."""

    def __init__(self, outputs: Arrays) -> None:
        self.outputs = outputs

    def collect(self, shard: int, tile: Tile) -> None:
        for name, output in self.outputs.items():
            scatter(getattr(tile, name), tile.groups, output)


def _per_step(
    runner: Runner, task: Task, *names: str, continued_from: Array | None = None
) -> list[Array]:
    """Return the totals, the named per-step results and the last filtered distributions."""
    if found := few.run(runner, task):
        return [found.totals, *(found.arrays[name] for name in names), np.zeros(0)]
    widths = {"states": runner.chain.n_states, "gains": 1, "paths": 1}
    outputs = {
        name: np.empty((runner.n_steps, widths[name]), int if name == "paths" else float)
        for name in names
    }
    totals, tails = runner.run(task, _Scatter(outputs), continued_from)
    results = (array if name == "states" else array[:, 0] for name, array in outputs.items())
    return [totals, *results, tails]


def log_likelihoods(runner: Runner) -> Array:
    """The log-likelihood of each sequence."""
    return _per_step(runner, Task())[0]


def last_filtered(runner: Runner) -> tuple[Array, Array]:
    """Log-likelihoods, and the log filtered distribution that ends each open-ended sequence."""
    return runner.run(Task(), Collector())


def step_log_likelihoods(runner: Runner) -> Array:
    """``log p(x[t] | x[:t])`` for every step."""
    return _per_step(runner, Task(stepwise=True), "gains")[1]


def filtered(runner: Runner, continued_from: Array | None = None) -> list[Array]:
    """Log-likelihoods, ``p(state[t] | x[:t + 1])`` and, as in ``last_filtered``, its last log."""
    task = Task(stepwise=True, filtering=True)
    return _per_step(runner, task, "states", continued_from=continued_from)


def predicted(runner: Runner) -> list[Array]:
    """Log-likelihoods and ``p(state[t] | x[:t])``, given that the sequences go on."""
    task = Task(stepwise=True, filtering=True, as_logs=True, predicting=True)
    totals, log_table = _per_step(runner.without_end(), task, "states")[:2]
    with np.errstate(invalid="ignore"):  # a sequence may be impossible
        return [totals, softmax(log_table, axis=1)]


def smoothed(runner: Runner) -> list[Array]:
    """Log-likelihoods and ``p(state[t] | x)``."""
    return _per_step(runner, Task(backward=True), "states")[:2]


def best_paths(runner: Runner) -> list[Array]:
    """The log joint probability of each sequence's best path, and those paths."""
    return _per_step(runner, Task(best_only=True, backward=True), "paths")[:2]


def log_table(runner: Runner, best_only: bool = False) -> list[Array]:
    """Totals, the normalised log forward (or Viterbi) table, and each row's log normaliser."""
    task = Task(best_only=best_only, stepwise=True, filtering=True, as_logs=True)
    return _per_step(runner, task, "states", "gains")[:3]


class _Accumulate(Collector):
    def __init__(self, runner: Runner, zeros: Arrays, add: Adder) -> None:
        n_states = runner.chain.n_states
        self.zeros = zeros | runner.zero_counts()
        self.add, self.summed = add, slice(runner.batch.n_unsummed, None)
        self.shards: dict[int, Arrays] = {}
        # A shard must do more work than it takes to clear and add its own statistics.
        size = sum(array.size for array in self.zeros.values())
        worthwhile = runner.n_steps * n_states // (4 * size)
        self.most_shards = min(max(worthwhile, 1), _MOST_COUNTING_SHARDS)

    def sums(self, shard: int) -> Arrays:
        if shard not in self.shards:
            self.shards[shard] = {name: np.zeros(zero.shape) for name, zero in self.zeros.items()}
        return self.shards[shard]

    def collect(self, shard: int, tile: Tile) -> None:
        self.add(tile.observed[self.summed], tile.scores, self.sums(shard))

    def restart(self) -> None:
        self.shards.clear()


def sum_statistics(parts: list[Arrays]) -> Arrays:
    """Add up statistics, always in the same order."""
    if len(parts) == 1:
        return parts[0]
    return {name: sum((part[name] for part in parts[1:]), parts[0][name]) for name in parts[0]}


def expected_counts(
    runner: Runner, zeros: Arrays, add: Adder, best_only: bool, continued_from: Array | None
) -> tuple[Array, Arrays]:
    """Run an E-step; return each sequence's total and the weighted statistics.

    ``add(observed, posteriors, statistics)`` adds a tile to emission statistics that start as
    ``zeros``, which may be used up. The result also holds ``starts``, ``moves`` and ``ends``.
    """
    task = Task(best_only=best_only, backward=True, counting=True)
    if found := few.run(runner, task):
        add(found.observed[runner.batch.n_unsummed :], found.posteriors, zeros)
        return found.totals, zeros | found.counts
    collector = _Accumulate(runner, zeros, add)
    totals, _ = runner.run(task, collector, continued_from)
    shards = [collector.shards[shard] for shard in sorted(collector.shards)]
    return totals, sum_statistics(shards or [collector.zeros])


def check_possible(results: list[Array], fix: str = _SMOOTH) -> list[Array]:
    """Pass on a query's results, given that the first, a total for each sequence, is finite."""
    if results[0].min() == -np.inf:
        raise ValueError(
            f"Sequence {results[0].argmin()} is impossible under this model: every path has "
            f"probability 0. {fix}"
        )
    return results
