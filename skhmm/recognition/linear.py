"""Ridge regression on class indicators, and the way from its outputs to probabilities."""

from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, diags_array, issparse
from scipy.special import log_softmax
from sklearn.utils.extmath import safe_sparse_dot

from .._typing import Array

Table: TypeAlias = Array | csr_array

MOST_LEFT_OUT = 1000
"""Leave-one-out needs a square matrix of this size. With more sequences, some are held out."""
_PENALTIES = (0.01, 0.04, 0.15, 0.6)  # as shares of the scores' total variance
_USUAL_PENALTY = 0.1
_ROUNDING = 3e-7  # of single precision, which could make inner products indefinite


class Linear(NamedTuple):
    coef: Array
    intercept: Array


def fit_linear(table: Table, members: Array, weights: Array) -> tuple[Linear, float, Array]:
    """Return the regression, its penalty, and outputs for the first rows when they are left out.

    The rows must be in random order. ``members[i, c]`` says whether class c has row i.
    """
    from sklearn.linear_model import RidgeCV  # slow to import

    if len(members) > MOST_LEFT_OUT:
        n_held, penalty = min(len(members) // 5, 2 * MOST_LEFT_OUT), _USUAL_PENALTY
        coef, intercept = _fit_ridge(table[n_held:], members[n_held:], weights[n_held:], penalty)
        outputs = table[:n_held] @ coef.T + intercept
    else:
        # The stretches have seen every label, so rows are left out of a regression without them.
        # In cross-validation, the outputs of the two needed about the same calibration.
        alphas = np.multiply(_PENALTIES, _variances(table, weights).sum())
        # Given a scorer, it stores leave-one-out outputs rather than their errors.
        search = RidgeCV(alphas, scoring="neg_mean_squared_error", store_cv_results=True)
        search.fit(_condensed(table), 1.0 * members, weights)
        best = abs(alphas - search.alpha_).argmin()
        penalty, outputs = _PENALTIES[best], search.cv_results_[:, :, best]
    return _fit_ridge(table, members, weights, penalty), penalty, outputs


def _condensed(table: Table) -> Array:
    """Return a square table with the same inner products, which is all that ridge depends on."""
    gram = safe_sparse_dot(table, table.T, dense_output=True).astype(float)
    return np.linalg.cholesky(gram + _ROUNDING * max(gram.trace(), 1.0) * np.eye(len(gram)))


def _variances(table: Table, weights: Array) -> Array:
    shares = (weights / weights.sum()).astype(table.dtype)
    return np.maximum(shares @ (table * table) - (shares @ table) ** 2, 1e-9)


def _fit_ridge(table: Table, members: Array, weights: Array, penalty: float) -> Linear:
    """Stretch each column by how much of its variance lies between the classes, and regress.

    That gained half a point in cross-validation on the recognition sets.
    """
    from sklearn.linear_model import Ridge

    shares = members.T * (weights / weights.sum())
    priors, sums = shares.sum(axis=1, keepdims=True), shares.astype(table.dtype) @ table
    between = ((sums - priors * sums.sum(axis=0)) ** 2 / priors.clip(1e-300)).sum(axis=0)
    variances, by_chance = _variances(table, weights), (len(priors) - 1) / (len(members) - 1)
    stretches = np.sqrt((between / variances).clip(max=1) + by_chance).astype(table.dtype)
    stretched = table @ diags_array(stretches) if issparse(table) else table * stretches
    alpha = penalty * float(variances @ stretches**2)
    solver = "sparse_cg" if issparse(table) else "cholesky"
    ridge = Ridge(alpha, solver=solver, copy_X=False, tol=1e-3).fit(
        stretched, 1.0 * members, weights
    )
    return Linear(ridge.coef_ * stretches, ridge.intercept_)


def calibrate(evidence: Array, members: Array, weights: Array) -> Array:
    """Find the factor on each ``(sequences, classes)`` table that minimises their sum's log-loss.

    As in Platt's method, softened labels keep the factors finite where nothing is wrong.
    """
    doubt, shares = 0.25 / (len(members) + 1), weights[:, np.newaxis] / weights.sum()
    labels = (1 - doubt) * members + doubt / members.shape[1]
    spreads = evidence.std(axis=(1, 2)).clip(1e-3)

    def loss(factors: Array) -> tuple[float, Array]:
        log_proba = log_softmax(np.tensordot(factors / spreads, evidence, 1), axis=1)
        slopes = np.tensordot(evidence, shares * (np.exp(log_proba) - labels)) / spreads
        return -(shares * labels * log_proba).sum(), slopes

    # Leaving one of very few sequences out misleads, so the linear model always keeps a say.
    bounds = [(0.1 * spreads[0], None)] + [(0, None)] * (len(evidence) - 1)
    start = np.eye(len(evidence))[0] * 8 * spreads[0]
    return minimize(loss, start, jac=True, bounds=bounds).x / spreads
