"""Finding the regimes behind a value that keeps turning up, such as returns of exactly 0.

A state that sits on such a value has the highest likelihood, as its density is all but
unbounded, yet it says nothing of the order of the steps. So fits are compared by that instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._typing import Array, Arrays
from ..inference.queries import expected_counts, sum_statistics
from ..inference.runner import Runner, Scorer
from ..sequences.batch import Batch
from ..sequences.mapped import blocks
from ..transitions.matrix import Transitions
from .corpus import Corpus
from .em import Fit, Trainer
from .model import Model

_FEWEST_STEPS = 100
_CLEAR_FACTOR, _CLEAR_GAIN = 1.1, 10.0  # nats; chance alone seldom gains more


def look_past_repeats(
    fit: Fit, trainer: Trainer, corpus: Corpus, fit_to: Callable[[Corpus], Fit]
) -> Fit:
    """If a state has collapsed, fit again without each column's commonest value.

    Return whichever fit explains more of the order of the steps.
    """
    emission = fit.model.emission
    if corpus.n_rows < _FEWEST_STEPS or not emission._on_floor(fit.occupancy).any():
        return fit
    topology = trainer.transitions.topology
    if any(map(topology.is_ordered, topology.branches())):  # no state there can come and go
        return fit
    others = corpus.map(lambda batch: replace(batch, values=emission._without_mode(batch.values)))
    if sum(others.collect(_count_gaps)) == sum(corpus.collect(_count_gaps)):
        return fit
    second = fit_to(others)
    model, gain = second.model, _gain_from_order(second, others)
    # The repeated values still belong to their regimes, so they count in the last M-step.
    statistics = sum_statistics(corpus.collect(lambda batch: _statistics_of_all(model, batch)))
    second.model, second.statistics = trainer.maximise(model, statistics)
    gain = max(gain, _gain_from_order(second, corpus))
    return second if gain > _CLEAR_FACTOR * _gain_from_order(fit, corpus) + _CLEAR_GAIN else fit


def _count_gaps(batch: Batch) -> int:
    return sum(int((x != x).sum()) for part in batch.values for _, x in blocks(part))


def _gain_from_order(fit: Fit, corpus: Corpus) -> float:
    """How much likelier the data is under a model than if its states came in random order."""
    (transitions, emission), frequencies = fit.model, fit.occupancy / fit.occupancy.sum()
    continue_prob = transitions.transmat.sum(axis=1)
    shuffled = Model(
        Transitions(frequencies, np.outer(continue_prob, frequencies), transitions.endprob),
        emission,
    )
    return corpus.expect(fit.model, False, 1)[0] - corpus.expect(shuffled, False, 1)[0]


def _statistics_of_all(model: Model, batch: Batch) -> Arrays:
    """Sum up every value, by posteriors on which the commonest ones have no say."""
    emission, n_arrays = model.emission, len(batch.values)
    both = replace(batch, values=(*emission._without_mode(batch.values), *batch.values))
    (width, score, _), add = emission._scorer(), emission._adder()
    scorer = Scorer(width, lambda observed, out: score(observed[:n_arrays], out))
    runner = Runner.of(model.transitions.chain(), scorer, both, 1)
    runner.weights = runner.layout.spread(batch.weights)

    def add_all(observed: Sequence[Array], posteriors: Array, sums: Arrays) -> None:
        add(observed[n_arrays:], posteriors, sums)

    return expected_counts(runner, emission._zero_statistics(), add_all, False, None)[1]
