"""The distributions of how long a stay lasts. A table has a row a state and a column a length."""

from typing import NamedTuple

import numpy as np

from .._typing import Array
from ..emissions.arithmetic import ratio
from ..inference.semi_markov import tail_sums

LONGEST_STAY = 100_000
_LEAST_PROBABILITY = 1e-280  # at 0, a stay that is merely unusual would be impossible
_LOWEST, _HIGHEST = np.log([1e-8, 1e-3]), np.log([10 * LONGEST_STAY, 1e6])
_TAIL = 1e-12
_HARDLY_SEEN = 0.01  # stays
_MOST_ROUNDS, _MOST_HALVINGS = 4, 20
_SETTLED = 1e-8  # nats


class LifeTable(NamedTuple):
    """How many stays end at each length, and how many outlast it."""

    ending: Array
    lasting: Array

    @classmethod
    def of(cls, complete: Array, censored: Array) -> "LifeTable":
        """A censored stay has outlasted each shorter length, and says nothing of its own."""
        lasting = np.zeros(complete.shape)
        lasting[:, :-1] = tail_sums(complete + censored)[:, 1:].clip(0)
        return cls(complete, lasting)

    def log_likelihood(self, table: Array) -> Array:
        log_survival = np.log(tail_sums(table))
        terms = self.ending * (np.log(table) - log_survival)
        return terms.sum(axis=1) + (self.lasting[:, :-1] * np.diff(log_survival)).sum(axis=1)

    def kaplan_meier(self, old: Array) -> Array:
        """The likeliest table of any shape. Lengths that no stay reached keep their hazards."""
        at_risk, old_hazard = self.ending + self.lasting, ratio(old, tail_sums(old), 1 + 0 * old)
        table = ratio(self.ending, at_risk, old_hazard)
        table[:, 1:] *= ratio(self.lasting, at_risk, 1 - old_hazard)[:, :-1].cumprod(axis=1)
        return table


# A stay lasts one step plus a count. Each row of ``logs`` has the log of that count's mean and,
# if it is negative binomial and not Poisson, the log of its shape.


def _running_sums(terms: Array) -> Array:
    """Column ``n`` gets the sum of the columns before it."""
    sums = np.zeros(terms.shape)
    terms[:, :-1].cumsum(axis=1, out=sums[:, 1:])
    return sums


def table_of(logs: Array, longest: int) -> Array:
    """Each probability is the one before it times a ratio, which needs no gamma function."""
    counts, mean = np.arange(longest), np.exp(logs[:, :1])
    if logs.shape[1] == 2:
        shape = np.exp(logs[:, 1:])
        mean = mean * (shape + counts) / (shape + mean)
    log_weights = _running_sums(np.log(mean / (counts + 1)))
    weights = np.exp((log_weights - log_weights.max(axis=1, keepdims=True)).clip(-700))
    return (weights / weights.sum(axis=1, keepdims=True)).clip(_LEAST_PROBABILITY)


def room_for(longest_seen: int) -> int:
    """A stay that outlasts its table must be cut in two, so leave room for far longer ones."""
    return min(4 * longest_seen + 10, LONGEST_STAY)


def longest_needed(logs: Array, lives: LifeTable) -> int:
    """Resize a table so that no longer stay is likely enough to matter, and little is wasted.

    A very heavy tail is cut off far beyond any stay in the data, which can't tell how it goes on.
    """
    seen = int(((lives.ending + lives.lasting).max(axis=0) > _HARDLY_SEEN).sum())
    longest, most = lives.ending.shape[1], room_for(room_for(seen))
    while (table := table_of(logs, longest))[:, -1].max() > _TAIL and longest < most:
        longest = min(longest + longest // 4 + 8, most)
    needed = max(int(np.flatnonzero(table.max(axis=0) > _TAIL)[-1]) + 2, room_for(seen))
    return longest if longest / 2 <= needed <= 2 * longest else needed


def resized(table: Array, longest: int) -> Array:
    return np.pad(table[:, :longest], ((0, 0), (0, max(longest - table.shape[1], 0))))


def match_moments(table: Array, n_parameters: int) -> Array:
    counts = np.arange(table.shape[1])
    mean = (table @ counts).clip(1e-8)
    excess = table @ counts**2 - mean**2 - mean
    logs = np.log([mean, mean**2 / np.maximum(excess, mean**2 / 1000)]).T.clip(_LOWEST, _HIGHEST)
    return logs[:, :n_parameters]


def score_and_information(logs: Array, lives: LifeTable) -> tuple[Array, Array]:
    """The gradient by ``logs``, and its Fisher information, as each length is a coin's toss."""
    counts = np.arange(lives.ending.shape[1])
    table, slopes = table_of(logs, len(counts)), [counts + 0 * logs[:, :1]]
    if logs.shape[1] == 2:
        mean, shape = np.exp(logs.T[:, :, np.newaxis])
        by_mean = counts * shape / (shape + mean)
        slopes = [by_mean, _running_sums(shape / (shape + counts)) - by_mean]
    # The slope of a length's log odds of ending is its own, less the mean of the longer ones'.
    survival = tail_sums(table)
    odds = np.array([s[:, :-1] - (tail_sums(table * s) / survival)[:, 1:] for s in slopes])
    hazard, rest = (table / survival)[:, :-1], survival[:, 1:] / survival[:, :-1]
    ending, lasting = lives.ending[:, :-1], lives.lasting[:, :-1]
    score = np.einsum("pkd,kd->kp", odds, ending * rest - lasting * hazard)
    return score, np.einsum("pkd,qkd,kd->kpq", odds, odds, (ending + lasting) * hazard * rest)


def improve(logs: Array, lives: LifeTable) -> Array:
    """Raise the likelihood of the stays by a few steps of Fisher's scoring."""
    longest, width = lives.ending.shape[1], logs.shape[1]
    height = lives.log_likelihood(table_of(logs, longest))
    for _ in range(_MOST_ROUNDS):
        score, information = score_and_information(logs, lives)
        # A parameter that presses against its bound must not shorten the other's step.
        is_free = np.where(score > 0, logs < _HIGHEST[:width], logs > _LOWEST[:width])
        information = information * is_free[:, np.newaxis] * is_free[:, :, np.newaxis]
        score = score * is_free
        # This damping keeps a step's length below 1, and fades as the score does.
        information += np.multiply.outer(np.linalg.norm(score, axis=1) + 1e-10, np.eye(width))
        step = np.linalg.solve(information, score[..., np.newaxis])[..., 0]
        is_open = (step * score).sum(axis=1) > _SETTLED
        if not is_open.any():
            break
        for _ in range(_MOST_HALVINGS):
            trial = (logs + step).clip(_LOWEST[:width], _HIGHEST[:width])
            reached = lives.log_likelihood(table_of(trial, longest))
            is_better = is_open & (reached >= height)
            logs = np.where(is_better[:, np.newaxis], trial, logs)
            height, is_open = np.where(is_better, reached, height), is_open & ~is_better
            if not is_open.any():
                break
            step /= 2
    return logs
