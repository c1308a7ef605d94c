"""Counts that vary more than Poisson counts do."""

import numpy as np
from scipy import stats

from .._base import saveable
from .._typing import Array, Arrays, Covariates
from .arithmetic import weighted_moments
from .distributions import Distribution
from .poisson import LEAST_RATE
from .scale_mixtures import PoissonGamma, next_shapes

_LARGEST_SHAPE = 1e6  # all but Poisson; beyond it, the log-gamma terms lose digits


@saveable
class NegativeBinomial(PoissonGamma):
    """Overdispersed counts, such as reads of a gene or cases of a disease.

    It is ``scipy.stats.nbinom(shape, shape / (shape + mean))``: a Poisson count whose rate has a
    gamma distribution.

    Parameters
    ----------
    covariates : list of str or int, default=None
        Columns of X on which the log of the mean depends linearly. See ``Regression``.
    lags : int, default=0
        How many earlier steps it depends on too, each as ``log(1 + count)``.

    Attributes
    ----------
    means_, shapes_ : ndarray of shape (n_states, n_columns)
        The variance is ``means_ + means_**2 / shapes_``.

    Examples
    --------
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.NegativeBinomial())
    >>> model.fit([[0], [0], [1], [11]]).emissions_.means_
    array([[3.]])
    """

    parameters = {"means": "positive", "shapes": "positive"}
    support = "count"
    _location = "means"

    def __init__(self, *, covariates: Covariates = None, lags: int = 0) -> None:
        self.covariates = covariates
        self.lags = lags

    def update(self, statistics: Arrays) -> Arrays:
        means, gap = (statistics[name] / statistics["weight"] for name in ("total", "gap"))
        shapes = next_shapes(self.shapes_, gap).clip(max=_LARGEST_SHAPE)
        return {"means": means.clip(LEAST_RATE), "shapes": shapes}

    def initial_values(self, x: Array, weights: Array) -> Arrays:
        mean, variance = weighted_moments(x, weights)
        mean = mean.clip(LEAST_RATE)
        shapes = mean**2 / np.maximum(variance - mean, 0.1 * mean)
        return {"means": mean, "shapes": shapes.clip(0.01, _LARGEST_SHAPE)}

    def _distribution(self) -> Distribution:
        return stats.nbinom(self.shapes_, self.shapes_ / (self.shapes_ + self.means_))

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(rng.gamma(self.shapes_[states], (self.means_ / self.shapes_)[states]))

    def mean_and_variance(self) -> tuple[Array, Array]:
        return self.means_, self.means_ + self.means_**2 / self.shapes_
