"""Counts that vary more than Poisson counts do."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from .._base import saveable
from .._typing import Array, Arrays
from ..inference.runner import Adder, Scorer
from .arithmetic import gamma_shape, weighted_moments
from .base import Emission
from .poisson import LEAST_RATE, over_factorials
from .scale_mixtures import add_poisson_gamma_moments, poisson_gamma_scores

_LARGEST_SHAPE = 1e6  # all but Poisson; beyond it, the log-gamma terms lose digits


@saveable
class NegativeBinomial(Emission):
    """Overdispersed counts, such as reads of a gene or cases of a disease.

    It is ``scipy.stats.nbinom(shape, shape / (shape + mean))``: a Poisson count whose rate has a
    gamma distribution. EM treats that rate as hidden too.

    Attributes
    ----------
    means_, shapes_ : ndarray of shape (n_states, n_columns)
        The variance is ``means_ + means_**2 / shapes_``.
    """

    parameters = {"means": "positive", "shapes": "positive"}
    support = "count"
    _is_exact = True
    _location = "means"
    means_: Array
    shapes_: Array

    def _scorer(self) -> Scorer:
        means, shapes = self.means_, self.shapes_
        offsets = -shapes * np.log1p(means / shapes) - gammaln(shapes)
        tables = shapes, -np.log1p(shapes / means), offsets
        scorer = Scorer(self._width, lambda x, out: poisson_gamma_scores(x[0], *tables, out))
        return over_factorials(scorer)

    def _zero_statistics(self) -> Arrays:
        shape = self.n_states_, self.n_columns_
        return {name: np.zeros(shape) for name in ("weight", "total", "gap")}

    def _adder(self) -> Adder:
        def add(observed: Sequence[Array], posteriors: Array, sums: Arrays) -> None:
            totals = sums["weight"], sums["total"], sums["gap"]
            add_poisson_gamma_moments(observed[0], posteriors, self.means_, self.shapes_, *totals)

        return add

    def update(self, statistics: Arrays) -> Arrays:
        means, gap = (statistics[name] / statistics["weight"] for name in ("total", "gap"))
        return {"means": means.clip(LEAST_RATE), "shapes": gamma_shape(gap).clip(0, _LARGEST_SHAPE)}

    def initial_values(self, x: Array, weights: Array) -> Arrays:
        mean, variance = weighted_moments(x, weights)
        # EM is slow where the counts are nearly Poisson, so they start a little overdispersed.
        return {"means": mean, "shapes": mean**2 / np.maximum(variance - mean, 0.1 * mean)}

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(rng.gamma(self.shapes_[states], (self.means_ / self.shapes_)[states]))

    def mean_and_variance(self) -> tuple[Array, Array]:
        return self.means_, self.means_ + self.means_**2 / self.shapes_
