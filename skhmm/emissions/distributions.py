"""What a distribution of ``scipy.stats`` says about its parameters."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from scipy import stats

from .._checks import ParameterError
from .._typing import Array, Arrays

Distribution: TypeAlias = Any
"""An ``rv_continuous`` or ``rv_discrete``; SciPy has no types."""


def _shape_infos(distribution: Distribution) -> list:
    return getattr(distribution, "_shape_info", list)()  # users' own distributions have none


def constraints_of(distribution: Distribution) -> dict[str, str]:
    """The constraint on each parameter that can be learned, in SciPy's order."""
    shapes = (distribution.shapes or "").replace(",", " ").split()
    domains = dict.fromkeys(shapes, (0.0, np.inf))  # SciPy's default
    # An open end is stored as the next float inside it.
    domains |= {shape.name: np.round(shape.domain, 9) for shape in _shape_infos(distribution)}
    constraints = {
        name: "real" if low < 0 else "fraction" if (low, high) == (0, 1) else "positive"
        for name, (low, high) in domains.items()
    }
    is_discrete = isinstance(distribution, stats.rv_discrete)
    return constraints if is_discrete else constraints | {"loc": "real", "scale": "positive"}


def check_distribution(distribution: Distribution, fixed: Mapping[str, float]) -> None:
    if not isinstance(distribution, stats.rv_continuous | stats.rv_discrete):
        raise ParameterError(
            "distribution must be one of scipy.stats without arguments, such as "
            f"scipy.stats.weibull_min; got {distribution!r:.60}."
        )
    names = set(constraints_of(distribution))
    if (
        not isinstance(fixed, Mapping)
        or not set(fixed) <= names | {"loc"}
        or not all(isinstance(value, Real) for value in fixed.values())
    ):
        raise ParameterError(
            f"fixed must be a dict of numbers for some of {sorted(names | {'loc'})}; got {fixed!r}."
        )
    if names <= set(fixed):
        raise ParameterError("fixed holds every parameter, so the states could not differ.")
    for shape in _shape_infos(distribution):
        # SciPy lets some of its whole numbers be fractional, such as nbinom's n.
        halves = dict.fromkeys(names, 0.5) | dict(fixed)
        if (
            shape.integrality
            and shape.name not in fixed
            and np.isnan(distribution.support(**halves)[0])
        ):
            raise ParameterError(
                f"{distribution.name}'s {shape.name} is a whole number, which can't be learned. "
                f"Give it, as in fixed={{{shape.name!r}: 10}}."
            )


def own_fit(distribution: Distribution, values: Array, fixed: Mapping[str, float]) -> list[Arrays]:
    """SciPy's estimate, if it has one. Its support may miss some of the values."""
    with suppress(stats.FitError, ValueError):
        found = distribution.fit(values, **{"f" + name: value for name, value in fixed.items()})
        return [dict(zip(constraints_of(distribution), found, strict=True))]
    return []


def covering(
    distribution: Distribution, values: Array, shapes: Mapping[str, Array | float]
) -> Arrays:
    """A ``loc`` and a ``scale`` at which some shapes suit the values, and can give them all."""
    low, high = distribution.support(**{**shapes, "loc": 0, "scale": 1})
    spread = values.std() or 1.0
    least, most = values.min() - 0.01 * spread, values.max() + 0.01 * spread
    scale = (most - least) / (high - low) or spread
    if np.isfinite(low):
        return {"loc": least - low * scale, "scale": scale}
    return {"loc": most - high * scale if np.isfinite(high) else values.mean(), "scale": scale}
