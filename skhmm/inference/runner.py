"""Running a task over a whole batch: tiles shared among threads, long sequences stitched."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from .._parallel import run_threads, stop_if_abandoned
from .._typing import Array, Arrays
from ..sequences.batch import Batch
from .chain import BLOCK, Chain
from .clamping import clamp
from .lanes import ROWS, Tiles, gather
from .layout import Layout
from .scratch import lane_array, release_large_arrays
from .stitching import stitch
from .sweep import N_NOTES, Counts, Seams, Task, Tile, sweep

_NO_COUNTS = Counts(np.zeros(0), np.zeros((0, 0)), np.zeros(0))
_NO_WEIGHTS = np.zeros(0)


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

    chain: Chain
    scorer: Scorer
    batch: Batch
    layout: Layout
    n_jobs: int | None = None
    weights: Array | None = None
    """One positive weight a piece, for counting."""
    matrices: StepMatrices | None = None
    """If given, the chain has only to list the arcs, each with weight 1."""

    @classmethod
    def of(
        cls,
        chain: Chain,
        scorer: Scorer,
        batch: Batch,
        n_jobs: int | None,
        open_ended: bool = False,
        continued: bool = False,
        matrices: StepMatrices | None = None,
    ) -> "Runner":
        """Lay the batch out, as in ``Layout``, or reuse its layout from an earlier pass."""
        width = max(chain.n_scores, scorer.width) + sum([part.shape[1] for part in batch.values])
        if matrices and batch.covariates is not None:
            # Two arrays go by arc. Counting them twice keeps both together within 32 MB.
            width += 4 * len(chain.arc_source) + batch.covariates.shape[1]
        key = width, chain.emits_on_arcs, open_ended, continued
        if key not in batch.layouts:
            batch.layouts[key] = Layout(batch.offsets, width, chain, open_ended, continued)
        return cls(chain, scorer, batch, batch.layouts[key], n_jobs, None, matrices)

    def without_end(self) -> Self:
        """The same, for sequences that have not ended yet."""
        return replace(self, chain=self.chain._replace(log_end=np.zeros(self.chain.n_states)))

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

        def sweep_tile(shard: int, groups: Array, n_rows: int) -> Tile:
            return self._sweep_tile(task, groups, n_rows, seams, collector.sums(shard), totals)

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

    def _sweep_tile(
        self,
        task: Task,
        groups: Array,
        n_rows: int,
        seams: Seams,
        sums: Arrays | None,
        totals: Array,
    ) -> Tile:
        chain, is_log_only = self.chain, self.scorer.likelihood is None
        in_logs = is_log_only or task.best_only or task.as_logs or chain.emits_on_arcs
        observed, scores = self._score_tile(groups, n_rows, in_logs)
        states = lane_array("states", n_rows, chain.n_states) if chain.emits_on_arcs else scores
        matrices = xi = None
        if self.matrices and (terms := self.batch.covariates) is not None:
            covariates = gather(terms, groups, lane_array("terms", n_rows, terms.shape[1]), fill=0)
            matrices, xi = (lane_array(n, n_rows, len(chain.arc_source)) for n in ("arcs", "xi"))
            self.matrices.fill(covariates, matrices)

        counts = Counts(sums["starts"], sums["moves"], sums["ends"]) if sums else _NO_COUNTS
        longest = int(groups[0, ROWS, 0])
        keeps_rows = task.filtering or (task.backward and not task.best_only)
        # Whole blocks, plus one so that successive rows don't fight for the same cache sets.
        padded = -(-chain.n_states // BLOCK) * BLOCK + 1
        predicted = lane_array("predicted", longest if keeps_rows else 2, padded)
        filtered = lane_array("filtered", longest if keeps_rows else 2, padded)
        gains = lane_array("gains", n_rows, 1)
        paths = lane_array("paths", n_rows, 1, dtype=np.int64)
        weights = _NO_WEIGHTS if self.weights is None else self.weights
        sweep(
            chain, matrices, xi, task, seams, counts, groups, weights, scores, in_logs, states,
            gains, paths, predicted, filtered, lane_array("notes", N_NOTES, padded), totals,
        )  # fmt: skip
        if self.matrices and sums and matrices is not None and xi is not None:
            self.matrices.add_statistics(covariates, matrices, xi, sums)
        return Tile(groups, observed, scores, states, gains, paths)
