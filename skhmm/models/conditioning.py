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
_N_SUMS = 3 + 8  # a row holds either the sums for scaling or those that _correction takes
_FEWEST_CORRECTED = 10  # steps; chance in fewer is slight beside the penalty in BIC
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
    return np.zeros((0, _N_SUMS, batch.offsets[-1] if batch.is_series else len(batch)))


def tally(model: "SequenceModel", emission: Emission, batch: Batch) -> Array:
    """Return the ``(rows, sums, samples)`` that ``allowance`` needs.

    Each regression has a row for each number of lags that a step may have, up to all of them.
    """
    rows = []
    for _, regression, arrays in regressions(emission):
        rows += _tally_regression(model, regression, batch, arrays)
    return np.array(rows) if rows else no_tallies(batch)


def _tally_regression(
    model: "SequenceModel", regression: Regression, batch: Batch, arrays: slice
) -> list[Array]:
    y, design = map(np.asarray, batch.values[arrays])
    n_lags, width = regression.lags, regression._lag_width

    def steps_with(design: Array, is_scored: Array) -> Array:
        values, design = list(batch.values), design.copy()
        design[:, 0] = np.where(is_scored, 1.0, np.nan)
        values[arrays] = y, design
        return model._step_log_likelihoods(replace(batch, values=tuple(values)))

    def gains(design: Array, is_scored: Array) -> Array:
        with np.errstate(invalid="ignore"):  # a sequence may be impossible
            return np.nan_to_num(steps_with(design, is_scored) - without, posinf=0, neginf=0)

    def by_sample(first: int, *sums: Array) -> Array:
        row = no_tallies(batch).sum(axis=0)
        for i, values in enumerate(sums, first):
            row[i] = values if batch.is_series else batch.sum_by_sequence(1.0 * values)
        return row

    is_scored, without = design[:, 0] == 1, steps_with(design, np.zeros(len(y), bool))
    full = gains(design, is_scored)
    rows = [by_sample(0, full, *_count_values(batch, arrays))]

    is_known = design[:, 1:] == design[:, 1:]
    is_usable = (y == y).any(axis=1) & is_known[:, n_lags * width :].all(axis=1)
    n_known = is_known[:, : n_lags * width].cumprod(axis=1).sum(axis=1) // max(width, 1)
    for n in range(n_lags):
        is_short = is_usable & (n_known == n)
        if is_short.sum() < (_FEWEST_CORRECTED if batch.is_series else 0):
            continue
        fewer, is_longer = design.copy(), is_usable & (n_known > n)
        fewer[:, 1 + n * width : 1 + n_lags * width] = 0.0  # the terms' typical value
        guide = gains(fewer, is_scored)
        of_longer = guide if np.array_equal(is_longer, is_scored) else gains(fewer, is_longer)
        added = gains(fewer, is_longer | is_short) - of_longer
        sums = is_short, added, is_scored, full, guide, full * full, guide * guide, full * guide
        rows.append(by_sample(3, *sums))
    return rows


def allowance(tallies: Array) -> float:
    """The log-likelihood that the unscored values would add, if they were like the scored ones.

    ``tallies`` is summed over the samples. Without the allowance, a search would favour more lags
    whenever a step's log density is negative.
    """
    total = 0.0
    for gain, n_observed, n_scored, *sums in tallies.tolist():
        if n_observed and not n_scored:
            raise ValueError(_NOTHING_SCORED)
        total += gain * (n_observed / n_scored - 1) if n_scored else _correction(*sums)
    return total


def _correction(n_short: float, added: float, n_scored: float, *sums: float) -> float:
    """Allow for steps with too few lags being, by chance, more or less likely than scored ones.

    This is a control variate. The guide is a step's gain with the lags that they lack held at
    their typical value. It counts in full where those lags don't matter, which is where a choice
    of lags is close, and hardly at all where they do.
    """
    if n_short < _FEWEST_CORRECTED:
        return 0.0
    full, guide, full_square, guide_square, product = (each / n_scored for each in sums)
    covariance = product - full * guide
    full_variance, guide_variance = full_square - full * full, guide_square - guide * guide
    if not all(0 < each < np.inf for each in (covariance, full_variance, guide_variance)):
        return 0.0
    slope = covariance / guide_variance
    trust = slope * covariance / full_variance  # the squared correlation
    return min(slope, 1.0) * trust * (added - n_short * guide)
