"""How each channel changes from one step to a later one, which its values alone don't show."""

from collections.abc import Sequence

import numpy as np

from .._checks import ParameterError, check_integer
from .._typing import Array
from ..sequences.packed import Sequences


def choose_lags(lags: object, data: Sequences) -> list[int]:
    """Read the ``lags`` parameter. A table has no order, so it gets none.

    Neighbouring steps show smoothness. In noise, only distant ones show a trend.
    """
    if isinstance(lags, str) and lags == "auto":
        chosen = {1, max(1, int(np.median(data.lengths)) // 4)}
    elif isinstance(lags, list | tuple | range | np.ndarray):
        chosen = {check_integer(f"lags[{i}]", lag) for i, lag in enumerate(lags)}
    else:
        raise ParameterError(f"lags must be 'auto' or a list of integers; got {lags!r:.60}.")
    longest = 0 if data.form == "series" else data.lengths.max()
    return sorted(lag for lag in chosen if lag < longest)


def find_changes(codes: Array, is_discrete: Array, owners: Array, lags: Sequence[int]) -> Array:
    """Return ``(channels, lags, steps)`` changes; NaN unless one sequence has both steps.

    A continuous channel's change is the difference of its ``codes``. A discrete one's is a number
    for the pair of them, which must be integers from 0 up. Gaps are never bridged, or a class with
    more of them would seem to move faster.
    """
    factors = np.where(is_discrete, 1 + np.nan_to_num(codes).max(axis=1), -1)[:, np.newaxis]
    changes = np.full((len(codes), len(lags), len(owners)), np.nan)
    for position, lag in enumerate(lags):
        later = lag + np.flatnonzero(owners[lag:] == owners[:-lag])
        changes[:, position, later] = codes[:, later] + factors * codes[:, later - lag]
    return changes
