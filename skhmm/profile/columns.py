"""Choosing which columns of an alignment become the columns of a profile."""

import numpy as np
from scipy.special import gammaln

from .._typing import Array
from ..sequences.batch import Batch
from .alignment import count
from .estimates import Prior
from .parameters import UNMATCHED

# Measured as the constants of the M-step were, and on motifs planted between random flanks.
_LEAST_OCCUPANCY = 0.15  # at 0.3, a domain that a quarter of a family has is left unaligned
_REACH = 30  # residues of a flank that one round may turn into columns
_LEAST_INFORMATION = 0.2  # in an end of the profile, as a share of that in its best columns
_ANCHOR = 10.0  # nats for each sequence, where they all begin or end in the same column


def revise(batch: Batch, columns: Array, prior: Prior, n_columns: int | None) -> tuple[Array, int]:
    """Turn common insertions into columns, and drop rare columns and uninformative ends."""
    places, total = _spread_out(batch, columns), batch.weights.sum()
    shares = occupancy(batch, places)
    is_kept = shares >= min(_LEAST_OCCUPANCY + 1 / total, 0.5, shares.max())
    kept = np.flatnonzero(is_kept)
    sums = np.append(0.0, _evidence(batch, renumber(places, kept), len(kept), prior).cumsum())
    stop = 1 + int(np.argmax(sums[1:] - np.minimum.accumulate(sums[:-1])))
    start = int(np.argmin(sums[:stop]))
    if n_columns is None:
        return renumber(places, kept[start:stop]), stop - start
    if np.count_nonzero(shares[kept[start:stop]] >= 0.5) > n_columns:  # a motif within the family
        start = int(np.argmax(sums[n_columns:] - sums[:-n_columns]))
        stop = start + n_columns
    shares[kept[start:stop]] += 2
    return renumber(places, fullest(shares, n_columns)), n_columns


def fullest(shares: Array, n_columns: int) -> Array:
    return np.sort(np.argsort(-shares, kind="stable")[:n_columns])


def renumber(places: Array, kept: Array) -> Array:
    """Number the kept columns from 0, and leave the residues of the others unmatched."""
    numbers = np.full(max(places.max(), kept.max()) + 2, UNMATCHED)
    numbers[kept] = np.arange(len(kept))
    return numbers[places]


def occupancy(batch: Batch, places: Array) -> Array:
    """The share of the sequences that have a residue in each column.

    A fragment, which has under half the usual number, has no say beyond its own ends.
    """
    is_placed, n = places != UNMATCHED, int(places.max()) + 1
    filled = np.bincount(places[is_placed], batch.weights.repeat(batch.lengths)[is_placed], n)
    sizes = batch.sum_by_sequence(is_placed * 1.0)
    is_fragment = sizes < np.quantile(sizes, 0.75) / 2
    first = np.minimum.reduceat(np.where(is_placed, places, n), batch.offsets[:-1])
    stop = np.maximum(np.maximum.reduceat(places, batch.offsets[:-1]) + 1, first)
    weights = batch.weights * is_fragment
    spanning = (np.bincount(first, weights, n + 1) - np.bincount(stop, weights, n + 1)).cumsum()
    return filled / (batch.weights @ ~is_fragment + spanning[:n])


def _spread_out(batch: Batch, columns: Array) -> Array:
    """Give inserted residues new columns, and continue each flank's diagonal."""
    steps, owners = np.arange(len(columns)), np.arange(len(batch)).repeat(batch.lengths)
    is_matched = columns != UNMATCHED
    before = np.maximum.accumulate(np.where(is_matched, steps, -1))
    after = np.minimum.accumulate(np.where(is_matched, steps, len(steps))[::-1])[::-1]
    has_before, has_after = before >= batch.offsets[owners], after < batch.offsets[owners + 1]
    anchors = np.where(has_before, before, after).clip(0, len(steps) - 1)
    distance, is_within = steps - anchors, has_before & has_after
    is_placed = is_within | ((has_before | has_after) & (abs(distance) <= _REACH))
    keys = (columns[anchors] + distance * ~is_within) * len(steps) + distance * is_within
    places = np.full(len(steps), UNMATCHED)
    places[is_placed] = np.unique(keys[is_placed], return_inverse=True)[1]
    return places


def _evidence(batch: Batch, columns: Array, n_columns: int, prior: Prior) -> Array:
    """How far each column speaks for being in the profile, and not in a flank, in nats."""
    counts = prior.symbol_counts(count(batch, columns, n_columns, prior.codebook.gap))
    totals, n_symbols = counts.sum(axis=1), len(prior.background)
    # The Bayes factor of a Dirichlet-multinomial column against the background.
    pseudo = n_symbols * prior.background
    gains = (gammaln(counts + pseudo) - gammaln(pseudo)).sum(axis=1)
    gains += gammaln(n_symbols) - gammaln(totals + n_symbols) - counts @ np.log(prior.background)
    best = max(np.quantile(gains / totals.clip(1e-9), 0.9), 0.0)
    gains -= _LEAST_INFORMATION * best * totals
    for steps in (batch.offsets[:-1], batch.offsets[1:] - 1):
        ending = np.bincount(columns[steps] + 1, batch.weights, n_columns + 1)[1:]
        gains += _ANCHOR * ending**2 / batch.weights.sum()
    return gains + 1e-6  # a column with no evidence either way stays
