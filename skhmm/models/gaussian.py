"""HMMs whose states emit from a normal distribution, or from a mixture of them."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._base import public
from .._checks import ParameterError, check_floats, check_integer, check_non_negative, check_option
from .._typing import Array, Seed
from ..emissions.base import Emission
from ..emissions.covariance import robust_centre_and_spread
from ..emissions.gaussian import COVARIANCE_TYPES, Gaussian
from ..emissions.mixture import GaussianMixture
from ..sequences.features import check_channel_count
from ..sequences.numbers import LARGEST_VALUE, to_numbers
from ..sequences.packed import Sequences
from ..training.corpus import Pool, draw_pool
from .docstrings import fill_sections
from .hmm import BaseHMM
from .numeric import NumericModel

_SPREAD_WIDTH = 32  # a spread needs fewer steps than a start does


class _NormalHMM(NumericModel, BaseHMM):
    covariance_type: str
    reg_covar: float
    means_init: Any
    covariances_init: Any

    def _check_params(self) -> None:
        super()._check_params()
        check_option("covariance_type", self.covariance_type, COVARIANCE_TYPES)
        check_non_negative("reg_covar", self.reg_covar)

    def _survey(self, data: Sequences, weights: Array) -> dict[str, Any]:
        pool = draw_pool(data, weights, _SPREAD_WIDTH * data.n_channels)
        steps = to_numbers(Sequences.single(pool.steps, data.is_text)).values
        return super()._survey(data, weights) | {"pool": replace(pool, steps=np.asarray(steps))}

    def _adopt(self, surveys: list[dict[str, Any]], continuing: bool) -> None:
        super()._adopt(surveys, continuing)
        known = self._scales() if continuing and hasattr(self, "spread_") else None
        pools = [survey["pool"] for survey in surveys if survey["is_observed"]]
        if not pools or (known and known["spread"].all()):
            return
        pool = Pool.join(pools)
        check_channel_count(Sequences.single(pool.steps), self.n_features_in_, type(self).__name__)
        centre, spread = robust_centre_and_spread(pool.steps, pool.weights)
        if ((spread > 0) & (spread < 1 / LARGEST_VALUE)).any():
            raise ValueError(
                "A channel of X varies by under 1e-100, too little to square. Rescale it."
            )
        if known:  # only channels that were constant so far get a new floor
            centre, spread = known["centre"], np.where(known["spread"] > 0, known["spread"], spread)
        self.centre_: Array = centre
        self.spread_: Array = spread

    def _scales(self) -> dict[str, Any]:
        shape, names = (self.n_features_in_,), ("centre", "spread")
        return {name: check_floats(name + "_", getattr(self, name + "_"), shape) for name in names}

    def _settings(self) -> dict[str, Any]:
        check_option("covariance_type", self.covariance_type, COVARIANCE_TYPES)
        n_channels = check_integer("n_features_in_", self.n_features_in_)
        return {"n_channels": n_channels, "covariance_type": self.covariance_type}

    def _learning_family(self) -> Emission:
        family: Any = self._family(self.n_states)
        scales = self._scales() if hasattr(self, "spread_") else {}
        return replace(family, floor=self.reg_covar, **scales)

    def _declare_normals(self, n_axes: int, has_type: bool) -> None:
        """Read the channel count, and the covariance type if it wasn't given, off the shapes."""
        if self.means_init.ndim == n_axes:
            self.means_init = self.means_init[..., np.newaxis]
            if self.covariances_init.ndim == n_axes and self.covariance_type == "diag":
                self.covariances_init = self.covariances_init[..., np.newaxis]
        if self.means_init.ndim != n_axes + 1 or not self.means_init.size:
            raise ParameterError(f"means must be shaped as means_; got {self.means_init.shape}.")
        self.n_features_in_ = self.means_init.shape[-1]
        if not has_type and self.covariances_init.shape != self.means_init.shape:
            types = {n_axes: "spherical", n_axes + 2: "full"}
            is_tied = self.covariances_init.shape[-2:] == (self.n_features_in_,) * 2
            fallback = "tied" if is_tied else "diag"
            self.covariance_type = types.get(self.covariances_init.ndim, fallback)


