"""Recognition by a linear model on Fisher scores."""

from collections.abc import Mapping
from itertools import compress, product
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import issparse
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, all_or_nothing, forget_fit, saveable
from .._checks import ParameterError, check_floats, check_non_negative, check_weights, warn_user
from .._typing import Array, Data, Seed
from ..emissions.categorical import Categorical
from ..models.base import drop_weightless
from ..models.choice import OptionalEstimatorMixin
from ..models.hmm import HMMEstimator
from ..models.labels import log_odds, warn_if_marks_unlabelled
from ..sequences.batch import Batch
from ..sequences.classes import read_class_labels
from ..sequences.packed import Sequences
from .chains import ORDERS, Chains, chain_evidence, fit_chains
from .fisher import FisherScores, read_batch

_PENALTIES = np.geomspace(0.01, 1, 5)  # as shares of the scores' total variance
_SAMPLED_ROWS = 64  # that show that variance
_N_FOLDS = 4
_MOST_LEFT_OUT = 1000
"""Leave-one-out needs a square matrix of this size. With more sequences, some are held out."""


@saveable
class DiscriminativeHMMClassifier(OptionalEstimatorMixin, ClassifierMixin, Estimator):
    """Classifies whole sequences by a linear model on their Fisher scores.

    This is the classifier to pick for accuracy. :class:`FisherScores` describes each sequence,
    and scikit-learn's ridge regression tells the classes apart. Its outputs are turned into
    probabilities by a factor that is learned on sequences that it has left out.

    Parameters
    ----------
    estimator : skhmm HMM, default=None
        The model of all classes together, as in :class:`FisherScores`. The default takes numbers,
        symbols or both, and is usually more accurate than any one model.
    class_weight : "balanced" or dict, default=None
        A factor on the weight of each class's sequences. "balanced" gives the classes equal
        totals. A label that a dict leaves out has the factor 1.
    n_jobs : int, default=None
        The number of threads that compute scores; -1 means all cores. Results don't depend on it.
    random_state : int, RandomState or Generator, default=None
        When set, seeds the models in place of their own ``random_state``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. A class that has had no weight has probability 0.
    class_count_ : ndarray of shape (n_classes,)
        The total weight of each class, with ``class_weight`` applied.
    fisher_scores_ : FisherScores
        The fitted transformer.
    coef_ : ndarray of shape (n_classes, n_scores)
        The weight of each score for each class.
    intercept_ : ndarray of shape (n_classes,)
        What is added to the weighted scores, to give log probabilities up to a constant.
    alpha_ : float
        The ridge penalty, for sample weights whose mean is 1.
    chains_ : dict
        With the default on symbols, a ``MarkovChain`` for each class, by the number of the
        channel of symbols and the order. Only those that helped are kept.
    chain_coef_ : ndarray of shape (len(chains_),)
        The factor on their log-likelihoods, which are divided by the root of the length.

    Examples
    --------
    >>> import numpy as np
    >>> from skhmm import DiscriminativeHMMClassifier
    >>> rng = np.random.default_rng(0)
    >>> periods = [3, 4] * 20
    >>> X = [np.sin(np.arange(rng.integers(40, 80)) / p + rng.normal()) for p in periods]
    >>> classifier = DiscriminativeHMMClassifier(random_state=0).fit(X[:30], periods[:30])
    >>> classifier.score(X[30:], periods[30:])
    1.0
    """

    def __init__(
        self,
        estimator: HMMEstimator | None = None,
        *,
        class_weight: Mapping | str | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = FisherScores(self.estimator).__sklearn_tags__().input_tags
        return tags

    def _class_factors(self, totals: Array) -> Array:
        given, labels = self.class_weight, self.classes_.tolist()
        if isinstance(given, str) and given == "balanced":
            return totals.mean() / np.where(totals > 0, totals, np.inf)
        given = {} if given is None else given
        # As in scikit-learn, a fold may lack a class, so long as no other is left unnamed.
        if not isinstance(given, Mapping) or (
            set(given) - set(labels) and set(labels) - set(given)
        ):
            raise ParameterError(
                "class_weight must be None, 'balanced' or a dict whose keys are among the labels "
                f"{labels!r:.100}; got {given!r:.60}."
            )
        factors = np.array(
            [check_non_negative("Each class_weight", given.get(c, 1)) for c in labels]
        )
        if not factors @ totals:
            raise ParameterError("class_weight leaves no sequence with any weight.")
        return factors

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train the HMMs, and then the linear model.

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
        scores = FisherScores(self.estimator, n_jobs=self.n_jobs, random_state=self.random_state)
        scores._check_params()
        forget_fit(self)
        data = read_batch(self, X, self.estimator, reset=True)
        self.classes_, targets = read_class_labels(y, len(data))
        if data.lengths.max() == 1:
            warn_user(
                "Every sequence in X has one step. If each row is a sequence, give X the shape "
                "(n_sequences, n_steps, n_channels), as in X.reshape(n_sequences, n_steps, -1)."
            )
        weights = check_weights(sample_weight, len(data))
        weights = weights * self._class_factors(np.bincount(targets, weights))[targets]
        data, weights, kept = drop_weightless(data, weights)
        targets = targets[kept]
        warn_if_marks_unlabelled(self.classes_, data, targets, "drop those sequences")
        self.class_count_ = np.bincount(targets, weights, len(self.classes_))
        chosen, weights = scores._learn(data, targets, weights)
        self.fisher_scores_ = scores
        self._fit_linear(data.take(chosen), targets[chosen], weights / weights.mean())
        return self

    def _fit_linear(self, data: Sequences, targets: Array, weights: Array) -> None:
        scores, present = self.fisher_scores_, np.unique(targets)
        self.coef_ = np.zeros((len(self.classes_), scores.n_scores_))
        self.intercept_ = np.zeros(len(self.classes_))
        self.alpha_, self.chain_coef_ = 0.0, np.zeros(0)
        self.chains_: Chains = {}
        if len(present) == 1:
            return
        members = targets[:, np.newaxis] == present
        ridge, self.alpha_, outputs = _fit_ridge(scores, data, 1.0 * members, weights)
        evidence, held = [outputs], slice(len(outputs))
        if alphabets := list(scores.alphabets_.values()):
            batch, keys = (
                scores._encode(data, warn=False),
                list(product(range(len(alphabets)), ORDERS)),
            )
            evidence += _held_out_evidence(keys, alphabets, batch, members, len(outputs))
        factors = _calibrate(np.array(evidence), members[held], weights[held])
        self.coef_[present] = factors[0] * ridge.coef_
        self.intercept_[present] = factors[0] * ridge.intercept_
        if (is_useful := factors[1:] > 0).any():
            members = targets[:, np.newaxis] == np.arange(len(self.classes_))
            self.chains_ = fit_chains(list(compress(keys, is_useful)), alphabets, batch, members)
            self.chain_coef_ = factors[1:][is_useful]

    def predict_log_proba(self, X: Data) -> Array:
        """Compute the log probability of each class.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray of shape (n_sequences, n_classes)
            In the order of ``classes_``.
        """
        check_is_fitted(self)
        scores = self.fisher_scores_
        data = read_batch(self, X, scores.estimator_, reset=False)
        coef = check_floats("coef_", self.coef_, (np.size(self.classes_), scores.n_scores_))
        intercept = check_floats("intercept_", self.intercept_, np.shape(self.classes_))
        has_weight = check_floats("class_count_", self.class_count_, coef.shape[:1]) > 0
        if intercept.ndim != 1 or not has_weight.any():
            raise ValueError("classes_ must be flat, and some class_count_ must be above 0.")
        logits = np.vstack([table @ coef.T for _, table in scores._tables(data, np.float64)])
        if self.chains_ and len(data.values):
            evidence = chain_evidence(self.chains_, scores._encode(data, warn=False))
            factors = check_floats("chain_coef_", self.chain_coef_, (len(evidence),))
            logits += np.tensordot(factors, evidence, 1)
        return log_softmax(np.where(has_weight, logits + intercept, -np.inf), axis=1)

    def predict_proba(self, X: Data) -> Array:
        """Compute the probability of each class.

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

    def decision_function(self, X: Data) -> Array:
        """Compute the log odds of each class.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray of shape (n_sequences, n_classes), or (n_sequences,) for two classes
            Each class against the rest, or ``classes_[1]`` against ``classes_[0]``.
        """
        return log_odds(self.predict_log_proba(X))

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


def _fit_ridge(
    scores: FisherScores, data: Sequences, indicators: Array, weights: Array
) -> tuple[Any, float, Array]:
    """Return the regression, its penalty, and its outputs for the first rows when left out."""
    from sklearn.linear_model import Ridge, RidgeCV  # slow to import

    is_small = len(data) <= _MOST_LEFT_OUT
    table = scores._table(data, np.float64 if is_small else np.float32)
    some = table[:_SAMPLED_ROWS]
    variance = (some * some).sum() / some.shape[0] - (some.mean(axis=0) ** 2).sum()
    alphas = _PENALTIES * max(float(variance), 1e-3)
    if is_small:
        # Given a scorer, it stores leave-one-out outputs rather than their errors.
        search = RidgeCV(alphas, scoring="neg_mean_squared_error", store_cv_results=True)
        best = abs(alphas - search.fit(table, indicators, weights).alpha_).argmin()
        return search, float(alphas[best]), search.cv_results_[:, :, best]
    alpha, n_held = float(np.median(alphas)), min(len(data) // 5, 2 * _MOST_LEFT_OUT)
    ridge = Ridge(alpha, solver="sparse_cg" if issparse(table) else "cholesky", tol=1e-3)
    outputs = ridge.fit(table[n_held:], indicators[n_held:], weights[n_held:]).predict(
        table[:n_held]
    )
    return ridge.set_params(copy_X=False).fit(table, indicators, weights), alpha, outputs


def _held_out_evidence(
    keys: list[tuple[int, int]],
    alphabets: list[Categorical],
    batch: Batch,
    members: Array,
    n_held: int,
) -> list[Array]:
    """Score the first sequences by chains that were trained without them."""
    rows, parts = np.arange(len(batch)), []
    for fold in np.array_split(rows[:n_held], min(_N_FOLDS, n_held) if n_held == len(rows) else 1):
        chains = fit_chains(keys, alphabets, batch, members & ~np.isin(rows, fold)[:, np.newaxis])
        parts.append(chain_evidence(chains, batch.take(fold)))
    return list(np.concatenate(parts, axis=1))


def _calibrate(evidence: Array, members: Array, weights: Array) -> Array:
    """Find the factor on each ``(sequences, classes)`` table that minimises their sum's log-loss.

    As in Platt's method, softened labels keep the factors finite where nothing is wrong.
    """
    doubt, shares = 0.25 / (len(members) + 1), weights[:, np.newaxis] / weights.sum()
    labels = (1 - doubt) * members + doubt / members.shape[1]
    spreads = evidence.std(axis=(1, 2)).clip(1e-3)

    def loss(factors: Array) -> tuple[float, Array]:
        log_proba = log_softmax(np.tensordot(factors / spreads, evidence, 1), axis=1)
        slopes = np.tensordot(evidence, shares * (np.exp(log_proba) - labels)) / spreads
        return -(shares * labels * log_proba).sum(), slopes

    # Leaving one of very few sequences out misleads, so the linear model always keeps a say.
    bounds = [(spreads[0], None)] + [(0, None)] * (len(evidence) - 1)
    start = np.eye(len(evidence))[0] * 8 * spreads[0]
    return minimize(loss, start, jac=True, bounds=bounds).x / spreads
