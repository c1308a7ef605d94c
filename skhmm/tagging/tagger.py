"""Tagging each step of a sequence with the user's own labels."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .._base import all_or_nothing, forget_fit, saveable
from .._checks import (
    ParameterError,
    check_flag,
    check_floats,
    check_non_negative,
    check_option,
    check_running_options,
    check_weights,
    make_generator,
    warn_user,
)
from .._typing import Array, Data, Seed
from ..emissions.arithmetic import log_of
from ..inference import queries
from ..inference.queries import check_possible
from ..inference.runner import Runner
from ..models.base import SequenceModel, check_model, drop_weightless
from ..models.choice import OptionalEstimatorMixin, default_model
from ..models.diagnostics import warn_of
from ..models.hmm import MOST_STATES, HMMEstimator
from ..models.labels import log_odds, warn_if_marks_unlabelled
from ..models.presets import MultinomialHMMEstimator
from ..sequences.alphabet import find_symbols, sorted_symbols, symbol_array
from ..sequences.batch import UNLABELLED
from ..sequences.features import read_input
from ..sequences.packed import Sequences, concatenated_ranges
from ..sequences.reading import Reading, is_sequence, is_two_dimensional, read_sequences
from .boundaries import allow_for_arbitrary_cuts
from .fitting import Labelled, TaggingModel
from .labels import encode_labels, is_one_series, read_labels, seen_transitions
from .scores import classifier_posteriors, hybrid_runner, implied_priors, observed_steps, take_steps

_WORD_PRIOR = 1e-4  # the back-off smooths words; a flat prior over a vocabulary would drown it


@saveable
class HMMTagger(OptionalEstimatorMixin, BaseEstimator):
    """Labels each step of a sequence, by an HMM with one state a label.

    The start, transition, end and emission probabilities are smoothed counts. Where some labels
    are None, EM fills them in with the others clamped. That can do harm, as it does on text,
    so it is first tried on held-out labels; if it tags them significantly worse, the unlabelled
    steps count as missing.

    Parameters
    ----------
    estimator : skhmm HMM or scikit-learn classifier, default=None
        The emission model. An HMM's ``n_states`` is set to the number of labels, and its priors
        do the smoothing. A classifier with ``predict_proba`` makes a hybrid model, whose
        emission scores are its posteriors divided by ``class_prior_``. None picks Gaussian for
        measurements and Multinomial for symbols and their integer codes, with
        ``model_end=True`` unless X is one series.
    method : {"viterbi", "posterior"}, default="viterbi"
        Whether to predict the best whole path, or the best label at each step.
    backoff : float, default=1.0
        For symbols: how many counts each word gets on top of its own, shared among the tags by
        its shape, its ending and its other cases. 0 tags with the HMM alone.
    forbid_unseen_transitions : bool, default=False
        Whether to allow only the starts, moves and ends that the labels show, so that the
        Viterbi output of a scheme such as B/M/E/S is always well formed.
    n_jobs : int, default=None
        When set, the HMM's number of threads.
    random_state : int, RandomState or Generator, default=None
        When set, seeds the estimator in place of its own ``random_state``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. State k of the HMM is ``classes_[k]``.
    estimator_ : HMM or classifier
        The fitted estimator. An HMM can sample and forecast.
    hmm_ : HMM
        The same as ``estimator_``, but in a hybrid model the HMM that holds the transitions.
    class_prior_ : ndarray of shape (n_classes,)
        The labels' frequencies; in a hybrid model, the priors that the classifier's posteriors
        imply, which differ if it was trained with class weights or given priors.
    ignores_unlabelled_ : bool
        Whether the unlabelled steps were found to do harm, and so were left out.

    Examples
    --------
    >>> from skhmm import HMMTagger
    >>> X = [["the", "dog", "barks"], ["a", "cat", "sleeps"], ["dogs", "bark"]]
    >>> y = [["DET", "NOUN", "VERB"], ["DET", "NOUN", "VERB"], ["NOUN", "VERB"]]
    >>> HMMTagger().fit(X, y).predict([["the", "bird", "sings"]])[0].tolist()
    ['DET', 'NOUN', 'VERB']
    """

    hmm_: HMMEstimator
    _is_series = False  # until it is fitted on one

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "viterbi",
        backoff: float = 1.0,
        forbid_unseen_transitions: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.backoff = backoff
        self.forbid_unseen_transitions = forbid_unseen_transitions
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        if self._is_series:
            # Scorers ask this of the fitted tagger. Splitters ask it of the unfitted one, and
            # would stratify a classifier's rows, which cuts a series up and fails on a batch.
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    def _check_params(self) -> None:
        check_option("method", self.method, ("viterbi", "posterior"))
        check_non_negative("backoff", self.backoff)
        check_flag("forbid_unseen_transitions", self.forbid_unseen_transitions)
        check_running_options(self.n_jobs, 0)
        estimator = self.estimator
        is_known = hasattr(estimator, "predict_proba") and isinstance(estimator, BaseEstimator)
        if not (
            estimator is None
            or isinstance(estimator, HMMEstimator)
            or (is_known and is_classifier(estimator))
        ):
            raise ParameterError(
                "estimator must be an skhmm HMM, or a classifier with predict_proba; got "
                f"{estimator!r:.60}. To transform an HMM's steps, put PerStep before the tagger."
            )

    def _choose_reading(self, X: Data, y: Data) -> Reading:
        if is_one_series(X, y):
            return "steps"
        if isinstance(X, list | tuple):  # one sequence with steps shows the channels
            X = next(([x] for x in X if is_sequence(x) and len(x) > 1), X)
        data = read_sequences(X, "sequences", self._takes_symbols())
        if is_two_dimensional(X) and data.form == "list":
            return "sequences"  # a column whose cells are whole sequences
        return "steps" if data.n_channels > 1 else "symbols"

    def _takes_symbols(self) -> bool:
        return isinstance(self.estimator, SequenceModel) and self.estimator._is_symbolic

    def _read(self, X: Data, estimator: object, reset: bool) -> Sequences:
        hmm = estimator if isinstance(estimator, HMMEstimator) else None
        return read_input(
            self,
            X,
            self._rows,
            reset=reset,
            tuples_are_symbols=hmm is not None and hmm._is_symbolic,
            columns=hmm._columns() if hmm else None,
            check=True,
        )

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Learn from sequences whose states are known, wholly or in part.

        Parameters
        ----------
        X : batch of sequences, or one series as a table
            The training data.
        y : a sequence of labels for each sequence, or array-like of shape (steps,)
            One label a step. None marks an unlabelled step, or a whole unlabelled sequence.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each sequence counts. If most weights are below 1, the HMM takes
            them as relative to their median.

        Returns
        -------
        self
            The fitted tagger.
        """
        self._check_params()
        forget_fit(self)
        if isinstance(self.estimator, HMMEstimator):
            warn_of(self.estimator._discarded())
        self._rows = self._choose_reading(X, y)
        data = self._read(X, self.estimator, reset=True)
        labels = read_labels(y, data)
        kept, weights, numbers = drop_weightless(data, sample_weight)
        self.classes_ = sorted_symbols(_find_labels(labels.take(numbers)))
        steps = concatenated_ranges(data.offsets[numbers], kept.lengths)
        states = encode_labels(labels, self.classes_)[steps]
        step_weights = np.repeat(weights, kept.lengths) * (states != UNLABELLED)
        counts = np.bincount(states.clip(0), step_weights, len(self.classes_))
        self.class_prior_ = frequencies = counts / counts.sum()
        self._is_series = data.form == "series"
        warn_if_marks_unlabelled(self.classes_, kept, states, "use None in its place")
        # Smoothing is in counts, and would swamp weights that were scaled to sum to 1.
        unit = 1.0 if sample_weight is None else min(float(np.median(weights)), 1.0)
        weights = weights / unit

        if self.estimator is None or isinstance(self.estimator, HMMEstimator):
            labelled = Labelled(kept, states, weights, numbers)
            hmm = self._seeded(self.estimator or _default_hmm(kept, states))
            template = self._set_up(hmm, labelled)
            self.ignores_unlabelled_ = labelled.unlabelled_steps_harm(template, self.backoff)
            (self.hmm_, self.backoff_), findings = labelled.fit(
                template, not self.ignores_unlabelled_
            )
            self.estimator_ = self.hmm_
        else:
            self.estimator_ = self._seeded(self.estimator)
            all_weights, all_states = np.zeros(len(data.values)), np.zeros(len(data.values), int)
            all_weights[steps], all_states[steps] = step_weights, states
            self._fit_classifier(X, data, all_states, all_weights, sample_weight is not None)
            posteriors = classifier_posteriors(self.estimator_, self.classes_, X, data)[steps]
            self.class_prior_ = implied_priors(posteriors, states, step_weights / unit)
            # The classifier's guesses stand in for the observations while the chain is learned.
            guesses = np.where(np.isnan(posteriors[:, 0]), np.nan, posteriors.argmax(axis=1))
            labelled = Labelled(kept.with_values(guesses[:, np.newaxis]), states, weights, numbers)
            template = MultinomialHMMEstimator(model_end=kept.form != "series")
            self.hmm_, _, findings = labelled.fit_hmm(self._set_up(template, labelled))
            self.ignores_unlabelled_, self.backoff_ = False, None
        if self._is_series:
            self._adapt_to_series(X, frequencies)
        elif not (isinstance(self.estimator, HMMEstimator) or self.forbid_unseen_transitions):
            allow_for_arbitrary_cuts(self.hmm_, labelled, frequencies)
        warn_of(findings)
        return self

    def _adapt_to_series(self, X: Data, frequencies: Array) -> None:
        hmm = self.hmm_
        if hmm.transition_prior and "startprob" not in hmm.fixed:
            # One start says nothing of where the next series will begin.
            possible = frequencies * (hmm.startprob_ > 0)
            hmm.startprob_ = possible / possible.sum()
        if is_two_dimensional(X) and self._has_symbol_hmm():
            self._rows = "symbols"  # which reads a column alike, and takes lists of symbols too

    def _has_symbol_hmm(self) -> bool:
        return self.hmm_ is self.estimator_ and self.hmm_._is_symbolic

    def _seeded(self, estimator: Any) -> Any:
        estimator = clone(estimator)
        if self.random_state is not None:
            seed = int(make_generator(self.random_state).integers(2**31))
            names = [name for name in estimator.get_params() if name.endswith("random_state")]
            estimator.set_params(**dict.fromkeys(names, seed))
        return estimator

    def _fit_classifier(
        self, X: Data, data: Sequences, states: Array, weights: Array, is_weighted: bool
    ) -> None:
        is_used = (weights > 0) & observed_steps(data)
        options = {}
        if is_weighted:
            is_routed = get_config()["enable_metadata_routing"]
            if not (is_routed or has_fit_parameter(self.estimator_, "sample_weight")):
                raise ValueError(
                    f"{type(self.estimator_).__name__} doesn't take sample_weight. For a Pipeline "
                    "or a search, call sklearn.set_config(enable_metadata_routing=True), and "
                    "set_fit_request(sample_weight=True) on the estimators inside it."
                )
            options["sample_weight"] = weights[is_used]
        self.estimator_.fit(take_steps(X, data, is_used), self.classes_[states[is_used]], **options)

    def _set_up(self, hmm: HMMEstimator, labelled: Labelled) -> HMMEstimator:
        """Give an unfitted HMM the parameters that follow from the labels and the tagger's own."""
        data, states, n_states = labelled.data, labelled.states, len(self.classes_)
        hmm.n_states = n_states
        if self.n_jobs is not None:
            hmm.n_jobs = self.n_jobs
        if self.forbid_unseen_transitions:
            if hmm.startprob_init is not None or hmm.transmat_init is not None:
                raise ParameterError(
                    "forbid_unseen_transitions=True sets the estimator's startprob_init and "
                    "transmat_init, so both must be None."
                )
            hmm.set_params(**seen_transitions(states, data, n_states))
        hmm._check_params()
        if data.form == "series":
            hmm._check_series(is_fitting=True)
        return hmm

    def _runner(self, X: Data) -> tuple[Runner, Sequences]:
        check_is_fitted(self)
        self._check_params()
        hmm, n_states = self.hmm_, np.size(self.classes_)
        check_model("hmm_", hmm)
        data = self._read(X, self.estimator_, reset=False)
        if np.shape(self.classes_) != np.shape(hmm.startprob_):
            raise ValueError("classes_ must have one label for each state of hmm_.")
        if hmm is self.estimator_:
            return TaggingModel(hmm, self.backoff_).runner(data, self.backoff), data
        posteriors = classifier_posteriors(self.estimator_, symbol_array(self.classes_), X, data)
        priors = check_floats("class_prior_", self.class_prior_, (n_states,))
        return hybrid_runner(hmm, posteriors, priors, data.offsets), data

    def _ask(self, query: Callable[[Runner], list[Array]], X: Data) -> tuple[Array, Sequences]:
        runner, data = self._runner(X)
        runner = runner.without_end() if data.form == "series" else runner
        if self.forbid_unseen_transitions:
            fix = (
                "No tagging of it uses only seen transitions: set forbid_unseen_transitions=False."
            )
            return check_possible(query(runner), fix)[1], data
        return check_possible(query(runner))[1], data

    def _predict_states(self, X: Data) -> tuple[Array, Sequences]:
        if self.method == "viterbi":
            return self._ask(queries.best_paths, X)
        posteriors, data = self._ask(queries.smoothed, X)
        return posteriors.argmax(axis=1), data

    def predict(self, X: Data) -> Array:
        """Label each step.

        Parameters
        ----------
        X : batch of sequences, or one series as a table
            The data.

        Returns
        -------
        ndarray
            Labels: ``(steps,)`` for one series, ``(n, steps)`` for a rectangular array, and
            otherwise a 1-D object array with an array of labels for each sequence.
        """
        states, data = self._predict_states(X)
        return data.shape_like_input(np.asarray(self.classes_)[states])

    def predict_proba(self, X: Data) -> Array:
        """Compute the probability of each label at each step, given the whole sequence.

        Parameters
        ----------
        X : batch of sequences, or one series as a table
            The data.

        Returns
        -------
        ndarray
            Shaped as ``predict`` returns, with a last axis in the order of ``classes_``.
        """
        posteriors, data = self._ask(queries.smoothed, X)
        return data.shape_like_input(posteriors)

    def decision_function(self, X: Data) -> Array:
        """Compute the log odds of each label at each step, given the whole sequence.

        Parameters
        ----------
        X : batch of sequences, or one series as a table
            The data.

        Returns
        -------
        ndarray
            Each label against the rest, shaped as ``predict_proba`` returns. For two labels,
            ``classes_[1]`` against ``classes_[0]``, shaped as ``predict`` returns. Infinite log
            odds are given as 1e6, with their sign.
        """
        posteriors, data = self._ask(queries.smoothed, X)
        return data.shape_like_input(log_odds(log_of(posteriors)))

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Compute the share of labelled steps that are tagged right.

        Parameters
        ----------
        X : batch of sequences, or one series as a table
            The data.
        y : as in ``fit``
            The true labels. Steps marked None are left out.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each sequence, or each step of one series, counts.

        Returns
        -------
        float
            The accuracy a step.
        """
        predicted, data = self._predict_states(X)
        states = encode_labels(read_labels(y, data), symbol_array(self.classes_))
        weights = check_weights(sample_weight, data.n_samples)
        if data.form != "series":
            weights = np.repeat(weights, data.lengths)
        weights = weights * (states != UNLABELLED)
        if not weights.any():
            raise ValueError("y has no label to score against.")
        if states.max() < 0:
            message = (
                f"No label in y is among classes_, {np.asarray(self.classes_)[:5].tolist()}..."
            )
            warn_user(message + " Check their type.")
        return float(np.average(predicted == states, weights=weights))


def _find_labels(labels: Sequences) -> set:
    values = np.asarray(labels.values)
    if values.dtype.kind == "f" and (np.floor(values) < values).any():
        raise ValueError("Unknown label type: y is continuous. Give one discrete label a step.")
    found = find_symbols(labels)
    if not 0 < len(found) <= MOST_STATES:
        raise ValueError(
            f"y must have from 1 to {MOST_STATES:,} distinct labels; got {len(found):,}. To learn "
            "with no labels, use the HMM estimator itself."
        )
    return found


def _default_hmm(data: Sequences, states: Array) -> HMMEstimator:
    hmm = default_model(data, states).set_params(model_end=data.form != "series")
    return hmm.set_params(emission_prior=_WORD_PRIOR) if hmm._is_symbolic else hmm
