"""Plots along time: shaded states, and posteriors."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from .._typing import Data
from .drawing import COLOURS, LITERAL, add_legend, axes_or_new, lump_rare, marker_for
from .inputs import column_names, read_numbers, read_path, state_names
from .timeline import Timeline

_MOST_CHANNELS = 8


def plot_states(
    series: Data, states: Data, *, times: Data = None, labels: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw a series over a background that is shaded by state.

    Above 1,000 steps, the line keeps the extremes of each of 1,000 windows, and the states share
    a window's height as they share its steps. Beyond the 18 commonest, states are drawn as one.

    Parameters
    ----------
    series : array-like of shape (steps,) or (steps, channels)
        The numbers to draw, in up to 8 channels. Missing ones leave gaps.
    states : array-like of shape (steps,)
        The state or label of each step, as from ``predict``.
    times : array-like of shape (steps,), default=None
        Rising dates or numbers. None takes a pandas index of those, or else counts the steps.
    labels : list or dict, default=None
        A name for each state, such that ``labels[state]`` goes in the legend.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from skhmm.plot import plot_states
    >>> ax = plot_states([0.1, 0.2, 5.0, 5.1], [0, 0, 1, 1], labels=["low", "high"])
    """
    values = read_numbers("series", series)
    if values.shape[1] > _MOST_CHANNELS:
        raise ValueError(
            f"series has {values.shape[1]} channels, but at most {_MOST_CHANNELS} can be drawn. "
            "Pass some channels of one sequence, as (steps, channels)."
        )
    found, codes = read_path(states, len(values))
    names = state_names(found, labels)
    timeline = Timeline(times, series, len(values))
    # A numbered state keeps its colour in every plot, even where others don't occur.
    is_numbered = all(type(state) is int and 0 <= state < len(COLOURS) for state in found)
    columns, names = lump_rare(np.bincount(codes), names)
    counts = np.zeros((len(timeline.starts), len(names)))
    np.add.at(counts, (np.repeat(np.arange(len(counts)), timeline.sizes), columns[codes]), 1)

    ax = axes_or_new(ax, (9, 3.5))
    handles = timeline.stack(ax, counts, found if is_numbered else None, alpha=0.3)
    lines = ax.plot(*timeline.outline(values), linewidth=0.9, marker=marker_for(len(values)))
    if len(lines) == 1:
        lines[0].set_color("0.15")
        ax.set_ylabel(column_names(series, [""])[0], **LITERAL)
    else:
        for number, line in enumerate(lines):
            line.set_color(colormaps["Dark2"](number))
        handles += lines
        names += column_names(series, [f"channel {number}" for number in range(len(lines))])
    add_legend(ax, handles, names)
    return ax


def plot_posteriors(
    proba: Data, *, times: Data = None, labels: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw the probability of each state over time, as stacked bands.

    Above 1,000 steps, each of 1,000 windows shows its mean. Beyond the 18 most probable, states
    are drawn as one.

    Parameters
    ----------
    proba : array-like of shape (steps, n_states)
        One sequence's ``predict_proba`` or ``filter_proba``.
    times : array-like of shape (steps,), default=None
        Rising dates or numbers. None takes a pandas index of those, or else counts the steps.
    labels : list or dict, default=None
        A name for each state. None takes a DataFrame's column names, or else numbers the states.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from skhmm.plot import plot_posteriors
    >>> ax = plot_posteriors([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]])
    """
    values = read_numbers("proba", proba)
    if not (values.min() >= 0 and np.allclose(values.sum(axis=1), 1, atol=0.02)):
        raise ValueError(
            "proba must be (steps, n_states), and each row must be probabilities that sum to 1, "
            "as predict_proba gives for one sequence."
        )
    states = list(range(values.shape[1]))
    names = state_names(states, labels, is_complete=True)
    names = column_names(proba, names) if labels is None else names
    timeline = Timeline(times, proba, len(values))
    columns, names = lump_rare(values.sum(axis=0), names)
    totals = np.add.reduceat(values, timeline.starts) @ np.eye(len(names))[columns]

    ax = axes_or_new(ax, (9, 3.5))
    add_legend(ax, timeline.stack(ax, totals, None, alpha=0.8), names)
    ax.set(ylim=(0, 1), ylabel="Probability")
    return ax
