"""The rows of a summary: each estimate in words, with an interval that stays in its range."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from .._typing import Array
from .errors import Errors, attribute

_SCALES = dict.fromkeys(["simplex", "probability", "fraction"], "logit")
_SCALES |= dict.fromkeys(["positive", "non-negative", "stay"], "log")


class Layout(NamedTuple):
    """How to read the array of a parameter."""

    constraint: str
    """As for the emissions' parameters, or "stay" for a number of at least 1."""
    axes: tuple[str, ...]
    """What each axis runs over: a key of ``labels``, or a kind of number, such as "state"."""
    labels: Mapping[str, Sequence[object]]


def transition_layouts(terms: Sequence[str]) -> dict[str, Layout]:
    """The layout of all that the transitions may report, in the order of the table."""
    labels = {"term": terms}
    kinds = {
        "startprob": ("simplex",),
        "transmat": ("simplex", "to"),
        "endprob": ("simplex",),
        "transition_intercept": ("real", "to"),
        "transition_coef": ("real", "to", "term"),
        "duration_shapes": ("positive",),
        "duration_proba": ("simplex", "length"),
        "mean_stay": ("stay",),
        "long_run_share": ("simplex",),
    }
    return {name: Layout(kind, ("state", *axes), labels) for name, (kind, *axes) in kinds.items()}


def make_rows(found: Errors, layouts: Mapping[str, Layout], level: float) -> list[dict[str, Any]]:
    rows = []
    for name, (constraint, axes, labels) in layouts.items():
        estimates, errors = found.estimates[name], found.errors[name]
        scales, margins = _scales(constraint, errors.shape), -ndtri((1 - level) / 2) * errors
        lower, upper = _intervals(scales, estimates, margins, least=float(constraint == "stay"))
        is_tested = name.endswith(("coef", "intercept")) & (errors > 0)
        with np.errstate(all="ignore"):
            p_values = np.where(is_tested, 2 * ndtr(-abs(estimates / errors)), np.nan)
        statuses = np.select(
            [found.is_on_boundary[name], np.isnan(errors), errors == 0],
            ["boundary", "undetermined", "fixed"],
            "estimated",
        )
        numbers = {"estimate": estimates, "std_error": errors, "lower": lower, "upper": upper}
        numbers |= {"p_value": p_values, "scale": scales, "status": statuses}
        is_shown = (errors != 0) | ~_is_absent(name, constraint, estimates, found)
        is_shown = np.triu(is_shown) if constraint == "covariance" else is_shown
        for index in map(tuple, np.argwhere(is_shown).tolist()):
            places = list(zip(axes, index, strict=True))
            words = [_in_words(axis, i, labels) for axis, i in places]
            row = {
                "parameter": attribute(name),
                "index": index,
                "state": words.pop(0) if axes[:1] == ("state",) else "all",
                "entry": ", ".join(filter(None, words)),
            }
            rows.append(row | {key: values[index].item() for key, values in numbers.items()})
    return rows


def _in_words(axis: str, position: int, labels: Mapping[str, Sequence[object]]) -> str:
    if axis in labels:
        return str(labels[axis][position])
    if axis == "length":
        return f"lasts {position + 1}"
    return f"{axis} {position}" if axis in ("to", "component") else str(position)


def _is_absent(name: str, constraint: str, estimates: Array, found: Errors) -> Array:
    """Mark the entries that, if they are constant, only fill an array: forbidden and reference."""
    if name == "transition_coef":
        return (found.errors["transition_intercept"] == 0)[..., np.newaxis]
    return np.array(name == "transition_intercept") | ((estimates == 0) & (constraint == "simplex"))


def _scales(constraint: str, shape: tuple[int, ...]) -> Array:
    """The scale on which each entry is unbounded."""
    if constraint == "covariance":
        return np.broadcast_to(np.where(np.eye(shape[-1]), "log", "linear"), shape)
    return np.full(shape, _SCALES.get(constraint, "linear"))


def _intervals(scales: Array, estimates: Array, margins: Array, least: float) -> Array:
    """Wald's intervals on each entry's scale. The logarithm is of the excess over ``least``."""
    both, excess = np.array([-margins, margins]), estimates - least
    with np.errstate(all="ignore"):
        by_logit = expit(logit(estimates) + both / (estimates * (1 - estimates)))
        by_log = least + excess * np.exp(both / excess)
        bounds = np.select(
            [scales == "logit", scales == "log"], [by_logit, by_log], estimates + both
        )
    return np.where(margins == 0, estimates, bounds)
