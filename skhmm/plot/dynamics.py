"""Plots of how states change: the lengths of stays, and the effect of a covariate."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from .._checks import check_integer
from .._typing import Array, Data
from ..inference import queries
from ..models.hmm import HMMEstimator
from ..sequences.design import listed_columns
from .drawing import (
    COLOURS,
    LITERAL,
    add_legend,
    as_label,
    axes_or_new,
    label_ticks,
    marker_for,
    whole_edges,
)
from .inputs import hmm_state_names, read_numbers

_SHOWN_SHARE = 0.99  # of each state's stays
_LONGEST_SHOWN = 100_000
_WIDEST_LINEAR = 50  # from the highest probability to that of a state's typical stay


def plot_durations(
    model: HMMEstimator,
    X: Data = None,
    *,
    state: int | None = None,
    labels: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw how long each state lasts under the model, over a histogram of the decoded stays.

    Without ``durations``, a model's stays are geometric. With transition covariates, they are
    drawn at the covariates' means. The probabilities get a logarithmic axis where a linear one
    would hide the long stays.

    Parameters
    ----------
    model : fitted HMM
        The model.
    X : batch of sequences or one series, default=None
        The data to decode, by ``predict``. The last stay of each sequence is left out, as it was
        cut short, unless the model has an end. None draws the model alone.
    state : int, default=None
        The one state to draw. None draws them all, if there are at most 18.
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
    >>> from skhmm import MultinomialHMMEstimator
    >>> from skhmm.plot import plot_durations
    >>> X = ["aaaabbaaaaabbbaaaabba"]
    >>> ax = plot_durations(MultinomialHMMEstimator(2, random_state=0).fit(X), X)
    """
    names = hmm_state_names(model, labels)
    states = list(range(len(names)))
    if state is not None:
        states = [check_integer("state", state, low=0, high=len(names) - 1)]
    if len(states) > len(COLOURS):
        raise ValueError(f"{len(states)} states are too many to draw. Choose one with state=.")
    owners, lengths = np.zeros((2, 0), int) if X is None else _decoded_stays(model, X)
    ax, handles, peak, typical = axes_or_new(ax), [], 0.0, 1.0
    for k in states:
        colour, mine = COLOURS[k % len(COLOURS)], lengths[owners == k]
        chances = _stay_probabilities(model, k, int(mine.max(initial=1)))
        steps = np.arange(1, len(chances) + 1)
        handles += ax.plot(steps, chances, color=colour, marker=marker_for(2 * len(steps)))
        time = np.cumsum(steps * chances)  # half of a state's time is spent in longer stays
        peak = max(peak, chances.max())
        typical = min(typical, chances[time.searchsorted(time[-1] / 2)] or 1.0)
        if len(mine):
            edges = whole_edges(1, mine.max(), int(np.clip(2 * len(mine) ** 0.5, 15, 60)))
            heights = np.histogram(mine, edges, density=True)[0]
            ax.stairs(heights, edges, fill=True, color=colour, alpha=0.25)
    ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.set(xlabel="Steps in a stay", ylabel="Probability", xlim=(0, None), ylim=(0, None))
    if peak > _WIDEST_LINEAR * typical:
        ax.set_ylim(typical / 30, min(4 * peak, 1.5))
        ax.set_yscale("log")
    add_legend(ax, handles, [names[k] for k in states])
    return ax


def _decoded_stays(model: HMMEstimator, X: Data) -> tuple[Array, Array]:
    """The state and the length of each stay that has ended."""
    batch = model._read_encoded(X)[1]
    path = queries.check_possible(queries.best_paths(model._runner(batch)))[1]
    bounds = np.union1d(batch.offsets, np.flatnonzero(np.diff(path)) + 1)
    has_ended = ~np.isin(bounds[1:], batch.offsets) | hasattr(model, "endprob_")
    return path[bounds[:-1]][has_ended], np.diff(bounds)[has_ended]


def _stay_probabilities(model: HMMEstimator, state: int, least: int) -> Array:
    """Of stays of 1, 2 and more steps: at least so many, and enough to show nearly all stays."""
    if hasattr(model, "duration_proba_"):
        chances = np.asarray(model.duration_proba_, float)[state]
    else:
        stay = model._transitions().transmat[state, state]
        if stay == 1:
            return np.zeros(least)
        chances = (1 - stay) * stay ** np.arange(max(least, _LONGEST_SHOWN))
    n_shown = max(least, int(chances.cumsum().searchsorted(_SHOWN_SHARE)) + 1)
    return np.pad(chances, (0, max(least - len(chances), 0)))[:n_shown]


