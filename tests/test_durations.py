"""Explicit durations, against enumeration, a published likelihood and planted stays."""

import pickle
from itertools import groupby, pairwise, product

import numpy as np
import pytest
import real_data
import truth
from scipy import stats
from scipy.special import logsumexp

from skhmm import GaussianHMMEstimator, HMMClassifier, MultinomialHMMEstimator
from skhmm.models.moves import transition_learner


def random_model(rng, n_states=3, longest=4, zeros=0.0, ends=False, spread=2.0):
    rows = truth.random_rows(rng, (n_states, n_states + ends))
    rows[np.arange(n_states), np.arange(n_states)] = 0
    rows /= rows.sum(axis=1, keepdims=True)
    return GaussianHMMEstimator.from_parameters(
        startprob=truth.random_rows(rng, (n_states,), zeros),
        transmat=rows[:, :n_states],
        endprob=rows[:, -1] if ends else None,
        duration_proba=truth.random_rows(rng, (n_states, longest), zeros),
        means=spread * rng.normal(size=n_states),
        covariances=rng.uniform(0.5, 2, n_states),
    )


def path_prior(model, path, ended=True):
    runs = [(state, len(list(steps))) for state, steps in groupby(path)]
    probability = model.startprob_[path[0]]
    for (state, length), (after, _) in pairwise(runs):
        probability *= model.duration_proba_[state, length - 1 : length].sum()
        probability *= model.transmat_[state, after]
    state, length = runs[-1]
    if ended and hasattr(model, "endprob_"):
        stay = model.duration_proba_[state, length - 1 : length].sum()
        return probability * stay * model.endprob_[state]
    return probability * model.duration_proba_[state, length - 1 :].sum()


def enumerate_paths(model, x, ended=True):
    paths = np.array(list(product(range(model.n_states), repeat=len(x))))
    emissions = np.array([truth.log_emission(model, step) for step in x])
    priors = truth.log([path_prior(model, path, ended) for path in paths])
    return paths, priors + emissions[np.arange(len(x)), paths].sum(axis=1)


def planted(table, means=(0.0, 3.0)):
    return GaussianHMMEstimator.from_parameters(
        startprob=[0.5, 0.5],
        transmat=[[0, 1], [1, 0]],
        duration_proba=table,
        means=means,
        covariances=[1, 1],
    )


def moments(table):
    lengths = np.arange(1, table.shape[1] + 1)
    return table @ lengths, np.sqrt(table @ lengths**2 - (table @ lengths) ** 2)


@pytest.mark.parametrize("seed", range(8))
def test_every_method_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, zeros=0.3 * (seed % 2), ends=seed > 5, spread=[2, 40][seed % 4 == 2])
    x = truth.with_gaps(2 * rng.normal(size=(6, 1)), rng)
    paths, joint = enumerate_paths(model, x)
    gamma, xi = truth.marginals(paths, joint, 3)
    assert model.score_samples([x])[0] == pytest.approx(logsumexp(joint))
    np.testing.assert_allclose(model.predict_proba([x])[0], gamma, atol=1e-10)
    best, path = model.decode([x])
    assert best[0] == pytest.approx(joint.max())
    np.testing.assert_array_equal(path[0], paths[joint.argmax()])
    np.testing.assert_allclose(model.forward_backward(x).xi, xi, atol=1e-10)
    scores, found = model.n_best(x, 5)
    np.testing.assert_allclose(scores, np.sort(joint)[::-1][:5])
    np.testing.assert_array_equal(found, paths[np.argsort(-joint)[:5]])
    draws = model.sample_paths(x, 2000, random_state=0)
    np.testing.assert_allclose(np.eye(3)[draws].mean(axis=0), gamma, atol=0.05)

    filtered = [
        truth.marginals(*enumerate_paths(model, x[:t], False), 3)[0][-1] for t in range(1, 7)
    ]
    np.testing.assert_allclose(model.filter_proba([x])[0], filtered, atol=1e-10)
    stream = model.stream()
    streamed = [stream.update(x[:1]), stream.update(x[1:3])]
    stream = pickle.loads(pickle.dumps(stream))
    np.testing.assert_allclose(np.vstack([*streamed, stream.update(x[3:4])]), filtered[:4])
    assert stream.log_likelihood_ == pytest.approx(
        logsumexp(enumerate_paths(model, x[:4], False)[1])
    )
    unseen = np.vstack([x[:4], np.full((2, 1), np.nan)])
    coming = truth.marginals(*enumerate_paths(model, unseen, False), 3)[0][-1]
    np.testing.assert_allclose(stream.forecast(2).state_proba[-1], coming, atol=1e-10)
    np.testing.assert_allclose(model.forecast([x[:4]], 2).state_proba[0, -1], coming, atol=1e-10)


