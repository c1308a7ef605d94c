"""A classifier's data as a Dask bag of ``(sequence, label)`` pairs, which stay on the workers."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from .._base import Estimator
from .._typing import Array, Data
from ..models import diagnostics
from ..models.bags import SpreadSequences
from ..models.base import SequenceModel
from ..models.diagnostics import Finding
from ..models.presets import GaussianHMMEstimator
from ..preprocessing.deltas import Deltas
from ..sequences.batch import Batch
from ..sequences.packed import Sequences, as_batch
from ..sequences.reading import as_text, is_sequence
from ..training.cluster import Partitions
from .channels import count_by_class
from .preparation import ModelOrPipeline, prepare, transformers_of


def check_suits_bag(estimator: ModelOrPipeline | None, temperature: float | str) -> None:
    """Refuse what can't be learned from sums over the partitions."""
    sample = "Fit a classifier to a sample, as in fit(*zip(*bag.random_sample(0.01).compute()))"
    if estimator is None:
        raise ValueError(
            f"A Dask bag needs a named estimator. {sample}, and pass its estimator_ as estimator."
        )
    if temperature == "cv":
        raise ValueError(
            f"A Dask bag needs a given temperature. {sample}, and pass its temperature_."
        )
    if others := [step for step in transformers_of(estimator) if not isinstance(step, Deltas)]:
        raise ValueError(
            f"On a Dask bag, Deltas alone may come before the model; got {others[0]!r:.60}. Fit "
            "that to a sample, and apply it to the bag with map_partitions."
        )


def check_unpaired(y: Data, sample_weight: Data) -> None:
    if y is not None or sample_weight is not None:
        raise ValueError(
            "A Dask bag can't be paired with y or sample_weight. Omit them, and give a bag of "
            "(sequence, label) pairs, as from dask.bag.zip(sequences, labels)."
        )


def _is_pair(item: object) -> bool:
    if not isinstance(item, tuple | list) or len(item) != 2:
        return False
    return is_sequence(item[0]) or isinstance(as_text(item[0]), str)


def split_pairs(items: Array) -> tuple[Array, list]:
    """Return one partition's sequences and labels."""
    for position, item in enumerate(items):
        if not _is_pair(item):
            raise ValueError(
                f"Item {position} is {item!r:.60}, which is not a (sequence, label) pair. Join a "
                "bag of sequences and one of labels with dask.bag.zip(sequences, labels)."
            )
    return as_batch(sequence for sequence, _ in items), [label for _, label in items]


def map_sequences(function: Callable[[Array], Array], bag: Data, classes: Array) -> Array:
    """Apply a fitted classifier's method to each partition, and join the results."""
    labels = np.asarray(classes).tolist()

    def apply(items: Array) -> Array:
        # A pair would otherwise pass for a sequence of two symbols.
        if all(_is_pair(x) and not is_sequence(x[1]) and x[1] in labels for x in items):
            raise ValueError("It holds (sequence, label) pairs. Pass the sequences: bag.pluck(0).")
        return function(items)

    return np.concatenate(Partitions.of_bag(bag).collect(apply))


def predict_pairs(predict: Callable[[Array], Array], bag: Data) -> tuple[list, Array]:
    """Return the labels of a bag of pairs, and the predictions for its sequences."""
    parts = Partitions.of_bag(bag).then(split_pairs)
    labels, found = zip(*parts.collect(lambda part: (part[1], predict(part[0]))), strict=True)
    return list(chain.from_iterable(labels)), np.concatenate(found)


def read_pairs(
    bag: Data, classifier: Estimator, read: Callable[[Any, Array], Sequences]
) -> tuple[SpreadSequences, list]:
    """Read the sequences where they are, and fetch the labels."""
    pairs, labels = Partitions.of_bag(bag).then(split_pairs).keep().survey(lambda part: part[1])
    data = SpreadSequences.read(pairs.then(lambda part: part[0]), classifier, read)
    return data, list(chain.from_iterable(labels))


class SpreadExamples(NamedTuple):
    """Training sequences on the workers, with the place in ``classes_`` of each one's label."""

    data: SpreadSequences
    targets: list[Array]
    """An array for each partition."""

    @classmethod
    def of(cls, data: SpreadSequences, targets: Array) -> Self:
        return cls(data, np.split(targets, [place.first_sequence for place in data.places[1:]]))

    def without_outliers(self) -> tuple[Self, list[Finding]]:
        """As ``hide_outliers``."""
        reader = GaussianHMMEstimator()
        reader._fit_encoder(self.data.summarise(reader), continuing=False)
        batches = self.data.encode(reader)
        parts = self.data.parts.combine(
            lambda data, clean: data.with_values(clean.values[0]), batches
        )
        findings = list(chain.from_iterable(batches.collect(diagnostics.outliers)))
        return self._replace(data=self.data._replace(parts=parts.keep())), findings

    def prepared(self, shared: ModelOrPipeline, continuing: bool) -> Self:
        """Apply the ``Deltas``. They learn nothing but the columns, which one step shows."""
        if not transformers_of(shared):
            return self
        if not continuing:
            firsts = self.data.parts.collect(_first_step)
            first = max(firsts, key=lambda data: len(data.values))
            prepare(shared, first, first, np.zeros(1))
        parts = self.data.parts.then(lambda data: prepare(shared, data, data))
        return self._replace(data=SpreadSequences.of(parts))

    def by_class(
        self, models: list[SequenceModel], is_training: bool
    ) -> tuple[list[Partitions | None], list[Finding]]:
        """Return each class's batches, and the outliers that encoding left out."""
        shared, classes = self.data.encode(models[0], is_training), list[Partitions | None]()
        for target, model in enumerate(models):
            is_alike = model._encodes_like(models[0])  # unless they were built apart
            batches = shared if is_alike else self.data.encode(model, is_training)
            members = [np.flatnonzero(targets == target) for targets in self.targets]
            holders = batches.where([len(some) > 0 for some in members])
            own = holders.then(Batch.take, [some for some in members if len(some)])
            classes.append(own.keep() if own.parts else None)
        return classes, list(chain.from_iterable(shared.collect(diagnostics.outliers)))

    def count_values(self, shape: tuple[int, int]) -> Array:
        def count(data: Sequences, targets: Array) -> Array:
            return count_by_class(data, np.ones(len(data)), targets, shape)

        return np.sum(self.data.parts.collect(count, self.targets), axis=0)


def _first_step(data: Sequences) -> Sequences:
    n_steps = min(len(data.values), 1)
    values = data.values[np.arange(n_steps)]
    return replace(data, values=values, offsets=np.array([0, n_steps]))
