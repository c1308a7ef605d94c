"""What each family does with a linear predictor: its link, its density and its derivatives.

Here the predictor ``eta`` is ``(states, outputs, rows, lanes)``, and ``y`` is the same without
the states. Methods for drawing and forecasting take ``(steps, outputs)`` instead.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np
from scipy.special import betaln, digamma, expit, gammaln, logit, softmax, zeta

from ..._typing import Array, Arrays
from ...sequences.numbers import LARGEST_VALUE
from ..arithmetic import log_of, ratio
from ..base import Emission
from ..categorical import Categorical
from ..floors import DEFAULT_FLOOR
from ..tails import of_symbols
from .least_squares import DAMPING, add_products, newton_step, predict, shifted

if TYPE_CHECKING:
    from .family import Regression

_LARGEST_LOG = 300.0  # the square of its exponential is finite
_LONGEST_STEP = 2.0  # of the predictor; beyond it, Newton's quadratic means little
_STEPS_A_TERM = 8  # with as many, a narrow state is believed
_BELIEVED_FLOOR, _LEAST_FLOOR = 1e-9, 1e-18


def _exp(eta: Array) -> Array:
    return np.exp(eta.clip(-_LARGEST_LOG, _LARGEST_LOG))


def _by_state(parameter: Array) -> Array:
    return parameter[:, :, np.newaxis, np.newaxis]


def _total(posteriors: Array, terms: Array) -> Array:
    """Weight terms by the ``(rows, states, lanes)`` posteriors, and sum those that aren't NaN."""
    return np.einsum("rkl,kdrl->kd", posteriors, np.where(terms == terms, terms, 0.0))


