"""A two-state model of every family, for the tests of gradients, standard errors and residuals."""

import warnings

import numpy as np
from own_families import Correlated, Logistic
from scipy import stats
from sklearn.base import clone

from skhmm import ArcEmissionHMMEstimator, HMMEstimator
from skhmm import emissions as e
from skhmm.emissions.constraints import free_directions
from skhmm.inference.queries import log_likelihoods
from skhmm.models.learning import as_in_training

START, MOVES = [0.3, 0.7], [[0.9, 0.1], [0.2, 0.8]]
MEANS = [[-1.0, 2.0], [3.0, 0.5]]
AMOUNTS = [[1.0, 7.0], [6.0, 2.0]]
SHAPES = [[2.0, 4.0], [5.0, 3.0]]
MATRICES = [[[1.0, 0.5], [0.5, 2.0]], [[1.5, -0.4], [-0.4, 0.7]]]
ROWS = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]
ZEROS = {"zero__probabilities": [[0.2, 0.3], [0.4, 0.1]]}
MIXED = {"means": [[[-6, 0], [-2, 3]], [[2, -2], [6, 1]]], "weights": [[0.4, 0.6], [0.7, 0.3]]}

FAMILIES = {
    "bernoulli": (e.Bernoulli(), {"probabilities": [[0.1, 0.8], [0.9, 0.3]]}),
    "beta": (e.Beta(), {"alphas": AMOUNTS, "betas": SHAPES}),
    "categorical": (e.Categorical(emission_prior=0), {"emissionprob": ROWS}),
    "gamma": (e.Gamma(), {"means": AMOUNTS, "shapes": SHAPES}),
    "diag": (e.Gaussian(), {"means": MEANS, "covariances": SHAPES}),
    "spherical": (e.Gaussian("spherical"), {"means": MEANS, "covariances": [1.0, 2.0]}),
    "full": (e.Gaussian("full"), {"means": MEANS, "covariances": MATRICES}),
    "tied": (e.Gaussian("tied"), {"means": MEANS, "covariances": MATRICES[0]}),
    "mixture": (e.GaussianMixture(), MIXED | {"covariances": np.ones((2, 2, 2))}),
    "tied mixture": (e.GaussianMixture(covariance_type="tied"), MIXED | {"covariances": MATRICES}),
    "log-normal": (e.LogNormal(), {"log_means": MEANS, "log_variances": np.divide(SHAPES, 9)}),
    "multinomial": (e.Multinomial(emission_prior=0, n_trials=6), {"probabilities": ROWS}),
    "negative binomial": (e.NegativeBinomial(), {"means": AMOUNTS, "shapes": SHAPES}),
    "poisson": (e.Poisson(), {"rates": AMOUNTS}),
    "student": (e.StudentT(), {"means": MEANS, "scales": np.ones((2, 2)), "dofs": SHAPES}),
    "von mises": (e.VonMises(), {"means": MEANS, "concentrations": SHAPES}),
    "weibull": (e.ScipyFamily(stats.weibull_min, {"loc": 0}), {"c": SHAPES, "scale": AMOUNTS}),
    "zeros and gamma": (
        e.ZeroInflated(e.Gamma()),
        ZEROS | {"family__means": AMOUNTS, "family__shapes": SHAPES},
    ),
    "zeros and counts": (e.ZeroInflated(e.Poisson()), ZEROS | {"family__rates": AMOUNTS}),
    "zeros and own": (
        e.ZeroInflated(Logistic()),
        ZEROS | {"family__locations": MEANS, "family__scales": np.ones((2, 2))},
    ),
    "own": (Logistic(), {"locations": MEANS, "scales": np.divide(SHAPES, 4)}),
    "own joint": (Correlated(), {"means": MEANS, "covariances": MATRICES}),
    "parts": (
        {0: e.Poisson(), 1: e.Categorical(emission_prior=0)},
        {"0__rates": [[1.0], [6.0]], "1__emissionprob": ROWS},
    ),
}
NAMES = [*FAMILIES, "arcs"]


def true_model(name, **settings):
    settings = {"startprob": START, "transmat": MOVES, "transition_prior": 0} | settings
    if name == "arcs":
        table = [ROWS, [[0.2, 0.7, 0.1], [0.05, 0.05, 0.9]]]
        return ArcEmissionHMMEstimator.from_parameters(
            emissionprob=table, emission_prior=0, **settings
        )
    family, values = FAMILIES[name]
    return HMMEstimator.from_parameters(emissions=family, **values, **settings)


def draw(model, n_sequences, n_steps, gaps=0.0, seed=0):
    """Return ``(sequences, steps, columns)`` floats, of which some are missing."""
    X = model.sample(n_sequences, n_steps, random_state=seed)[0].astype(float)
    X = X.reshape(n_sequences, n_steps, -1)
    X[np.random.default_rng(seed).random(X.shape) < gaps] = np.nan
    return X


def slopes(model, X):
    """Differentiate the log-likelihood numerically, by each free direction of the emissions."""
    transitions, emission = as_in_training(model)[1]
    batch, found = model._read_encoded(X)[1], {}

    def total(values):
        moved = model._model()._replace(emission=emission._with_values(values))
        return log_likelihoods(moved.runner(batch, 1)).sum()

    for name, (constraint, is_free) in emission._free(transitions.transmat > 0).items():
        value = emission._values()[name]
        entries, directions = free_directions(constraint, is_free, value)
        totals = [
            total({name: value + step.reshape(value.shape)})
            for direction in directions.toarray()
            for step in (1e-6 * direction, -1e-6 * direction)
        ]
        found[name] = entries, directions, np.subtract(totals[::2], totals[1::2]) / 2e-6
    return found


def coverage(truth, n_simulations, shape, **settings):
    """The share of 95% intervals that hold the truth, for each row of the summary.

    Each fit starts from the truth, so that the states keep their numbers.
    """
    with warnings.catch_warnings(action="ignore"):  # the truth is no optimum
        rows = truth.summary(truth.sample(*shape, 0, **settings)[0]).rows
    true = {(r["parameter"], r["index"]): r["estimate"] for r in rows if r["status"] != "fixed"}
    hits = dict.fromkeys(true, 0)
    for seed in range(n_simulations):
        X = truth.sample(*shape, seed, **settings)[0]
        for row in clone(truth).fit(X).summary(X).rows:
            if (key := (row["parameter"], row["index"])) in true:
                hits[key] += row["lower"] <= true[key] <= row["upper"]
    return {key: n_hits / n_simulations for key, n_hits in hits.items()}
