"""Whole tables for one sequence: forward-backward, the n best paths, and sampled paths."""

import heapq
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from .._jit import kernel
from .._typing import Array
from .chain import Chain, make_chain
from .lanes import from_lanes, to_lanes
from .queries import log_table, smoothed
from .runner import Runner

_VALUES_AT_ONCE = 2**20


class ForwardBackward(NamedTuple):
    """The tables of the forward-backward algorithm, for T steps and K states."""

    log_alpha: Array
    """``(T, K)``: ``log p(x[:t + 1], state[t])``."""
    log_beta: Array
    """``(T, K)``: ``log p(x[t + 1:] | state[t])``."""
    gamma: Array
    """``(T, K)``: ``p(state[t] | x)``."""
    xi: Array
    """``(T - 1, K, K)``: ``p(state[t], state[t + 1] | x)``; T moves where arcs emit."""
    log_likelihood: float


def _forward_rows(runner: Runner, best_only: bool = False) -> tuple[float, Array, Array]:
    """Return the total, the normalised log table and each row's running normaliser.

    Where arcs emit, row 0 is the state before the first symbol.
    """
    totals, table, gains = log_table(runner, best_only)
    running = np.cumsum(gains)
    if runner.chain.emits_on_arcs:
        start = runner.chain.log_start
        norm = start.max() if best_only else logsumexp(start)
        table, running = np.vstack([start - norm, table]), np.append(0.0, running) + norm
    return float(totals[0]), table, running


def _arc_scores(runner: Runner) -> Array:
    """The log emission of each arc at each step; no rows if states emit."""
    if not runner.chain.emits_on_arcs:
        return np.zeros((0, 0))
    observed = to_lanes(np.asarray(runner.values), 0)
    scores = np.zeros((len(observed), runner.chain.n_scores, observed.shape[2]))
    runner.scorer.log_likelihood(observed, scores)
    return np.ascontiguousarray(from_lanes(scores, len(runner.values)))


def forward_backward(runner: Runner, transitions: Array) -> ForwardBackward:
    """Compute beta as the forward table of the reversed sequence on the reversed chain."""
    chain = runner.chain
    total, forward, forward_norm = _forward_rows(runner)
    reverse = make_chain(np.exp(chain.log_end), transitions.T.copy(), None, chain.emits_on_arcs)
    # Row-major order here is the reversed chain's order of arcs.
    reverse = reverse._replace(arc_score=np.arange(len(chain.arc_source), dtype=np.uint32))
    values = np.asarray(runner.values)[::-1].copy()
    _, later, later_norm = _forward_rows(replace(runner, chain=reverse, values=values))
    later, later_norm = later[::-1], later_norm[::-1]

    n_states, arcs = chain.n_states, (slice(None), chain.arc_source, chain.arc_target)
    onward = np.full((len(forward) - 1, n_states, n_states), -np.inf)
    onward[arcs] = chain.arc_log_weight + later[1:, chain.arc_target]
    if chain.emits_on_arcs:
        onward[arcs] += _arc_scores(runner)[:, chain.arc_score]
        log_beta = later + later_norm[:, np.newaxis]
    else:
        log_beta = np.vstack([logsumexp(onward, 2) + later_norm[1:, np.newaxis], chain.log_end])
    onward += forward[:-1, :, np.newaxis]
    xi = softmax(onward, axis=(1, 2)) if len(onward) else onward
    steps = slice(int(chain.emits_on_arcs), None)
    log_alpha = forward + forward_norm[:, np.newaxis]
    return ForwardBackward(log_alpha[steps], log_beta[steps], smoothed(runner)[1], xi, total)


@kernel
def _walk_back(
    chain: Chain, table: Array, arc_scores: Array, n_open: int, noise: Array, paths: Array
) -> None:
    """Choose the first ``n_open`` states of each path, last to first.

    Each choice maximises ``table[t, i] + log A[i, path[t + 1]] + noise[t, i]``, and those sums
    replace ``noise``. Zero noise gives the best path; Gumbel noise, a draw from the posterior.
    """
    onward = np.empty(table.shape[1])
    for p in range(len(paths)):
        for t in range(n_open - 1, -1, -1):
            for i in range(len(onward)):
                onward[i] = chain.log_end[i] if t + 1 == len(table) else -np.inf
            if t + 1 < len(table):
                later = paths[p, t + 1]
                for arc in range(chain.arc_bounds[later], chain.arc_bounds[later + 1]):
                    emitted = arc_scores[t, chain.arc_score[arc]] if chain.emits_on_arcs else 0.0
                    onward[chain.arc_source[arc]] = chain.arc_log_weight[arc] + emitted
            best = 0
            for i in range(len(onward)):
                noise[p, t, i] += table[t, i] + onward[i]
                if noise[p, t, i] > noise[p, t, best]:
                    best = i
            paths[p, t] = best


def sample_paths(runner: Runner, n: int, rng: np.random.Generator) -> Array:
    """Draw ``(n, steps)`` paths from the posterior."""
    _, table, _ = _forward_rows(runner)
    arc_scores = _arc_scores(runner)
    paths = np.empty((n, len(table)), np.int64)
    size = max(1, _VALUES_AT_ONCE // table.size)
    for first in range(0, n, size):
        some = paths[first : first + size]
        noise = rng.gumbel(size=(len(some), *table.shape))
        _walk_back(runner.chain, table, arc_scores, len(table), noise, some)
    return paths[:, int(runner.chain.emits_on_arcs) :]


def n_best(runner: Runner, n: int) -> tuple[Array, Array]:
    """Return up to n possible paths, best first, with their log joint probabilities.

    Every other path leaves one already found at some step, going backwards, and is the best
    possible from there on. Viterbi's table prices each such departure exactly.
    """
    best, table, _ = _forward_rows(runner, best_only=True)
    arc_scores, hidden = _arc_scores(runner), int(runner.chain.emits_on_arcs)
    log_probabilities: list[float] = []
    paths: list[Array] = []
    waiting = [(-best, len(table), 0, -1)]  # cost, step of departure, its state, the path left
    while waiting and len(paths) < n:
        cost, n_open, state, parent = heapq.heappop(waiting)
        path = paths[parent].copy() if paths else np.zeros(len(table), np.int64)
        path[n_open : n_open + 1] = state
        values = np.zeros((n_open, table.shape[1]))
        _walk_back(runner.chain, table, arc_scores, n_open, values[np.newaxis], path[np.newaxis])
        losses = values.max(axis=1, keepdims=True) - values
        losses[np.arange(n_open), path[:n_open]] = np.inf
        losses[:hidden] = np.inf  # a path doesn't list the state before the first symbol
        cells = np.flatnonzero(losses < np.inf)
        if len(cells) > n:
            cells = cells[np.argpartition(losses.flat[cells], n)[:n]]
        for t, other in zip(*np.unravel_index(cells, losses.shape), strict=True):
            heapq.heappush(waiting, (cost + losses[t, other], int(t), int(other), len(paths)))
        log_probabilities.append(-cost)
        paths.append(path)
    return np.array(log_probabilities), np.array(paths)[:, hidden:]
