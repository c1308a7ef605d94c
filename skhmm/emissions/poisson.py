"""Counts whose variance equals their mean."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import gammaln

from .._base import saveable
from .._jit import kernel
from .._simd import LANES, load, store
from .._typing import Array, Arrays
from ..inference.runner import Scorer
from ..inference.scratch import lane_array
from .arithmetic import log_of
from .exponential_family import ExponentialFamily

LEAST_RATE = 1e-8  # at 0, a count that training never showed would be impossible
_LOG_FACTORIALS = gammaln(np.arange(1024) + 1.0)


@kernel
def _divide_by_factorials(counts: Array, table: Array, total: Array, logs: Array) -> None:
    for row in range(len(counts)):
        store(total, 0, 0.0)
        for d in range(counts.shape[1]):
            for lane in range(LANES):
                count = counts[row, d, lane]
                if 0 <= count < len(table):
                    total[0, lane] += table[np.uint64(count)]
                elif count > 0:
                    total[0, lane] += math.lgamma(count + 1)
        for k in range(logs.shape[1]):
            store(logs, (row, k), load(logs, (row, k)) - load(total, 0))


def over_factorials(scorer: Scorer) -> Scorer:
    """Divide a scorer's likelihoods by the factorial of each count."""

    def log_likelihood(observed: Sequence[Array], out: Array) -> None:
        scorer.log_likelihood(observed, out)
        _divide_by_factorials(observed[0], _LOG_FACTORIALS, lane_array("factorials", 1), out)

    return Scorer(scorer.width, log_likelihood)


@saveable
class Poisson(ExponentialFamily):
    """Counts of events that happen at a steady rate.

    Attributes
    ----------
    rates_ : ndarray of shape (n_states, n_columns)
        The mean count. A learned rate is at least 1e-8.
    """

    parameters = {"rates": "non-negative"}
    support = "count"
    _location = "rates"
    rates_: Array

    def _natural_parameters(self) -> tuple[Sequence[Array], Array]:
        return [log_of(self.rates_)], self.rates_

    def _scorer(self) -> Scorer:
        return over_factorials(super()._scorer())

    def _estimate(self, counts: Array, means: Sequence[Array]) -> Arrays:
        return {"rates": np.maximum(means[0], LEAST_RATE)}

    def _constrained(self) -> Self:
        return self._replace(rates_=self._unless_fixed("rates", self.rates_.clip(LEAST_RATE)))

    def _coordinates(self, encoded: Sequence[Array], weights: Array) -> Array:
        roots = np.sqrt(encoded[0])  # their spread is the same at every rate
        return np.nan_to_num(roots - np.sqrt(self._scales().centre))

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(self.rates_[states])

    def mean_and_variance(self) -> tuple[Array, Array]:
        return self.rates_, self.rates_
