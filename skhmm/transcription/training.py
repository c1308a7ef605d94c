"""The stages of a transcriber's fit: find the words, choose the settings, then fit the models."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from .._typing import Array
from ..emissions import Categorical, Emission, Gaussian, GaussianMixture
from ..emissions.arithmetic import log_of
from ..models.hmm import HMMEstimator
from ..preprocessing.deltas import append_deltas
from ..sequences.packed import Sequences
from .alignment import Segments, Transcribed
from .decoding import Balance
from .flat_start import start_flat
from .grammar import learn_bigram
from .networks import fewest_steps
from .search import COSTS, GRAMMAR_WEIGHTS, Trial, hold_out, in_strings
from .words import WordModels, first_shapes, fit_words, most_components, named_shape, suited_shapes

ROUGH_TOLERANCE = 0.01  # nats a step
_ROUNDS = 2
_MOST_FULL_COLUMNS = 48
_LEAST_SCALE, _SCALES_A_WORD = 0.8, 40  # as for the classifier's derivatives


class Candidate(NamedTuple):
    """An HMM with a fitted encoder, of which each word gets a copy, and the data as it reads it."""

    template: HMMEstimator
    data: Transcribed
    delta_scale: float | None = None

    def with_family(self, family: Emission) -> "Candidate":
        template = copy.copy(self.template)
        template.emissions = family
        template._set_emission(family._continuing(self.template._emission()))
        return self._replace(template=template)

    def with_deltas(self, scale: float, rng: np.random.Generator) -> "Candidate":
        """Append the channels' derivatives."""
        data = self.data
        if data.is_isolated:  # at its ends, a word's derivatives depend on its neighbours
            order = rng.permutation(len(data.batch))
            shuffled = data.take(order)
            values = _with_deltas(in_strings(shuffled), scale).batch.values
            values = replace(shuffled.batch, values=values).take(order.argsort()).values
            data = replace(data, batch=replace(data.batch, values=values))
        else:
            data = _with_deltas(data, scale)
        template, steps = clone(self.template), Sequences(data.batch.values[0], data.batch.offsets)
        template._fit_encoder([template._summarise(steps, data.batch.weights)], continuing=False)
        return Candidate(template, data, scale)


def _with_deltas(data: Transcribed, scale: float | None) -> Transcribed:
    if scale is None:
        return data
    steps = append_deltas(Sequences(data.batch.values[0], data.batch.offsets), 1, scale)
    return replace(data, batch=replace(data.batch, values=(steps.values,)))


