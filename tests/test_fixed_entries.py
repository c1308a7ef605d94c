"""Masks in ``fixed``, and arrays of priors, for the parameters of the emissions."""

import numpy as np
import pytest
from inference_cases import FAMILIES, draw, slopes, true_model
from numpy.testing import assert_allclose, assert_array_equal
from own_families import Correlated

from skhmm import GaussianHMMEstimator, HMMClassifier, HMMEstimator, MultinomialHMMEstimator
from skhmm.emissions import Gaussian, Multinomial

pytestmark = pytest.mark.filterwarnings("error")


def one_entry(shape, position):
    return np.arange(np.prod(shape)).reshape(shape) == position


@pytest.mark.parametrize(
    ("name", "parameter"),
    [(name, parameter) for name, (_, values) in FAMILIES.items() for parameter in values]
    + [("arcs", "emissionprob")],
)
def test_one_entry_is_held_and_the_rest_reach_the_constrained_maximum(name, parameter):
    model = true_model(name)
    X, n_parameters = draw(model, 4, 50, gaps=0.03), model.n_parameters_
    before = model._model().emission._values()[parameter]
    mask = one_entry(before.shape, 1)  # in a covariance matrix, it is off the diagonal
    fixed = {parameter: mask, "startprob": True, "transmat": True}
    model.set_params(fixed=fixed, tol=1e-9, max_iter=5000, keep_outliers=True).fit(X)
    assert model._model().emission._values()[parameter][mask] == before[mask]
    assert model.n_parameters_ == n_parameters - 3 - 1
    for key, (entries, _, slope) in slopes(model, X).items():
        is_at_zero = (abs(model._model().emission._values()[key].flat[entries]) < 1e-4) & (
            slope < 0
        )
        assert_allclose(slope[~is_at_zero], 0, atol=0.05)


def one_state(X, **settings):
    return GaussianHMMEstimator(1, covariance_type="full", tol=1e-13, **settings).fit(X)


def test_a_free_mean_follows_its_regression_on_a_held_one():
    X = np.random.default_rng(0).multivariate_normal([1, 5], [[1, 0.8], [0.8, 1]], 200)
    slope, intercept = np.polyfit(X[:, 0], X[:, 1], 1)
    model = one_state(X, means_init=[[2.0, 0.0]], fixed={"means": [[True, False]]})
    assert_allclose(model.means_, [[2.0, intercept + 2 * slope]], 1e-6)


def test_covariances_that_are_held_at_zero_split_the_matrix_into_blocks():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3)) * [1e-6, 1, 1e6]
    between = np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]], bool)  # its mirror image is implied
    model = one_state(X, covariances_init=[np.diag(X.var(0))], fixed={"covariances": [between]})
    assert_allclose(model.covariances_[0], np.cov(X.T, ddof=0) * ~(between | between.T), 1e-5)
    assert model.n_parameters_ == 3 + 4
    assert np.diff(model.history_).min() > -1e-9


def test_a_family_of_your_own_allows_for_a_whole_parameter_that_is_fixed():
    X = np.random.default_rng(0).normal(1, 1, (200, 2))
    given = {"emissions_init": {"means": [[0.0, 3.0]]}, "fixed": ["means"], "tol": 1e-10}
    model = HMMEstimator(1, emissions=Correlated(), **given).fit(X)
    assert_allclose(model.emissions_.covariances_[0], (X - [0, 3]).T @ (X - [0, 3]) / 200, 1e-3)


@pytest.mark.parametrize("name", ["diag", "own", "own joint", "categorical"])
def test_partial_fit_holds_entries_too(name):
    model = true_model(name)
    parameter, before = next(iter(model.emissions_._values().items()))
    mask, X = one_entry(before.shape, 0), draw(model, 2, 50)
    model.set_params(fixed={parameter: mask}).partial_fit(X).partial_fit(X)
    assert_array_equal(model.emissions_._values()[parameter] == before, mask | (before == 0))


