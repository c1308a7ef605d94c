"""One pass of a profile over many sequences, in lanes and threads."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from .._checks import MOST_VALUES
from .._parallel import run_threads, stop_if_abandoned
from .._simd import LANES
from .._typing import Array, Arrays
from ..emissions.arithmetic import log_of
from ..inference.lanes import PIECE, ROWS, Pieces, gather, make_tiles, scatter
from ..inference.queries import sum_statistics
from ..inference.scratch import lane_array, release_large_arrays
from ..inference.transpose import SLICE_WIDTH
from ..sequences.batch import Batch
from .parameters import FLANK_LOOPS, MATCH, Profile, flank_lengths
from .recursions import (
    ENTRY,
    EXIT,
    LEAST_PAIR,
    N_MOVES,
    SIDE,
    Results,
    Tables,
    Workspace,
    run_groups,
)

MOST_CELLS = MOST_VALUES // 2
"""The most residues times columns to align or learn from. Each takes 16 bytes."""
_ROWS_A_TILE = 1024  # a millisecond or so of work, with a profile of 200 columns

Result = TypeVar("Result")


class _Tile(NamedTuple):
    groups: Array
    codes: Array
    sequences: Array
    """The sequence in each lane, or -1."""


class Passes:
    """Sequences dealt into lanes, ready for any number of passes.

    ``meanings[code]`` marks the symbols that a code may stand for.
    """

    def __init__(self, batch: Batch, meanings: Array, n_jobs: int | None) -> None:
        self.batch, self.meanings, self.n_jobs = batch, meanings, n_jobs

    @cached_property
    def components(self) -> Array:
        return flank_lengths(int(self.batch.lengths.max()))

    @cached_property
    def tiles(self) -> list[_Tile]:
        """Dealt at the first pass, so that a sequence that is too long is refused at once."""
        batch, lengths = self.batch, self.batch.lengths
        order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        pieces, tiles = Pieces(batch.offsets[order], lengths[order]), []
        for groups, n_rows in make_tiles(pieces, np.arange(len(order)), False, _ROWS_A_TILE):
            codes = gather(batch.values[0], groups, np.empty((n_rows, 1, LANES), np.int32))
            sequences = np.where(groups[:, ROWS] > 0, order[groups[:, PIECE]], -1)
            tiles.append(_Tile(groups, codes.reshape(n_rows, LANES), sequences))
        return tiles

    def check_size(self, n_columns: int) -> None:
        """Refuse a sequence whose backward pass would take too much memory."""
        longest, most = int(self.batch.lengths.argmax()), MOST_CELLS // max(n_columns, 4 * SIDE)
        if (length := int(self.batch.lengths[longest])) > most:
            raise ValueError(
                f"Sequence {self.batch.number(longest)} has {length:,} residues, over the limit of "
                f"{most:,} for aligning to {n_columns:,} columns. Cut it into overlapping parts."
            )

    def _tables(self, profile: Profile) -> Tables:
        n = profile.n_columns
        odds = np.zeros((len(self.meanings), -(-n // SLICE_WIDTH) * SLICE_WIDTH))
        background = (self.meanings @ profile.background)[:, np.newaxis]
        np.divide(self.meanings @ profile.emissionprob.T, background.clip(1e-300), out=odds[:, :n])
        moves = np.zeros((n, N_MOVES))
        moves[:-1, :ENTRY] = profile.transition_proba.reshape(n - 1, ENTRY)
        moves[:, 3 * MATCH : 3 * MATCH + 3] *= 1 - profile.exit_proba[:, np.newaxis]
        moves[:, ENTRY], moves[:, EXIT] = profile.entry_proba, profile.exit_proba
        return Tables(odds, moves, profile.flank_proba @ self.components)

    def _run(
        self,
        tables: Tables,
        wanted: Literal["totals", "prefixes", "counts", "pairs"],
        finish: Callable[[_Tile, Results], Result],
        weights: Array | None = None,
    ) -> tuple[Array, list[Result]]:
        """Return each sequence's log odds, and what ``finish`` makes of each tile's results."""
        n, goes_back = len(tables.moves), wanted in ("counts", "pairs")
        log_odds = np.zeros(len(self.batch) + 1)  # the last is for idle lanes

        def run(tile: _Tile) -> Result:
            stop_if_abandoned()
            lengths, n_rows = tile.groups[:, ROWS], len(tile.codes)
            n_pairs = int(np.minimum(lengths, n).sum() / LEAST_PAIR) if wanted == "pairs" else 0
            results = Results(
                np.empty(lengths.shape),
                np.full((n_rows * (wanted == "prefixes"), 2, LANES), -np.inf),
                np.zeros((n * goes_back, len(self.meanings))),
                np.zeros((n * goes_back, N_MOVES)),
                np.zeros((n_rows * goes_back, 2, LANES)),
                np.empty((n_pairs, 3)),
            )
            work = _workspace(n, int(lengths[0, 0]) * goes_back)
            in_lanes = np.ones(lengths.shape) if weights is None else weights[tile.sequences]
            n_pairs = run_groups(tables, work, tile.groups, tile.codes, in_lanes, results)
            log_odds[tile.sequences] = results.log_odds
            return finish(tile, results._replace(pairs=results.pairs[:n_pairs]))

        try:
            return log_odds[:-1], run_threads(run, self.tiles, self.n_jobs, release_large_arrays)
        finally:
            release_large_arrays()

    def log_odds(self, profile: Profile) -> Array:
        """The log of each sequence's likelihood over that of its residues in the background."""
        return self._run(self._tables(profile), "totals", lambda tile, results: None)[0]

    def log_odds_anywhere(self, profile: Profile) -> Array:
        """The same for a path that starts at any residue alike, whatever flanks that leaves."""
        tables = self._tables(profile)
        tables.flanks[:] = 1.0
        totals, _ = self._run(tables, "totals", lambda tile, results: None)
        return totals - np.log(self.batch.lengths.clip(1))

    def step_log_odds(self, profile: Profile) -> Array:
        """What each residue adds to ``log_odds``. A sequence's end counts with its last residue."""
        prefixes = np.empty((self.batch.offsets[-1], 2))
        totals, _ = self._run(
            self._tables(profile),
            "prefixes",
            lambda tile, found: scatter(found.prefixes, tile.groups, prefixes),
        )
        left, right = log_of(profile.flank_proba[:, 1:])
        steps = []
        for total, rows in zip(totals, np.split(prefixes, self.batch.offsets[1:-1]), strict=True):
            # A prefix may also end in a flank, which has lasted since the start or since an exit.
            lasting = np.arange(1, len(rows) + 1)[:, np.newaxis] * np.log(FLANK_LOOPS[1:])
            exits = np.logaddexp.accumulate(rows[:, 1:] - lasting, axis=0)
            flanks = lasting + left
            flanks[1:] = np.logaddexp(flanks[1:], exits[:-1] + lasting[1:] + right)
            so_far = np.logaddexp(rows[:, 0], np.logaddexp.reduce(flanks, axis=1))
            so_far[-1:] = total
            earlier = np.append(0.0, so_far)[:-1]
            steps.append(so_far - np.where(earlier > -np.inf, earlier, 0.0))
        return np.concatenate(steps)

    def expect(self, profile: Profile, weights: Array) -> tuple[Array, Arrays]:
        """Run an E-step; return each sequence's log odds, and the weighted counts."""
        self.check_size(profile.n_columns)
        bounds = np.empty((self.batch.offsets[-1], 2))

        def finish(tile: _Tile, results: Results) -> Arrays:
            scatter(results.bounds, tile.groups, bounds)
            return {"codes": results.emissions, "moves": results.moves}

        log_odds, parts = self._run(self._tables(profile), "counts", finish, weights)
        return log_odds, sum_statistics(parts) | {
            "flanks": count_flanks(self.batch, weights, bounds)
        }

    def pairs(self, profile: Profile) -> Array:
        """Return rows of a step, a column that it may match, and how likely."""
        self.check_size(profile.n_columns)
        _, parts = self._run(
            self._tables(profile), "pairs", lambda tile, results: results.pairs.copy()
        )
        return np.concatenate([np.empty((0, 3)), *parts])


