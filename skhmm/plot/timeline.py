"""The time axis, and the windows that stand in for the steps of a long series."""

from datetime import date
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from .._typing import Array, Data
from ..sequences.frames import index_of, read_times, series_name
from .drawing import COLOURS, LITERAL, as_label

_MOST_WINDOWS = 1000  # about one a pixel


class Timeline:
    """The steps' places on the x axis, in windows that are single steps for a short series."""

    def __init__(self, times: Data, data: Any, n_steps: int) -> None:
        if times is None:
            index = index_of(data)
            kind = getattr(index, "inferred_type", "")
            is_usable = kind.startswith(("date", "period", "integer", "floating"))
            times = index if is_usable else np.arange(n_steps)
        array, self.zone = read_times(times)
        self.places, self.is_dated = _place_times(array, n_steps)
        name, unnamed = series_name(times), "" if self.is_dated else "Step"
        self.name = as_label(name) if isinstance(name, str) and name else unnamed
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
        palette = [*COLOURS, "0.6"]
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
        self.label_axis(ax)
        return bands

    def label_axis(self, ax: Axes) -> None:
        ax.set_xlim(self.edges[0], self.edges[-1])
        ax.set_xlabel(self.name, **LITERAL)
        if self.is_dated:
            ax.xaxis_date(self.zone)
            locator = dates.AutoDateLocator(self.zone)
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, self.zone))


def _place_times(array: Array, n_steps: int) -> tuple[Array, bool]:
    """Return times as matplotlib's numbers, and whether they are dates."""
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
