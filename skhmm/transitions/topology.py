"""Which starts, moves and ends a model allows."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from .._checks import ParameterError, check_option
from .._typing import Array

TopologyLike: TypeAlias = str | ArrayLike
NAMES = ("ergodic", "left-right", "left-right-skip", "parallel", "chain")


class Topology(NamedTuple):
    """Boolean masks of what may have a probability above zero."""

    starts: Array
    moves: Array
    ends: Array | None = None
    """None unless the model learns where sequences stop."""
    is_parallel: bool = False

    def branches(self) -> list[Array]:
        """Sets of states, such that a typical sequence stays within one of them."""
        n_states = len(self.starts)
        if self.is_parallel:
            return [np.r_[0, branch, n_states - 1] for branch in _parallel_branches(n_states)]
        if self.moves.diagonal(1).all():  # each state leads to the next
            return [np.arange(n_states)]
        n_branches, labels = connected_components(csr_array(self.moves), connection="weak")
        return [np.flatnonzero(labels == branch) for branch in range(n_branches)]

    def roles(self) -> Array:
        """For each state: whether it may start, and how many moves lead in and out."""
        return np.column_stack([self.starts, self.moves.sum(axis=0), self.moves.sum(axis=1)])

    def is_ergodic(self) -> bool:
        """Tell whether every state can be reached from every other, and none ends a sequence."""
        return self.ends is None and bool(
            self.moves.all()
            or connected_components(csr_array(self.moves), connection="strong")[0] == 1
        )

    def is_ordered(self, branch: Array) -> bool:
        """Tell whether a branch's states can only be passed through in rising order."""
        sources, targets = self.moves[branch][:, branch].nonzero()
        return len(branch) > 1 and bool((sources <= targets).all())

    def is_positional(self, branch: Array) -> bool:
        """Tell whether an ordered branch spends one step in each state but its last."""
        return not self.moves[branch[:-1], branch[:-1]].any() and self.is_ordered(branch)


def _parallel_branches(n_states: int) -> list[Array]:
    return np.array_split(np.arange(1, n_states - 1), 2)


def make_topology(topology: TopologyLike, n_states: int, model_end: bool) -> Topology:
    """Read the ``topology`` parameter."""
    ends = np.ones(n_states, bool) if model_end else None
    if not isinstance(topology, str):
        return Topology(np.ones(n_states, bool), _check_mask(topology, n_states, model_end), ends)
    check_option("topology", topology, NAMES)
    if topology == "ergodic":
        return Topology(np.ones(n_states, bool), np.ones((n_states, n_states), bool), ends)
    moves = np.eye(n_states, k=1, dtype=bool)
    if topology != "chain":
        np.fill_diagonal(moves, True)
    moves[-1, -1] = True
    if topology == "left-right-skip":
        moves |= np.eye(n_states, k=2, dtype=bool)
    if topology == "parallel":
        if n_states < 4:
            raise ParameterError(
                "topology='parallel' needs n_states of at least 4, for a first state, a last "
                f"state and two branches; got {n_states}."
            )
        upper, lower = _parallel_branches(n_states)
        moves[upper[-1], lower[0]] = False
        moves[upper[-1], -1] = moves[0, lower[0]] = True
    return Topology(np.arange(n_states) == 0, moves, ends, topology == "parallel")


def _check_mask(topology: TopologyLike, n_states: int, model_end: bool) -> Array:
    try:
        mask = np.asarray(topology)
    except ValueError:
        mask = np.zeros(0)
    if mask.shape != (n_states, n_states) or not np.isin(mask, (0, 1)).all():
        raise ParameterError(
            f"topology must be one of {', '.join(map(repr, NAMES))}, or a boolean matrix of shape "
            f"(n_states, n_states) = ({n_states}, {n_states}); got {topology!r:.60}."
        )
    stuck = np.flatnonzero(~mask.astype(bool).any(axis=1))
    if len(stuck) and not model_end:
        raise ParameterError(
            f"topology allows no move out of state {stuck[0]}. Allow one, or set model_end=True."
        )
    return mask.astype(bool)
