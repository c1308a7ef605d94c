"""Checks of parameters. Each error names the parameter and what it may be."""

import functools
import math
import sys
import warnings
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_random_state

from ._typing import Array, Seed

MOST_VALUES = 250_000_000
"""The largest table that a call builds beyond one row for each step: 2 GB of float64."""
SUM_TOLERANCE = 1e-6
"""How far from 1 a row of probabilities may sum; float32 rounding passes."""


class ParameterError(ValueError, TypeError):
    """A parameter of the wrong type or value. Like scikit-learn's own, it is both errors."""


def check_integer(name: str, value: object, low: int = 1, high: float = math.inf) -> int:
    if type(value) is int and low <= value <= high:  # the abstract types are slow to test
        return value
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        limits = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise ParameterError(f"{name} must be an integer {limits}; got {value!r}.")
    return int(value)


def check_non_negative(name: str, value: object) -> float:
    if type(value) is float and 0 <= value < math.inf:
        return value
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ParameterError(f"{name} must be a finite number of at least 0; got {value!r}.")
    return float(value)


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ParameterError(f"{name} must be True or False; got {value!r}.")


def check_option(name: str, value: object, options: Collection[str]) -> None:
    if not isinstance(value, str) or value not in options:
        listed = ", ".join(map(repr, options))
        raise ParameterError(f"{name} must be one of {listed}; got {value!r}.")


def check_running_options(n_jobs: object, verbose: object) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ParameterError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")
    if not isinstance(verbose, bool):
        check_integer("verbose", verbose, low=0)


@functools.lru_cache(maxsize=64)  # seeding NumPy's older generator takes as long as a small pass
def _draw_seed(random_state: Seed) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def make_generator(random_state: Seed) -> np.random.Generator:
    """Turn anything that scikit-learn takes as ``random_state``, or a Generator, into one."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    try:
        draw = _draw_seed if type(random_state) is int else _draw_seed.__wrapped__
        return np.random.default_rng(draw(random_state))
    except ValueError as error:
        raise ParameterError(
            "random_state must be None, an integer from 0 to 2**32 - 1 or a NumPy random "
            f"generator; got {random_state!r}."
        ) from error


def check_floats(name: str, value: object, shape: tuple[int, ...] | None = None) -> Array:
    """Return ``value`` as a new, finite float64 array in C order."""
    array = as_real_array(name, value, shape)
    if np.count_nonzero(np.isfinite(array)) < array.size:
        raise ParameterError(f"{name} must be finite, but holds NaN or inf.")
    return array


def check_prior(name: str, value: object, shape: tuple[int, ...] | None = None) -> Array | float:
    """Return one pseudo-count for every entry of a table, or an array with one for each."""
    if isinstance(value, float | Real | str) or value is None:
        return check_non_negative(name, value)
    counts = check_floats(name, value, shape)
    if counts.min(initial=0) < 0:
        raise ParameterError(f"{name} holds pseudo-counts, so none may be negative.")
    return counts


def check_mask(name: str, value: object, shape: tuple[int, ...] | None = None) -> Array:
    """Return booleans of a parameter's shape. A single one stands for them all."""
    mask = as_real_array(name, value)
    if not ((mask == 0) | (mask == 1)).all():
        raise ParameterError(f"{name} must be a mask, of True and False.")
    if shape is not None and mask.shape not in ((), shape):
        raise ParameterError(f"{name} must have its parameter's shape {shape}; got {mask.shape}.")
    return np.broadcast_to(mask > 0, mask.shape if shape is None else shape)


def as_real_array(name: str, value: object, shape: tuple[int, ...] | None = None) -> Array:
    try:
        array = np.asarray(value)
        # Object arrays hold fractions and nullable columns; text and complex values are mistakes.
        array = array.astype(np.float64, "C", "unsafe" if array.dtype == object else "same_kind")
    except (TypeError, ValueError, OverflowError) as error:
        raise ParameterError(f"{name} must be a rectangular array of real numbers.") from error
    if shape is not None and array.shape != shape:
        raise ParameterError(f"{name} must have shape {shape}; got {array.shape}.")
    return array


def check_probabilities(
    name: str, value: object, shape: tuple[int, ...], total: Array | float = 1.0
) -> Array:
    """Return ``value`` as floats, given that each row is non-negative and sums to ``total``."""
    array = as_real_array(name, value, shape)
    if not np.minimum.reduce(array, None, initial=0.0) >= 0:
        raise ParameterError(
            f"{name} holds {array.min()}, but a probability is never negative or NaN."
        )
    sums = np.add.reduce(array, -1)
    wrong = abs(sums - total) > SUM_TOLERANCE
    if np.count_nonzero(wrong):
        row = tuple(np.argwhere(wrong)[0].tolist())
        where = f"Row {', '.join(map(str, row))} of {name}" if row else name
        expected = np.broadcast_to(total, np.shape(sums))[row]
        raise ParameterError(
            f"{where} must sum to {expected:.8g}, but sums to {sums[row]:.8g}. Normalise it."
        )
    return array


def check_weights(sample_weight: object, n_samples: int) -> Array:
    """Return one repeat count a sample."""
    if sample_weight is None:
        return np.ones(n_samples)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_samples, sample_weight)
    weights = check_floats("sample_weight", sample_weight, (n_samples,))
    if (weights < 0).any():
        raise ValueError("sample_weight holds repeat counts, so none may be negative.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero, which leaves nothing to fit.")
    return weights


def relative_weights(weights: Array) -> Array:
    """Scale weights up to a median of at least 1, or priors would swamp those that sum to 1."""
    return weights / min(float(np.median(weights)), 1.0)


def check_size(what: str, n_values: float, fix: str) -> None:
    """Refuse at once an array that would not fit in memory."""
    if n_values > MOST_VALUES:
        raise ValueError(
            f"{what} would hold {n_values:,} values, over the limit of {MOST_VALUES:,}. {fix}"
        )


def warn_user(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into this package, however deep within it we are."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("skhmm."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
