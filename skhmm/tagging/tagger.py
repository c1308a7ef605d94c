"""Tagging each step of a sequence with the user's own labels, by an HMM."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .._base import all_or_nothing, forget_fit, saveable
from .._checks import (
    ParameterError,
    check_flag,
    check_floats,
    check_integer,
    check_non_negative,
    check_option,
    check_running_options,
    make_generator,
)
from .._typing import Array, Data, Seed
from ..models.base import check_model
from ..models.choice import OptionalEstimatorMixin, default_model
from ..models.diagnostics import Finding, warn_of
from ..models.hmm import MOST_STATES, HMMEstimator
from ..models.presets import MultinomialHMMEstimator
from ..sequences.alphabet import find_places, symbol_array
from ..sequences.features import read_input
from ..sequences.packed import Sequences, concatenated_ranges
from ..sequences.reading import is_two_dimensional
from .base import METHODS, Tagger
from .boundaries import allow_for_arbitrary_cuts, start_anywhere
from .dicts import holds_dicts
from .fitting import fit_hmm, fit_model, with_states
from .hybrid import classifier_posteriors, hybrid_runner, implied_priors, observed_steps, take_steps
from .labels import Labelled, seen_transitions
from .model import TaggingModel, decode
from .search import HIDDEN_TOL, Choice, choose_states, unlabelled_steps_harm
from .words import add_word_states

_WORD_PRIOR = 1e-4  # the back-off smooths words; a flat prior over a vocabulary would drown it


@saveable
class HMMTagger(OptionalEstimatorMixin, Tagger):
    """Labels each step of a sequence, by an HMM in which each state stands for a label.

    The start, transition, end and emission probabilities are smoothed counts. Where some labels
    are None, EM fills them in with the others clamped. That can do harm, as it does on text,
    so it is first tried on held-out labels; if it tags them significantly worse, the unlabelled
    steps count as missing.

    Parameters
    ----------
    estimator : skhmm HMM or scikit-learn classifier, default=None
        The emission model. An HMM's ``n_states`` is set to suit the labels, and its priors
        do the smoothing. A classifier with ``predict_proba`` makes a hybrid model, whose
        emission scores are its posteriors divided by ``class_prior_``. None picks Gaussian for
        measurements and Multinomial for symbols and their integer codes, with
        ``model_end=True`` unless X is one series.
    states_per_label : int or "auto", default="auto"
        How many states each label has; EM learns what sets them apart. "auto" is 1 if
        ``estimator`` is given. Otherwise held-out training data chooses the number, and for
        symbols, how many of the commonest get states of their own.
    method : {"auto", "viterbi", "posterior"}, default="auto"
        Whether to predict the best whole path, or the best label at each step. "auto" is
        "viterbi" with a given ``estimator`` or ``forbid_unseen_transitions``. Otherwise it is
        "posterior" if that tags held-out training data clearly better.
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
        The labels, sorted.
    state_labels_ : ndarray of shape (n_states,)
        The label of each state of the HMM. With one state a label, this is ``classes_``.
    state_symbols_ : ndarray of shape (n_states,)
        The one symbol that each state emits, or None for a state that emits any.
    method_ : str
        The decoding that ``method="auto"`` stands for.
    estimator_ : HMM or classifier
        The fitted estimator. An HMM can sample and forecast.
    hmm_ : HMM
        The same as ``estimator_``, but in a hybrid model the HMM that holds the transitions.
    class_prior_ : ndarray of shape (n_classes,)
        The labels' frequencies; in a hybrid model, the priors that the classifier's posteriors
        imply, which differ if it was trained with class weights or given priors.
    ignores_unlabelled_ : bool
        Whether the unlabelled steps were left out, as the tagger does better without them.

    See Also
    --------
    DiscriminativeHMMTagger : A CRF, which takes features of your own and is slower to train.

    Examples
    --------
    >>> from skhmm import HMMTagger
    >>> X = [["the", "dog", "barks"], ["a", "cat", "sleeps"], ["dogs", "bark"]]
    >>> y = [["DET", "NOUN", "VERB"], ["DET", "NOUN", "VERB"], ["NOUN", "VERB"]]
    >>> HMMTagger().fit(X, y).predict([["the", "bird", "sings"]])[0].tolist()
    ['DET', 'NOUN', 'VERB']
    """

    hmm_: HMMEstimator

    def __init__(
        self,
        estimator: Any = None,
        *,
        states_per_label: int | str = "auto",
        method: str = "auto",
        backoff: float = 1.0,
        forbid_unseen_transitions: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.states_per_label = states_per_label
        self.method = method
        self.backoff = backoff
        self.forbid_unseen_transitions = forbid_unseen_transitions
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_params(self) -> None:
        if not (isinstance(self.states_per_label, str) and self.states_per_label == "auto"):
            name = "states_per_label, unless it is 'auto',"
            check_integer(name, self.states_per_label, high=MOST_STATES)
        check_option("method", self.method, METHODS)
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

    def _read(self, X: Data, estimator: object, reset: bool) -> Sequences:
        hmm = estimator if isinstance(estimator, HMMEstimator) else None
        return read_input(
            self,
            X,
            self._rows,
            reset=reset,
            tuples_are_symbols=hmm is not None and hmm._is_symbolic,
            columns=hmm._columns() if hmm else None,
            covariates=hmm._covariates() if hmm else (),
            check=True,
        )

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Learn from sequences whose labels are known, wholly or in part.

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
        named = self.estimator if isinstance(self.estimator, HMMEstimator) else None
        warn_of(named._discarded() if named else [])
        self._rows = self._choose_reading(X, y, named is not None and named._is_symbolic)
        data = self._read(X, self.estimator, reset=True)
        labelled = self._learn_labels(data, y, sample_weight)
        n_each = None if isinstance(self.states_per_label, str) else self.states_per_label
        if (n_each or 1) * labelled.n_labels > MOST_STATES:
            raise ParameterError(
                f"states_per_label={n_each} gives {labelled.n_labels:,} labels more than "
                f"{MOST_STATES:,} states in all. Lower it."
            )
        self.class_prior_ = frequencies = labelled.frequencies()
        if named or self.estimator is None:
            model, findings = self._fit_hmm(labelled.with_relative_weights(), n_each)
        else:
            is_weighted = sample_weight is not None
            model, findings = self._fit_hybrid(X, data, labelled, n_each or 1, is_weighted)
        self.hmm_, self.backoff_, self.state_symbols_ = model.hmm, model.backoff, model.symbols
        self.method_ = self.method_ if self.method == "auto" else self.method
        self.state_labels_ = self.classes_[model.labels]
        if self._is_series:
            start_anywhere(model, frequencies)
            if is_two_dimensional(X) and self._has_symbol_hmm():
                self._rows = "symbols"  # which reads a column alike, and takes lists of symbols too
        elif not (named or self.forbid_unseen_transitions):
            allow_for_arbitrary_cuts(model, labelled.with_relative_weights(), frequencies)
        warn_of(findings)
        return self

    def _fit_hmm(
        self, labelled: Labelled, n_each: int | None
    ) -> tuple[TaggingModel, list[Finding]]:
        hmm = self._seeded(self.estimator or _default_hmm(labelled))
        template = self._set_up(hmm, labelled, n_each or 1)
        ignores_unlabelled = unlabelled_steps_harm(template, labelled, self.backoff)
        choice = Choice(n_each or 1)
        if self.estimator is None:
            method = "viterbi" if self.forbid_unseen_transitions else "auto"
            method = method if self.method == "auto" else self.method
            choice = choose_states(hmm, labelled, n_each, method, self.backoff, ignores_unlabelled)
            template = self._set_up(hmm, labelled, choice.n_each)
            template.tol = HIDDEN_TOL if choice.n_each > 1 else template.tol
        ignores_unlabelled |= choice.n_words > 0 and not labelled.is_known.all()
        model, findings = fit_model(template, labelled, not ignores_unlabelled)
        if choice.n_words:
            model = add_word_states(model, labelled, choice.n_words)
        self.estimator_, self.method_ = model.hmm, choice.method
        self.ignores_unlabelled_ = ignores_unlabelled
        return model, findings

    def _fit_hybrid(
        self, X: Data, data: Sequences, labelled: Labelled, n_each: int, is_weighted: bool
    ) -> tuple[TaggingModel, list[Finding]]:
        self.estimator_ = self._seeded(self.estimator)
        steps = concatenated_ranges(data.offsets[labelled.numbers], labelled.data.lengths)
        weights, labels = np.zeros(len(data.values)), np.zeros(len(data.values), int)
        weights[steps], labels[steps] = labelled.step_weights, labelled.labels
        self._fit_classifier(X, data, labels, weights, is_weighted)
        posteriors = classifier_posteriors(self.estimator_, self.classes_, X, data)[steps]
        labelled = labelled.with_relative_weights()
        self.class_prior_ = implied_priors(posteriors, labelled.labels, labelled.step_weights)
        # The classifier's guesses stand in for the observations while the chain is learned.
        guesses = np.where(np.isnan(posteriors[:, 0]), np.nan, posteriors.argmax(axis=1))
        labelled = replace(labelled, data=labelled.data.with_values(guesses[:, np.newaxis]))
        template = MultinomialHMMEstimator(model_end=not self._is_series)
        model, _, findings = fit_hmm(self._set_up(template, labelled, n_each), labelled)
        self.ignores_unlabelled_, self.method_ = False, "viterbi"
        return model, findings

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
        self, X: Data, data: Sequences, labels: Array, weights: Array, is_weighted: bool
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
        self.estimator_.fit(take_steps(X, data, is_used), self.classes_[labels[is_used]], **options)

    def _set_up(self, hmm: HMMEstimator, labelled: Labelled, n_each: int) -> HMMEstimator:
        """Copy an unfitted HMM, with the parameters that follow from the labels and our own."""
        hmm = with_states(hmm, labelled.n_labels * n_each)
        if self.n_jobs is not None:
            hmm.n_jobs = self.n_jobs
        if self.forbid_unseen_transitions:
            if hmm.startprob_init is not None or hmm.transmat_init is not None:
                raise ParameterError(
                    "forbid_unseen_transitions=True sets the estimator's startprob_init and "
                    "transmat_init, so both must be None."
                )
            hmm.set_params(**seen_transitions(labelled, n_each))
        hmm._check_params()
        if self._is_series:
            hmm._check_series(is_fitting=True)
        return hmm

    def _model(self) -> TaggingModel:
        """The fitted attributes, checked each time, as users may edit them."""
        check_is_fitted(self)
        self._check_params()
        check_model("hmm_", self.hmm_)
        shape = np.shape(self.hmm_.startprob_)
        if np.shape(self.state_labels_) != shape or np.shape(self.state_symbols_) != shape:
            raise ValueError("state_labels_ and state_symbols_ must have an entry for each state.")
        classes = symbol_array(np.ravel(self.classes_))
        labels = find_places(self.state_labels_, classes)
        if np.ndim(self.classes_) != 1 or set(labels.tolist()) != set(range(len(classes))):
            raise ValueError("classes_ must list the distinct labels of state_labels_.")
        return TaggingModel(self.hmm_, labels, np.asarray(self.state_symbols_), self.backoff_)

    def _decode(self, X: Data, method: str) -> tuple[Array, Sequences]:
        model = self._model()
        data = self._read(X, self.estimator_, reset=False)
        if self.hmm_ is self.estimator_:
            results = model.decode(data, method, self.backoff)
        else:
            classes = symbol_array(self.classes_)
            posteriors = classifier_posteriors(self.estimator_, classes, X, data)
            priors = check_floats("class_prior_", self.class_prior_, classes.shape)
            runner = hybrid_runner(self.hmm_, posteriors, priors, model.labels, data.offsets)
            results = decode(runner, model.labels, method, data.form == "series")
        return self._possible(results), data


def _default_hmm(labelled: Labelled) -> HMMEstimator:
    if holds_dicts(data := labelled.data):
        raise ValueError(
            "The steps of X are dicts. Use DiscriminativeHMMTagger, or give as estimator a "
            "Pipeline of DictVectorizer and a classifier."
        )
    hmm = default_model(data, labelled.labels).set_params(model_end=data.form != "series")
    return hmm.set_params(emission_prior=_WORD_PRIOR) if hmm._is_symbolic else hmm
