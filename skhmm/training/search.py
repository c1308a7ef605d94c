"""The search for the best optimum, from several starts."""

from functools import partial

import numpy as np

from .._parallel import progress_bar, run_jobs
from .corpus import Corpus
from .em import Fit, Trainer
from .model import Model

TRIAL_PASSES = 20
_N_FINALISTS = 2
_SAME_OBJECTIVE = 1e-9  # a step; closer starts tie, so that rounding can't pick the winner


def search(
    trainer: Trainer, starts: list[Model], corpus: Corpus, n_jobs: int | None, verbose: int
) -> list[Fit]:
    """Give every start a short trial, and run the best few to the end. Return all, best first."""
    fits = [Fit(Model(moves, emission._constrained())) for moves, emission in starts]
    if len(fits) > _N_FINALISTS:
        n_passes = min(TRIAL_PASSES, trainer.max_iter)
        trial = partial(trainer.advance, corpus=corpus, n_passes=n_passes, n_jobs=1)
        # A cluster's corpus is shared out already, so its starts take turns.
        n_workers = 1 if corpus.batch is None else n_jobs
        fits = _ranked(run_jobs(trial, fits, n_workers, label="Starts", verbose=verbose), corpus)
    finalists = fits[:_N_FINALISTS]
    if verbose:
        with progress_bar("Passes", verbose, None) as bar:
            for fit in finalists:
                trainer.advance(fit, corpus, trainer.max_iter, n_jobs, bar.update)
    else:
        for fit in finalists:
            trainer.advance(fit, corpus, trainer.max_iter, n_jobs)
    fits[:_N_FINALISTS] = _ranked(finalists, corpus)
    trainer.finish(fits[0], corpus, n_jobs)
    return fits


def _ranked(fits: list[Fit], corpus: Corpus) -> list[Fit]:
    """Sort fits by their objectives, best first; the earlier start wins a tie."""
    objectives = np.array([fit.history[-1] for fit in fits]) / corpus.n_steps
    ranked = []
    for _ in fits:
        winner = int(np.argmax(objectives >= objectives.max() - _SAME_OBJECTIVE))
        ranked.append(fits[winner])
        objectives[winner] = -np.inf
    return ranked
