"""Sequences laid end to end, and the way back to the shape that the user gave."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from .._typing import Array
from .columns import Columns, Kind, kind_of
from .mapped import MappedSteps, Steps, select_channels


class Place(NamedTuple):
    """Where one partition of a bag begins, and how large the whole bag is."""

    first_sequence: int
    first_step: int
    n_sequences: int
    n_steps: int
    longest: int


@dataclass(frozen=True)
class Sequences:
    """Sequence ``i`` is ``values[offsets[i]:offsets[i + 1]]``."""

    values: Steps
    """``(steps, channels)`` in the user's own dtype, until a model encodes them."""
    offsets: Array
    form: Literal["series", "array", "list"] = "list"
    """One series or table, whose samples are its steps; a rectangular batch; any other batch."""
    is_text: bool = False
    """Whether ``values`` holds the code points of plain strings."""
    channel_names: tuple[str, ...] | None = None
    width: int | None = None
    """The length of every row, if X was 2-D or nested lists of one length."""
    categorical: tuple[int, ...] = ()
    """The channels that hold categories whatever their dtype, as a frame may declare."""
    categories: Mapping[int, tuple] = field(default_factory=dict)
    """The categories of those of them that are declared in an order."""
    place: Place | None = None
    """Set while a partition of a bag is summarised."""

    def __post_init__(self) -> None:
        if self.offsets[-1] != len(self.values):  # the kernels would read past the end
            raise ValueError("X holds a container whose length is not its number of items.")

    @classmethod
    def single(cls, steps: Array, is_text: bool = False) -> Self:
        """Make one sequence of ``(steps, channels)`` values."""
        return cls(steps, np.array([0, len(steps)]), is_text=is_text)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def n_channels(self) -> int:
        return int(self.values.shape[1])

    @property
    def n_samples(self) -> int:
        """The number of samples as scikit-learn counts them."""
        return len(self.values) if self.form == "series" else len(self)

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """What each channel holds. Text and booleans are categories; dates are "other"."""
        values = self.values
        if isinstance(values, MappedSteps):
            values = np.empty((0, self.n_channels), values.dtype)
        columns = values.columns if isinstance(values, Columns) else values.T
        return tuple(
            "category" if self.is_text or position in self.categorical else kind_of(column)
            for position, column in enumerate(columns)
        )

    def name_channel(self, position: int) -> str:
        """Refer to a channel in a message, as in ``column 'price'`` or ``column 2``."""
        label = self.channel_names[position] if self.channel_names else int(position)
        return f"column {label!r}"

    def select(self, positions: Sequence[int]) -> Self:
        """Keep the channels at the given positions, with their names and their own dtypes."""
        everything = range(self.n_channels)
        kept = [everything[position] for position in positions]
        if kept == list(everything):
            return self
        names = self.channel_names
        return replace(
            self,
            values=select_channels(self.values, kept) if kept else np.empty((len(self.values), 0)),
            channel_names=names and tuple(names[position] for position in kept),
            width=len(kept) if self.form == "series" else self.width,
            categorical=tuple(new for new, old in enumerate(kept) if old in self.categorical),
            categories={n: self.categories[o] for n, o in enumerate(kept) if o in self.categories},
        )

    def labelled(self, labels: Sequence[Any]) -> Self:
        """Call the channels by names, or by their positions in the user's X."""
        return replace(self, channel_names=tuple(labels))

    def with_values(self, values: Steps) -> "Sequences":
        return Sequences(values, self.offsets, self.form, False, self.channel_names, self.width)

    def owners(self, steps: Array) -> Array:
        """Return the sequence that each of the given steps belongs to."""
        return np.searchsorted(self.offsets, steps, side="right") - 1

    def take(self, chosen: Array) -> Self:
        """Keep the sequences at the given positions."""
        starts, lengths = self.offsets[chosen], self.lengths[chosen]
        values: Steps
        if isinstance(self.values, MappedSteps):
            values = self.values.keep(starts, starts + lengths)
        else:
            values = self.values.take(concatenated_ranges(starts, lengths), axis=0)
        return replace(self, values=values, offsets=offsets_of(lengths))

    def shape_like_input(self, per_step: Array) -> Array:
        """Arrange one result a step in the way that X was arranged."""
        if self.form == "series":
            return per_step
        if self.form == "array":
            return per_step.reshape(len(self), int(self.offsets[1]), *per_step.shape[1:])
        return as_batch([per_step[start:stop] for start, stop in pairwise(self.offsets.tolist())])


def offsets_of(lengths: Array | list[int]) -> Array:
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.add.accumulate(lengths, out=offsets[1:])
    return offsets


def concatenated_ranges(starts: Array, lengths: Array) -> Array:
    """Concatenate ``arange(start, start + length)`` for every start and length."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def as_batch(sequences: Iterable[Any]) -> Array:
    """Put sequences in a 1-D object array, which is read as a batch whatever they look like."""
    return np.fromiter(sequences, dtype=object)
