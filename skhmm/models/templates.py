"""Several HMMs held as the blocks of one."""

from typing import Any

import numpy as np
from scipy.linalg import block_diag

from .._checks import ParameterError, check_integer
from .hmm import MOST_STATES, BaseHMM


def with_templates(model: Any, n_templates: int) -> BaseHMM:
    """Return a model that holds several copies of ``model`` as blocks with no moves between."""
    if not isinstance(model, BaseHMM):
        raise ParameterError(f"n_templates above 1 needs an HMM; got {type(model).__name__}.")
    if any(getattr(model, name + "_init") is not None for name in model._emission_names):
        raise ParameterError("n_templates above 1 needs the emissions' *_init to be None.")
    check_integer("n_templates * n_states", n_templates * model.n_states, high=MOST_STATES)
    topology, given = model._given_chain()
    start = given.get("startprob", topology.starts / topology.starts.sum())
    return model.set_params(
        n_states=n_templates * model.n_states,
        topology=block_diag(*[topology.moves] * n_templates),
        startprob_init=np.tile(start, n_templates) / n_templates,
        transmat_init=block_diag(*[given["transmat"]] * n_templates)
        if "transmat" in given
        else None,
    )
