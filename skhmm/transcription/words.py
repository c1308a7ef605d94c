"""The shape of each word's HMM, and fitting it to the stretches where the word was said."""

import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from .._checks import ParameterError
from .._parallel import run_jobs
from .._typing import Array
from ..emissions.gaussian import Gaussian
from ..emissions.mixture import GaussianMixture
from ..models.diagnostics import Finding
from ..models.hmm import HMMEstimator
from ..sequences.batch import Batch
from ..sequences.packed import concatenated_ranges, offsets_of
from ..training.corpus import Corpus
from ..transitions.topology import make_topology
from .alignment import Segments, Transcribed
from .networks import Lexicon, fewest_steps

PAUSE = np.ones((1, 1), bool)
"""The moves of the pause: one state, which may last."""
_FEWEST_STATES, _MOST_STATES = 8, 24
_MOST_FIRST_STATES = 12
_STEPS_A_COMPONENT = 20
_LONE_FLOOR = 0.5
"""The floor under the variances of a word that was said once; it falls as 1 / n. On digits,
vowels and gestures with one to twelve examples a word, it took the errors from 42% to 38%."""


def named_shape(estimator: HMMEstimator) -> Array:
    """The moves that a user's estimator allows. Its default, "ergodic", can't be meant."""
    is_default = isinstance(estimator.topology, str) and estimator.topology == "ergodic"
    topology = "left-right" if is_default else estimator.topology
    moves = make_topology(topology, estimator.n_states, model_end=True).moves
    if np.tril(moves, -1).any() or not fewest_steps([moves])[0]:
        raise ParameterError(
            "A word runs from its first state to its last, so the estimator's topology must lead "
            "there and never move back. Use 'left-right' or 'left-right-skip'."
        )
    return moves


def _shapes(sizes: Array, topology: str) -> list[Array]:
    made = {size: make_topology(topology, size, True).moves for size in set(sizes.tolist())}
    return [made[size] for size in sizes.tolist()]


def _least_by_word(data: Transcribed, per_recording: Array, n_words: int) -> Array:
    least = np.full(n_words, np.inf)
    np.minimum.at(least, np.concatenate(data.transcripts), per_recording.repeat(data.n_words))
    return least


