"""Finding the regimes behind a value that keeps turning up, such as returns of exactly 0.

A state that sits on such a value has the highest likelihood, as its density is all but
unbounded, yet it says nothing of the order of the steps. So fits are compared by that instead.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..emissions.base import Emission
from ..sequences.batch import Batch
from ..sequences.mapped import blocks
from ..transitions.matrix import Transitions
from .corpus import Corpus
from .em import Fit, Trainer
from .model import Model

_FEWEST_STEPS = 100
CLEAR_FACTOR, CLEAR_GAIN = 1.1, 10.0  # nats; chance alone seldom gains more


def look_past_repeats(
    fits: list[Fit], trainer: Trainer, corpus: Corpus, fit_to: Callable[[Corpus], list[Fit]]
) -> list[Fit]:
    """If a state has collapsed, fit again without each column's commonest value.

    Return the fits, best first, of the search whose best explains more of the order of the steps.
    """
    fit = fits[0]
    emission = fit.model.emission
    if (
        corpus.is_labelled
        or corpus.n_rows < _FEWEST_STEPS
        or not emission._has_spike(fit.occupancy)
    ):
        return fits
    topology = trainer.transitions.topology
    if any(map(topology.is_ordered, topology.branches())):  # no state there can come and go
        return fits
    others = without_modes(corpus, emission)
    if sum(others.collect(_count_gaps)) == sum(corpus.collect(_count_gaps)):
        return fits
    second, *rest = fit_to(others)
    gain = gain_from_order(second, others)
    # The repeated values still belong to their regimes, so they count in the last M-step.
    statistics = _with_unscored_modes(corpus, emission).expect(second.model, False, 1)[1]
    model, statistics = trainer.maximise(second.model, statistics)
    third = replace(second, model=model, statistics=statistics, ignores_modes=True)
    if gain_from_order(third, others) > gain / 2:
        second, gain = third, max(gain, gain_from_order(third, corpus))
    else:  # they lie far from every regime, as a mark for "no data" does
        second.ignores_modes = second.omits_modes = True
    is_clear = gain > CLEAR_FACTOR * gain_from_order(fit, corpus) + CLEAR_GAIN
    return [second, *rest] if is_clear else fits


def without_modes(corpus: Corpus, emission: Emission) -> Corpus:
    return corpus.map(lambda batch: replace(batch, values=emission._without_mode(batch.values)))


def _with_unscored_modes(corpus: Corpus, emission: Emission) -> Corpus:
    """Sum up every value, but by posteriors on which the commonest ones have no say."""

    def extend(batch: Batch) -> Batch:
        scored = emission._without_mode(batch.values)
        return replace(batch, values=(*scored, *batch.values), n_unsummed=len(scored))

    return corpus.map(extend)


def _count_gaps(batch: Batch) -> int:
    return sum(int((x != x).sum()) for part in batch.values for _, x in blocks(part))


def gain_from_order(fit: Fit, corpus: Corpus) -> float:
    """How much likelier the data is under a model than if its states came in random order."""
    (transitions, emission), frequencies = fit.model, fit.occupancy / fit.occupancy.sum()
    continue_prob = transitions.transmat.sum(axis=1)
    shuffled = Model(
        Transitions(frequencies, np.outer(continue_prob, frequencies), transitions.endprob),
        emission,
    )
    return corpus.expect(fit.model, False, 1)[0] - corpus.expect(shuffled, False, 1)[0]
