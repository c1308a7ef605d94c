"""Fitting an HMM whose labels are known, wholly or in part."""

import copy
from dataclasses import replace

import numpy as np

from .._checks import make_generator
from .._typing import Array
from ..emissions.categorical import Categorical
from ..inference.lanes import missing_value
from ..models.diagnostics import Finding, kinds_for_labelled, outliers
from ..models.hmm import HMMEstimator
from ..models.learning import transition_learner
from ..sequences.alphabet import FIRST_SYMBOL
from ..sequences.batch import UNLABELLED, Batch
from ..training.corpus import Corpus
from .backoff import find_clues, learn_backoff
from .counting import count_symbols, train_known
from .labels import Labelled, count_moves
from .model import TaggingModel


def with_states(hmm: HMMEstimator, n_states: int) -> HMMEstimator:
    """Copy an unfitted HMM, with another number of states."""
    hmm = copy.copy(hmm)
    hmm.n_states = n_states
    return hmm


def encode(template: HMMEstimator, labelled: Labelled) -> tuple[HMMEstimator, Batch]:
    """Return a copy of an HMM with its encoder fitted, and the labelled steps as it takes them."""
    hmm, data = copy.copy(template), labelled.data
    hmm._fit_encoder([hmm._summarise(data, labelled.weights)], continuing=False)
    batch = hmm._encode_training(data, labelled.weights, labelled.numbers)
    batch.states = labelled.labels
    return hmm, batch


def fit_hmm(
    template: HMMEstimator, labelled: Labelled, with_unlabelled: bool = True
) -> tuple[TaggingModel, Batch, list[Finding]]:
    """Return a fitted copy of an HMM, the batch that it was fitted on, and what to report.

    The labels share its states equally. If not ``with_unlabelled``, those steps count as missing.
    """
    hmm, batch = encode(template, labelled)
    if not with_unlabelled:
        is_known = labelled.is_known[:, np.newaxis]
        batch.values = tuple(np.where(is_known, x, missing_value(x)) for x in batch.values)
    n_each = hmm.n_states // labelled.n_labels
    state_labels = np.repeat(np.arange(labelled.n_labels), n_each)
    if n_each == 1:
        findings = train_known(hmm, batch)
    else:
        corpus = Corpus(replace(batch, state_labels=state_labels))
        fits = [_train_hidden(hmm, batch, corpus, s) for s in _guess_states(hmm, batch, n_each)]
        hmm, findings = max(fits, key=lambda fit: fit[0].history_[-1])
    kinds = kinds_for_labelled(hmm._is_symbolic)
    findings = outliers(batch) + [found for found in findings if found.kind in kinds]
    return TaggingModel(hmm, state_labels, np.full(hmm.n_states, None)), batch, findings


def fit_model(
    template: HMMEstimator, labelled: Labelled, with_unlabelled: bool = True
) -> tuple[TaggingModel, list[Finding]]:
    """Fit a copy of an HMM and, if its states emit symbols, their back-off."""
    model, batch, findings = fit_hmm(template, labelled, with_unlabelled)
    if type(emission := model.hmm._emission()) is not Categorical or template._covariates():
        return model, findings
    counts = count_symbols(batch, len(emission.symbols_), labelled.n_labels)[FIRST_SYMBOL:]
    backoff = learn_backoff(find_clues(emission.symbols_.tolist()), counts)
    return model._replace(backoff=backoff), findings


def _train_hidden(
    template: HMMEstimator, batch: Batch, corpus: Corpus, states: Array
) -> tuple[HMMEstimator, list[Finding]]:
    """Start from a guess at each step's state, and let EM move it within the step's label."""
    hmm = copy.copy(template)
    hmm.max_iter = 1
    train_known(hmm, replace(batch, states=states))
    hmm.max_iter = template.max_iter
    return hmm, hmm._train(corpus, continuing=True)


def _guess_states(hmm: HMMEstimator, batch: Batch, n_each: int) -> list[Array]:
    """Take a label's states as the phases of each run of it, or as kinds of its steps."""
    labels, emission = batch.states, hmm._emission()
    assert labels is not None
    latest = np.maximum.accumulate(np.arange(len(labels)) * (labels != UNLABELLED))
    is_first = np.diff(labels[latest], prepend=UNLABELLED - 1) != 0  # a gap doesn't end a run
    is_first[batch.offsets[:-1][batch.lengths > 0]] = True
    firsts, runs = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    lengths, places = np.diff(firsts, append=len(labels)), np.arange(len(labels)) - firsts[runs]
    phases = np.minimum(places, places * n_each // lengths[runs])

    kinds, weights = np.zeros_like(phases), np.repeat(batch.weights, batch.lengths)
    rng = make_generator(0 if hmm.random_state is None else hmm.random_state)
    guess, _ = emission._guesses()[0]
    for label in np.unique(labels[labels != UNLABELLED]):
        steps = np.flatnonzero(labels == label)
        values = tuple(part[steps] for part in batch.values)
        shares = guess(emission._sample(values, weights[steps], ~is_first[steps]), n_each, rng)
        kinds[steps] = (shares.cumsum(axis=1) > rng.random((len(steps), 1))).argmax(axis=1)

    guesses = [np.where(labels == UNLABELLED, labels, labels * n_each + k) for k in (phases, kinds)]
    topology = transition_learner(hmm).topology
    seen = count_moves(guesses[1], batch.offsets, batch.weights, hmm.n_states).toarray() > 0
    is_allowed = (seen[:-1, :-1] <= topology.moves).all() and (
        seen[-1, :-1] <= topology.starts
    ).all()
    return guesses if is_allowed else guesses[:1]
