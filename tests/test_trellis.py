"""The calls that give whole tables or many paths work in blocks, and in bounded memory."""

import tracemalloc

import numpy as np
import pytest
import truth
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from skhmm import GaussianHMMEstimator, MultinomialHMMEstimator
from skhmm.inference import trellis


def problem(kind, n_states, n_steps, **options):
    rng = np.random.default_rng(0)
    model = truth.random_model(kind, rng, n_states, 0.0, False, **options)
    return model, model.sample(1, n_steps, rng)[0][0]


def peak_bytes(call):
    call()  # compiles, and makes the engine's working arrays
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", truth.KINDS)
@pytest.mark.parametrize("block", [1, 7, 25])
def test_blocks_of_any_size_match_enumeration(kind, block, monkeypatch):
    monkeypatch.setattr(trellis, "_VALUES_AT_ONCE", block)
    model, sequence = problem(kind, 2, 8)
    paths, joint = truth.enumerate_paths(model, sequence)
    gamma, xi = truth.marginals(paths, joint, 2)
    gamma = gamma[-8:]
    tables = model.forward_backward(sequence)
    assert_allclose(tables.xi, xi, atol=1e-9)
    assert_allclose(np.exp(tables.log_alpha + tables.log_beta - logsumexp(joint)), gamma, atol=1e-9)

    listed = np.logaddexp.reduce(joint.reshape(-1, 2**8), axis=0)
    scores, found = model.n_best(sequence, 40)
    assert_allclose(scores, np.sort(listed)[::-1][:40])
    assert_allclose(scores, listed[found @ 2 ** np.arange(8)[::-1]])
    assert len(np.unique(found, axis=0)) == 40
    assert_allclose(model.sample_paths(sequence, 1000, 0).mean(axis=0), gamma[:, 1], atol=0.06)


def test_paths_that_all_tie():
    model = MultinomialHMMEstimator.from_parameters(
        startprob=[0.5, 0.5], transmat=np.full((2, 2), 0.5), emissionprob=np.ones((2, 1))
    )
    scores, paths = model.n_best([0] * 6, 50)
    assert_allclose(scores, np.full(50, 6 * np.log(0.5)))
    assert len(np.unique(paths, axis=0)) == 50


def test_a_sequence_on_disk(tmp_path):
    model, sequence = problem("diag", 3, 20)
    np.save(tmp_path / "steps.npy", sequence)
    mapped = np.load(tmp_path / "steps.npy", mmap_mode="r")
    assert_allclose(model.forward_backward(mapped).xi, model.forward_backward(sequence).xi)


@pytest.mark.parametrize(
    ("kind", "n_states", "n_steps"), [("symbols", 2, 200_000), ("diag", 12, 10_000)]
)
def test_forward_backward_takes_little_more_than_its_result(kind, n_states, n_steps):
    model, sequence = problem(kind, n_states, n_steps)
    result = 8 * n_steps * n_states * (n_states + 3)
    assert peak_bytes(lambda: model.forward_backward(sequence)) < 1.5 * result


def test_many_paths_take_little_more_than_their_own_size():
    model, sequence = problem("symbols", 4, 1000)
    assert peak_bytes(lambda: model.n_best(sequence, 500)) < 1.3 * 8 * 500 * 1000


@pytest.mark.parametrize("method", ["n_best", "sample_paths"])
def test_a_few_long_paths_take_one_table(method):
    model = GaussianHMMEstimator.from_parameters(
        startprob=np.full(8, 1 / 8),
        transmat=np.full((8, 8), 1 / 8),
        means=np.arange(8),
        covariances=np.ones(8),
    )
    sequence = model.sample(1, 300_000, 0)[0][0]
    assert peak_bytes(lambda: getattr(model, method)(sequence, 2)) < 2 * 8 * 8 * 300_000


def test_arcs_are_not_scored_for_every_step_at_once():
    model, sequence = problem("arcs", 8, 200_000)
    assert peak_bytes(lambda: model.n_best(sequence, 2)) < 8 * 8 * 8 * 200_000 / 2
