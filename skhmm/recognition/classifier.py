"""Recognition: one model a class, decided by likelihood."""

import copy
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._base import all_or_nothing, forget_fit, saveable
from .._checks import (
    ParameterError,
    check_integer,
    check_option,
    check_probabilities,
    check_running_options,
    make_generator,
    warn_user,
)
from .._parallel import run_jobs, run_threads
from .._typing import Array, Data, Seed
from ..emissions.arithmetic import log_of
from ..models.base import SequenceModel, check_model, drop_weightless, share_alphabet
from ..models.choice import OptionalEstimatorMixin, default_model
from ..models.diagnostics import Finding, kinds_for_labelled, outliers, warn_of
from ..models.labels import log_odds, warn_if_marks_unlabelled
from ..models.templates import with_templates
from ..sequences.alphabet import find_places, sorted_symbols
from ..sequences.batch import Batch
from ..sequences.classes import read_class_labels
from ..sequences.features import read_input
from ..sequences.packed import Sequences
from ..training.corpus import Corpus
from .channels import count_values, find_lacking, score_by_channel_groups


def _learns_partly(classifier: "HMMClassifier") -> bool:
    models = [classifier.estimator, *getattr(classifier, "estimators_", [])]
    return all(model is None or hasattr(model, "partial_fit") for model in models)


