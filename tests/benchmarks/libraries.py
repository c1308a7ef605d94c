"""The same four calls in each library.

Each function takes a workload and returns calls that give, for checking: ``score`` the total
log-likelihood, ``viterbi`` the first path, ``posteriors`` the first sequence's, and ``pass`` the
transition matrix after ``N_PASSES``. A call that a library lacks is left out.
"""

import logging

import numpy as np
from workloads import N_PASSES, N_SYMBOLS


def skhmm(work, n_jobs=-1):
    model = work.model(n_jobs=n_jobs)
    plain = {"emission_prior": 0} if work.is_symbolic else {"reg_covar": 0}
    learner = work.model(n_jobs=n_jobs, max_iter=N_PASSES, tol=0, transition_prior=0, **plain)
    return {
        "pass": lambda: learner.fit(work.X).transmat_,
        "score": lambda: model.log_likelihood(work.X),
        "viterbi": lambda: model.predict(work.X)[0],
        "posteriors": lambda: model.predict_proba(work.X)[0],
    }


def hmmlearn_model(work, implementation="scaling"):
    from hmmlearn import hmm

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    options = {
        "n_iter": N_PASSES,
        "tol": -np.inf,
        "init_params": "",
        "implementation": implementation,
    }
    if work.is_symbolic:
        model = hmm.CategoricalHMM(work.n_states, n_features=N_SYMBOLS, **options)
    else:
        model = hmm.GaussianHMM(work.n_states, work.covariance_type, covars_prior=0, **options)
    for name, value in work.params.items():
        setattr(model, name.replace("covariances", "covars") + "_", value.copy())
    return model


def hmmlearn(work):
    lengths = work.lengths
    X = np.concatenate(work.X).reshape(lengths.sum(), -1)
    mode = "scaling"
    try:
        hmmlearn_model(work).fit(X, lengths).score(X, lengths)
    except ValueError:
        mode = "log"
    model = hmmlearn_model(work, mode)
    return {
        "pass": lambda: hmmlearn_model(work, mode).fit(X, lengths).transmat_,
        "score": lambda: model.score(X, lengths),
        "viterbi": lambda: model.predict(X, lengths)[: lengths[0]],
        "posteriors": lambda: model.predict_proba(X, lengths)[: lengths[0]],
    }


def dynamax(work):
    """Its inference functions under jit and vmap, with the data already on the device.

    Ragged sequences are padded, which suits only scoring and posteriors.
    """
    import jax

    jax.config.update("jax_enable_x64", True)
    import jax.numpy as jnp
    from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother
    from jax.scipy.stats import multivariate_normal, norm

    lengths = work.lengths
    is_ragged = lengths.min() < lengths.max()
    X = work.X
    if is_ragged:
        X = [np.pad(x, (0, lengths.max() - len(x)), constant_values=N_SYMBOLS) for x in X]
    X, start = jnp.asarray(np.array(X)), {name: jnp.asarray(v) for name, v in work.params.items()}

    def emissions(p, x):
        if work.is_symbolic:
            return jnp.vstack([jnp.log(p["emissionprob"]).T, jnp.zeros(work.n_states)])[x]
        if work.covariance_type == "diag":
            return norm.logpdf(x[:, None], p["means"], jnp.sqrt(p["covariances"])).sum(axis=2)
        each = jax.vmap(multivariate_normal.logpdf, (None, 0, 0), 1)
        return each(x, p["means"], p["covariances"])

    def over_batch(function):
        def one(p, x):
            return function(p["startprob"], p["transmat"], emissions(p, x))

        return jax.vmap(one, (None, 0))

    @jax.jit
    def one_pass(p, X):
        found = over_batch(hmm_smoother)(p, X)
        moves = found.trans_probs.sum(axis=0)
        new = {
            "startprob": found.initial_probs.mean(axis=0),
            "transmat": moves / moves.sum(axis=1, keepdims=True),
        }
        shares = found.smoothed_probs.reshape(-1, work.n_states)
        shares, steps = shares / shares.sum(axis=0), X.reshape(len(shares), -1)
        if work.is_symbolic:
            return new | {"emissionprob": jax.ops.segment_sum(shares, steps[:, 0], N_SYMBOLS).T}
        means = shares.T @ steps
        if work.covariance_type == "diag":
            return new | {"means": means, "covariances": shares.T @ steps**2 - means**2}
        second = jnp.einsum("tk,td,te->kde", shares, steps, steps)
        return new | {"means": means, "covariances": second - means[:, None] * means[:, :, None]}

    def fit():
        p = start
        for _ in range(N_PASSES):
            p = one_pass(p, X)
        return np.asarray(p["transmat"])

    score = jax.jit(lambda p, X: over_batch(hmm_filter)(p, X).marginal_loglik.sum())
    smooth = jax.jit(lambda p, X: over_batch(hmm_smoother)(p, X).smoothed_probs)
    decode = jax.jit(over_batch(hmm_posterior_mode))
    calls = {
        "score": lambda: float(score(start, X)),
        "posteriors": lambda: np.asarray(smooth(start, X))[0, : lengths[0]],
    }
    if not is_ragged:
        calls |= {"pass": fit, "viterbi": lambda: np.asarray(decode(start, X))[0]}
    return calls


