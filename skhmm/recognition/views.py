"""The default models of numeric channels: small Gaussian HMMs, each on its own view of them.

The constants were chosen by cross-validation on the training parts of the recognition sets.
Varied views gained most. More passes, models for each class and scores of moves gained nothing.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._jit import kernel
from .._parallel import run_threads
from .._typing import Array, Arrays
from ..emissions.gaussian import Gaussian
from ..preprocessing.deltas import append_deltas
from ..sequences.batch import Batch
from ..sequences.packed import Sequences
from ..training.model import Model
from ..transitions.matrix import Transitions
from .gradients import normal_scores, state_shares

Member: TypeAlias = dict[str, Any]
"""One HMM as plain data: its scale, its view and what that needs, its parameters, its shares."""

_STATES = {"timed": 32, "ordered": 20, "centred": 12, "scaled": 12, "whitened": 12, "slopes": 12}
"""Each view, with the most states of its model. The "ordered" one alone is left-right."""
_SLOPE_LAGS = np.array([-4, -2, 0, 2, 4])
_SCORES_A_STATE = 7  # for each channel, about: a mean and a variance for it and two derivatives
_SCALES = np.append(0.6, 1.5 * 2.0 ** np.arange(6))
_FEWEST_POINTS = 8  # that a typical sequence keeps at the coarsest scale
_N_PASSES = 3
_ADDED_VARIANCE = 0.03  # of each channel's own
_SAMPLED_SEQUENCES, _SAMPLED_STEPS = 32, 2000
_FARTHEST = 10.0  # spreads; a wild reading then counts as a large one
_MEASURED_STEPS = 2**13
_NORMAL_RANGE = 4.65  # from the 1st percentile to the 99th, in standard deviations


def measure_channels(values: Array) -> tuple[Array, Array]:
    """Return each channel's median and 1 over a robust spread, or 0 if it never varies."""
    centres, spreads = np.zeros(values.shape[1]), np.full(values.shape[1], np.inf)
    rows = np.random.default_rng(0).integers(len(values), size=_MEASURED_STEPS)
    for channel, column in enumerate(values.T):
        for sample in (column[rows], column) if len(column) > len(rows) else (column,):
            if len(seen := sample[sample == sample]) and seen.min() < seen.max():
                low, centres[channel], high = np.quantile(seen, [0.01, 0.5, 0.99])
                spreads[channel] = (high - low) / _NORMAL_RANGE or seen.std() or np.inf
                break
    return centres, 1 / spreads


def _standardise(data: Sequences, centres: Array, factors: Array) -> Sequences:
    values = (np.asarray(data.values) - centres) * factors
    return data.with_values(values.clip(-_FARTHEST, _FARTHEST, out=values))


def fit_members(
    data: Sequences, centres: Array, factors: Array, most_scores: int, rng: np.random.Generator
) -> list[Member]:
    """Train a model for each view at each scale, with as many states as the scores allow."""
    coarsest = np.median(data.lengths[data.lengths > 0]) / _FEWEST_POINTS
    scales = _SCALES[: max(1, np.count_nonzero(coarsest >= _SCALES))]
    if coarsest > 2 * _SCALES[-1]:
        scales = np.geomspace(_SCALES[0], coarsest, len(_SCALES))
    views = list(_STATES) * (2 if len(scales) == 1 else 1)
    n_scores = len(scales) * sum(_STATES[v] for v in views) * _SCORES_A_STATE * data.n_channels
    members = []
    for scale in scales.tolist():
        pool = _sample(data, 2 * _SAMPLED_SEQUENCES, scale * _SAMPLED_STEPS, rng)
        smooth = _smooth(_standardise(pool, centres, factors), scale)
        for view in views:
            sample = _sample(smooth, _SAMPLED_SEQUENCES, _SAMPLED_STEPS, rng)
            member = {"scale": scale, "view": view} | _fit_view(sample, view, scale)
            n_states = max(int(_STATES[view] * min(most_scores / n_scores, 1)), 1)
            members.append(member | _train(_view(sample, member), member, n_states, rng))
    return members


def member_scores(
    members: list[Member], data: Sequences, centres: Array, factors: Array, n_jobs: int | None
) -> Iterator[Array]:
    """Yield the Fisher scores of each model in turn."""
    data = _standardise(data, centres, factors)
    for scale in dict.fromkeys(member["scale"] for member in members):
        score = partial(_score, _smooth(data, scale))
        yield from run_threads(score, [m for m in members if m["scale"] == scale], n_jobs)


def _score(smooth: Sequences, member: Member) -> Array:
    runner = _model(member).runner(_view(smooth, member), 1)
    return normal_scores(runner, member["means"], member["variances"], member["shares"])


def _sample(
    data: Sequences, n_sequences: int, n_steps: float, rng: np.random.Generator
) -> Sequences:
    """Draw at least so many sequences and so many steps, if there are as many."""
    order = rng.permutation(np.flatnonzero(data.lengths))
    return data.take(order[: max(n_sequences, data.lengths[order].cumsum().searchsorted(n_steps))])


def _smooth(data: Sequences, scale: float) -> Sequences:
    return append_deltas(data, 2, scale, "auto", smooth=True)


def _progress(data: Sequences | Batch) -> Array:
    """How far through its sequence each step is, from 0 to 1."""
    places = np.arange(data.offsets[-1]) - data.offsets[:-1].repeat(data.lengths)
    return (places + 0.5) / data.lengths.repeat(data.lengths)


