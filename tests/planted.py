"""Random, well-separated models, from which default settings must recover the truth."""

import numpy as np

from skhmm import GaussianMixtureHMMEstimator, MultinomialHMMEstimator, PoissonHMMEstimator


def planted_model(family, seed):
    """Seeds go through 3 to 5 states, and alternate between persistent and cyclic moves."""
    rng = np.random.default_rng(seed)
    n_states = 3 + seed % 3
    favourite = np.roll(np.eye(n_states), seed % 2, axis=1)
    strength = rng.uniform(0.75, 0.95)
    chain = {
        "startprob": np.full(n_states, 1 / n_states),
        "transmat": strength * favourite + (1 - strength) * rng.dirichlet([3] * n_states, n_states),
    }
    if family is MultinomialHMMEstimator:
        n_each = 1 + seed // 6 % 2
        own = np.kron(np.eye(n_states), np.full(n_each, 1 / n_each))
        noise = rng.dirichlet([2] * own.shape[1], n_states)
        return family.from_parameters(**chain, emissionprob=0.75 * own + 0.25 * noise)
    order = rng.permutation(n_states)
    if family is PoissonHMMEstimator:
        return family.from_parameters(**chain, rates=(1 + 1.75 * order) ** 2)
    if family is GaussianMixtureHMMEstimator:
        # A state's two components lie side by side, or anywhere among the other states'.
        places = rng.permutation(2 * n_states) if seed // 6 % 2 else np.arange(2 * n_states)
        means = np.column_stack([4.0 * places, rng.normal(size=2 * n_states)]).reshape(-1, 2, 2)
        weights = rng.dirichlet([8, 8], n_states)
        variances = rng.uniform(0.5, 1.5, means.shape)
        return family.from_parameters(**chain, weights=weights, means=means, covariances=variances)
    means = np.column_stack([3.5 * order, rng.normal(size=(n_states, seed // 6 % 3))])
    return family.from_parameters(
        **chain, means=means, covariances=rng.uniform(0.5, 1.5, means.shape)
    )


def is_recovered(family, seed):
    """A fit that is as likely as the truth has found the truth's optimum."""
    truth = planted_model(family, seed)
    n_sequences = (1, 20)[seed // 18 % 2]
    X, _ = truth.sample(n_sequences, 2000 // n_sequences, random_state=seed)
    model = family(truth.n_states, random_state=seed).fit(X)
    return model.log_likelihood(X) >= truth.log_likelihood(X) - 1
