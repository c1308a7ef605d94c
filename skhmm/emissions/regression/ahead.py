"""Running a regression forward: draws that feed their own lags, and exact forecasts.

Here ``terms`` is the covariates' terms in the user's units, ``(sequences or 1, steps, terms)``,
and ``lags`` is ``(sequences or 1, lags, width)``, latest first.
"""

from collections.abc import Callable
from itertools import product
from typing import TypeAlias

import numpy as np

from ..._checks import check_size, warn_user
from ..._jit import kernel
from ..._typing import Array
from .family import Regression

Carry: TypeAlias = Callable[[Array, int], Array]
"""Moves ``(sequences, states, places, ...)`` sums over the paths that reach each place of the
chain on to a later step, given by its number. With durations, a state has a place for each age."""
MOST_HISTORIES = 4096


def filled_lags(regression: Regression, lags: Array | None) -> Array:
    """Put the nearest earlier value in each gap, or else a later one, or else a typical one."""
    width = regression._lag_width
    typical = regression._centre_[:width] if regression.lags else np.zeros(width)
    typical = typical.round() if regression._has_few_values else typical
    if lags is None:
        return np.tile(typical, (1, regression.lags, 1))
    lags, is_gap = lags.copy(), np.isnan(lags)
    if (is_gap.any(axis=(1, 2)) & ~is_gap.all(axis=(1, 2))).any():
        warn_user(
            f"Some of the last {regression.lags} steps are missing, so other values stand in for "
            "them as lags, and the variance ahead is too small. Start from an earlier step."
        )
    for order in (range(regression.lags - 1, 0, -1), range(regression.lags - 1)):
        for lag in order:
            lacking = lags[:, lag + order.step]
            np.copyto(lacking, lags[:, lag], where=np.isnan(lacking))
    return np.where(np.isnan(lags), typical, lags)


def _split_coef(regression: Regression) -> tuple[Array, Array]:
    """The slopes of the lags, and those of the covariates."""
    n_lagged = regression.lags * regression._lag_width
    return regression.coef_[..., :n_lagged].copy(), regression.coef_[..., n_lagged:]


def _without_lags(regression: Regression, terms: Array) -> Array:
    """The ``(..., states, outputs)`` predictor for ``(..., terms)``, but for what the lags add."""
    return regression.intercept_ + np.tensordot(terms, _split_coef(regression)[1], (-1, -1))


@kernel
def _add_lags(slopes: Array, states: Array, noise: Array, recent: Array, eta: Array) -> None:
    width = eta.shape[2]
    for i in range(len(eta)):
        for t in range(eta.shape[1]):
            for d in range(width):
                for j in range(recent.shape[1]):
                    eta[i, t, d] += slopes[states[i, t], d, j] * recent[i, j]
            for j in range(recent.shape[1] - 1, -1, -1):
                recent[i, j] = recent[i, j - width] if j >= width else eta[i, t, j] + noise[i, t, j]


