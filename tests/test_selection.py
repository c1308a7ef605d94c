"""The permutation test: its p-values, its scores and what it selects."""

import itertools
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats
from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skhmm.selection import KLPermutationSelector, kl_permutation_test
from skhmm.selection.permutations import PermutationTest
from skhmm.selection.profiles import profile_feature


def fit(X, y, **options):
    options = {"k": 1, "n_permutations": 499, "random_state": 0, **options}
    return KLPermutationSelector(**options).fit(X, y)


def shuffles_of(labels, n_shuffles, random_state=0):
    """The shuffles that a selector seeded with ``default_rng(random_state)`` uses."""
    seed = int(np.random.default_rng(random_state).integers(2**63))
    test = PermutationTest(None, labels.astype(np.int16), "symmetric", seed)
    tiles, _ = test.shuffles(0, n_shuffles)
    return tiles.transpose(0, 2, 1).reshape(-1, len(labels))[:n_shuffles]


def plain_masses(values, discrete):
    """What each value gives each grid point, from the manual's description of the method."""
    if discrete:
        return (values[:, None] == np.unique(values)).astype(float)
    bandwidth = 0.9 * len(values) ** -0.2
    scores = stats.norm.ppf((stats.rankdata(values) - 0.5) / len(values))
    distances = np.round(2 * scores / bandwidth)[:, None] / 2 - 1.5 * np.arange(-30, 31)
    masses = stats.norm.pdf(distances) * (np.abs(distances) <= 3)
    return (masses / masses.sum(axis=1, keepdims=True))[:, masses.any(axis=0)]


def plain_score(masses, owners, labels, divergence):
    sizes = np.bincount(labels)
    densities = [masses[labels[owners] == c].sum(0) + masses.mean(0) for c in range(len(sizes))]
    scores, weights = [], []
    for b in range(len(sizes)):
        for a in range(b):
            forward, reverse = (
                np.sum(p / p.sum() * np.log(p / p.sum() / (q / q.sum())))
                for p, q in ((densities[a], densities[b]), (densities[b], densities[a]))
            )
            choices = {"forward": forward, "reverse": reverse, "symmetric": (forward + reverse) / 2}
            scores.append(choices[divergence])
            weights.append(sizes[a] * sizes[b])
    return np.average(scores, weights=weights)


def autocorrelated_noise(rng, lengths, n_channels):
    return [signal.lfilter([1], [1, -0.95], rng.normal(size=(n, n_channels)), 0) for n in lengths]


def assert_uniform(pvalues):
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01
    assert stats.binomtest(int((pvalues <= 0.05).sum()), len(pvalues), 0.05).pvalue > 0.01


