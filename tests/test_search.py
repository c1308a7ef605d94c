"""The search for the best optimum: the ensemble, splits and merges, and start_scores_."""

import warnings

import numpy as np
import pandas as pd
import pytest
import real_data
from numpy.testing import assert_allclose, assert_array_equal
from own_families import Logistic
from planted import planted_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skhmm import (
    GaussianHMMEstimator,
    HMMClassifier,
    HMMEstimator,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
)
from skhmm import emissions as families
from skhmm.emissions import guesses
from skhmm.training import search
from skhmm.training.em import Fit
from skhmm.training.ensemble import Ensemble

STATES = np.tile(np.repeat([0, 1, 0, 2, 0, 3], [30, 8, 30, 8, 30, 8]), 3)
LEVELS = np.array([3.0, 20.0, 26.0, 32.0])[STATES]
NOISE = np.random.default_rng(0).normal(size=len(STATES))
X = (LEVELS + 0.7 * NOISE)[:, np.newaxis]


@pytest.fixture
def poor_starts(monkeypatch):
    """Most starts spend three states on the commonest level, and one on the three others."""

    def guess(sample, n_states, rng):
        first = sample.coordinates()[:, 0]
        is_high = first > np.quantile(first, 0.79)
        parts = np.where(is_high, n_states - 1, rng.integers(n_states - 1, size=len(first)))
        return np.eye(n_states)[parts]

    monkeypatch.setattr("skhmm.emissions.base.GUESSES", [(guess, s) for s in guesses.STICKINESS])
    return guess


@pytest.fixture
def searches(monkeypatch):
    """The number of steps in each search by splits and merges."""
    sizes, real = [], search.improve

    def improve(fits, sample, *rest):
        sizes.append(len(sample.weights))
        return real(fits, sample, *rest)

    monkeypatch.setattr(search, "improve", improve)
    return sizes


def finds_the_levels(model, X):
    table = pd.crosstab(STATES, np.hstack(model.predict(X)))
    return table.max(axis=0).sum() > 0.98 * len(STATES)


@pytest.mark.filterwarnings("ignore")
def test_each_model_of_an_ensemble_gets_the_engines_answers():
    sequences, weights = [X[:37], X[37:38], X[38:200].copy()], np.array([2.0, 0.5, 1.0])
    sequences[2][5:9] = np.nan
    hmms = [
        GaussianHMMEstimator(n_init=1, max_iter=n, random_state=n).fit(sequences, None, weights)
        for n in (1, 3, 50)
    ]
    batch = hmms[0]._prepare(sequences, None, weights, continuing=True)[0].batch
    fits = [Fit(hmm._model(), hmm.statistics_) for hmm in hmms]
    ensemble = Ensemble(fits, batch.subsample(1), prior=0.5)
    objectives = ensemble.expect()
    for lane in (0, 1, 2, 15):
        hmm, member = hmms[lane % 3], ensemble.member(lane)
        totals, statistics = hmm._model().expect(batch, False, 1)
        log_prior = 0.5 * (np.log(hmm.transmat_).sum() + np.log(hmm.startprob_).sum())
        assert_allclose(objectives[lane], totals @ weights + log_prior)
        assert_allclose(member.counts[:-1], statistics["moves"], atol=1e-9)
        assert_allclose(member.counts[-1], statistics["starts"], atol=1e-9)
        posteriors = [w * p for w, p in zip(weights, hmm.predict_proba(sequences), strict=True)]
        assert_allclose(member.posteriors, np.vstack(posteriors), atol=1e-9)


MIXED = pd.DataFrame({"level": X[:, 0], "sign": np.where(NOISE[::-1] > 0, "up", "down")})
CASES = {
    "diagonal": (GaussianHMMEstimator(4), X),
    "tied": (GaussianHMMEstimator(4, covariance_type="tied"), X),
    "ends": (GaussianHMMEstimator(4, model_end=True, transition_prior=0), np.split(X, 3)),
    "counts": (PoissonHMMEstimator(4), np.random.default_rng(0).poisson(LEVELS**2)[:, None]),
    "iterative": (HMMEstimator(4, emissions=families.StudentT()), X),
    "the user's own": (HMMEstimator(4, emissions=Logistic(), tol=1e-4), X),
    "mixed columns": (HMMEstimator(4), MIXED),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES)
