"""Outlier detection: a model of normal sequences, and a test of how it fits new ones."""

from dataclasses import replace
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import entropy
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from .._base import all_or_nothing, saveable
from .._checks import ParameterError, check_floats, check_running_options
from .._parallel import run_threads
from .._typing import Array, Data, Seed
from ..markov_chain.estimator import MarkovChain
from ..models.base import SequenceModel, drop_weightless
from ..models.choice import OptionalEstimatorMixin
from ..models.covariates import Table, transition_columns
from ..models.diagnostics import warn_of
from ..models.hmm import HMMEstimator
from ..sequences.batch import Batch
from ..sequences.missing import find_missing
from ..sequences.packed import Sequences
from .scan import TAIL_SIZE, combine, fit_tail, log_tail, scan, weighted_quantiles, window_sums
from .unsupervised import Training, UnsupervisedMixin, retrained, suitable_hmm

_FALSE_ALARMS = 0.02
_HIGHEST_OFFSET = np.log(0.04)  # a few training sequences can't show where the lowest 2% lies
_LOW_SHARE = 0.05  # of the false alarms, for stretches that are too likely; few faults are
_N_FOLDS, _PASSES = 5, 10
_MOST_SURPRISE = 1e9  # nats; it stands for an impossible step


class _Surprises(NamedTuple):
    """Minus the log-likelihood of each observed step, given the earlier ones, and of each end."""

    steps: Array
    owners: Array
    ends: Array


