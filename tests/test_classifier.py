import enum

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skhmm import (
    ArcEmissionHMMEstimator,
    GaussianHMMEstimator,
    HMMClassifier,
    MarkovChain,
    MultinomialHMMEstimator,
    hmm_divergence,
)

X, Y = ["abababab", "bababa", "aaaabbbbc", "bbbaaaaa", "aaabbb"], np.array([0, 0, 1, 1, 1])


def urn(n_red, after_red, after_white):
    """The state is the count of red balls among 100, and a draw is a move."""
    moves, colours = np.zeros((101, 101)), np.zeros((101, 101, 2))
    for state in range(101):
        for colour, (chance, change) in enumerate(
            [(state / 100, after_red), (1 - state / 100, after_white)]
        ):
            if chance:
                colours[state, state + change, colour] += chance
    moves = colours.sum(axis=2)
    colours[moves > 0] /= moves[moves > 0, None]
    return ArcEmissionHMMEstimator.from_parameters(
        startprob=np.eye(101)[n_red], transmat=moves, emissionprob=colours, symbols=["red", "white"]
    )


def test_the_three_urns():
    urns = HMMClassifier.from_estimators({1: urn(90, -1, 1), 2: urn(50, 0, 0), 3: urn(40, 0, 1)})
    draws = [["red"] * 4 + ["white"]]
    assert_allclose(
        np.exp(urns.class_log_likelihood(draws)), [[0.085854, 0.03125, 0.01536]], atol=5e-7
    )
    assert_allclose(urns.predict_proba(draws), [[0.6481, 0.2359, 0.1160]], atol=5e-5)
    assert urns.estimators_[0].predict(draws)[0].tolist() == [89, 88, 87, 86, 87]


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        ("uniform", [0.5, 0.5]),
        ("empirical", [0.4, 0.6]),
        ([0.9, 0.1],) * 2,
        ({1: 0.2, 0: 0.8}, [0.8, 0.2]),
    ],
)
def test_bayes_rule(prior, expected):
    fitted = HMMClassifier(MultinomialHMMEstimator(), class_prior=prior, random_state=0).fit(X, Y)
    joint = np.exp([model.score_samples(X) for model in fitted.estimators_]).T * expected
    assert_allclose(fitted.predict_proba(X), joint / joint.sum(axis=1, keepdims=True))


def test_classes_share_an_alphabet_and_unknown_symbols_favour_none():
    fitted = HMMClassifier(MultinomialHMMEstimator(), random_state=0).fit(X, Y)
    assert [model.symbols_.tolist() for model in fitted.estimators_] == [list("abc")] * 2
    assert_allclose(fitted.predict_proba(["abzb"]), fitted.predict_proba([["a", "b", None, "b"]]))


@pytest.mark.parametrize("family", [MultinomialHMMEstimator, MarkovChain])
def test_models_built_apart(family):
    def coin(symbols):
        even = np.full((2, 2), 0.5)
        emissions = {} if family is MarkovChain else {"emissionprob": even}
        return family.from_parameters(
            startprob=even[0], transmat=even, symbols=symbols, **emissions
        )

    declared = HMMClassifier.from_estimators({"late": coin("cb"), "early": coin("ab")})
    assert_allclose(declared.predict_proba(["aba", "bb", "cb"]), [[1, 0], [0.5, 0.5], [0, 1]])
    with pytest.raises(ValueError, match="Sequence 1 is impossible in every class"):
        declared.predict(["a", "ac"])
    learned = HMMClassifier.from_estimators({0: family().fit(["ab"]), 1: family().fit(["ab" * 99])})
    assert_allclose(learned.predict_proba(["abz"]), learned.predict_proba(["ab"]))


@pytest.mark.parametrize(
    "labels",
    [["b", "a"], [True, False], [7.0, -2.0], pd.array([5, 3], "Int64"), pd.Categorical(["z", "y"])],
    ids=repr,
)
def test_any_labels(labels):
    y = pd.Series(labels).iloc[Y]
    assert HMMClassifier(random_state=0).fit(X, y).predict(X).tolist() == y.tolist()


def test_forms_of_input_and_the_default_model():
    rng = np.random.default_rng(0)
    for data, is_symbolic in (
        (pd.DataFrame({"text": X}), True),
        (pd.DataFrame({"items": [list(x) for x in X]}), True),
        (rng.integers(3, size=(5, 8)) * 1.0, True),
        (rng.integers(3, size=(5, 8, 2)), False),
        ([[None, *rng.random(n)] for n in range(5, 10)], False),
    ):
        fitted = HMMClassifier(random_state=0).fit(data, Y)
        assert hasattr(fitted.estimators_[0], "symbols_") == is_symbolic
        assert fitted.predict(data).shape == (5,)
    with pytest.warns(UserWarning, match="one step.*reshape"):
        HMMClassifier().fit(rng.random((5, 1)), Y)
    for y, cause in (
        (Y[:4], "5 samples, but y has 4"),
        ([list(x) for x in X], "HMMTagger"),
        ([None, *"aabb"], "None"),
    ):
        with pytest.raises(ValueError, match=cause):
            HMMClassifier().fit(X, y)


