"""Reading and encoding the sequences of a Dask bag, as if they were one batch."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from .._base import Estimator
from .._typing import Array
from ..emissions.base import Summary
from ..sequences.batch import Batch
from ..sequences.features import check_channel_names
from ..sequences.packed import Place, Sequences
from ..training.cluster import Partitions, find_places, measure

if TYPE_CHECKING:
    from .base import SequenceModel


class SpreadSequences(NamedTuple):
    """The ``Sequences`` of each partition that has any, and their places in the bag."""

    parts: Partitions
    places: list[Place]
    n_channels: int

    @classmethod
    def read(
        cls, parts: Partitions, estimator: Estimator, read: Callable[[Any, Array], Sequences]
    ) -> Self:
        """Call ``read(estimator, X)`` on each partition, and keep the columns that it records."""
        both = parts.then(partial(_read, copy.copy(estimator), read)).keep()
        both, records = both.survey(lambda part: part[1])
        spread = cls.of(both.then(lambda part: part[0]))
        first, *others = [record for record in records if record is not None] or [{}]
        if any(r.get("n_features_in_") != first.get("n_features_in_") for r in others):
            first.pop("n_features_in_", None)
        vars(estimator).update(first)
        return spread

    @classmethod
    def of(cls, parts: Partitions) -> Self:
        parts, found = parts.keep().survey(_describe)
        sizes, widths, names = zip(*found, strict=True)
        if len(counts := set(widths) - {None}) > 1:
            raise ValueError(f"The sequences differ in their number of channels: {sorted(counts)}.")
        if len(set(names) - {None}) > 1:
            expected = next(filter(None, names))
            parts.collect(lambda data: check_channel_names(data.channel_names, expected))
        return cls(parts, find_places(sizes), max(counts, default=1))

    def summarise(self, model: "SequenceModel") -> list[Summary]:
        return self.parts.collect(partial(_summarise, copy.copy(model)), self.places)

    def encode(self, model: "SequenceModel", is_training: bool = True) -> Partitions:
        """Return a ``Batch`` for each partition, whose sequences are numbered as in the bag."""
        return self.parts.then(partial(_encode, copy.copy(model), is_training), self.places).keep()


def _read(
    estimator: Estimator, read: Callable[[Any, Array], Sequences], X: Array
) -> tuple[Sequences, dict[str, Any] | None]:
    reader = copy.copy(estimator)
    data = read(reader, X)
    record = {name: value for name, value in vars(reader).items() if name not in vars(estimator)}
    return data, record if len(data.values) else None


def _describe(data: Sequences) -> tuple[tuple[int, int, int], int | None, tuple[str, ...] | None]:
    width = data.n_channels if len(data.values) else None  # empty sequences show no channels
    return measure(data.lengths), width, data.channel_names


def _summarise(model: "SequenceModel", data: Sequences, place: Place) -> Summary:
    return model._summarise(replace(data, place=place), np.ones(len(data)))


def _encode(model: "SequenceModel", is_training: bool, data: Sequences, place: Place) -> Batch:
    batch = model._encode(data, is_training=is_training)
    batch.numbers = place.first_sequence + np.arange(len(data))
    return batch
