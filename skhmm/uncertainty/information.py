"""The observed information, by central differences of the gradient, and its inverse."""

from typing import NamedTuple

import numpy as np

from .._typing import Array
from .surface import Surface

# A step is sized by its *bend*: the curvature times its square, in nats. That has no units.
_LEAST_BEND, _AIMED_BEND, _MOST_BEND = 1e-6, 1e-4, 1e-2
_MOST_TRIES = 12  # each may rescale a step by 1,000
_LONGEST_STEP = 1e-3  # of the way to an edge; the error of a difference is about its square
_AT_EDGE = 1.01e-8  # the families keep their probabilities 1e-8 from 0 and 1
_SLIGHT_GAIN = 2.0  # nats; about what a test at 5% lets pass
_FLAT = 1e-4  # a standard error of 100 times a parameter's range
_WEAK = 1e-2  # an eigenvalue of the scaled information that is worth measuring again
_LEAST_SLOPE = 1e-12  # nats a step, over a range; less is rounding
_ROUNDING, _TINY = 1e-14, 1e-250


class Uncertainty(NamedTuple):
    """What the data says of each coordinate of a ``Surface``."""

    log_likelihood: float
    root: Array
    """The covariance of the estimates is ``root @ root.T``."""
    to_optimum: Array
    """Newton's step to the maximum of the log-likelihood plus the log prior."""
    is_on_boundary: Array
    is_flat: Array
    ridges: Array
    """Its columns are further directions in which the likelihood has no peak."""
    is_saddle: bool
    """Whether it clearly curves upward in some direction."""
    units: Array
    """The standard errors if the other coordinates were known; ridges are one unit long."""
    steps: Array
    """A short step in each coordinate."""


class _Point(NamedTuple):
    shift: Array
    log_likelihood: float
    gradient: Array


class _Difference(NamedTuple):
    step: float
    curvatures: Array
    """The information times the direction; 0 if no step showed any."""
    prior_slope: float


def measure(surface: Surface, is_trained: bool) -> Uncertainty:
    """Find the boundaries, and invert the information of the other coordinates."""
    origin, fall, rise = np.zeros(len(surface.values)), surface.fall, surface.rise
    point = _Point(origin, *surface.evaluate(origin)[:2])
    if not np.isfinite(point.log_likelihood):
        raise ValueError("X is impossible under this model, so it gives no standard errors.")
    # The range of a probability, or the size of an amount.
    ranges = np.where(rise < np.inf, fall + rise, fall)
    is_at_edge = (fall == 0) | ((rise < np.inf) & (np.minimum(fall, rise) <= _AT_EDGE * ranges))
    information, steps, slopes = np.zeros((len(origin),) * 2), origin + 2.0**-20, origin.copy()
    for i in np.flatnonzero(~is_at_edge):
        guess = 0.01 * (abs(surface.values[i]) or 1) / np.sqrt(max(surface.corpus.n_steps, 1))
        direction = 1.0 * (np.arange(len(origin)) == i)
        steps[i], information[i], slopes[i] = _difference(surface, point, direction, guess)
    curvatures, slopes = abs(information.diagonal()), slopes + point.gradient

    has_slope = abs(point.gradient) > _LEAST_SLOPE * surface.corpus.n_steps / ranges.clip(_TINY)
    is_on_boundary = has_slope & _peaks_at_edge(surface, point.gradient, slopes, information)
    is_on_boundary |= is_at_edge
    if is_trained:  # a floor or a cap stops EM where the likelihood still rises steeply
        is_steep = slopes**2 > 0.1 * curvatures
        with np.errstate(invalid="ignore"):
            is_on_boundary |= is_steep & (surface.next_pass() * curvatures < 1e-3 * abs(slopes))
    is_flat = ~is_on_boundary & (np.sqrt(curvatures) <= np.sqrt(_FLAT) / ranges.clip(_TINY))
    units = np.where(is_on_boundary | is_flat, np.inf, curvatures) ** -0.5
    root, ridges, is_saddle = _invert(surface, point, (information + information.T) / 2, units)
    to_optimum = root @ (slopes @ root)
    return Uncertainty(
        point.log_likelihood,
        root,
        to_optimum,
        is_on_boundary,
        is_flat,
        ridges,
        is_saddle,
        units,
        steps,
    )


def _room(surface: Surface, direction: Array) -> float:
    """How far a direction may be followed either way."""
    is_moved = direction != 0
    room = np.minimum(surface.fall, surface.rise)[is_moved] / abs(direction[is_moved])
    return float(room.min(initial=np.inf))


