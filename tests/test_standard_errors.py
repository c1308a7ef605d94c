"""Gradients, standard errors and summaries, against closed forms and published fits."""

import json
import pickle
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from inference_cases import MOVES, NAMES, START, coverage, draw, slopes, true_model
from numpy.testing import assert_allclose
from own_families import Logistic
from published import PUBLISHED
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from skhmm import (
    ArcEmissionHMMEstimator,
    GaussianHMMEstimator,
    HMMEstimator,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
)
from skhmm.emissions import Gaussian, NegativeBinomial, Poisson, StudentT

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", NAMES)
def test_the_gradient_matches_finite_differences(name):
    hmm = true_model(name)
    X, model = draw(hmm, 3, 20, gaps=0.1), hmm._model()
    model = model._replace(emission=model.emission._for_gradient())
    gradient = model.emitter._gradient(model.expect(hmm._read_encoded(X)[1], False, 1)[1])
    for parameter, (_, directions, expected) in slopes(hmm, X).items():
        assert_allclose(directions @ gradient[parameter].ravel(), expected, 1e-5, 1e-6)


def fit_plainly(X, n_states=2, kind=GaussianHMMEstimator, **settings):
    return kind(n_states, **{"transition_prior": 0, "random_state": 0} | settings).fit(X)


def two_regimes(seed=0, n_steps=400):
    model = GaussianHMMEstimator.from_parameters(
        startprob=START, transmat=MOVES, means=[0, 3], covariances=[1, 2]
    )
    return model.sample(1, n_steps, seed)[0][0]


@pytest.mark.parametrize("correlation", [0.3, 0.9999])
def test_one_state_has_the_textbook_errors(correlation):
    rng = np.random.default_rng(0)
    X = rng.multivariate_normal([0, 9], [[1, correlation], [correlation, 1]], 300) * [1e-5, 1e5]
    model = fit_plainly(X, 1, covariance_type="full")
    errors, (matrix,) = model.standard_errors(X), model.covariances_
    assert list(errors) == ["startprob_", "transmat_", "means_", "covariances_"]
    assert_allclose(errors["means_"][0] ** 2, matrix.diagonal() / 300, 1e-4)
    wishart = np.outer(matrix.diagonal(), matrix.diagonal()) + matrix**2
    assert_allclose(errors["covariances_"][0] ** 2, wishart / 300, 1e-4)
    text = ["a" * 60 + "b" * 30 + "c" * 10]
    errors = fit_plainly(text, 1, MultinomialHMMEstimator, emission_prior=0).standard_errors(text)
    assert_allclose(errors["emissionprob_"] ** 2, [[0.0024, 0.0021, 0.0009]], 1e-4)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "arcs"])
def test_every_family_has_errors_that_describe_its_estimates(name):
    truth = true_model(name)
    X = draw(truth, 40, 30, gaps=0.03)
    model = clone(truth).set_params(tol=1e-7, keep_outliers=True).fit(X)
    errors, true, found = model.standard_errors(X), values_of(truth), values_of(model)
    assert list(errors) == list(true)
    assert [e.shape for e in errors.values()] == [value.shape for value in true.values()]
    scores = np.concatenate([((found[key] - true[key]) / errors[key]).ravel() for key in true])
    assert abs(scores).max() < 4 and 0.4 < np.sqrt(np.mean(scores**2)) < 1.7


def values_of(hmm):
    transitions, emission = hmm._model()
    return {name + "_": v for name, v in (transitions.values() | emission._values()).items()}


