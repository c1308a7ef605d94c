"""The permutation test where length or missingness depends on the class."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import signal, stats

from skhmm.selection import KLPermutationSelector, kl_permutation_test

# For each class: how many sequences, their range of lengths, the share missing, and in what runs.
DESIGNS = {
    "a rare short class": [(10, (20, 21), 0, 1), (50, (60, 61), 0, 1)],
    "a rare long class": [(10, (60, 90), 0, 1), (50, (5, 15), 0, 1)],
    "short against long": [(30, (20, 21), 0, 1), (30, (60, 61), 0, 1)],
    "single steps": [(10, (50, 51), 0, 1), (40, (1, 2), 0, 1)],
    "a rare gappy class": [(10, (60, 61), 0.85, 1), (40, (60, 61), 0, 1)],
    "a rare complete class": [(10, (60, 61), 0, 1), (40, (60, 61), 0.85, 1)],
    "bursts against scatter": [(10, (80, 81), 0.7, 10), (40, (80, 81), 0.7, 1)],
    "short against gappy": [(10, (15, 16), 0, 1), (40, (75, 76), 0.8, 1)],
    "three classes": [(8, (0, 9), 0, 1), (20, (20, 40), 0.5, 1), (25, (50, 80), 0.2, 5)],
}
NOISES = {
    "independent": lambda white: white,
    "autocorrelated": lambda white: signal.lfilter([0.19**0.5], [1, -0.9], white, axis=0),
    "offsets": lambda white: (white + white[0]) / 2**0.5,
    "rare events": lambda white: (white > 2).astype(float),
}
BURN_IN = 40


def simulate(design, noise, n_channels):
    rng = np.random.default_rng(0)
    X, y = [], []
    for label, (size, lengths, missing, run) in enumerate(DESIGNS[design]):
        for length in rng.integers(*lengths, size):
            steps = NOISES[noise](rng.normal(size=(BURN_IN + length, n_channels)))[BURN_IN:]
            steps[rng.random(steps.shape)[np.arange(length) // run] < missing] = np.nan
            X.append(steps)
            y.append(label)
    return X, np.array(y)


def select(X, y):
    return KLPermutationSelector(fdr=0.05, n_permutations=999, random_state=0).fit(X, y).support_


def assert_valid(pvalues):
    for level in (0.002, 0.01, 0.05, 0.2):
        assert np.sum(pvalues <= level) <= stats.binom.ppf(0.9999, len(pvalues), level)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("design", DESIGNS)
def test_noise_gives_no_discoveries(design, noise):
    X, y = simulate(design, noise, 200)
    selector = KLPermutationSelector(fdr=0.05, n_permutations=499, random_state=0).fit(X, y)
    assert_valid(selector.pvalues_)
    assert selector.support_.sum() <= 1


@pytest.mark.parametrize("noise", ["independent", "autocorrelated", "offsets"])
@pytest.mark.parametrize("design", DESIGNS)
def test_a_shift_is_still_found(design, noise):
    X, y = simulate(design, noise, 30)
    for steps, label in zip(X, y, strict=True):
        steps[:, :5] += 2.5 * (label == 0)
    support = select(X, y)
    assert support[:5].all()
    assert support[5:].sum() <= 2


def test_a_difference_late_in_the_long_sequences_is_found():
    X, y = simulate("short against long", "independent", 30)
    for steps in X:
        steps[30:, :5] += 3
    assert select(X, y)[:5].all()


@pytest.mark.parametrize("missing", [(0, 0.9), (0.9, 0), (0.2, 0.9, 0.5), (0, 1, 0.8)])
@pytest.mark.parametrize("is_discrete", [False, True])
def test_tables_whose_gaps_depend_on_the_class(missing, is_discrete):
    rng = np.random.default_rng(1)
    y = rng.permutation(np.minimum(np.arange(400) // 100, len(missing) - 1))
    X = rng.normal(size=(400, 400))
    X[y == 0, :5] += 2.5
    X = X.round().clip(-1, 2) if is_discrete else X
    X[rng.random(X.shape) < np.take(missing, y)[:, None]] = np.nan
    _, pvalues = kl_permutation_test(X[:, 5:], y, n_permutations=999, random_state=0)
    assert_valid(pvalues)
    assert 0.45 < pvalues.mean() < 0.58
    support = select(X, y)
    assert support[:5].all()
    assert support[5:].sum() <= 2


def test_channel_order_and_n_jobs_change_nothing():
    X, y = simulate("three classes", "autocorrelated", 6)
    _, expected = kl_permutation_test(X, y, n_permutations=999, random_state=0)
    mirrored = [steps[:, ::-1] for steps in X]
    _, found = kl_permutation_test(mirrored, y, n_permutations=999, random_state=0, n_jobs=2)
    assert_array_equal(found[::-1], expected)


@pytest.mark.parametrize("value", [np.nan, 3.0, "word"])
def test_length_alone_is_no_evidence(value):
    y = np.arange(30) % 3
    X = [np.full((length, 2), value) for length in 9 * y]
    assert_array_equal(kl_permutation_test(X, y, n_permutations=99, random_state=0)[1], 1)
