"""Samples, streams and forecasts of models with lags and covariates."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from test_regression import CHAIN, KINDS, fit, known_model, simulated, switching_table, with_gaps

from skhmm import GaussianHMMEstimator, HMMEstimator
from skhmm.emissions import Bernoulli, Categorical, Gaussian, StudentT

pytestmark = pytest.mark.filterwarnings("error")
AHEAD = [0.5, -1.0, 0.3, 1.0]
LOGITS = {"transition_intercept": [[0, -1], [-2, 0]], "transition_coef": [[[0], [2]], [[-1], [0]]]}
CHAINS = {
    "durations": {"transmat": [[0, 1], [1, 0]], "duration_proba": [[0, 0.5, 0.5], [0.3, 0, 0.7]]},
    "ends": {"transmat": [[0.6, 0.1], [0.2, 0.75]], "endprob": [0.3, 0.05]},
    "covariates": {"transmat": None, "transition_covariates": [2]} | LOGITS,
}


def assert_forecast_matches_draws(model, X, kind):
    stream, n = model.stream(), 20_000
    stream.update(X)
    forecast = stream.forecast(4, covariates=AHEAD)
    for ours, theirs in zip(forecast, model.forecast([X], 4, covariates=AHEAD), strict=True):
        assert_allclose(ours, theirs[0])
    draws = stream.sample(n, 4, random_state=1, covariates=AHEAD)[0]
    for step in (0, 3):
        if draws.ndim == 1:
            values = np.array([each[step, :-1] for each in draws if len(each) > step])
        else:
            values = draws[:, step, :-1]
        if kind == "symbols":
            assert_allclose(
                (values == range(3)).mean(axis=0), forecast.symbol_proba[step], atol=0.015
            )
            continue
        errors = (values.mean(axis=0) - forecast.mean[step]) / values.std(axis=0)
        assert abs(errors).max() < 5 / len(values) ** 0.5
        assert_allclose(values.var(axis=0), forecast.variance[step], rtol=0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_forecasts_are_the_moments_of_a_streams_draws(kind):
    model = known_model(kind)
    assert_forecast_matches_draws(model, simulated(model, 8), kind)


@pytest.mark.parametrize(("chain", "kind"), list(product(CHAINS, ["full", "bernoulli", "poisson"])))
def test_forecasts_follow_every_kind_of_transitions(chain, kind):
    assert_forecast_matches_draws(
        known_model(kind, **CHAINS[chain]), simulated(known_model(kind), 5), kind
    )


def test_a_linear_forecast_matches_enumeration():
    model = known_model("full")
    X, fitted = simulated(model, 6), model.emissions_
    first, second = np.zeros(2), np.zeros(2)
    for path in product(range(2), repeat=4):
        chance = (model.filter_proba(X)[-1] @ model.transmat_)[path[0]]
        chance *= model.transmat_[path[:-1], path[1:]].prod()
        mean, covariance = X[:-3:-1, :2].ravel(), np.zeros((4, 4))
        for k, x in zip(path, AHEAD, strict=True):
            companion = np.vstack([fitted.coef_[k, :, :4], np.eye(2, 4)])
            mean, covariance = companion @ mean, companion @ covariance @ companion.T
            mean[:2] += fitted.intercept_[k] + fitted.coef_[k, :, 4] * x
            covariance[:2, :2] += fitted.covariances_[k]
        first += chance * mean[:2]
        second += chance * (covariance.diagonal() + mean**2)[:2]
    forecast = model.forecast(X, 4, covariates=AHEAD)
    assert_allclose([forecast.mean[-1], forecast.variance[-1]], [first, second - first**2])


def test_a_forecast_of_symbols_matches_the_likelihood_of_every_continuation():
    model = known_model("symbols")
    X = simulated(model, 6)
    futures = [np.vstack([X, np.column_stack([y, AHEAD])]) for y in product(range(3), repeat=4)]
    chances = softmax(model.score_samples(futures)).reshape(-1, 3)
    assert_allclose(model.forecast(X, 4, covariates=AHEAD).symbol_proba[-1], chances.sum(axis=0))


def test_a_random_walk_far_from_zero_and_one_with_no_variance():
    given = {"startprob": [1], "transmat": [[1]], "intercept": [0], "coef": [1]}
    model = HMMEstimator.from_parameters(emissions=Gaussian(lags=1), covariances=[1], **given)
    assert_allclose(model.forecast([[0], [1e12]], 3).variance[:, 0], [1, 2, 3])
    with pytest.warns(UserWarning, match="other values stand in"):
        lagged = given | {"coef": [[0.5, 0.5]], "covariances": [1]}
        model = HMMEstimator.from_parameters(emissions=Gaussian(lags=2), **lagged)
        assert model.forecast([[7], [np.nan]]).mean == 7
    model = HMMEstimator.from_parameters(emissions=StudentT(lags=1), scales=[1], dofs=[2], **given)
    forecast = model.forecast([[0], [3]], 3)
    assert (forecast.mean == 3).all() and np.isinf(forecast.variance).all()
    model = HMMEstimator.from_parameters(
        emissions=Gaussian(lags=1), covariances=[1], **given | {"coef": [3]}
    )
    with pytest.raises(ValueError, match="explosive"):
        model.sample(1, 1000)


@pytest.mark.parametrize("kind", ["full", "symbols", "poisson"])
def test_a_stream_keeps_its_lags_between_updates(kind):
    model = known_model(kind)
    X, stream, rows = with_gaps(simulated(model, 14)), model.stream(), []
    for piece in [X[0], X[1], X[2:2], X[2:5], X[5], X[6:]]:
        rows.append(stream.update(piece))
        stream = pickle.loads(pickle.dumps(stream))
    assert_allclose(np.vstack(rows), model.filter_proba(X))
    assert stream.log_likelihood_ == pytest.approx(model.log_likelihood(X))


def test_strings_may_have_lags():
    model = fit(["abcabcabcabc" * 5], Categorical(lags=1), 1)
    assert model.emissions_.terms_ == ["x0[t-1][b]", "x0[t-1][c]"]
    stream = model.stream()
    stream.update("ca")
    stream.update("b")
    assert_array_equal(stream.forecast(3).symbol_proba.argmax(axis=1), [2, 0, 1])
    assert "".join(stream.sample(1, 4, random_state=0)[0][0, :, 0]) == "cabc"


def test_a_stream_of_a_plain_model_samples_onward():
    model = GaussianHMMEstimator.from_parameters(**CHAIN, means=[0, 10], covariances=[1, 1])
    stream = model.stream()
    assert_array_equal(stream.sample(3, 5, 0)[0], model.sample(3, 5, 0)[0])
    stream.update(10.0)
    X, states = stream.sample(5000, 2, 0)
    assert_allclose(states.mean(axis=0), [0.8, 0.66], atol=0.02)
    assert X.shape == (5000, 2, 1) and stream.n_steps_ == 1


def test_covariates_are_given_in_any_form_and_come_back_in_the_sample():
    X = switching_table()
    model = fit(X, Gaussian(covariates=["season", "x"]), transition_covariates=["x"])
    future = pd.DataFrame({"other": 0, "x": [1.0, 2.0], "season": "mid"})
    expected = model.forecast(X, 2, covariates=future).mean
    for given in ({"x": [1, 2], "season": "mid"}, [["mid", 1], ["mid", 2]], [future]):
        pd.testing.assert_frame_equal(model.forecast(X, 2, covariates=given).mean, expected)
    frames = model.sample(2, 2, covariates=[future, future.assign(season="low")])[0]
    assert list(frames[1]) == list(X) and frames[1].season.tolist() == ["low", "low"]
    assert np.isfinite(model.score(frames))
    logits = model.transition_intercept_ + 2 * model.transition_coef_[..., 0]
    assert_allclose(model.transition_matrix(covariates={"x": 2}), softmax(logits, axis=1))
    assert_allclose(model.transition_matrix(covariates=future)[1], softmax(logits, axis=1))
    for given, message in [
        (None, r"has the covariates \['season', 'x'\]"),
        (future[["x"]], "no column 'season'"),
        (X[:3], "a row for each of the 2 steps"),
        (future.assign(season=["mid", None]), "no value for 'season"),
        ([future] * 3, "one for each of the 1 sequences"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.forecast(X, 2, covariates=given)
    with pytest.raises(ValueError, match="takes no covariates"):
        fit(X[["y"]], None).sample(covariates=future)


def test_one_part_may_be_the_covariate_of_another():
    emissions = {"right": Bernoulli(covariates=["time"]), "time": Gaussian()}
    values = {
        "right__intercept": [0],
        "right__coef": [50],
        "time__means": [1],
        "time__covariances": [1],
    }
    model = HMMEstimator.from_parameters(
        startprob=[1], transmat=[[1]], emissions=emissions, **values
    )
    X = model.sample(1, 500, 0)[0][0]
    assert np.mean(X.right == (X.time > 0)) > 0.97
    assert_allclose(model.forecast(X, 2).mean["right"], 0.8413, atol=0.01)