@pytest.mark.parametrize("divergence", ["symmetric", "forward", "reverse"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("is_batch", [False, True])
def test_agrees_with_a_plain_loop_over_the_same_shuffles(is_batch, n_classes, divergence):
    rng = np.random.default_rng(1)
    y = rng.integers(n_classes, size=45)
    lengths = np.full(len(y), 4 if is_batch else 1)
    owners = np.repeat(np.arange(len(y)), lengths)
    steps = rng.normal(size=(len(owners), 4)) + 0.2 * y[owners, None]
    steps[:, 1] = np.maximum(steps[:, 1], 0)
    steps[:, 3] = steps[:, 3] > 0  # many shuffles tie with its score
    X = np.split(steps, np.cumsum(lengths)[:-1]) if is_batch else steps
    options = {"n_permutations": 75, "divergence": divergence, "lags": ()}
    selector = fit(X, y, random_state=np.random.default_rng(0), **options)
    for j, column in enumerate(steps.T):
        masses = plain_masses(column, discrete=j == 3)
        score, *null = (
            plain_score(masses, owners, labels, divergence) for labels in [y, *shuffles_of(y, 75)]
        )
        assert selector.scores_[j] == pytest.approx(score, rel=1e-9)
        assert selector.pvalues_[j] == (1 + np.sum(np.array(null) >= score - 1e-12)) / 76
        assert selector.zscores_[j] == pytest.approx((score - np.mean(null)) / np.std(null))


@pytest.mark.parametrize("divergence", ["symmetric", "forward", "reverse"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("is_batch", [False, True])
def test_scores_use_every_observed_value(is_batch, n_classes, divergence):
    rng = np.random.default_rng(1)
    y = rng.integers(n_classes, size=45)
    lengths = rng.integers(0, 9 + 9 * y) if is_batch else np.ones(len(y), int)
    owners = np.repeat(np.arange(len(y)), lengths)
    steps = rng.normal(size=(len(owners), 3)) + 0.2 * y[owners, None]
    steps[:, 2] = steps[:, 2] > 0
    steps[:, 1:][rng.random((len(steps), 2)) < 0.1 + 0.1 * y[owners, None]] = np.nan
    X = np.split(steps, np.cumsum(lengths)[:-1]) if is_batch else steps
    for j, score in enumerate(fit(X, y, divergence=divergence, lags=()).scores_):
        seen = ~np.isnan(steps[:, j])
        masses = plain_masses(steps[seen, j], discrete=j == 2)
        assert score == pytest.approx(plain_score(masses, owners[seen], y, divergence), rel=1e-9)


def test_a_column_with_gaps_gets_the_exact_test_of_its_observed_rows():
    x = np.r_[np.random.default_rng(14).normal([0, 0, 1, 1, 1, 2, 2]), np.full(14, np.nan)]
    y = np.repeat([0, 1, 2, 0, 1, 2], [2, 3, 2, 9, 0, 5])
    masses, orders = plain_masses(x[:7], discrete=False), set(itertools.permutations(y[:7]))
    exact = [plain_score(masses, np.arange(7), np.r_[o, y[7:]], "symmetric") for o in orders]
    null = profile_feature(x, y, n_permutations=21_000, random_state=0).null
    nearest = np.abs(null[:, None] - exact).argmin(axis=1)
    assert_allclose(null, np.take(exact, nearest), rtol=1e-9)
    assert stats.ks_2samp(null.round(9), np.repeat(exact, 1000).round(9)).pvalue > 0.01


@pytest.mark.parametrize("n_classes", [2, 3])
def test_agrees_with_a_plain_loop_over_the_steps_that_classes_share(n_classes):
    rng = np.random.default_rng(15)
    y = np.arange(24) % n_classes
    is_seen = np.array([[1, 1, 1, 1, 1, 1, 1], [1, 0, 0, 1, 0, 0, 1], [1, 1, 0, 0, 1, 1, 1]]) == 1
    X = np.where(is_seen[y], rng.normal(size=(24, 7)), np.nan)
    owners, times = np.nonzero(is_seen[y])
    masses = plain_masses(X[owners, times], discrete=False)

    def score(labels, is_kept):
        weights = is_kept * (is_seen[labels].sum(axis=1) / np.bincount(owners, is_kept))[owners]
        weighted = masses * weights[:, None]
        pooled = weighted.sum(axis=0) / weighted.sum()
        densities = [weighted[labels[owners] == c].sum(axis=0) + pooled for c in range(n_classes)]
        return np.mean([stats.entropy(p, q) for p, q in itertools.permutations(densities, 2)])

    kept = [(labels, is_seen[labels][owners, times]) for labels in shuffles_of(y, 75)]
    leads = np.array([score(y, is_kept) - score(labels, is_kept) for labels, is_kept in kept])
    options = {"n_permutations": 75, "lags": (), "random_state": np.random.default_rng(0)}
    selector = fit(X[..., None], y, **options)
    assert selector.pvalues_[0] == (1 + np.sum(leads <= 1e-12)) / 76
    assert selector.zscores_[0] == pytest.approx(leads.mean() / leads.std())


def test_every_order_of_the_labels_is_equally_likely():
    shuffles = shuffles_of(np.arange(4), 24_000)
    assert (np.sort(shuffles) == np.arange(4)).all()
    _, orders, counts = np.unique(shuffles, axis=0, return_inverse=True, return_counts=True)
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.01
    assert stats.chisquare(np.bincount(orders[::2] * 24 + orders[1::2])).pvalue > 0.01


def test_pvalues_match_the_exact_test_of_a_two_by_two_table():
    x = np.repeat([1, 0, 1, 0], [14, 6, 8, 12])[:, None]
    _, (pvalue,) = kl_permutation_test(x, np.repeat([0, 1], 20), random_state=0)
    assert pvalue == pytest.approx(stats.fisher_exact([[14, 6], [8, 12]]).pvalue, abs=0.01)


@pytest.mark.parametrize("kind", ["normal", "heavy tails", "missing", "levels", "three classes"])
def test_pvalues_are_uniform_on_noise(kind):
    rng = np.random.default_rng(2)
    X = rng.standard_cauchy((90, 2400)) if kind == "heavy tails" else rng.normal(size=(90, 2400))
    if kind == "missing":
        X[rng.random(X.shape) < 0.4] = np.nan
    if kind == "levels":
        X = rng.choice(list("abcdef"), X.shape)
    y = np.arange(90) % 3
    assert_uniform(fit(X, y if kind == "three classes" else y == 0, n_permutations=1999).pvalues_)


def test_pvalues_are_uniform_on_autocorrelated_sequences():
    rng = np.random.default_rng(3)
    lengths, y = rng.integers(10, 60, 30), np.arange(30) % 2
    X = autocorrelated_noise(rng, lengths, 400)
    assert_uniform(fit(X, y).pvalues_)
    # The same steps as a table: the noise is correlated enough to fool a shuffle of steps.
    assert np.mean(fit(np.vstack(X), np.repeat(y, lengths)).pvalues_ <= 0.05) > 0.5


def test_finds_the_channels_that_differ():
    rng = np.random.default_rng(4)
    y = np.arange(40) % 2
    X = np.array(autocorrelated_noise(rng, [50] * 40, 6))
    X[y == 1, :, 1] += 5
    X[y == 1, :, 4] *= 3
    assert_array_equal(fit(X, y, k=2).get_support(indices=True), [1, 4])
    assert_array_equal(fit(X, y).pvalues_, fit(list(X), y).pvalues_)


def test_finds_differences_of_every_kind():
    rng = np.random.default_rng(5)
    y = np.arange(300) % 3
    X = pd.DataFrame(rng.normal(size=(300, 20))).add_prefix("noise")
    noise = rng.normal(size=(3, 300))
    X["shift"] = noise[0] + (y == 2)
    X["spread"] = noise[1] * np.where(y == 1, 2.5, 1)
    X["shape"] = np.where(y == 0, np.sign(noise[2]) + rng.normal(0, 0.2, 300), noise[2])
    X["tails"] = rng.standard_cauchy(300) + 2 * y
    X["outlier"] = np.r_[1e300, (rng.normal(size=300) + y)[1:]]
    X["gaps"] = np.where(rng.random(300) < 0.5, np.nan, rng.normal(size=300) + y)
    X["word"] = np.where(rng.random(300) < 0.2 + 0.3 * y, "yes", "no")
    signals = list(X.columns[20:])
    X = X.assign(constant=3.0, empty=np.nan, name=[f"id{i}" for i in range(300)])
    X["noise_with_outlier"] = np.r_[-1e300, rng.normal(size=299)]
    selector = fit(X, y, k=len(signals))
    assert list(selector.get_feature_names_out()) == signals
    useless = X.columns.isin(["constant", "empty", "name"])
    assert_allclose(selector.scores_[useless], 0, atol=1e-15)
    assert_array_equal(selector.pvalues_[useless], 1)
    assert_array_equal(selector.zscores_[useless], 0)


def test_a_class_with_no_observed_value_gives_no_evidence():
    y = np.arange(60) % 2
    selector = fit(np.where(y, np.nan, np.arange(60.0))[:, None], y)
    assert selector.scores_[0] == pytest.approx(0, abs=1e-14)
    assert selector.pvalues_[0] == 1


def test_scores_ignore_monotone_maps():
    rng = np.random.default_rng(6)
    y = np.arange(80) % 2
    x = rng.normal(size=80) + y
    scores = fit(np.c_[x, np.exp(9 * x), -x, 1e-200 * x], y).scores_
    assert_allclose(scores, scores[0], rtol=1e-12)


def test_ties_at_the_smallest_pvalue_go_to_the_stronger_feature():
    rng = np.random.default_rng(7)
    y = np.arange(600) % 2
    selector = fit(rng.normal(size=(600, 4)) + np.outer(y, [0.7, 2.1, 1.4, 3.0]), y)
    assert_array_equal(selector.pvalues_, 1 / 500)
    assert_array_equal(selector.ranking_, [4, 2, 3, 1])


def test_column_order_does_not_matter_on_wine():
    X, y = load_wine(return_X_y=True)
    assert_array_equal(fit(X, y).ranking_, fit(X[:, ::-1], y).ranking_[::-1])


def test_fdr_shuffles_the_survivors_further():
    rng = np.random.default_rng(8)
    y = np.arange(60) % 2
    X = rng.normal(size=(60, 20_000))
    X[y == 1, :30] += 2.5
    assert not (stats.false_discovery_control(fit(X, y, n_permutations=99).pvalues_) < 0.05).any()
    selector = fit(X, y, fdr=0.05, n_permutations=99)
    assert selector.support_[:30].all()
    assert selector.support_[30:].sum() <= 5
    assert_array_equal(selector.support_, stats.false_discovery_control(selector.pvalues_) <= 0.05)
    assert np.median(selector.n_permutations_) == 99
    assert selector.n_permutations_[:30].min() > 20_000 / 0.05 / 30


@pytest.mark.parametrize("n_signals", [0, 500])
def test_pvalues_stay_valid_when_shuffling_stops_early(n_signals):
    rng = np.random.default_rng(9)
    y = np.arange(40) % 2
    pvalues = []
    for seed in range(5):
        X = rng.normal(size=(40, 2000 + n_signals))
        X[y == 1, 2000:] += 3
        selector = fit(X, y, fdr=0.1, n_permutations=99, random_state=seed)
        assert len(set(selector.n_permutations_[:2000])) > 1
        pvalues.extend(selector.pvalues_[:2000])
    for level in (0.001, 0.003, 0.01, 0.02, 0.05, 0.2, 0.5):
        assert np.sum(np.array(pvalues) <= level) <= stats.binom.ppf(0.999, len(pvalues), level)


def test_fdr_stops_once_every_survivor_is_selected():
    y = np.arange(40) % 2
    X = np.random.default_rng(10).normal(size=(40, 1000)) + 5 * y[:, None]
    selector = fit(X, y, fdr=0.05)
    assert selector.support_.all()
    assert_array_equal(selector.n_permutations_, 499)
    assert_array_equal(selector.pvalues_, 20 / 500)


def assert_same_in_parallel(n_jobs):
    rng = np.random.default_rng(11)
    y = np.arange(50) % 2
    X = rng.normal(size=(50, 40)) + np.outer(y, np.linspace(0, 1.2, 40))
    serial, parallel = (fit(X, y, fdr=0.02, n_permutations=700, n_jobs=n) for n in (1, n_jobs))
    for name in ("scores_", "pvalues_", "zscores_", "ranking_", "n_permutations_"):
        assert_array_equal(getattr(parallel, name), getattr(serial, name))


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_the_result_does_not_depend_on_n_jobs(backend):
    with joblib.parallel_config(backend=backend):
        assert_same_in_parallel(2)


def test_shuffles_run_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        assert_same_in_parallel(-1)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0


def test_memory_does_not_grow_with_the_shuffles():
    X, y = np.random.default_rng(12).normal(size=(100_000, 1)), np.arange(100_000) % 2
    fit(X[:10], y[:10])
    tracemalloc.start()
    try:
        fit(X, y, n_permutations=1000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 25e6  # the shuffles at one byte a label would take 100e6


def test_golub_genes_classify_as_well_as_those_of_the_f_test(data_folder):
    table = pd.read_csv(data_folder / "golub.csv.gz")
    X, y = table.drop(columns=["split", "label"]).to_numpy(), table["label"].to_numpy()
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
    ours, theirs = (
        cross_val_score(make_pipeline(step, StandardScaler(), LogisticRegression()), X, y, cv=folds)
        for step in (
            KLPermutationSelector(20, n_permutations=300, random_state=0),
            SelectKBest(k=20),
        )
    )
    assert ours.mean() >= max(theirs.mean(), 0.927)


def test_profile_shows_the_selectors_test_and_the_true_densities():
    rng = np.random.default_rng(13)
    y = np.tile(["b", "a"], 4000)
    X = np.where((y == "a")[:, None], rng.normal(100, 5, (8000, 2)), rng.normal(110, 9, (8000, 2)))
    X[:2, 1] = np.nan, 1e300
    profile, selector = profile_feature(X[:, 1], y, n_permutations=499, random_state=0), fit(X, y)
    assert list(profile.classes) == ["a", "b"]
    assert (profile.score, profile.pvalue) == (selector.scores_[1], selector.pvalues_[1])
    assert profile.null.shape == (499,)
    zscore = (profile.score - profile.null.mean()) / profile.null.std()
    assert zscore == pytest.approx(selector.zscores_[1])
    truth = stats.norm.pdf(profile.grid, [[100], [110]], [[5], [9]])
    assert_allclose(profile.densities, truth, atol=0.1 * truth.max())
    assert_allclose(np.trapezoid(profile.densities, profile.grid), 1, atol=0.01)


def test_profile_of_a_discrete_feature_gives_frequencies():
    profile = profile_feature(["y", "x", "x", None, "y", "y"], [0, 0, 0, 1, 1, 1], n_permutations=9)
    assert profile.is_discrete
    assert list(profile.grid) == ["x", "y"]
    assert_allclose(profile.densities, [[2 / 3, 1 / 3], [0, 1]])
