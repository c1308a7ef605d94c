"""Positive, skewed amounts."""

from collections.abc import Sequence

import numpy as np
from scipy import stats
from scipy.special import digamma, gammaln

from .._base import saveable
from .._typing import Array, Arrays, Covariates
from .arithmetic import gamma_shape
from .distributions import Distribution
from .exponential_family import ExponentialFamily


@saveable
class Gamma(ExponentialFamily):
    """Positive amounts, such as distances, waiting times and rainfall.

    It is ``scipy.stats.gamma(shape, scale=mean / shape)``.

    Parameters
    ----------
    covariates : list of str or int, default=None
        Columns of X on which the log of the mean depends linearly. See ``Regression``.
    lags : int, default=0
        How many earlier steps it depends on too, each by its log.

    Attributes
    ----------
    means_, shapes_ : ndarray of shape (n_states, n_columns)
        The standard deviation is ``means_ / sqrt(shapes_)``.

    Examples
    --------
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.Gamma())
    >>> model.fit([[0.5], [2.5], [6.0]]).emissions_.means_
    array([[3.]])
    """

    parameters = {"means": "positive", "shapes": "positive"}
    support = "positive"
    _location = "means"
    means_: Array
    shapes_: Array

    def __init__(self, *, covariates: Covariates = None, lags: int = 0) -> None:
        self.covariates = covariates
        self.lags = lags

    def _sufficient_statistics(self, x: Array) -> Sequence[Array]:
        return x, np.log(x)

    def _natural_parameters(self) -> tuple[Sequence[Array], Array]:
        shapes, rates = self.shapes_, self.shapes_ / self.means_
        return [-rates, shapes - 1], gammaln(shapes) - shapes * np.log(rates)

    def _estimate(self, counts: Array, means: Sequence[Array]) -> Arrays:
        mean = self._unless_fixed("means", means[0])
        shapes = gamma_shape(np.log(mean) - means[1] + means[0] / mean - 1)
        most = mean**2 / self._variance_floors(mean, mean**2 / shapes, counts)
        most = most.clip(max=1e10)  # above, rounding would swamp the density
        return {"means": mean, "shapes": np.minimum(shapes, np.maximum(most, self.shapes_))}

    def _stabilise(self, x: Array) -> Array:
        return np.cbrt(x)  # Wilson and Hilferty's transformation

    def _derivatives(self, counts: Array, totals: Sequence[Array]) -> Arrays:
        means, shapes = self.means_, self.shapes_
        excess = totals[0] / means - counts
        return {
            "means": shapes / means * excess,
            "shapes": totals[1] - excess + counts * (np.log(shapes / means) - digamma(shapes)),
        }

    def _distribution(self) -> Distribution:
        return stats.gamma(self.shapes_, scale=self.means_ / self.shapes_)

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        draws = rng.gamma(self.shapes_[states], (self.means_ / self.shapes_)[states])
        return draws.clip(np.finfo(float).tiny)  # a small shape can underflow to 0

    def mean_and_variance(self) -> tuple[Array, Array]:
        return self.means_, self.means_**2 / self.shapes_
