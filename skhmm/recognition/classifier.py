"""Recognition: one model a class, decided by likelihood."""

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Self

import numpy as np
from joblib import parallel_config
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._base import all_or_nothing, forget_fit, saveable
from .._checks import (
    ParameterError,
    check_floats,
    check_integer,
    check_non_negative,
    check_option,
    check_probabilities,
    check_running_options,
    make_generator,
    warn_user,
)
from .._parallel import run_jobs
from .._typing import Array, Data, Seed
from ..emissions.arithmetic import log_of
from ..models.base import SequenceModel, check_model, drop_weightless, share_alphabet
from ..models.choice import OptionalEstimatorMixin
from ..models.diagnostics import Finding, outliers, warn_of
from ..models.labels import log_odds, warn_if_marks_unlabelled
from ..models.templates import with_templates
from ..sequences.alphabet import find_places, sorted_symbols
from ..sequences.batch import Batch
from ..sequences.classes import read_class_labels
from ..sequences.features import read_input
from ..sequences.packed import Sequences
from ..training.cluster import Partitions, is_bag
from .channels import count_by_class, find_lacking
from .class_models import (
    copy_fit,
    encode_for,
    fit_encoders,
    score_sequences,
    score_steps,
    train_class,
)
from .pairs import (
    SpreadExamples,
    check_suits_bag,
    check_unpaired,
    map_sequences,
    predict_pairs,
    read_pairs,
)
from .preparation import (
    ModelOrPipeline,
    hide_outliers,
    model_of,
    prepare,
    starts_with_deltas,
    transformers_of,
    undo_thinning,
    with_model,
)
from .search import Examples, Search, check_splitter

_CLASSES_AT_ONCE = 16
_DROP_THEM = "drop those sequences"


def _learns_partly(classifier: "HMMClassifier") -> bool:
    estimators = [classifier.estimator, *getattr(classifier, "estimators_", [])]
    models = [each[-1] if isinstance(each, Pipeline) else each for each in estimators]
    return all(model is None or hasattr(model, "partial_fit") for model in models)