def deeptime(work):
    """It has symbols and one Gaussian channel, and gives posteriors only while fitting."""
    from deeptime.markov import hmm

    p = work.params
    if work.is_symbolic:
        outputs = hmm.DiscreteOutputModel(p["emissionprob"])
        X = [x.astype(np.int32) for x in work.X]
    elif p["means"].shape[1] == 1:
        outputs = hmm.GaussianOutputModel(
            work.n_states, p["means"][:, 0], p["covariances"][:, 0] ** 0.5
        )
        X = [x[:, 0].copy() for x in work.X]
    else:
        return {}
    model = hmm.HiddenMarkovModel(p["transmat"], outputs, p["startprob"])
    learner = hmm.MaximumLikelihoodHMM(
        model, lagtime=1, reversible=False, accuracy=-np.inf, maxit=N_PASSES
    )
    calls = {
        "pass": lambda: learner.fit(X).fetch_model().transition_model.transition_matrix,
        "score": lambda: model.compute_observation_likelihood(X),
    }
    if work.is_symbolic:
        calls["viterbi"] = lambda: model.compute_viterbi_paths(X)[0]
    return calls


def pomegranate(work):
    """On the CPU in float64. It learns an end that can't be turned off, so its fit differs."""
    import torch
    from pomegranate.distributions import Categorical, Normal
    from pomegranate.hmm import DenseHMM

    p = {name: torch.tensor(value) for name, value in work.params.items()}
    lengths = work.lengths
    batches = [
        torch.tensor(np.array([work.X[i] for i in np.flatnonzero(lengths == n)])).reshape(
            (lengths == n).sum(), n, -1
        )
        for n in dict.fromkeys(lengths.tolist())
    ]

    def build():
        if work.is_symbolic:
            states = [Categorical(row[None].clone()) for row in p["emissionprob"]]
        else:
            pairs = zip(p["means"].clone(), p["covariances"].clone(), strict=True)
            states = [Normal(m, c, covariance_type=work.covariance_type) for m, c in pairs]
        ends = torch.ones(work.n_states, dtype=torch.float64)
        chain = p["transmat"].clone(), p["startprob"].clone(), ends
        return DenseHMM(states, *chain, check_data=False).double()

    def fit():
        learner = build()
        for _ in range(N_PASSES):
            for batch in batches:
                learner.summarize(batch)
            learner.from_summaries()

    model = build()
    return {
        "pass": fit,
        "score": lambda: sum(float(model.log_probability(batch).sum()) for batch in batches),
        "viterbi": lambda: [model.viterbi(batch) for batch in batches][0][0].numpy(),  # noqa: RUF015
        "posteriors": lambda: [model.predict_proba(batch) for batch in batches][0][0].numpy(),  # noqa: RUF015
    }
