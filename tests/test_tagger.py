import numpy as np
import pandas as pd
import polars as pl
import pytest
import real_data
import truth
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skhmm import (
    ArcEmissionHMMEstimator,
    GaussianHMMEstimator,
    GaussianMixtureHMMEstimator,
    HMMTagger,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
)

X = [["the", "dog", "barks"], ["dogs", "bark"], [], ["the", "bark"]]
Y = [["D", "N", "V"], ["N", "V"], [], ["D", "N"]]
STICKY = {"startprob": np.full(3, 1 / 3), "transmat": 0.91 * np.eye(3) + 0.03}
NOISY = GaussianHMMEstimator.from_parameters(
    **STICKY, means=[[0, 0], [1.5, 0], [0, 1.5]], covariances=np.ones((3, 2))
)
SYMPTOMS = MultinomialHMMEstimator.from_parameters(
    **STICKY, emissionprob=np.random.default_rng(0).dirichlet(np.ones(30), 3)
)


def test_without_smoothing_the_estimates_are_relative_frequencies():
    plain = MultinomialHMMEstimator(emission_prior=0, transition_prior=0, model_end=True)
    hmm = HMMTagger(plain).fit(X, Y, sample_weight=[1, 1, 1, 2]).estimator_
    assert hmm.symbols_.tolist() == ["bark", "barks", "dog", "dogs", "the"]
    assert_allclose(hmm.startprob_, [0.75, 0.25, 0])
    assert_allclose(hmm.transmat_, [[0, 1, 0], [0, 0, 0.5], [0, 0, 0]])
    assert_allclose(hmm.endprob_, [0, 0.5, 1])
    assert_allclose(
        hmm.emissionprob_, [[0, 0, 0, 0, 1], [0.5, 0, 0.25, 0.25, 0], [0.5, 0.5, 0, 0, 0]]
    )


def test_one_labelled_series_gives_each_labels_moments():
    (series,), (states,) = NOISY.sample(1, 6000, random_state=0)
    labels = np.array(["low", "mid", "top"])[states]
    for table, y in (
        (series.tolist(), labels.tolist()),
        (pd.DataFrame(series, columns=["a", "b"]), pd.Series(labels, dtype="category")),
        (pl.DataFrame(series), pl.Series(labels)),
        (series, labels[:, None]),
    ):
        tagger = HMMTagger(GaussianHMMEstimator(covariance_type="full")).fit(table, y)
        for k in range(3):
            assert_allclose(tagger.estimator_.means_[k], series[states == k].mean(axis=0))
            assert_allclose(
                tagger.estimator_.covariances_[k], np.cov(series[states == k].T, bias=True)
            )
        assert tagger.score(table, y) == np.mean(tagger.predict(table) == labels) > 0.85
    assert_allclose(tagger.estimator_.startprob_, np.bincount(states) / 6000)
    assert tagger.estimator_.forecast(series).mean.shape == (1, 2)


