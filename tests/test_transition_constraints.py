"""Stationary starts, masks and arrays of priors on the transitions."""

import numpy as np
import pytest
import real_data
import truth
from scipy.optimize import minimize
from scipy.special import expit

from skhmm import GaussianHMMEstimator, MultinomialHMMEstimator, PoissonHMMEstimator
from skhmm.models.moves import transition_learner

PLAIN = {"stationary_start": True, "transition_prior": 0, "random_state": 0}
SEEN = {"emissionprob_init": np.eye(3), "symbols": "abc", "fixed": {"emissionprob": True}}
TEXT = ["aaabbcaabbbccab", "bbacca"]
COUNTS = np.array([[3, 3, 1], [1, 4, 2], [3, 0, 2]])


@pytest.mark.parametrize(("n_states", "published"), [(2, -342.3183), (3, -329.4603)])
def test_the_stationary_fits_of_zucchini_and_macdonald(n_states, published):
    x = real_data.table("earthquakes.csv")[["count"]]
    model = PoissonHMMEstimator(n_states, **PLAIN).fit(x)
    assert model.log_likelihood(x) == pytest.approx(published, abs=0.01)
    np.testing.assert_allclose(model.startprob_ @ model.transmat_, model.startprob_)
    assert model.n_parameters_ == n_states**2


def test_the_stationary_fit_of_stata():
    x = real_data.table("series/fedfunds.csv")[["fedfunds"]]
    model = GaussianHMMEstimator(2, covariance_type="tied", **PLAIN).fit(x)
    assert model.log_likelihood(x) == pytest.approx(-508.63592, abs=0.01)
    np.testing.assert_allclose(model.transmat_.diagonal(), [0.98209, 0.94964], atol=1e-3)


def test_many_short_sequences_pull_the_matrix_toward_their_starts():
    X = [list(word) for word in ["aaa"] * 40 + ["bbb"] * 3 + ["abb"] * 4 + ["bba"]]
    model = MultinomialHMMEstimator(
        2, emissionprob_init=np.eye(2), fixed=["emissionprob"], **PLAIN
    ).fit(X)

    def loss(logits):
        p, q = expit(logits)
        starts = 44 * np.log(q / (p + q)) + 4 * np.log(p / (p + q))
        return -(starts + np.log([1 - p, p, q, 1 - q]) @ [80, 4, 1, 11])

    best = minimize(loss, [0, 0])
    assert model.log_likelihood(X) == pytest.approx(-best.fun, abs=1e-5)
    np.testing.assert_allclose(model.transmat_[[0, 1], [1, 0]], expit(best.x), rtol=1e-3)


@pytest.mark.parametrize("settings", [{"stationary_start": True}, {"ends": True}, {}])
def test_the_gradient_matches_finite_differences(settings):
    rng = np.random.default_rng(0)
    model = truth.random_model("counts", rng, **settings)
    X = list(rng.poisson(5, (5, 8, 2)))
    truth.check_transition_gradient(transition_learner(model), model, X)


def test_a_mask_holds_entries_and_the_rest_share_what_is_left():
    mask = np.eye(3, dtype=bool) & [True, False, False]
    start = np.array([[0.8, 0.1, 0.1], [0.2, 0.4, 0.4], [0.2, 0.4, 0.4]])
    settings = SEEN | {"fixed": SEEN["fixed"] | {"transmat": mask}}
    model = MultinomialHMMEstimator(3, transmat_init=start, transition_prior=0, **settings).fit(
        TEXT
    )
    expected = COUNTS / COUNTS.sum(axis=1, keepdims=True)
    expected[0] = [0.8, 0.2 * 3 / 4, 0.2 * 1 / 4]
    np.testing.assert_allclose(model.transmat_, expected)
    assert model.n_parameters_ == 2 + 5


def test_an_array_gives_each_move_its_own_pseudo_count():
    prior = 0.5 + 10 * np.eye(3)
    model = MultinomialHMMEstimator(3, transition_prior=prior, **SEEN).fit(TEXT)
    np.testing.assert_allclose(model.transmat_, (COUNTS + prior) / (COUNTS + prior).sum(1)[:, None])
    np.testing.assert_allclose(model.startprob_, np.array([1.5, 1.5, 0.5]) / 3.5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stationary_start": True, "topology": "left-right"}, "every state can be reached"),
        ({"stationary_start": True, "startprob_init": [1, 0]}, "Omit startprob_init"),
        ({"stationary_start": True, "model_end": True}, "can't be combined with model_end"),
        ({"transition_prior": [1, 2, 3]}, r"transition_prior must have shape \(2, 2\)"),
        ({"transition_prior": -np.eye(2)}, "none may be negative"),
        ({"fixed": {"transmat": np.eye(2)}}, "transmat_init must give its value"),
        ({"fixed": {"startprob": [0.5, 0.5]}}, "must be a mask"),
        ({"fixed": {"startprob": [True]}, "startprob_init": [1, 0]}, "its parameter's shape"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        MultinomialHMMEstimator(2, **settings).fit(TEXT)
