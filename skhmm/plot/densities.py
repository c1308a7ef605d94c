"""Each state's distribution, over a histogram of the data."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from .._typing import Array, Data
from ..emissions import ZeroInflated
from ..inference import queries
from ..models.hmm import HMMEstimator
from .columns import Column, find_column
from .drawing import (
    LITERAL,
    MOST_TICKS,
    add_legend,
    as_label,
    axes_or_new,
    colour_of,
    counted,
    label_ticks,
    lump_rare,
    whole_edges,
)
from .inputs import hmm_state_names

_MOST_BINS, _N_POINTS = 60, 300


def plot_densities(
    model: HMMEstimator,
    X: Data,
    column: str | int | None = None,
    *,
    labels: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each state's density, and their sum, over a histogram of one column of the data.

    Each density is scaled by its state's share of the steps. That of a regression is averaged over
    the state's steps. The axis names the values that are left off: far ones, and the zeros of a
    continuous ``ZeroInflated`` family.

    Parameters
    ----------
    model : fitted HMM
        The model.
    X : batch of sequences or one series
        The data, with all the columns that the model needs.
    column : str or int, default=None
        The name or position of the column to draw. None takes the model's first.
    labels : list or dict, default=None
        A name for each state.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from skhmm import PoissonHMMEstimator
    >>> from skhmm.plot import plot_densities
    >>> X = [[1], [0], [2], [1], [9], [12], [8], [11]]
    >>> ax = plot_densities(PoissonHMMEstimator(2, random_state=0).fit(X), X)
    """
    names = hmm_state_names(model, labels)
    number, name = find_column(model, column)
    emission, batch = model._model().emission, model._read_encoded(X)[1]
    if emission._emits_on_arcs:
        raise ValueError("This model's symbols belong to its moves. Use plot_emissions.")
    chosen = Column.of(emission, batch, number)
    values = chosen.values()
    if not (is_seen := values == values).any():
        raise ValueError("X has no value in that column that the model can score.")
    posteriors = queries.check_possible(queries.smoothed(model._runner(batch)))[1]
    posteriors[~is_seen] = 0.0
    ax = axes_or_new(ax)
    draw = _draw_numbers if chosen.symbols is None else _draw_symbols
    name, bars, places, heights = draw(ax, chosen, values[is_seen], posteriors, name)

    shares = posteriors.sum(axis=0) / is_seen.sum()
    groups, names = lump_rare(shares, names)
    curves = (heights * shares) @ np.eye(len(names))[groups]
    is_discrete = chosen.family._is_discrete
    style: dict[str, Any] = {"marker": "o" if is_discrete else "", "markersize": 4}
    style["linestyle"] = "-" if chosen.symbols is None else ""
    lines = [ax.plot(places, y, color=colour_of(k), **style)[0] for k, y in enumerate(curves.T)]
    total = (
        {"linestyle": "--"}
        if chosen.symbols is None
        else {"marker": "_", "markersize": 14, "linestyle": ""}
    )
    lines += ax.plot(places, curves.sum(axis=1), color="0.1", linewidth=1, **total)
    ax.set_xlabel(name, **LITERAL)
    ax.set(ylabel="Probability" if is_discrete else "Density", ylim=(0, None))
    add_legend(ax, [bars, *lines], ["data", *names, "all states"])
    return ax


def _draw_symbols(
    ax: Axes, column: Column, values: Array, posteriors: Array, name: str
) -> tuple[str, Any, Array, Array]:
    """Draw the data; return the axis's name, the bars, and each state's heights at some places."""
    symbols = np.asarray(column.symbols)
    counts = np.bincount(values.astype(int), minlength=len(symbols))
    shown = np.sort(np.argsort(-counts, kind="stable")[:MOST_TICKS])
    places = np.arange(len(shown))
    bars = ax.bar(places, counts[shown] / len(values), color="0.85")
    label_ticks(ax.xaxis, list(map(as_label, symbols[shown])))
    return counted(name, len(shown), len(symbols)), bars, places, column.tails(shown, posteriors)[1]


def _draw_numbers(
    ax: Axes, column: Column, values: Array, posteriors: Array, name: str
) -> tuple[str, Any, Array, Array]:
    """As ``_draw_symbols``. A height is the probability of a short interval, over its width."""
    family, n_values, notes = column.family, len(values), []
    if isinstance(family, ZeroInflated) and not family._is_discrete and values.any():
        notes.append(f"{np.mean(values == 0):.0%} zeros")  # they have no density
        values = values[values != 0]
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    reach = (high - low) / 2 or np.inf
    is_near = (low - reach <= values) & (values <= high + reach)
    if not is_near.all():
        notes.append(f"{np.count_nonzero(~is_near):,} far")
    values = values[is_near]
    low, high = values.min(), values.max()
    n_bins = int(np.clip(2 * len(values) ** (1 / 3) + 5, 10, _MOST_BINS))
    if family._is_discrete:
        edges = ends = whole_edges(low, high, _MOST_BINS)
        points = np.append(low, edges[1:] - 0.5)
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, min_n_ticks=1))
    elif low == high:
        raise ValueError(f"That column of X is always {low:g}, so it has no histogram.")
    else:
        edges = _edges(values, n_bins)
        ends = points = np.linspace(low, high, _N_POINTS + 1)
    heights = np.histogram(values, edges)[0] / np.diff(edges) / n_values
    bars = ax.stairs(heights, edges, fill=True, color="0.85")
    below, at, _ = column.tails(points, posteriors)
    up_to = np.vstack([below[:1], (below + at)[1:]]) if family._is_discrete else below + at
    masses = np.diff(up_to, axis=0)
    if not family._is_discrete:
        masses -= at[1:]
        if isinstance(family, ZeroInflated):
            holds_zero = (points[:-1] < 0) & (points[1:] > 0)
            masses[holds_zero] -= family.zero_.probabilities_[:, column.index]
    name += f" (not shown: {', '.join(notes)})" if notes else ""
    return name, bars, (ends[:-1] + ends[1:]) / 2, masses / np.diff(ends)[:, np.newaxis]


def _edges(values: Array, n_bins: int) -> Array:
    """Equal bins. Where the values are rounded, each spans as many possible ones as the next."""
    distinct = np.unique(values)
    step, span = np.median(np.diff(distinct)), np.ptp(distinct)
    multiples = (distinct - distinct[0]) / step
    if abs(multiples - multiples.round()).max() > 0.05:
        return np.linspace(distinct[0], distinct[-1], n_bins + 1)
    return distinct[0] + step * whole_edges(0, round(span / step), n_bins)
