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
    may_collapse = family._has_floor and not family._is_exact
    return _above_floor(new, family) if may_collapse else new


def _with_valid(family: Family, values: Arrays) -> Family:
    """Take the values that are not fixed, but for the states and columns where any is invalid."""
    is_valid = np.ones((family.n_states_, family.n_columns_), bool)
    values = {name: value for name, value in values.items() if name not in family._fixed}
    for name, value in values.items():
        holds: Array = np.isfinite(value) & CONSTRAINTS[family.parameters[name]].holds(value)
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


def entropy_variances(family: "Emission") -> tuple[Array, Array]:
    """Return each state's median, and the variance of a normal distribution with its entropy.

    Unlike the variance itself, this is finite for heavy tails and small for any spike.
    """
    draws, states = family._draws(16), np.arange(family.n_states_)
    with np.errstate(all="ignore"):
        terms = family.log_prob(draws.reshape(-1, 1, family.n_columns_))
        own = terms.reshape(len(draws), len(states), len(states), -1)[:, states, states]
        return np.median(draws, axis=0), np.exp(-2 * own.mean(axis=0) - 1) / (2 * np.pi)


def _above_floor(new: Family, old: Family) -> Family:
    """Shorten the steps by which states would sink below the floor under variances."""
    for _ in range(_MOST_HALVINGS):
        centres, variances = entropy_variances(new)
        is_wide = variances >= new._variance_floors(centres, variances, np.array(np.inf))
        if not is_wide.all():
            is_wide |= variances >= entropy_variances(old)[1]
        if is_wide.all():
            return new
        new = _choose(is_wide, new, new._halfway_to(old))
    return _choose(is_wide, new, old)
