"""Reading best paths off Viterbi's table, for one group of lanes."""

import numpy as np

from .._jit import subroutine
from .._simd import LANES, load, store, where
from .._typing import Array
from .chain import Chain
from .lanes import ROWS


@subroutine
def trace_back(
    chain: Chain, top: int, group: Array, state: Array, best_arcs: Array, paths: Array
) -> None:
    """Follow ``best_arcs`` back from each lane's last state, which is in ``state[0]``."""
    for t in range(group[ROWS, 0] - 1, -1, -1):
        for lane in range(LANES):
            if t + 1 >= group[ROWS, lane] or not len(chain.arc_source):
                current = np.int64(state[0, lane])
            else:
                later = paths[np.uint64(top + t + 1), 0, lane]
                arc = np.int64(best_arcs[np.uint64(top + t + 1), np.uint64(later), lane])
                current = np.int64(chain.arc_source[np.uint64(arc)])
            paths[np.uint64(top + t), 0, lane] = current


@subroutine
def count_paths(
    chain: Chain,
    top: int,
    group: Array,
    weights: Array,
    paths: Array,
    posteriors: Array,
    arc_posteriors: Array,
    by_arc: bool,
    moves: Array,
) -> None:
    """Write the posteriors and add the moves of paths that are taken as certain.

    Until they are written, ``posteriors`` holds the best arcs. ``by_arc`` asks for
    ``arc_posteriors`` too.
    """
    lengths = load(group, ROWS)
    for t in range(group[ROWS, 0]):
        row = top + t
        for score in range(arc_posteriors.shape[1] if by_arc else 0):
            store(arc_posteriors, (row, score), 0.0)
        for lane in range(LANES):
            if 0 < t < group[ROWS, lane] and len(chain.arc_source):
                state = paths[row, 0, lane]
                moves[paths[row - 1, 0, lane], state] += weights[0, lane]
                if by_arc:
                    arc = np.int64(posteriors[row, state, lane])
                    arc_posteriors[row, chain.arc_score[arc], lane] = weights[0, lane]
        for k in range(len(chain.log_start)):
            is_on_path = (load(paths, (row, 0)) == k) & (lengths > t)
            store(posteriors, (row, k), where(is_on_path, load(weights, 0), 0.0))
