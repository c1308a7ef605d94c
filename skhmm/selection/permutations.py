"""The divergence of each feature under the true labels and under shuffles of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._jit import read_only
from .._parallel import stop_if_abandoned
from .._simd import LANES
from .._typing import Array
from .histograms import Histograms
from .kernels import fill_divergences, fill_shuffles

FORWARD_WEIGHTS = {"symmetric": 0.5, "forward": 1.0, "reverse": 0.0}

_WORK_PER_CALL = 2**21  # vector operations; bounds both memory and the wait after Ctrl-C
_PILOT = range(-512, 0)  # shuffles that are not in the test, which therefore stays exact
_TAIL = 0.1
_SHORTEST_TAIL = 1e-6  # nats


@dataclass(frozen=True)
class PermutationTest:
    """Everything that fixes the observed scores and their endless, numbered list of shuffles.

    A feature has ``n_parts`` consecutive histograms: its values, and its changes over each lag.
    """

    histograms: Histograms
    labels: Array
    divergence: str
    seed: int = 0
    n_parts: int = 1

    @property
    def features(self) -> Array:
        return np.arange(len(self.histograms.is_discrete) // self.n_parts)

    @cached_property
    def class_ends(self) -> Array:
        """For each histogram, the running sum over the classes of the samples that have it."""
        is_present = self.histograms.is_present
        if not len(is_present):
            return np.empty((0, 0), np.int64)
        sizes = [is_present[:, self.labels == c].sum(axis=1) for c in range(self.labels.max() + 1)]
        return np.column_stack(sizes).cumsum(axis=1)

    @cached_property
    def divergences(self) -> Array:
        """The ``(features, parts)`` divergences under the true labels."""
        unshuffled = np.repeat(self.labels, LANES).reshape(1, -1, LANES)
        found = self._divergences(self.features, unshuffled, np.empty((0, 0, LANES)))
        return found[0, ..., 0].copy()

    @cached_property
    def _standards(self) -> tuple[Array, Array]:
        """Where each part's upper tail starts under shuffling, and a factor that evens its length.

        Equally rare divergences then come out about equal, however skewed each part is.
        """
        pilot = np.dstack(list(self._null_parts(self.features, _PILOT.start, _PILOT.stop)))
        starts = np.quantile(pilot, 1 - _TAIL, axis=2, keepdims=True)
        lengths = (pilot - starts).clip(0).mean(axis=2, keepdims=True) / _TAIL + _SHORTEST_TAIL
        # The values get half of the test's level, and the lags share the other half.
        starts[:, 1:] += np.log(self.n_parts - 1) * lengths[:, 1:]
        return starts, lengths.min(axis=1, keepdims=True) / lengths

    def _combine(self, features: Array, parts: Array) -> Array:
        """Reduce ``(features, parts, shuffles)`` divergences to the part that stands out most."""
        if self.n_parts == 1:
            return parts[:, 0]
        starts, factors = self._standards
        highest: Array = ((parts - starts[features]) * factors[features]).max(axis=1)
        return highest

    @property
    def statistics(self) -> Array:
        """What is tested, for each feature, under the true labels."""
        return self._combine(self.features, self.divergences[..., np.newaxis])[:, 0]

    def shuffles(self, start: int, stop: int, with_draws: bool = False) -> tuple[Array, Array]:
        """Return at least the shuffles from ``start`` to ``stop``, ``(tiles, samples, LANES)``.

        Their random numbers come second, and are empty unless asked for.
        """
        shuffles = np.empty((-((start - stop) // LANES), len(self.labels), LANES), np.int16)
        draws = np.empty(shuffles.shape if with_draws else (0, 0, LANES))
        fill_shuffles(read_only(np.asarray(self.labels)), self.seed, start, shuffles, draws)
        return shuffles, draws

    def null(self, features: Array, start: int, stop: int) -> Iterator[Array]:
        """Yield the statistics under those shuffles, in ``(features, shuffles)`` blocks."""
        for parts in self._null_parts(features, start, stop):
            yield self._combine(features, parts)

    def _null_parts(self, features: Array, start: int, stop: int) -> Iterator[Array]:
        first_bin, first_entry = self.histograms.first_bin, self.histograms.first_entry
        first, last = first_bin[features * self.n_parts], first_bin[(features + 1) * self.n_parts]
        size = (first_entry[last] - first_entry[first]).sum() + (last - first).sum()
        work = int(size) * int(self.labels.max()) + LANES * len(self.labels)
        step = LANES * max(1, _WORK_PER_CALL // work)
        is_any_absent = not self.histograms.is_present.all()
        for begin in range(start, stop, step):
            stop_if_abandoned()
            end = min(begin + step, stop)
            shuffles, draws = self.shuffles(begin, end, is_any_absent)
            null, *true = self._divergences(features, shuffles, draws)[..., : end - begin]
            # A shuffle of matched sequences stands to the score as it does to the true labels.
            yield null - true[0] + self.divergences[features, :, np.newaxis] if true else null

    def _divergences(self, features: Array, shuffles: Array, draws: Array) -> Array:
        sizes = np.bincount(self.labels).astype(float)
        # Scaled so that the products over all pairs of classes sum to 1.
        shares = sizes / np.sqrt((sizes.sum() ** 2 - (sizes**2).sum()) / 2)
        most_bins = np.diff(self.histograms.first_bin).max()
        n_versions = 2 if len(self.histograms.weights) else 1
        parts = (features[:, np.newaxis] * self.n_parts + np.arange(self.n_parts)).ravel()
        out = np.empty((n_versions, len(parts), len(shuffles), LANES))
        arrays = (*self.histograms, self.labels, self.class_ends, parts)
        fill_divergences(
            *(read_only(np.asarray(array)) for array in arrays),
            shuffles,
            draws,
            shares,
            FORWARD_WEIGHTS[self.divergence],
            np.empty((n_versions, len(sizes) + 1, most_bins, LANES)),
            np.empty((len(sizes), LANES)),
            np.empty(draws.shape[1:], np.int16),
            out,
        )
        return out.reshape(n_versions, len(features), self.n_parts, -1)
