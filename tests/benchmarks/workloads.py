"""Random models, with data drawn from them."""

from dataclasses import dataclass, replace

import numpy as np

from skhmm import GaussianHMMEstimator, MultinomialHMMEstimator

N_SYMBOLS = 20
N_PASSES = 10
"""A pass is timed as a tenth of a ten-pass fit, with its validation and set-up."""


@dataclass
class Workload:
    name: str
    params: dict
    X: object
    """A rectangular batch, or a list of arrays."""

    @property
    def is_symbolic(self):
        return "emissionprob" in self.params

    @property
    def covariance_type(self):
        return "full" if self.params["covariances"].ndim == 3 else "diag"

    @property
    def n_states(self):
        return len(self.params["startprob"])

    @property
    def lengths(self):
        return np.array(list(map(len, self.X)))

    def model(self, **options):
        family = MultinomialHMMEstimator if self.is_symbolic else GaussianHMMEstimator
        return family.from_parameters(**self.params, **options)

    def shortened(self, n_steps):
        return replace(self, X=self.X[:, :n_steps])


def make(n_sequences, n_steps, n_states, kind="symbols", n_channels=13, left_right=False):
    """``n_steps`` is a length, or a range of them. ``kind`` is symbols, diag or full."""
    rng = np.random.default_rng(n_states)
    start = rng.dirichlet(np.full(n_states, 5.0))
    moves = 0.7 * np.eye(n_states) + 0.3 * rng.dirichlet(np.ones(n_states), n_states)
    if left_right:
        advance = min(0.5, 1.5 * n_states / n_steps)
        start, moves = np.eye(n_states)[0], (1 - advance) * np.eye(n_states)
        moves[np.arange(n_states), np.minimum(np.arange(n_states) + 1, n_states - 1)] += advance
    params = {"startprob": start, "transmat": moves}
    if kind == "symbols":
        params["emissionprob"] = rng.dirichlet(np.ones(N_SYMBOLS), n_states)
    else:
        params["means"] = 2 * rng.normal(size=(n_states, n_channels))
        mixing = rng.normal(size=(n_states, n_channels, 3 * n_channels))
        full = mixing @ mixing.transpose(0, 2, 1) / (3 * n_channels)
        params["covariances"] = full if kind == "full" else np.einsum("kdd->kd", full).copy()
    is_ragged = isinstance(n_steps, range)
    size = f"{n_steps.start}-{n_steps.stop}" if is_ragged else f"{n_steps:,}"
    size += "" if kind == "symbols" else f" x {n_channels}"
    name = f"{kind} {n_sequences:,} x {size}, {n_states} {'left-right ' * left_right}states"
    work = Workload(name, params, None)
    work.X, _ = work.model().sample(n_sequences, n_steps.stop if is_ragged else n_steps, rng)
    if is_ragged:
        work.X = [
            x[:n].copy() for x, n in zip(work.X, rng.choice(n_steps, n_sequences), strict=True)
        ]
    return work
