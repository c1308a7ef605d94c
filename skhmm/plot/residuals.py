"""Plots of pseudo-residuals, which are independent and standard normal if the model is right."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from scipy.special import ndtri

from .._checks import check_option
from .._typing import Array, Data, Seed
from ..models.hmm import HMMEstimator
from ..uncertainty.residuals import pseudo_residuals
from .columns import column_labels, find_column
from .drawing import COLOURS, LITERAL, axes_or_new
from .inputs import hmm_state_names
from .timeline import Timeline

_MOST_POINTS, _MOST_LAGS = 2000, 30
_GUIDE: dict[str, Any] = {"color": "0.4", "linewidth": 0.8}


def plot_residuals(
    model: HMMEstimator,
    X: Data,
    column: str | int | None = None,
    *,
    kind: str = "quantiles",
    random_state: Seed = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one column of ``model.residuals(X)``, beside what a right model would give.

    Parameters
    ----------
    model : fitted HMM
        The model.
    X : batch of sequences or one series
        The data, with all the columns that the model needs.
    column : str or int, default=None
        The name or position of the column to draw. None takes the model's first.
    kind : {"quantiles", "autocorrelation", "steps"}, default="quantiles"
        Their quantiles against normal ones, which show a wrong family; their correlation within
        sequences at each lag, which shows missed dynamics; or each in turn, with the sequences
        end to end. In the last two, 95% of the points should lie between the dashed lines.
    random_state : int, RandomState or Generator, default=None
        The seed for the residuals of counts and symbols. None uses the model's own.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from skhmm import GaussianHMMEstimator
    >>> from skhmm.plot import plot_residuals
    >>> X = [[0.1], [0.4], [-0.3], [0.2], [5.1], [4.6], [5.3], [4.9]]
    >>> ax = plot_residuals(GaussianHMMEstimator(2, random_state=0).fit(X), X)
    """
    check_option("kind", kind, ("quantiles", "autocorrelation", "steps"))
    hmm_state_names(model, None)
    (number, name), batch = find_column(model, column), model._read_encoded(X)[1]
    width, rng = len(column_labels(model)), model._generator(random_state)
    residuals = pseudo_residuals(model._model(), batch, width, model.n_jobs, rng)[:, number]
    if np.count_nonzero(residuals == residuals) < 2:
        raise ValueError("X has fewer than two values in that column that the model can score.")
    ax = axes_or_new(ax)
    if kind == "quantiles":
        _draw_quantiles(ax, np.sort(residuals[residuals == residuals]))
    elif kind == "autocorrelation":
        _draw_autocorrelation(ax, residuals, np.arange(len(batch)).repeat(batch.lengths))
    else:
        _draw_steps(ax, residuals)
    if name != "Value":
        ax.set_title(name, **LITERAL)
    return ax


def _draw_quantiles(ax: Axes, ordered: Array) -> None:
    expected = ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))
    shown = np.arange(len(ordered))
    if len(shown) > _MOST_POINTS:  # thin out the crowded middle, and keep the tails
        shown = np.unique(
            expected.searchsorted(np.linspace(expected[0], expected[-1], _MOST_POINTS))
        )
    ax.plot(expected[shown], ordered[shown], ".", color=COLOURS[0], markersize=4)
    ax.axline((0, 0), slope=1, **_GUIDE)
    ax.set(xlabel="Normal quantile", ylabel="Residual")


def _draw_autocorrelation(ax: Axes, residuals: Array, sequences: Array) -> None:
    is_seen = residuals == residuals
    centred = np.where(is_seen, residuals - residuals[is_seen].mean(), 0.0)
    lags = np.arange(1, min(_MOST_LAGS, max(is_seen.sum() // 4, 1)) + 1)
    totals, counts = np.empty((2, len(lags)))
    for i, lag in enumerate(lags):
        is_pair = (sequences[lag:] == sequences[:-lag]) & is_seen[lag:] & is_seen[:-lag]
        totals[i], counts[i] = (centred[lag:] * is_pair) @ centred[:-lag], is_pair.sum()
    lags, totals, counts = (array[counts > 0] for array in (lags, totals, counts))
    ax.bar(lags, totals / counts / (centred[is_seen].var() or 1.0), 0.4, color=COLOURS[0])
    for sign in (-1, 1):
        ax.plot(lags, sign * 1.96 / np.sqrt(counts), linestyle="--", **_GUIDE)
    ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.set(xlabel="Lag", ylabel="Autocorrelation of the residuals")


def _draw_steps(ax: Axes, residuals: Array) -> None:
    outline = Timeline(None, None, len(residuals)).outline(residuals[:, np.newaxis])
    ax.plot(*outline, color=COLOURS[0], linewidth=0.6)
    for sign in (-1, 1):
        ax.axhline(sign * 1.96, linestyle="--", **_GUIDE)
    ax.set(xlabel="Step", ylabel="Residual")
