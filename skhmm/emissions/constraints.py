"""The sets in which a family's parameters and observations may lie."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._checks import ParameterError, check_floats, check_probabilities
from .._typing import Array
from ..sequences.mapped import blocks
from ..sequences.packed import Sequences


class Constraint(NamedTuple):
    description: str
    holds: Callable[[Array], Array]
    """Tests each value, given that it is finite."""
    typical: float
    """A value in the set."""


def _are_covariances(matrices: Array) -> Array:
    """Mark each entry of the matrices that are symmetric and positive definite."""
    with np.errstate(all="ignore"):
        roots = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))
        scaled = matrices / roots[..., np.newaxis] / roots[..., np.newaxis, :]
    scaled = np.nan_to_num(scaled, posinf=0, neginf=0)
    is_symmetric = np.abs(scaled - scaled.swapaxes(-1, -2)).max(axis=(-2, -1)) < 1e-6
    holds = is_symmetric & (np.linalg.eigvalsh(scaled)[..., 0] > 1e-9)
    return np.broadcast_to(holds[..., np.newaxis, np.newaxis], matrices.shape)


CONSTRAINTS = {
    "real": Constraint("real numbers", np.isfinite, 0.0),
    "positive": Constraint("positive numbers", lambda x: x > 0, 1.0),
    "non-negative": Constraint("numbers that are not negative", lambda x: x >= 0, 1.0),
    "fraction": Constraint("numbers strictly between 0 and 1", lambda x: (x > 0) & (x < 1), 0.5),
    "probability": Constraint("numbers from 0 to 1", lambda x: (x >= 0) & (x <= 1), 0.5),
    "simplex": Constraint("probabilities that sum to 1 along the last axis", lambda x: x >= 0, 1.0),
    "covariance": Constraint("symmetric, positive definite matrices", _are_covariances, 1.0),
    "angle": Constraint("angles in radians, from -2 pi to 2 pi", lambda x: abs(x) < 6.29, 0.0),
    "binary": Constraint("0 and 1, or booleans", lambda x: (x == 0) | (x == 1), 0.0),
    "count": Constraint(
        "counts up to 2**53, neither negative nor fractional",
        lambda x: (np.floor(np.abs(x)) == x) & (x <= 2**53),
        0.0,
    ),
}


def typical_value(constraint: str, shape: tuple[int, ...]) -> Array:
    if constraint == "covariance":
        return np.zeros(shape) + np.eye(shape[-1])
    if constraint == "simplex":
        return np.full(shape, 1 / shape[-1])
    return np.full(shape, CONSTRAINTS[constraint].typical)


def count_free(constraint: str, shape: tuple[int, ...]) -> int:
    n_rows, width = math.prod(shape[:-1]), shape[-1]
    if constraint == "covariance":
        return n_rows * (width + 1) // 2
    return n_rows * (width - (constraint == "simplex"))


def check_parameter(label: str, value: object, constraint: str, shape: tuple[int, ...]) -> Array:
    """Return a user's value for a parameter as floats, or raise an error that names ``label``."""
    if constraint == "simplex":
        return check_probabilities(label, value, shape)
    array = check_floats(label, value, shape)
    if constraint != "real" and not (holds := CONSTRAINTS[constraint].holds(array)).all():
        raise ParameterError(
            f"{label} must hold {CONSTRAINTS[constraint].description}; got {array[~holds][0]}."
        )
    return array


def check_support(family: object, data: Sequences, support: Constraint) -> None:
    """Refuse, by its column and row, the first number that a family could never emit."""
    for start, block in blocks(data.values):
        holds = support.holds(block)
        if not holds.all() and (is_wrong := ~holds & (block == block)).any():
            negatives = is_wrong & (block < 0)  # scikit-learn expects them to be named first
            row, channel = np.argwhere(negatives if negatives.any() else is_wrong)[0].tolist()
            value, sequence = block[row, channel], int(data.owners(np.array(start + row)))
            place = f"row {start + row - data.offsets[sequence]}"
            place += "" if data.form == "series" else f" of sequence {sequence}"
            kind = "Negative values in data: " if value < 0 else ""
            fix = "wrap the family in ZeroInflated" if value == 0 else "choose another family"
            raise ValueError(
                f"{kind}{type(family).__name__} takes {support.description}, but "
                f"{data.name_channel(channel)} has {value:.12g} in {place}. Mark it as missing "
                f"with NaN, or {fix}."
            )
