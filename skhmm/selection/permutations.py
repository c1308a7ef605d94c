"""The divergence of each feature under the true labels and under shuffles of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._jit import read_only
from .._parallel import stop_if_abandoned
from .._simd import LANES
from .._typing import Array
from .histograms import Histograms
from .kernels import fill_divergences, fill_shuffles

FORWARD_WEIGHTS = {"symmetric": 0.5, "forward": 1.0, "reverse": 0.0}

_WORK_PER_CALL = 2**21  # vector operations; bounds both memory and the wait after Ctrl-C


@dataclass(frozen=True)
class PermutationTest:
    """Everything that fixes the observed scores and their endless, numbered list of shuffles."""

    histograms: Histograms
    labels: Array
    divergence: str
    seed: int = 0

    @property
    def features(self) -> Array:
        return np.arange(len(self.histograms.is_discrete))

    def observed(self) -> Array:
        """Return each feature's divergence under the true labels."""
        unshuffled = np.repeat(self.labels, LANES).reshape(1, -1, LANES)
        return self._divergences(self.features, unshuffled)[:, 0].copy()

    def shuffles(self, start: int, stop: int) -> Array:
        """Return at least the shuffles from ``start`` to ``stop``, ``(tiles, samples, LANES)``."""
        shuffles = np.empty((-((start - stop) // LANES), len(self.labels), LANES), np.int16)
        fill_shuffles(read_only(np.asarray(self.labels)), self.seed, start, shuffles)
        return shuffles

    def null(self, features: Array, start: int, stop: int) -> Iterator[Array]:
        """Yield the divergences under those shuffles, in ``(features, shuffles)`` blocks."""
        first_bin, first_entry = self.histograms.first_bin, self.histograms.first_entry
        first, last = first_bin[features], first_bin[features + 1]
        size = (first_entry[last] - first_entry[first]).sum() + (last - first).sum()
        work = int(size) * int(self.labels.max()) + LANES * len(self.labels)
        step = LANES * max(1, _WORK_PER_CALL // work)
        for begin in range(start, stop, step):
            stop_if_abandoned()
            end = min(begin + step, stop)
            yield self._divergences(features, self.shuffles(begin, end))[:, : end - begin]

    def _divergences(self, features: Array, shuffles: Array) -> Array:
        sizes = np.bincount(self.labels).astype(float)
        # Scaled so that the products over all pairs of classes sum to 1.
        shares = sizes / np.sqrt((sizes.sum() ** 2 - (sizes**2).sum()) / 2)
        most_bins = np.diff(self.histograms.first_bin).max()
        out = np.empty((len(features), len(shuffles), LANES))
        fill_divergences(
            *(read_only(np.asarray(array)) for array in (*self.histograms, features)),
            shuffles,
            shares,
            FORWARD_WEIGHTS[self.divergence],
            np.empty((len(sizes) + 1, most_bins, LANES)),
            np.empty((len(sizes), LANES)),
            out,
        )
        return out.reshape(len(features), -1)
