"""The search for the best optimum: several starts, then splits and merges of their states."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._parallel import progress_bar, run_jobs
from .._simd import LANES
from .._typing import Array
from ..sequences.batch import Batch, Subsample
from ..sequences.distinct import find_distinct
from .budget import afford
from .collapse import collapse_penalty, count_collapsed
from .corpus import Corpus
from .em import Fit, Trainer
from .ensemble import Member
from .model import Model
from .split_merge import ROUND, improve

TRIAL_PASSES = 20
_N_FINALISTS = 2
_SAME_OBJECTIVE = 1e-9  # a step; closer starts tie, so that rounding can't pick the winner
_SAME_OPTIMUM = 0.01  # nats
_FAR, _FAR_A_STEP = 10.0, 0.01  # nats; it raised no alarm on 144 planted models


def search(
    trainer: Trainer,
    starts: list[Model],
    corpus: Corpus,
    n_jobs: int | None,
    verbose: int,
    rng: np.random.Generator | None = None,
) -> list[Fit]:
    """Give each start a short trial, and run the best to the end. Return all, best first.

    Given ``rng``, states are also split and merged at random, so they must be interchangeable.
    """
    return _Search(trainer, corpus, n_jobs, verbose).run(starts, rng)


@dataclass
class _Search:
    trainer: Trainer
    corpus: Corpus
    n_jobs: int | None
    verbose: int

    def run(self, starts: list[Model], rng: np.random.Generator | None) -> list[Fit]:
        trainer, corpus = self.trainer, self.corpus
        fits = [
            Fit(Model(moves, emission._constrained()), start=number)
            for number, (moves, emission) in enumerate(starts)
        ]
        if len(fits) > _N_FINALISTS:
            n_passes = min(TRIAL_PASSES, trainer.max_iter)
            trial = partial(trainer.advance, corpus=corpus, n_passes=n_passes, n_jobs=1)
            # A cluster's corpus is shared out already, so its starts take turns.
            n_workers = 1 if corpus.batch is None else self.n_jobs
            fits = run_jobs(trial, fits, n_workers, label="Starts", verbose=self.verbose)
            fits = self._ranked(fits)
        with progress_bar("Passes", self.verbose, None) if self.verbose else nullcontext() as bar:
            on_pass = None if bar is None else bar.update
            advance = partial(trainer.advance, corpus=corpus, n_jobs=self.n_jobs, on_pass=on_pass)
            advance(fits[0], n_passes=trainer.max_iter)
            tie = 0.0
            if rng is not None and len(fits) > _N_FINALISTS:
                fits = self._ranked(fits)  # the best may have collapsed on its way
                if self._split_and_merge(fits, advance, rng):
                    tie = _SAME_OPTIMUM  # meeting the best start again is no gain
                fits[1:] = self._ranked(fits[1:])
            for fit in fits[1:2]:
                advance(fit, n_passes=trainer.max_iter)
            while unfinished := self._unfinished(fits := self._ranked(fits, tie)):
                advance(unfinished, n_passes=trainer.max_iter)
        trainer.finish(fits[0], corpus, self.n_jobs)
        return fits

    def _unfinished(self, fits: list[Fit]) -> Fit | None:
        """The winner must have run to the end, and so must a second that is far behind it."""
        for fit in fits[: 1 + stands_alone(scores_of(fits), self.corpus.n_steps)]:
            if not (fit.converged or fit.is_stuck or len(fit.history) >= self.trainer.max_iter):
                return fit
        return None

    def _merit(self, fit: Fit) -> float:
        if not self.corpus.is_sole:  # in a classifier, a floor under variances only regularises
            return fit.history[-1]
        return fit.history[-1] - collapse_penalty(self.corpus.n_steps) * count_collapsed(fit)

    def _ranked(self, fits: list[Fit], tie: float = 0.0) -> list[Fit]:
        """Sort fits, best first. The earlier wins a tie."""
        if len(fits) == 1:
            return fits
        merits, ranked = np.array([self._merit(fit) for fit in fits]), []
        tie = max(tie, _SAME_OBJECTIVE * self.corpus.n_steps)
        for _ in fits:
            winner = int(np.argmax(merits >= merits.max() - tie))
            ranked.append(fits[winner])
            merits[winner] = -np.inf
        return ranked

    def _split_and_merge(
        self, fits: list[Fit], advance: Callable[..., Fit], rng: np.random.Generator
    ) -> bool:
        """Put better descendants in the places of some fits. Tell whether any was sought."""
        if np.ptp([fit.history[-1] for fit in fits]) < _SAME_OPTIMUM:
            return False
        width = fits[0].model.emission._width
        batch, n_rows = _distinct_sequences(self.corpus, width)
        most_rows, n_passes = afford(fits, batch, n_rows)
        if (n_passes := min(n_passes, self.trainer.max_iter - 2 * TRIAL_PASSES)) < ROUND:
            return False
        sample = _sample_of(Corpus(batch), width, most_rows)
        prior = float(self.trainer.transitions.prior.min())
        members = improve(fits[:LANES], sample, prior, n_passes // ROUND, rng)
        # What was found on a part of the data is less likely to hold, and dearer to check.
        n_tried = len(members) if len(sample.weights) == n_rows else _N_FINALISTS
        most_collapsed = count_collapsed(fits[0])
        for rank, (number, member) in enumerate(list(members.items())[:n_tried]):
            old = fits[number]
            new = Fit(self._model_of(member, old.model, sample), start=old.start)
            with suppress(ValueError):  # a step that the sample lacks may be impossible
                advance(new, n_passes=TRIAL_PASSES if rank < _N_FINALISTS else 1)
                is_better = self._merit(new) > self._merit(old) + _SAME_OPTIMUM
                if is_better and count_collapsed(new) <= most_collapsed:
                    fits[number] = new
        return True

    def _model_of(self, member: Member, old: Model, sample: Subsample) -> Model:
        counts = {
            "starts": member.posteriors[sample.positions == 0].sum(axis=0),
            "moves": member.counts[:-1],
            "ends": member.posteriors[sample.positions == sample.lengths - 1].sum(axis=0),
        }
        counts = {name: value + 0.01 for name, value in counts.items()}  # a zero could never grow
        transitions = self.trainer.transitions.maximise(old.transitions, counts)
        return Model(transitions, old.emission._with_values(member.values))


def _sample_of(corpus: Corpus, width: int, most: float = np.inf) -> Subsample:
    """Take some steps, which count for themselves alone and not for those left out."""
    sample = corpus.subsample(width, most)
    return replace(sample, weights=sample.weights * (len(sample.weights) / corpus.n_rows))


def _distinct_sequences(corpus: Corpus, width: int) -> tuple[Batch, int]:
    """Merge repeats and sort, so that neither weights in their place nor order sway the search.

    Return the result for a bounded sample, and about how many rows the whole would give.
    """
    sample = _sample_of(corpus, width)
    firsts = np.flatnonzero(~sample.follows)
    batch = Batch(sample.values, np.append(firsts, len(sample.weights)))
    chosen, weights = find_distinct(batch, 0 * firsts, sample.weights[firsts])
    distinct = replace(batch.take(chosen), given_weights=weights)
    return distinct, int(corpus.n_rows * distinct.offsets[-1] / batch.offsets[-1])


def scores_of(fits: list[Fit]) -> Array:
    """Where each fit ended, best first, but for those that passed the winner by collapsing."""
    best, *rest = (fit.history[-1] for fit in fits)
    others = [min(score, best) for score in rest if score < best + 1]
    return np.array([best, *sorted(others, reverse=True)])


def stands_alone(scores: Array, n_steps: float) -> bool:
    """Tell whether the best score was reached only once, and is far above the rest."""
    return len(scores) > 2 and bool(scores[0] - scores[1] > _FAR + _FAR_A_STEP * n_steps)
