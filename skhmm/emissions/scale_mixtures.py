"""The E-steps of Student's t and the negative binomial, each of which hides a gamma variable u.

Parameters are ``(states, columns)``, and NaN is skipped. The shape of u is re-estimated from the
*gap*, the mean of ``E[u] - E[log u] - 1``. Plain EM takes hundreds of passes over a large shape,
as the data then says little of u. So the gap's change is multiplied by about the information that
u would give over that which x gives, which makes the update a step of Fisher scoring.
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import betaln, digamma, gammaln

from .._jit import inlined, kernel
from .._simd import Vector, fma, lane_sum, load, log, splat, store, where
from .._typing import Array, Arrays
from ..inference.runner import Adder, Scorer
from .arithmetic import gamma_shape
from .base import Emission
from .factorials import over_factorials

_SHIFT = 10  # from here up, five terms of Stirling's series are good to 1e-13
_MOST_SPEED_UP = 1e7  # more would magnify rounding
_LONGEST_STEP = 2.0  # the factor by which a shape may change in a pass


def next_shapes(shapes: Array, gaps: Array) -> Array:
    return gamma_shape(gaps).clip(shapes / _LONGEST_STEP, shapes * _LONGEST_STEP)


def _sped_up(gaps: Array, counts: Array, shapes: Array, factors: Array) -> Array:
    at_rest = counts * (np.log(shapes) - digamma(shapes))
    return at_rest + (gaps - at_rest) * factors


def _shape_gradient(gaps: Array, counts: Array, shapes: Array, factors: Array) -> Array:
    """The derivative of the log-likelihood by the shapes of u, from gaps that were sped up."""
    return (counts * (np.log(shapes) - digamma(shapes)) - gaps) / factors


class PoissonGamma(Emission):
    """The E-step of the negative binomial."""

    means_: Array
    shapes_: Array

    def _speed_up(self) -> Array:
        return np.minimum((1 + self.shapes_ / self.means_) ** 2, _MOST_SPEED_UP)

    def _scorer(self) -> Scorer:
        means, shapes = self.means_, self.shapes_
        offsets = -shapes * np.log1p(means / shapes) - gammaln(shapes)
        tables = shapes, -np.log1p(shapes / means), offsets
        return over_factorials(
            Scorer(len(means), lambda x, out: _poisson_gamma_scores(x[0], *tables, out))
        )

    def _zero_statistics(self) -> Arrays:
        shape = self.n_states_, self.n_columns_
        return {name: np.zeros(shape) for name in ("weight", "total", "gap")}

    def _adder(self) -> Adder:
        means, shapes, factors = self.means_, self.shapes_, self._speed_up()

        def add(observed: Sequence[Array], posteriors: Array, sums: Arrays) -> None:
            weight, gap = np.zeros((2, *means.shape))
            _add_poisson_gamma_moments(
                observed[0], posteriors, means, shapes, weight, sums["total"], gap
            )
            sums["weight"] += weight
            sums["gap"] += _sped_up(gap, weight, shapes, factors)

        return add

    def _gradient(self, statistics: Arrays) -> Arrays:
        means, shapes, weight = self.means_, self.shapes_, statistics["weight"]
        return {
            "means": (statistics["total"] / means - weight) * shapes / (means + shapes),
            "shapes": _shape_gradient(statistics["gap"], weight, shapes, self._speed_up()),
        }


class NormalGamma(Emission):
    """The E-step of Student's t."""

    means_: Array
    scales_: Array
    dofs_: Array

    def _speed_up(self) -> Array:
        """It matches the ratio at 1 degree of freedom, and in the limit."""
        return np.minimum((self.dofs_ + 2.4) ** 2 / 7, _MOST_SPEED_UP)

    def _scorer(self) -> Scorer:
        means, scales, dofs = self.means_, self.scales_, self.dofs_
        offsets = -betaln(0.5, dofs / 2) - np.log(np.sqrt(dofs) * scales)
        return Scorer(
            len(means), lambda x, out: _student_scores(x[0], means, scales, dofs, offsets, out)
        )

    def _zero_statistics(self) -> Arrays:
        return {"moments": np.zeros((self.n_states_, self.n_columns_, 5))}

    def _adder(self) -> Adder:
        means, scales, dofs, factors = self.means_, self.scales_, self.dofs_, self._speed_up()
        offsets = np.log((dofs + 1) / 2) - digamma((dofs + 1) / 2)

        def add(observed: Sequence[Array], posteriors: Array, sums: Arrays) -> None:
            moments = np.zeros(sums["moments"].shape)
            _add_student_moments(observed[0], posteriors, means, scales, dofs, offsets, moments)
            moments[..., -1] = _sped_up(moments[..., -1], moments[..., 0], dofs / 2, factors)
            sums["moments"] += moments

        return add

    def _restate(self, statistics: Arrays, old: Self) -> Arrays:
        count, precision, first, second, gap = np.moveaxis(statistics["moments"], -1, 0)
        shift = self.means_ - old.means_
        first, second = first - shift * precision, second - shift * (2 * first - shift * precision)
        return {"moments": np.stack([count, precision, first, second, gap], axis=-1)}

    def _gradient(self, statistics: Arrays) -> Arrays:
        count, _, first, second, gap = np.moveaxis(statistics["moments"], -1, 0)
        return {
            "means": first / self.scales_**2,
            "scales": (second / self.scales_**2 - count) / self.scales_,
            "dofs": _shape_gradient(gap, count, self.dofs_ / 2, self._speed_up()) / 2,
        }


