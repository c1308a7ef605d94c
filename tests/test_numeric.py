"""Numeric families on awkward data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from planted import planted_model
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler

from skhmm import (
    GaussianHMMEstimator,
    GaussianMixtureHMMEstimator,
    HMMClassifier,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
FAMILIES = [GaussianHMMEstimator, GaussianMixtureHMMEstimator]
TYPES = ["diag", "full", "tied", "spherical"]
SERIES = planted_model(GaussianHMMEstimator, 12).sample(1, 300, random_state=0)[0][0]
X4 = np.arange(4.0)[:, None]


@pytest.mark.parametrize("covariance_type", TYPES)
@pytest.mark.parametrize(
    ("x", "variance"),
    [
        (X4, 1.25),
        (X4 + 1e9, 1.25),
        ((X4 + 1e4).astype(np.float32), 1.25),
        ((X4 + 1e5).astype(np.int32), 1.25),
        (X4 * 1e-8, 1.25e-16),
    ],
)
def test_the_variance_of_one_state(x, variance, covariance_type):
    fitted = GaussianHMMEstimator(1, reg_covar=0, covariance_type=covariance_type).fit(x)
    assert_allclose(fitted.covariances_.ravel(), variance, rtol=1e-12)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("covariance_type", TYPES[:3])
def test_units_do_not_matter(family, covariance_type):
    def path(series):
        return family(covariance_type=covariance_type, random_state=0).fit(series).predict(series)

    expected = path(SERIES)
    for changed in (
        SERIES * [1e-8, 1, 1e8],
        SERIES * [1e8, 1e-8, 1],
        SERIES + np.array([1e9, 0, -1e9]),
    ):
        assert_array_equal(path(changed), expected)


def test_reg_covar_is_a_floor_that_an_outlier_does_not_move():
    series = np.append(np.zeros(100), np.random.default_rng(0).normal(10, 1, 200))[:, None]
    spread = stats.median_abs_deviation(series[:, 0], scale="normal")
    fitted = GaussianHMMEstimator(2, reg_covar=0.01, random_state=0).fit(series)
    assert_allclose(fitted.covariances_[:, 0], [0.01 * spread**2, series[100:].var()], rtol=0.03)
    assert_allclose(
        GaussianHMMEstimator().fit(np.vstack([series, [1e9]])).spread_, spread, rtol=0.03
    )


def awkward_series():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(120, 3))

    def changed(index, value):
        series = noise.copy()
        series[index] = value
        return series

    return {
        "constant channel": changed(np.s_[:, 1], 7.0),
        "constant stretch": changed(np.s_[30:90], 0.5),
        "all constant": changed(np.s_[:], 3.0),
        "duplicate rows": noise[:4].repeat(30, axis=0),
        "duplicate channels": noise[:, [0, 0, 1]],
        "outlier": changed(np.s_[50, 0], 1e6),
        "outlier in every channel": changed(50, 1e6),
        "outlier last": changed(-1, -1e6),
        "two points": noise[:2],
        "one point": noise[:1],
        "unobserved channel": changed(np.s_[:, 2], np.nan),
    }


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("covariance_type", TYPES)
@pytest.mark.parametrize("name", awkward_series())
def test_awkward_data_gives_a_usable_model(family, covariance_type, name):
    series = awkward_series()[name]
    fitted = family(
        5, covariance_type=covariance_type, n_init=2, max_iter=30, tol=0, random_state=0
    )
    history = fitted.fit(series).history_
    assert np.diff(history).min() > -1e-7 * np.abs(history).max()
    for data in (series, SERIES):
        assert np.isfinite(fitted.score_samples(data)).all()
        assert_allclose(fitted.predict_proba(data).sum(axis=1), 1)
    assert np.isfinite(fitted.forecast(series).variance).all()
    assert np.isfinite(fitted.sample(random_state=0)[0]).all()


@pytest.mark.parametrize("covariance_type", ["diag", "full"])
def test_five_hundred_channels(covariance_type):
    states = np.arange(100) // 50
    series = np.random.default_rng(0).normal(size=(100, 500)) + 2 * states[:, None]
    fitted = GaussianHMMEstimator(2, covariance_type=covariance_type, n_init=1, random_state=0)
    assert_array_equal(fitted.fit(series).predict(series), states)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_class_with_one_short_sequence(family):
    X = [*SERIES.reshape(10, 30, 3), SERIES[:2] + 30]
    classifier = HMMClassifier(
        family(5, covariance_type="full", topology="left-right"), random_state=0
    )
    assert_array_equal(classifier.fit(X, [0] * 10 + [1]).predict(X), [0] * 10 + [1])
    assert_array_equal(*(model.spread_ for model in classifier.estimators_))


@pytest.mark.parametrize(
    ("count", "cause"), [(-1, "negative"), (0.5, "fractional"), (np.inf, "inf")]
)
def test_bad_counts_are_refused(count, cause):
    fitted = PoissonHMMEstimator(2).fit([[1], [5], [2]])
    for method in (fitted.fit, fitted.score):
        with pytest.raises(ValueError, match=cause):
            method([[1], [count], [2]])


def test_counts_from_zero_to_millions():
    fitted = PoissonHMMEstimator(2, random_state=0).fit([[0, 0]] * 9 + [[3_000_000, 0]] * 9)
    assert_allclose(fitted.rates_[:, 0], [0, 3e6], atol=1e-6)
    assert np.isfinite(fitted.score([[1, 1]]))
    one = PoissonHMMEstimator.from_parameters(startprob=[1], transmat=[[1]], rates=[2000])
    assert_allclose(one.score_samples([[1023], [1024]]), stats.poisson.logpmf([1023, 1024], 2000))


def test_one_series_goes_through_stock_tools():
    frame = pd.DataFrame(SERIES, pd.date_range("2020", periods=300), list("abc"))
    pipeline = make_pipeline(
        StandardScaler(), PCA(), GaussianHMMEstimator(covariance_type="full", random_state=0)
    )
    grid = {"gaussianhmmestimator__n_states": [1, 3]}
    search = GridSearchCV(pipeline, grid, cv=TimeSeriesSplit(2), error_score="raise").fit(frame)
    best = search.best_estimator_
    assert best[-1].n_states == 3 and search.predict_proba(frame).shape == (300, 3)
    assert best[-1].forecast(best[:-1].transform(frame), 2).mean.shape == (2, 3)
    symbols = make_pipeline(
        KBinsDiscretizer(6, encode="ordinal", strategy="uniform"),
        MultinomialHMMEstimator(random_state=0),
    )
    assert (
        np.mean(
            symbols.fit(frame[["a"]]).predict(frame[["a"]])
            == GaussianHMMEstimator(random_state=0).fit(frame).predict(frame)
        )
        > 0.9
    )


def test_the_floor_leaves_narrow_states_alone_however_far_apart():
    levels = np.array([0, 8, 1000, 2000, 3000])
    series = (np.random.default_rng(0).normal(size=2500) + levels[np.arange(2500) // 100 % 5])[
        :, None
    ]
    fitted = GaussianHMMEstimator(5, random_state=0).fit(series)
    assert_allclose(fitted.means_[:, 0], levels, atol=0.2)
    assert_allclose(fitted.covariances_, 1, atol=0.2)
