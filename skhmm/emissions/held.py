"""Holding steps to known states, for any family: the state rides along as a last channel."""

from collections.abc import Callable

import numpy as np

from .._jit import kernel
from .._simd import load, store, where
from .._typing import Array
from ..inference.chain import Chain
from ..inference.runner import Scorer
from ..sequences.packed import Sequences

FREE = -1
"""The state of a step that is not held."""


def hold(data: Sequences, states: Array) -> Sequences:
    """Append each step's state, plus one, so that a free step looks like a missing value."""
    values = np.asarray(data.values)
    return data.with_values(np.column_stack([values, (states + 1).astype(values.dtype)]))


def without_states(values: Array) -> Array:
    """Drop the last channel of steps, in packed or in lane order."""
    return np.ascontiguousarray(values[:, :-1])


@kernel
def _mask(observed: Array, owners: Array, zero: float, scores: Array) -> None:
    for row in range(len(scores)):
        held = load(observed, (row, observed.shape[1] - 1))
        for k in range(len(owners)):
            is_allowed = where(held > 0.0, held, owners[k]) == owners[k]
            store(scores, (row, k), where(is_allowed, load(scores, (row, k)), zero))


def held_scorer(scorer: Scorer, chain: Chain) -> Scorer:
    """Make every state but the held one impossible."""
    owners = np.arange(chain.n_scores)
    if chain.emits_on_arcs:
        owners[chain.arc_score] = chain.arc_target
    owners += 1

    def masked(fill: Callable[[Array, Array], None], zero: float) -> Callable[[Array, Array], None]:
        def score(observed: Array, out: Array) -> None:
            fill(without_states(observed), out)
            _mask(observed, owners, zero, out)

        return score

    linear = scorer.likelihood and masked(scorer.likelihood, 0.0)
    return Scorer(masked(scorer.log_likelihood, -np.inf), linear)
