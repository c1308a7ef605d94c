"""Real numbers with heavy tails."""

from typing import Self

import numpy as np
from scipy.special import betaln, digamma

from .._base import saveable
from .._typing import Array, Arrays
from ..inference.runner import Adder, Scorer
from .arithmetic import gamma_shape, weighted_moments
from .base import Emission
from .floors import DEFAULT_FLOOR, variance_floors
from .scale_mixtures import add_student_moments, student_scores

_FEWEST_DOFS, _MOST_DOFS = 1.0, 1000.0  # with fewer, the tails would excuse a spike


@saveable
class StudentT(Emission):
    """Real numbers with heavy tails, such as returns: ``scipy.stats.t(dof, mean, scale)``.

    Each is a normal value whose precision has a gamma distribution. EM treats that as hidden too.

    Attributes
    ----------
    means_, scales_, dofs_ : ndarray of shape (n_states, n_columns)
        Learned degrees of freedom are from 1 to 1,000. Up to 2, the variance is infinite.
    """

    parameters = {"means": "real", "scales": "positive", "dofs": "positive"}
    _outlier_gap = 20.0  # the tails may be heavy
    _is_exact = True
    _location = "means"
    means_: Array
    scales_: Array
    dofs_: Array

    def _scorer(self) -> Scorer:
        offsets = -betaln(0.5, self.dofs_ / 2) - np.log(np.sqrt(self.dofs_) * self.scales_)
        tables = self.means_, self.scales_, self.dofs_, offsets
        return Scorer(self._width, lambda x, out: student_scores(x[0], *tables, out))

    def _zero_statistics(self) -> Arrays:
        return {"moments": np.zeros((self.n_states_, self.n_columns_, 5))}

    def _adder(self) -> Adder:
        half = (self.dofs_ + 1) / 2
        tables = self.means_, self.scales_, self.dofs_, np.log(half) - digamma(half)
        return lambda x, weights, sums: add_student_moments(x[0], weights, *tables, sums["moments"])

    def _restate(self, statistics: Arrays, old: Self) -> Arrays:
        count, precision, first, second, gap = np.moveaxis(statistics["moments"], -1, 0)
        shift = self.means_ - old.means_
        first, second = first - shift * precision, second - shift * (2 * first - shift * precision)
        return {"moments": np.stack([count, precision, first, second, gap], axis=-1)}

    def update(self, statistics: Arrays) -> Arrays:
        count, precision, first, second, gap = np.moveaxis(statistics["moments"], -1, 0)
        means = self._unless_fixed("means", self.means_ + first / precision)
        shift = means - self.means_
        variances = (second - shift * (2 * first - shift * precision)) / count
        least = np.minimum(self._variance_floors(means, variances, count), self.scales_**2)
        dofs = (2 * gamma_shape(gap / count)).clip(_FEWEST_DOFS, _MOST_DOFS)
        return {"means": means, "scales": np.sqrt(np.maximum(variances, least)), "dofs": dofs}

    def initial_values(self, x: Array, weights: Array) -> Arrays:
        mean, variance = weighted_moments(x, weights)
        variance = np.maximum(variance, self._variance_floors(mean, variance, weights.sum(axis=0)))
        return {"means": mean, "scales": np.sqrt(variance), "dofs": np.full(mean.shape, 8.0)}

    def _variance_floors(self, means: Array, variances: Array, counts: Array) -> Array:
        scales = self._scales()  # a sharper peak must be wider, to stay off the values of a grid
        scales = scales._replace(grid_floors=2 * scales.grid_floors)
        return variance_floors(scales, DEFAULT_FLOOR, means, variances, counts)

    def _sort_keys(self) -> tuple[Array, Array]:
        return self.means_, self.scales_**2

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        return self.means_[states] + self.scales_[states] * rng.standard_t(self.dofs_[states])

    def mean_and_variance(self) -> tuple[Array, Array]:
        factor = np.divide(self.dofs_, self.dofs_ - 2, np.inf + self.dofs_, where=self.dofs_ > 2)
        return self.means_, self.scales_**2 * factor