def test_errors_match_the_hessian_of_the_likelihood_itself():
    """With ends and arcs; tables that forbid some symbols make the arcs identifiable."""
    table = np.array([[[0.7, 0.3, 0], [0, 0.4, 0.6]], [[0.5, 0, 0.5], [0, 0, 1]]])

    def build(theta):
        moves, emitted = np.reshape(theta[:4], (2, 2)), table.copy()
        emitted[table > 0] = *np.ravel([theta[4:], 1 - theta[4:]], "F"), 1
        return ArcEmissionHMMEstimator.from_parameters(
            startprob=[1, 0], transmat=moves, endprob=1 - moves.sum(axis=1), emissionprob=emitted,
            transition_prior=0, emission_prior=0, tol=1e-11, max_iter=9999,
        )  # fmt: skip

    model = build(np.array([0.7, 0.2, 0.2, 0.75, 0.7, 0.4, 0.5]))
    X = model.sample(300, 500, random_state=0)[0]
    errors = model.fit(X).standard_errors(X)
    entries = [0, 0, 1], [0, 1, 0], [0, 1, 0]
    theta, steps = np.append(model.transmat_, model.emissionprob_[entries]), 1e-4 * np.eye(7)
    hessian = np.zeros((7, 7))
    for i, j in zip(*np.triu_indices(7), strict=True):
        for a, b in product((1, -1), repeat=2):
            value = build(theta + a * steps[i] + b * steps[j]).log_likelihood(X)
            hessian[i, j] = hessian[j, i] = hessian[i, j] + a * b * value / 4e-8
    covariance = np.linalg.inv(-hessian)
    found = np.append(errors["transmat_"], errors["emissionprob_"][entries])
    assert_allclose(found**2, covariance.diagonal(), 1e-3)
    assert_allclose(errors["endprob_"][0] ** 2, covariance[:2, :2].sum(), 1e-3)
    assert not errors["startprob_"].any() and not errors["emissionprob_"][table == 0].any()


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9), (1e-40, -1e-36)])
@pytest.mark.parametrize("family", [Gaussian(), Logistic()], ids=["built in", "own"])
def test_units_and_offsets_do_not_matter(family, scale, offset):
    X, found = two_regimes(), []
    for data in (X, X * scale + offset):
        model = fit_plainly(data, kind=HMMEstimator, emissions=family, n_init=1, tol=1e-9)
        found.append(model.standard_errors(data))
    powers = {"startprob_": 0, "transmat_": 0, "covariances_": 2}
    for name, errors in found[0].items():
        assert_allclose(found[1][name], errors * scale ** powers.get(name, 1), 2e-3)


@pytest.mark.parametrize("prior", [0, 0.01])
def test_the_start_of_one_series_is_on_a_boundary(prior):
    X = two_regimes()
    X[0] = 1.2  # it could be from either state
    errors = fit_plainly(X, transition_prior=prior).standard_errors(X)
    assert np.isnan(errors.pop("startprob_")).all()
    assert all((value > 0).all() for value in errors.values())


def test_a_move_or_a_symbol_that_never_occurs_is_on_a_boundary():
    X = ["a" * 20 + "bc" * 10, "a" * 30 + "bbbc" * 5]
    errors = MultinomialHMMEstimator(2, random_state=0).fit(X).standard_errors(X)
    assert np.isnan(errors["transmat_"]).tolist() == [[False, False], [True, True]]
    assert np.isnan(errors["emissionprob_"]).tolist() == [[True] * 3, [True, False, False]]


def test_floors_and_caps_are_boundaries():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(300), rng.binomial(9, 0.5, 300), np.zeros(300)])
    parts = {0: StudentT(), 1: NegativeBinomial(), 2: Poisson()}
    errors = HMMEstimator(1, emissions=parts).fit(X).standard_errors(X)
    is_nan = [name for name, value in errors.items() if np.isnan(value).any()]
    assert is_nan == ["0__dofs_", "1__shapes_", "2__rates_"]
    idle = np.where(np.repeat([0, 1] * 3, 50), 0.0, rng.normal(9, 1, 300))[:, np.newaxis]
    with pytest.warns(UserWarning, match="rest on their floor"):
        model = fit_plainly(idle)
    assert np.isnan(model.standard_errors(idle)["covariances_"][:, 0]).tolist() == [True, False]


def test_fixed_and_forbidden_entries_have_no_error():
    rng = np.random.default_rng(0)
    X = [rng.normal(np.repeat([0, 3], rng.geometric(0.1, 2)))[:, np.newaxis] for _ in range(20)]
    held = {"means_init": [0, 2], "fixed": {"means": [True, False]}}
    errors = fit_plainly(X, topology="left-right", **held).standard_errors(X)
    assert (errors["means_"] > 0).tolist() == [[False], [True]] and errors["means_"][0] == 0
    assert (errors["transmat_"][0] > 0).all() and not errors["transmat_"][1].any()


@pytest.mark.parametrize(
    "settings", [{}, {"transition_prior": 0, "emission_prior": 0, "tol": 1e-12}]
)
def test_a_curved_ridge_is_named(settings):
    """Pairs of tosses have three free frequencies, and this model has five parameters."""
    X = [[0, 0]] * 200 + [[0, 1]] * 80 + [[1, 0]] * 60 + [[1, 1]] * 160
    model = MultinomialHMMEstimator(2, n_init=1, random_state=0, **settings).fit(X)
    with pytest.warns(UserWarning, match="singular.* for .*transmat_, emissionprob_"):
        errors = model.standard_errors(X)
    assert np.isnan(errors["emissionprob_"]).all()


