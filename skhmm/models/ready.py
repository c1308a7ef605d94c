"""An HMM's parameters, checked and tabulated once for all the queries until they change."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .._memo import until_changed
from .._typing import Array
from ..emissions.arithmetic import log_of
from ..inference.runner import Runner
from ..sequences.batch import Batch
from ..transitions.matrix import Transitions

if TYPE_CHECKING:
    from .hmm import HMMEstimator

_RECORDS = {"statistics_", "history_", "start_scores_", "quantiles_", "narrowest_", "grid_floors_"}


class Ready:
    """A checked copy of the parameters, with the tables that score steps."""

    def __init__(self, hmm: "HMMEstimator") -> None:
        self.model = hmm._model()
        self.scorer, self.n_jobs = self.model.emitter._scorer(), hmm.n_jobs
        transitions, emission = self.model
        self.has_matrix = type(transitions) is Transitions and not emission._emits_on_arcs
        """Whether states emit, and move by one constant matrix."""

    @cached_property
    def log_table(self) -> Array:
        """The log probabilities of the starts, of the ends, and then of each state's moves."""
        moves = self.model.transitions
        ends = np.ones(moves.n_states) if moves.endprob is None else moves.endprob
        return log_of(np.vstack([moves.startprob, ends, moves.transmat]))

    def runner(self, batch: Batch, open_ended: bool = False, continued: bool = False) -> Runner:
        transitions, emission = self.model
        return transitions.runner(
            self.scorer, batch, self.n_jobs, open_ended, continued, emission._emits_on_arcs
        )


def _affects_queries(name: str) -> bool:
    return name.endswith("_") and name not in _RECORDS


ready = until_changed(Ready, _affects_queries)
