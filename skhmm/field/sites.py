"""Encoded data on a graph, and the E-step."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._typing import Array, Arrays
from ..emissions.base import Emission
from ..inference.queries import sum_statistics
from ..sequences.mapped import BLOCK_SIZE, Steps
from .graph import Graph
from .propagation import Propagation

SWEEPS_A_PASS = 2  # the messages settle over the passes, along with the parameters


class Potts(NamedTuple):
    """What a field has in place of an HMM's transitions."""

    coupling: float
    cavities: Array | None = None
    """Where belief propagation got to in the last pass of training."""

    def restate(self, statistics: Arrays, old: "Potts") -> Arrays:
        return {}


@dataclass
class Sites:
    """Does for a field what ``Corpus`` does for an HMM. Its arrays are in the graph's order."""

    graph: Graph
    values: tuple[Array, ...]
    weights: Array

    @classmethod
    def of(cls, graph: Graph, values: tuple[Steps, ...], weights: Array, rows: Array) -> "Sites":
        """Give each site of the graph its row of the values and the weights."""
        return cls(graph, tuple(part[rows] for part in values), weights[rows])

    @cached_property
    def n_steps(self) -> float:
        """The weighted number of sites."""
        return float(self.weights.sum())

    @cached_property
    def n_edges(self) -> float:
        """The weighted number of edges."""
        return float(self.weights @ self.graph.degrees) / 2

    def take(self, chosen: Array) -> "Sites":
        """Keep some sites, and the edges among them."""
        graph = Graph.of(self.graph.matrix()[chosen][:, chosen])
        return Sites.of(graph, self.values, self.weights, chosen[graph.rows])

    def _blocks(self, emission: Emission) -> Iterator[tuple[slice, list[Array]]]:
        size = max(BLOCK_SIZE // (emission._width + sum(x.shape[1] for x in self.values)), 256)
        for first in range(0, self.graph.n_sites, size):
            block = slice(first, first + size)
            yield block, [part[block] for part in self.values]

    def propagation(self, emission: Emission, cavities: Array | None = None) -> Propagation:
        """Score the sites, ready for belief propagation."""
        scores, tops = np.empty((self.graph.n_sites, emission.n_states_)), 0 * self.weights
        for block, values in self._blocks(emission):
            found = emission._log_likelihoods(values)
            tops[block] = top = found.max(axis=1)
            with np.errstate(invalid="ignore"):
                scores[block] = found - top[:, np.newaxis]
        scores[tops == -np.inf] = 0.0  # an impossible site tells its neighbours nothing
        return Propagation(self.graph, scores, tops, cavities)

    def statistics(self, emission: Emission, beliefs: Array) -> Arrays:
        sums = emission._zero_statistics()
        for block, values in self._blocks(emission):
            weights = beliefs[block] * self.weights[block, np.newaxis]
            sums = sum_statistics([sums, emission._sum_steps(values, weights)])
        return sums | {"occupancy": self.weights @ beliefs}

    def expect(
        self, model: tuple[Potts, Emission], best_only: bool, n_jobs: int | None
    ) -> tuple[float, Arrays]:
        """Run an E-step: return the log-likelihood, up to a constant, and the statistics."""
        (coupling, cavities), emission = model
        propagation = self.propagation(emission, cavities).run(coupling, SWEEPS_A_PASS)
        beliefs, log_total, n_differing = propagation.conclude(self.weights)
        # This normalises the prior on a tree. On loops, the passes hold the coupling constant.
        log_total -= self.n_edges * np.log1p((emission.n_states_ - 1) * np.exp(-coupling))
        of_edges = {"n_differing": np.array(n_differing), "cavities": propagation.tables.cavities}
        return log_total, self.statistics(emission, beliefs) | of_edges

    def explain_impossible(self, model: tuple[Potts, Emission]) -> ValueError:
        row = self.graph.rows[self.propagation(model[1]).tops.argmin()]
        return ValueError(
            f"Site {row} of X has probability 0 in every state. Mark its value as missing, or "
            "choose a family that allows it."
        )
