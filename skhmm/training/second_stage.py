"""Going on from the best constant matrices to covariates or durations."""

from functools import partial

import numpy as np

from ..inference.queries import best_paths
from ..sequences.batch import Batch
from .corpus import Corpus
from .em import Fit, Trainer
from .model import Model
from .repeats import without_modes
from .search import search

_MOST_EXTENDED = 3
_SAME_OPTIMUM = 0.5  # nats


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

    def extended(model: Model) -> Model:
        def longest_stay() -> int:
            return max(corpus.collect(partial(_longest_stay, model)))

        return Model(trainer.transitions.extend(model.transitions, longest_stay), model.emission)

    found = search(trainer, [extended(fit.model) for fit in chosen], corpus, n_jobs, verbose)
    found[0].ignores_modes, found[0].omits_modes = best.ignores_modes, best.omits_modes
    return found


def _longest_stay(model: Model, batch: Batch) -> int:
    paths = best_paths(model.runner(batch, 1))[1]
    changes = np.union1d(np.flatnonzero(np.diff(paths)) + 1, batch.offsets)
    return int(np.diff(changes).max(initial=1))
