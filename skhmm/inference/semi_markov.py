"""Running a task where each state's stay has a distribution of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from .._checks import check_size
from .._parallel import run_threads, stop_if_abandoned
from .._simd import LANES
from .._typing import Array, Arrays
from .chain import chain_from_arcs
from .lanes import gather, scatter
from .runner import Collector, Runner, Scorer, share_of
from .scratch import lane_array, release_large_arrays
from .segments import SemiMarkovChain, StayCounts, by_start, run_sequences
from .sweep import Task, Tile

_WORK_A_SHARD = 2**22  # steps times states times ages; about a millisecond
_SHORTEN = "Pass a shorter sequence, or fit with a lower max_duration."

Probabilities: TypeAlias = tuple[Array, Array, Array | None, Array]
"""Of each start, each move, each end if there is one, and each length of each state's stay."""


def tail_sums(table: Array) -> Array:
    """Add to each column all those after it, which turns probabilities into survival."""
    return table[:, ::-1].cumsum(axis=1)[:, ::-1]


def chain_of_ages(
    start: Array, moves: Array, end: Array | None, stays: Array
) -> tuple[Array, csr_array, Array | None]:
    """The same process as a Markov chain, with a state for each age of each state's stay."""
    (n_states, longest), survival = stays.shape, tail_sums(stays)
    states, reached = (
        np.arange(stays.size).reshape(stays.shape),
        np.where(survival > 0, survival, 1),
    )
    hazards, (before, after) = np.where(survival > 0, stays / reached, 1.0), moves.nonzero()
    weights = survival[:, 1:] / reached[:, :-1], hazards[before] * moves[before, after, np.newaxis]
    sources, targets = (
        (states[:, :-1], states[before]),
        (states[:, 1:], states[after, :1].repeat(longest)),
    )
    weight, source, target = (
        np.concatenate(part, axis=None) for part in (weights, sources, targets)
    )
    matrix = csr_array((weight, (source, target)), shape=(stays.size, stays.size))
    first = np.outer(start, np.arange(longest) == 0).ravel()
    return first, matrix, None if end is None else (hazards * end.reshape(n_states, 1)).ravel()


