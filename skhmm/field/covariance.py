"""Whether the default Gaussian must model the correlations between columns.

A colour's channels share much of their noise. Taken as independent, they count it several times,
which outvotes the neighbours: at a correlation of 0.5, simulated regions were not found at all.
"""

import numpy as np

from ..emissions.base import Emission
from ..emissions.gaussian import Gaussian
from .sites import Sites

_MOST_EDGES, _MOST_COLUMNS = 2**14, 256
_MOST_OVERCOUNT = 1.25
_EDGES_AN_ENTRY = 5  # of the states' covariance matrices; with fewer, they share one matrix


def with_suited_covariance(emission: Gaussian, sites: Sites) -> Emission:
    """Judge the noise by the differences between neighbours, which mostly share a state."""
    graph, n_columns = sites.graph, emission.n_columns_
    n_edges = min(graph.n_edges, _MOST_EDGES)
    if not 1 < n_columns <= min(n_edges / 10, _MOST_COLUMNS):
        return emission
    edges = np.linspace(0, 2 * graph.n_edges - 1, n_edges).astype(int)
    ends = graph.neighbours[np.append(edges, graph.opposites[edges])]
    points = emission._coordinates([part[ends] for part in sites.values], sites.weights[ends])
    differences = points[:n_edges] - points[n_edges:]
    differences /= np.linalg.norm(differences, axis=0).clip(1e-300)
    # The correlations' largest eigenvalue is how many times the same noise would be counted.
    overcount = np.linalg.eigvalsh(differences.T @ differences)[-1]
    by_chance = (1 + np.sqrt(n_columns / n_edges)) ** 2
    if overcount < _MOST_OVERCOUNT * by_chance:
        return emission
    has_enough = n_edges >= _EDGES_AN_ENTRY * emission.n_states_ * n_columns**2
    return emission._replace(covariance_type="full" if has_enough else "tied")
