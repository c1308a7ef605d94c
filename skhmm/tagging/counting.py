"""Training where every state is known, so that no recursion over pairs of states is needed."""

from functools import cached_property

import numpy as np
from scipy.special import xlogy

from .._typing import Array, Arrays
from ..emissions.categorical import Categorical
from ..models import learning
from ..models.diagnostics import Finding
from ..models.hmm import HMMEstimator
from ..models.moves import transition_learner
from ..sequences.alphabet import FIRST_SYMBOL
from ..sequences.batch import UNLABELLED, Batch
from ..training.corpus import Corpus
from ..training.em import Fit
from ..training.model import Model
from ..transitions.matrix import Transitions
from .labels import count_moves

_LONGEST_PIECE = 128  # the engine takes no shorter piece of a long sequence
_FEWEST_SORTED = 16  # states; with a few, sorting the steps takes longer than the recursions


def train_known(hmm: HMMEstimator, batch: Batch) -> list[Finding]:
    """Fit an HMM to a batch with known states: by counting if it can, and otherwise by EM."""
    assert batch.states is not None
    emission = hmm._emission()
    is_table = type(emission) is Categorical and not hmm.emissions_init
    has_plain_moves = not (emission._emits_on_arcs or hmm.transition_covariates or hmm.durations)
    is_worthwhile = is_table or hmm.n_states >= _FEWEST_SORTED
    if batch.states.min() == UNLABELLED or not (has_plain_moves and is_worthwhile):
        return hmm._train(Corpus(batch), False)
    corpus = _KnownStates(batch, hmm.n_states)
    if not is_table:
        return hmm._train(corpus, False)
    trainer, family = learning._set_up(hmm, continuing=False)
    assert isinstance(family, Categorical)
    counts = corpus.counts | {"emitted": count_symbols(batch, len(family.symbols_), hmm.n_states)}
    start = trainer.transitions.start(corpus.n_steps / corpus.n_sequences, 0.0)
    first = Model(start, family._with_typical_values())
    if corpus.log_probability(start) == -np.inf:
        raise corpus.explain_impossible(first)
    model, statistics = trainer.maximise(first, counts)
    emitted = xlogy(counts["emitted"][FIRST_SYMBOL:].T, model.emission._values()["emissionprob"])
    objective = corpus.log_probability(model.transitions) + emitted.sum() + trainer.log_prior(model)
    keep_counted(hmm, model, statistics, objective, corpus.n_steps)
    return []


def keep_counted(
    hmm: HMMEstimator, model: Model, statistics: Arrays, objective: float, n_steps: float
) -> None:
    """Set an HMM's fitted attributes, as after one pass that has converged."""
    fit = Fit(model, statistics, [objective], converged=True)
    learning._keep(hmm, fit, transition_learner(hmm), 1, n_steps)
    hmm._n_assumed_steps_, hmm._last_state_, hmm.start_scores_ = 0.0, None, hmm.history_


def count_symbols(batch: Batch, n_symbols: int, n_states: int) -> Array:
    """Count how often each known state has each code: ``(codes, states)``."""
    assert batch.states is not None
    places = np.asarray(batch.values[0])[:, 0] * np.int64(n_states) + batch.states.clip(0)
    weights = np.repeat(batch.weights, batch.lengths) * (batch.states != UNLABELLED)
    return np.bincount(places, weights, (FIRST_SYMBOL + n_symbols) * n_states).reshape(-1, n_states)


class _KnownStates(Corpus):
    """Its moves are counted once. Passes serve the emissions, which may need several.

    They run on the steps sorted by state, through a chain that never changes its state.
    """

    def __init__(self, batch: Batch, n_states: int) -> None:
        super().__init__(batch)
        assert batch.states is not None
        self._steps, self._states = batch, batch.states
        table = count_moves(batch.states, batch.offsets, batch.weights, n_states).toarray()
        parts = table[-1, :-1], table[:-1, :-1], table[:-1, -1]
        self.counts = dict(zip(("starts", "moves", "ends"), map(np.array, parts), strict=True))

    def log_probability(self, transitions: Transitions) -> float:
        pairs = zip(self.counts.values(), transitions.values().values(), strict=False)
        return float(sum(xlogy(counts, probabilities).sum() for counts, probabilities in pairs))

    @cached_property
    def _by_state(self) -> Batch:
        batch = self._steps
        order = np.argsort(self._states.astype(np.int16), kind="stable")
        states, weights = self._states[order], np.repeat(batch.weights, batch.lengths)[order]
        is_first = (np.diff(states, prepend=-1) != 0) | (np.diff(weights, prepend=0) != 0)
        is_first[::_LONGEST_PIECE] = True
        values = tuple(part[order] for part in batch.values)
        offsets = np.append(np.flatnonzero(is_first), len(order))
        return Batch(values, offsets, weights[is_first], states)

    def expect(
        self, model: Model, best_only: bool, n_jobs: int | None, log_entry: Array | None = None
    ) -> tuple[float, Arrays]:
        n_states = model.transitions.n_states
        staying = Model(Transitions(np.ones(n_states), np.eye(n_states)), model.emission)
        totals, statistics = staying.expect(self._by_state, False, n_jobs)
        total = totals @ self._by_state.weights + self.log_probability(model.transitions)
        return float(total), statistics | self.counts
