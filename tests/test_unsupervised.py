"""The outlier detector and the clusterer."""

import warnings

import numpy as np
import pandas as pd
import pytest
import real_data
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from skhmm import (
    ArcEmissionHMMEstimator,
    GaussianHMMEstimator,
    HMMClusterer,
    HMMEstimator,
    HMMOutlierDetector,
    MarkovChain,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
)

pytestmark = pytest.mark.filterwarnings("error")
QUICK = {"n_states": 2, "n_init": 1, "tol": 1e-3}


def states(rng, n_steps, switching=0.05):
    return (np.cumsum(rng.random(n_steps) < switching) + rng.integers(2)) % 2


def readings(rng, n_steps, switching=0.05):
    """Two regimes, in two channels of very different units."""
    levels = 4 * states(rng, n_steps, switching)[:, None]
    return (levels + rng.normal(size=(n_steps, 2))) * [1e-3, 1e3]


def letters(rng, n_steps, switching=0.05):
    return np.array(list("abcdef"))[
        3 * states(rng, n_steps, switching) + rng.integers(3, size=n_steps)
    ]


def counts(rng, n_steps, switching=0.05):
    return rng.poisson(2 + 12 * states(rng, n_steps, switching))[:, None]


def tables(rng, n_steps, switching=0.05):
    z = states(rng, n_steps, switching)
    return pd.DataFrame({"load": rng.normal(4 * z), "mode": np.where(z, "on", "off")})


def trained_detector(make, **options):
    rng = np.random.default_rng(0)
    X = [make(rng, n) for n in np.geomspace(10, 600, 120).astype(int)]
    return HMMOutlierDetector(random_state=0, **options).fit(X), X


@pytest.fixture(scope="module")
def detector():
    return trained_detector(readings)[0]


@pytest.mark.parametrize("make", [readings, letters])
def test_no_length_is_favoured(make):
    detector, rng = trained_detector(make)[0], np.random.default_rng(1)
    scores = [detector.score_samples([make(rng, n) for _ in range(200)]) for n in (8, 80, 1500)]
    assert (np.mean(np.less(scores, detector.offset_), axis=1) <= 0.04).all()
    is_long = np.repeat([False, True], 200)
    assert 0.3 < roc_auc_score(is_long, np.r_[scores[0], scores[2]]) < 0.7


def test_a_brief_fault_in_a_long_sequence_is_found_and_placed(detector):
    x = readings(np.random.default_rng(2), 5000)
    faulty = x.copy()
    faulty[3000:3003] = [4e-3, -3e3]  # the channels disagree about the regime
    assert detector.predict([x, faulty]).tolist() == [1, -1]
    normal, odd = detector.explain([x, faulty])
    assert sorted(np.argsort(odd)[:3]) == [3000, 3001, 3002]
    assert abs(normal.mean()) < 0.1
    gains = detector.estimator_.score_samples([faulty, x]) @ [1, -1]
    assert odd.sum() - normal.sum() == pytest.approx(gains)


def test_lasting_faults_are_found(detector):
    rng = np.random.default_rng(3)
    noisy, stuck = readings(rng, 600), readings(rng, 600)
    noisy += rng.normal(size=noisy.shape) * [0.8e-3, 0.8e3]
    stuck[200:400] = 0
    assert detector.predict([noisy, stuck, readings(rng, 600, 0.3)]).tolist() == [-1] * 3


@pytest.mark.parametrize("channels", [[0], [1], [0, 1]])
def test_gaps_are_no_fault_and_hide_none(detector, channels):
    rng = np.random.default_rng(4)
    X = np.array([readings(rng, 200) for _ in range(60)])
    X[:, 50:130, channels] = np.nan
    assert np.sum(detector.predict(X) == -1) <= 2
    assert abs(detector.explain(X)[:, 50:130].mean()) < 0.2
    X[:, 170, 0] = 0.015
    assert (detector.predict(X) == -1).all()


def test_a_sequence_that_stops_too_soon_is_odd():
    jobs = ["open " + "read write " * n + "close" for n in range(1, 21)] * 3
    detector = HMMOutlierDetector(random_state=0).fit([job.split() for job in jobs])
    whole = jobs[5].split()
    assert detector.predict([whole, whole[:-1]]).tolist() == [1, -1]
    assert detector.explain([whole[:-1]])[0].argmin() == len(whole) - 2


def test_an_impossible_sequence_has_a_finite_score():
    detector = HMMOutlierDetector(MarkovChain(transition_prior=0)).fit(["abab", "baba", "ab"] * 4)
    scores = detector.score_samples(["aba", "abba", ""])
    assert np.isfinite(scores).all()
    assert detector.predict(["aba", "abba", ""]).tolist() == [1, -1, 1]


def test_contamination_flags_the_odd_training_sequences():
    rng = np.random.default_rng(5)
    X = [readings(rng, 80, 0.5 if i < 5 else 0.02) for i in range(100)]
    labels = HMMOutlierDetector(contamination=0.05, random_state=0).fit_predict(X)
    assert np.flatnonzero(labels == -1).tolist() == list(range(5))


def mixture(make, switching=(0.03, 0.5), n_sequences=30):
    rng, y = np.random.default_rng(6), np.arange(n_sequences) % len(switching)
    return [make(rng, rng.integers(60, 120), switching[c]) for c in y], y


