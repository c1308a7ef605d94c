"""Testing an emission family of your own."""

import pickle
import warnings

import numpy as np
from numpy.testing import assert_allclose
from numpy.typing import ArrayLike
from sklearn.base import clone

from ._typing import Array
from .emissions import Categorical, Emission, ScipyFamily, VonMises, ZeroInflated
from .models.hmm import HMMEstimator
from .sequences.packed import Sequences

__all__ = ["check_emission"]

_N_DRAWS = 4000
_MOST_ERRORS = 5.0  # standard errors
_MOST_GAIN = 0.01  # nats a step, from refitting a family to its own draws


def check_emission(family: Emission, X: ArrayLike | None = None) -> None:
    """Check that an emission family's methods are well formed, and agree with each other.

    It fits a two-state HMM, and then checks that:

    - the family can be cloned and pickled, and its methods return the right shapes;
    - the statistics of separate steps add up, and gaps count for nothing;
    - ``update`` raises the likelihood, and stops only at a maximum;
    - ``sample`` draws from the density of ``log_prob``, which is normalised alike at all
      parameters, and ``mean_and_variance`` describes it.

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
        _check_update(fitted, series)
        _check_draws(fitted)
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
    if family.support == "binary":
        return 1.0 * (amounts > 1.5)
    if family._is_discrete:
        return 1.0 * rng.poisson(2 * amounts)
    by_support = {
        "real": rng.normal(2 * level),
        "angle": rng.vonmises(level - 2, 4.0),
        "fraction": amounts / (amounts + 2),
        "probability": amounts / (amounts + 2),
    }
    if isinstance(family, ScipyFamily):
        low, high = family._fixed_support()
        return (
            low + (high - low) * by_support["fraction"]
            if high - low < np.inf
            else max(low, 0) + amounts
        )
    return by_support.get(family.support, amounts)


def _encoded(family: Emission, steps: Array) -> tuple:
    return family._encode(Sequences.single(steps))


def _check_shapes(hmm: HMMEstimator, series: Array) -> None:
    """Call the family's own methods once, before training would trip over them."""
    hmm._prepare(series, None, None, continuing=False)
    family = hmm._emission()._for_training(3, {}, frozenset())
    if type(family)._scorer is not Emission._scorer:
        return
    shapes, x = family.parameter_shapes(), series[:5, np.newaxis]
    _expect(shapes, "parameters must name at least one parameter.")
    family = family._with_typical_values()
    terms, allowed = np.shape(family.log_prob(x)), [(5, 3), (5, 3, x.shape[2])][1 - family.is_joint]
    _expect(terms == allowed, f"log_prob must return the shape {allowed}; got {terms}.")
    statistics = family.statistics(x, np.ones((5, 3, 1 if family.is_joint else x.shape[2])))
    for name, value in statistics.items():
        _expect(np.shape(value)[:1] == (3,), f"statistics[{name!r}] must have the states first.")
    found = {name: np.shape(value) for name, value in family.update(statistics).items()}
    _expect(found == shapes, f"update must return the shapes {shapes}; got {found}.")
    draws = np.shape(family.sample(np.zeros(5, int), np.random.default_rng(0)))
    _expect(
        draws == (5, x.shape[2]), f"sample must return the shape {(5, x.shape[2])}; got {draws}."
    )


def _check_statistics(family: Emission, series: Array) -> None:
    weights, half = np.random.default_rng(0).random((len(series), 2)), len(series) // 2
    whole = family._sum_steps(_encoded(family, series), 2 * weights)
    first, second = (
        family._sum_steps(_encoded(family, series[part]), weights[part])
        for part in (np.s_[:half], np.s_[half:])
    )
    for name, total in whole.items():
        message = f"statistics[{name!r}] must be a sum over the steps, each times its weight."
        assert_allclose(2 * (first[name] + second[name]), total, 1e-6, 1e-6, err_msg=message)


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


def _check_draws(family: Emission) -> None:
    states = np.tile([0, 1], _N_DRAWS)
    draws, again = (family.sample(states, np.random.default_rng(1)) for _ in range(2))
    _expect(np.array_equal(draws, again), "sample must take its randomness from rng alone.")
    try:
        encoded = _encoded(family, draws)
    except ValueError as error:
        raise AssertionError(f"sample draws values outside the support: {error}") from error
    # A family fits its own draws about as well as any other parameters do.
    history = _fit_weighted(family, encoded, np.eye(2)[states])[1]
    _expect(
        np.isfinite(history[0]) and history[-1] - history[0] < _MOST_GAIN,
        "sample doesn't draw from the density of log_prob, or that density is not normalised.",
    )
    if draws.dtype.kind in "iuf" and not isinstance(family, Categorical | VonMises):
        means, variances = family.mean_and_variance()
        draws = draws.reshape(_N_DRAWS, 2, -1)
        squares = (draws - means) ** 2
        for found, expected in ((draws, means), (squares, variances)):
            errors = np.abs(found.mean(axis=0) - expected) * np.sqrt(_N_DRAWS)
            is_off = errors > 2 * _MOST_ERRORS * found.std(axis=0) + 1e-3
            _expect(
                not (is_off & np.isfinite(variances)).any(),
                "mean_and_variance is not that of sample.",
            )
