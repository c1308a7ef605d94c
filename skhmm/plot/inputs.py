"""Reading what is to be drawn."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._typing import Array, Data
from ..models.hmm import HMMEstimator
from ..sequences import frames
from ..sequences.alphabet import find_places, find_symbols, sorted_symbols
from ..sequences.numbers import to_numbers
from ..sequences.packed import Sequences, as_batch
from ..sequences.reading import as_array, as_text, is_sequence, read_sequences
from .drawing import as_label


def _read_one(name: str, sequence: Data) -> Sequences:
    sequence = as_array(sequence) if frames.is_series(sequence) else as_text(sequence)
    if not (isinstance(sequence, str) or is_sequence(sequence)):
        raise TypeError(f"{name} must be a list or an array; got {type(sequence).__name__}.")
    if not len(sequence):
        raise ValueError(f"{name} is empty.")
    first = None if frames.is_frame(sequence) else next(iter(sequence))
    is_ragged = getattr(sequence, "dtype", None) == np.dtype(object) and np.ndim(sequence) == 1
    if is_sequence(first) and (is_ragged or np.ndim(np.asarray(first, object)) > 1):
        raise ValueError(f"{name} is a batch. Pass one sequence of it, such as {name}[0].")
    try:
        return read_sequences(as_batch([sequence]), "sequences")
    except ValueError as error:
        raise ValueError(f"{name} must be one sequence, (steps,) or (steps, channels).") from error


def read_numbers(name: str, sequence: Data, allow_impossible: bool = False) -> Array:
    """Return ``(steps, channels)`` floats. ``allow_impossible`` reads ``-inf`` as NaN."""
    data = _read_one(name, sequence)
    if allow_impossible and (values := np.asarray(data.values)).dtype.kind == "f":
        data = data.with_values(np.where(values == -np.inf, np.nan, values))
    try:
        return np.asarray(to_numbers(data).values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only finite numbers or NaN.") from error


def read_path(states: Data, n_steps: int) -> tuple[list, Array]:
    """Return the distinct states, and each step's place among them."""
    path = _read_one("states", states)
    if path.values.shape != (n_steps, 1):
        raise ValueError(
            f"states must hold one state for each of the {n_steps} steps of series; got the shape "
            f"{path.values.shape}."
        )
    found = sorted_symbols(find_symbols(path))
    codes = find_places(np.asarray(path.values)[:, 0], found, path.is_text)
    if codes.min() < 0:
        raise ValueError(f"states has no value at step {codes.argmin()}.")
    return found.tolist(), codes


def state_names(states: list, labels: Any, is_complete: bool = False) -> list[str]:
    """Name the states. ``is_complete`` says that the model has no others."""
    if labels is None:
        return list(map(as_label, states))
    if not isinstance(labels, Mapping):
        if not is_sequence(labels):
            raise TypeError(f"labels must be a list or a dict of names; got {labels!r:.40}.")
        if is_complete and len(labels) != len(states):
            raise ValueError(f"labels has {len(labels)} names, but there are {len(states)} states.")
        labels = dict(enumerate(labels))
    if unnamed := [state for state in states if state not in labels]:
        raise ValueError(f"labels has no name for the state {unnamed[0]!r}.")
    return [as_label(labels[state]) for state in states]


def hmm_state_names(model: object, labels: Any) -> list[str]:
    """Check that a model is a fitted HMM, and name its states."""
    if not isinstance(model, HMMEstimator):
        raise TypeError(
            f"model must be an HMM; got {type(model).__name__}. Take it from a Pipeline as "
            "pipe[-1], or from a classifier as estimators_[i]."
        )
    return state_names(list(range(model._transitions().n_states)), labels, is_complete=True)


def column_names(data: Any, otherwise: list[str]) -> list[str]:
    names = frames.column_labels(data) if frames.is_frame(data) else [frames.series_name(data)]
    return list(map(as_label, names)) if frames.as_names(names) and all(names) else otherwise
