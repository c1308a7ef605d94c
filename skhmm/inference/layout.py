"""How a batch is cut into pieces and tiles. Nothing here depends on the number of threads."""

from functools import cached_property

import numpy as np

from .._simd import LANES
from .._typing import Array
from ..sequences.packed import spell_out
from .lanes import NO_SEAM, make_groups, make_pieces, make_tiles

_TILE_VECTORS = 2**13  # 1 MB, which the second-level cache holds
_GROUP_VECTORS = 2**19  # 64 MB, the most that one array of a group may take
_LONGEST_WHOLE, _SHORTEST_PIECE, _LONGEST_PIECE = 4096, 256, 2048
_RUN_IN = 128

Tiles = list[tuple[Array, int]]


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
        always_lead: bool,
        open_ended: bool = False,
        continued: bool = False,
    ) -> None:
        self.n_sequences = len(offsets) - 1
        self.n_steps = int(offsets[-1])
        self._rows_per_tile = max(1, _TILE_VECTORS // width)
        starts, lengths = offsets[:-1], offsets[1:] - offsets[:-1]
        sequences = np.arange(self.n_sequences)
        if not lengths.all():
            sequences = np.flatnonzero(lengths)
            starts, lengths = starts[sequences], lengths[sequences]

        longest_whole = min(max(_GROUP_VECTORS // width, 16), _LONGEST_WHOLE)
        before: Array | int = NO_SEAM
        after: Array | int = NO_SEAM
        self.n_cuts = 0
        if self.n_steps > longest_whole and lengths.max() > longest_whole:
            starts, lengths, sequences = self._cut(starts, lengths, sequences, longest_whole)
            is_later = self._ranks > 0
            before = np.where(is_later, np.cumsum(is_later) - 1, NO_SEAM)
            after = np.roll(before, -1)
            self._cuts = starts[is_later]
            self._run_in = min(_RUN_IN, int(lengths[is_later].min()) - 1)
            self.n_cuts = len(self._cuts)

        self.tails = slice(self.n_cuts + 1, self.n_cuts + 1 + open_ended * self.n_sequences)
        self.n_seams = self.tails.stop + continued
        if open_ended:
            after = np.where(after == NO_SEAM, self.tails.start + sequences, after)
        if continued:
            before = np.where(before == NO_SEAM, self.n_seams - 1, before)
        self._pieces = make_pieces(starts, lengths, sequences, before, after, always_lead)
        self.tiles = self._tile(self._pieces)

    def _cut(
        self, starts: Array, lengths: Array, sequences: Array, longest_whole: int
    ) -> tuple[Array, Array, Array]:
        is_long = lengths > longest_whole
        to_fill_lanes = -(-int(lengths[is_long].sum()) // LANES)
        size = min(max(to_fill_lanes, _SHORTEST_PIECE), _LONGEST_PIECE, longest_whole)
        n_pieces = np.where(is_long, -(-lengths // size), 1)
        self._ranks = spell_out(np.zeros_like(n_pieces), n_pieces)
        starts, lengths, sequences, n_pieces = (
            np.repeat(values, n_pieces) for values in (starts, lengths, sequences, n_pieces)
        )
        low, high = lengths * self._ranks // n_pieces, lengths * (self._ranks + 1) // n_pieces
        return starts + low, high - low, sequences

    def _tile(self, pieces: Array) -> Tiles:
        return make_tiles(make_groups(pieces), self._rows_per_tile)

    @cached_property
    def run_ins(self) -> tuple[Tiles, Tiles]:
        """Short pieces that end at each cut, and short pieces that start there."""
        seams, unused = np.arange(self.n_cuts), np.zeros(self.n_cuts, np.int64)
        lengths = np.full(self.n_cuts, self._run_in)
        ending = make_pieces(self._cuts - lengths, lengths, unused, self.n_cuts, seams)
        return self._tile(ending), self._tile(make_pieces(self._cuts, lengths, unused, seams))

    @cached_property
    def relay(self) -> list[Tiles]:
        """The first piece of every sequence, then every second piece, and so on."""
        order = np.argsort(self._ranks, kind="stable")
        legs = np.split(order, np.cumsum(np.bincount(self._ranks))[:-1])
        return [self._tile(self._pieces[:, leg]) for leg in legs]

    @property
    def relay_slowdown(self) -> int:
        """About how many times longer the relay takes than all the pieces side by side."""
        return (int(self._ranks.max()) + 1) // -(-len(self._ranks) // LANES)
