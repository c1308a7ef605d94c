"""The probabilities that make up a profile, and sequences drawn from them."""

from typing import NamedTuple

import numpy as np

from .._checks import ParameterError, check_floats, check_probabilities
from .._typing import Array
from ..emissions.arithmetic import draw_from_rows
from ..sequences.packed import Sequences, offsets_of

MOST_COLUMNS = 10_000
MATCH, INSERT, DELETE = range(3)
UNMATCHED = -1
"""The column of a residue that lies in an insertion or a flank."""
FLANK_MEANS = np.array([0, 2, 20, 200, 2e3, 2e4, 2e5])
"""A flank's length is a mixture of geometric ones, so that a long flank costs only a few bits."""
FLANK_LOOPS = FLANK_MEANS / (1 + FLANK_MEANS)


class Profile(NamedTuple):
    """A path runs through a left flank, from one match state to a later one, and a right flank."""

    emissionprob: Array
    background: Array
    entry_proba: Array
    exit_proba: Array
    transition_proba: Array
    flank_proba: Array

    @property
    def n_columns(self) -> int:
        return len(self.emissionprob)

    @property
    def n_parameters(self) -> int:
        n, n_symbols = self.emissionprob.shape
        n_moves = 6 * (n - 1) - 3 * (n > 1)
        return (n + 1) * (n_symbols - 1) + 2 * (n - 1) + n_moves + self.flank_proba.size - 2

    def checked(self, n_symbols: int) -> "Profile":
        """Return the same values, if they are a distribution over sequences."""
        n = max(check_floats("entry_proba_", self.entry_proba).size, 1)
        exits = check_floats("exit_proba_", self.exit_proba, (n,))
        new = Profile(
            check_probabilities("emissionprob_", self.emissionprob, (n, n_symbols)),
            check_probabilities("background_", self.background, (n_symbols,)),
            check_probabilities("entry_proba_", self.entry_proba, (n,)),
            exits,
            check_probabilities("transition_proba_", self.transition_proba, (n - 1, 3, 3)),
            check_probabilities("flank_proba_", self.flank_proba, (2, len(FLANK_MEANS))),
        )
        moves = new.transition_proba
        if exits.min() < 0 or exits.max() > 1 or exits[-1] != 1 or moves[-1:, :, DELETE].any():
            raise ParameterError(
                "exit_proba_ must hold probabilities and end in 1, and transition_proba_ can't "
                "lead to the last column's delete state."
            )
        if (moves[:, INSERT, INSERT] >= 1).any():
            raise ParameterError("transition_proba_ has an insert state that is never left.")
        if (new.emissionprob > 1e8 * new.background).any():
            raise ParameterError("background_ must be at least 1e-8 of each emissionprob_.")
        return new


def flank_lengths(longest: int) -> Array:
    """The probability of each length below ``longest``, in each component of a flank."""
    loops = FLANK_LOOPS[:, np.newaxis]
    return (1 - loops) * loops ** np.arange(longest)


def draw(profile: Profile, n_sequences: int, rng: np.random.Generator) -> tuple[Sequences, Array]:
    """Draw sequences of symbol numbers, with the column of each residue."""
    everyone = np.arange(n_sequences)
    loops = FLANK_LOOPS[draw_from_rows(profile.flank_proba, np.repeat([0, 1], n_sequences), rng)]
    left, right = rng.geometric(1 - loops).reshape(2, n_sequences) - 1
    owners = [everyone.repeat(left)]
    columns = [np.full(left.sum(), UNMATCHED)]

    # All the paths advance together, one state at a time.
    active, state = everyone, np.full(n_sequences, MATCH)
    column = rng.choice(profile.n_columns, n_sequences, p=_exact(profile.entry_proba))
    thresholds = profile.transition_proba.cumsum(axis=2)
    while len(active):
        owners.append(active[state != DELETE])
        columns.append(np.where(state == MATCH, column, UNMATCHED)[state != DELETE])
        stays = (state != MATCH) | (rng.random(len(active)) >= profile.exit_proba[column])
        active, state, column = active[stays], state[stays], column[stays]
        rows = thresholds[column, state]
        state = (rng.random((len(active), 1)) * rows[:, 2:] >= rows[:, :2]).sum(axis=1)
        column = column + (state != INSERT)

    owner = np.concatenate([*owners, everyone.repeat(right)])
    path = np.concatenate([*columns, np.full(right.sum(), UNMATCHED)])
    path = path[np.argsort(owner, kind="stable")]
    symbols = draw_from_rows(np.vstack([profile.emissionprob, profile.background]), path, rng)
    return Sequences(symbols[:, np.newaxis], offsets_of(np.bincount(owner))), path


def _exact(probabilities: Array) -> Array:
    return probabilities / probabilities.sum()
