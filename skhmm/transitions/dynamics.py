"""What a transition matrix implies by itself: its powers, its long run and its walks."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from .._jit import kernel, subroutine
from .._typing import Array


def _given_no_end(transitions: Array) -> Array:
    """Condition each row on the sequence going on. A state that always ends stays put."""
    totals = transitions.sum(axis=1, keepdims=True)
    return np.divide(transitions, totals, out=np.eye(len(totals)), where=totals > 0)


def power(transitions: Array, n_steps: int) -> Array:
    """``transitions ** n_steps`` by squaring, renormalised so that rounding can't compound."""
    result, square = np.eye(len(transitions)), _given_no_end(transitions)
    while n_steps:
        if n_steps % 2:
            result = _given_no_end(result @ square)
        n_steps //= 2
        square = _given_no_end(square @ square) if n_steps else square
    return result


def long_run(start: Array, transitions: Array) -> Array:
    """The long-run share of time in each state, which exists for periodic chains too.

    Each closed class has its own stationary distribution, weighted by the chance of entering it.
    """
    flow = _given_no_end(transitions)
    np.fill_diagonal(flow, 0.0)
    _, classes = connected_components(csr_array(flow > 0), connection="strong")
    leaves = ((flow > 0) & (classes[:, np.newaxis] != classes)).any(axis=1)
    is_transient = np.isin(classes, classes[leaves])
    # The diagonal comes from the other entries, as 1 - A[i, i] loses digits in sticky chains.
    generator = np.diag(flow.sum(axis=1)) - flow
    visits = np.linalg.solve(generator[np.ix_(is_transient, is_transient)].T, start[is_transient])
    arrivals = start + visits @ flow[is_transient]
    shares = np.zeros(len(start))
    for label in np.unique(classes[~is_transient]):
        members = np.flatnonzero(classes == label)
        equations = generator[np.ix_(members, members)].T
        equations[-1] = 1.0
        within = np.linalg.solve(equations, np.arange(len(members)) == len(members) - 1)
        shares[members] = arrivals[members].sum() * within.clip(0)
    return shares / shares.sum()


@subroutine
def _pick(cumulative: Array, uniform: float) -> int:
    """Draw an index from running totals, given a uniform number in [0, 1)."""
    target = uniform * cumulative[-1]
    low, high = 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if cumulative[middle] > target else (middle + 1, high)
    return low


@kernel
def _walk(cumulative: Array, uniforms: Array, states: Array) -> None:
    outside = len(cumulative) - 1
    for sequence in range(len(states)):
        state = outside
        for t in range(states.shape[1]):
            if t == 0 or state != outside:
                state = _pick(cumulative[state], uniforms[sequence, t])
            states[sequence, t] = state


def walk(
    start: Array, transitions: Array, end: Array, shape: tuple[int, int], rng: np.random.Generator
) -> Array:
    """Draw ``(sequences, steps)`` states. Once a sequence has ended, its state is K."""
    rows = np.block([[transitions, end[:, np.newaxis]], [start, np.zeros(1)]])
    states = np.empty(shape, np.int64)
    _walk(np.ascontiguousarray(rows.cumsum(axis=1)), rng.random(shape), states)
    return states
