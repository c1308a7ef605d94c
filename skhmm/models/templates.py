"""Several HMMs held as the blocks of one."""

import numpy as np
from scipy.linalg import block_diag

from .._checks import ParameterError, check_integer
from .base import SequenceModel
from .hmm import MOST_STATES, HMMEstimator
from .moves import transition_learner


def with_templates(model: SequenceModel, n_templates: int) -> HMMEstimator:
    """Return a model that holds several copies of ``model`` as blocks with no moves between."""
    if not isinstance(model, HMMEstimator):
        raise ParameterError(f"n_templates above 1 needs an HMM; got {type(model).__name__}.")
    if model.emissions_init:
        raise ParameterError("n_templates above 1 needs the emissions' *_init to be None.")
    check_integer("n_templates * n_states", n_templates * model.n_states, high=MOST_STATES)
    learner = transition_learner(model)
    topology, given = learner.topology, learner.given
    start = given.get("startprob", topology.starts / topology.starts.sum())
    moves = block_diag(*[given["transmat"]] * n_templates) if "transmat" in given else None
    return model.set_params(
        n_states=n_templates * model.n_states,
        topology=block_diag(*[topology.moves] * n_templates),
        startprob_init=np.tile(start, n_templates) / n_templates,
        transmat_init=moves,
    )
