"""Plots of paths, models and features. They need matplotlib, the extra ``plot``.

Each function draws on ``ax``, or on a new figure, and returns the Axes.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "skhmm.plot needs matplotlib. Install it with: pip install matplotlib"
    ) from error

from .explanation import plot_explanation
from .features import plot_feature_densities, plot_permutation_null
from .models import plot_emissions, plot_history, plot_transitions
from .profile import plot_profile
from .series import plot_posteriors, plot_states

__all__ = [
    "plot_emissions",
    "plot_explanation",
    "plot_feature_densities",
    "plot_history",
    "plot_permutation_null",
    "plot_posteriors",
    "plot_profile",
    "plot_states",
    "plot_transitions",
]
