"""Pseudo-residuals, against closed forms and tests of normality."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from inference_cases import FAMILIES, MOVES, NAMES, START, draw, true_model
from numpy.testing import assert_allclose, assert_array_equal
from own_families import WithCdf
from scipy import stats

from skhmm import GaussianHMMEstimator, HMMEstimator, MultinomialHMMEstimator, PoissonHMMEstimator
from skhmm.emissions import Gaussian, Poisson, ScipyFamily

pytestmark = pytest.mark.filterwarnings("error")

CHAIN = {"startprob": START, "transmat": MOVES}
NORMAL = GaussianHMMEstimator.from_parameters(**CHAIN, means=[0, 3], covariances=[1, 4])


def assert_white_noise(residuals):
    """Check ``(sequences, steps)`` residuals, which may have gaps."""
    seen = residuals[residuals == residuals]
    assert stats.kstest(seen, "norm").pvalue > 0.001
    assert stats.normaltest(seen).pvalue > 0.001
    assert abs(np.nanmean(residuals[:, 1:] * residuals[:, :-1])) < 4 / np.sqrt(len(seen))


@pytest.mark.parametrize("name", NAMES)
def test_residuals_of_the_true_model_are_white_noise(name):
    model = true_model(name)
    X = draw(model, 100, 30, gaps=0.05)
    residuals = model.residuals(X, random_state=1)
    assert residuals.shape == X.shape
    is_joint = name in ("multinomial", "own joint")
    assert_array_equal(
        np.isnan(residuals), np.isnan(X + X.sum(2, keepdims=True) if is_joint else X)
    )
    for column in np.moveaxis(residuals, 2, 0):
        assert_white_noise(column)


@pytest.mark.parametrize(
    "moves",
    [
        {"startprob": START, "transmat": [[0.6, 0.1], [0.1, 0.88]], "endprob": [0.3, 0.02]},
        {"startprob": START, "transmat": [[0, 1], [1, 0]], "duration_proba": [[0, 0.1, 0.9]] * 2},
    ],
)
def test_residuals_allow_for_ends_and_durations(moves):
    model = PoissonHMMEstimator.from_parameters(**moves, rates=[1, 9])
    residuals = model.residuals(model.sample(200, 30, random_state=0)[0], random_state=1)
    assert_white_noise(np.vstack(list(residuals)).T)


def test_residuals_of_a_wrong_model_are_not_normal():
    X = np.random.default_rng(0).negative_binomial(2, 0.2, (2000, 1))
    residuals = PoissonHMMEstimator(1).fit(X).residuals(X, random_state=0)
    assert stats.kstest(residuals[:, 0], "norm").pvalue < 1e-6


def test_residuals_follow_the_forward_recursion():
    x, states, expected = np.array([0.3, 4.0, -1.0, 2.0]), np.array(START), []
    normals = stats.norm([0, 3], [1, 2])
    for value in x:
        expected.append(stats.norm.ppf(states @ normals.cdf(value)))
        states = states * normals.pdf(value) @ MOVES / (states @ normals.pdf(value))
    assert_allclose(NORMAL.residuals(x[:, None])[:, 0], expected)


def test_far_values_keep_their_distance_on_both_sides():
    one = GaussianHMMEstimator.from_parameters(
        startprob=[1], transmat=[[1]], means=[0], covariances=[1]
    )
    assert_allclose(one.residuals([[-30], [30], [1e6]]), [[-30], [30], [37.5]], 1e-3)


def test_counts_are_randomised_within_their_own_probability():
    one = PoissonHMMEstimator.from_parameters(startprob=[1], transmat=[[1]], rates=[3])
    X = np.full((500, 1), 2)
    places = stats.norm.cdf(one.residuals(X, random_state=0))
    assert_allclose([places.min(), places.max()], stats.poisson.cdf([1, 2], 3), atol=0.005)
    assert_array_equal(one.residuals(X, 0), one.residuals(X, 0))
    assert (one.residuals(X, 0) != one.residuals(X, 1)).all()


def test_a_family_s_own_cdf_is_exact_where_draws_only_come_near():
    values, X = FAMILIES["own"][1], draw(true_model("own"), 1, 50, gaps=0.2)
    exact = HMMEstimator.from_parameters(**CHAIN, emissions=WithCdf(), **values).residuals(X)
    scipy = {
        "emissions": ScipyFamily(stats.logistic),
        "loc": values["locations"],
        "scale": values["scales"],
    }
    assert_allclose(exact, HMMEstimator.from_parameters(**CHAIN, **scipy).residuals(X))
    assert_allclose(exact, true_model("own").residuals(X), atol=0.05)


@pytest.mark.parametrize("X", [np.ones((4, 1)), np.ones((3, 4, 1)), pd.DataFrame([[1], [2]])])
def test_residuals_are_shaped_like_x(X):
    assert NORMAL.residuals(X).shape == np.shape(X)


def test_ragged_batches_keep_their_shapes():
    for shapes in ([(0,), (3,), (1,)], [(2, 1), (0, 1), (3, 1)]):
        assert [r.shape for r in NORMAL.residuals([np.ones(s) for s in shapes])] == shapes
    words = MultinomialHMMEstimator.from_parameters(
        **CHAIN, emissionprob=MOVES, symbols="ab", handle_unknown="smooth"
    )
    first, second = words.residuals(["aab?a", ""])
    assert np.isnan(first).tolist() == [False, False, False, True, False] and second.shape == (0,)


def test_columns_keep_their_names_or_their_places():
    rng = np.random.default_rng(0)
    columns = {"id": np.arange(60), "n": rng.poisson(3, 60), "x": rng.normal(size=60)}
    table = pd.DataFrame(columns, index=np.arange(100, 160))
    by_name = HMMEstimator(1, emissions={"x": Gaussian(), "n": Poisson()}, random_state=0)
    residuals = by_name.fit(table).residuals(table)
    assert list(residuals.columns) == ["n", "x"] and residuals.index.equals(table.index)
    assert_allclose(residuals["x"], stats.zscore(table["x"]))
    assert_allclose(by_name.fit(pl.DataFrame(columns)).residuals(pl.DataFrame(columns)), residuals)
    by_place = HMMEstimator(1, emissions={2: Gaussian(), 1: Poisson()}, random_state=0)
    array = by_place.fit(table.to_numpy()).residuals(table.to_numpy())
    assert np.isnan(array[:, 0]).all()
    assert_allclose(array[:, 1:], residuals)


def test_an_impossible_sequence_is_refused():
    never = PoissonHMMEstimator.from_parameters(startprob=[1], transmat=[[1]], rates=[0])
    with pytest.raises(ValueError, match="impossible"):
        never.residuals([[0], [1]])


def test_a_sample_of_one_column_of_symbols_is_read_back_as_its_sequences():
    model = true_model("categorical")
    X, states = model.sample(3, 7, random_state=0)
    assert model.residuals(X, 0).shape == (3, 7, 1) and model.predict(X).shape == states.shape