class Response:
    """The distribution of a regression's observations, given their linear predictor."""

    lag_form: ClassVar[str] = "{}"
    """How the name of a term shows what ``lag_values`` does."""
    is_additive: ClassVar[bool] = False
    """Whether an observation is its predictor plus noise."""
    n_first_steps: ClassVar[int] = 4
    """How many Newton steps make a start."""
    largest_predictor: ClassVar[float] = LARGEST_VALUE
    """Beyond it, a draw could not be held."""

    def __init__(self, regression: "Regression") -> None:
        self.regression = regression

    def link(self, mean: Array) -> Array:
        return mean

    def inverse_link(self, eta: Array) -> Array:
        return eta

    def lag_values(self, y: Array) -> Array:
        """What later steps take of ``(steps, columns)`` values."""
        return y

    def rough_predictor(self, y: Array, weights: Array) -> Array:
        """The ``(states, outputs)`` link of the mean, for ``(steps, states)`` weights."""
        totals = weights.T @ (y == y)
        return self.link((weights.T @ np.nan_to_num(y)) / np.maximum(totals, 1e-300))

    def rough_values(self) -> Arrays:
        """Where the family's other parameters start."""
        return {}

    def log_prob(self, y: Array, eta: Array) -> Array:
        raise NotImplementedError

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The slope of the log density in eta, and its information; both may lack a factor."""
        raise NotImplementedError

    def score(self, weights: Array, observed: Sequence[Array], out: Array) -> None:
        terms = self.log_prob(observed[0].swapaxes(0, 1).copy(), predict(observed[1], weights))
        out[:] = np.where(terms == terms, terms, 0.0).sum(axis=1).swapaxes(0, 1)

    def zero_statistics(self) -> Arrays:
        """Those that it needs beside the products and the counts."""
        return {}

    def add(
        self, weights: Array, observed: Sequence[Array], posteriors: Array, sums: Arrays
    ) -> None:
        y, eta = observed[0].swapaxes(0, 1).copy(), predict(observed[1], weights)
        slopes, curvatures = self.derivatives(y, eta)
        curvatures = np.maximum(curvatures, DAMPING * 1e-3, order="C")
        residuals = np.divide(slopes, curvatures, order="C")
        add_products(
            observed[1], posteriors, residuals, curvatures, sums["products"], sums["counts"]
        )
        self.add_others(y, eta, posteriors, sums)

    def add_others(self, y: Array, eta: Array, posteriors: Array, sums: Arrays) -> None:
        pass

    def own_statistics(self, eta: Array, count: float) -> Arrays:
        """The statistics of ``count`` steps a state at a ``(states, outputs)`` predictor."""
        at = _by_state(eta)
        information = count * self.derivatives(self.inverse_link(at), at)[1][:, :, 0, 0]
        return {"information": information, "squares": information}

    def step(self, products: Array, directions: Array | None) -> Array:
        """Newton's step for the weights, shortened if it would move the predictor far."""
        information = products[..., :-1, :-1]
        step = newton_step(information, products[..., -1, :-1], directions)
        if self.is_additive:  # it is a step of EM
            return step
        squares = np.einsum("kdi,kdij,kdj->kd", step, information, step)
        lengths = np.sqrt(np.abs(squares) / np.maximum(information[..., 0, 0], 1e-300))
        return step / np.maximum(lengths / _LONGEST_STEP, 1)[..., np.newaxis]

    def update(self, statistics: Arrays, step: Array) -> Arrays:
        """The family's other parameters, given that the weights move by ``step``."""
        return {}

    def restate(self, statistics: Arrays, step: Array, old: "Regression") -> Arrays:
        """Restate the statistics that an ``old`` fit gathered, whose weights lay a step back."""
        return {"products": shifted(statistics["products"], step)}

    def log_prior(self) -> float:
        return 0.0

    def gradient(self, statistics: Arrays) -> tuple[Array, Arrays]:
        """That of the log-likelihood in the weights, and in each of the other parameters."""
        return statistics["products"][..., -1, :-1], {}

    def tails(self, y: Array, eta: Array) -> Array:
        """As ``Emission._tails``, for a ``(steps, states, outputs)`` predictor."""
        family, values = self.regression._plain(), self.regression._other_values()
        plain = family._with_values(values | {str(family._location): self.inverse_link(eta)})
        return plain._tails([np.where(np.isnan(eta[:, 0]), np.nan, y)])

    def floors(self, variances: Array, counts: Array) -> Array:
        """The floor under the ``(states, columns)`` variances of additive noise.

        It follows the pooled noise, which may be far less than the spread of the observations.
        No state may be narrower than both that noise and the grid that the values lie on.
        """
        regression = self.regression
        pooled = (counts * variances).sum(axis=0) / np.maximum(counts.sum(axis=0), 1e-300)
        units = self.squared_units()
        is_believed = counts >= _STEPS_A_TERM * (len(regression._centre_) + 1)
        usual = np.where(is_believed, _BELIEVED_FLOOR, DEFAULT_FLOOR) * np.minimum(pooled, units)
        on_grid = np.minimum(regression._grid_floors_, (1 - DEFAULT_FLOOR * 10) * pooled)
        return np.maximum(usual, np.maximum(on_grid, _LEAST_FLOOR * units))

    def may_reach_floor(self, variances: Array) -> bool:
        """A quick test, by the most that ``floors`` could be."""
        regression = self.regression
        most = DEFAULT_FLOOR * variances.max(axis=0) + regression._grid_floors_
        return bool((variances < most + _LEAST_FLOOR * self.squared_units()).any())

    def squared_units(self) -> Array:
        spread = self.regression._spread_
        return np.where(spread > 0, spread**2, 1.0)

    def noise_variances(self) -> Array | None:
        """The ``(states, columns)`` variances that have a floor, if any do."""
        return None

    def noise_covariances(self) -> Array:
        """The ``(states, columns, columns)`` covariances of additive noise."""
        variances = self.regression.mean_and_variance()[1][..., np.newaxis]
        return np.where(np.eye(variances.shape[1], dtype=bool), variances, 0.0)

    def at(self, eta: Array, states: Array) -> Emission:
        """The plain family, with a state for each of some steps."""
        regression, family = self.regression, self.regression.family
        values = {name: value[states] for name, value in regression._other_values().items()}
        plain = family._replace(n_states_=len(eta), n_columns_=eta.shape[1])
        return plain._with_values(values | {str(family._location): self.inverse_link(eta)})

    def draw(self, eta: Array, states: Array, rng: np.random.Generator) -> Array:
        return self.at(eta, states).sample(np.arange(len(eta)), rng)

    def moments(self, eta: Array, states: Array) -> tuple[Array, Array]:
        return self.at(eta, states).mean_and_variance()


