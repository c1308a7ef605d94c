"""The classifier, the tagger and the divergence are right by default on awkward, ordinary data."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skhmm import (
    GaussianHMMEstimator,
    GaussianMixtureHMMEstimator,
    HMMClassifier,
    HMMTagger,
    MarkovChain,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
    VectorQuantizer,
    hmm_divergence,
)

pytestmark = pytest.mark.filterwarnings(
    "error:y has the label", "ignore::sklearn.exceptions.ConvergenceWarning"
)
REGIMES = np.repeat([0, 1] * 12, 50)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


WHOLE_NUMBERS = {
    "level": lambda rng, c: rng.normal(3000 + 600 * c, 900, 30).round(),
    "skewed": lambda rng, c: rng.lognormal(6 + 0.7 * c, 1, 30).astype(int),
    "zeros": lambda rng, c: rng.normal(900 + 300 * c, 300, 30).round() * (rng.random(30) > 0.3),
    "counts": lambda rng, c: [None, *rng.poisson(400 + 15 * c, 30).tolist()],
    "waves": lambda rng, c: (900 * np.sin(np.arange(30) / (2 + 6 * c) + 7 * rng.random())).round(),
}
CODES = {
    "bases": lambda rng, c: rng.integers(4, size=30),
    "ascii": lambda rng, c: rng.choice(list(b"ACGT"), 30),
    "by frequency": lambda rng, c: rng.zipf(1.3 + 0.2 * c, 30),
    "hashed": lambda rng, c: rng.zipf(1.3 + 0.2 * c, 30) % 10**6 * 7919 % 50021,
    "even": lambda rng, c: 2 * rng.integers(5000, size=30) + c,
}


@pytest.mark.parametrize("kind", WHOLE_NUMBERS | CODES)
def test_whole_numbers_are_measurements_or_codes(rng, kind):
    y = np.arange(60) % 2
    X = [(WHOLE_NUMBERS | CODES)[kind](rng, c) for c in y]
    family = MultinomialHMMEstimator if kind in CODES else GaussianHMMEstimator
    if kind != "by frequency":  # see the next test
        chosen = HMMClassifier(random_state=0).fit(X, y).estimator_
        assert hasattr(chosen, "symbols") == (kind in CODES)
    steps = [[c] * len(x) for x, c in zip(X, y, strict=True)]
    assert type(HMMTagger().fit(X, steps).estimator_) is family


def test_whole_numbers_that_never_recur_are_still_recognised(rng):
    y = np.arange(120) % 2
    X = [rng.normal(3000 * c * np.linspace(0, 1, 20), 1000).round() for c in y]
    assert HMMClassifier(random_state=0).fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.9
    readings = rng.normal(3000 * REGIMES, 1000).round()[:, None]
    half = len(REGIMES) // 2
    tagger = HMMTagger().fit(readings[:half], REGIMES[:half])
    assert tagger.score(readings[half:], REGIMES[half:]) > 0.95


def test_the_classifier_reads_codes_as_numbers_where_that_is_clearly_better(rng):
    y = np.arange(460) % 2
    X = [CODES["by frequency"](rng, c) for c in y]  # one class has the rarer, higher codes
    default, symbols = (
        HMMClassifier(model, random_state=0).fit(X[:60], y[:60]).score(X[60:], y[60:])
        for model in (None, MultinomialHMMEstimator())
    )
    assert default > symbols + 0.1


def test_a_quantizers_codes_are_symbols_though_they_are_ordered(rng):
    readings = rng.normal(2.0 * REGIMES)[:, None]
    pipe = make_pipeline(VectorQuantizer(48, random_state=0), HMMTagger()).fit(readings, REGIMES)
    assert type(pipe[-1].estimator_) is MultinomialHMMEstimator


@pytest.mark.parametrize("n_left", [0, 3])
@pytest.mark.parametrize(
    "model",
    [
        GaussianHMMEstimator(2, n_init=1),
        GaussianHMMEstimator(2, n_init=1, covariance_type="full"),
        GaussianMixtureHMMEstimator(1, n_init=1),
        PoissonHMMEstimator(2, n_init=1),
    ],
    ids=repr,
)
def test_a_class_that_lacks_a_channel_is_still_found(rng, model, n_left):
    y = np.arange(240) % 3
    rates = np.array([[20, 30], [20, 60], [25, 30]])  # 0 and 1 differ in the second channel alone
    X = rng.poisson(rates[y, None], (240, 30, 2)).astype(float)
    train = X[:120].copy()
    train[2::3, :, 1] = np.nan
    train[2, :n_left, 1] = 30
    whole = HMMClassifier(model, random_state=0).fit(train, y[:120])
    stepwise = clone(whole)
    for part in np.split(np.arange(120), 4):
        stepwise.partial_fit(train[part], y[part], classes=[0, 1, 2])
    assert min(fitted.score(X[120:], y[120:]) for fitted in (whole, stepwise)) > 0.95


def test_a_lacking_channel_is_scored_by_the_classes_that_have_it(rng):
    y = np.arange(30) % 3
    X = rng.normal(y[:, None, None], 1, (30, 20, 3))
    train = X.copy()
    train[y == 2, :, 2] = np.nan
    fitted = HMMClassifier(GaussianHMMEstimator(1)).fit(train, y)
    terms = np.array(
        [norm.logpdf(X, m.means_[0], m.covariances_[0] ** 0.5).sum(1) for m in fitted.estimators_]
    )
    shared, full = terms[..., :2].sum(axis=2), terms.sum(axis=2)
    full[2] = shared[2] + logsumexp(full[:2], axis=0) - logsumexp(shared[:2], axis=0)
    assert_allclose(fitted.class_log_likelihood(X), full.T)
    fitted.partial_fit(X, y)  # now it has the channel
    own = np.transpose([model.score_samples(X) for model in fitted.estimators_])
    assert_allclose(fitted.class_log_likelihood(X), own)


def test_classes_that_lack_different_channels(rng):
    y = np.arange(90) % 3
    X = rng.normal(2 * y[:, None, None], 1, (90, 20, 3)) ** 3
    train = np.where(y[:, None, None] == np.arange(3), np.nan, X)
    assert HMMClassifier(GaussianHMMEstimator(1)).fit(train, y).score(X, y) > 0.95


@pytest.mark.parametrize("n_classes", [2, 3])
def test_log_odds_rank_where_probabilities_saturate(rng, n_classes):
    y = np.arange(60) % n_classes
    X = rng.normal(rng.normal(2 * y)[:, None], 1, (60, 2000))
    fitted = HMMClassifier(GaussianHMMEstimator(1), class_prior="empirical").fit(X, y)
    scores, odds = fitted.class_log_likelihood(X), fitted.decision_function(X)
    assert (fitted.predict_proba(X) == 1).sum() > 30
    expected = scores[:, -1] - logsumexp(scores[:, :-1], axis=1)
    assert_allclose(odds if n_classes == 2 else odds[:, -1], expected)


def test_log_odds_of_an_impossible_class_are_finite():
    fitted = HMMClassifier().fit(["abab", "aabb"], [0, 1], sample_weight=[1, 0])
    assert fitted.decision_function(["ab"]).tolist() == [-1e6]


@pytest.mark.parametrize(("first", "rest"), [(0.01, 1), (1, 40), (30, 1), (1, 1e-4), (1e-4, 1e-4)])
def test_one_odd_weight_leaves_unknown_words_alone(rng, first, rest):
    tags = rng.integers(3, size=(400, 8))
    words = [[f"s{rng.zipf(1.2)}{('ed', 'ly', 'ous')[k]}" for k in row] for row in tags]
    tagger = HMMTagger().fit(words[:300], tags[:300], sample_weight=[first] + [rest] * 299)
    assert tagger.score(words[300:], tags[300:]) > 0.99


BALANCED = LogisticRegression(class_weight="balanced")


@pytest.mark.parametrize(
    ("classifier", "prior"),
    [
        (LogisticRegression(), 0.1),
        (BALANCED, 0.5),
        (LogisticRegression(class_weight={0: 1, 1: 36}), 0.8),
        (make_pipeline(StandardScaler(), BALANCED), 0.5),
        (GridSearchCV(BALANCED, {"C": [1, 10]}, cv=2), 0.5),
        (GaussianNB(priors=[0.3, 0.7]), 0.7),
        (LinearDiscriminantAnalysis(priors=[0.99, 0.01]), 0.01),
        (HistGradientBoostingClassifier(max_iter=30, max_depth=2, class_weight="balanced"), 0.5),
    ],
)
def test_a_hybrid_divides_by_the_priors_of_its_classifier(rng, classifier, prior):
    y = np.tile(np.repeat([0, 1], [180, 20]), 40)
    X = rng.normal(1.5 * y)[:, None]
    tagger = HMMTagger(classifier).fit(X[:4000], y[:4000])
    assert tagger.class_prior_[1] == pytest.approx(prior, rel=0.15)
    assert tagger.score(X[4000:], y[4000:]) > 0.97


def test_a_classifier_that_memorises_keeps_the_frequencies(rng):
    y = rng.random(300) < 0.2
    tagger = HMMTagger(DecisionTreeClassifier()).fit(rng.normal(y)[:, None], y)
    assert_allclose(tagger.class_prior_, [1 - y.mean(), y.mean()])


def test_weights_are_routed_into_a_hybrids_pipeline(rng):
    X, y = rng.normal(REGIMES).reshape(12, 100, 1), REGIMES.reshape(12, 100)
    weights = np.arange(12) % 3
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        HMMTagger(make_pipeline(GaussianNB())).fit(X, y, sample_weight=weights)
    with sklearn.config_context(enable_metadata_routing=True):
        pipe = make_pipeline(GaussianNB().set_fit_request(sample_weight=True))
        routed = HMMTagger(pipe).fit(X, y, sample_weight=weights)
    repeated = HMMTagger(GaussianNB()).fit(X.repeat(weights, 0), y.repeat(weights, 0))
    assert_allclose(routed.predict_proba(X), repeated.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("share", [0.3, 0.95])
@pytest.mark.parametrize(
    ("labels", "mark"),
    [([0, 1], -1), ([1, 2], -1), ([0, 1], -100), *((["a", "b"], m) for m in ("-1", "", "nan"))],
)
def test_a_mark_for_unlabelled_is_pointed_out_and_kept(rng, labels, mark, share):
    y = np.where(rng.random(len(REGIMES)) < share, mark, np.array(labels)[REGIMES])
    readings = rng.normal(2.0 * REGIMES)[:, None]
    for X in (readings, np.where(readings > 1, "high", "low").astype(object)):
        with pytest.warns(UserWarning, match="use None"):
            assert mark in HMMTagger().fit(X, y).classes_.tolist()
    X = rng.normal(2.0 * REGIMES[:, None], 1, (len(y), 5))
    with pytest.warns(UserWarning, match="drop those sequences"):
        assert mark in HMMClassifier(GaussianHMMEstimator(1)).fit(X, y).classes_.tolist()


@pytest.mark.parametrize("labels", [[-1, 1], [-1, 0, 1], [-1, -1, -1, 0, 1], [-2, -1, 0, 1, 2]])
@pytest.mark.parametrize("gap", [0, 0.3, 3])
def test_ordinary_negative_labels_pass_in_silence(rng, labels, gap):
    y = np.repeat(labels * 4, 20)
    HMMTagger().fit(rng.normal(gap * y)[:, None], y)
    HMMClassifier(GaussianHMMEstimator(1)).fit(rng.normal(gap * y[:, None], 1, (len(y), 5)), y)


def test_one_series_takes_the_stock_scorers(rng):
    X, y = rng.normal(0.5 * REGIMES)[:, None], REGIMES + 1
    tagger = HMMTagger().fit(X, y)
    proba = tagger.predict_proba(X)
    for name, expected in (
        ("roc_auc", roc_auc_score(y, proba[:, 1])),
        ("roc_auc_ovr", roc_auc_score(y, proba[:, 1])),
        ("average_precision", average_precision_score(y == 1, proba[:, 0])),
        ("neg_log_loss", np.log(proba[np.arange(len(y)), REGIMES]).mean()),
    ):
        assert get_scorer(name)(tagger, X, y) == pytest.approx(expected)
    y = np.where(np.arange(len(y)) < 130, 1, y)  # stratified folds would now differ
    scores = [cross_val_score(HMMTagger(), X, y, scoring="roc_auc", cv=cv) for cv in (3, KFold(3))]
    assert_array_equal(*scores)
    search = GridSearchCV(HMMTagger(), {"method": ["viterbi"]}, scoring="roc_auc", cv=2)
    search.fit(X, y)
    assert search.score(X, y) == pytest.approx(roc_auc_score(y, search.predict_proba(X)[:, 1]))


def word(means, moves, **options):
    return GaussianHMMEstimator.from_parameters(
        startprob=[1, 0, 0], transmat=moves, means=means, covariances=[1] * 3, **options
    )


@pytest.mark.parametrize(
    ("moves", "options"),
    [
        ([[0.8, 0.2, 0], [0, 0.8, 0.2], [0, 0, 1]], {}),
        ([[0.5, 0.5, 0], [0.3, 0.5, 0.2], [0, 0, 1]], {}),
        ([[0.8, 0.2, 0], [1e-5, 0.8 - 1e-5, 0.2], [1e-5, 0, 1 - 1e-5]], {}),
        ([[0.8, 0.2, 0], [0, 0.8, 0.2], [0, 0, 0.8]], {"endprob": [0, 0, 0.2]}),
        ([[0.8, 0.2, 0], [0, 0.8, 0.1], [0, 0, 1]], {"endprob": [0, 0.1, 0]}),
    ],
    ids=["left-right", "loop", "smoothed", "end", "end or stay"],
)
def test_divergence_sees_the_states_that_are_left_behind(moves, options):
    source, swapped, close = (
        word(m, moves, **options) for m in ([0, 4, 8], [4, 0, 8], [0, 4, 8.6])
    )
    far, near = (hmm_divergence(source, m, random_state=0).divergence for m in (swapped, close))
    assert far > 5 * near > 0


def test_divergence_takes_one_pass_or_a_long_run():
    def chain(start, moves):
        return MarkovChain.from_parameters(startprob=start, transmat=moves)

    other, absorbing = chain([0.5, 0.5], np.full((2, 2), 0.5)), [[0.9, 0.1], [0, 1]]
    for source, n_steps in (
        (chain([1, 0], absorbing), 20),
        (chain([0.01, 0.99], absorbing), 2000),
        (chain([1, 0], [[0.9, 0.1], [0.1, 0.9]]), 2000),
    ):
        expected = hmm_divergence(source, other, n_steps=n_steps, random_state=0)
        assert hmm_divergence(source, other, random_state=0) == expected
