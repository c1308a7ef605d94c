"""Sequences that stay on the workers of a Dask cluster. Dask is imported only for a bag."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from .._typing import Array, Data
from ..sequences.packed import Place, as_batch


def is_bag(X: Data) -> bool:
    """Tell whether X is a ``dask.bag.Bag``. Whoever holds one has imported its module."""
    return isinstance(X, getattr(sys.modules.get("dask.bag"), "Bag", ()))


def _batch_or_none(partition: Any) -> Any:
    batch = as_batch(partition)
    return batch if len(batch) else None


def _apply(function: Callable[..., Any], number: int, arguments: list[Any], part: Any) -> Any:
    try:
        return None if part is None else function(part, *arguments)
    except ValueError as error:  # its message counts sequences from the partition's first
        raise ValueError(f"In partition {number} of the bag: {error}") from error


def measure(lengths: Array) -> tuple[int, int, int]:
    """What ``find_places`` needs to know of a partition."""
    return len(lengths), int(lengths.sum()), int(lengths.max())


def find_places(sizes: Sequence[tuple[int, int, int]]) -> list[Place]:
    n_sequences, n_steps, longest = np.array(sizes).T
    whole = int(n_sequences.sum()), int(n_steps.sum()), int(longest.max())
    firsts = np.transpose([counts.cumsum() - counts for counts in (n_sequences, n_steps)])
    return [Place(sequence, step, *whole) for sequence, step in firsts.tolist()]


class Partitions:
    """Lazy values on the workers, by the number of their partition in a bag."""

    def __init__(self, parts: dict[int, Any]) -> None:
        self.parts = parts

    @classmethod
    def of_bag(cls, bag: Any) -> "Partitions":
        import dask

        return cls(dict(enumerate(map(dask.delayed(_batch_or_none), bag.to_delayed()))))

    def then(self, function: Callable[..., Any], *each: Sequence[Any]) -> "Partitions":
        """Apply a function lazily. Further arguments are lists, with an item for each partition."""
        import dask

        jobs = zip(self.parts, self.parts.values(), *each, strict=True)
        # As a partial's, the arguments are hidden from Dask, which would search them for tasks.
        return Partitions(
            {
                number: dask.delayed(partial(_apply, function, number, arguments))(part)
                for number, part, *arguments in jobs
            }
        )

    def combine(self, function: Callable[[Any, Any], Any], other: "Partitions") -> "Partitions":
        """Apply a function to each value and the other's of the same partition, lazily."""
        import dask

        lazy = dask.delayed(function)
        return Partitions({n: lazy(part, other.parts[n]) for n, part in self.parts.items()})

    def where(self, are_kept: Sequence[bool]) -> "Partitions":
        return Partitions(dict(compress(self.parts.items(), are_kept)))

    def keep(self) -> "Partitions":
        """Compute the values now, and leave them in the workers' memory."""
        import dask

        return Partitions(dict(zip(self.parts, dask.persist(*self.parts.values()), strict=True)))

    def collect(self, function: Callable[..., Any], *each: Sequence[Any]) -> list[Any]:
        """Apply a function to each value where it is, and fetch the results in order."""
        return self.survey(function, *each)[1]

    def survey(
        self, function: Callable[..., Any], *each: Sequence[Any]
    ) -> tuple["Partitions", list[Any]]:
        """As ``collect``, but first return the partitions that aren't empty."""
        import dask

        results = dask.compute(*self.then(partial(_boxed, function), *each).parts.values())
        found = {n: box[0] for n, box in zip(self.parts, results, strict=True) if box}
        if not found:
            raise ValueError("The bag has 0 samples; at least 1 sequence is required.")
        return Partitions({number: self.parts[number] for number in found}), list(found.values())


def _boxed(function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """Set a result of None apart from an empty partition's."""
    return [function(*arguments)]
