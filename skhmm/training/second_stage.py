"""Going on from constant matrices to covariates or durations."""

from functools import partial

import numpy as np

from ..inference.queries import best_paths
from ..sequences.batch import Batch
from ..transitions.learner import TransitionLearner
from .corpus import Corpus
from .em import Fit, Trainer
from .model import Model
from .repeats import without_modes
from .search import search

_MOST_EXTENDED = 3
_SAME_OPTIMUM = 0.5  # nats
_LONGEST_FIRST_STAY = 50


def extend_best(
    fits: list[Fit], trainer: Trainer, corpus: Corpus, n_jobs: int | None, verbose: int
) -> list[Fit]:
    """Train from the best few distinct fits, as another may come first in the richer model."""
    best, chosen = fits[0], fits[:1]
    for fit in fits:
        if (
            len(chosen) < _MOST_EXTENDED
            and fit.history[-1] < chosen[-1].history[-1] - _SAME_OPTIMUM
        ):
            chosen.append(fit)
    if best.ignores_modes:
        corpus = without_modes(corpus, best.model.emission)

    starts = [_extended(fit.model, trainer.transitions, corpus) for fit in chosen]
    found = search(trainer, starts, corpus, n_jobs, verbose)
    found[0].ignores_modes, found[0].omits_modes = best.ignores_modes, best.omits_modes
    # The starts that had met at one optimum end together.
    gaps = abs(np.subtract.outer(*[[fit.history[-1] for fit in some] for some in (fits, chosen)]))
    n_met = np.bincount(gaps.argmin(axis=1)[gaps.min(axis=1) <= _SAME_OPTIMUM])
    return [fit for fit in found for _ in range(n_met[fit.start])]


def extend_given(starts: list[Model], learner: TransitionLearner, corpus: Corpus) -> list[Model]:
    """Begin the richer model at the user's values, which a first stage could lead away from."""
    length = corpus.n_steps / corpus.n_sequences
    # In proportion, such stays are as far from one step as from a whole sequence.
    plain = learner.plain().start(length, 1 - 1 / min(length**0.5, _LONGEST_FIRST_STAY))
    return [_extended(Model(plain, start.emission), learner, corpus) for start in starts]


def _extended(model: Model, learner: TransitionLearner, corpus: Corpus) -> Model:
    def longest_stay() -> int:
        return max(corpus.collect(partial(_longest_stay, model)))

    return Model(learner.extend(model.transitions, longest_stay), model.emission)


def _longest_stay(model: Model, batch: Batch) -> int:
    paths = best_paths(model.runner(batch, 1))[1]
    changes = np.union1d(np.flatnonzero(np.diff(paths)) + 1, batch.offsets)
    return int(np.diff(changes).max(initial=1))
