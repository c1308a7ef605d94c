"""What every model of sequences offers: fitting, scoring and information criteria."""

import copy
import warnings
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._base import Saveable, all_or_nothing, forget_fit
from .._checks import ParameterError, check_integer, check_size, check_weights, make_generator
from .._typing import Array, Seed
from ..sequences.features import read_input
from ..sequences.mapped import blocks
from ..sequences.mistakes import check_ignored_labels, check_strings
from ..sequences.packed import Sequences, as_batch
from ..sequences.reading import Reading, read_sequences
from ..training.cluster import ClusterCorpus, Partitions, is_bag
from ..training.corpus import Corpus, LocalCorpus


class SequenceModel(Saveable, DensityMixin, BaseEstimator, ABC):
    """A probability model of sequences.

    Fitting has three stages, so that a classifier can share the first two among its classes:
    ``_adopt`` what ``_survey`` finds in the data, ``_encode`` the data, and ``_train`` on it.
    """

    _rows: ClassVar[Reading]
    random_state: Seed
    n_parameters_: Any

    @abstractmethod
    def _check_params(self) -> None:
        """Refuse invalid constructor parameters."""

    @abstractmethod
    def _survey(self, data: Sequences, weights: Array) -> Any:
        """Summarise what must be known of the training data before it is encoded."""

    @abstractmethod
    def _adopt(self, surveys: list[Any], continuing: bool) -> None:
        """Set the fitted attributes that follow from surveys, or extend them if ``continuing``."""

    @abstractmethod
    def _encode(self, data: Sequences, warn: bool = True) -> Sequences:
        """Return the data as the engine takes it."""

    @abstractmethod
    def _encodes_like(self, other: Any) -> bool:
        """Tell whether data that another model has encoded suits this one too."""

    @abstractmethod
    def _decode(self, values: Array) -> Array:
        """Undo ``_encode`` on ``(steps, channels)`` values."""

    @abstractmethod
    def _train(self, corpus: Corpus, continuing: bool) -> None:
        """Set the remaining fitted attributes."""

    @abstractmethod
    def _log_likelihoods(self, data: Sequences) -> Array:
        """The log-likelihood of each encoded sequence."""

    @abstractmethod
    def _step_log_likelihoods(self, data: Sequences) -> Array:
        """The log-likelihood of each encoded step, given the earlier ones."""

    def _check_series(self, is_fitting: bool) -> None:
        """Refuse one series if the model needs whole sequences."""

    def _is_warm(self) -> bool:
        """Tell whether ``fit`` continues from the present fit."""
        return bool(getattr(self, "warm_start", False)) and self.__sklearn_is_fitted__()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_steps_seen_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(
                self,
                msg="This %(name)s instance is not fitted yet. Call 'fit', or build it with "
                "%(name)s.from_parameters(...).",
            )

    def _read(
        self, X: Any, reset: bool = False, training: bool = False, y: Any = None
    ) -> Sequences:
        data = read_input(
            self,
            X,
            self._rows,
            reset=reset,
            tuples_are_symbols=self._is_symbolic,
            check=True,
            unsupervised=training,
            y=y,
        )
        if data.form == "series":
            self._check_series(reset)
        return data

    @property
    def _is_symbolic(self) -> bool:
        return self._rows == "symbols"

    def _read_encoded(self, X: Any) -> Sequences:
        self._check_fitted()
        return self._encode(self._read(X))

    def _read_one_sequence(self, sequence: Any) -> Sequences:
        return self._read_encoded(as_batch([sequence]))

    def _generator(self, random_state: Seed) -> np.random.Generator:
        return make_generator(self.random_state if random_state is None else random_state)

    def _plan_sample(
        self, n_sequences: int, n_steps: int, random_state: Seed
    ) -> tuple[tuple[int, int], np.random.Generator]:
        shape = check_integer("n_sequences", n_sequences), check_integer("n_steps", n_steps)
        check_size("The sample", shape[0] * shape[1], "Draw it in parts.")
        return shape, self._generator(random_state)

    def _prepare(self, X: Any, y: Any, sample_weight: Any, continuing: bool) -> Corpus:
        """Check everything, learn what encoding needs, and return the encoded training data."""
        self._check_params()
        if not continuing:
            forget_fit(self)
        if is_bag(X):
            if y is not None or sample_weight is not None:
                raise ValueError("A Dask bag can't be paired with y or sample_weight. Omit them.")
            return self._prepare_bag(X, continuing)
        data = self._read(X, reset=not continuing, training=True, y=y)
        data, weights, numbers = drop_weightless(data, sample_weight)
        self._adopt([self._survey(data, weights)], continuing)
        return LocalCorpus(self._encode(data), weights, numbers)

    def _prepare_bag(self, bag: Any, continuing: bool) -> Corpus:
        model = copy.copy(self)

        def read(batch: Array) -> Sequences:
            data = read_sequences(batch, model._rows, model._is_symbolic)
            if model._is_symbolic:
                check_strings(batch, data)
            return data

        parts = Partitions.of_bag(bag).then(read).keep()
        self._adopt(parts.collect(lambda data: model._survey(data, np.ones(len(data)))), continuing)
        encoder = copy.copy(self)
        return ClusterCorpus(
            parts.then(lambda data: LocalCorpus(encoder._encode(data), *drop_weightless(data)[1:]))
        )

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the model's parameters.

        Parameters
        ----------
        X : batch of sequences, one series or dask.bag.Bag
            The training data, in any form listed under :doc:`/data`.
        y : array-like of shape (n_samples,), default=None
            Ignored. A Pipeline may pass one label a sample.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each sequence counts. The steps of one series must weigh the same.

        Returns
        -------
        self
            The fitted estimator. If fitting fails, the estimator is left as it was.
        """
        continuing = self._is_warm()
        self._train(self._prepare(X, y, sample_weight, continuing), continuing)
        warn_unless_converged([self])
        return self

    def score_samples(self, X: Any) -> Array:
        """Compute the log-likelihood of each sample.

        Parameters
        ----------
        X : batch of sequences, one series or dask.bag.Bag
            The data.

        Returns
        -------
        ndarray of shape (n_samples,)
            One value a sequence: 0 if it is empty, ``-inf`` if it is impossible. For one
            series, ``log p(x[t] | x[:t])`` for each step, which sums to its log-likelihood.
        """
        if is_bag(X):
            self._check_fitted()
            return np.concatenate(Partitions.of_bag(X).collect(self.score_samples))
        return self._sample_scores(self._read_encoded(X))

    def _sample_scores(self, data: Sequences) -> Array:
        is_series = data.form == "series"
        return self._step_log_likelihoods(data) if is_series else self._log_likelihoods(data)

    def _total(self, X: Any, y: Any = None, sample_weight: Any = None) -> tuple[float, float]:
        """Return the weighted sum of the samples' log-likelihoods, and of their weights."""
        if is_bag(X):
            scores = self.score_samples(X)
        else:
            data = self._read_encoded(X)
            check_ignored_labels(y, data)
            if sample_weight is None:
                return float(self._log_likelihoods(data).sum()), data.n_samples
            scores = self._sample_scores(data)
        weights = check_weights(sample_weight, len(scores))
        return float(scores[weights > 0] @ weights[weights > 0]), float(weights.sum())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the mean log-likelihood of a sample: a sequence, or a step of one series.

        Parameters
        ----------
        X : batch of sequences, one series or dask.bag.Bag
            The data.
        y : array-like of shape (n_samples,), default=None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the mean.

        Returns
        -------
        float
            The mean of ``score_samples(X)``. Higher is better.
        """
        total, weight = self._total(X, y, sample_weight)
        return total / weight

    def log_likelihood(self, X: Any) -> float:
        """Compute the log-likelihood of all the data.

        Parameters
        ----------
        X : batch of sequences, one series or dask.bag.Bag
            The data.

        Returns
        -------
        float
            The sum of ``score_samples(X)``.
        """
        return self._total(X)[0]

    def aic(self, X: Any) -> float:
        """Compute Akaike's information criterion, ``2 p - 2 log L``.

        Parameters
        ----------
        X : batch of sequences or one series
            The data.

        Returns
        -------
        float
            Lower is better. ``p`` leaves out fixed parameters and forbidden entries.
        """
        return -2 * self.log_likelihood(X) + 2 * self.n_parameters_

    def bic(self, X: Any) -> float:
        """Compute the Bayesian information criterion, ``p log n - 2 log L``.

        Parameters
        ----------
        X : batch of sequences or one series
            The data.

        Returns
        -------
        float
            Lower is better. ``p`` is as in ``aic``; ``n`` counts the steps that aren't missing.
        """
        self._check_fitted()

        def measure(batch: Any) -> tuple[float, int]:
            data = self._read_encoded(batch)
            return self._log_likelihoods(data).sum(), count_observed(data)

        parts = Partitions.of_bag(X).collect(measure) if is_bag(X) else [measure(X)]
        log_likelihood, n_observed = np.sum(parts, axis=0)
        return float(self.n_parameters_ * np.log(max(n_observed, 1)) - 2 * log_likelihood)


def check_model(name: str, model: Any) -> None:
    if not isinstance(model, SequenceModel):
        raise ParameterError(
            f"{name} must be an skhmm model, such as GaussianHMMEstimator(); got {model!r:.60}. "
            "Transformers go before it, in a Pipeline."
        )


def count_observed(data: Sequences) -> int:
    """Count the encoded steps that are not wholly missing."""
    if data.values.dtype.kind == "f":
        return sum(int((block == block).any(axis=1).sum()) for _, block in blocks(data.values))
    return sum(int(np.count_nonzero(block)) for _, block in blocks(data.values))


def drop_weightless(data: Sequences, sample_weight: Any = None) -> tuple[Sequences, Array, Array]:
    """Return the sequences that count, their weights, and their positions in X."""
    if data.form == "series":
        if sample_weight is None:
            return data, np.ones(1), np.arange(1)
        weights = check_weights(sample_weight, data.n_samples)
        if weights.min() != weights.max():
            raise ValueError(
                "The rows of one series depend on each other, so their sample_weight must be "
                "equal. To weight stretches of it, pass them as a list of sequences."
            )
        return data, weights[:1], np.arange(1)
    weights = check_weights(sample_weight, len(data))
    kept = np.flatnonzero(weights)
    return (data if len(kept) == len(data) else data.take(kept)), weights[kept], kept


def warn_unless_converged(models: list[Any]) -> None:
    unfinished = [model for model in models if not getattr(model, "converged_", True)]
    if unfinished:
        warnings.warn(
            f"{type(unfinished[0]).__name__} did not converge in max_iter="
            f"{unfinished[0].max_iter} passes. Raise max_iter or tol.",
            ConvergenceWarning,
            stacklevel=4,
        )
