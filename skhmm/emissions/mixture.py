"""A mixture of normal distributions for each state."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from .._base import saveable
from .._checks import check_integer
from .._jit import lean_kernel
from .._simd import exp, load, log, maximum, splat, store, where
from .._typing import Array, Arrays
from ..inference.runner import Adder, Scorer
from ..inference.scratch import lane_array
from .arithmetic import draw_from_rows, log_of, normalise_rows, over_probabilities
from .clustering import standardised, tightest_clusters
from .gaussian import Gaussian
from .guesses import STICKINESS, Guess, Sample, by_kmeans, by_neighbours, by_spread


@lean_kernel
def _mix(components: Array, log_weights: Array, states: Array, splitting: bool) -> None:
    """Sum the log densities of each state's components into ``states``.

    If ``splitting``, ``states`` holds posteriors, which are shared out into ``components``.
    """
    n_mix = log_weights.shape[1]
    for row in range(len(states)):
        for k in range(len(log_weights)):
            peak = splat(-np.inf)
            for m in range(n_mix):
                peak = maximum(peak, load(components, (row, k * n_mix + m)) + log_weights[k, m])
            total = splat(0.0)
            for m in range(n_mix):
                share = exp(load(components, (row, k * n_mix + m)) + log_weights[k, m] - peak)
                store(components, (row, k * n_mix + m), share)
                total += share
            if not splitting:
                store(states, (row, k), peak + log(total))
                continue
            scale = where(total > 0.0, load(states, (row, k)) / total, 0.0)
            for m in range(k * n_mix, (k + 1) * n_mix):
                store(components, (row, m), load(components, (row, m)) * scale)


@saveable
class GaussianMixture(Gaussian):
    """Real numbers with several modes in a state: a mixture of normal distributions.

    Parameters
    ----------
    n_mix : int, default=2
        The number of components in each state, at most 1,000.
    covariance_type : {"diag", "full", "tied", "spherical"}, default="diag"
        As for ``Gaussian``. "tied" shares one matrix among the components of a state.
    reg_covar : float or "auto", default="auto"
        As for ``Gaussian``.

    Attributes
    ----------
    weights_ : ndarray of shape (n_states, n_mix)
        The share of each component in its state.
    means_ : ndarray of shape (n_states, n_mix, n_columns)
        Each component's mean.
    covariances_ : ndarray
        For each state, what ``sklearn.mixture.GaussianMixture`` holds.

    Examples
    --------
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.GaussianMixture(2), random_state=0)
    >>> model.fit([[-1], [0], [1], [9], [10], [11]]).emissions_.weights_
    array([[0.5, 0.5]])
    """

    parameters = Gaussian.parameters | {"weights": "simplex"}
    _starts_vary = True
    weights_: Array

    def __init__(
        self, n_mix: int = 2, *, covariance_type: str = "diag", reg_covar: float | str = "auto"
    ) -> None:
        self.n_mix = n_mix
        self.covariance_type = covariance_type
        self.reg_covar = reg_covar

    def _check_settings(self) -> None:
        super()._check_settings()
        check_integer("n_mix", self.n_mix, high=1000)

    @property
    def _layout(self) -> tuple[int, ...]:
        return self.n_states_, self.n_mix

    @property
    def _width(self) -> int:
        return self.n_states_ * (self.n_mix + 1)

    def parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        return super().parameter_shapes() | {"weights": self._layout}

    def _implied_settings(self, values: Arrays, known: Sequence[str]) -> dict[str, object]:
        n_mix = np.atleast_1d(values["weights"]).shape[-1]
        return {"n_mix": n_mix} | super()._implied_settings(values, known)

    def _mixer(self, splitting: bool) -> Callable[[Sequence[Array], Array], Array]:
        normals, log_weights = self._normals(), log_of(self.weights_)

        def mix(observed: Sequence[Array], states: Array) -> Array:
            components = lane_array("components", len(states), log_weights.size)
            normals.log_density(observed, components)
            _mix(components, log_weights, states, splitting)
            return components

        return mix

    def _scorer(self) -> Scorer:
        return Scorer(self._width, self._mixer(splitting=False))

    def _zero_statistics(self) -> Arrays:
        return super()._zero_statistics() | {"mixed": np.zeros(self._layout)}

    def _adder(self) -> Adder:
        split, add_moments = self._mixer(splitting=True), super()._adder()

        def add(observed: Sequence[Array], posteriors: Array, statistics: Arrays) -> None:
            is_seen = ~np.isnan(observed[0]).all(axis=1, keepdims=True)
            components = split(observed, posteriors * is_seen)
            statistics["mixed"] += components.sum(axis=0).sum(axis=1).reshape(self._layout)
            add_moments(observed, components, statistics)

        return add

    def _maximise(self, statistics: Arrays) -> Self:
        weights = self._unless_fixed("weights", normalise_rows(statistics["mixed"], self.weights_))
        return super()._maximise(statistics)._replace(weights_=weights)

    def _gradient(self, statistics: Arrays) -> Arrays:
        by_weight = over_probabilities(statistics["mixed"], self.weights_)
        return super()._gradient(statistics) | {"weights": by_weight}

    def _component_weights(self) -> Array:
        return self.weights_

    def _own_statistics(self, count: float) -> Arrays:
        return super()._own_statistics(count) | {"mixed": count * self.weights_}

    def _guesses(self) -> Sequence[tuple[Guess, float]]:
        few, more, most = (by_neighbours(n * self.n_mix) for n in (1, 2, 3))
        guesses = [by_kmeans, more, by_spread, few, by_kmeans, most, few, more, most, more]
        return list(zip(guesses, 2 * STICKINESS, strict=True))

    def _start(self, sample: Sample, responsibilities: Array, rng: np.random.Generator) -> Self:
        split = np.zeros((len(responsibilities), *self._layout))
        for state, share in enumerate(responsibilities.T):
            mine = np.flatnonzero(share)
            weights = share[mine] * sample.weights[mine]
            points = standardised(sample.coordinates()[mine], weights)
            within = tightest_clusters(points, weights, self.n_mix, rng)
            split[mine, state] = share[mine, np.newaxis] * within
        even = self._replace(weights_=np.full(self._layout, 1 / self.n_mix))
        return Gaussian._start(even, sample, split.reshape(len(split), -1), rng)

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        return super().sample(states * self.n_mix + draw_from_rows(self.weights_, states, rng), rng)

    def mean_and_variance(self) -> tuple[Array, Array]:
        means, variances, weights = self.means_, self._variances(), self.weights_[..., np.newaxis]
        mean = means[:, 0] + (weights * (means - means[:, :1])).sum(axis=1)
        return mean, (weights * (variances + (means - mean[:, np.newaxis]) ** 2)).sum(axis=1)
