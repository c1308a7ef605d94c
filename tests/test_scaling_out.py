"""Memory maps, other processes and Dask give the local result."""

import multiprocessing
import os
import signal
import threading
import time
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
import truth
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skhmm import (
    Deltas,
    GaussianHMMEstimator,
    HMMClassifier,
    HMMEstimator,
    KLPermutationSelector,
    MarkovChain,
    MultinomialHMMEstimator,
    ProfileHMMEstimator,
    split_sequences,
)
from skhmm.emissions import Categorical, Gaussian, Poisson

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("family", "shape", "dtype", "is_split"),
    [
        (GaussianHMMEstimator, (2_000_000, 4), np.float32, False),
        (GaussianHMMEstimator, (2000, 500, 4), np.float64, False),
        (GaussianHMMEstimator, (2_000_000, 4), np.float32, True),
        (MultinomialHMMEstimator, (2000, 2000), np.int64, False),
        (GaussianHMMEstimator, (1_000_000, 4), "Fortran", False),
    ],
)
def test_a_memory_map_is_read_in_chunks(tmp_path, family, shape, dtype, is_split):
    values = np.random.default_rng(0).integers(9, size=shape)
    values = values.astype(float, "F") if dtype == "Fortran" else values.astype(dtype)
    np.save(tmp_path / "X.npy", values)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    if is_split:
        values, mapped = (
            split_sequences(x, [0, 7, 999_993, *[10_000] * 100]) for x in (values, mapped)
        )
    estimator = family(2, n_init=1, max_iter=2, random_state=0)
    expected = clone(estimator).fit(values).score(values)
    score, peak = peak_bytes(lambda: estimator.fit(mapped).score(mapped))
    assert score == expected
    assert peak < 12e6  # the file is 32 MB


def test_a_classifier_on_a_memory_map(tmp_path):
    values, y = np.random.default_rng(0).normal(size=(300, 2000, 2)), np.arange(300) % 3
    np.save(tmp_path / "X.npy", np.asfortranarray(values))
    classifier = HMMClassifier(GaussianHMMEstimator(n_init=1, max_iter=2), random_state=0)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_array_equal(*(classifier.fit(X, y).class_log_likelihood(X) for X in (values, mapped)))


def score_in_child(model, X, results):
    results.put(model.score(X))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_use_threads():
    model = truth.random_model("symbols", np.random.default_rng(0), n_jobs=2)
    X = model.sample(1000, 200, random_state=0)[0]
    expected, context = model.score(X), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=score_in_child, args=(model, X, results), daemon=True)
    child.start()
    assert results.get(timeout=60) == expected


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timer signals")
def test_an_interrupt_stops_the_worker_threads(monkeypatch):
    from skhmm.training.em import Trainer

    passes, real = [], Trainer.maximise
    monkeypatch.setattr(
        Trainer, "maximise", lambda *a: passes.append(threading.get_ident()) or real(*a)
    )
    endless = HMMClassifier(MultinomialHMMEstimator(n_init=1, max_iter=10**9, tol=0), n_jobs=2)

    def interrupt_once_running(*args):
        if passes:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, interrupt_once_running)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            endless.fit(["abab", "aabb"], [0, 1])
    finally:
        signal.signal(signal.SIGALRM, previous)
    n_passes = len(passes)
    time.sleep(0.3)
    assert len(passes) <= n_passes + 2 and not hasattr(endless, "classes_")


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.mark.parametrize("kind", ["symbols", "full"])
def test_a_bag_gives_the_local_fit(client, kind):
    import dask.bag

    model = truth.random_model(kind, np.random.default_rng(0))
    X = [x[: 5 + i] for i, x in enumerate(model.sample(30, 40, random_state=0)[0])]
    bag = dask.bag.from_sequence(X, npartitions=4).filter(lambda x: len(x) > 12)
    X = [x for x in X if len(x) > 12]  # which leaves the bag's first partition empty
    options = {"covariance_type": kind} if kind == "full" else {}
    for estimator in (clone(model), type(model)(n_init=3, random_state=0, **options)):
        local, remote = (clone(estimator).set_params(max_iter=3).fit(data) for data in (X, bag))
        assert_allclose(remote.history_, local.history_, rtol=1e-10)
        assert_allclose(remote.transmat_, local.transmat_, rtol=1e-8)
    assert_allclose(remote.score_samples(bag), local.score_samples(X))
    assert_allclose(remote.score(bag), local.score(X))
    with pytest.raises(TypeError, match="bag.compute"):
        ProfileHMMEstimator().fit(dask.bag.from_sequence(["ACGT"]))


