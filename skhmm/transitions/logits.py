"""The kernels of a multinomial logit for the moves out of each state."""

import math
from typing import NamedTuple

import numpy as np

from .._jit import inlined, kernel
from .._simd import exp_in_range, fma, lane_sum, load, maximum, splat, store
from .._typing import Array, Arrays
from ..inference.scratch import lane_array
from .dynamics import pick

LEAST_LOGIT = -200.0
"""How far below the likeliest move's a logit counts. The scaled recursion then drops no arc."""
_ROWS_IN_CACHE = 32


class Logits(NamedTuple):
    """The allowed moves in row-major order: those out of ``i`` are ``bounds[i]`` and on."""

    bounds: Array
    targets: Array
    weights: Array
    """``(arcs, 1 + terms)``: the intercept, then the coefficient of each encoded covariate."""
    references: Array
    """For each state, the target whose logit is held at 0, and so needs no statistics."""

    def fill(self, covariates: Array, out: Array) -> None:
        _softmax(self, covariates, out)

    def zero_statistics(self) -> Arrays:
        """The score and the information of the weights, given the posteriors."""
        n_states, width = len(self.references), self.weights.shape[1]
        return {
            "move_score": np.zeros((n_states, n_states, width)),
            "move_information": np.zeros((n_states, n_states, n_states, width, width)),
        }

    def add_statistics(self, covariates: Array, matrices: Array, xi: Array, sums: Arrays) -> None:
        width = self.weights.shape[1]
        products = lane_array("products", width * (width + 1) // 2 + 2, _ROWS_IN_CACHE)
        score, information = sums["move_score"], sums["move_information"]
        _add_derivatives(self, covariates, matrices, xi, products, score, information)


@kernel
def _softmax(logits: Logits, covariates: Array, out: Array) -> None:
    bounds, weights = logits.bounds, logits.weights
    for row in range(len(covariates)):
        for i in range(len(bounds) - 1):
            peak, total = splat(-np.inf), splat(0.0)
            for arc in range(bounds[i], bounds[i + 1]):
                logit = splat(weights[arc, 0])
                for term in range(covariates.shape[1]):
                    logit = fma(load(covariates, (row, term)), weights[arc, 1 + term], logit)
                store(out, (row, arc), logit)
                peak = maximum(logit, peak)
            for arc in range(bounds[i], bounds[i + 1]):
                odds = exp_in_range(maximum(load(out, (row, arc)) - peak, LEAST_LOGIT))
                store(out, (row, arc), odds)
                total += odds
            scale = 1.0 / total
            for arc in range(bounds[i], bounds[i + 1]):
                store(out, (row, arc), load(out, (row, arc)) * scale)


@inlined
def _dot(products: Array, pair: int, n_rows: int) -> float:
    """Sum a product of covariates over some rows, weighted by the last of ``products``."""
    last = len(products) - 1
    even = odd = splat(0.0)  # two sums, so that neither waits for its own last addition
    if n_rows % 2:
        even = load(products, (pair, 0)) * load(products, (last, 0))
    for t in range(n_rows % 2, n_rows, 2):
        even = fma(load(products, (pair, t)), load(products, (last, t)), even)
        odd = fma(load(products, (pair, t + 1)), load(products, (last, t + 1)), odd)
    return lane_sum(even + odd)


@kernel
def _add_derivatives(
    logits: Logits,
    covariates: Array,
    matrices: Array,
    xi: Array,
    products: Array,
    score: Array,
    information: Array,
) -> None:
    """With ``z = (1, covariates)``, ``p`` a row of the matrix and ``n = sum_j xi[j]``, add
    ``(xi[j] - n p[j]) z`` to the score and ``n p[j] ([j = k] - p[k]) z z'`` to the information.
    """
    bounds, targets, width = logits.bounds, logits.targets, score.shape[2]
    leaving, factor = len(products) - 2, len(products) - 1
    for top in range(0, len(covariates), _ROWS_IN_CACHE):
        n_rows, pair = min(_ROWS_IN_CACHE, len(covariates) - top), 0
        for c in range(width):
            for d in range(c, width):
                for t in range(n_rows):
                    first = load(covariates, (top + t, c - 1)) if c else splat(1.0)
                    second = load(covariates, (top + t, d - 1)) if d else splat(1.0)
                    store(products, (pair, t), first * second)
                pair += 1
        for i in range(len(bounds) - 1):
            for t in range(n_rows):
                total = splat(0.0)
                for arc in range(bounds[i], bounds[i + 1]):
                    total += load(xi, (top + t, arc))
                store(products, (leaving, t), total)
            for arc in range(bounds[i], bounds[i + 1]):
                j = targets[arc]
                if j == logits.references[i]:
                    continue
                for t in range(n_rows):
                    expected = load(products, (leaving, t)) * load(matrices, (top + t, arc))
                    store(products, (factor, t), load(xi, (top + t, arc)) - expected)
                for c in range(width):  # the first products are those with the constant
                    score[i, j, c] += _dot(products, c, n_rows)
                for other in range(arc, bounds[i + 1]):
                    k = targets[other]
                    if k == logits.references[i]:
                        continue
                    for t in range(n_rows):
                        expected = load(products, (leaving, t)) * load(matrices, (top + t, arc))
                        rest = (1.0 if j == k else 0.0) - load(matrices, (top + t, other))
                        store(products, (factor, t), expected * rest)
                    pair = 0
                    for c in range(width):
                        for d in range(c, width):
                            value = information[i, j, k, c, d] + _dot(products, pair, n_rows)
                            information[i, j, k, c, d] = information[i, j, k, d, c] = value
                            information[i, k, j, c, d] = information[i, k, j, d, c] = value
                            pair += 1


@kernel
def walk(logits: Logits, start: Array, covariates: Array, uniforms: Array, states: Array) -> None:
    """Draw states from the running totals ``start`` on. The last covariates drive the last move."""
    totals, lead = np.empty(len(start)), states.shape[1] - covariates.shape[1]
    for sequence in range(len(states)):
        state = states[sequence, 0] = pick(start, uniforms[sequence, 0])
        for t in range(1, states.shape[1]):
            terms = covariates[min(sequence, len(covariates) - 1), t - lead]
            first, n_arcs = logits.bounds[state], logits.bounds[state + 1] - logits.bounds[state]
            peak, total = -np.inf, 0.0
            for arc in range(n_arcs):
                totals[arc] = logits.weights[first + arc, 0]
                for term in range(len(terms)):
                    totals[arc] += logits.weights[first + arc, 1 + term] * terms[term]
                peak = max(peak, totals[arc])
            for arc in range(n_arcs):
                total += math.exp(totals[arc] - peak)
                totals[arc] = total
            state = logits.targets[first + pick(totals[:n_arcs], uniforms[sequence, t])]
            states[sequence, t] = state
