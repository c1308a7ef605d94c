"""A default switching regression, all its starts included, beside statsmodels' MarkovRegression."""

import numpy as np
from statsmodels.tsa.api import MarkovRegression
from timing import best_time, once

from skhmm import HMMEstimator, emissions

SLOPES = np.array([[1.0, 0.5], [-0.5, 0.2]])


def switching_regression(n_rows):
    """Return y and two covariates, from two states with one variance."""
    rng = np.random.default_rng(0)
    states, x = np.cumsum(rng.random(n_rows) < 0.05) % 2, rng.normal(size=(n_rows, 2))
    return np.column_stack([states + (SLOPES[states] * x).sum(axis=1) + rng.normal(size=n_rows), x])


def compare(X):
    model = HMMEstimator(2, emissions=emissions.Gaussian("tied", covariates=[1, 2]), random_state=0)
    peer = MarkovRegression(X[:, 0], 2, exog=X[:, 1:])
    ours, (theirs, result) = best_time(lambda: model.fit(X)), once(peer.fit)
    theirs = min(theirs, best_time(peer.fit, warm_up=False)) if theirs < 1 else theirs
    print(
        f"{len(X):>7,} {ours:>8.3f} {theirs:>12.3f} {theirs / ours:>6.1f}"
        f" {model.log_likelihood(X):>12.2f} {result.llf:>12.2f}"
    )


def main():
    print("Seconds a fit, and log-likelihoods. Only the peer's start is stationary.")
    print("   rows    skhmm  statsmodels  ratio        skhmm  statsmodels")
    for n_rows in (225, 50_000):
        compare(switching_regression(n_rows))
