"""The plots that check a fit draw the right numbers: densities, residuals, stays and moves."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from skhmm import GaussianHMMEstimator, HMMEstimator, MarkovChain, MultinomialHMMEstimator, plot
from skhmm import emissions as families

matplotlib.use("Agg")

CHAIN = {"startprob": [0.5, 0.5], "transmat": [[0.9, 0.1], [0.3, 0.7]]}
NORMAL = GaussianHMMEstimator.from_parameters(**CHAIN, means=[0, 20], covariances=[1, 4])
SERIES = NORMAL.sample(1, 2000, random_state=0)[0].reshape(-1, 1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_densities_are_scaled_by_their_states_shares():
    X = np.vstack([SERIES, [[np.nan], [500]]])
    ax = plot.plot_densities(NORMAL, X, labels=["_low", r"$\high{$"])
    ax.figure.canvas.draw()
    (x, low), (_, high), (_, total) = (line.get_data() for line in ax.lines)
    share = np.sum(X < 10) / 2001
    assert_allclose(low, share * stats.norm.pdf(x), atol=1e-3)
    assert_allclose(high, (1 - share) * stats.norm.pdf(x, 20, 2), atol=1e-3)
    assert_allclose(total, low + high)
    heights, edges, _ = ax.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(2000 / 2001)
    assert legend(ax) == ["data", "_low", r"$\high{$", "all states"]
    assert ax.get_xlabel() == "Value (not shown: 1 far)"


@pytest.fixture(scope="module")
def mixed():
    """One state, so that each column's fitted distribution must follow its histogram."""
    rng, n = np.random.default_rng(0), 6000
    dose, totals = rng.normal(size=n), rng.integers(5, 30, n)
    hits = rng.binomial(totals, 0.3)
    columns = {
        "id": (None, np.arange(n)),
        "dose": (families.StudentT(), dose),
        "rain": (families.ZeroInflated(families.Gamma()), rng.gamma(3, size=n) * (dose > 0)),
        "change": (families.ZeroInflated(families.Gaussian()), rng.normal(size=n) * (dose > 0)),
        "visits": (families.ZeroInflated(families.Poisson()), rng.poisson(4, n) * (dose > 0)),
        "reads": (families.NegativeBinomial(), rng.negative_binomial(5, 0.01, n)),
        "angle": (families.VonMises(), rng.vonmises(3, 2, n) % (2 * np.pi)),
        "passed": (families.Bernoulli(), rng.random(n) < 0.3),
        "rounded": (families.Gaussian(), rng.normal(0, 1.7, n).round(1)),
        "effect": (families.Gaussian(covariates=["dose"]), rng.normal(3 * dose)),
        "bites": (families.Poisson(covariates=["dose"]), rng.poisson(np.exp(1 + dose / 2))),
        "word": (families.Categorical(), rng.choice(["no", "yes", "$"], n, p=[0.6, 0.3, 0.1])),
        "reply": (families.Categorical(lags=1), rng.choice(["a", "b"], n, p=[0.8, 0.2])),
        "hits": (None, hits),
        "misses": (None, totals - hits),
    }
    parts = {name: family for name, (family, _) in columns.items() if family}
    X = pd.DataFrame({name: values for name, (_, values) in columns.items()})
    return HMMEstimator(1, emissions=parts | {("hits", "misses"): families.Multinomial()}).fit(X), X


@pytest.mark.parametrize("position", range(1, 15))
def test_each_familys_density_follows_its_data(mixed, position):
    model, X = mixed
    ax = plot.plot_densities(model, X, position if position % 2 else X.columns[position])
    assert ax.get_xlabel().startswith(X.columns[position])
    x, total = ax.lines[-1].get_data()
    if ax.containers:
        heights, expected = ax.containers[0].datavalues, total
    else:
        heights, edges, _ = ax.patches[0].get_data()
        expected = np.interp((edges[1:] + edges[:-1]) / 2, x, total)
    assert_allclose(heights, expected, atol=0.15 * heights.max())
    assert heights.sum() == pytest.approx(expected.sum(), rel=0.02)
    assert total.max() < 1.15 * heights.max()


def test_residuals_are_the_models_own(mixed):
    model, X = mixed
    expected = model.residuals(X[:500], random_state=0)["visits"].to_numpy()
    ax = plot.plot_residuals(model, X[:500], "visits", kind="steps", random_state=0)
    assert_allclose(ax.lines[0].get_ydata(), expected)
    ax = plot.plot_residuals(model, X[:500], "visits", random_state=0)
    normal = stats.norm.ppf(np.linspace(0.001, 0.999, 500))
    assert_allclose(ax.lines[0].get_data(), [normal, np.sort(expected)])
    many = plot.plot_residuals(model, X, "dose").lines[0].get_ydata()
    assert len(many) <= 2000 and many[-1] == model.residuals(X)["dose"].max()


