"""Long sequences are cut into pieces. However they are stitched, the result must be exact."""

import numpy as np
import pytest
import truth
from numpy.testing import assert_allclose, assert_array_equal

from skhmm import ArcEmissionHMMEstimator, GaussianHMMEstimator, MultinomialHMMEstimator
from skhmm.inference import stitching

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def transitions(name, n_states):
    identity = np.eye(n_states)
    if name == "left-right":
        moves = 0.999 * identity + 0.001 * np.eye(n_states, k=1)
        return moves / moves.sum(axis=1, keepdims=True)
    return {
        "quick": 0.5 * identity + 0.5 / n_states,
        "slow": 0.9999 * identity + 0.0001 / n_states,
        "still": identity,
        "periodic": np.roll(identity, 1, axis=1),
    }[name]


def assert_exact(model, X):
    scores, smoothed, filtered = (
        model.score_samples(X),
        model.predict_proba(X),
        model.filter_proba(X),
    )
    best, paths = model.decode(X)
    moves = 0
    for i, sequence in enumerate(X):
        expected = truth.recursions(model, sequence)
        assert_allclose(scores[i], expected[0], rtol=1e-12)
        assert_allclose(filtered[i], expected[1], atol=1e-9)
        assert_allclose(smoothed[i], expected[2], atol=1e-9)
        assert_allclose(
            [best[i], truth.path_score(model, sequence, paths[i])], expected[4], rtol=1e-12
        )
        moves = moves + (i + 1) * expected[3]
    coming = filtered[0][-1] @ model.transmat_
    assert_allclose(model.forecast(X).state_proba[0, 0], coming / coming.sum(), atol=1e-9)
    model.set_params(max_iter=1, n_jobs=2).fit(X, sample_weight=1 + np.arange(len(X)))
    assert_allclose(model.statistics_["moves"], moves, atol=1e-7, rtol=1e-9)


@pytest.mark.parametrize(
    ("chain", "n_states", "way"),
    [
        ("quick", 3, "_guess"),
        ("slow", 2, "_bridge"),
        ("still", 3, "_bridge"),
        ("periodic", 3, "_bridge"),
        ("left-right", 4, "_bridge"),
        ("left-right", 33, "_run_in_turn"),
        ("periodic", 33, "_run_in_turn"),
    ],
)
def test_chains_that_forget_quickly_slowly_or_never(chain, n_states, way, monkeypatch):
    outcomes, real = [], getattr(stitching, way)
    monkeypatch.setattr(stitching, way, lambda *a: outcomes.append(real(*a)) or outcomes[-1])
    rng = np.random.default_rng(0)
    model = MultinomialHMMEstimator.from_parameters(
        startprob=rng.dirichlet(np.ones(n_states)),
        transmat=transitions(chain, n_states),
        emissionprob=rng.dirichlet(np.full(3, 300.0), n_states),  # weak evidence is slow to tell
    )
    X, _ = model.sample(3, 4500, rng)
    assert_exact(model, [X[0], X[1][:9], X[2][: 4200 if n_states < 9 else 50]])
    assert set(outcomes) - {False}, "this case was meant to be stitched that way"


@pytest.mark.parametrize("chain", ["quick", "slow"])
def test_arcs_with_an_end(chain):
    rng = np.random.default_rng(1)
    end = np.array([1e-4, 0.0, 1e-5])
    model = ArcEmissionHMMEstimator.from_parameters(
        startprob=[0.2, 0.3, 0.5],
        transmat=transitions(chain, 3) * (1 - end[:, None]),
        endprob=end,
        emissionprob=rng.dirichlet(np.full(3, 100.0), (3, 3)),
    )
    assert_exact(model, [rng.integers(3, size=4300)])


def test_a_state_lost_in_one_piece_is_needed_in_another():
    model = MultinomialHMMEstimator.from_parameters(
        startprob=[1, 0],
        transmat=[[0.9, 0.1], [0, 1]],
        emissionprob=[[0.98, 0.01, 0.01], [0.01, 0.99, 0]],
    )
    sequence = np.array([0, *[1] * 5000, 2])
    expected = np.log(0.98) + 5001 * np.log(0.9 * 0.01)
    assert_allclose(model.score_samples([sequence]), expected, rtol=1e-12)
    assert_allclose(model.predict_proba([sequence])[0][:, 0], 1)
    assert not model.predict([sequence])[0].any()


def test_an_outlier_in_a_chain_that_never_forgets():
    model = GaussianHMMEstimator.from_parameters(
        startprob=[0.5, 0.5],
        transmat=np.eye(2),
        means=[[0, 0], [0, 0.02]],
        covariances=np.ones((2, 2)),
    )
    series = np.random.default_rng(0).normal(size=(5000, 2))
    series[2500] = 1e9, 0.01  # it favours neither state
    others = np.delete(series[:, 1], 2500)
    odds = np.exp(((others**2 - (others - 0.02) ** 2) / 2).sum())
    assert_allclose(model.predict_proba(series)[:, 1], odds / (1 + odds), atol=1e-9)


def test_a_long_impossible_sequence():
    model = MultinomialHMMEstimator.from_parameters(
        startprob=[0.5, 0.5],
        transmat=np.full((2, 2), 0.5),
        emissionprob=[[0.5, 0.5, 0], [0.9, 0.1, 0]],
    )
    sequence = np.zeros(9000, int)
    sequence[3000] = 2
    assert_allclose(model.score_samples([sequence, sequence * 0]), [-np.inf, 9000 * np.log(0.7)])
    with pytest.raises(ValueError, match="Sequence 0 is impossible"):
        model.predict([sequence])


@pytest.mark.parametrize("chain", ["quick", "still"])
def test_a_stream_takes_long_updates(chain):
    rng = np.random.default_rng(2)
    model = MultinomialHMMEstimator.from_parameters(
        startprob=[0.3, 0.7],
        transmat=transitions(chain, 2),
        emissionprob=[[0.5, 0.5], [0.49, 0.51]],
    )
    sequence, stream = rng.integers(2, size=10_000), model.stream()
    filtered = np.vstack([stream.update(part) for part in np.split(sequence, [10, 5000])])
    assert_allclose(filtered, truth.recursions(model, sequence)[1], atol=1e-9)


def test_threads_change_nothing():
    model = truth.random_model("diag", np.random.default_rng(0), 5)
    X, _ = model.sample(2, 60_000, random_state=0)
    one, two = (model.set_params(n_jobs=n_jobs).predict_proba(X) for n_jobs in (1, 2))
    assert_array_equal(one, two)


def test_tied_best_paths_join_up_across_pieces():
    moves = 0.99 * np.eye(4) + 0.01 * np.eye(4, k=1)
    moves[3, 3] = 1
    emissions = 0.7 * np.eye(4) + 0.075
    model = MultinomialHMMEstimator.from_parameters(
        startprob=[1, 0, 0, 0], transmat=moves, emissionprob=emissions
    )
    for seed in range(100):
        sequence = np.random.default_rng(seed).integers(4, size=10_000)
        (score,), (path,) = model.decode([sequence])
        found = (
            truth.log(moves[path[:-1], path[1:]]).sum() + np.log(emissions[path, sequence]).sum()
        )
        assert_allclose(found, score, rtol=1e-12)
