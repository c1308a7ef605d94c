"""Inference against enumeration of all paths, and against answers in 60-digit decimals."""

import json
from pathlib import Path

import numpy as np
import pytest
import truth
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp

from skhmm import GaussianHMMEstimator, MultinomialHMMEstimator

CASES = json.loads((Path(__file__).parent / "known_answers.json").read_text())
EXACT = {"rtol": 1e-9, "atol": 1e-9}


@st.composite
def small_problems(draw, kind):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = draw(st.integers(1, 4)), draw(st.sampled_from([0.0, 0.4])), draw(st.booleans())
    model = truth.random_model(kind, rng, *shape, n_channels=draw(st.sampled_from([1, 3, 5])))
    X, _ = model.sample(1, draw(st.integers(1, 5)), rng)
    sequence = truth.with_gaps(X[0], rng, draw(st.sampled_from([0.0, 0.3])))
    is_possible = len(sequence) and truth.enumerate_paths(model, sequence)[1].max() > -np.inf
    return (model, sequence) if is_possible else draw(st.nothing())


@pytest.mark.parametrize("kind", truth.KINDS)
@settings(max_examples=30)
@given(data=st.data())
def test_every_query_matches_enumeration(kind, data):
    model, sequence = data.draw(small_problems(kind))
    X, n_states, hidden = [sequence], model.n_states, int(truth.on_arcs(model))
    paths, joint = truth.enumerate_paths(model, sequence)
    gamma, xi = truth.marginals(paths, joint, n_states)
    assert_allclose(model.score_samples(X), [logsumexp(joint)], **EXACT)
    assert_allclose(model.predict_proba(X)[0], gamma[hidden:], **EXACT)

    listed = np.logaddexp.reduce(joint.reshape(n_states**hidden, -1), axis=0)
    scores, decoded = model.decode(X)
    assert_allclose(
        [scores[0], truth.path_score(model, sequence, decoded[0])], listed.max(), **EXACT
    )
    scores, decoded = model.decode(X, "posterior")
    assert_allclose(
        gamma[hidden:][np.arange(len(sequence)), decoded[0]], gamma[hidden:].max(axis=1)
    )
    assert_allclose(scores[0], truth.path_score(model, sequence, decoded[0]), **EXACT)

    tables, filtered = model.forward_backward(sequence), model.filter_proba(X)[0]
    assert_allclose(tables.xi, xi, **EXACT)
    assert_allclose(tables.gamma, gamma[hidden:], **EXACT)
    for t in range(len(sequence)):
        prefixes, weights = truth.enumerate_paths(model, sequence[: t + 1], ended=False)
        alpha = [
            logsumexp(np.where(prefixes[:, -1] == k, weights, -np.inf)) for k in range(n_states)
        ]
        assert_allclose(tables.log_alpha[t], alpha, **EXACT)
        assert_allclose(filtered[t], np.exp(alpha - logsumexp(alpha)), **EXACT)
        through = [
            logsumexp(np.where(paths[:, t + hidden] == k, joint, -np.inf)) for k in range(n_states)
        ]
        assert_allclose(tables.log_alpha[t] + tables.log_beta[t], through, **EXACT)

    expected = np.sort(listed[listed > -np.inf])[::-1][:12]
    scores, found = model.n_best(sequence, 12)
    assert_allclose(scores, expected, **EXACT)
    assert_allclose([truth.path_score(model, sequence, path) for path in found], scores, **EXACT)
    assert len(set(map(tuple, found))) == len(found)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
@pytest.mark.parametrize("company", [0, 20])
def test_known_answers(case, company):
    family = GaussianHMMEstimator if "means" in case else MultinomialHMMEstimator
    names = ("startprob", "transmat", "emissionprob", "means", "covariances")
    model = family.from_parameters(**{name: case[name] for name in names if name in case})
    sequence = np.array(case["sequence"], dtype=float)
    X = [*model.sample(company + 1, 7, random_state=0)[0][1:], sequence]
    assert_allclose(model.score_samples(X)[-1], case["log_likelihood"], rtol=1e-13)
    assert_allclose(
        model.score_samples(sequence[:, None]).sum(), case["log_likelihood"], rtol=1e-13
    )
    tables = model.forward_backward(sequence)
    for step, posterior in case["posteriors"].items():
        assert_allclose(model.predict_proba(X)[-1][int(step)], posterior, atol=1e-11)
        if int(step) < len(tables.xi):
            assert_allclose(tables.xi[int(step)].sum(axis=1), posterior, atol=1e-11)
    scores, paths = model.decode(X)
    assert_allclose(scores[-1], case["viterbi_log_prob"], rtol=1e-13)
    assert_array_equal(paths[-1], case["viterbi_path"])


