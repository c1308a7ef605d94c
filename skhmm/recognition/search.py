"""Cross-validation within a classifier's training data, to choose its model and temperature."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from sklearn.model_selection import check_cv

from .._checks import ParameterError, check_integer
from .._parallel import run_jobs
from .._typing import Array, Data
from ..models.base import SequenceModel
from ..models.hmm import HMMEstimator
from ..preprocessing.deltas import append_deltas
from ..sequences.batch import Batch
from ..sequences.packed import Sequences
from ..training.corpus import Corpus
from .candidates import list_candidates
from .preparation import (
    ModelOrPipeline,
    hide_outliers,
    model_of,
    starts_with_deltas,
    transformers_of,
)
from .temperature import Calibration, calibrate, count_sequences

Splits: TypeAlias = list[tuple[Array, Array]]
Trial: TypeAlias = tuple[SequenceModel, Batch]
"""A model whose encoder is fitted, and the sample as it encodes it."""
_MOST_SEQUENCES, _MOST_NUMBERS, _MOST_SYMBOLS = 3000, 2**17, 2**20
_FEWEST_A_CLASS = 6
_RUNS_A_FOLD = 4
# In nested cross-validation, these chose as well as full fits of every candidate on every fold.
_PASSES_AFTER_DELTAS, _OTHER_PASSES = 1, 5
_N_SURVIVORS = 3


def check_splitter(cv: Data) -> None:
    if isinstance(cv, Integral):
        check_integer("cv", cv, low=2)
    elif isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ParameterError(
            f"cv must be a number of folds, a splitter or a list of splits; got {cv!r:.60}."
        )


class Examples(NamedTuple):
    """The training sequences that have weight."""

    data: Sequences
    weights: Array
    numbers: Array
    """Their positions in X."""
    all_targets: Array
    """The place in ``classes_`` of each label in y."""

    @property
    def targets(self) -> Array:
        return self.all_targets[self.numbers]


@dataclass
class Validation:
    """A bounded sample of the training sequences, split into folds."""

    chosen: Array
    """The sample's positions among the sequences that have weight."""
    targets: Array
    weights: Array
    priors: Array
    splits: Splits

    @classmethod
    def of(cls, examples: Examples, priors: Array, cv: Data, is_symbolic: bool) -> Self:
        data, weights, numbers, targets = examples
        most_values = _MOST_SYMBOLS if is_symbolic else _MOST_NUMBERS
        n_affordable = most_values * len(data) // max(len(data.values) * data.n_channels, 1)
        chosen = _sample_classes(targets[numbers], min(n_affordable, _MOST_SEQUENCES))
        numbers = numbers[chosen]
        if isinstance(cv, Integral):
            splits = _split_classes(targets[numbers], int(cv))
        else:
            splits = [
                (np.flatnonzero(np.isin(numbers, train)), np.flatnonzero(np.isin(numbers, test)))
                for train, test in check_cv(cv).split(targets[:, np.newaxis], targets)
            ]
        splits = [(train, test) for train, test in splits if len(test)]
        return cls(chosen, targets[numbers], weights[chosen], priors, splits)

    def encode(self, model: SequenceModel, sample: Sequences, is_clean: bool) -> Trial:
        """Fit a new model's encoder. ``is_clean``: wild readings have been dealt with already."""
        model._fit_encoder([model._summarise(sample, self.weights)], continuing=False)
        batch = model._encode(sample, warn=False, is_training=not is_clean)
        batch.given_weights = self.weights
        return model, batch

    def score_fold(self, fold: int, trial: Trial) -> Array:
        """Return a fold's log-likelihoods under each class, trained on the other folds."""
        (model, batch), (train, test) = trial, self.splits[fold]
        held_out, scores = batch.take(test), np.full((len(test), len(self.priors)), -np.inf)
        for target in np.unique(self.targets[train]):
            own = batch.take(train[self.targets[train] == target])
            if own.count_observed(enough=1):
                trained = copy.copy(model)
                trained._train(Corpus(own), continuing=False)
                scores[:, target] = trained._log_likelihoods(held_out)
        return scores

    def race(
        self, trials: list[Trial], n_jobs: int | None, verbose: int
    ) -> tuple[int, Calibration]:
        """Find the trial with the least error, dropping those that fall behind after each fold.

        The first trial wins unless another beats it by more than chance would.
        """
        scores: dict[int, list[Array]] = {number: [] for number in range(len(trials))}
        best, tested = (0, Calibration(1.0, np.inf)), np.zeros(0, int)
        for fold, (_, test) in enumerate(self.splits):
            jobs, tested = [trials[number] for number in scores], np.append(tested, test)
            score, label = partial(self.score_fold, fold), f"Fold {fold + 1}"
            found = run_jobs(score, jobs, n_jobs, label=label, verbose=verbose)
            targets, weights, results = self.targets[tested], self.weights[tested], {}
            for (number, folds), new in zip(scores.items(), found, strict=True):
                folds.append(new)
                results[number] = calibrate(np.vstack(folds), targets, weights, self.priors)
            margin = _chance_difference(targets, weights)
            errors = {n: result.error + margin * (n > 0) for n, result in results.items()}
            ranked = sorted(errors, key=errors.__getitem__)[: max(_N_SURVIVORS - fold, 2)]
            best = ranked[0], results[ranked[0]]
            limit = errors[ranked[0]] + 2 * margin
            scores = {n: scores[n] for n in sorted(ranked) if errors[n] <= limit}
        return best


