"""The training loop: expectation-maximisation from one start."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .._checks import check_floats
from .._parallel import stop_if_abandoned
from .._typing import Array, Arrays
from ..emissions.differences import GRADIENT
from ..transitions.learner import TransitionLearner
from .corpus import Corpus
from .model import Model

_MOST_HALVINGS = 12
_ROUNDING = 1e-14
_SLIGHT_FALL = 1e-3  # a step; an update that overshoots by more is not near its optimum
_STEP_DECAY = 0.6  # stepwise EM converges for exponents above 0.5, and fastest near it
_MOST_EMPHASIS = 4  # a small batch counts at most this many times its share of all the steps


@dataclass
class Fit:
    """Where one start has got to."""

    model: Model
    statistics: Arrays = field(default_factory=dict)
    """What ``model`` was estimated from."""
    history: list[float] = field(default_factory=list)
    converged: bool = False
    is_stuck: bool = False
    """Whether the update leads downhill, however short its step."""
    ignores_modes: bool = False
    """Whether each column's commonest value had no say in the posteriors."""
    omits_modes: bool = False
    """Whether that value was left out altogether."""
    previous: Model | None = None
    """The model that the last entry of ``history`` is about."""
    start: int = 0
    """The number of the start from which it descends."""

    @property
    def occupancy(self) -> Array:
        """The expected number of steps in each state."""
        return self.statistics["moves"].sum(axis=0) + self.statistics["starts"]


@dataclass
class Trainer:
    """Maximises the log-likelihood plus the log prior."""

    transitions: TransitionLearner
    best_only: bool
    max_iter: int
    tol: float

    def log_prior(self, model: Model) -> float:
        return self.transitions.log_prior(model.transitions) + model.emission._log_prior()

    def maximise(self, model: Model, statistics: Arrays) -> tuple[Model, Arrays]:
        """Run an M-step; return the new model, and the statistics restated for it."""
        emission = model.emission._maximise(statistics)
        new = Model(self.transitions.maximise(model.transitions, statistics), emission)
        restated = new.transitions.restate(statistics, model.transitions)
        return new, statistics | emission._restate(statistics, model.emission) | restated

    def _is_exact(self, model: Model) -> bool:
        return self.transitions.is_exact and model.emission._is_exact

    def _step_back(self, new: Model, old: Model, is_last: bool) -> Model:
        """Halve the updates that may have overshot or, as a last resort, undo them."""
        learner, moves = self.transitions, new.transitions
        if not learner.is_exact:
            moves = old.transitions if is_last else learner.halfway(moves, old.transitions)
        return Model(moves, old.emission if is_last else new.emission._halfway_to(old.emission))

    def _evaluate(
        self, fit: Fit, corpus: Corpus, n_jobs: int | None
    ) -> tuple[float, Arrays, float]:
        """Run an E-step, after halving an iterative update for as long as it lowers the objective.

        Return the objective, the statistics, and how far the full step fell, if it was halved.
        """
        fall = 0.0
        for n_left in range(_MOST_HALVINGS, -1, -1):
            log_likelihood, statistics = corpus.expect(fit.model, self.best_only, n_jobs)
            objective = log_likelihood + self.log_prior(fit.model)
            if fit.previous is None or self._is_exact(fit.model) or not n_left:
                break
            if objective >= fit.history[-1] - _ROUNDING * abs(fit.history[-1]):
                break
            fall = fall or fit.history[-1] - objective
            fit.model = self._step_back(fit.model, fit.previous, is_last=n_left == 1)
        if not np.isfinite(objective):
            raise corpus.explain_impossible(fit.model)
        return objective, statistics, fall

    def advance(
        self,
        fit: Fit,
        corpus: Corpus,
        n_passes: int,
        n_jobs: int | None,
        on_pass: Callable[[], object] | None = None,
    ) -> Fit:
        """Continue a fit until it converges, or has had ``n_passes`` in all."""
        while not (fit.converged or fit.is_stuck) and len(fit.history) < n_passes:
            stop_if_abandoned()
            objective, statistics, fall = self._evaluate(fit, corpus, n_jobs)
            if fit.history and abs(objective - fit.history[-1]) < self.tol * corpus.n_steps:
                fit.is_stuck = _SLIGHT_FALL * corpus.n_steps < fall < np.inf
                fit.converged = not fit.is_stuck
            fit.history.append(objective)
            fit.previous = fit.model
            fit.model, fit.statistics = self.maximise(fit.model, statistics)
            if on_pass:
                on_pass()
        return fit

    def finish(self, fit: Fit, corpus: Corpus, n_jobs: int | None) -> None:
        """Check the last update of a fit that will be kept, as it may have overshot too."""
        if not self._is_exact(fit.model):
            fit.statistics = self._evaluate(fit, corpus, n_jobs)[1]

    def step(
        self, fit: Fit, n_seen: float, corpus: Corpus, n_jobs: int | None, log_entry: Array | None
    ) -> tuple[Fit, Arrays]:
        """Run one pass of stepwise EM: move the running statistics toward a new batch's.

        Return the new fit, and the batch's own statistics.
        """
        log_likelihood, batch = corpus.expect(fit.model, self.best_only, n_jobs, log_entry)
        if not np.isfinite(log_likelihood):
            raise corpus.explain_impossible(fit.model)
        share = corpus.n_steps / (n_seen + corpus.n_steps)
        size = min(share**_STEP_DECAY, _MOST_EMPHASIS * share)
        old, new = (1 - size) * (n_seen + corpus.n_steps) / n_seen, size / share
        statistics = {}
        for name, values in batch.items():
            # A gradient is gathered only while entries are fixed. Until then it was about 0.
            absent = 0 * values if GRADIENT in name else None
            before = check_floats("statistics_", fit.statistics.get(name, absent), values.shape)
            # A batch without a start, or without a move, is no reason to forget the earlier ones.
            is_silent = name == "starts" or (
                name == "moves" and fit.model.transitions.endprob is None
            )
            statistics[name] = (
                before if is_silent and not values.any() else old * before + new * values
            )
        objective = log_likelihood + self.log_prior(fit.model)
        return Fit(*self.maximise(fit.model, statistics), [objective]), batch
