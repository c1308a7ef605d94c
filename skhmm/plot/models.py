"""Plots of a fitted model."""

from itertools import count

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from .._checks import check_integer
from .._typing import Array, Data
from ..emissions import Categorical
from ..markov_chain.estimator import MarkovChain
from ..models.hmm import HMMEstimator
from ..models.parts import alphabet_of, families_of, has_symbols
from ..tagging.tagger import HMMTagger
from .drawing import as_label, axes_or_new, counted, label_ticks, marker_for
from .inputs import state_names

_MOST_SYMBOLS_A_PART = 6
_MOST_WRITTEN = 12  # rows or columns of a matrix whose values still fit in its cells


def plot_transitions(
    model: HMMEstimator | MarkovChain | HMMTagger, *, labels: Data = None, ax: Axes | None = None
) -> Axes:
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
    chain, names = _model_and_names(model, labels)
    transitions = chain._transitions()
    table, end = transitions.transmat, transitions.endprob
    columns = names
    if end is not None:
        table, columns = np.column_stack([table, end]), [*names, "(end)"]
    ax = _draw_matrix(axes_or_new(ax), table, names, columns, "Probability")
    ax.set(xlabel="To", ylabel="From")
    return ax


def plot_emissions(
    model: HMMEstimator | MarkovChain | HMMTagger,
    *,
    labels: Data = None,
    max_columns: int = 30,
    ax: Axes | None = None,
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
    if is_hybrid or not isinstance(hmm, HMMEstimator):
        raise ValueError(
            "A Markov chain or a hybrid tagger has no emissions. Use plot_transitions."
        )
    transitions, family = hmm._model()
    if not isinstance(family, Categorical):
        means, columns = _means(hmm)
        spans = np.ptp(means, axis=0)
        shades = (means - means.min(axis=0)) / np.where(spans > 0, spans, 1.0)
        ax = _draw_matrix(axes_or_new(ax), means, rows, columns, "Mean, within its channel", shades)
        ax.set(xlabel="Channel", ylabel="State")
        return ax

    table, symbols = family.emissionprob_, family._symbols()
    if family._emits_on_arcs:
        rows = [f"{rows[i]} → {rows[j]}" for i, j in np.argwhere(transitions.transmat > 0)]
        table = table[transitions.transmat > 0]
    shown = likeliest_columns(table, max_columns)
    columns = list(map(as_label, symbols[shown]))
    ax = _draw_matrix(axes_or_new(ax), table[:, shown], rows, columns, "Probability")
    ax.set_xlabel(counted("Symbol", len(shown), len(symbols)))
    ax.set_ylabel("Move" if family._emits_on_arcs else "State")
    return ax


def _means(hmm: HMMEstimator) -> tuple[Array, list[str]]:
    """Each state's mean in each column, and its probability of a categorical one's symbols."""
    means, labels = [], []
    families = families_of(hmm._model().emission)
    names = iter(hmm._observed_labels() or count())
    for family in families:
        mine = [as_label(next(names)) for _ in range(family.n_columns_)]
        if has_symbols(family):  # a regression's are those at the centre of its terms
            is_plain = isinstance(family, Categorical)
            table = alphabet_of(family).emissionprob_ if is_plain else family.mean_and_variance()[0]
            shown = likeliest_columns(table, _MOST_SYMBOLS_A_PART)
            means.append(table[:, shown])
            labels += [f"{mine[0]} = {as_label(s)}" for s in alphabet_of(family)._symbols()[shown]]
        else:
            means.append(family.mean_and_variance()[0])
            labels += mine
    return np.hstack(means), labels


def plot_history(model: HMMEstimator | MarkovChain | HMMTagger, *, ax: Axes | None = None) -> Axes:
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
    ax = axes_or_new(ax)
    ax.plot(np.arange(1, len(history) + 1), history, marker=marker_for(len(history)))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Pass", ylabel="Log-likelihood + log prior")
    return ax


def _model_and_names(
    model: HMMEstimator | MarkovChain | HMMTagger, labels: Data
) -> tuple[HMMEstimator | MarkovChain, list[str]]:
    """Return the model that holds the transitions, and a name for each of its states."""
    own: Data = None
    if isinstance(model, HMMTagger):
        check_is_fitted(model)
        pairs = zip(model.state_labels_, model.state_symbols_, strict=True)
        own = [label if word is None else f"{word}/{label}" for label, word in pairs]
        model = model.hmm_
    elif not isinstance(model, HMMEstimator | MarkovChain):
        raise TypeError(
            f"model must be an HMM, a MarkovChain or an HMMTagger; got {type(model).__name__}. "
            "Take it from a Pipeline as pipe[-1], or from a classifier as estimators_[i]."
        )
    states = list(range(model._transitions().n_states))
    own = model.symbols_ if isinstance(model, MarkovChain) else own
    return model, state_names(states, own if labels is None else labels, is_complete=True)


def likeliest_columns(table: Array, n: int) -> Array:
    """Pick every row's likeliest column, then every row's second, and so on, up to n columns."""
    if table.shape[1] <= n:
        return np.arange(table.shape[1])
    turns = np.argsort(-table, axis=1, kind="stable")[:, :n].T.ravel()
    chosen = np.array(list(dict.fromkeys(turns.tolist()))[:n])
    return chosen[np.argsort(table[:, chosen].argmax(axis=0), kind="stable")]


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
    label_ticks(ax.xaxis, columns)
    label_ticks(ax.yaxis, rows)
    if max(table.shape) <= _MOST_WRITTEN:
        size = "medium" if table.shape[1] <= 6 else "x-small"
        for (row, column), value in np.ndenumerate(table):
            text = f"{value:.3g}" if shades is not None or value == 0 else f"{value:.2f}"
            ink = "white" if colours[row, column] > 0.6 * top else "black"
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=size)
    return ax
