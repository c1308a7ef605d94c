"""Recognition by a linear model on Fisher scores."""

from collections.abc import Mapping
from itertools import compress, product
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, all_or_nothing, forget_fit, saveable
from .._checks import ParameterError, check_floats, check_non_negative, check_weights, warn_user
from .._typing import Array, Data, Seed
from ..models.base import drop_weightless
from ..models.choice import OptionalEstimatorMixin
from ..models.hmm import HMMEstimator
from ..models.labels import log_odds, warn_if_marks_unlabelled
from ..sequences.classes import read_class_labels
from ..sequences.packed import Sequences
from .chains import ORDERS, Chains, chain_evidence, fit_chains, held_out_evidence
from .fisher import FisherScores, read_batch
from .linear import calibrate, fit_linear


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
    penalty_ : float
        The ridge penalty, as a share of the scores' total variance.
    chains_ : dict
        With the default on symbols, a ``MarkovChain`` for each class, by the number of the
        channel of symbols and the order. Only those that helped are kept.
    chain_coef_ : ndarray of shape (n_chains,)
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
        self.coef_ = np.zeros((len(self.classes_), scores._n_features_out))
        self.intercept_ = np.zeros(len(self.classes_))
        self.penalty_, self.chain_coef_ = 0.0, np.zeros(0)
        self.chains_: Chains = {}
        if len(present) == 1:
            return
        members = targets[:, np.newaxis] == present
        table = scores._table(data, np.float32)
        ridge, self.penalty_, outputs = fit_linear(table, members, weights)
        evidence, held = [outputs], slice(len(outputs))
        if alphabets := list(scores.alphabets_.values()):
            batch, keys = (
                scores._encode(data, warn=False),
                list(product(range(len(alphabets)), ORDERS)),
            )
            evidence += held_out_evidence(keys, alphabets, batch, members, len(outputs))
        factors = calibrate(np.array(evidence), members[held], weights[held])
        self.coef_[present] = factors[0] * ridge.coef
        self.intercept_[present] = factors[0] * ridge.intercept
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
        coef = check_floats("coef_", self.coef_, (np.size(self.classes_), scores._n_features_out))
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