def test_geometric_stays_are_an_ordinary_hmm_on_long_sequences_with_outliers():
    rng = np.random.default_rng(0)
    plain = truth.random_model("diag", rng, n_channels=1)
    plain.transmat_ = 0.5 * plain.transmat_ + 0.3 * np.eye(3) + 0.1 * (1 - np.eye(3))
    staying = plain.transmat_.diagonal()[:, None]
    semi = GaussianHMMEstimator.from_parameters(
        startprob=plain.startprob_,
        transmat=plain.transmat_ * (1 - np.eye(3)) / (1 - staying),
        duration_proba=(1 - staying) * staying ** np.arange(300),
        means=plain.means_,
        covariances=plain.covariances_,
    )
    X = [plain.sample(1, n, random_state=n)[0][0] for n in (6000, 17, 1, 700)]
    X[0][3000], X[3][50:60] = 1e6, np.nan
    np.testing.assert_allclose(semi.score_samples(X), plain.score_samples(X), rtol=1e-12)
    for method in ("predict_proba", "filter_proba", "predict"):
        mine, theirs = (np.concatenate(getattr(model, method)(X)) for model in (semi, plain))
        np.testing.assert_allclose(mine, theirs, atol=1e-9)
    np.testing.assert_allclose(semi.score_samples(X[3]), plain.score_samples(X[3]), atol=1e-10)
    np.testing.assert_allclose(semi.stationary_distribution(), plain.stationary_distribution())
    np.testing.assert_allclose(semi.transition_matrix(4), plain.transition_matrix(4))


def test_the_likelihood_of_mhsmm():
    table = stats.poisson.pmf(np.arange(200), [[8], [11]])
    model = planted(table, means=[5.5, 6.4])
    model.covariances_ = np.array([[0.2], [0.25]]) ** 2
    X = [rows[["rt"]] for _, rows in real_data.table("series/speed.csv").groupby("series")]
    assert model.log_likelihood(X) == pytest.approx(-123.4854082, abs=1e-6)


def test_the_cows_come_into_heat_when_they_are_inseminated():
    """The model of mhsmm's example: a time after calving, then heat and rest in turn."""
    cows = real_data.table("series/reprocows.csv").groupby("id")
    visits = real_data.table("series/reprocows_inseminations.csv")
    X = [rows[["activity"]] for _, rows in cows]
    model = GaussianHMMEstimator(
        3,
        durations="negative-binomial",
        startprob_init=[1, 0, 0],
        transmat_init=[[0, 1, 0], [0, 0, 1], [0, 1, 0]],
        means_init=[0, 2.5, 0],
    ).fit(X)
    n_episodes = 0
    for (cow, rows), path in zip(cows, model.predict(X), strict=True):
        n_episodes += sum(state == 1 for state, _ in groupby(path))
        in_heat = rows["days.from.calving"][path == 1]
        for day in visits["days.from.calving"][visits["id"] == cow]:
            assert abs(in_heat - day).min() <= 1.5
    assert n_episodes <= 18


def test_samples_have_the_given_stays():
    table = np.array([[0.1, 0.0, 0.9, 0.0], [0.0, 0.5, 0.2, 0.3]])
    states = planted(table).sample(1, 20_000, random_state=0)[1][0]
    counts = np.zeros(table.shape)
    for state, steps in [(s, len(list(g))) for s, g in groupby(states)][:-1]:
        counts[state, steps - 1] += 1
    np.testing.assert_allclose(counts / counts.sum(axis=1, keepdims=True), table, atol=0.03)


@pytest.mark.parametrize("algorithm", ["baum-welch", "viterbi"])
def test_stays_of_exactly_ten_steps(algorithm):
    X = planted(np.eye(10)[[9, 9]], means=(0, 2.5)).sample(5, 200, random_state=0)[0]
    model = GaussianHMMEstimator(2, durations="free", algorithm=algorithm, random_state=0).fit(X)
    means, deviations = moments(model.duration_proba_)
    np.testing.assert_allclose(means, 10, atol=0.3)
    assert deviations.max() < (1 if algorithm == "baum-welch" else 2)
    assert not model.transmat_.diagonal().any()