class BernoulliResponse(Response):
    def link(self, mean: Array) -> Array:
        return np.asarray(logit(mean.clip(1e-3, 1 - 1e-3)))

    def inverse_link(self, eta: Array) -> Array:
        return np.asarray(expit(eta))

    def log_prob(self, y: Array, eta: Array) -> Array:
        against = (1 - 2 * y) * eta
        return -np.maximum(against, 0) - np.log1p(np.exp(-np.abs(against)))

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        chance = 1 / (1 + _exp(-eta))
        return y - chance, chance * (1 - chance)


class _LogLink(Response):
    lag_form = "log1p({})"
    largest_predictor = math.log(2.0**53)

    def link(self, mean: Array) -> Array:
        return np.log(mean.clip(1e-3))

    def inverse_link(self, eta: Array) -> Array:
        return _exp(eta)

    def lag_values(self, y: Array) -> Array:
        # The exponential of a count would explode. See Fokianos and Tjostheim (2011).
        return np.log1p(y)


class PoissonResponse(_LogLink):
    def log_prob(self, y: Array, eta: Array) -> Array:
        return y * eta.clip(max=_LARGEST_LOG) - _exp(eta) - gammaln(y + 1)

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return y - (rate := _exp(eta)), rate


class _Shaped(Response):
    """A family that hides a gamma variable u, whose shape takes a scoring step in its logarithm.

    The gradient follows from the *gap*, ``E[u] - E[log u] - 1``.
    """

    name: ClassVar[str] = "shapes"
    """The parameter, which is ``factor`` times the shape of u."""
    factor: ClassVar[float] = 1.0
    first: ClassVar[float] = 2.0
    limits: ClassVar[tuple[float, float]]

    @property
    def shapes(self) -> Array:
        return np.asarray(getattr(self.regression, self.name + "_") / self.factor)

    def gaps(self, y: Array, eta: Array) -> Array:
        raise NotImplementedError

    def revealed(self, eta: Array) -> Array | float:
        """About what share of u's information on the shape an observation holds."""
        return 1.0

    def rough_values(self) -> Arrays:
        return {self.name: np.full(self.regression.parameter_shapes()[self.name], self.first)}

    def zero_statistics(self) -> Arrays:
        return {name: np.zeros(self.shapes.shape) for name in ("shape_slope", "shape_information")}

    def _information(self) -> Array:
        return np.asarray(self.shapes**2 * zeta(2, self.shapes) - self.shapes)

    def add_others(self, y: Array, eta: Array, posteriors: Array, sums: Arrays) -> None:
        shapes, gaps = self.shapes, self.gaps(y, eta)
        at_rest = _by_state(np.log(shapes) - digamma(shapes))
        sums["shape_slope"] += shapes * _total(posteriors, at_rest - gaps)
        revealed = _total(posteriors, self.revealed(eta) + 0 * gaps)
        sums["shape_information"] += self._information() * revealed

    def own_statistics(self, eta: Array, count: float) -> Arrays:
        information = count * _by_state(self._information()) * self.revealed(_by_state(eta))
        others = {"shape_slope": 0 * eta, "shape_information": information[:, :, 0, 0]}
        return super().own_statistics(eta, count) | others

    def update(self, statistics: Arrays, step: Array) -> Arrays:
        change = statistics["shape_slope"] / np.maximum(statistics["shape_information"], 1e-300)
        values = self.factor * self.shapes * np.exp(change.clip(-1, 1))
        return {self.name: values.clip(*self.limits)}

    def restate(self, statistics: Arrays, step: Array, old: "Regression") -> Arrays:
        change = np.log(self.factor * self.shapes / getattr(old, self.name + "_"))
        slope = statistics["shape_slope"] - statistics["shape_information"] * change
        return super().restate(statistics, step, old) | {"shape_slope": slope}

    def gradient(self, statistics: Arrays) -> tuple[Array, Arrays]:
        own = {self.name: statistics["shape_slope"] / (self.factor * self.shapes)}
        return super().gradient(statistics)[0], own


