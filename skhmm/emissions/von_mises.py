"""Directions."""

from collections.abc import Sequence

import numpy as np
from scipy.special import i0e

from .._base import saveable
from .._typing import Array, Arrays
from . import tails
from .arithmetic import mean_length
from .exponential_family import ExponentialFamily


@saveable
class VonMises(ExponentialFamily):
    """Angles in radians, such as turns and wind directions.

    It is ``scipy.stats.vonmises(concentration, loc=mean)``. A forecast gives the circular mean,
    and the circular variance, which runs from 0 to 1.

    Attributes
    ----------
    means_ : ndarray of shape (n_states, n_columns)
        The mean direction, from -pi to pi.
    concentrations_ : ndarray of shape (n_states, n_columns)
        0 makes all directions alike; a large one is about 1 over the variance.

    Examples
    --------
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.VonMises())
    >>> model.fit([[2.9], [3.0], [-3.1], [-3.0]]).emissions_.means_.round(1)
    array([[3.1]])
    """

    parameters = {"means": "real", "concentrations": "non-negative"}
    support = "angle"
    _location = "means"
    means_: Array
    concentrations_: Array

    def _sufficient_statistics(self, x: Array) -> Sequence[Array]:
        return np.cos(x), np.sin(x)

    def _natural_parameters(self) -> tuple[Sequence[Array], Array]:
        mean, kappa = self.means_, self.concentrations_
        return [kappa * np.cos(mean), kappa * np.sin(mean)], np.log(2 * np.pi * i0e(kappa)) + kappa

    def _estimate(self, counts: Array, means: Sequence[Array]) -> Arrays:
        mean = self._unless_fixed("means", np.arctan2(means[1], means[0]))
        length = (means[0] * np.cos(mean) + means[1] * np.sin(mean)).clip(1e-12, 1 - 1e-12)
        kappa = length * (2 - length**2) / (1 - length**2)  # Banerjee's guess, then Newton's method
        for _ in range(4):
            found = mean_length(kappa)
            step = (found - length) / (1 - found**2 - found / kappa)
            kappa = np.where(kappa < 1e5, kappa - step, kappa)
        most = np.maximum(1 / self._variance_floors(mean, 1 / kappa, counts), self.concentrations_)
        return {"means": mean, "concentrations": np.minimum(kappa, most)}

    def _variance_floors(self, means: Array, variances: Array, counts: Array) -> Array:
        centre = self._scales().centre  # the data may run from 0 to 2 pi
        means = centre + (means - centre + np.pi) % (2 * np.pi) - np.pi
        return super()._variance_floors(means, variances, counts)

    def _coordinates(self, encoded: Sequence[Array], weights: Array) -> Array:
        return np.nan_to_num(encoded[0] - np.nan_to_num(encoded[0]).T @ weights / weights.sum())

    def _derivatives(self, counts: Array, totals: Sequence[Array]) -> Arrays:
        turned = (totals[0] + 1j * totals[1]) / np.exp(1j * self.means_)
        along = turned.real - counts * mean_length(self.concentrations_)
        return {"means": self.concentrations_ * turned.imag, "concentrations": along}

    def _tails(self, encoded: Sequence[Array]) -> Array:
        return tails.of_angles(self.means_, self.concentrations_, self._observed(encoded))

    def _observed(self, encoded: Sequence[Array]) -> Array:
        return np.arctan2(*self._by_feature(encoded[0])[::-1])

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        return rng.vonmises(self.means_[states], self.concentrations_[states])

    def mean_and_variance(self) -> tuple[Array, Array]:
        """Give the mean direction, and the variance of the wrapped normal that is most alike."""
        return self.means_, -2 * np.log(mean_length(self.concentrations_).clip(1e-300))

    def _forecast(self, before: Array, states: Array) -> Arrays:
        means, variances = self.mean_and_variance()
        resultant = states @ np.exp(1j * means - variances / 2)
        return {"mean": np.angle(resultant), "variance": 1 - np.abs(resultant)}
