"""A fitted HMM whose states stand for labels, and how it tags."""

from typing import NamedTuple

import numpy as np

from .._typing import Array, Arrays
from ..emissions.arithmetic import normalise_rows
from ..emissions.categorical import Categorical, table_scorer
from ..inference import queries
from ..inference.runner import Runner
from ..models.hmm import HMMEstimator
from ..sequences.alphabet import FIRST_SYMBOL, Encoder, find_places, find_symbols, symbol_array
from ..sequences.batch import Batch
from ..sequences.packed import Sequences
from .backoff import find_clues, guess_tags
from .lattice import Lattice


class TaggingModel(NamedTuple):
    hmm: HMMEstimator
    labels: Array
    """The number of each state's label."""
    symbols: Array
    """The word that each state emits, or None. If any has one, the first states are the labels'."""
    backoff: Arrays | None = None

    def state_frequencies(self, label_frequencies: Array) -> Array:
        """Share out each label's frequency among its states, as training did."""
        if len(self.labels) == len(label_frequencies):
            return label_frequencies
        counts = self._state_counts()
        return counts * (label_frequencies / np.bincount(self.labels, counts))[self.labels]

    def _state_counts(self) -> Array:
        if self.backoff is not None and "state_counts" in self.backoff:
            return self.backoff["state_counts"]
        return self.hmm.statistics_["moves"].sum(axis=0) + self.hmm.statistics_["starts"] + 1e-12

    def decode(
        self, data: Sequences, method: str, backoff_weight: float, warn: bool = True
    ) -> list[Array]:
        """Return each sequence's log score, and the best path of labels or their posteriors."""
        hmm, is_series = self.hmm, data.form == "series"
        if self.backoff is not None and "state_counts" in self.backoff:
            return self._lattice(data, self.backoff, backoff_weight).decode(method)
        if self.backoff is None or not backoff_weight:
            runner = hmm._runner(hmm._encode(data, warn))
        else:
            runner = self._word_runner(data, self.backoff, backoff_weight)
        return decode(runner, self.labels, method, is_series)

    def _read_words(self, data: Sequences, is_guessed: bool) -> tuple[Array, Array, Array]:
        """Return the distinct words, their places in the alphabet, and each step's code."""
        family = self.hmm._emission()
        assert isinstance(family, Categorical)
        words = symbol_array(find_symbols(data))
        # For its refusals. Only strings have clues, so it may warn of other unknown symbols.
        has_clues = is_guessed and 2 * list(map(type, words)).count(str) >= len(words)
        if data.is_text or family._refuses_unknown or not has_clues:
            self.hmm._encode(data, warn=not has_clues)
        codes = Encoder(words, data.is_text)(np.asarray(data.values))
        return words, find_places(words, family._symbols()), codes

    def _word_runner(self, data: Sequences, backoff: Arrays, weight: float) -> Runner:
        """Score each distinct word as if ``weight`` more counts of it had gone to guessed tags."""
        hmm, labels = self.hmm, self.labels
        transitions, family = hmm._model()
        assert isinstance(family, Categorical)
        words, known, codes = self._read_words(data, is_guessed=True)
        emissions = family.emissionprob_
        prior = np.broadcast_to(family._pseudo_counts()["emissionprob"], emissions.shape)
        counts = hmm.statistics_["emitted"].sum(axis=0) + prior.sum(axis=1)
        guesses = guess_tags(backoff, find_clues(words.tolist()), known)
        guesses = weight * guesses / np.maximum(np.bincount(labels, counts), 1e-12)
        scores = emissions.T[known] * (known >= 0)[:, np.newaxis] + guesses[:, labels]
        table = np.ones((FIRST_SYMBOL + len(words), len(emissions)))
        table[FIRST_SYMBOL:] = normalise_rows(scores, table[FIRST_SYMBOL:])
        batch = Batch((codes,), data.offsets)
        return transitions.runner(table_scorer(table), batch, hmm.n_jobs)

    def _lattice(self, data: Sequences, backoff: Arrays, weight: float) -> Lattice:
        """The same scores, for a model in which words have states of their own."""
        family, counts, n_labels = self.hmm.emissions_, self._state_counts(), self.labels.max() + 1
        words, known, codes = self._read_words(data, is_guessed=weight > 0)
        emitted = np.asarray(family.emissionprob_)[:n_labels, known].T
        emitted[known < 0] = 0.0 if weight else family._unknown_prob()
        guesses = guess_tags(backoff, find_clues(words.tolist()), known)
        emitted += weight * guesses / counts[:n_labels]
        transitions = self.hmm._transitions()
        start, moves, end = transitions.startprob, transitions.transmat, transitions.endprob
        end = np.ones(len(start)) if end is None or data.form == "series" else end
        owners = find_places(self.symbols, words)
        return Lattice.of(
            (start, moves, end), self.labels, counts, owners, emitted, codes[:, 0], data.offsets
        )


def decode(runner: Runner, state_labels: Array, method: str, is_series: bool) -> list[Array]:
    """Return each sequence's log score, and the best path of labels or their posteriors."""
    runner = runner.without_end() if is_series else runner
    if method == "viterbi":
        totals, states = queries.best_paths(runner)
        return [totals, state_labels[states]]
    totals, posteriors = queries.smoothed(runner)
    if np.array_equal(state_labels, np.arange(len(state_labels))):
        return [totals, posteriors]
    return [totals, posteriors @ np.eye(state_labels.max() + 1)[state_labels]]
