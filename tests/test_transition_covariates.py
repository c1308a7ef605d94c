"""Covariates in the transitions, against enumeration, depmixS4 and planted effects."""

import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest
import real_data
import truth
from scipy import stats
from scipy.special import expit, log_softmax, logsumexp

from skhmm import HMMClassifier, HMMEstimator, HMMOutlierDetector
from skhmm.emissions import Categorical, Gaussian
from skhmm.models.moves import transition_learner


def random_model(rng, zeros=0.0, stickiness=0.0, spread=2.0):
    rows = truth.random_rows(rng, (3, 3), zeros)
    return HMMEstimator.from_parameters(
        startprob=truth.random_rows(rng, (3,)),
        transition_intercept=truth.log(rows) + stickiness * np.eye(3),
        transition_coef=rng.normal(size=(3, 3, 2)),
        transition_covariates=[1, 2],
        emissions={0: Gaussian()},
        **{"0__means": spread * rng.normal(size=3), "0__covariances": np.ones(3)},
    )


def log_terms(model, x):
    """Each step's log emissions, and the log matrix of the move into it."""
    emissions = np.nan_to_num(stats.norm.logpdf(x[:, :1], model.emissions_[0].means_.T))
    logits = model.transition_intercept_ + np.einsum(
        "tc,ijc->tij", x[:, 1:], model.transition_coef_
    )
    return emissions, log_softmax(logits, axis=2)


def planted(n_steps, rng, slope=1.5, drive=None):
    """A high covariate pushes the chain toward its second state."""
    drive = rng.normal(size=n_steps) if drive is None else drive
    states = np.zeros(n_steps, int)
    for t in range(1, n_steps):
        leaving = expit(-2 + slope * drive[t] * (1 - 2 * states[t - 1]))
        states[t] = states[t - 1] ^ (rng.random() < leaving)
    return pd.DataFrame({"y": rng.normal(3.0 * states), "drive": drive})


def fit(X, **settings):
    settings = {"transition_covariates": ["drive"], "random_state": 0} | settings
    return HMMEstimator(2, **settings).fit(X)


@pytest.mark.parametrize("seed", range(6))
def test_every_method_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, zeros=0.3 * (seed % 2), spread=[2, 2, 40][seed % 3])
    x = rng.normal(size=(6, 3))
    x[3, 0] = np.nan
    emissions, moves = log_terms(model, x)
    paths, t = np.array(list(product(range(3), repeat=6))), np.arange(6)
    joint = np.log(model.startprob_)[paths[:, 0]] + emissions[t, paths].sum(axis=1)
    joint += moves[t[1:], paths[:, :-1], paths[:, 1:]].sum(axis=1)
    gamma, xi = truth.marginals(paths, joint, 3)
    assert model.log_likelihood(x) == pytest.approx(logsumexp(joint))
    np.testing.assert_allclose(model.predict_proba(x), gamma, atol=1e-12)
    best, path = model.decode(x)
    assert best == pytest.approx(joint.max())
    np.testing.assert_array_equal(path, paths[joint.argmax()])
    tables = model.forward_backward(x)
    np.testing.assert_allclose(tables.xi, xi, atol=1e-12)
    np.testing.assert_allclose(logsumexp(tables.log_alpha + tables.log_beta, 1), logsumexp(joint))
    np.testing.assert_allclose(model.n_best(x, 5)[0], np.sort(joint)[::-1][:5])
    draws = model.sample_paths(x, 2000, random_state=0)
    np.testing.assert_allclose(np.eye(3)[draws].mean(axis=0), gamma, atol=0.05)


