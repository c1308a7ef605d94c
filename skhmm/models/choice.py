"""A first guess at the kind of model that data needs, where the user has named none."""

from typing import Any, Self

import numpy as np
from sklearn.metrics.cluster import contingency_matrix

from .._checks import ParameterError
from .._typing import Array
from ..sequences.alphabet import find_symbols
from ..sequences.mapped import blocks
from ..sequences.numbers import as_floats, is_missing
from ..sequences.packed import Sequences
from .hmm import HMMEstimator
from .presets import GaussianHMMEstimator, MultinomialHMMEstimator

_FEWEST_LEVELS = 20  # with fewer, a symbol model learns each level well enough
_MOST_STEPS = 5000


def default_model(data: Sequences, targets: Array) -> HMMEstimator:
    """Pick Gaussian for measurements, and Multinomial for symbols and their integer codes.

    Several columns, some of them text or declared categories, get a family each.
    ``targets`` numbers the label of each sequence, or of each step; it is negative where unknown.
    """
    has_text = data.values.dtype.kind not in "biuf" and "category" in data.kinds
    if data.n_channels > 1 and (has_text or data.categorical):
        return HMMEstimator()
    is_measured = data.n_channels > 1 or (not data.is_text and _is_measured(data, targets))
    return GaussianHMMEstimator() if is_measured else MultinomialHMMEstimator()


def holds_numbers(values: Array) -> bool:
    if values.dtype != object:
        return values.dtype.kind in "iuf"
    return all(
        isinstance(item, int | float | np.number) or is_missing(item) for item in values.flat
    )


def _is_measured(data: Sequences, targets: Array) -> bool:
    for _, block in blocks(data.values) if data.values.dtype.kind not in "iu" else ():
        if not holds_numbers(block):
            return False
        if (np.floor(numbers := as_floats(block)) < numbers).any():
            return True
    n_pairs = len(data.values) - 1
    steps = np.linspace(0, n_pairs - 1, max(min(n_pairs, _MOST_STEPS), 0)).astype(int)
    values = as_floats(data.values[steps])[:, 0]
    counts = np.unique(values[np.isfinite(values)], return_counts=True)[1]
    if len(counts) < _FEWEST_LEVELS or _is_vocabulary(counts):
        return False
    levels = find_symbols(data)
    if min(levels) in (0, 1) and max(levels) - min(levels) < len(levels):
        return False  # a full run from 0 or 1 is what encoders and quantizers give
    low, first, third, high = np.nanquantile(values, [0, 0.25, 0.75, 1])
    if min(first - low, high - third) > third - first:
        return True  # codes are spread evenly, or crowd at one end; they don't have two tails
    labels = targets[steps if len(targets) == len(data.values) else data.owners(steps)]
    following = as_floats(data.values[steps + 1])[:, 0]
    next_quarter = np.where(np.isnan(following), -1, _quantile_groups(following, 4))
    return _varies_smoothly(labels, values) or _varies_smoothly(next_quarter, values)


def _is_vocabulary(counts: Array) -> bool:
    """Tell whether the commonest values come first, or common ones lie beside rare ones."""
    commonest = np.argsort(counts, kind="stable")[-3:]
    counts = np.minimum(counts, counts[commonest[0]])  # a sensor may pile up at its two limits
    # Under a smooth density, two steps are as often neighbours as they are equal.
    n_neighbours, n_equal = counts[1:] @ counts[:-1], counts @ (counts - 1)
    return bool(commonest.max() < 6 or n_neighbours < 0.75 * n_equal)


def _quantile_groups(values: Array, n_groups: int) -> Array:
    """Number groups of neighbouring values, of about equal size."""
    cuts = np.unique(np.sort(values)[np.arange(n_groups) * len(values) // n_groups])
    return np.searchsorted(cuts, values, "right")


def _varies_smoothly(outcomes: Array, values: Array) -> bool:
    """Tell whether neighbouring values say alike things about an outcome, as codes don't."""
    is_known = (outcomes >= 0) & ~np.isnan(values)
    if is_known.sum() < _FEWEST_LEVELS:
        return False
    groups = _quantile_groups(values[is_known], np.clip(is_known.sum() // 25, 24, 128))
    counts = contingency_matrix(groups, outcomes[is_known])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    residuals = (counts - expected) / np.sqrt(expected)
    return bool(np.sum(residuals[1:] * residuals[:-1]) > np.sum(residuals**2) / 2 > 1)


class OptionalEstimatorMixin:
    """For an estimator whose ``estimator`` parameter may be None."""

    estimator: Any

    def set_params(self, **params: Any) -> Self:
        """Set parameters, nested ones included.

        Parameters
        ----------
        **params : dict
            New values, by name.

        Returns
        -------
        self
            The estimator.
        """
        nested = [name for name in params if name.startswith("estimator__")]
        if nested and params.get("estimator", self.estimator) is None:
            raise ParameterError(
                f"{nested[0]} can't be set while estimator is None. Name the model, as in "
                f"{type(self).__name__}(MultinomialHMMEstimator())."
            )
        return super().set_params(**params)  # type: ignore[misc]