def test_the_rest_of_a_row_shares_what_a_held_probability_leaves():
    model = MultinomialHMMEstimator(
        1, emissionprob_init=[[0.5, 0.3, 0.2]], fixed={"emissionprob": [[True, False, False]]}
    )
    assert_allclose(
        model.set_params(emission_prior=0).fit(["abccc"]).emissionprob_, [[0.5, 0.125, 0.375]]
    )


def test_a_mask_for_one_column_may_be_flat_and_a_wrong_one_is_refused():
    X = np.random.default_rng(0).normal(np.repeat([0.3, 5.0], 50))[:, np.newaxis]
    model = GaussianHMMEstimator(2, means_init=[0, 4], fixed={"means": [True, False]})
    assert model.fit(X).means_[0, 0] == 0 and abs(model.means_[1, 0] - 5) < 0.3
    with pytest.raises(ValueError, match=r"fixed\['means'\] must have shape \(2, 1\)"):
        model.set_params(fixed={"means": [True, False, True]}).fit(X)


def test_each_symbol_may_have_its_own_prior():
    model = MultinomialHMMEstimator(1, emission_prior=[1, 0, 3])
    assert_allclose(model.fit(["abbc"]).emissionprob_, [[0.25, 0.25, 0.5]])
    assert_allclose(model.history_[-1], np.log([0.25, 0.25, 0.5]) @ [2, 2, 4])
    counts = HMMEstimator(1, emissions=Multinomial(emission_prior=[[3, 0]])).fit([[1, 2], [0, 2]])
    assert_allclose(counts.emissions_.probabilities_, [[0.5, 0.5]])


def test_priors_that_differ_by_state_keep_their_states():
    model = MultinomialHMMEstimator(2, emission_prior=[[0, 500], [500, 0]], random_state=0)
    assert_allclose(model.fit(["aaaaaabbbbbb"] * 3).emissionprob_, [[0, 1], [1, 0]], atol=0.01)


def test_a_prior_for_each_symbol_works_in_a_classifier():
    model = MultinomialHMMEstimator(1, symbols="ab", emission_prior=[4, 0])
    classifier = HMMClassifier(model).fit(["aaab", "abbb"], [0, 1])
    assert_allclose(classifier.estimators_[1].emissionprob_, [[5 / 8, 3 / 8]])


@pytest.mark.parametrize(
    ("prior", "message"),
    [([1, 2], r"shape \(3,\) or \(1, 3\)"), ([1, -1, 1], "negative"), ([1, np.nan, 1], "finite")],
)
def test_a_wrong_array_of_priors_is_refused(prior, message):
    with pytest.raises(ValueError, match=f"emission_prior.*{message}"):
        MultinomialHMMEstimator(1, emission_prior=prior).fit(["abc"])


@pytest.mark.parametrize("means", [[0, 0], [8, 0, 0]])
def test_states_that_share_a_fixed_mean_find_their_variances(means):
    states = np.arange(1500) // 100 % len(means)
    deviations = 1 + 2 * (states == 1)
    X = np.random.default_rng(0).normal(np.take(means, states), deviations)[:, np.newaxis]
    model = GaussianHMMEstimator(len(means), means_init=means, fixed=["means"], random_state=0)
    assert_allclose(np.sort(model.fit(X).covariances_[-2:, 0]), [1, 9], 0.15)


def test_regressions_through_the_origin_find_their_slopes():
    rng, slopes = np.random.default_rng(0), np.arange(1000) // 50 % 2 * 2 - 1
    x = rng.normal(size=1000)
    held = {"emissions_init": {"intercept": [0, 0]}, "fixed": ["intercept"]}
    model = HMMEstimator(2, emissions=Gaussian(covariates=[1]), random_state=0, **held)
    model.fit(np.column_stack([rng.normal(slopes * x), x]))
    assert_allclose(np.sort(model.emissions_.coef_.ravel()), [-1, 1], atol=0.15)
