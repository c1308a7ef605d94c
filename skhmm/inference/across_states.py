"""The recursions for one sequence at a time, where a vector holds neighbouring states.

``scaled.py`` explains these recursions, and their guard against underflow. ``scores`` is in lane
order, with step ``t`` in lane ``t % LANES`` of row ``t // LANES``. In the working arrays, the
states are padded to whole vectors: ``tables`` has a row a step, and ``matrices`` a row a state.
"""

import math

import numpy as np

from .._jit import inlined, lean_kernel
from .._simd import (
    BLOCK,
    LANES,
    Vector,
    any_lane,
    fma,
    lane_sum,
    load,
    maximum,
    minimum,
    registers,
    splat,
    store,
    where,
)
from .._typing import Array
from .chain import FLOOR
from .dense import BACKWARD, EDGES, END, FORWARD, PADDING, START
from .scaled import SAFE, exp_above_floor

FILTERED, FACTORS, RESULTS = FORWARD, BACKWARD, 2
"""Indices into ``tables``. The forward pass multiplies ``FILTERED`` by the ``FORWARD`` matrix, and
the backward pass ``FACTORS`` by the ``BACKWARD`` one, so one index picks a table and its matrix.
``FACTORS`` starts as the emission scores, and each pass multiplies its own terms into it.
"""
N_TABLES = 3


@inlined
def _product(tables: Array, table: int, step: int, matrices: Array, first: int) -> Vector:
    """One vector's worth of ``tables[table, step] @ matrices[table]``."""
    even = odd = splat(0.0)  # two sums, so that neither waits for its own last addition
    for i in range(0, matrices.shape[1], 2):
        values = tables[table, np.uint64(step)]
        even = fma(load(matrices, (table, i, first)), values[np.uint64(i)], even)
        odd = fma(load(matrices, (table, i + 1, first)), values[np.uint64(i + 1)], odd)
    return even + odd


@inlined
def unpack(scores: Array, tables: Array) -> None:
    """Copy the scores into ``tables[FACTORS]``."""
    for t in range(tables.shape[1]):
        row, lane = np.uint64(t // LANES), np.uint64(t % LANES)
        store(tables, (FACTORS, t, tables.shape[2] - LANES), 0.0)
        for k in range(scores.shape[1]):
            tables[FACTORS, np.uint64(t), np.uint64(k)] = scores[row, np.uint64(k), lane]


@inlined
def pack(tables: Array, scores: Array) -> None:
    """Copy ``tables[RESULTS]`` into lane order."""
    for k in range(scores.shape[1]):
        store(scores, (len(scores) - 1, k), 0.0)
    for t in range(tables.shape[1]):
        row, lane = np.uint64(t // LANES), np.uint64(t % LANES)
        for k in range(scores.shape[1]):
            scores[row, np.uint64(k), lane] = tables[RESULTS, np.uint64(t), np.uint64(k)]


@lean_kernel
def sum_paths(
    matrices: Array,
    drops_arcs: bool,
    offsets: Array,
    weights: Array,
    scores: Array,
    scores_are_logs: bool,
    stepwise: bool,
    backward: bool,
    tables: Array,
    gains: Array,
    totals: Array,
    moves: Array,
) -> bool:
    """Find the log-likelihoods, and tell whether all results are exact.

    ``tables[RESULTS]`` gets the weighted posteriors or, if ``stepwise``, the filtered
    probabilities. Unless ``moves`` is empty, it gets their counts, and the posteriors replace
    ``scores``.
    """
    n_states, (_, n_steps, width) = scores.shape[1], tables.shape
    forward, back = np.int64(FORWARD), np.int64(BACKWARD)  # literals would compile _product twice
    for row in range(len(scores)):
        shift = splat(-np.inf if scores_are_logs else 0.0)
        for k in range(n_states if scores_are_logs else 0):
            shift = maximum(shift, load(scores, (row, k)))
        for k in range(n_states if scores_are_logs else 0):
            store(scores, (row, k), exp_above_floor(load(scores, (row, k)) - shift))
        store(gains, LANES * row, shift)
    unpack(scores, tables)

    for sequence in range(len(totals)):
        start, stop = offsets[sequence], offsets[sequence + 1]
        scale = product = ending = 1.0
        needed = log_likelihood = 0.0
        for t in range(start, stop):
            mass, has_dropped = splat(0.0), drops_arcs
            for first in range(0, width, LANES):
                prior = load(matrices, (EDGES, START, first))
                if t > start:
                    prior = _product(tables, forward, t - 1, matrices, first)
                if any_lane(prior + load(matrices, (EDGES, PADDING, first)) < needed):
                    return False
                likelihood = load(tables, (FACTORS, t, first))
                joint = prior * likelihood * scale
                has_dropped |= any_lane((minimum(prior, likelihood) > 0.0) & (joint < FLOOR))
                store(tables, (FILTERED, t, first), where(joint < FLOOR, 0.0, joint))
                store(tables, (FACTORS, t, first), where(joint < FLOOR, 0.0, likelihood * scale))
                mass += joint
            total = lane_sum(mass)
            if not total >= SAFE:
                return False
            scale, needed, product = 1 / total, SAFE * has_dropped, product * total
            if stepwise or not 1e-200 < product < 1e200:
                gains[t] += math.log(product)
                product = 1.0
            log_likelihood += gains[t]
            for first in range(0, width if stepwise else 0, LANES):
                store(tables, (RESULTS, t, first), load(tables, (FILTERED, t, first)) * scale)
        if start < stop:
            ending = 0.0
            for k in range(n_states):
                ending += tables[FILTERED, stop - 1, k] * matrices[EDGES, END, k]
            if ending < SAFE:
                return False
        totals[sequence] = log_likelihood + math.log(product * (ending * scale))

        for t in range(stop - 1, start - 1 if backward else stop, -1):
            for first in range(0, width, LANES):
                beta = load(matrices, (EDGES, END, first)) * (weights[sequence] / ending)
                if t + 1 < stop:
                    beta = _product(tables, back, t + 1, matrices, first)
                store(tables, (RESULTS, t, first), load(tables, (FILTERED, t, first)) * beta)
                ratio = load(tables, (FACTORS, t, first)) * beta
                store(tables, (FACTORS, t, first), ratio if t > start else splat(0.0))

    sums = registers()
    for source in range(0, len(moves), BLOCK):
        for first in range(0, width, LANES):
            for n in range(BLOCK):
                sums[n] = splat(0.0)
            for t in range(1, n_steps):
                ratio = load(tables, (FACTORS, t, first))
                for n in range(BLOCK):
                    filtered = tables[FILTERED, np.uint64(t - 1), np.uint64(source + n)]
                    sums[n] = fma(ratio, filtered, sums[n])
            for n in range(BLOCK):
                if source + n < n_states:
                    probabilities = load(matrices, (FORWARD, source + n, first))
                    store(moves, (source + n, first), sums[n] * probabilities)
    if len(moves):
        pack(tables, scores)
    return True