class NegativeBinomialResponse(_Shaped, _LogLink):
    limits = 1e-6, 1e6  # above, it is all but Poisson, and the log-gamma terms lose digits

    def log_prob(self, y: Array, eta: Array) -> Array:
        shapes = _by_state(self.shapes)
        odds = _exp(eta) / shapes
        ways = gammaln(y + shapes) - gammaln(shapes) - gammaln(y + 1)
        return np.asarray(ways - y * np.log1p(1 / odds) - shapes * np.log1p(odds))

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean = _exp(eta)
        share = 1 / (1 + mean / _by_state(self.shapes))
        return (y - mean) * share, mean * share

    def gaps(self, y: Array, eta: Array) -> Array:
        shapes = _by_state(self.shapes)
        rate = _exp(eta) + shapes
        return np.asarray((y + shapes) / rate - digamma(y + shapes) + np.log(rate) - 1)

    def revealed(self, eta: Array) -> Array:
        return (1 + _by_state(self.shapes) / _exp(eta)) ** -2.0


class GammaResponse(_Shaped, _LogLink):
    lag_form = "log({})"
    largest_predictor = math.log(LARGEST_VALUE)
    limits = 1e-6, 1e10  # above, rounding would swamp the density

    def link(self, mean: Array) -> Array:
        return np.log(mean.clip(1e-300))

    def lag_values(self, y: Array) -> Array:
        return np.log(y)

    def log_prob(self, y: Array, eta: Array) -> Array:
        shapes = _by_state(self.shapes)
        offsets = shapes * (np.log(shapes) - 1) - gammaln(shapes)
        return np.asarray(offsets - shapes * self.gaps(y, eta) - np.log(y))

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return y * _exp(-eta) - 1, np.ones(eta.shape)

    def gaps(self, y: Array, eta: Array) -> Array:
        logs = (np.log(y) - eta).clip(max=_LARGEST_LOG)
        return np.asarray(np.expm1(logs) - logs)

    def squared_units(self) -> Array:
        return np.ones(self.regression.n_columns_)

    def noise_variances(self) -> Array:
        """Those of an observation over its mean."""
        return 1 / self.shapes

    def update(self, statistics: Arrays, step: Array) -> Arrays:
        shapes = super().update(statistics, step)["shapes"]
        most = 1 / self.floors(1 / shapes, statistics["counts"])
        return {"shapes": np.minimum(shapes, np.maximum(most, self.shapes))}

    def gradient(self, statistics: Arrays) -> tuple[Array, Arrays]:
        slopes, others = super().gradient(statistics)
        return slopes * self.shapes[..., np.newaxis], others


class StudentResponse(_Shaped):
    name, factor, first = "dofs", 2.0, 8.0
    limits = 1.0, 1000.0  # with fewer, the tails would excuse a spike
    is_additive = True
    n_first_steps = 2

    def _precisions(self, residuals: Array) -> Array:
        """``E[u]``: the weight of each step."""
        dofs = _by_state(self.regression.dofs_)
        return (dofs + 1) / (dofs + (residuals / _by_state(self.regression.scales_)) ** 2)

    def rough_values(self) -> Arrays:
        values = super().rough_values()
        return values | {"scales": 0 * values["dofs"] + np.sqrt(self.squared_units())}

    def log_prob(self, y: Array, eta: Array) -> Array:
        dofs, scales = _by_state(self.regression.dofs_), _by_state(self.regression.scales_)
        offsets = -betaln(0.5, dofs / 2) - np.log(np.sqrt(dofs) * scales)
        return np.asarray(offsets - (dofs + 1) / 2 * np.log1p(((y - eta) / scales) ** 2 / dofs))

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        precisions = self._precisions(residuals := y - eta)
        return precisions * residuals, precisions

    def gaps(self, y: Array, eta: Array) -> Array:
        precisions, shapes = self._precisions(y - eta), _by_state(self.shapes + 0.5)
        return np.asarray(precisions - np.log(precisions) - 1 + np.log(shapes) - digamma(shapes))

    def revealed(self, eta: Array) -> Array:
        return 7 / (_by_state(self.regression.dofs_) + 2.4) ** 2  # see scale_mixtures

    def own_statistics(self, eta: Array, count: float) -> Arrays:
        others = {"information": count + 0 * eta, "squares": count * self.noise_variances()}
        return super().own_statistics(eta, count) | others

    def noise_variances(self) -> Array:
        return self.regression.scales_**2

    def update(self, statistics: Arrays, step: Array) -> Arrays:
        counts, old = statistics["counts"], self.noise_variances()
        variances = ratio(shifted(statistics["products"], step)[..., -1, -1], counts, old)
        variances = np.maximum(variances, np.minimum(self.floors(variances, counts), old))
        return super().update(statistics, step) | {"scales": np.sqrt(variances)}

    def gradient(self, statistics: Arrays) -> tuple[Array, Arrays]:
        (slopes, others), variances = super().gradient(statistics), self.noise_variances()
        excess = statistics["products"][..., -1, -1] / variances - statistics["counts"]
        return slopes / variances[..., np.newaxis], others | {"scales": excess / np.sqrt(variances)}


