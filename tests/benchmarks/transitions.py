"""What covariates in the transitions, and durations, add to the cost of a pass."""

import numpy as np
from scipy import stats
from timing import best_time
from workloads import N_PASSES

from skhmm import HMMEstimator
from skhmm.emissions import Gaussian


def seconds_a_pass(X, n_states, **transitions):
    """The difference between a longer fit and a shorter, so that reading X doesn't count."""
    model = HMMEstimator.from_parameters(
        startprob=np.full(n_states, 1 / n_states),
        emissions=[("x", Gaussian(), 0)],
        x__means=2.0 * np.arange(n_states),
        x__covariances=np.ones(n_states),
        tol=0,
        **transitions,
    )
    short, long = (
        best_time(lambda n=n: model.set_params(max_iter=n).fit(X)) for n in (1, 1 + N_PASSES)
    )
    return (long - short) / N_PASSES


def data(shape, n_states, n_covariates, stay):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(*shape, 1 + n_covariates))
    X[..., 0] += 2 * (np.cumsum(rng.random(shape) < 1 / stay, axis=1) % n_states)
    return X


def main():
    print("sequences x steps, states, covariates: ns a step, and times a plain pass")
    for shape in ((1000, 200), (1, 200_000), (1, 500)):
        for n_states, n_covariates in ((3, 1), (3, 4), (6, 1)):
            X = data(shape, n_states, n_covariates, stay=10)
            moves = 0.8 * np.eye(n_states) + 0.2 / n_states
            plain = seconds_a_pass(X, n_states, transmat=moves)
            logistic = seconds_a_pass(
                X,
                n_states,
                transmat=moves,
                transition_coef=np.zeros((n_states, n_states, n_covariates)),
                transition_covariates=list(range(1, 1 + n_covariates)),
            )
            each = 1e9 * logistic / np.prod(shape)
            print(f"{shape}, {n_states}, {n_covariates}: {each:.0f} ns, {logistic / plain:.1f}x")

    print("free durations on 20,000 steps of 3 states; longest stay: ns a step")
    for longest in (10, 100, 1000, 10_000):
        table = stats.geom.pmf(np.arange(1, longest + 1), 5 / longest)
        seconds = seconds_a_pass(
            data((1, 20_000), 3, 0, stay=longest / 5),
            3,
            transmat=(1 - np.eye(3)) / 2,
            duration_proba=np.tile(table / table.sum(), (3, 1)),
        )
        print(f"{longest}: {1e9 * seconds / 20_000:.0f} ns")
