"""A vector of counts a step."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import gammaln

from .._base import saveable
from .._checks import check_non_negative
from .._typing import Array, Arrays
from ..sequences.batch import Subsample
from . import tails
from .arithmetic import log_of, over_probabilities
from .constraints import check_emission_prior
from .exponential_family import ExponentialFamily


@saveable
class Multinomial(ExponentialFamily):
    """How the trials of each step fall among the columns, such as the word counts of a post.

    Each step's total is taken as given, and may differ. A step that lacks a column is missing.

    Parameters
    ----------
    emission_prior : float or array-like, default=0.2
        A pseudo-count added to each column's total; 0 gives plain maximum likelihood. An array
        gives one for each column, or for each state and column.
    n_trials : int, default=None
        The total of each step in samples and forecasts. None takes the mean training total.

    Attributes
    ----------
    probabilities_ : ndarray of shape (n_states, n_columns)
        The probability of each column at one trial.
    mean_total_ : float
        The mean total of a training step.

    Examples
    --------
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.Multinomial(emission_prior=0))
    >>> model.fit([[1, 2], [0, 4], [1, 0]]).emissions_.probabilities_
    array([[0.25, 0.75]])
    """

    parameters = {"probabilities": "simplex"}
    support = "count"
    is_joint = True
    _location = "probabilities"
    probabilities_: Array
    mean_total_ = 1.0

    def __init__(self, *, emission_prior: ArrayLike = 0.2, n_trials: int | None = None) -> None:
        self.emission_prior = emission_prior
        self.n_trials = n_trials

    def _check_settings(self) -> None:
        check_emission_prior(self.emission_prior)
        check_non_negative("n_trials", self._n_trials())

    def _n_trials(self) -> int:
        return max(round(self.mean_total_), 1) if self.n_trials is None else self.n_trials

    def _fit_encoder(
        self, summaries: list[Subsample], old: Self | None, given: Mapping[str, object]
    ) -> Self:
        new, sample = super()._fit_encoder(summaries, old, given), Subsample.join(summaries)
        totals = sample.values[0].sum(axis=1)
        if old is None and (is_seen := totals == totals).any():
            new.mean_total_ = float(np.average(totals[is_seen], weights=sample.weights[is_seen]))
        return new

    def _sufficient_statistics(self, x: Array) -> Sequence[Array]:
        totals = x.sum(axis=1, keepdims=True)
        return x + 0 * totals, gammaln(totals + 1) - gammaln(x + 1).sum(axis=1, keepdims=True)

    def _natural_parameters(self) -> tuple[Sequence[Array], Array]:
        ones = np.ones((self.n_states_, 1))  # for the log of the multinomial coefficient
        return [log_of(self.probabilities_), ones], 0 * ones

    def _estimate(self, counts: Array, means: Sequence[Array]) -> Arrays:
        totals = counts * means[0] + self._pseudo_counts()["probabilities"]
        return {"probabilities": totals / totals.sum(axis=1, keepdims=True)}

    def _pseudo_counts(self) -> dict[str, Array | float]:
        shape = self.n_states_, self.n_columns_
        return {"probabilities": check_emission_prior(self.emission_prior, shape)}

    def _coordinates(self, encoded: Sequence[Array], weights: Array) -> Array:
        counts = np.nan_to_num(encoded[0][:, :-1]) + 0.25
        roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True))
        return roots - np.average(roots, axis=0, weights=weights)

    def _derivatives(self, counts: Array, totals: Sequence[Array]) -> Arrays:
        return {"probabilities": over_probabilities(totals[0], self.probabilities_)}

    def _tails(self, encoded: Sequence[Array]) -> Array:
        x = self._observed(encoded)[:, np.newaxis]
        return tails.of_scipy(stats.binom(x.sum(axis=2, keepdims=True), self.probabilities_), x)

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        rows = self.probabilities_ / self.probabilities_.sum(axis=1, keepdims=True)
        return rng.multinomial(self._n_trials(), rows[states])

    def mean_and_variance(self) -> tuple[Array, Array]:
        means = self._n_trials() * self.probabilities_
        return means, means * (1 - self.probabilities_)
