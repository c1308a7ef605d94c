"""Finding the regions behind a value that keeps turning up, such as the 0 of a clipped image.

A state that sits on such a value has the highest likelihood, yet may say nothing of where the
regions lie. So, as for an HMM, fits are compared by how much they learn from the neighbours.
"""

from collections.abc import Callable

import numpy as np

from .._typing import Array
from ..emissions.arithmetic import log_of
from ..sequences.batch import Batch
from ..training.em import Fit
from ..training.repeats import CLEAR_FACTOR, CLEAR_GAIN
from .learning import potts_of
from .propagation import MOST_SWEEPS, Propagation
from .sites import Sites


def look_past_repeats(sites: Sites, fit_to: Callable[[Sites], Fit]) -> Fit:
    """Fit; if a state has collapsed, fit again without the repeated values, and keep the better."""
    first = fit_to(sites)
    if not first.model.emission._has_spike(first.statistics["occupancy"]):
        return first
    pairs = zip(first.model.emission._without_mode(sites.values), sites.values, strict=True)
    values = tuple(x if x is whole else _without_limits(np.asarray(x), whole) for x, whole in pairs)
    if not Batch(values, np.array([0, sites.graph.n_sites])).count_observed(enough=1):
        return first
    second = fit_to(others := Sites(sites.graph, values, sites.weights))
    # The repeated values still belong to their regions, so they count in a last M-step.
    emission, beliefs = second.model.emission, _settled(second, others).conclude(sites.weights)[0]
    second.statistics = sites.statistics(emission, beliefs)
    second.model = second.model._replace(emission=emission._maximise(second.statistics))
    to_beat = CLEAR_FACTOR * _gain_from_neighbours(first, sites) + CLEAR_GAIN
    return second if _gain_from_neighbours(second, sites) > to_beat else first


def _without_limits(x: Array, whole: Array) -> Array:
    """Mark each column's lowest and highest values as missing: an image clips at both ends."""
    return np.where((whole == np.fmin.reduce(whole)) | (whole == np.fmax.reduce(whole)), np.nan, x)


def _settled(fit: Fit, sites: Sites) -> Propagation:
    return sites.propagation(fit.model.emission).run(potts_of(fit).coupling, MOST_SWEEPS)


def _gain_from_neighbours(fit: Fit, sites: Sites) -> float:
    """How much better the sites are predicted from each other than from the states' shares."""
    propagation = _settled(fit, sites)
    shares = sites.weights @ propagation.conclude(sites.weights)[0] / sites.n_steps
    alone = propagation.tops + log_of(propagation.tables.likelihoods @ shares)
    return float((propagation.leave_one_out() - alone) @ sites.weights)