class CategoricalResponse(Response):
    """A multinomial logit, with an output for each symbol. A value is a place in ``symbols_``.

    The full Hessian grows with the fourth power of the symbols, where lags are symbols too. So
    each output takes its own step, with twice its own information: a bound on the Hessian that is
    exact for two symbols. A symbol that the alphabet lacks has the place -1.
    """

    def _places(self) -> Array:
        return np.arange(len(self.regression.symbols_))

    def link(self, mean: Array) -> Array:
        return (logs := np.log(mean.clip(1e-3 / mean.shape[1]))) - logs[:, :1]

    def inverse_link(self, eta: Array) -> Array:
        return np.asarray(softmax(eta, axis=1))

    def _indicators(self, y: Array) -> Array:
        return np.where(y >= 0, y == self._places(), np.nan)

    def lag_values(self, y: Array) -> Array:
        return self._indicators(y)[:, 1:]

    def rough_predictor(self, y: Array, weights: Array) -> Array:
        return super().rough_predictor(self._indicators(y), weights)

    def log_prob(self, y: Array, eta: Array) -> Array:
        eta = eta - eta.max(axis=1, keepdims=True)
        own = np.take_along_axis(eta, np.fmax(y, 0).astype(int)[np.newaxis], axis=1)
        known = own - np.log(np.exp(eta).sum(axis=1, keepdims=True))
        unknown = log_of(np.array(cast(Categorical, self.regression.family_)._unknown_prob()))
        return np.where(y < 0, unknown + 0 * known, known)

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        chances = self.inverse_link(eta)
        is_symbol = np.where(y >= 0, y == self._places()[:, np.newaxis, np.newaxis], np.nan)
        return is_symbol - chances, 2 * chances * (1 - chances)

    def _prior(self) -> tuple[float, Array]:
        """The precision of a normal prior on the weights, and how far they are from its centre."""
        weights = self.regression._weights()
        precision = cast(float, cast(Categorical, self.regression.family).emission_prior)
        return precision, weights - weights.mean(axis=1, keepdims=True)

    def log_prior(self) -> float:
        precision, deviations = self._prior()
        return -precision / 2 * float((deviations**2).sum())

    def step(self, products: Array, directions: Array | None) -> Array:
        (precision, deviations), products = self._prior(), products.copy()
        products[..., :-1, :-1] += precision * np.eye(deviations.shape[-1])
        products[..., -1, :-1] -= precision * deviations
        step = super().step(products, directions)
        if directions is None:
            return np.asarray(step - step[:, :1])
        step[:, 0] = 0
        return step

    def restate(self, statistics: Arrays, step: Array, old: "Regression") -> Arrays:
        # A shift of all the outputs changes nothing, so take the one that keeps the slopes' sum.
        information = statistics["products"][..., :-1, :-1]
        shift = newton_step(information.sum(axis=1), np.einsum("kdij,kdj->ki", information, step))
        return super().restate(statistics, step - shift[:, np.newaxis], old)

    def tails(self, y: Array, eta: Array) -> Array:
        return of_symbols(softmax(eta, axis=2), np.nan_to_num(y, nan=-1).astype(int))

    def draw(self, eta: Array, states: Array, rng: np.random.Generator) -> Array:
        return (eta + rng.gumbel(size=eta.shape)).argmax(axis=1, keepdims=True)

    def moments(self, eta: Array, states: Array) -> tuple[Array, Array]:
        """Those of each symbol's indicator."""
        return (chances := self.inverse_link(eta)), chances * (1 - chances)
