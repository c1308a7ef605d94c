"""Fisher scores against numerical gradients, and the classifier that is built on them."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import issparse
from sklearn.metrics import log_loss

from skhmm import (
    ArcEmissionHMMEstimator,
    DiscriminativeHMMClassifier,
    FisherScores,
    GaussianHMMEstimator,
    GaussianMixtureHMMEstimator,
    HMMEstimator,
    MarkovChain,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
)
from skhmm.emissions import Categorical, Gamma, ZeroInflated
from skhmm.recognition import fisher, linear

pytestmark = pytest.mark.filterwarnings("error")
QUICK = {"n_init": 1, "tol": 1e-3, "random_state": 0}


def waves(n, seed=0, noise=0.3):
    """Ragged sequences whose three classes differ only in the period of channel 0."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    X = [rng.normal(0, noise, (rng.integers(15, 30), 2)) for _ in y]
    for x, label in zip(X, y, strict=True):
        x[:, 0] += np.sin(np.arange(len(x)) / (1 + label) + rng.uniform(0, 7))
    return X, y


def streaks(n, seed=0):
    """Strings whose two classes differ only in how often a letter repeats."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    moves = [rng.random(rng.integers(30, 60)) < 0.2 + 0.5 * label for label in y]
    return ["".join("abc"[i] for i in (m.cumsum() + rng.integers(3)) % 3) for m in moves], y


def fitted(X, y, **options):
    weights = options.pop("sample_weight", None)
    return DiscriminativeHMMClassifier(random_state=0, **options).fit(X, y, weights)


def slopes(model, X, name, are_logits=False):
    """Differentiate each sequence's log-likelihood a step by each entry of a parameter."""
    values, columns = getattr(model, name), []
    for index in np.ndindex(values.shape):
        ends = []
        for change in (1e-5, -1e-5):
            moved, edited = values.copy(), copy.deepcopy(model)
            moved[index] += change * (values[index] if are_logits else 1)
            setattr(edited, name, moved / moved.sum(axis=1, keepdims=True) if are_logits else moved)
            ends.append(edited.score_samples(X))
        columns.append((ends[0] - ends[1]) / 2e-5 / list(map(len, X)))
    return np.transpose(columns).reshape(len(X), *values.shape)


def shares_of(model, X):
    occupancy = np.vstack(model.predict_proba(X)).mean(axis=0)
    return occupancy[:, np.newaxis] * 0.99 + 0.01 / len(occupancy)


@pytest.mark.parametrize("topology", ["ergodic", "left-right"])
def test_gaussian_scores_are_the_gradient(topology):
    X = waves(6)[0]
    X += [np.vstack(X * 40), X[0][:1]]  # one is long enough to be cut into pieces
    X[1][3:6, 0] = X[2][4] = np.nan
    model = GaussianHMMEstimator(2, topology=topology, n_init=1, tol=1e-9, random_state=0)
    scores = FisherScores(model, normalize=False)
    found, model = scores.fit_transform(X), scores.estimator_
    states, shares = found[:, :10].reshape(-1, 2, 5), shares_of(model, X)
    occupancy = np.array([p.mean(axis=0) for p in model.predict_proba(X)])
    variances, moves = model.covariances_, model.transmat_
    close = {"rtol": 1e-3, "atol": 1e-4}
    assert_allclose(states[..., 0] * shares.T**0.5 + shares.T, occupancy, **close)
    assert_allclose(
        states[..., 1:3] * (shares / variances) ** 0.5, slopes(model, X, "means_"), **close
    )
    expected = slopes(model, X, "covariances_") * variances * (2 / shares) ** 0.5
    assert_allclose(states[..., 3:], expected, **close)
    expected = slopes(model, X, "transmat_", are_logits=True)[:, moves > 0]
    assert_allclose(found[:, 10:] * (shares * moves)[moves > 0] ** 0.5, expected, **close)


@pytest.mark.parametrize("model_end", [False, True])
def test_symbol_scores_are_the_gradient(model_end):
    X = [list(text) for text in streaks(8)[0]]
    X[0][5] = None
    model = MultinomialHMMEstimator(2, model_end=model_end, n_init=1, tol=1e-9, random_state=0)
    scores = FisherScores(model, normalize=False)
    found, model = scores.fit_transform(X)[:, -6:].reshape(-1, 2, 3), scores.estimator_
    expected = slopes(model, X, "emissionprob_", are_logits=True)
    spreads = (shares_of(model, X) * model.emissionprob_) ** 0.5
    assert_allclose(found * spreads, expected, rtol=1e-3, atol=1e-6)


