"""Clustering: a mixture of models of sequences, trained by EM."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.base import ClusterMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from .._base import all_or_nothing, saveable
from .._checks import (
    check_flag,
    check_integer,
    check_non_negative,
    check_probabilities,
    check_running_options,
    check_weights,
    make_generator,
    warn_user,
)
from .._parallel import run_jobs, stop_if_abandoned
from .._typing import Array, Data, Seed
from ..emissions.arithmetic import log_of
from ..emissions.clustering import cluster
from ..inference.queries import check_possible
from ..markov_chain.estimator import MarkovChain
from ..models.base import SequenceModel, drop_weightless
from ..models.choice import OptionalEstimatorMixin
from ..models.diagnostics import warn_of
from ..models.presets import GaussianHMMEstimator
from ..preprocessing.deltas import append_deltas
from ..sequences.batch import Batch
from ..sequences.features import check_channel_count
from ..sequences.numbers import to_numbers
from ..sequences.packed import Sequences
from .unsupervised import Training, UnsupervisedMixin, retrained, suitable_hmm

_LEAST_AGREEMENT = 0.05  # white noise has -1/3, and a random walk 0
_N_PROJECTIONS = 24
_N_GROUPINGS = 5
_FIRST_PASSES, _PASSES = 5, 2  # of each cluster's own training, in the first and in later rounds
_TRIAL_ROUNDS = 10
_LEAST_SHARE = 1e-6  # leaving out smaller ones makes a round's training cost about one model's


class _Mixture(NamedTuple):
    """Where one start has got to."""

    models: list[SequenceModel]
    weights: Array
    responsibilities: Array
    score: float = -np.inf
    """The log-likelihood a step."""
    n_rounds: int = 0
    converged: bool = False

    @property
    def n_parameters(self) -> int:
        return sum(model.n_parameters_ + 1 for model in self.models) - 1

    def bic(self, batch: Batch) -> float:
        """BIC by the number of sequences; by steps, it takes too few states for small data."""
        penalty = self.n_parameters * np.log1p(batch.weights.sum())
        return float(penalty - 2 * self.score * batch.n_steps)


@saveable
class HMMClusterer(OptionalEstimatorMixin, ClusterMixin, UnsupervisedMixin):
    """Groups whole sequences, by a mixture with a hidden Markov model for each cluster.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters. Compare numbers by ``bic``.
    estimator : skhmm model, default=None
        The model of each cluster. None chooses by BIC among HMMs of 1, 2 and 4 states and, for
        symbols, a Markov chain. Where measurements move smoothly, it appends their slopes.
    n_init : int, default=8
        The number of starts. Each gets 10 rounds of EM, and the best runs to the end.
    max_iter : int, default=300
        The most rounds in one start.
    tol : float, default=1e-4
        Training has converged when a round gains less than this a step.
    n_jobs : int, default=None
        How many starts run at once; -1 means all cores. Results don't depend on it.
    random_state : int, RandomState or Generator, default=None
        Seeds the starts and, when set, the model in place of its own ``random_state``.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_sequences,)
        The cluster of each training sequence. Clusters are numbered from the largest down, and
        the last ones are empty if the data has no use for them.
    estimators_ : list of models
        One for each cluster.
    weights_ : ndarray of shape (n_clusters,)
        The probability of each cluster.
    uses_deltas_ : bool
        Whether the models take the output of ``Deltas(1, scale=0)`` in place of X.
    converged_ : bool
        Whether the winning start met ``tol``.
    n_iter_ : int
        The rounds that it took.
    n_parameters_ : int
        The free parameters that ``aic`` and ``bic`` count.

    Examples
    --------
    >>> from skhmm import HMMClusterer
    >>> X = ["abababab", "bababa", "ababa", "aaaabbbb", "bbbaaaaa"]
    >>> clusterer = HMMClusterer(2, random_state=0).fit(X)
    >>> clusterer.labels_
    array([0, 0, 0, 1, 1])
    >>> clusterer.predict(["aaaaabbb"])
    array([1])
    """

    estimators_: list[SequenceModel]
    weights_: Array

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        estimator: SequenceModel | None = None,
        n_init: int = 8,
        max_iter: int = 300,
        tol: float = 1e-4,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.estimator = estimator
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : batch of sequences
            The training data. Each row of 2-D input is a sequence.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_sequences,), default=None
            How many times each sequence counts.

        Returns
        -------
        self
            The fitted clusterer.
        """
        for name in ("n_clusters", "n_init", "max_iter"):
            check_integer(name, getattr(self, name))
        check_non_negative("tol", self.tol)
        check_running_options(self.n_jobs, self.verbose)
        data = self._read_training(X)
        if len(data) < self.n_clusters:
            raise ValueError(
                f"X has n_samples={len(data)} sequences, fewer than n_clusters={self.n_clusters}."
            )
        kept, weights, _ = drop_weightless(data, sample_weight)
        model = self.estimator or suitable_hmm(kept, reg_covar=0.05)
        is_measured = self.estimator is None and type(model) is GaussianHMMEstimator
        self.uses_deltas_ = is_measured and _is_smooth(kept, weights)
        self._n_channels_ = data.n_channels
        data = self._with_deltas(data)

        models = [model] if self.estimator else _candidates(model)
        trainings = (self._fit_pooled(candidate, data, sample_weight) for candidate in models)
        trials = ((training, self._try_starts(training)) for training in trainings)
        training, best = min(trials, key=lambda trial: trial[1].bic(trial[0].batch))
        best = _advance(best, training.batch, self.max_iter, self.tol)
        warn_of(training.findings)

        labels = best.responsibilities.argmax(axis=1)
        sizes = np.bincount(labels, weights, self.n_clusters)
        order = np.argsort(-sizes, kind="stable")
        self.estimators_, self.weights_ = [best.models[k] for k in order], best.weights[order]
        self.converged_, self.n_iter_ = best.converged, best.n_rounds
        self.n_parameters_ = best.n_parameters
        self.labels_ = self._joint(training.model._encode(data, warn=False)).argmax(axis=1)
        if not best.converged:
            warn_user(
                f"HMMClusterer did not converge in max_iter={self.max_iter} rounds. Raise "
                "max_iter or tol.",
                ConvergenceWarning,
            )
        return self

    def _try_starts(self, training: Training) -> _Mixture:
        rng = make_generator(self.random_state)
        starts = _make_starts(training, self.n_clusters, self.n_init, rng)
        n_rounds = min(_TRIAL_ROUNDS, self.max_iter)
        advance = partial(_advance, batch=training.batch, n_rounds=n_rounds, tol=self.tol)
        trials = run_jobs(advance, starts, self.n_jobs, label="Starts", verbose=self.verbose)
        # Rounded, so that the earlier of two starts that agree wins whatever the order of X.
        return max(trials, key=lambda fit: round(fit.score, 8))

    def _with_deltas(self, data: Sequences) -> Sequences:
        check_flag("uses_deltas_", self.uses_deltas_)
        if not self.uses_deltas_:
            return data
        check_channel_count(data, self._n_channels_, type(self).__name__)
        return append_deltas(data, order=1, scale=0)

    def _encoded(self, X: Data) -> Batch:
        check_is_fitted(self)
        check_non_negative("n_parameters_", self.n_parameters_)
        model = self.estimators_[0]
        return model._encode(self._with_deltas(self._read(X, model, reset=False)))

    def _joint(self, batch: Batch) -> Array:
        weights = check_probabilities("weights_", self.weights_, (len(self.estimators_),))
        return _log_joint(self.estimators_, weights, batch)

    def predict_proba(self, X: Data) -> Array:
        """Compute the probability of each cluster.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray of shape (n_sequences, n_clusters)
            Each row sums to 1.
        """
        joint = self._joint(self._encoded(X))
        check_possible([joint.max(axis=1)])
        return softmax(joint, axis=1)

    def predict(self, X: Data) -> Array:
        """Pick the most probable cluster of each sequence.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray of shape (n_sequences,)
            The clusters, numbered as in ``labels_``.
        """
        return self.predict_proba(X).argmax(axis=1)

    def score_samples(self, X: Data) -> Array:
        """Compute the log-likelihood of each sequence under the mixture.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray of shape (n_sequences,)
            The log-likelihoods.
        """
        return logsumexp(self._joint(self._encoded(X)), axis=1)

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Compute the mean log-likelihood of a sequence.

        Parameters
        ----------
        X : batch of sequences
            The data.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_sequences,), default=None
            Weights for the mean.

        Returns
        -------
        float
            The mean of ``score_samples(X)``. Higher is better.
        """
        scores = self.score_samples(X)
        weights = check_weights(sample_weight, len(scores))
        return float(np.average(scores[weights > 0], weights=weights[weights > 0]))

    def aic(self, X: Data) -> float:
        """Compute Akaike's information criterion, ``2 p - 2 log L``.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        float
            Lower is better. ``p`` is ``n_parameters_``.
        """
        return float(-2 * self.score_samples(X).sum() + 2 * self.n_parameters_)

    def bic(self, X: Data) -> float:
        """Compute the Bayesian information criterion, ``p log n - 2 log L``.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        float
            Lower is better. ``n`` counts the steps that aren't missing, as for a single model.
        """
        batch = self._encoded(X)
        log_likelihood = logsumexp(self._joint(batch), axis=1).sum()
        n_observed = max(batch.count_observed(), 1)
        return float(self.n_parameters_ * np.log(n_observed) - 2 * log_likelihood)


def _log_joint(models: list[SequenceModel], weights: Array, batch: Batch) -> Array:
    return np.column_stack([model._log_likelihoods(batch) for model in models]) + log_of(weights)


def _candidates(hmm: SequenceModel) -> list[SequenceModel]:
    """List the default models. Small ones matter: one with spare states can hold two clusters."""
    hmms = [clone(hmm).set_params(n_states=n_states) for n_states in (1, 2, 4)]
    return [MarkovChain(), *hmms] if hmm._is_symbolic else hmms


def _is_smooth(data: Sequences, weights: Array) -> bool:
    """Tell whether a channel's change tends to go on at the next step, so that slopes mean much."""
    values = np.asarray(to_numbers(data).values)
    owners = data.owners(np.arange(len(values)))
    changes, weights = np.diff(values, axis=0), weights[owners[2:]] * (owners[2:] == owners[:-2])
    agreements = np.nan_to_num(np.sign(changes[1:]) * np.sign(changes[:-1]))
    return bool(weights @ agreements.mean(axis=1) > _LEAST_AGREEMENT * weights.sum())


