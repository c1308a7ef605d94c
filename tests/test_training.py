"""Baum-Welch against a peer, its topologies, and the quality of its default optima."""

import numpy as np
import pytest
import truth
from hmmlearn import hmm
from numpy.testing import assert_allclose, assert_array_equal
from planted import is_recovered, planted_model
from sklearn.exceptions import ConvergenceWarning

from skhmm import (
    ArcEmissionHMMEstimator,
    GaussianHMMEstimator,
    GaussianMixtureHMMEstimator,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
)

unconverged = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
FAMILIES = [MultinomialHMMEstimator, GaussianHMMEstimator, PoissonHMMEstimator]


@unconverged
@pytest.mark.parametrize("kind", ["symbols", "diag", "full", "tied", "spherical", "counts"])
@pytest.mark.parametrize("n_states", [2, 7])
def test_one_pass_equals_hmmlearn(kind, n_states):
    rng = np.random.default_rng(0)
    model = truth.random_model(kind, rng, n_states, n_channels=5)
    X = [x[: rng.integers(1, 60)] for x in model.sample(70, 60, rng)[0]]
    options = {"n_iter": 1, "init_params": ""}
    names = {"startprob_": "startprob_", "transmat_": "transmat_"}
    if kind == "symbols":
        peer, names["emissionprob_"] = hmm.CategoricalHMM(n_states, **options), "emissionprob_"
        model.set_params(emission_prior=0)
    elif kind == "counts":
        peer, names["rates_"] = hmm.PoissonHMM(n_states, **options), "lambdas_"
    else:
        peer = hmm.GaussianHMM(n_states, kind, covars_prior=0, covars_weight=0, **options)
        peer.covars_, names["means_"] = model.covariances_, "means_"
        model.set_params(reg_covar=0)
    for ours, theirs in names.items():
        setattr(peer, theirs, getattr(model, ours))
    lengths = list(map(len, X))
    peer.fit(np.concatenate(X).reshape(sum(lengths), -1), lengths)
    model.set_params(max_iter=1, transition_prior=0).fit(X)
    assert_allclose(model.history_, peer.monitor_.history)
    for ours, theirs in names.items():
        assert_allclose(getattr(model, ours), getattr(peer, theirs), atol=1e-10)
    if "means_" in names:
        assert_allclose(
            truth.full_covariances(model), peer.covars_[:: len(peer.covars_) // n_states], atol=1e-9
        )


@unconverged
def test_one_pass_on_arcs_equals_enumeration():
    rng = np.random.default_rng(0)
    model = truth.random_model("arcs", rng, zeros=0.3)
    X, counts = model.sample(20, 4, rng)[0], 0.5 * (model.emissionprob_ > 0)
    for sequence in X:
        _, xi = truth.marginals(*truth.enumerate_paths(model, sequence), 3)
        counts += np.einsum("tij,tm->ijm", xi, np.eye(4)[sequence])
    model.set_params(max_iter=1, emission_prior=0.5).fit(X)
    assert_allclose(model.emissionprob_, counts / counts.sum(axis=2, keepdims=True))


@unconverged
@pytest.mark.parametrize("kind", ["symbols", "arcs"])
def test_viterbi_training_counts_the_best_paths(kind):
    rng = np.random.default_rng(0)
    model = truth.random_model(kind, rng, ends=True)
    X = [rng.integers(4, size=rng.integers(1, 6)) for _ in range(30)]
    rows, emitted = np.ones((3, 4)), np.ones(model.emissionprob_.shape)
    for weight, sequence in enumerate(X, 1):
        paths, joint = truth.enumerate_paths(model, sequence)
        path = paths[joint.argmax()]
        np.add.at(rows, (path, [*path[1:], 3]), weight)
        np.add.at(
            emitted, (path[:-1], path[1:], sequence) if kind == "arcs" else (path, sequence), weight
        )
    model.set_params(algorithm="viterbi", max_iter=1, transition_prior=1, emission_prior=1)
    model.fit(X, sample_weight=np.arange(1, 31))
    assert_allclose(model.endprob_, rows[:, 3] / rows.sum(axis=1))
    assert_allclose(model.emissionprob_.sum(axis=-1), 1)
    assert_allclose(model.statistics_["moves"].sum(axis=0), rows[:, :3].sum(axis=0) - 3)
    assert_allclose(model.emissionprob_, emitted / emitted.sum(axis=-1, keepdims=True))


@pytest.mark.parametrize("family", [*FAMILIES, GaussianMixtureHMMEstimator])
def test_defaults_recover_planted_models(family):
    assert np.mean([is_recovered(family, seed) for seed in range(72)]) >= 0.98


def test_defaults_find_states_that_differ_in_spread():
    series = np.random.default_rng(0).normal(0, 0.2, (120, 1))
    series[80:, 0] += 5 * (-1) ** np.arange(40) + 4 * series[80:, 0]
    for seed in range(5):
        path = GaussianHMMEstimator(2, random_state=seed).fit(series).predict(series)
        assert_array_equal(path == path[-1], np.arange(120) >= 80)


@pytest.mark.parametrize("family", FAMILIES)
def test_learned_states_come_in_the_same_order(family):
    X, _ = planted_model(family, 0).sample(10, 200, random_state=0)
    fits = [family(3, random_state=seed, tol=1e-9).fit(X) for seed in range(4)]
    for fitted in fits:
        assert_allclose(fitted.transmat_, fits[0].transmat_, atol=1e-3)
    keys = {"means_": [1], "rates_": [1], "emissionprob_": [0, 1, 2]}
    (order,) = [
        getattr(fits[0], name) @ key for name, key in keys.items() if hasattr(fits[0], name)
    ]
    assert (np.diff(order) > 0).all()


@pytest.mark.parametrize(
    ("topology", "moves"),
    [
        ("left-right", "00 01 11 12 22 23 33 34 44 45 55"),
        ("left-right-skip", "00 01 02 11 12 13 22 23 24 33 34 35 44 45 55"),
        ("parallel", "00 01 03 11 12 22 25 33 34 44 45 55"),
        ("chain", "01 12 23 34 45 55"),
    ],
)
@pytest.mark.parametrize("family", [*FAMILIES, ArcEmissionHMMEstimator])
@unconverged
def test_named_topologies(family, topology, moves):
    X = list(np.random.default_rng(0).integers(3, size=(20, 12)))
    fitted = family(6, topology=topology, transition_prior=5, max_iter=5, random_state=0).fit(X)
    assert " ".join(f"{i}{j}" for i, j in np.argwhere(fitted.transmat_)) == moves
    assert_array_equal(fitted.startprob_, np.eye(6)[0])


def test_masks_and_zeros_survive_priors():
    X, mask = ["abcabcabcab", "cabcab"], np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1]], bool)
    assert_array_equal(
        MultinomialHMMEstimator(topology=mask, transition_prior=9).fit(X).transmat_ > 0, mask
    )
    fitted = MultinomialHMMEstimator(
        startprob_init=[0.5, 0, 0.5], transmat_init=mask / 2, emissionprob_init=mask / 2,
        transition_prior=9, emission_prior=9,
    ).fit(X)  # fmt: skip
    assert fitted.startprob_[1] == 0
    assert_array_equal(fitted.transmat_ > 0, mask)
    assert_array_equal(fitted.emissionprob_ > 0, mask)


