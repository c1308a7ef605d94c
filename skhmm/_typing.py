"""Type names shared across the package."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
"""Named arrays: a model's parameters, or its sufficient statistics."""
Fixed: TypeAlias = Collection[str] | Mapping[str, Any]
"""The names of parameters that stay as given, or a boolean mask for each name."""
Covariates: TypeAlias = Sequence[str | int] | str | int | None
"""Columns of X, by name or position."""
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
Data: TypeAlias = Any
"""X, y or weights as a user passes them, in any of the forms that ``sequences`` reads."""
