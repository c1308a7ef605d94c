"""What every model of sequences offers: fitting, scoring and information criteria."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, all_or_nothing, forget_fit
from .._checks import (
    ParameterError,
    check_integer,
    check_non_negative,
    check_weights,
    make_generator,
)
from .._typing import Array, Data, Seed
from ..emissions.base import Summary
from ..emissions.symbols import Alphabet, pooled_unknown_prob
from ..sequences.alphabet import sorted_symbols, symbol_array
from ..sequences.batch import Batch
from ..sequences.features import read_input
from ..sequences.mistakes import check_ignored_labels, check_strings
from ..sequences.packed import Sequences
from ..sequences.reading import Reading
from ..training.cluster import Partitions, is_bag
from ..training.corpus import Corpus
from . import diagnostics
from .bags import SpreadSequences
from .conditioning import allowance, no_tallies
from .diagnostics import Finding


class SequenceModel(Estimator, ABC):
    """A probability model of sequences. What is built on models uses the methods listed first.

    Fitting has three stages, so that a classifier can share the first two among its classes:
    ``_fit_encoder`` on what ``_summarise`` finds in the data, ``_encode`` it, and ``_train``.
    """

    _rows: ClassVar[Reading]
    random_state: Seed
    n_parameters_: int
    n_steps_seen_: float

    @abstractmethod
    def _check_params(self) -> None:
        """Refuse invalid constructor parameters."""

    @abstractmethod
    def _summarise(self, data: Sequences, weights: Array) -> Summary:
        """Find what must be known of the training data before it is encoded."""

    @abstractmethod
    def _fit_encoder(self, summaries: list[Summary], continuing: bool) -> None:
        """Set the attributes that follow from summaries, or extend them if ``continuing``."""

    @abstractmethod
    def _encode(self, data: Sequences, warn: bool = True, is_training: bool = False) -> Batch:
        """Return the data as the engine takes it."""

    @abstractmethod
    def _encodes_like(self, other: "SequenceModel") -> bool:
        """Tell whether data that another model has encoded suits this one too."""

    @abstractmethod
    def _train(self, corpus: Corpus, continuing: bool) -> list[Finding]:
        """Set the remaining fitted attributes; return what the user should be told."""

    @abstractmethod
    def _log_likelihoods(self, batch: Batch) -> Array:
        """The log-likelihood of each sequence."""

    @abstractmethod
    def _step_log_likelihoods(self, batch: Batch) -> Array:
        """The log-likelihood of each step, given the earlier ones."""

    def _alphabet(self) -> Alphabet | None:
        """What holds the fitted symbols, if each step is one symbol that other models may share."""
        return None

    def _widen(self, symbols: Array, unknown_prob: float) -> None:
        """Append symbols of probability 0 to that alphabet, and set ``unknown_prob_``."""
        raise TypeError(f"{type(self).__name__} has no alphabet to share.")

    def _train_partly(self, corpus: Corpus) -> list[Finding]:
        raise TypeError(f"{type(self).__name__} has no partial_fit.")

    def _encode_next(self, data: Sequences) -> Batch:
        """Encode a later batch of ``partial_fit``, which may go on from the last one."""
        return self._encode(data, is_training=True)

    def _tally_unscored(self, batch: Batch) -> Array:
        """What ``allowance`` needs of a batch, if the model conditions on some steps."""
        return no_tallies(batch)

    def _columns(self) -> list[str | int] | None:
        """The columns of X that the model uses, unless it uses all."""
        return None

    def _covariates(self) -> list[str | int]:
        """The columns of X that the model is conditioned on."""
        return []

    @property
    def _is_symbolic(self) -> bool:
        """Whether the settings say that each step is one symbol, which may then be a tuple."""
        return self._rows == "symbols"

    def _check_series(self, is_fitting: bool) -> None:
        """Refuse one series if the model needs whole sequences."""

    def _discarded(self) -> list[Finding]:
        """Tell of the values that a user has set, and that a new fit is about to replace."""
        return []

    def _is_warm(self) -> bool:
        """Tell whether ``fit`` continues from the present fit."""
        return bool(getattr(self, "warm_start", False)) and self.__sklearn_is_fitted__()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_steps_seen_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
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
        self, X: Data, reset: bool = False, is_training: bool = False, y: Data = None
    ) -> Sequences:
        data = read_input(
            self,
            X,
            self._rows,
            reset=reset,
            tuples_are_symbols=self._is_symbolic,
            columns=self._columns(),
            covariates=self._covariates(),
            check=True,
            unsupervised=is_training,
            y=y,
        )
        if data.form == "series":
            self._check_series(reset)
        return data

    def _read_encoded(self, X: Data) -> tuple[Sequences, Batch]:
        self._check_fitted()
        data = self._read(X)
        return data, self._encode(data)

    def _plan_sample(
        self, n_sequences: int, n_steps: int, random_state: Seed
    ) -> tuple[tuple[int, int], np.random.Generator]:
        shape = check_integer("n_sequences", n_sequences), check_integer("n_steps", n_steps)
        return shape, self._generator(random_state)

    def _generator(self, random_state: Seed) -> np.random.Generator:
        return make_generator(self.random_state if random_state is None else random_state)

    def _encode_training(
        self, data: Sequences, weights: Array, numbers: Array, is_next: bool = False
    ) -> Batch:
        batch = self._encode_next(data) if is_next else self._encode(data, is_training=True)
        batch.given_weights, batch.numbers = weights, numbers
        return batch

    def _prepare(
        self, X: Data, y: Data, sample_weight: Data, continuing: bool, is_next: bool = False
    ) -> tuple[Corpus, list[Finding]]:
        """Check everything, fit the encoder, and return the encoded training data."""
        self._check_params()
        findings = [] if continuing else self._discarded()
        if not continuing:
            forget_fit(self)
        if not is_bag(X):
            data, weights, numbers = drop_weightless(
                self._read(X, not continuing, True, y), sample_weight
            )
            self._fit_encoder([self._summarise(data, weights)], continuing)
            batch = self._encode_training(data, weights, numbers, is_next)
            return Corpus(batch, is_sole=True), findings + diagnostics.outliers(batch)
        if y is not None or sample_weight is not None:
            raise ValueError("A Dask bag can't be paired with y or sample_weight. Omit them.")
        read = partial(_read_partition, not continuing)
        spread = SpreadSequences.read(Partitions.of_bag(X), self, read)
        self._fit_encoder(spread.summarise(self), continuing)
        corpus = Corpus(spread.encode(self), is_sole=True)
        return corpus, sum(corpus.collect(diagnostics.outliers), findings)

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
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
        corpus, findings = self._prepare(X, y, sample_weight, continuing)
        diagnostics.warn_of(findings + self._train(corpus, continuing))
        return self

    def score_samples(self, X: Data) -> Array:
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
        return self._sample_scores(self._read_encoded(X)[1])

    def _sample_scores(self, batch: Batch) -> Array:
        return (
            self._step_log_likelihoods(batch) if batch.is_series else self._log_likelihoods(batch)
        )

    def _total(
        self, X: Data, y: Data = None, sample_weight: Data = None, scaled_up: bool = False
    ) -> tuple[float, float]:
        """Return the weighted sum of the samples' log-likelihoods, and of their weights."""
        self._check_fitted()
        y = None if is_bag(X) else y

        def measure(part: Data) -> tuple[Array, int, Array]:
            data, batch = self._read_encoded(part)
            check_ignored_labels(y, data)
            score = self._log_likelihoods if sample_weight is None else self._sample_scores
            tallies = self._tally_unscored(batch) if scaled_up else no_tallies(batch)
            return score(batch), data.n_samples, tallies

        return _add_up(X, measure, sample_weight)

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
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
            The mean of ``score_samples(X)``. Higher is better. Steps that a regression conditions
            on count as its scored steps do on average, so different lags compare fairly.
        """
        total, weight = self._total(X, y, sample_weight, scaled_up=True)
        return total / weight

    def log_likelihood(self, X: Data) -> float:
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

    def _count_parameters(self) -> float:
        return check_non_negative("n_parameters_", self.n_parameters_)

    def aic(self, X: Data) -> float:
        """Compute Akaike's information criterion, ``2 p - 2 log L``.

        Parameters
        ----------
        X : batch of sequences or one series
            The data.

        Returns
        -------
        float
            Lower is better. ``p`` leaves out fixed parameters and forbidden entries, and
            ``L`` the outliers that ``fit`` leaves out. ``L`` is scaled up as in ``score``.
        """
        return -2 * self._likelihood_as_trained(X)[0] + 2 * self._count_parameters()

    def bic(self, X: Data) -> float:
        """Compute the Bayesian information criterion, ``p log n - 2 log L``.

        Parameters
        ----------
        X : batch of sequences or one series
            The data.

        Returns
        -------
        float
            Lower is better. ``p`` and ``L`` are as in ``aic``; ``n`` counts the observed steps.
        """
        log_likelihood, n_observed = self._likelihood_as_trained(X)
        return float(self._count_parameters() * np.log(max(n_observed, 1)) - 2 * log_likelihood)

    def _likelihood_as_trained(self, X: Data) -> tuple[float, float]:
        """Return the log-likelihood and the number of the steps that ``fit`` would learn from."""
        self._check_fitted()

        def measure(part: Data) -> tuple[Array, int, Array]:
            batch = self._encode(self._read(part), is_training=True)
            return self._log_likelihoods(batch), batch.count_observed(), self._tally_unscored(batch)

        return _add_up(X, measure)


def _add_up(
    X: Data, measure: Callable[[Data], tuple[Array, int, Array]], sample_weight: Data = None
) -> tuple[float, float]:
    """Return the log-likelihood, with the allowance for its tallies, and the count or weight."""
    if is_bag(X):
        each, counts, tallied = zip(*Partitions.of_bag(X).collect(measure), strict=True)
        scores, count, tallies = np.concatenate(each), sum(counts), np.dstack(tallied)
    else:
        scores, count, tallies = measure(X)
    if sample_weight is None:
        return float(scores.sum()) + allowance(tallies.sum(axis=2)), count
    weights = check_weights(sample_weight, count)
    total = float(scores[weights > 0] @ weights[weights > 0])
    # The allowance counts steps, so weights that are shares must not make them seem few.
    unit = min(float(weights[weights > 0].mean()), 1.0)
    return total + unit * allowance(tallies @ (weights / unit)), float(weights.sum())


def _read_partition(reset: bool, model: SequenceModel, X: Array) -> Sequences:
    data = model._read(X, reset)
    if model._is_symbolic:
        check_strings(X, data)
    return data


def check_model(name: str, model: object) -> SequenceModel:
    if not isinstance(model, SequenceModel):
        raise ParameterError(
            f"{name} must be an skhmm model, such as GaussianHMMEstimator(); got {model!r:.60}. "
            "Transformers go before it, in a Pipeline."
        )
    return model


def share_alphabet(models: Sequence[SequenceModel]) -> None:
    """Make models of symbols that were built apart comparable, changing no known probability.

    A model with a declared alphabet gives probability 0 to the symbols that only others know.
    The rest share one probability for unknown symbols.
    """
    pairs = [(model, alphabet) for model in models if (alphabet := model._alphabet())]
    symbols = set().union(*(alphabet._symbols().tolist() for _, alphabet in pairs))
    unknown_prob = pooled_unknown_prob(alphabet for _, alphabet in pairs)
    for model, alphabet in pairs:
        own = alphabet._symbols().tolist()
        others = sorted_symbols(symbols.difference(own) if alphabet._refuses_unknown else ())
        model._widen(symbol_array([*own, *others]), unknown_prob)


def drop_weightless(data: Sequences, sample_weight: Data = None) -> tuple[Sequences, Array, Array]:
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