def test_pattern_scores_are_shares_of_counts():
    X = ["abab", "aab", "bba"]
    scores = FisherScores(normalize=False).fit(X)
    assert_allclose(scores.transform(X)[:, :2], [[1 / 2, 1 / 2], [2 / 3, 1 / 3], [1 / 3, 2 / 3]])
    assert_allclose(scores.transform([["a", None, "a", "z"]])[0, :2], [2 / 3, 0])
    rng = np.random.default_rng(0)
    assert issparse(
        FisherScores().fit_transform([list(rng.choice(list("abcdef"), 300)) for _ in range(30)])
    )


@pytest.mark.parametrize("make", [waves, streaks])
def test_a_row_depends_on_its_own_sequence_alone(make):
    X = make(30)[0]
    scores = FisherScores(random_state=0).fit(X)
    whole = scores.transform([*X, X[0][:1], X[0][:0]])
    assert whole.shape == (32, len(scores.get_feature_names_out()))
    assert_allclose(scores.transform(X[7:8]), whole[7:8], atol=1e-6)
    assert whole[-2].any() and not whole[-1].any() and not scores.transform([X[0][:0]]).any()


@pytest.mark.parametrize(
    ("make", "model"),
    [
        (waves, None),
        (waves, GaussianHMMEstimator(5, covariance_type="full", **QUICK)),
        (waves, GaussianMixtureHMMEstimator(5, **QUICK)),
        (streaks, None),
        (streaks, MultinomialHMMEstimator(3, tol=1e-3)),
    ],
)
def test_classes_that_differ_only_in_order(make, model):
    assert fitted(*make(120, 0), estimator=model).score(*make(90, 1)) > (0.7 if model else 0.95)


@pytest.mark.parametrize("most_left_out", [1000, 200])
def test_probabilities_match_how_often_it_is_right(most_left_out, monkeypatch):
    monkeypatch.setattr(linear, "MOST_LEFT_OUT", most_left_out)
    X, y = waves(900, 1, noise=1.3)
    proba = fitted(*waves(500, noise=1.3)).predict_proba(X)
    accuracy = np.mean(proba.argmax(axis=1) == y)
    assert 0.5 < accuracy < 0.9
    assert abs(proba.max(axis=1).mean() - accuracy) < 0.07


@pytest.mark.parametrize("make", [waves, streaks])
def test_labels_that_mean_nothing_get_even_odds(make):
    losses = []
    for seed in range(5):  # one set of labels may line up with the data by chance
        y = np.random.default_rng(seed).integers(2, size=300)
        proba = fitted(make(150, 2 * seed)[0], y[:150]).predict_proba(make(150, 2 * seed + 1)[0])
        losses.append(log_loss(y[150:], proba))
    assert np.mean(losses) < np.log(2) + 0.03


@pytest.mark.parametrize("make", [waves, streaks])
def test_weights_are_repeats_and_order_and_threads_change_nothing(make):
    (X, y), others = make(40), make(20, 1)[0]
    weights = np.arange(40) % 4
    expected = fitted(X, y, sample_weight=weights).predict_proba(others)
    rows = np.random.default_rng(0).permutation(np.arange(40).repeat(weights))
    found = fitted([X[i] for i in rows], y[rows], n_jobs=2).predict_proba(others)
    assert_array_equal(found, expected)


def test_chains_help_where_the_classes_are_markov_chains():
    def texts(n, seed):
        tables = np.random.default_rng(0).dirichlet(np.full(12, 4.0), (3, 12))
        chains = [MarkovChain.from_parameters(startprob=t[0], transmat=t) for t in tables]
        codes = np.vstack([chain.sample(n, 30, seed + c)[0] for c, chain in enumerate(chains)])
        return ["".join(map(chr, 97 + row)) for row in codes], np.arange(3).repeat(n)

    classifier, (X, y) = fitted(*texts(60, 0)), texts(100, 9)
    with_chains = log_loss(y, classifier.predict_proba(X))
    classifier.chains_ = {}
    assert with_chains < 0.7 * log_loss(y, classifier.predict_proba(X))


