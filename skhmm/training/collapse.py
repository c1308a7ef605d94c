"""Telling the states that owe their likelihood to a repeated value, or to a few steps."""

from .._typing import Array
from ..emissions.base import Emission
from .em import Fit

_FEWEST_STEPS = 5
_PENALTY, _PENALTY_A_STEP = 20.0, 0.1  # nats


def find_collapsed(emission: Emission, occupancy: Array) -> Array:
    """Mark the states that have a variance on its floor, or next to no steps."""
    return emission._on_floor(occupancy).any(axis=1) | (occupancy < _FEWEST_STEPS)


def count_collapsed(fit: Fit) -> int:
    return int(find_collapsed(fit.model.emission, fit.occupancy).sum())


def collapse_penalty(n_steps: float) -> float:
    """What a collapsed state must gain to be believed.

    A regime that really is constant gains 3 nats or more at each of its steps, so it still wins.
    """
    return min(_PENALTY, _PENALTY_A_STEP * n_steps)
