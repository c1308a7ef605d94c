"""Whole tables for one sequence: forward-backward, the n best paths, and sampled paths."""

import heapq
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from .._jit import kernel
from .._typing import Array
from .chain import Chain
from .lanes import from_lanes, to_lanes
from .queries import log_table, smoothed
from .runner import Runner
from .semi_markov import SemiMarkovRunner

_VALUES_AT_ONCE = 2**17  # in a working array, so that memory goes to the tables alone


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


def _blocks_backwards(n_rows: int, width: int) -> list[tuple[int, int]]:
    """Cut a table's rows into ranges that fit a working array, last range first."""
    size = max(1, _VALUES_AT_ONCE // width)
    return [(max(0, stop - size), stop) for stop in range(n_rows, 0, -size)]


def _log_emissions(runner: Runner, values: list[Array]) -> Array:
    """Score some steps in each state or, where arcs emit, on each arc."""
    observed = list(map(to_lanes, values))
    scores = np.zeros((len(observed[0]), runner.chain.n_scores, observed[0].shape[2]))
    runner.scorer.log_likelihood(observed, scores)
    return np.ascontiguousarray(from_lanes(scores)[: len(values[0])])


def _log_matrices(runner: Runner, first: int, stop: int) -> Array:
    """The log probability of each arc on the moves into some steps, unless those are constant."""
    if runner.matrices is None or runner.batch.covariates is None:
        return np.zeros((stop - first, 0))
    covariates = to_lanes(np.asarray(runner.batch.covariates[first:stop]), 0.0)
    matrices = np.empty((len(covariates), len(runner.chain.arc_source), covariates.shape[2]))
    runner.matrices.fill(covariates, matrices)
    return np.log(from_lanes(matrices)[: stop - first], order="C")


def _row_width(runner: Runner) -> int:
    return len(runner.chain.arc_source) if runner.matrices else runner.chain.n_states


@kernel
def _backward(
    chain: Chain,
    scores: Array,
    log_matrices: Array,
    first: int,
    log_beta: Array,
    gains: Array,
    moves: Array,
) -> None:
    """Fill a row from ``first`` on for each row of ``scores``, which are those of the next steps.

    ``log_beta[t, i] = logsumexp_j(log A[i, j] + score + log_beta[t + 1, j]) - gains[t]``, and
    ``moves[t, i, j]`` is the share of term ``j``: ``p(state[t + 1] = j | state[t] = i, x)``.
    """
    n_states = len(chain.log_start)
    peaks, sums = np.empty(n_states), np.empty(n_states)
    terms = np.empty(len(chain.arc_source))
    for t in range(first + len(scores) - 1, first - 1, -1):
        centre = -np.inf
        for j in range(n_states):
            peaks[j], sums[j] = -np.inf, 0.0
            for arc in range(chain.arc_bounds[j], chain.arc_bounds[j + 1]):
                terms[arc] = scores[t - first, chain.arc_score[arc] if chain.emits_on_arcs else j]
                centre = max(centre, terms[arc] + log_beta[t + 1, j])
        gains[t] = centre
        for j in range(n_states):
            for arc in range(chain.arc_bounds[j], chain.arc_bounds[j + 1]):
                i = chain.arc_source[arc]
                # Centring the score first keeps the other digits next to a huge outlier.
                terms[arc] = (terms[arc] - centre) + log_beta[t + 1, j] + chain.arc_log_weight[arc]
                if log_matrices.shape[1]:
                    terms[arc] += log_matrices[t - first, chain.arc_score[arc]]
                peaks[i] = max(peaks[i], terms[arc])
        for arc, i in enumerate(chain.arc_source):
            terms[arc] = math.exp(terms[arc] - peaks[i]) if terms[arc] > -np.inf else 0.0
            sums[i] += terms[arc]
        for j in range(n_states):
            log_beta[t, j] = peaks[j] + math.log(max(sums[j], 1.0))
            for arc in range(chain.arc_bounds[j], chain.arc_bounds[j + 1]):
                i = chain.arc_source[arc]
                moves[t, i, j] = terms[arc] / max(sums[i], 1.0)  # a sum is 0 or at least 1


def forward_backward(runner: Runner, transitions: Array) -> ForwardBackward:
    """Compute the tables of a sequence that is possible."""
    chain, hidden = runner.chain, int(runner.chain.emits_on_arcs)
    gamma = smoothed(runner)[1]
    totals, log_alpha, gains = log_table(runner)
    log_alpha += np.cumsum(gains, out=gains)[:, np.newaxis]
    if isinstance(runner, SemiMarkovRunner):  # there, the future depends on the past as well
        with np.errstate(divide="ignore", invalid="ignore"):
            log_beta = np.where(gamma > 0, np.log(gamma) + totals[0] - log_alpha, -np.inf)
        return ForwardBackward(
            log_alpha, log_beta, gamma, runner.smoothed_moves(), float(totals[0])
        )

    # Where arcs emit, row 0 is the state before the first symbol.
    n_moves = len(gamma) - 1 + hidden
    log_beta, xi = np.empty((n_moves + 1, chain.n_states)), np.zeros((n_moves, *transitions.shape))
    log_beta[-1], gains = chain.log_end, gains[:n_moves]
    width = max(chain.n_scores, _row_width(runner)) + sum(
        part.shape[1] for part in runner.batch.values
    )
    for first, stop in _blocks_backwards(n_moves, width):
        values = [part[np.arange(first, stop) + 1 - hidden] for part in runner.batch.values]
        scores, matrices = (
            _log_emissions(runner, values),
            _log_matrices(runner, first + 1, stop + 1),
        )
        _backward(chain, scores, matrices, first, log_beta, gains, xi)
    xi[hidden:] *= gamma[:-1, :, np.newaxis]
    if hidden:
        joint = chain.log_start + log_beta[0]
        xi[0] *= np.exp(joint - np.logaddexp.reduce(joint))[:, np.newaxis]
    log_beta[:-1] += np.cumsum(gains[::-1], out=gains[::-1])[::-1, np.newaxis]
    return ForwardBackward(log_alpha, log_beta[hidden:], gamma, xi, float(totals[0]))


_ArcScores: TypeAlias = Callable[[int, int], tuple[Array, Array]]
"""Given a range of rows, returns a table of what each arc adds to the log probability of the move
out of a row, and each row's place in that table. The table has no columns if arcs add nothing."""


def _make_trellis(runner: Runner, best_only: bool) -> tuple[float, Array, _ArcScores]:
    """Return the log probability of the sequence, or of its best path, and what a walk back needs.

    The table is the log forward or Viterbi one, each row up to a constant. Where arcs emit, row 0
    is the state before the first symbol.
    """
    totals, table = log_table(runner, best_only)[:2]

    def of_moves(first: int, stop: int) -> tuple[Array, Array]:
        scores = _log_matrices(runner, first + 1, min(stop + 1, len(table)))
        return scores, np.arange(len(scores), dtype=np.int32)

    if not runner.chain.emits_on_arcs:
        return float(totals[0]), table, of_moves
    symbols = np.asarray(runner.batch.values[0])
    rows = np.arange(len(symbols), dtype=np.int32)
    if (n_codes := symbols.max() + 1) < len(symbols):  # then a row for each symbol is smaller
        symbols, rows = rows[:n_codes, np.newaxis], symbols.flatten()
    table, scores = np.vstack([runner.chain.log_start, table]), _log_emissions(runner, [symbols])
    return float(totals[0]), table, lambda first, stop: (scores, rows[first:stop])


@kernel
def _walk_back(
    chain: Chain,
    table: Array,
    arc_scores: Array,
    score_rows: Array,
    first: int,
    noise: Array,
    paths: Array,
) -> None:
    """Choose each path's states from ``first`` on, last to first, one for each row of its noise.

    Each choice maximises ``table[t, i] + log A[i, path[t + 1]] + noise[t, i]``, and those sums
    replace ``noise``. Zero noise gives the best path; Gumbel noise, a draw from the posterior.
    """
    onward = np.empty(table.shape[1])
    for p in range(len(paths)):
        for row in range(noise.shape[1] - 1, -1, -1):
            t = first + row
            for i in range(len(onward)):
                onward[i] = chain.log_end[i] if t + 1 == len(table) else -np.inf
            if t + 1 < len(table):
                later = paths[p, t + 1]
                for arc in range(chain.arc_bounds[later], chain.arc_bounds[later + 1]):
                    weight = chain.arc_log_weight[arc]
                    if arc_scores.shape[1]:
                        weight += arc_scores[score_rows[row], chain.arc_score[arc]]
                    onward[chain.arc_source[arc]] = weight
            best = 0
            for i in range(len(onward)):
                noise[p, row, i] += table[t, i] + onward[i]
                if noise[p, row, i] > noise[p, row, best]:
                    best = i
            paths[p, t] = best


def sample_paths(runner: Runner, n: int, rng: np.random.Generator) -> Array:
    """Draw ``(n, steps)`` paths from the posterior."""
    n_own, runner = runner.chain.n_states, runner.as_markov()
    _, table, arc_scores = _make_trellis(runner, best_only=False)
    n_rows, n_states = table.shape
    paths = np.empty((n, n_rows), np.int64)
    size = max(1, _VALUES_AT_ONCE // table.size)
    for start in range(0, n, size):
        some = paths[start : start + size]
        for first, stop in _blocks_backwards(n_rows, _row_width(runner)):
            noise = rng.gumbel(size=(len(some), stop - first, n_states))
            _walk_back(runner.chain, table, *arc_scores(first, stop), first, noise, some)
    paths //= n_states // n_own
    return paths[:, int(runner.chain.emits_on_arcs) :]


def n_best(runner: Runner, n: int) -> tuple[Array, Array]:
    """Return up to n possible paths, best first, with their log joint probabilities.

    Every other path leaves one already found at some step, going backwards, and is the best
    possible from there on. Viterbi's table prices each such departure exactly.
    """
    n_own, runner = runner.chain.n_states, runner.as_markov()
    best, table, arc_scores = _make_trellis(runner, best_only=True)
    (n_rows, n_states), hidden = table.shape, int(runner.chain.emits_on_arcs)
    log_probabilities, paths = np.empty(n), np.zeros((n, n_rows), np.int64)
    waiting = [(-best, n_rows, 0, 0)]  # cost, step of departure, its state, the path left
    ceiling = np.inf  # enough departures are waiting that cost no more than this
    n_found = 0
    while waiting and n_found < n:
        cost, n_open, state, parent = heapq.heappop(waiting)
        path, n_wanted = paths[n_found], n - n_found - 1
        path[:] = paths[parent]
        path[n_open : n_open + 1] = state
        for first, stop in _blocks_backwards(n_open, _row_width(runner)):
            values = np.zeros((stop - first, n_states))
            _walk_back(
                runner.chain,
                table,
                *arc_scores(first, stop),
                first,
                values[np.newaxis],
                path[np.newaxis],
            )
            chosen = np.arange(stop - first), path[first:stop]
            costs = cost + (values[chosen][:, np.newaxis] - values)
            costs[chosen] = np.inf
            if first == 0:
                costs[:hidden] = np.inf  # a path doesn't list the state before the first symbol
            cells = np.flatnonzero(costs < ceiling)
            if len(cells) > n_wanted:
                cells = cells[np.argpartition(costs.flat[cells], n_wanted)[:n_wanted]]
            for cell in cells.tolist():
                row, other = divmod(cell, n_states)
                heapq.heappush(waiting, (costs.item(cell), first + row, other, n_found))
            if len(waiting) > 1.25 * n_wanted > 0:  # some slack, so that sorting is rare
                waiting = sorted(waiting)[:n_wanted]
                ceiling = waiting[-1][0]
        log_probabilities[n_found] = -cost
        n_found += 1
    if n_found < n:  # copy, so as not to hold on to the unused rows
        log_probabilities, paths = log_probabilities[:n_found].copy(), paths[:n_found].copy()
    paths //= n_states // n_own
    return log_probabilities, paths[:, hidden:]
