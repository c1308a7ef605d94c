"""The likelihood of a linear-chain conditional random field, and its maximum."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.sparse import csr_array
from threadpoolctl import ThreadpoolController

from .._checks import MOST_VALUES
from .._typing import Array
from ..inference.queries import check_possible
from .labels import Labelled, count_moves
from .scoring import CRFScorer

MOST_WEIGHTS = MOST_VALUES // 25  # L-BFGS holds about 25 copies of them
_WINDOW = 10  # iterations; single ones often gain little, far from the optimum
# Chosen by the iterations on four tagged data sets; the curvatures save a third of the steps.
_CORRECTIONS, _FEATURE_CURVATURE, _MOVE_CURVATURE = 6, 0.1, 0.055
_thread_pools = cache(ThreadpoolController)  # finding them takes longer than a small fit


def _pattern(matrix: csr_array) -> csr_array:
    """Mark each stored entry with 1, even if its value is 0."""
    return csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)


class Likelihood:
    """The log-likelihood of some labels, as a function of one vector: weights, then moves.

    A feature has a weight for each label that it occurs with. If ``is_wide``, a common feature has
    one for the other labels too, with which it can count against them.
    """

    def __init__(
        self,
        features: csr_array,
        labelled: Labelled,
        is_allowed: Array,
        is_wide: bool,
        n_jobs: int | None,
    ) -> None:
        offsets, labels, n_labels = labelled.data.offsets, labelled.labels, labelled.n_labels
        entries = labelled.step_weights, labels.clip(0), np.arange(len(labels) + 1)
        by_label = csr_array(entries, (len(labels), n_labels))
        pairs = csr_array(_pattern(features).T @ by_label)
        if is_wide:
            is_common = pairs.sum(axis=1)[:, np.newaxis] >= n_labels / 2
            pairs = pairs + csr_array(is_common) @ csr_array(np.ones((1, n_labels)))
        if (n_weights := pairs.nnz + n_labels**2) > MOST_WEIGHTS:
            raise ValueError(
                f"The tagger would have {n_weights:,} weights, over the limit of "
                f"{MOST_WEIGHTS:,}. Use fewer features, labels or sequences."
            )
        sums = csr_array(features.T @ by_label)[pairs.tocoo().coords] if pairs.nnz else []
        moves = count_moves(labels, offsets, labelled.weights, n_labels).toarray()[:-1, :-1]
        self.pairs, self._observed = pairs, np.append(sums, moves)
        self._scorer = CRFScorer(features, pairs, offsets, is_allowed, n_jobs)
        self._free = replace(self._scorer.batch, given_weights=labelled.weights)
        self._clamped = None if labelled.is_known.all() else replace(self._free, states=labels)

    def split(self, parameters: Array) -> tuple[Array, Array]:
        weights, moves = np.split(parameters, [self.pairs.nnz])
        return weights, moves.reshape(-1, self.pairs.shape[1])

    def __call__(self, parameters: Array) -> tuple[float, Array]:
        """Return the log-likelihood and its gradient."""
        repeats = self._free.weights
        log_z, expected = self._scorer.log_sums(*self.split(parameters), self._free)
        if self._clamped is None:
            return self._observed @ parameters - repeats @ log_z, self._observed - expected
        agreeing, observed = self._scorer.log_sums(*self.split(parameters), self._clamped)
        check_possible([agreeing], "Set forbid_unseen_transitions=False.")
        return repeats @ (agreeing - log_z), observed - expected


class CRFFit(NamedTuple):
    weights: csr_array
    """``(features, labels)``."""
    moves: Array
    history: list[float]
    converged: bool


@dataclass
class CRFTrainer:
    """Maximises the log-likelihood less ``alpha`` times the sum of the squared parameters."""

    is_allowed: Array
    is_wide: bool
    max_iter: int
    tol: float
    n_jobs: int | None

    def fit(
        self,
        features: csr_array,
        labelled: Labelled,
        alpha: float,
        on_pass: Callable[[], object] = lambda: None,
    ) -> CRFFit:
        # Equal columns, such as the features of a word that occurs once, end with equal weights.
        # So each group of them is fitted as one. Two random sums tell which are equal.
        draws = np.random.default_rng(0).random((2, features.shape[0]))
        keys = draws[0] @ features + 1j * (draws[1] @ _pattern(features))
        _, firsts, groups, sizes = np.unique(keys, True, True, True)
        features = features[:, firsts]
        likelihood = Likelihood(features, labelled, self.is_allowed, self.is_wide, self.n_jobs)
        pairs, n_moves = likelihood.pairs, labelled.n_labels**2
        n_pairs = np.diff(pairs.indptr)
        copies = np.append(sizes.repeat(n_pairs), np.ones(n_moves))
        penalties = 2 * alpha / copies

        # L-BFGS works in units of each parameter's likely curvature. That grows only as the root
        # of a feature's count, as common features soon leave little doubt about the label.
        weights = labelled.step_weights
        squares, counts = weights @ features.power(2), weights @ _pattern(features)
        of_features = _FEATURE_CURVATURE * squares.repeat(n_pairs) / np.sqrt(counts.repeat(n_pairs))
        of_moves = np.full(n_moves, _MOVE_CURVATURE * np.sqrt(weights.sum()))
        curvatures = penalties + np.append(of_features, of_moves)
        units = np.where(curvatures > 0, curvatures, 1.0) ** -0.5

        def loss(scaled: Array) -> tuple[float, Array]:
            parameters = scaled * units
            log_likelihood, gradient = likelihood(parameters)
            pull = penalties * parameters
            return float(pull @ parameters / 2 - log_likelihood), (pull - gradient) * units

        history: list[float] = []

        def record(intermediate_result: OptimizeResult) -> None:
            history.append(last := -intermediate_result.fun)
            on_pass()
            if len(history) > _WINDOW and last - history[-1 - _WINDOW] < self.tol * max(-last, 1):
                raise StopIteration

        limits = {"maxiter": self.max_iter, "maxfun": np.inf, "ftol": 0.0, "gtol": 1e-10}
        # NumPy's and SciPy's BLAS threads spin against each other: 20 times slower on two busy
        # cores. With one, the result doesn't depend on the number of cores either.
        with _thread_pools().limit(limits=1, user_api="blas"):
            result = minimize(
                loss, np.zeros(len(units)), method="L-BFGS-B", jac=True, callback=record,
                options=limits | {"maxcor": _CORRECTIONS},
            )  # fmt: skip
        values, moves = likelihood.split(result.x * units / copies)
        fitted = csr_array((values, pairs.indices, pairs.indptr), pairs.shape)[groups]
        return CRFFit(fitted, moves.copy(), history or [-result.fun], result.status != 1)
