"""Starts and ends that may only be where a longer recording was cut."""

import numpy as np
from scipy.special import expit, gammaln

from .._typing import Array
from ..sequences.batch import UNLABELLED
from .labels import Labelled
from .model import TaggingModel


def start_anywhere(model: TaggingModel, frequencies: Array) -> None:
    """Start as at any step: one series' start says nothing of where the next will begin."""
    hmm = model.hmm
    if hmm.transition_prior and "startprob" not in hmm.fixed:
        possible = model.state_frequencies(frequencies) * (hmm.startprob_ > 0)
        hmm.startprob_ = possible / possible.sum()


def allow_for_arbitrary_cuts(model: TaggingModel, labelled: Labelled, frequencies: Array) -> None:
    """Average the learned starts and ends with those of sequences that are cut anywhere.

    Counts alone would force every sequence to begin and end as a few long recordings happened to.
    """
    hmm, data, anywhere = model.hmm, labelled.data, model.state_frequencies(frequencies)
    is_filled = data.lengths > 0
    weights = labelled.weights[is_filled]
    firsts = labelled.labels[data.offsets[:-1][is_filled]]
    lasts = labelled.labels[data.offsets[1:][is_filled] - 1]

    chance = _chance_of_arbitrary(firsts, weights, frequencies)
    hmm.startprob_ = chance * anywhere + (1 - chance) * hmm.startprob_

    chance, learned = _chance_of_arbitrary(lasts, weights, frequencies), hmm.endprob_
    hmm.endprob_ = ends = chance * (anywhere @ learned) + (1 - chance) * learned
    hmm.transmat_ = hmm.transmat_ * ((1 - ends) / hmm.transmat_.sum(axis=1))[:, np.newaxis]


def _chance_of_arbitrary(labels: Array, weights: Array, frequencies: Array) -> float:
    """The posterior probability, from even odds, that some steps' labels are like any others.

    The alternative is a distribution of their own, from a Dirichlet prior of total weight 1.
    """
    counts = np.bincount(labels.clip(0), weights * (labels != UNLABELLED), len(frequencies))
    as_any = counts @ np.log(frequencies)
    as_own = np.sum(gammaln(frequencies + counts) - gammaln(frequencies)) - gammaln(
        1 + counts.sum()
    )
    return float(expit(as_any - as_own))