def with_covariate(offset=0.0):
    rng = np.random.default_rng(0)
    dose = rng.normal(size=400)
    return pd.DataFrame({"y": two_regimes()[:, 0] + 0.5 * dose, "dose": dose + offset})


def test_a_regression_has_the_errors_of_least_squares():
    X = with_covariate(offset=2000)
    model = fit_plainly(X, 1, HMMEstimator, emissions=Gaussian(covariates=["dose"]))
    errors, expected = model.standard_errors(X), stats.linregress(X["dose"], X["y"])
    found = np.append(errors["coef_"], errors["intercept_"]) * np.sqrt(400 / 398)
    assert_allclose(found, [expected.stderr, expected.intercept_stderr], 1e-4)
    slope = next(row for row in model.summary(X).rows if row["parameter"] == "coef_")
    assert slope["entry"] == "dose"
    assert_allclose(
        slope["p_value"], 2 * stats.norm.sf(expected.slope / errors["coef_"].item()), 1e-4
    )


@pytest.mark.parametrize("offset", [30, 1e6])
def test_a_covariate_far_from_zero_is_no_ridge(offset):
    settings = {"emissions": Gaussian(covariates=["dose"]), "transition_covariates": ["dose"]}
    near, far = (
        fit_plainly(X, 2, HMMEstimator, n_init=1, **settings).standard_errors(X)
        for X in (with_covariate(), with_covariate(offset))
    )
    for name in ("coef_", "covariances_", "transition_coef_", "transmat_"):
        assert_allclose(far[name], near[name], 1e-3)


def test_covariates_that_repeat_each_other_are_named_and_leave_the_other_errors():
    X = with_covariate().eval("twice = 2 * dose + 1")
    family = Gaussian(covariates=["dose", "twice"])
    with warnings.catch_warnings(action="ignore"):
        model = fit_plainly(X, 2, HMMEstimator, emissions={"y": family}, n_init=1)
    with pytest.warns(UserWarning, match="singular, or nearly so, for y__intercept_, y__coef_:"):
        errors = model.standard_errors(X)
    plain = fit_plainly(
        X, 2, HMMEstimator, emissions={"y": Gaussian(covariates=["dose"])}, n_init=1
    )
    assert_allclose(errors["y__covariances_"], plain.standard_errors(X)["y__covariances_"], 0.01)


def test_the_arc_model_with_free_tables_is_not_identifiable():
    model = true_model("arcs", max_iter=5000)
    X = draw(model, 20, 100)[:, :, 0]
    with pytest.warns(UserWarning, match="singular.* for .*emissionprob_"):
        model.fit(X).standard_errors(X)


def test_a_state_without_data_is_named_and_leaves_the_other_errors():
    X = two_regimes()
    with warnings.catch_warnings(action="ignore"):
        model = fit_plainly(X, 3, means_init=[0, 3, 900], covariances_init=[1, 1, 1])
    with pytest.warns(UserWarning, match=r"singular.*means_\[2, 0\], covariances_\[2, 0\]"):
        errors = model.standard_errors(X)
    assert_allclose(errors["means_"][:2], fit_plainly(X).standard_errors(X)["means_"], 0.01)
    assert np.isnan(errors["means_"][2])


def test_states_that_are_alike_are_named():
    X = two_regimes()
    twins = GaussianHMMEstimator.from_parameters(
        startprob=START, transmat=MOVES, means=[X.mean()] * 2, covariances=[X.var()] * 2
    )
    with pytest.warns(UserWarning, match="singular.* for startprob_, transmat_.*not at an optimum"):
        assert np.isnan(twins.standard_errors(X)["transmat_"]).all()


def test_other_data_than_the_fit_s_gets_a_warning():
    X = two_regimes()
    with pytest.warns(UserWarning, match="not at an optimum for X: .*means_"):
        fit_plainly(X).standard_errors(X + 0.5)


def test_outliers_are_left_out_as_in_the_fit():
    X, clean = two_regimes(), two_regimes()
    X[50], clean[50] = -9999, np.nan
    with pytest.warns(UserWarning, match="-9999"):
        model = fit_plainly(X)
    assert_allclose(model.standard_errors(X)["means_"], model.standard_errors(clean)["means_"])
    assert "Outliers left out, as in the fit: 1." in model.summary(X).notes