class Training:
    """Fits word models to recordings. Unless the user named the model, it is chosen here."""

    shapes: list[Array]
    """The moves that are allowed within each word."""
    segments: Segments

    def __init__(self, start: Candidate, n_words: int, is_named: bool) -> None:
        self.n_words, self.is_named = n_words, is_named
        self.family = None if is_named else type(start.template._emission())
        self.best = start.with_family(Gaussian(reg_covar=0.1)) if self.family is Gaussian else start

    def _fit(self, candidate: Candidate, segments: Segments, roughly: bool = True) -> WordModels:
        template = copy.copy(candidate.template)
        if roughly:
            template.n_init, template.tol = 1, max(template.tol, ROUGH_TOLERANCE)
        return fit_words(template, self.shapes, candidate.data, segments, not self.is_named)

    def _realign(self) -> None:
        data, segments = self.best.data, self.segments
        if not np.array_equal(segments.lengths, data.batch.lengths):  # or there is no cut to move
            lexicon = self._fit(self.best, segments).lexicon
            self.segments = data.trim(data.align(lexicon), lexicon, fewest_steps(self.shapes))

    def find_words(self, pauses: bool | str) -> None:
        """Cut the recordings into segments, and settle each word's number of states."""
        template, data, _ = self.best
        if self.is_named:
            self.shapes, used = [named_shape(template)] * self.n_words, np.arange(len(data.batch))
            shortest = fewest_steps(self.shapes)
        else:
            self.shapes, used = first_shapes(data, self.n_words)
            shortest = np.ones(self.n_words)  # as the shapes are about to follow the segments
        part = data.take(used)
        part.check_room(self.shapes)
        lexicon = start_flat(part, template._emission(), self.shapes, pauses)
        found = part.trim(part.align(lexicon), lexicon, shortest)
        shifts = data.batch.offsets[used] - part.batch.offsets[:-1]
        self.segments = found._replace(starts=found.starts + shifts[found.owners(part.batch)])
        for _ in range(_ROUNDS):
            if not self.is_named:
                self.shapes = suited_shapes(data, self.segments, self.n_words)
                data.check_room(self.shapes)
            self._realign()

    def _rivals(self, rng: np.random.Generator) -> Iterator[Candidate]:
        """Yield the models to try after the first. The later ones build on the best so far."""
        first = self.best
        if self.family is Categorical:
            yield first.with_family(Categorical(emission_prior=0.02))
        if self.family is not Gaussian:
            return
        yield first.with_family(Gaussian(reg_covar=0.001))  # for levels that lie close together
        _, lengths, words = self.segments.where(self.segments.models < self.n_words)
        moving = first.with_deltas(
            max(float(np.median(lengths)) / _SCALES_A_WORD, _LEAST_SCALE), rng
        )
        yield moving
        # A richer family is tried only if a typical word's states have steps enough to learn it.
        sizes = np.array(list(map(len, self.shapes)))
        n_steps = np.median(np.bincount(words, lengths)[words] / sizes[words])
        if most_components(n_steps, 0, "diag") > 1:
            yield moving.with_family(GaussianMixture(8, reg_covar=0.05))
            if self.best.delta_scale is None:
                yield first.with_family(GaussianMixture(8, reg_covar=0.05))
        n_columns = self.best.template._emission().n_columns_
        if 1 < n_columns <= min(n_steps, _MOST_FULL_COLUMNS):
            yield self.best.with_family(Gaussian("full", reg_covar=0.05))
            if most_components(n_steps, n_columns, "full") > 1:
                mixture = GaussianMixture(4, covariance_type="full", reg_covar=0.05)
                yield self.best.with_family(mixture)

    def choose(
        self,
        log_bigram: Array | None,
        grammar_weight: float | None,
        penalty: float | None,
        rng: np.random.Generator,
    ) -> Balance:
        """Settle the model, and return the balance. Whatever is None is learned."""
        if self.is_named and grammar_weight is not None and penalty is not None:
            return Balance(grammar_weight, penalty)
        data, n_words = self.best.data, self.n_words
        tested, is_trained = hold_out(data, self.segments, sum(map(len, self.shapes)), rng)
        segments = self.segments.where(is_trained[self.segments.owners(data.batch)])
        test, weights = data.take(tested), GRAMMAR_WEIGHTS
        if data.is_isolated:  # joined at random, the words have no grammar
            test, weights = in_strings(test), GRAMMAR_WEIGHTS[:1]
            log_bigram = np.full((n_words + 1, n_words), -np.log(n_words))
        elif log_bigram is None:
            rest = data.take(np.flatnonzero(is_trained))
            log_bigram = log_of(learn_bigram(rest.transcripts, rest.batch.weights, n_words))
        weights = weights if grammar_weight is None else (grammar_weight,)

        fewest = np.inf
        for candidate in chain([self.best], self._rivals(rng)):
            lexicon = self._fit(candidate, segments).lexicon
            trial = Trial(lexicon, _with_deltas(test, candidate.delta_scale), log_bigram, penalty)
            errors = min(trial.scan(weights[0], COSTS[2::2]).values())
            if errors < fewest:
                self.best, best_trial, fewest = candidate, trial, errors
            # On the training data itself, the richest model would always win.
            if not fewest or is_trained.all():
                break
        return best_trial.best_balance(weights)

    def finish(self) -> WordModels:
        self._realign()
        return self._fit(self.best, self.segments, roughly=False)