@public
@fill_sections
class GaussianHMMEstimator(_NormalHMM):
    """A hidden Markov model in which each state emits from a normal distribution.

    Missing steps and channels are marginalised exactly. Learned ergodic states are sorted by
    their mean in the first channel.

    Parameters
    ----------
    <n_states>
    <gaussian_parameters>
    <common_parameters>

    Attributes
    ----------
    means_ : ndarray of shape (n_states, n_channels)
        Each state's mean.
    covariances_ : ndarray
        ``(n_states, n_channels)`` if "diag", ``(n_states, n_channels, n_channels)`` if "full",
        ``(n_channels, n_channels)`` if "tied", and ``(n_states,)`` if "spherical".
    <gaussian_attributes>
    <common_attributes>

    Examples
    --------
    >>> import numpy as np
    >>> from skhmm import GaussianHMMEstimator
    >>> series = np.array([[0.1], [-0.2], [0.0], [5.1], [4.8], [5.2], [0.2], [-0.1]])
    >>> GaussianHMMEstimator(n_states=2, random_state=0).fit(series).predict(series)
    array([0, 0, 0, 1, 1, 1, 0, 0])
    """

    _emission_names = ("means", "covariances")

    def __init__(
        self,
        n_states: int = 3,
        *,
        covariance_type: str = "diag",
        reg_covar: float = 1e-3,
        means_init: Any = None,
        covariances_init: Any = None,
        topology: Any = "ergodic",
        model_end: bool = False,
        algorithm: str = "baum-welch",
        transition_prior: float = 0.01,
        startprob_init: Any = None,
        transmat_init: Any = None,
        fixed: Any = (),
        n_init: int | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-6,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    @classmethod
    def from_parameters(
        cls,
        *,
        startprob: Any,
        transmat: Any,
        means: Any,
        covariances: Any,
        endprob: Any = None,
        **params: Any,
    ) -> Self:
        """Build a model from known parameters.

        Parameters
        ----------
        startprob : array-like of shape (n_states,)
            The probability of starting in each state.
        transmat : array-like of shape (n_states, n_states)
            The probability of each move.
        means, covariances : array-like, shaped as ``means_`` and ``covariances_``
            Each state's distribution. One channel may be given as flat lists.
        endprob : array-like of shape (n_states,), default=None
            The probability of stopping in each state, if the model has an end.
        **params : dict
            Other constructor parameters. ``covariance_type`` defaults to what the shape shows.

        Returns
        -------
        self
            A model that needs no ``fit``. If it is fitted, it starts from these parameters.
        """
        given = {"startprob": startprob, "transmat": transmat, "endprob": endprob}
        model = cls._unfitted_from(given | {"means": means, "covariances": covariances}, params)
        model._declare_normals(1, "covariance_type" in params)
        return model._become(endprob)

    def _family(self, n_states: int) -> Gaussian:
        return Gaussian(n_states, **self._settings())


@public
@fill_sections
class GaussianMixtureHMMEstimator(_NormalHMM):
    """A hidden Markov model in which each state emits from a mixture of normal distributions.

    Learned ergodic states are sorted by their overall mean in the first channel.

    Parameters
    ----------
    <n_states>
    n_mix : int, default=2
        The number of components in each state, at most 1,000.
    weights_init : array-like of shape (n_states, n_mix), default=None
        Where ``weights_`` starts.
    <gaussian_parameters>
    <common_parameters>

    Attributes
    ----------
    weights_ : ndarray of shape (n_states, n_mix)
        The share of each component in its state.
    means_ : ndarray of shape (n_states, n_mix, n_channels)
        Each component's mean.
    covariances_ : ndarray
        For each state, what ``sklearn.mixture.GaussianMixture`` holds. So "tied" shares one
        matrix among the components of a state.
    <gaussian_attributes>
    <common_attributes>

    Examples
    --------
    >>> import numpy as np
    >>> from skhmm import GaussianMixtureHMMEstimator
    >>> series = np.random.default_rng(0).normal(size=(300, 2))
    >>> GaussianMixtureHMMEstimator(2, n_mix=3, random_state=0).fit(series).means_.shape
    (2, 3, 2)
    """

    _emission_names = ("means", "covariances", "weights")
    n_mix: int

    def __init__(
        self,
        n_states: int = 3,
        *,
        n_mix: int = 2,
        weights_init: Any = None,
        covariance_type: str = "diag",
        reg_covar: float = 1e-3,
        means_init: Any = None,
        covariances_init: Any = None,
        topology: Any = "ergodic",
        model_end: bool = False,
        algorithm: str = "baum-welch",
        transition_prior: float = 0.01,
        startprob_init: Any = None,
        transmat_init: Any = None,
        fixed: Any = (),
        n_init: int | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-6,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    @classmethod
    def from_parameters(
        cls,
        *,
        startprob: Any,
        transmat: Any,
        weights: Any,
        means: Any,
        covariances: Any,
        endprob: Any = None,
        **params: Any,
    ) -> Self:
        """Build a model from known parameters.

        Parameters
        ----------
        startprob : array-like of shape (n_states,)
            The probability of starting in each state.
        transmat : array-like of shape (n_states, n_states)
            The probability of each move.
        weights, means, covariances : array-like, shaped as the fitted attributes
            Each state's mixture.
        endprob : array-like of shape (n_states,), default=None
            The probability of stopping in each state, if the model has an end.
        **params : dict
            Other constructor parameters. ``covariance_type`` defaults to what the shape shows.

        Returns
        -------
        self
            A model that needs no ``fit``. If it is fitted, it starts from these parameters.
        """
        given = {"startprob": startprob, "transmat": transmat, "endprob": endprob}
        given |= {"weights": weights, "means": means, "covariances": covariances}
        n_mix = np.atleast_1d(check_floats("weights", weights)).shape[-1]
        model = cls._unfitted_from(given, {"n_mix": n_mix} | params)
        model._declare_normals(2, "covariance_type" in params)
        return model._become(endprob)

    def _check_params(self) -> None:
        super()._check_params()
        check_integer("n_mix", self.n_mix, high=1000)

    def _family(self, n_states: int) -> GaussianMixture:
        return GaussianMixture(n_states, n_mix=self.n_mix, **self._settings())