@inlined
def _shift_up(z: Vector) -> tuple[Vector, Vector]:
    """Return ``z (z + 1) ... (z + _SHIFT - 1)`` and its derivative."""
    product, derivative = z, splat(1.0)
    for i in range(1, _SHIFT):
        product, derivative = product * (z + i), fma(derivative, z + i, product)
    return product, derivative


@inlined
def _log_gamma(z: Vector) -> Vector:
    w = z + _SHIFT
    s = 1.0 / (w * w)
    series = (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))) / w
    return (w - 0.5) * log(w) - w + math.log(2 * math.pi) / 2 + series - log(_shift_up(z)[0])


@inlined
def _digamma(z: Vector) -> Vector:
    w, (product, derivative) = z + _SHIFT, _shift_up(z)
    s = 1.0 / (w * w)
    series = s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    return log(w) - 0.5 / w - series - derivative / product


@kernel
def _poisson_gamma_scores(
    counts: Array, shapes: Array, slopes: Array, offsets: Array, out: Array
) -> None:
    """``sum_d lgamma(x + shape) + x slope + offset``."""
    for row in range(len(counts)):
        for k in range(len(shapes)):
            total = splat(0.0)
            for d in range(shapes.shape[1]):
                x = load(counts, (row, d))
                term = _log_gamma(x + shapes[k, d]) + fma(x, slopes[k, d], offsets[k, d])
                total += where(x == x, term, 0.0)
            store(out, (row, k), total)


@kernel
def _add_poisson_gamma_moments(
    counts: Array,
    posteriors: Array,
    means: Array,
    shapes: Array,
    weight: Array,
    total: Array,
    gap: Array,
) -> None:
    """Given x, u has the shape ``x + shape`` and the rate ``mean + shape``."""
    for k in range(len(shapes)):
        for d in range(shapes.shape[1]):
            rate = means[k, d] + shapes[k, d]
            offset = math.log(rate) - 1
            sum0 = sum1 = sum2 = splat(0.0)
            for row in range(len(counts)):
                x = load(counts, (row, d))
                share = where(x == x, load(posteriors, (row, k)), 0.0)
                x = where(x == x, x, 0.0)
                sum0 += share
                sum1 += share * x
                sum2 += share * ((x + shapes[k, d]) / rate - _digamma(x + shapes[k, d]) + offset)
            weight[k, d] += lane_sum(sum0)
            total[k, d] += lane_sum(sum1)
            gap[k, d] += lane_sum(sum2)


@kernel
def _student_scores(
    observed: Array, means: Array, scales: Array, dofs: Array, offsets: Array, out: Array
) -> None:
    """``sum_d offset - (dof + 1) / 2 log(1 + z**2 / dof)``, where z is x standardised."""
    for row in range(len(observed)):
        for k in range(len(means)):
            total = splat(0.0)
            for d in range(means.shape[1]):
                z = (load(observed, (row, d)) - means[k, d]) * (1 / scales[k, d])
                tail = log(fma(z * z, 1 / dofs[k, d], 1.0))
                total += where(z == z, fma(tail, -(dofs[k, d] + 1) / 2, offsets[k, d]), 0.0)
            store(out, (row, k), total)


@kernel
def _add_student_moments(
    observed: Array,
    posteriors: Array,
    means: Array,
    scales: Array,
    dofs: Array,
    offsets: Array,
    moments: Array,
) -> None:
    """Add the weighted 1, u, ``u (x - mean)``, ``u (x - mean)**2`` and gap, u being ``E[u]``."""
    for k in range(len(means)):
        for d in range(means.shape[1]):
            sum0 = sum1 = sum2 = sum3 = sum4 = splat(0.0)
            for row in range(len(observed)):
                x = load(observed, (row, d))
                share = where(x == x, load(posteriors, (row, k)), 0.0)
                deviation = where(x == x, x - means[k, d], 0.0)
                z = deviation * (1 / scales[k, d])
                u = (dofs[k, d] + 1) / fma(z, z, dofs[k, d])
                sum0 += share
                sum1 += share * u
                sum2 += share * u * deviation
                sum3 += share * u * deviation * deviation
                sum4 += share * (u - log(u) - 1.0 + offsets[k, d])
            for i, total in enumerate((sum0, sum1, sum2, sum3, sum4)):
                moments[k, d, i] += lane_sum(total)