def first_shapes(data: Transcribed, n_words: int) -> tuple[list[Array], Array]:
    """Return shapes for a flat start, and the recordings to start from.

    The shapes are all alike. A recording that lacks room for them is left out, unless one of its
    words is said nowhere else; then its words get fewer states.
    """
    rates = np.where(data.n_words > 0, data.batch.lengths // data.n_words.clip(1), np.inf)
    usual = np.median(rates[data.n_words > 0])
    size = max(int(np.clip(usual / 2, min(usual, 4), _MOST_FIRST_STATES)), 1)
    has_room = rates > size // 2
    is_elsewhere = _least_by_word(data, np.where(has_room, 0.0, 1.0), n_words) == 0
    is_used = has_room | (data.add_up(~is_elsewhere) > 0)
    most = 2 * _least_by_word(data, np.where(is_used, rates, np.inf), n_words) - 1
    return _shapes(most.clip(1, size).astype(int), "left-right-skip"), np.flatnonzero(is_used)


def suited_shapes(data: Transcribed, segments: Segments, n_words: int) -> list[Array]:
    """Give each word a state for every two steps that it usually lasts, with skips.

    The words of a recording that is too short for that get fewer states, but at least half.
    """
    lengths = (segments.lengths[segments.models == word] for word in range(n_words))
    short, usual = np.array([np.quantile(mine, [0.05, 0.5]) for mine in lengths]).T
    sizes = np.clip(usual / 2, np.minimum(short, _FEWEST_STATES), _MOST_STATES).astype(int)
    fewest = sizes // 2 + 1
    room = data.batch.lengths / np.maximum(data.add_up(fewest), 1)
    allowed = np.floor(fewest * _least_by_word(data, room, n_words).clip(0.5, 1)).clip(1)
    return _shapes(np.minimum(sizes, 2 * allowed.astype(int) - 1), "left-right-skip")


def most_components(n_steps: float, n_columns: int, form: str) -> int:
    """How many Gaussians a state with so many steps can learn."""
    return int(n_steps / max(_STEPS_A_COMPONENT, 3 * n_columns * (form == "full")))


def first_transmat(moves: Array, length: float) -> Array:
    """Moves for a word of about this length. What the last row lacks of 1 leaves the word."""
    stay = max(1 - len(moves) / length, 0.2) * moves.diagonal()
    onward = np.triu(moves, 1) * np.where(np.eye(len(moves), k=1), 1.0, 0.1)
    totals = onward.sum(axis=1)
    stay[:-1][totals[:-1] == 0] = 1.0
    return np.diag(stay) + onward * ((1 - stay) / np.maximum(totals, 0.1))[:, np.newaxis]


class WordModels(NamedTuple):
    """Fitted HMMs, as a ``Lexicon`` lists them."""

    hmms: list[HMMEstimator]
    pause_prob: float
    findings: list[list[Finding]]

    @property
    def lexicon(self) -> Lexicon:
        return Lexicon([hmm._model() for hmm in self.hmms], self.pause_prob)


def fit_words(
    template: HMMEstimator,
    shapes: list[Array],
    data: Transcribed,
    segments: Segments,
    adapts: bool,
) -> WordModels:
    """Fit a copy of ``template``, which has its encoder, to each word's segments and the pause's.

    If it ``adapts``, its family is simplified for the words that were seldom said.
    """
    batch, is_pause = data.batch, segments.models == len(shapes)
    shapes = [*shapes, PAUSE] if is_pause.any() else shapes
    owners = segments.owners(batch)
    weights = batch.weights[owners]
    is_long = segments.lengths >= fewest_steps(shapes)[segments.models]
    jobs = []
    for model, moves in enumerate(shapes):
        mine = np.flatnonzero(is_long & (segments.models == model))
        steps = concatenated_ranges(segments.starts[mine], segments.lengths[mine])
        values, offsets = tuple(x[steps] for x in batch.values), offsets_of(segments.lengths[mine])
        numbers = np.array([batch.number(owner) for owner in owners[mine]])
        jobs.append((moves, Batch(values, offsets, weights[mine], numbers=numbers)))
    hmms, findings = zip(
        *run_jobs(partial(_fit_word, template, adapts), jobs, data.n_jobs), strict=True
    )
    n_boundaries = (batch.weights * (data.n_words + 1))[np.unique(owners)].sum()
    pause_prob = float(weights @ is_pause + 1) / (n_boundaries + 2) if is_pause.any() else 0.0
    return WordModels(list(hmms), pause_prob, list(findings))


def _fit_word(
    template: HMMEstimator, adapts: bool, job: tuple[Array, Batch]
) -> tuple[HMMEstimator, list[Finding]]:
    (moves, batch), hmm = job, copy.copy(template)
    hmm.n_states, hmm.topology, hmm.model_end = len(moves), moves, True
    hmm.startprob_init = np.eye(len(moves))[0]
    hmm.transmat_init = first_transmat(moves, batch.lengths.mean())
    if adapts and isinstance(family := hmm.emissions, Gaussian):
        n_columns, n_each = hmm._emission().n_columns_, batch.n_steps / len(moves)
        form = family.covariance_type if n_each > n_columns else "diag"
        floor = max(float(family.reg_covar), _LONE_FLOOR / batch.weights.sum())
        hmm.emissions = family._replace(covariance_type=form, reg_covar=float(floor))
        if isinstance(family, GaussianMixture):
            hmm.emissions.n_mix = max(
                min(most_components(n_each, n_columns, form), family.n_mix), 1
            )
        hmm._set_emission(hmm.emissions._continuing(hmm._emission()))
    return hmm, hmm._train(Corpus(batch), continuing=False)
