"""Turning numeric steps into symbols."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import Tags

from .._base import all_or_nothing, forget_fit, saveable
from .._checks import check_floats, check_integer, make_generator
from .._typing import Array, Data, Seed
from ..sequences.features import read_input
from ..sequences.numbers import NOTHING_MESSAGE, to_numbers
from ..sequences.packed import Sequences
from ..sequences.transformers import BatchOutputMixin

_MOST_SYMBOLS = 2**16
_CLUSTERED_STEPS = 100_000
_DISTANCES_AT_ONCE = 2**18


@saveable
class VectorQuantizer(BatchOutputMixin, BaseEstimator):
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    @all_or_nothing
    def fit(self, X: Data, y: Data = None) -> Self:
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
        values = to_numbers(read_input(self, X, "steps", reset=True, check=True)).values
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

    def _transform_steps(self, X: Data, data: Sequences) -> Array:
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

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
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
        raise ValueError(NOTHING_MESSAGE)
    for channel in np.flatnonzero(is_missing.any(axis=0)):
        seen = steps[~is_missing[:, channel], channel]
        steps[is_missing[:, channel], channel] = np.median(seen) if len(seen) else 0.0
    return steps[~is_missing.all(axis=1)]