def simulate(
    regression: Regression, states: Array, terms: Array, lags: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw for ``(sequences, steps)`` states. Return the values, and the predictor of each."""
    response, (slopes, others) = regression._response, _split_coef(regression)
    eta = regression.intercept_[states]
    for state in np.unique(states) if others.size else ():
        sequences, steps = np.nonzero(states == state)
        eta[sequences, steps] += terms[sequences % len(terms), steps] @ others[state].T
    recent = np.zeros((len(states), slopes.shape[2])) + lags.reshape(len(lags), -1)

    def draw(at: Array, chosen: Array) -> Array:
        _check_bounded(regression, at)
        values = response.draw(at.reshape(chosen.size, -1), chosen.ravel(), rng)
        return values.reshape(*chosen.shape, -1)

    if response.is_additive:
        noise = draw(0 * eta, states)
        _add_lags(slopes, np.ascontiguousarray(states), noise, recent, eta)
        _check_bounded(regression, eta)
        return eta + noise, eta
    if not regression.lags:
        return draw(eta, states), eta
    drawn = []
    for step, now in enumerate(states.T):
        eta[:, step] += (slopes[now] @ recent[..., np.newaxis])[..., 0]
        drawn.append(draw(eta[:, step], now))
        recent = np.hstack([response.lag_values(drawn[-1]), recent])[:, : recent.shape[1]]
    return np.stack(drawn, axis=1), eta


def _check_bounded(regression: Regression, eta: Array) -> None:
    response = regression._response
    if not (np.abs(eta) if response.is_additive else eta).max() <= response.largest_predictor:
        raise ValueError(
            "The draws grow too large to hold: the regression is explosive, or its covariates are "
            "far out. Ask for fewer steps, or check coef_."
        )


def state_moments(regression: Regression, terms: Array, lags: Array) -> tuple[Array, Array]:
    """The ``(sequences, steps, states, outputs)`` means and variances, where the lags are known."""
    lagged = np.tensordot(lags.reshape(len(lags), 1, -1), _split_coef(regression)[0], (-1, -1))
    eta = _without_lags(regression, terms) + lagged
    states = np.broadcast_to(np.arange(regression.n_states_), eta.shape[:-1]).ravel()
    means, variances = regression._response.moments(eta.reshape(len(states), -1), states)
    return means.reshape(eta.shape), variances.reshape(eta.shape)


def linear_forecast(
    regression: Regression, first: Array, carry: Carry, terms: Array, lags: Array
) -> tuple[Array, Array]:
    """Give the exact ``(sequences, steps, columns)`` moments of a linear autoregression.

    ``first`` is the ``(sequences, states, places)`` distribution of the first step. The vector
    ``v = (1, lags)`` moves by a matrix in each state, so ``E[v v']``, kept by state, does too.
    """
    slopes, width = _split_coef(regression)[0], regression.n_columns_
    size, latest = 1 + slopes.shape[2], slice(1, 1 + width)
    check_size("The forecast", first.size * size**2, "Pass fewer sequences.")
    origin = np.zeros((len(first), 1, width)) + lags[:, :1]  # so that a level costs no digits
    at_origin = np.tensordot(np.tile(origin[:, 0], regression.lags), slopes, (-1, -1)) - origin
    v = np.hstack([np.ones((len(first), 1)), (lags - origin).reshape(len(first), -1)])
    moments = np.einsum("skp,si,sj->skpij", first, v, v)
    maps = np.zeros((*first.shape[:2], 1, size, size))
    maps[..., 0, 0], maps[..., 0, latest, 1:] = 1.0, slopes
    maps[..., 1 + width :, 1 : size - width] = np.eye(size - 1 - width)
    noise = regression._response.noise_covariances()
    is_infinite = np.isinf(np.einsum("kdd->kd", noise))
    noise, feeds = np.nan_to_num(noise, posinf=0)[:, np.newaxis], slopes.any(axis=0)
    means, variances = np.zeros((2, len(first), terms.shape[1], width))
    unbounded = np.zeros((len(first), size - 1), bool)  # the lags whose variance is infinite
    for step in range(terms.shape[1]):
        moments = carry(moments, step) if step else moments
        moments = moments / moments[..., :1, :1].sum(axis=(1, 2), keepdims=True)
        maps[..., 0, latest, 0] = _without_lags(regression, terms[:, step]) + at_origin
        moments = maps @ moments @ maps.swapaxes(-1, -2)
        moments[..., latest, latest] += moments[..., :1, :1] * noise
        total = moments.sum(axis=(1, 2))
        means[:, step] = total[:, 0, latest]
        now = (moments[..., 0, 0].any(axis=2) @ is_infinite) | (unbounded @ feeds.T)
        unbounded = np.hstack([now, unbounded])[:, : size - 1]
        squares = np.einsum("sdd->sd", total[:, latest, latest])
        variances[:, step] = np.where(now, np.inf, squares - means[:, step] ** 2)
    return means + origin, variances


def count_histories(regression: Regression) -> float:
    """How many values the lags and the next step can take together."""
    if not regression._has_few_values:
        return np.inf
    n_values = len(regression.symbols_) if regression._has_symbols else 2**regression.n_columns_
    return int(n_values ** (regression.lags + 1))


def discrete_forecast(
    regression: Regression, first: Array, carry: Carry, terms: Array, lags: Array
) -> tuple[Array, Array]:
    """As ``linear_forecast``, for symbols or booleans, by the probability of every history."""
    response = regression._response
    check_size("The forecast", first.size * count_histories(regression), "Pass fewer sequences.")
    if regression._has_symbols:
        outcomes = np.eye(len(regression.symbols_))
    else:
        outcomes = np.array(list(product([0.0, 1.0], repeat=regression.n_columns_)))
    rows = outcomes[:, int(regression._has_symbols) :]
    histories = rows[np.array(list(product(range(len(rows)), repeat=regression.lags)))]
    lagged = np.einsum(
        "hj,kdj->khd", histories.reshape(len(histories), -1), _split_coef(regression)[0]
    )
    is_actual = (histories == lags[:, np.newaxis]).all(axis=(2, 3))
    joint = first[..., np.newaxis] * is_actual[:, np.newaxis, np.newaxis]
    means = np.zeros((len(first), terms.shape[1], outcomes.shape[1]))
    for step in range(terms.shape[1]):
        joint = carry(joint, step) if step else joint
        eta = _without_lags(regression, terms[:, step])[:, :, np.newaxis] + lagged
        chances = response.inverse_link(eta.reshape(-1, eta.shape[-1])).reshape(eta.shape)
        if not regression._has_symbols:
            chances = np.abs(chances[..., np.newaxis, :] + outcomes - 1).prod(axis=-1)
        joint = np.einsum("skph,skhv->skpvh", joint, chances + 0 * first[..., :1, np.newaxis])
        joint /= joint.sum(axis=(1, 2, 3, 4), keepdims=True)
        means[:, step] = joint.sum(axis=(1, 2, 4)) @ outcomes
        joint = joint.reshape(*first.shape, len(histories), len(rows)).sum(
            axis=-1
        )  # the oldest goes
    return means, means * (1 - means)
