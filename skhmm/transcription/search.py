"""Choosing the default model, the grammar's weight and the insertion penalty by held-out errors."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .._typing import Array
from ..sequences.batch import Batch
from ..sequences.packed import offsets_of
from .alignment import Segments, Transcribed, given_scorer
from .decoding import Balance, decode
from .grammar import word_pairs
from .networks import Lexicon, WordLoop
from .transcripts import count_errors

_HELD_OUT_SHARE, _FEWEST_WORDS, _MOST_WORDS, _MOST_CELLS = 0.2, 10, 1000, 2**24
_WORDS_A_STRING = 5
COSTS = (0, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
"""What entering a typical word may cost, in nats, by the grammar and the penalty together."""
GRAMMAR_WEIGHTS: tuple[float, ...] = (1.0, 3.0, 9.0)


def hold_out(
    data: Transcribed, segments: Segments, n_states: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the recordings to test on, in random order, and a mask of those to train on.

    Each word's longest example stays in training. If too few are left, the two overlap.
    """
    batch, by_length = data.batch, np.argsort(-segments.lengths, kind="stable")
    longest = by_length[np.unique(segments.models[by_length], return_index=True)[1]]
    order = rng.permutation(len(batch))
    spare = order[~np.isin(order, segments.owners(batch)[longest])]
    wanted = max(_HELD_OUT_SHARE * data.n_words.sum(), _FEWEST_WORDS)
    is_enough = data.n_words[spare].sum() >= _FEWEST_WORDS
    tested = spare if is_enough else order
    wanted = min(wanted if is_enough else np.inf, _MOST_WORDS)
    # A recording is taken if those before it leave room.
    n_words, n_steps = (offsets_of(sizes[tested])[:-1] for sizes in (data.n_words, batch.lengths))
    tested = tested[(n_words < wanted) & (n_steps * n_states < _MOST_CELLS)]
    return tested, ~np.isin(np.arange(len(batch)), tested if is_enough else [])


def in_strings(data: Transcribed) -> Transcribed:
    """Join isolated words end to end, as only strings of words show insertions and deletions."""
    cuts = np.append(np.arange(0, len(data.batch), _WORDS_A_STRING), len(data.batch))
    weights = np.add.reduceat(data.batch.weights, cuts[:-1]) / np.diff(cuts)
    transcripts = [np.concatenate(data.transcripts[a:b]) for a, b in pairwise(cuts)]
    batch = Batch(data.batch.values, data.batch.offsets[cuts], weights)
    return Transcribed(batch, transcripts, data.n_jobs)


class Trial:
    """Decodes some recordings with one lexicon, under many balances.

    A balance is set by a grammar weight and a cost, unless ``penalty`` is given.
    """

    def __init__(
        self, lexicon: Lexicon, data: Transcribed, log_bigram: Array, penalty: float | None
    ) -> None:
        self.loop, self.data = WordLoop(lexicon), data
        self.log_bigram, self.penalty = log_bigram, penalty
        scores = np.empty((data.batch.offsets[-1], lexicon.sizes.sum()))
        for model, (first, stop) in zip(
            lexicon.models, pairwise(offsets_of(lexicon.sizes)), strict=True
        ):
            scores[:, first:stop] = model.emission._log_likelihoods(data.batch.values)
        self.scores = Batch((scores,), data.batch.offsets)
        surprises = -log_bigram[word_pairs(data.transcripts)]
        self.surprise = float(surprises[surprises < np.inf].sum() / max(len(surprises), 1))
        self._errors: dict[Balance, float] = {}

    def _balance(self, weight: float, cost: float) -> Balance:
        return Balance(
            weight, cost - weight * self.surprise if self.penalty is None else self.penalty
        )

    def errors(self, weight: float, cost: float) -> float:
        """The number of word errors."""
        balance, data = self._balance(weight, cost), self.data
        if balance not in self._errors:
            scorer = given_scorer(self.loop.emitters)
            log_weights = balance.log_weights(self.log_bigram)
            found = decode(self.loop, log_weights, scorer, self.scores, data.n_jobs)[1]
            errors = count_errors(data.transcripts, found)
            self._errors[balance] = len(errors) * np.average(errors, weights=data.batch.weights)
        return self._errors[balance]

    def scan(self, weight: float, costs: Sequence[float]) -> dict[float, float]:
        """Return the errors at rising costs, until deletions have clearly taken over."""
        errors: dict[float, float] = {}
        for cost in costs:
            errors[cost] = self.errors(weight, cost)
            if errors[cost] > (fewest := min(errors.values())) + np.sqrt(fewest) + 1:
                break
        return errors

    def best_balance(self, weights: Sequence[float]) -> Balance:
        """Search the costs at the first weight, then the weights, and then the costs again."""
        cost = _middle_of_best(self.scan(weights[0], COSTS))
        weight = _middle_of_best({weight: self.errors(weight, cost) for weight in weights})
        return self._balance(weight, _middle_of_best(self.scan(weight, COSTS)))


def _middle_of_best(errors: dict[float, float]) -> float:
    """Of the settings within half a standard error of the best, take the one with most margin."""
    fewest = min(errors.values())
    good = [setting for setting, count in errors.items() if count <= fewest + np.sqrt(fewest) / 2]
    return good[len(good) // 2]
