"""Testing an emission family of your own."""

import pickle
import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.special import gammaln
from sklearn.base import clone

from ._typing import Array
from .emissions import Categorical, Emission, ScipyFamily, VonMises, ZeroInflated
from .models.hmm import HMMEstimator
from .sequences.packed import Sequences

__all__ = ["check_emission"]

_N_DRAWS = 4000
_MOST_ERRORS = 10.0  # standard errors of a moment, which long tails make rough
_MOST_MISMATCH = 0.04  # in cumulative probability; chance exceeds it once in 200,000 times
_MOST_GAIN = 0.01  # nats a step, from refitting a family to its own draws
_MISMATCH = "sample doesn't draw from the density of log_prob, or that density is not normalised."


def check_emission(family: Emission, X: ArrayLike | None = None) -> None:
    """Check that an emission family's methods are well formed, and agree with each other.

    It fits a two-state HMM, and then checks that:

    - the family can be cloned and pickled, and its methods return the right shapes;
    - the statistics of separate steps add up, and gaps count for nothing;
    - ``update`` raises the likelihood, and stops only at a maximum;
    - ``sample`` draws from the density of ``log_prob``, that density is normalised, and
      ``mean_and_variance`` and ``cdf`` describe it.

    A joint density's constant factor is checked only roughly, and only up to four columns.

    Parameters
    ----------
    family : Emission
        An unfitted family.
    X : array-like of shape (n_steps, n_columns), default=None
        One series in the family's support. None makes one that suits its ``support``.

    Raises
    ------
    AssertionError
        At the first check that fails, with what to look at.

    Examples
    --------
    >>> from skhmm.emissions import Gamma
    >>> from skhmm.testing import check_emission
    >>> check_emission(Gamma())
    """
    _expect(isinstance(family, Emission), "family must be an instance of a subclass of Emission.")
    series = _make_series(family) if X is None else np.asarray(X, float)
    hmm = HMMEstimator(2, emissions=clone(family), n_init=2, keep_outliers=True, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _check_shapes(hmm, series)
        fitted = hmm.fit(series).emissions_
        _check_statistics(fitted, series)
        draws = _checked_draws(fitted)
        _check_density(fitted, draws)
        _check_update(fitted, series)
        _check_refit(fitted, draws)
        _check_moments(fitted, draws)
        _check_cdf(fitted, draws)
    score = hmm.score(series)
    _expect(pickle.loads(pickle.dumps(hmm)).score(series) == score, "Pickling changes the family.")


def _expect(holds: object, message: str) -> None:
    if not holds:
        raise AssertionError(message)


def _make_series(family: Emission) -> Array:
    rng, level = np.random.default_rng(0), np.repeat([1.0, 3.0] * 6, 50)[:, np.newaxis]
    if isinstance(family, ZeroInflated):
        values = _make_series(family.family)
        return values * (rng.random(values.shape) > 0.5 / level)
    level = level if isinstance(family, Categorical) else np.hstack([level, 4 - level])
    amounts = rng.gamma(4.0, level / 4)
    by_support = {
        "real": rng.normal(2 * level),
        "binary": 1.0 * (amounts > 1.5),
        "count": 1.0 * rng.poisson(2 * amounts),
        "angle": rng.vonmises(level - 2, 4.0),
        "fraction": amounts / (amounts + 2),
        "probability": amounts / (amounts + 2),
    }
    if isinstance(family, ScipyFamily):
        low, high = family._fixed_support()
        if family._is_discrete:
            return np.minimum(max(low, 0) + by_support["count"], high)
        if high - low < np.inf:
            return low + (high - low) * by_support["fraction"]
        return high - amounts if high < np.inf else max(low, 0) + amounts
    return by_support.get("count" if isinstance(family, Categorical) else family.support, amounts)


def _encoded(family: Emission, steps: Array) -> tuple:
    return family._encode(Sequences.single(steps))


def _check_shapes(hmm: HMMEstimator, series: Array) -> None:
    """Call the family's own methods once, before training would trip over them."""
    hmm._prepare(series, None, None, continuing=False)
    family = hmm._emission()._for_training(3, {}, {})
    if type(family)._scorer is not Emission._scorer:
        return
    shapes, x = family.parameter_shapes(), series[:5, np.newaxis]
    family, width = family._with_typical_values(), x.shape[2]
    terms, wanted = np.shape(family.log_prob(x)), (5, 3) if family.is_joint else (5, 3, width)
    _expect(terms == wanted, f"log_prob must return the shape {wanted}; got {terms}.")
    weights = np.ones((5, 3, 1 if family.is_joint else width))
    statistics = family.statistics(x, weights)
    _expect(isinstance(statistics, dict), "statistics must return a dict of arrays.")
    for name, value in statistics.items():
        shape = np.shape(value)
        _expect(shape[:1] == (3,), f"statistics[{name!r}] must have the states first; got {shape}.")
    found = {name: np.shape(value) for name, value in family.update(statistics).items()}
    _expect(found == shapes, f"update must return the shapes {shapes}; got {found}.")
    draws = np.shape(family.sample(np.zeros(5, int), np.random.default_rng(0)))
    _expect(draws == (5, width), f"sample must return the shape {(5, width)}; got {draws}.")
    _check_gaps(family, x, weights)


def _check_gaps(family: Emission, x: Array, weights: Array) -> None:
    """Give the last column, or all of a joint family's, no weight: its values must not matter."""
    gaps, other = np.s_[:] if family.is_joint else np.s_[-1:], x.copy()
    weights[1:, :, gaps], other[1:, :, gaps] = 0.0, x[:1, :, gaps]
    first, second = family.statistics(x, weights), family.statistics(other, weights)
    for name in first:
        _expect(
            np.allclose(first[name], second[name], equal_nan=True),
            f"statistics[{name!r}] counts values whose weight is 0. Multiply each by its own.",
        )


def _check_statistics(family: Emission, series: Array) -> None:
    weights, half = np.random.default_rng(0).random((len(series), 2)), len(series) // 2
    whole = family._sum_steps(_encoded(family, series), 2 * weights)
    first, second = (
        family._sum_steps(_encoded(family, series[part]), weights[part])
        for part in (np.s_[:half], np.s_[half:])
    )
    for name, total in whole.items():
        _expect(
            np.allclose(2 * (first[name] + second[name]), total, 1e-6, 1e-6),
            f"statistics[{name!r}] must be a sum over the steps, each times its weight.",
        )


def _fit_weighted(family: Emission, encoded: tuple, weights: Array) -> tuple[Emission, list[float]]:
    """Iterate the family's update on fixed weights; return it and the objective at each round."""

    def objective(family: Emission) -> float:
        scores = np.where(weights > 0, family._log_likelihoods(encoded), 0.0)
        return float((weights * scores).sum() + family._log_prior()) / weights.sum()

    history = [objective(family)]
    for _ in range(100):
        new = family._maximise(family._sum_steps(encoded, weights))
        for _ in range(10):
            if (value := objective(new)) >= history[-1]:
                break
            new = new._halfway_to(family)
        if not value > history[-1] + 1e-7:
            break
        family, history = new, [*history, value]
    return family, history


def _check_update(family: Emission, series: Array) -> None:
    is_possible = np.isfinite(family._log_likelihoods(_encoded(family, series))).all(axis=1)
    encoded = _encoded(family, series[is_possible])
    pooled, history = _fit_weighted(family, encoded, np.ones((is_possible.sum(), 2)))
    _expect(history[-1] > history[0], "update doesn't raise the likelihood that log_prob gives.")
    for name, value in pooled._values().items():
        for factor in (0.9, 1.1):
            try:
                nudged = pooled._with_values({name: factor * value})._checked(2)
            except ValueError:  # the parameter's constraint forbids it
                continue
            gain = nudged._log_likelihoods(encoded).mean() - pooled._log_likelihoods(encoded).mean()
            _expect(not gain > 1e-3, f"update stops short of the {name} that suits log_prob best.")


def _checked_draws(family: Emission) -> Array:
    """Return ``(draws, states, columns)`` values."""
    states = np.tile([0, 1], _N_DRAWS)
    draws, again = (family.sample(states, np.random.default_rng(1)) for _ in range(2))
    _expect(np.array_equal(draws, again), "sample must take its randomness from rng alone.")
    try:
        _encoded(family, draws)
    except ValueError as error:
        raise AssertionError(f"sample draws values outside the support: {error}") from error
    return draws.reshape(_N_DRAWS, 2, -1)


def _check_density(family: Emission, draws: Array) -> None:
    if isinstance(family, ZeroInflated):  # it has both a mass and a density
        return _check_density(family.family_, _checked_draws(family.family_))
    for state in () if isinstance(family, Categorical) else (0, 1):
        mine = draws[:, state]
        if family.is_joint and family._is_discrete:
            _compare_frequencies(family, state, mine)
        elif family.is_joint:
            _compare_neighbours(family, state, mine)
        else:
            for column in range(family.n_columns_):
                _compare_cumulative(family, state, mine, column)


def _log_density(family: Emission, state: int, steps: Array) -> Array:
    return family._log_likelihoods(_encoded(family, steps))[:, state]


def _compare_cumulative(family: Emission, state: int, draws: Array, column: int) -> None:
    """Integrate one column's density between its draws, as Kolmogorov and Smirnov would."""
    values = np.sort(draws[:, column])
    edges = np.unique(values[_N_DRAWS // 100 : -_N_DRAWS // 100])
    if family._is_discrete:
        edges = np.arange(edges[0] - 0.5, min(edges[-1], edges[0] + 1e5) + 1)
    steps = np.full((len(edges) - 1, family.n_columns_), np.nan)
    steps[:, column] = (edges[1:] + edges[:-1]) / 2
    expected = np.cumsum(np.exp(_log_density(family, state, steps)) * np.diff(edges))
    found = np.cumsum(np.diff(values.searchsorted(edges))) / _N_DRAWS
    _expect(
        abs(expected[-1] - found[-1]) < _MOST_MISMATCH,
        f"log_prob is not normalised, or sample doesn't draw from it: {found[-1]:.2f} of the draws "
        f"lie from {edges[0]:.3g} to {edges[-1]:.3g}, where it has a mass of {expected[-1]:.3g}.",
    )
    _expect(np.abs(expected - found).max() < _MOST_MISMATCH, _MISMATCH)


def _compare_frequencies(family: Emission, state: int, draws: Array) -> None:
    rows, counts = np.unique(draws, axis=0, return_counts=True)
    expected = _N_DRAWS * np.exp(_log_density(family, state, rows))
    _expect((np.abs(counts - expected) < 6 * np.sqrt(expected) + 6).all(), _MISMATCH)


def _compare_neighbours(family: Emission, state: int, draws: Array) -> None:
    """Compare the mean log density with Kozachenko and Leonenko's estimate of the entropy."""
    width, spreads = draws.shape[1], draws.std(axis=0)
    _, nearest, second = KDTree(draws / spreads).query(draws / spreads, 3)[0].T
    dimension = 1 / np.log(second / nearest).mean()
    if width <= 4 and dimension > width - 0.5:  # a density on a sphere, say, has other units
        log_ball = width / 2 * np.log(np.pi) - gammaln(width / 2 + 1) + np.log(spreads).sum()
        entropy = width * np.log(nearest).mean() + log_ball + np.log(_N_DRAWS) + np.euler_gamma
        _expect(abs(entropy + _log_density(family, state, draws).mean()) < 0.25, _MISMATCH)


def _check_refit(family: Emission, draws: Array) -> None:
    """A family fits its own draws about as well as any other parameters do."""
    encoded = _encoded(family, draws.reshape(2 * _N_DRAWS, -1))
    history = _fit_weighted(family, encoded, np.tile(np.eye(2), (_N_DRAWS, 1)))[1]
    _expect(np.isfinite(history[0]) and history[-1] - history[0] < _MOST_GAIN, _MISMATCH)


def _check_moments(family: Emission, draws: Array) -> None:
    if isinstance(family, Categorical | VonMises):  # theirs are not plain moments
        return
    means, variances = family.mean_and_variance()
    for found, expected in ((draws, means), ((draws - means) ** 2, variances)):
        errors = np.abs(found.mean(axis=0) - expected) * np.sqrt(_N_DRAWS)
        is_off = (errors > _MOST_ERRORS * found.std(axis=0) + 1e-3) & np.isfinite(variances)
        _expect(not is_off.any(), "mean_and_variance is not that of sample.")


def _check_cdf(family: Emission, draws: Array) -> None:
    """A family's own draws lie evenly within its distribution function."""
    even = (np.arange(_N_DRAWS)[:, np.newaxis] + 0.5) / _N_DRAWS
    for state in (0, 1):
        try:
            below, at, _ = family._tails(_encoded(family, draws[:, state]))[:, :, state]
        except ValueError as error:
            raise AssertionError(str(error)) from error
        places = np.sort(below + at * np.random.default_rng(0).random(at.shape), axis=0)
        _expect(np.abs(places - even).max() < _MOST_MISMATCH, "cdf is not that of sample.")
