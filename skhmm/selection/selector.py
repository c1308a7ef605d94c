"""The feature selector, and the same test as a score function."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import all_or_nothing, forget_fit, saveable
from .._checks import (
    ParameterError,
    check_integer,
    check_option,
    check_running_options,
    make_generator,
)
from .._typing import Array, Data, Seed
from ..sequences.features import check_channel_count, fitted_width, read_input
from ..sequences.frames import is_frame, read_frame, take_columns
from ..sequences.mapped import blocks
from ..sequences.numbers import as_floats
from ..sequences.packed import Sequences
from ..sequences.reading import is_two_dimensional, read_sequences
from ..sequences.transformers import BatchOutputMixin
from .changes import choose_lags
from .columns import declared_discrete, encode_labels, holds_text
from .histograms import build_histograms
from .permutations import FORWARD_WEIGHTS, PermutationTest
from .significance import assess, discoveries


def _refuse_text(data: Sequences) -> None:
    if data.is_text:
        raise ValueError(
            "X is a list of strings, which are sequences with a single channel, so there is "
            "nothing to select. To select positions, pass the table [list(s) for s in X]."
        )


class _KeepsColumnTypes:
    """Apart from the selector, since scikit-learn would wrap its ``transform`` for batches too."""

    def transform(self: Any, X: Data) -> Any:
        """Keep the selected columns of a table, or the selected channels of a batch.

        Parameters
        ----------
        X : table or batch of sequences
            The data, with the columns or channels seen in ``fit``.

        Returns
        -------
        table or batch of sequences
            An array for a table or a 3-D array, and otherwise a 1-D object array of
            ``(steps, channels)`` arrays. Under ``set_output``, a table comes out as a DataFrame,
            and one that was a DataFrame of that library keeps each column's dtype.
        """
        result = super().transform(X)  # type: ignore[misc]
        if not (is_frame(X) and type(result) is type(X)):
            return result
        kept = take_columns(X, self.get_support(indices=True))
        kept.columns = result.columns
        return kept


@saveable
class KLPermutationSelector(  # type: ignore[misc]
    _KeepsColumnTypes, BatchOutputMixin, SelectorMixin, BaseEstimator
):
    """Select the features whose distribution differs most surely between the classes.

    A feature's score is the Kullback-Leibler divergence between the classes' kernel densities.
    Its p-value is ``(1 + shuffles that score at least as much) / (1 + shuffles)``, over random
    shuffles of the labels. The test sees differences of spread and shape as well as location.

    On a batch of sequences it selects channels, and shuffles the labels of whole sequences.
    One test covers a channel's values and its changes, so it sees direction and smoothness too.
    It stays valid where length or missingness depends on the class; neither is scored.

    Parameters
    ----------
    k : int or "all", default=10
        How many features to keep. More than there are keeps all, with a warning.
    fdr : float, default=None
        Select at this false discovery rate (Benjamini-Hochberg) and ignore ``k``. Features that
        need a smaller p-value than ``n_permutations`` can give are shuffled further.
    n_permutations : int, default=10_000
        How many shuffles every feature gets.
    divergence : {"symmetric", "forward", "reverse"}, default="symmetric"
        With the classes in sorted order, ``"forward"`` is KL(first || second), ``"reverse"`` is
        KL(second || first), and ``"symmetric"`` is their mean. With more than two classes the
        score is the mean over all pairs, each weighted by the product of its class sizes.
    discrete_features : "auto", bool or array-like, default="auto"
        The features to compare by smoothed frequencies: all, none, a mask, or a list of
        positions or names. ``"auto"`` takes text, the categorical columns of a DataFrame, and
        features with at most 10 distinct values that occur 5 times or more on average.
    lags : "auto" or list of int, default="auto"
        For sequences, the numbers of steps over which changes are tested. ``"auto"`` is 1 and a
        quarter of the median length. ``()`` tests the values alone, as is always done for a table.
    n_jobs : int, default=None
        How many blocks of shuffles run at once, under joblib. It never changes the result.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the shuffles, and the choice of steps where sequences differ in length.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    scores_ : ndarray of shape (n_features,)
        The divergences, in nats. A channel's is the sum over its values and its changes.
    pvalues_ : ndarray of shape (n_features,)
        The p-values, not adjusted for multiple testing. With ``fdr``, shuffling ends early once
        all the features still in play are selected; those then share an upper bound.
    zscores_ : ndarray of shape (n_features,)
        How far each score stands above its shuffles, in their standard deviations.
    ranking_ : ndarray of shape (n_features,)
        Each feature's place, from 1 for the best: by p-value, then by z-score.
    support_ : ndarray of shape (n_features,)
        A mask of the selected features.
    n_permutations_ : ndarray of shape (n_features,)
        How many shuffles each feature got.
    discrete_features_ : ndarray of shape (n_features,)
        A mask of the features that were treated as discrete.
    n_features_in_ : int
        The number of columns or channels seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they were all strings.

    See Also
    --------
    kl_permutation_test : The same test as a score function.

    Examples
    --------
    Of these five features, one differs between the classes, and only in its spread.

    >>> import numpy as np
    >>> from skhmm import KLPermutationSelector
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> y = np.arange(200) % 2
    >>> X[y == 1, 3] *= 3
    >>> selector = KLPermutationSelector(k=1, random_state=0).fit(X, y)
    >>> selector.get_support(indices=True)
    array([3])
    >>> selector.transform(X).shape
    (200, 1)
    """

    def __init__(
        self,
        k: int | str = 10,
        *,
        fdr: float | None = None,
        n_permutations: int = 10_000,
        divergence: str = "symmetric",
        discrete_features: Any = "auto",
        lags: str | Sequence[int] = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.k = k
        self.fdr = fdr
        self.n_permutations = n_permutations
        self.divergence = divergence
        self.discrete_features = discrete_features
        self.lags = lags
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Data, y: Data) -> Self:
        """Test every feature, and select among them.

        Parameters
        ----------
        X : table or batch of sequences
            A table of shape ``(n_samples, n_features)``, a 3-D array, or a list of
            ``(steps, channels)`` arrays. Missing values are left out of the densities.
        y : array-like of shape (n_samples,)
            The class of each row, or of each sequence.

        Returns
        -------
        self : object
            The fitted selector.
        """
        self._check_parameters()
        forget_fit(self)
        test = self._prepare_test(read_input(self, X, "steps", reset=True), y)
        result = assess(test, int(self.n_permutations), self.fdr, self.n_jobs, self.verbose)
        self.scores_, self.pvalues_, self.zscores_, self.n_permutations_ = result
        self.discrete_features_ = test.histograms.is_discrete[:: test.n_parts].copy()
        self.ranking_ = 1 + np.argsort(np.lexsort((-self.scores_, -self.zscores_, self.pvalues_)))
        self.support_ = self._select()
        return self

    def _check_parameters(self) -> None:
        if not (isinstance(self.k, str) and self.k == "all"):
            check_integer("k, unless it is 'all',", self.k)
        if self.fdr is not None and not (isinstance(self.fdr, Real) and 0 < float(self.fdr) < 1):
            raise ParameterError(f"fdr must be None or between 0 and 1; got {self.fdr!r}.")
        check_integer("n_permutations", self.n_permutations, high=10**9)
        check_option("divergence", self.divergence, FORWARD_WEIGHTS)
        check_running_options(self.n_jobs, self.verbose)

    def _prepare_test(self, data: Sequences, y: Data) -> PermutationTest:
        _refuse_text(data)
        if not len(data.values):
            raise ValueError("Every sequence in X is empty, which leaves nothing to test.")
        _, labels = encode_labels(y, data.n_samples)
        seed = int(make_generator(self.random_state).integers(2**63))
        declared = declared_discrete(self.discrete_features, data.channel_names, data.n_channels)
        lags = choose_lags(self.lags, data)
        histograms = build_histograms(data, declared, labels, seed, lags)
        return PermutationTest(histograms, labels, self.divergence, seed, 1 + len(lags))

    def _select(self) -> Array:
        if self.fdr is not None:
            return discoveries(self.pvalues_, self.fdr)
        n_features = len(self.ranking_)
        k = n_features if isinstance(self.k, str) else self.k
        if k > n_features:
            warnings.warn(
                f"k={k} is greater than the number of features, {n_features}, so all are kept. "
                "Lower k, or pass k='all'.",
                stacklevel=4,
            )
        return self.ranking_ <= k

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        if np.shape(self.support_) != (fitted_width(self),):
            raise ValueError(f"support_ must hold {self.n_features_in_} booleans. Fit again.")
        return np.array(self.support_, dtype=bool)

    def _transform_steps(self, X: Data, data: Sequences) -> Array:
        _refuse_text(data)
        kept = self.get_support(indices=True)
        if not len(kept):
            warnings.warn("No features were selected. Raise fdr, or select by k.", stacklevel=4)
        if not len(data.values):  # empty sequences may not show their channels
            return np.empty((0, len(kept)), data.values.dtype)
        if len(kept) and is_frame(X):
            # Read alone, these columns are not made objects by the text in the others.
            table = np.array(read_frame(take_columns(X, kept)).values)
            return as_floats(table) if table.dtype == object and not holds_text(table) else table
        return np.concatenate([steps[:, kept] for _, steps in blocks(data.values)])

    def inverse_transform(self, X: Data) -> Any:
        """Put zeros in the places of the columns or channels that ``transform`` dropped.

        Parameters
        ----------
        X : table or batch of sequences
            As ``transform`` returns.

        Returns
        -------
        table or batch of sequences
            In the same form, with as many columns or channels as in ``fit``.
        """
        if is_two_dimensional(X):
            return super().inverse_transform(X)
        kept, data = self.get_support(indices=True), read_sequences(X, "steps")
        check_channel_count(data, len(kept), type(self).__name__)
        steps = np.zeros((len(data.values), self.n_features_in_), data.values.dtype)
        if len(steps):
            steps[:, kept] = np.asarray(data.values)
        return data.shape_like_input(steps)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def kl_permutation_test(X: Data, y: Data, **options: Any) -> tuple[Array, Array]:
    """Test whether each feature's distribution differs between the classes.

    This is a score function for ``SelectKBest``, ``SelectFpr`` and their kin. Set its options
    there with :func:`functools.partial`.

    Parameters
    ----------
    X : table or batch of sequences
        The data, as :class:`KLPermutationSelector` takes it.
    y : array-like of shape (n_samples,)
        The class of each row, or of each sequence.
    **options : dict
        Parameters of :class:`KLPermutationSelector`, such as ``n_permutations``.

    Returns
    -------
    scores : ndarray of shape (n_features,)
        The Kullback-Leibler divergences between the classes, in nats.
    pvalues : ndarray of shape (n_features,)
        Their permutation p-values.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skhmm import kl_permutation_test
    >>> X, y = load_iris(return_X_y=True)
    >>> scores, pvalues = kl_permutation_test(X, y, n_permutations=999, random_state=0)
    >>> pvalues
    array([0.001, 0.001, 0.001, 0.001])
    """
    selector = KLPermutationSelector("all").set_params(**options).fit(X, y)
    return selector.scores_, selector.pvalues_