def _chance_difference(targets: Array, weights: Array) -> float:
    """About the standard error of a difference between two errors, and half a sequence's share.

    The classes count alike in an error, so a small one makes it uncertain.
    """
    counts = np.array([count_sequences(weights[targets == k]) for k in np.unique(targets)])
    share = float(np.mean(1 / counts) / len(counts))
    return 0.35 * share**0.5 + share / 2


def _sample_classes(targets: Array, n_wanted: int) -> Array:
    """Take evenly spaced sequences: all of a small class, equally many of each other."""
    counts = np.bincount(targets)
    quotas = np.arange(_FEWEST_A_CLASS, max(n_wanted, _FEWEST_A_CLASS) + 1)
    totals = np.minimum(quotas[:, np.newaxis], counts).sum(axis=1)
    quota = quotas[totals <= n_wanted].max(initial=_FEWEST_A_CLASS)
    parts = []
    for target in np.flatnonzero(counts):
        n_taken = min(counts[target], quota)
        members = np.flatnonzero(targets == target)
        parts.append(members[np.arange(n_taken) * len(members) // n_taken])
    return np.sort(np.concatenate(parts))


def _split_classes(targets: Array, n_folds: int) -> Splits:
    """Cut each class into runs of neighbours, and deal the runs to the folds in turn.

    Neighbours in X often share a speaker or a day, so they stay together; but where X is sorted,
    each fold still sees all of it. A class's only sequence is never held out.
    """
    folds = np.full(len(targets), -1)
    for target in np.flatnonzero(np.bincount(targets) > 1):
        members = np.flatnonzero(targets == target)
        n_runs = min(len(members), _RUNS_A_FOLD * n_folds)
        folds[members] = np.arange(len(members)) * n_runs // len(members) % n_folds
    return [
        (np.flatnonzero(folds != k), np.flatnonzero(folds == k))
        for k in np.unique(folds[folds >= 0])
    ]


class Search(NamedTuple):
    """A classifier's settings, as far as they bear on what it learns by cross-validation."""

    priors: Array
    cv: Data
    configure: Callable[[SequenceModel], SequenceModel]
    """Returns a copy of a model, with the classifier's seed and templates."""
    n_jobs: int | None
    verbose: int

    def choose(self, examples: Examples, needs_hmm: bool) -> tuple[ModelOrPipeline, float]:
        """Return the candidate with the least held-out error, and its temperature."""
        readings = list_candidates(examples.data, examples.targets, examples.weights)
        is_symbolic = model_of(readings[0][0])._is_symbolic
        validation = Validation.of(examples, self.priors, self.cv, is_symbolic)
        winners = []
        for candidates in readings:
            sample = examples.data.take(validation.chosen)
            if any(map(transformers_of, candidates)):
                sample, _ = hide_outliers(sample, validation.weights, validation.chosen)
            if needs_hmm:
                candidates = [c for c in candidates if isinstance(model_of(c), HMMEstimator)]
            trials = [self._set_up(candidate, validation, sample) for candidate in candidates]
            number, result = validation.race(trials, self.n_jobs, self.verbose)
            winners.append((candidates[number], result))
        (candidate, result), (rival, challenge) = winners[0], winners[-1]
        margin = 2 * _chance_difference(validation.targets, validation.weights)
        if challenge.error + margin < result.error:
            return rival, challenge.temperature
        return candidate, result.temperature

    def _set_up(
        self, candidate: ModelOrPipeline, validation: Validation, sample: Sequences
    ) -> Trial:
        model = self.configure(model_of(candidate))
        for deltas in transformers_of(candidate):
            sample = append_deltas(sample, **deltas.get_params())
        if isinstance(model, HMMEstimator):
            model.max_iter = _PASSES_AFTER_DELTAS if transformers_of(candidate) else _OTHER_PASSES
        return validation.encode(model, sample, is_clean=True)

    def learn_temperature(self, prepared: Examples, estimator: ModelOrPipeline) -> float:
        """Return the temperature for an estimator whose transformers have been applied."""
        model = self.configure(model_of(estimator))
        validation = Validation.of(prepared, self.priors, self.cv, model._is_symbolic)
        sample = prepared.data.take(validation.chosen)
        trial = validation.encode(model, sample, is_clean=starts_with_deltas(estimator))
        return validation.race([trial], self.n_jobs, self.verbose)[1].temperature