def test_seeds_and_threads():
    one, two = (HMMClassifier(random_state=1, n_jobs=n).fit(X, Y).predict_proba(X) for n in (1, 2))
    assert_array_equal(one, two)


def test_a_class_without_weight_is_never_predicted():
    fitted = HMMClassifier().fit(X, Y, sample_weight=[1, 1, 0, 0, 0])
    assert_array_equal(fitted.predict_proba(["aaabbb"]), [[1, 0]])


@pytest.mark.parametrize("as_symbols", [False, True])
def test_two_templates_beat_one_on_two_styles(as_symbols):
    rng = np.random.default_rng(0)
    styles = np.array([[0, 0, 0], [3, 3, 3], [0, 3, 0], [3, 0, 3]]) + np.array([0, 6, 12])
    chosen = rng.integers(4, size=300)
    data = styles[chosen].repeat(5, axis=1) + rng.normal(size=(300, 15))
    data, y = data.round() if as_symbols else data, chosen // 2
    model = (MultinomialHMMEstimator if as_symbols else GaussianHMMEstimator)(
        3, topology="left-right"
    )
    one, two = (
        HMMClassifier(model, n_templates=n, random_state=0).fit(data[:200], y[:200]) for n in (1, 2)
    )
    assert two.score(data[200:], y[200:]) > max(0.95, one.score(data[200:], y[200:]) + 0.2)
    assert not two.estimators_[0].transmat_[:3, 3:].any()


def test_partial_fit_comes_within_one_percent_of_fit():
    rng = np.random.default_rng(0)
    y = np.append(np.zeros(30, int), rng.integers(2, size=570))
    data = (np.arange(30) // (3 + 7 * y[:, None]) % 2) * 3 + rng.normal(size=(600, 30))
    batch = HMMClassifier(GaussianHMMEstimator(2), random_state=0).fit(data, y)
    stepwise = HMMClassifier(GaussianHMMEstimator(2), random_state=0)
    with pytest.raises(ValueError, match="classes must be passed"):
        stepwise.partial_fit(data, y)
    for part in np.split(np.arange(600), 20):
        stepwise.partial_fit(data[part], y[part], classes=[0, 1])
    totals = [
        model.class_log_likelihood(data)[np.arange(600), y].sum() for model in (batch, stepwise)
    ]
    assert_allclose(*totals, rtol=0.01)
    with pytest.raises(ValueError, match=r"aren't in classes_: \[2\]"):
        stepwise.partial_fit(data[:1], [2])


def test_partial_fit_grows_every_alphabet():
    fitted = (
        HMMClassifier(random_state=0)
        .partial_fit(X, Y, classes=[0, 1, 2])
        .partial_fit(["zzzz"], [2])
    )
    assert [model.symbols_.tolist() for model in fitted.estimators_] == [list("abcz")] * 3
    assert fitted.predict(["zzz", "ababab"]).tolist() == [2, 0]


def test_labels_keep_their_identity():
    colour = enum.Enum("colour", "red blue")
    for labels in ([1, "1"], [colour.red, colour.blue], [(0, "a"), (0, "b")]):
        y = [labels[label] for label in Y]
        assert HMMClassifier(random_state=0).fit(X, y).predict(X).tolist() == y
    with pytest.raises(ValueError, match="NaN"):
        HMMClassifier().fit(X, ["a", np.nan, "b", "a", "b"])


def test_models_built_apart_learn_on_in_their_own_alphabets():
    for symbols in (None, "cba"):
        models = {
            "A": MultinomialHMMEstimator(1).fit(["bbbc" * 9]),
            "B": MultinomialHMMEstimator(1, symbols=symbols).fit(["aaab" * 9]),
        }
        joined = HMMClassifier.from_estimators(models).partial_fit(["bbbc", "bbbb" * 9], ["A", "B"])
        alone = models["B"].partial_fit(["bbbb" * 9])
        assert_allclose(joined.estimators_[1].score(["ab"]), alone.score(["ab"]), rtol=0.01)
    given = MarkovChain.from_parameters(startprob=[1], transmat=[[1]])
    assert not hasattr(HMMClassifier.from_estimators({0: given}), "partial_fit")


def test_models_built_apart_still_check_their_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal([0, 9], 1, (20, 2)), columns=["a", "b"])
    models = {0: GaussianHMMEstimator(1).fit(frame), 1: GaussianHMMEstimator(1).fit(9 - frame)}
    with pytest.raises(ValueError, match="in that order"):
        HMMClassifier.from_estimators(models).predict([frame[["b", "a"]]])
    with pytest.raises(ValueError, match="in that order"):
        hmm_divergence(models[0], GaussianHMMEstimator(1).fit(frame[["b", "a"]]))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_warm_start_takes_changed_parameters():
    fitted = HMMClassifier(MultinomialHMMEstimator(warm_start=True, max_iter=1, tol=0)).fit(X, Y)
    first = fitted.estimators_[0].history_[0]
    model = fitted.set_params(estimator__max_iter=7).fit(X, Y).estimators_[0]
    assert model.n_iter_ == 7 and model.history_[0] > first
    with pytest.raises(ValueError, match="n_states"):
        fitted.set_params(estimator__n_states=4).fit(X, Y)
