"""check_emission passes right families, and says what is wrong with others."""

import numpy as np
import pytest
from own_families import Correlated, Logistic, WithCdf
from scipy import stats

from skhmm import HMMEstimator, emissions
from skhmm.emissions import Emission, Gamma, Poisson, ScipyFamily, ZeroInflated
from skhmm.testing import check_emission

PLAIN = sorted(set(emissions.__all__) - {"Emission", "Regression", "ScipyFamily", "ZeroInflated"})


@pytest.mark.parametrize(
    "family",
    [
        *(getattr(emissions, name)() for name in PLAIN),
        ZeroInflated(Gamma()),
        ZeroInflated(Poisson()),
        ScipyFamily(stats.weibull_min, fixed={"loc": 0}),
        ScipyFamily(stats.nbinom),
        Logistic(),
        Logistic(rate=3.0),
        WithCdf(),
        Correlated(),
    ],
    ids=lambda family: type(family).__name__,
)
def test_right_families_pass(family):
    check_emission(family)


def spoiled(parent, method, spoil):
    """A family whose method returns ``spoil(right result, self, *arguments)``."""

    def wrong(self, *arguments):
        return spoil(getattr(parent, method)(self, *arguments), self, *arguments)

    return type("Spoiled", (parent,), {method: wrong})()


def each(function):
    return lambda sums, *_: {name: function(value) for name, value in sums.items()}


def first_weights(_, self, x, weights):
    return Logistic.statistics(self, x, weights[:, :, :1] + 0 * weights)


def normal_draws(_, self, states, rng):
    """The right mean, from another shape."""
    return rng.normal(self.locations_[states], self.scales_[states] * np.pi / np.sqrt(3) * 1.15)


@pytest.mark.parametrize(
    ("parent", "method", "spoil", "message"),
    [
        (Logistic, "log_prob", lambda r, *_: r.sum(axis=2), r"log_prob .* shape \(5, 3, 2\)"),
        (Logistic, "statistics", each(np.transpose), "states first"),
        (Logistic, "update", each(lambda v: v[:, 0]), "update must return the shapes"),
        (Logistic, "sample", lambda r, *_: r[:, 0], r"sample .* shape \(5, 2\)"),
        (Logistic, "statistics", lambda r, *_: r | {"count": r["count"] + 1}, "'count'.* a sum"),
        (Logistic, "statistics", first_weights, "weight is 0"),
        (Logistic, "update", each(lambda v: 1.2 * v), "update"),
        (Correlated, "update", each(lambda v: 1.2 * v), "update stops short"),
        (Logistic, "sample", lambda r, *_: r + 0.5, "sample doesn't draw"),
        (Logistic, "sample", normal_draws, "sample doesn't draw"),
        (Correlated, "sample", lambda r, *_: r[:, ::-1], "sample doesn't draw"),
        (Logistic, "sample", lambda r, *_: np.random.default_rng().permutation(r), "rng alone"),
        (Logistic, "log_prob", lambda r, *_: r + 0.1, "not normalised"),
        (Logistic, "log_prob", lambda r, self, x: r + np.log(self.scales_), "not normalised"),
        (Correlated, "log_prob", lambda r, *_: r + np.log(2 * np.pi) / 2, "not normalised"),
        (Logistic, "mean_and_variance", lambda r, *_: (r[0], r[1] / 2), "mean_and_variance"),
        (WithCdf, "cdf", lambda r, *_: r**2, "cdf is not that of sample"),
        (WithCdf, "cdf", lambda r, *_: r[:, :, 0], "cdf must return the shape"),
    ],
)
def test_wrong_families_are_caught(parent, method, spoil, message):
    with pytest.raises(AssertionError, match=message):
        check_emission(spoiled(parent, method, spoil))


def test_fit_names_what_a_family_lacks():
    X = np.random.default_rng(0).normal(size=(50, 2))
    with pytest.raises(ValueError, match="must define log_prob, statistics, update, sample"):
        HMMEstimator(emissions=type("Empty", (Emission,), {})()).fit(X)
    with pytest.raises(ValueError, match="set is_joint = True"):
        HMMEstimator(emissions=spoiled(Logistic, "log_prob", lambda r, *_: r.sum(axis=2))).fit(X)


def test_an_override_that_compiled_code_would_skip_is_refused():
    with pytest.raises(TypeError, match="log_prob would never be called"):
        spoiled(Gamma, "log_prob", None)
