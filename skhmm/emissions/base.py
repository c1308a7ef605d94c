"""The base class of emission families.

A family writes four methods on ordinary arrays. The private methods are what estimators and
training call. Their defaults follow from those four, and the fast families override them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from operator import attrgetter
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from .._base import Estimator
from .._checks import ParameterError, check_floats, check_option, check_size
from .._typing import Array, Arrays, Covariates
from ..inference.lanes import from_lanes, to_lanes
from ..inference.runner import Adder, Scorer
from ..sequences.batch import Batch, Outlier, Subsample
from ..sequences.mapped import Steps, convert_steps
from ..sequences.numbers import to_numbers
from ..sequences.packed import Sequences
from . import adapter, differences, safeguards, tails
from .arithmetic import dirichlet_log_prior, keep_held, mixture_moments
from .clustering import standardised
from .constraints import (
    CONSTRAINTS,
    check_parameter,
    check_support,
    count_free,
    held_entries,
    typical_value,
)
from .distributions import Distribution
from .floors import DEFAULT_FLOOR, variance_floors
from .guesses import GUESSES, Guess, Sample
from .outliers import blank_where, remove_outliers
from .scales import N_QUANTILES, Scales, measure_columns

Summary: TypeAlias = Any
"""What a family must know of some training data to encode it. Only that family reads it."""
_COMPILED = {"log_prob": "_scorer", "statistics": "_adder", "update": "_maximise"}
_get_scales = attrgetter(*(name + "_" for name in Scales._fields))
_SUMMARY_WIDTH = 64  # a column's scale needs fewer steps than a start does
_BOUNDED = ("angle", "binary")
_POOLED_SHARE = 0.01  # of each state's start; a probability that starts at 0 could never grow


class Emission(Estimator):
    """The base class of emission families: what each state of an HMM emits.

    A subclass declares ``parameters`` and ``support``, and writes ``log_prob``, ``statistics``,
    ``update`` and ``sample``. Starts, missing values and everything else follow from those. Its
    constructor, if it has settings, only stores them, as scikit-learn's do. See :doc:`/families`.

    Attributes
    ----------
    parameters : dict
        Each parameter's name and constraint: "real", "positive", "non-negative", "fraction",
        "probability", "simplex" (sums to 1 along the last axis) or "covariance" (matrices on the
        last two axes). A fitted family holds ``name_``, by default ``(n_states, n_columns)``.
    support : str
        What observations may be: "real", "positive", "non-negative", "fraction", "probability",
        "angle", "count" or "binary".
    is_joint : bool
        False if the columns are independent, given the state. If True, a step that lacks one
        column counts as missing.
    n_states_, n_columns_ : int
        The size of a fitted family.

    Examples
    --------
    >>> from skhmm.emissions import Emission, Gamma
    >>> issubclass(Gamma, Emission), Gamma.parameters
    (True, {'means': 'positive', 'shapes': 'positive'})
    """

    parameters: ClassVar[dict[str, str]] = {}
    support: ClassVar[str] = "real"
    is_joint: ClassVar[bool] = False
    n_states_: int
    n_columns_: int
    covariates: Covariates = None
    lags = 0

    _emits_on_arcs: ClassVar[bool] = False
    _is_exact: ClassVar[bool] = False
    """Whether ``update`` is known never to lower the likelihood."""
    _update_sees_fixed: ClassVar[bool] = False
    """Whether ``update`` allows for held entries. A family with its own ``_adder`` must."""
    _location: ClassVar[str | None] = None
    """The parameter that places the states. Where it is given, starts don't guess at them."""
    _starts_vary: ClassVar[bool] = False
    """Whether starts differ even where each step's state is known."""
    _outlier_gap: ClassVar[float] = 2.0
    """How far beyond all other values an outlier lies, in units of their range."""
    _grid_margin: ClassVar[float] = 1.0
    """How many times a normal state's variance it takes to stay off one rounded value."""
    _n_arrays = 1
    _fixed: Mapping[str, Array] = {}
    """In training, a mask of the held entries of each parameter that has any; 0-d if all are."""
    _is_differenced = False
    """Whether its statistics are the numerical gradient of ``log_prob``, in place of its own."""
    _given: Mapping[str, Array] = {}

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        parent = super(cls, cls)
        for public, private in _COMPILED.items():
            if public in vars(cls) and getattr(parent, private) is not getattr(Emission, private):
                raise TypeError(
                    f"{cls.__name__}.{public} would never be called, as its parent runs compiled "
                    "code in its place. Subclass Emission itself."
                )

    def log_prob(self, x: Array) -> Array:
        """Compute the log density, or log probability, of observations in each state.

        Parameters
        ----------
        x : ndarray of shape (n_steps, 1, n_columns)
            Values in the support, none missing. The middle axis broadcasts over the states.

        Returns
        -------
        ndarray of shape (n_steps, n_states, n_columns) or (n_steps, n_states)
            A term for each column, or a joint family's total. Most built-in ones give totals too.
        """
        return self._log_likelihoods(self._encode(Sequences.single(x[:, 0])))

    def statistics(self, x: Array, weights: Array) -> Arrays:
        """Sum what ``update`` needs over some steps. The sums of separate calls are added.

        Parameters
        ----------
        x : ndarray of shape (n_steps, 1, n_columns)
            As in ``log_prob``. There may be no steps.
        weights : ndarray of shape (n_steps, n_states, n_columns)
            How much each value counts for each state; 0 for one that stands in for a gap. For a
            joint family, the last axis has length 1.

        Returns
        -------
        dict of ndarray
            Weighted sums, each with the states on its first axis.
        """
        return self._sum_steps(self._encode(Sequences.single(x[:, 0])), weights[:, :, 0])

    def update(self, statistics: Arrays) -> Arrays:
        """Estimate the parameters from the statistics of all the steps: the M-step.

        An iterative update need only improve on the present parameters. If it overshoots, its
        step is halved. A state whose new values are not finite keeps its old ones.

        Parameters
        ----------
        statistics : dict of ndarray
            The total of what ``statistics`` returned.

        Returns
        -------
        dict of ndarray
            The new value of each of ``parameters``.
        """
        return self._maximise(statistics)._values()

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        """Draw an observation for each of some states.

        Parameters
        ----------
        states : ndarray of shape (n_steps,)
            The state of each step.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        ndarray of shape (n_steps, n_columns)
            The observations.
        """
        raise NotImplementedError(f"{type(self).__name__} has no sample method.")

    def mean_and_variance(self) -> tuple[Array, Array]:
        """Give each state's moments, for forecasts and to order the states. Optional.

        Returns
        -------
        means, variances : ndarray of shape (n_states, n_columns)
            By default they are estimated from 10,000 draws a state.
        """
        draws = self._draws(10_000)
        return draws.mean(axis=0), draws.var(axis=0)

    def cdf(self, x: Array) -> Array:
        """Compute the probability of a value up to ``x`` in each state, for residuals. Optional.

        Parameters
        ----------
        x : ndarray of shape (n_steps, 1, n_columns)
            As in ``log_prob``.

        Returns
        -------
        ndarray of shape (n_steps, n_states, n_columns)
            Each column's own distribution function, even in a joint family. By default it is
            estimated from up to 131,072 draws a state.
        """
        encoded = self._encode(Sequences.single(x[:, 0]))
        return self._tails(list(map(np.asarray, encoded)))[:2].sum(axis=0)

    def initial_values(self, x: Array, weights: Array) -> Arrays:
        """Give rough parameters for an iterative ``update`` to start from. Optional.

        Parameters
        ----------
        x, weights : ndarray
            As in ``statistics``.

        Returns
        -------
        dict of ndarray
            Values for some of ``parameters``. By default there are none.
        """
        return {}

    def parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        """Give the shape of each parameter, with the states first. Optional.

        Returns
        -------
        dict of tuple
            By default, ``(n_states_, n_columns_)`` for each.
        """
        return dict.fromkeys(self.parameters, (self.n_states_, self.n_columns_))

    # Parameters. A family is never changed in place, so a failed fit leaves it as it was.

    def _replace(self, **attributes: object) -> Self:
        new = object.__new__(type(self))
        new.__dict__ = vars(self) | attributes
        return new

    def _continuing(self, old: Self) -> Self:
        """Return the ``old`` fit, with this family's settings."""
        return self._replace(**{name: v for name, v in vars(old).items() if name.endswith("_")})

    def _names(self) -> list[str]:
        return list(self.parameters)

    def _places(self, given: Mapping[str, Array]) -> bool:
        """Tell whether some given values say where the states lie."""
        return self._location in given if self._location else bool(given)

    def _values(self) -> Arrays:
        return {name: getattr(self, name + "_") for name in self.parameters}

    def _with_values(self, values: Mapping[str, Array]) -> Self:
        return self._replace(**{name + "_": value for name, value in values.items()})

    def _with_typical_values(self) -> Self:
        shapes = self.parameter_shapes()
        return self._with_values(
            {n: typical_value(c, shapes[n]) for n, c in self.parameters.items()}
        )

    def _constraint(self, name: str) -> str:
        """The set in which a parameter lies, where that depends on the settings."""
        return self.parameters[name]

    def _held(self, name: str) -> Array:
        """Mark the entries of a parameter that ``fixed`` holds."""
        is_held = self._fixed[name] if name in self._fixed else False  # noqa: SIM401
        return np.full(self.parameter_shapes()[name], is_held)

    def _is_fixed(self, name: str) -> bool:
        """Tell whether ``fixed`` holds the whole of a parameter."""
        return name in self._fixed and not self._fixed[name].ndim

    def _unless_fixed(self, name: str, value: Array) -> Array:
        """Put the held entries back into a new value of a parameter.

        An M-step must then estimate the other parameters given that result.
        """
        if name not in self._fixed:
            return value
        old = getattr(self, name + "_")
        if self._constraint(name) == "simplex":
            return keep_held(value, self._fixed[name], old)
        return np.where(self._fixed[name], old, value)

    def _check_settings(self) -> None:
        family, name = type(self), type(self).__name__
        needed = ("log_prob", "statistics", "update", "sample")
        missing = [
            method for method in needed if getattr(family, method) is getattr(Emission, method)
        ]
        if missing and family._scorer is Emission._scorer:
            raise ParameterError(f"The emission family {name} must define {', '.join(missing)}.")
        if not self.parameters or not isinstance(self.parameters, Mapping):
            raise ParameterError(f"{name}.parameters must be a dict such as {{'means': 'real'}}.")
        check_option(f"{name}.support", self.support, CONSTRAINTS)
        for parameter, constraint in self.parameters.items():
            check_option(f"{name}.parameters[{parameter!r}]", constraint, CONSTRAINTS)

    def _check_value(self, name: str, value: object, label: str) -> Array:
        return check_parameter(label, value, self.parameters[name], self.parameter_shapes()[name])

    def _checked(self, n_states: int, suffix: str = "_") -> Self:
        """Check the parameters, which users may have edited and kernels trust."""
        new = self._replace(n_states_=n_states)
        for name, value in self._values().items():
            setattr(new, name + "_", new._check_value(name, value, name + suffix))
        return new

    def _implied_settings(self, values: Arrays, known: Sequence[str]) -> dict[str, object]:
        """The settings that follow from the shapes of some parameters, but for those ``known``."""
        return {}

    def _declare(self, values: Arrays) -> Self:
        """Take known parameters, with the number of columns that suits most of their shapes."""
        shapes = {name: value.shape for name, value in values.items()}
        n_states = len(np.atleast_1d(next(iter(values.values()))))
        sizes = sorted({1, *(size for shape in shapes.values() for size in shape[1:] if size)})
        options = [self._replace(n_states_=n_states, n_columns_=size) for size in sizes]
        new = max(options, key=lambda f: len(f.parameter_shapes().items() & shapes.items()))
        return new._with_values(new._unflattened(values))

    def _unflattened(self, values: Arrays) -> Arrays:
        """Let a parameter of one column be given as a flat list."""
        shapes = self.parameter_shapes()
        return {n: v[:, None] if shapes[n] == (*v.shape, 1) else v for n, v in values.items()}

    def _for_training(
        self, n_states: int, given: Mapping[str, object], fixed: Mapping[str, Array]
    ) -> Self:
        """Return a copy that starts from the ``given`` values, and keeps the ``fixed`` entries."""
        new = self._replace(n_states_=n_states)
        if hasattr(self, "spread_"):  # users may have edited the scales, which set the floors
            new = new._with_values(self._scales().checked(self.n_columns_)._asdict())
        shapes = new.parameter_shapes()
        masks = {n: held_entries(n, m, new._constraint(n), shapes[n]) for n, m in fixed.items()}
        new._fixed = {name: mask for name, mask in masks.items() if mask.any()}
        n_values = sum(math.prod(shape) for shape in shapes.values())
        check_size("The emission parameters", n_values, "Use fewer states, or a simpler family.")
        values = new._unflattened({n: check_floats(n + "_init", v) for n, v in given.items()})
        new._given = {name: new._check_value(name, v, name + "_init") for name, v in values.items()}
        return new

    def _after_training(self) -> Self:
        return self._replace(_fixed={}, _given={})

    def _free(self, allowed_moves: Array) -> dict[str, tuple[str, Array]]:
        """Each parameter's constraint, and a mask of the entries that are learned."""
        return {name: (self._constraint(name), ~self._held(name)) for name in self.parameters}

    def _count_free(self, allowed_moves: Array) -> int:
        return sum(count_free(*free) for free in self._free(allowed_moves).values())

    def _reorder(self, order: Array, statistics: Arrays) -> tuple[Self, Arrays]:
        """Renumber the states, in the parameters and in their statistics."""
        new = self._with_values({name: value[order] for name, value in self._values().items()})
        return new, {name: statistics[name][order] for name in self._zero_statistics()}

    def _sort_keys(self) -> tuple[Array, Array]:
        """The ``(states, keys)`` means and variances by which learned states are numbered."""
        means, variances = self.mean_and_variance()
        if np.isfinite(variances).all():
            return means, variances
        low, median, high = np.quantile(self._draws(1000), [0.16, 0.5, 0.84], axis=0)
        return median, (high - low) ** 2 / 4

    # Encoding

    @property
    def _n_inputs(self) -> int:
        """How many columns it encodes: its own, then any covariates."""
        return self.n_columns_

    @property
    def _is_discrete(self) -> bool:
        return self.support in ("count", "binary")

    @property
    def _has_floor(self) -> bool:
        """Whether its variances need a floor that follows the data."""
        return not self._is_discrete

    def _summarise(self, data: Sequences, weights: Array) -> Summary:
        sample = Batch((data.values,), data.offsets, weights).subsample(
            _SUMMARY_WIDTH * (data.n_channels + 3), place=data.place
        )
        steps = replace(data, values=sample.values[0], offsets=np.array([0, len(sample.weights)]))
        return replace(sample, values=(np.asarray(to_numbers(steps).values),))

    def _fit_encoder(
        self, summaries: list[Summary], old: Self | None, given: Mapping[str, object]
    ) -> Self:
        """Learn the columns' scales, or go on from the ``old`` fit."""
        sample = Subsample.join([s for s in summaries if len(s.weights)] or summaries[:1])
        if old is None:
            new = self._replace(n_columns_=sample.values[0].shape[1])
            return new._with_values(measure_columns(sample, self._has_floor)._asdict())
        new = self._continuing(old)
        if not hasattr(old, "spread_"):  # it was given, so its own draws say more than one batch
            draws = old._draws(200).reshape(-1, old.n_columns_)
            sample = Batch((draws,), np.arange(len(draws) + 1)).subsample(1)
            return new._with_values(measure_columns(sample, self._has_floor)._asdict())
        return new._with_values(
            old._scales().extended(sample, old.n_columns_, self._has_floor)._asdict()
        )

    def _scales(self) -> Scales:
        return Scales(*_get_scales(self))

    def _encode(
        self, data: Sequences, warn: bool = True, outliers: list[Outlier] | None = None
    ) -> tuple[Steps, ...]:
        """Return the steps as the scorer takes them. Given a list, move the outliers to it."""
        if not len(data.values):
            return (self._features(np.empty((0, self.n_columns_))),)
        data = to_numbers(data)
        self._check_support(data)
        # A family that was given, and not fitted, has no quantiles to judge outliers by.
        if outliers is not None and hasattr(self, "quantiles_") and self.support not in _BOUNDED:
            quantiles = check_floats("quantiles_", self.quantiles_, (self.n_columns_, N_QUANTILES))
            data = remove_outliers(data, quantiles, self._stabilise, self._outlier_gap, outliers)
        return (convert_steps(data.values, self._features),)

    def _encodes_like(self, other: "Emission") -> bool:
        """Tell whether steps that another family has encoded suit this one too."""
        return type(self) is type(other) and self.n_columns_ == other.n_columns_

    def _check_support(self, data: Sequences) -> None:
        if self.support != "real":
            check_support(self, data, CONSTRAINTS[self.support])

    def _without_mode(self, encoded: Sequence[Steps]) -> tuple[Steps, ...]:
        """Mark as missing the value that keeps turning up in each continuous column, if any."""
        if not self._has_floor:
            return tuple(encoded)
        modes = self._features(self._scales().modes()[np.newaxis])[:, : self.n_columns_]
        return (convert_steps(encoded[0], partial(blank_where, modes)),)

    def _features(self, x: Array) -> Array:
        """What is worth computing once for each step, and not in every pass."""
        return x + 0 * x.sum(axis=1, keepdims=True) if self.is_joint else x  # a gap spreads

    def _stabilise(self, x: Array) -> Array:
        """A rising function under which the family's values are about normal."""
        return np.sqrt(x.clip(0)) if self.support == "count" else x

    # The E-step, in the engine's lane order

    @property
    def _width(self) -> int:
        """How many likelihoods a step takes, which sets how many steps suit the cache."""
        return self.n_states_

    def _given_moves(self, transmat: Array) -> Self:
        return self

    def _scorer(self) -> Scorer:
        return Scorer(self._width, partial(adapter.log_likelihood, self))

    def _zero_statistics(self) -> Arrays:
        return adapter.zero_statistics(self)

    def _adder(self) -> Adder:
        return adapter.adder(self)

    def _log_likelihoods(self, encoded: Sequence[Steps]) -> Array:
        """Score separate steps: ``(steps, states)``."""
        observed = [to_lanes(np.asarray(part)) for part in encoded]
        out = np.empty((len(observed[0]), self.n_states_, observed[0].shape[2]))
        self._scorer().log_likelihood(observed, out)
        return from_lanes(out)[: len(encoded[0])]

    def _sum_steps(self, encoded: Sequence[Steps], weights: Array) -> Arrays:
        """Return the statistics of separate steps, with ``(steps, states)`` weights."""
        sums = self._zero_statistics()
        self._adder()(
            [to_lanes(np.asarray(part)) for part in encoded], to_lanes(weights, 0.0), sums
        )
        return sums

    # The M-step

    def _maximise(self, statistics: Arrays) -> Self:
        with np.errstate(all="ignore"):
            return safeguards.limited(self, adapter.maximise(self, statistics))

    @property
    def _needs_scoring(self) -> bool:
        """Whether entries are held that ``update`` would move, with others that depend on them."""
        if not self._fixed or self._update_sees_fixed or type(self)._adder is not Emission._adder:
            return False
        is_one_each = list(self.parameter_shapes().values()) == [(self.n_states_, self.n_columns_)]
        return (self.is_joint or not is_one_each) and not all(map(self._is_fixed, self.parameters))

    def _halfway_to(self, old: Self) -> Self:
        """Halve the step that led here, unless ``update`` can't have overshot."""
        if self._is_exact:
            return self
        return self._with_values(
            {n: (v + getattr(old, n + "_")) / 2 for n, v in self._values().items()}
        )

    @property
    def _keeps_to_floor(self) -> bool:
        """Whether ``update`` applies the floor under variances itself."""
        return self._is_exact

    def _variance_floors(self, means: Array, variances: Array, counts: Array) -> Array:
        scales = self._scales()
        scales = scales._replace(grid_floors=self._grid_margin * scales.grid_floors)
        return variance_floors(scales, DEFAULT_FLOOR, means, variances, counts)

    def _on_floor(self, counts: Array) -> Array:
        """Mark the ``(states, columns)`` whose variance rests on the floor."""
        if not self._has_floor:
            return np.zeros((self.n_states_, self.n_columns_), bool)
        if not self._keeps_to_floor:
            return safeguards.widths(self, counts[:, np.newaxis]) <= 1.1
        means, variances = self._sort_keys()
        return variances <= 1.001 * self._variance_floors(means, 0 * means, counts[:, np.newaxis])

    def _has_spike(self, counts: Array) -> bool:
        """Tell whether some state may owe its likelihood to one repeated value."""
        return bool(self._on_floor(counts).any())

    def _pseudo_counts(self) -> dict[str, Array | float]:
        """What ``update`` adds to the counts behind each table of probabilities, if anything."""
        return {}

    def _log_prior(self) -> float:
        """The log density, up to a constant, of the prior that ``update`` applies."""
        return sum(
            dirichlet_log_prior(getattr(self, name + "_"), counts)
            for name, counts in self._pseudo_counts().items()
            if not self._is_fixed(name)
        )

    def _restate(self, statistics: Arrays, old: Self) -> Arrays:
        """Restate for this family the statistics that an ``old`` one gathered."""
        return (
            adapter.restate(self, statistics, old) if adapter.COUNTS in statistics else statistics
        )

    def _own_statistics(self, count: float) -> Arrays:
        """The statistics of ``count`` steps a state, drawn from these very parameters."""
        draws = self._draws(min(max(2**22 // self.n_states_**2, 16), 4096))
        weights = np.tile(np.eye(self.n_states_), (len(draws), 1)) * count / len(draws)
        steps = Sequences.single(draws.reshape(-1, self.n_columns_))
        return self._sum_steps(self._encode(steps), weights)

    # Standard errors and residuals

    def _for_gradient(self) -> Self:
        """Return a family whose E-step gathers what ``_gradient`` needs."""
        return self._replace(_is_differenced=type(self)._gradient is Emission._gradient)

    def _gradient(self, statistics: Arrays) -> Arrays:
        """The derivative of the log-likelihood by each entry of each parameter, taken alone.

        By Fisher's identity it is that of the weighted log density, so it follows from the
        statistics of an E-step at these parameters. It leaves out the prior and ignores ``fixed``.
        A row of a simplex may be off by a constant, and a covariance's two mirrored entries get
        half each. A family with its own ``_adder`` must override this.
        """
        return {name: statistics[differences.GRADIENT + name] for name in self.parameters}

    def _axes(self, name: str) -> tuple[str, ...]:
        """What each axis of a parameter runs over, so that a summary can name its entries."""
        sizes = self.parameter_shapes()[name][1:]
        return "state", *("column" if size == self.n_columns_ else "entry" for size in sizes)

    def _observed(self, encoded: Sequence[Array]) -> Array:
        """Undo ``_features``."""
        return encoded[0][:, : self.n_columns_]

    def _distribution(self) -> Distribution | None:
        """The frozen SciPy distribution of each ``(states, columns)``, if there is one."""
        return None

    def _tails(self, encoded: Sequence[Array]) -> Array:
        """Place some steps in each column's distribution: ``(3, steps, states, columns)``.

        See ``tails.py``. A value that adds nothing to the likelihood gets NaN.
        """
        x = self._observed(encoded)[:, np.newaxis]
        if type(self).cdf is not Emission.cdf:
            return tails.of_cdf(self, x)
        distribution = self._distribution()
        return tails.of_draws(self, x) if distribution is None else tails.of_scipy(distribution, x)

    # Starts

    def _coordinates(self, encoded: Sequence[Array], weights: Array) -> Array:
        """Place steps in a space without units or missing values, where they can be clustered."""
        return standardised(self._stabilise(encoded[0][:, : self.n_columns_]), weights)

    def _sample(self, steps: tuple[Array, ...], weights: Array, follows: Array) -> Sample:
        return Sample(steps, weights, follows, cache(lambda: self._coordinates(steps, weights)))

    def _guesses(self) -> Sequence[tuple[Guess, float]]:
        """For each start in turn: how it shares the steps out, and how sticky its moves are."""
        return GUESSES

    def _start(self, sample: Sample, responsibilities: Array, rng: np.random.Generator) -> Self:
        """Return starting parameters that suit a sharing of the sample among the states."""
        new = self._with_typical_values()._replace(_fixed={})
        softened = responsibilities + _POOLED_SHARE * np.average(
            responsibilities, 0, sample.weights
        )
        for weights in (np.ones(responsibilities.shape), softened):
            weights = weights * sample.weights[:, np.newaxis]
            rough = {}
            if type(self).initial_values is not Emission.initial_values:
                with np.errstate(all="ignore"):
                    rough = new.initial_values(*adapter.weighted(new, sample.steps[0], weights))
                new = safeguards.limited(new, rough)
            if len(rough) < len(self.parameters):
                new = new._maximise(new._sum_steps(sample.steps, weights))
        return new._replace(_fixed=self._fixed)

    def _constrained(self) -> Self:
        """Bring parameters that did not come from ``update`` within its limits."""
        return self

    # Drawing and forecasting

    def _draws(self, n_each: int) -> Array:
        """The same ``(n_each, states, columns)`` draws each time."""
        states = np.tile(np.arange(self.n_states_), n_each)
        draws = self.sample(states, np.random.default_rng(0))
        return np.asarray(draws, float).reshape(n_each, self.n_states_, self.n_columns_)

    def _draw(self, before: Array, states: Array, rng: np.random.Generator) -> Array:
        """As ``sample``, given the state before each step too."""
        return self.sample(states, rng)

    def _forecast(self, before: Array, states: Array) -> Arrays:
        """Describe an observation, given the distribution of its state and of the one before."""
        mean, variance = mixture_moments(states, *self.mean_and_variance())
        return {"mean": mean, "variance": variance}