def _project(training: Training, rng: np.random.Generator) -> Array:
    """Give each sequence a point, near those of the sequences that pull the model the same way.

    Weighting the data at random moves the model a little. What that does to a sequence's
    likelihood is a random projection of its Fisher score, which any kind of model can give.
    """
    model, batch, ranks = training.model, training.batch, training.ranks
    shares = rng.exponential(size=(_N_PROJECTIONS, ranks.max() + 1))[:, ranks]
    points = np.column_stack(
        [retrained(model, batch, s, 1)._log_likelihoods(batch) for s in shares]
    )
    points = (points - points.mean(axis=1, keepdims=True)) / batch.lengths.clip(1)[:, np.newaxis]
    return points - np.average(points, axis=0, weights=batch.weights)


def _make_starts(
    training: Training, n_clusters: int, n_starts: int, rng: np.random.Generator
) -> list[_Mixture]:
    """Group the sequences by k-means on their points, or on the directions of those.

    Most starts train each group's model afresh; every third goes on from the pooled one.
    """
    pooled, batch = training.model, training.batch
    points, starts = _project(training, rng), []
    for number in range(n_starts):
        groups = _group(points if number % 2 else normalize(points), batch.weights, n_clusters, rng)
        models = [retrained(pooled, batch, g, _FIRST_PASSES, number % 3 < 2) for g in groups.T]
        starts.append(_Mixture(models, np.full(n_clusters, 1 / n_clusters), groups))
    return starts


