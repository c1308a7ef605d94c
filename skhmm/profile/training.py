"""Learning a profile from unaligned sequences: rounds of EM, with new columns after each."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._parallel import run_jobs
from .._typing import Array
from ..sequences.batch import Batch
from .alignment import count, decode, diversity_weights
from .columns import revise
from .estimates import Prior
from .parameters import MOST_COLUMNS, UNMATCHED, Profile
from .passes import Passes

_N_ROUNDS = 4  # 6 were no better on real families
_CANDIDATES = 4  # for each start
_MOST_SEARCHED = 512  # sequences; only the last round sees more


class Fit(NamedTuple):
    profile: Profile
    n_passes: int = 0


@dataclass
class Trainer:
    """Fits a profile to sequences that have no gaps and are not empty."""

    prior: Prior
    n_columns: int | None
    max_iter: int
    tol: float
    n_jobs: int | None

    def from_alignment(self, batch: Batch, columns: Array, n_columns: int) -> Profile:
        if n_columns > MOST_COLUMNS:
            raise ValueError(
                f"The profile would have {n_columns:,} columns, over the limit of "
                f"{MOST_COLUMNS:,}. Cut the sequences down to one gene or domain."
            )
        return self.prior.estimate(count(batch, columns, n_columns, self.prior.codebook.gap))

    def fit(self, batch: Batch, n_init: int, rng: np.random.Generator, verbose: int) -> Fit:
        """Grow a profile from each of a few central sequences, and finish the likeliest."""
        some = batch = _distinct(batch)
        if len(batch) > _MOST_SEARCHED:
            some = batch.take(rng.choice(len(batch), _MOST_SEARCHED, replace=False))
        search = partial(replace(self, n_columns=None, n_jobs=1)._search, some)
        fits = run_jobs(
            search, self._seeds(some, n_init, rng), self.n_jobs, label="Starts", verbose=verbose
        )
        passes = self._passes(some)
        best = max(fits, key=lambda fit: some.weights @ passes.log_odds(fit.profile))
        return self._round(self._passes(batch), best)

    def resume(self, batch: Batch, profile: Profile) -> Fit:
        """Go on with EM, and keep the columns."""
        passes = self._passes(batch)
        return self._em(passes, diversity_weights(batch, decode(passes, profile)), Fit(profile))

    def _passes(self, batch: Batch) -> Passes:
        return Passes(batch, self.prior.codebook.meanings, self.n_jobs)

    def _seeds(self, batch: Batch, n_seeds: int, rng: np.random.Generator) -> list[Profile]:
        """Make profiles of the single sequences, of a usual length, that suit the others best."""
        order = np.argsort(batch.lengths, kind="stable")
        usual = order[int(0.4 * len(order)) : int(0.85 * (len(order) - 1)) + 1]
        profiles = []
        for number in rng.permutation(usual)[: _CANDIDATES * n_seeds]:
            alone, length = batch.take(np.array([number])), int(batch.lengths[number])
            profiles.append(
                self.from_alignment(replace(alone, given_weights=None), np.arange(length), length)
            )
        passes = self._passes(batch)
        passes.check_size(max(profile.n_columns for profile in profiles))
        return sorted(profiles, key=lambda seed: -np.median(passes.log_odds(seed)))[:n_seeds]

    def _search(self, batch: Batch, seed: Profile) -> Fit:
        passes = self._passes(batch)
        fit = self._em(passes, batch.weights, Fit(seed))
        for _ in range(_N_ROUNDS - 2):
            fit = self._round(passes, fit)
        return fit

    def _round(self, passes: Passes, fit: Fit) -> Fit:
        """Align the sequences, weight them and choose the columns afresh; then run EM."""
        batch, columns = passes.batch, decode(passes, fit.profile)
        if (columns == UNMATCHED).all():  # nothing stands out, so the first residues will do
            columns[batch.offsets[:-1]] = 0
        batch = replace(batch, given_weights=diversity_weights(batch, columns))
        profile = self.from_alignment(batch, *revise(batch, columns, self.prior, self.n_columns))
        return self._em(passes, batch.weights, fit._replace(profile=profile))

    def _em(self, passes: Passes, weights: Array, fit: Fit) -> Fit:
        before = -np.inf
        for _ in range(self.max_iter):
            log_odds, counts = passes.expect(fit.profile, weights)
            fit = Fit(self.prior.estimate(counts), fit.n_passes + 1)
            score = weights @ log_odds / (weights @ passes.batch.lengths)
            if abs(score - before) < self.tol:
                break
            before = score
        return fit


def _distinct(batch: Batch) -> Batch:
    """Merge repeats and sort, so that order doesn't matter and a weight acts as a repeat count."""
    codes = np.asarray(batch.values[0])
    texts = [codes[start:stop].tobytes() for start, stop in pairwise(batch.offsets.tolist())]
    _, firsts, places = np.unique(np.array(texts, object), return_index=True, return_inverse=True)
    return replace(batch.take(firsts), given_weights=np.bincount(places, batch.weights))
