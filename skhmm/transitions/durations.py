"""Transitions in which each state's stay has a distribution of its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from .._checks import ParameterError, check_floats, check_probabilities, check_size
from .._typing import Array, Arrays
from ..emissions.arithmetic import normalise_rows, ratio
from ..inference.runner import Runner, Scorer
from ..inference.semi_markov import SemiMarkovRunner, chain_of_ages, tail_sums
from ..sequences.batch import Batch
from . import dynamics, stays
from .learner import TransitionLearner
from .matrix import Transitions
from .stays import LONGEST_STAY, LifeTable
from .topology import Topology

N_PARAMETERS = {"poisson": 1, "negative-binomial": 2, "free": 0}
_STAYS = ("stays", "first_stays", "last_stays")


def check_table(name: str, value: object, n_states: int) -> Array:
    table = check_floats(name, value)
    if table.ndim != 2 or len(table) != n_states or not 0 < table.shape[1] <= LONGEST_STAY:
        raise ParameterError(
            f"{name} must have shape (n_states, longest) = ({n_states}, at most {LONGEST_STAY:,}), "
            f"with a column for each length of stay from 1 up; got {table.shape}."
        )
    return check_probabilities(name, table, table.shape)


def without_stays(topology: Topology) -> Topology:
    """Forbid each move from a state to itself, but for a state that can't be left."""
    moves = topology.moves & ~np.eye(len(topology.moves), dtype=bool)
    is_absorbing = ~moves.any(axis=1) & (topology.ends is None)
    return topology._replace(moves=moves | np.diag(is_absorbing))


def check_no_stays(name: str, transmat: Array) -> None:
    staying = transmat.diagonal()
    if (wrong := np.flatnonzero((staying > 0) & (staying < 1))).size:
        raise ParameterError(
            f"With durations, {name} says where each stay leads, so its diagonal must be 0, or 1 "
            f"for a state that is never left; state {wrong[0]} has {staying[wrong[0]]:g}."
        )


@dataclass(kw_only=True)
class DurationTransitions(Transitions):
    """A semi-Markov chain. A state that is never left has stays of one step, and follows itself."""

    duration_proba: Array
    duration_means: Array | None = None
    duration_shapes: Array | None = None

    state_axes = Transitions.state_axes | dict.fromkeys(
        ["duration_proba", "duration_means", "duration_shapes", *_STAYS], 1
    )

    @classmethod
    def checked_stays(
        cls, moves: Transitions, table: object, means: object, shapes: object, suffix: str = "_"
    ) -> Self:
        """Check a user's values, whose shapes kernels trust."""
        check_no_stays("transmat" + suffix, moves.transmat)
        table = check_table("duration_proba" + suffix, table, moves.n_states).copy()
        table[moves.transmat.diagonal() > 0] = np.eye(1, table.shape[1])
        named = {"duration_means": means, "duration_shapes": shapes}
        parameters = {
            name: check_floats(name + suffix, value, (moves.n_states,))
            for name, value in named.items()
            if value is not None
        }
        return cls(**moves.values(), duration_proba=table, **parameters)

    @property
    def n_chain_states(self) -> int:
        return self.duration_proba.size

    def runner(
        self,
        scorer: Scorer,
        batch: Batch,
        n_jobs: int | None,
        open_ended: bool = False,
        continued: bool = False,
        emits_on_arcs: bool = False,
    ) -> Runner:
        if emits_on_arcs:
            raise ParameterError("Where moves emit, there are no stays. Set durations=None.")
        plain = Runner(self.chain(), scorer, batch, n_jobs)
        probabilities = self.startprob, self.transmat, self.endprob, self.duration_proba
        return SemiMarkovRunner.around(plain, probabilities, open_ended)

    def _lengths(self) -> Array:
        return self.duration_proba @ np.arange(1, self.duration_proba.shape[1] + 1)

    def own_statistics(self, count: float) -> Arrays:
        n_stays, table = (count / self._lengths())[:, np.newaxis], self.duration_proba
        statistics = super().own_statistics(1.0)
        return dict.fromkeys(_STAYS, 0 * table) | {
            "starts": count * statistics["starts"],
            "moves": n_stays * self.transmat + np.diag(count - n_stays[:, 0]),
            "ends": n_stays[:, 0] * statistics["ends"],
            "stays": n_stays * table,
        }

    def restate(self, statistics: Arrays, old: Self) -> Arrays:
        longest = self.duration_proba.shape[1]
        if longest == old.duration_proba.shape[1]:
            return {}
        return {name: stays.resized(statistics[name], longest) for name in _STAYS}

    def last_state(self, statistics: Arrays) -> Array:
        ages = stays.resized(statistics["last_stays"], self.duration_proba.shape[1])
        return ages.ravel() / ages.sum()

    def geometric(self) -> Transitions:
        leaving = 1 / self._lengths()
        moves = leaving[:, np.newaxis] * self.transmat + np.diag(1 - leaving)
        return Transitions(
            self.startprob, moves, None if self.endprob is None else leaving * self.endprob
        )

    def markov_chain(self) -> tuple[Array, csr_array, Array | None]:
        return chain_of_ages(self.startprob, self.transmat, self.endprob, self.duration_proba)

    def matrix(self, n_steps: int, covariates: Array | None = None) -> Array:
        """As seen from a step that is taken at random from all those spent in each state."""
        n_states = self.n_states
        check_size(
            "The powers", n_steps * (n_states * self.n_chain_states + 10_000), "Lower n_steps."
        )
        ages = np.eye(n_states)[:, :, np.newaxis] * tail_sums(self.duration_proba)
        now, moves = normalise_rows(ages.reshape(n_states, -1), np.zeros(1)), self.markov_chain()[1]
        for _ in range(n_steps):
            now = normalise_rows(now @ moves, now)
        return now.reshape(n_states, n_states, -1).sum(axis=2)

    def long_run(self) -> Array:
        return dynamics.long_run(self.startprob, self.transmat, self._lengths())

    def mean_stays(self) -> Array:
        return np.where(self.transmat.diagonal() > 0, np.inf, self._lengths())