def test_a_bag_is_checked_like_a_list(client):
    import dask.bag

    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 2)), columns=["a", "b"])
    same, swapped, narrow = (
        dask.bag.from_sequence([frame, frame[columns]], npartitions=2)
        for columns in (["a", "b"], ["b", "a"], ["a"])
    )
    fitted = GaussianHMMEstimator(1).fit(same)
    assert_allclose(fitted.bic(same), fitted.bic([frame, frame]))
    for method in (fitted.score, GaussianHMMEstimator(1).fit):
        with pytest.raises(ValueError, match="partition 1.*in that order"):
            method(swapped)
    with pytest.raises(ValueError, match="number of channels"):
        GaussianHMMEstimator(1).fit(narrow)


def as_bag(items, cuts=(0, 1, 7, 7)):
    """The first and fourth partitions are empty, and the second has one item."""
    import dask
    import dask.bag

    parts = [items[a:b] for a, b in zip((0, *cuts), (*cuts, None), strict=True)]
    return dask.bag.from_delayed([dask.delayed(part, traverse=False) for part in parts])


def labelled_frames():
    """The rare class, level and symbol each lie in one partition of ``as_bag``."""
    rng, y = np.random.default_rng(0), ["a", "rare", "rare", *"ab" * 7]
    X = []
    for number, label in enumerate(y):
        n_steps = 0 if number == 5 else 20 + number
        states = np.arange(n_steps) // 6 % 2
        columns = {
            "x": rng.normal(3.0 * states + (label == "b")),
            "n": rng.poisson(1 + 4 * states),
            "kind": rng.choice(list("uvw" if number == 2 else "uv"), n_steps),
            "heat": rng.normal(size=n_steps),
            "site": rng.choice(list("pqr" if number == 0 else "pq"), n_steps),
        }
        X.append(pd.DataFrame(columns))
    return X, y


QUICK = {"n_states": 2, "n_init": 1, "max_iter": 2}
REGRESSIONS = {"x": Gaussian(lags=1), "n": Poisson(covariates=["site"]), "kind": Categorical()}
ON_BAGS = {
    "mixed": (HMMEstimator(**QUICK), lambda frame: frame),
    "covariates": (
        HMMEstimator(emissions=REGRESSIONS, transition_covariates=["heat", "site"], **QUICK),
        lambda frame: frame,
    ),
    "durations": (GaussianHMMEstimator(durations="poisson", **QUICK), lambda frame: frame[["x"]]),
    "deltas": (
        make_pipeline(Deltas(stride=2), GaussianHMMEstimator(**QUICK)),
        lambda frame: frame[["x", "heat"]],
    ),
    "chain": (MarkovChain(2), lambda frame: "".join(frame["kind"])),
}


@pytest.mark.filterwarnings("ignore:In class 'rare'")
@pytest.mark.parametrize("case", ON_BAGS)
def test_a_bag_gives_the_local_classifier(client, case):
    (estimator, view), (X, y) = ON_BAGS[case], labelled_frames()
    X = list(map(view, X))
    bag, pairs = as_bag(X), as_bag(list(zip(X, y, strict=True)))
    classifier = HMMClassifier(estimator, class_prior="empirical", temperature=3, random_state=0)
    local, remote = clone(classifier).fit(X, y), classifier.fit(pairs)
    assert vars(remote).keys() == vars(local).keys()
    assert_array_equal(remote.channel_count_, local.channel_count_)
    found, expected = remote.class_log_likelihood(X), local.class_log_likelihood(X)
    assert_allclose(found[1:], expected[1:], rtol=1e-10)
    # Two classes never saw the first sequence's level, so rounding sways their coefficient of it.
    assert_allclose(found[0], expected[0], rtol=1e-5)
    assert_allclose(remote.predict_proba(bag)[1:], local.predict_proba(X)[1:], atol=1e-9)
    assert remote.score(pairs) == local.score(X, y)
    if case in ("deltas", "chain"):
        assert_allclose(*(np.vstack(local.explain(data)) for data in (bag, X)))
        local.partial_fit(X[3:], y[3:])
        remote.partial_fit(as_bag(list(zip(X, y, strict=True))[3:]))
        assert_allclose(remote.decision_function(bag), local.decision_function(X), atol=1e-6)