def count_flanks(batch: Batch, weights: Array, bounds: Array) -> Array:
    """Count each length of flank, from each residue's chances of being the first and last match."""
    lengths = batch.lengths
    before = np.arange(len(bounds)) - batch.offsets[:-1].repeat(lengths)
    after, weights = (lengths - 1).repeat(lengths) - before, weights.repeat(lengths)
    return np.array(
        [np.bincount(n, weights * p) for n, p in zip((before, after), bounds.T, strict=True)]
    )


def _workspace(n_columns: int, n_saved_rows: int) -> Workspace:
    n_strips = -(-n_columns // SIDE)
    n_blocks = n_strips * -(-n_saved_rows // SIDE) + (n_saved_rows > 0)  # the last is a spare
    shapes = {
        "left": (2 * SIDE,),
        "above": (n_strips, 2 * SIDE),
        "carried": (n_strips,),
        "starts": (SIDE,),
        "ends": (SIDE,),
        "odds": (SIDE // SLICE_WIDTH, SIDE, SLICE_WIDTH),
        "cells": (SIDE, SIDE, 3),
        "posteriors": (SIDE,),
        "edges": (n_blocks, 2, 2 * SIDE),
        "scales": (n_blocks, 4),
    }
    return Workspace(**{name: lane_array(("profile", name), *s) for name, s in shapes.items()})