@saveable
class HMMOutlierDetector(OptionalEstimatorMixin, OutlierMixin, UnsupervisedMixin):
    """Learns what normal sequences are like, and flags those that have an odd stretch.

    A stretch is odd if its steps are much less likely than normal ones, or much more, as a stuck
    sensor's are. The score allows for the number of stretches in a sequence, so long and short
    ones are flagged equally often, and a brief fault is not lost in a long recording.

    Parameters
    ----------
    estimator : skhmm model, default=None
        The model of normal sequences. None takes an HMM that suits the data, with up to 12
        states. It learns where sequences end if they tend to end in particular symbols.
    contamination : "auto" or float, default="auto"
        The share of the training sequences to flag, above 0 and at most 0.5. That share is
        also left out of what counts as normal. "auto" takes them all to be normal, and flags
        about 2% of new normal ones.
    n_jobs : int, default=None
        The threads that calibrate the scores; -1 means all cores. Results don't depend on it.
    random_state : int, RandomState or Generator, default=None
        When set, seeds the model in place of its own ``random_state``.

    Attributes
    ----------
    estimator_ : model
        The fitted model.
    offset_ : float
        Sequences that score below this are outliers.

    Examples
    --------
    >>> import numpy as np
    >>> from skhmm import HMMOutlierDetector
    >>> X = np.random.default_rng(0).normal(size=(52, 200, 2))
    >>> X[51, 120] += 8
    >>> detector = HMMOutlierDetector(random_state=0).fit(X[:50])
    >>> detector.predict(X[50:])
    array([ 1, -1])
    >>> int(detector.explain(X[51:]).argmin())
    120
    """

    estimator_: SequenceModel
    offset_: float
    _channel_surprises_: Array
    """What each channel adds to a step's surprise, on average; it stands in for a missing value."""
    _first_surprise_: float
    """How much more surprising a first step is. Left in, it would count against short sequences."""
    _tails_: Array
    """For high sums and for low ones, the tail of the normal windows of each width."""
    _end_tail_: Array | None

    def __init__(
        self,
        estimator: SequenceModel | None = None,
        *,
        contamination: float | str = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learn what normal sequences are like.

        Parameters
        ----------
        X : batch of sequences
            Normal sequences, or mostly normal ones. Each row of 2-D input is a sequence.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_sequences,), default=None
            How many times each sequence counts.

        Returns
        -------
        self
            The fitted detector.
        """
        share = self.contamination
        is_auto = isinstance(share, str) and share == "auto"
        if not (is_auto or (isinstance(share, Real) and 0 < float(share) <= 0.5)):
            raise ParameterError(
                f"contamination must be 'auto', or above 0 and at most 0.5; got {share!r}."
            )
        check_running_options(self.n_jobs, 0)
        data = self._read_training(X)
        model = self.estimator or _default_model(*drop_weightless(data, sample_weight)[:2])
        training = self._fit_pooled(model, data, sample_weight)
        warn_of(training.findings)
        data, batch = training.data, training.batch
        is_normal = np.ones(len(data), dtype=bool)
        if not is_auto:  # outliers would teach the model, and the tails, that they are normal
            is_normal = _find_typical(training, float(share), self.n_jobs)
            training = training._replace(model=retrained(training.model, batch, is_normal, _PASSES))
        self.estimator_ = training.model
        held_out = self._calibrate(training, is_normal)
        if is_auto:
            lowest = weighted_quantiles(self._score(held_out), batch.weights, _FALSE_ALARMS)
            self.offset_ = float(min(_HIGHEST_OFFSET, lowest))
        else:
            scores = self._score(self._measure(data, warn=False))
            self.offset_ = float(weighted_quantiles(scores, batch.weights, float(share)))
        return self

    def _calibrate(self, training: Training, is_normal: Array) -> _Surprises:
        """Learn how high and how low the surprises of normal sequences go; return held-out ones.

        A model is less surprised by its own training data, so that sets the low tails, and data
        that it has not seen sets the high ones.
        """
        data, batch = training.data, training.batch
        weights, terms = batch.weights * is_normal, _terms(training.model, batch)
        is_missing = _find_gaps(data)
        is_missing[[outlier.step for outlier in batch.outliers]] = True
        self._channel_surprises_ = _channel_surprises(training, weights, terms[0], is_missing)
        self._first_surprise_ = 0.0
        self._first_surprise_ = _first_surprise(self._surprises(data, terms, is_missing), weights)
        fitted = self._surprises(data, terms, is_missing)
        held_out = self._surprises(data, _held_out(training, is_normal, self.n_jobs), is_missing)

        steps, owners, ends = held_out
        typical_length = weighted_quantiles(np.bincount(owners)[owners], weights[owners], 0.5)
        n_widths = int(typical_length).bit_length()
        sides = (window_sums(values, owners, n_widths) for values in (steps, -fitted.steps))
        self._tails_ = np.array(
            [
                [fit_tail(sums, weights[mine], 2**level) for level, (sums, mine) in enumerate(side)]
                for side in sides
            ]
        )
        self._end_tail_ = fit_tail(ends, weights) if ends.any() else None
        self._step_mean_ = float(np.average(fitted.steps, weights=weights[owners]))
        self._end_mean_ = float(np.average(fitted.ends, weights=weights))
        return held_out

    def _surprises(
        self, data: Sequences, terms: tuple[Array, Array], is_missing: Array
    ) -> _Surprises:
        steps, ends = terms
        seen = np.flatnonzero(~is_missing.all(axis=1))
        if is_missing.any():
            shape = (data.n_channels,)
            steps = steps + is_missing @ check_floats(
                "_channel_surprises_", self._channel_surprises_, shape
            )
        steps, owners = steps[seen], data.owners(seen)
        return _Surprises(steps - self._first_surprise_ * _is_first(owners), owners, ends)

    def _measure(self, data: Sequences, warn: bool = True) -> _Surprises:
        terms = _terms(self.estimator_, self.estimator_._encode(data, warn))
        return self._surprises(data, terms, _find_gaps(data))

    def _score(self, surprises: _Surprises) -> Array:
        steps, owners, ends = surprises
        high, low = np.asarray(self._tails_)
        too_likely = scan(low, -steps, owners, len(ends)) - np.log(_LOW_SHARE)
        tests = [np.minimum(scan(high, steps, owners, len(ends)), too_likely)]
        if self._end_tail_ is not None:
            tests.append(log_tail(self._end_tail_, ends))
        return combine(np.vstack(tests))

    def _read_new(self, X: Data) -> Sequences:
        check_is_fitted(self)
        for name in ("offset_", "_first_surprise_", "_step_mean_", "_end_mean_"):
            check_floats(name, getattr(self, name), ())
        tails = check_floats("_tails_", self._tails_)
        check_floats("_tails_", tails, (2, max(tails.size // (4 * TAIL_SIZE), 1), 2, TAIL_SIZE))
        if self._end_tail_ is not None:
            check_floats("_end_tail_", self._end_tail_, (2, TAIL_SIZE))
        return self._read(X, self.estimator_, reset=False)

    def score_samples(self, X: Data) -> Array:
        """Compute how normal each sequence is.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray of shape (n_sequences,)
            Roughly the log probability that a normal sequence of that length would have so odd
            a stretch. It is finite and at most 0, and lower is odder.
        """
        return self._score(self._measure(self._read_new(X)))

    def decision_function(self, X: Data) -> Array:
        """Compute ``score_samples(X) - offset_``.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray of shape (n_sequences,)
            Negative for outliers.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Data) -> Array:
        """Tell which sequences are outliers.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray of shape (n_sequences,)
            -1 for an outlier, and 1 for a normal sequence.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def explain(self, X: Data) -> Array:
        """Compute how much more likely each step is than a normal one, given the earlier steps.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray
            A difference of log-likelihoods for each step: ``(n, steps)`` for rectangular input,
            and otherwise a 1-D object array of them. Normal steps average 0, odd ones lie far
            below, and missing ones are 0. An unlikely end counts against the last step.
        """
        data = self._read_new(X)
        steps, _, ends = self._measure(data)
        result, is_filled = np.zeros(len(data.values)), data.lengths > 0
        result[~_find_gaps(data).all(axis=1)] = self._step_mean_ - steps
        result[data.offsets[1:][is_filled] - 1] += self._end_mean_ - ends[is_filled]
        return data.shape_like_input(result)


def _default_model(data: Sequences, weights: Array) -> HMMEstimator:
    model = suitable_hmm(data, reg_covar=0.01)
    return model.set_params(
        n_states=int(np.clip(np.sqrt(weights @ data.lengths) / 4, 2, 12)),
        model_end=model._is_symbolic and _has_endings(data, weights),
    )


def _has_endings(data: Sequences, weights: Array) -> bool:
    """Tell, by BIC, whether the last symbols differ from the others.

    Where they don't, a model with an end would spend its states on learning the usual length.
    """
    reader = MarkovChain()
    reader._fit_encoder([reader._summarise(data, weights)], continuing=False)
    codes, is_filled = np.asarray(reader._encode(data).values[0])[:, 0], data.lengths > 0
    overall = np.bincount(codes, weights.repeat(data.lengths))
    last = np.bincount(codes[data.offsets[1:][is_filled] - 1], weights[is_filled], len(overall))
    gain = last.sum() * entropy(last, overall)
    return bool(gain > np.count_nonzero(last) * np.log1p(last.sum()) / 2)


def _find_gaps(data: Sequences) -> Array:
    return find_missing(np.asarray(data.values))


def _is_first(owners: Array) -> Array:
    return np.diff(owners, prepend=-1) > 0


def _first_surprise(surprises: _Surprises, weights: Array) -> float:
    steps, owners, _ = surprises
    first = np.average(steps, weights=weights[owners] * _is_first(owners))
    return float(first - np.average(steps, weights=weights[owners]))


def _terms(model: SequenceModel, batch: Batch) -> tuple[Array, Array]:
    """Return the surprise of every step and of every end; the ends are 0 unless it models them."""
    steps = np.fmin(-model._step_log_likelihoods(batch), _MOST_SURPRISE)
    if not getattr(model, "model_end", False):
        return steps, np.zeros(len(batch))
    ends = -model._log_likelihoods(batch) - batch.sum_by_sequence(steps)
    return steps, np.fmin(ends, _MOST_SURPRISE)


def _held_out(training: Training, is_normal: Array, n_jobs: int | None) -> tuple[Array, Array]:
    """Return ``_terms`` for each sequence under a model that went on training without it.

    Only one copy of a repeated sequence is held out, as new data will repeat it too.
    """
    model, _, batch, ranks, _ = training
    folds, one_copy = ranks % _N_FOLDS, 1 / np.bincount(ranks, batch.weights).clip(1)[ranks]

    def without(fold: int) -> tuple[Array, Array]:
        rest = retrained(model, batch, is_normal * (1 - one_copy * (folds == fold)), _PASSES)
        return _terms(rest, batch.take(np.flatnonzero(folds == fold)))

    steps, ends = _terms(model, batch)
    for fold, found in enumerate(run_threads(without, range(folds.max() + 1), n_jobs)):
        masks = (folds == fold).repeat(batch.lengths), folds == fold
        for terms, mask, new in zip((steps, ends), masks, found, strict=True):
            # Without priors a fold may find a step impossible, which would stretch a tail for ever.
            terms[mask] = np.where(abs(new) < _MOST_SURPRISE / 2, new, terms[mask])
    return steps, ends


def _find_typical(training: Training, share: float, n_jobs: int | None) -> Array:
    """Mark all but that share of the sequences whose held-out surprise most exceeds the usual."""
    data, batch = training.data, training.batch
    steps, ends = _held_out(training, np.ones(len(data), dtype=bool), n_jobs)
    # Steps with gaps have other surprises, so they have no say.
    is_whole = np.where(_find_gaps(data).any(axis=1), 0.0, 1.0)
    lengths = batch.sum_by_sequence(is_whole).clip(1)
    means = (batch.sum_by_sequence(steps * is_whole) + ends) / lengths
    excess = (means - weighted_quantiles(means, batch.weights * lengths, 0.5)) * np.sqrt(lengths)
    return -excess >= weighted_quantiles(-excess, batch.weights, share)


def _needed_channels(model: SequenceModel, data: Sequences) -> list[int]:
    """The covariates of the transitions, which may not be missing."""
    if not isinstance(model, HMMEstimator):
        return []
    return [Table.of(model, data).places[column] for column in transition_columns(model)]


def _channel_surprises(
    training: Training, weights: Array, surprises: Array, is_missing: Array
) -> Array:
    """Hide one channel at each step, in turn, and see how far the surprise falls."""
    model, data, _, ranks, _ = training
    if data.n_channels == 1:
        return np.zeros(1)
    steps = np.arange(len(surprises))
    owners = data.owners(steps)
    channels = (steps - data.offsets[owners] + ranks[owners]) % data.n_channels
    values = np.array(data.values, dtype=float if data.values.dtype.kind in "biuf" else object)
    is_hidden = ~np.isin(channels, _needed_channels(model, data))
    values[steps[is_hidden], channels[is_hidden]] = np.nan
    falls = surprises - _terms(model, model._encode(replace(data, values=values), warn=False))[0]
    weights = weights[owners] * ~is_missing[steps, channels] * is_hidden
    totals, counts = (np.bincount(channels, w, data.n_channels) for w in (weights * falls, weights))
    return totals / counts.clip(1e-300)
