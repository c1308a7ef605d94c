"""Emission scores that the tagger computes itself, in place of its HMM's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csc_array
from sklearn.utils import _safe_indexing

from .._typing import Array, Arrays, Data
from ..emissions.arithmetic import normalise_rows
from ..emissions.categorical import Categorical, table_scorer
from ..inference.runner import Runner, Scorer
from ..models.hmm import HMMEstimator
from ..sequences.alphabet import FIRST_SYMBOL, Encoder, find_places, find_symbols, symbol_array
from ..sequences.batch import Batch
from ..sequences.numbers import find_missing
from ..sequences.packed import Sequences
from ..sequences.steps import plain_values, step_table
from .backoff import guess_tags

LEAST_POSTERIOR = 1e-6
"""Trees give exact zeros, and one wrong zero must not make a whole sequence impossible."""
_SIGNIFICANT = 3.0  # standard deviations


def word_runner(hmm: HMMEstimator, backoff: Arrays, weight: float, data: Sequences) -> Runner:
    """Score each distinct word as if ``weight`` more counts of it had gone to its guessed tags."""
    transitions, family = hmm._model()
    assert isinstance(family, Categorical)
    words = symbol_array(find_symbols(data))
    # For its refusals. Only strings have clues, so it may warn of other unknown symbols.
    has_clues = 2 * list(map(type, words)).count(str) >= len(words)
    if data.is_text or family._refuses_unknown or not has_clues:
        hmm._encode(data, warn=not has_clues)
    codes = Encoder(words, data.is_text)(np.asarray(data.values))
    known = find_places(words, family._symbols())
    emissions = family.emissionprob_
    tag_counts = hmm.statistics_["emitted"].sum(axis=0) + family.emission_prior * emissions.shape[1]
    guesses = guess_tags(backoff, words.tolist(), known)
    scores = (emissions.T[known] * (known >= 0)[:, np.newaxis]).reshape(guesses.shape)
    scores += weight * guesses / np.maximum(tag_counts, 1e-12)
    table = np.ones((FIRST_SYMBOL + len(words), len(emissions)))
    table[FIRST_SYMBOL:] = normalise_rows(scores, table[FIRST_SYMBOL:])
    return Runner.of(
        transitions.chain(), table_scorer(table), Batch((codes,), data.offsets), hmm.n_jobs
    )


def observed_steps(data: Sequences) -> Array:
    """Return a mask of the steps that are not wholly missing."""
    return np.count_nonzero(find_missing(plain_values(data)), axis=1) < data.n_channels


def take_steps(X: Data, data: Sequences, is_chosen: Array) -> Any:
    """Return some steps as a table for a classifier."""
    table = step_table(X, data)
    return table if is_chosen.all() else _safe_indexing(table, np.flatnonzero(is_chosen))


def classifier_posteriors(classifier: Any, classes: Array, X: Data, data: Sequences) -> Array:
    """Return ``(steps, classes)`` posteriors, with NaN for missing steps."""
    is_observed = observed_steps(data)
    posteriors = np.full((len(is_observed), len(classes)), np.nan)
    if is_observed.any():
        columns = find_places(classifier.classes_, classes)
        posteriors[is_observed] = 0.0
        posteriors[np.ix_(is_observed, columns)] = classifier.predict_proba(
            take_steps(X, data, is_observed)
        )
    return posteriors


def implied_priors(posteriors: Array, states: Array, weights: Array) -> Array:
    """Estimate the priors that a classifier was trained under, from its training posteriors.

    Posteriors average to their priors: ``prior[j] = sum_k prior[k] E[p(j | x) | label k]``. The
    labels' frequencies are kept unless they clearly fail that equation. If so, it is solved.
    """
    is_used = (weights > 0) & ~np.isnan(posteriors[:, 0])
    if not is_used.all():
        posteriors, states, weights = posteriors[is_used], states[is_used], weights[is_used]
    n_steps, n_labels = posteriors.shape
    counts = np.bincount(states, weights, n_labels)
    frequencies = counts / (counts.sum() or 1.0)
    errors = posteriors.copy()
    errors[np.arange(n_steps), states] -= 1
    if ((weights @ errors) ** 2 <= _SIGNIFICANT**2 * (weights @ errors**2 + 1)).all():
        return frequencies
    by_label = csc_array((weights, states, np.arange(n_steps + 1)), (n_labels, n_steps))
    # One more step, which says nothing, settles the labels that are never confused.
    confusion = by_label @ posteriors + np.outer(frequencies, frequencies)
    confusion = normalise_rows(confusion, np.tile(frequencies, (n_labels, 1)))
    return np.linalg.solve(np.eye(n_labels) - confusion.T + 1, np.ones(n_labels)) * (counts > 0)


def hybrid_runner(hmm: HMMEstimator, posteriors: Array, priors: Array, offsets: Array) -> Runner:
    """By Bayes' rule, a posterior over its prior is the likelihood, up to a factor a step."""
    ratios = np.maximum(posteriors, LEAST_POSTERIOR) / np.where(priors > 0, priors, 1.0)

    def copy_logs(observed: Sequence[Array], out: Array) -> None:
        np.copyto(out, np.where(observed[0] == observed[0], observed[0], 0.0))

    scorer, batch = Scorer(len(priors), copy_logs), Batch((np.log(ratios),), offsets)
    return Runner.of(hmm._transitions().chain(), scorer, batch, hmm.n_jobs)
