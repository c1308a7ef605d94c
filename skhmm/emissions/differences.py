"""The gradient of a family that gives only its log density, by central differences.

It serves standard errors, and the M-step where ``fixed`` holds entries that ``update`` would move.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from .._typing import Array, Arrays
from .constraints import distances_to_edges, free_directions

if TYPE_CHECKING:
    from .base import Emission

GRADIENT = "_gradient_"
"""The prefix of the statistics that hold it, one for each parameter."""
_CHANGE = 1e-5  # in the log density; the cube root of rounding balances it against truncation
_N_DRAWS, _N_SCORING_DRAWS = 16, 256
_MOST_RESCALINGS = 40  # by up to 1,000 each, which spans any units


class Difference(NamedTuple):
    """A step in one entry of a parameter, taken in all states at once."""

    name: str
    entry: tuple[slice | int, ...]
    """An index. Where each column has an entry of its own, they all step at once too."""
    sizes: Array


def plan(family: "Emission") -> list[Difference]:
    """Choose steps that change the log density of the family's own draws by about ``_CHANGE``."""
    x, weights = own_draws(family, _N_DRAWS)
    differences = []
    for name, value in family._values().items():
        constraint = family.parameters[name]
        is_by_column = value.shape == weights.shape[1:] and constraint != "simplex"
        longest = 10 * _CHANGE * np.minimum(*distances_to_edges(constraint, value))
        for index in [()] if is_by_column and not family.is_joint else np.ndindex(value.shape[1:]):
            entry = (slice(None), *index)
            magnitude, limit = abs(value[entry]), longest[entry]
            sizes = np.minimum(_CHANGE * np.where(magnitude > 0, magnitude, 1), limit)
            for _ in range(_MOST_RESCALINGS):
                ((_, scores),) = each_score(family, [Difference(name, entry, sizes)], x, weights)
                changes = sizes * _summed(abs(scores), weights, sizes)
                factors = (_CHANGE / np.maximum(changes, 1e-3 * _CHANGE)).clip(1e-3)
                old, sizes = sizes, np.minimum(sizes * factors, limit)
                if ((sizes <= 30 * old) & (old <= 30 * sizes)).all():
                    break
            differences.append(Difference(name, entry, sizes))
    return differences


def own_draws(family: "Emission", n_each: int) -> tuple[Array, Array]:
    """Draws as ``statistics`` takes them, with weights that average over each state's own."""
    x = family._draws(n_each).reshape(-1, 1, family.n_columns_)
    is_own = np.tile(np.eye(family.n_states_), (n_each, 1))[:, :, np.newaxis]
    return x, is_own.repeat(1 if family.is_joint else family.n_columns_, axis=2) / n_each


def each_score(
    family: "Emission", differences: list[Difference], x: Array, weights: Array
) -> Iterator[tuple[Difference, Array]]:
    """Yield the derivative of each term of ``log_prob``, shaped like ``weights``."""
    for difference in differences:
        name, entry, sizes = difference
        value, constraint = getattr(family, name + "_"), family.parameters[name]
        step = np.zeros(value.shape)
        step[entry] = sizes = (value[entry] + sizes) - value[entry]  # as it is rounded
        if (
            constraint == "simplex"
        ):  # this adds a constant to a row's derivatives, which is harmless
            step -= value * step.sum(axis=-1, keepdims=True)
        elif constraint == "covariance":
            step = (step + step.swapaxes(-1, -2)) / 2
        with np.errstate(all="ignore"):
            up, down = (family._with_values({name: value + s}).log_prob(x) for s in (step, -step))
            scores = (up - down).reshape(weights.shape) / (2 * sizes.reshape(len(sizes), -1))
        yield difference, np.where(np.isfinite(scores), scores, 0.0)


def _summed(terms: Array, weights: Array, like: Array) -> Array:
    return np.einsum("skc,skc->" + "kc"[: like.ndim], terms, weights)


def gradient(family: "Emission", differences: list[Difference], x: Array, weights: Array) -> Arrays:
    """The weighted sum of the scores of some steps, as statistics."""
    sums = {GRADIENT + name: np.zeros(shape) for name, shape in family.parameter_shapes().items()}
    for (name, entry, sizes), scores in each_score(family, differences, x, weights):
        sums[GRADIENT + name][entry] = _summed(scores, weights, sizes)
    return sums


def scoring_step(family: "Emission", statistics: Arrays, counts: Array, updated: Arrays) -> Arrays:
    """In each state with held entries, replace ``updated`` by a step of Fisher scoring on the rest.

    The information comes from draws. Their noise slows the steps, but can't move where they stop.
    """
    old, new = family._values(), {name: np.array(value) for name, value in updated.items()}
    ends = np.cumsum([value[0].size for value in old.values()])
    roots = _roots_of_information(family, counts, _N_SCORING_DRAWS + 4 * ends[-1])
    for k in range(family.n_states_):
        if not any(family._held(name)[k].any() for name in old):
            continue
        each = [
            free_directions(family.parameters[n], ~family._held(n)[[k]], old[n][[k]]) for n in old
        ]
        basis = block_diag(*(directions.toarray() for _, directions in each))
        slope = basis @ np.concatenate([statistics[GRADIENT + name][k].ravel() for name in old])
        root = (
            np.hstack([roots[name][:, k].reshape(len(roots[name]), -1) for name in old]) @ basis.T
        )
        units = np.linalg.norm(root, axis=0) + 1e-150
        step = np.linalg.pinv((root / units).T @ (root / units)) @ (slope / units) / units
        step /= max(np.sqrt(step @ slope / counts[k].sum()), 1)  # one observation's deviation
        changes = dict(zip(old, np.split(step @ basis, ends[:-1]), strict=True))
        excess = 1.0  # no entry goes more than halfway to its edge
        for name, change in changes.items():
            fall, rise = distances_to_edges(family.parameters[name], old[name][[k]])
            room = np.where(change < 0, fall.ravel(), rise.ravel())
            excess = np.fmax.reduce(2 * abs(change) / room, initial=excess)
        for name, change in changes.items():
            new[name][k] = old[name][k] + change.reshape(old[name][k].shape) / excess
    return new


def _roots_of_information(family: "Emission", counts: Array, n_each: int) -> Arrays:
    """The ``(draws, *shape)`` scores of draws, whose products sum to each state's information."""
    x, weights = own_draws(family, n_each)
    factors = np.sqrt(weights * counts[:, : weights.shape[2]])
    roots = {name: np.zeros((n_each, *shape)) for name, shape in family.parameter_shapes().items()}
    for (name, entry, sizes), scores in each_score(family, plan(family), x, weights):
        own = (scores * factors).reshape(n_each, -1, *weights.shape[1:]).sum(axis=1)
        roots[name][(slice(None), *entry)] = own if sizes.ndim == 2 else own.sum(axis=2)
    return roots