@pytest.mark.parametrize("seed", range(40))
def test_extreme_probabilities_stay_exact(seed):
    """Entries from 1 down to 1e-320, and zeros, probe every branch of the underflow guard."""
    rng = np.random.default_rng(seed)

    def rows(*shape):
        exponents = rng.choice([0, 0, 0, 1, 30, 60, 95, 105, 200, 320, 400], shape)
        exponents[..., 0] = 0
        table = rng.permuted(rng.uniform(0.5, 1, shape) * 10.0**-exponents, axis=-1)
        return table / table.sum(axis=-1, keepdims=True)

    moves = rows(4, 5) if seed % 2 else np.column_stack([rows(4, 4), np.zeros(4)])
    model = MultinomialHMMEstimator.from_parameters(
        startprob=rows(4),
        transmat=moves[:, :4],
        emissionprob=rows(4, 3),
        endprob=moves[:, 4] if seed % 2 else None,
    )
    for length in (1, 2, 3, 8, 30):
        sequence = rng.integers(3, size=length)
        with np.errstate(invalid="ignore"):
            total, _, smoothed, _, _ = truth.recursions(model, sequence)
        assert_allclose(model.score_samples([sequence]), total, rtol=1e-12, atol=1e-12)
        if total > -np.inf:
            assert_allclose(model.predict_proba([sequence])[0], smoothed, atol=1e-10)


@pytest.mark.parametrize("kind", ["symbols", "arcs", "diag", "full", "counts"])
@pytest.mark.parametrize("n_states", [2, 5, 9])
def test_a_ragged_batch_equals_its_sequences_alone(kind, n_states):
    rng = np.random.default_rng(n_states)
    model = truth.random_model(kind, rng, n_states, n_channels=5)
    X = [truth.with_gaps(x[: rng.integers(25)], rng, 0.05) for x in model.sample(40, 25, rng)[0]]
    scores, posteriors, paths = model.score_samples(X), model.predict_proba(X), model.predict(X)
    for i, sequence in enumerate(X):
        assert_allclose(scores[i], model.score_samples([sequence])[0], **EXACT)
        assert_allclose(posteriors[i], model.predict_proba([sequence])[0], **EXACT)
        assert_array_equal(paths[i], model.predict([sequence])[0])
    longest = int(np.argmax(list(map(len, X))))
    assert_allclose(posteriors[longest], truth.recursions(model, X[longest])[2], **EXACT)


@pytest.mark.parametrize("kind", ["symbols", "arcs", "diag"])
def test_sampled_paths_follow_the_posterior(kind):
    rng = np.random.default_rng(1)
    model = truth.random_model(kind, rng, 2, ends=True, n_channels=1)
    sequence = np.array([1, 0, np.nan, 1])
    _, joint = truth.enumerate_paths(model, sequence)
    expected = 20_000 * np.exp(joint - logsumexp(joint)).reshape(-1, 16).sum(axis=0)
    drawn = model.sample_paths(sequence, 20_000, random_state=0) @ [8, 4, 2, 1]
    counts = np.bincount(drawn, minlength=16)
    assert stats.binom.sf(counts - 1, 20_000, expected / 20_000).min() > 1e-4
    assert stats.binom.cdf(counts, 20_000, expected / 20_000).min() > 1e-4


def test_ties_go_to_the_lowest_state():
    even = np.full((3, 3), 1 / 3)
    model = MultinomialHMMEstimator.from_parameters(
        startprob=even[0], transmat=even, emissionprob=even
    )
    for method in ("viterbi", "posterior"):
        assert not model.decode([[0, 1, 2] * 2000], method)[1][0].any()


def test_impossible_and_empty_sequences():
    model = MultinomialHMMEstimator.from_parameters(
        startprob=[1, 0], transmat=np.eye(2), emissionprob=np.eye(2)
    )
    assert_array_equal(model.score_samples([[0, 0], [], [0, 1, 0]]), [0, 0, -np.inf])
    assert [path.tolist() for path in model.predict([[], [0]])] == [[], [0]]
    assert model.predict_proba([[]])[0].shape == model.forward_backward([]).gamma.shape == (0, 2)
    for method in (model.predict, model.predict_proba, model.filter_proba, model.forecast):
        with pytest.raises(ValueError, match="Sequence 2 is impossible"):
            method([[0, 0], [], [0, 1, 0]])
    with pytest.raises(ValueError, match="impossible"):
        model.n_best([1], 2)
