"""Learning the coupling: by maximum likelihood on trees, and by leaving one out on loops.

On loops the likelihood has a normalising constant that can't be computed. Its approximate maximum
is also too weak for real regions, which are smoother than a Potts prior's own draws.
"""

from typing import NamedTuple

import numpy as np

from .._typing import Arrays
from ..emissions.base import Emission
from .graph import Graph
from .sites import Potts, Sites

_PSEUDO_COUNT = 0.01  # of edges that agree and that differ, as for an HMM's moves
_MULTIPLES = 1.1 ** np.arange(-24, 17)  # of the typical coupling: from a tenth to over four times
_SWEEPS_A_TRIAL = 10
_TIE = 1.0  # nats
_PATIENCE = 4  # trials that must all fall short of the best before the search ends


def typical_coupling(graph: Graph) -> float:
    """About what suits smooth regions: 1.3 on a square grid, and less with more neighbours."""
    return 4 / max(graph.mean_degree - 1, 1.5)


class PottsLearner(NamedTuple):
    """Does for the coupling what ``TransitionLearner`` does for an HMM's transitions."""

    n_states: int
    n_edges: float
    is_held: bool
    is_exact: bool = True

    def log_prior(self, potts: Potts) -> float:
        return 0.0

    def maximise(self, old: Potts, statistics: Arrays) -> Potts:
        """On a tree, the odds that an edge's ends agree are ``exp(coupling) / (n_states - 1)``."""
        if self.is_held:
            return Potts(old.coupling, statistics["cavities"])
        if not self.n_edges:
            return Potts(0.0)
        n_differing = float(statistics["n_differing"])
        odds = (self.n_edges - n_differing + _PSEUDO_COUNT) / (n_differing + _PSEUDO_COUNT)
        return Potts(float(np.log(max(odds * (self.n_states - 1), 1))), statistics["cavities"])


def best_predicting_coupling(sites: Sites, emission: Emission) -> float:
    """Raise the coupling while it helps to predict each site from the others.

    Of couplings that predict about equally well, return the weakest.
    """
    propagation = sites.propagation(emission)
    couplings, totals = np.append(0, typical_coupling(sites.graph) * _MULTIPLES), []
    for coupling in couplings:
        propagation.run(coupling, _SWEEPS_A_TRIAL)
        totals.append(propagation.leave_one_out() @ sites.weights)
        if max(totals[-_PATIENCE:]) < max(totals) - _TIE:
            break
    return float(couplings[np.argmax(totals >= max(totals) - _TIE)])
