"""A pass with mixed families beside the peers', each family's cost, and a user's own family."""

import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import stats
from timing import best_time
from workloads import N_PASSES

from skhmm import HMMEstimator, emissions

SHAPE, N_STATES, N_SYMBOLS = (1000, 200), 4, 5
START = np.full(N_STATES, 1 / N_STATES)
MOVES = 0.8 * np.eye(N_STATES) + 0.2 / N_STATES
LEVELS = 1.0 + np.arange(N_STATES)[:, None]
TABLE = np.random.default_rng(0).dirichlet(np.ones(N_SYMBOLS), N_STATES)
OPTIONS = {"max_iter": N_PASSES, "tol": 0, "transition_prior": 0}


def mixed_model(n_jobs):
    return HMMEstimator.from_parameters(
        startprob=START,
        transmat=MOVES,
        emissions=[
            ("x", emissions.Gaussian(), 0),
            ("n", emissions.Poisson(), 1),
            ("c", emissions.Categorical(emission_prior=0), 2),
        ],
        x__means=2 * LEVELS,
        x__covariances=LEVELS,
        n__rates=3 * LEVELS,
        c__emissionprob=TABLE,
        n_jobs=n_jobs,
        **OPTIONS,
    )


def dynamax(X):
    """It has no mixed model, so this is its smoother under jit, with scores and M-step added."""
    import jax

    jax.config.update("jax_enable_x64", True)
    import jax.numpy as jnp
    from dynamax.hidden_markov_model import hmm_smoother
    from jax.scipy.stats import norm, poisson

    x, n, c = jnp.asarray(X[..., :1]), jnp.asarray(X[..., 1:2]), jnp.asarray(X[..., 2], int)

    @jax.jit
    def one_pass(params, x, n, c):
        start, moves, means, variances, rates, table = params
        scores = (
            norm.logpdf(x, means, variances**0.5) + poisson.logpmf(n, rates) + jnp.log(table)[c]
        )
        found = jax.vmap(hmm_smoother, (None, None, 0))(start, moves, scores)
        moves, weights = found.trans_probs.sum(axis=0), found.smoothed_probs.reshape(-1, N_STATES)
        weights = weights / weights.sum(axis=0)
        means = x.ravel() @ weights
        return (
            found.initial_probs.mean(axis=0),
            moves / moves.sum(axis=1, keepdims=True),
            means,
            x.ravel() ** 2 @ weights - means**2,
            n.ravel() @ weights,
            jax.ops.segment_sum(weights, c.ravel(), N_SYMBOLS),
        )

    def fit():
        params = START, MOVES, 2 * LEVELS[:, 0], LEVELS[:, 0], 3 * LEVELS[:, 0], TABLE.T
        for _ in range(N_PASSES):
            params = one_pass(params, x, n, c)
        return np.asarray(params[1])

    assert np.allclose(fit(), mixed_model(-1).fit(X).transmat_, atol=1e-6)
    return fit


def pomegranate(X):
    import torch
    from pomegranate.distributions import Categorical, IndependentComponents, Normal, Poisson
    from pomegranate.hmm import DenseHMM

    class Symbols(Categorical):
        """In a table of floats, its symbols must be cast back to integers."""

        def log_probability(self, X):
            return super().log_probability(X.long())

        def summarize(self, X, sample_weight=None):
            return super().summarize(X.long(), sample_weight)

    batch = torch.tensor(X)

    def fit():
        states = [
            IndependentComponents(
                [Normal(2 * level, level.clone(), "diag"), Poisson(3 * level), Symbols(row[None])]
            )
            for level, row in zip(torch.tensor(LEVELS), torch.tensor(TABLE), strict=True)
        ]
        chain = map(torch.tensor, (MOVES, START, np.ones(N_STATES)))
        learner = DenseHMM(states, *chain, check_data=False).double()
        for _ in range(N_PASSES):
            learner.summarize(batch)
            learner.from_summaries()

    return fit


def nanoseconds(call, n_passes=N_PASSES):
    return 1e9 * best_time(call, budget=2) / n_passes / np.prod(SHAPE)


def one_pass(family, X):
    """Time a pass from a fitted model, so that the starts are left out."""
    model = HMMEstimator(N_STATES, emissions=family, n_init=1, random_state=0, **OPTIONS).fit(X)
    return nanoseconds(lambda: model.set_params(warm_start=True).fit(X)), model.emissions_


def main():
    model = mixed_model(n_jobs=-1)
    X, states = model.sample(*SHAPE, random_state=0)
    ours = nanoseconds(lambda: model.fit(X))
    print(f"Gaussian, Poisson and categorical columns, every core: {ours:.1f} ns a step and pass")
    for peer in (dynamax, pomegranate):
        if find_spec(peer.__name__):
            print(f"  {nanoseconds(peer(X)) / ours:.1f} times as fast as {peer.__name__}")

    rng, levels = np.random.default_rng(0), LEVELS[states]
    amounts, counts = rng.gamma(4, levels), rng.poisson(rng.gamma(4, levels))
    shares = amounts / (amounts + 8)
    print("One family on one thread, ns a step and pass:")
    for family, data in (
        (emissions.Gaussian(), amounts),
        (emissions.StudentT(), amounts),
        (emissions.Gamma(), amounts),
        (emissions.LogNormal(), amounts),
        (emissions.Beta(), shares),
        (emissions.VonMises(), 6 * shares),
        (emissions.Bernoulli(), shares > 0.5),
        (emissions.Poisson(), counts),
        (emissions.NegativeBinomial(), counts),
        (emissions.Multinomial(), np.dstack([counts, rng.poisson(8, SHAPE)])),
        (emissions.ZeroInflated(emissions.Gamma()), amounts * (counts > 4)),
        (emissions.ScipyFamily(stats.weibull_min, {"loc": 0}), amounts),
    ):
        print(f"  {type(family).__name__:20}{one_pass(family, data)[0]:.0f}")

    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "own_family.py")
    total, fitted = one_pass(example["Exponential"](), amounts)
    x, weights = amounts.reshape(-1, 1, 1), rng.random((amounts.size, N_STATES, 1))
    own = nanoseconds(lambda: (fitted.log_prob(x), fitted.statistics(x, weights)), n_passes=1)
    print(f"  {'The example family':20}{total:.0f}, of which its own NumPy code takes {own:.0f}")
