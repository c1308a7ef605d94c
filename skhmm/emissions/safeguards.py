"""What keeps any family's ``update`` valid, and its states from collapsing."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np

from .._typing import Array, Arrays
from .constraints import CONSTRAINTS

if TYPE_CHECKING:
    from .base import Emission

Family = TypeVar("Family", bound="Emission")
_MOST_HALVINGS = 6


def limited(family: Family, values: Arrays) -> Family:
    """Take new values as far as they are valid, and don't collapse a state."""
    new = _with_valid(family, values)
    may_collapse = family._has_floor and not family._keeps_to_floor
    return _above_floor(new, family) if may_collapse else new


def _with_valid(family: Family, values: Arrays) -> Family:
    """Take the values that are not fixed, but for the states and columns where any is invalid.

    A value on the edge of its set, such as a variance of 0, is approached by half.
    """
    is_valid = np.ones((family.n_states_, family.n_columns_), bool)
    values = {name: family._unless_fixed(name, value) for name, value in values.items()}
    for name, value in values.items():
        test = CONSTRAINTS[family.parameters[name]].holds
        if not (holds := np.isfinite(value) & test(value)).all():
            value = values[name] = np.where(holds, value, (value + getattr(family, name + "_")) / 2)
            holds = np.isfinite(value) & test(value)
        if holds.shape != is_valid.shape:
            holds = np.all(holds.reshape(len(holds), -1), axis=1, keepdims=True)
        is_valid &= holds
    return _choose(is_valid, family._with_values(values), family)


def _choose(is_first: Array, first: Family, second: Family) -> Family:
    """Take each of the ``(states, columns)`` from one family or the other."""
    if is_first.all():
        return first
    values = second._values()
    for name, value in first._values().items():
        by_column = value.shape == is_first.shape and not first.is_joint
        mask = is_first if by_column else is_first.all(axis=1).reshape(-1, *[1] * (value.ndim - 1))
        values[name] = np.where(mask, value, values[name])
    return first._with_values(values)


def widths(family: "Emission", counts: Array) -> Array:
    """Return the ``(states, columns)`` variances over their floors; if joint, geometric means.

    The variance is that of a normal distribution with the same entropy. Unlike the true one, it
    is finite for heavy tails and small for any spike.
    """
    draws, states = family._draws(16), np.arange(family.n_states_)
    centres = np.median(draws, axis=0)
    log_floors = np.log(family._variance_floors(centres, 0 * centres, counts))
    with np.errstate(all="ignore"):
        terms = family.log_prob(draws.reshape(-1, 1, family.n_columns_))
        own = terms.reshape(len(draws), len(states), len(states), -1)[:, states, states]
        entropies = -own.mean(axis=0)
        if family.is_joint:
            entropies = entropies.sum(axis=1, keepdims=True) / family.n_columns_
            log_floors[:] = log_floors.mean(axis=1, keepdims=True)
        return np.exp(2 * entropies - 1 - log_floors) / (2 * np.pi)


def _above_floor(new: Family, old: Family) -> Family:
    """Shorten the steps by which states would sink below the floor under variances."""
    plenty = np.array(np.inf)
    for _ in range(_MOST_HALVINGS):
        new_widths = widths(new, plenty)
        if (new_widths >= 1).all():
            return new
        is_wide = new_widths >= np.fmin(widths(old, plenty), 1)
        if is_wide.all():
            return new
        new = _choose(is_wide, new, new._halfway_to(old))
    return _choose(is_wide, new, old)