def test_autocorrelation_stays_within_sequences():
    model = GaussianHMMEstimator.from_parameters(
        startprob=[1], transmat=[[1]], means=[0], covariances=[1]
    )
    X = [np.array([1.0, -1.0, 1.0]), np.array([-1.0, 1.0, -1.0])] * 10
    ax = plot.plot_residuals(model, X, kind="autocorrelation")
    assert_allclose(ax.containers[0].datavalues, [-1, 1])
    assert_allclose(ax.lines[1].get_ydata(), 1.96 / np.sqrt([40, 20]))


def test_stays_are_geometric_beside_the_finished_ones():
    model = MultinomialHMMEstimator.from_parameters(**CHAIN, emissionprob=np.eye(2), symbols="ab")
    ax = plot.plot_durations(model, ["aaabaaaaaaa", "", "abbaaab"])
    for line, leaving in zip(ax.lines, (0.1, 0.3), strict=True):
        steps, chances = line.get_data()
        assert_allclose(chances, stats.geom.pmf(steps, leaving))
        assert steps[-1] == stats.geom.ppf(0.99, leaving)
    assert_allclose(ax.patches[0].get_data()[0], [1 / 3, 0, 2 / 3])
    assert_allclose(ax.patches[1].get_data()[0], [0.5, 0.5])


def test_stays_of_a_duration_model():
    model = GaussianHMMEstimator.from_parameters(
        startprob=[1, 0],
        transmat=[[0, 1], [1, 0]],
        duration_proba=[[0, 0.2, 0.8], [0.5, 0.5, 0]],
        means=[0, 20],
        covariances=[1, 1],
    )
    ax = plot.plot_durations(model, model.sample(1, 2000, random_state=0)[0], state=0)
    assert_allclose(ax.lines[0].get_data(), [[1, 2, 3], [0, 0.2, 0.8]])
    assert_allclose(ax.patches[0].get_data()[0], [0, 0.2, 0.8], atol=0.05)
    assert legend(ax) == ["0"]


def test_long_stays_beside_short_ones_get_a_logarithmic_axis():
    model = GaussianHMMEstimator.from_parameters(
        startprob=[1, 0], transmat=[[0.2, 0.8], [0.002, 0.998]], means=[0, 9], covariances=[1, 1]
    )
    ax = plot.plot_durations(model)
    low, high = ax.get_ylim()
    assert ax.get_yscale() == "log" and low < stats.geom.pmf(1000, 0.002) and high > 0.8
    assert plot.plot_durations(model, state=1).get_yscale() == "linear"


def test_transition_curves_are_logistic():
    model = HMMEstimator.from_parameters(
        **CHAIN,
        transition_covariates=["wind", "heat"],
        transition_coef=[[[0, 0], [9, 1.5]], [[9, -1], [0, 0]]],
        means=[0, 1],
        covariances=[1, 1],
    )
    ax = plot.plot_transition_curves(model, "heat", [5, np.nan, -3, 0], labels=["rest", "run"])
    (x, leaving), (_, returning) = (line.get_data() for line in ax.lines)
    assert (x[0], x[-1]) == (-3, 5) and legend(ax) == ["rest → run", "run → rest"]
    assert_allclose(leaving, expit(np.log(1 / 9) + 1.5 * x))
    assert_allclose(returning, expit(np.log(3 / 7) - x))


def test_transition_curves_of_a_fit_with_a_category():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"y": SERIES[:300, 0], "day": rng.choice(["mon", "sat", "sun"], 300)})
    X["heat"] = rng.normal(20, 5, 300)
    model = HMMEstimator(2, transition_covariates=["day", "heat"], n_init=1, random_state=0).fit(X)
    ax = plot.plot_transition_curves(model, state=1)
    at = {"day": ["mon", "sat", "sun"], "heat": X["heat"].mean()}
    drawn = np.transpose([line.get_ydata() for line in ax.lines])
    assert_allclose(drawn, model.transition_matrix(covariates=at)[:, 1], rtol=1e-3)
    x = plot.plot_transition_curves(model, "heat").lines[0].get_xdata()
    assert_allclose(
        x[[0, -1]], X["heat"].mean() + 2 * X["heat"].std() * np.array([-1, 1]), rtol=0.01
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.plot_densities(NORMAL, SERIES, "price"), r"the model emits, \[0\]"),
        (lambda: plot.plot_densities(NORMAL, SERIES * np.nan), "no value in that column"),
        (lambda: plot.plot_densities(NORMAL, SERIES[:1]), "no histogram"),
        (lambda: plot.plot_densities(MarkovChain().fit(["ab"]), ["ab"]), "must be an HMM"),
        (lambda: plot.plot_residuals(NORMAL, SERIES, kind="qq"), "kind must be"),
        (lambda: plot.plot_residuals(GaussianHMMEstimator(), SERIES), "not fitted"),
        (lambda: plot.plot_durations(NORMAL, state=2), "state must be"),
        (lambda: plot.plot_transition_curves(NORMAL), "no transition_covariates"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
