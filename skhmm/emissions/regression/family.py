"""The family that stands in for one with ``covariates`` or ``lags``."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self, cast

import numpy as np

from ..._base import saveable
from ..._checks import (
    ParameterError,
    check_floats,
    check_integer,
    check_non_negative,
    check_size,
    warn_user,
)
from ..._typing import Array, Arrays
from ...inference.runner import Adder, Scorer
from ...sequences.alphabet import FIRST_SYMBOL, MISSING
from ...sequences.batch import Outlier, Subsample
from ...sequences.design import (
    Column,
    ColumnSummary,
    Design,
    listed_columns,
    observed_labels,
    summarise_columns,
)
from ...sequences.mapped import Steps
from ...sequences.numbers import to_numbers
from ...sequences.packed import Sequences
from ..base import Emission, Summary
from ..bernoulli import Bernoulli
from ..categorical import Categorical
from ..gamma import Gamma
from ..gaussian import Gaussian
from ..guesses import Guess, Sample
from ..negative_binomial import NegativeBinomial
from ..poisson import Poisson
from ..student_t import StudentT
from . import responses, starts, terms
from .gaussian import GaussianResponse

MOST_TERMS = 1000
_RESPONSES: dict[type[Emission], type[responses.Response]] = {
    Gaussian: GaussianResponse,
    StudentT: responses.StudentResponse,
    Bernoulli: responses.BernoulliResponse,
    Categorical: responses.CategoricalResponse,
    Poisson: responses.PoissonResponse,
    NegativeBinomial: responses.NegativeBinomialResponse,
    Gamma: responses.GammaResponse,
}
_POOLED_SHARE = 0.01  # of each state's start, so that a small group still has a regression
_MANY_STEPS, _LARGE_SHARE = 10, 0.1  # of unscored steps, for a warning


class _Summary(NamedTuple):
    labels: list[Column]
    """Of the family's own columns, and then of its covariates."""
    own: Summary
    covariates: list[ColumnSummary]


