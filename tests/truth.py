"""Random models, and answers worked out from the definitions without any of skhmm's code."""

import copy
from itertools import product

import numpy as np
from scipy import stats
from scipy.special import logsumexp

import skhmm

KINDS = (
    "symbols",
    "arcs",
    "diag",
    "full",
    "tied",
    "spherical",
    "mixture",
    "full-mixture",
    "counts",
)


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def random_rows(rng, shape, zeros=0.0):
    rows = rng.dirichlet(np.ones(shape[-1]), shape[:-1])
    rows *= (rng.random(shape) >= zeros) | (rows == rows.max(axis=-1, keepdims=True))
    return rows / rows.sum(axis=-1, keepdims=True)


def random_model(kind, rng, n_states=3, zeros=0.0, ends=False, n_channels=2, **options):
    rows = random_rows(rng, (n_states, n_states + ends), zeros)
    if ends:
        rows[:, -1] *= 0.3
        rows[0, [0, -1]] += 0.05
        rows /= rows.sum(axis=1, keepdims=True)
        options["endprob"] = rows[:, -1]
    options |= {"startprob": random_rows(rng, (n_states,), zeros), "transmat": rows[:, :n_states]}
    if kind == "symbols":
        table = random_rows(rng, (n_states, 4), zeros)
        return skhmm.MultinomialHMMEstimator.from_parameters(emissionprob=table, **options)
    if kind == "arcs":
        table = random_rows(rng, (n_states, n_states, 4), zeros)
        return skhmm.ArcEmissionHMMEstimator.from_parameters(emissionprob=table, **options)
    if kind == "counts":
        rates = rng.uniform(0.5, 12, (n_states, n_channels))
        return skhmm.PoissonHMMEstimator.from_parameters(rates=rates, **options)
    family, layout = skhmm.GaussianHMMEstimator, (n_states,)
    if kind.endswith("mixture"):
        family, layout = skhmm.GaussianMixtureHMMEstimator, (n_states, 2)
        options["weights"] = random_rows(rng, layout)
        kind = kind.removesuffix("mixture").rstrip("-") or "diag"
    mixing = rng.normal(size=(*layout, n_channels, n_channels + 3))
    full = mixing @ mixing.swapaxes(-1, -2) / (n_channels + 3)
    covariances = {
        "full": full,
        "tied": full[..., 0, :, :],
        "diag": np.einsum("...dd->...d", full),
        "spherical": full[..., 0, 0],
    }[kind]
    means = 2 * rng.normal(size=(*layout, n_channels))
    return family.from_parameters(
        means=means, covariances=covariances, covariance_type=kind, **options
    )


def with_gaps(sequence, rng, share=0.2):
    return np.where(rng.random(sequence.shape) < share, np.nan, sequence)


def full_covariances(model):
    """One matrix for each mean."""
    identity, given = np.eye(model.means_.shape[-1]), model.covariances_
    if model.covariance_type == "tied":
        return np.broadcast_to(given[..., None, :, :], (*model.means_.shape, len(identity)))
    if model.covariance_type == "full":
        return given
    return (
        given[..., None] if model.covariance_type == "diag" else given[..., None, None]
    ) * identity


def log_emission(model, x):
    """The log-likelihood of one step in each state, or on each arc."""
    n_states = len(model.startprob_)
    seen = ~np.isnan(np.atleast_1d(x))
    if not seen.any():
        return np.zeros(n_states)
    if hasattr(model, "emissionprob_"):
        return log(model.emissionprob_[..., int(x)])
    x = np.atleast_1d(x)[seen]
    if hasattr(model, "rates_"):
        return stats.poisson.logpmf(x, model.rates_[:, seen]).sum(axis=1)
    covariances = full_covariances(model)
    densities = np.empty(model.means_.shape[:-1])
    for k in np.ndindex(densities.shape):
        covariance = covariances[k][np.ix_(seen, seen)]
        densities[k] = stats.multivariate_normal.logpdf(x, model.means_[k][seen], covariance)
    return logsumexp(densities + log(model.weights_), axis=1) if densities.ndim == 2 else densities


def on_arcs(model):
    return isinstance(model, skhmm.ArcEmissionHMMEstimator)


