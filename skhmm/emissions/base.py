"""What the training loop and the estimators ask of an emission family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

import numpy as np

from .._typing import Array, Arrays
from ..inference.lanes import to_lanes
from ..inference.runner import Scorer
from .guesses import (
    Guess,
    Sample,
    by_level,
    by_neighbours,
    by_place,
    by_seeds,
    by_spread,
    by_telling_channels,
)

Adder: TypeAlias = Callable[[Array, Array, Arrays], None]
"""Takes ``(observed, posteriors, statistics)``, and adds to the statistics in place."""

NEGLIGIBLE = 1e-200
"""A state with less weight than this has lost its data, and keeps its old parameters."""


class Emission(ABC):
    """An emission family. It holds settings alone: parameters come and go as named arrays.

    ``observed`` and ``posteriors`` are in lane order, ``(rows, channels or states, LANES)``. A
    missing value is NaN, or code 0. Statistics are sums over steps, so they add.
    """

    n_states: int
    emits_on_arcs = False

    @property
    @abstractmethod
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The name and shape of each parameter. The first is what tells states apart."""

    @abstractmethod
    def check(self, name: str, value: Any, label: str) -> Array:
        """Return a user's value for a parameter as floats, or raise an error naming ``label``."""

    @abstractmethod
    def scorer(self, params: Arrays) -> Scorer:
        """Prepare to compute likelihoods."""

    @abstractmethod
    def zero_statistics(self) -> Arrays:
        """The statistics of no data."""

    @abstractmethod
    def adder(self, params: Arrays) -> Adder:
        """Prepare to add weighted steps to statistics."""

    @abstractmethod
    def update(self, params: Arrays, statistics: Arrays, fixed: Collection[str]) -> Arrays:
        """Return the parameters, but for those ``fixed``, that best explain the statistics."""

    @abstractmethod
    def coordinates(self, steps: Array) -> Array:
        """Place ``(steps, channels)`` values in a space without units or missing values."""

    @abstractmethod
    def start(self, sample: Sample, shares: Array, rng: np.random.Generator) -> Arrays:
        """Return starting parameters that suit a sharing of the sample among the states."""

    @abstractmethod
    def draw(self, params: Arrays, before: Array, states: Array, rng: np.random.Generator) -> Array:
        """Draw ``(steps, channels)`` observations, given each step's state and the one before."""

    @abstractmethod
    def predict(self, params: Arrays, before: Array, states: Array) -> Arrays:
        """Describe an observation, given the distribution of its state and of the one before."""

    @abstractmethod
    def count_free(self, allowed_moves: Array) -> dict[str, int]:
        """The number of free values in each parameter."""

    @abstractmethod
    def sort_keys(self, params: Arrays) -> Array:
        """``(states, keys)`` by which learned states are ordered, the first key first."""

    @property
    def width(self) -> int:
        """How many likelihoods a step takes, which sets how many steps suit the cache."""
        return self.n_states

    def guesses(self) -> list[Guess]:
        """How each start in turn shares the sample among the states.

        The order pairs each with a suitable stickiness of the starting transitions.
        """
        return [
            *(by_place, by_neighbours(3), by_spread, by_telling_channels, by_level),
            *(by_seeds, by_spread, by_level, by_neighbours(6), by_seeds),
        ]

    def log_prior(self, params: Arrays, fixed: Collection[str]) -> float:
        """The log density, up to a constant, of the prior that ``update`` applies."""
        return 0.0

    def constrain(self, params: Arrays, fixed: Collection[str]) -> Arrays:
        """Bring parameters that did not come from ``update`` within its limits."""
        return params

    def rebase(self, statistics: Arrays, old: Arrays, new: Arrays) -> Arrays:
        """Restate statistics that were taken relative to ``old`` parameters for ``new`` ones."""
        return statistics

    def reorder(self, params: Arrays, order: Array) -> Arrays:
        """Renumber the states of this family's parameters."""
        return {name: params[name][order] for name in self.shapes}

    def reorder_statistics(self, statistics: Arrays, order: Array) -> Arrays:
        """Renumber the states of this family's statistics."""
        return {
            name: statistics[name].reshape(self.n_states, -1)[order].reshape(zero.shape)
            for name, zero in self.zero_statistics().items()
        }

    def fit_sample(self, params: Arrays, sample: Sample, shares: Array) -> Arrays:
        """Update ``params`` from a sample that is shared among the states."""
        statistics = self.zero_statistics()
        posteriors = to_lanes(shares * sample.weights[:, np.newaxis], 0.0)
        self.adder(params)(to_lanes(sample.steps, 0), posteriors, statistics)
        return params | self.update(params, statistics, ())


def ratio(total: Array, weight: Array, otherwise: Array) -> Array:
    """``total / weight``, or ``otherwise`` where there is next to no weight."""
    return np.divide(total, weight, out=otherwise.copy(), where=weight > NEGLIGIBLE)


def normalise_rows(counts: Array, otherwise: Array) -> Array:
    """Turn counts into probabilities; a row without counts becomes that of ``otherwise``."""
    return ratio(counts, counts.sum(axis=-1, keepdims=True), otherwise)


def mean_and_variance(shares: Array, means: Array, variances: Array) -> Arrays:
    """Each channel's mean and variance when ``shares[..., k]`` mixes the given distributions."""
    mean = shares @ means
    spreads = (
        shares[..., k, np.newaxis] * (variances[k] + (means[k] - mean) ** 2)
        for k in range(len(means))
    )
    return {"mean": mean, "variance": sum(spreads, np.zeros(mean.shape))}


def log_of(probabilities: Array) -> Array:
    """The logarithm, with -inf and no warning for zero."""
    return np.log(probabilities, out=np.full(probabilities.shape, -np.inf), where=probabilities > 0)


def dirichlet_log_prior(probabilities: Array, pseudo_count: float) -> float:
    """The log prior that adds ``pseudo_count`` to each allowed, and so non-zero, entry."""
    if not pseudo_count:
        return 0.0
    return pseudo_count * float(np.log(probabilities[probabilities > 0]).sum())
