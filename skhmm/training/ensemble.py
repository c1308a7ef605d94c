"""EM for sixteen models of one small data set at once, at little more than the cost of one.

Their states are stacked into one wide emission family, so any family serves as it is. A parameter
that states share, such as a tied covariance, is then shared by all the models, and there are no
ends or priors on emissions. So the scores are only good enough to choose what to train properly.
"""

from typing import NamedTuple

import numpy as np

from .._simd import LANES
from .._typing import Array, Arrays
from ..inference.ensemble import extrapolate, smooth_ensemble
from ..inference.lanes import to_lanes
from ..sequences.batch import Subsample
from .em import Fit

_LEAST_PRIOR = 0.01  # a move that a new state needs must not have died out
_MOMENTUM = 0.8  # on seven hard problems, it raised the share of best optima from 54% to 70%


class Member(NamedTuple):
    """One model, after an E-step."""

    values: Arrays
    """The emission parameters that have a row for each state."""
    posteriors: Array
    """``(steps, states)``, times the steps' weights."""
    counts: Array
    """The expected moves out of each state and, in a last row, the expected starts."""


class Ensemble:
    """The models are on the last axis of each array, and state ``k`` of model ``m`` is state
    ``LANES * k + m`` of the wide family."""

    def __init__(self, fits: list[Fit], sample: Subsample, prior: float) -> None:
        """Go on from some fits, which are repeated to fill the lanes."""
        models = [fits[lane % len(fits)].model for lane in range(LANES)]
        emission, n_states = models[0].emission, models[0].emission.n_states_
        self.sample, self.prior, self.names = sample, max(prior, _LEAST_PRIOR), _by_state(fits[0])
        values = [model.emission._values() for model in models]
        stacked = {name: np.stack([each[name] for each in values], axis=1) for name in self.names}
        self.emission = emission._for_training(n_states * LANES, {}, {})._with_values(
            {name: value.reshape(-1, *value.shape[2:]) for name, value in stacked.items()}
        )
        chains = [np.vstack([moves.transmat, moves.startprob]) for moves, _ in models]
        self.chains = np.stack(chains, axis=-1).clip(1e-12)
        self.counts, self.previous_counts = np.zeros((2, *self.chains.shape))
        self.ages = np.zeros((1, LANES))
        self.observed = [to_lanes(part) for part in sample.values]
        self.in_lanes = np.zeros((len(self.observed[0]), n_states * LANES, LANES))
        shape = len(self.in_lanes) * LANES, n_states, LANES
        self.posteriors, self.previous_posteriors, self.predicted = np.zeros((3, *shape))
        self.as_lanes = self.posteriors.reshape(len(self.in_lanes), LANES, -1).swapaxes(1, 2)

    def expect(self) -> Array:
        """Run an E-step; return each model's log-likelihood plus the log prior of its moves."""
        sample, totals = self.sample, np.zeros((1, LANES))
        self.emission._scorer().log_likelihood(self.observed, self.in_lanes)
        self.as_lanes[:], self.counts[:] = self.in_lanes, 0.0
        smooth_ensemble(
            self.posteriors, sample.follows, sample.weights,
            self.chains, self.predicted, self.counts, totals,
        )  # fmt: skip
        self.posteriors[len(sample.weights) :] = 0.0
        return totals[0] + self.prior * np.log(self.chains).sum(axis=(0, 1))

    def maximise(self) -> None:
        """Run an M-step, with Nesterov's momentum on the posteriors, as EM alone is slow."""
        momenta = _MOMENTUM * (self.ages > 0)
        extrapolate(self.posteriors, self.previous_posteriors, momenta)
        extrapolate(self.counts, self.previous_counts, momenta)
        self.ages += 1
        self.in_lanes[:], statistics = self.as_lanes, self.emission._zero_statistics()
        self.emission._adder()(self.observed, self.in_lanes, statistics)
        self.emission = self.emission._maximise(statistics)
        counts = self.counts + self.prior
        self.chains = counts / counts.sum(axis=1, keepdims=True)

    def member(self, lane: int) -> Member:
        values = self.emission._values()
        return Member(
            {name: values[name][lane::LANES].copy() for name in self.names},
            self.posteriors[: len(self.sample.weights), :, lane].copy(),
            self.counts[..., lane].copy(),
        )

    def replace(self, members: dict[int, Member]) -> None:
        """Put new models in some lanes, ready for an M-step."""
        values = self.emission._values()
        values = {name: values[name].copy() for name in self.names}
        for lane, member in members.items():
            self.posteriors[: len(member.posteriors), :, lane] = member.posteriors
            self.counts[..., lane], self.ages[0, lane] = member.counts, -1
            for name, value in member.values.items():
                values[name][lane::LANES] = value
        self.emission = self.emission._with_values(values)


def _by_state(fit: Fit) -> list[str]:
    """Name the emission parameters that move when the states are renumbered."""
    emission = fit.model.emission
    marks = {n: 1.0 + np.arange(v.size).reshape(v.shape) for n, v in emission._values().items()}
    order = np.roll(np.arange(emission.n_states_), 1)
    moved = emission._with_values(marks)._reorder(order, fit.statistics)[0]._values()
    return [name for name in marks if (moved[name] != marks[name]).any()]
