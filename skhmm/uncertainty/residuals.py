"""One-step forecast pseudo-residuals (Zucchini and MacDonald)."""

import numpy as np
from scipy.special import ndtri

from .._typing import Array
from ..inference import queries
from ..sequences.batch import Batch
from ..training.model import Model

_VALUES_AT_ONCE = 2**20


def pseudo_residuals(
    model: Model, batch: Batch, n_columns: int, n_jobs: int | None, rng: np.random.Generator
) -> Array:
    """The normal quantile of each value's place in its forecast: ``(steps, columns)``.

    A value that has a probability of its own gets a random place within it (Dunn and Smyth).
    """
    states, emitter = _emitting_states(model, batch, n_jobs), model.emitter
    residuals = np.empty((len(states), n_columns))
    size = max(_VALUES_AT_ONCE // (emitter._width * n_columns), 1)
    for first in range(0, len(states), size):
        rows = np.arange(first, min(first + size, len(states)))
        tails = emitter._tails([part[rows] for part in batch.values])
        below, at, above = np.einsum("tskc,sk->tsc", tails, states[rows])
        shares, total = rng.random(at.shape), below + at + above
        lower, upper = (below + shares * at) / total, (above + (1 - shares) * at) / total
        # The smaller tail keeps its digits. Beyond 37 deviations even that is 0.
        smaller = np.minimum(lower, upper).clip(np.finfo(float).tiny)
        residuals[rows] = np.copysign(ndtri(smaller), lower - upper)
    return residuals


def _emitting_states(model: Model, batch: Batch, n_jobs: int | None) -> Array:
    """The distribution of the state on which each step depends, given the earlier steps."""
    runner = model.runner(batch, n_jobs).without_end()
    if not model.emission._emits_on_arcs:
        return queries.check_possible(queries.predicted(runner))[1]
    before = np.roll(queries.check_possible(queries.filtered(runner))[1], 1, axis=0)
    before[batch.offsets[:-1][batch.lengths > 0]] = model.transitions.startprob
    return before