def _group(points: Array, weights: Array, n_groups: int, rng: np.random.Generator) -> Array:
    """Return the one-hot groups of the tightest of several runs of k-means."""

    def between_groups(groups: Array) -> float:
        shares = groups.T * weights / weights.sum()
        squares = np.square(shares @ points).sum(axis=1) / shares.sum(axis=1).clip(1e-300)
        return round(float(squares.sum()), 10)

    runs = (cluster(points, weights, n_groups, rng) for _ in range(_N_GROUPINGS))
    return max(runs, key=between_groups)


def _advance(fit: _Mixture, batch: Batch, n_rounds: int, tol: float) -> _Mixture:
    """Continue EM until it converges, or has had ``n_rounds`` in all."""
    while not fit.converged and fit.n_rounds < n_rounds:
        stop_if_abandoned()
        shares = np.where(fit.responsibilities > _LEAST_SHARE, fit.responsibilities, 0.0)
        pairs = zip(fit.models, shares.T, strict=True)
        models = [retrained(model, batch, share, _PASSES) for model, share in pairs]
        weights = np.average(fit.responsibilities, axis=0, weights=batch.weights)
        joint = _log_joint(models, weights, batch)
        score = float(batch.weights @ logsumexp(joint, axis=1)) / batch.n_steps
        converged = score - fit.score < tol
        fit = _Mixture(models, weights, softmax(joint, axis=1), score, fit.n_rounds + 1, converged)
    return fit
