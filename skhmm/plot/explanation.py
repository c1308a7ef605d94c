"""A plot of the evidence for each class, as it builds up along a sequence."""

import numpy as np
from matplotlib.axes import Axes

from .._typing import Data
from .drawing import COLOURS, add_legend, axes_or_new, marker_for
from .inputs import column_names, read_numbers, state_names
from .timeline import Timeline

_MOST_CLASSES = 8


def plot_explanation(
    explanation: Data, *, times: Data = None, labels: Data = None, ax: Axes | None = None
) -> Axes:
    """Draw how far each class is ahead of or behind the likeliest one, step by step.

    The likeliest class is the line at 0. Another line falls at the steps that speak against its
    class. The 8 likeliest classes are drawn, in that order, and no impossible one.

    Parameters
    ----------
    explanation : array-like of shape (steps, n_classes)
        One sequence's part of ``HMMClassifier.explain``.
    times : array-like of shape (steps,), default=None
        Rising dates or numbers. None takes a pandas index of those, or else counts the steps.
    labels : list or dict, default=None
        A name for each class, such as ``classes_``. None takes a DataFrame's column names, or
        else numbers the classes.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from skhmm.plot import plot_explanation
    >>> ax = plot_explanation([[-1.0, -1.1], [-0.9, -4.0], [-1.2, -1.0]], labels=["up", "down"])
    """
    values = read_numbers("explanation", explanation, allow_impossible=True)
    classes = list(range(values.shape[1]))
    names = state_names(classes, labels, is_complete=True)
    names = column_names(explanation, names) if labels is None else names
    totals = values.cumsum(axis=0)
    shown = [k for k in np.argsort(-totals[-1], kind="stable") if np.isfinite(totals[-1, k])]
    if not (shown := shown[:_MOST_CLASSES]):
        raise ValueError("explanation has no class under which the sequence is possible.")
    timeline = Timeline(times, explanation, len(values))

    ax = axes_or_new(ax, (9, 3.5))
    leads = totals[:, shown] - totals[:, shown[:1]]
    lines = ax.plot(*timeline.outline(leads), marker=marker_for(len(values)))
    for line, k in zip(lines, shown, strict=True):
        line.set_color(COLOURS[k % len(COLOURS)])
    timeline.label_axis(ax)
    ax.set_ylabel("Log-likelihood ratio so far")
    add_legend(ax, lines, [names[k] for k in shown])
    return ax
