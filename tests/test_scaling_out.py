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

from skhmm import (
    GaussianHMMEstimator,
    HMMClassifier,
    KLPermutationSelector,
    MarkovChain,
    MultinomialHMMEstimator,
    split_sequences,
)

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
        MarkovChain().fit(dask.bag.from_sequence(["ab"]))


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
