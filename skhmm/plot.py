"""Plots of paths, models and features. They need matplotlib, the extra ``plot``.

Each function draws on ``ax``, or on a new figure, and returns the Axes.
"""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ._checks import check_integer
from ._typing import Array
from .models.base import SequenceModel
from .models.markov_chain import MarkovChain
from .selection.profiles import profile_feature
from .sequences.alphabet import FIRST_SYMBOL, Encoder, find_symbols, sorted_symbols
from .sequences.numbers import to_numbers
from .sequences.packed import Sequences, as_batch
from .sequences.reading import is_sequence, read_sequences
from .tagging.tagger import HMMTagger

try:
    from matplotlib import colormaps, dates, pyplot, ticker
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError(
        "skhmm.plot needs matplotlib. Install it with: pip install matplotlib"
    ) from error

__all__ = [
    "plot_emissions",
    "plot_feature_densities",
    "plot_history",
    "plot_permutation_null",
    "plot_posteriors",
    "plot_states",
    "plot_transitions",
]

_MOST_WINDOWS = 1000  # about one a pixel
_MOST_CHANNELS = 8
_MOST_TICKS = 30
_MOST_WRITTEN = 12  # rows or columns of a matrix whose values still fit in its cells
_LONGEST_LABEL = 24
# tab20's strong colours, then its pale ones, without the greys: grey stands for "other".
_COLOURS = [colormaps["tab20"](i) for pale in (0, 1) for i in range(pale, 20, 2) if i // 2 != 7]
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def plot_states(
    series: Any, states: Any, *, times: Any = None, labels: Any = None, ax: Axes | None = None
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
    values = _read_numbers("series", series)
    if values.shape[1] > _MOST_CHANNELS:
        raise ValueError(
            f"series has {values.shape[1]} channels, but at most {_MOST_CHANNELS} can be drawn. "
            "Pass some channels of one sequence, as (steps, channels)."
        )
    found, codes = _read_path(states, len(values))
    names = _state_names(found, labels)
    timeline = _Timeline(times, series, len(values))
    # A numbered state keeps its colour in every plot, even where others don't occur.
    is_numbered = all(type(state) is int and 0 <= state < len(_COLOURS) for state in found)
    columns, names = _lump_rare(np.bincount(codes), names)
    counts = np.zeros((len(timeline.starts), len(names)))
    np.add.at(counts, (np.repeat(np.arange(len(counts)), timeline.sizes), columns[codes]), 1)

    ax = _axes(ax, (9, 3.5))
    handles = timeline.stack(ax, counts, found if is_numbered else None, alpha=0.3)
    lines = ax.plot(*timeline.outline(values), linewidth=0.9, marker=_marker(len(values)))
    if len(lines) == 1:
        lines[0].set_color("0.15")
        ax.set_ylabel(_column_names(series, [""])[0], **_LITERAL)
    else:
        for number, line in enumerate(lines):
            line.set_color(colormaps["Dark2"](number))
        handles += lines
        names += _column_names(series, [f"channel {number}" for number in range(len(lines))])
    _legend(ax, handles, names)
    return ax


def plot_posteriors(
    proba: Any, *, times: Any = None, labels: Any = None, ax: Axes | None = None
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
    values = _read_numbers("proba", proba)
    if not (values.min() >= 0 and np.allclose(values.sum(axis=1), 1, atol=0.02)):
        raise ValueError(
            "proba must be (steps, n_states), and each row must be probabilities that sum to 1, "
            "as predict_proba gives for one sequence."
        )
    states = list(range(values.shape[1]))
    names = _state_names(states, labels, is_complete=True)
    names = _column_names(proba, names) if labels is None else names
    timeline = _Timeline(times, proba, len(values))
    columns, names = _lump_rare(values.sum(axis=0), names)
    totals = np.add.reduceat(values, timeline.starts) @ np.eye(len(names))[columns]

    ax = _axes(ax, (9, 3.5))
    _legend(ax, timeline.stack(ax, totals, None, alpha=0.8), names)
    ax.set(ylim=(0, 1), ylabel="Probability")
    return ax


def plot_transitions(model: Any, *, labels: Any = None, ax: Axes | None = None) -> Axes:
    """Draw a model's transition matrix. A last column shows ``endprob_``, if there is one.

    Parameters
    ----------
    model : fitted HMM, HMMTagger or first-order MarkovChain
        The model.
    labels : list or dict, default=None
        A name for each state. None takes a tagger's labels or a chain's symbols.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from skhmm import MarkovChain
    >>> from skhmm.plot import plot_transitions
    >>> ax = plot_transitions(MarkovChain().fit(["abracadabra"]))
    """
    model, names = _model_and_names(model, labels)
    params = model._chain_params()
    table, columns = params["transmat"], names
    if "endprob" in params:
        table, columns = np.column_stack([table, params["endprob"]]), [*names, "(end)"]
    ax = _draw_matrix(_axes(ax), table, names, columns, "Probability")
    ax.set(xlabel="To", ylabel="From")
    return ax


def plot_emissions(
    model: Any, *, labels: Any = None, max_columns: int = 30, ax: Axes | None = None
) -> Axes:
    """Draw what each state emits: symbol probabilities, or the mean of each channel.

    Channels may differ in units, so each is coloured from its lowest mean to its highest. An
    arc-emission model has a row for each possible move.

    Parameters
    ----------
    model : fitted HMM or HMMTagger
        The model.
    labels : list or dict, default=None
        A name for each state. None takes a tagger's labels.
    max_columns : int, default=30
        The most symbols to show. Of a larger alphabet, each state's likeliest are shown.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from skhmm import HMMTagger
    >>> from skhmm.plot import plot_emissions
    >>> ax = plot_emissions(HMMTagger().fit([["dogs", "bark"]], [["NOUN", "VERB"]]))
    """
    check_integer("max_columns", max_columns)
    hmm, rows = _model_and_names(model, labels)
    is_hybrid = isinstance(model, HMMTagger) and model.estimator_ is not hmm
    if is_hybrid or isinstance(hmm, MarkovChain):
        raise ValueError(
            "A Markov chain or a hybrid tagger has no emissions. Use plot_transitions."
        )
    family, params = hmm._model()
    if "emissionprob" not in params:
        certain = np.eye(len(rows))
        means = family.predict(params, certain, certain)["mean"]
        columns = list(map(_text, getattr(hmm, "feature_names_in_", range(means.shape[1]))))
        spans = np.ptp(means, axis=0)
        shades = (means - means.min(axis=0)) / np.where(spans > 0, spans, 1.0)
        ax = _draw_matrix(_axes(ax), means, rows, columns, "Mean, within its channel", shades)
        ax.set(xlabel="Channel", ylabel="State")
        return ax

    table, symbols = params["emissionprob"], hmm._alphabet()
    if family.emits_on_arcs:
        rows = [f"{rows[i]} → {rows[j]}" for i, j in np.argwhere(params["transmat"] > 0)]
        table = table[params["transmat"] > 0]
    shown = _likeliest_columns(table, max_columns)
    columns = list(map(_text, symbols[shown]))
    ax = _draw_matrix(_axes(ax), table[:, shown], rows, columns, "Probability")
    ax.set_xlabel(_counted("Symbol", len(shown), len(symbols)))
    ax.set_ylabel("Move" if family.emits_on_arcs else "State")
    return ax


def plot_history(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the training curve: ``history_``, pass by pass.

    Parameters
    ----------
    model : fitted HMM or HMMTagger
        The model.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from skhmm import MultinomialHMMEstimator
    >>> from skhmm.plot import plot_history
    >>> ax = plot_history(MultinomialHMMEstimator(2, random_state=0).fit(["aaaabbbbaaaa"]))
    """
    history = getattr(_model_and_names(model, None)[0], "history_", ())
    if not len(history):
        raise ValueError("This model has no training curve: it was not fitted in passes.")
    ax = _axes(ax)
    ax.plot(np.arange(1, len(history) + 1), history, marker=_marker(len(history)))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Pass", ylabel="Log-likelihood + log prior")
    return ax


def plot_feature_densities(
    column: Any, y: Any, *, discrete: bool | str = "auto", ax: Axes | None = None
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
    if n_classes > len(_COLOURS):
        raise ValueError(f"y has {n_classes} classes, but at most {len(_COLOURS)} can be drawn.")
    ax, name = _axes(ax), _column_names(column, ["Value"])[0]
    handles: list[Any] = []
    if profile.is_discrete:
        shown, width = _likeliest_columns(profile.densities, _MOST_TICKS), 0.8 / n_classes
        for number, heights in enumerate(profile.densities[:, shown]):
            places = np.arange(len(shown)) + (number + 0.5) * width - 0.4
            handles.append(ax.bar(places, heights, width, color=_COLOURS[number]))
        _label_ticks(ax.xaxis, list(map(_text, profile.grid[shown])))
        name = _counted(name, len(shown), len(profile.grid))
    else:
        for density, colour in zip(profile.densities, _COLOURS, strict=False):
            handles += ax.plot(profile.grid, density, color=colour)
            ax.fill_between(profile.grid, density, color=colour, alpha=0.15, linewidth=0)
    ax.set_xlabel(name, **_LITERAL)
    ax.set(ylabel="Frequency" if profile.is_discrete else "Density", ylim=(0, None))
    _legend(ax, handles, list(map(_text, profile.classes)))
    return ax


def plot_permutation_null(column: Any, y: Any, *, ax: Axes | None = None, **options: Any) -> Axes:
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
    ax = _axes(ax)
    # Bins start at 0, since shuffles that differ by rounding alone leave no range to divide.
    bins = np.linspace(min(profile.null.min(), 0.0), max(profile.null.max(), 1e-6), 41)
    bars = ax.hist(profile.null, bins.tolist(), color="0.6")[2]
    line = ax.axvline(profile.score, color=_COLOURS[3])
    ax.set(xlabel="KL divergence (nats)", ylabel="Shuffles")
    ax.set_title(_column_names(column, [""])[0], **_LITERAL)
    _legend(ax, [bars, line], ["shuffled labels", f"observed, p = {profile.pvalue:.2g}"])
    return ax


class _Timeline:
    """The steps' places on the x axis, in windows that are single steps for a short series."""

    def __init__(self, times: Any, data: Any, n_steps: int) -> None:
        if times is None:
            index = getattr(data, "index", None)
            kind = getattr(index, "inferred_type", "")
            is_usable = kind.startswith(("date", "period", "integer", "floating"))
            times = index if is_usable else np.arange(n_steps)
        self.places, self.is_dated = _read_times(times, n_steps)
        self.name = _column_names(times, ["" if self.is_dated else "Step"])[0]
        dtype = getattr(times, "dtype", None)
        self.zone = getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)
        n_windows = min(n_steps, _MOST_WINDOWS)
        bounds = np.arange(n_windows + 1) * n_steps // n_windows
        self.starts, self.sizes = bounds[:-1], np.diff(bounds)
        # A step's shading reaches halfway to its neighbours.
        padded = np.pad(self.places, 1, "reflect", reflect_type="odd")
        edges = (padded[:-1] + padded[1:]) / 2
        self.edges = edges[bounds]
        if not np.ptp(self.edges):
            self.edges += np.linspace(-0.5, 0.5, len(bounds))

    def outline(self, values: Array) -> tuple[Array, Array]:
        """Return the points of a line that looks like the whole series."""
        if len(values) == len(self.starts):
            return self.places, values
        extremes = [extreme.reduceat(values, self.starts) for extreme in (np.fmin, np.fmax)]
        middles = (self.edges[:-1] + self.edges[1:]) / 2
        return np.repeat(middles, 2), np.stack(extremes, axis=1).reshape(-1, values.shape[1])

    def stack(self, ax: Axes, amounts: Array, colours: list[int] | None, alpha: float) -> list[Any]:
        """Share the height of the axes among the columns of ``(windows, columns)`` amounts."""
        tops = np.cumsum(amounts, axis=1) / amounts.sum(axis=1, keepdims=True)
        levels = np.pad(np.vstack([tops, tops[-1]]), ((0, 0), (1, 0))).T
        palette = [*_COLOURS, "0.6"]
        bands = [
            ax.fill_between(
                self.edges,
                levels[column],
                levels[column + 1],
                step="post",
                transform=ax.get_xaxis_transform(),
                facecolor=palette[colour],
                alpha=alpha,
                linewidth=0,
            )
            for column, colour in enumerate(colours or range(amounts.shape[1]))
        ]
        ax.set_xlim(self.edges[0], self.edges[-1])
        ax.set_xlabel(self.name, **_LITERAL)
        if self.is_dated:
            ax.xaxis_date(self.zone)
            locator = dates.AutoDateLocator(self.zone)
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, self.zone))
        return bands


def _read_times(times: Any, n_steps: int) -> tuple[Array, bool]:
    """Return times as matplotlib's numbers, and whether they are dates."""
    if str(getattr(times, "dtype", "")).startswith("period"):
        times = getattr(times, "dt", times).to_timestamp()
    is_zoned = hasattr(getattr(times, "dtype", None), "tz")
    array = np.asarray(times, "datetime64[us]" if is_zoned else None)
    if array.shape != (n_steps,):
        raise ValueError(f"times must have the shape ({n_steps},), one a step; got {array.shape}.")
    is_dated = array.dtype.kind == "M" or all(isinstance(time, date) for time in array)
    if not is_dated and array.dtype.kind not in "iuf":
        raise TypeError(
            f"times must be dates or numbers; got {array[:2].tolist()}. Parse text first, as with "
            "pandas.to_datetime."
        )
    if (array != array).any() or (array[1:] < array[:-1]).any():
        raise ValueError(
            "The times, or the index, must rise and have none missing. Sort the data oldest "
            "first, or pass times=."
        )
    return np.asarray_chkfinite(dates.date2num(array) if is_dated else array, float), is_dated


def _read_one(name: str, sequence: Any) -> Sequences:
    if not (isinstance(sequence, str) or is_sequence(sequence)):
        raise TypeError(f"{name} must be a list or an array; got {type(sequence).__name__}.")
    if not len(sequence):
        raise ValueError(f"{name} is empty.")
    first = None if hasattr(sequence, "columns") else next(iter(sequence))
    is_ragged = getattr(sequence, "dtype", None) == np.dtype(object) and np.ndim(sequence) == 1
    if is_sequence(first) and (is_ragged or np.ndim(np.asarray(first, object)) > 1):
        raise ValueError(f"{name} is a batch. Pass one sequence of it, such as {name}[0].")
    try:
        return read_sequences(as_batch([sequence]), "sequences")
    except ValueError as error:
        raise ValueError(f"{name} must be one sequence, (steps,) or (steps, channels).") from error


def _read_numbers(name: str, sequence: Any) -> Array:
    data = _read_one(name, sequence)
    try:
        return np.asarray(to_numbers(data).values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only finite numbers or NaN.") from error


def _read_path(states: Any, n_steps: int) -> tuple[list, Array]:
    """Return the distinct states, and each step's place among them."""
    path = _read_one("states", states)
    if path.values.shape != (n_steps, 1):
        raise ValueError(
            f"states must hold one state for each of the {n_steps} steps of series; got the shape "
            f"{path.values.shape}."
        )
    found = sorted_symbols(find_symbols(path))
    codes = Encoder(found, path.is_text)(np.asarray(path.values))[:, 0] - FIRST_SYMBOL
    if codes.min() < 0:
        raise ValueError(f"states has no value at step {codes.argmin()}.")
    return found.tolist(), codes


def _model_and_names(model: Any, labels: Any) -> tuple[Any, list[str]]:
    """Return the model that holds the transitions, and a name for each of its states."""
    own = None
    if isinstance(model, HMMTagger):
        check_is_fitted(model)
        model, own = model.hmm_, model.classes_
    elif not isinstance(model, SequenceModel):
        raise TypeError(
            f"model must be an HMM, a MarkovChain or an HMMTagger; got {type(model).__name__}. "
            "Take it from a Pipeline as pipe[-1], or from a classifier as estimators_[i]."
        )
    states = list(range(len(model._chain_params()["startprob"])))
    own = model.symbols_ if isinstance(model, MarkovChain) else own
    return model, _state_names(states, own if labels is None else labels, is_complete=True)


def _state_names(states: list, labels: Any, is_complete: bool = False) -> list[str]:
    """Name the states. ``is_complete`` says that the model has no others."""
    if labels is None:
        return list(map(_text, states))
    if not isinstance(labels, Mapping):
        if not is_sequence(labels):
            raise TypeError(f"labels must be a list or a dict of names; got {labels!r:.40}.")
        if is_complete and len(labels) != len(states):
            raise ValueError(f"labels has {len(labels)} names, but there are {len(states)} states.")
        labels = dict(enumerate(labels))
    if unnamed := [state for state in states if state not in labels]:
        raise ValueError(f"labels has no name for the state {unnamed[0]!r}.")
    return [_text(labels[state]) for state in states]


def _column_names(data: Any, otherwise: list[str]) -> list[str]:
    names = getattr(data, "columns", [getattr(data, "name", None)])
    return (
        [_text(name) for name in names]
        if all(isinstance(n, str) and n for n in names)
        else otherwise
    )


def _text(value: Any) -> str:
    """Spell a user's value so that it shows, and leaves room for the plot."""
    text = str(value)
    text = text if text.strip() and text.isprintable() else repr(text)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _marker(n_points: int) -> str:
    return "." if n_points <= 100 else ""


def _counted(name: str, n_shown: int, n_all: int) -> str:
    return name if n_shown == n_all else f"{name} ({n_shown} of {n_all:,})"


def _lump_rare(totals: Array, names: list[str]) -> tuple[Array, list[str]]:
    """Give each state a column, and the columns names. Those left without a colour share one."""
    kept = np.sort(np.argsort(-totals, kind="stable")[: len(_COLOURS)])
    columns = np.full(len(totals), len(kept))
    columns[kept] = np.arange(len(kept))
    others = [f"{len(totals) - len(kept)} more"] if len(kept) < len(totals) else []
    return columns, [names[state] for state in kept] + others


def _likeliest_columns(table: Array, n: int) -> Array:
    """Pick every row's likeliest column, then every row's second, and so on, up to n columns."""
    if table.shape[1] <= n:
        return np.arange(table.shape[1])
    turns = np.argsort(-table, axis=1, kind="stable")[:, :n].T.ravel()
    chosen = np.array(list(dict.fromkeys(turns.tolist()))[:n])
    return chosen[np.argsort(table[:, chosen].argmax(axis=0), kind="stable")]


def _axes(ax: Any, size: tuple[float, float] | None = None) -> Axes:
    if ax is None:
        return pyplot.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes; got {type(ax).__name__}.")
    return ax


def _legend(ax: Axes, handles: list[Any], names: list[str]) -> None:
    # The names go in afterwards, as matplotlib may drop one that starts with an underscore.
    legend = ax.legend(
        handles,
        ["name"] * len(handles),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=-(-len(handles) // 12),
        frameon=False,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **_LITERAL)


def _label_ticks(axis: Any, names: list[str]) -> None:
    stride = -(-len(names) // _MOST_TICKS)
    shown = names[::stride]
    is_crowded = axis.axis_name == "x" and len(shown) * max(map(len, shown)) > 40
    style = {"rotation": 90 * is_crowded, "fontsize": "small" if len(shown) > 15 else "medium"}
    axis.set_ticks(range(0, len(names), stride), shown, **style, **_LITERAL)


def _draw_matrix(
    ax: Axes,
    table: Array,
    rows: list[str],
    columns: list[str],
    meaning: str,
    shades: Array | None = None,
) -> Axes:
    """Draw a table, coloured by its values or else by ``shades``, which run from 0 to 1."""
    colours = table if shades is None else shades
    top = colours.max() or 1.0
    image = ax.imshow(colours, cmap="Blues", vmin=0, vmax=top, aspect="auto")
    bar = ax.figure.colorbar(image, ax=ax, label=meaning)
    if shades is not None:
        bar.set_ticks([0, top], labels=["lowest", "highest"])
    _label_ticks(ax.xaxis, columns)
    _label_ticks(ax.yaxis, rows)
    if max(table.shape) <= _MOST_WRITTEN:
        size = "medium" if table.shape[1] <= 6 else "x-small"
        for (row, column), value in np.ndenumerate(table):
            text = f"{value:.3g}" if shades is not None or value == 0 else f"{value:.2f}"
            ink = "white" if colours[row, column] > 0.6 * top else "black"
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=size)
    return ax