def _difference(
    surface: Surface, point: _Point, direction: Array, step: float, is_final: bool = False
) -> _Difference:
    """Difference the gradient in a direction, after rescaling a first step until it suits."""
    longest, is_moved = _LONGEST_STEP * _room(surface, direction), direction != 0
    shortest = (2 * np.spacing(abs(surface.values[is_moved])) / abs(direction[is_moved])).min()
    noise = 1e-9 * abs(point.log_likelihood)
    for _ in range(_MOST_TRIES):
        wanted = max(min(step, longest), shortest)
        step = 2.0 ** np.floor(np.log2(wanted))  # so that adding it rounds nothing off
        with np.errstate(all="ignore"):
            up, down = (surface.evaluate(point.shift + s * direction) for s in (step, -step))
            curvatures = (down[1] - up[1]) / (2 * step)
            bend = step * curvatures @ direction * step
            drop = 2 * point.log_likelihood - up[0] - down[0]
        # Far out, the gradient may have levelled off, and only the likelihood shows it.
        size = max(abs(bend), abs(drop) - noise) if np.isfinite([bend, drop]).all() else np.inf
        is_too_short = size < _LEAST_BEND and wanted < longest
        is_too_long = size > _MOST_BEND and wanted > shortest
        if is_final or not (is_too_short or is_too_long):
            if size < np.inf and abs(drop - bend) <= abs(bend) / 2 + noise:
                return _Difference(step, curvatures, (up[2] - down[2]) / (2 * step))
            break
        step *= np.sqrt(np.clip(_AIMED_BEND / max(size, _TINY), 1e-6, 1e6))
    return _Difference(min(max(2.0**-20, shortest), longest), np.zeros(len(direction)), 0.0)


def _peaks_at_edge(surface: Surface, gradient: Array, slopes: Array, information: Array) -> Array:
    """Mark the coordinates along which the likelihood is highest at an edge, and nearly so here.

    EM only creeps toward an edge, and a prior stops it short, so the value alone can't tell.
    """
    # A positive parameter, such as a shape, may go to infinity. Its reciprocal then goes to 0.
    is_growing = (gradient > 0) & (surface.rise == np.inf) & (surface.fall < np.inf)
    room = np.where((gradient < 0) | is_growing, surface.fall, surface.rise)
    with np.errstate(invalid="ignore"):
        gain = abs(gradient) * room
        bend = information.diagonal() * room * room - 2 * gain * is_growing
        is_near = (bend < 1) & (abs(slopes) * room < _SLIGHT_GAIN)
        return is_near & (bend <= gain)


def _invert(
    surface: Surface, point: _Point, information: Array, units: Array
) -> tuple[Array, Array, bool]:
    """Return ``root``, ``ridges`` and ``is_saddle``, for the coordinates that have units."""
    kept = np.flatnonzero(units)
    scaled = information * units * units[:, np.newaxis]
    values, vectors = np.linalg.eigh(scaled[np.ix_(kept, kept)])
    directions = np.zeros((len(units), len(kept)))
    directions[kept] = units[kept, np.newaxis] * vectors
    is_weak, is_saddle = values < _WEAK, bool((values < -_WEAK).any())
    root, weak = directions[:, ~is_weak] / np.sqrt(values[~is_weak]), directions[:, is_weak]
    if not is_weak.any():
        return root, weak, is_saddle

    # A weak direction may be real, as between an intercept and the slope of a covariate far from
    # 0. Or it is a ridge, and owes its curvature to the step's length or to where EM stopped.
    # Then it changes when it is measured nearer the optimum, and with a shorter step.
    first = [_difference(surface, point, direction, 0.1) for direction in weak.T]
    newton = root @ (point.gradient @ root)
    newton *= min(_room(surface, newton) / 4, 1)
    nearer = _Point(newton, *surface.evaluate(newton)[:2])
    second = [
        _difference(surface, nearer, direction, found.step / 4, is_final=True)
        for direction, found in zip(weak.T, first, strict=True)
    ]
    (weak_here, here), (_, there) = (_given_strong(weak, root, each) for each in (first, second))
    scales = 1 / np.sqrt(abs(here.diagonal()).clip(_ROUNDING))
    values, vectors = np.linalg.eigh(here * np.outer(scales, scales))
    vectors = scales[:, np.newaxis] * vectors
    lengths, again = np.linalg.norm(vectors, axis=0), (there @ vectors * vectors).sum(axis=0)
    is_real = (values > _ROUNDING * lengths**2) & (abs(again - values) < values / 2)
    weak = weak_here @ vectors
    root = np.hstack([root, weak[:, is_real] / np.sqrt(values[is_real])])
    return root, weak[:, ~is_real] / lengths[~is_real], is_saddle


def _given_strong(weak: Array, root: Array, found: list[_Difference]) -> tuple[Array, Array]:
    """Rid the weak directions of what they share with the strong; return their information too."""
    curvatures = np.array([each.curvatures for each in found])
    shared, own = curvatures @ root, curvatures @ weak
    # Of two estimates of an entry, the one from the longer step has less rounding in it.
    steps = np.array([each.step for each in found])
    own = (steps[:, np.newaxis] * own + steps * own.T) / (steps[:, np.newaxis] + steps)
    return weak - root @ shared.T, own - shared @ shared.T
