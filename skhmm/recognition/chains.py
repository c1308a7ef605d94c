"""Evidence from a Markov chain for each class, to add to a linear model's on symbols.

A chain backs off smoothly from rare contexts, which a linear model can't. On held-out training
data, the two together had up to a third fewer errors on short texts, and a tenth on genes.
"""

from typing import TypeAlias

import numpy as np

from .._typing import Array
from ..emissions.categorical import Categorical
from ..markov_chain.estimator import MarkovChain
from ..sequences.alphabet import UNKNOWN
from ..sequences.batch import Batch
from ..training.corpus import Corpus

Chains: TypeAlias = dict[tuple[int, int], list[MarkovChain]]
"""For the number of a channel of symbols and an order, a chain for each class."""

ORDERS = (1, 3, 8)
_N_FOLDS = 4


def fit_chains(
    keys: list[tuple[int, int]], alphabets: list[Categorical], batch: Batch, members: Array
) -> Chains:
    """Train chains on a batch of codes. ``members[i, c]`` says if class c has sequence i."""
    classes = [batch.take(np.flatnonzero(is_member)) for is_member in members.T]
    return {
        (channel, order): [_fit_chain(order, alphabets[channel], own, channel) for own in classes]
        for channel, order in keys
    }


def _fit_chain(order: int, alphabet: Categorical, batch: Batch, channel: int) -> MarkovChain:
    chain = MarkovChain(order)
    chain.symbols_, chain.unknown_prob_ = alphabet.symbols_, alphabet.unknown_prob_
    offsets = batch.offsets if len(batch) else np.zeros(2, np.int64)  # a fold may lack a class
    chain._train(Corpus(Batch((batch.values[channel],), offsets)), continuing=False)
    return chain


def chain_evidence(chains: Chains, batch: Batch) -> list[Array]:
    """Return ``(sequences, classes)`` log-likelihoods, tempered as steps are never independent."""
    evidence = []
    for (channel, _), models in chains.items():
        # A gap counts as an unknown symbol, since summing over it is slow at high orders.
        codes = Batch((np.maximum(np.asarray(batch.values[channel]), UNKNOWN),), batch.offsets)
        totals = np.column_stack([chain._log_likelihoods(codes) for chain in models])
        totals -= totals.mean(axis=1, keepdims=True)
        evidence.append(totals / np.sqrt(batch.lengths.clip(1))[:, np.newaxis])
    return evidence


def held_out_evidence(
    keys: list[tuple[int, int]],
    alphabets: list[Categorical],
    batch: Batch,
    members: Array,
    n_held: int,
) -> list[Array]:
    """Score the first sequences by chains that were trained without them."""
    rows, parts = np.arange(len(batch)), []
    for fold in np.array_split(rows[:n_held], min(_N_FOLDS, n_held) if n_held == len(rows) else 1):
        chains = fit_chains(keys, alphabets, batch, members & ~np.isin(rows, fold)[:, np.newaxis])
        parts.append(chain_evidence(chains, batch.take(fold)))
    return list(np.concatenate(parts, axis=1))
