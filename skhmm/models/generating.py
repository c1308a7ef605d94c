"""Samples and forecasts of an HMM."""

import copy
from collections.abc import Hashable, Iterator
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._checks import check_integer, check_size
from .._typing import Array, Arrays, Data
from ..emissions.base import Emission
from ..emissions.product import Product
from ..emissions.regression import Regression, ahead
from ..sequences.columns import join_columns
from ..sequences.design import read_given
from ..sequences.packed import Sequences, offsets_of
from .conditioning import Lags
from .covariates import CHANGED_MESSAGE, encode_transition_covariates, transition_columns
from .parts import alphabet_of, families_of, has_symbols
from .results import Forecast, MixedForecast, NumericForecast, SymbolForecast

if TYPE_CHECKING:
    from .hmm import HMMEstimator

_N_PATHS = 20_000  # a simulated mean is then good to 0.7% of a standard deviation
_FEWEST_PATHS, _MOST_SIMULATED_STEPS = 1000, 2_000_000
_NO_COVARIATES = Sequences.single(np.zeros((0, 0)))


class Origin(NamedTuple):
    """Where some sequences have got to."""

    log_last: Array
    """The log filtered distribution of each one's last step."""
    is_new: Array
    """Whether each has had no step yet."""
    lags: Lags

    def take(self, sequence: int) -> "Origin":
        one = slice(sequence, sequence + 1)
        lags = {number: values[one] for number, values in self.lags.items()}
        return Origin(self.log_last[one], self.is_new[one], lags)


class _Draws(NamedTuple):
    is_step: Array
    """``(sequences, steps)``; False once a sequence has ended. The rest holds those steps alone."""
    states: Array
    columns: dict[int, Array]
    """By their numbers in ``OutputColumns``."""
    predictors: dict[int, Array]
    """Of each regression, by its number among the families."""


