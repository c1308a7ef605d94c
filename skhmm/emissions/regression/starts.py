"""Ways to share steps among regressions, whose states may differ in nothing but their slopes."""

import numpy as np

from ..._typing import Array
from ..clustering import cluster, standardised
from ..guesses import Guess, Sample, by_kmeans

_MOST_SCORES = 32


def coordinates(levels: Array, residuals: Array, terms: Array, weights: Array) -> Array:
    """Place each step by its level, its residual from one regression for all, and its scores.

    A score, a residual times a term, says which way the step would tilt that term's slope.
    """
    residuals, terms = standardised(residuals, weights), np.nan_to_num(terms)
    scores = residuals[:, :_MOST_SCORES, np.newaxis] * terms[:, np.newaxis, :_MOST_SCORES]
    scores = scores.reshape(len(terms), -1)[:, :_MOST_SCORES]
    scores = standardised(np.sign(scores) * np.sqrt(np.abs(scores)), weights)
    return np.hstack([standardised(levels, weights), residuals, scores])


def _smoothed(points: Array, follows: Array, radius: int) -> Array:
    """Average each step with those within ``radius`` of it, in its own sequence."""
    steps, firsts = np.arange(len(points)), np.flatnonzero(~follows)
    runs = np.cumsum(~follows) - 1
    low = np.maximum(steps - radius, firsts[runs])
    high = np.minimum(steps + radius + 1, np.append(firsts[1:], len(points))[runs])
    totals = np.vstack([0 * points[:1], points.cumsum(axis=0)])
    return (totals[high] - totals[low]) / (high - low)[:, np.newaxis]


def guesses(n_levels: int, n_residuals: int) -> list[tuple[Guess, float]]:
    """Each guess with its stickiness, for coordinates that begin with so many of each kind."""
    levels, fit = slice(n_levels), slice(n_levels, None)
    residuals = slice(n_levels, n_levels + n_residuals)

    def by(columns: slice, radius: int = 0, sizes: bool = False) -> Guess:
        def guess(sample: Sample, n_states: int, rng: np.random.Generator) -> Array:
            points = sample.coordinates()[:, columns]
            if sizes:
                points = np.sqrt(np.linalg.norm(points, axis=1, keepdims=True))
            if radius:
                points = _smoothed(points, sample.follows, radius)
            return cluster(points, sample.weights, n_states, rng)

        return guess

    return [
        (by(fit, 4), 0.9),
        (by(residuals), 0.5),
        (by(residuals, 2, sizes=True), 0.9),
        (by(levels), 0.9),
        (by(fit), 0.0),
        (by(fit, 15), 0.999),
        (by_kmeans, 0.0),
        (by(fit, 1), 0.5),
        (by(residuals, sizes=True), 0.5),
        (by(slice(None), 4), 0.9),
    ]
