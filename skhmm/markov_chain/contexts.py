"""Markov chains of any order, as a tree of the contexts that were seen.

Node 0 is the empty context, node 1 the start of a sequence, and every other node a run of
symbols: its parent's run and one more. Nodes go by length, then parent, then symbol. The
probability of a symbol after a context is that of the matching child if there is one, and
otherwise the context's ``backoff`` times the probability after the context one symbol shorter.
"""

from typing import NamedTuple

import numpy as np

from .._jit import kernel, subroutine
from .._typing import Array
from ..sequences.alphabet import FIRST_SYMBOL, MISSING, UNKNOWN

ROOT, START = 0, 1
ALTERED_MESSAGE = "tree_ or symbols_ has been altered. Fit the chain again."


class ContextTree(NamedTuple):
    code: Array
    """Each node's last symbol."""
    first_child: Array
    """The children of node n are ``first_child[n]`` to ``first_child[n + 1]``."""
    shorter: Array
    """The node without the oldest symbol."""
    context: Array
    """The node to go on from: itself, or ``shorter`` if it is too long to be a context."""
    probability: Array
    backoff: Array
    base: Array
    """By code: what the empty context backs off to."""


def read_tree(arrays: dict[str, Array], n_symbols: int) -> ContextTree:
    """Return the tree, given that its arrays have the right sizes. Only ``base`` is a copy."""
    try:
        dtypes = zip(ContextTree._fields, "qqqqddd", strict=True)
        tree = ContextTree(*(np.asarray(arrays[name], dtype, order="C") for name, dtype in dtypes))
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError("tree_ has been altered. Fit the chain again.") from error
    n_nodes = tree.code.size
    sizes = [n_nodes, n_nodes + 1, *[n_nodes] * 4, FIRST_SYMBOL + n_symbols]
    if n_nodes <= START or [array.shape for array in tree] != [(size,) for size in sizes]:
        raise ValueError(ALTERED_MESSAGE)
    return tree._replace(base=tree.base.copy())


def check_links(tree: ContextTree) -> ContextTree:
    """Return the tree, given that following it can neither loop nor leave its arrays."""
    n_nodes = tree.code.size
    if (
        min(tree.first_child.min(), tree.shorter.min(), tree.context.min(), tree.code.min()) < 0
        or tree.code.max() >= len(tree.base)
        or tree.shorter[ROOT] != ROOT
        or max(tree.first_child.max() - 1, tree.context.max()) >= n_nodes
        or (tree.shorter[1:] >= np.arange(1, n_nodes)).any()
    ):
        raise ValueError(ALTERED_MESSAGE)
    return tree


@subroutine
def _follow(tree: ContextTree, node: int, code: int) -> tuple[float, int]:
    """Return the probability of a symbol after a context, and the context that follows.

    It checks the few links that it takes, and gives NaN if one is broken.
    """
    if code == UNKNOWN:
        return tree.base[UNKNOWN], ROOT
    weight, limit = 1.0, len(tree.code)
    while 0 <= node < limit:
        low, high = tree.first_child[node], tree.first_child[node + 1]
        if low < 0 or high > len(tree.code):
            break
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if tree.code[middle] <= code else (low, middle)
        if low < high and tree.code[low] == code:
            return weight * tree.probability[low], tree.context[low]
        weight *= tree.backoff[node]
        if node == ROOT:
            return weight * tree.base[code], ROOT
        node, limit = tree.shorter[node], node
    return np.nan, ROOT


@kernel
def follow_symbols(tree: ContextTree, codes: Array, offsets: Array, likelihoods: Array) -> None:
    """Write each step's probability, where none is missing. The tree's links may be unchecked."""
    for sequence in range(len(offsets) - 1):
        node = tree.context[START]
        for step in range(offsets[sequence], offsets[sequence + 1]):
            likelihoods[step], node = _follow(tree, node, np.int64(codes[step]))


