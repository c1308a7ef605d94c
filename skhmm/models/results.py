"""Results with several parts."""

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
    """``(n_sequences, horizon, n_channels)``."""
    variance: Array
    """``(n_sequences, horizon, n_channels)``, doubt about the state included."""
