"""A Markov chain, stored so that each recursion costs by its allowed moves."""

import math
from typing import NamedTuple

import numpy as np

from .._jit import kernel, subroutine
from .._typing import Array

FLOOR = 1e-100
"""The scaled recursion drops smaller probabilities, so no product of three turns denormal."""
BLOCK = 4
"""States whose sums share each load of another state's probability."""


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
    """Which emission score each arc takes, if ``emits_on_arcs``: its row-major rank."""
    emits_on_arcs: bool
    sums_first_state: bool
    """Whether a best path sums over the state before the first symbol, which it doesn't list."""
    drops_arcs: bool
    """Whether the blocks leave out an arc that is below ``FLOOR``."""

    @property
    def n_states(self) -> int:
        return len(self.log_start)

    @property
    def n_scores(self) -> int:
        """The number of emission scores a step."""
        return max(1, len(self.arc_source)) if self.emits_on_arcs else self.n_states

    @property
    def never_forgets(self) -> bool:
        """Whether the chain never moves back, so that no run-in can stand in for its past."""
        return self.n_states > 1 and bool((self.arc_source <= self.arc_target).all())

    @property
    def arc_target(self) -> Array:
        return np.repeat(np.arange(self.n_states), np.diff(self.arc_bounds))


def make_chain(
    start: Array, transitions: Array, end: Array | None = None, emits_on_arcs: bool = False
) -> Chain:
    """Build a chain from probabilities of shapes ``(K,)``, ``(K, K)`` and ``(K,)``, in C order."""
    n_states = len(start)
    n_arcs = int(np.count_nonzero(transitions))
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
    end = np.ones(n_states) if end is None else end
    drops_arcs = _fill(start, transitions, end, np.zeros(n_states, np.uint32), *arrays)
    return Chain(*arrays, emits_on_arcs, emits_on_arcs, drops_arcs)


@subroutine
def _log(probability: float) -> float:
    return math.log(probability) if probability > 0 else -math.inf


@kernel
def _fill(
    start: Array,
    transitions: Array,
    end: Array,
    n_placed: Array,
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
    n_states = len(start)
    entry = 0
    for direction in range(2):
        block_bounds[direction, 0] = entry
        for block in range(block_bounds.shape[1] - 1):
            for source in range(n_states):
                used = False
                for target in range(BLOCK * block, min(BLOCK * block + BLOCK, n_states)):
                    weight = (
                        transitions[target, source] if direction else transitions[source, target]
                    )
                    if weight >= FLOOR:
                        block_weight[entry, target % BLOCK] = weight
                        block_source[entry] = source
                        used = True
                entry += used
            block_bounds[direction, block + 1] = entry

    for source in range(n_states):
        for target in range(n_states):
            arc_bounds[target + 1] += transitions[source, target] != 0
    for state in range(n_states):
        arc_bounds[state + 1] += arc_bounds[state]
        log_start[state] = _log(start[state])
        log_end[state] = _log(end[state])
    rank = 0
    drops_arcs = False
    for source in range(n_states):
        for target in range(n_states):
            weight = transitions[source, target]
            if weight != 0:
                arc = arc_bounds[target] + n_placed[target]
                arc_source[arc] = source
                arc_log_weight[arc] = _log(weight)
                arc_score[arc] = rank
                n_placed[target] += 1
                rank += 1
                drops_arcs |= weight < FLOOR
    return drops_arcs
