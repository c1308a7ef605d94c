"""Ways to share numeric steps among states, at the start of a fit.

Plain k-means splits whatever is widest: a channel of noise, or the one state that holds most of
the data. So most of these ways also use the order of the steps. Each way, and the sticky starts,
raised the share of fits that find the best optimum, on twelve real series at 3, 4 and 6 states.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._typing import Array
from .clustering import cluster, standardised, tightest_clusters

_BIN_EDGES = (-1.27, -0.61, 0.03, 0.63, 1.29)  # about equal shares of a normal, clear of ties
_MOST_PARTS = 128


@dataclass(frozen=True)
class Sample:
    """Weighted training steps, from which starts are made."""

    steps: tuple[Array, ...]
    weights: Array
    follows: Array
    """Whether each step comes straight after the one before it here."""
    coordinates: Callable[[], Array]
    """Returns the steps as points, in units that make distance meaningful."""

    @property
    def pair_weights(self) -> Array:
        """The weight of each step but the first, together with the one before it."""
        return (self.weights * self.follows)[1:]


Guess = Callable[[Sample, int, np.random.Generator], Array]
"""Returns ``(steps, n_states)`` responsibilities."""


def by_kmeans(sample: Sample, n_states: int, rng: np.random.Generator) -> Array:
    return cluster(sample.coordinates(), sample.weights, n_states, rng)


def by_spread(sample: Sample, n_states: int, rng: np.random.Generator) -> Array:
    """For states that differ in how far they stray from the centre, as volatility regimes do."""
    distances = np.linalg.norm(sample.coordinates(), axis=1, keepdims=True)
    return cluster(np.sqrt(distances), sample.weights, n_states, rng)


def by_persistent_channels(sample: Sample, n_states: int, rng: np.random.Generator) -> Array:
    return cluster(_persistent_points(sample), sample.weights, n_states, rng)


def by_neighbours(parts_a_state: int) -> Guess:
    """Cut the data into small parts, then join those that have the same before and after them.

    This finds rare states, and states whose mixture components lie far apart.
    """

    def guess(sample: Sample, n_states: int, rng: np.random.Generator) -> Array:
        n_parts = min(parts_a_state * n_states, max(_MOST_PARTS, n_states))
        parts = tightest_clusters(_persistent_points(sample), sample.weights, n_parts, rng)
        pairs = (parts[:-1].T * sample.pair_weights) @ parts[1:]
        sizes = sample.weights @ parts
        roots = np.sqrt(np.where(sizes > 0, sizes, 1.0))[:, np.newaxis]
        # K states give the pair counts rank K; the rest is noise.
        left, strengths, right = np.linalg.svd(pairs / roots / roots.T)
        left, right = ((side * strengths)[:, :n_states] / roots for side in (left, right.T))
        return parts @ cluster(np.hstack([left, right]), sizes, n_states, rng)

    return guess


def _persistent_points(sample: Sample) -> Array:
    """Stretch each channel by how much it says about its own next value, as noise does not."""
    points, weights = sample.coordinates(), sample.pair_weights
    if points.shape[1] == 1 or not weights.any():
        return points
    points = standardised(points, sample.weights)
    n_bins, stretches = len(_BIN_EDGES) + 1, []
    for bins in np.digitize(points.T, _BIN_EDGES):
        joint = np.bincount(bins[:-1] * n_bins + bins[1:], weights, n_bins**2) / weights.sum()
        joint = joint.reshape(n_bins, n_bins)
        apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
        stretches.append(((joint - apart) ** 2 / (apart + 1e-300)).sum())
    return points * np.sqrt(np.array(stretches) / (max(stretches) + 1e-12) + 1e-4)


STICKINESS = (0.0, 0.5, 0.9, 0.0, 0.999)
GUESSES: list[tuple[Guess, float]] = [
    (by_kmeans, 0.0),
    (by_neighbours(3), 0.5),
    (by_spread, 0.9),
    (by_persistent_channels, 0.0),
    (by_kmeans, 0.999),
    (by_kmeans, 0.0),
    (by_spread, 0.5),
    (by_kmeans, 0.9),
    (by_neighbours(6), 0.0),
    (by_kmeans, 0.999),
]
"""Each guess, with how sticky the starting moves are. Sticky ones help lasting states, and hurt
cyclic ones."""
