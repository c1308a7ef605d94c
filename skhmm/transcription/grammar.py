"""The probability of each word, given the one before."""

import numpy as np

from .._checks import ParameterError
from .._typing import Array
from ..emissions.arithmetic import log_of
from ..markov_chain.estimator import MarkovChain
from ..sequences.alphabet import find_places

_PRIOR_COUNTS = 2.0 ** np.arange(16, -3, -1)


def word_pairs(transcripts: list[Array]) -> tuple[Array, Array]:
    """Return each word's predecessor, which is -1 at a start, and the word itself."""
    before = np.concatenate([np.r_[-1, words][:-1] for words in transcripts])
    return before, np.concatenate(transcripts)


def learn_bigram(transcripts: list[Array], weights: Array, n_words: int) -> Array:
    """Return probabilities with a row for each word, and a last row for the start.

    Each row's counts are topped up in proportion to the words' overall frequencies. The size of
    that prior is the one that best predicts each pair from all the others.
    """
    before, after = word_pairs(transcripts)
    weights = weights.repeat(list(map(len, transcripts)))
    counts = np.zeros((n_words + 1, n_words))
    np.add.at(counts, (before, after), weights)
    totals, words = counts.sum(axis=1), counts.sum(axis=0) + 1
    own = np.minimum(weights, 1.0)
    frequencies = (words[after] - own) / (words.sum() - own)
    pairs, rows = counts[before, after] - own, totals[before] - own
    fits = [weights @ np.log((pairs + n * frequencies) / (rows + n)) for n in _PRIOR_COUNTS]
    prior = _PRIOR_COUNTS[np.argmax(fits)]
    return (counts + prior * words / words.sum()) / (totals + prior)[:, np.newaxis]


def log_bigram(grammar: MarkovChain, vocabulary: Array) -> Array:
    """Return a chain's log probabilities, arranged as by ``learn_bigram``."""
    places = find_places(vocabulary, grammar._symbols())
    if len(absent := vocabulary[places < 0]):
        raise ParameterError(
            f"grammar lacks the words {absent[:5].tolist()}; it has "
            f"{grammar._symbols()[:5].tolist()} and so on. Fit it on lists of words, not on "
            "strings, or name the words with symbols=."
        )
    return log_of(np.vstack([grammar.transmat_[places], grammar.startprob_])[:, places])
