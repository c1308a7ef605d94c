"""Samples and forecasts of an HMM, arranged as its training data was."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import narwhals as nw
import numpy as np

from .._checks import check_integer, check_size
from .._typing import Array
from ..emissions.base import Emission
from ..emissions.categorical import Categorical
from ..emissions.product import Product
from ..sequences.frames import make_frame
from ..sequences.packed import Sequences, as_batch, offsets_of
from ..training.model import Model
from .parts import families_of
from .results import Forecast, MixedForecast, NumericForecast, SymbolForecast


@dataclass
class OutputColumns:
    """Where the emission's columns go in a result."""

    positions: list[int] | None = None
    """Their places in an array of ``width`` columns, unless they fill it in order."""
    width: int = 0
    names: list[str] | None = None
    """Their names, if results are frames of ``library``."""
    library: str = "pandas"

    def frames(self, columns: dict[int, Array], offsets: Array) -> Array:
        """Make a frame for each sequence out of some of the emission's columns, by number."""
        order = sorted(columns, key=self.positions.__getitem__ if self.positions else None)
        named = {(self.names or [])[i]: columns[i] for i in order}
        frame = nw.from_native(make_frame(named, self.library))
        pieces = [frame[start:stop] for start, stop in pairwise(offsets.tolist())]
        return as_batch([nw.maybe_reset_index(piece).to_native() for piece in pieces])

    def steps(self, draws: list[Array]) -> Array:
        """Put the parts' ``(steps, columns)`` draws in one array; ignored columns are missing."""
        is_numeric = all(array.dtype.kind in "iuf" for array in draws)
        dtype = None if is_numeric else object
        values = draws[0] if len(draws) == 1 else np.hstack(draws, dtype=dtype)
        if not self.positions:
            return values
        spread = np.full((len(values), self.width), np.nan, float if is_numeric else object)
        spread[:, self.positions] = values
        return spread

    def moments(self, values: Array, columns: list[int]) -> Any:
        """Arrange a forecast of some columns, ``([sequences,] horizon, columns)``."""
        if self.names and columns:
            steps = values.reshape(-1, len(columns))
            offsets = np.arange(0, len(steps) + 1, values.shape[-2])
            frames = self.frames(dict(zip(columns, steps.T, strict=True)), offsets)
            return frames[0] if values.ndim == 2 else frames
        if self.positions:
            return values[..., np.argsort(np.take(self.positions, columns))]
        return values


def sample(
    model: Model, columns: OutputColumns, shape: tuple[int, int], rng: np.random.Generator
) -> tuple[Array, Array]:
    transitions, families = model.transitions, families_of(model.emitter)
    width = max(columns.width, sum(family.n_columns_ for family in families))
    check_size("The sample", shape[0] * shape[1] * width, "Draw it in parts.")
    lead, has_end = int(model.emission._emits_on_arcs), np.any(transitions.endprob)
    walks = transitions.walk(shape, rng, emits_on_arcs=bool(lead))
    is_step = walks[:, lead:] < transitions.n_states
    before, states = walks[:, : shape[1]][is_step], walks[:, lead:][is_step]
    draws = [family._draw(before, states, rng) for family in families]
    batch = Sequences(states, offsets_of(is_step.sum(axis=1)), "list" if has_end else "array")
    if columns.names:
        each = dict(enumerate(column for array in draws for column in array.T))
        return columns.frames(each, batch.offsets), batch.shape_like_input(states)
    values = draws[0][:, 0] if isinstance(model.emission, Categorical) else columns.steps(draws)
    return batch.shape_like_input(values), batch.shape_like_input(states)


def forecast(
    model: Model,
    columns: OutputColumns,
    log_last: Array,
    is_new: Array,
    horizon: int,
    is_single: bool,
) -> Forecast:
    """Forecast from each sequence's last log filtered distribution."""
    emitter, horizon = model.emitter, check_integer("horizon", horizon)
    parts: dict[Hashable, Emission] = emitter.parts if type(emitter) is Product else {0: emitter}
    widths = [
        len(f.symbols_) if isinstance(f, Categorical) else 2 * f.n_columns_ for f in parts.values()
    ]
    n_values = len(log_last) * horizon * (log_last.shape[1] + sum(widths))
    check_size("The forecast", n_values, "Shorten the horizon, or pass fewer sequences.")
    states = model.transitions.forecast(log_last, is_new, horizon, emitter._emits_on_arcs)
    states = states[0] if is_single else states
    before, coming = states[..., :-1, :], states[..., 1:, :]
    results = {key: family._forecast(before, coming) for key, family in parts.items()}
    if isinstance(emitter, Categorical):
        return SymbolForecast(coming, **results[0])
    numeric = {key: f for key, f in parts.items() if not isinstance(f, Categorical)}
    owners = [key for key, family in parts.items() for _ in range(family.n_columns_)]
    numbers = [column for column, key in enumerate(owners) if key in numeric]

    def moments(name: str) -> Any:
        arrays = [coming[..., :0], *(results[key][name] for key in numeric)]
        return columns.moments(np.concatenate(arrays, axis=-1), numbers)

    if symbols := {key: results[key]["symbol_proba"] for key in parts if key not in numeric}:
        return MixedForecast(coming, moments("mean"), moments("variance"), symbols)
    return NumericForecast(coming, moments("mean"), moments("variance"))
