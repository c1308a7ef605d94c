"""Shares, strictly between 0 and 1."""

from collections.abc import Sequence

import numpy as np
from scipy import stats
from scipy.special import betaln, digamma, zeta

from .._base import saveable
from .._typing import Array, Arrays
from .clustering import standardised
from .distributions import Distribution
from .exponential_family import ExponentialFamily

_NEWTON_STEPS = 8


@saveable
class Beta(ExponentialFamily):
    """Shares and proportions, strictly between 0 and 1: ``scipy.stats.beta(alpha, beta)``.

    Attributes
    ----------
    alphas_, betas_ : ndarray of shape (n_states, n_columns)
        The mean is ``alphas_ / (alphas_ + betas_)``.

    Examples
    --------
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.Beta())
    >>> model.fit([[0.2], [0.5], [0.8]]).emissions_.alphas_.round(1)
    array([[1.9]])
    """

    parameters = {"alphas": "positive", "betas": "positive"}
    support = "fraction"
    alphas_: Array
    betas_: Array

    def _sufficient_statistics(self, x: Array) -> Sequence[Array]:
        return np.log(x), np.log1p(-x)

    def _natural_parameters(self) -> tuple[Sequence[Array], Array]:
        return [self.alphas_ - 1, self.betas_ - 1], betaln(self.alphas_, self.betas_)

    def _estimate(self, counts: Array, means: Sequence[Array]) -> Arrays:
        logs, old = np.array(means), np.array([self.alphas_, self.betas_])
        is_free = ~np.array([self._held(name) for name in self.parameters])
        geometric = np.exp(logs)
        new = 0.5 + geometric / 2 / np.maximum(1 - geometric.sum(axis=0), 1e-12)
        new = np.where(is_free, new, old)
        for _ in range(_NEWTON_STEPS):
            # The Hessian is a diagonal plus a constant, so Sherman-Morrison inverts it.
            gradient = logs - digamma(new) + digamma(new.sum(axis=0))
            inverse, shared = is_free / zeta(2, new), 1 / zeta(2, new.sum(axis=0))
            offset = (gradient * inverse).sum(axis=0) / (shared - inverse.sum(axis=0))
            new = np.maximum(new + (gradient + offset) * inverse, new / 4)
        total = new.sum(axis=0)
        mean, widest = new[0] / total, new.prod(axis=0) / total**2
        most = widest / self._variance_floors(mean, widest / (total + 1), counts) - 1
        new = np.where(is_free, new * np.minimum(np.maximum(most, old.sum(axis=0)) / total, 1), old)
        # At the floor, that is not quite the best choice, so it may be worse than the old one.
        gain = ((new - old) * logs).sum(axis=0) - betaln(*new) + betaln(*old)
        return dict(zip(self.parameters, np.where(gain > 0, new, old), strict=True))

    def _coordinates(self, encoded: Sequence[Array], weights: Array) -> Array:
        return standardised(np.subtract(*np.hsplit(encoded[0], 2)), weights)  # the log odds

    def _derivatives(self, counts: Array, totals: Sequence[Array]) -> Arrays:
        values, both = np.array([self.alphas_, self.betas_]), digamma(self.alphas_ + self.betas_)
        return dict(zip(self.parameters, totals + counts * (both - digamma(values)), strict=True))

    def _observed(self, encoded: Sequence[Array]) -> Array:
        return np.exp(super()._observed(encoded))

    def _distribution(self) -> Distribution:
        return stats.beta(self.alphas_, self.betas_)

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        draws = rng.beta(self.alphas_[states], self.betas_[states])
        return draws.clip(np.finfo(float).tiny, np.nextafter(1, 0))  # they can round to 0 or 1

    def mean_and_variance(self) -> tuple[Array, Array]:
        mean = self.alphas_ / (self.alphas_ + self.betas_)
        return mean, mean * (1 - mean) / (self.alphas_ + self.betas_ + 1)
