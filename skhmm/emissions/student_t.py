"""Real numbers with heavy tails."""

import numpy as np
from scipy import stats

from .._base import saveable
from .._typing import Array, Arrays, Covariates
from .arithmetic import weighted_moments
from .distributions import Distribution
from .scale_mixtures import NormalGamma, next_shapes

_FEWEST_DOFS, _MOST_DOFS = 1.0, 1000.0  # with fewer, the tails would excuse a spike


@saveable
class StudentT(NormalGamma):
    """Real numbers with heavy tails, such as returns: ``scipy.stats.t(dof, mean, scale)``.

    Parameters
    ----------
    covariates : list of str or int, default=None
        Columns of X on which the mean depends linearly. See ``Regression``.
    lags : int, default=0
        How many earlier steps it depends on too.

    Attributes
    ----------
    means_, scales_, dofs_ : ndarray of shape (n_states, n_columns)
        Learned degrees of freedom are from 1 to 1,000. Up to 2, the variance is infinite.

    Examples
    --------
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.StudentT())
    >>> model.fit([[0.8], [0.9], [1.0], [1.1], [1.2], [5.0]]).emissions_.means_.round(1)
    array([[1.]])
    """

    parameters = {"means": "real", "scales": "positive", "dofs": "positive"}
    _outlier_gap = 20.0  # the tails may be heavy
    _grid_margin = 2.0  # its peak is sharper than a normal one
    _keeps_to_floor = True
    _location = "means"

    def __init__(self, *, covariates: Covariates = None, lags: int = 0) -> None:
        self.covariates = covariates
        self.lags = lags

    def update(self, statistics: Arrays) -> Arrays:
        count, precision, first, second, gap = np.moveaxis(statistics["moments"], -1, 0)
        means = self._unless_fixed("means", self.means_ + first / precision)
        shift = means - self.means_
        variances = (second - shift * (2 * first - shift * precision)) / count
        least = np.minimum(self._variance_floors(means, variances, count), self.scales_**2)
        dofs = (2 * next_shapes(self.dofs_ / 2, gap / count)).clip(_FEWEST_DOFS, _MOST_DOFS)
        return {"means": means, "scales": np.sqrt(np.maximum(variances, least)), "dofs": dofs}

    def initial_values(self, x: Array, weights: Array) -> Arrays:
        mean, variance = weighted_moments(x, weights)
        variance = np.maximum(variance, self._variance_floors(mean, variance, weights.sum(axis=0)))
        return {"means": mean, "scales": np.sqrt(variance), "dofs": np.full(mean.shape, 8.0)}

    def _has_spike(self, counts: Array) -> bool:
        # With heavy tails, a state can peak on one value and still cover the rest of its regime.
        return bool((self.dofs_ < 4).any()) or super()._has_spike(counts)

    def _sort_keys(self) -> tuple[Array, Array]:
        return self.means_, self.scales_**2

    def _distribution(self) -> Distribution:
        return stats.t(self.dofs_, self.means_, self.scales_)

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        return self.means_[states] + self.scales_[states] * rng.standard_t(self.dofs_[states])

    def mean_and_variance(self) -> tuple[Array, Array]:
        factor = np.divide(self.dofs_, self.dofs_ - 2, np.inf + self.dofs_, where=self.dofs_ > 2)
        return self.means_, self.scales_**2 * factor