@pytest.mark.parametrize(
    ("make", "model"),
    [
        (readings, None),
        (letters, None),
        (tables, None),
        (readings, GaussianHMMEstimator(covariance_type="tied", **QUICK)),
        (letters, MultinomialHMMEstimator(2, model_end=True, tol=1e-3)),
        (letters, ArcEmissionHMMEstimator(2, tol=1e-3)),
        (letters, MarkovChain()),
        (counts, PoissonHMMEstimator(**QUICK)),
        (tables, HMMEstimator(**QUICK)),
    ],
)
def test_any_model_serves(make, model):
    X, y = mixture(make)
    clusterer = HMMClusterer(estimator=model, n_init=3, random_state=0).fit(X)
    assert adjusted_rand_score(y, clusterer.labels_) == 1
    assert_array_equal(clusterer.predict(X), clusterer.labels_)
    detector = HMMOutlierDetector(model, random_state=0).fit(X[:20:2])
    assert roc_auc_score(y[20:], -detector.score_samples(X[20:])) == 1


def test_the_mixture_is_a_fixed_point_of_em():
    rng = np.random.default_rng(7)
    X = rng.normal(np.arange(200)[:, None, None] % 4 == 0, size=(200, 5, 1))  # they overlap
    model = GaussianHMMEstimator(1)
    clusterer = HMMClusterer(estimator=model, n_init=1, tol=1e-12, random_state=0).fit(X)
    proba, models = clusterer.predict_proba(X), clusterer.estimators_
    joint = np.transpose([m.score_samples(X) for m in models]) + np.log(clusterer.weights_)
    assert_allclose(proba, softmax(joint, axis=1))
    assert_allclose(clusterer.weights_, proba.mean(axis=0), atol=1e-4)
    means = X.mean(axis=(1, 2)) @ proba / proba.sum(axis=0)
    assert_allclose([m.means_.item() for m in models], means, atol=1e-4)
    log_likelihood = np.log(np.exp(joint).sum(axis=1)).sum()
    assert clusterer.score(X) == pytest.approx(log_likelihood / 200)
    assert clusterer.aic(X) == pytest.approx(10 - 2 * log_likelihood)
    assert clusterer.bic(X) == pytest.approx(5 * np.log(1000) - 2 * log_likelihood)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        clusterer.set_params(max_iter=2).fit(X)


def test_bic_finds_the_number_of_clusters():
    X, _ = mixture(readings, (0.02, 0.4, 0.9))
    options = {"estimator": GaussianHMMEstimator(**QUICK), "n_init": 2, "random_state": 0}
    assert np.argmin([HMMClusterer(k, **options).fit(X).bic(X) for k in (1, 2, 3, 4)]) == 2


def test_small_clusters_are_found_despite_gaps():
    rng, y = np.random.default_rng(8), np.repeat([0, 1, 2], [50, 6, 4])
    X = rng.normal(np.array([0, 1.5, -1.5])[y, None, None], size=(60, 30, 2))
    X[rng.random(X.shape) < 0.2] = np.nan
    assert_array_equal(HMMClusterer(3, n_init=2, random_state=0).fit_predict(X), y)


@pytest.mark.parametrize(
    "kind", [HMMOutlierDetector, lambda **options: HMMClusterer(n_init=2, **options)]
)
def test_weights_are_repeats_and_n_jobs_changes_nothing(kind):
    X, _ = mixture(readings, n_sequences=12)
    X[1][5:9, 0] = np.nan
    weights = np.arange(12) % 3
    repeated = [X[i] for i in np.arange(12).repeat(weights)[::-1]]
    scores = kind(random_state=0).fit(X, sample_weight=weights).score_samples(X)
    assert_allclose(kind(random_state=0).fit(repeated).score_samples(X), scores, atol=1e-5)
    threaded = kind(random_state=0, n_jobs=2).fit(X, sample_weight=weights)
    assert_array_equal(threaded.score_samples(X), scores)


@pytest.mark.parametrize(
    "estimator",
    [HMMOutlierDetector(), HMMClusterer(estimator=GaussianHMMEstimator(**QUICK), n_init=1)],
    ids=repr,
)
def test_check_estimator(estimator):
    with warnings.catch_warnings(action="ignore"):
        check_estimator(estimator)


@pytest.mark.parametrize(
    ("estimator", "name", "value"),
    [
        *((HMMOutlierDetector, "contamination", value) for value in (0, 0.6, "few", None)),
        *((HMMClusterer, "n_clusters", value) for value in (0, 2.0, 4)),
        *((HMMClusterer, name, -1) for name in ("n_init", "max_iter", "tol", "verbose")),
        *(
            (estimator, name, "x")
            for estimator in (HMMOutlierDetector, HMMClusterer)
            for name in ("estimator", "n_jobs", "random_state")
        ),
    ],
)
def test_a_bad_parameter_is_named_and_nothing_is_fitted(estimator, name, value):
    unfitted = estimator(**{name: value})
    with pytest.raises(ValueError, match=name):
        unfitted.fit(["abab", "aabb", "abba"])
    assert vars(unfitted).keys() == unfitted.get_params(deep=False).keys()


@pytest.mark.usefixtures("data_folder")
def test_hdfs_anomalies_are_found():
    X, y, X_test, y_test = real_data.labelled_strings("recognition/hdfs.tsv.gz")
    normal = [text.split() for text, label in zip(X, y, strict=True) if label == "normal"]
    detector = HMMOutlierDetector(random_state=0).fit(normal)
    scores = detector.decision_function([text.split() for text in X_test])
    is_normal = np.array(y_test) == "normal"
    print(f"AUC {roc_auc_score(is_normal, scores):.3f}; {np.mean(scores[is_normal] < 0):.1%} false")
    assert roc_auc_score(is_normal, scores) > 0.98
    assert np.mean(scores[is_normal] < 0) < 0.02


@pytest.mark.usefixtures("data_folder")
def test_pen_strokes_cluster_by_digit():
    X, y, _, _ = real_data.recordings("recognition/pendigits.npz")
    index = adjusted_rand_score(y, HMMClusterer(10, random_state=0).fit_predict(X))
    print(f"Adjusted Rand index {index:.2f}")
    assert index > 0.7
