"""What a transition matrix implies by itself: its powers, its long run and its walks."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from .._jit import lean_kernel, subroutine
from .._typing import Array


def _given_no_end(transitions: Array) -> Array:
    """Condition each row on the sequence going on. A state that always ends stays put."""
    totals = transitions.sum(axis=-1, keepdims=True)
    staying = np.zeros(transitions.shape) + np.eye(transitions.shape[-1])
    return np.divide(transitions, totals, out=staying, where=totals > 0)


def power(transitions: Array, n_steps: int) -> Array:
    """``transitions ** n_steps`` by squaring, renormalised so that rounding can't compound."""
    result, square = _given_no_end(0 * transitions), _given_no_end(transitions)
    while n_steps:
        if n_steps % 2:
            result = _given_no_end(result @ square)
        n_steps //= 2
        square = _given_no_end(square @ square) if n_steps else square
    return result


def _generator(transitions: Array) -> Array:
    """``I - A``. The diagonal comes from the other entries, as ``1 - A[i, i]`` loses digits."""
    flow = transitions * (1 - np.eye(len(transitions)))
    return np.diag(flow.sum(axis=1)) - flow


def stationary(transitions: Array) -> Array:
    """The stationary distribution of a chain with one closed class."""
    equations = _generator(transitions).T
    equations[-1] = 1.0
    return np.linalg.solve(equations, np.arange(len(equations)) == len(equations) - 1).clip(0)


def stationary_gradient(transitions: Array, shares: Array, weights: Array) -> Array:
    """The derivative of ``weights @ shares`` by each entry of a matrix with those long-run shares.

    It is ``shares[i] (Z @ weights)[j]``, with the fundamental matrix ``Z`` (Schweitzer), and holds
    up to a constant in each row.
    """
    return np.outer(shares, np.linalg.solve(_generator(transitions) + shares, weights))


def long_run(start: Array, transitions: Array, lengths: Array | None = None) -> Array:
    """The long-run share of time in each state, which exists for periodic chains too.

    Each closed class has its own stationary distribution, weighted by the chance of entering it.
    ``lengths`` is how long a visit to each state lasts on average, if not one step.
    """
    flow = _given_no_end(transitions)
    if flow.all():  # the usual chain has one class, and finding classes costs the most
        shares = stationary(flow) * (1.0 if lengths is None else lengths)
        return shares / shares.sum()
    np.fill_diagonal(flow, 0.0)
    _, classes = connected_components(csr_array(flow > 0), connection="strong")
    leaves = ((flow > 0) & (classes[:, np.newaxis] != classes)).any(axis=1)
    is_transient = np.isin(classes, classes[leaves])
    generator = _generator(flow)[np.ix_(is_transient, is_transient)]
    visits = np.linalg.solve(generator.T, start[is_transient])
    arrivals = start + visits @ flow[is_transient]
    shares = np.zeros(len(start))
    for label in np.unique(classes[~is_transient]):
        members = np.flatnonzero(classes == label)
        within = stationary(flow[np.ix_(members, members)])
        within = within if lengths is None else within * lengths[members]
        shares[members] = arrivals[members].sum() * within / within.sum()
    return shares / shares.sum()


@subroutine
def pick(cumulative: Array, uniform: float) -> int:
    """Draw an index from running totals, given a uniform number in [0, 1)."""
    target = uniform * cumulative[-1]
    low, high = 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if cumulative[middle] > target else (middle + 1, high)
    return low


@lean_kernel
def _walk(bounds: Array, targets: Array, weights: Array, uniforms: Array, states: Array) -> None:
    outside = len(bounds) - 2
    for state in range(outside + 1):
        for arc in range(bounds[state] + 1, bounds[state + 1]):
            weights[arc] += weights[arc - 1]
    for sequence in range(len(states)):
        state = outside
        for t in range(states.shape[1]):
            if t == 0 or state != outside:
                first, stop = bounds[state], bounds[state + 1]
                state = targets[first + pick(weights[first:stop], uniforms[sequence, t])]
            states[sequence, t] = state


def walk(start: Array, moves: Array | csr_array, end: Array | None, uniforms: Array) -> Array:
    """Draw a state for each of ``(sequences, steps)`` uniform numbers; K once it has ended."""
    end = np.zeros(len(start)) if end is None else end
    (sources, targets), firsts, lasts = moves.nonzero(), start.nonzero()[0], end.nonzero()[0]
    # State K stands for being outside a sequence, both before and after it.
    weights = np.concatenate([moves[sources, targets], end[lasts], start[firsts]])
    sources = np.concatenate([sources, lasts, np.full(len(firsts), len(start))])
    targets = np.concatenate([targets, np.full(len(lasts), len(start)), firsts])
    order, states = np.argsort(sources, kind="stable"), np.empty(uniforms.shape, np.int64)
    bounds = np.searchsorted(sources[order], np.arange(len(start) + 2))
    _walk(bounds, targets[order], weights[order], uniforms, states)
    return states
