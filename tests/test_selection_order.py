"""The selector on channels that differ only in the order of their values."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved import FOLDER
from scipy import signal, stats

from skhmm import KLPermutationSelector, kl_divergence

Y = np.arange(40) % 2


def fit(X, y=Y, **options):
    return KLPermutationSelector(2, n_permutations=999, random_state=0, **options).fit(X, y)


def recordings(lengths=(40, 41), missing=0.0, offsets=0.0):
    """Of 20 channels, the fourth rises or falls, and the eighth is smooth or rough."""
    rng, X = np.random.default_rng(0), []
    for label in Y:
        x = rng.normal(size=(rng.integers(*lengths), 20))
        x[:, 3] += np.linspace(-1, 1, len(x)) * (2 * label - 1)
        if label:
            x[:, 7] = signal.lfilter([0.6], [1, -0.8], rng.normal(size=len(x) + 30))[30:]
        x += offsets * rng.normal(size=20)
        X.append(np.where(rng.random(x.shape) < missing * (1 + label), np.nan, x))
    return X


@pytest.mark.parametrize(
    "design", [{}, {"lengths": (20, 90)}, {"lengths": (40, 90), "missing": 0.15}, {"offsets": 1}]
)
def test_direction_and_smoothness_are_found(design):
    X = recordings(**design)
    selector = fit(X)
    assert selector.get_support(indices=True).tolist() == [3, 7]
    assert selector.pvalues_[[3, 7]].max() < 0.005 < fit(X, lags=()).pvalues_[[3, 7]].min()


def test_the_order_of_symbols_is_found():
    rng = np.random.default_rng(1)
    codes = rng.integers(3, size=(40, 30, 5))
    codes[..., 1] = (
        np.cumsum(rng.random((40, 30)) < 0.6, axis=1) * (1 + Y[:, None]) + codes[:, :1, 0]
    )
    selector = fit(np.array(list("abc"))[codes % 3])
    assert selector.pvalues_[1] == 0.001 and selector.ranking_[1] == 1
    assert selector.discrete_features_.tolist() == [True] * 5


def test_a_score_is_the_sum_over_values_and_changes():
    X = [x[:, [7]] for x in recordings((5, 30), missing=0.1)]
    values = np.concatenate(X)[:, 0]
    ranks = stats.rankdata(values, nan_policy="omit")
    scores = stats.norm.ppf((ranks - 0.5) / np.nanmax(ranks))
    pieces = np.split(scores, np.cumsum([len(x) for x in X])[:-1])
    expected = 0.0
    for part in (lambda x: x, np.diff, lambda x: x[6:] - x[:-6]):
        expected += kl_divergence(*(np.concatenate(list(map(part, pieces[c::2]))) for c in (0, 1)))
    selector = KLPermutationSelector(1, n_permutations=9, divergence="forward", lags=[6, 1, 99])
    assert_allclose(selector.fit(X, Y).scores_, expected, rtol=1e-3)


@pytest.mark.parametrize(("lengths", "missing"), [((12, 13), 0), ((1, 25), 0), ((5, 25), 0.3)])
def test_pvalues_are_uniform_on_smooth_noise(lengths, missing):
    rng = np.random.default_rng(2)
    X = [rng.normal(size=(n, 400)).cumsum(axis=0) for n in rng.integers(*lengths, size=40)]
    X = [np.where(rng.random(x.shape) < missing, np.nan, x - x.mean(axis=0)) for x in X]
    assert stats.kstest(fit(X).pvalues_, "uniform").pvalue > 0.01


def test_tables_have_no_order():
    X = np.random.default_rng(3).normal(size=(40, 3)).cumsum(axis=0)
    assert_array_equal(fit(X, lags=[1]).zscores_, fit(X, lags=()).zscores_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_format_1_selector_refits_as_it_did():
    selector = joblib.load(FOLDER / "version_1" / "selector.joblib")
    X, _ = joblib.load(FOLDER / "version_1" / "selector.answers")
    before = selector.scores_
    assert_allclose(selector.fit(X, np.arange(8) % 2).scores_, before)
