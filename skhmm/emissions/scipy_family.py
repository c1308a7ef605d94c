"""Any distribution of ``scipy.stats``."""

from collections.abc import Mapping

import numpy as np
from scipy import stats

from .._base import saveable
from .._typing import Array, Arrays
from .distributions import Distribution, check_distribution, constraints_of, covering, own_fit
from .newton import NewtonFamily


@saveable
class ScipyFamily(NewtonFamily):
    """Any univariate distribution of ``scipy.stats``, fitted numerically.

    It is far slower than the built-in families.

    Parameters
    ----------
    distribution : scipy.stats.rv_continuous or scipy.stats.rv_discrete
        Such as ``scipy.stats.weibull_min``, not frozen.
    fixed : dict, default=None
        Parameters that are fixed, such as ``{"loc": 0}``. A discrete distribution's ``loc`` is
        always fixed, by default at 0.

    Attributes
    ----------
    loc_, scale_, and the shape parameters : ndarray of shape (n_states, n_columns)
        Those that are not fixed, under SciPy's names.

    Examples
    --------
    >>> from scipy.stats import expon
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.ScipyFamily(expon, fixed={"loc": 0}))
    >>> model.fit([[0.5], [2.5], [6.0]]).emissions_.scale_.round(1)
    array([[3.]])
    """

    def __init__(
        self, distribution: Distribution, fixed: Mapping[str, float] | None = None
    ) -> None:
        self.distribution = distribution
        self.fixed = fixed

    @property
    def _is_discrete(self) -> bool:
        return isinstance(self.distribution, stats.rv_discrete)

    @property
    def parameters(self) -> dict[str, str]:  # type: ignore[override]
        constraints = constraints_of(self.distribution)
        return {name: c for name, c in constraints.items() if name not in (self.fixed or {})}

    def _check_settings(self) -> None:
        check_distribution(self.distribution, self.fixed or {})

    def _arguments(self, values: Arrays) -> dict[str, Array | float]:
        return {**(self.fixed or {}), **values}

    def _edges(self) -> tuple[Array, Array]:
        return self.distribution.support(**self._arguments(self._values()))

    def log_prob(self, x: Array) -> Array:
        log_density = self.distribution.logpmf if self._is_discrete else self.distribution.logpdf
        return log_density(x, **self._arguments(self._values()))

    def _distribution(self) -> Distribution:
        return self.distribution(**self._arguments(self._values()))

    def _rough_fits(self, values: Array) -> list[Arrays]:
        if self._is_discrete:
            return list(map(self._sized, (1.0, values.mean() + 0.5, 2 * values.max() + 1)))
        plain = self._sized(1.5)
        plain |= covering(self.distribution, values, self._arguments(plain))
        return [*own_fit(self.distribution, values, self.fixed or {}), plain]

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        values = {name: value[states] for name, value in self._values().items()}
        size = len(states), self.n_columns_
        return self.distribution.rvs(**self._arguments(values), size=size, random_state=rng)

    def mean_and_variance(self) -> tuple[Array, Array]:
        return self.distribution.stats(**self._arguments(self._values()), moments="mv")
