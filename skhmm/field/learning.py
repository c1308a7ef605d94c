"""Fitting a field, by the training loop of the HMMs."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from .._parallel import progress_bar, run_jobs
from ..emissions.base import Emission
from ..training.corpus import Corpus
from ..training.em import Fit, Trainer
from ..training.model import Model
from ..transitions.learner import TransitionLearner
from ..transitions.matrix import Transitions
from .coupling import PottsLearner, best_predicting_coupling
from .propagation import Propagation
from .sites import SWEEPS_A_PASS, Potts, Sites
from .starts import make_start, subsample, without_spares

_TRIAL_PASSES = 6
_MOST_ROUNDS = 6
_STRONGER = 1.4
"""A stronger coupling starves the spare states that fit noise. With it, one start found a faint
disc of 2% of an image in 20 of 20 trials; without, in 2."""


def potts_of(fit: Fit) -> Potts:
    return cast(Potts, fit.model.transitions)


@dataclass
class FieldTrainer:
    """Runs ``Trainer``, with the parts of a field cast in the roles of an HMM's."""

    coupling: float | None
    """None if it is to be learned."""
    max_iter: int
    tol: float
    verbose: int

    def _fit(self, start: tuple[Potts, Emission], sites: Sites, n_passes: int, verbose: int) -> Fit:
        potts, emission = start if self.coupling is None else (Potts(self.coupling), start[1])
        is_held = self.coupling is not None or sites.graph.has_loops
        learner = PottsLearner(emission.n_states_, sites.n_edges, is_held)
        trainer = Trainer(cast(TransitionLearner, learner), False, self.max_iter, self.tol)
        fit, corpus = Fit(Model(cast(Transitions, potts), emission)), cast(Corpus, sites)
        with progress_bar("Passes", verbose, None) as bar:
            trainer.advance(fit, corpus, min(n_passes, self.max_iter), None, bar.update)
        trainer.finish(fit, corpus, None)
        return fit

    def _briefly(self, start: tuple[Potts, Emission], sites: Sites) -> tuple[Propagation, Emission]:
        fit = self._fit(start, sites, _TRIAL_PASSES, 0)
        (coupling, cavities), emission = potts_of(fit), fit.model.emission
        return sites.propagation(emission, cavities).run(coupling, SWEEPS_A_PASS), emission

    def _try(
        self, sites: Sites, blank: Emission, job: tuple[int, np.random.Generator]
    ) -> tuple[float, Potts, Emission]:
        """Give a start a few passes; return how well it then predicts each site, and its model."""
        number, rng = job
        potts, emission = make_start(sites, blank, number, rng)
        if emission.n_states_ > blank.n_states_:
            stronger = Potts(_STRONGER * potts.coupling)
            propagation, emission = self._briefly((stronger, emission), sites)
            beliefs = propagation.conclude(sites.weights)[0]
            emission = without_spares(sites, emission, beliefs, blank.n_states_, rng)
        propagation, emission = self._briefly((potts, emission), sites)
        score = float(propagation.leave_one_out() @ sites.weights)
        return score, Potts(propagation.coupling), emission

    def fit(
        self,
        emission: Emission,
        n_starts: int,
        n_jobs: int | None,
        rng: np.random.Generator,
        sites: Sites,
    ) -> Fit:
        """Take the best of some starts, then improve its coupling and its emissions in turn."""
        some = subsample(sites, emission, rng)
        jobs = list(enumerate(map(np.random.default_rng, rng.integers(2**63, size=n_starts))))
        trial = partial(self._try, some, emission)
        tried = run_jobs(trial, jobs, n_jobs, label="Starts", verbose=self.verbose)
        _, potts, emission = max(tried, key=lambda trial: trial[0])
        is_searched = self.coupling is None and some.graph.has_loops
        couplings: list[float] = []
        for _ in range(_MOST_ROUNDS):
            if is_searched:
                potts = Potts(best_predicting_coupling(some, emission))
            if potts.coupling in couplings:
                break
            fit = self._fit((potts, emission), some, self.max_iter, self.verbose)
            emission, couplings = fit.model.emission, [*couplings, potts.coupling]
        if some is sites:
            return fit
        start = Potts(potts_of(fit).coupling), emission
        return self._fit(start, sites, self.max_iter, self.verbose)
