"""Running a family's NumPy methods on the engine's lanes, which have gaps and idle steps."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._typing import Array, Arrays
from ..inference.lanes import from_lanes
from ..inference.runner import Adder
from . import differences

if TYPE_CHECKING:
    from .base import Emission

COUNTS = "_counts"
"""A statistic that is kept beside the family's own: the weight of each state and column."""
_RESTATING_DRAWS = 64


def _take(steps: Array, rows: Array | None) -> Array:
    """Select rows, keeping each column contiguous: NumPy is slow along a short inner axis."""
    return steps if rows is None else steps.T.take(rows, axis=1).T


def _observed(family: "Emission", steps: Array) -> tuple[Array | None, Array, Array | None]:
    """Return the rows with data (None for all), those as ``log_prob`` takes them, and any gaps.

    Another value fills each gap, so that the family sees nothing outside its support.
    """
    is_seen = steps == steps
    if is_seen.all():
        return None, steps[:, np.newaxis], None
    rows = np.flatnonzero(is_seen.all(axis=1) if family.is_joint else is_seen.any(axis=1))
    x, is_seen = _take(steps, rows)[:, np.newaxis], _take(is_seen, rows)[:, np.newaxis]
    if is_seen.all():
        return rows, x, None
    return rows, np.where(is_seen, x, np.nanmax(x)), is_seen


def weighted(family: "Emission", steps: Array, weights: Array) -> tuple[Array, Array]:
    """Arrange ``(steps, columns)`` values and ``(steps, states)`` weights for ``statistics``."""
    rows, x, is_seen = _observed(family, steps)
    weights = _take(weights, rows)[:, :, np.newaxis]
    is_counted = (
        np.ones(1 if family.is_joint else family.n_columns_) if is_seen is None else is_seen
    )
    return x, np.multiply(weights, is_counted, order="F")


def log_likelihood(family: "Emission", observed: Sequence[Array], out: Array) -> None:
    steps, n_states = from_lanes(observed[0]), family.n_states_
    rows, x, is_seen = _observed(family, steps)
    terms = family.log_prob(x) if len(x) else np.zeros((0, n_states))
    if terms.shape[:2] != (len(x), n_states) or np.isnan(terms.max(initial=0)):
        raise ValueError(
            f"{type(family).__name__}.log_prob gave NaN, or the shape {terms.shape} for {len(x)} "
            f"steps and {n_states} states. Try it with skhmm.testing.check_emission."
        )
    if terms.ndim == 2 and len(x) and family.n_columns_ > 1 and not family.is_joint:
        raise ValueError(
            f"{type(family).__name__}.log_prob must give a term for each column, so that gaps can "
            "be left out. If the columns are not independent, set is_joint = True."
        )
    if terms.ndim == 3:
        terms = terms if is_seen is None else np.where(is_seen, terms, 0.0)
        terms = terms[:, :, 0] if terms.shape[2] == 1 else np.einsum("skc->sk", terms)
    if len(x) < len(steps):
        terms, observed_terms = np.zeros((len(steps), n_states), order="F"), terms
        terms[rows] = observed_terms
    out[:] = terms.T.reshape(n_states, len(out), -1).transpose(1, 0, 2)


def _statistics_of(family: "Emission", has_steps: bool = True) -> Callable[[Array, Array], Arrays]:
    if not (family._is_differenced or family._needs_scoring):
        return family.statistics
    gradient = partial(differences.gradient, family, differences.plan(family) if has_steps else [])
    if family._is_differenced:
        return gradient
    return lambda x, weights: family.statistics(x, weights) | gradient(x, weights)


def adder(family: "Emission") -> Adder:
    statistics = _statistics_of(family)

    def add(observed: Sequence[Array], posteriors: Array, sums: Arrays) -> None:
        x, weights = weighted(family, from_lanes(observed[0]), from_lanes(posteriors))
        for name, value in statistics(x, weights).items() if len(x) else ():
            sums[name] += value
        sums[COUNTS] += np.einsum("skc->kc", weights)

    return add


def zero_statistics(family: "Emission") -> Arrays:
    nothing = weighted(family, np.zeros((0, family.n_columns_)), np.zeros((0, family.n_states_)))
    statistics = _statistics_of(family, has_steps=False)(*nothing)
    if taken := statistics.keys() & {"starts", "moves", "ends"}:
        raise ValueError(f"The transitions have a statistic {taken.pop()!r}. Rename the family's.")
    zeros = {name: np.zeros(np.shape(value)) for name, value in statistics.items()}
    return zeros | {COUNTS: nothing[1].sum(axis=0)}


def maximise(family: "Emission", statistics: Arrays) -> Arrays:
    own = {n: v for n, v in statistics.items() if not n.startswith((COUNTS, differences.GRADIENT))}
    values = family.update(own)
    if not family._needs_scoring:
        return values
    return differences.scoring_step(family, statistics, statistics[COUNTS], values)


def restate(new: "Emission", statistics: Arrays, old: "Emission") -> Arrays:
    """Change the statistics as much as the new parameters change those of some draws.

    Sums of the data alone stay as they are. Gradients shrink by the step that was taken along
    them, which ``partial_fit`` would otherwise take again with each batch.
    """
    x, weights = differences.own_draws(new, _RESTATING_DRAWS)
    weights = weights * statistics[COUNTS]
    with np.errstate(all="ignore"):
        after, before = (_statistics_of(family)(x, weights) for family in (new, old))
        changes = {name: after[name] - before[name] for name in after}
    return statistics | {
        n: statistics.get(n, 0) + np.where(np.isfinite(c), c, 0) for n, c in changes.items()
    }
