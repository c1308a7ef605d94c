"""Belief propagation under a Potts prior.

An edge weighs 1 where its ends agree, and ``t = exp(-coupling)`` where they differ. What a site
tells a neighbour is its *cavity* distribution: its belief about its own state, without that
neighbour's say. The neighbour weighs state ``k`` by the message ``t + (1 - t) * cavity[k]``.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from .._jit import inlined, kernel
from .._parallel import stop_if_abandoned
from .._typing import Array
from .graph import Graph

HIGHEST_COUPLING = 100
MOST_SWEEPS = 200
_SAFE_EXPONENT = 400.0  # a product of messages above exp(-400) is far from underflow
_SETTLED = 1e-4  # a smaller change in a cavity distribution is not passed on
_HUB_RATIO = 10
_GROWTH = 1.15  # of the coupling, from sweep to sweep, until it has its full strength


class Tables(NamedTuple):
    """What the kernels work on. The first three are the graph's."""

    offsets: Array
    neighbours: Array
    opposites: Array
    scores: Array
    """``(sites, states)`` log-likelihoods, less each site's highest."""
    likelihoods: Array
    cavities: Array
    """Row ``e`` is what ``neighbours[e]`` tells the site that lists it."""
    hub_degree: float
    """A site with more neighbours than this shares out the say that so many would get."""


@inlined
def _multiply(
    tables: Tables, site: int, coupling: float, t: float, with_data: bool, product: Array
) -> float:
    """Multiply a site's messages, and its likelihoods if asked; return the log of a scale."""
    edges = range(np.uint64(tables.offsets[site]), np.uint64(tables.offsets[site + 1]))
    if len(edges) * coupling < _SAFE_EXPONENT:
        for k in range(len(product)):
            value = tables.likelihoods[site, k] if with_data else 1.0
            for edge in edges:
                value *= t + (1 - t) * tables.cavities[edge, k]
            product[k] = value
        return 0.0
    top = -np.inf  # a hub has so many messages that they are added as logs
    for k in range(len(product)):
        product[k] = tables.scores[site, k] if with_data else 0.0
        for edge in edges:
            product[k] += math.log(t + (1 - t) * tables.cavities[edge, k])
        top = max(top, product[k])
    for k in range(len(product)):
        product[k] = math.exp(product[k] - top)
    return top


@inlined
def _is_leaf(tables: Tables, site: int) -> bool:
    return bool(tables.offsets[site + 1] - tables.offsets[site] == 1)


@kernel
def _sweep(tables: Tables, coupling: float, is_due: Array, is_backward: bool) -> None:
    """Let each site that is due tell its neighbours, and mark those that hear something new."""
    (n_sites, n_states), cavities, t = tables.scores.shape, tables.cavities, math.exp(-coupling)
    belief, cavity = np.empty(n_states), np.empty(n_states)
    for turn in range(n_sites):
        site = n_sites - 1 - turn if is_backward else turn
        if not is_due[site]:
            continue
        is_due[site] = False
        _multiply(tables, site, coupling, t, True, belief)
        first, stop = tables.offsets[site], tables.offsets[site + 1]
        for edge in range(np.uint64(first), np.uint64(stop)):
            total = change = 0.0
            for k in range(n_states):
                cavity[k] = belief[k] / (t + (1 - t) * cavities[edge, k])
                total += cavity[k]
            neighbour, opposite = (
                np.uint32(tables.neighbours[edge]),
                np.uint32(tables.opposites[edge]),
            )
            scale = 1 / total
            if stop - first > tables.hub_degree and not _is_leaf(tables, neighbour):
                say = tables.hub_degree / (stop - first)
                for k in range(n_states):
                    cavity[k] = say * cavity[k] + (1 - say) * total / n_states
            for k in range(n_states):
                change += abs(cavity[k] * scale - cavities[opposite, k])
                cavities[opposite, k] = cavity[k] * scale
            is_due[neighbour] |= change > _SETTLED


