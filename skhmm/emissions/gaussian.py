"""A normal distribution for each state."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._checks import ParameterError, check_floats
from .._typing import Array, Arrays
from ..inference.runner import Scorer
from .base import Adder, Emission, mean_and_variance, ratio
from .covariance import floor_eigenvalues, is_positive_definite
from .guesses import Sample
from .normal import DiagonalNormals, FullNormals

COVARIANCE_TYPES = ("diag", "full", "tied", "spherical")
_LEAST_FLOOR = 1e-20  # even with reg_covar=0, a constant channel must not have variance 0
_FARTHEST = 1e7  # in spreads; beyond it, squared distances would swamp all the others


@dataclass
class Gaussian(Emission):
    """``means[k]`` and ``covariances``, shaped as in ``sklearn.mixture``.

    The statistics are moments about the current means, so a large offset costs no digits.
    """

    n_states: int
    n_channels: int
    covariance_type: str
    floor: float = 0.0
    centre: Array = field(default_factory=lambda: np.zeros(1))
    spread: Array = field(default_factory=lambda: np.ones(1))
    """The robust spread of each channel, or 0 if it is constant."""
    n_mix: int | None = None
    """Normal distributions a state, in a mixture."""

    @property
    def layout(self) -> tuple[int, ...]:
        """How the normal distributions are arranged. ``tied`` ties along the last axis."""
        return (self.n_states,) if self.n_mix is None else (self.n_states, self.n_mix)

    @property
    def has_matrices(self) -> bool:
        return self.covariance_type in ("full", "tied")

    @property
    def scale(self) -> Array:
        return np.where(self.spread > 0, self.spread, np.ones(self.n_channels))

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        layout, width = self.layout, self.n_channels
        covariances = {
            "diag": (*layout, width),
            "full": (*layout, width, width),
            "tied": (*layout[:-1], width, width),
            "spherical": layout,
        }
        return {"means": (*layout, width), "covariances": covariances[self.covariance_type]}

    def check(self, name: str, value: Any, label: str) -> Array:
        if name == "means":
            return check_floats(label, value, self.shapes[name])
        label = f"{label} (covariance_type={self.covariance_type!r})"
        array = check_floats(label, value, self.shapes[name])
        if not self.has_matrices:
            if array.min() < np.finfo(float).tiny:
                raise ParameterError(f"{label} must be positive; got {array.min()}.")
            return array
        if is_positive_definite(array):
            spreads = np.sqrt(np.diagonal(array, axis1=-2, axis2=-1))[..., np.newaxis]
            mirrored = array.swapaxes(-1, -2)
            if (np.abs(array - mirrored) <= 1e-6 * spreads * spreads.swapaxes(-1, -2)).all():
                return array
        raise ParameterError(f"{label} must hold symmetric, positive definite matrices.")

    def _flat(self, params: Arrays) -> tuple[Array, Array]:
        """One mean, and one matrix or row of variances, for each normal distribution."""
        width, covariances = self.n_channels, params["covariances"]
        if self.covariance_type == "spherical":
            covariances = covariances[..., np.newaxis].repeat(width, axis=-1)
        elif self.covariance_type == "tied":
            covariances = covariances[..., np.newaxis, :, :].repeat(self.layout[-1], axis=-3)
        each = (width, width) if self.has_matrices else (width,)
        return params["means"].reshape(-1, width), covariances.reshape(-1, *each)

    def _normals(self, params: Arrays) -> DiagonalNormals | FullNormals:
        return (FullNormals if self.has_matrices else DiagonalNormals)(*self._flat(params))

    def scorer(self, params: Arrays) -> Scorer:
        return Scorer(self._normals(params).log_density)

    def zero_statistics(self) -> Arrays:
        shape = (int(np.prod(self.layout)), self.n_channels)
        second = (*shape, self.n_channels) if self.has_matrices else shape
        return {"weight": np.zeros(shape), "first": np.zeros(shape), "second": np.zeros(second)}

    def adder(self, params: Arrays) -> Adder:
        return self._normals(params).add_moments

    def rebase(self, statistics: Arrays, old: Arrays, new: Arrays) -> Arrays:
        shift = (new["means"] - old["means"]).reshape(-1, self.n_channels)
        first = statistics["first"] - statistics["weight"] * shift
        change = (statistics["first"] + first) / 2
        if self.has_matrices:
            cross = change[:, :, np.newaxis] * shift[:, np.newaxis]
            second = statistics["second"] - (cross + cross.swapaxes(1, 2))
        else:
            second = statistics["second"] - 2 * change * shift
        return statistics | {"first": first, "second": second}

    def update(self, params: Arrays, statistics: Arrays, fixed: Collection[str]) -> Arrays:
        means = params["means"]
        weight = statistics["weight"].reshape(means.shape)
        if "means" not in fixed:
            first = statistics["first"].reshape(means.shape)
            means = means + ratio(first, weight, np.zeros(means.shape))
        if "covariances" in fixed:
            return {"means": means}
        second = self.rebase(statistics, params, {"means": means})["second"]
        second = second.reshape(*self.layout, *second.shape[1:])
        if self.has_matrices:
            weight = weight[..., np.newaxis]
        if self.covariance_type in ("tied", "spherical"):
            axis = -3 if self.has_matrices else -1
            second, weight = second.sum(axis=axis), weight.sum(axis=axis)
        covariances = ratio(second, weight, params["covariances"])
        return self.constrain({"means": means, "covariances": covariances}, fixed)

    def constrain(self, params: Arrays, fixed: Collection[str]) -> Arrays:
        if "covariances" in fixed:
            return params
        floor, covariances = max(self.floor, _LEAST_FLOOR), params["covariances"]
        if self.has_matrices:
            covariances = floor_eigenvalues(covariances, self.scale, floor)
        elif self.covariance_type == "diag":
            covariances = np.maximum(covariances, floor * self.scale**2)
        else:
            covariances = np.maximum(covariances, floor * (np.mean(self.spread**2) or 1.0))
        return params | {"covariances": covariances}

    def coordinates(self, steps: Array) -> Array:
        return np.nan_to_num((steps - self.centre) / self.scale).clip(-_FARTHEST, _FARTHEST)

    def start(self, sample: Sample, shares: Array, rng: np.random.Generator) -> Arrays:
        variances = self.scale**2
        if self.covariance_type != "diag":
            variances = np.diag(variances) if self.has_matrices else variances.mean()
        params = {
            "means": np.zeros(self.shapes["means"]) + self.centre,
            "covariances": np.zeros(self.shapes["covariances"]) + variances,
        }
        return self.fit_sample(params, sample, shares)

    def draw(self, params: Arrays, before: Array, states: Array, rng: np.random.Generator) -> Array:
        means, covariances = self._flat(params)
        noise = rng.standard_normal((len(states), self.n_channels))
        if not self.has_matrices:
            return means[states] + noise * np.sqrt(covariances)[states]
        for state, factor in enumerate(np.linalg.cholesky(covariances)):
            noise[states == state] = noise[states == state] @ factor.T
        return means[states] + noise

    def predict(self, params: Arrays, before: Array, states: Array) -> Arrays:
        means, variances = self._flat(params)
        if self.has_matrices:
            variances = np.diagonal(variances, axis1=1, axis2=2)
        return mean_and_variance(states, means, variances)

    def count_free(self, allowed_moves: Array) -> dict[str, int]:
        counts = {name: int(np.prod(shape)) for name, shape in self.shapes.items()}
        if self.has_matrices:
            n_rows = counts["covariances"] // self.n_channels
            counts["covariances"] = n_rows * (self.n_channels + 1) // 2
        return counts

    def sort_keys(self, params: Arrays) -> Array:
        return params["means"]

    def reorder(self, params: Arrays, order: Array) -> Arrays:
        if self.covariance_type == "tied" and self.n_mix is None:
            return {"means": params["means"][order]}
        return super().reorder(params, order)
