"""Each emission family against scipy.stats, planted models, awkward data and published fits."""

import warnings
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from own_families import Correlated, Logistic
from scipy import optimize, stats
from scipy.special import logsumexp

from skhmm import HMMEstimator, group_sequences
from skhmm.emissions import (
    Bernoulli,
    Beta,
    Categorical,
    Gamma,
    Gaussian,
    GaussianMixture,
    LogNormal,
    Multinomial,
    NegativeBinomial,
    Poisson,
    ScipyFamily,
    StudentT,
    VonMises,
    ZeroInflated,
)

pytestmark = pytest.mark.filterwarnings("error")

START, MOVES = np.array([0.3, 0.7]), np.array([[0.95, 0.05], [0.1, 0.9]])


class WithZeros(NamedTuple):
    """A frozen SciPy distribution with extra zeros."""

    chance: np.ndarray
    rest: object

    def logpdf(self, x):
        own = np.log1p(-self.chance) + log_density(self.rest, x)
        at_zero = np.logaddexp(np.log(self.chance), own if hasattr(self.rest, "pmf") else -np.inf)
        return np.where(x == 0, at_zero, own)

    def rvs(self, size, random_state):
        return self.rest.rvs(size, random_state) * (random_state.random(size) > self.chance)

    def stats(self):
        mean, variance = self.rest.stats()
        share = 1 - self.chance
        return share * mean, share * (variance + mean**2) - (share * mean) ** 2


class Case(NamedTuple):
    family: object
    scipy: object
    """Takes the parameters, in order, and gives the same distribution."""
    planted: dict
    extreme: list
    """The parameters of two far-fetched states."""


def gamma(mean, shape):
    return stats.gamma(shape, scale=mean / shape)


def nbinom(mean, shape):
    return stats.nbinom(shape, shape / (shape + mean))


CASES = {
    "bernoulli": Case(Bernoulli(), stats.bernoulli, {"probabilities": [0.1, 0.8]}, [[1e-9, 0.999]]),
    "beta": Case(Beta(), stats.beta, {"alphas": [2, 9], "betas": [6, 3]}, [[0.2, 1e4], [0.5, 3e4]]),
    "gamma": Case(Gamma(), gamma, {"means": [1, 6], "shapes": [2, 5]}, [[1e-6, 1e9], [0.05, 1e4]]),
    "gaussian": Case(
        Gaussian(),
        lambda mean, variance: stats.norm(mean, np.sqrt(variance)),
        {"means": [-1, 3], "covariances": [1, 2]},
        [[-1e9, 1e-6], [1, 1e-14]],
    ),
    "log-normal": Case(
        LogNormal(),
        lambda mean, variance: stats.lognorm(np.sqrt(variance), scale=np.exp(mean)),
        {"log_means": [-1, 1.5], "log_variances": [0.5, 0.3]},
        [[-30, 20], [25, 1e-4]],
    ),
    "negative-binomial": Case(
        NegativeBinomial(), nbinom, {"means": [2, 20], "shapes": [2, 6]}, [[1e-3, 1e6], [0.01, 1e5]]
    ),
    "poisson": Case(Poisson(), stats.poisson, {"rates": [1, 7]}, [[1e-6, 1e7]]),
    "student": Case(
        StudentT(),
        lambda mean, scale, dof: stats.t(dof, mean, scale),
        {"means": [-2, 4], "scales": [1, 1.5], "dofs": [3, 4]},
        [[1e8, 0], [1e-3, 1e5], [2.5, 1e6]],
    ),
    "von-mises": Case(
        VonMises(),
        lambda mean, concentration: stats.vonmises(concentration, mean),
        {"means": [-3, 1], "concentrations": [2, 6]},
        [[3.14, 0], [1e-6, 1e5]],
    ),
    "weibull": Case(
        ScipyFamily(stats.weibull_min, fixed={"loc": 0}),
        lambda c, scale: stats.weibull_min(c, scale=scale),
        {"c": [1.5, 3], "scale": [1, 5]},
        [[0.3, 5], [1e-4, 1e4]],
    ),
    "zero-gamma": Case(
        ZeroInflated(Gamma()),
        lambda chance, *rest: WithZeros(chance, gamma(*rest)),
        {"zero__probabilities": [0.6, 0.2], "family__means": [1, 8], "family__shapes": [2, 4]},
        [[1e-9, 0.9], [1e-6, 1e9], [0.05, 1e4]],
    ),
    "zero-counts": Case(
        ZeroInflated(NegativeBinomial()),
        lambda chance, *rest: WithZeros(chance, nbinom(*rest)),
        {"zero__probabilities": [0.5, 0.2], "family__means": [4, 30], "family__shapes": [4, 6]},
        [[1e-9, 0.9], [1e-3, 1e6], [0.01, 1e5]],
    ),
    "own": Case(
        Logistic(rate=2.5),  # it overshoots, so its steps must be halved
        stats.logistic,
        {"locations": [-2, 4], "scales": [0.5, 1]},
        [[1e8, 0], [1e-3, 1e5]],
    ),
}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def log_density(distribution, x):
    with np.errstate(all="ignore"):
        return distribution.logpmf(x) if hasattr(distribution, "pmf") else distribution.logpdf(x)


