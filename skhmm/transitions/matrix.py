"""Transitions by a constant matrix."""

from typing import NamedTuple

import numpy as np

from .._checks import (
    SUM_TOLERANCE,
    ParameterError,
    as_real_array,
    check_floats,
    check_probabilities,
)
from .._typing import Array, Arrays
from ..emissions.arithmetic import dirichlet_log_prior, normalise_rows
from ..inference.chain import Chain, make_chain
from .topology import Topology


class Transitions(NamedTuple):
    """The probabilities of each start, each move and, if the model has an end, each end."""

    startprob: Array
    transmat: Array
    endprob: Array | None = None

    @classmethod
    def checked(
        cls, startprob: object, transmat: object, endprob: object, suffix: str = "_"
    ) -> "Transitions":
        """Check a user's values, whose shapes kernels trust. Errors add ``suffix`` to each name."""
        n_states = as_real_array("startprob" + suffix, startprob).size
        start, end = check_probabilities("startprob" + suffix, startprob, (n_states,)), None
        if endprob is not None:
            end = check_floats("endprob" + suffix, endprob, (n_states,))
            if end.min() < 0:
                raise ParameterError(f"endprob{suffix} holds a negative probability.")
        total, shape = 1.0 if end is None else 1.0 - end, (n_states, n_states)
        return cls(start, check_probabilities("transmat" + suffix, transmat, shape, total), end)

    @property
    def n_states(self) -> int:
        return len(self.startprob)

    def values(self) -> Arrays:
        return {name: value for name, value in self._asdict().items() if value is not None}

    def chain(self, emits_on_arcs: bool = False) -> Chain:
        """The form in which the engine takes them."""
        return make_chain(*self, emits_on_arcs)

    def reorder(self, order: Array, statistics: Arrays) -> "tuple[Transitions, Arrays]":
        """Renumber the states, in the probabilities and in their statistics."""

        def reordered(array: Array) -> Array:
            return array[order] if array.ndim == 1 else array[np.ix_(order, order)]

        new = Transitions(*map(reordered, self.values().values()))
        return new, {name: reordered(statistics[name]) for name in ("starts", "moves", "ends")}

    def own_statistics(self, count: float) -> Arrays:
        """The statistics of ``count`` steps a state, drawn from these very probabilities."""
        ends = 0 * self.startprob if self.endprob is None else count * self.endprob
        return {"starts": count / 10 * self.startprob, "moves": count * self.transmat, "ends": ends}

    def forecast(self, log_last: Array, is_new: Array, horizon: int, emits_on_arcs: bool) -> Array:
        """Return ``(sequences, 1 + horizon, states)`` probabilities, from the last filtered ones.

        The sequences are known to go on. Those that are new have had no step yet.
        """
        # Only states that can go on count, however unlikely they were.
        log_last = np.where(self.transmat.any(axis=1), log_last, -1e300)
        states = np.empty((len(log_last), horizon + 1, self.n_states))
        states[:, 0] = np.exp(log_last - log_last.max(axis=1, keepdims=True))
        states[is_new, 0] = self.startprob
        states[:, 0] /= states[:, 0].sum(axis=1, keepdims=True)
        for step in range(1, horizon + 1):
            coming = states[:, step - 1] @ self.transmat
            if step == 1 and not emits_on_arcs:
                coming[is_new] = self.startprob
            totals = coming.sum(axis=1, keepdims=True)
            if not totals.all():
                raise ValueError(
                    f"Sequence {totals.argmin()} must end before step {step} of the forecast."
                )
            states[:, step] = coming / totals
        return states


class TransitionLearner(NamedTuple):
    """How transitions are learned: what is allowed, where they start, and what stays there."""

    topology: Topology
    prior: float
    given: Arrays
    fixed: frozenset[str]

    @classmethod
    def of(
        cls,
        topology: Topology,
        prior: float,
        startprob_init: object,
        transmat_init: object,
        fixed: frozenset[str],
    ) -> "TransitionLearner":
        """Check the starting values. Their zeros narrow the topology."""
        n_states, has_end, given = len(topology.starts), topology.ends is not None, {}
        if startprob_init is not None:
            given["startprob"] = check_probabilities("startprob_init", startprob_init, (n_states,))
            topology = topology._replace(starts=given["startprob"] > 0)
        if transmat_init is None:
            return cls(topology, prior, given, fixed)
        moves = check_floats("transmat_init", transmat_init, (n_states, n_states))
        rest = 1 - moves.sum(axis=1)
        end = np.where(has_end & (rest > SUM_TOLERANCE), rest, 0.0)
        given["transmat"] = check_probabilities("transmat_init", moves, moves.shape, 1 - end)
        if (forbidden := np.argwhere((moves > 0) & ~topology.moves)).size:
            raise ParameterError(
                f"transmat_init allows a move from state {forbidden[0, 0]} to {forbidden[0, 1]}, "
                "which the topology forbids. Set it to 0, or change the topology."
            )
        if end.any():
            given["endprob"], topology = end, topology._replace(ends=end > 0)
        elif has_end and "transmat" in fixed:
            raise ParameterError(
                "With model_end=True and a fixed transmat, the rows of transmat_init must leave "
                "room for the end: each sums to 1 minus its state's probability of ending."
            )
        return cls(topology._replace(moves=moves > 0), prior, given, fixed)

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

    def check_continues(self, old: Transitions) -> None:
        if (
            old.transmat.shape != self.topology.moves.shape
            or (old.endprob is None) != (self.topology.ends is None)
            or old.transmat[~self.topology.moves].any()
        ):
            raise ValueError(
                "n_states, topology or model_end has changed since the last fit, so training "
                "can't continue from it. Call fit with warm_start=False."
            )

    def maximise(self, old: Transitions, statistics: Arrays) -> Transitions:
        topology, (start, moves, end) = self.topology, old
        if "startprob" not in self.fixed:
            start = normalise_rows(statistics["starts"] + self.prior * topology.starts, start)
        if "transmat" in self.fixed:
            return Transitions(start, moves, end)
        counts = statistics["moves"] + self.prior * topology.moves
        if end is None or topology.ends is None:
            return Transitions(start, normalise_rows(counts, moves))
        counts = np.column_stack([counts, statistics["ends"] + self.prior * topology.ends])
        rows = normalise_rows(counts, np.column_stack([moves, end]))
        return Transitions(start, rows[:, :-1].copy(), rows[:, -1].copy())

    def log_prior(self, transitions: Transitions) -> float:
        if not self.prior:
            return 0.0
        free: list[Array | None] = [] if "startprob" in self.fixed else [transitions.startprob]
        free += [] if "transmat" in self.fixed else transitions[1:]
        return sum(dirichlet_log_prior(array, self.prior) for array in free if array is not None)

    def count_free(self) -> int:
        starts, moves, ends, _ = self.topology
        n_moves = moves.sum() + (0 if ends is None else ends.sum()) - len(starts)
        counts = {"startprob": starts.sum() - 1, "transmat": n_moves}
        return int(sum(count for name, count in counts.items() if name not in self.fixed))
