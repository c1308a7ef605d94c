"""Standard errors of the fitted attributes, by the delta method."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array, vstack

from .._typing import Array, Arrays
from ..transitions.matrix import Transitions
from .information import Uncertainty, measure
from .surface import Surface, flatten, unflatten

_ALONG_RIDGE = 0.02  # the share of an entry's gradient; a ridge's direction is known no better
_FAR_FROM_OPTIMUM = 0.5  # standard errors; a 95% interval then still covers 92% of the time
_MOST_NAMED = 8
_FEWER_PARAMETERS = "Use fewer states, drop covariates that repeat each other, or fix some entries."
_AT_SADDLE = "It even curves upward, so the model is not at an optimum for X. "
_TO_OPTIMUM = (
    "Pass the X and the sample_weight of the fit. If you did, fit by 'baum-welch' with a lower tol "
    "and a higher max_iter."
)


class Errors(NamedTuple):
    """Each array is keyed by a fitted attribute, without its trailing underscore."""

    estimates: Arrays
    errors: Arrays
    """0 for what is fixed, and NaN on a boundary or where the data doesn't determine it."""
    is_on_boundary: Arrays
    log_likelihood: float
    warnings: list[str]


def standard_errors(
    surface: Surface, is_trained: bool, report: Callable[[Transitions], Arrays]
) -> Errors:
    """Find the errors of the emissions' parameters, and of what ``report`` takes from the moves."""
    found = measure(surface, is_trained)
    estimates = report(surface.model.transitions) | surface.model.emission._values()
    by_emission = surface.directions.T.tocsr()[surface.n_move_entries :]
    jacobian = vstack([_jacobian(surface, found, report), by_emission], "csr")
    jacobian.eliminate_zeros()
    moved = np.flatnonzero(np.diff(jacobian.indptr))
    jacobian, n_entries = jacobian[moved], jacobian.shape[0]

    is_on_boundary = abs(jacobian) @ (1.0 * ~found.is_on_boundary) == 0
    along_ridges = np.linalg.norm(jacobian @ found.ridges, axis=1)
    is_singular = along_ridges > _ALONG_RIDGE * (abs(jacobian) @ found.units)
    is_singular |= abs(jacobian) @ (1.0 * found.is_flat) > 0
    errors = np.hypot.reduce(jacobian @ found.root, axis=1, initial=0.0)  # squares could overflow
    errors[is_on_boundary | is_singular] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        distances = np.nan_to_num(abs(jacobian @ found.to_optimum) / errors)

    def spread(values: Array) -> Arrays:
        everything = np.zeros(n_entries, values.dtype)
        everything[moved] = values
        return unflatten(everything, estimates)

    warnings = []
    if is_singular.any():
        warnings.append(
            f"The information is singular, or nearly so, for {_names(spread(is_singular))}: the "
            "likelihood of X has no peak there, so their standard errors are NaN. "
            + (_AT_SADDLE + _TO_OPTIMUM if found.is_saddle else _FEWER_PARAMETERS)
        )
    if (is_far := distances > _FAR_FROM_OPTIMUM).any():
        warnings.append(
            f"The model is not at an optimum for X: {_names(spread(is_far))} would move by up to "
            f"{distances.max():.2g} standard errors, so intervals may mislead. {_TO_OPTIMUM}"
        )
    return Errors(estimates, spread(errors), spread(is_on_boundary), found.log_likelihood, warnings)


def _jacobian(
    surface: Surface, found: Uncertainty, report: Callable[[Transitions], Arrays]
) -> csr_array:
    """The derivative of each reported entry of the transitions by each coordinate."""
    n_coordinates, n_entries = len(found.steps), len(flatten(report(surface.model.transitions)))
    columns = [coo_array((n_coordinates - surface.n_moving, n_entries))]
    for i in reversed(range(surface.n_moving)):
        direction = np.arange(n_coordinates) == i
        steps = np.minimum(found.steps[i], [surface.rise[i] / 2, surface.fall[i] / 2]) * [1, -1]
        up, down = (flatten(report(surface.transitions_at(step * direction))) for step in steps)
        with np.errstate(invalid="ignore"):  # a stay or a logit may be infinite
            is_moved = (up != down) & ~(abs(up - down) < 1e-14 * abs(up))
            slopes = np.where(is_moved, np.nan_to_num(up - down, posinf=1, neginf=1), 0.0)
        columns.append(coo_array(slopes[np.newaxis] / np.ptp(steps)))
    return vstack(columns[::-1]).T.tocsr()


def attribute(name: str) -> str:
    return name if name in ("mean_stay", "long_run_share") else name + "_"


def _names(masks: Arrays) -> str:
    """Name whole attributes where all their entries are marked, and otherwise the entries."""
    names = []
    for name, mask in masks.items():
        entries = [f"{attribute(name)}{index}" for index in np.argwhere(mask).tolist()]
        names += [attribute(name)] if mask.all() or len(entries) > _MOST_NAMED else entries
    return ", ".join(names)