def plot_transition_curves(
    model: HMMEstimator,
    covariate: str | int | None = None,
    values: Data = None,
    *,
    state: int | None = None,
    labels: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the probability of each move against one covariate, with the others at their means.

    Parameters
    ----------
    model : fitted HMM
        A model with ``transition_covariates``.
    covariate : str or int, default=None
        One of those. None takes the first.
    values : array-like of shape (n_values,), default=None
        Numbers whose range is to be drawn, such as the covariate's column of X. None takes two
        standard deviations on each side of the training mean. A category is drawn at each level.
    state : int, default=None
        The one state whose moves to draw, staying included. None draws every move between two
        different states, if there are at most 18.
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
    >>> from skhmm import HMMEstimator
    >>> from skhmm.plot import plot_transition_curves
    >>> model = HMMEstimator.from_parameters(
    ...     startprob=[0.5, 0.5],
    ...     transmat=[[0.9, 0.1], [0.2, 0.8]],
    ...     transition_covariates=["heat"],
    ...     transition_coef=[[[0], [1.5]], [[-1], [0]]],
    ...     means=[0, 1],
    ...     covariances=[1, 1],
    ... )
    >>> ax = plot_transition_curves(model, "heat", [-3, 3])
    """
    names = hmm_state_names(model, labels)
    if (design := model._transition_design()) is None:
        raise ValueError("This model has no transition_covariates. Use plot_transitions.")
    covariate = design.columns[0] if covariate is None else covariate
    settings = listed_columns("transition_covariates", model.transition_covariates)
    known = next(
        (c for c in (design.columns, settings) if np.isscalar(covariate) and covariate in c), None
    )
    if known is None:
        raise ValueError(f"covariate must be one of {design.columns}; got {covariate!r:.40}.")
    number = known.index(covariate)
    first = sum(1 if levels is None else len(levels) - 1 for levels in design.levels[:number])
    if (levels := design.levels[number]) is not None:
        places, own = np.arange(len(levels), dtype=float), np.eye(len(levels))[:, 1:]
    else:
        limits = design.centre[first] + np.array([-2, 2]) * design.scale[first]
        limits = limits if values is None else read_numbers("values", values)
        if limits.size != len(limits) or np.isnan(limits).all():
            raise ValueError("values must be one column of numbers, such as X[covariate].")
        places = np.linspace(np.nanmin(limits), np.nanmax(limits), 200)
        own = places[:, np.newaxis]
    terms = np.tile(design.centre, (len(places), 1))
    terms[:, first : first + own.shape[1]] = own
    matrices = model._transitions().matrix(1, (terms - design.centre) / design.scale)

    is_drawn = matrices.any(axis=0) & ~np.eye(len(names), dtype=bool)
    if state is not None:
        state = check_integer("state", state, low=0, high=len(names) - 1)
        is_drawn = matrices.any(axis=0) & (np.arange(len(names)) == state)[:, np.newaxis]
    if not 0 < len(moves := np.argwhere(is_drawn).tolist()) <= len(COLOURS):
        raise ValueError(
            f"There are {len(moves)} moves, but from 1 to {len(COLOURS)} can be drawn. Choose the "
            "moves of one state with state=, or use transition_matrix."
        )
    ax, handles = axes_or_new(ax), []
    style: dict[str, Any] = {} if levels is None else {"marker": "o", "linestyle": ":"}
    for (source, target), colour in zip(moves, COLOURS, strict=False):
        handles += ax.plot(places, matrices[:, source, target], color=colour, **style)
    if levels is not None:
        label_ticks(ax.xaxis, list(map(as_label, levels)))
    name = design.columns[number]
    ax.set_xlabel(as_label(name) if isinstance(name, str) else f"Column {name}", **LITERAL)
    ax.set(ylabel="Probability of the move", ylim=(0, None))
    add_legend(ax, handles, [f"{names[source]} → {names[target]}" for source, target in moves])
    return ax
