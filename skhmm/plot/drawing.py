"""Axes, colours and labels, in which users' text stays text."""

from typing import Any

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes

from .._typing import Array

MOST_TICKS = 30
_LONGEST_LABEL = 24
# tab20's strong colours, then its pale ones, without the greys: grey stands for "other".
COLOURS = [colormaps["tab20"](i) for pale in (0, 1) for i in range(pale, 20, 2) if i // 2 != 7]
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def as_label(value: Any) -> str:
    """Spell a user's value so that it shows, and leaves room for the plot."""
    text = str(value)
    text = text if text.strip() and text.isprintable() else repr(text)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def colour_of(number: int) -> Any:
    return COLOURS[number] if number < len(COLOURS) else "0.6"


def whole_edges(low: float, high: float, most_bins: int) -> Array:
    """The edges of bins for whole numbers, each of which spans as many of them as the next."""
    width = -(-(high - low + 1) // most_bins)
    return low - 0.5 + width * np.arange((high - low) // width + 2)


def marker_for(n_points: int) -> str:
    return "." if n_points <= 100 else ""


def counted(name: str, n_shown: int, n_all: int) -> str:
    return name if n_shown == n_all else f"{name} ({n_shown} of {n_all:,})"


def lump_rare(totals: Array, names: list[str]) -> tuple[Array, list[str]]:
    """Give each state a column, and the columns names. Those left without a colour share one."""
    kept = np.sort(np.argsort(-totals, kind="stable")[: len(COLOURS)])
    columns = np.full(len(totals), len(kept))
    columns[kept] = np.arange(len(kept))
    others = [f"{len(totals) - len(kept)} more"] if len(kept) < len(totals) else []
    return columns, [names[state] for state in kept] + others


def axes_or_new(ax: Any, size: tuple[float, float] | None = None) -> Axes:
    if ax is None:
        return pyplot.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes; got {type(ax).__name__}.")
    return ax


def add_legend(ax: Axes, handles: list[Any], names: list[str]) -> None:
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
        text.set(text=name, **LITERAL)


def label_ticks(axis: Any, names: list[str]) -> None:
    stride = -(-len(names) // MOST_TICKS)
    shown = names[::stride]
    is_crowded = axis.axis_name == "x" and len(shown) * max(map(len, shown)) > 40
    style = {"rotation": 90 * is_crowded, "fontsize": "small" if len(shown) > 15 else "medium"}
    axis.set_ticks(range(0, len(names), stride), shown, **style, **LITERAL)
