"""Positive amounts whose logarithm is normal."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from .._base import saveable
from .._typing import Array, Arrays
from .clustering import standardised
from .distributions import Distribution
from .exponential_family import ExponentialFamily


@saveable
class LogNormal(ExponentialFamily):
    """Positive amounts with a long tail, such as reaction times and trading volumes.

    It is ``scipy.stats.lognorm(sqrt(log_variance), scale=exp(log_mean))``.

    Attributes
    ----------
    log_means_, log_variances_ : ndarray of shape (n_states, n_columns)
        The mean and the variance of the logarithm.

    Examples
    --------
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.LogNormal())
    >>> model.fit([[0.1], [1.0], [10.0]]).emissions_.log_variances_.round(1)
    array([[3.5]])
    """

    parameters = {"log_means": "real", "log_variances": "positive"}
    support = "positive"
    _location = "log_means"
    log_means_: Array
    log_variances_: Array

    def _sufficient_statistics(self, x: Array) -> Sequence[Array]:
        return (logs := np.log(x)), logs**2

    def _natural_parameters(self) -> tuple[Sequence[Array], Array]:
        mean, variance = self.log_means_, self.log_variances_
        log_normaliser = (mean**2 / variance + np.log(2 * np.pi * variance)) / 2
        return [mean / variance - 1, -0.5 / variance], log_normaliser

    def _estimate(self, counts: Array, means: Sequence[Array]) -> Arrays:
        mean = self._unless_fixed("log_means", means[0])
        variance, median = means[1] - 2 * mean * means[0] + mean**2, np.exp(mean)
        least = np.log1p(self._variance_floors(median, variance * median**2, counts) / median**2)
        least = np.maximum(least, 1e-11 * mean**2)  # below, rounding would swamp the density
        variance = np.maximum(variance, np.minimum(least, self.log_variances_))
        return {"log_means": mean, "log_variances": variance}

    def _stabilise(self, x: Array) -> Array:
        return np.log(x)

    def _coordinates(self, encoded: Sequence[Array], weights: Array) -> Array:
        return standardised(encoded[0][:, : self.n_columns_], weights)

    def _derivatives(self, counts: Array, totals: Sequence[Array]) -> Arrays:
        mean, variance = self.log_means_, self.log_variances_
        squares = totals[1] - mean * (2 * totals[0] - counts * mean)
        return {
            "log_means": (totals[0] - counts * mean) / variance,
            "log_variances": (squares / variance - counts) / (2 * variance),
        }

    def _observed(self, encoded: Sequence[Array]) -> Array:
        return np.exp(super()._observed(encoded))

    def _distribution(self) -> Distribution:
        return stats.lognorm(np.sqrt(self.log_variances_), scale=np.exp(self.log_means_))

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        return rng.lognormal(self.log_means_[states], np.sqrt(self.log_variances_)[states])

    def mean_and_variance(self) -> tuple[Array, Array]:
        mean = np.exp(self.log_means_ + self.log_variances_ / 2)
        return mean, np.expm1(self.log_variances_) * mean**2
