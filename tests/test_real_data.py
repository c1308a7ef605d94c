"""Accuracy on the real data sets. These tests skip where the data is absent."""

import pytest
import real_data
from sklearn.metrics import log_loss

from skhmm import (
    DiscriminativeHMMClassifier,
    DiscriminativeHMMTagger,
    GaussianHMMEstimator,
    GaussianMixtureHMMEstimator,
    HMMClassifier,
    HMMTagger,
    MarkovChain,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
)

pytestmark = pytest.mark.usefixtures("data_folder")


def accuracy(estimator, data):
    X, y, X_test, y_test = data
    score = estimator.fit(X, y).score(X_test, y_test)
    print(f"accuracy {score:.4f}")
    return score


@pytest.mark.parametrize(
    ("name", "family", "n_states", "optimum"),
    [
        ("earthquakes", PoissonHMMEstimator, 2, -341.88),
        ("earthquakes", PoissonHMMEstimator, 3, -328.53),
        ("geyser", GaussianHMMEstimator, 2, -1092.40),
        ("geyser", GaussianHMMEstimator, 3, -1050.33),
        ("sp500", GaussianHMMEstimator, 2, -5702.58),
        ("sp500", GaussianHMMEstimator, 3, -5540.07),
        ("lambda", MultinomialHMMEstimator, 2, -66678.07),
    ],
)
def test_defaults_reach_the_known_optima(data_folder, name, family, n_states, optimum):
    is_genome = name == "lambda"
    X = (
        (data_folder / "lambda_phage.txt").read_text().split()
        if is_genome
        else real_data.series(name)
    )
    found = [family(n_states, random_state=seed).fit(X).log_likelihood(X) for seed in range(10)]
    assert min(found) > optimum - 0.2


@pytest.mark.parametrize(
    ("name", "model", "least"),
    [
        ("splice.tsv.gz", MultinomialHMMEstimator(60, topology="chain"), 0.95),
        ("langid.tsv.gz", MultinomialHMMEstimator(16), 0.87),
        ("langid.tsv.gz", MarkovChain(order=3), 0.96),
    ],
    ids=repr,
)
def test_strings(name, model, least):
    assert accuracy(HMMClassifier(model, random_state=0), real_data.labelled_strings(name)) >= least


@pytest.mark.parametrize(
    ("name", "model", "least"),
    [
        ("fsdd_mfcc.npz", GaussianHMMEstimator(5, covariance_type="full"), 0.97),
        # These settings are what `make bench ONLY=accuracy` picks, on the training part alone.
        (
            "fsdd_mfcc.npz",
            GaussianMixtureHMMEstimator(
                3, n_mix=6, covariance_type="full", reg_covar=0.03, n_init=1, tol=1e-3
            ),
            0.99,
        ),
        (
            "japanese_vowels.npz",
            GaussianHMMEstimator(5, covariance_type="tied", reg_covar=0.1),
            0.975,
        ),
    ],
)
def test_recordings(name, model, least):
    classifier = HMMClassifier(model.set_params(topology="left-right"), random_state=0)
    assert accuracy(classifier, real_data.recordings(name)) >= least


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("recognition/facefour.npz", 0.93),
        ("recognition/gunpoint.npz", 0.97),
        ("recognition/libras.npz", 0.92),
        ("recognition/watch.npz", 0.8),
        ("japanese_vowels.npz", 0.97),
        ("splice.tsv.gz", 0.945),
        ("langid.tsv.gz", 0.96),
    ],
)
@pytest.mark.filterwarnings("error")
def test_the_default_classifier(name, least):
    data = (real_data.recordings if name.endswith("npz") else real_data.labelled_strings)(name)
    classifier = HMMClassifier(random_state=0)
    assert accuracy(classifier, data) >= least
    assert log_loss(data[3], classifier.predict_proba(data[2])) < 0.6


@pytest.mark.parametrize(
    ("tagger", "name", "least"),
    [
        (HMMTagger, "pos_en", 0.91),
        (HMMTagger, "seg_zh", 0.815),
        (HMMTagger, "atis", 0.9),
        (HMMTagger, "structure", 0.58),
        (DiscriminativeHMMTagger, "pos_en", 0.922),
        (DiscriminativeHMMTagger, "seg_zh", 0.847),
        (DiscriminativeHMMTagger, "structure", 0.6),  # ATIS takes too long; see make bench
    ],
)
@pytest.mark.filterwarnings("error")
def test_the_default_taggers(tagger, name, least):
    train, (X, y) = (real_data.tagged(f"{name}_{part}.tsv.gz") for part in ("train", "test"))
    score = real_data.TAGGING_SCORES[name](y, tagger().fit(*train).predict(X))
    print(f"score {score:.4f}")
    assert score >= least


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("recognition/gunpoint.npz", 0.98),
        ("recognition/libras.npz", 0.93),
        ("recognition/pendigits.npz", 0.96),
        ("recognition/dodgerloopday.npz", 0.58),  # whole numbers, with gaps
        ("japanese_vowels.npz", 0.985),
        ("splice.tsv.gz", 0.95),
    ],
)
def test_discriminative_classifier(name, least):
    read = real_data.recordings if name.endswith(".npz") else real_data.labelled_strings
    assert accuracy(DiscriminativeHMMClassifier(random_state=0), read(name)) >= least
