"""Clamping steps to their known states, for any emission family."""

import numpy as np

from .._jit import lean_kernel
from .._simd import LANES, load, store, where
from .._typing import Array
from .chain import Chain
from .lanes import FIRST, LEAD, ROWS
from .scratch import lane_array


@lean_kernel
def _mask(
    states: Array, groups: Array, owners: Array, zero: float, known: Array, scores: Array
) -> None:
    row = 0
    for group in range(len(groups)):
        for t in range(groups[group, ROWS, 0]):
            for lane in range(LANES):
                is_step = groups[group, LEAD, lane] <= t < groups[group, ROWS, lane]
                known[0, lane] = states[groups[group, FIRST, lane] + t] if is_step else -1
            state = load(known, 0)
            for k in range(len(owners)):
                is_allowed = (state < 0) | (state == owners[k])
                store(scores, (row, k), where(is_allowed, load(scores, (row, k)), zero))
            row += 1


def clamp(
    chain: Chain, states: Array, labels: Array | None, groups: Array, zero: float, scores: Array
) -> None:
    """Give a tile's scores the value ``zero`` in every state but each step's known one.

    Given the ``labels`` of the states, a step is known only to be in a state with its label.
    """
    owners = np.arange(chain.n_scores)
    if chain.emits_on_arcs:
        owners[chain.arc_score] = chain.arc_target
    owners = owners if labels is None else labels[owners]
    _mask(states, groups, owners, zero, lane_array("known", 1), scores)
