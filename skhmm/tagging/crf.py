"""Tagging each step of a sequence by a linear-chain conditional random field."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._base import all_or_nothing, forget_fit, saveable
from .._checks import (
    check_flag,
    check_floats,
    check_integer,
    check_non_negative,
    check_option,
    check_running_options,
    warn_user,
)
from .._parallel import progress_bar
from .._typing import Array, Arrays, Data
from ..inference import queries
from ..inference.runner import Runner
from ..sequences.alphabet import symbol_array
from ..sequences.features import check_channel_count, read_input
from ..sequences.numbers import NOTHING_MESSAGE
from ..sequences.packed import Sequences
from ..sequences.reading import is_two_dimensional
from .base import METHODS, Tagger
from .dicts import with_plain_steps
from .features import Column, describe_columns, feature_matrix
from .labels import MOST_LETTERS, UNKNOWN_LABEL, Labelled, encode_labels, read_labels, seen_moves
from .likelihood import CRFFit, CRFTrainer
from .model import decode
from .scoring import CRFScorer
from .search import FEWEST_TO_CHOOSE, folds, is_clearly_better

MOST_LABELS, MOST_WINDOW = 1000, 100
_ALPHAS = (100.0, 10.0, 1.0, 0.1)
"""Text and dicts take the last, as it beat larger ones in cross-validation on English."""
_TRIAL_TOL = 1e-2


@saveable
class DiscriminativeHMMTagger(Tagger):
    """Labels each step of a sequence, by a linear-chain conditional random field (CRF).

    A CRF has an HMM's chain of labels, but models only the labels, given the whole sequence. So
    it can weigh many overlapping features of each step. Words, other symbols and numbers have
    built-in ones. A step that is a dict gives its own, as in sklearn-crfsuite.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        Training maximises the log-likelihood less ``alpha`` times the sum of the squared weights;
        it is CRFsuite's ``c2``. "auto" is 0.1 for dicts and for text. Otherwise held-out
        training data chooses it.
    window : int or "auto", default="auto"
        How many symbols on each side of a step are its features. "auto" is 6 for alphabets of
        up to 100 symbols, and 2 for larger ones and for words.
    method : {"auto", "viterbi", "posterior"}, default="auto"
        Whether to predict the best whole path, or the best label at each step. "auto" is
        "posterior" if that tags the training data clearly better, unless
        ``forbid_unseen_transitions``.
    forbid_unseen_transitions : bool, default=False
        Whether to allow only the starts, moves and ends that the labels show, so that the
        Viterbi output of a scheme such as B/I/O is always well formed.
    max_iter : int, default=1000
        The most iterations of L-BFGS.
    tol : float, default=1e-4
        Training has converged when ten iterations improve the objective by less than this share.
    n_jobs : int, default=None
        The number of threads; -1 means all cores. Results don't depend on it.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    state_features_ : dict
        The weight of each ``(feature, label)`` that has one.
    transition_weights_ : ndarray of shape (n_classes, n_classes)
        The weight of a move from the row's label to the column's.
    alpha_ : float
        The penalty that was used.
    method_ : str
        The decoding that ``method="auto"`` stands for.
    history_ : ndarray of shape (n_iterations,)
        The penalised log-likelihood, iteration by iteration.
    n_iter_ : int
        The number of iterations.
    converged_ : bool
        Whether training met ``tol``.

    See Also
    --------
    HMMTagger : Quicker to train, and can learn from unlabelled sequences.

    Examples
    --------
    >>> from skhmm import DiscriminativeHMMTagger
    >>> X = [["the", "dog", "barks"], ["a", "cat", "sleeps"], ["dogs", "bark"]]
    >>> y = [["DET", "NOUN", "VERB"], ["DET", "NOUN", "VERB"], ["NOUN", "VERB"]]
    >>> DiscriminativeHMMTagger().fit(X, y).predict([["the", "bird", "sings"]])[0].tolist()
    ['DET', 'NOUN', 'VERB']
    """

    _columns_: list[tuple]
    """Each ``Column``, as plain data."""
    _vocabulary_: dict[str, int]
    _arrays_: Arrays
    """The sparse weights, and which starts, moves and ends are allowed."""

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        window: int | str = "auto",
        method: str = "auto",
        forbid_unseen_transitions: bool = False,
        max_iter: int = 1000,
        tol: float = 1e-4,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.window = window
        self.method = method
        self.forbid_unseen_transitions = forbid_unseen_transitions
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_params(self) -> None:
        if not (isinstance(self.alpha, str) and self.alpha == "auto"):
            check_non_negative("alpha, unless it is 'auto',", self.alpha)
        if not (isinstance(self.window, str) and self.window == "auto"):
            check_integer("window, unless it is 'auto',", self.window, 0, MOST_WINDOW)
        check_option("method", self.method, METHODS)
        check_flag("forbid_unseen_transitions", self.forbid_unseen_transitions)
        check_integer("max_iter", self.max_iter)
        check_non_negative("tol", self.tol)
        check_running_options(self.n_jobs, self.verbose)

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Learn from sequences whose labels are known, wholly or in part.

        Parameters
        ----------
        X : batch of sequences, or one series as a table
            The training data. A step is a symbol, a number, a row of those, or a dict.
        y : a sequence of labels for each sequence, or array-like of shape (steps,)
            One label a step. None marks an unlabelled step, which may have any label.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each sequence counts. If most weights are below 1, they are taken as
            relative to their median.

        Returns
        -------
        self
            The fitted tagger.
        """
        self._check_params()
        forget_fit(self)
        X = with_plain_steps(X, wants_dicts=None)
        self._rows = self._choose_reading(X, y, takes_symbols=False)
        data = read_input(self, X, self._rows, reset=True, check=True)
        labelled = self._learn_labels(data, y, sample_weight).with_relative_weights()
        if labelled.n_labels > MOST_LABELS:
            raise ValueError(
                f"y has {labelled.n_labels:,} distinct labels, over the limit of {MOST_LABELS:,}. "
                "Merge some, or use HMMTagger."
            )
        if not labelled.is_known.all():  # a sequence with no label says nothing here
            owners = labelled.data.owners(np.arange(len(labelled.labels)))
            labelled = labelled.where(np.isin(owners, owners[labelled.is_known]))
        columns = describe_columns(labelled, None if isinstance(self.window, str) else self.window)
        kinds = {column.kind for column in columns}
        self._columns_, self._vocabulary_ = list(map(tuple, columns)), {}
        features = feature_matrix(labelled.data, columns, self._vocabulary_, is_training=True)
        if not features.nnz:
            raise ValueError(NOTHING_MESSAGE)
        if is_two_dimensional(X) and len(columns) == 1 and kinds != {"numbers"}:
            self._rows = "symbols"  # which reads a column alike, and takes lists of symbols too

        is_allowed = np.ones((labelled.n_labels + 1,) * 2, bool)
        trainer = CRFTrainer(is_allowed, "dicts" not in kinds, self.max_iter, self.tol, self.n_jobs)
        is_text = any(c.kind == "words" and c.n_symbols > MOST_LETTERS for c in columns)
        if not isinstance(self.alpha, str):
            self.alpha_ = float(self.alpha)
        elif "dicts" in kinds or is_text or labelled.is_known.sum() < FEWEST_TO_CHOOSE:
            self.alpha_ = _ALPHAS[-1]
        else:
            self.alpha_ = _choose_alpha(replace(trainer, tol=_TRIAL_TOL), features, labelled)
        if self.forbid_unseen_transitions:
            trainer.is_allowed = seen_moves(labelled)
        with progress_bar("Iterations", self.verbose, None) as bar:
            fit = trainer.fit(features, labelled, self.alpha_, bar.update)
        self._keep(fit, trainer.is_allowed)
        self.method_ = "viterbi" if self.method == "auto" else self.method
        if self.method == "auto" and not self.forbid_unseen_transitions:
            self.method_ = _choose_method(self._runner_of(features, labelled.data), labelled)
        if not fit.converged:
            message = f"{type(self).__name__} did not converge in {self.max_iter} iterations."
            warn_user(message + " Raise max_iter, tol or alpha.", ConvergenceWarning)
        return self

    def _keep(self, fit: CRFFit, is_allowed: Array) -> None:
        weights, self.transition_weights_, history, self.converged_ = fit
        self.history_, self.n_iter_ = np.array(history), len(history)
        self._arrays_ = {"values": weights.data, "labels": weights.indices}
        self._arrays_ |= {"bounds": weights.indptr, "is_allowed": is_allowed}

    def _weights(self) -> csr_array:
        arrays = self._arrays_
        shape = len(arrays["bounds"]) - 1, len(arrays["is_allowed"]) - 1
        return csr_array((arrays["values"], arrays["labels"], arrays["bounds"]), shape)

    @property
    def state_features_(self) -> dict[tuple[str, Any], float]:
        """The weight of each ``(feature, label)`` that has one."""
        check_is_fitted(self)
        weights, names = self._weights().tocoo(), np.array(list(self._vocabulary_), object)
        pairs = zip(
            names[weights.row], np.asarray(self.classes_)[weights.col].tolist(), strict=True
        )
        return dict(zip(pairs, weights.data.tolist(), strict=True))

    def _runner_of(self, features: csr_array, data: Sequences) -> Runner:
        is_allowed = self._arrays_["is_allowed"]
        n_labels = len(is_allowed) - 1
        if np.shape(self.classes_) != (n_labels,):
            raise ValueError(f"classes_ must have {n_labels} labels, as in training.")
        moves = check_floats("transition_weights_", self.transition_weights_, (n_labels, n_labels))
        return _runner(features, data, self._weights(), moves, is_allowed, self.n_jobs)

    def _runner(self, X: Data) -> tuple[Runner, Sequences]:
        check_is_fitted(self)
        self._check_params()
        columns = [Column(*column) for column in self._columns_]
        X = with_plain_steps(X, wants_dicts=columns[0].kind == "dicts")
        data = read_input(self, X, self._rows, reset=False, check=True)
        check_channel_count(data, len(columns), type(self).__name__)
        features = csr_array((0, len(self._vocabulary_)))
        if len(data.values):
            features = feature_matrix(data, columns, self._vocabulary_, is_training=False)
        return self._runner_of(features, data), data

    def _decode(self, X: Data, method: str) -> tuple[Array, Sequences]:
        runner, data = self._runner(X)
        labels = np.arange(runner.chain.n_states)
        return self._possible(decode(runner, labels, method, data.form == "series")), data

    def label_log_likelihood(self, X: Data, y: Data) -> float:
        """Compute the log probability of some labels, given their sequences.

        Parameters
        ----------
        X : batch of sequences, or one series as a table
            The data.
        y : as in ``fit``
            The labels. A step marked None may have any.

        Returns
        -------
        float
            The sum over the sequences; ``-inf`` if a label is not among ``classes_``.
        """
        runner, data = self._runner(X)
        labels = encode_labels(read_labels(y, data), symbol_array(self.classes_))
        runner = runner.without_end() if data.form == "series" else runner
        clamped = replace(runner, batch=replace(runner.batch, states=labels))
        agreeing = queries.log_likelihoods(clamped).sum()
        if UNKNOWN_LABEL in labels or agreeing == -np.inf:
            return -np.inf
        return float(agreeing - queries.log_likelihoods(runner).sum())


