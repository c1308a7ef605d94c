"""Encoded sequences, as the engine and training take them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._typing import Array
from .alphabet import MISSING
from .mapped import BLOCK_SIZE, Steps
from .packed import Place, Sequences, concatenated_ranges, offsets_of

UNLABELLED = -1
"""In ``Batch.states``, a step whose state is not known."""
_MOST_SAMPLED_STEPS, _MOST_SAMPLED_VALUES = 2**15, 2**21
_STRETCH = 32  # steps taken together from a long sequence


class Outlier(NamedTuple):
    """A reading that encoding has marked as missing."""

    step: int
    channel: str
    value: float


@dataclass(frozen=True)
class Subsample:
    """A bounded, weighted selection of a batch's steps, each with its place in its sequence."""

    values: tuple[Array, ...]
    weights: Array
    states: Array
    sequences: Array
    positions: Array
    lengths: Array
    n_steps_of_bag: int = 0
    """If not 0, this is a partition's part of a selection, and ``join`` has yet to weight it."""

    @cached_property
    def follows(self) -> Array:
        """Whether each step comes straight after the one before it here."""
        return (np.diff(self.positions, prepend=0) == 1) & (self.positions > 0)

    @staticmethod
    def join(parts: "list[Subsample]") -> "Subsample":
        if len(parts) == 1 and not parts[0].n_steps_of_bag:
            return parts[0]
        values = tuple(map(np.concatenate, zip(*(part.values for part in parts), strict=True)))
        names = ("weights", "states", "sequences", "positions", "lengths")
        joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        if n_steps := parts[0].n_steps_of_bag:
            joined["weights"] *= n_steps / max(len(joined["weights"]), 1)
        return Subsample(values, n_steps_of_bag=0, **joined)


@dataclass(eq=False)
class Batch:
    """Sequence ``i`` is rows ``offsets[i]`` to ``offsets[i + 1]`` of every per-step field."""

    values: tuple[Steps, ...]
    """``(steps, width)`` floats or symbol codes: one array for each part of the emission."""
    offsets: Array
    given_weights: Array | None = None
    states: Array | None = None
    """Each step's known state, or ``UNLABELLED``."""
    numbers: Array | None = None
    """Each sequence's position in the user's X, where some were left out."""
    is_series: bool = False
    n_unsummed: int = 0
    """If not 0, so many arrays of ``values`` are scored, and the statistics are of the rest."""
    outliers: list[Outlier] = field(default_factory=list)
    state_labels: Array | None = None
    """The label of each state, if ``states`` holds labels that have several states each."""
    covariates: Array | None = None
    """``(steps, terms)`` floats in C order, which drive the move into each step."""
    layouts: dict = field(default_factory=dict, init=False, repr=False)
    """The engine's ways of dealing these sequences into lanes, kept from pass to pass."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def weights(self) -> Array:
        """How many times each sequence counts; never 0."""
        return np.ones(len(self)) if self.given_weights is None else self.given_weights

    @cached_property
    def n_steps(self) -> float:
        """The weighted number of steps."""
        return float(self.weights @ self.lengths)

    def number(self, sequence: int) -> int:
        return sequence if self.numbers is None else int(self.numbers[sequence])

    def sum_by_sequence(self, per_step: Array) -> Array:
        totals, is_filled = np.zeros(len(self)), self.lengths > 0
        totals[is_filled] = np.add.reduceat(per_step, self.offsets[:-1][is_filled])
        return totals

    def count_observed(self, enough: float = np.inf) -> int:
        """Count the steps that are not wholly missing, but stop once there are ``enough``."""
        count, n_steps = 0, int(self.offsets[-1])
        size = max(BLOCK_SIZE // sum(part.shape[1] for part in self.values), 1)
        for first in range(0, n_steps, size):
            stop = min(first + size, n_steps)
            parts = [
                x[first:stop] if isinstance(x, np.ndarray) else x[np.arange(first, stop)]
                for x in self.values
            ]
            seen = [x == x if x.dtype.kind == "f" else x != MISSING for x in parts]
            is_whole = any(part.all() for part in seen)
            count += stop - first if is_whole else int(np.hstack(seen).any(axis=1).sum())
            if count >= enough:
                break
        return count

    def take(self, chosen: Array) -> "Batch":
        """Keep the sequences at the given positions."""
        values = (Sequences(part, self.offsets).take(chosen).values for part in self.values)
        lengths = self.lengths[chosen]
        states, covariates = (
            None if array is None else array[concatenated_ranges(self.offsets[chosen], lengths)]
            for array in (self.states, self.covariates)
        )
        numbers = chosen if self.numbers is None else self.numbers[chosen]
        offsets, weights = offsets_of(lengths), self.weights[chosen]
        return Batch(tuple(values), offsets, weights, states, numbers, covariates=covariates)

    def subsample(
        self, width: int, share: float = 1.0, most: float = np.inf, place: Place | None = None
    ) -> Subsample:
        """Take every step, or a fixed random choice if ``width`` values a step are too many.

        A partition of a bag, given its ``place``, takes its part of the whole bag's choice.
        """
        n_own, lengths = int(self.offsets[-1]), self.lengths
        whole = place or Place(0, 0, len(self), n_own, lengths.max(initial=0))
        first_sequence, first_step, n_sequences, n_steps, longest = whole
        most = min(most, _MOST_SAMPLED_STEPS, max(_MOST_SAMPLED_VALUES // width, 1024))
        most = max(int(most * share), 1)
        if n_steps <= most:
            chosen = np.arange(n_own)
        elif 64 * longest <= most:  # whole sequences show more of their order
            rng = np.random.default_rng(0)
            kept = np.sort(rng.choice(n_sequences, most * n_sequences // n_steps, replace=False))
            kept = _within(kept - first_sequence, len(self))
            chosen = concatenated_ranges(self.offsets[kept], lengths[kept])
        else:
            size = min(_STRETCH, most)
            starts = np.arange(most // size) * n_steps // (most // size)
            slack = n_steps // len(starts) - size
            starts += np.random.default_rng(0).integers(slack + 1, size=len(starts))
            chosen = concatenated_ranges(starts - first_step, np.full(len(starts), size))
            chosen = _within(chosen, n_own)
        owners = np.searchsorted(self.offsets, chosen, side="right") - 1
        return Subsample(
            tuple(part[chosen] for part in self.values),
            self.weights[owners] * (1.0 if place else n_steps / max(len(chosen), 1)),
            np.full(len(chosen), UNLABELLED) if self.states is None else self.states[chosen],
            first_sequence + owners,
            chosen - self.offsets[owners],
            lengths[owners],
            n_steps if place else 0,
        )


def _within(positions: Array, stop: int) -> Array:
    return positions[slice(*positions.searchsorted([0, stop]))]
