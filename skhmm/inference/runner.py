"""Running a task over a whole batch: tiles shared among threads, long sequences stitched."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from .._parallel import run_threads, stop_if_abandoned
from .._simd import BLOCK, LANES
from .._typing import Array, Arrays
from ..sequences.batch import Batch
from .chain import Chain
from .clamping import clamp
from .dense import DenseChain
from .lanes import ROWS, Tiles, gather
from .layout import Layout
from .scaled import N_NOTES
from .scratch import lane_array, release_large_arrays
from .stitching import stitch
from .sweep import Counts, Seams, Task, Tile, Work, dense_sweep, log_sweep, scaled_sweep
from .transpose import SLICE_WIDTH

_NO_COUNTS = Counts(np.zeros(0), np.zeros((0, 0)), np.zeros(0))
_NO_WEIGHTS = np.zeros(0)
_NO_GAINS, _NO_PATHS = np.zeros((0, 1, LANES)), np.zeros((0, 1, LANES), np.int64)


class Scorer(NamedTuple):
    """Functions ``(observed, out)`` that write emission scores, all in lane order.

    ``observed`` has an array for each of a batch's ``values``. A missing step has likelihood 1.
    """

    width: int
    """How many values a step takes, which sets how many steps suit the cache."""
    log_likelihood: Callable[[Sequence[Array], Array], object]
    likelihood: Callable[[Sequence[Array], Array], object] | None = None
    """Only for probabilities, which are at most 1, where they are as cheap as their logs."""


Adder: TypeAlias = Callable[[Sequence[Array], Array, Arrays], None]
"""Takes ``(observed, posteriors, statistics)``, and adds to the statistics in place."""


class StepMatrices(Protocol):
    """Transition probabilities that follow a batch's covariates. All arrays are in lane order."""

    def fill(self, covariates: Array, out: Array) -> None:
        """Write the probability of each of the chain's arcs, by rank, on the move into each row."""

    def zero_statistics(self) -> Arrays: ...

    def add_statistics(self, covariates: Array, matrices: Array, xi: Array, sums: Arrays) -> None:
        """Add to the statistics in place, given the posterior of each move."""


class Collector:
    """Takes each finished tile. A shard is a run of tiles that one thread handles in order."""

    most_shards = 256

    def sums(self, shard: int) -> Arrays | None:
        """The statistics to which a shard adds, if the task is counting."""
        return None

    def collect(self, shard: int, tile: Tile) -> None:
        pass

    def restart(self) -> None:
        """Forget what was collected; every tile is about to come again."""


_DISCARD = Collector()


