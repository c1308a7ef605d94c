"""Transformers that work on each step of a batch of sequences."""

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ._base import Saveable, all_or_nothing, forget_fit, public
from ._checks import ParameterError, check_floats, check_integer, make_generator
from ._typing import Array, Seed
from .sequences.features import read_input
from .sequences.numbers import to_numbers
from .sequences.packed import Sequences
from .sequences.reading import is_sequence, read_sequences
from .sequences.steps import plain_values, read_step_labels, step_table
from .sequences.transformers import BatchOutputMixin

_MOST_SYMBOLS = 2**16
_CLUSTERED_STEPS = 100_000
_DISTANCES_AT_ONCE = 2**18


@public
class PerStep(Saveable, BatchOutputMixin, BaseEstimator):
    """Applies a scikit-learn transformer to every step, fitted on all the steps pooled.

    Parameters
    ----------
    transformer : transformer
        Such as ``StandardScaler()`` or ``PCA(5)``. It sees one row a step.

    Attributes
    ----------
    transformer_ : transformer
        The fitted clone.
    n_features_in_ : int
        The number of channels.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.preprocessing import MinMaxScaler
    >>> from skhmm import PerStep
    >>> X = [np.array([0.0, 1.0, 2.0]), np.array([4.0])]
    >>> PerStep(MinMaxScaler()).fit_transform(X)[0].ravel()
    array([0.  , 0.25, 0.5 ])
    """

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.transformer, "__sklearn_tags__"):
            inner = get_tags(self.transformer)
            for name in ("allow_nan", "categorical", "positive_only", "string"):
                setattr(tags.input_tags, name, getattr(inner.input_tags, name))
            tags.target_tags.required = inner.target_tags.required
            tags.transformer_tags = inner.transformer_tags or tags.transformer_tags
        tags.input_tags.three_d_array = True
        return tags

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the transformer on the pooled steps.

        Parameters
        ----------
        X : table or batch of sequences
            The training data.
        y : array-like, default=None
            One label a sequence, which each of its steps takes, or one label a step.

        Returns
        -------
        self
            The fitted transformer.
        """
        if isinstance(self.transformer, type) or not hasattr(self.transformer, "transform"):
            raise ParameterError(
                f"transformer must be one such as StandardScaler(); got {self.transformer!r}."
            )
        forget_fit(self)
        data = read_input(self, X, "steps", reset=True)
        self.transformer_ = clone(self.transformer).fit(step_table(X, data), _step_labels(y, data))
        return self

    def _transform_steps(self, X: Any, data: Sequences) -> Any:
        return _apply(self.transformer_.transform, X, data)

    @available_if(lambda self: hasattr(self.transformer, "inverse_transform"))
    def inverse_transform(self, X: Any) -> Any:
        """Undo ``transform``.

        Parameters
        ----------
        X : table or batch of sequences
            Transformed data.

        Returns
        -------
        table or batch of sequences
            In the form that ``transform`` returns.
        """
        check_is_fitted(self)
        data = read_sequences(X, "steps")
        return data.shape_like_input(_apply(self.transformer_.inverse_transform, X, data))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the output channels, as the transformer does.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input channels.

        Returns
        -------
        ndarray of str
            The names.
        """
        check_is_fitted(self)
        return self.transformer_.get_feature_names_out(input_features)


def _apply(method: Any, X: Any, data: Sequences) -> Any:
    if data.form == "series":
        return method(step_table(X, data))
    if not len(data.values):
        return np.asarray(data.values)
    steps = method(step_table(X, data))
    return steps.toarray() if issparse(steps) else np.asarray(steps)


def _step_labels(y: Any, data: Sequences) -> Any:
    if y is None or data.form == "series":
        return y
    is_column = getattr(y, "shape", None) == (len(data), 1)
    if is_column or (is_sequence(y) and len(y) == len(data) and not any(map(is_sequence, y))):
        return np.repeat(np.ravel(y), data.lengths)
    return plain_values(read_step_labels(y, data))[:, 0]


