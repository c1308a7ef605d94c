"""Counts whose variance equals their mean."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import stats

from .._base import saveable
from .._typing import Array, Arrays, Covariates
from ..inference.runner import Scorer
from .arithmetic import log_of, over_probabilities
from .distributions import Distribution
from .exponential_family import ExponentialFamily
from .factorials import over_factorials

LEAST_RATE = 1e-8  # at 0, a count that training never showed would be impossible


@saveable
class Poisson(ExponentialFamily):
    """Counts of events that happen at a steady rate.

    Parameters
    ----------
    covariates : list of str or int, default=None
        Columns of X on which the log of the rate depends linearly. See ``Regression``.
    lags : int, default=0
        How many earlier steps it depends on too, each as ``log(1 + count)``.

    Attributes
    ----------
    rates_ : ndarray of shape (n_states, n_columns)
        The mean count. A learned rate is at least 1e-8.

    Examples
    --------
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.Poisson())
    >>> model.fit([[1], [2], [6]]).emissions_.rates_
    array([[3.]])
    """

    parameters = {"rates": "non-negative"}
    support = "count"
    _location = "rates"
    rates_: Array

    def __init__(self, *, covariates: Covariates = None, lags: int = 0) -> None:
        self.covariates = covariates
        self.lags = lags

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

    def _derivatives(self, counts: Array, totals: Sequence[Array]) -> Arrays:
        return {"rates": over_probabilities(totals[0], self.rates_) - counts}

    def _distribution(self) -> Distribution:
        return stats.poisson(self.rates_)

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(self.rates_[states])

    def mean_and_variance(self) -> tuple[Array, Array]:
        return self.rates_, self.rates_
