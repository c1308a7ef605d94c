"""Regression and autoregression in the emissions: likelihoods, estimates and input."""

import pickle
import warnings
from itertools import product

import dask.bag
import numpy as np
import pandas as pd
import polars as pl
import pytest
import real_data
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit, logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from skhmm import FisherScores, HMMClassifier, HMMEstimator
from skhmm.emissions import (
    Bernoulli,
    Categorical,
    Gamma,
    Gaussian,
    NegativeBinomial,
    Poisson,
    StudentT,
    ZeroInflated,
)

pytestmark = pytest.mark.filterwarnings("error")
CHAIN = {"startprob": [0.4, 0.6], "transmat": [[0.9, 0.1], [0.2, 0.8]]}
KINDS = ["diag", "full", "tied", "spherical", "t", "bernoulli", "symbols", "poisson", "nb", "gamma"]
FAMILIES = {
    "t": StudentT,
    "bernoulli": Bernoulli,
    "symbols": Categorical,
    "poisson": Poisson,
    "nb": NegativeBinomial,
    "gamma": Gamma,
}


def family_of(kind, **terms):
    return FAMILIES[kind](**terms) if kind in FAMILIES else Gaussian(kind, **terms)


def known_model(kind, lags=2, **options):
    """Two states on two columns, or on one of three symbols; the last column is a covariate."""
    rng = np.random.default_rng(0)
    width, outputs = (1, 3) if kind == "symbols" else (2, 2)
    values = {
        "intercept": rng.normal(0.5, 0.7, (2, outputs)),
        "coef": rng.uniform(-0.3, 0.3, (2, outputs, 2 * lags + 1)),
    }
    values["coef"][..., -1] = [[-1], [1]] * np.arange(1, outputs + 1) / 2
    matrices = np.array([[[1, 0.6], [0.6, 0.8]], [[0.5, -0.2], [-0.2, 1.5]]])
    positive = np.array([[0.5, 1.0], [1.5, 0.8]])
    covariances = {"diag": positive, "full": matrices, "tied": matrices[0], "spherical": [0.5, 2]}
    if kind in covariances:
        values["covariances"] = covariances[kind]
    values |= {"scales": positive, "dofs": 4 + 4 * positive} if kind == "t" else {}
    values |= {"shapes": 5 * positive} if kind in ("nb", "gamma") else {}
    if kind == "symbols":
        values["intercept"][:, 0] = values["coef"][:, 0] = 0
    emissions = family_of(kind, covariates=[width], lags=lags)
    return HMMEstimator.from_parameters(**CHAIN | options, emissions=emissions, **values)


def simulated(model, n_steps, seed=0):
    x = np.random.default_rng(seed).normal(size=n_steps)
    return model.sample(1, n_steps, seed, covariates=x)[0][0].astype(float)


def log_densities(kind, fitted, X):
    """Each step's log density in each state, from SciPy. A step that lacks a term gives 0."""
    y, out = X[:, :-1], np.zeros((len(X), 2))
    lagged = {"poisson": np.log1p, "nb": np.log1p, "gamma": np.log}.get(kind, np.copy)(y)
    if kind == "symbols":
        lagged = (y == [1, 2]) + 0 * y
    for t, k in product(range(fitted.lags, len(X)), range(2)):
        terms = np.append(lagged[t - fitted.lags : t][::-1], X[t, -1])
        eta, seen = fitted.intercept_[k] + fitted.coef_[k] @ terms, ~np.isnan(y[t])
        if np.isnan(terms).any() or not seen.any():
            continue
        if kind not in FAMILIES:
            given = fitted.covariances_ if kind == "tied" else fitted.covariances_[k]
            matrix = given if given.ndim == 2 else given * np.eye(2)
            out[t, k] = stats.multivariate_normal(eta[seen], matrix[seen][:, seen]).logpdf(
                y[t, seen]
            )
        elif kind == "symbols":
            out[t, k] = np.log(softmax(eta)[int(y[t, 0])])
        else:
            shapes, mean = getattr(fitted, "shapes_", np.ones(2))[k], np.exp(eta)
            if kind == "t":
                each = stats.t.logpdf(y[t], fitted.dofs_[k], eta, fitted.scales_[k])
            else:
                each = {
                    "bernoulli": stats.bernoulli.logpmf(y[t], expit(eta)),
                    "poisson": stats.poisson.logpmf(y[t], mean),
                    "nb": stats.nbinom.logpmf(y[t], shapes, shapes / (shapes + mean)),
                    "gamma": stats.gamma.logpdf(y[t], shapes, scale=mean / shapes),
                }[kind]
            out[t, k] = each[seen].sum()
    return out


