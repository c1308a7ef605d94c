"""The model that a classifier or a tagger uses when it is given none."""

from typing import Any, Self

import numpy as np

from .._checks import ParameterError
from ..sequences.mapped import blocks
from ..sequences.numbers import is_missing
from ..sequences.packed import Sequences
from .gaussian import GaussianHMMEstimator
from .multinomial import MultinomialHMMEstimator


def _is_fractional(values: Any) -> bool:
    if values.dtype == object:
        kinds = set(map(type, values.flat))
        if not any(issubclass(kind, float | np.floating) for kind in kinds):
            return False
        items = [item for item in values.flat if not is_missing(item)]
        if not all(isinstance(item, int | float | np.number) for item in items):
            return False
        values = np.array(items, dtype=float)
    return values.dtype.kind == "f" and bool((np.floor(values) < values).any())


def default_model(data: Sequences) -> GaussianHMMEstimator | MultinomialHMMEstimator:
    """Pick Gaussian for fractional or multi-channel data, and Multinomial otherwise."""
    if data.n_channels > 1 or any(_is_fractional(block) for _, block in blocks(data.values)):
        return GaussianHMMEstimator()
    return MultinomialHMMEstimator()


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
