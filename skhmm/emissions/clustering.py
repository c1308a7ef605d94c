"""Random, well-spread groupings of points, from which fits start."""

import numpy as np

from .._typing import Array

_MOVES = 3
_STRETCHINGS = 3
_LEAST_VARIANCE = 1e-4


def _spread_seeds(points: Array, weights: Array, n_seeds: int, rng: np.random.Generator) -> Array:
    """Greedy k-means++. scikit-learn's spends longer checking its input than a small fit takes."""
    norms = (points**2).sum(axis=1)
    chosen, nearest = [], np.full(len(points), np.inf)
    for number, draws in enumerate(rng.random((n_seeds, 2 + int(np.log(n_seeds))))):
        chances = (weights * nearest if number else weights).cumsum()
        trials = chances.searchsorted((draws if number else draws[:1]) * chances[-1])
        distances = norms - 2 * points[trials] @ points.T + norms[trials, np.newaxis]
        distances = np.minimum(distances.clip(0), nearest)
        best = (distances @ weights).argmin()
        chosen.append(trials[best])
        nearest = distances[best]
    return points[chosen]


def cluster(points: Array, weights: Array, n_groups: int, rng: np.random.Generator) -> Array:
    """Assign each point to the nearest of some k-means++ seeds; return one-hot rows.

    The seeds first move a few times to the mean of their points.
    The points are sorted by content and drawn by weight, so neither their order nor repeating
    one in place of weighting it changes the result.
    """
    direction = np.sqrt(np.arange(points.shape[1]) + np.pi)
    order = np.flatnonzero(weights)
    if not len(order):
        return np.full((len(points), n_groups), 1 / n_groups)
    order = order[np.argsort(points[order] @ direction)]
    seeds = _spread_seeds(points[order], weights[order], n_groups, rng)
    for moves_left in range(_MOVES, -1, -1):
        distances = (seeds**2).sum(axis=1) - 2 * points @ seeds.T
        groups = np.eye(n_groups).take(distances.argmin(axis=1), axis=0)
        if moves_left:
            memberships = groups.T * weights
            totals = memberships.sum(axis=1, keepdims=True)
            np.divide(memberships @ points, totals, out=seeds, where=totals > 0)
    return groups


def standardised(points: Array, weights: Array) -> Array:
    """Give each column mean 0 and variance 1. A missing value becomes the mean."""
    is_seen = points == points
    totals = np.maximum(weights @ is_seen, 1e-300)
    points = np.where(is_seen, points - weights @ np.where(is_seen, points, 0.0) / totals, 0.0)
    deviations = np.sqrt(weights @ points**2 / totals)
    return points / np.where(deviations > 0, deviations, 1.0)


def tightest_clusters(
    points: Array, weights: Array, n_groups: int, rng: np.random.Generator
) -> Array:
    """Cluster with the channels stretched in a few random ways, and keep the likeliest result.

    In any one set of units, k-means may cut through a channel of noise and miss a gap in another.
    """
    if not weights.any():
        return cluster(points, weights, n_groups, rng)
    points = points - np.average(points, axis=0, weights=weights)
    best, lowest = points, np.inf
    for attempt in range(_STRETCHINGS):
        stretch = np.exp(min(attempt, 1) * rng.normal(size=points.shape[1]))
        groups = cluster(points * stretch, weights, n_groups, rng)
        memberships = groups.T * (weights / weights.sum())
        memberships = memberships[memberships.any(axis=1)]
        sizes = memberships.sum(axis=1)
        means, squares = (
            memberships @ values / sizes[:, np.newaxis] for values in (points, points**2)
        )
        log_volumes = np.log(np.abs(squares - means**2) + _LEAST_VARIANCE).sum(axis=1) / 2
        cost = sizes @ (log_volumes - np.log(sizes))
        if cost < lowest - 1e-6:
            best, lowest = groups, cost
    return best
