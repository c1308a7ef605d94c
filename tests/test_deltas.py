import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter1d

from skhmm import Deltas

RAGGED = [np.random.default_rng(n).normal(size=(n, 2)) for n in (30, 1, 0, 2, 17)]


def test_each_sequence_gets_its_own_gaussian_derivatives():
    for x, found in zip(RAGGED, Deltas(scale=2, smooth=True).fit_transform(RAGGED), strict=True):
        expected = [gaussian_filter1d(x, 2, axis=0, order=k, mode="nearest") for k in range(3)]
        assert_allclose(found, np.hstack(expected), atol=2e-3)  # scipy cuts its tails off


@pytest.mark.parametrize("scale", [0, 0.6, 3])
def test_a_parabola_is_exact_and_a_constant_is_flat(scale):
    t = np.arange(40.0)
    found = Deltas(scale=scale).fit_transform(np.c_[t**2, np.full(40, 1e9 + 0.1)])
    assert_array_equal(found[:, 0], t**2)
    assert_allclose(found[12:-12, 2::2], np.c_[2 * t, np.full(40, 2)][12:-12])
    assert not found[:, 3::2].any()


def test_gaps_are_bridged_and_stay_missing():
    x = np.c_[RAGGED[0], np.full(30, np.nan)]
    x[[0, 1, 9, 10, 11, 29], 0] = np.nan
    bridged = pd.DataFrame(x).interpolate(limit_direction="both").to_numpy()
    expected = np.where(np.tile(np.isnan(x), 3), np.nan, Deltas().fit_transform(bridged))
    assert_allclose(Deltas().fit_transform(x), expected, atol=1e-12)
    thinned = Deltas(0, stride=3).fit_transform(x)
    assert np.flatnonzero(np.isnan(thinned[:, 0])).tolist() == [3]


def test_thinning_keeps_the_middle_of_each_run():
    whole = Deltas(scale=3).fit_transform(RAGGED)
    thinned = Deltas(scale=3, stride="auto").fit_transform(RAGGED)
    assert list(map(len, thinned)) == [10, 1, 0, 1, 6]
    assert_array_equal(thinned[4], whole[4][[1, 4, 7, 10, 13, 15]])
    assert Deltas(stride=4).fit_transform(np.ones((3, 10, 2))).shape == (3, 3, 6)


def test_tables_keep_their_names_and_batches_stay_batches():
    table = pd.DataFrame(RAGGED[0], columns=["a", "b"], index=np.arange(30) + 5)
    deltas = Deltas(1).set_output(transform="pandas")
    found = deltas.fit_transform(table)
    assert list(found) == ["a", "b", "a_delta", "b_delta"]
    assert found.index.equals(table.index)
    assert_array_equal(deltas.transform([table, table[:4]])[0], found)
    assert deltas.set_params(stride=2).transform(table).shape == (15, 4)
