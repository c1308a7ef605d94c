"""Several states a label: states for words, hidden states, and how they are chosen."""

import numpy as np
import pandas as pd
import pytest
import truth
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB

from skhmm import (
    GaussianHMMEstimator,
    HMMEstimator,
    HMMTagger,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
)
from skhmm.emissions import Categorical
from skhmm.tagging import fitting
from skhmm.tagging.lattice import Lattice
from skhmm.training.corpus import Corpus

CITIES = ["Oslo", "Lima", "Cairo", "Quito", "Riga"]


def requests(n, seed):
    """Only the word before a city tells its role, and those words all have one label."""
    rng, X, y = np.random.default_rng(seed), [], []
    for _ in range(n):
        X.append(list(rng.choice(["please", "fly", "me"], rng.integers(1, 3))))
        y.append(["O"] * len(X[-1]))
        for role in rng.choice(["from", "to", "via"], 2):
            X[-1] += [str(role), str(rng.choice(CITIES))]
            y[-1] += ["O", str(role).upper()]
    return X, y


def ramps(n, seed):
    """Two labels with the same values, which one takes upwards and the other downwards."""
    rng = np.random.default_rng(seed)
    is_up = rng.random((n, 4)) < 0.5
    levels = np.where(is_up[..., np.newaxis], [0, 3, 7], [7, 3, 0]).repeat(4, axis=2).reshape(n, -1)
    return rng.normal(levels, 0.7)[..., np.newaxis], np.where(is_up, "up", "down").repeat(12, 1)


@pytest.fixture(scope="module")
def word_tagger():
    return HMMTagger(backoff=0).fit(*requests(200, 0))


def test_common_words_get_states_where_they_help(word_tagger):
    test = requests(100, 1)
    assert HMMTagger(states_per_label=1).fit(*requests(200, 0)).score(*test) < 0.85
    assert word_tagger.score(*test) == 1 and word_tagger.method_ == "viterbi"
    hmm, symbols = word_tagger.estimator_, word_tagger.state_symbols_.tolist()
    assert hmm.n_states == len(symbols) == len(word_tagger.state_labels_) > 4
    assert word_tagger.state_labels_[hmm.transmat_[symbols.index("via")].argmax()] == "VIA"
    words, states = hmm.sample(50, random_state=0)
    pairs = set(zip(np.concatenate(states), np.concatenate(words), strict=True))
    assert all(symbols[state] in (None, word) for state, word in pairs)


def test_word_states_decode_as_their_hmm_does(word_tagger):
    rng, hmm = np.random.default_rng(0), word_tagger.estimator_
    X = [list(rng.choice(hmm.symbols_, n)) for n in [0, 1, 2, 3, 9, 3000]]
    is_member = word_tagger.state_labels_[:, np.newaxis] == word_tagger.classes_
    for ours, states in zip(word_tagger.predict_proba(X), hmm.predict_proba(X), strict=True):
        assert_allclose(ours, states @ is_member, atol=1e-9)
    for ours, states in zip(word_tagger.predict(X[:-1]), hmm.predict(X[:-1]), strict=True):
        assert_array_equal(ours, word_tagger.state_labels_[states])


def test_word_states_with_missing_and_unknown_words():
    tagger = HMMTagger().fit(*requests(200, 0))
    found = tagger.predict(
        [["fly", "to", None, "via", "Paris"], ["me", None, "Oslo", "to", "Riga"]]
    )
    assert found[0].tolist() == ["O", "O", "TO", "O", "VIA"]
    assert found[1][1] == "O" and found[1][4] == "TO"


def test_the_lattice_revives_a_state_that_underflows():
    """The first 400 steps favour label 1 by 1e-400, but it can't go back to label 0."""
    moves = np.array([0.5, 0.5]), np.array([[0.5, 0.5], [0, 1]]), np.ones(2)
    emitted, codes = np.array([[0.1, 1.0], [1.0, 0.0]]), np.repeat([2, 3], [400, 1])
    lattice = Lattice.of(
        moves, np.arange(2), np.ones(2), np.full(2, -1), emitted, codes, np.array([0, 401])
    )
    total, posteriors = lattice.decode("posterior")
    assert_allclose(total, 401 * np.log(0.5) + 400 * np.log(0.1))
    assert_allclose(posteriors[:, 0], 1)


def test_word_states_survive_a_few_missing_labels_and_one_series():
    X, y = requests(200, 0)
    partly = HMMTagger().fit(X, [None, [None, *y[1][1:]], *y[2:]])
    assert partly.score(*requests(100, 1)) == 1 and partly.ignores_unlabelled_
    series = HMMTagger().fit(pd.DataFrame({"word": np.concatenate(X)}), np.concatenate(y))
    assert series.score(*requests(100, 1)) == 1


def test_word_states_keep_unseen_moves_forbidden():
    tagger = HMMTagger(forbid_unseen_transitions=True).fit(*requests(200, 0))
    assert len(tagger.state_labels_) > 4
    for tags in tagger.predict([CITIES, CITIES[:4], ["to"] * 5]):
        assert tags[0] == "O" != tags[-1] and not ((tags[1:] != "O") & (tags[:-1] != "O")).any()


def test_one_heavy_sequence_does_not_sway_the_choice():
    tagger = HMMTagger().fit(*requests(200, 0), sample_weight=[1000] + [1] * 199)
    assert tagger.score(*requests(100, 1)) > 0.95


