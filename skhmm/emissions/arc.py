"""One symbol a move, drawn from a table for each pair of states."""

from typing import Any

import numpy as np

from .._checks import ParameterError, check_floats, check_probabilities
from .._typing import Array, Arrays
from ..sequences.alphabet import FIRST_SYMBOL
from .base import Adder
from .categorical import Categorical, draw_from_rows
from .guesses import Sample


class ArcCategorical(Categorical):
    """``emissionprob[i, j, m]`` is the probability of symbol m on the move from i to j.

    There is one score for each move that can happen, in row-major order.
    """

    emits_on_arcs = True

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"emissionprob": (self.n_states, self.n_states, self.n_symbols)}

    def check(self, name: str, value: Any, label: str) -> Array:
        table = check_floats(label, value, self.shapes[name])
        return check_probabilities(label, table, table.shape, 1.0 * table.any(axis=2))

    def _emitters(self, params: Arrays) -> Array:
        emitters = params["emissionprob"][params["transmat"] != 0]
        if not emitters.any(axis=1).all():
            raise ParameterError(
                "A row of emissionprob is all zeros, though transmat allows its move. Make the "
                "row sum to 1, or the move's probability 0."
            )
        return emitters

    def zero_statistics(self) -> Arrays:
        return {"emitted": np.zeros((FIRST_SYMBOL + self.n_symbols, self.n_states**2))}

    def adder(self, params: Arrays) -> Adder:
        return self._adder(np.flatnonzero(params["transmat"]))

    def start(self, sample: Sample, shares: Array, rng: np.random.Generator) -> Arrays:
        by_target = super().start(sample, shares, rng)["emissionprob"]
        return {"emissionprob": np.tile(by_target, (self.n_states, 1, 1))}

    def draw(self, params: Arrays, before: Array, states: Array, rng: np.random.Generator) -> Array:
        rows = params["emissionprob"].reshape(-1, self.n_symbols)
        symbols = draw_from_rows(rows, before * self.n_states + states, rng)
        return FIRST_SYMBOL + symbols[:, np.newaxis]

    def _by_source(self, params: Arrays) -> Array:
        return np.einsum("ij,ijm->im", params["transmat"], params["emissionprob"])

    def predict(self, params: Arrays, before: Array, states: Array) -> Arrays:
        symbols = before @ self._by_source(params)
        return {"symbol_proba": symbols / symbols.sum(axis=-1, keepdims=True)}

    def count_free(self, allowed_moves: Array) -> dict[str, int]:
        return {"emissionprob": int(self._free_in_rows()[allowed_moves].sum())}

    def sort_keys(self, params: Arrays) -> Array:
        return super().sort_keys({"emissionprob": self._by_source(params)})

    def reorder(self, params: Arrays, order: Array) -> Arrays:
        return {"emissionprob": params["emissionprob"][np.ix_(order, order)]}

    def reorder_statistics(self, statistics: Arrays, order: Array) -> Arrays:
        moves = order[:, np.newaxis] * self.n_states + order
        return super().reorder_statistics(statistics, moves.ravel())