def test_splits_and_merges_find_what_every_start_misses(case, poor_starts, monkeypatch):
    model, X = CASES[case]
    model = clone(model).set_params(random_state=0).fit(X)
    assert finds_the_levels(model, X) and model.converged_
    assert model.start_scores_[0] == model.history_[-1]
    assert (np.diff(model.start_scores_) <= 0).all()
    monkeypatch.setattr("skhmm.models.learning._may_split", lambda *_: False)
    assert not finds_the_levels(model.fit(X), X)


@pytest.mark.filterwarnings("ignore")
def test_threads_and_bags_change_nothing(poor_starts, searches):
    bag = pytest.importorskip("dask.bag")
    sequences, model = np.split(X, 3), GaussianHMMEstimator(4, n_init=4, random_state=1)
    plain, threaded = (clone(model).set_params(n_jobs=n).fit(sequences) for n in (1, 2))
    assert_array_equal(plain.start_scores_, threaded.start_scores_)
    assert_array_equal(plain.means_, threaded.means_)
    with pytest.importorskip("dask").config.set(scheduler="synchronous"):
        spread = clone(model).fit(bag.from_sequence(sequences, npartitions=2))
    assert_allclose(spread.means_, plain.means_, rtol=1e-6)
    assert searches == 3 * [len(X)]


@pytest.mark.filterwarnings("ignore")
def test_weights_are_repeats_and_order_and_units_are_irrelevant(searches):
    sequences = list(np.random.default_rng(0).normal(size=(4, 50, 2)).cumsum(axis=1))
    model = GaussianHMMEstimator(6, random_state=0)
    weighted = clone(model).fit(sequences, sample_weight=[1, 2, 1, 3])
    repeated = clone(model).fit([100 * sequences[i] + 7 for i in (3, 1, 0, 3, 2, 1, 3)])
    assert_allclose(100 * weighted.means_ + 7, repeated.means_, rtol=1e-6)
    assert_allclose(np.diff(weighted.start_scores_), np.diff(repeated.start_scores_), atol=1e-6)
    assert searches == [200, 200]


