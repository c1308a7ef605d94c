"""Transitions by a constant matrix."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from .._checks import (
    ParameterError,
    as_real_array,
    check_floats,
    check_probabilities,
)
from .._typing import Array, Arrays
from ..inference.chain import Chain, make_chain
from ..inference.dense import DenseChain
from ..inference.runner import Runner, Scorer
from ..sequences.batch import Batch
from . import dynamics


@dataclass
class Transitions:
    """The probabilities of each start, each move and, if the model has an end, each end.

    Subclasses let the moves follow covariates, or give each stay a distribution of its own.
    Nothing is changed in place.
    """

    startprob: Array
    transmat: Array
    endprob: Array | None = None

    state_axes: ClassVar[dict[str, int]] = {
        **dict.fromkeys(["startprob", "endprob", "starts", "ends"], 1),
        **dict.fromkeys(["transmat", "moves"], 2),
    }
    """How many leading axes of each parameter and each statistic run over the states."""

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
        """The fitted attributes, without their trailing underscores."""
        return {n: v for n, v in vars(self).items() if v is not None and n in self.state_axes}

    def chain(self, emits_on_arcs: bool = False) -> Chain | DenseChain:
        """The form in which the engine takes them."""
        if emits_on_arcs:
            return make_chain(self.startprob, self.transmat, self.endprob, emits_on_arcs)
        return self.dense

    @cached_property
    def dense(self) -> DenseChain:
        return DenseChain(self.startprob, self.transmat, self.endprob)

    def runner(
        self,
        scorer: Scorer,
        batch: Batch,
        n_jobs: int | None,
        open_ended: bool = False,
        continued: bool = False,
        emits_on_arcs: bool = False,
    ) -> Runner:
        return Runner(self.chain(emits_on_arcs), scorer, batch, n_jobs, open_ended, continued)

    def reorder(self, order: Array, statistics: Arrays) -> tuple[Self, Arrays]:
        """Renumber the states, in the probabilities and in their statistics."""

        def reordered(arrays: Arrays) -> Arrays:
            axes = self.state_axes
            return {n: v[np.ix_(*[order] * axes[n])] for n, v in arrays.items() if n in axes}

        return replace(self, **reordered(self.values())), reordered(statistics)

    def own_statistics(self, count: float) -> Arrays:
        """The statistics of ``count`` steps a state, drawn from these very probabilities."""
        ends = 0 * self.startprob if self.endprob is None else count * self.endprob
        return {"starts": count / 10 * self.startprob, "moves": count * self.transmat, "ends": ends}

    def restate(self, statistics: Arrays, old: Self) -> Arrays:
        """Return those of the statistics that ``old`` gathered which must change to suit this."""
        return {}

    def last_state(self, statistics: Arrays) -> Array:
        """The posterior at the end of one series, from which a runner can continue."""
        return statistics["ends"] / statistics["ends"].sum()

    @property
    def n_chain_states(self) -> int:
        """The length of such a distribution."""
        return self.n_states

    # What the probabilities imply. Covariates come encoded, as (sequences or 1, steps, terms).

    def matrix(self, n_steps: int, covariates: Array | None = None) -> Array:
        """The probability of each state ``n_steps`` after each other, if the sequence goes on."""
        return dynamics.power(self.transmat, n_steps)

    def long_run(self) -> Array:
        return dynamics.long_run(self.startprob, self.transmat)

    def mean_stays(self) -> Array:
        leaving = (self.transmat * (1 - np.eye(self.n_states))).sum(axis=1)
        with np.errstate(divide="ignore"):
            return 1 / (leaving if self.endprob is None else leaving + self.endprob)

    def geometric(self) -> "Transitions":
        """A constant matrix for each step, with the same mean stays."""
        return self

    def markov_chain(self) -> tuple[Array, Array | csr_array, Array | None]:
        """The starts, moves and ends of a Markov chain whose states, in equal runs, are these."""
        return self.startprob, self.transmat, self.endprob

    def walk(
        self,
        shape: tuple[int, int],
        rng: np.random.Generator,
        covariates: Array | None = None,
        log_last: Array | None = None,
        emits_on_arcs: bool = False,
    ) -> Array:
        """Draw ``(sequences, steps)`` states. Once a sequence has ended, its state is K.

        With ``log_last``, a filtered distribution, they follow on from it. Where arcs emit, one
        more column comes first, with the state before the first move.
        """
        lead = int(emits_on_arcs or log_last is not None)
        first = None if log_last is None else np.exp(log_last - log_last.max()).ravel()
        states = self._walk(first, rng.random((shape[0], lead + shape[1])), covariates)
        return states if emits_on_arcs else states[:, lead:]

    def _walk(self, first: Array | None, uniforms: Array, covariates: Array | None) -> Array:
        start, moves, end = self.markov_chain()
        states = dynamics.walk(start if first is None else first, moves, end, uniforms)
        return states // (len(start) // self.n_states)

    def forecast(
        self,
        log_last: Array,
        is_new: Array,
        horizon: int,
        emits_on_arcs: bool,
        covariates: Array | None = None,
    ) -> Array:
        """Return ``(sequences, 1 + horizon, states)`` probabilities, from the last filtered ones.

        The sequences are known to go on. Those that are new have had no step yet.
        """
        states = np.empty((len(is_new), horizon + 1, self.n_states))
        for step, now in enumerate(
            self.ahead(log_last, is_new, horizon, emits_on_arcs, covariates)
        ):
            states[:, step] = now.reshape(len(now), self.n_states, -1).sum(axis=2)
        return states

    def ahead(
        self,
        log_last: Array,
        is_new: Array,
        horizon: int,
        emits_on_arcs: bool,
        covariates: Array | None = None,
    ) -> Iterator[Array]:
        """Yield the steps of ``forecast`` in turn, over the states of ``markov_chain``."""
        start, moves, _ = self.markov_chain()
        now = np.tile(start, (len(is_new), 1))
        if not is_new.all():  # only states that can go on count, however unlikely they were
            log_last = np.where(moves.sum(axis=1) > 0, log_last[~is_new].clip(-1e299), -1e300)
            now[~is_new] = np.exp(log_last - log_last.max(axis=1, keepdims=True))
        for step in range(horizon + 1):
            if step:
                now = (
                    now @ moves if covariates is None else self._move(now, covariates[:, step - 1])
                )
            if step == 1 and not emits_on_arcs:
                now[is_new] = start
            totals = now.sum(axis=1, keepdims=True)
            if not totals.all():
                raise ValueError(
                    f"Sequence {totals.argmin()} must end before step {step} of the forecast."
                )
            yield (now := now / totals)

    def _move(self, states: Array, covariates: Array) -> Array:
        return (states[:, np.newaxis] @ self.matrix(1, covariates))[:, 0]