@subroutine
def _emit_anything(
    tree: ContextTree, masses: Array, top: int, onward: Array, by_code: Array
) -> None:
    """Move the mass of contexts up to ``top`` through every symbol, in time linear in the tree.

    A context hands its back-off share to its shorter one as a whole. That share is taken back
    for the symbols that the context has seen itself, since they lead on to longer contexts.
    """
    for node in range(top, ROOT, -1):
        mass, masses[node] = masses[node], 0.0
        if mass > 0:
            masses[tree.shorter[node]] += mass * tree.backoff[node]
            for child in range(tree.first_child[node], tree.first_child[node + 1]):
                twin = tree.shorter[child]
                own, excess = (
                    mass * tree.probability[child],
                    mass * tree.backoff[node] * tree.probability[twin],
                )
                onward[tree.context[child]] += own
                onward[tree.context[twin]] -= excess
                by_code[tree.code[child]] += own - excess
    for code in range(FIRST_SYMBOL, len(tree.base)):
        probability, node = _follow(tree, np.int64(ROOT), code)
        onward[node] += masses[ROOT] * probability
        by_code[code] += masses[ROOT] * probability
    masses[ROOT] = 0.0


@kernel
def run_through(
    tree: ContextTree, codes: Array, offsets: Array, likelihoods: Array, coming: Array
) -> None:
    """Write each step's probability given the earlier ones, and then forecast each sequence.

    ``coming`` is ``(sequences, horizon, codes)``. A missing step is summed over exactly, by
    carrying every context that it might have led to, each with its probability.
    """
    n_nodes = len(tree.code)
    nodes, next_nodes = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    masses, spread, onward = np.empty(n_nodes), np.zeros(n_nodes), np.zeros(n_nodes)
    unused = np.zeros(len(tree.base))
    n_contexts = tree.context.max() + 1
    for sequence in range(len(offsets) - 1):
        nodes[0], masses[0], n_active = tree.context[START], 1.0, 1
        stop = offsets[sequence + 1]
        for step in range(offsets[sequence], stop + coming.shape[1]):
            seen = np.int64(codes[step]) if step < stop else np.int64(MISSING)
            if n_active == 1 and seen != MISSING:
                likelihoods[step], nodes[0] = _follow(tree, nodes[0], seen)
                continue
            n_next = 0
            if seen == MISSING:
                for active in range(n_active):
                    spread[nodes[active]] = masses[active]
                by_code = unused if step < stop else coming[sequence, step - stop]
                _emit_anything(tree, spread, nodes[:n_active].max(), onward, by_code)
                for node in range(n_contexts):
                    onward[node] = max(onward[node], 0.0)
                    next_nodes[n_next] = node
                    n_next += onward[node] > 0
            for active in range(0 if seen == MISSING else n_active):
                probability, node = _follow(tree, nodes[active], seen)
                if masses[active] * probability > 0 and onward[node] == 0:
                    next_nodes[n_next] = node
                    n_next += 1
                onward[node] += masses[active] * probability
            total = 0.0
            for active in range(n_next):
                total += onward[next_nodes[active]]
            if step < stop:
                likelihoods[step] = 1.0 if seen == MISSING else total
            nodes[0], masses[0], n_active = ROOT, 1.0, max(n_next, 1)
            for active in range(n_next):
                node = next_nodes[active]
                nodes[active], masses[active], onward[node] = node, onward[node] / total, 0.0


@kernel
def tabulate(tree: ContextTree, contexts: Array, rows: Array) -> None:
    """Write the probability of every symbol after each of some contexts."""
    for row in range(len(rows)):
        for symbol in range(rows.shape[1]):
            rows[row, symbol] = _follow(tree, contexts[row], FIRST_SYMBOL + symbol)[0]


@kernel
def generate(tree: ContextTree, uniforms: Array, symbols: Array) -> None:
    """Turn ``(sequences, steps)`` uniform numbers into the positions of symbols."""
    for sequence in range(len(symbols)):
        node = following = tree.context[START]
        for step in range(symbols.shape[1]):
            left = uniforms[sequence, step]
            for code in range(FIRST_SYMBOL, len(tree.base)):
                probability, candidate = _follow(tree, node, code)
                if probability > 0:
                    symbols[sequence, step], following = code - FIRST_SYMBOL, candidate
                    left -= probability
                    if left < 0:
                        break
            node = following
