"""Emission scores from a classifier, in place of an HMM's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csc_array
from sklearn.utils import _safe_indexing

from .._typing import Array, Data
from ..emissions.arithmetic import normalise_rows
from ..inference.runner import Runner, Scorer
from ..models.hmm import HMMEstimator
from ..sequences.alphabet import find_places
from ..sequences.batch import Batch
from ..sequences.numbers import find_missing
from ..sequences.packed import Sequences
from ..sequences.steps import plain_values, step_table

LEAST_POSTERIOR = 1e-6
"""Trees give exact zeros, and one wrong zero must not make a whole sequence impossible."""
_SIGNIFICANT = 3.0  # standard deviations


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


def implied_priors(posteriors: Array, labels: Array, weights: Array) -> Array:
    """Estimate the priors that a classifier was trained under, from its training posteriors.

    Posteriors average to their priors: ``prior[j] = sum_k prior[k] E[p(j | x) | label k]``. The
    labels' frequencies are kept unless they clearly fail that equation. If so, it is solved.
    """
    is_used = (weights > 0) & ~np.isnan(posteriors[:, 0])
    if not is_used.all():
        posteriors, labels, weights = posteriors[is_used], labels[is_used], weights[is_used]
    n_steps, n_labels = posteriors.shape
    counts = np.bincount(labels, weights, n_labels)
    frequencies = counts / (counts.sum() or 1.0)
    errors = posteriors.copy()
    errors[np.arange(n_steps), labels] -= 1
    if ((weights @ errors) ** 2 <= _SIGNIFICANT**2 * (weights @ errors**2 + 1)).all():
        return frequencies
    by_label = csc_array((weights, labels, np.arange(n_steps + 1)), (n_labels, n_steps))
    # One more step, which says nothing, settles the labels that are never confused.
    confusion = by_label @ posteriors + np.outer(frequencies, frequencies)
    confusion = normalise_rows(confusion, np.tile(frequencies, (n_labels, 1)))
    return np.linalg.solve(np.eye(n_labels) - confusion.T + 1, np.ones(n_labels)) * (counts > 0)


def hybrid_runner(
    hmm: HMMEstimator, posteriors: Array, priors: Array, state_labels: Array, offsets: Array
) -> Runner:
    """By Bayes' rule, a posterior over its prior is the likelihood, up to a factor a step."""
    ratios = np.maximum(posteriors, LEAST_POSTERIOR) / np.where(priors > 0, priors, 1.0)

    def copy_logs(observed: Sequence[Array], out: Array) -> None:
        np.copyto(out, np.where(observed[0] == observed[0], observed[0], 0.0))

    scorer, batch = (
        Scorer(len(state_labels), copy_logs),
        Batch((np.log(ratios).take(state_labels, axis=1),), offsets),
    )
    return hmm._transitions().runner(scorer, batch, hmm.n_jobs)
