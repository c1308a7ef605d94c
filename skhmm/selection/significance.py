"""P-values from shuffles, with more shuffles where a false discovery rate needs them."""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy.stats import false_discovery_control

from .._parallel import run_jobs
from .._simd import LANES
from .._typing import Array
from .permutations import PermutationTest

SETTLED = 20
"""A feature gets no further round once this many shuffles have matched its score."""
GROWTH = 4
"""How many times more shuffles there are after each round."""
MAX_SHUFFLES = 10_000_000

_MAX_JOBS = 64
_MIN_JOB = 16 * LANES
# Divergences closer than this are one value, summed in two orders.
_RELATIVE_TIE, _ABSOLUTE_TIE = 1e-9, 1e-13


class Significance(NamedTuple):
    scores: Array
    pvalues: Array
    zscores: Array
    n_shuffles: Array


def discoveries(pvalues: Array, fdr: float) -> Array:
    """Return a mask of the features that Benjamini and Hochberg's procedure selects."""
    return np.asarray(false_discovery_control(pvalues) <= fdr).reshape(pvalues.shape)


def assess(
    test: PermutationTest, n_permutations: int, fdr: float | None, n_jobs: int | None, verbose: int
) -> Significance:
    """Test every feature; with ``fdr``, go on with those that few shuffles have matched.

    Stopping keeps the p-values valid. After a round that ends at ``n`` shuffles, let ``bound`` be
    ``SETTLED / (1 + n)``. The features that go on are those with a p-value of at most ``bound``,
    and none is given a smaller one before the last round. So a final p-value of at most ``t``
    implies the same of the plain p-value at one fixed round, the first whose bound is within ``t``
    or else the last.
    """
    scores = test.statistics
    tally = np.zeros((3, len(scores)))
    n_shuffles = np.zeros(len(scores), dtype=np.int64)
    pvalues = np.ones(len(scores))
    active = test.features
    # Enough for a lone feature to pass with one shuffle against it.
    enough = 0 if fdr is None else math.ceil(min(2 * len(scores) / fdr, MAX_SHUFFLES))
    start, stop = 0, n_permutations
    while len(active):
        count = functools.partial(_tally, test, active, scores[active])
        blocks = _split(start, stop)
        tally[:, active] += sum(run_jobs(count, blocks, n_jobs, label="Shuffles", verbose=verbose))
        n_shuffles[active] = stop
        pvalues[active] = (1 + tally[0, active]) / (1 + stop)
        if fdr is None or stop >= enough:
            break
        active = active[tally[0, active] < SETTLED]
        pvalues[active] = min(1.0, SETTLED / (1 + stop))
        if discoveries(pvalues, fdr)[active].all():
            break
        start, stop = stop, min(GROWTH * stop, enough)
    zscores = _zscores(scores, *(tally[1:] / n_shuffles))
    return Significance(test.divergences.sum(axis=1), pvalues, zscores, n_shuffles)


def _split(start: int, stop: int) -> list[range]:
    """Cut a round into jobs without regard to ``n_jobs``, so that sums have one order."""
    size = _MIN_JOB * math.ceil((stop - start) / (_MIN_JOB * _MAX_JOBS))
    return [range(first, min(first + size, stop)) for first in range(start, stop, size)]


def _tally(test: PermutationTest, features: Array, scores: Array, block: range) -> Array:
    """Return how many shuffles match each score, their divergences' sum, and sum of squares."""
    threshold = (scores - abs(scores) * _RELATIVE_TIE - _ABSOLUTE_TIE)[:, np.newaxis]
    tally = np.zeros((3, len(features)))
    for null in test.null(features, block.start, block.stop):
        tally += (null >= threshold).sum(axis=1), null.sum(axis=1), np.square(null).sum(axis=1)
    return tally


def _zscores(scores: Array, mean: Array, mean_square: Array) -> Array:
    """Return how far each score stands above its shuffles; 0 where they are all alike."""
    spread = np.sqrt(np.maximum(mean_square - mean**2, 0.0))
    varies = spread > 1e-6 * abs(mean) + _ABSOLUTE_TIE  # anything less is rounding error
    return np.divide(scores - mean, spread, out=np.zeros_like(scores), where=varies)
