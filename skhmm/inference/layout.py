"""How a batch is cut into pieces and tiles. Nothing here depends on the number of threads."""

from functools import cached_property

import numpy as np

from .._simd import LANES
from .._typing import Array
from ..sequences.packed import concatenated_ranges
from .chain import Chain
from .lanes import NO_SEAM, Pieces, Tiles, make_tiles

_TILE_VECTORS = 2**14  # 2 MB. At half that, Python and waits for the GIL added a quarter.
_GROUP_VECTORS = 2**19  # 64 MB, the most that one array of a group may take
_CACHED_VECTORS = 2**16  # 8 MB, which the last-level cache holds
_LONGEST_WHOLE, _LONGEST_PIECE, _SHORTEST_PIECE = 4096, 2048, 128
_RUN_IN = 128
_WORTH_CUTTING, _ROW_OVERHEAD = 110_000, 60
"""A row costs its squared width plus an overhead. Above this sum, filling idle lanes pays."""


class Layout:
    """The pieces of a batch, and the seams between them.

    Seams ``0`` to ``n_cuts - 1`` join the pieces of long sequences. Seam ``n_cuts`` starts the
    run-ins. If ``open_ended``, one more seam follows each sequence, and, if ``continued``, the
    very last comes before them all.

    ``width`` is the number of values that a step needs in lane order.
    """

    def __init__(
        self,
        offsets: Array,
        width: int,
        chain: Chain,
        open_ended: bool = False,
        continued: bool = False,
    ) -> None:
        self.n_sequences = len(offsets) - 1
        self.n_steps = int(offsets[-1])
        self._always_lead = chain.emits_on_arcs
        self._rows_per_tile = max(1, _TILE_VECTORS // width)
        pieces = Pieces(offsets[:-1], offsets[1:] - offsets[:-1])
        self.owners: Array | None = None
        """The sequence of each piece, unless they are the same."""
        self.n_cuts = 0
        longest_whole = self._longest_whole(width, chain)
        if self.n_steps > longest_whole and pieces.lengths.max() > longest_whole:
            pieces = self._cut(pieces, longest_whole)

        self.tails = slice(self.n_cuts + 1, self.n_cuts + 1 + open_ended * self.n_sequences)
        self.n_seams = self.tails.stop + continued
        if open_ended:
            tails = self.tails.start + self.spread(np.arange(self.n_sequences))
            pieces = pieces._replace(after=_filled(pieces.after, tails))
        if continued:
            heads = np.full(len(pieces.starts), self.n_seams - 1)
            pieces = pieces._replace(before=_filled(pieces.before, heads))
        self.pieces = pieces
        self.tiles = self.tile(pieces, pieces.lengths.nonzero()[0])

    def _longest_whole(self, width: int, chain: Chain) -> int:
        # Such chains are sparse, so wait on memory, and have no run-ins to make short pieces dear.
        is_memory_bound = self.n_steps * width > _CACHED_VECTORS and chain.never_forgets
        fitting = (_CACHED_VECTORS if is_memory_bound else _GROUP_VECTORS) // width
        worthwhile = _WORTH_CUTTING // (width**2 + _ROW_OVERHEAD)
        worthwhile = max(worthwhile, 4 * _SHORTEST_PIECE, self.n_steps // 4)
        return min(max(fitting, 16), _LONGEST_WHOLE, worthwhile)

    def _cut(self, whole: Pieces, longest_whole: int) -> Pieces:
        is_long = whole.lengths > longest_whole
        to_fill_lanes = -(-int(whole.lengths[is_long].sum()) // LANES)
        size = min(max(to_fill_lanes, _SHORTEST_PIECE), _LONGEST_PIECE, longest_whole)
        n_pieces = np.where(is_long, -(-whole.lengths // size), 1)
        self.owners = owners = np.repeat(np.arange(self.n_sequences), n_pieces)
        self.ranks = ranks = concatenated_ranges(np.zeros_like(n_pieces), n_pieces)
        """How many pieces of its sequence come before each piece."""
        lengths, n_pieces = whole.lengths[owners], n_pieces[owners]
        low, high = lengths * ranks // n_pieces, lengths * (ranks + 1) // n_pieces
        before = np.where(ranks > 0, np.cumsum(ranks > 0) - 1, NO_SEAM)
        self.n_cuts = len(owners) - self.n_sequences
        return Pieces(
            whole.starts[owners] + low, high - low, before, np.append(before[1:], NO_SEAM)
        )

    def tile(self, pieces: Pieces, chosen: Array | None = None) -> Tiles:
        chosen = np.arange(len(pieces.starts)) if chosen is None else chosen
        return make_tiles(pieces, chosen, self._always_lead, self._rows_per_tile)

    def spread(self, per_sequence: Array) -> Array:
        """Give each piece its sequence's value."""
        return per_sequence if self.owners is None else per_sequence[self.owners]

    def sum_pieces(self, per_piece: Array) -> Array:
        return per_piece if self.owners is None else np.bincount(self.owners, per_piece)

    def _run_ins(self, is_ending: bool) -> Tiles:
        later = self.ranks > 0
        cuts, seams = self.pieces.starts[later], np.arange(self.n_cuts)
        lengths = np.full(self.n_cuts, min(_RUN_IN, int(self.pieces.lengths[later].min()) - 1))
        if is_ending:
            return self.tile(
                Pieces(cuts - lengths, lengths, np.full_like(seams, self.n_cuts), seams)
            )
        return self.tile(Pieces(cuts, lengths, seams))

    @cached_property
    def run_ins(self) -> Tiles:
        """Short pieces that end at each cut."""
        return self._run_ins(is_ending=True)

    @cached_property
    def run_outs(self) -> Tiles:
        """Short pieces that start at each cut."""
        return self._run_ins(is_ending=False)

    @cached_property
    def pieces_by_rank(self) -> list[Array]:
        """The first piece of every sequence that has steps, then every second piece, and so on."""
        filled = self.pieces.lengths.nonzero()[0]
        order = filled[np.argsort(self.ranks[filled], kind="stable")]
        return np.split(order, np.cumsum(np.bincount(self.ranks[filled]))[:-1])

    @cached_property
    def sequential_tiles(self) -> list[Tiles]:
        return [self.tile(self.pieces, chosen) for chosen in self.pieces_by_rank]

    @cached_property
    def sequential_slowdown(self) -> float:
        """About how many times longer the pieces take in turn than side by side."""
        rows = sum(n_rows for _, n_rows in self.tiles)
        return max((int(self.ranks.max()) + 1) * int(self.pieces.lengths.max()) / rows, 1.0)


def _filled(seams: Array, otherwise: Array) -> Array:
    return np.where(seams == NO_SEAM, otherwise, seams) if len(seams) else otherwise
