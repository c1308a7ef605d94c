"""A normal distribution for each state."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import stats

from .._base import saveable
from .._checks import ParameterError, check_floats, check_non_negative, check_option
from .._typing import Array, Arrays, Covariates
from ..inference.lanes import to_lanes
from ..inference.runner import Adder, Scorer
from . import tails
from .arithmetic import ratio
from .base import Emission
from .floors import DEFAULT_FLOOR, floor_matrices, inverses, is_positive_definite, variance_floors
from .guesses import Sample
from .held_normals import conditional_shifts, held_covariances
from .normal import DiagonalNormals, FullNormals

_LEAST_FLOOR = 1e-20  # even with reg_covar=0, a constant channel must not have variance 0
_FARTHEST = 1e7  # in spreads; beyond it, squared distances would swamp all the others
_STEPS_A_CHANNEL = 10  # with as many, a covariance matrix is believed
_THINNEST = 0.01  # of a narrow state's own variances, in any direction


@saveable
class Gaussian(Emission):
    """Real numbers. Missing columns are marginalised exactly.

    Parameters
    ----------
    covariance_type : {"diag", "full", "tied", "spherical"}, default="diag"
        The form of the covariances, as in ``sklearn.mixture``. "spherical" has one variance for
        all columns, so it alone depends on their units.
    reg_covar : float or "auto", default="auto"
        A floor under variances (eigenvalues, for matrices), as a fraction of ``spread_ ** 2``.
        "auto" is 0.001, and less for states that really are narrower. Unless it is 0, no state
        may sit on a value that merely keeps turning up, as rounded ones do.
    covariates : list of str or int, default=None
        Columns of X on which the mean depends linearly. See ``Regression``.
    lags : int, default=0
        How many earlier steps it depends on too: with several columns, a vector autoregression.

    Attributes
    ----------
    means_ : ndarray of shape (n_states, n_columns)
        Each state's mean.
    covariances_ : ndarray
        ``(n_states, n_columns)`` if "diag", ``(n_states, n_columns, n_columns)`` if "full",
        ``(n_columns, n_columns)`` if "tied", and ``(n_states,)`` if "spherical".
    centre_, spread_ : ndarray of shape (n_columns,)
        The median and a robust standard deviation of each training column.

    Examples
    --------
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.Gaussian())
    >>> model.fit([[0.0], [1.0], [2.0], [3.0]]).emissions_.covariances_
    array([[1.25]])
    """

    parameters = {"means": "real", "covariances": "positive"}
    _is_exact = True
    _location = "means"
    means_: Array
    covariances_: Array
    centre_: Array
    spread_: Array

    def __init__(
        self,
        covariance_type: str = "diag",
        *,
        reg_covar: float | str = "auto",
        covariates: Covariates = None,
        lags: int = 0,
    ) -> None:
        self.covariance_type = covariance_type
        self.reg_covar = reg_covar
        self.covariates = covariates
        self.lags = lags

    def _check_settings(self) -> None:
        check_option("covariance_type", self.covariance_type, ("diag", "full", "tied", "spherical"))
        if not self._is_auto:
            check_non_negative("reg_covar, unless it is 'auto',", self.reg_covar)

    @property
    def _is_auto(self) -> bool:
        return isinstance(self.reg_covar, str) and self.reg_covar == "auto"

    @property
    def _has_floor(self) -> bool:
        return self.reg_covar != 0

    @property
    def _layout(self) -> tuple[int, ...]:
        """How the normal distributions are arranged. ``tied`` ties along the last axis."""
        return (self.n_states_,)

    @property
    def _has_matrices(self) -> bool:
        return self.covariance_type in ("full", "tied")

    def _covariance_shapes(self) -> dict[str, tuple[int, ...]]:
        layout, width = self._layout, self.n_columns_
        return {
            "diag": (*layout, width),
            "spherical": layout,
            "full": (*layout, width, width),
            "tied": (*layout[:-1], width, width),
        }

    def parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        if (covariances := self._covariance_shapes().get(self.covariance_type)) is None:
            self._check_settings()
        return {"means": (*self._layout, self.n_columns_), "covariances": covariances or ()}

    def _check_value(self, name: str, value: object, label: str) -> Array:
        if name != "covariances":
            return super()._check_value(name, value, label)
        label = f"{label} (covariance_type={self.covariance_type!r})"
        array = check_floats(label, value, self.parameter_shapes()[name])
        if not self._has_matrices:
            if array.min() < np.finfo(float).tiny:
                raise ParameterError(f"{label} must be positive; got {array.min()}.")
            return array
        if not _are_covariances(array):
            raise ParameterError(f"{label} must hold symmetric, positive definite matrices.")
        return array

    def _declare(self, values: Arrays) -> Self:
        means, covariances = values["means"], values["covariances"]
        n_axes = len(self._replace(n_states_=1)._layout)
        if means.ndim == n_axes:  # one column may be given flat
            means = means[..., np.newaxis]
            if covariances.ndim == n_axes and self.covariance_type == "diag":
                covariances = covariances[..., np.newaxis]
        if means.ndim != n_axes + 1 or not means.size:
            raise ParameterError(f"means must be shaped as means_; got {means.shape}.")
        new = self._replace(n_states_=len(means), n_columns_=means.shape[-1])
        return new._with_values(values | {"means": means, "covariances": covariances})

    def _implied_settings(self, values: Arrays, known: Sequence[str]) -> dict[str, object]:
        if "covariance_type" in known:
            return {}
        new = self._declare(values)
        new, covariances = new._replace(n_mix=new.means_.shape[1]), new.covariances_
        types = [
            name for name, shape in new._covariance_shapes().items() if shape == covariances.shape
        ]
        if types == ["diag", "tied"] and len(covariances.T) > 1 and _are_covariances(covariances):
            if covariances.min() > 0:
                raise ParameterError(
                    "covariances could be one tied matrix, or each state's variances. Say which, "
                    "with covariance_type='tied' or covariance_type='diag'."
                )
            return {"covariance_type": "tied"}
        return {"covariance_type": types[0]} if types else {}

    def _constraint(self, name: str) -> str:
        is_matrix = name == "covariances" and self._has_matrices
        return "covariance" if is_matrix else self.parameters[name]

    def _reorder(self, order: Array, statistics: Arrays) -> tuple[Self, Arrays]:
        is_shared = self.covariance_type == "tied" and len(self._layout) == 1
        values = {n: v[order] for n, v in self._values().items() if not is_shared or n == "means"}
        return self._with_values(values), {
            name: statistics[name].reshape(len(order), -1)[order].reshape(zero.shape)
            for name, zero in self._zero_statistics().items()
        }

    def _each_covariance(self) -> Array:
        """One matrix, or one row of variances, for each normal distribution."""
        if self.covariance_type == "spherical":
            return self.covariances_[..., np.newaxis].repeat(self.n_columns_, axis=-1)
        if self.covariance_type == "tied":
            return self.covariances_[..., np.newaxis, :, :].repeat(self._layout[-1], axis=-3)
        return self.covariances_

    def _variances(self) -> Array:
        each = self._each_covariance()
        return np.diagonal(each, axis1=-2, axis2=-1) if self._has_matrices else each

    def _flat(self) -> tuple[Array, Array]:
        each = self._each_covariance()
        return self.means_.reshape(-1, self.n_columns_), each.reshape(
            -1, *each.shape[len(self._layout) :]
        )

    def _normals(self) -> DiagonalNormals | FullNormals:
        return (FullNormals if self._has_matrices else DiagonalNormals)(*self._flat())

    def _scorer(self) -> Scorer:
        return Scorer(self.n_states_, self._normals().log_density)

    def _zero_statistics(self) -> Arrays:
        """Moments about the current means, so that a large offset costs no digits."""
        shape = (math.prod(self._layout), self.n_columns_)
        second = (*shape, self.n_columns_) if self._has_matrices else shape
        return {"weight": np.zeros(shape), "first": np.zeros(shape), "second": np.zeros(second)}

    def _adder(self) -> Adder:
        return self._normals().add_moments

    def _component_weights(self) -> Array:
        return np.ones(self._layout)

    def _own_statistics(self, count: float) -> Arrays:
        weight = count * self._component_weights().reshape(-1, 1).repeat(self.n_columns_, axis=1)
        second = (weight[:, 0] * self._flat()[1].T).T
        return {"weight": weight, "first": 0 * weight, "second": second}

    def _restate(self, statistics: Arrays, old: Self) -> Arrays:
        if self.means_ is old.means_:
            return statistics
        shift = (self.means_ - old.means_).reshape(-1, self.n_columns_)
        first = statistics["first"] - statistics["weight"] * shift
        both = statistics["first"] + first
        if self._has_matrices:
            cross = both[:, :, np.newaxis] / 2 * shift[:, np.newaxis]
            second = statistics["second"] - (cross + cross.swapaxes(1, 2))
        else:
            second = statistics["second"] - both * shift
        return statistics | {"first": first, "second": second}

    def _maximise(self, statistics: Arrays) -> Self:
        shape = self.means_.shape
        counts = statistics["weight"].reshape(shape)
        shift = ratio(statistics["first"].reshape(shape), counts, np.zeros(shape))
        if self._has_matrices and "means" in self._fixed:
            shift = conditional_shifts(shift, self._held("means"), self._each_covariance())
        new = self._replace(means_=self._unless_fixed("means", self.means_ + shift))
        if self._is_fixed("covariances"):
            return new
        second, weight = self._pooled(new._restate(statistics, self))
        new.covariances_ = ratio(second, weight, self.covariances_)
        if self._has_floor:
            # A floor that follows the data only stops a variance from shrinking, so EM never falls.
            variances = new._variances() * _THINNEST if self._has_matrices else new._variances()
            floors = self._variance_floors(new.means_, variances, counts)
            is_believed = (
                weight[..., 0, :] >= _STEPS_A_CHANNEL * self.n_columns_
                if self._has_matrices
                else False
            )
            new.covariances_ = new._floored(floors, self.covariances_, self._is_auto & is_believed)
        if "covariances" not in self._fixed:
            return new._constrained()
        best = new._replace(_fixed={})._constrained().covariances_
        if self._has_matrices:
            best = held_covariances(best, self._held("covariances"), self.covariances_)
        return new._replace(covariances_=self._unless_fixed("covariances", best))

    def _pooled(self, statistics: Arrays) -> tuple[Array, Array]:
        """The sum of squares behind each of ``covariances_``, and its weight."""
        second, counts = statistics["second"], statistics["weight"].reshape(self.means_.shape)
        second = second.reshape(*self._layout, *second.shape[1:])
        weight = counts[..., np.newaxis] if self._has_matrices else counts
        if self.covariance_type in ("tied", "spherical"):
            axis = -3 if self._has_matrices else -1
            return second.sum(axis=axis), weight.sum(axis=axis)
        return second, weight

    def _gradient(self, statistics: Arrays) -> Arrays:
        first, covariances = statistics["first"].reshape(self.means_.shape), self.covariances_
        second, weight = self._pooled(statistics)
        if not self._has_matrices:
            spread = (second / covariances - weight) / (2 * covariances)
            return {"means": first / self._variances(), "covariances": spread}
        precisions = inverses(covariances)
        return {
            "means": (inverses(self._each_covariance()) @ first[..., np.newaxis])[..., 0],
            "covariances": precisions @ (second - weight * covariances) @ precisions / 2,
        }

    def _axes(self, name: str) -> tuple[str, ...]:
        is_tied = name == "covariances" and self.covariance_type == "tied"
        leading = ("state", "component")[: len(self._layout) - is_tied]
        return *leading, *["column"] * (len(self.parameter_shapes()[name]) - len(leading))

    def _tails(self, encoded: Sequence[Array]) -> Array:
        shape = self.n_states_, -1, self.n_columns_
        normals = stats.norm(self.means_.reshape(shape), np.sqrt(self._variances()).reshape(shape))
        each = tails.of_scipy(normals, encoded[0][:, np.newaxis, np.newaxis])
        return np.einsum("...kmc,km->...kc", each, self._component_weights().reshape(shape[:2]))

    def _variance_floors(self, means: Array, variances: Array, counts: Array) -> Array:
        share = DEFAULT_FLOOR if self._is_auto else max(float(self.reg_covar), _LEAST_FLOOR)
        scales = self._scales()
        return variance_floors(scales, share, means, variances, counts * self._is_auto)

    def _floored(
        self, floors: Array, old: Array | None = None, is_believed: Array | bool = False
    ) -> Array:
        """Raise the covariances to floors, which broadcast like means, but not past ``old``."""
        if self.covariance_type == "tied":
            floors = floors.min(axis=-2)
        if self._has_matrices:
            return floor_matrices(self.covariances_, floors, old, is_believed)
        if self.covariance_type == "spherical":  # constant columns have no say
            floors = (floors * ((self.spread_ > 0) | (not self.spread_.any()))).mean(axis=-1)
        return np.maximum(self.covariances_, floors if old is None else np.minimum(floors, old))

    def _constrained(self) -> Self:
        if self._is_auto or "covariances" in self._fixed:
            return self
        floors = max(float(self.reg_covar), _LEAST_FLOOR) * self._units() ** 2
        return self._replace(covariances_=self._floored(floors[np.newaxis]))

    def _on_floor(self, counts: Array) -> Array:
        if not self._has_floor or self._is_fixed("covariances"):
            return np.zeros((self.n_states_, self.n_columns_), bool)
        counts = (counts * self._component_weights().T).T[..., np.newaxis]
        is_low = self._variances() <= 1.001 * self._variance_floors(
            self.means_, 0 * self.means_, counts
        )
        if "covariances" in self._fixed:
            is_low &= ~self._replace(covariances_=self._held("covariances"))._variances()
        return np.any(is_low.reshape(self.n_states_, -1, self.n_columns_), axis=1)

    def _units(self) -> Array:
        return np.where(self.spread_ > 0, self.spread_, 1.0)

    def _coordinates(self, encoded: Sequence[Array], weights: Array) -> Array:
        return np.nan_to_num((encoded[0] - self.centre_) / self._units()).clip(
            -_FARTHEST, _FARTHEST
        )

    def _start(self, sample: Sample, responsibilities: Array, rng: np.random.Generator) -> Self:
        variances, shapes = self._units() ** 2, self.parameter_shapes()
        if self.covariance_type != "diag":
            variances = np.diag(variances) if self._has_matrices else variances.mean()
        wide = self._replace(
            means_=np.zeros(shapes["means"]) + self.centre_,
            covariances_=np.zeros(shapes["covariances"]) + variances,
            _fixed={},
        )
        statistics = wide._zero_statistics()
        weights = to_lanes(responsibilities * sample.weights[:, np.newaxis], 0.0)
        wide._normals().add_moments([to_lanes(sample.steps[0])], weights, statistics)
        return Gaussian._maximise(wide, statistics)._replace(_fixed=self._fixed)

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        means, covariances = self._flat()
        noise = rng.standard_normal((len(states), self.n_columns_))
        if not self._has_matrices:
            return means[states] + noise * np.sqrt(covariances)[states]
        for state, factor in enumerate(np.linalg.cholesky(covariances)):
            noise[states == state] = noise[states == state] @ factor.T
        return means[states] + noise

    def mean_and_variance(self) -> tuple[Array, Array]:
        return self.means_, self._variances()


def _are_covariances(matrices: Array) -> bool:
    if not is_positive_definite(matrices):
        return False
    spreads = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))[..., np.newaxis]
    asymmetry = np.abs(matrices - matrices.swapaxes(-1, -2))
    return bool((asymmetry <= 1e-6 * spreads * spreads.swapaxes(-1, -2)).all())