@dataclass(kw_only=True)
class DurationLearner(TransitionLearner):
    """Learns where stays lead as a constant matrix does, and how long they last."""

    n_parameters: int
    """Of each state's distribution; 0 if it is free."""
    max_duration: int | None

    names = ("startprob", "transmat", "duration_proba")
    kind = DurationTransitions

    def with_given_table(self, table_init: object) -> Self:
        if "duration_proba" in self.fixed and not self.fixed["duration_proba"].all():
            raise ParameterError("fixed can hold duration_proba as a whole, but not its entries.")
        if table_init is None:
            return self
        table = check_table("duration_proba_init", table_init, len(self.topology.starts))
        if self.max_duration not in (None, table.shape[1]):
            raise ParameterError(
                f"max_duration={self.max_duration}, but the given probabilities are for stays of "
                f"up to {table.shape[1]} steps. Leave max_duration at 'auto'."
            )
        return replace(self, given=self.given | {"duration_proba": table})

    def plain(self) -> TransitionLearner:
        moves = self.topology.moves | np.eye(len(self.topology.moves), dtype=bool)
        given = {name: value for name, value in self.given.items() if name == "startprob"}
        fixed = {name: mask for name, mask in self.fixed.items() if name != "transmat"}
        return TransitionLearner(self.topology._replace(moves=moves), self.prior, given, fixed)

    @property
    def _is_timed(self) -> Array:
        """Mark the states whose stays are learned."""
        return ~self.topology.moves.diagonal() & ("duration_proba" not in self.fixed)

    def extend(self, plain: Transitions, longest_stay: Callable[[], int]) -> Transitions:
        """Begin with the geometric stays that the constant matrix implies."""
        if "transmat" in self.given:
            moves = replace(self.start(100, 0.0), startprob=plain.startprob)
        else:  # a move that never happened must still be possible
            statistics = {name: v + 1e-9 for name, v in plain.own_statistics(1.0).items()}
            moves = TransitionLearner(self.topology, np.zeros(())).maximise(
                self.start(100, 0.0), self._between_stays(statistics)
            )
            moves = replace(moves, startprob=plain.startprob)
        if "duration_proba" in self.given:
            return DurationTransitions.checked_stays(
                moves, self.given["duration_proba"], None, None
            )
        longest, means = self.max_duration, plain.mean_stays()
        if longest is None:
            seen = longest_stay()
            longest, means = stays.room_for(seen), means.clip(max=2 * seen)
        # A first stay of one step for certain could never grow.
        logs = np.log([(means - 1).clip(0.1, longest), np.ones(len(means))]).T
        return self._with_table(moves, stays.table_of(logs, longest))

    def _with_table(self, moves: Transitions, table: Array, **named: Array) -> Transitions:
        table = np.where(
            self.topology.moves.diagonal()[:, np.newaxis], np.eye(1, table.shape[1]), table
        )
        start, transmat, end = moves.startprob, moves.transmat, moves.endprob
        return DurationTransitions(start, transmat, end, duration_proba=table, **named)

    def _with_logs(self, moves: Transitions, logs: Array, longest: int) -> Transitions:
        logs = np.where(self._is_timed[:, np.newaxis], logs, [-np.inf, 0.0][: logs.shape[1]])
        named = dict(zip(("duration_means", "duration_shapes"), np.exp(logs.T), strict=False))
        named["duration_means"] = named["duration_means"] + 1
        return self._with_table(moves, stays.table_of(logs.clip(-600), longest), **named)

    def _logs(self, old: DurationTransitions) -> Array:
        """The parameters behind a table or, if it was given, ones that come near it."""
        both = old.duration_means, old.duration_shapes
        known = [value for value in both[: self.n_parameters] if value is not None]
        if len(known) < self.n_parameters:
            return stays.match_moments(old.duration_proba, self.n_parameters)
        return np.log((np.column_stack(known) - [1, 0][: len(known)]).clip(1e-8))

    def _between_stays(self, statistics: Arrays) -> Arrays:
        return statistics | {"moves": statistics["moves"] * self.topology.moves}

    def _counts(self, statistics: Arrays) -> Arrays:
        return super()._counts(self._between_stays(statistics))

    def _complete_and_censored(self, statistics: Arrays) -> tuple[Array, Array]:
        """What a first stay had lasted before its batch was counted with the batch before."""
        if self.topology.ends is None:
            return statistics["stays"], statistics["last_stays"] - statistics["first_stays"]
        return statistics["stays"] + statistics["last_stays"], -statistics["first_stays"]

    def _pseudo_stays(self, table: Array) -> Array:
        """The prior of a free table weighs as one move's does in all, and favours short stays."""
        is_allowed = self._allowed_lengths(table) & self._is_timed[:, np.newaxis]
        weights = is_allowed / np.arange(1, table.shape[1] + 1)
        return self.prior.min() * normalise_rows(weights, np.zeros(1))

    def _allowed_lengths(self, table: Array) -> Array:
        given = self.given.get("duration_proba")
        is_narrowed = given is not None and given.shape == table.shape
        return np.asarray(given) > 0 if is_narrowed else np.ones(table.shape, bool)

    def maximise(self, old: Transitions, statistics: Arrays) -> Transitions:
        assert isinstance(old, DurationTransitions)
        moves, table = super().maximise(old, statistics), old.duration_proba
        if "duration_proba" in self.fixed:
            return self._with_table(moves, table)
        complete, censored = self._complete_and_censored(statistics)
        if not self.n_parameters:
            lives = LifeTable.of(complete + self._pseudo_stays(table), censored)
            return self._with_table(moves, lives.kaplan_meier(table))
        is_timed, logs, longest = self._is_timed, self._logs(old), table.shape[1]
        if is_timed.any():
            lives = LifeTable.of(complete[is_timed], censored[is_timed])
            logs[is_timed] = stays.improve(logs[is_timed], lives)
            longest = self.max_duration or stays.longest_needed(logs[is_timed], lives)
        return self._with_logs(moves, logs, longest)

    def log_prior(self, transitions: Transitions) -> float:
        assert isinstance(transitions, DurationTransitions)
        table, log_prior = transitions.duration_proba, super().log_prior(transitions)
        if self.n_parameters:
            return log_prior
        return log_prior + float(self._pseudo_stays(table)[table > 0] @ np.log(table[table > 0]))

    def free(self, transitions: Transitions) -> dict[str, tuple[str, Array]]:
        values, is_timed = self.estimates(transitions)["stays"], self._is_timed[:, np.newaxis]
        if self.n_parameters:
            own = "real", np.broadcast_to(is_timed, values.shape)
        else:
            own = "simplex", is_timed & self._allowed_lengths(values)
        return super().free(transitions) | {"stays": own}

    def count_free(self, transitions: Transitions) -> int:
        """An automatic table has room to spare, so lengths count up to its 99.9th percentile."""
        n_free, lengths = super().count_free(transitions), self.free(transitions)["stays"][1]
        if self.n_parameters or self.max_duration is not None:
            return n_free
        return n_free - int(
            (lengths & (tail_sums(self.estimates(transitions)["stays"]) < 1e-3)).sum()
        )

    def estimates(self, transitions: Transitions) -> Arrays:
        assert isinstance(transitions, DurationTransitions)
        own = self._logs(transitions) if self.n_parameters else transitions.duration_proba
        return super().estimates(transitions) | {"stays": own}

    def with_estimates(self, transitions: Transitions, values: Arrays) -> Transitions:
        assert isinstance(transitions, DurationTransitions)
        moves, table = super().with_estimates(transitions, values), transitions.duration_proba
        own = (self.estimates(transitions) | values)["stays"]
        if self.n_parameters:
            return self._with_logs(moves, own, table.shape[1])
        return self._with_table(moves, own)

    def gradient(self, transitions: Transitions, statistics: Arrays) -> Arrays:
        values = self.estimates(transitions)["stays"]
        complete, censored = self._complete_and_censored(statistics)
        if self.n_parameters:
            own = stays.score_and_information(values, LifeTable.of(complete, censored))[0]
        else:
            own = ratio(complete, values, 0 * values)
            own += ratio(censored, tail_sums(values), 0 * values).cumsum(axis=1)
        return super().gradient(transitions, statistics) | {"stays": own}
