"""Divergences and entropies against their closed forms."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from skhmm.selection import differential_entropy, kl_divergence, kl_permutation_test


def normal_divergence(mean_a, sd_a, mean_b, sd_b):
    return np.log(sd_b / sd_a) + (sd_a**2 + (mean_a - mean_b) ** 2) / (2 * sd_b**2) - 0.5


@pytest.mark.parametrize(
    ("mean", "variance"), [(0.5, 1), (1, 1), (2, 1), (3, 1), (0, 2), (0, 4), (0, 0.25), (1, 2)]
)
def test_divergence_of_normal_samples(mean, variance):
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 1, 50_000), rng.normal(mean, variance**0.5, 50_000)
    forward = normal_divergence(0, 1, mean, variance**0.5)
    reverse = normal_divergence(mean, variance**0.5, 0, 1)
    assert kl_divergence(a, b) == pytest.approx(forward, rel=0.1)
    assert kl_divergence(b, a) == pytest.approx(reverse, rel=0.1)
    X, y = np.r_[a, b][:, None], np.repeat([0, 1], 50_000)
    truths = {"forward": forward, "reverse": reverse, "symmetric": (forward + reverse) / 2}
    for divergence, truth in truths.items():
        (score,), _ = kl_permutation_test(X, y, divergence=divergence, n_permutations=1)
        assert score == pytest.approx(truth, rel=0.1)


def test_divergence_of_samples_of_unequal_size():
    rng = np.random.default_rng(1)
    a, b = rng.normal(0, 1, 5000), rng.normal(1, 1, 60_000)
    assert [kl_divergence(a, b), kl_divergence(b, a)] == pytest.approx([0.5, 0.5], rel=0.1)


def test_divergence_of_strings():
    p, q = [0.6, 0.3, 0.1], [0.2, 0.3, 0.5]
    a, b = (np.repeat(list("abc"), np.rint(10_000 * np.array(r)).astype(int)) for r in (p, q))
    assert kl_divergence(a, b) == pytest.approx(stats.entropy(p, q), rel=1e-3)


def test_divergence_is_zero_for_one_sample_and_finite_for_disjoint_ones():
    a = np.random.default_rng(2).normal(size=500)
    assert kl_divergence(a, a) == pytest.approx(0, abs=1e-14)
    assert 3 < kl_divergence(a, a + 100) < np.log(2 * len(a)) + 1


@pytest.mark.parametrize(
    "distribution",
    [
        stats.norm(),
        stats.norm(1e6, 1e-3),
        stats.norm(0, 50),
        stats.uniform(0, 5),
        stats.expon(),
        stats.cauchy(),
        stats.lognorm(1.5),
    ],
)
def test_entropy(distribution):
    sample = distribution.rvs(20_000, random_state=0)
    assert differential_entropy(sample) == pytest.approx(distribution.entropy(), abs=0.05)


def test_entropy_with_separate_modes_rounding_or_an_outlier():
    sample, truth = np.random.default_rng(3).normal(size=20_000), stats.norm.entropy()
    two_modes = sample + 40 * (np.arange(len(sample)) % 2)
    assert differential_entropy(two_modes) == pytest.approx(truth + np.log(2), abs=0.05)
    assert differential_entropy(sample.round(1)) == pytest.approx(truth, abs=0.05)
    assert differential_entropy(np.r_[sample, 1e12]) == pytest.approx(truth, abs=0.05)
    assert differential_entropy([2.0, 2.0]) == -np.inf


def test_entropy_follows_a_change_of_units_up_to_the_largest_floats():
    sample = np.array([1.7, 1.6, -1.7, 1.5])
    expected = differential_entropy(sample) + np.log(1e308)
    assert differential_entropy(1e308 * sample) == pytest.approx(expected)


@pytest.mark.parametrize("container", [list, tuple, pd.Series, pl.Series, pd.DataFrame])
def test_containers_and_missing_values_change_nothing(container):
    a, b = np.random.default_rng(4).normal(size=(2, 100))
    with_gap = container([*a.tolist(), None])
    assert kl_divergence(with_gap, b) == kl_divergence(a, b)
    assert differential_entropy(with_gap) == differential_entropy(a)


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ([], "empty"),
        ([np.nan, None], "missing"),
        (3.0, "one-dimensional"),
        ("abc", "one-dimensional"),
        (np.ones((5, 2)), "one-dimensional"),
        ([1.0, np.inf], "infinity"),
    ],
)
def test_bad_samples_are_refused(sample, message):
    with pytest.raises(ValueError, match=message):
        kl_divergence([1.0, 2.0], sample)
    with pytest.raises(ValueError, match=message):
        differential_entropy(sample)


def test_text_has_no_differential_entropy():
    with pytest.raises(ValueError, match="scipy.stats.entropy"):
        differential_entropy(["a", "b"])