class _Future:
    """A model, and the covariates of the steps to come in some sequences."""

    def __init__(self, hmm: "HMMEstimator", shape: tuple[int, int], covariates: Data) -> None:
        self.hmm, self.model, self.columns = hmm, hmm._model(), hmm._output_columns()
        self.families = families_of(self.model.emitter)
        self.firsts = offsets_of([family.n_columns_ for family in self.families]).tolist()
        self.n_steps, self.given = shape[1], _NO_COVARIATES
        if self.columns.given:
            if max(self.columns.numbers.values()) + 1 != self.firsts[-1] + len(self.columns.given):
                raise ValueError(CHANGED_MESSAGE)
            self.given = read_given(covariates, self.columns.given, shape[1])
            if len(self.given) not in (1, shape[0]):
                raise ValueError(
                    f"covariates must be one table for all, or one for each of the {shape[0]} "
                    f"sequences; got {len(self.given)}."
                )
        elif covariates is not None:
            raise ValueError("This model takes no covariates. Leave covariates= out.")

    def _numbers(self, covariates: list) -> list[int]:
        try:
            return [self.columns.numbers[column] for column in covariates]
        except KeyError:
            raise ValueError(CHANGED_MESSAGE) from None

    def _select_given(self, covariates: list) -> Sequences:
        return self.given.select([number - self.firsts[-1] for number in self._numbers(covariates)])

    def moves(self, is_new: bool | np.bool_) -> Array | None:
        """The ``(sequences or 1, steps, terms)`` design of the transitions, if they have one."""
        if (design := self.hmm._transition_design()) is None:
            return None
        data = self._select_given(transition_columns(self.hmm))
        terms = encode_transition_covariates(design, data, not is_new)
        return terms.reshape(len(data), self.n_steps, terms.shape[1])

    def _emitted_covariates(self, family: Emission) -> list[int]:
        numbers = self._numbers(family.covariates) if isinstance(family, Regression) else []
        return [number for number in numbers if number < self.firsts[-1]]

    def terms(self, family: Regression) -> Array:
        """The ``(sequences or 1, steps, terms)`` terms of covariates that are all given."""
        if not family.covariates:
            return np.zeros((1, self.n_steps, 0))
        design = family._design()
        terms = design.encode_ahead(self._select_given(family.covariates))
        return terms * design.scale + design.centre

    def _in_turn(self) -> Iterator[int]:
        """Number the families so that each comes after those that emit its covariates."""
        if not any(map(self._emitted_covariates, self.families)):
            return iter(range(len(self.families)))
        owners = [i for i, family in enumerate(self.families) for _ in range(family.n_columns_)]
        needs = {
            number: [owners[column] for column in self._emitted_covariates(family)]
            for number, family in enumerate(self.families)
        }
        return iter(TopologicalSorter(needs).static_order())

    def draw(self, n_sequences: int, rng: np.random.Generator, origin: Origin | None) -> _Draws:
        """Draw sequences that are new, or that all go on from one origin."""
        transitions, on_arcs = self.model.transitions, self.model.emission._emits_on_arcs
        log_last = None if origin is None or origin.is_new[0] else origin.log_last
        shape, moves = (n_sequences, self.n_steps), self.moves(log_last is None)
        walks = transitions.walk(shape, rng, moves, log_last, on_arcs)
        is_step = walks[:, int(on_arcs) :] < transitions.n_states
        before, states = walks[:, : self.n_steps][is_step], walks[:, int(on_arcs) :][is_step]
        draws = _Draws(is_step, states, {}, {})
        for number in range(self.given.n_channels):
            values = np.asarray(self.given.select([number]).values).reshape(-1, self.n_steps)
            draws.columns[self.firsts[-1] + number] = np.broadcast_to(values, shape)[is_step]
        for number in self._in_turn():
            if isinstance(family := self.families[number], Regression):
                lags = ahead.filled_lags(family, origin.lags.get(number) if origin else None)
                values, draws.predictors[number] = self._simulate(family, draws, lags, rng)
            else:
                values = family._draw(before, states, rng)
            draws.columns.update(enumerate(values.T, self.firsts[number]))
        return draws

    def _simulate(
        self, family: Regression, draws: _Draws, lags: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        is_step = draws.is_step[:, : max(draws.is_step.sum(axis=1).max(), 1)]
        states = np.zeros(is_step.shape, np.int64)
        states[is_step] = draws.states
        if not self._emitted_covariates(family):
            terms = self.terms(family)
        else:
            design, numbers = family._design(), self._numbers(family.covariates)
            data = Sequences.single(join_columns([draws.columns[number] for number in numbers]))
            terms = np.zeros((*is_step.shape, len(design.centre)))
            terms[is_step] = design.encode_ahead(data.labelled(design.columns))[0]
            terms = terms * design.scale + design.centre
        values, predictors = ahead.simulate(family, states, terms, lags, rng)
        return family._decoded(values[is_step]), predictors[is_step]

    def take(self, sequence: int) -> "_Future":
        one = copy.copy(self)
        if len(self.given) > 1:
            one.given = self.given.take(np.array([sequence]))
        return one

    def moments(self, number: int, origin: Origin, states: Array) -> tuple[Array, Array]:
        """Forecast a regression, given the ``(sequences, steps, states)`` probabilities."""
        family = self.families[number]
        assert isinstance(family, Regression)
        lags = ahead.filled_lags(family, origin.lags.get(number))
        origin = origin._replace(lags=origin.lags | {number: lags} if family.lags else origin.lags)
        if self._emitted_covariates(family):
            return self._simulated_moments(number, origin)
        terms = self.terms(family)
        if not family.lags or self.n_steps == 1:
            return _mix(states, *ahead.state_moments(family, terms, lags))
        if family._response.is_additive:
            return ahead.linear_forecast(family, *self._chain(origin), terms, lags)
        if ahead.count_histories(family) <= ahead.MOST_HISTORIES:
            return ahead.discrete_forecast(family, *self._chain(origin), terms, lags)
        mean, variance = self._simulated_moments(number, origin)
        first = _mix(states[:, :1], *ahead.state_moments(family, terms[:, :1], lags))
        mean[:, :1], variance[:, :1] = first
        return mean, variance

    def _chain(self, origin: Origin) -> tuple[Array, ahead.Carry]:
        transitions, moves = self.model.transitions, self.moves(origin.is_new.all())
        chain = transitions.markov_chain()[1]

        def carry(sums: Array, step: int) -> Array:
            flat = sums.reshape(len(sums), chain.shape[0], -1).swapaxes(1, 2)
            if moves is None:
                moved = (flat.reshape(-1, chain.shape[0]) @ chain).reshape(flat.shape)
            else:
                moved = flat @ transitions.matrix(1, moves[:, step])
            return np.asarray(moved.swapaxes(1, 2).reshape(sums.shape))

        _, first = transitions.ahead(origin.log_last, origin.is_new, 1, False, moves)
        return first.reshape(len(first), transitions.n_states, -1), carry

    def _simulated_moments(self, number: int, origin: Origin) -> tuple[Array, Array]:
        """Average each step's exact moments, given the steps before it, over the same draws."""
        family = self.families[number]
        assert isinstance(family, Regression)
        n_paths = min(max(_MOST_SIMULATED_STEPS // self.n_steps, _FEWEST_PATHS), _N_PATHS)
        check_size("The paths of the forecast", n_paths * self.n_steps * 8, "Shorten the horizon.")
        results = []
        for sequence in range(len(origin.is_new)):
            rng = np.random.default_rng(0)
            draws = self.take(sequence).draw(n_paths, rng, origin.take(sequence))
            each = family._response.moments(draws.predictors[number], draws.states)
            means, variances = np.zeros((2, n_paths, self.n_steps, each[0].shape[1]))
            means[draws.is_step], variances[draws.is_step] = each
            shares = draws.is_step / np.maximum(draws.is_step.sum(axis=0), 1)
            results.append(_mix(shares.T, means.swapaxes(0, 1), variances.swapaxes(0, 1)))
        means, variances = np.swapaxes(results, 0, 1)
        return means, variances


def _mix(weights: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    """The moments of mixtures, whose parts lie along the last axis of ``weights``."""
    weights = weights[..., np.newaxis]
    mean = (weights * means).sum(axis=-2, keepdims=True)
    squares = np.where(weights > 0, variances + (means - mean) ** 2, 0.0)
    return mean[..., 0, :], (weights * squares).sum(axis=-2)


def sample(
    hmm: "HMMEstimator",
    shape: tuple[int, int],
    rng: np.random.Generator,
    covariates: Data,
    origin: Origin | None = None,
) -> tuple[Array, Array]:
    """Draw new sequences, or ones that all go on from one origin."""
    check_size("The sample", shape[0] * shape[1], "Draw it in parts.")
    future = _Future(hmm, shape, covariates)
    columns, model = future.columns, future.model
    width = max(columns.width, future.firsts[-1] + len(columns.given))
    check_size("The sample", shape[0] * shape[1] * width, "Draw it in parts.")
    draws = future.draw(shape[0], rng, origin)
    form: Any = "list" if np.any(model.transitions.endprob) else "array"
    batch = Sequences(draws.states, offsets_of(draws.is_step.sum(axis=1)), form)
    states = batch.shape_like_input(draws.states)
    if columns.names:
        return columns.frames(draws.columns, batch.offsets), states
    # HMMEstimator would read (sequences, steps) as one series, so its symbols keep their column.
    if width == 1 and has_symbols(model.emission) and hmm._rows != "steps":
        return batch.shape_like_input(draws.columns[0]), states
    return batch.shape_like_input(columns.steps(draws.columns)), states


def forecast(
    hmm: "HMMEstimator", origin: Origin, horizon: int, covariates: Data, is_single: bool
) -> Forecast:
    n_sequences, horizon = len(origin.is_new), check_integer("horizon", horizon)
    future = _Future(hmm, (n_sequences, horizon), covariates)
    transitions, emitter = future.model.transitions, future.model.emitter
    parts: dict[Hashable, Emission] = emitter.parts if type(emitter) is Product else {0: emitter}
    widths = [
        len(alphabet_of(f).symbols_) if has_symbols(f) else 2 * f.n_columns_ for f in parts.values()
    ]
    n_values = n_sequences * horizon * (transitions.n_states + sum(widths))
    check_size("The forecast", n_values, "Shorten the horizon, or pass fewer sequences.")
    moves = future.moves(origin.is_new.all())
    states = transitions.forecast(*origin[:2], horizon, emitter._emits_on_arcs, moves)
    which = 0 if is_single else slice(None)
    before, coming = states[which, :-1], states[which, 1:]
    results: dict[Hashable, Arrays] = {}
    for number, (key, family) in enumerate(parts.items()):
        if isinstance(family, Regression):
            mean, variance = future.moments(number, origin, states[:, 1:])
            name = "symbol_proba" if has_symbols(family) else "mean"
            results[key] = {name: mean[which], "variance": variance[which]}
        else:
            results[key] = family._forecast(before, coming)
    if has_symbols(emitter):
        return SymbolForecast(coming, results[0]["symbol_proba"])
    numeric = [key for key, family in parts.items() if not has_symbols(family)]
    owners = [key for key, family in parts.items() for _ in range(family.n_columns_)]
    numbers = [column for column, key in enumerate(owners) if key in numeric]

    def moments(name: str) -> Any:
        arrays = [coming[..., :0], *(results[key][name] for key in numeric)]
        return future.columns.moments(np.concatenate(arrays, axis=-1), numbers)

    if symbols := {key: results[key]["symbol_proba"] for key in parts if key not in numeric}:
        return MixedForecast(coming, moments("mean"), moments("variance"), symbols)
    return NumericForecast(coming, moments("mean"), moments("variance"))
