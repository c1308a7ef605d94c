"""Exact decoding where words have states of their own.

Such a model has hundreds of states, but only one state of each label can emit a given word. The
recursions here visit those alone, so they cost by the labels and not by the states.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from .._jit import kernel
from .._typing import Array
from ..emissions.arithmetic import log_of
from ..sequences.alphabet import FIRST_SYMBOL, MISSING

_LEAST_EXACT_SUM = 1e-250  # a smaller one may have lost terms to underflow


class Lattice(NamedTuple):
    """For each distinct word, a row of candidates: a label, its state and its emission score."""

    moves: Array
    """Between states. The last row has the starts, and the last column the ends."""
    labels: Array
    states: Array
    log_scores: Array
    codes: Array
    """The row of each step's word."""
    offsets: Array

    @classmethod
    def of(
        cls,
        transitions: tuple[Array, Array, Array],
        state_labels: Array,
        state_counts: Array,
        owners: Array,
        emitted: Array,
        codes: Array,
        offsets: Array,
    ) -> "Lattice":
        """Give each word every label as a candidate, in order.

        ``emitted`` has each word's probability in each label's shared state. ``owners`` has the
        word of each state, as a row of ``emitted``, or a negative number.
        """
        (start, moves, end), (n_words, n_labels) = transitions, emitted.shape
        own, is_missing = np.flatnonzero(owners >= 0), codes == MISSING
        # Only the states of these words are copied, which keeps a short text quick.
        used = np.append(np.arange(n_labels), own)
        labels = np.tile(np.arange(n_labels), (FIRST_SYMBOL + n_words, 1))
        states, log_scores = labels.copy(), np.zeros(labels.shape)
        log_scores[FIRST_SYMBOL:] = log_of(emitted)
        places = FIRST_SYMBOL + owners[own], state_labels[own]
        states[places], log_scores[places] = n_labels + np.arange(len(own)), 0.0
        rows, ends = np.vstack([moves[used], start]), np.append(end[used], 1.0)
        if not is_missing.any():
            return cls(
                np.column_stack([rows[:, used], ends]), labels, states, log_scores, codes, offsets
            )
        # A missing word may be any word, so it takes the average of all a label's states.
        members = np.eye(n_labels)[state_labels]
        shares = members.T * state_counts / (state_counts @ members)[:, np.newaxis]
        rows, ends = np.insert(rows, -1, shares @ moves, axis=0), np.insert(ends, -1, shares @ end)
        states[MISSING] += len(used)
        table = np.column_stack([rows[:, used], rows @ members, ends])
        return cls(table, labels, states, log_scores, codes, offsets)

    def narrowed(self, preferences: Array, width: int) -> "Lattice":
        """Keep only each word's most preferred candidates."""
        if width >= preferences.shape[1]:
            return self
        padded = np.vstack([np.tile(preferences.sum(axis=0), (FIRST_SYMBOL, 1)), preferences])
        best = np.argpartition(-padded, width, axis=1)[:, :width]
        tables = self.labels, self.states, self.log_scores
        labels, states, log_scores = (np.take_along_axis(table, best, 1) for table in tables)
        return self._replace(labels=labels, states=states, log_scores=log_scores)

    def decode(self, method: str) -> list[Array]:
        """Return each sequence's log score, and the best labels or the candidates' posteriors."""
        moves, labels, states, log_scores, codes, offsets = self
        totals, width = np.zeros(len(offsets) - 1), states.shape[1]
        if method == "viterbi":
            path = np.empty(len(codes), np.int64)
            pointers = np.empty((np.diff(offsets).max(), width), np.int16)
            _viterbi(log_of(moves), states, log_scores, codes, offsets, pointers, path, totals)
            return [totals, labels[codes, path]]
        joint, backward = log_scores[codes], np.zeros((len(codes), width))
        _add_forward(moves, states, log_scores, codes, offsets, joint, totals)
        # The backward recursion is the forward one, on reversed sequences and moves.
        reversed_ = codes[::-1].copy(), len(codes) - offsets[::-1]
        _add_forward(moves.T.copy(), states, log_scores, *reversed_, backward, totals.copy())
        joint += backward[::-1]
        return [totals, softmax(joint, axis=1) if totals.min() > -np.inf else joint]


@kernel
def _viterbi(
    log_moves: Array,
    states: Array,
    log_scores: Array,
    codes: Array,
    offsets: Array,
    pointers: Array,
    path: Array,
    totals: Array,
) -> None:
    outside, width = len(log_moves) - 1, states.shape[1]
    best, coming = np.empty(width), np.empty(width)
    for sequence in range(len(totals)):
        first, stop = offsets[sequence], offsets[sequence + 1]
        for t in range(first, stop):
            now, back = states[codes[t]], pointers[t - first]
            for j in range(width):
                coming[j], back[j] = log_moves[outside, now[j]] if t == first else -np.inf, 0
            for i in range(width if t > first else 0):
                row, before = log_moves[states[codes[t - 1], i]], best[i]
                for j in range(width):
                    value = before + row[np.uint64(now[j])]
                    if value > coming[j]:
                        coming[j], back[j] = value, i
            for j in range(width):
                best[j] = coming[j] + log_scores[codes[t], j]
                best[j] += log_moves[now[j], outside] if t == stop - 1 else 0.0
        choice = np.argmax(best)
        totals[sequence] = best[choice] if first < stop else 0.0
        for t in range(stop - 1, first - 1, -1):
            path[t], choice = choice, pointers[t - first, choice]


@kernel
def _add_forward(
    moves: Array,
    states: Array,
    log_scores: Array,
    codes: Array,
    offsets: Array,
    out: Array,
    totals: Array,
) -> None:
    """Add ``log p(state[t], x[:t])``, less a constant for each step, to ``out``."""
    outside, width = len(moves) - 1, states.shape[1]
    logs, sums = np.empty(width), np.empty(width)
    for sequence in range(len(totals)):
        first, stop = offsets[sequence], offsets[sequence + 1]
        for t in range(first, stop):
            now, before = states[codes[t]], states[codes[max(t - 1, first)]]
            for j in range(width):
                sums[j] = moves[outside, now[j]] if t == first else 0.0
            for i in range(width if t > first else 0):
                row, probability = moves[before[i]], math.exp(logs[i])
                for j in range(width):
                    sums[j] += probability * row[np.uint64(now[j])]
            for j in range(width):
                if t == first or sums[j] > _LEAST_EXACT_SUM:
                    sums[j] = np.log(sums[j])
                    continue
                sums[j] = -np.inf
                for i in range(width):
                    sums[j] = np.logaddexp(sums[j], logs[i] + np.log(moves[before[i], now[j]]))
            peak = -1e300  # finite, so that an impossible sequence gives no NaN
            for j in range(width):
                out[t, j] += sums[j]
                logs[j] = sums[j] + log_scores[codes[t], j]
                peak = max(peak, logs[j])
            for j in range(width):
                logs[j] -= peak
            totals[sequence] += peak
        ending = -np.inf if first < stop else 0.0
        for j in range(width if first < stop else 0):
            move = moves[states[codes[stop - 1], j], outside]
            ending = np.logaddexp(ending, logs[j] + np.log(move))
        totals[sequence] += ending