def with_gaps(X):
    X = X.copy()
    X[4, 0] = X[8, -1] = np.nan
    return X


def switching_table(n=400, seed=0):
    rng = np.random.default_rng(seed)
    states, x = np.cumsum(rng.random(n) < 0.05) % 2, rng.normal(size=n)
    season = rng.choice(["low", "mid", "high"], n)
    y = 2 * states + (1 - 2 * states) * x + (season == "mid") + rng.normal(0, 0.4, n)
    return pd.DataFrame({"x": x, "y": y, "season": season})


def fit(X, emissions, n_states=2, **options):
    return HMMEstimator(
        n_states, emissions=emissions, **{"n_init": 2, "random_state": 0} | options
    ).fit(X)


# Likelihoods


@pytest.mark.parametrize("kind", KINDS)
def test_likelihoods_and_paths_match_enumeration(kind):
    model = known_model(kind)
    X = with_gaps(simulated(model, 10))
    batch = [X, X[5:], X[:1]]  # lags must not cross from one to the next
    for sequence, score, proba in zip(
        batch, model.score_samples(batch), model.predict_proba(batch), strict=True
    ):
        paths = np.array(list(product(range(2), repeat=len(sequence))))
        joint = np.log(model.startprob_[paths[:, 0]])
        joint += np.log(model.transmat_[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
        joint += log_densities(kind, model.emissions_, sequence)[range(len(sequence)), paths].sum(1)
        assert score == pytest.approx(logsumexp(joint), abs=1e-10)
        assert_allclose(proba[:, 1], softmax(joint) @ paths, atol=1e-10)
        assert_array_equal(model.predict(sequence), paths[joint.argmax()])


@pytest.mark.parametrize("kind", KINDS)
def test_training_climbs_to_the_parameters_behind_the_data(kind):
    truth = known_model(kind, lags=1)
    X = simulated(truth, 3000)
    X[::37, 0] = np.nan
    model = fit(X, truth.emissions, keep_outliers=True)
    assert np.diff(model.history_).min() > -1e-8
    assert 0 < model.log_likelihood(X) - truth.log_likelihood(X) < model.n_parameters_ + 5
    slopes = [np.sort(m.emissions_.coef_[:, -1, -1]) for m in (model, truth)]
    assert_allclose(*slopes, atol=0.35)
    assert pickle.loads(pickle.dumps(model)).score(X) == model.score(X)


@pytest.mark.parametrize("kind", ["diag", "bernoulli", "symbols", "poisson", "nb", "gamma"])
def test_one_state_is_the_regression_of_statsmodels(kind):
    X = simulated(known_model(kind, lags=0), 500)[:, [0, -1]]
    y, terms = X[:, 0], sm.add_constant(X[:, 1])
    gamma = sm.families.Gamma(sm.families.links.Log())
    peer = {
        "diag": lambda: sm.OLS(y, terms).fit(),
        "bernoulli": lambda: sm.Logit(y, terms).fit(disp=0),
        "symbols": lambda: sm.MNLogit(y, terms).fit(disp=0),
        "poisson": lambda: sm.Poisson(y, terms).fit(disp=0),
        "nb": lambda: sm.NegativeBinomial(y, terms).fit(disp=0),
        "gamma": lambda: sm.GLM(y, terms, gamma).fit(),
    }[kind]()
    family = family_of(kind, covariates=[1], **{"emission_prior": 0} if kind == "symbols" else {})
    model = fit(X, family, 1, tol=1e-12)
    ours = [model.emissions_.intercept_[0, -1], model.emissions_.coef_[0, -1, 0]]
    assert_allclose(ours, peer.params[:, -1] if kind == "symbols" else peer.params[:2], atol=1e-4)
    assert model.n_parameters_ == peer.params.size + (kind in ("diag", "gamma"))


@pytest.mark.skipif(not real_data.FOLDER.exists(), reason="the real data sets are absent")
def test_the_published_fits_of_the_federal_funds_rate():
    X = pd.read_csv(real_data.FOLDER / "series" / "fedfunds.csv")
    options = {"n_init": "auto", "transition_prior": 0, "stationary_start": True}
    model = fit(X, {"fedfunds": Gaussian("tied", lags=1)}, **options)
    fitted = model.emissions_["fedfunds"]
    assert model.log_likelihood(X) == pytest.approx(-264.71069, abs=0.005)
    assert_allclose(fitted.intercept_[:, 0], [0.72446, -0.09888], atol=0.01)
    assert_allclose(fitted.coef_[:, 0, 0], [0.76314, 1.06117], atol=0.002)
    errors = model.standard_errors(X)
    assert_allclose(errors["fedfunds__intercept_"][:, 0], [0.28867, 0.11838], rtol=0.02)
    assert_allclose(errors["fedfunds__coef_"][:, 0, 0], [0.03372, 0.01850], rtol=0.02)
    model = fit(X, {"fedfunds": Gaussian("tied", lags=1, covariates=["ogap", "inf"])}, **options)
    assert model.log_likelihood(X) == pytest.approx(-229.25614, abs=0.005)
    assert_allclose(model.transmat_.diagonal(), [0.72793, 0.78854], atol=0.005)


@pytest.mark.parametrize("as_part", [False, True])
@pytest.mark.parametrize("kind", ["diag", "bernoulli"])
def test_starts_find_states_that_differ_only_in_their_slopes(kind, as_part):
    rng = np.random.default_rng(0)
    states, x = np.cumsum(rng.random(800) < 0.03) % 2, rng.normal(size=(800, 3))
    eta = (6 * states - 3) * x[:, 1] + x[:, 0]
    y = eta + rng.normal(size=800) if kind == "diag" else eta > rng.logistic(size=800)
    X, family = np.column_stack([y, x]), family_of(kind, covariates=[1, 2, 3])
    agreement = np.mean(
        fit(X, {0: family} if as_part else family, n_init="auto").predict(X) == states
    )
    assert max(agreement, 1 - agreement) > 0.92


# Choosing the lags


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_white_noise_gains_nothing_from_lags(unit):
    rng = np.random.default_rng(0)
    X, held_out = rng.normal(0, unit, (2, 20, 100, 1))
    models = [fit(X, Gaussian(lags=lags), 1) for lags in (0, 1, 4, 12)]
    assert np.argmin([model.bic(X) for model in models]) == 0
    scores = np.array([model.score(held_out) for model in models])
    assert (abs(scores - scores[0]) < 1.5).all()  # unscaled, 12 lags would move it by over 60
    assert scores[-1] < scores[0]


@pytest.mark.parametrize("slope", [0, 0.7])
@pytest.mark.parametrize(("shape", "gaps"), [((100, 10, 1), 0), ((1000, 1), 0.1)])
def test_bic_finds_the_lags_of_short_sequences_and_of_a_series_with_gaps(slope, shape, gaps):
    for rng in map(np.random.default_rng, range(6)):
        X = lfilter([1], [1, -slope], rng.normal(size=shape), axis=-2)
        X[rng.random(shape) < gaps] = np.nan
        with warnings.catch_warnings(action="ignore"):  # of the many unscored steps
            criteria = [fit(X, Gaussian(lags=lags), 1).bic(X) for lags in range(4)]
        assert np.argmin(criteria) == (slope > 0)


def test_weights_are_repeats_in_the_corrected_score():
    X, weights = np.random.default_rng(0).normal(size=(30, 20, 1)), np.arange(30) % 3
    model = fit(X, Gaussian(lags=2), 1)
    assert model.score(X, sample_weight=weights) == pytest.approx(model.score(X.repeat(weights, 0)))


@pytest.mark.parametrize("unit", [1 / 30, 1e-12, 1e-200])
def test_the_corrected_score_takes_weights_as_shares_too(unit):
    X, weights = np.random.default_rng(0).normal(size=(30, 20, 1)), np.arange(30) % 3
    model = fit(X, Gaussian(lags=2), 1)
    expected = model.score(X.repeat(weights, 0))
    assert model.score(X, sample_weight=unit * weights) == pytest.approx(expected)


def test_each_part_is_scaled_up_by_its_own_likelihood():
    rng = np.random.default_rng(0)
    X = np.dstack([rng.normal(0, 1e6, (9, 20)), rng.poisson(2, (9, 20))])  # too few to correct
    model = fit(X, {0: Gaussian(lags=5), 1: Poisson()}, 1)
    counts = stats.poisson.logpmf(X[..., 1], X[..., 1].mean()).sum()
    total = (model.log_likelihood(X) - counts) * 20 / 15 + counts
    assert model.score(X) == pytest.approx(total / 9)
    assert model.aic(X) == pytest.approx(2 * model.n_parameters_ - 2 * total)
    weights = np.arange(9) % 4
    assert model.score(X, sample_weight=weights) == pytest.approx(model.score(X.repeat(weights, 0)))


def test_a_search_finds_the_lags_of_a_part():
    values = {"y__intercept": [0], "y__coef": [[0.2, -0.7]], "y__covariances": [1]}
    truth = HMMEstimator.from_parameters(
        startprob=[1], transmat=[[1]], emissions={"y": Gaussian(lags=2)}, **values
    )
    X, model = truth.sample(1, 300, 0)[0][0], HMMEstimator(1, emissions={"y": Gaussian()})
    search = GridSearchCV(model, {"emissions__y__lags": [0, 1, 2]}, cv=TimeSeriesSplit(2)).fit(X)
    assert search.best_estimator_.emissions_["y"].terms_ == ["y[t-1]", "y[t-2]"]


# Covariates as users hold them


def test_categories_in_every_form_are_their_indicators():
    X = switching_table()
    by_hand = X.assign(low=1.0 * (X.season == "low"), mid=X.season == "mid")
    expected = fit(
        by_hand.drop(columns="season"), Gaussian(covariates=["x", "low", "mid"])
    ).emissions_
    assert expected.terms_ == ["x", "low", "mid[True]"]
    for table in (X, X.astype({"season": "category"}), pl.DataFrame(X.to_dict("list"))):
        fitted = fit(table, Gaussian(covariates=["x", "season"])).emissions_
        assert fitted.terms_ == ["x", "season[low]", "season[mid]"]
        assert_allclose(fitted.coef_, expected.coef_, atol=1e-6)
    declared = X.assign(season=pd.Categorical(X.season, ["unused", "mid", "low", "high"]))
    model = fit([declared[:200], declared[200:]], Gaussian(covariates=["x", "season"]))
    assert model.emissions_.terms_ == ["x", "season[low]", "season[high]"]
    with pytest.raises(ValueError, match="'season' is 'unused' in row 0, a level that fit never"):
        model.score(X.assign(season="unused"))


def test_units_and_offsets_change_only_the_coefficients():
    X, family = switching_table()[["x", "y"]], Gaussian(covariates=["x"], lags=1)
    moved = X.assign(x=1e-6 * X.x + 100, y=1e5 * X.y + 1e12)
    first, second = fit(X, family), fit(moved, family)
    assert_allclose(second.predict_proba(moved), first.predict_proba(X), atol=1e-5)
    assert_allclose(second.emissions_.coef_, first.emissions_.coef_ * [1, 1e11], rtol=1e-4)


def test_noise_may_be_far_less_than_the_spread():
    X = switching_table()[["x"]]
    noise = np.random.default_rng(1).normal(0, 1e-3, 400)
    X["y"] = np.repeat([1, -1, 1, -1], 100) * X.x + noise
    assert_allclose(fit(X, Gaussian(covariates=["x"])).emissions_.covariances_, 1e-6, rtol=0.25)


def test_no_state_sits_on_the_repeats_of_rounded_values():
    X = np.random.default_rng(0).normal(size=(1000, 1)).cumsum(axis=0).round()
    assert fit(X, Gaussian(lags=1), n_init=5).emissions_.covariances_.min() >= 0.25


def test_stale_readings_do_not_hide_the_regimes():
    rng, states = np.random.default_rng(0), np.repeat([0, 1] * 5, 100)
    X = (rng.normal(0, 1 + 2 * states) * (rng.random(1000) > 0.25)).cumsum()[:, np.newaxis]
    assert np.mean(fit(X, Gaussian(lags=1), n_init="auto").predict(X) == states) > 0.9


@pytest.mark.parametrize("kind", ["diag", "poisson"])
def test_collinear_and_constant_covariates_change_no_likelihood(kind):
    X = simulated(known_model(kind, lags=0), 300)[:, [0, -1]]
    wide = np.column_stack([X, 3 * X[:, 1] + 1, np.full(300, 0.1)])
    model = fit(wide, family_of(kind, covariates=[1, 2, 3]))
    expected = fit(X, family_of(kind, covariates=[1])).log_likelihood(X)
    assert model.log_likelihood(wide) == pytest.approx(expected, abs=0.01)
    assert abs(model.emissions_.coef_).max() < 2 and not model.emissions_.coef_[..., -1].any()


@pytest.mark.parametrize("kind", ["bernoulli", "symbols", "poisson", "nb"])
def test_perfect_separation_stays_finite(kind):
    x = np.linspace(-1, 1, 60)
    X = np.column_stack([x > 0, x if kind in ("bernoulli", "symbols") else x > 0])
    with pytest.warns(ConvergenceWarning):
        endless = fit(X, family_of(kind, covariates=[1]), 1, tol=0, max_iter=200)
    for model in (fit(X, family_of(kind, covariates=[1]), 1), endless):
        assert np.isfinite(model.emissions_.coef_).all()
        assert np.isfinite(model.score(np.column_stack([1 - X[:, 0], X[:, 1]])))


def test_covariates_raise_no_false_alarms_but_wild_readings_do():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": np.arange(300), "sale": np.arange(300) % 100 == 50})
    X["group_id"], X["y"] = X.day // 50, 500 * X.sale + rng.normal(size=300)
    family = Gaussian(covariates=["day", "sale", "group_id"])
    for data in (X, [X[:50], X[50:100], X[100:150]]):
        assert fit(data, family, 1).emissions_.coef_[0, 0, 1] == pytest.approx(500, abs=3)
    HMMClassifier(HMMEstimator(1, emissions=family)).fit([X[:50], X[50:100]] * 2, [0, 0, 1, 1])
    X.loc[70, "y"] = -9999
    with pytest.warns(UserWarning, match="-9999"):
        assert fit(X, family, 1).emissions_.covariances_ < 1.3


def test_many_unscored_steps_are_counted_in_a_warning():
    X = switching_table()[["x", "y"]]
    X.loc[:99, "x"] = np.nan
    with pytest.warns(UserWarning, match="100 of the 400 observed steps of X's column 'y'"):
        fit(X, Gaussian(covariates=["x"]))


@pytest.mark.parametrize(
    ("emissions", "options", "message"),
    [
        (Gaussian(covariates=["z"]), {}, "X has no column 'z'"),
        (Gaussian(covariates=[0.5]), {}, "covariates must list columns"),
        (Gaussian(covariates=["x", "x"]), {}, "names a column twice"),
        (Gaussian(covariates=["x", "y", "season"]), {}, "leaves none to model"),
        ({"y": Gaussian(lags=-1)}, {}, "lags must be an integer"),
        ({"y": Gaussian(lags=8)}, {}, "No step of X has all the lags"),
        ({"y": Gaussian(covariates=["y"])}, {}, "covariate of itself"),
        ({"y": Gaussian(covariates=[1])}, {}, "covariate of itself"),
        ({"y": Gaussian(covariates="x"), "x": Gaussian(covariates="y")}, {}, "covariate of itself"),
        ({"y": ZeroInflated(Poisson(lags=1))}, {}, "without covariates or lags"),
        ({"y": Gaussian()}, {"transition_covariates": ["y"]}, "would predict itself"),
    ],
)
def test_mistakes_are_named(emissions, options, message):
    with pytest.raises(ValueError, match=message):
        fit(switching_table(8), emissions, **options)


def test_only_a_first_row_may_lack_a_transition_covariate():
    X = switching_table()[["x", "y"]]
    X.loc[0, "x"] = np.nan
    model = fit(X, None, transition_covariates=["x"])
    with pytest.raises(ValueError, match="'x' is missing in row 1 of sequence 1"):
        model.score([X, X[1::-1]])
    stream = model.stream()
    stream.update(X[:5])
    for call in (stream.update, model.partial_fit):
        with pytest.raises(ValueError, match="'x' is missing in row 0"):
            call(X[:5])


# Given and fixed parameters


def test_a_fixed_intercept_of_zero_gives_a_line_through_the_origin():
    X = switching_table()[["x", "y"]] + 3
    options = {"emissions_init": {"intercept": [0]}, "fixed": ("intercept",)}
    model = fit(X, Gaussian(covariates=["x"]), 1, **options)
    assert model.emissions_.intercept_ == 0 and model.n_parameters_ == 2
    assert model.emissions_.coef_.item() == pytest.approx(X.x @ X.y / (X.x @ X.x))


def test_a_mask_on_correlated_columns_gives_seemingly_unrelated_regressions():
    X = simulated(known_model("tied", lags=0), 300)
    X = np.column_stack([X, np.sin(np.arange(300))])
    is_held = np.array([[[False, True], [True, False]]])
    options = {"emissions_init": {"coef": 0.0 * is_held}, "fixed": {"coef": is_held}, "tol": 1e-13}
    model = fit(X, Gaussian("full", covariates=[2, 3]), 1, **options)
    fitted = model.emissions_
    residuals = X[:, :2] - fitted.intercept_ - X[:, 2:] @ fitted.coef_[0].T
    slopes = np.linalg.solve(fitted.covariances_[0], residuals.T) @ X[:, 2:]
    assert_allclose(slopes[~is_held[0]], 0, atol=1e-4)
    assert not fitted.coef_[is_held].any() and model.n_parameters_ == 7


# Gradients and residuals


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_match_finite_differences(kind):
    truth = known_model(kind, lags=1)
    X = with_gaps(simulated(truth, 200))
    X[:, -1] = 2 * X[:, -1] + 1
    hmm = fit(X, truth.emissions, n_init=1, tol=0.1, keep_outliers=True)
    model, batch = hmm._model(), hmm._read_encoded(X)[1]
    fitted, rng = model.emission, np.random.default_rng(0)
    gradient = fitted._gradient(model.expect(batch, False, 1)[1])
    for name, value in fitted._values().items():
        step, scores = 1e-6 * rng.normal(size=value.shape), []
        if name == "covariances" and kind in ("full", "tied"):
            step += step.swapaxes(-1, -2)
        for sign in (1, -1):
            hmm.emissions_ = fitted._with_values({name: value + sign * step})
            scores.append(hmm.log_likelihood(X))
        expected = (scores[0] - scores[1]) / 2
        assert (gradient[name] * step).sum() == pytest.approx(expected, rel=1e-4, abs=1e-11)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_residuals_of_the_true_model_are_standard_normal(kind):
    model = known_model(kind)
    X = with_gaps(simulated(model, 1500))
    residuals = model.residuals(X, random_state=0)[:, 0]
    assert np.flatnonzero(np.isnan(residuals)).tolist() == [0, 1, 4, 5, 6, 8]
    assert stats.kstest(residuals[9:], "norm").pvalue > 0.01


@pytest.mark.parametrize("offset", [0, 1e4])
def test_standard_errors_of_one_state_are_those_of_statsmodels(offset):
    X = simulated(known_model("poisson", lags=0), 300)[:, [0, -1]] + [0, offset]
    errors = fit(X, Poisson(covariates=[1]), 1, tol=1e-12).standard_errors(X)
    peer = sm.GLM(X[:, 0], sm.add_constant(X[:, 1]), sm.families.Poisson()).fit()
    assert_allclose([errors["intercept_"].item(), errors["coef_"].item()], peer.bse, rtol=1e-3)


# Other ways to train


@pytest.mark.parametrize("kind", ["full", "t", "symbols", "nb"])
def test_partial_fit_follows_a_series_in_pieces(kind):
    truth = known_model(kind, lags=1)
    X = simulated(truth, 4000)
    model = HMMEstimator(2, emissions=truth.emissions, n_init=3, random_state=0, keep_outliers=True)
    for piece in np.split(X, range(600, 4000, 200)):
        model.partial_fit(piece)
    assert model.score(X) > truth.score(X) - 0.01


def test_partial_fit_carries_the_lags_over_single_rows():
    X = 0.8 ** np.arange(30.0)[:, np.newaxis] + np.random.default_rng(0).normal(0, 0.1, (30, 1))
    model = HMMEstimator(1, emissions=Gaussian(lags=2)).partial_fit(X[:20])
    for row in range(20, 30):
        before = model.emissions_
        model.partial_fit(X[row : row + 1])
        mean = before.intercept_.item() + before.coef_.ravel() @ X[[row - 1, row - 2], 0]
        density = stats.norm.logpdf(X[row, 0], mean, before.covariances_.item() ** 0.5)
        assert model.history_[-1] == pytest.approx(density)


def test_weights_threads_and_bags_agree_with_plain_fits():
    X, family = switching_table(), {"y": Gaussian(covariates=["x", "season"], lags=1)}
    batch = [X[first : first + 100] for first in range(0, 400, 100)]
    options = {"tol": 1e-12, "random_state": 0, "n_init": 2}
    expected = fit(batch + batch[:1], family, **options)
    bag = dask.bag.from_sequence(batch + batch[:1], npartitions=2)
    weighted = HMMEstimator(2, emissions=family, n_jobs=2, **options)
    weighted.fit(batch, sample_weight=[2, 1, 1, 1])
    with dask.config.set(scheduler="synchronous"):
        for model in (weighted, fit(bag, family, **options | {"n_init": 1})):
            assert_allclose(model.emissions_["y"].coef_, expected.emissions_["y"].coef_, atol=1e-5)
        assert expected.bic(bag) == pytest.approx(expected.bic(batch + batch[:1]))


def test_classes_may_differ_in_nothing_but_their_dynamics():
    given = {"startprob": [1], "transmat": [[1]], "intercept": [0], "covariances": [1]}
    family = Gaussian(lags=1, covariates=["x"])
    x = np.random.default_rng(0).normal(size=(20, 40, 1))
    X = [
        frame
        for seed, coef in enumerate([[0.6, 1], [-0.6, 1], [0.6, -1]])
        for frame in HMMEstimator.from_parameters(emissions=family, coef=[coef], **given).sample(
            20, 40, seed, covariates=x
        )[0]
    ]
    y = np.repeat([0, 1, 2], 20)
    for emissions in (family, {"y": family}):
        classifier = HMMClassifier(HMMEstimator(1, emissions=emissions)).fit(X[::2], y[::2])
        assert classifier.score(X[1::2], y[1::2]) == 1
    scores = FisherScores(HMMEstimator(2, emissions=family, n_init=1), random_state=0)
    assert np.isfinite(scores.fit_transform(X[::6])).all()
