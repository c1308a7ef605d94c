"""One symbol a move, drawn from a table for each pair of states."""

from typing import Self

import numpy as np

from .._checks import ParameterError, check_floats, check_probabilities
from .._typing import Array, Arrays
from .categorical import Categorical


class ArcCategorical(Categorical):
    """``emissionprob_[i, j, m]`` is the probability of symbol m on the move from i to j.

    There is one score for each move that can happen, in row-major order.
    """

    _emits_on_arcs = True
    _transmat: Array

    def parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"emissionprob": (self.n_states_, self.n_states_, len(self._symbols()))}

    def _check_value(self, name: str, value: object, label: str) -> Array:
        table = check_floats(label, value, self.parameter_shapes()[name])
        return check_probabilities(label, table, table.shape, 1.0 * table.any(axis=2))

    def _given_moves(self, transmat: Array) -> Self:
        return self._replace(_transmat=transmat)

    def _emitters(self) -> Array:
        emitters = self.emissionprob_[self._transmat != 0]
        if not emitters.any(axis=1).all():
            raise ParameterError(
                "A row of emissionprob is all zeros, though transmat allows its move. Make the "
                "row sum to 1, or the move's probability 0."
            )
        return emitters

    def _emitter_columns(self) -> Array:
        return np.flatnonzero(self._transmat)

    def _draw(self, before: Array, states: Array, rng: np.random.Generator) -> Array:
        return self.sample(before * self.n_states_ + states, rng)

    def _by_source(self) -> Array:
        return np.einsum("ij,ijm->im", self._transmat, self.emissionprob_)

    def _forecast(self, before: Array, states: Array) -> Arrays:
        symbols = before @ self._by_source()
        return {"symbol_proba": symbols / symbols.sum(axis=-1, keepdims=True)}

    def _sort_keys(self) -> tuple[Array, Array]:
        return self._replace(emissionprob_=self._by_source()).mean_and_variance()

    def _reorder(self, order: Array, statistics: Arrays) -> tuple[Self, Arrays]:
        moves = (order[:, np.newaxis] * self.n_states_ + order).ravel()
        new = self._replace(emissionprob_=self.emissionprob_[np.ix_(order, order)])
        return new, {"emitted": statistics["emitted"][:, moves]}
