"""Whole jobs give the same results on each of joblib's local backends."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose

from skhmm import GaussianHMMEstimator, HMMClassifier, KLPermutationSelector

Y = np.arange(10) % 2
X = list(np.random.default_rng(0).normal(Y[:, np.newaxis, np.newaxis], size=(10, 30, 2)))


def classes(**options):
    classifier = HMMClassifier(GaussianHMMEstimator(2), random_state=0, **options)
    return classifier.fit(X, Y).class_log_likelihood(X)


def starts(**options):
    return GaussianHMMEstimator(2, random_state=0, **options).fit(X).means_


def shuffles(**options):
    selector = KLPermutationSelector(k=1, n_permutations=2000, random_state=0, **options)
    return selector.fit(X, Y).pvalues_


@pytest.mark.parametrize("job", [classes, starts, shuffles])
@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
@pytest.mark.parametrize("verbose", [0, 1])
def test_a_backend_gives_the_serial_result(job, backend, verbose):
    expected = job()
    with joblib.parallel_config(backend=backend, n_jobs=2):
        assert_allclose(job(verbose=verbose), expected)
