"""Results with several parts."""

from collections.abc import Hashable
from typing import NamedTuple

from .._typing import Array


class SymbolForecast(NamedTuple):
    """The coming steps of each sequence. For one series, the first axis is absent."""

    state_proba: Array
    """``(n_sequences, horizon, n_states)``."""
    symbol_proba: Array
    """``(n_sequences, horizon, n_symbols)``, in the order of ``symbols_``."""


class NumericForecast(NamedTuple):
    """The coming steps of each sequence. For one series, the first axis is absent."""

    state_proba: Array
    """``(n_sequences, horizon, n_states)``."""
    mean: Array
    """``(n_sequences, horizon, n_channels)``; from ``HMMEstimator``, frames for named columns."""
    variance: Array
    """Shaped like ``mean``, doubt about the state included."""


class MixedForecast(NamedTuple):
    """The coming steps of a model with several columns, some of them categorical."""

    state_proba: Array
    """As in ``NumericForecast``."""
    mean: Array
    """As in ``NumericForecast``, for the numeric columns."""
    variance: Array
    """Shaped like ``mean``."""
    symbol_proba: dict[Hashable, Array]
    """For each categorical key of ``emissions_``, an array as in ``SymbolForecast``."""


Forecast = SymbolForecast | NumericForecast | MixedForecast
