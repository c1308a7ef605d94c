"""Merging repeated training sequences, and putting them in an order of their own.

A weight then acts exactly as repeats do, the order of X has no effect, and leaving one sequence
out leaves out its copies too.
"""

import numpy as np

from .._jit import inlined, lean_kernel, read_only
from .._typing import Array
from .batch import Batch


@inlined
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state ^ value) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return state ^ (state >> np.uint64(29))


@lean_kernel
def _hash(values: Array, bits: Array, offsets: Array, shapes: Array, contents: Array) -> None:
    """Hash each sequence's ups and downs, which don't depend on its units, and its values."""
    for sequence in range(len(shapes)):
        shape, content = shapes[sequence], contents[sequence]
        for step in range(offsets[sequence], offsets[sequence + 1]):
            before = step - (step > offsets[sequence])
            for d in range(values.shape[1]):
                x = values[step, d]
                shape = _mix(shape, np.uint64(x > values[before, d]))
                content = _mix(content, bits[step, d] if x == x else np.uint64(1))
        shapes[sequence], contents[sequence] = shape, content


def find_distinct(batch: Batch, targets: Array, weights: Array) -> tuple[Array, Array]:
    """Return the position and total weight of each distinct labelled sequence, as if shuffled."""
    if len(batch) == 1:  # which spares a first fit the time to compile
        return np.zeros(1, int), weights.copy()
    shapes, contents = np.zeros((2, len(batch)), np.uint64)
    for part in batch.values:
        values = read_only(np.ascontiguousarray(part, float))
        _hash(values, values.view(np.uint64), batch.offsets, shapes, contents)
    keys = np.array([targets.astype(np.uint64), contents, shapes])
    order = np.lexsort(keys)
    firsts = np.flatnonzero(np.append(True, np.diff(keys[:, order]).any(axis=0)))
    shuffled = np.random.default_rng(0).permutation(len(firsts))
    return order[firsts][shuffled], np.add.reduceat(weights[order], firsts)[shuffled]
