"""Ordinary data on which an HMM easily goes wrong without a sign, each with the right result."""

import pickle
import warnings
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skhmm import (
    GaussianHMMEstimator,
    GaussianMixtureHMMEstimator,
    HMMClassifier,
    HMMEstimator,
    HMMTagger,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
    hmm_divergence,
)
from skhmm.emissions import Gamma, Poisson, StudentT, guesses

pytestmark = pytest.mark.filterwarnings("error", "ignore:Some variances rest")
REGIMES = np.repeat([0, 1] * 15, 50)
LEVELS = np.tile(np.repeat([0, 1, 0, 2], 30), 10)
NUMERIC = {
    "diag": GaussianHMMEstimator(2, random_state=0),
    "full": GaussianHMMEstimator(2, covariance_type="full", random_state=0),
    "spherical": GaussianHMMEstimator(2, covariance_type="spherical", random_state=0),
    "mixture": GaussianMixtureHMMEstimator(2, tol=1e-4, random_state=0),
    "student": HMMEstimator(2, emissions=StudentT(), tol=1e-4, random_state=0),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def column(values):
    return np.reshape(values, (len(values), -1))


def agreement(model, X, states=REGIMES):
    path = model.fit(column(X)).predict(column(X))
    orders = permutations(range(states.max() + 1))
    return max(np.mean(np.take(order, path) == states) for order in orders)


def two_states(**options):
    moves = [[0.98, 0.02], [0.1, 0.9]]
    return GaussianHMMEstimator.from_parameters(
        startprob=[0.5, 0.5], transmat=moves, means=[0, 5], covariances=[1, 9], **options
    )


# Collapsed and swamped variances


def returns_in_cents(rng):
    prices = 2 * np.exp(np.cumsum(np.r_[0, rng.normal(0, np.where(REGIMES, 0.02, 0.005))]))
    return np.diff(np.log(prices.round(2)))


def with_zeros(share, rng, n_channels=1):
    returns = rng.normal(0, column(np.where(REGIMES, 2, 0.7)), (len(REGIMES), n_channels))
    return returns * column(rng.random(len(REGIMES)) > share)


REPEATED = {
    "whole numbers": (lambda rng: rng.normal(20 + 2 * REGIMES).round(), 0.95),
    "a blurred grid": (lambda rng: rng.normal(rng.normal(20 + 2 * REGIMES).round(), 1e-9), 0.95),
    "a coarse grid": (lambda rng: 5 * rng.normal(0.7 * REGIMES, 0.7).round(), 0.9),
    "20% zeros": (lambda rng: with_zeros(0.2, rng), 0.9),
    "30% zeros in three channels": (lambda rng: with_zeros(0.3, rng, 3), 0.85),
    "a price in cents": (returns_in_cents, 0.9),
    "a sensor's limit": (lambda rng: rng.normal(1.5 * REGIMES).clip(0), 0.85),
    "a coin beside the signal": (
        lambda rng: np.c_[rng.random(1500) < 0.5, rng.normal(3 * REGIMES)],
        0.95,
    ),
}


@pytest.mark.parametrize("kind", NUMERIC)
@pytest.mark.parametrize("case", REPEATED)
def test_regimes_are_found_behind_repeated_values(case, kind, rng):
    make, least = REPEATED[case]
    assert agreement(NUMERIC[kind], make(rng)) > least


def test_a_good_start_does_not_slide_onto_the_zeros(rng):
    X = with_zeros(0.4, rng)
    model = GaussianHMMEstimator(2, means_init=[[0], [0]], covariances_init=[[0.5], [4]])
    assert agreement(model, X) > 0.8
    assert agreement(model.set_params(warm_start=True), X) > 0.8
    for part in 10 * np.split(X, 10):
        model.partial_fit(part)
    assert np.mean(model.predict(X) == REGIMES) > 0.8


@pytest.mark.parametrize("share", [0.025, 0.07, 0.2])
@pytest.mark.parametrize("family", [None, Gamma(), Poisson()])
def test_a_frequent_mark_is_left_out_in_every_family(family, share, rng):
    readings = rng.poisson(10 + 10 * REGIMES)
    X = column(np.where(rng.random(len(REGIMES)) < share, 65535, readings))
    model = HMMEstimator(2, emissions=family, n_init=2, random_state=0)
    with pytest.warns(UserWarning, match="65535 in column 0, row"):
        model.fit(X)
    assert_allclose(model.emissions_.mean_and_variance()[0][:, 0], [10, 20], rtol=0.06)


def test_a_tagger_leaves_out_a_frequent_mark_on_each_side(rng):
    X, draws = column(rng.normal(20 + 2 * REGIMES)), rng.random(len(REGIMES))
    X[draws < 0.07], X[draws > 0.96] = -999, 999
    with pytest.warns(UserWarning, match="999 in column 0, row"):
        fitted = HMMTagger().fit(X, REGIMES).estimator_
    assert_allclose(fitted.means_[:, 0], [20, 22], atol=0.15)


def test_a_far_value_that_lasts_is_a_state(rng):
    is_saturated = np.arange(len(REGIMES)) % 100 < 10
    X = np.where(is_saturated, 4095, rng.normal(20, 1, len(REGIMES)))
    assert agreement(GaussianHMMEstimator(2, random_state=0), X, 1 * is_saturated) == 1


def test_zero_as_a_frequent_mark_for_no_data_is_left_out(rng):
    X = np.where(rng.random(len(REGIMES)) < 0.05, 0, rng.normal(9000 + 2 * REGIMES))
    with pytest.warns(UserWarning, match="left out the commonest value"):
        fitted = GaussianHMMEstimator(2, random_state=0).fit(column(X))
    assert_allclose(fitted.means_[:, 0], [9000, 9002], atol=0.15)


@pytest.mark.parametrize("covariance_type", ["full", "tied"])
def test_closely_correlated_channels_keep_their_covariance(covariance_type, rng):
    X = 100 * rng.normal(size=(1000, 1)) + rng.normal(size=(1000, 2))
    fitted = GaussianHMMEstimator(1, covariance_type=covariance_type).fit(X)
    assert_allclose(fitted.covariances_.reshape(2, 2), np.cov(X.T, bias=True))


def test_zeros_still_count_in_their_regimes_variances(rng):
    X = with_zeros(0.4, rng)
    fitted = GaussianHMMEstimator(2, random_state=0).fit(X)
    assert_allclose(fitted.covariances_[:, 0], [X[k == REGIMES].var() for k in (0, 1)], rtol=0.15)


@pytest.mark.parametrize("decimals", [0, 9])
@pytest.mark.parametrize("lasts", [True, False])
def test_a_state_that_truly_is_constant_is_kept_and_named(lasts, decimals, rng):
    levels = LEVELS if lasts else rng.permutation(LEVELS)
    power = pd.DataFrame({"watts": 100 * levels + rng.normal(0, 8, len(levels)) * (levels > 0)})
    with pytest.warns(UserWarning, match="floor: state 0 in column 'watts'\\."):
        fitted = GaussianHMMEstimator(3, random_state=0).fit(power.round(decimals))
    assert_array_equal(fitted.predict(power), levels)
    assert_allclose(fitted.covariances_[1:], 64, rtol=0.25)


def test_levels_without_noise_are_followed_step_by_step(rng):
    levels = np.repeat(rng.integers(3, size=500), rng.geometric(0.4, 500))
    assert agreement(GaussianHMMEstimator(3, random_state=0), 1.0 * levels, levels) == 1


@pytest.mark.parametrize("covariance_type", ["diag", "full", "tied", "spherical"])
@pytest.mark.parametrize("gap", [12, 100])
def test_many_narrow_levels_keep_their_variance(gap, covariance_type, rng):
    X = column(rng.normal(gap * np.tile(np.arange(30), 40)))
    model = GaussianHMMEstimator(30, covariance_type=covariance_type, n_init=2, random_state=0)
    assert_allclose(np.median(model.fit(X).covariances_), 1, atol=0.2)


def test_a_narrow_regime_inside_a_wide_one(rng):
    is_wide = np.tile(np.repeat([False, True], [20, 80]), 15)
    fitted = GaussianHMMEstimator(2, random_state=0).fit(column(rng.normal(0, 1 + 999 * is_wide)))
    assert_allclose(fitted.covariances_[:, 0], [1, 1e6], rtol=0.2)


def test_classes_that_differ_in_spread_alone(rng):
    y = np.arange(200) // 5
    X = [rng.normal(100.0 * (c // 2), 1 + 2 * (c % 2), 40) for c in y]
    assert HMMClassifier(GaussianHMMEstimator(1)).fit(X, y).score(X, y) > 0.98


@pytest.mark.parametrize("n_noise_channels", [0, 1])
def test_regimes_that_differ_in_spread_keep_their_numbers(n_noise_channels, rng):
    for _ in range(6):
        returns = rng.normal(0, 1 + 2 * (np.cumsum(rng.random(2000) < 0.02) % 2))
        X = np.c_[rng.normal(size=(2000, n_noise_channels)), returns]
        for n_steps in (1000, 2000):
            fitted = GaussianHMMEstimator(2, n_init=3, random_state=0).fit(X[:n_steps])
            assert fitted.covariances_[:, -1].argmin() == 0


# Wild readings


@pytest.mark.parametrize(
    "model",
    [
        *NUMERIC.values(),
        PoissonHMMEstimator(2, random_state=0),
        HMMEstimator(2, emissions=Gamma(), random_state=0),
    ],
    ids=[*NUMERIC, "poisson", "gamma"],
)
def test_a_lone_wild_reading_is_left_out(model, rng):
    X = 1.0 + rng.poisson(20 + 20 * REGIMES)
    X[700] = 99999
    with pytest.warns(UserWarning, match="99999 in column 0, row 700\\. .*keep_outliers=True"):
        assert agreement(model, X) > 0.98


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_a_wild_reading_does_not_choose_the_number_of_states(criterion, rng):
    X = column(rng.normal(20 + 2 * REGIMES))
    marked = X.copy()
    X[7], marked[7] = -9999, np.nan
    with pytest.warns(UserWarning, match="row 7"):
        fits = [GaussianHMMEstimator(n_states, random_state=0).fit(X) for n_states in (1, 2)]
    one, two = (getattr(fitted, criterion) for fitted in fits)
    assert two(X) == two(marked) < one(X) - 100


def test_several_glitches_of_different_sizes_are_left_out(rng):
    X = rng.normal(20 + 2 * REGIMES)
    X[100::200] = [500, -300, 80, 1e6, 950, 7000, -9999]
    with pytest.warns(UserWarning, match="500 in column 0, row 100; .* and 2 more"):
        assert agreement(NUMERIC["diag"], X) > 0.95


def test_leaving_a_reading_out_is_marking_it_as_missing(rng, tmp_path):
    X = rng.normal(20 + 2 * np.tile(REGIMES, 200)[:, None], 1, (300_000, 2)).reshape(600, 500, 2)
    marked = X.copy()
    X[[3, 3, 599], [7, 90, 499], 1], marked[[3, 3, 599], [7, 90, 499], 1] = -9999, np.nan
    np.save(tmp_path / "X.npy", X)
    model = GaussianHMMEstimator(2, n_init=1, tol=1e-3, random_state=0)
    expected = model.fit(marked).covariances_
    for data in (X, np.load(tmp_path / "X.npy", mmap_mode="r")):
        with pytest.warns(
            UserWarning, match="column 1, row 90 of sequence 3; .*499 of sequence 599"
        ):
            assert_allclose(model.fit(data).covariances_, expected, rtol=1e-4)
    assert X.min() == -9999


def test_wild_readings_are_kept_on_request_or_where_they_make_a_regime(rng):
    lone, run, spikes = (column(rng.normal(20 + 2 * REGIMES)) for _ in range(3))
    lone[700], run[700:710], spikes[::100, 0] = 9999, 9999, rng.normal(9999, 10, 15)
    for X, keep in ((lone, True), (run, False), (spikes, False)):
        fitted = GaussianHMMEstimator(3, keep_outliers=keep, random_state=0).fit(X)
        assert_allclose(fitted.means_[2], 9999, atol=10)


def test_every_way_of_learning_leaves_a_wild_reading_out(rng):
    X = column(rng.normal(20 + 2 * REGIMES))
    online = GaussianHMMEstimator(2, random_state=0).fit(X[:500])
    X[700] = -9999
    classifier = HMMClassifier(GaussianHMMEstimator(1))
    with pytest.warns(UserWarning, match="row 0 of sequence 14"):
        classifier.fit(X.reshape(30, 50, 1), REGIMES[::50])
    with pytest.warns(UserWarning, match="row 700"):
        tagger = HMMTagger().fit(X, REGIMES)
    with pytest.warns(UserWarning, match="row 0"):
        online.partial_fit(X[700:701])
    for fitted in (*classifier.estimators_, tagger.estimator_, online):
        assert_allclose(fitted.covariances_, 1, atol=0.25)


# partial_fit


def test_one_row_a_call_keeps_the_transitions(rng):
    X = column(rng.normal(4.0 * REGIMES))
    model = GaussianHMMEstimator(2, random_state=0).fit(X[:500])
    for row in X[500:]:
        model = model.partial_fit([row.tolist()])
    assert_allclose(model.transmat_.diagonal(), 0.98, atol=0.01)
    assert_allclose(model.covariances_, 1, atol=0.25)
    assert model.startprob_[0] > 0.9


def test_a_series_continues_the_last_one_and_a_batch_does_not():
    def moves_after(first, second):
        model = MultinomialHMMEstimator(2, emissionprob_init=np.eye(2), transition_prior=0)
        model.set_params(startprob_init=[0.5, 0.5], fixed=["startprob"])
        model = pickle.loads(pickle.dumps(model.fit(first)))
        return model.partial_fit(second).transmat_[1]

    series, later = column([0, 0, 0, 1, 1, 0, 1, 1]), column([1, 1])
    size = 0.2**0.6
    old, new = (1 - size) / 0.8, size / 0.2  # weights of the 8 earlier steps and the 2 new ones
    for first, second, n_stays in ((series, later, 2), (series, [later], 1), ([series], later, 1)):
        counts = np.array([old, 2 * old + n_stays * new])
        assert_allclose(moves_after(first, second), counts / counts.sum())


def test_recordings_of_a_left_right_model_start_afresh(rng):
    X = rng.normal(np.repeat([0, 4, 8], 10)[:, None], 1, (60, 30, 1))
    model = GaussianHMMEstimator(3, topology="left-right", random_state=0).fit(X[:10])
    for recording in X[10:]:
        model.partial_fit(recording)
    assert_allclose(model.means_[:, 0], [0, 4, 8], atol=0.3)


KNOWN = {
    "gaussian": two_states(),
    "symbols": MultinomialHMMEstimator.from_parameters(
        startprob=[1, 0], transmat=two_states().transmat_, emissionprob=[[0.9, 0.1], [0.2, 0.8]]
    ),
    "counts": PoissonHMMEstimator.from_parameters(
        startprob=[1, 0], transmat=two_states().transmat_, rates=[2, 9]
    ),
}


@pytest.mark.parametrize("kind", KNOWN)
def test_edited_parameters_replace_what_was_learned(kind):
    X = KNOWN[kind].sample(200, 100, random_state=0)[0]
    model = type(KNOWN[kind])(2, n_init=2, random_state=0).fit(X[:190])
    before = model.score(X)
    for name in ("startprob_", "means_", "covariances_", "emissionprob_", "rates_"):
        if hasattr(model, name):
            getattr(model, name)[:] = getattr(model, name)[::-1].copy()
    model.transmat_ = model.transmat_[::-1, ::-1]
    assert model.partial_fit(X[190:]).score(X) > before - 0.3
    assert model.transmat_[1, 1] > model.transmat_[0, 0]


@pytest.mark.parametrize("kind", KNOWN)
def test_a_few_steps_only_nudge_a_given_model_and_many_move_it(kind):
    X = KNOWN[kind].sample(200, 100, random_state=0)[0]
    model = pickle.loads(pickle.dumps(KNOWN[kind]))
    for sequence in X[:5]:
        model.partial_fit(sequence[np.newaxis, :10])
    assert model.score(X) > KNOWN[kind].score(X) - 1
    assert model.n_steps_seen_ == 50
    model.transmat_ = np.array([[0.8, 0.2], [0.2, 0.8]])
    for _ in range(30):
        model.partial_fit(X)
    assert model.transmat_[0, 0] > 0.9


# Training that only seems to have converged


class Overshooting(Poisson):
    """It claims to be exact, but each update lands farther off."""

    def _maximise(self, statistics):
        return self._replace(rates_=self.rates_ * 1.5)


def test_a_falling_objective_is_not_convergence(rng):
    model = HMMEstimator(1, emissions=Overshooting(), emissions_init={"rates": [[6]]}, max_iter=5)
    with pytest.warns(ConvergenceWarning):
        model.fit(column(rng.poisson(5, 100)))
    assert not model.converged_ and (np.diff(model.history_) < 0).all()


@pytest.mark.parametrize(
    "model",
    [
        MultinomialHMMEstimator(2, emissionprob_init=np.full((2, 2), 0.5)),
        GaussianHMMEstimator(2, means_init=[[0.5], [0.5]]),
        PoissonHMMEstimator(2, rates_init=[[1], [1]], transmat_init=[[0.9, 0.1], [0.1, 0.9]]),
    ],
    ids=["symbols", "gaussian", "counts"],
)
def test_equal_starting_emissions_separate(model):
    X = REGIMES * (1 if hasattr(model, "symbols") else 9)
    assert agreement(model.set_params(random_state=0), X) > 0.99
    with pytest.warns(UserWarning, match=r"States \[0, 1\] started with equal emissions"):
        model.set_params(n_init=1).fit(column(X))


@pytest.mark.parametrize("transmat", [None, [[0.51, 0.49], [0.48, 0.52]]])
def test_the_textbook_start_of_nearly_uniform_rows_separates(transmat, rng):
    X = np.where(rng.random(len(REGIMES)) < 0.85, REGIMES, 1 - REGIMES)
    model = MultinomialHMMEstimator(
        2, emissionprob_init=[[0.51, 0.49], [0.495, 0.505]], transmat_init=transmat, random_state=0
    )
    assert agreement(model, X) > 0.95
    with pytest.warns(UserWarning, match="equal emissions, or nearly so"):
        model.set_params(n_init=1).fit(column(X))


def test_a_state_that_starts_far_from_the_data_is_reported(rng):
    with pytest.warns(UserWarning, match=r"States \[1\] explain no step"):
        GaussianHMMEstimator(2, means_init=[[0], [200]]).fit(column(rng.normal(3 * REGIMES)))


def test_a_first_batch_that_shows_one_state_is_reported(rng):
    model, X = GaussianHMMEstimator(2, random_state=0), column(rng.normal(3 * REGIMES))
    with pytest.warns(UserWarning, match="first batch of partial_fit"):
        clone(model).partial_fit(X[:50])
    model.partial_fit(X[:100])


def test_values_that_fit_discards_are_reported(rng):
    X, model = column(rng.normal(4.0 * REGIMES)), GaussianHMMEstimator(2, n_init=1)
    model.transmat_, model.covars_ = np.array([[0.5, 0.5], [0.0, 1.0]]), np.ones((2, 1))
    with pytest.warns(UserWarning, match="transmat_init=, covariances_init="):
        HMMTagger(model).fit(X, REGIMES)
    with pytest.warns(UserWarning, match="transmat_init=, covariances_init="):
        HMMClassifier(model).fit(X.reshape(30, 50), REGIMES[::50])
    with pytest.warns(UserWarning, match="transmat_init=, covariances_init="):
        model.fit(X)
    model.fit(X).set_params(covariance_type="full").fit(X)  # refitting is no cause
    model.means_ = model.means_ + 1
    with pytest.warns(UserWarning, match="warm_start=True"):
        model.fit(X)


def test_more_parameters_than_numbers_are_reported(rng):
    with pytest.warns(UserWarning, match="35 free parameters, but X has only 15 values"):
        GaussianHMMEstimator(3, covariance_type="full").fit(rng.normal(size=(5, 3)))


def test_a_square_covariance_array_is_never_misread():
    given = {"startprob": [1, 0], "transmat": np.eye(2), "means": np.zeros((2, 2))}

    def type_of(covariances):
        return GaussianHMMEstimator.from_parameters(
            **given, covariances=covariances
        ).covariance_type

    assert type_of([[1, -0.5], [-0.5, 1]]) == type_of(np.eye(2)) == "tied"
    assert type_of([[1, 2], [3, 4]]) == type_of([[1, 1], [1, 1]]) == "diag"
    with pytest.raises(ValueError, match="covariance_type='tied' or"):
        type_of([[1, 0.5], [0.5, 1]])


# Starts


def hidden_from_kmeans(case):
    rare = [[0.992, 0.004, 0.004], [0.12, 0.85, 0.03], [0.12, 0.03, 0.85]]
    cycle = 0.9 * np.roll(np.eye(3), 1, axis=1) + 0.1 / 3
    means = np.zeros((3, 4 if case == "rare states" else 30))
    means[:, 0] = [0, 6, 12] if case == "rare states" else [0, 4, 8]
    return GaussianHMMEstimator.from_parameters(
        startprob=[1, 0, 0],
        transmat=rare if case == "rare states" else cycle,
        means=means,
        covariances=1 + 0 * means,
    )


@pytest.mark.parametrize("case", ["rare states", "noise channels"])
def test_default_starts_find_what_kmeans_misses(case, monkeypatch):
    truth = hidden_from_kmeans(case)

    def count_found():
        samples = [truth.sample(1, 2000, random_state=seed)[0] for seed in range(6)]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            fits = [GaussianHMMEstimator(tol=1e-4, random_state=0).fit(X) for X in samples]
        return sum(fit.score(X) > truth.score(X) - 1 for fit, X in zip(fits, samples, strict=True))

    monkeypatch.setattr("skhmm.models.learning._may_split", lambda *_: False)  # the starts alone
    assert count_found() == 6
    only_kmeans = [(guesses.by_kmeans, stickiness) for _, stickiness in guesses.GUESSES]
    monkeypatch.setattr("skhmm.emissions.base.GUESSES", only_kmeans)
    assert count_found() <= 3


# Size limits


def test_samples_and_forecasts_count_their_channels_and_symbols():
    one = {"startprob": [1], "transmat": [[1]]}
    wide = GaussianHMMEstimator.from_parameters(
        **one, means=np.zeros((1, 1000)), covariances=np.ones((1, 1000))
    )
    wordy = MultinomialHMMEstimator.from_parameters(**one, emissionprob=np.full((1, 10**4), 1e-4))
    for call in (
        lambda: wide.sample(1000, 1000),
        lambda: wide.forecast(np.zeros((1, 1000)), horizon=10**6),
        lambda: wordy.forecast([[0]], horizon=10**5),
        lambda: wordy.stream().forecast(10**5),
        lambda: hmm_divergence(wide, wide, n_sequences=1000),
    ):
        with pytest.raises(ValueError, match="over the limit"):
            call()


def test_a_column_of_dates_is_named(rng):
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"traded": np.arange(1500).astype("M8[D]"), "x": rng.normal(size=1500)})
    for model in (GaussianHMMEstimator(), PoissonHMMEstimator(), HMMEstimator()):
        with pytest.raises(ValueError, match="'traded' holds dates"):
            model.fit(frame)