@pytest.mark.parametrize(("stickiness", "spread"), [(0, 2), (12, 0.05), (2, 60)])
def test_a_long_series_is_stitched_exactly(stickiness, spread):
    rng = np.random.default_rng(0)
    model = random_model(rng, 0.2, stickiness, spread)
    x = rng.normal(size=(5000, 3))
    emissions, moves = log_terms(model, x)
    alphas = [np.log(model.startprob_) + emissions[0].astype(np.longdouble)]
    best, betas = alphas[0], [np.zeros(3, np.longdouble)]
    for t in range(1, len(x)):
        alphas.append(np.logaddexp.reduce(alphas[-1][:, None] + moves[t]) + emissions[t])
        best = (best[:, None] + moves[t]).max(axis=0) + emissions[t]
        betas.append(np.logaddexp.reduce(moves[-t] + emissions[-t] + betas[-1], axis=1))
    total = np.logaddexp.reduce(alphas[-1])
    assert model.log_likelihood(x) == pytest.approx(float(total), rel=1e-12)
    assert model.decode(x)[0] == pytest.approx(float(best.max()), rel=1e-12)
    gamma = np.exp(np.array(alphas) + betas[::-1] - total).astype(float)
    np.testing.assert_allclose(model.predict_proba(x), gamma, atol=1e-9)


@pytest.mark.parametrize(("n_steps", "spread"), [(30, 2), (30, 40), (5000, 2)])
def test_the_gradient_matches_finite_differences(n_steps, spread):
    rng = np.random.default_rng(1)
    model = random_model(rng, 0.2, spread=spread)
    X = [rng.normal(size=(n_steps, 3)), rng.normal(size=(7, 3))]
    truth.check_transition_gradient(transition_learner(model), model, X)


@pytest.mark.parametrize(
    ("shift", "with_accuracy", "published"),
    [(1, False, -38.12190), (0, False, -36.97810), (1, True, -248.97220), (0, True, -247.89151)],
)
def test_the_fits_of_depmixs4(shift, with_accuracy, published):
    X = [
        rows.assign(drive=rows["Pacc"].shift(shift))
        for _, rows in real_data.table("series/speed.csv").groupby("series")
    ]
    emissions = {"rt": Gaussian()} | ({"corr": Categorical()} if with_accuracy else {})
    model = fit(X, emissions=emissions, transition_prior=0)
    assert model.log_likelihood(X) == pytest.approx(published, abs=0.1)


@pytest.mark.parametrize("algorithm", ["baum-welch", "viterbi"])
def test_planted_effects_are_found_in_any_units(algorithm):
    X = planted(6000, np.random.default_rng(0))
    model = fit(X, algorithm=algorithm)
    np.testing.assert_allclose(model.transition_coef_[..., 0], [[0, 1.5], [-1.5, 0]], atol=0.35)
    np.testing.assert_allclose(model.transition_intercept_, [[0, -2], [-2, 0]], atol=0.35)
    assert model.n_parameters_ == 1 + 4 + 4
    rescaled = fit(X.assign(drive=1e-4 * X["drive"] + 100), algorithm=algorithm)
    np.testing.assert_allclose(1e-4 * rescaled.transition_coef_, model.transition_coef_, atol=1e-4)
    np.testing.assert_allclose(rescaled.transmat_, model.transmat_, atol=1e-5)


def test_categories_and_repeated_or_constant_columns():
    rng = np.random.default_rng(0)
    X = planted(4000, rng, drive=rng.integers(2, size=4000))
    expected = fit(X).log_likelihood(X)
    named = X.assign(drive=np.where(X["drive"], "wet", "dry"))
    assert fit(named).log_likelihood(named) == pytest.approx(expected)
    padded = X.assign(again=2.0 * X["drive"], constant=7.0)
    model = fit(padded, transition_covariates=["drive", "again", "constant"], transition_prior=0)
    assert model.log_likelihood(padded) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("prior", [0.01, 0])
def test_perfect_separation_stays_finite(prior):
    rng = np.random.default_rng(0)
    drive = rng.normal(size=500)
    X = pd.DataFrame({"y": rng.normal(20.0 * (drive > 0)), "drive": drive})
    model = fit(X, transition_prior=prior)
    assert np.isfinite(model.transition_coef_).all() and model.converged_
    np.testing.assert_array_equal(model.predict(X), drive > 0)
    assert np.isfinite(model.log_likelihood(X.assign(drive=-1e6 * drive)))


