"""Arranging samples and forecasts as a model's training data was."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from .._typing import Array
from ..sequences.design import Column, observed_labels
from ..sequences.features import find_columns, fitted_width
from ..sequences.frames import make_frame, split_frame
from ..sequences.packed import as_batch
from .parts import read_parts

if TYPE_CHECKING:
    from .hmm import HMMEstimator


@dataclass
class OutputColumns:
    """Where columns go in a result. They are numbered: the emission's, then the ``given`` ones."""

    positions: list[int] | None = None
    """Their places in an array of ``width`` columns, unless they fill it in order."""
    width: int = 0
    names: list[str] | None = None
    """Their names, if results are frames of ``library``."""
    library: str = "pandas"
    given: list[Column] = field(default_factory=list)
    """The covariates that nothing emits, as the user's ``covariates=`` calls them."""
    numbers: dict[Column, int] = field(default_factory=dict)
    """Of each covariate, as the settings call it."""

    @classmethod
    def of(cls, hmm: "HMMEstimator") -> "OutputColumns":
        names, covariates = hmm._names(), hmm._covariates()
        library, width = getattr(hmm, "_library_", None) or "pandas", fitted_width(hmm)
        observed = [column for part in read_parts(hmm.emissions) or () for column in part.columns]
        if not observed and not covariates:
            return cls(names=names, library=library)
        if not observed and width:
            if names is None and isinstance(covariates[0], str):  # a model that was given
                observed = observed_labels(width - len(covariates))
            else:
                found = find_columns(covariates, names, width)
                observed = [position for position in range(width) if position not in found]
        columns: list[Any] = observed + covariates
        if names is None and all(isinstance(column, str) for column in columns):
            places, width, labels = columns, 0, {column: column for column in columns}
        else:
            width = width or max(c for c in [0, *columns] if not isinstance(c, str)) + 1
            places, labels = find_columns(columns, names, width), dict(enumerate(names or ()))
        own = places[: len(observed)]
        order = own + [place for place in dict.fromkeys(places) if place not in own]
        numbers = dict(zip(covariates, map(order.index, places[len(own) :]), strict=True))
        settings = {place: column for column, place in zip(columns, places, strict=True)}
        given = [(labels or settings)[place] for place in order[len(own) :]]
        named = [str(labels[place]) for place in order] if labels else None
        return cls(order if width else None, width, named, library, given, numbers)

    def frames(self, columns: dict[int, Array], offsets: Array) -> Array:
        """Make a frame for each sequence out of some of the columns, by number."""
        order = sorted(columns, key=self.positions.__getitem__ if self.positions else None)
        named = {(self.names or [])[i]: columns[i] for i in order}
        frame = make_frame(named, self.library)
        return as_batch(split_frame(frame, list(pairwise(offsets.tolist()))))

    def steps(self, columns: dict[int, Array]) -> Array:
        """Put all the columns in one array, where the ones that a model ignores are missing."""
        is_numeric = all(column.dtype.kind in "iuf" for column in columns.values())
        ordered = [columns[number] for number in sorted(columns)]
        values = np.stack(ordered, axis=1, dtype=None if is_numeric else object)
        if not self.positions:
            return values
        spread = np.full((len(values), self.width), np.nan, float if is_numeric else object)
        spread[:, self.positions] = values
        return spread

    def moments(self, values: Array, columns: list[int]) -> Any:
        """Arrange a forecast of some columns, ``([sequences,] horizon, columns)``."""
        if self.names and columns:
            steps = values.reshape(-1, len(columns))
            offsets = np.arange(0, len(steps) + 1, values.shape[-2])
            frames = self.frames(dict(zip(columns, steps.T, strict=True)), offsets)
            return frames[0] if values.ndim == 2 else frames
        if self.positions:
            return values[..., np.argsort(np.take(self.positions, columns))]
        return values