def test_a_bag_gives_the_local_model_with_covariates(client):
    X, estimator = labelled_frames()[0], clone(ON_BAGS["covariates"][0]).set_params(random_state=0)
    local, remote = (clone(estimator).fit(data) for data in (X, as_bag(X)))
    assert vars(remote).keys() == vars(local).keys()
    assert_allclose(remote.transition_coef_, local.transition_coef_, atol=1e-7)
    assert_allclose(remote.score(as_bag(X)), local.score(X))


@pytest.mark.parametrize("shape", [(2000, 40, 2), (20, 4000, 2)])
def test_a_bag_too_large_for_its_starts_samples_the_local_steps(client, shape):
    X = list(np.random.default_rng(0).normal(size=shape))
    estimator = GaussianHMMEstimator(random_state=0, **QUICK)
    local, remote = (clone(estimator).fit(data) for data in (X, as_bag(X)))
    assert_allclose(remote.means_, local.means_, atol=1e-9)


def test_outliers_are_numbered_as_in_the_whole_bag(client):
    X, y = list(np.random.default_rng(0).normal(size=(12, 30, 1))), [0, 1] * 6
    X[9][4] = -9999
    for estimator in (GaussianHMMEstimator(**QUICK), ON_BAGS["deltas"][0]):
        with pytest.warns(UserWarning, match="-9999 in column 0, row 4 of sequence 9"):
            HMMClassifier(estimator).fit(as_bag(list(zip(X, y, strict=True))))


def test_a_classifier_names_what_is_wrong_with_a_bag(client):
    pairs = [("abab", "x"), ("aabb", "y")]
    classifier = HMMClassifier(MarkovChain()).fit(as_bag(pairs))
    before = classifier.estimators_
    for items, message in [
        ([], "0 samples"),
        ([*pairs, "ab"], r"partition 2 .* Item 1 is 'ab', which is not a \(sequence, label\)"),
        ([*pairs, (0, "abab")], "not a .sequence, label. pair"),
        ([*pairs, ("abab", None)], "NaN or None, first for sample 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            classifier.fit(as_bag(items))
    assert classifier.estimators_ is before
    scaled = make_pipeline(StandardScaler(), GaussianHMMEstimator())
    for call, message in [
        (classifier.predict, "pluck"),
        (lambda bag: classifier.fit(bag, ["x", "y"]), "dask.bag.zip"),
        (HMMClassifier().fit, "named estimator"),
        (HMMClassifier(MarkovChain(), temperature="cv").fit, "given temperature"),
        (HMMClassifier(scaled).fit, "Deltas alone"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(as_bag(pairs))


def test_whole_jobs_run_on_a_cluster(client):
    from distributed import get_task_stream

    X, y = np.random.default_rng(0).normal(size=(40, 20)), np.arange(40) % 4
    for estimator, result in (
        (HMMClassifier(GaussianHMMEstimator(n_init=1)), lambda fitted: fitted.predict_proba(X)),
        (GaussianHMMEstimator(), lambda fitted: fitted.means_),
        (KLPermutationSelector(), lambda fitted: fitted.pvalues_),
    ):
        expected = result(estimator.set_params(random_state=0).fit(X, y))
        with joblib.parallel_config(backend="dask"), get_task_stream(client) as tasks:
            remote = clone(estimator).fit(X, y)
        assert_allclose(result(remote), expected)
        assert tasks.data, estimator
