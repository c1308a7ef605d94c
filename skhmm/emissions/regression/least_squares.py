"""Weighted least squares in lane order, by which every regression takes its Newton step.

A *design* is ``(rows, terms, LANES)``, and its first term is the constant 1. *Weights* are the
``(states, outputs, terms)`` coefficients of those terms. Values for each state and output are
``(states, outputs, rows, LANES)``, and NaN where a step is not scored.

The statistics are *products*, ``sum_t w[t, k] h v v'``, where ``v`` is the terms followed by the
working residual ``g / h``, and g and -h are the derivatives of the log density in the linear
predictor. So they hold the information, the gradient and the sum of squares.
"""

import numpy as np

from ..._jit import kernel
from ..._simd import any_lane, fma, lane_sum, load, splat, store, where
from ..._typing import Array
from ...inference.scratch import lane_array

DAMPING = 1e-12
"""Of the information. It keeps collinear terms finite, and leaves the optimum where it is."""
_ROWS_IN_CACHE = 64


@kernel
def _predict(design: Array, weights: Array, y: Array, as_residuals: bool, out: Array) -> None:
    for k in range(weights.shape[0]):
        for d in range(weights.shape[1]):
            for row in range(len(design)):
                total = splat(0.0)
                for j in range(weights.shape[2]):
                    total = fma(load(design, (row, j)), weights[k, d, j], total)
                store(out, (k, d, row), load(y, (row, d)) - total if as_residuals else total)


def predict(design: Array, weights: Array, y: Array | None = None) -> Array:
    """The linear predictor or, given ``y``, the residuals. They last until the next call."""
    out = lane_array("predictor", *weights.shape[:2], len(design))
    _predict(design, weights, design if y is None else y, y is not None, out)
    return out


@kernel
def normal_density(residuals: Array, variances: Array, out: Array) -> None:
    for k in range(variances.shape[0]):
        for d in range(variances.shape[1]):
            slope, offset = -0.5 / variances[k, d], -0.5 * np.log(2 * np.pi * variances[k, d])
            for row in range(len(out)):
                r = load(residuals, (k, d, row))
                term = where(r == r, fma(r * slope, r, offset), 0.0)
                store(out, (row, k), load(out, (row, k)) + term if d else term)


@kernel
def _add_products(
    design: Array,
    posteriors: Array,
    residuals: Array,
    curvatures: Array,
    is_curved: bool,
    products: Array,
    counts: Array,
    plain: Array,
    weighted: Array,
) -> None:
    n_states, n_outputs, last = products.shape[0], products.shape[1], design.shape[1]
    for low in range(0, len(design), _ROWS_IN_CACHE):
        n_rows = min(_ROWS_IN_CACHE, len(design) - low)
        is_shared = not is_curved  # then outputs with the same gaps have the same information
        for t in range(n_rows):
            for j in range(last):
                z = load(design, (low + t, j))
                store(plain, (j, t), where(z == z, z, 0.0))
            for d in range(n_outputs if is_shared and n_outputs > 1 else 0):
                r, z = load(residuals, (0, d, low + t)), load(design, (low + t, 0))
                is_shared &= not any_lane(where(r == r, 0.0, z) > 0.0)
        for k in range(n_states):
            for d in range(n_outputs):
                count, first = splat(0.0), last if is_shared and d else 0
                for t in range(n_rows):
                    r = load(residuals, (k, d, low + t))
                    share = load(posteriors, (low + t, k))
                    count += where(r == r, share, 0.0)
                    if is_curved:
                        share *= load(curvatures, (k, d, low + t))
                    store(plain, (last, t), where(r == r, r, 0.0))
                    for i in range(first, last + 1):
                        store(weighted, (i, t), where(r == r, share, 0.0) * load(plain, (i, t)))
                counts[k, d] += lane_sum(count)
                for i in range(first, last + 1):
                    for j in range(i + 1):
                        total = splat(0.0)
                        for t in range(n_rows):
                            total = fma(load(weighted, (i, t)), load(plain, (j, t)), total)
                        product = lane_sum(total)
                        for e in range(d, n_outputs if is_shared and i < last else d + 1):
                            products[k, e, i, j] += product
                            products[k, e, j, i] = products[k, e, i, j]


def add_products(
    design: Array,
    posteriors: Array,
    residuals: Array,
    curvatures: Array | None,
    products: Array,
    counts: Array,
) -> None:
    """Add to the products, and to the ``(states, outputs)`` counts of steps. None means h = 1."""
    shape = design.shape[1] + 1, _ROWS_IN_CACHE + 1
    _add_products(
        design, posteriors, residuals, residuals if curvatures is None else curvatures,
        curvatures is not None, products, counts,
        lane_array("terms", *shape), lane_array("weighted terms", *shape),
    )  # fmt: skip


@kernel
def shifted(products: Array, step: Array) -> Array:
    """Restate the products for weights that have moved by ``step``."""
    new, last = products.copy(), step.shape[2]
    for k in range(step.shape[0]):
        for d in range(step.shape[1]):
            for i in range(last):
                slope = products[k, d, last, i]
                for j in range(last):
                    slope -= products[k, d, i, j] * step[k, d, j]
                new[k, d, last, i] = new[k, d, i, last] = slope
                new[k, d, last, last] -= (products[k, d, last, i] + slope) * step[k, d, i]
    return new


@kernel
def _solve(matrices: Array, sizes: Array, vectors: Array) -> None:
    """Solve damped, symmetric systems in place. LAPACK's overhead would slow small fits by 10%."""
    for n in range(len(matrices)):
        a, x = matrices[n], vectors[n]
        for i in range(
            len(x)
        ):  # Cholesky's factor, in the lower triangle, and forward substitution
            least = DAMPING * (abs(a[i, i]) + abs(sizes[n])) + 1e-200
            for j in range(i + 1):
                rest = a[i, j]
                for m in range(j):
                    rest -= a[i, m] * a[j, m]
                if j < i:
                    a[i, j] = rest / a[j, j]
                    x[i] -= a[i, j] * x[j]
                else:
                    a[i, i] = np.sqrt(max(rest, 0.0) + least)
            x[i] /= a[i, i]
        for i in range(len(x) - 1, -1, -1):
            x[i] /= a[i, i]
            for j in range(i):
                x[j] -= a[i, j] * x[i]


def newton_step(information: Array, gradient: Array, directions: Array | None = None) -> Array:
    """Solve ``information @ step = gradient``, within the span of the columns of ``directions``."""
    sizes, width = information[..., 0, 0].flatten(), gradient.shape[-1]
    if directions is not None:
        information = directions.swapaxes(-1, -2) @ information @ directions
        gradient = (gradient[..., np.newaxis, :] @ directions)[..., 0, :]
    step = gradient.copy()
    _solve(information.copy().reshape(-1, width, width), sizes, step.reshape(-1, width))
    return step if directions is None else (directions @ step[..., np.newaxis])[..., 0]