@saveable
class Regression(Emission):
    """A family whose mean is a regression in each state.

    ``HMMEstimator`` fits one in the place of any family that has ``covariates`` or ``lags``, so
    it is met in ``emissions_``. The link of the mean in state k is
    ``intercept_[k] + coef_[k] @ terms``. See :doc:`/regression`.

    Parameters
    ----------
    family : Emission
        A ``Gaussian``, ``StudentT``, ``Bernoulli``, ``Categorical``, ``Poisson``,
        ``NegativeBinomial`` or ``Gamma``.

    Attributes
    ----------
    intercept_ : ndarray of shape (n_states, n_columns)
        The link of each column's mean where every term is 0. ``Categorical`` has a logit for each
        of ``symbols_`` instead, and the first stays at 0.
    coef_ : ndarray of shape (n_states, n_columns, n_terms)
        The slope of each term, in the units of X.
    terms_ : list of str
        The names of the terms: the lags, latest first, and then the covariates.
    covariances_, scales_, dofs_, shapes_, symbols_ : ndarray
        Those that the family has, as it describes them. They apply around the regression.

    Examples
    --------
    >>> import pandas as pd
    >>> from skhmm import HMMEstimator, emissions
    >>> X = pd.DataFrame({"dose": [0, 1, 2, 3], "effect": [1.1, 2.9, 4.9, 7.1]})
    >>> model = HMMEstimator(1, emissions=emissions.Gaussian(covariates=["dose"]))
    >>> fitted = model.fit(X).emissions_
    >>> fitted.terms_, fitted.coef_.round(2), fitted.intercept_.round(2)
    (['dose'], array([[[2.]]]), array([[1.]]))
    """

    _n_arrays = 2
    """The observations as floats, and the design: 1, then each term standardised. The 1 is NaN
    at a step that is not scored."""
    _past: Array | None = None
    """The lags of the first step of the sequences that it encodes, if they continue others."""
    intercept_: Array
    coef_: Array
    covariances_: Array
    scales_: Array
    dofs_: Array
    family_: Emission
    """The plain family, which checks and encodes the observations."""
    _labels_: list[Column]
    """Of the observed columns."""
    _design_: dict[str, Any]
    """The ``Design`` of the covariates."""
    _centre_: Array
    _scale_: Array
    """Of every term."""
    _spread_: Array
    _grid_floors_: Array
    """Of each observed column."""

    def __init__(self, family: Emission) -> None:
        self.family = family

    # Settings and parameters

    @property
    def covariates(self) -> list[Column]:  # type: ignore[override]
        return listed_columns("covariates", self.family.covariates)

    @property
    def lags(self) -> int:  # type: ignore[override]
        return self.family.lags

    @property
    def support(self) -> str:  # type: ignore[override]
        return self.family.support

    @property
    def parameters(self) -> dict[str, str]:  # type: ignore[override]
        family = self.family
        others = {name: c for name, c in family.parameters.items() if name != family._location}
        return {"intercept": "real", "coef": "real"} | others

    @property
    def symbols_(self) -> Array:
        return cast(Categorical, self.family_).symbols_

    @property
    def terms_(self) -> list[str]:
        names = [label if isinstance(label, str) else f"x{label}" for label in self._labels_]
        levels = [f"[{symbol}]" for symbol in self.symbols_[1:]] if self._has_symbols else [""]
        return [
            self._response.lag_form.format(f"{name}[t-{lag}]") + level
            for lag in range(1, self.lags + 1)
            for name in names
            for level in levels
        ] + self._design().names

    @property
    def _has_symbols(self) -> bool:
        return isinstance(self.family, Categorical)

    @property
    def _has_few_values(self) -> bool:
        return isinstance(self.family, Categorical | Bernoulli)

    @property
    def _lag_width(self) -> int:
        """How many terms each lag has."""
        return len(self.symbols_) - 1 if self._has_symbols else self.n_columns_

    @property
    def _response(self) -> responses.Response:
        for parent in type(self.family).__mro__:
            if parent in _RESPONSES:
                return _RESPONSES[parent](self)
        raise ParameterError(f"{type(self.family).__name__} can't be a regression.")

    @property
    def _is_exact(self) -> bool:  # type: ignore[override]
        return isinstance(self.family, Gaussian)

    @property
    def _is_discrete(self) -> bool:
        return self.family._is_discrete

    def _check_settings(self) -> None:
        family = self.family
        if not isinstance(family, tuple(_RESPONSES)) or "lags" not in family.get_params():
            names = ", ".join(kind.__name__ for kind in _RESPONSES)
            raise ParameterError(f"family must be one of {names}; got {family!r:.60}.")
        family._check_settings()
        if isinstance(family, Categorical):
            check_non_negative("With covariates or lags, emission_prior", family.emission_prior)
        check_integer("lags", family.lags, low=0, high=MOST_TERMS)
        listed_columns("covariates", family.covariates)

    def _design(self) -> Design:
        return Design.checked(self._design_)

    def _plain(self) -> Emission:
        return self.family._replace(n_states_=self.n_states_, n_columns_=self.n_columns_)

    def parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        outputs = self.n_states_, len(self.symbols_) if self._has_symbols else self.n_columns_
        shapes = {} if self._has_symbols else self._plain().parameter_shapes()
        shapes |= {"intercept": outputs, "coef": (*outputs, len(self._centre_))}
        return {name: shapes[name] for name in self.parameters}

    def _other_values(self) -> Arrays:
        return {name: getattr(self, name + "_") for name in list(self.parameters)[2:]}

    def _check_value(self, name: str, value: object, label: str) -> Array:
        if name in ("intercept", "coef"):
            return super()._check_value(name, value, label)
        return self._plain()._check_value(name, value, label)

    def _checked(self, n_states: int, suffix: str = "_") -> Self:
        new, n_terms = super()._checked(n_states, suffix), len(self._design_["centre"])
        n_terms += self.lags * self._lag_width
        new._centre_ = check_floats("_centre_", self._centre_, (n_terms,))  # kernels trust its size
        return new

    def _unflattened(self, values: Arrays) -> Arrays:
        """Let the axes of a single column, or of a single term, be left out."""
        shapes = self.parameter_shapes()
        return {
            name: value.reshape(shapes[name])
            if value.squeeze().shape == tuple(size for size in shapes[name] if size != 1)
            else value
            for name, value in values.items()
        }

    def _declare(self, values: Arrays) -> Self:
        intercept, family = np.atleast_1d(values["intercept"]), self.family._replace()
        n_outputs = intercept.shape[1] if intercept.ndim > 1 else 1
        if self._has_symbols:
            family = family._declare({"emissionprob": np.ones((1, n_outputs))})
        else:
            family.n_columns_ = n_outputs
        width = family.n_columns_
        new = self._replace(n_states_=len(intercept), n_columns_=width, family_=family)
        new._labels_ = getattr(self, "_labels_", observed_labels(width))
        new._design_ = Design.of_numbers(self.covariates)._asdict()
        n_terms = self.lags * (n_outputs - self._has_symbols) + len(self.covariates)
        new._centre_, new._scale_ = np.zeros(n_terms), np.ones(n_terms)
        new._spread_, new._grid_floors_ = np.zeros((2, width))
        return new._with_values(new._unflattened(values))

    def _places(self, given: Mapping[str, Array]) -> bool:
        return "intercept" in given or "coef" in given

    def _constraint(self, name: str) -> str:
        return "real" if name in ("intercept", "coef") else self._plain()._constraint(name)

    def _free(self, allowed_moves: Array) -> dict[str, tuple[str, Array]]:
        free = super()._free(allowed_moves)
        for _, is_free in free.values() if self._has_symbols else ():
            is_free[:, 0] = False  # the first symbol is the reference
        return free

    def _weights(self) -> Array:
        """The ``(states, outputs, 1 + terms)`` coefficients of the standardised design."""
        at_centre = self.intercept_ + self.coef_ @ self._centre_
        return np.concatenate([at_centre[..., np.newaxis], self.coef_ * self._scale_], axis=-1)

    def _reorder(self, order: Array, statistics: Arrays) -> tuple[Self, Arrays]:
        is_tied = getattr(self.family, "covariance_type", None) == "tied"
        values = {
            n: v[order] for n, v in self._values().items() if n != "covariances" or not is_tied
        }
        return self._with_values(values), {n: statistics[n][order] for n in self._zero_statistics()}

    def _sort_keys(self) -> tuple[Array, Array]:
        """The predictor at the centre of the terms, and then the slopes."""
        weights, variances = self._weights(), self._response.noise_variances()
        variances = np.ones(weights.shape[:2]) / 4 if variances is None else variances
        keys = weights.swapaxes(1, 2).reshape(len(weights), -1)
        return keys, np.tile(variances, weights.shape[2])

    # Encoding

    @property
    def _n_inputs(self) -> int:
        return self.n_columns_ + len(self.covariates)

    def _split(self, data: Sequences) -> tuple[Sequences, Sequences]:
        """The observations, and the covariates."""
        width = data.n_channels - len(self.covariates)
        return data.select(range(width)), data.select(range(width, data.n_channels))

    def _summarise(self, data: Sequences, weights: Array) -> Summary:
        own, covariates = self._split(data)
        labels: list[Any] = list(data.channel_names or range(data.n_channels))
        found = summarise_columns(covariates, weights) if self.covariates else []
        return _Summary(labels, self.family._summarise(own, weights), found)

    def _fit_encoder(
        self, summaries: list[_Summary], old: Self | None, given: Mapping[str, object]
    ) -> Self:
        own, labels = [summary.own for summary in summaries], summaries[0].labels
        width = len(labels) - len(self.covariates)
        if old is None:
            new = self._replace(n_columns_=width, _labels_=labels[:width])
            new.family_ = self.family._fit_encoder(own, None, {})
        else:
            new = self._continuing(old)
            new.family_ = self._continued_family(own, old)
            if old._spread_.any():  # the statistics so far are in its units
                return new
        design = Design.fit(labels[width:], [summary.covariates for summary in summaries])
        if old is not None and design.levels != old._design().levels:
            return new
        new._design_ = design._asdict()
        new._measure(own, design)
        return new

    def _continued_family(self, summaries: list[Summary], old: Self) -> Emission:
        if (type(self.family), self.lags, self.covariates) != (
            type(old.family), old.lags, old.covariates
        ):  # fmt: skip
            raise ValueError(
                "emissions has changed since the last fit. Call fit with warm_start=False."
            )
        is_measured = self._has_symbols or hasattr(old.family_, "spread_")
        family = self.family._fit_encoder(summaries, old.family_ if is_measured else None, {})
        if isinstance(family, Categorical) and len(family.symbols_) > len(old.symbols_):
            new = [s for s in family.symbols_.tolist() if s not in old.symbols_.tolist()]
            raise ValueError(
                f"X has symbols that are new, such as {new[:5]}, but a regression can't add any. "
                "List them all in symbols= from the start."
            )
        return family

    def _measure(self, summaries: list[Summary], design: Design) -> None:
        """Set the units of the terms and of the noise."""
        if self._has_symbols:
            share = np.full(len(self.symbols_) - 1, 1 / len(self.symbols_))
            centre, scale = share, np.sqrt(share * (1 - share))
            self._spread_, self._grid_floors_ = np.ones(1), np.zeros(1)
        else:
            scales, response = self.family_._scales(), self._response
            with np.errstate(all="ignore"):  # what is outside the support is refused later
                bulk = np.nan_to_num(response.lag_values(scales.quantiles[:, 2:-2]), neginf=0)
            centre, scale = bulk.mean(axis=1), np.where(np.ptp(bulk, 1) > 0, bulk.std(axis=1), 1)
            self._spread_ = np.where(scales.spread > 0, scales.spread, 1.0)
            sample = Subsample.join(summaries).values[0]
            self._grid_floors_ = terms.grid_floors(sample * response.is_additive)
        if (n_terms := self.lags * len(centre) + len(design.centre)) > MOST_TERMS:
            raise ValueError(
                f"The regression would have {n_terms:,} terms, over the limit of {MOST_TERMS:,}. "
                "Use fewer lags or covariates, or merge rare categories."
            )
        self._centre_ = np.concatenate([np.tile(centre, self.lags), design.centre])
        self._scale_ = np.concatenate([np.tile(scale, self.lags), design.scale])

    def _encode(
        self, data: Sequences, warn: bool = True, outliers: list[Outlier] | None = None
    ) -> tuple[Steps, ...]:
        n_steps, width = len(data.values), 1 + len(self._centre_)
        if not n_steps:
            return np.empty((0, self.n_columns_)), np.empty((0, width))
        if data.n_channels != self._n_inputs:
            raise ValueError(
                f"The fitted regression takes {self._n_inputs} columns, but is given "
                f"{data.n_channels}. Fit again after changing emissions."
            )
        n_made = n_steps * (width - 1 - data.n_channels)
        check_size("The terms of the regression", n_made, "Use fewer lags, or pass X in parts.")
        own, covariates = self._split(data)
        given, design = self._design().encode(covariates), np.ones((n_steps, width))
        design[:, width - given.shape[1] :] = given
        y = self._observations(own, given, warn, outliers)
        if self.lags:
            values, size = self._standardised(self._response.lag_values(y)), self._lag_width
            past = None if self._past is None else self._standardised(self._past)
            rows, places = terms.with_past(values, data.offsets, self.lags, past)
            for lag in range(self.lags):
                design[:, 1 + lag * size : 1 + (lag + 1) * size] = rows[places - lag - 1]
        is_seen, is_lacking = (y == y).sum(axis=1) > 0, np.isnan(design @ np.ones(width))
        design[is_lacking | ~is_seen, 0] = np.nan
        if warn:
            self._warn_of_unscored(own, is_seen, is_lacking)
        return y, design

    def _standardised(self, lags: Array) -> Array:
        return np.asarray((lags - self._centre_[: lags.shape[-1]]) / self._scale_[: lags.shape[-1]])

    def _observations(
        self, data: Sequences, covariates: Array, warn: bool, outliers: list[Outlier] | None
    ) -> Array:
        """Check the family's own columns, and return them as floats."""
        found: list[Outlier] | None = None if outliers is None else []
        encoded = np.asarray(self.family_._encode(data, warn, found)[0])
        if self._has_symbols:
            return np.where(encoded == MISSING, np.nan, encoded - FIRST_SYMBOL)
        y = np.ascontiguousarray(encoded[:, : self.n_columns_])
        if found and outliers is not None:
            whole = np.asarray(to_numbers(data).values)
            is_real = terms.explained(found, data, self._response.lag_values(whole), covariates)
            steps = {outlier.step for outlier, real in zip(found, is_real, strict=True) if real}
            y[list(steps)] = whole[list(steps)]
            outliers += [outlier for outlier in found if outlier.step not in steps]
        return y

    def _warn_of_unscored(self, data: Sequences, is_seen: Array, is_lacking: Array) -> None:
        n_seen, n_unscored = int(is_seen.sum()), int((is_seen & is_lacking).sum())
        n_first = int(np.minimum(data.lengths, self.lags).sum())
        is_large = n_unscored - n_first > _LARGE_SHARE * n_seen or 2 * n_unscored > n_seen
        if is_large and n_unscored >= _MANY_STEPS:
            warn_user(
                f"{n_unscored:,} of the {n_seen:,} observed steps of X's {data.name_channel(0)} "
                "lack a covariate or a lag, so add nothing to the likelihood. Fill the gaps in the "
                "covariates, or use fewer lags."
            )

    def _last_lags(self, encoded: Sequence[Steps], offsets: Array) -> Array:
        """The ``(sequences, lags, width)`` lags of the step after each sequence, latest first."""
        values = self._response.lag_values(np.asarray(encoded[0]))
        return terms.last_lags(values, offsets, self.lags, self._past)

    def _encodes_like(self, other: Emission) -> bool:
        return (
            isinstance(other, Regression)
            and self.family_._encodes_like(other.family_)
            and self.lags == other.lags
            and self._design().equals(other._design())
            and np.array_equal([self._centre_, self._scale_], [other._centre_, other._scale_])
        )

    def _without_mode(self, encoded: Sequence[Steps]) -> tuple[Steps, ...]:
        """With lags, a state could also sit on the values that repeat the one before."""
        if self._is_discrete:
            return tuple(encoded)
        y, design = np.asarray(self.family_._without_mode(encoded[:1])[0]), np.asarray(encoded[1])
        if self.lags:
            is_repeat = (
                self._standardised(self._response.lag_values(y)) == design[:, 1 : 1 + y.shape[1]]
            )
            y = np.where(is_repeat, np.nan, y)
        return y, design

    # Training

    @property
    def _width(self) -> int:
        return self.n_states_ * (self._lag_width + self._has_symbols)

    def _scorer(self) -> Scorer:
        return Scorer(self._width, partial(self._response.score, self._weights()))

    def _zero_statistics(self) -> Arrays:
        *shape, n_terms = self.coef_.shape
        products = np.zeros((*shape, n_terms + 2, n_terms + 2))
        return {"products": products, "counts": np.zeros(shape)} | self._response.zero_statistics()

    def _for_training(
        self, n_states: int, given: Mapping[str, object], fixed: Mapping[str, Array]
    ) -> Self:
        masks = self._replace(n_states_=n_states)._unflattened(dict(fixed))
        new = super()._for_training(n_states, given, masks)
        n_products = new._width * (len(self._centre_) + 2) ** 2
        check_size("The regression's statistics", n_products, "Use fewer lags or covariates.")
        return new

    def _adder(self) -> Adder:
        return partial(self._response.add, self._weights())

    def _maximise(self, statistics: Arrays) -> Self:
        response = self._response
        step = response.step(statistics["products"], self._directions())
        values = response.update(statistics, step)
        slopes = step[..., 1:] / self._scale_
        values["coef"] = self.coef_ + slopes
        values["intercept"] = self.intercept_ + (step[..., 0] - slopes @ self._centre_)
        return self._with_values({n: self._unless_fixed(n, value) for n, value in values.items()})

    def _directions(self) -> Array | None:
        """For each state and output, the ways in which the weights may move; None for any way."""
        if "intercept" not in self._fixed and "coef" not in self._fixed:
            return None
        is_free = ~np.dstack([self._held("intercept"), self._held("coef")])
        directions = np.zeros((*is_free.shape, 1)) + np.eye(is_free.shape[-1])
        # Where the intercept is held, a slope turns the line about 0 and not about the centre.
        directions[..., 0, 1:] = ~is_free[..., :1] * self._centre_ / self._scale_
        return np.asarray(directions * is_free[..., np.newaxis, :])

    def _restate(self, statistics: Arrays, old: Self) -> Arrays:
        if self.coef_ is old.coef_ and self.intercept_ is old.intercept_:
            step = np.zeros((*self.intercept_.shape, 1 + len(self._centre_)))
        else:
            step = self._weights() - old._weights()
        return statistics | self._response.restate(statistics, step, old)

    def _own_statistics(self, count: float) -> Arrays:
        """As if the standardised terms were independent, and the predictor stayed at its centre."""
        statistics = self._zero_statistics()
        own = self._response.own_statistics(self._weights()[..., 0], count)
        diagonal = np.einsum("kdii->kdi", statistics["products"])
        diagonal[..., :-1], diagonal[..., -1] = (
            own.pop("information")[..., None],
            own.pop("squares"),
        )
        return statistics | own | {"counts": statistics["counts"] + count}

    def _log_prior(self) -> float:
        return self._response.log_prior()

    def _on_floor(self, counts: Array) -> Array:
        response = self._response
        variances = response.noise_variances()
        if variances is None or not self.family._has_floor or self._is_fixed("covariances"):
            return np.zeros((self.n_states_, self.n_columns_), bool)
        return variances <= 1.001 * response.floors(variances, counts[:, np.newaxis])

    # Standard errors and residuals

    def _gradient(self, statistics: Arrays) -> Arrays:
        slopes, others = self._response.gradient(statistics)
        coef = slopes[..., 1:] * self._scale_ + slopes[..., :1] * self._centre_
        return {"intercept": slopes[..., 0], "coef": coef} | others

    def _axes(self, name: str) -> tuple[str, ...]:
        if name not in ("intercept", "coef"):
            return self._plain()._axes(name)
        outputs = "state", "symbol" if self._has_symbols else "column"
        return (*outputs, "term") if name == "coef" else outputs

    def _tails(self, encoded: Sequence[Array]) -> Array:
        return self._response.tails(encoded[0], np.tensordot(encoded[1], self._weights(), (1, 2)))

    def _pearson(self, encoded: Sequence[Array]) -> Array:
        """The ``(states, outputs, steps)`` residuals, each over its standard deviation."""
        response, eta = self._response, self._weights() @ encoded[1].T
        slopes, information = response.derivatives(encoded[0].T[..., None], eta[..., None])
        residuals = (slopes / np.sqrt(np.maximum(information, 1e-6)))[..., 0]
        variances = response.noise_variances()
        return np.asarray(
            residuals if variances is None else residuals / variances[..., None] ** 0.5
        )

    # Starts

    def _coordinates(self, encoded: Sequence[Array], weights: Array) -> Array:
        pooled = self._replace(n_states_=1)._fit_to(encoded, weights[:, np.newaxis], {})
        levels, residuals = self._response.lag_values(encoded[0]), pooled._pearson(encoded)[0].T
        return starts.coordinates(levels, residuals, encoded[1][:, 1:], weights)

    def _guesses(self) -> Sequence[tuple[Guess, float]]:
        return starts.guesses(self._lag_width, self._lag_width + self._has_symbols)

    def _start(self, sample: Sample, responsibilities: Array, rng: np.random.Generator) -> Self:
        # An intercept is worth nothing apart from its slopes, so the rest must suit what is given.
        is_shared = (responsibilities == 1).all()
        held = dict.fromkeys(self._given, np.array(True)) if is_shared else self._fixed
        pooled = _POOLED_SHARE * np.average(responsibilities, 0, sample.weights)
        weights = (responsibilities + pooled) * sample.weights[:, np.newaxis]
        return self._fit_to(sample.steps, weights, held)._replace(_fixed=self._fixed)

    def _fit_to(self, encoded: Sequence[Array], weights: Array, held: Mapping[str, Array]) -> Self:
        """Fit each state's regression to steps with ``(steps, states)`` weights."""
        response = self._response

        def unless_held(name: str, value: Array) -> Array:
            return np.where(held[name], self._given[name], value) if name in held else value

        coef = unless_held("coef", np.zeros(self.parameter_shapes()["coef"]))
        intercept = response.rough_predictor(encoded[0], weights) - coef @ self._centre_
        values = response.rough_values() | {"intercept": intercept, "coef": coef}
        if "covariances" in held and held["covariances"].ndim:  # a patched matrix may not be one
            values["covariances"] = self._given["covariances"]
        new = self._with_values({name: unless_held(name, value) for name, value in values.items()})
        new._fixed = held
        for _ in range(response.n_first_steps):
            new = new._maximise(new._sum_steps(encoded, weights))
        return new

    # Drawing and forecasting

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        """Draw an observation for each of some states, with each term at its training mean."""
        return self._decoded(self._response.draw(self._weights()[states, :, 0], states, rng))

    def mean_and_variance(self) -> tuple[Array, Array]:
        """Give each state's moments, with each term at its training mean."""
        return self._response.moments(self._weights()[..., 0], np.arange(self.n_states_))

    def _decoded(self, y: Array) -> Array:
        return cast(Categorical, self.family_)._symbols()[y] if self._has_symbols else y