@kernel
def _conclude(tables: Tables, coupling: float, weights: Array) -> tuple[Array, float, float]:
    (n_sites, n_states), cavities, t = tables.scores.shape, tables.cavities, math.exp(-coupling)
    beliefs, belief = np.empty((n_sites, n_states)), np.empty(n_states)
    log_total = n_differing = 0.0
    for site in range(n_sites):
        term = _multiply(tables, site, coupling, t, True, belief)
        total = belief.sum()
        for k in range(n_states):
            beliefs[site, k] = belief[k] / total
        # Bethe's formula: the sites' totals count each edge twice, so its own is divided out.
        for edge in range(tables.offsets[site], tables.offsets[site + 1]):
            opposite = tables.opposites[edge]
            if edge < opposite:
                same = 0.0
                for k in range(n_states):
                    same += cavities[edge, k] * cavities[opposite, k]
                edge_total = t + (1 - t) * same
                n_differing += weights[site] * (1 - same / edge_total)
                total /= edge_total
                if total > 1e100:
                    term, total = term + math.log(total), 1.0
        log_total += weights[site] * (term + math.log(total))
    return beliefs, log_total, n_differing


@kernel
def _leave_one_out(tables: Tables, coupling: float) -> Array:
    (n_sites, n_states), t = tables.scores.shape, math.exp(-coupling)
    out, joint, prior = np.empty(n_sites), np.empty(n_states), np.empty(n_states)
    for site in range(n_sites):
        log_scale = _multiply(tables, site, coupling, t, True, joint)
        log_scale -= _multiply(tables, site, coupling, t, False, prior)
        out[site] = log_scale + math.log(joint.sum() / prior.sum())
    return out


class Propagation:
    """The messages on a graph, given each site's highest log-likelihood, and all of them less that.

    Given ``cavities`` from an earlier run, it goes on from those, and overwrites them.
    """

    def __init__(self, graph: Graph, scores: Array, tops: Array, cavities: Array | None) -> None:
        self.graph, self.tops, self.coupling = graph, tops, 0.0 if cavities is None else np.inf
        if cavities is None:
            cavities = np.full((2 * graph.n_edges, scores.shape[1]), 1 / scores.shape[1])
        edges = graph.offsets, graph.neighbours, graph.opposites
        # One site that was joined to every pixel took an image from 96% right to 52%.
        hub_degree = _HUB_RATIO * graph.mean_degree if graph.has_loops else np.inf
        self.tables = Tables(*edges, scores, np.exp(scores), cavities, hub_degree)

    def run(self, coupling: float, n_sweeps: int) -> Self:
        """Sweep toward the roots and back, which is exact on a tree; on loops, up to n times."""
        rising: list[float] = []
        if self.graph.has_loops:
            # At full strength, the first sites to speak would drag the later ones along with them.
            weaker = max(self.coupling, 1 / self.graph.mean_degree)
            while (weaker := weaker * _GROWTH) < coupling:
                rising.append(weaker)
        self.coupling, is_due = coupling, np.ones(self.graph.n_sites, bool)
        for number, strength in enumerate(rising + [coupling] * n_sweeps):
            stop_if_abandoned()
            if number < len(rising) + 2:
                is_due[:] = True
            elif not (self.graph.has_loops and is_due.any()):
                break
            _sweep(self.tables, strength, is_due, number % 2 == 0)
        return self

    def conclude(self, weights: Array) -> tuple[Array, float, float]:
        """Return each site's beliefs, and two weighted sums.

        One is the log of the total, over all labellings, of the likelihoods times the edges'
        weights. The other is the expected number of edges whose ends differ.
        """
        beliefs, log_total, n_differing = _conclude(self.tables, self.coupling, weights)
        return beliefs, log_total + float(self.tops @ weights), n_differing

    def leave_one_out(self) -> Array:
        """The log-likelihood of each site's data, given that of all the other sites."""
        return self.tops + _leave_one_out(self.tables, self.coupling)
