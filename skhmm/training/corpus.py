"""Encoded training sequences, whether in this process or on a cluster."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from .._typing import Array, Arrays
from ..inference.queries import sum_statistics
from ..sequences.batch import UNLABELLED, Batch, Subsample
from ..sequences.packed import Place
from .cluster import Partitions, find_places, measure
from .model import Model

Result = TypeVar("Result")


class Corpus:
    """One batch, or a batch on each partition of a bag. A pass moves only statistics."""

    def __init__(self, source: Batch | Partitions, is_sole: bool = False) -> None:
        self.source, self.is_sole = source, is_sole
        """``is_sole`` says that the user's call trains no other model, so it can be thorough."""
        self.batch = source if isinstance(source, Batch) else None
        """The batch, if it is in this process."""
        self.is_labelled = self.batch is not None and self.batch.states is not None
        if isinstance(source, Batch):
            totals = [_count(source)]
        else:
            self.source, found = source.survey(lambda part: (_count(part), measure(part.lengths)))
            totals, self._places = [t for t, _ in found], find_places([size for _, size in found])
        self.n_steps, self.n_sequences, self.n_rows = (
            float(sum(each)) for each in zip(*totals, strict=True)
        )

    def collect(self, function: Callable[[Batch], Result]) -> list[Result]:
        """Apply a function to each batch where it is."""
        source = self.source
        return [function(source)] if isinstance(source, Batch) else source.collect(function)

    def map(self, function: Callable[[Batch], Batch]) -> "Corpus":
        source = self.source
        mapped = function(source) if isinstance(source, Batch) else source.then(function).keep()
        return Corpus(mapped, self.is_sole)

    def subsample(self, width: int, most: float = np.inf) -> Subsample:
        """Steps from which to make starts."""
        take = partial(_subsample, width, most)
        if isinstance(self.source, Batch):
            return take(self.source)
        return Subsample.join(self.source.collect(take, self._places))

    def expect(
        self, model: Model, best_only: bool, n_jobs: int | None, log_entry: Array | None = None
    ) -> tuple[float, Arrays]:
        """Return the weighted log-likelihood and the expected statistics."""
        if self.batch is not None:
            return _expect(model, best_only, n_jobs, log_entry, self.batch)
        parts = self.collect(partial(_expect, model, best_only, 1, None))
        return sum(total for total, _ in parts), sum_statistics([sums for _, sums in parts])

    def explain_impossible(self, model: Model) -> ValueError:
        def find(batch: Batch) -> int | None:
            totals = model.expect(batch, False, 1)[0]
            return None if np.isfinite(totals).all() else batch.number(int(totals.argmin()))

        number = next((number for number in self.collect(find) if number is not None), 0)
        labels = ", which must allow the labels given, and try forbid_unseen_transitions=False"
        return ValueError(
            f"Training sequence {number} is impossible under the starting parameters. Check the "
            f"topology and the zeros in any *_init{labels * self.is_labelled}."
        )


def _count(batch: Batch) -> tuple[float, float, int]:
    """The weighted numbers of steps and of sequences that have one, and the number of rows."""
    return batch.n_steps, float(batch.weights @ (batch.lengths > 0)), batch.offsets[-1]


def _subsample(width: int, most: float, batch: Batch, place: Place | None = None) -> Subsample:
    # With every state known, the first pass hardly depends on the start.
    is_known = batch.states is not None and batch.states.min() != UNLABELLED
    width += sum(part.shape[1] for part in batch.values)
    return batch.subsample(width, 1 / 8 if is_known else 1.0, most, place)


def _expect(
    model: Model, best_only: bool, n_jobs: int | None, log_entry: Array | None, batch: Batch
) -> tuple[float, Arrays]:
    totals, statistics = model.expect(batch, best_only, n_jobs, log_entry)
    return float(np.add.reduce(totals * batch.weights)), statistics
