"""Fitting a family from its log density alone, by Newton's method."""

import warnings
from itertools import combinations
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from .._typing import Array, Arrays
from ..sequences.packed import Sequences
from .base import Emission
from .constraints import Constraint, check_support
from .floors import squared_units

_LINKS = {
    "real": (np.positive, np.positive),
    "positive": (np.log, np.exp),
    "fraction": (logit, expit),
}
_DIFFERENCE = 1e-4
_LEAST_CURVATURE = 1e-6  # as a share of the outer product
_LONGEST_STEP = 3.0  # in standard deviations of one observation
_START_MARGIN = 0.01  # of the interquartile range
_START_SHARES = (np.arange(100) + 0.5) / 100


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0.0)


class NewtonFamily(Emission):
    """Each pass takes one Newton step on the unconstrained parameters, by finite differences.

    Where the Hessian is not negative definite, the outer product of the scores stands in.
    """

    _outlier_gap = 20.0  # the tails may be heavy
    _update_sees_fixed = True

    def _edges(self) -> tuple[Array, Array]:
        """The ends of each state's support."""
        raise NotImplementedError

    def _rough_fits(self, values: Array) -> list[Arrays]:
        """One or more guesses at the parameters of some unweighted values."""
        raise NotImplementedError

    def _edge_array(self) -> Array:
        return np.array(np.broadcast_arrays(*self._edges(), *self._values().values())[:2])

    def _sized(self, size: float) -> Arrays:
        return {n: np.array(0.5 if c == "fraction" else size) for n, c in self.parameters.items()}

    def _fixed_support(self) -> Array:
        """The ends of the support that don't follow the parameters; the others are infinite."""
        small, large = (self._with_values(self._sized(size))._edge_array() for size in (2, 9))
        return np.where(small == large, small, [-np.inf, np.inf])

    def _check_support(self, data: Sequences) -> None:
        low, high = ends = self._fixed_support()
        with np.errstate(all="ignore"):  # as a Weibull's, the density at an end may be 0 or inf
            is_open = ~np.isfinite(self._with_values(self._sized(2)).log_prob(ends))
        open_ends = ends[is_open & np.isfinite(ends)]
        text = f"{'whole ' * self._is_discrete}numbers from {low:g} to {high:g}"
        text += "".join(f", but not {end:g}" for end in open_ends)

        def holds(x: Array) -> Array:
            is_inside = (x >= low) & (x <= high) & ~np.isin(x, open_ends)
            return is_inside & (np.floor(x) == x) if self._is_discrete else is_inside

        check_support(self, data, Constraint(text, holds, low))

    def _unconstrained(self, values: Arrays | None = None) -> Array:
        values = self._values() if values is None else values
        return np.stack([_LINKS[c][0](values[n]) for n, c in self.parameters.items()], axis=-1)

    def _at(self, point: Array) -> Self:
        pairs = zip(self.parameters.items(), np.moveaxis(point, -1, 0), strict=True)
        return self._with_values({n: _LINKS[c][1](np.array(v)) for (n, c), v in pairs})

    @np.errstate(all="ignore")
    def statistics(self, x: Array, weights: Array) -> Arrays:
        point, spread = self._unconstrained(), self._scales().spread[:, np.newaxis]
        is_real = np.array([constraint == "real" for constraint in self.parameters.values()])
        sizes = _DIFFERENCE * np.where(is_real & (spread > 0), spread, 1.0)
        steps = [sizes * unit for unit in np.eye(len(is_real))]
        middle = self.log_prob(x)[..., np.newaxis]
        ups, downs = (
            np.stack([self._at(point + sign * step).log_prob(x) for step in steps], axis=-1)
            for sign in (1, -1)
        )
        bends = np.einsum("skcp,pq->skcpq", _finite(2 * middle - ups - downs), np.eye(len(steps)))
        for p, q in combinations(range(len(steps)), 2):
            both = self._at(point + steps[p] + steps[q]).log_prob(x)
            bends[..., p, q] = bends[..., q, p] = _finite(
                ups[..., p] + ups[..., q] - both - middle[..., 0]
            )
        scores = _finite(ups - downs) / (2 * sizes)
        barrier = self._barrier(x, weights, steps)
        units = sizes[:, :, np.newaxis] * sizes[:, np.newaxis]
        return {
            "weight": weights.sum(axis=0),
            "score": np.einsum("skc,skcp->kcp", weights, scores),
            "information": np.einsum("skc,skcp,skcq->kcpq", weights, scores, scores) + barrier,
            "curvature": np.einsum("skc,skcpq->kcpq", weights, bends) / units + barrier,
        }

    def _barrier(self, x: Array, weights: Array, steps: list[Array]) -> Array:
        """Extra curvature, which shortens the steps that move an edge of the support to a value."""
        point, edges = self._unconstrained(), self._edge_array()[:, np.newaxis]
        # A far edge is no obstacle: genextreme's passes through infinity as its shape changes sign.
        distances = x - edges
        distances *= 1 + np.abs(distances) / np.sqrt(squared_units(self._scales()))
        rates = []
        for step in steps:
            move = self._at(point + step)._edge_array()[:, np.newaxis] - edges
            rates.append(_finite(move / distances).sum(axis=0) / step.sum(axis=-1))
        return np.einsum("skc,pskc,qskc->kcpq", weights, rates, rates)

    def _restate(self, statistics: Arrays, old: Self) -> Arrays:
        shift = (self._unconstrained() - old._unconstrained())[..., np.newaxis]
        return statistics | {
            "score": statistics["score"] - (statistics["information"] @ shift)[..., 0]
        }

    def update(self, statistics: Arrays) -> Arrays:
        is_free = ~np.stack([self._held(name) for name in self.parameters], axis=-1)
        score, information = statistics["score"] * is_free, statistics["information"]
        units = np.sqrt(np.einsum("kcpp->kcp", information)) + 1e-150
        scale = (is_free / units)[..., np.newaxis] * (is_free / units)[..., np.newaxis, :]
        ridge = np.where(is_free, 1e-9, 1.0)[..., np.newaxis] * np.eye(len(self.parameters))
        curvature = np.nan_to_num(statistics["curvature"] * scale) + ridge
        is_concave = np.linalg.eigvalsh(curvature)[..., :1, np.newaxis] > _LEAST_CURVATURE
        curvature = np.where(is_concave, curvature, information * scale + ridge)
        step = np.linalg.solve(curvature, (score / units)[..., np.newaxis])[..., 0] / units
        # Far from the optimum, the quadratic model holds for a short way only.
        length = np.sqrt((step * score).sum(axis=-1) / statistics["weight"])
        is_linked = np.array([constraint != "real" for constraint in self.parameters.values()])
        length = np.maximum(length / _LONGEST_STEP, np.abs(step * is_linked).max(axis=-1))
        step /= np.maximum(length, 1)[..., np.newaxis]
        return self._at(self._unconstrained() + step)._values()

    def initial_values(self, x: Array, weights: Array) -> Arrays:
        points = np.full((*weights.shape[1:], len(self.parameters)), np.nan)
        found = {}
        is_moving = np.isinf(self._fixed_support()) & np.isfinite(self._edge_array()).any(
            axis=(1, 2)
        )
        for k, column in np.argwhere(weights.any(axis=0)):
            seen, mine = x[:, 0, column], weights[:, k, column]
            values = np.quantile(seen, _START_SHARES, weights=mine, method="inverted_cdf")
            # Each state's support starts out holding every value, so that no step is impossible.
            margin = _START_MARGIN * np.ptp(values[25:75])
            extremes = [seen.min() - margin, seen.max() + margin]
            values[[0, -1]] = np.where(is_moving, extremes, values[[0, -1]])
            if (key := values.tobytes()) not in found:
                found[key] = self._fit_one(values)
            points[k, column] = found[key]
        return self._at(points)._values()

    def _fit_one(self, values: Array) -> Array:
        def loss(point: Array) -> float:
            return float(np.nan_to_num(-self._at(point).log_prob(values).sum(), nan=np.inf))

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            best = min(map(self._unconstrained, self._rough_fits(values)), key=loss)
            return minimize(loss, best, method="Nelder-Mead").x if self._is_discrete else best
