"""The training loop: expectation-maximisation from several starts."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .._checks import check_floats
from .._parallel import progress_bar, run_jobs
from .._typing import Arrays
from ..emissions.base import Emission, dirichlet_log_prior, normalise_rows
from .corpus import Corpus, LocalCorpus
from .topology import Topology

TRIAL_PASSES = 20
N_FINALISTS = 2
_STEP_DECAY = 0.6  # stepwise EM converges for exponents above 0.5, and fastest near it
_SAME_OBJECTIVE = 1e-9  # a step; closer starts tie, so that rounding can't pick the winner


@dataclass
class Run:
    """Where one start has got to."""

    params: Arrays
    statistics: Arrays = field(default_factory=dict)
    """What ``params`` were estimated from."""
    history: list[float] = field(default_factory=list)
    converged: bool = False


@dataclass
class Trainer:
    """Maximises the log-likelihood plus the log prior of one kind of model."""

    family: Emission
    topology: Topology
    transition_prior: float
    fixed: frozenset[str]
    best_only: bool
    max_iter: int
    tol: float

    def log_prior(self, params: Arrays) -> float:
        names = [] if "startprob" in self.fixed else ["startprob"]
        names += [] if "transmat" in self.fixed else ["transmat", "endprob"]
        chain = [
            dirichlet_log_prior(params[n], self.transition_prior) for n in names if n in params
        ]
        return sum(chain) + self.family.log_prior(params, self.fixed)

    def maximise(self, params: Arrays, statistics: Arrays) -> tuple[Arrays, Arrays]:
        """Run an M-step; return the new parameters, and the statistics restated for them."""
        topology, prior = self.topology, self.transition_prior
        new = params | self.family.update(params, statistics, self.fixed)
        if "startprob" not in self.fixed:
            counts = statistics["starts"] + prior * topology.starts
            new["startprob"] = normalise_rows(counts, params["startprob"])
        if "transmat" not in self.fixed:
            counts = statistics["moves"] + prior * topology.moves
            if topology.ends is None:
                new["transmat"] = normalise_rows(counts, params["transmat"])
            else:
                counts = np.column_stack([counts, statistics["ends"] + prior * topology.ends])
                old = np.column_stack([params["transmat"], params["endprob"]])
                rows = normalise_rows(counts, old)
                new["transmat"], new["endprob"] = rows[:, :-1].copy(), rows[:, -1].copy()
        return new, self.family.rebase(statistics, params, new)

    def advance(
        self,
        run: Run,
        corpus: Corpus,
        n_passes: int,
        n_jobs: int | None,
        on_pass: Callable[[], object] = lambda: None,
    ) -> Run:
        """Continue a run until it converges, or has had ``n_passes`` in all."""
        while not run.converged and len(run.history) < n_passes:
            log_likelihood, statistics = corpus.expect(
                self.family, run.params, self.best_only, n_jobs
            )
            objective = log_likelihood + self.log_prior(run.params)
            gain = objective - run.history[-1] if run.history else np.inf
            run.converged = self.tol > 0 and gain < self.tol * corpus.n_steps
            run.history.append(objective)
            run.params, run.statistics = self.maximise(run.params, statistics)
            on_pass()
        return run

    def fit(self, starts: list[Arrays], corpus: Corpus, n_jobs: int | None, verbose: int) -> Run:
        """Give every start a short trial, run the best few to the end, and return the winner."""
        runs = [Run(self.family.constrain(params, self.fixed)) for params in starts]
        if len(runs) > N_FINALISTS:
            n_passes = min(TRIAL_PASSES, self.max_iter)
            # A cluster's corpus is shared out already, so its starts take turns.
            runs = run_jobs(
                lambda run: self.advance(run, corpus, n_passes, 1),
                runs,
                n_jobs if isinstance(corpus, LocalCorpus) else 1,
                label="Starts",
                verbose=verbose,
            )
            runs = _best(runs, N_FINALISTS, corpus)
        if verbose:
            with progress_bar("Passes", verbose, None) as bar:
                runs = [
                    self.advance(run, corpus, self.max_iter, n_jobs, bar.update) for run in runs
                ]
        else:
            runs = [self.advance(run, corpus, self.max_iter, n_jobs) for run in runs]
        return _best(runs, 1, corpus)[0]

    def blend(self, run: Run, n_steps_seen: float, corpus: Corpus, n_jobs: int | None) -> Run:
        """Run one pass of stepwise EM: move the running statistics toward a new batch's."""
        log_likelihood, statistics = corpus.expect(self.family, run.params, self.best_only, n_jobs)
        if run.statistics and n_steps_seen > 0:
            n_steps = n_steps_seen + corpus.n_steps
            step = (corpus.n_steps / n_steps) ** _STEP_DECAY
            old, new = (1 - step) * n_steps / n_steps_seen, step * n_steps / corpus.n_steps
            statistics = {
                name: old * check_floats("statistics_", run.statistics.get(name), values.shape)
                + new * values
                for name, values in statistics.items()
            }
        objective = log_likelihood + self.log_prior(run.params)
        return Run(*self.maximise(run.params, statistics), [objective])


def _best(runs: list[Run], n: int, corpus: Corpus) -> list[Run]:
    """Return the n runs with the highest objectives; the earlier start wins a tie."""
    objectives = np.array([run.history[-1] for run in runs]) / corpus.n_steps
    chosen = []
    for _ in range(n):
        winner = int(np.argmax(objectives >= objectives.max() - _SAME_OBJECTIVE))
        chosen.append(runs[winner])
        objectives[winner] = -np.inf
    return chosen