@pytest.mark.parametrize(
    "family",
    [
        MultinomialHMMEstimator,
        ArcEmissionHMMEstimator,
        GaussianMixtureHMMEstimator,
        PoissonHMMEstimator,
    ],
)
@pytest.mark.parametrize("method", ["viterbi", "posterior"])
def test_any_family(family, method):
    data, states = PoissonHMMEstimator.from_parameters(**STICKY, rates=[1, 6, 14]).sample(60, 40, 0)
    tagger = HMMTagger(family(), method=method, random_state=0).fit(data[:40], states[:40] * 10)
    assert np.mean(tagger.predict(data[40:]) == states[40:] * 10) > 0.9
    assert tagger.predict_proba(data[40:]).shape == (20, 40, 3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_pass_with_partial_labels_matches_enumeration():
    model = truth.random_model("symbols", np.random.default_rng(0))
    data, labels = [[0, 1, 2, 3], [3, 1, 0], [2, 2]], [[None, 1, None, 0], None, [2, np.nan]]
    moves = 0
    for sequence, known in zip(data, ([-1, 1, -1, 0], [-1] * 3, [2, -1]), strict=True):
        paths, joint = truth.enumerate_paths(model, sequence)
        agrees = ((paths == known) | (np.array(known) < 0)).all(axis=1)
        moves = moves + truth.marginals(paths[agrees], joint[agrees], 3)[1].sum(axis=0)
    hmm = HMMTagger(model.set_params(max_iter=1, transition_prior=0)).fit(data, labels).estimator_
    assert_allclose(hmm.transmat_, moves / moves.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("source", [NOISY, SYMPTOMS], ids=["numbers", "symbols"])
def test_two_percent_of_labels_beat_those_steps_alone(source):
    (data, states), held_out = source.sample(100, 100, 0), source.sample(50, 100, 1)
    is_known = np.random.default_rng(0).random(states.shape) < 0.02
    y = np.where(is_known, states, np.nan)
    hidden = np.where(is_known.reshape(100, 100, *[1] * (data.ndim - 2)), data, np.nan)
    partial, alone = (HMMTagger().fit(x, y).score(*held_out) for x in (data, hidden))
    best = np.mean(source.predict(held_out[0]) == held_out[1])
    assert partial > alone + 0.01 and partial > best - 0.02


def test_unlabelled_text_does_no_harm(data_folder):
    sentences, tags = real_data.tagged("pos_en_train.tsv.gz")
    alone = HMMTagger().fit(sentences[:200], tags[:200])
    partial = HMMTagger().fit(sentences[:1000], tags[:200] + [None] * 800)
    assert partial.ignores_unlabelled_
    assert (
        partial.score(sentences[1000:], tags[1000:])
        > alone.score(sentences[1000:], tags[1000:]) - 0.005
    )


@pytest.mark.parametrize(
    "classifier",
    [
        LogisticRegression(),
        MLPClassifier(8, tol=1e-2, learning_rate_init=0.05, random_state=0),
        RandomForestClassifier(20, random_state=0),
    ],
)
def test_a_hybrid_beats_its_classifier(classifier):
    (data, states), (test, answers) = NOISY.sample(60, 50, 0), NOISY.sample(40, 50, 1)
    tagger = HMMTagger(classifier).fit(data, states)
    alone = tagger.estimator_.score(test.reshape(-1, 2), answers.ravel())
    assert tagger.score(test, answers) > alone + 0.1


def test_hybrid_scores_are_posteriors_over_priors():
    """Naive Bayes is generative, so dividing out its prior must give back its own likelihood."""
    data, states = NOISY.sample(30, 20, 0)
    tagger = HMMTagger(GaussianNB()).fit(data, states)
    chain, bayes = tagger.hmm_, tagger.estimator_
    same = GaussianHMMEstimator.from_parameters(
        startprob=chain.startprob_, transmat=chain.transmat_, endprob=chain.endprob_,
        means=bayes.theta_, covariances=bayes.var_,
    )  # fmt: skip
    data[0, 5] = np.nan
    assert_allclose(tagger.predict_proba(data), same.predict_proba(data), atol=1e-5)


def test_a_hybrid_on_words_with_missing_labels():
    classifier = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    tagger = HMMTagger(classifier).fit([*X, ["the", "cat"]], [*Y, None])
    assert [tags.tolist() for tags in tagger.predict([X[0], []])] == [Y[0], []]


def test_stock_tools_on_ragged_labels():
    data, states = NOISY.sample(30, 40, 0)
    data, y = ([row[: 10 + i] for i, row in enumerate(part)] for part in (data, states))
    search = GridSearchCV(
        HMMTagger(GaussianNB()), {"estimator__var_smoothing": [1e9, 0]}, cv=3, error_score="raise"
    )
    assert search.fit(data, y).best_params_ == {"estimator__var_smoothing": 0}
    assert cross_val_score(HMMTagger(), data, y, cv=3, error_score="raise").min() > 0.7
    assert list(map(len, cross_val_predict(HMMTagger(), X * 3, Y * 3, cv=3))) == list(
        map(len, X * 3)
    )


def test_unknown_words_go_by_ending_shape_and_case():
    lexicon = {
        "verb": "walking talking singing читать писать играть",
        "noun": "nation station motion книга рука нога tree",
        "name": "Oslo Lima Cairo Москва",
        "number": "12 345 6,700 2024",
        "han": "山 水 火",
        "kana": "の は を",
    }
    pairs = [([word], [tag]) for tag, words in lexicon.items() for word in words.split()]
    tagger = HMMTagger().fit(*zip(*pairs, strict=True))
    unknown = {
        "jumping": "verb",
        "делать": "verb",
        "lotion": "noun",
        "Quito": "name",
        "98": "number",
        "TREE": "noun",
        "木": "han",
        "が": "kana",
    }
    assert {word: tagger.predict([[word]])[0][0] for word in unknown} == unknown


def test_empty_unknown_and_missing_input_is_tagged(recwarn):
    tagger = HMMTagger().fit(X, Y)
    tagged = tagger.predict([[], ["qq", "zz", ""], ["the", None, 7]])
    assert [tags.tolist() for tags in tagged] == [[], ["D", "N", "V"], ["D", "N", "V"]]
    assert tagger.predict([[]])[0].shape == (0,) and not recwarn
    assert tagger.score(X[:1], [["D", None, "new"]]) == 0.5


def test_forbidding_unseen_transitions_keeps_output_well_formed():
    sentences, tags = ["abcd", "efa", "bb"], ["BEBE", "BME", "SS"]
    tagger = HMMTagger(forbid_unseen_transitions=True).fit(sentences, tags)
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abcdefz"), n)) for n in rng.integers(1, 9, 200)]
    for found in map("".join, tagger.predict(texts)):
        assert found[0] in "BS" and found[-1] in "ES"
        assert all((a in "BM") == (b in "ME") for a, b in zip(found, found[1:], strict=False))  # noqa: RUF007
    with pytest.raises(ValueError, match="forbid_unseen_transitions"):
        HMMTagger(forbid_unseen_transitions=True).fit(["ab"], ["BE"]).predict(["abc"])


def test_heavy_weights_keep_the_back_off():
    words, tags = [["walking"], ["talking"], ["nation"], ["motion"]], [["V"], ["V"], ["N"], ["N"]]
    tagger = HMMTagger().fit(words, tags, sample_weight=np.full(4, 50))
    assert [t[0] for t in tagger.predict([["jumping"], ["lotion"]])] == ["V", "N"]


def test_other_forms_of_labelled_input():
    spelled = HMMTagger().fit([list("ACGT"), list("AAGT")], ["EEII", None])
    assert spelled.classes_.tolist() == ["E", "I"]
    frame = pd.DataFrame({"tokens": X, "tags": Y})
    assert HMMTagger().fit(frame[["tokens"]], frame["tags"]).score(frame[["tokens"]], Y) == 1
    column = HMMTagger().fit(pd.DataFrame({"word": X[0]}), Y[0])
    assert column.predict([X[0], X[0][:2]])[1].tolist() == ["D", "N"]
    assert HMMTagger().fit(X, Y).predict(np.array(X[0])[:, None]).tolist() == Y[0]
    features = [[{"word": word} for word in sentence] for sentence in X]
    hybrid = HMMTagger(make_pipeline(DictVectorizer(), LogisticRegression()))
    assert hybrid.fit(features, Y).score(features, Y) == 1
    with pytest.warns(UserWarning, match="unknown symbols"):
        HMMTagger().fit(X, Y).predict([[1, 2, 3]])
    with pytest.warns(UserWarning, match="Check their type"):
        HMMTagger().fit(["ab"], [[0, 1]]).score(["ab"], ["01"])
    with pytest.raises(ValueError, match="PerStep"):
        HMMTagger(make_pipeline(OneHotEncoder(), GaussianHMMEstimator())).fit(X, Y)


def test_weights_are_repeats():
    weighted = HMMTagger().fit([*X, ["cow"]], [*Y, ["Z"]], sample_weight=[2, 1, 1, 1, 0])
    repeated = HMMTagger().fit([X[0], *X], [Y[0], *Y])
    assert_array_equal(weighted.classes_, repeated.classes_)
    assert_allclose(*(t.predict_proba([["cow", "barks"]])[0] for t in (weighted, repeated)))


@pytest.mark.parametrize(
    ("data", "y", "cause"),
    [
        (X, [*Y[:3], ["D"]], "Sequence 3 has 2 steps, but 1 labels"),
        (X, Y[:3], "4 sequences, but y has 3"),
        (X, [0, 1, 0, 1], "HMMClassifier"),
        (X, [None] * 4, "distinct labels; got 0"),
        (X, None, "requires y"),
        ([[{"word": "a"}]], [["D"]], "DiscriminativeHMMTagger"),
        ([[1, 2, 3], [1, 2, 2]], ["DNV", "DNN"], "one label or one a column"),
        (np.ones((5, 2)), [0, 1], "one series of 5 steps"),
        (np.ones((2, 2)), [0.5, 1.5], "continuous"),
    ],
)
def test_refusals(data, y, cause):
    with pytest.raises(ValueError, match=cause):
        HMMTagger().fit(data, y)


@pytest.mark.parametrize("estimator", [None, GaussianNB()])
@pytest.mark.parametrize("n_recordings", [1, 2, 3])
def test_a_few_recordings_do_not_dictate_where_others_start_and_end(n_recordings, estimator):
    source = GaussianHMMEstimator.from_parameters(
        startprob=np.ones(3) / 3,
        transmat=0.94 * np.eye(3) + 0.02,
        means=[0, 1.5, 3],
        covariances=[1, 1, 1],
    )
    X, y = source.sample(300, 20, random_state=1)
    tagger = HMMTagger(estimator).fit(*source.sample(n_recordings, 2000, random_state=0))
    assert tagger.score(X, y) > np.mean(source.predict(X) == y) - 0.01


def test_true_starts_and_ends_are_still_learned():
    hmm = HMMTagger().fit(["aabb", "abbb", "aaab"] * 10, ["SMME"] * 30).hmm_
    assert hmm.startprob_[2] > 0.99 and hmm.endprob_[0] > 0.99
