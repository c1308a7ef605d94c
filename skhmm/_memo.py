"""Keeping what was derived from an object for as long as the object stays the same."""

import weakref
from collections.abc import Callable, Iterable
from operator import is_
from typing import Any, TypeVar

import numpy as np

from ._base import Estimator

Owner = TypeVar("Owner")
Derived = TypeVar("Derived")


def until_changed(
    derive: Callable[[Owner], Derived], is_watched: Callable[[str], bool] = lambda name: True
) -> Callable[[Owner], Derived]:
    """Make a function of an estimator, or of an array, repeat its result until that changes.

    Setting any attribute is a change. So is an edit in place, at any depth, to an attribute that
    ``is_watched``. Results are kept outside their owner, so they are never saved or cloned, and go
    when it does. They must not refer to it, and nothing may write to them, as threads share them.
    """
    kept: dict[int, tuple[_Snapshot, Derived, object]] = {}

    def recall(owner: Owner) -> Derived:
        entry = kept.get(key := id(owner))
        if entry is None or not entry[0].is_current():
            # The entry holds this reference, whose callback removes it when the owner goes.
            farewell = weakref.ref(owner, lambda _: kept.pop(key, None))
            entry = kept[key] = _Snapshot(owner, is_watched), derive(owner), farewell
        return entry[1]

    return recall


class _Snapshot:
    """Every object in some nested containers, and the bytes of every array among them."""

    def __init__(self, owner: Any, is_watched: Callable[[str], bool]) -> None:
        self.containers: list[tuple[Any, list]] = []
        self.arrays: list[tuple[Callable[[], Any], bytes]] = []
        self.pointed_to: list[object] = []
        if isinstance(owner, np.ndarray):
            self._add([owner])
        else:
            self._add_items(vars(owner).values())
            self._add(value for name, value in vars(owner).items() if is_watched(name))

    def _add(self, values: Iterable[Any]) -> None:
        for value in values:
            if isinstance(value, Estimator):
                value = vars(value)
            if isinstance(value, dict):
                self._add_items(value.keys())
                self._add(self._add_items(value.values()))
            elif isinstance(value, list | tuple):
                self._add(self._add_items(value))
            elif hasattr(value, "__array__") and not isinstance(value, np.generic):
                array = np.asarray(value)
                self.arrays.append((weakref.ref(value), array.tobytes()))
                if array.dtype == object:  # its bytes are addresses, which must not be reused
                    self.pointed_to.append(array.copy())

    def _add_items(self, container: Any) -> list:
        self.containers.append((container, items := list(container)))
        return items

    def is_current(self) -> bool:
        for container, items in self.containers:
            if len(container) != len(items) or not all(map(is_, container, items)):
                return False
        for array, contents in self.arrays:  # noqa: SIM110, as a generator is slower
            if np.asarray(array()).tobytes() != contents:
                return False
        return True