def test_a_column_that_a_fold_lacks_leaves_one_state_a_label():
    X = np.r_[np.arange(8.0) / 3, np.full(792, np.nan)][:, np.newaxis]
    assert HMMTagger().fit(X, np.arange(800) // 4 % 2).state_labels_.tolist() == [0, 1]


def test_symbols_with_transition_covariates():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    table = pd.DataFrame({"symbol": rng.choice(["a", "b"], 300), "push": rng.normal(6 * y)})
    hmm = HMMEstimator(emissions=Categorical(), transition_covariates=["push"])
    assert HMMTagger(hmm).fit(table, y).score(table, y) > 0.95


def test_hidden_states_are_chosen_where_they_help():
    (X, y), test = ramps(60, 0), ramps(40, 1)
    tagger = HMMTagger().fit(X, y)
    assert (
        tagger.score(*test) > 0.97 > 0.7 > HMMTagger(GaussianHMMEstimator()).fit(X, y).score(*test)
    )
    assert tagger.predict_proba(X).shape == (60, 48, 2)
    assert_array_equal(tagger.predict_proba(X), HMMTagger(n_jobs=2).fit(X, y).predict_proba(X))


def test_one_state_a_label_stays_where_it_is_the_truth():
    source = GaussianHMMEstimator.from_parameters(
        startprob=[0.5, 0.5],
        transmat=[[0.95, 0.05], [0.05, 0.95]],
        means=[0, 1],
        covariances=[1, 1],
    )
    tagger = HMMTagger().fit(*source.sample(40, 100, random_state=0))
    assert_array_equal(tagger.state_labels_, tagger.classes_)


def test_posteriors_are_chosen_where_the_best_path_hardly_moves():
    source = MultinomialHMMEstimator.from_parameters(
        startprob=[0.5, 0.5],
        transmat=[[0.97, 0.03], [0.03, 0.97]],
        emissionprob=[[0.63, 0.37], [0.37, 0.63]],
    )
    X, y = source.sample(40, 250, random_state=0)
    assert HMMTagger(states_per_label=1).fit(X, y).method_ == "posterior"
    assert HMMTagger(MultinomialHMMEstimator()).fit(X, y).method_ == "viterbi"


@pytest.mark.parametrize("forbid", [False, True])
def test_a_given_number_of_states_with_partial_labels(forbid):
    X, y = ramps(30, 0)
    whole = HMMTagger(GaussianHMMEstimator(), states_per_label=3).fit(X, y).score(*ramps(40, 1))
    y = np.where(np.random.default_rng(0).random(y.shape) < 0.9, y, None)
    tagger = HMMTagger(GaussianHMMEstimator(), states_per_label=3, forbid_unseen_transitions=forbid)
    assert tagger.fit(X, y).state_labels_.tolist() == ["down"] * 3 + ["up"] * 3
    assert_allclose(np.sort(tagger.estimator_.means_.reshape(2, 3)), [[0, 3, 7]] * 2, atol=0.3)
    # Three states can't tell where a ramp's top ends and the next one's begins.
    assert tagger.score(*ramps(40, 1)) > whole - 0.01 > 0.9


def test_states_let_a_hybrid_learn_how_long_labels_last():
    y = np.tile(np.repeat([0, 1], 4), (60, 5))
    X = np.random.default_rng(0).normal(y, 1.5)[..., np.newaxis]
    one, four = (HMMTagger(GaussianNB(), states_per_label=n).fit(X[:40], y[:40]) for n in (1, 4))
    assert four.score(X[40:], y[40:]) > 0.95 > 0.8 > one.score(X[40:], y[40:])


def test_clamping_to_a_label_matches_enumeration():
    model, sequence = truth.random_model("symbols", np.random.default_rng(0)), [0, 1, 2, 3]
    batch, labels = model._read_encoded([sequence])[1], np.array([0, 1, 0])
    batch.states, batch.state_labels = np.array([0, -1, 1, 0]), labels
    paths, joint = truth.enumerate_paths(model, sequence)
    agrees = ((labels[paths] == batch.states) | (batch.states < 0)).all(axis=1)
    assert_allclose(model._log_likelihoods(batch), np.logaddexp.reduce(joint[agrees]))


@pytest.mark.parametrize(
    "hmm",
    [
        MultinomialHMMEstimator(model_end=True),
        GaussianHMMEstimator(covariance_type="full"),
        PoissonHMMEstimator(model_end=True),
        HMMEstimator(),
    ],
    ids=repr,
)
def test_counting_gives_what_em_gave(hmm, monkeypatch):
    rng = np.random.default_rng(0)
    y = [rng.integers(20, size=n) for n in (0, 1, 30, 700)]
    X, weights = [rng.poisson(2 + 3 * labels) for labels in y], [1, 2, 3, 1.5]
    counted = HMMTagger(hmm).fit(X, y, weights).hmm_
    monkeypatch.setattr(fitting, "train_known", lambda hmm, batch: hmm._train(Corpus(batch), False))
    iterated = HMMTagger(hmm).fit(X, y, weights).hmm_
    assert_allclose(counted.history_[-1], iterated.history_[-1])
    assert_allclose(counted.score_samples(X), iterated.score_samples(X))
    assert_allclose(*(model.partial_fit(X).score_samples(X) for model in (counted, iterated)))
    assert counted.n_parameters_ == iterated.n_parameters_


@pytest.mark.parametrize("family", [MultinomialHMMEstimator, GaussianHMMEstimator])
def test_counting_refuses_labels_that_the_topology_forbids(family):
    with pytest.raises(ValueError, match="sequence 1 is impossible"):
        HMMTagger(family(topology="left-right")).fit([np.arange(20)] * 2, [range(20), [0, 1] * 10])
