"""Fitting an HMM whose states are known, wholly or in part."""

import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._typing import Array, Arrays
from ..emissions.categorical import Categorical
from ..inference.lanes import missing_value
from ..inference.queries import best_paths
from ..inference.runner import Runner
from ..models.diagnostics import Finding, kinds_for_labelled, outliers
from ..models.hmm import HMMEstimator
from ..sequences.alphabet import FIRST_SYMBOL
from ..sequences.batch import UNLABELLED, Batch
from ..sequences.packed import Sequences
from ..training.corpus import Corpus
from .backoff import learn_backoff
from .scores import word_runner

_HELD_OUT = 5  # one label in this many
_FEWEST_LABELS = 25  # with fewer, no difference could be significant
_SIGNIFICANT = 2.0  # standard deviations


class TaggingModel(NamedTuple):
    hmm: HMMEstimator
    backoff: Arrays | None

    def runner(self, data: Sequences, backoff_weight: float, warn: bool = True) -> Runner:
        if self.backoff is None or not backoff_weight:
            return self.hmm._runner(self.hmm._encode(data, warn))
        return word_runner(self.hmm, self.backoff, backoff_weight, data)


@dataclass
class Labelled:
    """Training sequences as they were read, with a state or ``UNLABELLED`` for each step."""

    data: Sequences
    states: Array
    weights: Array
    numbers: Array

    def fit_hmm(
        self, template: HMMEstimator, with_unlabelled: bool = True
    ) -> tuple[HMMEstimator, Batch, list[Finding]]:
        """Return a fitted copy of an HMM, the batch that it was fitted on, and what to report.

        If not ``with_unlabelled``, those steps count as missing.
        """
        hmm = copy.copy(template)
        hmm._fit_encoder([hmm._summarise(self.data, self.weights)], continuing=False)
        batch = hmm._encode_training(self.data, self.weights, self.numbers)
        batch.states, is_known = self.states, (self.states != UNLABELLED)[:, np.newaxis]
        if not with_unlabelled:
            batch.values = tuple(np.where(is_known, x, missing_value(x)) for x in batch.values)
        kinds = kinds_for_labelled(hmm._is_symbolic)
        findings = [found for found in hmm._train(Corpus(batch), False) if found.kind in kinds]
        return hmm, batch, outliers(batch) + findings

    def fit(
        self, template: HMMEstimator, with_unlabelled: bool
    ) -> tuple[TaggingModel, list[Finding]]:
        """Fit a copy of an HMM and, if its states emit symbols, their back-off."""
        hmm, batch, findings = self.fit_hmm(template, with_unlabelled)
        if type(emission := hmm._emission()) is not Categorical:
            return TaggingModel(hmm, None), findings
        counts = np.zeros((FIRST_SYMBOL + len(emission.symbols_), hmm.n_states + 1))
        codes = np.asarray(batch.values[0])[:, 0]
        # Unlabelled steps fall in the spare last column.
        np.add.at(counts, (codes, self.states), np.repeat(self.weights, self.data.lengths))
        backoff = learn_backoff(emission.symbols_.tolist(), counts[FIRST_SYMBOL:, :-1])
        return TaggingModel(hmm, backoff), findings

    def unlabelled_steps_harm(self, template: HMMEstimator, backoff_weight: float) -> bool:
        """Tell whether EM tags held-out labels significantly worse than the labels alone do.

        Where the model is far from the truth, as it is for text, the likelihood of unlabelled
        steps pulls the states away from what the labels mean.
        """
        labelled = np.flatnonzero(self.states != UNLABELLED)
        if len(labelled) < _FEWEST_LABELS or len(labelled) == len(self.states):
            return False
        hidden = np.random.default_rng(0).permutation(labelled)[::_HELD_OUT]
        trial = replace(self, states=self.states.copy())
        trial.states[hidden] = UNLABELLED
        is_right = []
        for with_unlabelled in (True, False):
            runner = trial.fit(template, with_unlabelled)[0].runner(
                self.data, backoff_weight, False
            )
            is_right.append(best_paths(runner)[1][hidden] == self.states[hidden])
        won, lost = (is_right[0] > is_right[1]).sum(), (is_right[0] < is_right[1]).sum()
        return bool(lost - won > _SIGNIFICANT * np.sqrt(won + lost))
