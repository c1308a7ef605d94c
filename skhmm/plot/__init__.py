"""Plots of paths, models and features. They need matplotlib, the extra ``plot``.

Each function draws on ``ax``, or on a new figure, and returns the Axes.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "skhmm.plot needs matplotlib. Install it with: pip install matplotlib"
    ) from error

from .densities import plot_densities
from .dynamics import plot_durations, plot_transition_curves
from .explanation import plot_explanation
from .features import plot_feature_densities, plot_permutation_null
from .models import plot_emissions, plot_history, plot_transitions
from .profile import plot_profile
from .residuals import plot_residuals
from .series import plot_posteriors, plot_states

__all__ = [
    "plot_densities",
    "plot_durations",
    "plot_emissions",
    "plot_explanation",
    "plot_feature_densities",
    "plot_history",
    "plot_permutation_null",
    "plot_posteriors",
    "plot_profile",
    "plot_residuals",
    "plot_states",
    "plot_transition_curves",
    "plot_transitions",
]
