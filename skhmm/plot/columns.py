"""One column of a model's data: its values, and each state's distribution of them."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy import stats

from .._typing import Array
from ..emissions import Categorical, Emission, Multinomial, Regression
from ..emissions.tails import of_scipy
from ..models.hmm import HMMEstimator
from ..models.parts import families_of
from ..sequences.alphabet import FIRST_SYMBOL
from ..sequences.batch import Batch
from ..sequences.packed import Sequences
from .drawing import as_label

_MOST_AVERAGED = 2000


def column_labels(hmm: HMMEstimator) -> list[str] | list[int]:
    """What X calls the columns that the model emits, in the order of its families."""
    width = sum(family.n_columns_ for family in families_of(hmm._model().emission))
    columns = hmm._output_columns()
    return (columns.names or columns.positions or list(range(width)))[:width]


def find_column(hmm: HMMEstimator, column: object) -> tuple[int, str]:
    """Return a column's number among those that the model emits, and its name on a plot."""
    labels, positions = column_labels(hmm), hmm._output_columns().positions
    known: list = labels
    if isinstance(column, Integral):
        known = (positions or list(range(len(labels))))[: len(labels)]
    if column is not None and not (isinstance(column, str | Integral) and column in known):
        raise ValueError(f"column must be one that the model emits, {labels}; got {column!r:.40}.")
    number = 0 if column is None else known.index(column)
    if isinstance(label := labels[number], str):
        return number, as_label(label)
    return number, f"Column {label}" if len(labels) > 1 else "Value"


@dataclass
class Column:
    family: Emission
    index: int
    """Among the family's columns."""
    encoded: list[Array]
    """The family's share of the data."""

    @classmethod
    def of(cls, emission: Emission, batch: Batch, number: int) -> "Column":
        first = 0
        for family in families_of(emission):
            if number < family.n_columns_:
                break
            number, first = number - family.n_columns_, first + family._n_arrays
        arrays = batch.values[first : first + family._n_arrays]
        return cls(family, number, list(map(np.asarray, arrays)))

    @property
    def symbols(self) -> Array | None:
        plain = self.family.family_ if isinstance(self.family, Regression) else self.family
        return plain._symbols() if isinstance(plain, Categorical) else None

    def values(self) -> Array:
        """Each step's number, or its place among the symbols; NaN if the model doesn't score it."""
        if isinstance(self.family, Categorical):
            values = self.encoded[0][:, 0] - float(FIRST_SYMBOL)
        elif isinstance(self.family, Regression):
            observed, design = self.encoded
            values = observed[:, self.index] * design[:, 0]
        else:
            values = self.family._observed(self.encoded)[:, self.index]
        return values if self.symbols is None else np.where(values >= 0, values, np.nan)

    def tails(self, points: Array, posteriors: Array) -> Array:
        """Each state's probability of a value below, at and above each point: ``(3, points, K)``.

        Where that differs from step to step, it is averaged by the steps' ``posteriors``.
        """
        family = self.family
        if isinstance(family, Categorical):
            return family._tails([FIRST_SYMBOL + points[:, np.newaxis]])[..., 0]
        if not isinstance(family, Regression | Multinomial):
            steps = Sequences.single(np.tile(points[:, np.newaxis], family.n_columns_))
            return family._tails(list(map(np.asarray, family._encode(steps))))[..., self.index]
        rows, weights = _representative_steps(posteriors)
        some, found = [part[rows] for part in self.encoded], []
        for point in points:
            if isinstance(family, Regression):
                tails = family._tails([np.full(some[0].shape, float(point)), some[1]])
            else:
                totals = family._observed(some).sum(axis=1).reshape(-1, 1, 1)
                tails = of_scipy(stats.binom(totals, family.probabilities_), np.array(point))
            found.append(np.einsum("tsk,sk->tk", tails[..., self.index], weights))
        return np.stack(found, axis=1)


def _representative_steps(posteriors: Array) -> tuple[Array, Array]:
    """Choose steps, about as many from a rare state as from a common one, and weight them."""
    chances = (posteriors / posteriors.sum(axis=0).clip(1e-300)).sum(axis=1)
    rows = np.flatnonzero(chances)
    weights = posteriors[rows]
    if len(rows) > _MOST_AVERAGED:
        marks = (np.arange(_MOST_AVERAGED) + 0.5) / _MOST_AVERAGED * chances.sum()
        rows = chances.cumsum().searchsorted(marks)
        weights = posteriors[rows] / chances[rows, np.newaxis]
    return rows, weights / weights.sum(axis=0).clip(1e-300)
