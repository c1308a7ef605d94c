"""Finding where the words and the pauses lie, from transcripts alone.

Every word starts with the same emissions, those of all the steps together. Baum-Welch through
each recording's transcript then draws them apart.
"""

import numpy as np

from .._typing import Array
from ..emissions.base import Emission
from ..sequences.batch import Batch
from ..training.model import Model
from ..transitions.matrix import Transitions
from .alignment import Transcribed
from .networks import Lexicon
from .words import PAUSE, first_transmat

_MOST_PASSES, _TOLERANCE = 30, 0.003  # nats a step
_PAUSE_LENGTH = 10  # steps
_CLEAR_GAIN = 0.05
"""Nats a step. A pause gained at most 0.04 on recordings that had none, and at least 0.15 where
quiet was put between spoken digits."""
_PLAIN = {"covariance_type": "diag", "n_mix": 1, "reg_covar": 0.05}
"""Richer models would fit the first, wrong boundaries too well to leave them."""


def start_flat(
    data: Transcribed, emission: Emission, shapes: list[Array], pauses: bool | str
) -> Lexicon:
    """Return rough models of words with these moves, and of a pause if it is wanted or found."""
    batch = data.batch
    emission = emission._replace(**{n: v for n, v in _PLAIN.items() if n in vars(emission)})
    length = batch.offsets[-1] / sum(map(len, data.transcripts))
    # Words of one size share their transitions, and so their recordings share a chain.
    by_size = {len(moves): moves for moves in shapes}
    flat = {size: _flat_model(emission, batch, moves, length) for size, moves in by_size.items()}
    words = [flat[len(moves)] for moves in shapes]
    if pauses is False:
        return _train(data, Lexicon(words))[0]

    def with_pause(steps: Batch, probability: float) -> tuple[Lexicon, float]:
        pause = _flat_model(emission, steps, PAUSE, _PAUSE_LENGTH)
        return _train(data, Lexicon([*words, pause], probability))

    # Most recordings begin and end with silence. Likelihoods can't show that it is a pause, as
    # the words' outer states would explain it just as well.
    ends = np.r_[batch.offsets[:-1], batch.offsets[1:] - 1]
    first = with_pause(Batch(tuple(x[ends] for x in batch.values), np.arange(len(ends) + 1)), 0.9)
    segments = data.align(first[0])
    is_paused = np.repeat(segments.models == len(words), segments.lengths)[ends].reshape(2, -1)
    if np.average(is_paused.all(axis=0), weights=batch.weights) > 0.5:
        return first[0]
    # A start from all the steps finds the pauses that lie only between words.
    lexicon, objective = max(first, with_pause(batch, 0.5), key=lambda fit: fit[1])
    if pauses is True:
        return lexicon
    plain, plain_objective = _train(data, Lexicon(words))
    return lexicon if objective > plain_objective + _CLEAR_GAIN else plain


def _flat_model(emission: Emission, batch: Batch, moves: Array, length: float) -> Model:
    """Give every state the emissions of the whole batch."""
    emission = emission._for_training(len(moves), {}, {})
    steps = batch.subsample(emission._width)
    sample = emission._sample(steps.values, steps.weights, steps.follows)
    shares = np.ones((len(steps.weights), len(moves)))
    emission = emission._start(sample, shares, np.random.default_rng(0))
    return Model(Transitions(np.eye(len(moves))[0], first_transmat(moves, length)), emission)


def _train(data: Transcribed, lexicon: Lexicon) -> tuple[Lexicon, float]:
    """Learn the emissions alone; return the models, and their log-likelihood a step."""
    objective = -np.inf
    for _ in range(_MOST_PASSES):
        total, statistics = data.expect(lexicon)
        pairs = zip(lexicon.models, statistics, strict=True)
        models = [m._replace(emission=m.emission._maximise(sums)) for m, sums in pairs]
        lexicon = lexicon._replace(models=models)
        previous, objective = objective, total / data.batch.n_steps
        if objective - previous < _TOLERANCE:
            break
    return lexicon, objective
