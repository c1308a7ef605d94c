"""Yes or no."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from .._base import saveable
from .._typing import Array, Arrays, Covariates
from .arithmetic import log_of, over_probabilities
from .distributions import Distribution
from .exponential_family import ExponentialFamily

LEAST_PROBABILITY = 1e-8  # at 0, an outcome that training never showed would be impossible


@saveable
class Bernoulli(ExponentialFamily):
    """Outcomes that are 0 or 1, or booleans.

    Parameters
    ----------
    covariates : list of str or int, default=None
        Columns of X on which the logit of the probability depends linearly. See ``Regression``.
    lags : int, default=0
        How many earlier steps it depends on too.

    Attributes
    ----------
    probabilities_ : ndarray of shape (n_states, n_columns)
        The probability of a 1. A learned one is at least 1e-8 from 0 and from 1.

    Examples
    --------
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.Bernoulli())
    >>> model.fit([[1], [0], [0], [0]]).emissions_.probabilities_
    array([[0.25]])
    """

    parameters = {"probabilities": "probability"}
    support = "binary"
    _location = "probabilities"
    probabilities_: Array

    def __init__(self, *, covariates: Covariates = None, lags: int = 0) -> None:
        self.covariates = covariates
        self.lags = lags

    def _sufficient_statistics(self, x: Array) -> Sequence[Array]:
        return x, 1 - x

    def _natural_parameters(self) -> tuple[Sequence[Array], Array]:
        chance = self.probabilities_
        return [log_of(chance), log_of(1 - chance)], np.zeros(chance.shape)

    def _estimate(self, counts: Array, means: Sequence[Array]) -> Arrays:
        return {"probabilities": means[0].clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)}

    def _derivatives(self, counts: Array, totals: Sequence[Array]) -> Arrays:
        ones, zeros = map(
            over_probabilities, totals, (self.probabilities_, 1 - self.probabilities_)
        )
        return {"probabilities": ones - zeros}

    def _distribution(self) -> Distribution:
        return stats.bernoulli(self.probabilities_)

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        return rng.binomial(1, self.probabilities_[states])

    def mean_and_variance(self) -> tuple[Array, Array]:
        return self.probabilities_, self.probabilities_ * (1 - self.probabilities_)
