"""The M-step of normal distributions with covariance matrices, where single entries are held."""

import numpy as np

from .._checks import check_size
from .._typing import Array
from .floors import is_positive_definite, outer_roots

_MOST_STEPS, _MOST_HALVINGS = 50, 30
_LEAST_GAIN = 1e-12  # nats a step


def conditional_shifts(shifts: Array, is_held: Array, covariances: Array) -> Array:
    """Adjust the shifts of ``(normals, columns)`` means, given that the held ones don't move.

    A free mean moves by its regression on the others too, as a conditional mean does.
    """
    spreads = np.sqrt(np.diagonal(covariances, axis1=-2, axis2=-1))
    correlations = covariances / outer_roots(spreads**2)
    is_among_held = is_held[..., np.newaxis] & is_held[..., np.newaxis, :]
    among_held = np.where(is_among_held, correlations, np.eye(shifts.shape[-1]))
    weights = np.linalg.solve(among_held, (is_held * shifts / spreads)[..., np.newaxis])
    return shifts - spreads * (correlations @ weights)[..., 0]


def held_covariances(scatters: Array, is_held: Array, old: Array) -> Array:
    """Return the matrices under which ``scatters`` are likeliest, among those with held entries."""
    new, units = scatters.copy(), outer_roots(np.diagonal(old, axis1=-2, axis2=-1))
    for i in np.ndindex(old.shape[:-2]):
        if is_held[i].any():
            new[i] = units[i] * _score(scatters[i] / units[i], is_held[i], old[i] / units[i])
    return np.where(is_held, old, new)


def _score(scatter: Array, is_held: Array, matrix: Array) -> Array:
    """Run Fisher scoring from a matrix C. Its next value is ``scatter + C M C``.

    M holds a Lagrange multiplier for each held entry, which brings that entry back to its value.
    """
    rows, columns = np.nonzero(np.triu(is_held))
    check_size("The equations for the fixed covariances", len(rows) ** 2, "Fix fewer entries.")

    def loss(matrix: Array) -> float:
        if not is_positive_definite(matrix):
            return np.inf
        return float(np.linalg.slogdet(matrix)[1] + np.trace(np.linalg.solve(matrix, scatter)))

    for _ in range(_MOST_STEPS):
        effects = matrix[np.ix_(rows, rows)] * matrix[np.ix_(columns, columns)]
        effects += matrix[np.ix_(rows, columns)] * matrix[np.ix_(columns, rows)]
        multipliers = np.zeros(matrix.shape)
        multipliers[rows, columns] = np.linalg.solve(effects, (matrix - scatter)[rows, columns])
        half = matrix @ multipliers @ matrix
        step, before = np.where(is_held, 0.0, scatter + (half + half.T) - matrix), loss(matrix)
        trials = (matrix + step / 2**n for n in range(_MOST_HALVINGS))
        better = next((trial for trial in trials if loss(trial) < before - _LEAST_GAIN), None)
        if better is None:
            break
        matrix = better
    return matrix