@public
class VectorQuantizer(Saveable, BatchOutputMixin, BaseEstimator):
    """Turns numeric steps into symbols: the number of the nearest k-means centre.

    Distances are Euclidean, so scale channels that have different units first. A step that lacks
    some channels goes by the others; one that lacks all stays missing, as NaN.

    Parameters
    ----------
    n_symbols : int, default=32
        The number of centres, at most 65,536. There are fewer if there are fewer distinct steps.
    random_state : int, RandomState or Generator, default=None
        The seed of k-means.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_symbols, n_channels)
        The centres, sorted. They are fitted on a random 100,000 steps where there are more.
    n_features_in_ : int
        The number of channels.

    Examples
    --------
    >>> import numpy as np
    >>> from skhmm import VectorQuantizer
    >>> X = [np.array([0.1, 0.0, 5.2]), np.array([4.9, 0.2])]
    >>> VectorQuantizer(2, random_state=0).fit_transform(X)[0]
    array([0, 0, 1])
    """

    def __init__(self, n_symbols: int = 32, *, random_state: Seed = None) -> None:
        self.n_symbols = n_symbols
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the centres.

        Parameters
        ----------
        X : table or batch of sequences
            The training data.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted quantizer.
        """
        from sklearn.cluster import KMeans  # slow to import

        n_symbols = check_integer("n_symbols", self.n_symbols, high=_MOST_SYMBOLS)
        rng = make_generator(self.random_state)
        forget_fit(self)
        values = to_numbers(read_input(self, X, "steps", reset=True)).values
        most = max(_CLUSTERED_STEPS, 10 * n_symbols)
        chosen = rng.choice(len(values), min(len(values), most), replace=False, shuffle=False)
        steps = _complete(values[np.sort(chosen)])
        # The first few steps usually settle that there are enough distinct ones.
        centres = np.unique(steps[: 4 * n_symbols], axis=0)
        if len(centres) <= n_symbols:
            centres = np.unique(steps, axis=0)
        if len(centres) > n_symbols:
            means = KMeans(n_symbols, n_init=1, random_state=int(rng.integers(2**31)))
            centres = np.unique(means.fit(steps).cluster_centers_, axis=0)
        self.cluster_centers_ = centres
        return self

    def _transform_steps(self, X: Any, data: Sequences) -> Array:
        centres = check_floats("cluster_centers_", self.cluster_centers_)
        if centres.shape[1:] != (self.n_features_in_,) or not len(centres):
            raise ValueError("cluster_centers_ must have shape (n_symbols, n_features_in_).")
        origin = np.median(centres, axis=0)  # so that a large offset costs no digits
        centres -= origin
        terms = np.vstack([centres.T**2, -2 * centres.T])  # |x - c|**2, less what c doesn't affect
        values = to_numbers(data).values
        symbols = np.empty(len(values))
        size = max(1, _DISTANCES_AT_ONCE // max(centres.shape))
        for start in range(0, len(values), size):
            rows = np.arange(start, min(start + size, len(values)))
            steps = values[rows] - origin
            is_seen = steps == steps
            distances = np.hstack([is_seen, np.where(is_seen, steps, 0.0)]) @ terms
            symbols[rows] = np.where(is_seen.any(axis=1), distances.argmin(axis=1), np.nan)
        symbols = symbols if np.isnan(symbols).any() else symbols.astype(np.int64)
        return symbols if data.form == "list" else symbols[:, np.newaxis]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the one output column.

        Parameters
        ----------
        input_features : array-like of str, default=None
            If given, they must be the names seen in ``fit``.

        Returns
        -------
        ndarray of str
            ``["symbol"]``.
        """
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # checks the names
        return np.array(["symbol"], dtype=object)


def _complete(steps: Array) -> Array:
    """Drop the steps that are wholly missing, and fill the other gaps with channel medians."""
    is_missing = np.isnan(steps)
    if is_missing.all():
        raise ValueError("X has nothing to learn from: every step is missing, or there is none.")
    for channel in np.flatnonzero(is_missing.any(axis=0)):
        seen = steps[~is_missing[:, channel], channel]
        steps[is_missing[:, channel], channel] = np.median(seen) if len(seen) else 0.0
    return steps[~is_missing.all(axis=1)]
