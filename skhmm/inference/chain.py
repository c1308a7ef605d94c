"""A Markov chain, stored so that each recursion costs by its allowed moves."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._jit import lean_kernel, subroutine
from .._simd import BLOCK
from .._typing import Array

FLOOR = 1e-100
"""The scaled recursion drops smaller probabilities, so no product of three turns denormal."""


class Chain(NamedTuple):
    """The chain twice over: as blocks for scaled sums, and as arcs for log space."""

    log_start: Array
    log_end: Array
    # Block-sparse forms of the transition matrix ([0]) and of its transpose ([1]). The target
    # states BLOCK * b and up draw on the entries block_bounds[d, b] to block_bounds[d, b + 1].
    block_bounds: Array
    block_source: Array
    block_weight: Array
    # The arcs into state j are arc_bounds[j] to arc_bounds[j + 1], by rising source.
    arc_bounds: Array
    arc_source: Array
    arc_log_weight: Array
    arc_score: Array
    """Each arc's row-major rank, which is its place among values that are given by arc."""
    emits_on_arcs: bool
    sums_first_state: bool
    """Whether a best path sums over the state before the first symbol, which it doesn't list."""
    drops_arcs: bool
    """Whether the blocks leave out an arc that is below ``FLOOR``."""
    has_end: bool

    @property
    def n_states(self) -> int:
        return len(self.log_start)

    @property
    def n_arcs(self) -> int:
        return len(self.arc_source)

    @property
    def n_scores(self) -> int:
        """The number of emission scores a step."""
        return max(1, self.n_arcs) if self.emits_on_arcs else self.n_states

    @property
    def is_dense(self) -> bool:
        return self.n_arcs == self.n_states**2

    @property
    def never_forgets(self) -> bool:
        """Whether the chain never moves back, so that no run-in can stand in for its past."""
        return not self.is_dense and bool((self.arc_source <= self.arc_target).all())

    @property
    def arc_target(self) -> Array:
        return np.repeat(np.arange(self.n_states), np.diff(self.arc_bounds))


def make_chain(
    start: Array, transitions: Array, end: Array | None = None, emits_on_arcs: bool = False
) -> Chain:
    """Build a chain from probabilities of shapes ``(K,)``, ``(K, K)`` and ``(K,)``, in C order."""
    sources, targets = np.divmod(places := np.flatnonzero(transitions), len(start))
    return _build(start, sources, targets, transitions.ravel()[places], end, emits_on_arcs)


def chain_from_arcs(
    start: Array, sources: Array, targets: Array, weights: Array, end: Array | None = None
) -> Chain:
    """Build a chain from a list of its moves, in any order. The weights of repeated ones add."""
    matrix = csr_array((weights, (sources, targets)), shape=(len(start), len(start)), dtype=float)
    matrix.eliminate_zeros()
    arcs = matrix.tocoo()
    return _build(
        start, arcs.row.astype(np.int64), arcs.col.astype(np.int64), arcs.data, end, False
    )


def _build(
    start: Array,
    sources: Array,
    targets: Array,
    weights: Array,
    end: Array | None,
    emits_on_arcs: bool,
) -> Chain:
    n_states, n_arcs = len(start), len(weights)
    n_blocks = -(-n_states // BLOCK)
    n_entries = 2 * min(n_arcs, n_blocks * n_states)
    arrays = (
        np.empty(n_states),
        np.empty(n_states),
        np.zeros((2, n_blocks + 1), np.uint32),
        np.empty(n_entries, np.uint32),
        np.zeros((n_entries, BLOCK)),
        np.zeros(n_states + 1, np.uint32),
        np.empty(n_arcs, np.uint32),
        np.empty(n_arcs),
        np.empty(n_arcs, np.uint32),
    )
    has_end, end = end is not None, np.ones(n_states) if end is None else end
    places = np.zeros(n_states, np.int64)
    drops_arcs = _fill(start, end, sources, targets, weights, places, *arrays)
    return Chain(*arrays, emits_on_arcs, emits_on_arcs, drops_arcs, has_end)


@subroutine
def _log(probability: float) -> float:
    return math.log(probability) if probability > 0 else -math.inf


@lean_kernel
def _fill(
    start: Array,
    end: Array,
    sources: Array,
    targets: Array,
    weights: Array,
    places: Array,
    log_start: Array,
    log_end: Array,
    block_bounds: Array,
    block_source: Array,
    block_weight: Array,
    arc_bounds: Array,
    arc_source: Array,
    arc_log_weight: Array,
    arc_score: Array,
) -> bool:
    """Fill a chain's arrays from its arcs, which come in row-major order."""
    n_states, n_arcs = len(start), len(weights)
    for rank in range(n_arcs):
        arc_bounds[targets[rank] + 1] += 1
    for state in range(n_states):
        arc_bounds[state + 1] += arc_bounds[state]
        log_start[state] = _log(start[state])
        log_end[state] = _log(end[state])
    drops_arcs = False
    for rank in range(n_arcs):
        arc = arc_bounds[targets[rank]] + places[targets[rank]]
        arc_source[arc] = sources[rank]
        arc_log_weight[arc] = _log(weights[rank])
        arc_score[arc] = rank
        places[targets[rank]] += 1
        drops_arcs |= weights[rank] < FLOOR

    n_entries = 0
    for direction in range(2):
        owners, others = (sources, targets) if direction else (targets, sources)
        for state in range(n_states):
            places[state] = -1  # now the latest entry that draws on each state
        block_bounds[direction, 0] = n_entries
        position = 0
        for block in range(block_bounds.shape[1] - 1):
            while position < n_arcs:
                rank = position if direction else int(arc_score[position])
                if owners[rank] // BLOCK > block:
                    break
                if weights[rank] >= FLOOR:
                    if places[others[rank]] < block_bounds[direction, block]:
                        places[others[rank]], block_source[n_entries] = n_entries, others[rank]
                        n_entries += 1
                    block_weight[places[others[rank]], owners[rank] % BLOCK] = weights[rank]
                position += 1
            block_bounds[direction, block + 1] = n_entries
    return drops_arcs