def test_parallel_branches_take_one_style_each():
    rng = np.random.default_rng(0)
    X = [
        np.repeat([0, 4 * sign, 8 * sign, 0], 6) + rng.normal(size=24) / 2 for sign in [1, -1] * 15
    ]
    fitted = GaussianHMMEstimator(6, topology="parallel", random_state=0).fit(X)
    branches = sorted(fitted.means_[1:5].reshape(2, 2).tolist())
    assert_allclose(branches, [[-4, -8], [4, 8]], atol=0.3)


def test_model_end_learns_the_length():
    fitted = MultinomialHMMEstimator(1, model_end=True, transition_prior=0).fit(["aaa", "aaaaa"])
    assert_allclose([fitted.endprob_[0], fitted.transmat_[0, 0]], [0.25, 0.75])
    lengths = list(map(len, fitted.sample(5000, 200, random_state=0)[0]))
    assert_allclose(np.mean(lengths), 4, rtol=0.05)
    assert not hasattr(fitted.set_params(model_end=False).fit(["aa"]), "endprob_")


def test_converged_is_honest():
    X, _ = planted_model(MultinomialHMMEstimator, 0).sample(10, 100, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        assert not MultinomialHMMEstimator(max_iter=3, random_state=0).fit(X).converged_
    fitted = MultinomialHMMEstimator(tol=1e-5, random_state=0).fit(X)
    gains = np.diff(fitted.history_) / 1000
    assert fitted.converged_ and gains[-1] < 1e-5 <= gains[:-1].min()


def test_partial_fit_adds_new_symbols():
    model = MultinomialHMMEstimator(1, emission_prior=0).partial_fit(["bbdd"]).partial_fit(["aacc"])
    assert model.symbols_.tolist() == list("abcd")
    step = 0.5**0.6
    assert_allclose(model.emissionprob_[0], np.array([step, 1 - step] * 2) / 2)


@unconverged
def test_progress_bars(capsys):
    MultinomialHMMEstimator(max_iter=2).fit(["abab"])
    assert capsys.readouterr() == ("", "")
    MultinomialHMMEstimator(verbose=1).fit(["abab"])
    shown = capsys.readouterr().err
    assert "Starts: 100%" in shown and "Passes" in shown


@pytest.mark.parametrize("case", ["rare counts", "rare levels", "noise channels"])
def test_defaults_see_past_the_bulk_and_the_noise(case):
    rare = np.array([[0.992, 0.004, 0.004], [0.12, 0.85, 0.03], [0.12, 0.03, 0.85]])
    chain = {"startprob": [1, 0, 0], "transmat": rare}
    if case == "rare counts":
        source = PoissonHMMEstimator.from_parameters(**chain, rates=[1, 12, 36])
    else:
        means = np.zeros((3, 1 if case == "rare levels" else 10))
        means[:, 0] = 0, 6, 12
        if case == "noise channels":
            chain["transmat"] = 0.9 * np.roll(np.eye(3), 1, axis=1) + 0.1 / 3
        source = GaussianHMMEstimator.from_parameters(
            **chain, means=means, covariances=1 + 0 * means
        )
    for seed in range(10):
        X, _ = source.sample(1, 2000, random_state=seed)
        assert (
            type(source)(random_state=seed).fit(X).log_likelihood(X) > source.log_likelihood(X) - 1
        )


def test_information_criteria_describe_the_fit_and_not_later_settings():
    fitted = MultinomialHMMEstimator(2).fit(["abcabc"])
    before = fitted.bic(["abc"])
    assert (
        fitted.n_parameters_ == 1 + 2 + 4 and fitted.set_params(n_states=5).bic(["abc"]) == before
    )
