import numpy as np
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from skhmm._simd import LANES, exp, load, log, store


@njit
def exp_and_log(values, exps, logs):
    for row in range(len(values)):
        store(exps, row, exp(load(values, row)))
        store(logs, row, log(load(values, row)))


def apply(values):
    values = np.resize(values, (-(-len(values) // LANES), LANES))
    exps, logs = np.empty((2, *values.shape))
    exp_and_log(values, exps, logs)
    return values, exps, logs


def test_exp_and_log_are_good_to_the_last_digits():
    rng = np.random.default_rng(0)
    values, exps, _ = apply(np.append(rng.uniform(-699, 699, 8000), rng.normal(size=8000)))
    assert_allclose(exps, np.exp(values), rtol=1e-15)
    values, _, logs = apply(
        np.append(10 ** rng.uniform(-323, 280, 8000), 1 + rng.normal(size=8000) / 1e3)
    )
    assert_allclose(logs, np.log(values), rtol=1e-15)


def test_the_edges():
    _, exps, logs = apply([0.0, 1.0, -np.inf, np.nan, -745.0])
    assert_array_equal(exps[0, [0, 2, 3, 4]], [1, 0, 0, 0])
    assert_array_equal(logs[0, :2], [-np.inf, 0])
