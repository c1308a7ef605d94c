"""A profile HMM as a sequence logo."""

from functools import cache

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, BboxTransformFrom
from scipy.special import rel_entr

from .._checks import check_integer
from ..profile.estimator import ProfileHMMEstimator
from .drawing import COLOURS, as_label, axes_or_new

_MOST_LETTERS = 5  # in a column; the rest share a grey bar
_MOST_LETTERED = 400  # columns; beyond that, letters are narrower than a few pixels


def plot_profile(
    model: ProfileHMMEstimator, *, start: int = 0, stop: int | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a profile as a sequence logo.

    A column's height is its information against the background, which its symbols share by their
    probabilities. Beyond 400 columns, only the heights are drawn.

    Parameters
    ----------
    model : fitted ProfileHMMEstimator
        The profile.
    start, stop : int, default=0 and None
        The first column to draw, and the one after the last. They count from 0.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from skhmm import ProfileHMMEstimator
    >>> from skhmm.plot import plot_profile
    >>> ax = plot_profile(ProfileHMMEstimator.from_alignment(["TATAAT", "TATGAT", "TACAAT"]))
    """
    if not isinstance(model, ProfileHMMEstimator):
        raise TypeError(f"model must be a ProfileHMMEstimator; got {type(model).__name__}.")
    profile = model._profile()
    n = profile.n_columns
    start = check_integer("start", start, low=0, high=n - 1)
    stop = n if stop is None else min(check_integer("stop", stop, low=start + 1), n)
    columns, probabilities = np.arange(start, stop), profile.emissionprob[start:stop]
    bits = rel_entr(probabilities, profile.background).sum(axis=1) / np.log(2)

    names = list(map(as_label, model._codebook().symbols.tolist()))
    shapes, colours, lettered = [], [], np.zeros(len(columns))
    for i, row in enumerate(probabilities if len(columns) <= _MOST_LETTERED else ()):
        for symbol in np.argsort(-row, kind="stable")[:_MOST_LETTERS]:
            height = row[symbol] * bits[i]
            lettered[i] += height
            place = Affine2D().scale(0.9, height).translate(start + i - 0.45, bits[i] - lettered[i])
            shapes.append(_outline(names[symbol]).transformed(place))
            colours.append(COLOURS[symbol % len(COLOURS)])

    ax = axes_or_new(ax, (np.clip(len(columns) / 6, 4, 24), 2.8))
    ax.stairs(bits - lettered, np.append(columns, stop) - 0.5, fill=True, color="0.85")
    ax.add_collection(PathCollection(shapes, facecolors=colours, linewidths=0), autolim=False)
    ax.set(xlim=(start - 0.5, stop - 0.5), ylim=(0, 1.05 * bits.max() or 1))
    ax.set(xlabel="Column", ylabel="Bits")
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    return ax


@cache
def _outline(text: str) -> Path:
    """The shape of some literal text, stretched to fill the unit square."""
    font = FontProperties(family="DejaVu Sans Mono", weight="bold")
    vertices, codes = text_to_path.get_text_path(font, text, ismath=False)
    path = Path(vertices, codes)
    box = path.get_extents()
    return path.transformed(BboxTransformFrom(box)) if box.width and box.height else path