def _runner(
    features: csr_array,
    data: Sequences,
    weights: csr_array,
    moves: Array,
    is_allowed: Array,
    n_jobs: int | None,
) -> Runner:
    """Lay out only the weights of the features that occur, which keeps a short text quick."""
    used = np.flatnonzero(np.bincount(features.indices))
    weights = weights[used]
    scorer = CRFScorer(features[:, used], weights, data.offsets, is_allowed, n_jobs)
    return scorer.runner(weights.data, moves, scorer.batch)


def _choose_alpha(trainer: CRFTrainer, features: csr_array, labelled: Labelled) -> float:
    """Lower the penalty for as long as that makes each held-out label likelier."""
    splits, losses = list(folds(len(labelled.labels))), [np.inf]
    for alpha in _ALPHAS:
        loss = 0.0
        for is_trained, is_tested in splits:
            if not labelled.is_known[is_trained].any():
                continue
            fit = trainer.fit(features[is_trained], labelled.where(is_trained), alpha)
            test = labelled.where(is_tested)
            runner = _runner(
                features[is_tested], test.data, *fit[:2], trainer.is_allowed, trainer.n_jobs
            )
            chances = queries.smoothed(runner)[1][np.arange(len(test.labels)), test.labels]
            loss += test.step_weights @ (1 - chances) ** 2
        if loss > losses[-1]:
            break
        losses.append(loss)
    return _ALPHAS[len(losses) - 2]


def _choose_method(runner: Runner, labelled: Labelled) -> str:
    """The two differ only where training leaves much doubt, so no data need be held out."""
    found = queries.smoothed(runner)[1].argmax(axis=1), queries.best_paths(runner)[1]
    errors, rival = (labelled.step_weights * (each != labelled.labels) for each in found)
    return "posterior" if is_clearly_better(errors, rival) else "viterbi"
