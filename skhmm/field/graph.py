"""The graph of sites: reading it, and numbering its sites breadth first."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .._checks import ParameterError, check_size
from .._jit import kernel
from .._typing import Array, Data

_FEWER = "Use fewer states or fewer neighbours, or work on tiles of the data."


def read_connectivity(matrix: Data, n_sites: int, n_states: int) -> sparse.csr_array:
    """Return which different sites are joined, in either direction. None joins each to the next."""
    if matrix is None:
        check_table_size(n_sites, 2 * n_sites, n_states)
        matrix = sparse.eye_array(n_sites, k=1, dtype=bool) if n_sites else np.zeros((0, 0))
    try:
        entries = sparse.coo_array(matrix if sparse.issparse(matrix) else np.asarray(matrix, float))
    except (TypeError, ValueError):
        entries = None
    if entries is None or entries.ndim != 2 or entries.shape[0] != entries.shape[1]:
        raise ParameterError(
            "connectivity must be a square matrix of numbers, such as grid_to_graph(height, width) "
            f"gives, or a function that returns one; got {matrix!r:.60}. For a list of edges, use "
            "scipy.sparse.coo_array((np.ones(len(edges)), edges.T), shape=(n_sites, n_sites))."
        )
    if entries.shape != (n_sites, n_sites):
        raise ParameterError(
            f"connectivity has the shape {entries.shape}, but the field has {n_sites:,} sites. X "
            "needs one row a site, as in image.reshape(-1, n_channels) or image[mask, None]. For "
            "fields of other sizes, set another connectivity, or make it a function of X."
        )
    check_table_size(n_sites, entries.nnz - n_sites, n_states)  # the least, before the slow part
    is_edge = (entries.data != 0) & (entries.row != entries.col)
    if not (entries.data[is_edge] > 0).all():
        raise ParameterError("connectivity holds NaN or a negative value. Use 0 for 'not joined'.")
    is_complete = np.count_nonzero(is_edge) > 0.95 * n_sites**2  # so there are over 20 sites
    if is_complete and np.ptp(entries.data[is_edge].astype(float)):
        raise ParameterError(
            "connectivity joins nearly every pair of sites, by entries of different sizes, as "
            "distances or similarities would. Only whether an entry is 0 matters, so pass a mask "
            "such as distances < radius, or kneighbors_graph(positions, 6)."
        )
    ends = entries.row[is_edge], entries.col[is_edge]
    joined = sparse.csr_array((np.ones(len(ends[0]), bool), ends), entries.shape)
    return joined + joined.T


def check_table_size(n_sites: int, n_messages: int, n_states: int) -> None:
    """A site holds two values a state, and each direction of an edge holds one."""
    check_size("The field's tables", (2 * n_sites + n_messages) * n_states, _FEWER)


@kernel
def _breadth_first(
    offsets: Array, neighbours: Array, roots: Array, most_each: int, most: int
) -> tuple[Array, Array]:
    """Grow a patch from each root in turn; return the sites as met, and where each patch ends."""
    order, ends = np.empty(most, np.int64), np.empty(most, np.int64)
    is_met = np.zeros(len(offsets) - 1, np.bool_)
    n_met = n_patches = 0
    for root in roots:
        if is_met[root] or n_met == most:
            continue
        place, limit = n_met, min(n_met + most_each, most)
        order[n_met], is_met[root] = root, True
        n_met += 1
        while place < n_met < limit:
            for edge in range(offsets[order[place]], offsets[order[place] + 1]):
                if not is_met[neighbours[edge]] and n_met < limit:
                    order[n_met], is_met[neighbours[edge]] = neighbours[edge], True
                    n_met += 1
            place += 1
        ends[n_patches] = n_met
        n_patches += 1
    return order[:n_met], ends[:n_patches]


@dataclass(frozen=True)
class Graph:
    """Site ``i`` is joined to ``neighbours[offsets[i]:offsets[i + 1]]``.

    Sites are numbered breadth first, so that in a tree each comes after its parent.
    """

    offsets: Array
    neighbours: Array
    opposites: Array
    """For each entry of ``neighbours``, the entry of the same edge at its other end."""
    n_parts: int
    """The number of connected parts."""
    rows: Array
    """Each site's row in the matrix that was given."""

    @classmethod
    def of(cls, joined: sparse.csr_array) -> "Graph":
        n_sites = joined.shape[0]
        arrays = joined.indptr.astype(np.int64), joined.indices.astype(np.int32, copy=False)
        rows, ends = _breadth_first(*arrays, np.arange(n_sites), n_sites, n_sites)
        joined = joined[rows][:, rows].sorted_indices()
        # The matrix is symmetric, so its transpose lists the same edges from their other ends.
        joined.data = np.arange(joined.nnz, dtype=np.int32)
        offsets, neighbours = joined.indptr.astype(np.int64), joined.indices.astype(np.int32)
        return cls(offsets, neighbours, joined.tocsc().data, len(ends), rows)

    @property
    def n_sites(self) -> int:
        return len(self.rows)

    @property
    def n_edges(self) -> int:
        return len(self.neighbours) // 2

    @property
    def has_loops(self) -> bool:
        return self.n_edges > self.n_sites - self.n_parts

    @property
    def degrees(self) -> Array:
        return np.diff(self.offsets)

    @cached_property
    def mean_degree(self) -> float:
        """Of the sites that have a neighbour."""
        return max(2 * self.n_edges, 1) / max(int(np.count_nonzero(self.degrees)), 1)

    def in_given_order(self, per_site: Array) -> Array:
        out = np.empty_like(per_site)
        out[self.rows] = per_site
        return out

    def matrix(self) -> sparse.csr_array:
        ones = np.ones(len(self.neighbours), bool)
        return sparse.csr_array((ones, self.neighbours, self.offsets), (self.n_sites,) * 2)

    def patches(self, roots: Array, size: int, n_sites: int) -> tuple[Array, Array]:
        """Take ``n_sites`` in patches around the roots; return them, and where each one starts."""
        sites, ends = _breadth_first(self.offsets, self.neighbours, roots, size, n_sites)
        return sites, np.append(0, ends[:-1])
