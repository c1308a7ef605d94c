"""Linear regression with normal noise, whose M-step is exact."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from scipy import stats
from scipy.linalg import block_diag

from ..._typing import Array, Arrays
from ...inference.scratch import lane_array
from ..arithmetic import ratio
from ..floors import inverses
from ..gaussian import Gaussian
from ..held_normals import held_covariances
from ..normal import FullNormals
from ..tails import of_scipy
from .least_squares import add_products, newton_step, normal_density, predict, shifted
from .responses import Response

if TYPE_CHECKING:
    from .family import Regression

_STEPS_A_COLUMN = 10  # with as many, a covariance matrix is believed


class GaussianResponse(Response):
    is_additive = True
    n_first_steps = 1

    @property
    def noise(self) -> Gaussian:
        """The plain family of the residuals."""
        regression = self.regression
        return cast(Gaussian, regression.family)._replace(
            n_states_=regression.n_states_,
            n_columns_=regression.n_columns_,
            means_=np.zeros(regression.intercept_.shape),
            covariances_=regression.covariances_,
            spread_=regression._spread_,
        )

    @property
    def is_joint(self) -> bool:
        family = cast(Gaussian, self.regression.family)
        return self.regression.n_columns_ > 1 and family._has_matrices

    def _each_state(self, residuals: Array) -> Iterator[tuple[slice, FullNormals, Array]]:
        """Yield each state, its distribution, and its residuals in lane order."""
        zeros = np.zeros((1, residuals.shape[1]))
        for k, covariance in enumerate(self.noise._each_covariance()):
            own = residuals[k].swapaxes(0, 1).copy()
            yield slice(k, k + 1), FullNormals(zeros, covariance[np.newaxis]), own

    def rough_values(self) -> Arrays:
        family, variances = cast(Gaussian, self.regression.family), self.squared_units()
        if family.covariance_type != "diag":
            variances = np.diag(variances) if family._has_matrices else variances.mean()
        shape = self.regression.parameter_shapes()["covariances"]
        return {"covariances": np.zeros(shape) + variances}

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return y - eta, np.ones(eta.shape)

    def score(self, weights: Array, observed: Sequence[Array], out: Array) -> None:
        residuals = predict(observed[1], weights, observed[0])
        if not self.is_joint:
            normal_density(residuals, self.noise_variances(), out)
            return
        scores = lane_array("one state", len(out), 1)
        for state, normal, own in self._each_state(residuals):
            normal.log_density([own], scores)
            out[:, state] = scores

    def zero_statistics(self) -> Arrays:
        n_states, width = self.regression.n_states_, self.regression.n_columns_
        return {"second": np.zeros((n_states, width, width))} if self.is_joint else {}

    def add(
        self, weights: Array, observed: Sequence[Array], posteriors: Array, sums: Arrays
    ) -> None:
        residuals = predict(observed[1], weights, observed[0])
        for state, normal, own in self._each_state(residuals) if self.is_joint else ():
            weight, first = np.zeros((2, *normal.means.shape))
            moments = {"weight": weight, "first": first, "second": sums["second"][state]}
            normal.add_moments([own], posteriors[:, state].copy(), moments)
            for rows, lanes, _, filled, _ in normal._fill_in(own):  # EM's guess at the gaps
                residuals[state.start, :, rows, lanes] = filled[0] * normal.spreads
        add_products(observed[1], posteriors, residuals, None, sums["products"], sums["counts"])

    def own_statistics(self, eta: Array, count: float) -> Arrays:
        own = {"information": count + 0 * eta, "squares": count * self.noise_variances()}
        return own | ({"second": count * self.noise._each_covariance()} if self.is_joint else {})

    def step(self, products: Array, directions: Array | None) -> Array:
        information, gradient = products[..., :-1, :-1], products[..., -1, :-1]
        if directions is None or not self.is_joint:
            return newton_step(information, gradient, directions)
        # Correlated columns with different free terms must be solved together.
        spreads = np.sqrt(self.noise_variances())[..., np.newaxis]
        correlations = self.noise._each_covariance() / spreads / spreads.swapaxes(1, 2)
        steps = [
            newton_step(np.kron(precision, own[0]), (precision @ slopes).ravel(), block_diag(*free))
            for precision, own, slopes, free in zip(
                np.linalg.inv(correlations),
                information,
                gradient / spreads,
                directions,
                strict=True,
            )
        ]
        return np.reshape(steps, gradient.shape) * spreads

    def noise_variances(self) -> Array:
        covariances, shape = self.regression.covariances_, self.regression.intercept_.shape
        if self.is_joint:
            return self.noise._variances()
        if covariances.shape == shape:
            return covariances
        return np.zeros(shape) + covariances.reshape(-1, 1)

    def noise_covariances(self) -> Array:
        return self.noise._each_covariance() if self.is_joint else super().noise_covariances()

    def floors(self, variances: Array, counts: Array) -> Array:
        family = cast(Gaussian, self.regression.family)
        if family._is_auto:
            return super().floors(variances, counts)
        return (
            np.zeros(variances.shape) + max(float(family.reg_covar), 1e-20) * self.squared_units()
        )

    def _moments(self, statistics: Arrays, step: Array) -> Arrays:
        """The plain family's statistics of the residuals, once the weights move by ``step``."""
        if self.is_joint:
            second = self._second(statistics, step)
        else:
            second = shifted(statistics["products"], step)[..., -1, -1]
            is_matrix = cast(Gaussian, self.regression.family)._has_matrices  # of a single column
            second = second[..., np.newaxis] if is_matrix else second
        return {"weight": statistics["counts"], "first": 0 * statistics["counts"], "second": second}

    def update(self, statistics: Arrays, step: Array) -> Arrays:
        regression, noise, old = self.regression, self.noise, self.regression.covariances_
        second, weight = noise._pooled(self._moments(statistics, step))
        best = noise.covariances_ = ratio(second, weight, old)
        variances = noise._variances()
        if self.is_joint or not noise._is_auto or self.may_reach_floor(variances):
            floors = self.floors(variances, statistics["counts"])
            n_needed = _STEPS_A_COLUMN * noise.n_columns_ + step.shape[-1]
            is_believed = self.is_joint and noise._is_auto and weight[..., 0, :] >= n_needed
            best = noise._floored(floors, old if noise._is_auto else None, is_believed)
        if (
            self.is_joint
            and "covariances" in regression._fixed
            and not regression._is_fixed("covariances")
        ):
            best = held_covariances(best, regression._held("covariances"), old)
        return {"covariances": best}

    def gradient(self, statistics: Arrays) -> tuple[Array, Arrays]:
        slopes = statistics["products"][..., -1, :-1]
        own = self.noise._gradient(self._moments(statistics, 0 * slopes))["covariances"]
        return inverses(self.noise_covariances()) @ slopes, {"covariances": own}

    def tails(self, y: Array, eta: Array) -> Array:
        return of_scipy(stats.norm(eta, np.sqrt(self.noise_variances())), y[:, np.newaxis])

    def _second(self, statistics: Arrays, step: Array) -> Array:
        """The products of the columns' residuals, once the weights have moved by ``step``."""
        products = statistics["products"]
        halfway = products[..., -1, :-1] - step @ products[:, 0, :-1, :-1] / 2
        change = halfway @ step.swapaxes(1, 2)
        return statistics["second"] - (change + change.swapaxes(1, 2))

    def restate(self, statistics: Arrays, step: Array, old: "Regression") -> Arrays:
        second = {"second": self._second(statistics, step)} if self.is_joint else {}
        return super().restate(statistics, step, old) | second

    def draw(self, eta: Array, states: Array, rng: np.random.Generator) -> Array:
        return eta + self.noise.sample(states, rng)

    def moments(self, eta: Array, states: Array) -> tuple[Array, Array]:
        return eta, self.noise_variances()[states]
