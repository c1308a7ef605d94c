"""Transitions that follow covariates, by a multinomial logit for each state."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._checks import ParameterError, as_real_array, check_floats, check_probabilities
from .._typing import Array, Arrays
from ..emissions.arithmetic import log_of
from ..inference.chain import make_chain
from ..inference.runner import Runner, Scorer
from ..sequences.batch import Batch
from . import logits
from .dynamics import power
from .learner import TransitionLearner
from .logits import LEAST_LOGIT, Logits
from .matrix import Transitions

MOST_INFORMATION = 25_000_000
"""The limit on ``n_states**3 * (1 + n_terms)**2``, the size of the information of the logits."""
_LONGEST_STEP = 2.0  # in logits for each standard deviation; Newton's method holds no further
_LEAST_CURVATURE = 1e-10  # as a share of the largest, for covariates that repeat each other


def _softmax(values: Array) -> Array:
    gaps = values - values.max(axis=-1, keepdims=True)
    odds = np.where(gaps > -np.inf, np.exp(gaps.clip(LEAST_LOGIT)), 0.0)
    return odds / odds.sum(axis=-1, keepdims=True)


def _references(allowed: Array) -> Array:
    """Staying, where it is allowed, and otherwise the first allowed move."""
    return np.where(allowed.diagonal(), np.arange(len(allowed)), allowed.argmax(axis=1))


def _curvature(matrix: Array, counts: Array) -> Array:
    """The information of each row's logits, from so many moves out of each state."""
    return (counts * matrix.T).T[:, :, np.newaxis] * (np.eye(len(matrix)) - matrix[:, np.newaxis])


@dataclass(kw_only=True)
class LogisticTransitions(Transitions):
    """``transmat`` follows from the rest: it is the matrix at the covariates' centre."""

    transition_intercept: Array
    transition_coef: Array
    centre: Array
    scale: Array
    """Covariates come encoded, as ``(value - centre) / scale``."""

    state_axes = Transitions.state_axes | {
        **dict.fromkeys(["transition_intercept", "transition_coef", "move_score"], 2),
        "move_information": 3,
    }

    @classmethod
    def of(cls, start: Array, intercept: Array, coef: Array, centre: Array, scale: Array) -> Self:
        return cls(
            start,
            _softmax(intercept + coef @ centre),
            transition_intercept=intercept,
            transition_coef=coef,
            centre=centre,
            scale=scale,
        )

    @classmethod
    def checked_logits(
        cls,
        start: object,
        intercept: object,
        coef: object,
        centre: Array,
        scale: Array,
        suffix: str = "_",
    ) -> Self:
        """Check a user's values, whose shapes kernels trust."""
        n_states = as_real_array("startprob" + suffix, start).size
        start = check_probabilities("startprob" + suffix, start, (n_states,))
        intercept = as_real_array("transition_intercept" + suffix, intercept, (n_states, n_states))
        if not np.isfinite(intercept.max(axis=1)).all():
            raise ParameterError(
                f"transition_intercept{suffix} must be finite, or -inf for a forbidden move, and "
                "must allow a move out of every state."
            )
        coef = check_floats("transition_coef" + suffix, coef, (n_states, n_states, len(centre)))
        return cls.of(start, intercept, coef, centre, scale)

    def against_references(self) -> Self:
        """The same transitions, with logits of 0 for each state's reference."""
        intercept, coef = self.transition_intercept, self.transition_coef
        rows, allowed = np.arange(self.n_states)[:, np.newaxis], intercept > -np.inf
        cells = rows, _references(allowed)[:, np.newaxis]
        coef = (coef - coef[cells]) * allowed[:, :, np.newaxis]
        return self.of(self.startprob, intercept - intercept[cells], coef, self.centre, self.scale)

    @cached_property
    def weights(self) -> Array:
        """``(K, K, 1 + terms)``: the intercepts and coefficients for the encoded covariates."""
        at_centre = self.transition_intercept + self.transition_coef @ self.centre
        return np.dstack([at_centre, self.transition_coef * self.scale])

    def _logits(self) -> Logits:
        allowed = self.transition_intercept > -np.inf
        bounds, targets = np.append(0, allowed.sum(axis=1).cumsum()), allowed.nonzero()[1].copy()
        return Logits(bounds, targets, self.weights[allowed], _references(allowed))

    def runner(
        self,
        scorer: Scorer,
        batch: Batch,
        n_jobs: int | None,
        open_ended: bool = False,
        continued: bool = False,
        emits_on_arcs: bool = False,
    ) -> Runner:
        if batch.covariates is None or batch.covariates.shape[1] != len(self.centre):
            raise ValueError("This use of an HMM does not support transition_covariates.")
        chain = make_chain(self.startprob, 1.0 * (self.transition_intercept > -np.inf))
        return Runner(chain, scorer, batch, n_jobs, open_ended, continued, self._logits())

    def own_statistics(self, count: float) -> Arrays:
        curvature = _curvature(self.transmat, np.full(self.n_states, count))
        information = np.multiply.outer(curvature, np.eye(1 + len(self.centre)))
        own = {"move_score": np.zeros(self.weights.shape), "move_information": information}
        return super().own_statistics(count) | own

    def restate(self, statistics: Arrays, old: Self) -> Arrays:
        """The score shrinks by the step taken, which ``partial_fit`` would otherwise repeat."""
        step = np.nan_to_num(self.weights, neginf=0) - np.nan_to_num(old.weights, neginf=0)
        change = np.einsum("ijkcd,ikd->ijc", statistics["move_information"], step)
        return {"move_score": statistics["move_score"] - change}

    def matrix(self, n_steps: int, covariates: Array | None = None) -> Array:
        if covariates is None:
            return super().matrix(n_steps)
        weights = self.weights
        values = weights[:, :, 0] + np.einsum("...c,ijc->...ij", covariates, weights[:, :, 1:])
        return _softmax(values) if n_steps == 1 else power(_softmax(values), n_steps)

    def _walk(self, first: Array | None, uniforms: Array, covariates: Array | None) -> Array:
        assert covariates is not None and covariates.shape[2] == len(self.centre)
        assert uniforms.shape[1] - covariates.shape[1] == (first is not None)
        start, states = self.startprob if first is None else first, np.empty(uniforms.shape, int)
        logits.walk(
            self._logits(), start.cumsum(), np.array(covariates, order="C"), uniforms, states
        )
        return states


