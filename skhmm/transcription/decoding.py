"""The best string of words for each recording."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._typing import Array
from ..inference.queries import best_paths
from ..inference.runner import Runner, Scorer
from ..inference.scratch import lane_array
from ..sequences.batch import Batch
from .networks import Lexicon, WordLoop


class Balance(NamedTuple):
    """How a word's entry is scored: ``grammar_weight * log probability - insertion_penalty``."""

    grammar_weight: float
    insertion_penalty: float

    def log_weights(self, log_bigram: Array) -> Array:
        is_allowed = log_bigram > -np.inf
        weighted = self.grammar_weight * np.where(is_allowed, log_bigram, 0.0)
        return np.where(is_allowed, weighted - self.insertion_penalty, -np.inf)


def loop_scorer(lexicon: Lexicon, loop: WordLoop) -> Scorer:
    """Score each model once, however many copies of it the loop has."""
    scorers, sizes = [model.emission._scorer() for model in lexicon.models], lexicon.sizes.tolist()

    def log_likelihood(observed: Sequence[Array], out: Array) -> None:
        scores, first = lane_array("lexicon", len(out), sum(sizes)), 0
        for scorer, size in zip(scorers, sizes, strict=True):
            scorer.log_likelihood(observed, own := lane_array("word", len(out), size))
            scores[:, first : (first := first + size)] = own
        np.take(scores, loop.emitters, axis=1, out=out, mode="clip")

    return Scorer(max(scorer.width for scorer in scorers), log_likelihood)


def decode(
    loop: WordLoop, log_weights: Array, scorer: Scorer, batch: Batch, n_jobs: int | None
) -> tuple[Array, list[Array]]:
    """Return each recording's best score and its words. It has none if no path is possible."""
    totals, paths = best_paths(Runner(loop.chain(log_weights), scorer, batch, n_jobs))
    found = loop.read(paths, batch.offsets)
    return totals, [w if total > -np.inf else w[:0] for w, total in zip(found, totals, strict=True)]
