"""A chain given as a full matrix, which is put in a kernel's form only when one asks for it."""

from functools import cached_property

import numpy as np

from .._simd import LANES
from .._typing import Array
from .chain import FLOOR, Chain, make_chain

FORWARD, BACKWARD, EDGES = range(3)
"""The matrices of ``DenseChain.padded``."""
START, END, PADDING = range(3)
"""The rows of ``padded[EDGES]``. The last is 1 past the real states."""


class DenseChain:
    """Probabilities of shapes ``(K,)``, ``(K, K)`` and ``(K,)``, in C order."""

    def __init__(self, start: Array, transitions: Array, end: Array | None = None) -> None:
        self.start, self.transitions, self.end = start, transitions, end
        self.n_states, self.n_arcs = len(start), int(np.count_nonzero(transitions))
        self.width = -(-len(start) // LANES) * LANES

    @cached_property
    def sparse(self) -> Chain:
        return make_chain(self.start, self.transitions, self.end)

    @cached_property
    def padded(self) -> tuple[Array, bool]:
        """The matrices for ``sum_paths``, and whether they drop an arc that is below ``FLOOR``."""
        n, kept = self.n_states, self.transitions >= FLOOR
        matrices = np.zeros((3, max(n + n % 2, 4), self.width))
        matrices[FORWARD, :n, :n] = moves = self.transitions * kept
        matrices[BACKWARD, :n, :n] = moves.T
        matrices[EDGES, START, :n] = self.start
        matrices[EDGES, END, :n] = 1.0 if self.end is None else self.end
        matrices[EDGES, PADDING, n:] = 1.0
        return matrices, int(np.count_nonzero(kept)) < self.n_arcs

    @cached_property
    def padded_logs(self) -> Array:
        """The log of each row of the matrix, then of the start and the end."""
        n = self.n_states
        rows = np.zeros((n + 2, self.width))
        rows[:n, :n], rows[n, :n] = self.transitions, self.start
        rows[n + 1, :n] = 1.0 if self.end is None else self.end
        with np.errstate(divide="ignore"):
            return np.log(rows)
