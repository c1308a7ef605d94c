"""Features that users give as dicts, read as CRFsuite reads them."""

from collections.abc import Iterable, Iterator
from itertools import chain, count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._typing import Array, Data
from ..sequences.numbers import LARGEST_VALUE, is_missing
from ..sequences.packed import Sequences

_COLLECTIONS = (list, tuple, set, frozenset)


class Entries(NamedTuple):
    """Step ``steps[i]`` has the feature ``names[codes[i]]``, with the value ``values[i]``."""

    names: list[str]
    steps: Array
    codes: Array
    values: Array


def number(items: Iterable, n_items: int) -> tuple[list, Array]:
    """Return the distinct items in order of appearance, and each item's place among them."""
    places: dict = {}
    firsts = np.fromiter(map(places.setdefault, items, count()), np.int64, n_items)
    return list(places), (np.cumsum(firsts == np.arange(n_items)) - 1)[firsts]


def holds_dicts(column: Sequences) -> bool:
    is_objects = column.n_channels == 1 and column.values.dtype == object
    steps = np.asarray(column.values)[:, 0] if is_objects else ()
    return isinstance(next((step for step in steps if not is_missing(step)), None), dict)


def with_plain_steps(X: Data, wants_dicts: bool | None) -> Data:
    """Turn steps that are tuples into rows, and steps that list features by name into dicts.

    Unless ``wants_dicts`` says, lists of strings are names if they differ in length.
    """
    if not isinstance(X, list | tuple) or not all(isinstance(x, list | tuple) for x in X):
        return X
    first = next((step for step in chain.from_iterable(X) if not is_missing(step)), None)
    if not isinstance(first, _COLLECTIONS):
        return X
    steps = [step for step in chain.from_iterable(X) if isinstance(step, _COLLECTIONS)]
    if wants_dicts is None:
        wants_dicts = isinstance(first, set | frozenset) or len(set(map(len, steps))) > 1
    if wants_dicts and set(map(type, chain.from_iterable(steps))) <= {str}:
        return [[_as_dict(s) if isinstance(s, _COLLECTIONS) else s for s in x] for x in X]
    if not isinstance(first, tuple):
        return X
    return [[list(step) if isinstance(step, tuple) else step for step in x] for x in X]


def _as_dict(names: Any) -> dict:
    """Sets are sorted, so that features are numbered alike in every process."""
    return dict.fromkeys(sorted(map(str, names)), 1.0)


def read_dicts(steps: list) -> Entries:
    """A string makes the feature ``"key:string"``. A number is the value of the feature ``key``."""
    if set(map(type, steps)) != {dict}:
        steps = list(map(_checked, steps))
    kinds = set(map(type, chain.from_iterable(map(dict.values, steps))))
    if not kinds <= {str, float, int, bool}:
        steps = [dict(_flattened(step)) for step in steps]
    lengths = list(map(len, steps))
    pairs, codes = number(chain.from_iterable(map(dict.items, steps)), sum(lengths))
    names = [f"{key}:{value}" if isinstance(value, str) else str(key) for key, value in pairs]
    values = [1.0 if isinstance(value, str) else value for _, value in pairs]
    if huge := [name for name, x in zip(names, values, strict=True) if abs(x) > LARGEST_VALUE]:
        raise ValueError(
            f"The feature {huge[0]!r} is infinite, or beyond {LARGEST_VALUE:g}. Rescale it, or "
            "leave it out."
        )
    owners, numbers = np.repeat(np.arange(len(steps)), lengths), np.array(values, float)[codes]
    is_given = numbers == numbers
    return Entries(names, owners[is_given], codes[is_given], numbers[is_given])


def _checked(step: Any) -> dict:
    if not (isinstance(step, dict) or is_missing(step)):
        raise ValueError(
            f"This tagger's steps are dicts of features, but X has the step {step!r:.40}. Give "
            "each step a dict, as in training, or None."
        )
    return step if isinstance(step, dict) else {}


def _flattened(step: dict, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in step.items():
        if isinstance(value, str | Real | np.bool_):
            yield f"{prefix}{key}", value.item() if isinstance(value, np.generic) else value
        elif isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}:")
        elif isinstance(value, _COLLECTIONS) and all(isinstance(item, str) for item in value):
            yield from _flattened(_as_dict(value), f"{prefix}{key}:")
        elif not is_missing(value):
            raise ValueError(
                f"The feature {key!r} has the value {value!r:.40}. Give a string, a number, a "
                "list of strings or a dict; for a vector, dict(enumerate(vector))."
            )
