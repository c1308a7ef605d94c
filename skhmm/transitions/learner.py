"""Learning a constant matrix: where it starts, its M-step, its prior and its gradient."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from .._checks import SUM_TOLERANCE, ParameterError, check_floats, check_mask, check_probabilities
from .._typing import Array, Arrays
from ..emissions.arithmetic import normalise_rows, ratio
from .matrix import Transitions
from .topology import Topology


@dataclass
class Rows:
    """Which entries of some rows of probabilities are learned, and their pseudo-counts."""

    is_free: Array
    is_held: Array
    prior: Array

    def __post_init__(self) -> None:
        self.is_free = self.is_free & ~self.is_held
        self.prior = self.prior * self.is_free
        self._holds_some, self._counted = self.is_held.any(), np.flatnonzero(self.prior)
        self._pseudo_counts = self.prior.take(self._counted)

    def maximise(self, counts: Array, old: Array) -> Array:
        """Share what the held entries leave of each row in proportion to the counts."""
        if not self._holds_some:
            return normalise_rows(counts + self.prior, old)
        rest = (old * self.is_free).sum(axis=-1, keepdims=True)
        shares = normalise_rows((counts + self.prior) * self.is_free, ratio(old, rest, old))
        return np.where(self.is_free, rest * shares, old)

    def log_prior(self, probabilities: Array) -> float:
        if not len(self._counted):
            return 0.0
        values = probabilities.take(self._counted)
        return float(self._pseudo_counts.dot(np.log(values, out=values, where=values > 0)))


@dataclass
class TransitionLearner:
    """How transitions are learned: what is allowed, where they start, and what stays there."""

    topology: Topology
    prior: Array
    """A pseudo-count for all moves, or for each. Starts and ends get the smallest."""
    given: Arrays = field(default_factory=dict)
    fixed: Mapping[str, Array] = field(default_factory=dict)
    """A mask for each parameter that has entries held, those of the emissions included."""

    names: ClassVar[tuple[str, ...]] = ("startprob", "transmat")
    """What can be given and fixed."""
    kind: ClassVar[type[Transitions]] = Transitions
    is_exact: ClassVar[bool] = True
    """Whether ``maximise`` is known never to lower the likelihood."""

    def with_given(self, startprob_init: object, transmat_init: object) -> Self:
        """Check the starting values. Their zeros narrow the topology."""
        topology, given = self.topology, dict(self.given)
        n_states, has_end = len(topology.starts), topology.ends is not None
        if startprob_init is not None:
            given["startprob"] = check_probabilities("startprob_init", startprob_init, (n_states,))
            topology = topology._replace(starts=given["startprob"] > 0)
        if transmat_init is None:
            return replace(self, topology=topology, given=given)
        moves = check_floats("transmat_init", transmat_init, (n_states, n_states))
        rest = 1 - moves.sum(axis=1)
        end = np.where(has_end & (rest > SUM_TOLERANCE), rest, 0.0)
        given["transmat"] = check_probabilities("transmat_init", moves, moves.shape, 1 - end)
        if (is_forbidden := (moves > 0) & ~topology.moves).any():
            forbidden = np.argwhere(is_forbidden)
            raise ParameterError(
                f"transmat_init allows a move from state {forbidden[0, 0]} to {forbidden[0, 1]}, "
                "which the topology forbids. Set it to 0, or change the topology."
            )
        if end.any():
            given["endprob"], topology = end, topology._replace(ends=end > 0)
        elif has_end and "transmat" in self.fixed:
            raise ParameterError(
                "With model_end=True and a fixed transmat, the rows of transmat_init must leave "
                "room for the end: each sums to 1 minus its state's probability of ending."
            )
        return replace(self, topology=topology._replace(moves=moves > 0), given=given)

    @property
    def tells_states_apart(self) -> bool:
        """Whether the settings give the states' numbers a meaning."""
        if self.given or not self.prior.ndim:
            return bool(self.given)
        is_stay = np.eye(len(self.prior), dtype=bool)
        return bool((self.prior != np.where(is_stay, self.prior[0, 0], self.prior[0, -1])).any())

    def held(self, name: str, shape: tuple[int, ...]) -> Array:
        if name not in self.fixed:
            return np.zeros(shape, bool)
        return check_mask(f"fixed[{name!r}]", self.fixed[name], shape)

    @cached_property
    def _starts(self) -> Rows:
        allowed = self.topology.starts
        return Rows(allowed, self.held("startprob", allowed.shape), self.prior.min())

    @cached_property
    def _moves(self) -> Rows:
        """The moves out of each state and, as a last column, its end."""
        allowed, ends = self.topology.moves, self.topology.ends
        held, prior = self.held("transmat", allowed.shape), self.prior * allowed
        if ends is None:
            return Rows(allowed, held, prior)
        prior = _with_end(prior, self.prior.min() * ends)
        return Rows(_with_end(allowed, ends), _with_end(held, np.all(held, axis=1)), prior)

    # Starting

    def start(self, length: float, stickiness: float) -> Transitions:
        """Complete the given values, for sequences of about this length."""
        topology, given = self.topology, self.given
        start = given.get("startprob", topology.starts / topology.starts.sum())
        moves = given["transmat"] if "transmat" in given else self._start_moves(length, stickiness)
        if topology.ends is None or "endprob" in given:
            return Transitions(start, moves, given.get("endprob"))
        end = np.where(moves.any(axis=1), min(1 / length, 0.5), 1.0)
        return Transitions(start, moves * (1 - end[:, np.newaxis]), end)

    def _start_moves(self, length: float, stickiness: float) -> Array:
        topology = self.topology
        identity = np.eye(len(topology.starts))
        stay = np.full(len(identity), stickiness)
        for branch in topology.branches():
            if topology.is_ordered(branch):
                # Even odds give each state two steps; stretch that to its share of a sequence.
                stay[branch] = max(1 - 2 * len(branch) / length, 0.0)
        stay = (stay * topology.moves.diagonal())[:, np.newaxis]
        return (1 - stay) * normalise_rows(1.0 * topology.moves, 0 * identity) + stay * identity

    def plain(self) -> "TransitionLearner":
        """The learner of the constant matrix with which the search for the best optimum begins."""
        return self

    def extend(self, plain: Transitions, longest_stay: Callable[[], int]) -> Transitions:
        """Turn what ``plain()`` has learned into this learner's start."""
        return plain

    def check_continues(self, old: Transitions) -> None:
        if (
            type(old) is not self.kind
            or old.transmat.shape != self.topology.moves.shape
            or (old.endprob is None) != (self.topology.ends is None)
            or old.transmat[~self.topology.moves].any()
        ):
            raise ValueError(
                "n_states, topology or model_end has changed since the last fit, or durations or "
                "transition_covariates has, so training can't continue from it. Call fit with "
                "warm_start=False."
            )

    # The M-step

    def maximise(self, old: Transitions, statistics: Arrays) -> Transitions:
        counts, estimates = self._counts(statistics), TransitionLearner.estimates(self, old)
        start = self._starts.maximise(counts["startprob"], estimates["startprob"])
        rows = self._moves.maximise(counts["transmat"], estimates["transmat"])
        return _from_rows(start, rows)

    def halfway(self, new: Transitions, old: Transitions) -> Transitions:
        """Halve the step that led from ``old`` to ``new``."""
        before = self.estimates(old)
        return self.with_estimates(
            new, {n: (v + before[n]) / 2 for n, v in self.estimates(new).items()}
        )

    def _counts(self, statistics: Arrays) -> Arrays:
        ends = None if self.topology.ends is None else statistics["ends"]
        return {"startprob": statistics["starts"], "transmat": _with_end(statistics["moves"], ends)}

    def log_prior(self, transitions: Transitions) -> float:
        rows = _with_end(transitions.transmat, transitions.endprob)
        return self._starts.log_prior(transitions.startprob) + self._moves.log_prior(rows)

    # The parameters as they are learned, which need not be as they are shown

    def free(self, transitions: Transitions) -> dict[str, tuple[str, Array]]:
        """Each parameter's constraint, and a mask of the entries that are learned."""
        return {
            "startprob": ("simplex", self._starts.is_free),
            "transmat": ("simplex", self._moves.is_free),
        }

    def estimates(self, transitions: Transitions) -> Arrays:
        rows = _with_end(transitions.transmat, transitions.endprob)
        return {"startprob": transitions.startprob, "transmat": rows}

    def with_estimates(self, transitions: Transitions, values: Arrays) -> Transitions:
        values = self.estimates(transitions) | values
        return _from_rows(values["startprob"], values["transmat"])

    def gradient(self, transitions: Transitions, statistics: Arrays) -> Arrays:
        """The derivative of the log-likelihood by each entry alone, from an E-step there."""
        counts, values = self._counts(statistics), TransitionLearner.estimates(self, transitions)
        return {name: ratio(counts[name], value, 0 * value) for name, value in values.items()}

    def count_free(self, transitions: Transitions) -> int:
        return sum(
            int(mask.sum() - (mask.any(axis=-1).sum() if constraint == "simplex" else 0))
            for constraint, mask in self.free(transitions).values()
        )


def _with_end(moves: Array, end: Array | None) -> Array:
    return moves if end is None else np.column_stack([moves, end])


def _from_rows(start: Array, rows: Array) -> Transitions:
    if rows.shape[1] == len(start):
        return Transitions(start, rows)
    return Transitions(start, rows[:, :-1].copy(), rows[:, -1].copy())
