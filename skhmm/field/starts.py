"""Where the fits of a field start, and the part of a large field on which they are tried."""

import numpy as np
from sklearn.cluster import kmeans_plusplus

from .._typing import Array
from ..emissions.base import Emission
from ..emissions.clustering import cluster, standardised
from .coupling import typical_coupling
from .graph import Graph
from .sites import Potts, Sites

_MOST_SAMPLED = 2**15  # sites, as for an HMM's starts
_SMALL_PATCH, _LARGE_PATCH = 16, 512  # sites; the first is looked at, and the second trained on
_N_SPARES = 5
_WAYS = (
    (8, False, True),
    (32, True, True),
    (0, False, False),
    (4, False, False),
    (4, True, True),
    (1, False, False),
)
"""Each start's rounds of smoothing, whether it sees the local spread, and whether it has spare
states at first. Without those, k-means cuts a large region in two and misses a small one."""


def subsample(sites: Sites, emission: Emission, rng: np.random.Generator) -> Sites:
    """Return all the sites or, if they are many, patches of them that differ from each other.

    Patches taken at random would miss a small region.
    """
    graph = sites.graph
    if graph.n_sites <= _MOST_SAMPLED:
        return sites
    roots = rng.permutation(graph.n_sites)
    chosen, firsts = graph.patches(roots, _SMALL_PATCH, _MOST_SAMPLED)
    points = emission._coordinates([part[chosen] for part in sites.values], sites.weights[chosen])
    means = np.add.reduceat(points, firsts) / np.diff(firsts, append=len(chosen))[:, np.newaxis]
    seed = int(rng.integers(2**31))
    _, unlike = kmeans_plusplus(means, _MOST_SAMPLED // _LARGE_PATCH // 2, random_state=seed)
    roots = np.append(chosen[firsts[unlike]], roots)
    return sites.take(graph.patches(roots, _LARGE_PATCH, _MOST_SAMPLED)[0])


def _smoothed(points: Array, graph: Graph, n_rounds: int) -> Array:
    """In each round, a site takes the mean of itself and its neighbours."""
    joined, sizes = graph.matrix().astype(float), graph.degrees[:, np.newaxis] + 1
    for _ in range(n_rounds):
        points = (points + joined @ points) / sizes
    return points


def _started(emission: Emission, sites: Sites, groups: Array, rng: np.random.Generator) -> Emission:
    """Return a family with a state for each column of the ``(sites, groups)`` responsibilities."""
    sample = emission._sample(sites.values, sites.weights, np.zeros(len(groups), bool))
    sized = emission._for_training(groups.shape[1], {}, {})
    return sized._start(sample, groups, rng)._constrained()


def make_start(
    sites: Sites, emission: Emission, number: int, rng: np.random.Generator
) -> tuple[Potts, Emission]:
    """Cluster the sites after smoothing them over the graph, which averages the noise away."""
    n_rounds, with_spread, with_spares = _WAYS[number % len(_WAYS)]
    points = emission._coordinates(sites.values, sites.weights)
    if with_spread:
        spreads = np.sqrt(abs(points - _smoothed(points, sites.graph, 1)))
        points = standardised(np.hstack([points, spreads]), sites.weights)
    n_groups = emission.n_states_ + with_spares * _N_SPARES
    groups = cluster(_smoothed(points, sites.graph, n_rounds), sites.weights, n_groups, rng)
    # The starts that smooth little are there for data whose neighbours agree little.
    coupling = typical_coupling(sites.graph) * min(0.2 + 0.4 * n_rounds, 1)
    return Potts(coupling), _started(emission, sites, groups, rng)


def without_spares(
    sites: Sites, emission: Emission, beliefs: Array, n_states: int, rng: np.random.Generator
) -> Emission:
    """Give one state's sites to another, where that costs least, until ``n_states`` are left."""
    scores = emission._log_likelihoods(sites.values).clip(-1e100)
    totals = (beliefs.T * sites.weights) @ scores  # of the row's sites, under the column's state
    while len(totals) > n_states:
        costs = totals.diagonal()[:, np.newaxis] - totals
        np.fill_diagonal(costs, np.inf)
        gone, heir = np.unravel_index(costs.argmin(), costs.shape)
        totals[heir] += totals[gone]
        beliefs[:, heir] += beliefs[:, gone]
        totals, beliefs = (
            np.delete(np.delete(totals, gone, 0), gone, 1),
            np.delete(beliefs, gone, 1),
        )
    return _started(emission, sites, beliefs, rng)
