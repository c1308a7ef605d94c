"""Counting runs of symbols into a context tree."""

from typing import NamedTuple

import numpy as np

from .._typing import Array
from ..sequences.alphabet import FIRST_SYMBOL, MISSING
from .contexts import ROOT, START, ContextTree


class NGrams(NamedTuple):
    """The nodes of a context tree, with how often each was seen."""

    parent: Array
    code: Array
    shorter: Array
    weight: Array
    length: Array


def _rank(keys: Array, n_keys: int) -> tuple[Array, Array]:
    """As ``np.unique`` with the inverse, but in linear time where the keys are few."""
    if n_keys > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    is_used = np.zeros(n_keys, bool)
    is_used[keys] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[keys]


def count_ngrams(codes: Array, offsets: Array, weights: Array, order: int, n_codes: int) -> NGrams:
    """Count every run of up to ``order + 1`` symbols. No run spans a missing step."""
    # Each sequence gets a first step that stands for its start, with the code that is free.
    starts = offsets[:-1] + np.arange(len(weights))
    codes = np.insert(codes, offsets[:-1], MISSING)
    is_symbol = codes >= FIRST_SYMBOL
    is_even = weights.min() == weights.max()
    step_weights = None if is_even else np.repeat(weights, np.diff(offsets) + 1)

    levels = [NGrams(*np.zeros((5, 1), np.int64))]
    is_run = is_symbol.copy()
    is_run[starts] = True
    before = ending = np.zeros(len(codes), np.int64)  # at each step, a node within the last level
    first = 0  # the last level's first node
    for length in range(1, order + 2):
        n_parents = len(levels[-1].code)
        spare = n_parents * n_codes  # the key of every step that ends no run
        keys = before * n_codes
        keys += codes
        keys[~is_run] = spare
        used, ranks = _rank(keys, spare + 1)
        del keys
        n_used = np.count_nonzero(used < spare)
        counts = np.bincount(ranks, step_weights)[:n_used] * (weights[0] if is_even else 1.0)
        shorter = np.empty(len(used), np.int64)
        shorter[ranks] = ending
        parents, last = np.divmod(used[:n_used], n_codes)
        lengths = np.full(n_used, length)
        levels.append(NGrams(first + parents, last, first + shorter[:n_used], counts, lengths))
        first += n_parents
        before, ending = np.roll(ranks, 1), ranks
        is_run = np.roll(is_run, 1) & is_symbol
    ngrams = NGrams(*map(np.concatenate, zip(*levels, strict=True)))
    ngrams.weight[START] = 0.0
    return ngrams


def ngrams_of_tree(tree: ContextTree, counts: Array) -> NGrams:
    """Recover the runs that a tree was built from, given the count of each node."""
    n_nodes, bounds = len(tree.code), [ROOT, START]
    while bounds[-2] < bounds[-1] < n_nodes:
        bounds.append(tree.first_child[bounds[-1]])
    parent = np.append(ROOT, np.repeat(np.arange(n_nodes), np.diff(tree.first_child)))
    length = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    return NGrams(parent, tree.code, tree.shorter, counts, length)


def add_ngrams(parts: list[NGrams], order: int, n_codes: int) -> NGrams:
    """Add up several sets of counts, length by length."""
    every = NGrams(*map(np.concatenate, zip(*parts, strict=True)))
    sizes = [len(part.code) for part in parts]
    shift = np.repeat(np.cumsum(sizes) - sizes, sizes)
    merged = np.zeros(len(shift), np.int64)  # each node's number in the result
    levels, n_nodes = [NGrams(*np.zeros((5, 1), np.int64))], 1
    for length in range(1, order + 2):
        nodes = np.flatnonzero(every.length == length)
        keys = merged[(every.parent + shift)[nodes]] * n_codes + every.code[nodes]
        used, examples, ranks = np.unique(keys, return_index=True, return_inverse=True)
        shorter = merged[(every.shorter + shift)[nodes[examples]]]
        counts, lengths = np.bincount(ranks, every.weight[nodes]), np.full(len(used), length)
        levels.append(NGrams(used // n_codes, used % n_codes, shorter, counts, lengths))
        merged[nodes] = n_nodes + ranks
        n_nodes += len(used)
    return NGrams(*map(np.concatenate, zip(*levels, strict=True)))


def ngrams_of_matrix(start: Array, transitions: Array) -> NGrams:
    """Describe a first-order chain as runs whose counts are its probabilities."""
    n_symbols = len(start)
    table = np.vstack([start, transitions])
    rows, symbols = np.nonzero(table)
    singles = np.zeros(n_symbols + 2, np.int64)
    return NGrams(
        np.append(singles, START + rows),
        np.r_[0, MISSING, FIRST_SYMBOL + np.arange(n_symbols), FIRST_SYMBOL + symbols],
        np.append(singles, START + 1 + symbols),
        np.append(singles, table[rows, symbols]),
        np.r_[0, singles[1:] + 1, np.full(len(rows), 2)],
    )


def smooth(
    ngrams: NGrams, order: int, prior: float, interpolation: float, base: Array
) -> ContextTree:
    """``p(s | c) = (count(c, s) + w p(s | shorter c)) / (count(c) + w)``.

    Above first order this is Witten and Bell's method: w is ``interpolation`` times the number
    of distinct symbols seen after c. The lowest order adds ``prior`` to every symbol's count.
    """
    n_nodes, n_symbols = len(ngrams.code), len(base) - FIRST_SYMBOL
    counts = ngrams.weight.astype(float)
    if order == 1:
        counts[ngrams.length == 1] = 0.0  # so that every row backs off to even odds
    totals = np.bincount(ngrams.parent, counts, n_nodes)
    extra = interpolation * np.bincount(ngrams.parent, counts > 0, n_nodes)
    extra[slice(None) if order == 1 else ROOT] = prior * n_symbols
    extra[totals == 0] = 1.0
    totals = totals + extra
    probability = np.zeros(n_nodes)
    for length in range(1, order + 2):
        nodes = slice(*np.searchsorted(ngrams.length, [length, length + 1]))
        parents = ngrams.parent[nodes]
        lower = base[ngrams.code[nodes]] if length == 1 else probability[ngrams.shorter[nodes]]
        probability[nodes] = (counts[nodes] + extra[parents] * lower) / totals[parents]
    first_child = 1 + np.searchsorted(ngrams.parent[1:], np.arange(n_nodes + 1))
    context = np.where(ngrams.length > order, ngrams.shorter, np.arange(n_nodes))
    return ContextTree(
        ngrams.code, first_child, ngrams.shorter, context, probability, extra / totals, base
    )
