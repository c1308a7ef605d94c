"""Giving common words states of their own, so that a move can depend on them.

State ``k`` is shared by the rarer words of label ``k``. Each later state is one pair of a word and
a label. Every step's state then follows from its word and its label, so all is counted.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from .._typing import Array
from ..emissions.arithmetic import normalise_rows
from ..sequences.alphabet import FIRST_SYMBOL
from ..sequences.batch import UNLABELLED
from ..training.model import Model
from ..transitions.matrix import Transitions
from .counting import keep_counted
from .labels import Labelled, count_moves
from .model import TaggingModel

# In Witten and Bell's smoothing, each distinct outcome that was seen earns the coarser estimate
# so many counts. Four-fold cross-validation on English, Chinese and ATIS is flat from 2 to 10.
_TRUST_IN_LABELS, _TRUST_IN_WORDS = 4.0, 6.0
_LABEL_PRIOR = 0.01


class WordStates(NamedTuple):
    labels: Array
    words: Array
    """Each state's word, as a position in the alphabet, or -1."""
    counts: Array
    """How many training steps each state has."""
    moves: csr_array
    """As ``count_moves`` returns."""

    def probabilities(self, is_allowed: Array) -> tuple[Array, Array, Array]:
        """Return smoothed starts, moves and ends, given which moves between labels are allowed.

        A move picks a label, then one of its states. Each choice backs off from the state that it
        leaves to that state's label, and the second one further to the states' frequencies.
        """
        labels, moves = np.append(self.labels, len(is_allowed) - 1), self.moves
        members = csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))
        to_label = (moves @ members).toarray()
        # As in Kneser and Ney's method, what follows many states outweighs what often follows one.
        label_moves = members.T @ np.log1p(to_label) + _LABEL_PRIOR * is_allowed
        trust = _TRUST_IN_LABELS * np.count_nonzero(to_label, axis=1, keepdims=True).clip(1)
        next_label = to_label + trust * normalise_rows(label_moves, label_moves)[labels]
        next_label /= next_label.sum(axis=1, keepdims=True)

        damped = csr_array((np.log1p(moves.data), moves.indices, moves.indptr), moves.shape)
        from_label, sizes = (members.T @ damped).toarray(), np.append(self.counts, 1.0)
        trust = _TRUST_IN_WORDS * ((from_label > 0) @ members).clip(1)
        within = from_label + trust[:, labels] * sizes / (sizes @ members)[labels]
        within /= (within @ members)[:, labels]

        trust = _TRUST_IN_WORDS * ((moves > 0) @ members).toarray().clip(1)
        scale, seen = next_label / (to_label + trust), moves.tocoo()
        table = (scale * trust).take(labels, axis=1)
        table *= within[labels]
        table[seen.row, seen.col] += scale[seen.row, labels[seen.col]] * seen.data
        return table[-1, :-1].copy(), table[:-1, :-1].copy(), table[:-1, -1].copy()


def count_word_states(codes: Array, labelled: Labelled, counts: Array, n_own: int) -> WordStates:
    """Give a state to up to ``n_own`` of the commonest pairs in ``(words, labels)`` counts."""
    n_labels = labelled.n_labels
    words, labels = np.nonzero(counts)
    order = np.argsort(counts[words, labels], kind="stable")
    # Each label's rarest word stays behind, so that its shared state is never empty.
    chosen = np.delete(order, np.unique(labels[order], return_index=True)[1])[::-1][:n_own]
    words, labels = words[chosen], labels[chosen]
    table = np.tile(np.arange(n_labels, dtype=np.int16), (FIRST_SYMBOL + len(counts), 1))
    table[FIRST_SYMBOL + words, labels] = n_labels + np.arange(len(chosen))
    is_known = labelled.is_known & (codes >= FIRST_SYMBOL)
    states = np.where(is_known, table[codes, labelled.labels], UNLABELLED)
    own = counts[words, labels]
    shared = counts.sum(axis=0) - np.bincount(labels, own, n_labels)
    return WordStates(
        np.append(np.arange(n_labels), labels),
        np.append(np.full(n_labels, -1), words),
        np.append(np.where(shared > 0, shared, 1.0), own),
        count_moves(states, labelled.data.offsets, labelled.weights, n_labels + len(own)),
    )


def add_word_states(model: TaggingModel, labelled: Labelled, n_own: int) -> TaggingModel:
    """Split the states of a fitted model of symbols, which has one state a label."""
    hmm, backoff, n_labels = model.hmm, model.backoff, labelled.n_labels
    assert backoff is not None
    codes = np.asarray(hmm._encode(labelled.data).values[0])[:, 0]
    states = count_word_states(codes, labelled, backoff["counts"], n_own)
    old, family = hmm._model()
    is_allowed = np.zeros((n_labels + 1, n_labels + 1), bool)
    is_allowed[:-1, :-1], is_allowed[-1, :-1] = old.transmat > 0, old.startprob > 0
    if old.endprob is None:  # one series, whose end was only where the recording stopped
        states.moves.data[states.moves.indices == len(states.labels)] = 0.0
    else:
        is_allowed[:-1, -1] = old.endprob > 0
    start, moves, end = states.probabilities(is_allowed)
    transitions = Transitions(start, moves, None if old.endprob is None else end)

    own = np.arange(n_labels, len(start))
    shared = backoff["counts"].T + hmm.emissions.emission_prior
    shared[states.labels[own], states.words[own]] = 0.0
    emissions = np.zeros((len(start), shared.shape[1]))
    emissions[:n_labels] = shared / shared.sum(axis=1, keepdims=True)
    emissions[own, states.words[own]] = 1.0
    seen, (words, labels) = states.moves.tocoo(), np.nonzero(backoff["counts"])
    table = np.block([[moves, end[:, np.newaxis]], [start, 0.0]])
    emitted = np.where(shared[labels, words] > 0, emissions[labels, words], 1.0)
    log_likelihood = xlogy(seen.data, table[seen.coords]).sum()
    log_likelihood += backoff["counts"][words, labels] @ np.log(emitted)

    hmm.set_params(n_states=len(start), startprob_init=None, transmat_init=None)
    family = family._replace(n_states_=len(start), emissionprob_=emissions)
    # Its statistics would be as large as the model, and partial_fit can do without them.
    keep_counted(hmm, Model(transitions, family), {}, log_likelihood, hmm.n_steps_seen_)
    hmm.n_parameters_ -= len(own) * shared.shape[1]  # these states' emissions are not free
    symbols = np.full(len(start), None)
    symbols[own] = hmm.emissions_.symbols_[states.words[own]]
    return TaggingModel(hmm, states.labels, symbols, backoff | {"state_counts": states.counts})
