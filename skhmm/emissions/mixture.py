"""A mixture of normal distributions for each state."""

from collections.abc import Collection
from typing import Any

import numpy as np

from .._checks import check_probabilities
from .._jit import kernel
from .._simd import exp, load, log, maximum, splat, store, where
from .._typing import Array, Arrays
from ..inference.runner import Scorer
from ..inference.scratch import lane_array
from .base import Adder, log_of, normalise_rows
from .categorical import draw_from_rows
from .clustering import standardised, tightest_clusters
from .gaussian import Gaussian
from .guesses import Guess, Sample, by_level, by_neighbours, by_place, by_spread


@kernel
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


class GaussianMixture(Gaussian):
    """``weights[k, m]`` is the share of component m in state k. ``tied`` ties within a state."""

    n_mix: int

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return super().shapes | {"weights": self.layout}

    @property
    def width(self) -> int:
        return self.n_states * (self.n_mix + 1)

    def check(self, name: str, value: Any, label: str) -> Array:
        if name == "weights":
            return check_probabilities(label, value, self.layout)
        return super().check(name, value, label)

    def _mixer(self, params: Arrays, splitting: bool) -> Any:
        normals, log_weights = self._normals(params), log_of(params["weights"])

        def mix(observed: Array, states: Array) -> Array:
            components = lane_array("components", len(observed), log_weights.size)
            normals.log_density(observed, components)
            _mix(components, log_weights, states, splitting)
            return components

        return mix

    def scorer(self, params: Arrays) -> Scorer:
        return Scorer(self._mixer(params, splitting=False))

    def zero_statistics(self) -> Arrays:
        return super().zero_statistics() | {"mixed": np.zeros(self.layout)}

    def adder(self, params: Arrays) -> Adder:
        split, add_moments = self._mixer(params, splitting=True), super().adder(params)

        def add(observed: Array, posteriors: Array, statistics: Arrays) -> None:
            is_seen = ~np.isnan(observed).all(axis=1, keepdims=True)
            components = split(observed, posteriors * is_seen)
            statistics["mixed"] += components.sum(axis=0).sum(axis=1).reshape(self.layout)
            add_moments(observed, components, statistics)

        return add

    def update(self, params: Arrays, statistics: Arrays, fixed: Collection[str]) -> Arrays:
        updated = super().update(params, statistics, fixed)
        if "weights" not in fixed:
            updated["weights"] = normalise_rows(statistics["mixed"], params["weights"])
        return updated

    def guesses(self) -> list[Guess]:
        few, more, most = (by_neighbours(n * self.n_mix) for n in (1, 2, 3))
        return [by_place, more, by_spread, few, by_level, most, few, more, most, more]

    def start(self, sample: Sample, shares: Array, rng: np.random.Generator) -> Arrays:
        split = np.zeros((len(shares), *self.layout))
        for state, share in enumerate(shares.T):
            mine = np.flatnonzero(share)
            weights = share[mine] * sample.weights[mine]
            points = sample.place()[mine]
            points = standardised(points, weights) if weights.any() else points
            within = tightest_clusters(points, weights, self.n_mix, rng)
            split[mine, state] = share[mine, np.newaxis] * within
        normals = Gaussian(**vars(self)).start(sample, split.reshape(len(shares), -1), rng)
        return normals | {"weights": np.full(self.layout, 1 / self.n_mix)}

    def draw(self, params: Arrays, before: Array, states: Array, rng: np.random.Generator) -> Array:
        components = states * self.n_mix + draw_from_rows(params["weights"], states, rng)
        return super().draw(params, before, components, rng)

    def predict(self, params: Arrays, before: Array, states: Array) -> Arrays:
        components = states[..., np.newaxis] * params["weights"]
        return super().predict(params, before, components.reshape(*states.shape[:-1], -1))

    def count_free(self, allowed_moves: Array) -> dict[str, int]:
        return super().count_free(allowed_moves) | {"weights": self.n_states * (self.n_mix - 1)}

    def sort_keys(self, params: Arrays) -> Array:
        return np.einsum("km,kmd->kd", params["weights"], params["means"] - self.centre)
