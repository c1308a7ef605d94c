"""Random, well-spread groupings of points, from which fits start."""

import numpy as np

from .._typing import Array


def cluster(points: Array, weights: Array, n_groups: int, rng: np.random.Generator) -> Array:
    """Assign each point to the nearest of some k-means++ seeds; return one-hot rows.

    The points are sorted by content and drawn by weight, so neither their order nor repeating
    one in place of weighting it changes the result.
    """
    from sklearn.cluster import kmeans_plusplus  # slow to import, and only starts need it

    seed = int(rng.integers(2**31))
    direction = np.sqrt(np.arange(points.shape[1]) + np.pi)
    order = np.flatnonzero(weights)
    if not len(order):
        return np.full((len(points), n_groups), 1 / n_groups)
    order = order[np.argsort(points[order] @ direction)]
    order = order.repeat(-(-n_groups // len(order)))
    seeds, _ = kmeans_plusplus(
        points[order], n_groups, sample_weight=weights[order], random_state=seed
    )
    distances = (seeds**2).sum(axis=1) - 2 * points @ seeds.T
    return np.eye(n_groups)[distances.argmin(axis=1)]
