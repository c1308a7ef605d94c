"""Families whose log density is linear in a few features of each value."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .._jit import lean_kernel
from .._simd import load, splat, store, where
from .._typing import Array, Arrays
from ..inference.runner import Adder, Scorer
from .arithmetic import ratio
from .base import Emission
from .moments import add_channel_moments


@lean_kernel
def _linear_scores(features: Array, slopes: Array, intercepts: Array, out: Array) -> None:
    """``sum_f features[f] slopes[k, f] + intercepts[k, f]``, skipping NaN; 0 times -inf is 0."""
    for row in range(len(features)):
        for k in range(len(slopes)):
            total = splat(0.0)
            for f in range(slopes.shape[1]):
                x = load(features, (row, f))
                product = where((x > 0.0) | (x < 0.0), x * slopes[k, f], 0.0)
                total += product + where(x == x, intercepts[k, f], 0.0)
            store(out, (row, k), total)


def linear_scorer(slopes: Sequence[Array], intercepts: Array) -> Scorer:
    """Score by ``(states, columns)`` slopes for each feature, and intercepts for the first."""
    all_slopes = np.concatenate(slopes, axis=1)
    padded = np.zeros(all_slopes.shape)
    padded[:, : intercepts.shape[1]] = intercepts
    return Scorer(len(padded), lambda x, out: _linear_scores(x[0], all_slopes, padded, out))


def _add_totals(observed: Sequence[Array], posteriors: Array, sums: Arrays, zeros: Array) -> None:
    add_channel_moments(observed[0], posteriors, zeros, sums["weight"], sums["total"], zeros.copy())


class ExponentialFamily(Emission):
    """``log p(x) = sum_f T_f(x) eta_f - A(eta)``, with independent columns.

    The features ``T`` are computed once, as the data is encoded. Their weighted means are the
    sufficient statistics, so one pair of kernels serves every such family.
    """

    _is_exact = True

    def _sufficient_statistics(self, x: Array) -> Sequence[Array]:
        """``T(x)``: arrays shaped like the ``(steps, columns)`` values, and NaN where they are."""
        return (x,)

    def _natural_parameters(self) -> tuple[Sequence[Array], Array]:
        """``eta``, a ``(states, columns)`` array for each feature, and ``A(eta)``."""
        raise NotImplementedError

    def _estimate(self, counts: Array, means: Sequence[Array]) -> Arrays:
        """The parameters that suit the mean of each feature, over ``counts`` steps."""
        raise NotImplementedError

    def _derivatives(self, counts: Array, totals: Sequence[Array]) -> Arrays:
        """The derivative by each parameter of ``sum_f totals[f] eta_f - counts A(eta)``."""
        raise NotImplementedError

    def _features(self, x: Array) -> Array:
        features = self._sufficient_statistics(x)
        return features[0] if len(features) == 1 else np.concatenate(features, axis=1)

    def _scorer(self) -> Scorer:
        slopes, log_normalisers = self._natural_parameters()
        return linear_scorer(slopes, -log_normalisers)

    def _zeros(self) -> Array:
        return np.zeros((self.n_states_, self._features(np.empty((0, self.n_columns_))).shape[1]))

    def _zero_statistics(self) -> Arrays:
        return {"weight": (zeros := self._zeros()), "total": zeros.copy()}

    def _adder(self) -> Adder:
        return partial(_add_totals, zeros=self._zeros())

    def update(self, statistics: Arrays) -> Arrays:
        weight, width = statistics["weight"], self.n_columns_
        means = ratio(statistics["total"], weight, np.full(weight.shape, np.nan))
        values = self._estimate(weight[:, :width], self._by_feature(means))
        return {name: np.ascontiguousarray(value) for name, value in values.items()}

    def _gradient(self, statistics: Arrays) -> Arrays:
        counts = statistics["weight"][:, : self.n_columns_]
        return self._derivatives(counts, self._by_feature(statistics["total"]))

    def _by_feature(self, table: Array) -> list[Array]:
        width = self.n_columns_
        return [table[:, first : first + width] for first in range(0, table.shape[1], width)]
