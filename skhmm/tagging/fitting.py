"""Fitting an HMM whose states are known, wholly or in part."""

import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._typing import Array, Arrays
from ..emissions.held import FREE, hold
from ..inference.queries import best_paths
from ..inference.runner import Runner
from ..models.multinomial import MultinomialHMMEstimator
from ..sequences.alphabet import FIRST_SYMBOL, MISSING
from ..sequences.packed import Sequences
from ..training.corpus import LocalCorpus, make_runner
from .backoff import learn_backoff
from .scores import word_scores

_HELD_OUT = 5  # one label in this many
_FEWEST_LABELS = 25  # with fewer, no difference could be significant
_SIGNIFICANT = 2.0  # standard deviations


class Fit(NamedTuple):
    hmm: Any
    backoff: Arrays | None

    def runner(self, data: Sequences, backoff_weight: float, warn: bool = True) -> Runner:
        if self.backoff is None or not backoff_weight:
            return self.hmm._runner(self.hmm._encode(data, warn))
        family, encoded = word_scores(self.hmm, self.backoff, backoff_weight, data)
        return make_runner(family, self.hmm._chain_params(), encoded, self.hmm.n_jobs)


@dataclass
class Labelled:
    """Training sequences as they were read, with a state or ``FREE`` for each step."""

    data: Sequences
    states: Array
    weights: Array
    numbers: Array

    def fit_hmm(self, template: Any, with_unlabelled: bool = True) -> tuple[Any, Array]:
        """Return a fitted copy of an HMM, and the encoded steps that it was fitted on.

        If not ``with_unlabelled``, those steps count as missing.
        """
        hmm, data = copy.copy(template), self.data
        hmm._adopt([hmm._survey(data, self.weights)], continuing=False)
        values = np.asarray(hmm._encode(data).values)
        if not with_unlabelled:
            values = values.copy()
            values[self.states == FREE] = MISSING if hmm._is_symbolic else np.nan
        held = hold(data.with_values(values), self.states)
        hmm._train(LocalCorpus(held, self.weights, self.numbers, is_held=True), continuing=False)
        return hmm, values

    def fit(self, template: Any, with_unlabelled: bool) -> Fit:
        """Fit a copy of an HMM and, if its states emit symbols, their back-off."""
        hmm, values = self.fit_hmm(template, with_unlabelled)
        if not isinstance(hmm, MultinomialHMMEstimator):
            return Fit(hmm, None)
        counts = np.zeros((FIRST_SYMBOL + len(hmm.symbols_), hmm.n_states + 1))
        # FREE falls in the spare last column.
        np.add.at(counts, (values[:, 0], self.states), np.repeat(self.weights, self.data.lengths))
        return Fit(hmm, learn_backoff(hmm.symbols_.tolist(), counts[FIRST_SYMBOL:, :-1]))

    def unlabelled_steps_harm(self, template: Any, backoff_weight: float) -> bool:
        """Tell whether EM tags held-out labels significantly worse than the labels alone do.

        Where the model is far from the truth, as it is for text, the likelihood of unlabelled
        steps pulls the states away from what the labels mean.
        """
        labelled = np.flatnonzero(self.states != FREE)
        if len(labelled) < _FEWEST_LABELS or len(labelled) == len(self.states):
            return False
        hidden = np.random.default_rng(0).permutation(labelled)[::_HELD_OUT]
        trial = replace(self, states=self.states.copy())
        trial.states[hidden] = FREE
        is_right = []
        for with_unlabelled in (True, False):
            runner = trial.fit(template, with_unlabelled).runner(self.data, backoff_weight, False)
            is_right.append(best_paths(runner)[1][hidden] == self.states[hidden])
        won, lost = (is_right[0] > is_right[1]).sum(), (is_right[0] < is_right[1]).sum()
        return bool(lost - won > _SIGNIFICANT * np.sqrt(won + lost))