@saveable
class HMMClassifier(OptionalEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Classifies whole sequences, with one hidden Markov model a class.

    Parameters
    ----------
    estimator : skhmm model, default=None
        The model to train for each class. None picks ``GaussianHMMEstimator()`` for
        measurements, whole numbers included, and ``MultinomialHMMEstimator()`` for symbols and
        their integer codes. Give one to search its parameters, as in ``estimator__n_states``.
    class_prior : {"uniform", "empirical"}, dict or array-like, default="uniform"
        The prior probability of each class, by label or in the order of ``classes_``.
        "uniform" decides by likelihood alone.
    n_templates : int, default=1
        The number of HMMs a class, for classes with distinct styles. They are trained together
        as the blocks of one model with ``n_templates * n_states`` states.
    n_jobs : int, default=None
        How many classes to handle at once; -1 means all cores.
    random_state : int, RandomState or Generator, default=None
        When set, seeds the models in place of their own ``random_state``.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    estimators_ : list of models
        One for each class. They share one alphabet, or one floor under variances. A class
        that has had no weight has an unfitted model, and probability 0.
    class_prior_ : ndarray of shape (n_classes,)
        The priors in use.
    class_count_ : ndarray of shape (n_classes,)
        The weighted number of training sequences.
    channel_count_ : ndarray of shape (n_classes, n_channels) or None
        The weighted number of training values. None for one channel, and for ready models.
    lacks_channel_ : ndarray of shape (n_classes, n_channels) or None
        Where a class had too few values of a channel to be judged by it.

    Examples
    --------
    >>> from skhmm import HMMClassifier
    >>> X = ["abababab", "bababa", "aaaabbbb", "bbbaaaaa"]
    >>> y = ["busy", "busy", "calm", "calm"]
    >>> HMMClassifier(random_state=0).fit(X, y).predict(["ababa", "aaaabbb"]).tolist()
    ['busy', 'calm']
    """

    estimator: SequenceModel | None
    estimators_: list[SequenceModel]
    class_count_: Array
    channel_count_: Array | None
    lacks_channel_: Array | None

    def __init__(
        self,
        estimator: SequenceModel | None = None,
        *,
        class_prior: Data = "uniform",
        n_templates: int = 1,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.class_prior = class_prior
        self.n_templates = n_templates
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        if isinstance(self.estimator, SequenceModel):
            inner = self.estimator.__sklearn_tags__().input_tags
            tags.input_tags.categorical = inner.categorical
            tags.input_tags.positive_only = inner.positive_only
        return tags

    @classmethod
    def from_estimators(
        cls, estimators: Mapping[Hashable, SequenceModel], class_prior: Data = "uniform"
    ) -> Self:
        """Build a classifier from models that are ready.

        Parameters
        ----------
        estimators : dict
            A fitted model for each label. The models are copied.
        class_prior : "uniform", dict or array-like, default="uniform"
            As in the constructor; an array follows the sorted labels.

        Returns
        -------
        self
            A classifier that needs no ``fit``.
        """
        if not isinstance(estimators, Mapping) or not estimators:
            raise ParameterError("estimators must be a dict with a fitted model for each label.")
        for label, model in estimators.items():
            check_model(f"The model for {label!r}", model)
            model._check_fitted()
        if len({model._alphabet() is None for model in estimators.values()}) > 1:
            raise ParameterError("estimators mixes models of symbols with models of numbers.")
        if isinstance(class_prior, str) and class_prior == "empirical":
            raise ParameterError("class_prior='empirical' needs training data. Give the priors.")
        classifier = cls(class_prior=class_prior)
        classifier.classes_ = sorted_symbols(estimators)
        classifier.estimators_ = [copy.deepcopy(estimators[c]) for c in classifier.classes_]
        share_alphabet(classifier.estimators_)
        classifier.class_count_ = np.zeros(len(estimators))
        classifier.channel_count_ = classifier.lacks_channel_ = None
        classifier.class_prior_ = classifier._priors()
        return classifier

    def _priors(self) -> Array:
        prior, n_classes = self.class_prior, len(self.classes_)
        if isinstance(prior, str):
            check_option("class_prior, if a string,", prior, ("uniform", "empirical"))
            counts = self.class_count_ if prior == "empirical" else np.ones(n_classes)
            return counts / counts.sum()
        if hasattr(prior, "keys"):
            if set(prior.keys()) != set(self.classes_.tolist()):
                raise ParameterError(
                    f"class_prior must have exactly the labels {self.classes_.tolist()}."
                )
            prior = [prior[label] for label in self.classes_.tolist()]
        return check_probabilities("class_prior", prior, (n_classes,))

    def _read(self, X: Data, model: SequenceModel | None, reset: bool) -> Sequences:
        return read_input(
            self,
            X,
            "sequences",
            reset=reset,
            tuples_are_symbols=model is not None and model._is_symbolic,
            columns=model._columns() if model else None,
            check=True,
        )

    def _new_models(self, estimator: SequenceModel) -> list[SequenceModel]:
        template: SequenceModel = clone(estimator)
        template._check_params()
        if self.n_templates > 1:
            template = with_templates(template, self.n_templates)
        if self.random_state is not None:
            # One seed for all, so that a class's model doesn't depend on the other labels.
            template.random_state = int(make_generator(self.random_state).integers(2**31))
        return [clone(template) for _ in self.classes_]

    def _continued_models(self) -> list[SequenceModel]:
        """Copy the fitted models, with the parameters that ``estimator`` has by now."""
        if self.estimator is None:
            return list(map(copy.copy, self.estimators_))
        models = self._new_models(self.estimator)
        for model, old in zip(models, self.estimators_, strict=True):
            if type(model) is not type(old):
                raise ValueError("estimator is of another kind than in the last fit. Fit afresh.")
            _copy_fit(old, model)
        return models

    def _learn(
        self, X: Data, y: Data, sample_weight: Data, classes: Data, partly: bool
    ) -> list[Finding]:
        check_integer("n_templates", self.n_templates)
        check_running_options(self.n_jobs, self.verbose)
        if self.estimator is not None:
            check_model("estimator", self.estimator)
        is_warm = partly or getattr(self.estimator, "warm_start", False)
        continuing = bool(is_warm) and hasattr(self, "estimators_")
        if not continuing:
            forget_fit(self)
        data = self._read(X, self.estimators_[0] if continuing else self.estimator, not continuing)
        labels, places = read_class_labels(y, len(data))
        if data.lengths.max() == 1:
            warn_user(
                "Every sequence in X has one step. If each row is a sequence, give X the shape "
                "(n_sequences, n_steps, n_channels), as in X.reshape(n_sequences, n_steps, -1)."
            )
        if not continuing:
            self.classes_ = labels if classes is None else classes
            self.class_count_ = np.zeros(len(self.classes_))
        elif np.ndim(self.classes_) != 1 or np.shape(self.class_count_) != np.shape(self.classes_):
            raise ValueError("classes_ and class_count_ must each have one entry for each class.")
        known = find_places(labels, self.classes_)
        if len(strangers := labels[known < 0]):
            raise ValueError(
                f"y has labels that aren't in classes_: {strangers.tolist()}. List every label in "
                "classes= at the first partial_fit, or fit afresh."
            )
        data, weights, numbers = drop_weightless(data, sample_weight)
        targets = known[places[numbers]]
        counts = np.bincount(targets, weights, len(self.classes_))
        self.class_count_ = self.class_count_ + counts if partly else counts
        self.class_prior_ = self._priors()

        if continuing:
            models = self._continued_models()
        else:
            warn_if_marks_unlabelled(self.classes_, data, targets, "drop those sequences")
            models = self._new_models(self.estimator or default_model(data, targets))
            self.lacks_channel_ = None
            self.channel_count_ = (
                np.zeros((len(models), data.n_channels)) if data.n_channels > 1 else None
            )
        summary = models[0]._summarise(data, weights)
        models[0]._fit_encoder([summary], continuing)
        for model in models[1:]:
            if continuing:
                model._fit_encoder([summary], continuing)
            else:
                _copy_fit(models[0], model)
        batches = _encode_for(models, data, is_training=True)
        jobs = []
        for c, (label, batch) in enumerate(
            zip(np.asarray(self.classes_).tolist(), batches, strict=True)
        ):
            batch.given_weights, batch.numbers = weights, numbers
            jobs.append(
                (label, models[c], batch.take(np.flatnonzero(targets == c)) if counts[c] else None)
            )
        if self.channel_count_ is not None:
            self.channel_count_ = self.channel_count_.copy()
            np.add.at(self.channel_count_, targets, count_values(data, weights))
            self.lacks_channel_ = find_lacking(
                self.channel_count_, getattr(models[0], "n_states", 1)
            )
        train = partial(_train_class, partly=partly)
        results = run_jobs(train, jobs, self.n_jobs, label="Classes", verbose=self.verbose)
        self.estimators_ = [model for model, _ in results]
        return outliers(batches[0]) + [finding for _, findings in results for finding in findings]

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train a model for each class.

        Parameters
        ----------
        X : batch of sequences
            The training data. Each row of 2-D input is a sequence.
        y : array-like of shape (n_sequences,)
            The label of each sequence.
        sample_weight : array-like of shape (n_sequences,), default=None
            How many times each sequence counts.

        Returns
        -------
        self
            The fitted classifier.
        """
        warn_of(self._learn(X, y, sample_weight, None, partly=False))
        return self

    @available_if(_learns_partly)
    @all_or_nothing
    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Learn from one more batch, by each model's ``partial_fit``.

        Parameters
        ----------
        X : batch of sequences
            The batch.
        y : array-like of shape (n_sequences,)
            The label of each sequence.
        classes : array-like, default=None
            Every label that will ever come. The first call needs it.
        sample_weight : array-like of shape (n_sequences,), default=None
            How many times each sequence counts.

        Returns
        -------
        self
            The updated classifier.
        """
        if classes is not None:
            classes, _ = read_class_labels(classes, np.size(classes))
        if not hasattr(self, "classes_"):
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
        elif classes is not None and not np.array_equal(classes, self.classes_):
            raise ValueError(f"classes differs from the earlier {self.classes_.tolist()}.")
        warn_of(self._learn(X, y, sample_weight, classes, partly=True))
        return self

    def class_log_likelihood(self, X: Data) -> Array:
        """Compute the log-likelihood of each sequence under each class's model.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray of shape (n_sequences, n_classes)
            The priors play no part. Where a class lacked a channel in training, that
            channel's part of its score comes from the classes that had it.
        """
        check_is_fitted(self)
        models = self.estimators_
        if not len(models) or np.shape(self.classes_) != (len(models),):
            raise ValueError("estimators_ must hold one model for each label in classes_.")
        data = self._read(X, models[0], reset=False)
        if self.lacks_channel_ is not None and self.lacks_channel_.any():
            scorers = [partial(_encode_and_score, model) for model in models]
            return score_by_channel_groups(scorers, data, self.lacks_channel_)
        jobs = list(zip(models, _encode_for(models, data), strict=True))
        return np.column_stack(run_threads(lambda job: _score(*job), jobs, self.n_jobs))

    def decision_function(self, X: Data) -> Array:
        """Compute the log odds of each class, which rank sequences where probabilities reach 1.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray of shape (n_sequences, n_classes), or (n_sequences,) for two classes
            Each class against the rest, or ``classes_[1]`` against ``classes_[0]``. Infinite
            log odds are given as 1e6, with their sign.
        """
        return log_odds(self.predict_log_proba(X))

    def predict_log_proba(self, X: Data) -> Array:
        """Compute the log probability of each class, by Bayes' rule.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray of shape (n_sequences, n_classes)
            In the order of ``classes_``.
        """
        joint = self.class_log_likelihood(X)
        joint += log_of(check_probabilities("class_prior_", self.class_prior_, joint.shape[1:]))
        if (impossible := np.flatnonzero(joint.max(axis=1) == -np.inf)).size:
            raise ValueError(
                f"Sequence {impossible[0]} is impossible in every class. class_log_likelihood "
                "shows which are; fitting with priors above 0 avoids it."
            )
        return log_softmax(joint, axis=1)

    def predict_proba(self, X: Data) -> Array:
        """Compute the probability of each class, by Bayes' rule.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray of shape (n_sequences, n_classes)
            In the order of ``classes_``.
        """
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Data) -> Array:
        """Pick the most probable class of each sequence.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray of shape (n_sequences,)
            The labels. A tie goes to the first in ``classes_``.
        """
        best = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_)[best]


def _copy_fit(source: SequenceModel, target: SequenceModel) -> None:
    vars(target).update({name: value for name, value in vars(source).items() if name.endswith("_")})


def _encode_for(
    models: list[SequenceModel], data: Sequences, is_training: bool = False
) -> list[Batch]:
    """Encode once for all, except for models that were built apart and read the data otherwise."""
    first, *others = models
    shared = first._encode(data, True, is_training)
    return [
        shared,
        *(
            shared if m._encodes_like(first) else m._encode(data, False, is_training)
            for m in others
        ),
    ]


def _score(model: SequenceModel, batch: Batch) -> Array:
    is_fitted = model.__sklearn_is_fitted__()
    return model._log_likelihoods(batch) if is_fitted else np.full(len(batch), -np.inf)


def _encode_and_score(model: SequenceModel, data: Sequences) -> Array:
    return _score(model, model._encode(data, warn=False))


def _train_class(
    job: tuple[Hashable, SequenceModel, Batch | None], partly: bool
) -> tuple[SequenceModel, list[Finding]]:
    label, model, batch = job
    if batch is None:
        return model, []
    try:
        corpus = Corpus(batch)
        findings = model._train_partly(corpus) if partly else model._train(corpus, model._is_warm())
    except ParameterError:
        raise
    except ValueError as error:
        raise ValueError(f"In class {label!r}: {error}") from error
    kinds = kinds_for_labelled(model._is_symbolic)
    return model, [
        Finding(kind, f"In class {label!r}: {text}") for kind, text in findings if kind in kinds
    ]