def _moments(values: Array, scale: float) -> tuple[Array, Array, Array]:
    """Return the means, the deviations with 0 for gaps, and variances that are never 0."""
    is_seen = values == values
    n_seen = (np.ones(len(values)) @ is_seen).clip(1)
    means = np.ones(len(values)) @ np.where(is_seen, values, 0.0) / n_seen
    deviations = np.where(is_seen, values - means, 0.0)
    least = 1e-6 / scale**4  # a second derivative shrinks with the square of the scale
    return means, deviations, np.einsum("td,td->d", deviations, deviations) / n_seen + least


def _fit_view(smooth: Sequences, view: str, scale: float) -> Arrays:
    if view not in ("scaled", "whitened"):
        return {}
    _, deviations, variances = _moments(np.asarray(smooth.values), scale)
    if view == "scaled":
        return {"floors": 0.05 * variances**0.5}
    deviations /= variances**0.5
    strengths, axes = np.linalg.eigh(deviations.T @ deviations / len(deviations))
    return {
        "whitener": (axes / (strengths + 0.05) ** 0.5) @ axes.T / variances[:, np.newaxis] ** 0.5
    }


def _view(smooth: Sequences, member: Member) -> Batch:
    """Derive what one model sees from the smoothed channels and their two derivatives."""
    values, offsets, view = np.asarray(smooth.values), smooth.offsets, member["view"]
    if view == "timed":
        values = np.column_stack([values, _progress(smooth)])
    elif view in ("centred", "scaled"):
        values = _centre_each(values, offsets, np.array(member.get("floors", ())))
    elif view == "slopes":
        values = _nearby_slopes(values, offsets, _SLOPE_LAGS)
    elif view == "whitened":
        is_gap = np.isnan(values)
        values = np.where(is_gap, 0.0, values) @ member["whitener"]
        values[is_gap] = np.nan
    return Batch((values,), offsets)


@kernel
def _centre_each(values: Array, offsets: Array, floors: Array) -> Array:
    """Take off each sequence's own means. Given floors, divide by its own spreads plus those."""
    out = np.empty_like(values)
    for sequence in range(len(offsets) - 1):
        start, stop = offsets[sequence], offsets[sequence + 1]
        for d in range(values.shape[1]):
            count = total = squares = 0.0
            for t in range(start, stop):
                x = values[t, d]
                if x == x:
                    count, total, squares = count + 1, total + x, squares + x * x
            mean = total / count
            spread = abs(squares / count - mean**2) ** 0.5 + floors[d] if len(floors) else 1.0
            for t in range(start, stop):
                out[t, d] = (values[t, d] - mean) / spread
    return out


@kernel
def _nearby_slopes(values: Array, offsets: Array, lags: Array) -> Array:
    n_channels = values.shape[1] // 3
    out = np.empty((len(values), len(lags) * n_channels))
    for sequence in range(len(offsets) - 1):
        first, last = offsets[sequence], offsets[sequence + 1] - 1
        for t in range(first, last + 1):
            for i in range(len(lags)):
                source = min(max(t + lags[i], first), last)
                for d in range(n_channels):
                    out[t, i * n_channels + d] = values[source, n_channels + d]
    return out


def _model(member: Member) -> Model:
    means = member["means"]
    emission = Gaussian()._replace(n_states_=len(means), n_columns_=means.shape[1])
    emission = emission._with_values({"means": means, "covariances": member["variances"]})
    return Model(Transitions(member["startprob"], member["transmat"]), emission)


def _train(batch: Batch, member: Member, n_states: int, rng: np.random.Generator) -> Arrays:
    """Run a few passes of EM from one rough start. An estimator's care would cost far more."""
    centre, deviations, pooled = _moments(np.asarray(batch.values[0]), member["scale"])
    stay = np.eye(n_states)
    if member["view"] == "ordered":
        cuts = stay[(_progress(batch) * n_states).astype(int)]
        means = centre + cuts.T @ deviations / cuts.sum(axis=0).clip(1)[:, np.newaxis]
        advance = min(n_states / batch.lengths.mean(), 0.7)
        start, moves = stay[0], (1 - advance) * stay + advance * np.eye(n_states, k=1)
        moves[-1, -1] = 1.0
    else:
        means = centre + deviations[rng.choice(len(deviations), n_states)]
        start, moves = np.full(n_states, 1 / n_states), (stay + 1 / n_states) / 2
    fit = {"startprob": start, "transmat": moves, "means": means}
    fit["variances"] = np.tile(0.7 * pooled, (n_states, 1))
    for _ in range(_N_PASSES):
        sums = _model(fit).expect(batch, False, 1)[1]
        # One imagined step a state, and half of each allowed move, keep rare states usable.
        weight, counts = sums["weight"] + 1, sums["moves"] + 0.5 * (moves > 0)
        shift = sums["first"] / weight
        variances = (sums["second"] + pooled / 2) / weight - shift**2
        fit["means"], fit["variances"] = fit["means"] + shift, variances + _ADDED_VARIANCE * pooled
        fit["transmat"] = counts / counts.sum(axis=1, keepdims=True)
    return fit | {"shares": state_shares(sums["moves"].sum(axis=0) + sums["starts"])}
