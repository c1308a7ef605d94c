"""Any distribution of ``scipy.stats``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from .._base import saveable
from .._checks import ParameterError
from .._typing import Array, Arrays
from ..sequences.packed import Sequences
from .constraints import Constraint, check_support
from .newton import NewtonFamily


@saveable
class ScipyFamily(NewtonFamily):
    """Any univariate distribution of ``scipy.stats``, fitted numerically.

    It is far slower than the built-in families. Where both ends of the support follow the
    parameters, as the uniform distribution's do, hold them with ``fixed``.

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
    """

    def __init__(self, distribution: Any, fixed: Mapping[str, float] | None = None) -> None:
        self.distribution = distribution
        self.fixed = fixed

    @property
    def _is_discrete(self) -> bool:
        return isinstance(self.distribution, stats.rv_discrete)

    def _domains(self) -> dict[str, tuple[float, float]]:
        shapes = (self.distribution.shapes or "").replace(",", " ").split()
        domains = dict.fromkeys(shapes, (0.0, np.inf))  # SciPy's default
        domains |= {s.name: s.endpoints for s in getattr(self.distribution, "_shape_info", list)()}
        return domains | (
            {} if self._is_discrete else {"loc": (-np.inf, np.inf), "scale": (0, np.inf)}
        )

    @property
    def parameters(self) -> dict[str, str]:  # type: ignore[override]
        return {
            name: "real" if low < 0 else "fraction" if (low, high) == (0, 1) else "positive"
            for name, (low, high) in self._domains().items()
            if name not in (self.fixed or {})
        }

    def _check_settings(self) -> None:
        if not isinstance(self.distribution, stats.rv_continuous | stats.rv_discrete):
            raise ParameterError(
                "distribution must be one of scipy.stats without arguments, such as "
                f"scipy.stats.weibull_min; got {self.distribution!r:.60}."
            )
        names = {*self._domains(), "loc"}
        if not isinstance(self.fixed or {}, Mapping) or not set(self.fixed or {}) <= names:
            raise ParameterError(
                f"fixed must be a dict of some of {sorted(names)}; got {self.fixed!r}."
            )

    def _arguments(self, values: Arrays) -> dict[str, Array | float]:
        return {**(self.fixed or {}), **values}

    def _sized(self, size: float) -> Arrays:
        return {n: np.array(0.5 if c == "fraction" else size) for n, c in self.parameters.items()}

    def _fixed_support(self) -> Array:
        small, large = (np.array(self._with_values(self._sized(size))._edges()) for size in (2, 9))
        return np.where(small == large, small, [-np.inf, np.inf])

    def _check_support(self, data: Sequences) -> None:
        low, high = self._fixed_support()
        text = f"{'whole ' * self._is_discrete}numbers from {low:g} to {high:g}"

        def holds(x: Array) -> Array:
            return (x >= low) & (x <= high) & ((np.floor(x) == x) | (not self._is_discrete))

        check_support(self, data, Constraint(text, holds, low))

    def _edges(self) -> tuple[Array, Array]:
        values = self._values()
        low, high, *_ = np.broadcast_arrays(
            *self.distribution.support(**self._arguments(values)), *values.values()
        )
        return low, high

    def log_prob(self, x: Array) -> Array:
        log_density = self.distribution.logpmf if self._is_discrete else self.distribution.logpdf
        return log_density(x, **self._arguments(self._values()))

    def _rough_fits(self, values: Array) -> list[Arrays]:
        if self._is_discrete:
            return list(map(self._sized, (1.0, values.mean() + 0.5, 2 * values.max() + 1)))
        fixed = {"f" + name: value for name, value in (self.fixed or {}).items()}
        return [dict(zip(self._domains(), self.distribution.fit(values, **fixed), strict=True))]

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        values = {name: value[states] for name, value in self._values().items()}
        size = len(states), self.n_columns_
        return self.distribution.rvs(**self._arguments(values), size=size, random_state=rng)

    def mean_and_variance(self) -> tuple[Array, Array]:
        return self.distribution.stats(**self._arguments(self._values()), moments="mv")
