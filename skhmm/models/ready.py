"""An HMM's parameters, checked and tabulated once for all the queries until they change."""

from typing import TYPE_CHECKING

from .._memo import until_changed
from ..inference.runner import Runner
from ..sequences.batch import Batch
from ..training.model import Model
from ..transitions.matrix import Transitions

if TYPE_CHECKING:
    from .hmm import HMMEstimator

_RECORDS = {"statistics_", "history_", "start_scores_", "quantiles_", "narrowest_", "grid_floors_"}
"""Fitted attributes that only training reads, so that an edit to them changes no query."""


class Ready:
    """A checked copy of the transitions, with the tables that score steps."""

    def __init__(self, model: Model, n_jobs: int | None) -> None:
        # The family itself isn't kept, as it would hold one more copy of a large alphabet's table.
        self.transitions, self.emits_on_arcs = model.transitions, model.emission._emits_on_arcs
        self.scorer, self.n_jobs = model.emitter._scorer(), n_jobs
        self.has_matrix = type(self.transitions) is Transitions and not self.emits_on_arcs
        """Whether states emit, and move by one constant matrix."""

    def runner(self, batch: Batch, open_ended: bool = False, continued: bool = False) -> Runner:
        return self.transitions.runner(
            self.scorer, batch, self.n_jobs, open_ended, continued, self.emits_on_arcs
        )


def _affects_queries(name: str) -> bool:
    return name.endswith("_") and name not in _RECORDS


def _prepare(hmm: "HMMEstimator") -> Ready:
    return Ready(hmm._model(), hmm.n_jobs)


ready = until_changed(_prepare, _affects_queries)
