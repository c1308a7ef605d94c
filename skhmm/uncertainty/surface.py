"""The log-likelihood and its gradient, as functions of the free parameters around a fit."""

from itertools import accumulate

import numpy as np
from scipy.sparse import block_diag

from .._typing import Array, Arrays
from ..emissions.constraints import count_free, distances_to_edges, free_directions
from ..training.corpus import Corpus
from ..training.model import Model
from ..transitions.learner import TransitionLearner
from ..transitions.matrix import Transitions

MOST_PARAMETERS = 2000


def flatten(*groups: Arrays) -> Array:
    return np.concatenate([np.ravel(array) for group in groups for array in group.values()])


def unflatten(flat: Array, like: Arrays) -> Arrays:
    pieces = np.split(flat, list(accumulate(array.size for array in like.values())))
    return {n: piece.reshape(like[n].shape) for n, piece in zip(like, pieces, strict=False)}


def check_count(n_parameters: float) -> None:
    if n_parameters > MOST_PARAMETERS:
        raise ValueError(
            f"The model has {n_parameters:,.0f} free parameters, and standard errors are limited "
            f"to {MOST_PARAMETERS:,}, as each takes two passes over X. Use fewer states or a "
            "simpler family, or hold some parameters with fixed=."
        )


class Surface:
    """A *shift* has a coordinate for each degree of freedom, those of the transitions first.

    Each moves one entry in its own units, along with any entry that is tied to it. At a maximum,
    the standard errors don't depend on that choice.
    """

    def __init__(
        self, model: Model, learner: TransitionLearner, corpus: Corpus, n_jobs: int | None
    ) -> None:
        self.model, self.learner, self.corpus, self.n_jobs = model, learner, corpus, n_jobs
        transitions, emission = model
        self._family = emission._for_gradient()
        self._moves, self._emitted = learner.estimates(transitions), emission._values()
        _check_reproduced(transitions, learner.with_estimates(transitions, self._moves))
        free = learner.free(transitions), emission._free(learner.topology.moves)
        parameters = [
            (*each[name], value)
            for each, values in zip(free, (self._moves, self._emitted), strict=True)
            for name, value in values.items()
        ]
        counts = [count_free(constraint, is_free) for constraint, is_free, _ in parameters]
        check_count(sum(counts))
        self.n_moving = sum(counts[: len(self._moves)])
        """How many coordinates belong to the transitions."""
        self.n_move_entries = sum(value.size for value in self._moves.values())
        self.directions = block_diag([free_directions(*p)[1] for p in parameters], "csr")
        """How each coordinate moves the flat entries."""
        self._flat = flatten(self._moves, self._emitted)
        self.values, self.fall, self.rise = np.hstack([_describe(*p) for p in parameters])
        """Each coordinate's own entry, and how far it may move either way."""

    def transitions_at(self, shift: Array) -> Transitions:
        if not shift[: self.n_moving].any():
            return self.model.transitions
        values = unflatten(self._flat + shift @ self.directions, self._moves)
        return self.learner.with_estimates(self.model.transitions, values)

    def _model_at(self, shift: Array) -> Model:
        flat = (self._flat + shift @ self.directions)[self.n_move_entries :]
        emission = self._family._with_values(unflatten(flat, self._emitted))
        return Model(self.transitions_at(shift), emission)

    def evaluate(self, shift: Array) -> tuple[float, Array, float]:
        """Run an E-step: return the log-likelihood, its gradient and the log prior."""
        model = self._model_at(shift)
        log_likelihood, statistics = self.corpus.expect(model, False, self.n_jobs)
        by_move = self.learner.gradient(model.transitions, statistics)
        by_emission = model.emitter._gradient(statistics)
        gradient = flatten(
            {name: by_move[name] for name in self._moves},
            {name: by_emission[name] for name in self._emitted},
        )
        log_prior = self.learner.log_prior(model.transitions) + model.emission._log_prior()
        return log_likelihood, self.directions @ gradient, log_prior

    def next_pass(self) -> Array:
        """How far a pass of EM would move each coordinate of the emissions; inf for the others."""
        statistics = self.corpus.expect(self.model, False, self.n_jobs)[1]
        new = self.model.emission._maximise(statistics)._values()
        moved = np.append(np.full(self.n_move_entries, np.inf), flatten(new))
        return abs(self.directions) @ abs(moved - self._flat)


def _check_reproduced(fitted: Transitions, rebuilt: Transitions) -> None:
    for name, value in fitted.values().items():
        if not np.allclose(rebuilt.values().get(name, value), value, atol=1e-4):
            raise ValueError(
                f"{name}_ doesn't follow from the other parameters, as stationary_start or "
                "durations says that it does. Fit again after changing the settings."
            )


def _describe(constraint: str, is_free: Array, value: Array) -> Array:
    entries, directions = free_directions(constraint, is_free, value)
    fall, rise = (room.ravel()[entries] for room in distances_to_edges(constraint, value))
    if constraint == "simplex":  # it can take only what its partner has
        rise = fall - directions @ value.ravel()
    return np.array([value.ravel()[entries], fall, rise])