@pytest.mark.filterwarnings("ignore")
def test_large_data_is_searched_on_a_sample(poor_starts, searches):
    large = np.tile(LEVELS, 100) + np.random.default_rng(0).normal(0, 0.7, 100 * len(X))
    model = GaussianHMMEstimator(4, tol=1e-5, random_state=0).fit(large[:, np.newaxis])
    assert_allclose(model.means_[:, 0], np.unique(LEVELS), atol=0.1)
    assert len(searches) == 1 and searches[0] < len(large) / 5


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "settings",
    [
        {"n_init": 1},
        {"max_iter": 30},
        {"topology": "left-right"},
        {"topology": ~np.eye(4, k=2, dtype=bool)},
        {"transmat_init": np.full((4, 4), 0.25), "fixed": "transmat"},
        {"covariances_init": [1, 2, 3, 4], "fixed": "covariances"},
        {"reg_covar": 0},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_states_are_not_split_where_the_user_has_said_otherwise(settings, poor_starts, searches):
    GaussianHMMEstimator(4, tol=1e-4, random_state=0, **settings).fit(X)
    assert not searches


@pytest.mark.filterwarnings("ignore")
def test_a_prior_for_each_state_keeps_the_states_in_place(searches):
    prior = 0.1 + 30 * np.eye(4)[::-1]
    model = MultinomialHMMEstimator(4, emission_prior=prior, tol=1e-4, random_state=0)
    assert_array_equal(model.fit([STATES]).emissionprob_.argmax(axis=1), [3, 2, 1, 0])
    assert not searches


def test_a_classifier_spends_no_time_on_it(poor_starts, searches):
    HMMClassifier(GaussianHMMEstimator(4, tol=1e-4), random_state=0).fit([X, X + 1], [0, 1])
    assert not searches


@pytest.mark.parametrize("n_init", [1, 2, 5, "auto"])
def test_there_is_a_score_for_each_start(n_init):
    model = GaussianHMMEstimator(2, n_init=n_init, transition_prior=0, random_state=0).fit(X)
    assert len(model.start_scores_) == (10 if n_init == "auto" else n_init)
    assert model.start_scores_[0] == pytest.approx(model.log_likelihood(X), abs=0.01)


def test_a_best_optimum_that_was_reached_once_is_reported(poor_starts, monkeypatch):
    def right(sample, n_states, rng):
        return np.eye(4)[STATES]

    monkeypatch.setattr("skhmm.emissions.base.GUESSES", [(right, 0.5)] + 3 * [(poor_starts, 0.5)])
    monkeypatch.setattr("skhmm.models.learning._may_split", lambda *_: False)
    with pytest.warns(ConvergenceWarning, match="Only one of the starts"):
        model = GaussianHMMEstimator(4, n_init=4, random_state=0).fit(X)
    assert model.start_scores_[0] > model.start_scores_[1] + 50
    with warnings.catch_warnings(action="error"):
        model.set_params(n_init=5).fit(X)  # the fifth start is the right one again


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("family", [GaussianHMMEstimator, MultinomialHMMEstimator])
def test_clean_data_raises_no_alarm(family):
    for seed in range(6):
        truth = planted_model(family, seed)
        X = truth.sample(2, 300, random_state=seed)[0]
        model = family(truth.n_states, random_state=seed).fit(X)
        assert model.log_likelihood(X) > truth.log_likelihood(X)


@pytest.mark.filterwarnings("error:Some variances")
def test_a_state_on_a_few_points_loses_to_a_less_likely_fit(monkeypatch):
    X = np.random.default_rng(0).normal(size=(300, 1))
    X[[50, 150, 250]] = 3.5

    def on_three_points(sample, n_states, rng):
        return np.eye(2)[1 * (X[:, 0] == 3.5)]

    starts = [(on_three_points, 0.0), (guesses.by_kmeans, 0.0)]
    monkeypatch.setattr("skhmm.emissions.base.GUESSES", starts)
    model = GaussianHMMEstimator(2, n_init=2, tol=1e-4, random_state=0).fit(X)
    with pytest.warns(UserWarning, match="rest on their floor"):
        collapsed = clone(model).set_params(n_init=1).fit(X)
    assert collapsed.log_likelihood(X) > model.log_likelihood(X) + 1
    assert model.covariances_.min() > 0.1
    assert_array_equal(model.start_scores_, model.history_[-1:])


@pytest.mark.skipif(not real_data.FOLDER.is_dir(), reason="The real data sets are absent.")
@pytest.mark.filterwarnings("error:Some variances", "ignore:Only one")
@pytest.mark.parametrize("n_states", [5, 6])
def test_default_fits_reach_the_best_optima_known(n_states):
    gaps = [
        optima[n_states] - family(n_states, random_state=seed).fit(X).log_likelihood(X)
        for family, X, optima in real_data.hard_series().values()
        for seed in range(2)
    ]
    assert np.mean(np.array(gaps) < 1) >= 0.85


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", [3, 4, 5, 6])
def test_spare_states_stay_off_single_rounded_values(seed):
    rng = np.random.default_rng(seed)  # by chance, some value recurs as if it were a state
    rounded = rng.normal(2 * np.repeat(rng.integers(3, size=30), 20)).round()[:, np.newaxis]
    assert GaussianHMMEstimator(5, tol=1e-4, random_state=0).fit(rounded).covariances_.min() > 0.1


@pytest.mark.filterwarnings("error")
def test_starts_that_met_end_together_in_a_richer_model(poor_starts, monkeypatch):
    def right(sample, n_states, rng):
        return np.eye(4)[STATES]

    def by_time(sample, n_states, rng):
        return np.eye(4)[np.arange(len(X)) * 4 // len(X)]

    starts = [(right, 0.5), (right, 0.9), (poor_starts, 0.5), (by_time, 0.999)]
    monkeypatch.setattr("skhmm.emissions.base.GUESSES", starts)
    monkeypatch.setattr("skhmm.models.learning._may_split", lambda *_: False)
    model = GaussianHMMEstimator(4, n_init=4, durations="poisson", tol=1e-4, random_state=0).fit(X)
    first, second, third, _ = model.start_scores_
    assert first == second > third + 50
