"""Smoothed derivatives of each channel, within each sequence."""

import math
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from .._base import Estimator, all_or_nothing, forget_fit, saveable
from .._checks import ParameterError, check_flag, check_integer, check_non_negative
from .._jit import inlined, lean_kernel, read_only
from .._typing import Array, Data
from ..sequences.features import read_input
from ..sequences.numbers import to_numbers
from ..sequences.packed import Sequences, offsets_of
from ..sequences.transformers import BatchOutputMixin

_SMALLEST_SCALE = 0.15  # the filters are central differences by now, to nine digits
_LARGEST_SCALE = 100_000
_RUNS_AT_ONCE = 256


@saveable
class Deltas(BatchOutputMixin, Estimator):
    """Appends smoothed derivatives to the channels of each sequence.

    An HMM takes the steps of a state to be independent. Derivatives let a state say that a
    channel is rising or turning, as the delta coefficients of speech recognition do.

    A sequence is taken to stay at its first and last values beyond its ends, so a single step
    has derivatives of 0. Gaps are bridged by straight lines for their neighbours' sake, but stay
    missing in the result.

    Parameters
    ----------
    order : {0, 1, 2}, default=2
        The highest derivative. Derivatives are in the channel's units per original step.
    scale : float, default=1.0
        The standard deviation, in steps, of the Gaussian window. 0 gives central differences.
    stride : int or "auto", default=1
        Keep one step in this many, from the middle of each run. ``"auto"`` is ``scale``, rounded.
    smooth : bool, default=False
        Whether the channels themselves are smoothed too. That suits a ``stride`` above 1.

    Attributes
    ----------
    n_features_in_ : int
        The number of channels. The result has ``order + 1`` times as many: the channels, then
        their first derivatives, then their second.

    Examples
    --------
    >>> import numpy as np
    >>> from skhmm import Deltas
    >>> Deltas(1, scale=0).fit_transform([np.array([0.0, 1.0, 4.0, 9.0])])[0].round(2)
    array([[0. , 0.5],
           [1. , 2. ],
           [4. , 4. ],
           [9. , 2.5]])
    """

    def __init__(
        self,
        order: int = 2,
        *,
        scale: float = 1.0,
        stride: int | Literal["auto"] = 1,
        smooth: bool = False,
    ) -> None:
        self.order = order
        self.scale = scale
        self.stride = stride
        self.smooth = smooth

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags

    @all_or_nothing
    def fit(self, X: Data, y: Data = None) -> Self:
        """Check X and record its channels. Nothing else is learned.

        Parameters
        ----------
        X : table or batch of sequences
            The training data. A table is one series.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        _check_settings(self.order, self.scale, self.stride, self.smooth)
        forget_fit(self)
        to_numbers(read_input(self, X, "steps", reset=True, check=True))
        return self

    def _transform_steps(self, X: Data, data: Sequences) -> Sequences:
        return append_deltas(data, self.order, self.scale, self.stride, self.smooth)

    def _arrange(self, X: Data, data: Sequences, steps: Sequences) -> Data:
        is_thinned = len(steps.values) < len(data.values)  # a table then loses the index of X
        return super()._arrange(steps.values if is_thinned else X, steps, steps.values)

    def get_feature_names_out(self, input_features: Data = None) -> Array:
        """Name the output channels, as in ``x``, ``x_delta`` and ``x_delta2``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            If given, they must be the names seen in ``fit``.

        Returns
        -------
        ndarray of str
            The names.
        """
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        suffixes = ("", "_delta", "_delta2")[: self.order + 1]
        return np.array([name + suffix for suffix in suffixes for name in names], dtype=object)


def append_deltas(
    data: Sequences,
    order: int = 2,
    scale: float = 1.0,
    stride: int | Literal["auto"] = 1,
    smooth: bool = False,
) -> Sequences:
    """Do what ``Deltas`` does, to packed sequences. The result's channels have no names."""
    _check_settings(order, scale, stride, smooth)
    stride = max(1, round(scale)) if stride == "auto" else int(stride)
    values = np.ascontiguousarray(to_numbers(data).values)
    offsets = offsets_of(-(-data.lengths // stride))
    result = np.empty((offsets[-1], order + 1, data.n_channels))
    filters = _make_filters(order, max(scale, _SMALLEST_SCALE))
    if not smooth:
        filters[0] = 0.0
    line = np.empty(data.lengths.max(initial=0) + filters.shape[1])
    room = line, *np.empty((2, _RUNS_AT_ONCE))
    _filter(read_only(values), read_only(data.offsets), offsets, stride, filters, *room, result)
    return Sequences(result.reshape(len(result), (order + 1) * data.n_channels), offsets, data.form)


def _check_settings(order: object, scale: object, stride: object, smooth: object) -> None:
    check_integer("order", order, low=0, high=2)
    if check_non_negative("scale", scale) > _LARGEST_SCALE:
        raise ParameterError(f"scale must be at most {_LARGEST_SCALE:,} steps; got {scale!r}.")
    if not (isinstance(stride, str) and stride == "auto"):
        check_integer("stride, unless it is 'auto',", stride, high=2**31)
    check_flag("smooth", smooth)


def _make_filters(order: int, scale: float) -> Array:
    """Sample a Gaussian and its derivatives, so that a parabola's derivatives come out exact."""
    radius = math.ceil(4 * scale)
    lags = np.arange(-radius, radius + 1.0)
    window = np.exp(-0.5 * (lags / scale) ** 2)
    window /= window.sum()
    variance = window @ lags**2
    curve = window * (lags**2 - variance)
    return np.array([window, window * lags / variance, 2 * curve / (curve @ lags**2)][: order + 1])


@lean_kernel
def _filter(
    values: Array,
    offsets: Array,
    new_offsets: Array,
    stride: int,
    filters: Array,
    line: Array,
    centres: Array,
    totals: Array,
    result: Array,
) -> None:
    """Fill ``result[step, derivative, channel]``, with ``line`` as room for one padded channel."""
    radius = filters.shape[1] // 2
    for sequence in range(len(offsets) - 1):
        n_steps = offsets[sequence + 1] - offsets[sequence]
        for channel in range(values.shape[1]):
            steps = values[offsets[sequence] : offsets[sequence + 1], channel]
            _pad_and_bridge(steps, radius, line)
            start, row = 0, new_offsets[sequence]
            while start < n_steps:
                # A last run that is shorter than the others goes by itself.
                size = min(stride, n_steps - start)
                n_runs = min((n_steps - start) // size, len(totals))
                windows = line[start + (size - 1) // 2 :]
                for run in range(n_runs):
                    is_seen = _any_observed(steps, start + run * size, size)
                    centres[run] = windows[run * size + radius] if is_seen else np.nan
                for derivative in range(len(filters)):
                    _apply(filters[derivative], windows, size, n_runs, centres, totals)
                    for run in range(n_runs):
                        level = 0.0 if derivative else centres[run]
                        result[row + run, derivative, channel] = level + totals[run]
                start, row = start + n_runs * size, row + n_runs


@inlined
def _apply(
    weights: Array, windows: Array, stride: int, n_runs: int, centres: Array, totals: Array
) -> None:
    """Filter differences from the centres, which keeps a constant's derivatives at exactly 0."""
    if stride == 1:  # neighbouring steps fill a vector
        for run in range(n_runs):
            totals[run] = 0.0
        for lag in range(len(weights)):
            weight, shifted = weights[lag], windows[lag:]
            for run in range(n_runs):
                totals[run] += weight * (shifted[run] - centres[run])
        return
    for run in range(n_runs):
        total, window, centre = 0.0, windows[run * stride :], centres[run]
        for lag in range(len(weights)):
            total += weights[lag] * (window[lag] - centre)
        totals[run] = total


@inlined
def _any_observed(steps: Array, first: int, size: int) -> bool:
    step = first
    while step < first + size and math.isnan(steps[step]):
        step += 1
    return step < first + size


@inlined
def _pad_and_bridge(steps: Array, radius: int, line: Array) -> None:
    """Copy steps to ``line[radius:]``, with straight lines over gaps and level ones at the ends."""
    filled, last = 0, np.nan
    for step in range(len(steps)):
        if not math.isnan(steps[step]):
            end = radius + step
            slope = (steps[step] - last) / (end - filled + 1) if filled else 0.0
            for position in range(filled, end + 1):
                line[position] = steps[step] - slope * (end - position)
            filled, last = end + 1, steps[step]
    for position in range(filled, len(steps) + 2 * radius):
        line[position] = last
