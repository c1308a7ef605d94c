"""Starting parameters that suit the topology and the data."""

from dataclasses import replace
from functools import cache

import numpy as np

from .._typing import Array, Arrays
from ..emissions.base import Emission, normalise_rows, ratio
from ..emissions.clustering import cluster
from ..emissions.guesses import Sample
from ..emissions.held import FREE, without_states
from .corpus import Corpus, Pool
from .topology import Topology

# Sticky starts help persistent data and hurt cyclic data, so the starts take turns.
_STICKINESS = (0.0, 0.5, 0.9, 0.0, 0.999)
_MOST_STARTS = 10
_STRETCHES = 3


def count_starts(family: Emission, topology: Topology, given: Arrays, is_held: bool) -> int:
    """What ``n_init="auto"`` means: one start where all would be alike, and else several."""
    if family.width == 1 or next(iter(family.shapes)) in given:
        return 1
    is_placed = is_held or topology.is_positional(np.arange(family.n_states))
    return 1 if is_placed and family.width == family.n_states else _MOST_STARTS


def make_starts(
    family: Emission,
    topology: Topology,
    given: Arrays,
    corpus: Corpus,
    n_starts: int,
    rng: np.random.Generator,
) -> list[Arrays]:
    """Complete the ``given`` parameters in ``n_starts`` different ways."""
    length = corpus.n_steps / corpus.n_sequences
    needs_emissions = not family.shapes.keys() <= given.keys()
    if needs_emissions:
        pool = corpus.pool(family.width)
        steps = without_states(pool.steps) if corpus.is_held else pool.steps
        follows = (np.diff(pool.positions, prepend=0) == 1) & (pool.positions > 0)
        sample = Sample(steps, pool.weights, follows, cache(lambda: family.coordinates(steps)))
    starts = []
    for number in range(n_starts):
        params = _start_chain(topology, given, length, _STICKINESS[number % len(_STICKINESS)])
        if needs_emissions:
            if next(iter(family.shapes)) in given:
                shares = np.ones((len(steps), family.n_states))
            elif corpus.is_held:
                shares = 1.0 * (pool.steps[:, -1:] + FREE == np.arange(family.n_states))
            else:
                shares = _share_steps(family, topology, pool, sample, number, rng)
            params |= family.start(sample, shares, rng)
        starts.append(params | {name: given[name] for name in family.shapes if name in given})
    return starts


def _start_chain(topology: Topology, given: Arrays, length: float, stickiness: float) -> Arrays:
    moves = given["transmat"] if "transmat" in given else _start_moves(topology, length, stickiness)
    params = {"startprob": given.get("startprob", topology.starts / topology.starts.sum())}
    if "endprob" in given:
        params["endprob"] = given["endprob"]
    elif topology.ends is not None:
        params["endprob"] = np.where(moves.any(axis=1), min(1 / length, 0.5), 1.0)
        moves = moves * (1 - params["endprob"][:, np.newaxis])
    return params | {"transmat": moves}


def _start_moves(topology: Topology, length: float, stickiness: float) -> Array:
    identity = np.eye(len(topology.starts))
    moves = normalise_rows(1.0 * topology.moves, 0 * identity)
    stay = np.full(len(moves), stickiness)
    for branch in topology.branches():
        if topology.is_ordered(branch):
            # Even odds give each state two steps; stretch that to its share of a sequence.
            stay[branch] = max(1 - 2 * len(branch) / length, 0.0)
    stay = (stay * topology.moves.diagonal())[:, np.newaxis]
    return (1 - stay) * moves + stay * identity


def _share_steps(
    family: Emission,
    topology: Topology,
    pool: Pool,
    sample: Sample,
    number: int,
    rng: np.random.Generator,
) -> Array:
    """Give each sequence to a branch, then share its steps among that branch's states."""
    branches = topology.branches()
    members = np.ones((len(pool.steps), 1))
    if len(branches) > 1:
        members = _group_sequences(pool, sample.place(), len(branches), rng)
    shares = np.zeros((len(pool.steps), family.n_states))
    for branch, is_member in zip(branches, members.T, strict=True):
        mine = is_member if is_member.any() else np.ones(len(is_member))
        if topology.is_ordered(branch):
            places = pool.positions
            if not topology.is_positional(branch):
                places = np.minimum(places, _segments(pool, len(branch), number > 0, rng))
            within = np.minimum(places, len(branch) - 1)[:, np.newaxis] == np.arange(len(branch))
        else:
            weighted = replace(sample, weights=sample.weights * mine)
            guesses = family.guesses()
            within = guesses[number % len(guesses)](weighted, len(branch), rng)
        shares[:, branch] += mine[:, np.newaxis] * within
    return shares


def _segments(pool: Pool, n_segments: int, vary: bool, rng: np.random.Generator) -> Array:
    """Cut every sequence at the same fractions, equal or random, and number the segments."""
    sizes = rng.dirichlet(np.full(n_segments, 3.0)) if vary else np.full(n_segments, 1 / n_segments)
    return np.searchsorted(np.cumsum(sizes), (pool.positions + 0.5) / pool.lengths)


def _group_sequences(
    pool: Pool, coordinates: Array, n_groups: int, rng: np.random.Generator
) -> Array:
    """Cluster sequences by their mean early, midway and late; return each step's one-hot group."""
    _, firsts, owners = np.unique(pool.sequences, return_index=True, return_inverse=True)
    stretches = (owners, _STRETCHES * pool.positions // pool.lengths)
    sums = np.zeros((len(firsts), _STRETCHES, coordinates.shape[1]))
    counts = np.zeros((len(firsts), _STRETCHES, 1))
    np.add.at(sums, stretches, coordinates)
    np.add.at(counts, stretches, 1.0)
    means = ratio(sums, counts, sums).reshape(len(firsts), -1)
    return cluster(means, pool.weights[firsts], n_groups, rng)[owners]