def log_weights(model, sequence):
    """The log weights of the first state, and of each later move with its emission."""
    emissions = [log_emission(model, x) for x in sequence]
    first = log(model.startprob_) + (0 if on_arcs(model) else emissions.pop(0))
    return first, [log(model.transmat_) + emission for emission in emissions]


def log_end(model):
    return log(getattr(model, "endprob_", np.ones(len(model.startprob_))))


def enumerate_paths(model, sequence, ended=True):
    """Every path with its log joint probability. Where arcs emit, a path has one more state."""
    first, moves = log_weights(model, sequence)
    paths = np.array(list(product(range(len(first)), repeat=len(moves) + 1)))
    joint = first[paths[:, 0]] + (log_end(model)[paths[:, -1]] if ended else 0)
    for t, weights in enumerate(moves):
        joint = joint + weights[paths[:, t], paths[:, t + 1]]
    return paths, joint


def marginals(paths, joint, n_states):
    """State and transition posteriors, by adding up paths."""
    shares = np.exp(joint - logsumexp(joint))
    one_hot = np.eye(n_states)[paths]
    gamma = np.einsum("p,ptk->tk", shares, one_hot)
    return gamma, np.einsum("p,pti,ptj->tij", shares, one_hot[:, :-1], one_hot[:, 1:])


def recursions(model, sequence):
    """For long sequences: the total, filtered and smoothed tables, moves, and the best score."""
    first, moves = log_weights(model, sequence)
    alphas, best = [first.astype(np.longdouble)], first.astype(np.longdouble)
    for t, weights in enumerate(moves):
        alphas.append(np.logaddexp.reduce(alphas[-1][:, None] + weights, axis=0))
        best = alphas[-1] if on_arcs(model) and not t else (best[:, None] + weights).max(axis=0)
    betas, counts = [log_end(model).astype(np.longdouble)], 0
    total = np.logaddexp.reduce(alphas[-1] + betas[0])
    for weights, alpha in zip(moves[::-1], alphas[-2::-1], strict=True):
        counts = counts + np.exp(alpha[:, None] + weights + betas[-1] - total)
        betas.append(np.logaddexp.reduce(weights + betas[-1], axis=1))
    alphas, steps = np.array(alphas), slice(on_arcs(model), None)
    filtered = np.exp(alphas - np.logaddexp.reduce(alphas, axis=1, keepdims=True))[steps]
    smoothed = np.exp(alphas + betas[::-1] - total)[steps]
    results = total, filtered, smoothed, counts, (best + log_end(model)).max()
    return [np.asarray(result, float) for result in results]


def path_score(model, sequence, path):
    """The log joint probability of a path; where arcs emit, summed over the first state."""
    first, moves = log_weights(model, sequence)
    start = logsumexp(first + moves.pop(0)[:, path[0]]) if on_arcs(model) else first[path[0]]
    steps = sum(weights[path[t], path[t + 1]] for t, weights in enumerate(moves))
    return start + steps + log_end(model)[path[-1]]


def check_transition_gradient(learner, model, X):
    """Compare the learner's gradient with finite differences of the public log-likelihood."""
    fitted, rng = model._model(), np.random.default_rng(0)
    statistics = fitted.expect(model._read_encoded(X)[1], False, 1)[1]
    gradient = learner.gradient(fitted.transitions, statistics)
    for name, (constraint, is_free) in learner.free(fitted.transitions).items():
        values, heights = learner.estimates(fitted.transitions)[name], []
        direction = rng.normal(size=values.shape) * is_free
        if constraint == "simplex":
            direction = values * (direction - (values * direction).sum(axis=-1, keepdims=True))
        for size in (1e-5, -1e-5):
            moved = learner.with_estimates(fitted.transitions, {name: values + size * direction})
            edited = copy.copy(model)
            vars(edited).update({key + "_": value for key, value in moved.values().items()})
            heights.append(edited.log_likelihood(X))
        slope = (gradient[name] * direction).sum()
        np.testing.assert_allclose(slope, (heights[0] - heights[1]) / 2e-5, rtol=1e-5, atol=1e-6)