def test_class_weights():
    X, y = waves(90, noise=1.5)
    others = waves(60, 1, noise=1.5)[0]
    heavy = fitted(X, y, class_weight={0: 9}).predict_proba(others)
    assert_allclose(heavy, fitted(X, y, sample_weight=1 + 8 * (y == 0)).predict_proba(others))
    assert heavy[:, 0].mean() > fitted(X, y).predict_proba(others)[:, 0].mean()
    balanced = fitted(X, y > 0, class_weight="balanced").predict_proba(others)
    assert_allclose(balanced, fitted(X, y > 0, class_weight={False: 2}).predict_proba(others))
    assert not fitted(X, y, class_weight={1: 0}).predict_proba(others)[:, 1].any()


def test_units_gaps_glitches_and_idle_channels():
    (X, y), (others, truth) = waves(60), waves(60, 1)
    expected = fitted(X, y).predict_proba(others)
    rescaled = [[x * [1e-6, 1e5] + [0, 1e7] for x in part] for part in (X, others)]
    assert_allclose(fitted(rescaled[0], y).predict_proba(rescaled[1]), expected, atol=1e-4)
    rng = np.random.default_rng(0)
    spoilt = [np.c_[x, np.ones(len(x)), np.full(len(x), np.nan)] for x in X + others]
    for x in spoilt:
        x[rng.random(x.shape) < 0.1] = np.nan
    spoilt[0][3, 0] = spoilt[70][3, 1] = -9999
    spoilt[1][:] = np.nan
    assert fitted(spoilt[:60], y).score(spoilt[60:], truth) > 0.9


def test_two_sequences_a_class_and_single_steps():
    for make, n in ((waves, 6), (streaks, 4), (streaks, 2)):
        assert fitted(*make(n)).score(*make(60, 1)) > 0.75
    steps = (
        np.random.default_rng(0).normal(size=(60, 1, 2)) + 4 * (np.arange(60) % 2)[:, None, None]
    )
    with pytest.warns(UserWarning, match="one step"):
        assert fitted(steps[:30], np.arange(30) % 2).score(steps[30:], np.arange(30) % 2) > 0.9


def test_whole_numbers_that_move_gradually_are_numbers_too():
    rng = np.random.default_rng(0)
    walks = [abs(rng.integers(-1, 2, 60).cumsum()) for _ in range(20)]
    assert FisherScores().fit(walks).numeric_channels_ == [0]
    assert FisherScores().fit(list(rng.integers(9, size=(20, 60)))).numeric_channels_ == []


def test_frames_with_numbers_and_text():
    def frames(n, seed):
        (X, period), (texts, streak) = waves(n, seed), streaks(n, seed)
        pairs = zip(X, texts, strict=True)
        tables = [pd.DataFrame({"key": list(t[: len(x)]), "x": x[:, 0]}) for x, t in pairs]
        return tables, 2 * period + streak

    X, y = frames(60, 1)
    classifier = fitted(*frames(120, 0))
    assert classifier.score(X, y) > 0.85
    assert fitted(*frames(120, 0), estimator=HMMEstimator(6, **QUICK)).score(X, y) > 0.4
    with pytest.raises(ValueError, match="feature names seen in fit"):
        classifier.predict([frame[["x", "key"]] for frame in X])


def test_other_families_and_chosen_columns():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = [rng.poisson(1 + 2 * label, (20, 3)) for label in y]
    parts = {2: ZeroInflated(Gamma()), 0: Categorical()}
    for model in (PoissonHMMEstimator(2, **QUICK), HMMEstimator(2, emissions=parts, **QUICK)):
        assert fitted(X[:40], y[:40], estimator=model).score(X[40:], y[40:]) > 0.9


def test_what_is_refused():
    X, y = waves(9)
    for model in (MarkovChain(), ArcEmissionHMMEstimator()):
        with pytest.raises(ValueError, match="whose states emit"):
            fitted(*streaks(4), estimator=model)
    with pytest.raises(ValueError, match="2 channels"):
        fitted(X, y).predict([x[:, :1] for x in X])
    with pytest.raises(ValueError, match="nothing to learn"):
        fitted([x * np.nan for x in X], y)


def test_many_sequences_need_no_square_matrix_and_are_not_kept(monkeypatch):
    monkeypatch.setattr(fisher, "_TRAINING_SCORES", 2**20)
    monkeypatch.setattr(fisher, "_FEWEST_SCORES", 2**8)
    X = np.random.default_rng(0).normal(size=(6000, 8, 1))
    y = X.mean(axis=(1, 2)) > 0
    fitted(X[:9], y[:9])  # compiling has a peak of its own
    tracemalloc.start()
    classifier = fitted(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 and len(pickle.dumps(classifier)) < X.nbytes / 10
    assert classifier.score(-X, ~y) > 0.9
