"""Scoring a few steps under many HMMs at once, with one model in each lane.

It works in log space, as a sequence underflows in most of the classes that it is not from.
"""

import numpy as np

from .._jit import lean_kernel
from .._simd import LANES, exp, load, log, maximum, splat, store
from .._typing import Array
from ..inference.lanes import to_lanes
from ..models.ready import Ready
from ..sequences.batch import Batch

_MOVES_A_CALL = 4000  # a lane sums this many in about the time of one call to the main engine


def is_quicker(models: list[Ready], batch: Batch) -> bool:
    if not all(model.has_matrix for model in models):
        return False
    chains = [model.transitions.dense for model in models]
    n_moves, n_states = max(c.n_arcs for c in chains), max(c.n_states for c in chains)
    work = int(batch.offsets[-1]) * max(n_moves, n_states) + n_states**2
    return work <= _MOVES_A_CALL * min(len(models), LANES)


def log_likelihoods(models: list[Ready], batch: Batch) -> Array:
    """Return ``(sequences, models)``."""
    observed = [to_lanes(np.asarray(part)) for part in batch.values]
    offsets = np.array(batch.offsets, np.int64)
    groups = [models[first : first + LANES] for first in range(0, len(models), LANES)]
    return np.hstack([_score_group(group, observed, offsets) for group in groups])


def _score_group(models: list[Ready], observed: list[Array], offsets: Array) -> Array:
    n_states, n_rows = max(model.transitions.n_states for model in models), len(observed[0])
    tables = np.full((2 + n_states, n_states, LANES), -np.inf)
    scores = np.zeros((n_rows, LANES, n_states, LANES))
    for lane, model in enumerate(models):
        width, logs = model.transitions.n_states, model.transitions.dense.padded_logs
        tables[:2, :width, lane] = logs[width:, :width]  # the start and the end
        tables[2 : 2 + width, :width, lane] = logs[:width, :width]
        model.scorer.log_likelihood(observed, own := np.empty((n_rows, width, LANES)))
        scores[:, :, :width, lane] = own.swapaxes(1, 2)
    targets, sources = np.nonzero(np.any(tables[2:] > -np.inf, axis=2).T)
    bounds, totals = targets.searchsorted(np.arange(n_states + 1)), np.zeros((len(offsets), LANES))
    steps, log_alpha = scores.reshape(-1, n_states, LANES), np.empty((2, n_states, LANES))
    _forward(tables, bounds, sources.copy(), offsets, steps, log_alpha, totals)
    return totals[:-1, : len(models)]


@lean_kernel
def _forward(
    tables: Array,
    bounds: Array,
    sources: Array,
    offsets: Array,
    scores: Array,
    log_alpha: Array,
    totals: Array,
) -> None:
    """The moves into state j come from ``sources[bounds[j]:bounds[j + 1]]``."""
    n_states = scores.shape[1]
    for sequence in range(len(offsets) - 1):
        start, stop = offsets[sequence], offsets[sequence + 1]
        if start == stop:
            continue
        for j in range(n_states):
            store(log_alpha, (start % 2, j), load(tables, (0, j)) + load(scores, (start, j)))
        for t in range(start + 1, stop):
            before = 1 - t % 2
            for j in range(n_states):
                peak, total = splat(-np.inf), splat(0.0)
                for i in sources[bounds[j] : bounds[j + 1]]:
                    peak = maximum(peak, load(log_alpha, (before, i)) + load(tables, (2 + i, j)))
                for i in sources[bounds[j] : bounds[j + 1]]:
                    total += exp(load(log_alpha, (before, i)) + load(tables, (2 + i, j)) - peak)
                store(log_alpha, (t % 2, j), peak + log(total) + load(scores, (t, j)))
        last, peak, total = 1 - stop % 2, splat(-np.inf), splat(0.0)
        for j in range(n_states):
            peak = maximum(peak, load(log_alpha, (last, j)) + load(tables, (1, j)))
        for j in range(n_states):
            total += exp(load(log_alpha, (last, j)) + load(tables, (1, j)) - peak)
        store(totals, sequence, peak + log(total))
