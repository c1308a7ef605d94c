"""Samples and forecasts of an HMM, arranged as its training data was."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .._checks import check_integer, check_size
from .._typing import Array
from ..emissions.base import Emission
from ..emissions.categorical import Categorical
from ..emissions.product import Product
from ..sequences.frames import make_frame, slice_rows
from ..sequences.packed import Sequences, as_batch, offsets_of
from ..training.model import Model
from ..transitions.dynamics import walk
from .parts import families_of, stack_columns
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
        frame = make_frame({(self.names or [])[i]: columns[i] for i in order}, self.library)
        return as_batch(slice_rows(frame, list(pairwise(offsets.tolist()))))


def sample(
    model: Model, columns: OutputColumns, shape: tuple[int, int], rng: np.random.Generator
) -> tuple[Array, Array]:
    (start, moves, end), families = model.transitions, families_of(model.emitter)
    width = max(columns.width, sum(family.n_columns_ for family in families))
    check_size("The sample", shape[0] * shape[1] * width, "Draw it in parts.")
    lead, end = int(model.emission._emits_on_arcs), 0 * start if end is None else end
    walks = walk(start, moves, end, (shape[0], shape[1] + lead), rng)
    is_step = walks[:, lead:] < len(start)
    before, states = walks[:, : shape[1]][is_step], walks[:, lead:][is_step]
    draws = [family._draw(before, states, rng) for family in families]
    batch = Sequences(states, offsets_of(is_step.sum(axis=1)), "list" if end.any() else "array")
    if columns.names:
        each = dict(enumerate(column for array in draws for column in array.T))
        return columns.frames(each, batch.offsets), batch.shape_like_input(states)
    values = stack_columns(draws)
    if isinstance(model.emission, Categorical):
        values = values[:, 0]
    elif columns.positions:  # columns that the model ignores are missing
        spread = np.full((len(values), width), np.nan, np.result_type(values, float))
        spread[:, columns.positions], values = values, spread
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
    symbols = {
        key: results.pop(key)["symbol_proba"]
        for key, f in parts.items()
        if isinstance(f, Categorical)
    }
    is_numeric = [
        not isinstance(f, Categorical) for f in parts.values() for _ in range(f.n_columns_)
    ]
    numbers = np.flatnonzero(is_numeric).tolist()

    def arranged(name: str) -> Any:
        values = np.concatenate([coming[..., :0], *(r[name] for r in results.values())], axis=-1)
        if not (columns.names and numbers):
            return (
                values[..., np.argsort(np.take(columns.positions, numbers))]
                if columns.positions
                else values
            )
        each = dict(zip(numbers, values.reshape(-1, len(numbers)).T, strict=True))
        frames = columns.frames(each, horizon * np.arange(len(log_last) + 1))
        return frames[0] if is_single else frames

    moments = coming, arranged("mean"), arranged("variance")
    return MixedForecast(*moments, symbols) if symbols else NumericForecast(*moments)
