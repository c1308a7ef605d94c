"""Plots of why a feature was selected."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._typing import Data
from ..selection.profiles import profile_feature
from .drawing import (
    COLOURS,
    LITERAL,
    MOST_TICKS,
    add_legend,
    as_label,
    axes_or_new,
    counted,
    label_ticks,
)
from .inputs import column_names
from .models import likeliest_columns


def plot_feature_densities(
    column: Data, y: Data, *, discrete: bool | str = "auto", ax: Axes | None = None
) -> Axes:
    """Draw one feature's density in each class, or its frequencies if it is discrete.

    Wild outliers are left off the axis, as are all but 30 levels of a discrete feature.

    Parameters
    ----------
    column : array-like of shape (n_samples,)
        The feature.
    y : array-like of shape (n_samples,)
        The class of each sample, of up to 18.
    discrete : bool or "auto", default="auto"
        As ``discrete_features`` in :class:`~skhmm.KLPermutationSelector`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from skhmm.plot import plot_feature_densities
    >>> ax = plot_feature_densities([1.0, 1.4, 0.7, 3.1, 2.6, 3.3], list("aaabbb"))
    """
    profile = profile_feature(
        column, y, discrete_features=discrete, n_permutations=1, random_state=0
    )
    n_classes = len(profile.classes)
    if n_classes > len(COLOURS):
        raise ValueError(f"y has {n_classes} classes, but at most {len(COLOURS)} can be drawn.")
    ax, name = axes_or_new(ax), column_names(column, ["Value"])[0]
    handles: list[Any] = []
    if profile.is_discrete:
        shown, width = likeliest_columns(profile.densities, MOST_TICKS), 0.8 / n_classes
        for number, heights in enumerate(profile.densities[:, shown]):
            places = np.arange(len(shown)) + (number + 0.5) * width - 0.4
            handles.append(ax.bar(places, heights, width, color=COLOURS[number]))
        label_ticks(ax.xaxis, list(map(as_label, profile.grid[shown])))
        name = counted(name, len(shown), len(profile.grid))
    else:
        for density, colour in zip(profile.densities, COLOURS, strict=False):
            handles += ax.plot(profile.grid, density, color=colour)
            ax.fill_between(profile.grid, density, color=colour, alpha=0.15, linewidth=0)
    ax.set_xlabel(name, **LITERAL)
    ax.set(ylabel="Frequency" if profile.is_discrete else "Density", ylim=(0, None))
    add_legend(ax, handles, list(map(as_label, profile.classes)))
    return ax


def plot_permutation_null(column: Data, y: Data, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw one feature's divergence against those that shuffled labels give.

    Parameters
    ----------
    column : array-like of shape (n_samples,)
        The feature.
    y : array-like of shape (n_samples,)
        The class of each sample.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.
    **options : dict
        Parameters of :class:`~skhmm.KLPermutationSelector`, such as ``n_permutations`` and
        ``random_state``.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from skhmm.plot import plot_permutation_null
    >>> ax = plot_permutation_null([1.0, 1.4, 0.7, 3.1, 2.6, 3.3], list("aaabbb"), random_state=0)
    """
    profile = profile_feature(column, y, **options)
    ax = axes_or_new(ax)
    # Bins start at 0, since shuffles that differ by rounding alone leave no range to divide.
    bins = np.linspace(min(profile.null.min(), 0.0), max(profile.null.max(), 1e-6), 41)
    bars = ax.hist(profile.null, bins.tolist(), color="0.6")[2]
    line = ax.axvline(profile.score, color=COLOURS[3])
    ax.set(xlabel="KL divergence (nats)", ylabel="Shuffles")
    ax.set_title(column_names(column, [""])[0], **LITERAL)
    add_legend(ax, [bars, line], ["shuffled labels", f"observed, p = {profile.pvalue:.2g}"])
    return ax
