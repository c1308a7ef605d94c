"""An HMM: transitions and an emission family, joined."""

import zlib
from functools import cmp_to_key
from typing import NamedTuple

import numpy as np

from .._typing import Array, Arrays
from ..emissions.base import Emission
from ..inference.queries import expected_counts
from ..inference.runner import Runner
from ..sequences.batch import Batch
from ..transitions.matrix import Transitions

_CLEAR_SHIFT = 0.3  # standard deviations; estimates of equal means seldom differ by more
_CLEAR_RATIO = 1.5  # of variances


class Model(NamedTuple):
    transitions: Transitions
    emission: Emission

    @property
    def emitter(self) -> Emission:
        """The emission family, told of the moves in case they are what emits."""
        return self.emission._given_moves(self.transitions.transmat)

    def runner(
        self, batch: Batch, n_jobs: int | None, open_ended: bool = False, continued: bool = False
    ) -> Runner:
        scorer, on_arcs = self.emitter._scorer(), self.emission._emits_on_arcs
        return self.transitions.runner(scorer, batch, n_jobs, open_ended, continued, on_arcs)

    def expect(
        self, batch: Batch, best_only: bool, n_jobs: int | None, log_entry: Array | None = None
    ) -> tuple[Array, Arrays]:
        """Run an E-step: return each sequence's log-likelihood, and the weighted statistics.

        With ``log_entry``, the batch follows on from a step with that distribution of states.
        """
        runner, emitter = self.runner(batch, n_jobs, continued=log_entry is not None), self.emitter
        if best_only:  # the first move is counted too, so its source must be chosen
            runner.chain = runner.chain._replace(sums_first_state=False)
        zeros = emitter._zero_statistics()
        return expected_counts(runner, zeros, emitter._adder(), best_only, log_entry)

    def own_statistics(self, count: float) -> Arrays:
        """The statistics of ``count`` steps a state, drawn from this very model."""
        return self.emission._own_statistics(count) | self.transitions.own_statistics(count)

    def checksum(self) -> int:
        """A number that changes when a parameter does."""
        arrays = [*self.transitions.values().values(), *self.emission._values().values()]
        return zlib.crc32(b"".join([array.tobytes() for array in arrays]))

    def in_standard_order(self, statistics: Arrays) -> "tuple[Model, Arrays]":
        """Renumber the states, in the parameters and in their statistics."""
        order = standard_order(self.emitter)
        transitions, counts = self.transitions.reorder(order, statistics)
        emission, sums = self.emission._reorder(order, statistics)
        return Model(transitions, emission), sums | counts


def standard_order(emission: Emission) -> Array:
    """Sort the states by their emissions, so that their numbers don't depend on the start.

    Column by column, the first mean or variance that clearly differs decides.
    """
    means, variances = (keys.tolist() for keys in emission._sort_keys())

    def compare(i: int, j: int) -> int:
        for a, b, u, v in zip(means[i], means[j], variances[i], variances[j], strict=True):
            if (a - b) ** 2 > _CLEAR_SHIFT**2 * max(u, v):
                return -1 if a < b else 1
            if max(u, v) > _CLEAR_RATIO * min(u, v):
                return -1 if u < v else 1
        return 0

    return np.array(
        sorted(sorted(range(len(means)), key=means.__getitem__), key=cmp_to_key(compare))
    )
