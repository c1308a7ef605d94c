"""Independent Poisson counts in each channel, with a rate for each state."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from .._checks import ParameterError, check_floats
from .._jit import kernel
from .._simd import LANES, load, store, where
from .._typing import Array, Arrays
from ..inference.runner import Scorer
from ..inference.scratch import lane_array
from .base import Adder, Emission, log_of, mean_and_variance, ratio
from .guesses import Sample
from .moments import add_channel_moments

LEAST_RATE = 1e-8
"""The floor under learned rates. At 0, a count that training never showed would be impossible."""
_LOG_FACTORIALS = gammaln(np.arange(1024) + 1.0)


@kernel
def _log_mass(
    observed: Array, rates: Array, log_rates: Array, log_factorials: Array, base: Array, out: Array
) -> None:
    """``sum_d x[d] log(rates[k, d]) - rates[k, d] - log(x[d]!)``, skipping NaN."""
    for row in range(len(observed)):
        store(base, 0, 0.0)
        for d in range(rates.shape[1]):
            for lane in range(LANES):
                count = observed[row, d, lane]
                if 0 <= count < len(log_factorials):
                    base[0, lane] -= log_factorials[np.uint64(count)]
                elif count > 0:
                    base[0, lane] -= math.lgamma(count + 1)
        for k in range(len(rates)):
            total = load(base, 0)
            for d in range(rates.shape[1]):
                x = load(observed, (row, d))
                total += where(x > 0.0, x * log_rates[k, d], 0.0) - where(x == x, rates[k, d], 0.0)
            store(out, (row, k), total)


@dataclass
class Poisson(Emission):
    """``rates[k, d]`` is the mean count of channel d in state k."""

    n_states: int
    n_channels: int

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"rates": (self.n_states, self.n_channels)}

    def check(self, name: str, value: Any, label: str) -> Array:
        rates = check_floats(label, value, self.shapes[name])
        if rates.min() < 0:
            raise ParameterError(f"{label} holds a negative rate, {rates.min()}.")
        return rates

    def scorer(self, params: Arrays) -> Scorer:
        tables = (params["rates"], log_of(params["rates"]), _LOG_FACTORIALS)
        return Scorer(lambda counts, out: _log_mass(counts, *tables, lane_array("base", 1), out))

    def zero_statistics(self) -> Arrays:
        return {name: np.zeros(self.shapes["rates"]) for name in ("weight", "total")}

    def adder(self, params: Arrays) -> Adder:
        def add(counts: Array, posteriors: Array, sums: Arrays) -> None:
            origin, unused = np.zeros((2, *self.shapes["rates"]))
            add_channel_moments(counts, posteriors, origin, sums["weight"], sums["total"], unused)

        return add

    def update(self, params: Arrays, statistics: Arrays, fixed: Collection[str]) -> Arrays:
        if "rates" in fixed:
            return {}
        rates = ratio(statistics["total"], statistics["weight"], params["rates"])
        return self.constrain({"rates": rates}, fixed)

    def constrain(self, params: Arrays, fixed: Collection[str]) -> Arrays:
        if "rates" in fixed:
            return params
        return params | {"rates": np.maximum(params["rates"], LEAST_RATE)}

    def coordinates(self, steps: Array) -> Array:
        roots = np.sqrt(steps)  # their spread is the same at every rate
        middles = (np.fmin.reduce(roots) + np.fmax.reduce(roots)) / 2
        return np.nan_to_num(np.where(np.isnan(roots), middles, roots))

    def start(self, sample: Sample, shares: Array, rng: np.random.Generator) -> Arrays:
        ones = {"rates": np.ones(self.shapes["rates"])}
        pooled = self.fit_sample(ones, sample, np.ones(shares.shape))
        rates = self.fit_sample(pooled, sample, shares)["rates"]
        # A state that starts with only zeros would take very many passes to leave the floor.
        return {"rates": np.maximum(rates, 0.05 * np.minimum(pooled["rates"], 1.0))}

    def draw(self, params: Arrays, before: Array, states: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(params["rates"][states])

    def predict(self, params: Arrays, before: Array, states: Array) -> Arrays:
        return mean_and_variance(states, params["rates"], params["rates"])

    def count_free(self, allowed_moves: Array) -> dict[str, int]:
        return {"rates": self.n_states * self.n_channels}

    def sort_keys(self, params: Arrays) -> Array:
        return params["rates"]
