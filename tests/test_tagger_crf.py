"""The conditional random field, against enumeration, finite differences and CRFsuite."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pycrfsuite
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.sparse import csr_array
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from test_tagger_states import ramps, requests

from skhmm import DiscriminativeHMMTagger
from skhmm.sequences.packed import Sequences, offsets_of
from skhmm.tagging import features
from skhmm.tagging.labels import Labelled
from skhmm.tagging.likelihood import Likelihood

X, Y = requests(30, 0)


def enumerate_taggings(scores, moves):
    """Return every tagging of a sequence, and its log probability."""
    paths = np.array(list(itertools.product(range(len(moves)), repeat=len(scores))), int)
    totals = scores[np.arange(len(scores)), paths].sum(1) + moves[paths[:, :-1], paths[:, 1:]].sum(
        1
    )
    return paths, totals - logsumexp(totals)


@pytest.mark.parametrize("is_partial", [False, True])
@pytest.mark.parametrize(("n_labels", "lengths"), [(3, [4, 0, 1, 5]), (18, [2] * 12)])
def test_likelihood_and_gradient(n_labels, lengths, is_partial):
    rng, offsets = np.random.default_rng(0), offsets_of(lengths)
    n_steps, repeats = offsets[-1], rng.uniform(0.5, 3, len(lengths))
    table = rng.normal(size=(n_steps, 6)) * (
        rng.random((n_steps, 6)) < [1, 0.6, 0.3, 0.2, 0.1, 0.1]
    )
    labels = np.where(
        is_partial & (np.arange(n_steps) % 3 == 1), -1, rng.integers(n_labels, size=n_steps)
    )
    labelled = Labelled(
        Sequences(table, offsets), labels, n_labels, repeats, np.arange(len(lengths))
    )
    allowed = np.ones((n_labels + 1, n_labels + 1), bool)
    likelihood = Likelihood(csr_array(table), labelled, allowed, False, 1)
    parameters = rng.normal(size=likelihood.pairs.nnz + n_labels**2)
    value, gradient = likelihood(parameters)

    weights, expected = likelihood.pairs.copy(), 0.0
    weights.data, moves = likelihood.split(parameters)
    for (start, stop), count in zip(itertools.pairwise(offsets), repeats, strict=True):
        paths, logs = enumerate_taggings(table[start:stop] @ weights.toarray(), moves)
        known = labels[start:stop]
        expected += count * logsumexp(logs[((paths == known) | (known < 0)).all(axis=1)])
    assert_allclose(value, expected)
    assert_allclose(
        gradient, approx_fprime(parameters, lambda p: likelihood(p)[0], 1e-7), atol=1e-5
    )


def as_dicts(sentences):
    return [
        [
            {"word": w, "title": w.istitle(), "size": len(w) / 4, "near": {"last": s[i - 1]}}
            for i, w in enumerate(map(str, s))
        ]
        for s in sentences
    ]


@pytest.fixture(scope="module")
def on_dicts():
    return DiscriminativeHMMTagger(alpha=0.5, tol=1e-10).fit(as_dicts(X), Y)


def test_the_same_model_as_crfsuite(on_dicts, tmp_path):
    settings = {"c2": 0.5, "feature.possible_transitions": True, "epsilon": 1e-9, "delta": 1e-9}
    trainer, peer = pycrfsuite.Trainer(params=settings, verbose=False), pycrfsuite.Tagger()
    for steps, labels in zip(as_dicts(X), Y, strict=True):
        trainer.append(steps, labels)
    trainer.train(str(tmp_path / "model"))
    peer.open(str(tmp_path / "model"))
    assert_allclose(-on_dicts.history_[-1], trainer.logparser.last_iteration["loss"], rtol=1e-6)
    ours = {pair: weight for pair, weight in on_dicts.state_features_.items() if weight}
    assert ours == pytest.approx(peer.info().state_features, abs=1e-3)
    (test,) = as_dicts([["to", "Paris", "Oslo", "me"]])
    assert on_dicts.predict([test])[0].tolist() == peer.tag(test)
    marginals = [[peer.marginal(label, t) for label in on_dicts.classes_] for t in range(4)]
    assert_allclose(on_dicts.predict_proba([test])[0], marginals, atol=1e-3)


def test_answers_match_enumeration_and_a_plain_recursion(on_dicts):
    words = np.random.default_rng(0).choice(["to", "via", "Oslo", "me"], 6000)
    steps, classes, weights = (
        [{"word": w} for w in words],
        on_dicts.classes_,
        on_dicts.state_features_,
    )
    scores = np.array([[weights.get((f"word:{w}", c), 0.0) for c in classes] for w in words])
    moves = on_dicts.transition_weights_
    paths, logs = enumerate_taggings(scores[:5], moves)
    assert_array_equal(on_dicts.predict([steps[:5]])[0], classes[paths[logs.argmax()]])
    marginals = np.tensordot(np.exp(logs), paths[..., np.newaxis] == np.arange(4), 1)
    assert_allclose(on_dicts.predict_proba([steps[:5]])[0], marginals)
    assert_allclose(on_dicts.label_log_likelihood([steps[:5]], [classes[paths[7]]]), logs[7])
    assert on_dicts.label_log_likelihood([steps[:2]], [["O", "new"]]) == -np.inf

    forward = scores[0]
    for row in scores[1:]:  # the engine cuts so long a sequence into pieces
        forward = row + np.logaddexp.reduce(forward[:, np.newaxis] + moves)
    expected = scores[:, 0].sum() + 5999 * moves[0, 0] - logsumexp(forward)
    assert_allclose(on_dicts.label_log_likelihood([steps], [[classes[0]] * 6000]), expected)


def test_every_spelling_of_features_gives_one_model():
    def fit(make):
        data = [[make(str(w)) for w in sentence] for sentence in X]
        return DiscriminativeHMMTagger().fit(data, Y).state_features_

    expected = fit(lambda w: {f"w:{w}": 1.0} | ({"up": 1.0} if w.istitle() else {}))
    for make in (
        lambda w: {"w": w, "up": w.istitle() or None},
        lambda w: {"w": [w], "up": np.float32(1 if w.istitle() else np.nan)},
        lambda w: [f"w:{w}"] + ["up"] * w.istitle(),
        lambda w: {f"w:{w}", *["up"] * w.istitle()},
    ):
        assert fit(make) == pytest.approx(expected, abs=1e-6)


def test_words_go_by_their_context_ending_and_shape():
    tagger = DiscriminativeHMMTagger().fit(X, Y)
    assert tagger.score(*requests(50, 1)) == 1
    found = tagger.predict([[], ["kindly", "to", "Paris", "via", None]])
    assert [tags.tolist() for tags in found] == [[], ["O", "O", "TO", "O", "VIA"]]
    assert tagger.predict([[]])[0].shape == (0,)
    words = [["walking"], ["talking"], ["nation"], ["motion"], ["12"], ["345"]]
    tagger.fit(words, [[tag] for tag in "VVNN##"])
    assert [t[0] for t in tagger.predict([["jumping"], ["lotion"], ["98"]])] == list("VN#")


def test_a_window_sees_distant_symbols():
    codes = np.random.default_rng(0).integers(4, size=(40, 30))
    texts, y = ["".join("ACGT"[c] for c in row) for row in codes], np.roll(codes, 4, 1) == 0
    for data in (texts, codes):
        tagger = DiscriminativeHMMTagger().fit(data[:30], y[:30])
        assert tagger.score(data[30:], y[30:]) > 0.95
    assert tagger.set_params(window=3).fit(texts[:30], y[:30]).score(texts[30:], y[30:]) < 0.8
    with pytest.warns(UserWarning, match="none of X's features"):
        tagger.predict(["acgt"])


def test_noise_gets_a_heavy_penalty():
    rng = np.random.default_rng(0)
    assert DiscriminativeHMMTagger().fit(*rng.integers(3, size=(2, 30, 30))).alpha_ >= 10


def test_numbers_in_any_units_with_gaps_and_a_wild_reading():
    (data, y), (test, answers) = ramps(20, 0), ramps(20, 1)
    data[0, :3, 0], test[0, 5, 0] = [np.nan, -9999, np.nan], np.nan
    tagger = DiscriminativeHMMTagger(alpha=1).fit(data, y)
    assert tagger.score(test, answers) > 0.8
    scaled = DiscriminativeHMMTagger(alpha=1).fit(data * 1e-6 + 5, y)
    assert_allclose(scaled.predict_proba(test * 1e-6 + 5), tagger.predict_proba(test), atol=0.01)


@pytest.mark.parametrize("library", [pd, pl])
def test_one_series_with_mixed_columns(library):
    rng = np.random.default_rng(0)
    y = np.repeat(rng.integers(3, size=40), 10)
    columns = {"mode": np.where(y == 0, "off", "on"), "load": rng.normal(0, 1 + 5 * (y == 2))}
    table = library.DataFrame(columns)
    tagger = DiscriminativeHMMTagger().fit(table[:300], y[:300])
    assert tagger.score(table[300:], y[300:]) > 0.9
    assert tagger.state_features_["load:square", 2] > tagger.state_features_["load:square", 1]
    assert tagger.predict_proba(table).shape == (400, 3)


def test_tuples_are_columns():
    pairs = [[(w, w.istitle()) for w in sentence] for sentence in X]
    tagger = DiscriminativeHMMTagger().fit(pairs, Y)
    assert ("0:symbol[-1]:to", "TO") in tagger.state_features_ and tagger.score(pairs, Y) == 1


def test_weights_are_repeats_and_unlabelled_sequences_say_nothing():
    tagger = DiscriminativeHMMTagger(tol=1e-12)
    weights = [3] + [1] * 29 + [0, 1]
    weighted = tagger.fit([*X, ["cow"], ["hen"]], [*Y, ["Z"], None], weights).state_features_
    assert weighted == pytest.approx(
        tagger.fit(X[:1] * 2 + X, Y[:1] * 2 + Y).state_features_, abs=1e-4
    )


def test_partial_labels_and_forbidden_moves():
    partial = [
        [None if (i + t) % 4 == 0 else y for t, y in enumerate(tags)] for i, tags in enumerate(Y)
    ]
    tagger = DiscriminativeHMMTagger(forbid_unseen_transitions=True).fit(X, partial)
    assert tagger.score(*requests(50, 1)) == 1
    (tags,) = tagger.predict([["Oslo", "Lima", "Riga", "to"]])
    assert tags[0] == "O" != tags[-1]
    with pytest.raises(ValueError, match="forbid_unseen_transitions=False"):
        tagger.predict([["Oslo"]])


def test_threads_change_nothing_and_a_search_works():
    data, y = requests(3000, 0)
    with pytest.warns(ConvergenceWarning, match="3 iterations"):
        one, two = (
            DiscriminativeHMMTagger(alpha=1, max_iter=3, n_jobs=n).fit(data, y) for n in (1, 2)
        )
    assert one.state_features_ == two.state_features_
    search = GridSearchCV(
        DiscriminativeHMMTagger(), {"alpha": [1e6, 0.1]}, cv=2, error_score="raise"
    )
    assert search.fit(X, Y).best_params_ == {"alpha": 0.1}


@pytest.mark.parametrize(
    ("data", "y", "cause"),
    [
        ([[{"a": np.inf}]], [[0]], "'a' is infinite"),
        ([[{"a": np.ones(3)}]], [[0]], "enumerate"),
        ([[{"a": 1}, "word"]], [[0, 1]], "has the step 'word'"),
        ([[{}, None]], [[0, 1]], "nothing"),
        ([["a"] * 1001], [range(1001)], "over the limit of 1,000"),
        (["ab" * 10**5], ["01" * 10**5], "over the limit of 1,000,000"),
    ],
)
def test_refusals(data, y, cause, monkeypatch):
    monkeypatch.setattr(features, "MOST_FEATURE_VALUES", 10**6)
    with pytest.raises(ValueError, match=cause):
        DiscriminativeHMMTagger().fit(data, y)


def test_other_steps_than_in_training_are_refused(on_dicts):
    with pytest.raises(ValueError, match="dicts of features"):
        on_dicts.predict(X)
    with pytest.raises(ValueError, match="Split each string"):
        DiscriminativeHMMTagger().fit(X, Y).predict(["fly me to Oslo"])
