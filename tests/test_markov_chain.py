"""Observed chains, their long run, and the distance between models."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
import truth
from numpy.testing import assert_allclose
from scipy.special import logsumexp, rel_entr

from skhmm import (
    GaussianHMMEstimator,
    MarkovChain,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
    hmm_divergence,
)

WEATHER = np.array([[0.5, 0.25, 0.25], [0.375, 0.25, 0.375], [0.25, 0.125, 0.625]])
TEXTS = ["abracadabra", "barbara", "", "cab", "d"]


def chain(start, moves, **options):
    return MarkovChain.from_parameters(startprob=start, transmat=moves, **options)


def test_the_weather_chain():
    weather = chain([1, 0, 0], WEATHER, symbols=["sunny", "cloudy", "rainy"])
    assert_allclose(weather.stationary_distribution(), np.array([15, 8, 18]) / 41)
    assert_allclose(weather.transition_matrix(2)[0], [0.40625, 0.21875, 0.375])
    assert_allclose(weather.forecast([["sunny"]], 2).symbol_proba[0, 1], [0.40625, 0.21875, 0.375])
    assert_allclose(weather.transition_matrix(10**30), [np.array([15, 8, 18]) / 41] * 3)
    assert_allclose(
        weather.score_samples([["sunny", None, "rainy"], ["rainy"]]), [np.log(0.375), -np.inf]
    )
    assert_allclose(weather.aic([["sunny"]]), 2 * 6)


@pytest.mark.parametrize(
    ("start", "moves", "expected"),
    [
        ([1, 0, 0], [[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]], [0.25, 0.5, 0.25]),
        ([0.2, 0.8, 0], [[1, 0, 0], [0.1, 0.6, 0.3], [0, 0, 1]], [0.4, 0, 0.6]),
        ([0.5, 0.5, 0], [[0, 0, 1], [0, 1, 0], [1, 0, 0]], [0.25, 0.5, 0.25]),
        ([1, 0], [[1, 1e-20], [3e-20, 1]], [0.75, 0.25]),
    ],
)
def test_periodic_reducible_and_sticky_chains(start, moves, expected):
    hidden = PoissonHMMEstimator.from_parameters(startprob=start, transmat=moves, rates=start)
    for model in (chain(start, moves), hidden):
        assert_allclose(model.stationary_distribution(), expected, atol=1e-14)
        for n_steps in (0, 1, 7):
            assert_allclose(
                model.transition_matrix(n_steps), np.linalg.matrix_power(moves, n_steps)
            )


def test_first_order_is_smoothed_counts():
    fitted = MarkovChain(transition_prior=0.5, symbols="abc").fit(
        ["aab", "ba"], sample_weight=[2, 1]
    )
    assert_allclose(fitted.startprob_, np.array([2.5, 1.5, 0.5]) / 4.5)
    assert_allclose(fitted.transmat_, [np.array([5, 5, 1]) / 11, [0.6, 0.2, 0.2], [1 / 3] * 3])
    assert_allclose(fitted.bic(["aab"]), 8 * np.log(3) - 2 * np.log(2.5 / 4.5 * (5 / 11) ** 2))


def witten_bell(order, context, symbol):
    """The textbook recursion on strings, where ^ starts a text."""
    context = context[max(len(context) - order, 0) :] if order else ""
    after = Counter(
        text[i]
        for text in ("^" + text for text in TEXTS)
        for i in range(1, len(text))
        if text[:i].endswith(context)
    )
    if not context:
        return (after[symbol] + 0.01) / (after.total() + 0.05)
    lower = witten_bell(order, context[1:], symbol)
    return (after[symbol] + len(after) * lower) / (after.total() + len(after)) if after else lower


@pytest.mark.parametrize("order", [0, 2, 3, 6])
def test_other_orders_interpolate(order):
    fitted = MarkovChain(order).fit(TEXTS)
    for text in ("abracab", "ddcr", "barbarabra"):
        expected = [witten_bell(order, "^" + text[:t], text[t]) for t in range(len(text))]
        assert_allclose(np.exp(fitted.score_samples(np.array(list(text))[:, None])), expected)
    words = ["".join(word) for word in product("abcdr", repeat=3)]
    probabilities = np.exp(fitted.score_samples(words))
    assert_allclose(probabilities.sum(), 1)
    filled = fitted.score_samples([f"a{x}{y}a{z}b" for x, y, z in words])
    assert_allclose(fitted.score([["a", None, None, "a", None, "b"]]), logsumexp(filled))
    cube = np.exp(
        fitted.score_samples(["ab" + word for word in words]) - fitted.score(["ab"])
    ).reshape(5, 5, 5)
    coming = [cube.sum(axis=axes) for axes in ((1, 2), (0, 2), (0, 1))]
    assert_allclose(fitted.forecast(["ab"], 3).symbol_proba[0], coming)
    drawn = Counter(map("".join, fitted.sample(40_000, 3, random_state=0)[0]))
    assert_allclose([drawn[word] / 40_000 for word in words], probabilities, atol=0.006)


def test_only_seen_contexts_are_stored():
    words = np.random.default_rng(0).integers(50_000, size=(1, 5000))
    fitted = MarkovChain(4).fit(words)
    assert len(fitted.tree_["code"]) <= 5 * 5001
    assert_allclose(fitted.forecast([words[0, :9]], 5).symbol_proba.sum(axis=2), 1)
    with pytest.raises(ValueError, match="order 1"):
        MarkovChain(2).fit(TEXTS).stationary_distribution()


def one_state(family, **parameters):
    return family.from_parameters(startprob=[1], transmat=[[1]], **parameters)


def closed_forms():
    p, q = np.array([0.7, 0.2, 0.1]), np.array([0.3, 0.3, 0.4])
    other, stationary = (
        truth.random_rows(np.random.default_rng(0), (3, 3)),
        np.array([15, 8, 18]) / 41,
    )
    return [
        (
            *(one_state(MultinomialHMMEstimator, emissionprob=[r]) for r in (p, q)),
            rel_entr(p, q).sum(),
        ),
        (
            one_state(GaussianHMMEstimator, means=[0], covariances=[1]),
            one_state(GaussianHMMEstimator, means=[1], covariances=[4]),
            np.log(2) + 2 / 8 - 0.5,
        ),
        (*(one_state(PoissonHMMEstimator, rates=[r]) for r in (2, 5)), 2 * np.log(2 / 5) + 3),
        (
            chain(stationary, WEATHER),
            chain(stationary, other),
            stationary @ rel_entr(WEATHER, other).sum(axis=1),
        ),
        (
            *(
                MultinomialHMMEstimator.from_parameters(
                    startprob=[1], transmat=[[1 - e]], endprob=[e], emissionprob=[[1]]
                )
                for e in (0.1, 0.5)
            ),
            rel_entr([0.1, 0.9], [0.5, 0.5]).sum(),
        ),
    ]


@pytest.mark.parametrize(("a", "b", "rate"), closed_forms())
def test_divergence_matches_closed_forms(a, b, rate):
    estimates = np.array(
        [hmm_divergence(a, b, n_steps=300, random_state=seed) for seed in range(30)]
    )
    errors = estimates[:, 1].mean()
    assert abs(estimates[:, 0].mean() - rate) < 4 * errors / np.sqrt(30)
    assert 0.6 < estimates[:, 0].std() / errors < 1.5
    back = hmm_divergence(b, a, random_state=0)
    both = hmm_divergence(a, b, symmetric=True, random_state=1)
    assert abs(both.divergence - (rate + back.divergence) / 2) < 4 * (
        both.standard_error + back.standard_error
    )
    assert hmm_divergence(a, a) == (0, 0)


def test_divergence_of_unlike_models():
    two, three = chain([0.5, 0.5], np.full((2, 2), 0.5)), chain([1 / 3] * 3, np.full((3, 3), 1 / 3))
    assert_allclose(hmm_divergence(two, three).divergence, np.log(1.5))
    assert hmm_divergence(three, two) == (np.inf, 0)
    assert len(two.symbols_) == 2
    ending = PoissonHMMEstimator.from_parameters(
        startprob=[1], transmat=[[0.9]], endprob=[0.1], rates=[1]
    )
    with pytest.raises(ValueError, match="model_end"):
        hmm_divergence(ending, one_state(PoissonHMMEstimator, rates=[1]))
    with pytest.raises(ValueError, match="can't be compared"):
        hmm_divergence(two, one_state(GaussianHMMEstimator, means=[0], covariances=[1]))


@pytest.mark.parametrize("order", [0, 1, 2, 9])
def test_partial_fit_gives_what_fit_gives(order):
    rng = np.random.default_rng(0)
    alphabets = [["m", "n"], ["m", "n", None], ["a", "m", "z"], ["n"]]
    X = [rng.choice(np.array(a, object), rng.integers(2, 9)).tolist() for a in alphabets * 3]
    weights, stepwise = rng.random(12) + 0.5, MarkovChain(order)
    for start in range(4):
        stepwise.partial_fit(X[start::4], sample_weight=weights[start::4])
    whole, unseen = MarkovChain(order).fit(X, sample_weight=weights), [*X, list("zamnqnaz")]
    assert_allclose(stepwise.score_samples(unseen), whole.score_samples(unseen))
    assert not hasattr(MarkovChain.from_parameters(startprob=[1], transmat=[[1]]), "partial_fit")
