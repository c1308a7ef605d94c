"""Sequences that stay on the workers of a Dask cluster. Dask is imported only for a bag."""

import sys
from collections.abc import Callable
from typing import Any

from .._typing import Data
from ..sequences.packed import as_batch


def is_bag(X: Data) -> bool:
    """Tell whether X is a ``dask.bag.Bag``. Whoever holds one has imported its module."""
    return isinstance(X, getattr(sys.modules.get("dask.bag"), "Bag", ()))


def _batch_or_none(partition: Any) -> Any:
    batch = as_batch(partition)
    return batch if len(batch) else None


def _apply(function: Callable[[Any], Any], part: Any, number: int) -> Any:
    try:
        return None if part is None else function(part)
    except ValueError as error:  # its message counts sequences from the partition's first
        raise ValueError(f"In partition {number} of the bag: {error}") from error


class Partitions:
    """Lazy values on the workers, one for each partition of a bag."""

    def __init__(self, parts: list[Any]) -> None:
        self.parts = parts

    @classmethod
    def of_bag(cls, bag: Any) -> "Partitions":
        import dask

        return cls([dask.delayed(_batch_or_none)(part) for part in bag.to_delayed()])

    def then(self, function: Callable[[Any], Any]) -> "Partitions":
        import dask

        return Partitions([dask.delayed(_apply)(function, p, i) for i, p in enumerate(self.parts)])

    def keep(self) -> "Partitions":
        """Compute the values now, and leave them in the workers' memory."""
        import dask

        return Partitions(list(dask.persist(*self.parts)))

    def collect(self, function: Callable[[Any], Any]) -> list[Any]:
        """Apply a function to each value where it is, and fetch the results in order."""
        import dask

        results = [r for r in dask.compute(*self.then(function).parts) if r is not None]
        if not results:
            raise ValueError("The bag has 0 samples; at least 1 sequence is required.")
        return results