def test_a_mask_holds_one_effect_at_zero():
    X, mask = planted(2000, np.random.default_rng(0)), np.zeros((2, 2, 1), bool)
    mask[1, 0] = True
    model = fit(X, transition_coef_init=0.0 * mask, fixed={"transition_coef": mask})
    assert model.transition_coef_[1, 0, 0] == 0 and abs(model.transition_coef_[0, 1, 0]) > 1
    assert model.n_parameters_ == 8


def test_partial_fit_nears_the_whole_fit():
    X = planted(6000, np.random.default_rng(0))
    model = HMMEstimator(2, transition_covariates=["drive"], random_state=0)
    for first in range(0, len(X), 200):
        model.partial_fit(X[first : first + 200])
    np.testing.assert_allclose(model.transition_coef_, fit(X).transition_coef_, atol=0.25)


def test_the_classifier_tells_opposite_effects_apart():
    rng = np.random.default_rng(0)
    X, y = [planted(80, rng, slope) for slope in [1.5, -1.5] * 20], np.array([0, 1] * 20)
    template = HMMEstimator(2, transition_covariates=["drive"], random_state=0)
    assert HMMClassifier(template).fit(X[:20], y[:20]).score(X[20:], y[20:]) > 0.9


def test_no_call_holds_a_matrix_for_every_step():
    rng, n_steps = np.random.default_rng(0), 50_000
    model = HMMEstimator.from_parameters(
        startprob=np.full(20, 0.05),
        transmat=np.full((20, 20), 0.05),
        transition_coef=rng.normal(size=(20, 20, 1)),
        transition_covariates=[1],
        emissions={0: Gaussian()},
        **{"0__means": np.arange(20.0), "0__covariances": np.ones(20)},
    )
    x = rng.normal(size=(n_steps, 2))
    model.predict(x[:9])
    tracemalloc.start()
    model.predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n_steps * 20 * 20 * 8 / 3


def test_the_terms_are_named_and_a_row_is_read_by_its_labels():
    X = planted(600, np.random.default_rng(0)).assign(site=["c", "a", "b"] * 200, age=range(600))
    model = fit(X, transition_covariates=["drive", "site", "age"])
    assert model.transition_terms_ == ["drive", "site[b]", "site[c]", "age"]
    logits = model.transition_intercept_ + model.transition_coef_ @ [0.5, 0, 1, 20]
    row = pd.Series({"age": 20, "y": 0, "site": "c", "drive": 0.5})
    found = model.transition_matrix(covariates=row)
    np.testing.assert_allclose(np.log(found), log_softmax(logits, axis=1))
    assert not hasattr(fit(X[["y"]], transition_covariates=None), "transition_terms_")


@pytest.mark.parametrize("filler", [1.7e9, -999.0, "(none)"])
def test_what_fills_the_first_rows_changes_nothing(filler):
    rng = np.random.default_rng(0)
    X = planted(600, rng)
    if isinstance(filler, str):
        X["drive"] = np.where(X["drive"] > 0, "win", "loss")
    blank, filled = (
        [table.iloc[first : first + 30] for first in range(0, 600, 30)]
        for table in (X.assign(drive=X["drive"].mask(X.index % 30 == 0, v)) for v in (None, filler))
    )
    expected, model = fit(blank, n_init=1), fit(filled, n_init=1)
    assert model.transition_terms_ == expected.transition_terms_
    np.testing.assert_allclose(model.transition_coef_, expected.transition_coef_)
    np.testing.assert_allclose(model.transmat_, expected.transmat_)
    assert expected.bic(filled) == pytest.approx(expected.bic(blank))


def test_a_mark_for_no_data_in_a_covariate_is_named():
    X = planted(300, np.random.default_rng(0))
    X.loc[[7, 90], "drive"] = -9999
    with pytest.warns(UserWarning, match="column 'drive' is -9999 in row 7, far from"):
        fit(X)


def test_the_outlier_detector_finds_moves_that_defy_their_covariate():
    rng = np.random.default_rng(0)
    X = [planted(100, rng, slope) for slope in [4] * 24 + [-4] * 2]
    model = HMMEstimator(2, transition_covariates=["drive"], random_state=0)
    assert HMMOutlierDetector(model).fit(X[:22]).predict(X[22:]).tolist() == [1, 1, -1, -1]
