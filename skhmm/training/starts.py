"""Starting parameters that suit the topology and the data."""

from collections import Counter
from dataclasses import replace

import numpy as np

from .._typing import Array, Arrays
from ..emissions.arithmetic import ratio
from ..emissions.base import Emission
from ..emissions.clustering import cluster
from ..emissions.guesses import Guess, Sample
from ..sequences.batch import Subsample
from ..transitions.learner import TransitionLearner
from ..transitions.topology import Topology
from .corpus import Corpus
from .em import Fit
from .model import Model
from .search import TRIAL_PASSES

_MOST_STARTS = 10
_STRETCHES = 3
_ALIKE = 0.5  # nats; the most by which any step prefers one of two stalled states
_STEPS_COMPARED = 100


def find_twins(values: Arrays, n_states: int) -> Array:
    """Mark the states whose values all equal another state's. EM can't tell them apart."""
    rows = [v.reshape(n_states, -1) for v in values.values() if v.shape[:1] == (n_states,)]
    keys = [row.tobytes() for row in np.hstack(rows)] if rows else range(n_states)
    counts = Counter(keys)
    return np.array([counts[key] > 1 for key in keys])


def rests_on_given(emission: Emission, topology: Topology, corpus: Corpus) -> bool:
    """Tell whether given values must set the states apart, as neither labels nor order will."""
    given = dict(emission._given)
    if not emission._places(given) or corpus.is_labelled or all(map(emission._is_fixed, given)):
        return False
    return not any(map(topology.is_ordered, topology.branches()))


def stalled_states(fit: Fit, topology: Topology, corpus: Corpus) -> Array:
    """Mark the states that were still nearly alike when a fit stopped, after a few passes.

    That is a saddle point, which EM leaves so slowly that it seems to have converged. States with
    different roles in the topology may well emit alike.
    """
    emission = fit.model.emission
    if not fit.converged or len(fit.history) > TRIAL_PASSES or emission._emits_on_arcs:
        return np.zeros(emission.n_states_, bool)
    values = corpus.subsample(emission._width).values
    stride = len(values[0]) // _STEPS_COMPARED + 1
    scores = emission._log_likelihoods([np.ascontiguousarray(x[::stride]) for x in values])
    with np.errstate(invalid="ignore"):  # a step may be impossible
        is_alike = [abs(scores.T - own).max(axis=1) < _ALIKE for own in scores.T]
    roles = topology.roles()
    return np.sum(is_alike & (roles[:, np.newaxis] == roles).all(axis=2), axis=1) > 1


def make_starts(
    transitions: TransitionLearner,
    emission: Emission,
    twins: Array,
    corpus: Corpus,
    n_starts: int | None,
    rng: np.random.Generator,
) -> list[Model]:
    """Complete the given parameters in several ways; by default one, where all would be alike."""
    topology, given, n_states = transitions.topology, dict(emission._given), emission.n_states_
    is_complete = len(given) == len(emission._names())
    # Fixed values that states share, such as means of 0, leave the other parameters to part them.
    is_shared = all(map(emission._is_fixed, given)) and find_twins(given, n_states).any()
    is_placed = emission._places(given) and (is_complete or not is_shared)
    if n_starts is None:
        is_known = (
            corpus.is_labelled or n_states == 1 or topology.is_positional(np.arange(n_states))
        )
        are_alike = (is_placed and not twins.any()) or (is_known and not emission._starts_vary)
        n_starts = 1 if are_alike else _MOST_STARTS
    guesses, length = emission._guesses(), corpus.n_steps / corpus.n_sequences
    if not is_complete or twins.any():
        subsample = corpus.subsample(emission._width)
        sample = emission._sample(subsample.values, subsample.weights, subsample.follows)
    starts = []
    for number in range(n_starts):
        guess, stickiness = guesses[number % len(guesses)]
        separates = number > 0 and twins.any()
        started, values = emission, given
        if separates or not is_complete:
            if is_placed and not separates:
                responsibilities = np.ones((len(sample.weights), n_states))
            elif corpus.is_labelled:
                responsibilities = 1.0 * (subsample.states[:, np.newaxis] == np.arange(n_states))
            else:
                responsibilities = _initial_responsibilities(
                    topology, subsample, sample, guess, number > 0, rng
                )
            started = emission._start(sample, responsibilities, rng)
        if separates:
            values = {name: value.copy() for name, value in given.items()}
            for name, value in values.items():
                if len(value) == n_states and not emission._is_fixed(name):
                    value[twins] = started._values()[name][twins]
                    values[name] = emission._with_values(given)._unless_fixed(name, value)
        starts.append(Model(transitions.start(length, stickiness), started._with_values(values)))
    return starts


def _initial_responsibilities(
    topology: Topology,
    subsample: Subsample,
    sample: Sample,
    guess: Guess,
    vary: bool,
    rng: np.random.Generator,
) -> Array:
    """Give each sequence to a branch, then share its steps among that branch's states."""
    branches = topology.branches()
    members = np.ones((len(subsample.weights), 1))
    if len(branches) > 1:
        members = _group_sequences(subsample, sample.coordinates(), len(branches), rng)
    responsibilities = np.zeros((len(subsample.weights), len(topology.starts)))
    for branch, is_member in zip(branches, members.T, strict=True):
        mine = is_member if is_member.any() else np.ones(len(is_member))
        if topology.is_ordered(branch):
            places = subsample.positions
            if not topology.is_positional(branch):
                places = np.minimum(places, _segments(subsample, len(branch), vary, rng))
            within = np.minimum(places, len(branch) - 1)[:, np.newaxis] == np.arange(len(branch))
        else:
            within = guess(replace(sample, weights=sample.weights * mine), len(branch), rng)
        if len(branches) == 1:  # picking columns would cost more than the rest
            return 1.0 * within
        responsibilities[:, branch] += mine[:, np.newaxis] * within
    return responsibilities


def _segments(subsample: Subsample, n_segments: int, vary: bool, rng: np.random.Generator) -> Array:
    """Cut every sequence at the same fractions, equal or random, and number the segments."""
    sizes = rng.dirichlet(np.full(n_segments, 3.0)) if vary else np.full(n_segments, 1 / n_segments)
    return np.searchsorted(np.cumsum(sizes), (subsample.positions + 0.5) / subsample.lengths)


def _group_sequences(
    subsample: Subsample, coordinates: Array, n_groups: int, rng: np.random.Generator
) -> Array:
    """Cluster sequences by their mean early, midway and late; return each step's one-hot group."""
    _, firsts, owners = np.unique(subsample.sequences, return_index=True, return_inverse=True)
    stretches = (owners, _STRETCHES * subsample.positions // subsample.lengths)
    sums = np.zeros((len(firsts), _STRETCHES, coordinates.shape[1]))
    counts = np.zeros((len(firsts), _STRETCHES, 1))
    np.add.at(sums, stretches, coordinates)
    np.add.at(counts, stretches, 1.0)
    means = ratio(sums, counts, sums).reshape(len(firsts), -1)
    return cluster(means, subsample.weights[firsts], n_groups, rng)[owners]