@saveable
class HMMClassifier(OptionalEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Classifies whole sequences, with a hidden Markov model for each class.

    Parameters
    ----------
    estimator : skhmm model or Pipeline, default=None
        The model to train for each class. A Pipeline must end in a model; its transformers are
        fitted once, on all the classes. None chooses the model and its preparation by
        cross-validation on the training data, and shows the choice as ``estimator_``.
    temperature : float, "cv" or "auto", default="auto"
        What divides the log-likelihoods before Bayes' rule. "cv" learns it by cross-validation.
        "auto" is "cv" where ``estimator`` is None, and otherwise 1, which is plain Bayes.
    cv : int, splitter or list of splits, default=3
        The folds for both purposes. A number deals runs of each class's sequences to that many
        folds. Of large data, a sample of each class is used.
    class_prior : {"uniform", "empirical"}, dict or array-like, default="uniform"
        The prior probability of each class, by label or in the order of ``classes_``.
        "uniform" decides by likelihood alone.
    n_templates : int, default=1
        The number of HMMs a class, for classes with distinct styles. They are trained together
        as the blocks of one model with ``n_templates * n_states`` states.
    n_jobs : int, default=None
        How many candidates or classes to handle at once; -1 means all cores.
    random_state : int, RandomState or Generator, default=None
        When set, seeds the models in place of their own ``random_state``.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    estimator_ : skhmm model or Pipeline
        What was chosen or given, unfitted. Pass it as ``estimator`` to skip the search.
    estimators_ : list of models or Pipelines
        A fitted ``estimator_`` for each class. They share their transformers, and one alphabet
        or one floor under variances. A class that has had no weight has an unfitted model, and
        probability 0.
    temperature_ : float
        The temperature in use.
    class_prior_ : ndarray of shape (n_classes,)
        The priors in use.
    class_count_ : ndarray of shape (n_classes,)
        The weighted number of training sequences.
    channel_count_ : ndarray of shape (n_classes, n_channels) or None
        The weighted number of training values, in each channel that the models see. None for one
        channel, and for ready models.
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

    estimator: ModelOrPipeline | None
    estimator_: ModelOrPipeline
    estimators_: list[ModelOrPipeline]
    temperature_: float
    class_count_: Array
    channel_count_: Array | None
    lacks_channel_: Array | None

    def __init__(
        self,
        estimator: ModelOrPipeline | None = None,
        *,
        temperature: float | str = "auto",
        cv: Data = 3,
        class_prior: Data = "uniform",
        n_templates: int = 1,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.temperature = temperature
        self.cv = cv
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
        models = [copy.deepcopy(estimators[label]) for label in classifier.classes_]
        share_alphabet(models)
        classifier.estimator_, classifier.estimators_ = clone(models[0]), list(models)
        classifier.temperature_ = 1.0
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

    def _read(self, X: Data, estimator: ModelOrPipeline | None, reset: bool) -> Sequences:
        model = None if estimator is None or transformers_of(estimator) else model_of(estimator)
        return read_input(
            self,
            X,
            "sequences",
            reset=reset,
            tuples_are_symbols=model is not None and model._is_symbolic,
            columns=model._columns() if model else None,
            covariates=model._covariates() if model else (),
            check=True,
        )

    def _check_params(self) -> None:
        check_integer("n_templates", self.n_templates)
        check_running_options(self.n_jobs, self.verbose)
        check_splitter(self.cv)
        if isinstance(self.temperature, str):
            check_option("temperature, if a string,", self.temperature, ("auto", "cv"))
        else:
            _check_temperature("temperature", self.temperature)
        if self.estimator is not None:
            model_of(self.estimator)._check_params()

    def _find_targets(
        self, y: Data, n_sequences: int, longest: int, classes: Data, continuing: bool
    ) -> Array:
        """Settle ``classes_``, and return the place there of each label."""
        labels, places = read_class_labels(y, n_sequences)
        if longest == 1:
            warn_user(
                "Every sequence in X has one step. If each row is a sequence, give X the shape "
                "(n_sequences, n_steps, n_channels), as in X.reshape(n_sequences, n_steps, -1)."
            )
        if not continuing:
            self.classes_ = labels if classes is None else classes
        elif np.ndim(self.classes_) != 1 or np.shape(self.class_count_) != np.shape(self.classes_):
            raise ValueError("classes_ and class_count_ must each have one entry for each class.")
        known = find_places(labels, self.classes_)
        if len(strangers := labels[known < 0]):
            raise ValueError(
                f"y has labels that aren't in classes_: {strangers.tolist()}. List every label in "
                "classes= at the first partial_fit, or fit afresh."
            )
        return known[places]

    def _count_classes(self, targets: Array, weights: Array, is_added: bool) -> None:
        counts = np.bincount(targets, weights, len(self.classes_))
        self.class_count_ = self.class_count_ + counts if is_added else counts
        self.class_prior_ = self._priors()

    def _configuration(self) -> Callable[[SequenceModel], SequenceModel]:
        seed = None
        if self.random_state is not None:
            seed = int(make_generator(self.random_state).integers(2**31))
        return partial(_configure, self.n_templates, seed)

    def _learn(
        self, X: Data, y: Data, sample_weight: Data, classes: Data, partly: bool
    ) -> list[Finding]:
        self._check_params()
        named = None if self.estimator is None else model_of(self.estimator)
        is_warm = partly or bool(getattr(named, "warm_start", False))
        continuing = is_warm and hasattr(self, "estimators_")
        if not continuing:
            forget_fit(self)
            warn_of(named._discarded() if named else [])
        if is_bag(X):
            check_unpaired(y, sample_weight)
            return self._learn_from_bag(X, classes, continuing, partly)
        data = self._read_training(X, continuing)
        targets = self._find_targets(y, len(data), data.lengths.max(), classes, continuing)
        examples = Examples(*drop_weightless(data, sample_weight), targets)
        self._count_classes(examples.targets, examples.weights, partly and continuing)
        if len(examples.data) < len(data):
            X = _safe_indexing(X, examples.numbers)
        if not continuing:
            warn_if_marks_unlabelled(self.classes_, examples.data, examples.targets, _DROP_THEM)
            self.temperature_ = 1.0

        configure = self._configuration()
        search = Search(self.class_prior_, self.cv, configure, self.n_jobs, self.verbose)
        if named is not None:
            self.estimator_ = clone(self.estimator)
        elif not continuing:
            self.estimator_, self.temperature_ = search.choose(examples, self.n_templates > 1)
        shared = self.estimators_[0] if continuing else clone(self.estimator_)
        is_weighted = sample_weight is not None
        examples, findings = self._prepare(shared, X, examples, is_weighted, continuing)
        if not isinstance(self.temperature, str):
            self.temperature_ = float(self.temperature)
        elif self.temperature == "cv" and named is not None and not continuing:
            self.temperature_ = search.learn_temperature(examples, shared)

        models = self._models_to_train(configure, continuing)
        data, weights, targets = examples.data, examples.weights, examples.targets
        fit_encoders(models, [models[0]._summarise(data, weights)], continuing)
        batches = encode_for(models, data, is_training=not starts_with_deltas(shared))
        by_class = []
        for target, batch in enumerate(batches):
            batch.given_weights, batch.numbers = weights, examples.numbers
            members = np.flatnonzero(targets == target)
            by_class.append(batch.take(members) if len(members) else None)
        findings += outliers(batches[0]) + self._train(shared, models, by_class, partly)
        count = partial(count_by_class, data, weights, targets)
        self._count_channels(count, data.n_channels, len(data.values), continuing)
        return findings

    def _read_training(self, X: Data, continuing: bool) -> Sequences:
        return self._read(X, self.estimators_[0] if continuing else self.estimator, not continuing)

    def _learn_from_bag(
        self, bag: Data, classes: Data, continuing: bool, partly: bool
    ) -> list[Finding]:
        """The same stages, but each runs where the partitions are."""
        estimator = self.estimators_[0] if continuing else self.estimator
        check_suits_bag(estimator, 1.0 if continuing else self.temperature)
        data, y = read_pairs(
            bag, self, partial(HMMClassifier._read_training, continuing=continuing)
        )
        whole = data.places[0]
        targets = self._find_targets(y, whole.n_sequences, whole.longest, classes, continuing)
        self._count_classes(targets, np.ones(len(targets)), partly and continuing)
        if not continuing:
            no_steps = Sequences.single(np.zeros((0, 1)))
            warn_if_marks_unlabelled(self.classes_, no_steps, targets[:0], _DROP_THEM)
            self.temperature_ = 1.0
        if not isinstance(self.temperature, str):
            self.temperature_ = float(self.temperature)
        if self.estimator is not None:
            self.estimator_ = clone(self.estimator)
        shared = self.estimators_[0] if continuing else clone(self.estimator_)
        examples, findings = SpreadExamples.of(data, targets), list[Finding]()
        if _hides_outliers(shared):
            examples, findings = examples.without_outliers()
        examples = examples.prepared(shared, continuing)

        models = self._models_to_train(self._configuration(), continuing)
        fit_encoders(models, examples.data.summarise(models[0]), continuing)
        by_class, left_out = examples.by_class(models, is_training=not starts_with_deltas(shared))
        # A class's thread only waits for the workers, so by default several run at once.
        with parallel_config(backend="threading", n_jobs=_CLASSES_AT_ONCE):
            findings += left_out + self._train(shared, models, by_class, partly)
        self._count_channels(
            examples.count_values, examples.data.n_channels, whole.n_steps, continuing
        )
        return findings

    def _prepare(
        self,
        shared: ModelOrPipeline,
        X: Data,
        examples: Examples,
        is_weighted: bool,
        continuing: bool,
    ) -> tuple[Examples, list[Finding]]:
        data, findings = examples.data, list[Finding]()
        if _hides_outliers(shared):
            data, findings = hide_outliers(data, examples.weights, examples.numbers)
        y = None if continuing else np.asarray(self.classes_)[examples.targets]
        data = prepare(shared, X, data, y, examples.weights if is_weighted else None)
        return examples._replace(data=data), findings

    def _models_to_train(
        self, configure: Callable[[SequenceModel], SequenceModel], continuing: bool
    ) -> list[SequenceModel]:
        """Make new models, or copy the fitted ones with the settings that ``estimator`` has now."""
        fitted = list(map(model_of, self.estimators_)) if continuing else []
        if fitted and self.estimator is None:
            return list(map(copy.copy, fitted))
        template = configure(model_of(self.estimator_))
        models: list[SequenceModel] = [copy.deepcopy(template) for _ in self.classes_]
        for model, old in zip(models, fitted, strict=continuing):
            if type(model) is not type(old):
                raise ValueError("estimator is of another kind than in the last fit. Fit afresh.")
            copy_fit(old, model)
        return models

    def _count_channels(
        self,
        count: Callable[[tuple[int, int]], Array],
        n_channels: int,
        n_steps: int,
        continuing: bool,
    ) -> None:
        shape = len(self.classes_), n_channels
        if not continuing:
            self.channel_count_ = np.zeros(shape) if n_channels > 1 else None
            self.lacks_channel_ = None
        if self.channel_count_ is not None and n_steps:
            earlier = check_floats("channel_count_", self.channel_count_, shape)
            self.channel_count_ = earlier + count(shape)
            n_states = getattr(model_of(self.estimators_[0]), "n_states", 1)
            self.lacks_channel_ = find_lacking(self.channel_count_, n_states)

    def _train(
        self,
        shared: ModelOrPipeline,
        models: list[SequenceModel],
        by_class: Sequence[Batch | Partitions | None],
        partly: bool,
    ) -> list[Finding]:
        jobs = list(zip(np.asarray(self.classes_).tolist(), models, by_class, strict=True))
        train = partial(train_class, partly=partly)
        results = run_jobs(train, jobs, self.n_jobs, label="Classes", verbose=self.verbose)
        self.estimators_ = [with_model(shared, model) for model, _ in results]
        # Advice on a model's settings is of no use to someone who has not set them.
        advice = [finding for _, findings in results for finding in findings]
        return advice if self.estimator is not None else []

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Train a model for each class.

        Parameters
        ----------
        X : batch of sequences or dask.bag.Bag
            The training data. Each row of 2-D input is a sequence. A bag holds
            ``(sequence, label)`` pairs, and needs a named ``estimator``; see :doc:`/scaling`.
        y : array-like of shape (n_sequences,)
            The label of each sequence. Omit it for a bag.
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
        self, X: Data, y: Data = None, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Learn from one more batch, by each model's ``partial_fit``.

        The first batch settles the choice of model, the transformers and a learned temperature.

        Parameters
        ----------
        X : batch of sequences or dask.bag.Bag
            The batch. A bag holds ``(sequence, label)`` pairs.
        y : array-like of shape (n_sequences,)
            The label of each sequence. Omit it for a bag.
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
        X : batch of sequences or dask.bag.Bag
            The data.

        Returns
        -------
        ndarray of shape (n_sequences, n_classes)
            The priors and the temperature play no part. Where a class lacked a channel in
            training, that channel's part of its score comes from the classes that had it.
        """
        if is_bag(X):
            check_is_fitted(self)
            return map_sequences(self.class_log_likelihood, X, self.classes_)
        models, _, prepared = self._read_prepared(X)
        return score_sequences(models, prepared, self.lacks_channel_, self.n_jobs)

    def _read_prepared(self, X: Data) -> tuple[list[SequenceModel], Sequences, Sequences]:
        check_is_fitted(self)
        estimators = self.estimators_
        if not len(estimators) or np.shape(self.classes_) != (len(estimators),):
            raise ValueError("estimators_ must hold one model for each label in classes_.")
        data = self._read(X, estimators[0], reset=False)
        prepared, lacks = prepare(estimators[0], X, data), self.lacks_channel_
        if lacks is not None and (
            getattr(lacks, "dtype", None) != np.dtype(bool)
            or lacks.ndim != 2
            or len(lacks) != len(estimators)
        ):
            raise ValueError("lacks_channel_ must be a boolean array with a row for each class.")
        return list(map(model_of, estimators)), data, prepared

    def explain(self, X: Data) -> Array:
        """Compute each step's log-likelihood under each class, given the steps before it.

        The difference between two columns shows which steps speak for which class, and
        :func:`skhmm.plot.plot_explanation` draws it.

        Parameters
        ----------
        X : batch of sequences or dask.bag.Bag
            The data.

        Returns
        -------
        ndarray
            ``(n_sequences, n_steps, n_classes)`` for a rectangular array, and otherwise a 1-D
            object array of ``(n_steps, n_classes)`` arrays. A sequence's rows add up to its
            ``class_log_likelihood``. Steps that ``Deltas`` merges share their part equally.
        """
        if is_bag(X):
            check_is_fitted(self)
            return map_sequences(self.explain, X, self.classes_)
        models, data, prepared = self._read_prepared(X)
        per_step = score_steps(models, prepared, self.lacks_channel_, self.n_jobs)
        return undo_thinning(self.estimators_[0], data, prepared, per_step)

    def decision_function(self, X: Data) -> Array:
        """Compute the log odds of each class, which rank sequences where probabilities reach 1.

        Parameters
        ----------
        X : batch of sequences or dask.bag.Bag
            The data.

        Returns
        -------
        ndarray of shape (n_sequences, n_classes), or (n_sequences,) for two classes
            Each class against the rest, or ``classes_[1]`` against ``classes_[0]``. Infinite
            log odds are given as 1e6, with their sign.
        """
        return log_odds(self.predict_log_proba(X))

    def predict_log_proba(self, X: Data) -> Array:
        """Compute the log probability of each class, by Bayes' rule at ``temperature_``.

        Parameters
        ----------
        X : batch of sequences or dask.bag.Bag
            The data.

        Returns
        -------
        ndarray of shape (n_sequences, n_classes)
            In the order of ``classes_``.
        """
        joint = self.class_log_likelihood(X) / _check_temperature("temperature_", self.temperature_)
        joint += log_of(check_probabilities("class_prior_", self.class_prior_, joint.shape[1:]))
        if (impossible := np.flatnonzero(joint.max(axis=1) == -np.inf)).size:
            raise ValueError(
                f"Sequence {impossible[0]} is impossible in every class. class_log_likelihood "
                "shows which are; fitting with priors above 0 avoids it."
            )
        return log_softmax(joint, axis=1)

    def predict_proba(self, X: Data) -> Array:
        """Compute the probability of each class, by Bayes' rule at ``temperature_``.

        Parameters
        ----------
        X : batch of sequences or dask.bag.Bag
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
        X : batch of sequences or dask.bag.Bag
            The data.

        Returns
        -------
        ndarray of shape (n_sequences,)
            The labels. A tie goes to the first in ``classes_``.
        """
        best = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_)[best]

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Compute the accuracy of ``predict``.

        Parameters
        ----------
        X : batch of sequences or dask.bag.Bag
            The data. A bag holds ``(sequence, label)`` pairs.
        y : array-like of shape (n_sequences,)
            The true labels. Omit them for a bag.
        sample_weight : array-like of shape (n_sequences,), default=None
            How many times each sequence counts.

        Returns
        -------
        float
            The share of the sequences that get their own label.
        """
        if not is_bag(X):
            return float(super().score(X, y, sample_weight))
        check_is_fitted(self)
        check_unpaired(y, sample_weight)
        return float(accuracy_score(*predict_pairs(self.predict, X)))


def _hides_outliers(estimator: ModelOrPipeline) -> bool:
    return starts_with_deltas(estimator) and not getattr(model_of(estimator), "keep_outliers", True)


def _configure(n_templates: int, seed: int | None, model: SequenceModel) -> SequenceModel:
    """Clone a model, and apply the classifier's own settings."""
    model = clone(model)
    if n_templates > 1:
        model = with_templates(model, n_templates)
    if seed is not None:  # one for all, so that a class's model doesn't depend on the others
        model.random_state = seed
    return model


def _check_temperature(name: str, value: object) -> float:
    if not (temperature := check_non_negative(name, value)):
        raise ParameterError(f"{name} must be above 0; got {value!r}.")
    return temperature
