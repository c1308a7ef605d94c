"""The forward and backward recursions of a profile, for ``LANES`` sequences at once.

The table has a row for each residue and a column for each column of the profile. Its values are
odds against the background, which inserts and flanks emit, so only a match has an emission term.

One row can span more than a float's range, as when a long gene occurs twice in a genome. The
table is therefore cut into square *blocks*, each with a scale of its own. A block takes flows
from its neighbours through two *edges*. The backward pass computes a block again from its saved
edges, so the whole table is never held.
"""

from typing import NamedTuple

import numpy as np

from .._jit import inlined, kernel, subroutine
from .._simd import (
    LANES,
    Vector,
    any_lane,
    exp,
    fma,
    lane_sum,
    load,
    log,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from .._typing import Array
from ..inference.lanes import FIRST, ROWS
from ..inference.transpose import SLICE_WIDTH, read_slices

SIDE = 32
"""The rows and columns of a block. Odds of up to 1e8 a residue can't overflow within it."""
MM, MI, MD, IM, II, ID, DM, DI, DD, ENTRY, EXIT = range(11)
N_MOVES = 11
LEAST_PAIR = 0.02
"""The lowest probability at which a residue and a column are listed as a pair."""
_NEGLIGIBLE = 1e-7  # a posterior probability that is left out of the counts
_EMPTY = -1e30  # the log scale of an edge that carries nothing
_SCALE, _FROM_LEFT, _FROM_ABOVE, _LEAVING = range(4)


class Tables(NamedTuple):
    """A profile as the recursions take it."""

    odds: Array
    """``(codes, columns)``, with the columns padded to whole slices."""
    moves: Array
    """``(columns, N_MOVES)``: from each state of a column, and into and out of its match."""
    flanks: Array
    """``(2, longest)``: the probability of each length of the left and of the right flank."""


class Workspace(NamedTuple):
    """Arrays in lane order. An edge holds two flows for each of ``SIDE`` rows or columns."""

    left: Array
    """An edge: into the match and the delete state of the next column."""
    above: Array
    """An edge for each block of a row: into the next row's match and insert state."""
    carried: Array
    """For each of those edges, its log scale going forward and its posterior going back."""
    starts: Array
    ends: Array
    odds: Array
    cells: Array
    posteriors: Array
    edges: Array
    """Each block's two incoming edges, if the backward pass is to run."""
    scales: Array


class Results(NamedTuple):
    """What a pass fills. An empty array asks for nothing."""

    log_odds: Array
    prefixes: Array
    """``(rows, 2, LANES)``: the log odds of being within the profile, and of leaving it."""
    emissions: Array
    """``(columns, codes)`` expected counts."""
    moves: Array
    bounds: Array
    """``(rows, 2, LANES)``: the posteriors of the first and of the last match."""
    pairs: Array
    """Rows of step, column and posterior."""


@inlined
def _log_add(a: Vector, b: Vector) -> Vector:
    top = maximum(a, b)
    return top + log(exp(a - top) + exp(b - top))


@inlined
def _bounded_exp(x: Vector) -> Vector:
    return exp(minimum(x, 600.0))


@subroutine
def _fill(vectors: Array, value: float) -> None:
    for i in range(len(vectors)):
        store(vectors, i, value)


@subroutine
def _multiply(edge: Array, factor: Vector, out: Array) -> None:
    for i in range(2 * SIDE):
        store(out, i, load(edge, i) * factor)


@subroutine
def _log_size(edge: Array) -> Vector:
    total = splat(1e-100)
    for i in range(2 * SIDE):
        total += load(edge, i)
    return log(total)


@subroutine
def _dot(a: Array, b: Array) -> Vector:
    total = splat(0.0)
    for i in range(2 * SIDE):
        total = fma(load(a, i), load(b, i), total)
    return total


@subroutine
def _set_ends(tables: Tables, group: Array, top: int, n_rows: int, ends: Array) -> None:
    """Give each row the probability that the right flank is all that follows it."""
    for i in range(n_rows):
        for lane in range(LANES):
            rest = group[ROWS, lane] - 1 - top - i
            ends[i, lane] = tables.flanks[1, rest] if rest >= 0 else 0.0


@subroutine
def _forward_block(
    tables: Tables,
    work: Workspace,
    codes: Array,
    top: int,
    first: int,
    scale: Vector,
    left: Array,
    above: Array,
    keep: bool,
) -> Vector:
    """Turn a block's incoming edges into its outgoing ones; return the odds that end in it."""
    n_rows, n_columns = min(SIDE, len(codes) - top), min(SIDE, len(tables.moves) - first)
    starts, ends, cells, unit = work.starts, work.ends, work.cells, _bounded_exp(0.0 - scale)
    for i in range(n_rows):
        store(starts, i, unit * tables.flanks[0, top + i])
    total = splat(0.0)
    for k in range(n_columns):
        odds, place = work.odds[k // SLICE_WIDTH if keep else 0], k % SLICE_WIDTH
        for i in range(0 if place else n_rows):
            width = tables.odds.shape[1]
            read_slices(tables.odds, codes, top + i, width, first + k, odds, i * SLICE_WIDTH)
        p = tables.moves[first + k]
        mm, mi, md, im, ii, id_, dm, di, dd = p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8]
        entry, leaving = p[ENTRY], splat(0.0)
        diagonal, insert = load(above, 2 * k), load(above, 2 * k + 1)
        for i in range(n_rows):
            match = fma(load(starts, i), entry, load(left, 2 * i)) * load(odds, (i, place))
            delete = load(left, 2 * i + 1)
            if keep:
                store(cells, (k, i, 0), match)
                store(cells, (k, i, 1), insert)
                store(cells, (k, i, 2), delete)
            store(left, 2 * i, diagonal)
            store(left, 2 * i + 1, fma(match, md, fma(insert, id_, delete * dd)))
            diagonal = fma(match, mm, fma(insert, im, delete * dm))
            insert = fma(insert, ii, fma(match, mi, delete * di))
            leaving = fma(match, load(ends, i), leaving)
        store(above, 2 * k, diagonal)
        store(above, 2 * k + 1, insert)
        total = fma(leaving, p[EXIT], total)
    return total


@subroutine
def _add_prefixes(moves: Array, cells: Array, scale: Vector, prefixes: Array) -> None:
    for i in range(len(prefixes)):
        within = leaving = splat(0.0)
        for k in range(len(moves)):
            within += load(cells, (k, i, 0)) + load(cells, (k, i, 1))
            leaving = fma(load(cells, (k, i, 0)), moves[k, EXIT], leaving)
        store(prefixes, (i, 0), _log_add(load(prefixes, (i, 0)), scale + log(within)))
        store(prefixes, (i, 1), _log_add(load(prefixes, (i, 1)), scale + log(leaving)))


@subroutine
def _forward(
    tables: Tables, work: Workspace, group: Array, codes: Array, prefixes: Array
) -> Vector:
    """Return each sequence's log odds."""
    left, total, block = work.left, splat(-np.inf), 0
    _fill(work.carried, _EMPTY)
    for strip in range(len(work.above)):
        _fill(work.above[strip], 0.0)
    for top in range(0, len(codes), SIDE):
        _set_ends(tables, group, top, min(SIDE, len(codes) - top), work.ends)
        _fill(left, 0.0)
        scale = splat(_EMPTY)
        for strip in range(len(work.above)):
            above, first = work.above[strip], strip * SIDE
            moves, entry = tables.moves[first : first + SIDE], 0.0
            for k in range(len(moves)):
                entry += moves[k, ENTRY] * tables.flanks[0, top]
            left_scale, above_scale = scale, load(work.carried, strip)
            scale = maximum(left_scale + _log_size(left), above_scale + _log_size(above))
            scale = maximum(scale, np.log(entry))
            from_left, from_above = exp(left_scale - scale), exp(above_scale - scale)
            _multiply(left, from_left, left)
            _multiply(above, from_above, above)
            if len(work.edges):
                _multiply(left, splat(1.0), work.edges[block, 0])
                _multiply(above, splat(1.0), work.edges[block, 1])
            keep = len(prefixes) > 0
            leaving = _forward_block(tables, work, codes, top, first, scale, left, above, keep)
            leaving = scale + log(leaving)
            if keep:
                _add_prefixes(moves, work.cells, scale, prefixes[top : top + SIDE])
            if len(work.edges):
                store(work.scales, (block, _SCALE), scale)
                store(work.scales, (block, _FROM_LEFT), from_left)
                store(work.scales, (block, _FROM_ABOVE), from_above)
                store(work.scales, (block, _LEAVING), leaving)
            store(work.carried, strip, scale)
            total, block = _log_add(total, leaving), block + 1
    return total


@subroutine
def _backward_column(
    p: Array,
    work: Workspace,
    k: int,
    above: Array,
    unit: Vector,
    weights: Vector,
    counts: Array,
    bounds: Array,
) -> None:
    """Take the edges back through one column, count its moves, and set its posteriors.

    Going back, an edge holds the posterior that each unit of its forward flow earns.
    """
    left, cells, starts, ends = work.left, work.cells, work.starts, work.ends
    odds, place = work.odds[k // SLICE_WIDTH], k % SLICE_WIDTH
    mm, mi, md, im, ii, id_, dm, di, dd = p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8]
    n_mm = n_mi = n_md = n_im = n_ii = n_id = n_dm = n_di = n_dd = n_entry = n_exit = splat(0.0)
    to_match, to_insert = load(above, 2 * k), load(above, 2 * k + 1)
    entry, leaving = p[ENTRY], unit * p[EXIT]
    for i in range(len(bounds) - 1, -1, -1):
        match, insert = load(cells, (k, i, 0)), load(cells, (k, i, 1))
        delete, to_delete = load(cells, (k, i, 2)), load(left, 2 * i + 1)
        n_mm, n_im = fma(match, to_match, n_mm), fma(insert, to_match, n_im)
        n_mi, n_ii = fma(match, to_insert, n_mi), fma(insert, to_insert, n_ii)
        n_md, n_id = fma(match, to_delete, n_md), fma(insert, to_delete, n_id)
        n_dm, n_di = fma(delete, to_match, n_dm), fma(delete, to_insert, n_di)
        n_dd = fma(delete, to_delete, n_dd)
        to_end = leaving * load(ends, i)
        after = fma(to_match, mm, fma(to_insert, mi, fma(to_delete, md, to_end)))
        before = after * load(odds, (i, place))
        is_first, is_last = load(starts, i) * entry * before, match * to_end
        n_entry, n_exit = n_entry + is_first, n_exit + is_last
        store(bounds, (i, 0), load(bounds, (i, 0)) + is_first)
        store(bounds, (i, 1), load(bounds, (i, 1)) + is_last)
        store(work.posteriors, i, match * after)
        store(left, 2 * i + 1, fma(to_match, dm, fma(to_insert, di, to_delete * dd)))
        to_insert = fma(to_insert, ii, fma(to_match, im, to_delete * id_))
        to_match = load(left, 2 * i)
        store(left, 2 * i, before)
    store(above, 2 * k, to_match)
    store(above, 2 * k + 1, to_insert)
    for move, flow in enumerate((n_mm, n_mi, n_md, n_im, n_ii, n_id, n_dm, n_di, n_dd)):
        counts[move] += p[move] * lane_sum(flow * weights)
    counts[ENTRY] += lane_sum(n_entry * weights)
    counts[EXIT] += lane_sum(n_exit * weights)


@subroutine
def _count_matches(
    posteriors: Array, group: Array, codes: Array, weights: Array, column: int, top: int,
    results: Results, n_pairs: int,
) -> int:  # fmt: skip
    """Add one column's posteriors to its emission counts or, if they are wanted, to the pairs."""
    counts, pairs = results.emissions[column], results.pairs
    for i in range(min(SIDE, len(codes) - top)):
        if len(pairs):
            for lane in range(LANES if any_lane(load(posteriors, i) > LEAST_PAIR) else 0):
                if posteriors[i, lane] > LEAST_PAIR and n_pairs < len(pairs):
                    pairs[n_pairs, 0] = group[FIRST, lane] + top + i
                    pairs[n_pairs, 1] = column
                    pairs[n_pairs, 2] = posteriors[i, lane]
                    n_pairs += 1
        elif any_lane(load(posteriors, i) > _NEGLIGIBLE):
            for lane in range(LANES):
                counts[np.uint64(codes[top + i, lane])] += posteriors[i, lane] * weights[lane]
    return n_pairs


@subroutine
def _backward(
    tables: Tables, work: Workspace, group: Array, codes: Array, total: Vector, weights: Array,
    results: Results, bounds: Array, n_pairs: int,
) -> int:  # fmt: skip
    """Add up the expected counts. A block that no likely path visits is skipped."""
    n_strips, left = len(work.above), work.left
    total = where(total > -np.inf, total, np.inf)  # an impossible sequence counts for nothing
    _fill(work.carried, 0.0)
    for strip in range(n_strips):
        _fill(work.above[strip], 0.0)
    for top in range((len(codes) - 1) // SIDE * SIDE, -1, -SIDE):
        _set_ends(tables, group, top, min(SIDE, len(codes) - top), work.ends)
        _fill(left, 0.0)
        through_left = splat(0.0)
        for strip in range(n_strips - 1, -1, -1):
            block, first = top // SIDE * n_strips + strip, strip * SIDE
            above, edges, scales = work.above[strip], work.edges[block], work.scales[block]
            visits = through_left + load(work.carried, strip) + exp(load(scales, _LEAVING) - total)
            if not any_lane(visits > _NEGLIGIBLE):
                _fill(left, 0.0)
                _fill(above, 0.0)
            else:
                spare, scale = work.edges[len(work.edges) - 1], load(scales, _SCALE)
                _multiply(edges[0], splat(1.0), spare[0])
                _multiply(edges[1], splat(1.0), spare[1])
                _forward_block(tables, work, codes, top, first, scale, spare[0], spare[1], True)
                unit, rows = _bounded_exp(scale - total), bounds[top : top + SIDE]
                for column in range(min(first + SIDE, len(tables.moves)) - 1, first - 1, -1):
                    p, counts, k = tables.moves[column], results.moves[column], column - first
                    _backward_column(p, work, k, above, unit, load(weights, ()), counts, rows)
                    n_pairs = _count_matches(
                        work.posteriors, group, codes, weights, column, top, results, n_pairs
                    )
            through_left = _dot(left, edges[0])
            store(work.carried, strip, _dot(above, edges[1]))
            _multiply(left, load(scales, _FROM_LEFT), left)
            _multiply(above, load(scales, _FROM_ABOVE), above)
    return n_pairs


@kernel
def run_groups(
    tables: Tables, work: Workspace, groups: Array, codes: Array, weights: Array, results: Results
) -> int:
    """Fill the results for some groups of sequences, and return the number of pairs."""
    top = n_pairs = 0
    for number in range(len(groups)):
        group = groups[number]
        stop = top + group[ROWS, 0]
        rows = codes[top:stop]
        total = _forward(tables, work, group, rows, results.prefixes[top:stop])
        store(results.log_odds, number, total)
        if len(work.edges):
            bounds = results.bounds[top:stop]
            n_pairs = _backward(
                tables, work, group, rows, total, weights[number], results, bounds, n_pairs
            )
        top = stop
    return n_pairs