@dataclass(kw_only=True)
class LogisticLearner(TransitionLearner):
    """Each pass takes one step of Newton's method.

    The prior adds its pseudo-counts at the covariates' centre. It also is the precision of a
    normal prior on each coefficient of an encoded covariate, so that perfect separation is finite.
    """

    centre: Array
    scale: Array

    names = ("startprob", "transition_coef")
    kind = LogisticTransitions
    is_exact = False

    def with_given_coef(self, coef_init: object) -> Self:
        n_states, width = len(self.topology.starts), 1 + len(self.centre)
        if n_states**3 * width**2 > MOST_INFORMATION:
            raise ParameterError(
                f"{n_states} states with {width - 1} terms in transition_covariates are too many: "
                f"n_states**3 * (1 + terms)**2 may be at most {MOST_INFORMATION:,}. Use fewer."
            )
        if coef_init is None:
            return self
        coef = check_floats("transition_coef_init", coef_init, (n_states, n_states, width - 1))
        return replace(self, given=self.given | {"transition_coef": coef})

    def plain(self) -> TransitionLearner:
        return TransitionLearner(self.topology, self.prior, self.given, self.fixed)

    def extend(self, plain: Transitions, longest_stay: Callable[[], int]) -> Transitions:
        allowed = self.topology.moves
        coef = self.given.get("transition_coef", np.zeros((*allowed.shape, len(self.centre))))
        # A move that a constant matrix hardly makes may be common at some values of a covariate.
        intercept = log_of(plain.transmat.clip(1e-6) * allowed) - coef @ self.centre
        start = LogisticTransitions.of(plain.startprob, intercept, coef, self.centre, self.scale)
        return start.against_references()

    @cached_property
    def _is_free(self) -> Array:
        allowed = self.topology.moves
        is_free = allowed & (np.arange(len(allowed)) != _references(allowed)[:, np.newaxis])
        held = self.held("transition_coef", (*allowed.shape, len(self.centre)))
        return np.dstack([is_free, is_free[:, :, np.newaxis] & ~held])

    def maximise(self, old: Transitions, statistics: Arrays) -> Transitions:
        weights, prior, ridge = self.estimates(old)["logits"], self._moves.prior, self.prior.min()
        score, information = statistics["move_score"].copy(), statistics["move_information"].copy()
        score[:, :, 0] += prior - prior.sum(axis=1, keepdims=True) * old.transmat
        score[:, :, 1:] -= ridge * weights[:, :, 1:]
        information[..., 0, 0] += _curvature(old.transmat, prior.sum(axis=1))

        # One system for each state, in which an entry that is not learned gets the step 0.
        is_free = self._is_free.reshape(len(weights), -1)
        size = is_free.shape[1]
        curvature = information.swapaxes(2, 3).reshape(-1, size, size)
        curvature = curvature * is_free[:, np.newaxis] * is_free[:, :, np.newaxis]
        diagonal = ridge * (np.arange(size) % weights.shape[2] > 0) + ~is_free
        diagonal += _LEAST_CURVATURE * (curvature.max(axis=(1, 2))[:, np.newaxis] + 1e-100)
        curvature += diagonal[:, np.newaxis] * np.eye(size)
        step = np.linalg.solve(curvature, (score.reshape(-1, size) * is_free)[..., np.newaxis])
        step /= (abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP).clip(1)
        start = self._starts.maximise(statistics["starts"], old.startprob)
        values = {"startprob": start, "logits": weights + step.reshape(weights.shape)}
        return self.with_estimates(old, values)

    def log_prior(self, transitions: Transitions) -> float:
        coef = self.estimates(transitions)["logits"][:, :, 1:]
        return super().log_prior(transitions) - float(self.prior.min() * (coef**2).sum()) / 2

    def free(self, transitions: Transitions) -> dict[str, tuple[str, Array]]:
        return {"startprob": ("simplex", self._starts.is_free), "logits": ("real", self._is_free)}

    def estimates(self, transitions: Transitions) -> Arrays:
        assert isinstance(transitions, LogisticTransitions)
        weights = np.where(self.topology.moves[:, :, np.newaxis], transitions.weights, 0.0)
        return {"startprob": transitions.startprob, "logits": weights.clip(-1e300)}

    def with_estimates(self, transitions: Transitions, values: Arrays) -> Transitions:
        assert isinstance(transitions, LogisticTransitions)
        values = self.estimates(transitions) | values
        is_free, weights = self._is_free[:, :, 1:], values["logits"]
        coef = np.where(is_free, weights[:, :, 1:] / self.scale, transitions.transition_coef)
        is_allowed = transitions.transition_intercept > -np.inf
        intercept = np.where(is_allowed, weights[:, :, 0] - coef @ self.centre, -np.inf)
        return LogisticTransitions.of(values["startprob"], intercept, coef, self.centre, self.scale)

    def gradient(self, transitions: Transitions, statistics: Arrays) -> Arrays:
        start = super().gradient(transitions, statistics)["startprob"]
        return {"startprob": start, "logits": statistics["move_score"]}
