"""The M-step: a profile from counts, smoothed so that it also fits relatives that were not seen.

The constants were chosen on 12 BAliBASE families and on a split of SCOP's training sequences.
"""

from typing import NamedTuple

import numpy as np

from .._typing import Array, Arrays
from ..sequences.alphabet import FIRST_SYMBOL
from .alphabets import Codebook
from .parameters import DELETE, FLANK_MEANS, MATCH, Profile, flank_lengths
from .recursions import ENTRY, EXIT

_USUAL_MOVES = np.array([[0.96, 0.02, 0.02], [0.38, 0.6, 0.02], [0.38, 0.02, 0.6]])
# Pseudo-counts: of the usual moves in the whole profile, and of the profile's in each column.
_USUAL_WEIGHT, _POOLED_WEIGHT = 50.0, 20.0
_END_WEIGHT, _FLANK_WEIGHT = 5.0, 2.0
_ANYWHERE = 0.3  # the prior share of paths that enter or leave at any column alike
_SHARPENING = 0.3
_FLANK_PASSES = 10


class Prior(NamedTuple):
    """What is known of the symbols before a family is seen."""

    codebook: Codebook
    background: Array

    def symbol_counts(self, counts: Arrays) -> Array:
        """Each column's counts of the plain symbols. Ambiguous letters teach nothing."""
        return counts["codes"][:, FIRST_SYMBOL : FIRST_SYMBOL + len(self.background)]

    def estimate(self, counts: Arrays) -> Profile:
        return Profile(
            self._emissions(self.symbol_counts(counts)),
            self.background,
            *_ends(counts["moves"]),
            _transitions(counts["moves"]),
            _flanks(counts["flanks"]),
        )

    def _emissions(self, counts: Array) -> Array:
        """Blend each column's frequencies with those of their likely substitutes.

        In a diverse family, the next member differs from all the known ones however many they
        are, so the substitutes keep a share. Blending flattens a column, which a power undoes.
        Together they raised the alignment score from 0.88 to 0.91.
        """
        background, totals = self.background, counts.sum(axis=1, keepdims=True)
        frequencies = _normalise(counts + 1e-9 * background)
        diversity = 1 - (frequencies * counts).sum() / max(totals.sum(), 1e-9)
        n_pseudo = min(len(background), 20)
        share = np.maximum(n_pseudo / (totals + n_pseudo), diversity)
        substitutes = self.codebook.substitutes(frequencies, background)
        blend = (1 - share) * frequencies + share * substitutes
        return _normalise(background * (blend / background) ** (1 + _SHARPENING * diversity))


def _normalise(counts: Array) -> Array:
    return counts / counts.sum(axis=-1, keepdims=True)


def _ends(moves: Array) -> tuple[Array, Array]:
    """The probabilities of entering at each match state, and of leaving after it."""
    n = len(moves)
    entries = (1 - _ANYWHERE) * _normalise(1 / np.arange(1, n + 1) ** 2) + _ANYWHERE / n
    exits = (entries / entries.cumsum())[::-1]
    visits = moves[:, 3 * MATCH : 3 * MATCH + 3].sum(axis=1) + moves[:, EXIT]
    return (
        _normalise(moves[:, ENTRY] + _END_WEIGHT * entries),
        (moves[:, EXIT] + _END_WEIGHT * exits) / (visits + _END_WEIGHT),
    )


def _transitions(moves: Array) -> Array:
    counts = moves[:-1, :ENTRY].reshape(-1, 3, 3)
    pooled = _normalise(counts.sum(axis=0) + _USUAL_WEIGHT * _USUAL_MOVES)
    counts = counts + _POOLED_WEIGHT * pooled
    counts[-1:, :, DELETE] = 0.0  # a path ends in a match
    return _normalise(counts)


def _flanks(counts: Array) -> Array:
    """Fit the weights of the geometric components to counts of each length, by EM."""
    components, prior = flank_lengths(counts.shape[1]), _normalise(1 / (1 + FLANK_MEANS))
    weights = np.array([prior, prior])
    for _ in range(_FLANK_PASSES):
        shares = weights * (counts / (weights @ components) @ components.T)
        weights = _normalise(shares + _FLANK_WEIGHT * prior)
    return weights