def share_of(n_items: int, shard: int, n_shards: int) -> slice:
    return slice(n_items * shard // n_shards, n_items * (shard + 1) // n_shards)


@dataclass
class Runner:
    """One chain and its emission scores, on one batch."""

    given: Chain | DenseChain
    scorer: Scorer
    batch: Batch
    n_jobs: int | None = None
    open_ended: bool = False
    continued: bool = False
    """These two are as in ``Layout``."""
    matrices: StepMatrices | None = None
    """If given, the chain has only to list the arcs, each with weight 1."""

    @cached_property
    def chain(self) -> Chain:
        return self.given.sparse if isinstance(self.given, DenseChain) else self.given

    @property
    def n_steps(self) -> int:
        return int(self.batch.offsets[-1])

    @property
    def is_plain(self) -> bool:
        """Whether moves are constant, no state is known, and no sequence goes on."""
        is_joined = self.open_ended or self.continued
        return not (is_joined or self.matrices) and self.batch.states is None

    @cached_property
    def layout(self) -> Layout:
        """Lay the batch out, or reuse its layout from an earlier pass."""
        chain, batch = self.chain, self.batch
        width = max(chain.n_scores, self.scorer.width) + sum(part.shape[1] for part in batch.values)
        if self.matrices and batch.covariates is not None:
            # Two arrays go by arc. Counting them twice keeps both together within 32 MB.
            width += 4 * len(chain.arc_source) + batch.covariates.shape[1]
        key = width, chain.emits_on_arcs, self.open_ended, self.continued
        if key not in batch.layouts:
            batch.layouts[key] = Layout(
                batch.offsets, width, chain, self.open_ended, self.continued
            )
        return batch.layouts[key]

    def without_end(self) -> Self:
        """The same, for sequences that have not ended yet."""
        return replace(self, given=self.chain._replace(log_end=np.zeros(self.chain.n_states)))

    def as_markov(self) -> "Runner":
        """A runner whose states have no memory. In equal runs, they stand for this one's."""
        return self

    def zero_counts(self) -> Arrays:
        """The statistics of the transitions, before any step is counted."""
        n_states = self.chain.n_states
        return {
            "starts": np.zeros(n_states),
            "moves": np.zeros((n_states, n_states)),
            "ends": np.zeros(n_states),
        } | (self.matrices.zero_statistics() if self.matrices else {})

    def run(
        self, task: Task, collector: Collector, continued_from: Array | None = None
    ) -> tuple[Array, Array]:
        """Return each sequence's total and, if open-ended, its last log filtered distribution."""
        layout = self.layout
        tables = np.zeros((4, layout.n_seams, self.chain.n_states))
        seams = Seams(tables[0], tables[1], tables[2], tables[3])
        if continued_from is not None:
            seams.entry[-1] = continued_from
        totals = np.zeros(len(layout.pieces.starts))
        try:
            if layout.n_cuts:
                stitch(self, task, seams, collector, totals)
            else:
                self.sweep(task, layout.tiles, seams, totals, collector)
        finally:
            release_large_arrays()
        return layout.sum_pieces(totals), seams.reached[layout.tails]

    def sweep(
        self, task: Task, tiles: Tiles, seams: Seams, totals: Array, collector: Collector = _DISCARD
    ) -> None:
        """Take some tiles through the task, writing each of their pieces' total."""
        weights = self.layout.spread(self.batch.weights) if task.counting else _NO_WEIGHTS
        job = _Job(task, seams, np.require(weights, float, ["C", "W"]), totals)

        def sweep_tile(shard: int, groups: Array, n_rows: int) -> Tile:
            return self._sweep_tile(job, groups, n_rows, collector.sums(shard))

        self._share_tiles(tiles, collector, sweep_tile)

    def _share_tiles(
        self, tiles: Tiles, collector: Collector, finish: Callable[[int, Array, int], Tile]
    ) -> None:
        n_shards = min(len(tiles), collector.most_shards)

        def run_shard(shard: int) -> None:
            for tile in tiles[share_of(len(tiles), shard, n_shards)]:
                stop_if_abandoned()
                collector.collect(shard, finish(shard, *tile))

        run_threads(run_shard, range(n_shards), self.n_jobs, release_large_arrays)

    def _observed(self, groups: Array, n_rows: int) -> list[Array]:
        return [
            gather(part, groups, lane_array(number, n_rows, part.shape[1], dtype=part.dtype))
            for number, part in enumerate(self.batch.values)
        ]

    def _score_tile(self, groups: Array, n_rows: int, in_logs: bool) -> tuple[list[Array], Array]:
        """Return a tile's observations, and their emission scores."""
        observed, fill = self._observed(groups, n_rows), self.scorer.likelihood
        scores = lane_array("scores", n_rows, self.chain.n_scores)
        (self.scorer.log_likelihood if fill is None or in_logs else fill)(observed, scores)
        if self.batch.states is not None:
            zero = -np.inf if in_logs else 0.0
            clamp(self.chain, self.batch.states, self.batch.state_labels, groups, zero, scores)
        return observed, scores

    def _sweep_tile(self, job: "_Job", groups: Array, n_rows: int, sums: Arrays | None) -> Tile:
        chain, (task, seams, weights, totals) = self.chain, job
        may_scale = not (task.best_only or task.as_logs or chain.emits_on_arcs)
        in_logs = not may_scale or self.scorer.likelihood is None
        observed, scores = self._score_tile(groups, n_rows, in_logs)
        states = lane_array("states", n_rows, chain.n_states) if chain.emits_on_arcs else scores
        matrices = xi = None
        if self.matrices and (terms := self.batch.covariates) is not None:
            covariates = gather(terms, groups, lane_array("terms", n_rows, terms.shape[1]), fill=0)
            matrices, xi = (lane_array(n, n_rows, len(chain.arc_source)) for n in ("arcs", "xi"))
            self.matrices.fill(covariates, matrices)

        counts = Counts(sums["starts"], sums["moves"], sums["ends"]) if sums else _NO_COUNTS
        keeps_rows = task.filtering or (task.backward and not task.best_only)
        work = _working_arrays(int(groups[0, ROWS, 0]) if keeps_rows else 2, chain.n_states)
        gains = lane_array("gains", n_rows, 1) if task.stepwise else _NO_GAINS
        paths = lane_array("paths", n_rows, 1, dtype=np.int64) if task.best_only else _NO_PATHS
        tile, is_done = (
            Tile(groups, observed, scores, states, gains, paths),
            np.zeros(len(groups), bool),
        )
        if task.best_only and not (task.stepwise or task.counting) and self._is_dense:
            by_target = self._log_weights_by_target
            rows = lane_array("into state", len(by_target)), work.notes
            dense_sweep(chain, by_target, task, seams, counts, groups, scores, paths, *rows, totals)
            return tile
        shared = chain, matrices, xi, task, seams, counts, groups, weights, scores, in_logs
        if not may_scale or scaled_sweep(*shared, gains, work, totals, is_done) < len(groups):
            log_sweep(*shared, states, gains, paths, work, totals, is_done)
        if self.matrices and sums and matrices is not None and xi is not None:
            self.matrices.add_statistics(covariates, matrices, xi, sums)
        return tile

    @cached_property
    def _log_weights_by_target(self) -> Array:
        n_states = self.chain.n_states
        padded = np.full((-(-n_states // SLICE_WIDTH) * SLICE_WIDTH,) * 2, -np.inf)
        padded[:n_states, :n_states] = self.chain.arc_log_weight.reshape(n_states, n_states)
        return padded

    @property
    def _is_dense(self) -> bool:
        return self.chain.is_dense and not (self.chain.emits_on_arcs or self.matrices)


class _Job(NamedTuple):
    """What all the tiles of a sweep share."""

    task: Task
    seams: Seams
    weights: Array
    """Of each piece, for counting."""
    totals: Array


def _working_arrays(n_rows: int, n_states: int) -> Work:
    # Whole blocks, plus one so that successive rows don't fight for the same cache sets.
    rows = lane_array("work", 2 * n_rows + N_NOTES, -(-n_states // BLOCK) * BLOCK + 1)
    return Work(rows[:n_rows], rows[n_rows : 2 * n_rows], rows[2 * n_rows :])
