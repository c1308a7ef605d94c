"""Sets of normal distributions: their log densities and moments, with missing channels."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from .._jit import lean_kernel
from .._simd import BLOCK, fma, load, registers, splat, store, where
from .._typing import Array, Arrays
from ..inference.scratch import lane_array
from .moments import ROWS_IN_CACHE, add_channel_moments, add_joint_moments, has_gaps, mark_complete

_LOG_2_PI = float(np.log(2 * np.pi))
_VALUES_AT_ONCE = 2**21


@lean_kernel
def _diagonal_density(
    observed: Array, means: Array, half_precisions: Array, offsets: Array, out: Array
) -> None:
    for row in range(len(observed)):
        is_complete = not has_gaps(observed, row, row + 1)
        for k in range(means.shape[0]):
            total = splat(0.0)
            for d in range(means.shape[1]):
                x = load(observed, (row, d))
                deviation = x - means[k, d]
                term = fma(deviation * half_precisions[k, d], deviation, offsets[k, d])
                total -= term if is_complete else where(x == x, term, 0.0)
            store(out, (row, k), total)


class DiagonalNormals:
    """Normal distributions with independent channels; both arrays are ``(C, channels)``."""

    def __init__(self, means: Array, variances: Array) -> None:
        self.means = means
        self.variances = variances

    @cached_property
    def tables(self) -> tuple[Array, Array]:
        """Half the precisions, and the log normalisers."""
        return 0.5 / self.variances, 0.5 * (np.log(self.variances) + _LOG_2_PI)

    def log_density(self, observed: Sequence[Array], out: Array) -> None:
        _diagonal_density(observed[0], self.means, *self.tables, out)

    def add_moments(self, observed: Sequence[Array], posteriors: Array, sums: Arrays) -> None:
        add_channel_moments(
            observed[0], posteriors, self.means, sums["weight"], sums["first"], sums["second"]
        )


@lean_kernel
def _full_density(
    observed: Array,
    complete: Array,
    means: Array,
    whiteners: Array,
    offsets: Array,
    deviations: Array,
    out: Array,
) -> None:
    """``-|W (x - mean)|**2 / 2 - offset``, where W is lower triangular, padded to whole blocks."""
    n_channels, sums = means.shape[1], registers()
    for row in range(len(observed)):
        for k in range(len(means)):
            for d in range(n_channels):
                store(deviations, d, load(observed, (row, d)) - means[k, d])
            total = splat(0.0)
            for e in range(0, n_channels, BLOCK):
                for n in range(BLOCK):
                    sums[n] = splat(0.0)
                block = np.uint64(e // BLOCK)
                for d in range(min(e + BLOCK, n_channels)):
                    deviation = load(deviations, d)
                    for n in range(BLOCK):
                        sums[n] = fma(deviation, whiteners[k, block, d, n], sums[n])
                for n in range(BLOCK):
                    total = fma(sums[n], sums[n], total)
            density = where(total == total, fma(total, -0.5, -offsets[k]), -np.inf)
            store(out, (row, k), where(load(complete, row) > 0.0, density, 0.0))


class FullNormals:
    """Normal distributions with means ``(C, channels)`` and a covariance matrix each.

    The kernels take complete steps. Steps that lack some channels are marginalised apart.
    """

    def __init__(self, means: Array, covariances: Array) -> None:
        self.means = means
        self.covariances = covariances
        self.spreads = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
        self.padded = -(-means.shape[1] // BLOCK) * BLOCK

    @cached_property
    def factored(self) -> tuple[Array, Array, Array]:
        """The inverse Cholesky factors of the correlations, as matrices and in the kernel's
        blocks and units, and the log normalisers. Correlations don't depend on the units.
        """
        n_normals, n_channels = self.means.shape
        spreads = self.spreads[:, np.newaxis]
        factors = np.linalg.cholesky(self.covariances / spreads / spreads.swapaxes(1, 2))
        whiteners = np.linalg.inv(factors) * np.tri(n_channels)
        log_spreads = np.log(factors.diagonal(axis1=1, axis2=2) * self.spreads)
        blocks = np.zeros((n_normals, self.padded, n_channels))
        blocks[:, :n_channels] = whiteners / spreads
        blocks = blocks.reshape(n_normals, -1, BLOCK, n_channels).swapaxes(2, 3).copy()
        return whiteners, blocks, log_spreads.sum(axis=1) + n_channels * _LOG_2_PI / 2

    def log_density(self, arrays: Sequence[Array], out: Array) -> None:
        observed = arrays[0]
        complete = lane_array("complete", len(observed))
        any_partial = mark_complete(observed, complete)
        deviations = lane_array("deviations", self.padded)
        whiteners, blocks, offsets = self.factored
        _full_density(observed, complete, self.means, blocks, offsets, deviations, out)
        for rows, lanes, absent, filled, conditional in (
            self._fill_in(observed) if any_partial else ()
        ):
            # The joint density at the conditional mean, over the conditional density there.
            distance = ((filled @ whiteners.swapaxes(1, 2)) ** 2).sum(axis=2)
            log_volume = np.linalg.slogdet(conditional)[1] + absent.shape[1] * _LOG_2_PI
            units = np.log(self.spreads)[:, absent].sum(axis=2)
            out[rows, :, lanes] = ((log_volume - distance) / 2 + units).T - offsets

    def add_moments(self, arrays: Sequence[Array], posteriors: Array, sums: Arrays) -> None:
        observed = arrays[0]
        complete = lane_array("complete", len(observed))
        any_partial = mark_complete(observed, complete)
        add_joint_moments(
            observed, complete, posteriors, self.means,
            sums["weight"], sums["first"], sums["second"],
            lane_array("roots", ROWS_IN_CACHE),
            lane_array("deviations", self.padded, ROWS_IN_CACHE + 1),
        )  # fmt: skip
        n_channels = self.means.shape[1]
        for rows, lanes, absent, filled, conditional in (
            self._fill_in(observed) if any_partial else ()
        ):
            weights = posteriors[rows, :, lanes].T[..., np.newaxis]
            weighted = weights * filled
            second = weighted.swapaxes(1, 2) @ filled
            firsts = np.arange(0, second.size, n_channels**2).reshape(-1, 1, 1, 1)
            cells = firsts + absent[:, :, np.newaxis] * n_channels + absent[:, np.newaxis]
            spread = (weights[..., np.newaxis] * conditional).ravel()
            second += np.bincount(cells.ravel(), spread, second.size).reshape(second.shape)
            units = self.spreads[:, :, np.newaxis] * self.spreads[:, np.newaxis]
            sums["weight"] += weights.sum(axis=1)
            sums["first"] += weighted.sum(axis=1) * self.spreads
            sums["second"] += (second + second.swapaxes(1, 2)) / 2 * units

    def _fill_in(self, observed: Array) -> Iterator[tuple[Array, Array, Array, Array, Array]]:
        """Yield batches of the steps that lack the same number m of channels, but not all.

        A batch is its rows, its lanes, the absent channels ``(steps, m)``, the standardised
        deviations with conditional means filled in ``(C, steps, channels)``, and the conditional
        covariances ``(C, steps, m, m)``.
        """
        n_normals, n_channels = self.means.shape
        whiteners = self.factored[0]
        precisions = whiteners.swapaxes(1, 2) @ whiteners
        n_absent = np.isnan(observed).sum(axis=1)
        for m in np.unique(n_absent[(n_absent > 0) & (n_absent < n_channels)]):
            found = np.argwhere(n_absent == m)
            size = max(1, _VALUES_AT_ONCE // (n_normals * max(m * m, n_channels)))
            for first in range(0, len(found), size):
                rows, lanes = found[first : first + size].T
                steps = observed[rows, :, lanes]
                absent = np.nonzero(np.isnan(steps))[1].reshape(-1, m)
                patterns, which = np.unique(absent, axis=0, return_inverse=True)
                conditional = np.linalg.inv(precisions[:, patterns[:, :, None], patterns[:, None]])
                conditional = conditional[:, which.ravel()]
                filled = (steps - self.means[:, np.newaxis]) / self.spreads[:, np.newaxis]
                cells = (slice(None), np.arange(len(steps))[:, np.newaxis], absent)
                filled[cells] = 0.0
                filled[cells] = -np.einsum(
                    "ksij,ksj->ksi", conditional, (filled @ precisions)[cells]
                )
                yield rows, lanes, absent, filled, conditional
