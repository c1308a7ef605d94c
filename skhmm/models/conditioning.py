"""The steps that regressions condition on: the lags that they leave, and the scores they lack."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .._typing import Array
from ..emissions.base import Emission
from ..emissions.product import Product
from ..emissions.regression import Regression
from ..sequences.batch import Batch
from ..training.corpus import Corpus
from .parts import families_of

if TYPE_CHECKING:
    from .base import SequenceModel

Lags: TypeAlias = dict[int, Array]
"""For each family with lags, by its number, those of the step after each of some sequences."""
_NOTHING_SCORED = (
    "No step of X has all the lags and covariates that the model needs. Use fewer lags, or longer "
    "sequences, or fill the gaps in the covariates."
)


def regressions(emission: Emission) -> Iterator[tuple[int, Regression, slice]]:
    """Yield each regression, with its number among the families and its arrays of a batch."""
    first = 0
    for number, family in enumerate(families_of(emission)):
        if isinstance(family, Regression):
            yield number, family, slice(first, first + family._n_arrays)
        first += family._n_arrays


def after(emission: Emission, lags: Lags | None) -> Emission:
    """Return the emission as it encodes sequences that go on from earlier steps."""
    if not lags:
        return emission
    families = [f._replace(_past=lags.get(i)) for i, f in enumerate(families_of(emission))]
    return emission._with_parts(families) if type(emission) is Product else families[0]


def last_lags(emission: Emission, batch: Batch, earlier: Lags | None = None) -> Lags:
    return {
        number: regression._last_lags(batch.values[arrays], batch.offsets)
        for number, regression, arrays in regressions(after(emission, earlier))
        if regression.lags
    }


def check_scored(emission: Emission, corpus: Corpus) -> None:
    """Refuse training data in which a regression can use none of its observations."""
    for _, _, arrays in regressions(emission):

        def count(batch: Batch, arrays: slice = arrays) -> Array:
            return _count_values(batch, arrays).sum(axis=1)

        n_observed, n_scored = np.sum(corpus.collect(count), axis=0)
        if n_observed and not n_scored:
            raise ValueError("X has 1 sample. " * (corpus.n_rows == 1) + _NOTHING_SCORED)


def _count_values(batch: Batch, arrays: slice) -> Array:
    """How many values a regression has at each step, and how many of them it scores."""
    y, design = map(np.asarray, batch.values[arrays])
    n_observed = (y == y).sum(axis=1)
    return np.array([n_observed, n_observed * (design[:, 0] == 1)])


def no_tallies(batch: Batch) -> Array:
    return np.zeros((0, 3, batch.offsets[-1] if batch.is_series else len(batch)))


def tally(model: "SequenceModel", emission: Emission, batch: Batch) -> Array:
    """Return ``(regressions, 3, samples)``: what each adds to the log-likelihood, how many values
    it has, and how many of them it scores.
    """
    rows = []
    for _, _, arrays in regressions(emission):
        values = list(batch.values)
        values[arrays] = [np.full(array.shape, np.nan) for array in values[arrays]]
        without = model._sample_scores(replace(batch, values=tuple(values)))
        with np.errstate(invalid="ignore"):  # a sequence may be impossible
            gains = model._sample_scores(batch) - without
        counts = _count_values(batch, arrays)
        counts = counts if batch.is_series else np.array([*map(batch.sum_by_sequence, counts)])
        rows.append(np.vstack([np.where(np.isfinite(gains), gains, 0.0), counts]))
    return np.array(rows) if rows else no_tallies(batch)


def allowance(tallies: Array) -> float:
    """The log-likelihood that the unscored values would add, if they were like the scored ones.

    ``tallies`` is summed over the samples. Without the allowance, a search would favour more lags
    whenever a step's log density is negative.
    """
    total = 0.0
    for gain, n_observed, n_scored in tallies.tolist():
        if n_observed and not n_scored:
            raise ValueError(_NOTHING_SCORED)
        total += gain * (n_observed / n_scored - 1) if n_scored else 0.0
    return total