def known(family, **values):
    return HMMEstimator.from_parameters(startprob=START, transmat=MOVES, emissions=family, **values)


def planted(case, n_steps, seed=0):
    """One column, drawn by SciPy in stretches of 25 steps; and the states."""
    states, rng = np.arange(n_steps) // 25 % 2, np.random.default_rng(seed)
    values = np.array(list(case.planted.values()), float)[:, states]
    return 1.0 * case.scipy(*values).rvs(size=n_steps, random_state=rng)[:, np.newaxis], states


def fit(family, X, n_states=2, **options):
    return HMMEstimator(n_states, emissions=family, random_state=0, **options).fit(X)


def fit_quietly(family, X, n_states=2, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        model = fit(family, X, n_states, **{"n_init": 1, "max_iter": 30} | options)
    assert np.diff(model.history_).min(initial=0) > -1e-5
    return model


def parameter(family, name):
    for part in name.split("__"):
        family = getattr(family, part + "_")
    return family


def accuracy(model, X, states):
    share = np.mean(model.predict(X) == states)
    return max(share, 1 - share)


def check_against_paths(model, X, emitted):
    """Compare with a sum over every path, given each step's log density in each state."""
    paths = np.array(list(product((0, 1), repeat=len(X))))
    joint = np.log(START[paths[:, 0]]) + np.log(MOVES[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
    joint += emitted[np.arange(len(X)), paths].sum(axis=1)
    total = logsumexp(joint)
    assert_allclose(model.log_likelihood(X), total, rtol=1e-8, atol=1e-6)
    assert_allclose(model.predict_proba(X)[:, 1], np.exp(joint - total) @ paths, atol=1e-5)
    assert_allclose(model.decode(X)[0], joint.max(), rtol=1e-8, atol=1e-6)


@each_case
@pytest.mark.parametrize("is_extreme", [False, True])
def test_likelihoods_are_scipys_summed_over_paths(case, is_extreme):
    rng = np.random.default_rng(0)
    column = np.array(case.extreme if is_extreme else list(case.planted.values()), float)
    values = np.stack([column, column[:, ::-1], column], axis=-1)
    truth = case.scipy(*values)
    X = 1.0 * truth.rvs(size=(4, 2, 3), random_state=rng).reshape(8, 3)
    X[2] = X[4, 0] = X[5, 1:] = np.nan
    model = known(case.family, **dict(zip(case.planted, values, strict=True)))
    terms = np.where(np.isnan(X[:, np.newaxis]), 0, log_density(truth, X[:, np.newaxis]))
    check_against_paths(model, X, terms.sum(axis=2))


def test_joint_families_are_scipys_and_skip_incomplete_steps():
    rows = [[0.2, 0.8, 0.0], [0.5, 0.1, 0.4]]
    X = np.array([[1, 2, 0], [0, 0, 0], [900, 3000, 0], [1, np.nan, 2], [4, 0, 1.0]])
    emitted = np.array(
        [[stats.multinomial.logpmf(x, x.sum(), p) for p in rows] for x in X[[0, 2, 4]]]
    )
    emitted = np.insert(emitted, [1, 2], 0, axis=0)
    check_against_paths(known(Multinomial(), probabilities=rows), X, emitted)

    means, covariances = [[0, 1, 2], [1, 0, 0]], [np.eye(3) + 2, 9 * np.eye(3) - 1]
    normals = map(stats.multivariate_normal, means, covariances)
    emitted = np.nan_to_num(np.column_stack([normal.logpdf(X) for normal in normals]))
    check_against_paths(known(Correlated(), means=means, covariances=covariances), X, emitted)
    with pytest.raises(ValueError, match="every step is missing"):
        fit(Correlated(), X * [1, 1, np.nan])


@each_case
def test_one_state_is_the_maximum_likelihood_fit(case):
    X = planted(case, 600)[0][np.arange(600) // 25 % 2 == 1]
    model = fit(case.family, X, 1, tol=1e-9)
    found = np.array([parameter(model.emissions_, name).item() for name in case.planted])

    def loss(values):
        return np.nan_to_num(-log_density(case.scipy(*values), X).sum(), nan=np.inf)

    assert_allclose(model.log_likelihood(X), -loss(found))
    best = optimize.minimize(loss, found, method="Nelder-Mead", options={"maxfev": 50})
    assert loss(found) < best.fun + 1e-3


@pytest.mark.parametrize(
    ("family", "source", "free"),
    [
        (StudentT(), stats.t(40), lambda x, dof: stats.t(dof, *stats.t.fit(x, fdf=dof)[1:])),
        (NegativeBinomial(), nbinom(3, 60), lambda x, shape: nbinom(x.mean(), shape)),
        (NegativeBinomial(), stats.binom(10, 0.5), lambda x, shape: nbinom(x.mean(), shape)),
    ],
)
def test_large_shapes_are_reached_in_few_passes(family, source, free):
    x = source.rvs(3000, random_state=1)
    model = fit(family, x[:, np.newaxis], 1)
    best = max(log_density(free(x, shape), x).sum() for shape in (20, 40, 80, 160, 1000))
    assert model.log_likelihood(x[:, np.newaxis]) > best - 0.02
    assert model.n_iter_ < 30


@pytest.mark.parametrize(
    ("distribution", "values"),
    [
        (stats.expon, (2, 3)),
        (stats.uniform, (2, 3)),
        (stats.weibull_min, (2, 2, 3)),
        (stats.genextreme, (0.2, 2, 3)),
        (stats.genpareto, (0.2, 2, 3)),
        (stats.pareto, (3, 0, 2)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_support_that_moves_is_fitted(distribution, values):
    X = distribution(*values).rvs((500, 1), random_state=0)
    model = fit(ScipyFamily(distribution), X, 1, keep_outliers=True)
    assert model.log_likelihood(X) > distribution(*values).logpdf(X).sum()


def test_scipy_shapes_can_change_sign_and_be_discrete():
    states = np.arange(600) // 50 % 2
    X = stats.genextreme(0.3 - 0.6 * states, 4 * states).rvs(random_state=0)[:, np.newaxis]
    model = fit(ScipyFamily(stats.genextreme), X, n_init=1, keep_outliers=True)
    assert_allclose(model.emissions_.c_.ravel(), [0.3, -0.3], atol=0.12)
    X = stats.binom(10, 0.2 + 0.5 * states).rvs(random_state=0)[:, np.newaxis]
    model = fit(ScipyFamily(stats.binom, fixed={"n": 10}), X, n_init=1)
    assert_allclose(model.emissions_.p_.ravel(), [0.2, 0.7], atol=0.03)


@each_case
def test_default_starts_recover_a_planted_model(case):
    X, states = planted(case, 2000)
    model = fit(case.family, X)
    assert accuracy(model, X, states) > 0.93
    order = np.s_[:: 1 if np.mean(model.predict(X) == states) > 0.5 else -1]
    for name, values in case.planted.items():
        assert_allclose(parameter(model.emissions_, name)[order, 0], values, rtol=0.35)


def test_joint_families_recover_planted_models():
    rng, states = np.random.default_rng(0), np.arange(1000) // 25 % 2
    rows = np.array([[0.2, 0.7, 0.1], [0.5, 0.1, 0.4]])
    model = fit(Multinomial(), rng.multinomial(rng.integers(9, size=1000), rows[states]))
    assert_allclose(model.emissions_.probabilities_, rows, atol=0.03)
    X = rng.normal(size=(1000, 2))
    X[:, 1] = 0.6 * X[:, 1] + (1.6 * states - 0.8) * X[:, 0]  # only the correlation differs
    model = fit(Correlated(), X)
    assert_allclose(np.sort(model.emissions_.covariances_[:, 0, 1]), [-0.8, 0.8], atol=0.12)
    assert model.n_parameters_ == 1 + 2 + 2 * (2 + 3)


@each_case
def test_the_objective_never_falls(case):
    X = np.hstack([planted(case, 150, seed)[0] for seed in (1, 2)])
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    for algorithm in ("baum-welch", "viterbi"):
        fit_quietly(case.family, X, 3, algorithm=algorithm)
    for name, values in case.planted.items():
        held = 0.7 * np.column_stack([values, values[::-1]])
        model = fit_quietly(case.family, X, emissions_init={name: held}, fixed=[name])
        assert (parameter(model.emissions_, name) == held).all()


@each_case
def test_samples_and_forecasts_have_scipys_moments(case):
    model = known(case.family, **case.planted)
    truth = case.scipy(*np.array(list(case.planted.values()), float))
    (X,), (states,) = model.sample(1, 4000, random_state=0)
    theirs = truth.rvs(size=(2000, 2), random_state=np.random.default_rng(1))
    for state in (0, 1):
        assert stats.ks_2samp(X[states == state, 0], theirs[:, state], method="asymp").pvalue > 1e-3
    forecast = model.forecast(X[:9], horizon=3)
    shares = model.filter_proba(X[:9])[-1] @ np.linalg.matrix_power(MOVES, 3)
    if isinstance(case.family, VonMises):
        resultant = shares @ np.exp(1j * theirs).mean(axis=0)
        expected, tolerance = (np.angle(resultant), 1 - abs(resultant)), 0.05
    else:
        means, variances = truth.stats()
        expected = shares @ means, shares @ (variances + means**2) - (shares @ means) ** 2
        tolerance = 0.05 if isinstance(case.family, Logistic) else 1e-9
    assert_allclose([forecast.mean[2, 0], forecast.variance[2, 0]], expected, rtol=tolerance)


@pytest.mark.parametrize(
    ("family", "wrong"),
    [
        (Bernoulli(), [2, 0.5]),
        (Beta(), [0, 1]),
        (Gamma(), [0, -1]),
        (LogNormal(), [0]),
        (Multinomial(), [-1, 0.5]),
        (NegativeBinomial(), [-1, 1000000.5]),
        (Poisson(), [-1, 0.5]),
        (VonMises(), [180]),
        (ZeroInflated(Gamma()), [-1]),
        (ZeroInflated(Poisson()), [0.5]),
        (ScipyFamily(stats.weibull_min, fixed={"loc": 0}), [0, -1]),
        (ScipyFamily(stats.binom, fixed={"n": 3}), [4, 0.5]),
    ],
)
def test_values_outside_the_support_are_refused_by_column_and_row(family, wrong):
    good = pd.DataFrame(0.5 if isinstance(family, Beta) else 1.0, range(30), ["a", "b"])
    model = fit_quietly(family, good, 1, max_iter=1)
    for value in wrong:
        bad = good.copy()
        bad.loc[7, "b"] = value
        with pytest.raises(ValueError, match=f"column 'b' has {value} in row 7 of sequence 1"):
            fit(family, [good, bad])
        with pytest.raises(ValueError, match=rf"column 'b' has {value} in row 7\."):
            model.predict(bad)


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (ScipyFamily(stats.norm(0, 1)), "without arguments"),
        (ScipyFamily(stats.norm, fixed={"mean": 0}), "some of .'loc', 'scale'"),
        (ScipyFamily(stats.norm, fixed={"loc": 0, "scale": 1}), "every parameter"),
        (ScipyFamily(stats.binom), "n is a whole number"),
        (ZeroInflated(Categorical()), "one of numbers"),
    ],
)
def test_wrong_settings_are_explained(family, message):
    with pytest.raises(ValueError, match=message):
        fit(family, np.ones((9, 1)))


@each_case
def test_awkward_data_collapses_no_state(case):
    X, states = planted(case, 300)
    rng, is_share = np.random.default_rng(1), isinstance(case.family, Beta)
    rounded = X.round(1).clip(0.1, 0.9) if is_share else np.ceil(X)
    # A density that is sharper than the grid would give its values a probability above 1.
    score = fit_quietly(case.family, rounded, 4).score(rounded)
    assert score + np.log(0.1 if is_share else 1) < -0.3

    repeated = np.where(rng.random(X.shape) < 0.2, np.sort(X, axis=0)[150], X)
    if not (X % 1 == 0).all():  # only a density gains without bound from a repeated value
        assert accuracy(fit_quietly(case.family, repeated, n_init=2), repeated, states) > 0.85

    others = [X.max(), np.nan] + [0] * bool(np.isfinite(log_density_of_zero(case)))
    padded = np.hstack([X, np.full((300, len(others)), others)])
    assert accuracy(fit_quietly(case.family, padded, n_init=2), padded, states) > 0.85

    for few, n_states in ((X[:1], 2), (X[:3], 2), (X[:60], 6)):
        model = fit_quietly(case.family, few, n_states)
        assert -10 < model.score(few) < 8
        assert np.isfinite(model.sample(1, 50)[0]).all()


def log_density_of_zero(case):
    return log_density(case.scipy(*np.array(list(case.planted.values()), float)[:, 0]), 0.0)


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"bernoulli", "beta", "von-mises"}))
def test_one_wild_reading_takes_no_state(name):
    X, states = planted(CASES[name], 300)
    wild = np.where(np.arange(300)[:, np.newaxis] == 40, 1e12, X)
    with pytest.warns(UserWarning, match="row 40"):
        model = fit(CASES[name].family, wild, max_iter=100)
    assert accuracy(model, X, states) > 0.9


@pytest.mark.parametrize("family", [Gamma(), LogNormal(), StudentT(), Correlated()], ids=repr)
@pytest.mark.parametrize("value", [3.0, 1e9])
def test_a_constant_column_rests_on_the_floor(family, value):
    X = np.full((50, 1), value if not isinstance(family, Correlated) else value**0.5)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = fit(family, X, 1)
    assert_allclose(model.forecast(X).mean, X[:1], rtol=1e-3)
    assert -15 < model.score(X) < 4


@pytest.mark.parametrize("family", [StudentT(), GaussianMixture(), Logistic()], ids=repr)
def test_returns_of_a_price_in_cents_show_their_regimes(family):
    states = np.arange(1500) // 150 % 2
    moves = np.random.default_rng(0).normal(0, 0.002 + 0.004 * states)
    X = np.diff(np.log((5 * np.exp(moves.cumsum())).round(2)))[:, np.newaxis]
    assert np.mean(X == 0) > 0.2
    assert accuracy(fit_quietly(family, X, n_init="auto", max_iter=1000), X, states[1:]) > 0.95


@pytest.mark.parametrize(
    ("name", "by", "emissions", "published"),
    [
        ("speed", "series", {"rt": Gaussian()}, -84.34171),
        ("speed", "series", {"rt": Gaussian(), "corr": Categorical()}, -296.10778),
        ("haggis_simulated", "ID", {"step": Gamma(), "angle": VonMises()}, -3462.487),
    ],
)
def test_default_starts_reach_published_fits(data_folder, name, by, emissions, published):
    """The figures are those of depmixS4 1.5.1 and moveHMM 1.12."""
    X = group_sequences(pd.read_csv(data_folder / "series" / f"{name}.csv"), by)
    for seed in range(10):
        model = HMMEstimator(2, emissions=emissions, random_state=seed).fit(X)
        assert abs(model.log_likelihood(X) - published) < 0.1


def test_sampled_rain_is_never_negative_and_as_often_dry(data_folder):
    weather = pd.read_csv(data_folder / "series" / "seattle_weather.csv")
    model = fit({"precipitation": ZeroInflated(Gamma())}, weather)
    rain = model.sample(1, 50_000)[0][0]["precipitation"]
    assert rain.min() == 0
    assert abs((rain == 0).mean() - (weather["precipitation"] == 0).mean()) < 0.02
    assert_allclose(rain.mean(), weather["precipitation"].mean(), rtol=0.06)
