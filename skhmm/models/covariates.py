"""Which columns of X are observations, and which are covariates."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._checks import ParameterError
from .._typing import Array
from ..emissions.base import Emission
from ..emissions.regression import Regression
from ..sequences.design import Column, Design, listed_columns, name_row
from ..sequences.features import find_columns
from ..sequences.packed import Sequences
from .parts import families_of, named_by, named_families, read_parts

if TYPE_CHECKING:
    from .hmm import HMMEstimator

CHANGED_MESSAGE = "The covariates have changed since the last fit. Fit again."


def covariates_of(hmm: "HMMEstimator") -> list[Column]:
    """The covariates as the settings name them: the emissions' first, and each once."""
    settings = [family.covariates for family in named_families(hmm.emissions)]
    columns = [column for each in settings for column in listed_columns("covariates", each)]
    return list(dict.fromkeys(columns + transition_columns(hmm)))


def check_no_cycle(emissions: object) -> None:
    """One part's column may be another's covariate, so long as some order of drawing exists."""
    needs = {
        column: listed_columns("covariates", part.family.covariates)
        for part in read_parts(emissions) or ()
        for column in part.columns
    }
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        raise _cycle(error.args[1][0]) from None


def _cycle(column: Column) -> ParameterError:
    return ParameterError(
        f"{column!r} can't be a covariate of itself, even by way of other columns. For its earlier "
        "values, set lags."
    )


def transition_columns(hmm: "HMMEstimator") -> list[Column]:
    return listed_columns("transition_covariates", hmm.transition_covariates)


class Table(NamedTuple):
    """Data as a model has read it, with the part that each column plays."""

    data: Sequences
    observed: list[int]
    places: dict[Column, int]
    """The position of each covariate."""

    @classmethod
    def of(cls, hmm: "HMMEstimator", data: Sequences) -> "Table":
        covariates, columns = hmm._covariates(), hmm._columns()
        if not covariates:
            return cls(named_by(data, columns), list(range(data.n_channels)), {})
        if columns:
            n_observed = sum(len(part.columns) for part in read_parts(hmm.emissions) or ())
            names = list(data.channel_names or columns)  # a name and a position may be one column
            places = {c: names.index(names[columns.index(c)]) for c in covariates}
            table = cls(data.labelled(names), [*range(n_observed)], places)
        else:
            if not len(data.values) and (width := getattr(hmm, "n_features_in_", 0)):
                data = data.with_values(np.empty((0, width)))  # empty sequences show no channels
            known, everything = data.channel_names or hmm._names(), range(data.n_channels)
            found = find_columns(covariates, known, data.n_channels)
            if not (observed := [position for position in everything if position not in found]):
                raise ValueError("Every column of X is a covariate, which leaves none to model.")
            data = data.labelled(known or everything)
            table = cls(data, observed, dict(zip(covariates, found, strict=True)))
        for column in transition_columns(hmm):
            if table.places[column] in table.observed:
                raise ParameterError(
                    f"{column!r} is in both emissions and transition_covariates, but a row drives "
                    "the move into its own step, so it would predict itself. Shift a copy of it "
                    "down by one row, and name that copy."
                )
        return table

    def observations(self) -> Sequences:
        return self.data.select(self.observed)

    def covariates(self, columns: Sequence[Column]) -> Sequences:
        return self.data.select([self.places[column] for column in columns])

    def inputs(self, emission: Emission) -> Sequences:
        """What an emission encodes: for each of its families, its columns, then its covariates."""
        families = families_of(emission)
        if not any(isinstance(family, Regression) for family in families):
            return self.observations() if self.places else self.data
        positions, left = [], self.observed
        for family in families:
            width = len(left) if family is families[-1] else family.n_columns_
            own, left = left[:width], left[width:]
            for column in listed_columns("covariates", family.covariates):
                if column not in self.places:
                    raise ValueError(CHANGED_MESSAGE)
                if self.places[column] in own:
                    raise _cycle(column)
                own = [*own, self.places[column]]
            positions += own
        return self.data.select(positions)


def first_rows(data: Sequences) -> Array:
    return data.offsets[:-1][data.lengths > 0]


def encode_transition_covariates(design: Design, data: Sequences, is_continued: bool) -> Array:
    """Return ``(steps, terms)``. A first row drives no move, so it alone may lack a value."""
    terms = design.encode(data) if is_continued else design.encode(data, first_rows(data))
    if len(gaps := np.argwhere(np.isnan(terms))):
        raise ValueError(
            f"The transition covariate {design.names[gaps[0, 1]]!r} is missing in "
            f"{name_row(data, gaps[0, 0])}. Fill it in, or cut the sequence there."
        )
    return terms