@pytest.mark.parametrize("durations", ["poisson", "negative-binomial"])
def test_censored_stays_do_not_bias_the_means(durations):
    """Half of the stays are cut off by the ends of these short sequences."""
    counts, means = np.arange(400), np.array([[9.0], [19.0]])
    table = stats.poisson.pmf(counts, means)
    if durations == "negative-binomial":
        table = stats.nbinom.pmf(counts, 4, 4 / (4 + means))
    X = planted(table).sample(500, 30, random_state=0)[0]
    model = GaussianHMMEstimator(2, durations=durations, random_state=0).fit(X)
    np.testing.assert_allclose(model.duration_means_, [10, 20], rtol=0.06)
    np.testing.assert_allclose(moments(model.duration_proba_), moments(table), rtol=0.15)
    assert model.n_parameters_ == 5 + (2 if durations == "poisson" else 4)
    assert np.diff(model.history_).min() > -1e-8


@pytest.mark.parametrize("durations", ["free", "poisson", "negative-binomial"])
@pytest.mark.parametrize("model_end", [False, True])
def test_the_gradient_matches_finite_differences(durations, model_end):
    X = random_model(np.random.default_rng(0)).sample(4, 25, random_state=0)[0]
    settings = {"durations": durations, "model_end": model_end, "max_duration": 8}
    model = GaussianHMMEstimator(3, n_init=1, tol=1.0, random_state=0, **settings).fit(X)
    truth.check_transition_gradient(transition_learner(model), model, X)


def test_partial_fit_follows_a_stay_across_batches():
    x = planted(stats.poisson.pmf(np.arange(80), [[9], [19]])).sample(1, 2200, 0)[0][0]
    whole = GaussianHMMEstimator(2, durations="negative-binomial", random_state=0).fit(x)
    model = GaussianHMMEstimator(2, durations="negative-binomial", random_state=0)
    model.partial_fit(x[:200])
    for first in range(200, len(x), 10):
        model.partial_fit(x[first : first + 10])
    np.testing.assert_allclose(model.duration_means_, whole.duration_means_, rtol=0.12)


def test_a_last_state_that_is_never_left():
    rng = np.random.default_rng(0)
    X = ["a" * (1 + rng.poisson(6)) + "b" * (1 + rng.poisson(3)) + "c" * 9 for _ in range(80)]
    model = MultinomialHMMEstimator(3, topology="left-right", durations="poisson", random_state=0)
    model.fit(X)
    np.testing.assert_array_equal(model.transmat_, [[0, 1, 0], [0, 0, 1], [0, 0, 1]])
    np.testing.assert_allclose(model.duration_means_[:2], [7, 4], rtol=0.1)
    assert model.predict(["aaabb" + "c" * 500])[0].tolist() == [0] * 3 + [1] * 2 + [2] * 500


def test_weights_repeat_sequences_and_threads_change_nothing():
    X = list(planted(stats.poisson.pmf(np.arange(40), [[4], [6]])).sample(6, 60, 0)[0])
    settings = {"durations": "poisson", "means_init": [0, 3], "max_duration": 30, "tol": 1e-12}
    repeated = GaussianHMMEstimator(2, **settings).fit(X + X[:2])
    weighted = GaussianHMMEstimator(2, n_jobs=2, **settings).fit(
        X, sample_weight=[2, 2, 1, 1, 1, 1]
    )
    np.testing.assert_allclose(weighted.duration_proba_, repeated.duration_proba_, atol=1e-6)


def test_the_classifier_tells_rhythms_of_the_same_mean_apart():
    tables = np.eye(60)[[5, 5]], np.tile(stats.geom.pmf(np.arange(1, 200), 1 / 6), (2, 1))
    X = np.vstack([planted(table).sample(30, 60, 0)[0] for table in tables])
    y = np.repeat([0, 1], 30)
    template = GaussianHMMEstimator(2, durations="negative-binomial", random_state=0)
    assert HMMClassifier(template).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"durations": "gamma"}, "durations.*must be one of"),
        ({"max_duration": 10**6}, "max_duration.*100,000"),
        ({"stationary_start": True}, "durations can't be combined with stationary_start"),
        ({"transmat_init": [[0.9, 0.1], [0.1, 0.9]]}, "diagonal must be 0"),
        ({"duration_proba_init": [[0.5, 0.4], [1, 0]]}, "must sum to 1"),
        ({"fixed": ["duration_proba"]}, "duration_proba_init must give its value"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        GaussianHMMEstimator(2, **{"durations": "free"} | settings).fit(np.arange(20.0)[:, None])
