"""Ways out of an optimum that EM can't take: two states are merged, and the spare one reused.

The constants were chosen on 14 real problems of 4 to 8 states, on which anything within a factor
of two did about as well. ``make bench ONLY=starts`` measures the result on other series too.
"""

import numpy as np

from .._simd import LANES
from .._typing import Array
from ..sequences.batch import Subsample
from .collapse import collapse_penalty, count_collapsed, find_collapsed
from .em import Fit
from .ensemble import Ensemble, Member

ROUND = 4
"""The passes after which each model is judged."""
_HORIZON = 15  # passes; a model goes on if its present rate would put it in the lead by then
_SAME_OPTIMUM = 0.25  # nats
_CONVERGED = 1e-3  # nats a pass
_N_PARENTS = 4
_SHARES = 0.15, 0.6  # of a state's steps, that the spare state takes
_SOFTNESS = 0.02  # the share of its steps that each half leaves to the other
_TIE_BREAK = 1e-6  # a step; far above rounding errors
_PSEUDO_COUNT = 0.3  # for each move, so that the new states can find their own


def improve(
    fits: list[Fit], sample: Subsample, prior: float, n_rounds: int, rng: np.random.Generator
) -> dict[int, Member]:
    """Search onward from some fits, the best of which comes first.

    Each model descends from one of them. When it has converged or fallen behind, a variant of a
    leading model takes its lane. Return the best descendant of each fit, by number, best first.
    """
    ensemble = Ensemble(fits, sample, prior)
    points = fits[0].model.emission._coordinates(sample.values, sample.weights)
    most_collapsed = count_collapsed(fits[0])
    ancestors = np.arange(LANES) % len(fits)
    records, members = np.full(LANES, -np.inf), dict[int, Member]()
    objectives = ensemble.expect()
    for number in range(n_rounds):
        for _ in range(ROUND):
            ensemble.maximise()
            before, objectives = objectives, ensemble.expect()
        is_collapsed = find_collapsed(ensemble.emission, ensemble.counts.sum(axis=0).ravel())
        n_collapsed = is_collapsed.reshape(-1, LANES).sum(axis=0)
        merits = objectives - collapse_penalty(sample.weights.sum()) * n_collapsed
        # Rounding errors must not choose among models that have met at one optimum.
        merits = np.where(n_collapsed > most_collapsed, -np.inf, merits.round(3))
        for lane, ancestor in enumerate(ancestors.tolist()):
            if merits[lane] > records[ancestor]:
                records[ancestor], members[ancestor] = merits[lane], ensemble.member(lane)
        if not members:  # all have collapsed
            return {}

        ranked = np.argsort(-records, kind="stable")[: len(members)]
        gains, best = objectives - before, records.max()
        is_behind = (merits < best) & (merits + _HORIZON * gains < best + _SAME_OPTIMUM)
        is_repeat = (number == 0) & (np.arange(LANES) >= len(fits))
        lanes = np.flatnonzero(is_behind | is_repeat | (gains < _CONVERGED))
        # Each optimum counts once, and the better ones are drawn more often.
        parents = ranked[np.diff(records[ranked], prepend=np.inf) < -_SAME_OPTIMUM][:_N_PARENTS]
        ancestors[lanes] = parents[(len(parents) * rng.random(len(lanes)) ** 2).astype(int)]
        ensemble.replace(
            {lane: _vary(members[ancestors[lane]], sample, points, rng) for lane in lanes.tolist()}
        )
    return {ancestor: members[ancestor] for ancestor in ranked.tolist()}


def _vary(parent: Member, sample: Subsample, points: Array, rng: np.random.Generator) -> Member:
    """Merge a state into one that it overlaps, and give it some of the other states' steps."""
    posteriors = np.add(parent.posteriors.T, 1e-30, order="C")  # every state can be drawn
    n_states = len(posteriors)
    spare = int(n_states * rng.random())
    own, posteriors[spare] = posteriors[spare].copy(), 0.0
    posteriors[_draw(posteriors @ own, rng)] += own

    split = _draw(posteriors.sum(axis=1), rng)
    keys = _sort_keys(posteriors / sample.weights, points, _draw(posteriors[split], rng), rng)
    donors, share = posteriors[split : split + 1], rng.uniform(*_SHARES)
    if rng.random() < 1 / 3:  # the missing state may straddle several of the present ones
        donors, share = posteriors, 1.5 * share / n_states
    order = (keys + np.arange(len(keys)) * _TIE_BREAK).argsort()
    below = donors.sum(axis=0)[order].cumsum()
    fractions = np.full(len(keys), _SOFTNESS if len(donors) == 1 else 0.0)
    fractions[order[: below.searchsorted(share * below[-1]) + 1]] = 1 - _SOFTNESS
    taken = donors * fractions
    donors -= taken
    posteriors[spare] = taken.sum(axis=0)

    counts, origins = np.full(parent.counts.shape, _PSEUDO_COUNT), np.arange(n_states)
    counts[:-1] += posteriors[:, :-1] @ (posteriors * (sample.follows / sample.weights))[:, 1:].T
    origins[spare] = split
    return Member({n: value[origins] for n, value in parent.values.items()}, posteriors.T, counts)


def _sort_keys(posteriors: Array, points: Array, centre: int, rng: np.random.Generator) -> Array:
    """Order the steps in one of the ways in which a state may hide two."""
    way, steps = int(6 * rng.random()), np.arange(len(points))
    if way == 0:  # along some direction
        return points @ rng.normal(size=points.shape[1])
    if way == 1:  # by their likeness to one step
        return ((points - points[centre]) ** 2).sum(axis=1)
    if way < 4:  # by their distance from it in time
        return abs(steps - centre)
    # By the state before them, or the state after them.
    neighbours = steps + (1 if way == 4 else -1)
    return (rng.normal(size=len(posteriors)) @ posteriors).take(neighbours, mode="wrap")


def _draw(weights: Array, rng: np.random.Generator) -> int:
    """Draw a position by its weight, several times as fast as ``rng.choice``."""
    totals = weights.cumsum()
    return int(totals.searchsorted(rng.random() * totals[-1]))