def test_weights_count_as_repeats_and_threads_change_nothing():
    X = [two_regimes(seed, 100) for seed in range(3)]
    X[1][5] = np.nan
    repeated = [X[0], X[1], X[1], X[1]]
    model = fit_plainly(repeated)
    expected = model.summary(repeated)
    weighted = model.set_params(n_jobs=2).summary(X, sample_weight=[1, 3, 0])
    assert (weighted.n_steps, weighted.n_sequences) == (397, 4)
    assert_allclose(weighted.bic, model.bic(repeated))
    assert_allclose(*(s.to_frame()["std_error"] for s in (weighted, expected)), 1e-5)


def test_bad_calls_are_refused():
    X = two_regimes()
    with pytest.raises(NotFittedError):
        GaussianHMMEstimator().standard_errors(X)
    with pytest.raises(ValueError, match="no observed step"):
        fit_plainly(X).standard_errors(X * np.nan)
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        fit_plainly(X).summary(X, level=95)
    with pytest.raises(ValueError, match="Fit again after changing the settings"):
        fit_plainly(X).set_params(stationary_start=True).standard_errors(X)
    even = np.full(50, 0.02)
    large = PoissonHMMEstimator.from_parameters(startprob=even, transmat=[even] * 50, rates=even)
    with pytest.raises(ValueError, match=r"2,549 free parameters.*limited to 2,000"):
        large.summary([[1]])


def test_intervals_cover_the_truth():
    """The benchmark ``errors`` runs 300 of these."""
    covered = coverage(true_model("poisson"), 40, (10, 40))
    assert 0.92 <= np.mean(list(covered.values())) <= 0.98


def test_intervals_stay_in_range_and_implied_figures_have_errors():
    X = two_regimes(3, 60)
    model = fit_plainly(X)
    table = model.summary(X).to_frame().query("status == 'estimated'").set_index("parameter")
    assert (table.lower < table.estimate).all() and (table.estimate < table.upper).all()
    assert table.loc[["transmat_", "long_run_share"], "upper"].max() < 1
    assert table.drop("means_").lower.min() > 0 and table.loc["mean_stay", "lower"].min() > 1
    leaving, errors = 1 - model.transmat_.diagonal(), model.standard_errors(X)["transmat_"][:, 0]
    assert_allclose(
        table.loc["mean_stay", ["estimate", "std_error"]].T,
        [1 / leaving, errors / leaving**2],
        1e-4,
    )
    assert_allclose(table.loc["long_run_share", "estimate"], model.stationary_distribution())
    narrow = model.summary(X, level=0.5).rows[0]
    assert_allclose(narrow["upper"] - narrow["estimate"], 0.67449 * narrow["std_error"], 1e-5)


def test_a_summary_gives_the_same_figures_in_every_form():
    name, symbol = "<b>$a_1$</b>", "x & y\\\n"
    x = two_regimes()[:, 0]
    X = pd.DataFrame(
        {name: x, "kind": np.where(np.random.default_rng(0).random(400) < 0.3, symbol, "z")}
    )
    model = HMMEstimator(2, random_state=0).fit(X)
    summary = pickle.loads(pickle.dumps(model.summary(X)))
    assert_allclose(
        [summary.log_likelihood, summary.aic, summary.bic],
        [model.log_likelihood(X), model.aic(X), model.bic(X)],
    )
    text, page, latex = str(summary), summary._repr_html_(), summary.to_latex()
    for form in (text, page, latex):
        assert f"{summary.bic:.3f}" in form and f"{summary.rows[0]['std_error']:#.3g}" in form
    assert name + "__means" in text and "x & y\\\\\\n" in text and "boundary" in text
    assert "<b>" not in page and "&lt;b&gt;" in page and "x &amp; y" in page
    assert r"\$a\_1\$" in latex and r"x \& y\textbackslash{}" in latex
    assert json.loads(json.dumps(summary.to_dict()))["rows"][0]["parameter"] == name + "__means_"
    assert summary.to_frame("polars")["estimate"].to_list() == [r["estimate"] for r in summary.rows]


@pytest.mark.parametrize("case", PUBLISHED)
def test_published_fits(case, data_folder):
    log_likelihood, found, expected = PUBLISHED[case].compare()
    assert abs(log_likelihood - PUBLISHED[case].log_likelihood) < 0.1
    assert_allclose(found, expected, 0.02)


def test_scales_that_were_edited_into_lists_give_the_same_errors():
    X = draw(model := true_model("diag"), 4, 50)
    expected = model.fit(X).standard_errors(X)["means_"]
    model = GaussianHMMEstimator(2, transition_prior=0, random_state=0).fit(X)
    model.spread_, model.grid_floors_ = model.spread_.tolist(), model.grid_floors_.tolist()
    assert_allclose(model.standard_errors(X)["means_"], expected, 0.01)
