"""Choosing a tagger's states, its decoding and its use of unlabelled steps, on held-out labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._typing import Array
from ..emissions.categorical import Categorical
from ..models.hmm import MOST_STATES, HMMEstimator
from ..sequences.alphabet import FIRST_SYMBOL
from ..sequences.batch import UNLABELLED, Batch
from .backoff import find_clues, guess_tags, learn_backoff
from .counting import count_symbols
from .fitting import encode, fit_model, with_states
from .labels import MOST_LETTERS, Labelled
from .lattice import Lattice
from .words import count_word_states

FEWEST_TO_CHOOSE = 500  # labelled steps; fewer keep the simplest model
_FEWEST_LABELS = 25  # with fewer labels, or errors, no difference could be significant
_N_FOLDS, _N_BLOCKS = 5, 50
_SIGNIFICANT = 2.0  # standard deviations
# The share of the errors that a larger model, or decoding by posteriors, must remove. In
# cross-validation, posteriors removed about 1% on English, and 15% on protein structure.
_CLEAR_SHARE = 0.04

_WORD_STATES, _HIDDEN_STATES = (0, 64, 256, 1024), (1, 2, 4, 8)
# These bound the time and the memory that a search takes, however large the data is.
_MOST_HELD_OUT, _MOST_TRAINING = 10_000, 20_000  # steps; the second limits only iterated fits
_MOST_EMISSIONS = 2**24  # states times words: 128 MB
_MOST_HIDDEN_STATES = 100
_TRIAL_WIDTH = 8  # the likeliest labels of each word that a trial considers
_TRIAL_PASSES = 3  # on streams of vowels and digits, they chose as converged fits did
_SOME_GAIN = 0.99  # of the errors with half as many states
HIDDEN_TOL = 1e-3
"""The ``tol`` of EM on hidden states, which then takes 5 to 25 passes on real data."""


class Choice(NamedTuple):
    n_each: int = 1
    n_words: int = 0
    """How many pairs of a word and a label have states of their own."""
    method: str = "viterbi"


class Trial(NamedTuple):
    choice: Choice
    errors: Array
    """The weight of each held-out step that was tagged wrong, and 0 for the others."""


def unlabelled_steps_harm(template: HMMEstimator, labelled: Labelled, backoff: float) -> bool:
    """Tell whether EM tags held-out labels significantly worse than the labels alone do.

    Where the model is far from the truth, as it is for text, the likelihood of unlabelled
    steps pulls the states away from what the labels mean.
    """
    known, labels = np.flatnonzero(labelled.is_known), labelled.labels
    if len(known) < _FEWEST_LABELS or len(known) == len(labels):
        return False
    hidden = np.random.default_rng(0).permutation(known)[::_N_FOLDS]
    trial = replace(labelled, labels=labels.copy())
    trial.labels[hidden] = UNLABELLED
    is_right = []
    for with_unlabelled in (True, False):
        model, _ = fit_model(template, trial, with_unlabelled)
        path = model.decode(labelled.data, "viterbi", backoff, warn=False)[1]
        is_right.append(path[hidden] == labels[hidden])
    won, lost = (is_right[0] > is_right[1]).sum(), (is_right[0] < is_right[1]).sum()
    return bool(lost - won > _SIGNIFICANT * np.sqrt(won + lost))


def is_clearly_better(errors: Array, rival: Array) -> bool:
    """Compare two taggers' weighted errors at each step.

    Chance is judged by blocks of steps, as errors come in runs, and without the weights, as a
    heavy sequence is no more evidence than a light one.
    """
    blocks = np.arange(len(errors)) * _N_BLOCKS // len(errors)
    gains = np.bincount(blocks, np.sign(rival - errors))
    noise = max(np.sqrt(np.sum((gains - gains.mean()) ** 2)), _SIGNIFICANT)
    is_large = errors.sum() < (1 - _CLEAR_SHARE) * rival.sum()
    return bool(is_large and gains.sum() > _SIGNIFICANT * noise)


def choose_states(
    hmm: HMMEstimator,
    labelled: Labelled,
    n_each: int | None,
    method: str,
    backoff: float,
    ignores_unlabelled: bool,
) -> Choice:
    """Pick the simplest tagger that no larger one clearly beats, within what the user has set."""
    n_known = np.count_nonzero(labelled.is_known)
    # Trials see labelled steps alone, so they can't speak for a fit that rests on the others.
    rests_on_unlabelled = 2 * n_known < len(labelled.labels) and not ignores_unlabelled
    if n_known < FEWEST_TO_CHOOSE or rests_on_unlabelled or (n_each and method != "auto"):
        return Choice(n_each or 1)
    if n_known < len(labelled.labels):
        labelled = labelled.where(labelled.is_known)
    methods = ["viterbi", "posterior"] if method == "auto" else [method]
    trials: list[Trial] = []
    sizes: Sequence[int] = [n_each] if n_each else _HIDDEN_STATES
    if hmm._is_symbolic and n_each in (None, 1):
        encoder, batch = encode(hmm, labelled)
        coded = replace(labelled, data=labelled.data.with_values(batch.values[0]))
        family, n_own = encoder.emissions_, (0,) if n_each else _WORD_STATES
        trials = _try_word_states(family, coded, n_own, methods, backoff)
        if n_each or len(family.symbols_) > MOST_LETTERS:
            sizes = ()
    trials += _try_hidden_states(hmm, labelled, sizes, methods, backoff)
    if not trials:
        return Choice(n_each or 1)
    best, fewest = trials[0]
    for choice, errors in trials[1:]:
        if is_clearly_better(errors, fewest):
            best, fewest = choice, errors
    return best


def _best_decoding(choice: Choice, by_fold: dict[str, list[Array]]) -> Trial:
    errors = {method: np.concatenate(parts) for method, parts in by_fold.items()}
    first, *others = errors
    method = next((m for m in others if is_clearly_better(errors[m], errors[first])), first)
    return Trial(choice._replace(method=method), errors[method])


def folds(n_steps: int, most_training: float = _MOST_TRAINING) -> Iterator[tuple[Array, Array]]:
    """Mark steps to train on and to test: one stretch in five, in turn, until there are enough."""
    # Many short stretches let a sample of a large corpus come from all its parts.
    n_stretches = max(5 * _N_FOLDS, n_steps // 500)
    rounds, parts = np.divmod(np.arange(n_steps) * n_stretches // n_steps, _N_FOLDS)
    n_held_out = n_steps // _N_FOLDS
    is_tested = rounds % -(-n_held_out // _MOST_HELD_OUT) == 0
    is_trained = rounds % max(int((n_steps - n_held_out) / most_training), 1) == 0
    for part in range(min(-(-_MOST_HELD_OUT // n_held_out), _N_FOLDS)):
        yield is_trained & (parts != part), is_tested & (parts == part)


def _splits(labelled: Labelled, most_training: float) -> list[tuple[Labelled, Labelled]]:
    masks = folds(len(labelled.labels), most_training)
    return [(labelled.where(trained), labelled.where(tested)) for trained, tested in masks]


def _try_hidden_states(
    hmm: HMMEstimator, labelled: Labelled, sizes: Sequence[int], methods: list[str], backoff: float
) -> list[Trial]:
    splits = _splits(labelled, _MOST_TRAINING) if sizes else []
    trials: list[Trial] = []
    for n_each in sizes:
        n_states = n_each * labelled.n_labels
        if n_states > _MOST_HIDDEN_STATES:
            break
        template = with_states(hmm, n_states).set_params(tol=HIDDEN_TOL, max_iter=_TRIAL_PASSES)
        errors: dict[str, list[Array]] = {method: [] for method in methods}
        for train, test in splits:
            try:
                model, _ = fit_model(template, train)
                decoded = [model.decode(test.data, method, backoff, False)[1] for method in methods]
            except ValueError:  # a column is so sparse that this part of the data lacks it
                return trials
            for method, found in zip(methods, decoded, strict=True):
                found = found if method == "viterbi" else found.argmax(axis=1)
                errors[method].append(test.step_weights * (found != test.labels))
        trials.append(_best_decoding(Choice(n_each), errors))
        # EM is slow, so more states are tried only while they help and there is room to.
        sums = [np.inf, *(trial.errors.sum() for trial in trials)]
        if sums[-1] > _SOME_GAIN * sums[-2] or np.count_nonzero(trials[-1].errors) < _FEWEST_LABELS:
            break
    return trials


def _try_word_states(
    family: Categorical, labelled: Labelled, sizes: Sequence[int], methods: list[str], weight: float
) -> list[Trial]:
    """``labelled`` holds codes. The HMMs are never built, as their emission tables are large."""
    words, n_labels = family.symbols_, labelled.n_labels
    most = max(min(_MOST_EMISSIONS // len(words), MOST_STATES) - n_labels, 0)
    errors: dict[int, dict[str, list[Array]]] = {
        min(size, most): {method: [] for method in methods} for size in sizes
    }
    is_allowed, clues = np.ones((n_labels + 1, n_labels + 1), bool), find_clues(words.tolist())
    for train, test in _splits(labelled, np.inf):
        codes = np.asarray(train.data.values)
        steps = Batch((codes,), train.data.offsets, train.weights, train.labels)
        counts = count_symbols(steps, len(words), n_labels)[FIRST_SYMBOL:]
        # Only the held-out words are scored, so they are numbered afresh.
        tested = np.asarray(test.data.values)[:, 0]
        known = np.unique(tested[tested >= FIRST_SYMBOL]) - FIRST_SYMBOL
        rows = np.full(FIRST_SYMBOL + len(words) + 1, -1, np.int32)
        rows[FIRST_SYMBOL + known] = np.arange(len(known))
        tested = np.where(tested >= FIRST_SYMBOL, FIRST_SYMBOL + rows[tested], tested)
        guesses = guess_tags(learn_backoff(clues, counts), clues[known], known)
        seen = counts[known] + weight * guesses + family.emission_prior
        for size in errors:
            states = count_word_states(codes[:, 0], train, counts, size)
            lattice = Lattice.of(
                states.probabilities(is_allowed), states.labels, states.counts,
                rows[FIRST_SYMBOL + states.words], seen / states.counts[:n_labels],
                tested, test.data.offsets,
            ).narrowed(seen, _TRIAL_WIDTH)  # fmt: skip
            for method in methods:
                found = lattice.decode(method)[1]
                if method == "posterior":
                    found = lattice.labels[tested, found.argmax(axis=1)]
                errors[size][method].append(test.step_weights * (found != test.labels))
    return [_best_decoding(Choice(1, size), by_fold) for size, by_fold in errors.items()]
