"""Reading what a stream is given: one step, or several."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._typing import Array
from .alphabet import encoder_of
from .frames import as_names, index_of, is_frame, is_series
from .missing import is_missing
from .packed import Sequences
from .reading import as_array, as_text, is_sequence, read_sequences


def read_steps(
    steps: Any, *, n_channels: int = 1, names: Any = None, symbols: Array | None = None
) -> Sequences:
    """Read one step, or a run of them, as a batch of one sequence, just as ``fit`` would.

    ``n_channels`` and ``names`` describe the columns seen in ``fit``, and ``symbols`` is the
    alphabet of a model that takes one symbol a step. ``read_input`` accepts the result as X.
    """
    if type(steps) is np.ndarray and steps.shape == (n_channels,) and steps.dtype.kind == "f":
        return Sequences.single(steps[np.newaxis])  # the commonest call, kept quick
    names = None if names is None else tuple(names)
    if isinstance(steps, np.ndarray) and not steps.ndim:
        steps = steps.item() if not np.ma.is_masked(steps) else None
    if symbols is not None and _is_one_symbol(steps, symbols):
        return read_sequences([[steps]], "sequences", tuples_are_symbols=True)
    if symbols is not None and not isinstance(steps, Mapping):
        return read_sequences([steps], "sequences", tuples_are_symbols=True)
    if is_frame(steps):
        return read_sequences([steps], "sequences")
    if _is_one_step(steps, n_channels, names):
        steps = [steps]
    elif not isinstance(steps, list | tuple):
        return read_sequences([steps], "sequences")
    rows = [_read_row(step, n_channels, names) for step in steps]
    found = list(dict.fromkeys(labels for labels, _ in rows if labels))
    if len(found) > 1:
        raise ValueError(
            f"The steps have different columns, {list(found[0])} and {list(found[1])}. Give each "
            "the same ones, with None for a missing value."
        )
    data = read_sequences([[values for _, values in rows]], "sequences")
    return replace(data, channel_names=found[0]) if found else data


def _is_one_symbol(steps: Any, symbols: Array) -> bool:
    if isinstance(steps, Mapping):
        return False
    if not isinstance(steps, str | bytes | tuple):
        return not (is_sequence(steps) or isinstance(as_text(steps), str))
    encoder = encoder_of(symbols, False)
    if isinstance(steps, str):
        return steps in encoder.codes or encoder.has_words
    if steps in encoder.symbols:
        return True
    # An unknown one is a symbol if the known ones are mostly like it: words, or tuples.
    kind, alphabet = bytes if isinstance(steps, bytes) else tuple, encoder.symbols
    return 2 * sum(isinstance(s, kind) and len(s) > 1 for s in alphabet) >= len(alphabet)


def _is_one_step(steps: Any, n_channels: int, names: tuple[str, ...] | None) -> bool:
    if not is_sequence(steps) or hasattr(steps, "_fields"):
        return True
    if not len(steps) or len(getattr(steps, "shape", ())) > 1:
        return False
    if n_channels == 1:
        return names is not None and _series_names(steps) == names
    items = as_array(steps) if is_series(steps) else steps
    return not any(is_sequence(item) or isinstance(item, Mapping) for item in items)


def _series_names(row: Any) -> tuple[str, ...] | None:
    index = index_of(row)
    return None if index is None else as_names(index.tolist())


def _read_row(
    step: Any, n_channels: int, names: tuple[str, ...] | None
) -> tuple[tuple[str, ...] | None, list | None]:
    """Return the names of one step's channels, if it has any, and their values."""
    if isinstance(step, Mapping):  # whose order means nothing
        keys = names if names and set(names) == set(step) else tuple(step)
        return as_names(keys), [step[key] for key in keys]
    if fields := getattr(step, "_fields", None):
        skipped = int(fields[0] == "Index" and "Index" not in (names or ()))  # from itertuples
        is_renamed = any(field.startswith("_") for field in fields)  # as it was no identifier
        return None if is_renamed else fields[skipped:], list(step[skipped:])
    if isinstance(step, list | tuple | range):
        return None, list(step)
    if is_sequence(step):
        values = as_array(step)
        return _series_names(step), list(values) if values.dtype.kind in "mM" else values.tolist()
    return None, [None] * n_channels if is_missing(step) else [step]