@dataclass(kw_only=True)
class SemiMarkovRunner(Runner):
    """Emissions are scored and summed in tiles as usual, and whole sequences run in between."""

    probabilities: Probabilities
    segments: SemiMarkovChain
    has_tails: bool
    """Whether to give the distribution at the end of each sequence."""

    @classmethod
    def around(cls, plain: Runner, probabilities: Probabilities, open_ended: bool) -> Self:
        """Take the scores and the layout from a runner for the moves alone."""
        start, moves, end, stays = probabilities
        with np.errstate(divide="ignore"):
            complete, ongoing = by_start(np.log(stays)), by_start(np.log(tail_sums(stays)))
            final = ongoing if end is None else complete + np.log(end)[:, np.newaxis]
            segments = SemiMarkovChain(np.log(start), np.log(moves), complete, ongoing, final)
        return cls(
            **vars(plain), probabilities=probabilities, segments=segments, has_tails=open_ended
        )

    @property
    def is_plain(self) -> bool:
        return False

    @property
    def longest(self) -> int:
        return self.segments.complete.shape[1] - 2 * LANES

    def without_end(self) -> Self:
        return replace(self, segments=self.segments._replace(final=self.segments.ongoing))

    def zero_counts(self) -> Arrays:
        names, shape = ("stays", "first_stays", "last_stays"), (self.chain.n_states, self.longest)
        return super().zero_counts() | {name: np.zeros(shape) for name in names}

    def run(
        self, task: Task, collector: Collector, continued_from: Array | None = None
    ) -> tuple[Array, Array]:
        """As for a Markov chain, but the distributions at either end are of state and age."""
        try:
            states = self._log_emissions()
            totals, tails, gains, paths = self._recurse(task, states, collector, continued_from)
            if task.backward or task.stepwise:
                self._deliver(collector, states, gains, paths)
        finally:
            release_large_arrays()
        return totals, tails

    def smoothed_moves(self) -> Array:
        """Return ``p(state[t], state[t + 1] | x)`` for one sequence."""
        n_states = self.chain.n_states
        xi = np.zeros((self.n_steps, n_states, n_states))
        self._recurse(Task(backward=True), self._log_emissions(), Collector(), None, xi)
        return xi[:-1]

    def as_markov(self) -> Runner:
        """An ordinary runner for the chain of ages, whose paths match these one to one."""
        start, moves, end, stays = self.probabilities
        n_states, longest = len(start), min(self.longest, self.n_steps + 1)
        check_size("The table of ages", self.n_steps * n_states * longest, _SHORTEN)
        # No stay outlasts the sequence, so the longer ones can be taken together.
        stays = np.column_stack([stays[:, : longest - 1], tail_sums(stays)[:, longest - 1]])
        first, matrix, last = chain_of_ages(start, moves, end, stays)
        arcs = matrix.tocoo()
        chain = chain_from_arcs(first, arcs.row, arcs.col, arcs.data, last)

        def log_likelihood(observed: Sequence[Array], out: Array) -> None:
            scores = lane_array("by state", len(out), n_states)
            self.scorer.log_likelihood(observed, scores)
            out.reshape(len(out), n_states, longest, LANES)[:] = scores[:, :, np.newaxis]

        return Runner(chain, Scorer(self.scorer.width, log_likelihood), self.batch, self.n_jobs)

    def _log_emissions(self) -> Array:
        scores = np.empty((self.n_steps, self.chain.n_states))

        def score(tile: tuple[Array, int]) -> None:
            scatter(self._score_tile(*tile, in_logs=True)[1], tile[0], scores)

        run_threads(score, self.layout.tiles, self.n_jobs, release_large_arrays)
        return scores

    def _recurse(
        self,
        task: Task,
        states: Array,
        collector: Collector,
        continued_from: Array | None,
        xi: Array | None = None,
    ) -> tuple[Array, Array, Array, Array]:
        batch, n_states = self.batch, self.chain.n_states
        gains, paths = np.zeros(len(states)), np.zeros(len(states), np.int64)
        totals = np.zeros(len(batch))
        tails = np.zeros((len(batch), n_states, self.longest * self.has_tails))
        carried = np.zeros(0) if continued_from is None else np.array(continued_from)
        carried = carried.reshape(n_states, len(carried) // n_states)
        worthwhile = states.size * max(self.longest, 64) // _WORK_A_SHARD + 1
        n_shards = min(len(batch), collector.most_shards, worthwhile)

        def run_shard(shard: int) -> None:
            stop_if_abandoned()
            mine, sums = share_of(len(batch), shard, n_shards), collector.sums(shard)
            sums = sums or self.zero_counts()
            counts = StayCounts(
                sums["starts"],
                sums["moves"][np.newaxis] if xi is None else xi,
                np.zeros(self.segments.complete.shape),
                sums["first_stays"],
                sums["last_stays"],
            )
            run_sequences(
                self.segments, task, batch.offsets[mine.start : mine.stop + 1].astype(np.int64),
                np.array(batch.weights[mine]), carried, counts,
                states, gains, paths, totals[mine], tails[mine],
            )  # fmt: skip
            sums["stays"] += counts.stays[:, LANES:-LANES][:, ::-1]
            sums["ends"] += counts.last_stays.sum(axis=1)

        run_threads(run_shard, range(n_shards), self.n_jobs, release_large_arrays)
        return totals, tails.reshape(len(batch), tails[:1].size), gains, paths

    def _deliver(self, collector: Collector, states: Array, gains: Array, paths: Array) -> None:
        def in_lanes(name: str, values: Array, groups: Array, n_rows: int) -> Array:
            values = values.reshape(len(values), -1)
            out = lane_array(name, n_rows, values.shape[1], dtype=values.dtype)
            return gather(values, groups, out, fill=0)

        def make_tile(shard: int, groups: Array, n_rows: int) -> Tile:
            table = in_lanes("scores", states, groups, n_rows)
            rest = (
                in_lanes("gains", gains, groups, n_rows),
                in_lanes("paths", paths, groups, n_rows),
            )
            return Tile(groups, self._observed(groups, n_rows), table, table, *rest)

        self._share_tiles(self.layout.tiles, collector, make_tile)
