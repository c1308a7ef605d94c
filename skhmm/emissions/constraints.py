"""The sets in which a family's parameters and observations may lie."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._checks import ParameterError, check_floats, check_prior, check_probabilities
from .._typing import Array
from ..sequences.mapped import blocks
from ..sequences.packed import Sequences
from .floors import inverses, outer_roots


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


def count_free(constraint: str, is_free: Array) -> int:
    """Count the degrees of freedom of a parameter, whose marked entries are learned."""
    if constraint == "simplex":
        return int(np.count_nonzero(is_free) - np.count_nonzero(is_free.any(axis=-1)))
    return int(np.count_nonzero(np.triu(is_free) if constraint == "covariance" else is_free))


def free_directions(constraint: str, is_free: Array, value: Array) -> tuple[Array, csr_array]:
    """Return the flat position of each degree of freedom, and how it moves the flat parameter.

    The largest free entry in a row of a simplex makes up for the others, and a covariance moves
    with its mirror image.
    """
    positions = np.arange(value.size).reshape(value.shape)
    partners, sign = positions, 0.0
    if constraint == "simplex":
        largest = np.where(is_free, value, -1).argmax(axis=-1, keepdims=True)
        partners, sign = np.take_along_axis(positions, largest, axis=-1) + 0 * positions, -1.0
        is_free = is_free & (partners != positions)
    elif constraint == "covariance":
        partners, sign, is_free = positions.swapaxes(-1, -2), 1.0, np.triu(is_free)
    entries, partners = positions[is_free], partners[is_free]
    moves = np.append(np.ones(len(entries)), sign * (partners != entries))
    cells = np.tile(np.arange(len(entries)), 2), np.append(entries, partners)
    return entries, csr_array((moves, cells), (len(entries), value.size))


def distances_to_edges(constraint: str, value: Array) -> tuple[Array, Array]:
    """How far each entry alone may fall, and rise, before it leaves its set."""
    unbounded = np.full(value.shape, np.inf)
    if constraint == "covariance":  # as a pair, with its mirror image
        precisions = inverses(value)
        roots = outer_roots(np.diagonal(precisions, axis1=-2, axis2=-1))
        is_variance = np.eye(value.shape[-1], dtype=bool)
        fall = 1 / np.where(is_variance, roots, roots + precisions)
        return fall, np.divide(1, roots - precisions, out=unbounded, where=~is_variance)
    if constraint in ("fraction", "probability", "simplex"):
        return value, 1 - value
    return value if constraint in ("positive", "non-negative") else unbounded, unbounded


def held_entries(name: str, mask: Array, constraint: str, shape: tuple[int, ...]) -> Array:
    """Return a mask of the entries that ``fixed`` holds; 0-d if that is all or none."""
    mask = mask[..., np.newaxis] if (*mask.shape, 1) == shape else mask  # one column may be flat
    if mask.shape not in ((), shape):
        raise ParameterError(f"fixed[{name!r}] must have shape {shape}; got {mask.shape}.")
    if mask.all() or not mask.any():
        return np.array(mask.any())
    return mask | mask.swapaxes(-1, -2) if constraint == "covariance" else mask


def check_emission_prior(prior: object, shape: tuple[int, ...] | None = None) -> Array | float:
    """Return ``emission_prior``: a number, or an array that broadcasts to a ``shape``."""
    array = check_prior("emission_prior", prior)
    if shape and np.shape(array) not in [shape[i:] for i in range(len(shape) + 1)]:
        raise ParameterError(
            f"emission_prior must be a number, or have the shape {shape[-1:]} or {shape}; got "
            f"{np.shape(array)}. If its columns are symbols, list them with symbols=."
        )
    return array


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
