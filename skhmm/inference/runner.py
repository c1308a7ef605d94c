"""Running a task over a whole batch: tiles shared among threads, long sequences stitched."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._parallel import run_threads, stop_if_abandoned
from .._simd import LANES
from .._typing import Array
from ..sequences.mapped import Steps
from .chain import BLOCK, Chain
from .lanes import ROWS, SEQUENCE, gather
from .layout import Layout, Tiles
from .scratch import lane_array, release_large_arrays
from .sweep import N_NOTES, Counts, Seams, Task, Tile, sweep

_SEAM_TOLERANCE = 1e-11
_MOST_ATTEMPTS = 6
_NO_COUNTS = Counts(np.zeros(0), np.zeros((0, 0)), np.zeros(0))
_NO_WEIGHTS = np.zeros(0)


class Scorer(NamedTuple):
    """Functions ``(observed, out)`` that write emission scores, all in lane order.

    A missing step has likelihood 1.
    """

    log_likelihood: Callable[[Array, Array], None]
    likelihood: Callable[[Array, Array], None] | None = None
    """Only for probabilities, which are at most 1, where they are as cheap as their logs."""


class Collector:
    """Takes each finished tile. A shard is a run of tiles that one thread handles in order."""

    most_shards = 256

    def counts(self, shard: int) -> Counts:
        return _NO_COUNTS

    def collect(self, shard: int, tile: Tile) -> None:
        pass

    def restart(self) -> None:
        """Forget what was collected; every tile is about to come again."""


@dataclass
class Runner:
    """One model on one batch. ``values`` is ``(steps, channels)``, float64 or int32 codes."""

    chain: Chain
    scorer: Scorer
    values: Steps
    layout: Layout
    n_jobs: int | None = None
    weights: Array | None = None
    """One positive weight a sequence, for counting."""

    def run(
        self, task: Task, collector: Collector, continued_from: Array | None = None
    ) -> tuple[Array, Array]:
        """Return each sequence's total and, if open-ended, its last log filtered distribution.

        The pieces of a long sequence run side by side, from guesses at what their neighbours
        will tell them. If the guesses prove right, the result is exact. If they keep proving
        wrong, because the chain forgets slowly or never, the pieces run in turn.
        """
        layout = self.layout
        seams = Seams(*np.zeros((4, layout.n_seams, self.chain.n_states)))
        if continued_from is not None:
            seams.entry[-1] = continued_from
        try:
            if not layout.n_cuts:
                totals = self._sweep(self.chain, task, layout.tiles, seams, collector)
            elif (guessed := self._run_on_guesses(task, seams, collector)) is not None:
                totals = guessed
            else:
                seams = _linked(seams)
                totals = self._relay(task, seams, collector)
        finally:
            release_large_arrays()
        return totals, seams.reached[layout.tails]

    def _run_on_guesses(self, task: Task, seams: Seams, collector: Collector) -> Array | None:
        chain, layout = self.chain, self.layout
        if chain.n_states > 1 and (chain.arc_source <= chain.arc_target).all():
            return None  # a chain that never moves back never forgets
        ending, starting = layout.run_ins
        guess = Task(best_only=task.best_only)
        self._sweep(chain, guess, ending, _linked(seams), Collector())
        if task.backward:
            guess = guess._replace(backward=True)
            self._sweep(chain.going_on(), guess, starting, _linked(seams), Collector())
        entry, exit, reached, smoothed = (table[: layout.n_cuts] for table in seams)
        for _ in range(min(max(layout.relay_slowdown, 1), _MOST_ATTEMPTS)):
            totals = self._sweep(chain, task, layout.tiles, seams, collector)
            if _agree(entry, reached) and _agree(exit, smoothed):
                return totals
            # Each attempt lengthens the run-in by a whole piece.
            entry[:], exit[:] = reached, smoothed
            collector.restart()
        return None

    def _relay(self, task: Task, seams: Seams, collector: Collector) -> Array:
        legs = self.layout.relay
        if task.backward:
            for tiles in legs[:-1]:
                self._sweep(self.chain, Task(best_only=task.best_only), tiles, seams, Collector())
            legs = legs[::-1]
        totals = np.zeros(self.layout.n_sequences)
        for tiles in legs:
            totals += self._sweep(self.chain, task, tiles, seams, collector)
        return totals

    def _sweep(
        self, chain: Chain, task: Task, tiles: Tiles, seams: Seams, collector: Collector
    ) -> Array:
        n_shards = min(len(tiles), collector.most_shards)

        def run_shard(shard: int) -> list[Array]:
            mine = tiles[len(tiles) * shard // n_shards : len(tiles) * (shard + 1) // n_shards]
            return [self._sweep_tile(chain, task, *tile, seams, collector, shard) for tile in mine]

        shards = run_threads(run_shard, range(n_shards), self.n_jobs, release_large_arrays)
        if not shards:
            return np.zeros(self.layout.n_sequences)
        totals = np.concatenate([totals for shard in shards for totals in shard])
        sequences = np.concatenate([groups[:, SEQUENCE] for groups, _ in tiles])
        return np.bincount(sequences.ravel(), totals.ravel(), self.layout.n_sequences)

    def _sweep_tile(
        self,
        chain: Chain,
        task: Task,
        groups: Array,
        n_rows: int,
        seams: Seams,
        collector: Collector,
        shard: int,
    ) -> Array:
        stop_if_abandoned()
        observed = lane_array("observed", n_rows, self.values.shape[1], dtype=self.values.dtype)
        gather(self.values, groups, observed)
        scores = states = lane_array("scores", n_rows, chain.n_scores)
        if chain.emits_on_arcs:
            states = lane_array("states", n_rows, chain.n_states)
        fill = self.scorer.likelihood
        in_logs = fill is None or task.best_only or task.as_logs or chain.emits_on_arcs
        (self.scorer.log_likelihood if fill is None or in_logs else fill)(observed, scores)

        longest = int(groups[0, ROWS, 0])
        keeps_rows = task.filtering or (task.backward and not task.best_only)
        # Whole blocks, plus one so that successive rows don't fight for the same cache sets.
        padded = -(-chain.n_states // BLOCK) * BLOCK + 1
        predicted = lane_array("predicted", longest if keeps_rows or task.best_only else 2, padded)
        filtered = lane_array("filtered", longest if keeps_rows else 2, padded)
        gains = lane_array("gains", n_rows, 1)
        paths = lane_array("paths", n_rows, 1, dtype=np.int64)
        totals = np.empty((len(groups), LANES))
        weights = _NO_WEIGHTS if self.weights is None else self.weights
        sweep(
            chain, task, seams, collector.counts(shard), groups, weights, scores, in_logs, states,
            gains, paths, predicted, filtered, lane_array("notes", N_NOTES, padded), totals,
        )  # fmt: skip
        collector.collect(shard, Tile(groups, observed, scores, states, gains, paths))
        return totals


def _linked(seams: Seams) -> Seams:
    """Make what one piece writes the very thing that its neighbour reads."""
    return Seams(seams.entry, seams.exit, seams.entry, seams.exit)


def _agree(guessed: Array, found: Array) -> bool:
    return np.allclose(guessed, found, rtol=1e-14, atol=_SEAM_TOLERANCE)
