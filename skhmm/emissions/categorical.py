"""One symbol a step, drawn from a table for each state."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import check_probabilities
from .._jit import kernel
from .._simd import LANES
from .._typing import Array, Arrays
from ..inference.runner import Scorer
from ..inference.transpose import RUN, add_to_runs, read_runs
from ..sequences.alphabet import FIRST_SYMBOL, MISSING, UNKNOWN
from .base import Adder, Emission, dirichlet_log_prior, log_of, normalise_rows
from .guesses import Guess, Sample

_N_COORDINATES = 16


@kernel
def _look_up(table: Array, codes: Array, out: Array) -> None:
    width = table.shape[1]
    in_runs = width // RUN * RUN
    for row in range(len(codes)):
        for k in range(0, in_runs, RUN):
            read_runs(table, codes, row, width, k, out, row * width + k)
        for k in range(in_runs, width):
            for lane in range(LANES):
                out[row, np.uint64(k), lane] = table[np.uint32(codes[row, 0, lane]), np.uint64(k)]


@kernel
def _add_counts(codes: Array, posteriors: Array, columns: Array, counts: Array) -> None:
    width = len(columns)
    in_runs = width // RUN * RUN if width == counts.shape[1] else 0
    for row in range(len(codes)):
        for k in range(0, in_runs, RUN):
            add_to_runs(counts, codes, row, width, k, posteriors, row * width + k)
        for k in range(in_runs, width):
            column = columns[np.uint64(k)]
            for lane in range(LANES):
                counts[np.uint32(codes[row, 0, lane]), column] += posteriors[
                    row, np.uint64(k), lane
                ]


def table_scorer(table: Array) -> Scorer:
    """Score each code by its row of ``table``, ``(codes, scores)``, whose values are at most 1."""
    logs: list[Array] = []

    def log_likelihood(codes: Array, out: Array) -> None:
        if not logs:
            logs.append(log_of(table))
        _look_up(logs[0], codes, out)

    return Scorer(log_likelihood, lambda codes, out: _look_up(table, codes, out))


def draw_from_rows(rows: Array, chosen: Array, rng: np.random.Generator) -> Array:
    """Draw one column from each ``rows[chosen[i]]``, a row of probabilities."""
    drawn = np.empty(len(chosen), np.int64)
    order = np.argsort(chosen, kind="stable")
    used, firsts = np.unique(chosen[order], return_index=True)
    for row, steps in zip(used, np.split(order, firsts[1:]), strict=False):
        drawn[steps] = rng.choice(rows.shape[1], len(steps), p=rows[row] / rows[row].sum())
    return drawn


@dataclass
class Categorical(Emission):
    """``emissionprob[k, m]`` is the probability that state k emits symbol m."""

    n_states: int
    n_symbols: int
    unknown_probability: float
    prior: float = 0.0
    allowed: Array | None = None
    """Which entries may be above zero, if not all."""

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"emissionprob": (self.n_states, self.n_symbols)}

    def check(self, name: str, value: Any, label: str) -> Array:
        return check_probabilities(label, value, self.shapes[name])

    def _emitters(self, params: Arrays) -> Array:
        """One row of symbol probabilities for each emission score."""
        return params["emissionprob"]

    def scorer(self, params: Arrays) -> Scorer:
        emitters = self._emitters(params)
        table = np.empty((FIRST_SYMBOL + self.n_symbols, len(emitters)))
        table[MISSING], table[UNKNOWN] = 1.0, self.unknown_probability
        table[FIRST_SYMBOL:] = emitters.T
        return table_scorer(table)

    def zero_statistics(self) -> Arrays:
        return {"emitted": np.zeros((FIRST_SYMBOL + self.n_symbols, self.n_states))}

    def adder(self, params: Arrays) -> Adder:
        return self._adder(np.arange(self.n_states))

    def _adder(self, columns: Array) -> Adder:
        """Add each score's posteriors to its own column of the counts."""
        columns = columns.astype(np.uint32)
        return lambda codes, shares, sums: _add_counts(codes, shares, columns, sums["emitted"])

    def update(self, params: Arrays, statistics: Arrays, fixed: Collection[str]) -> Arrays:
        if "emissionprob" in fixed:
            return {}
        counts = statistics["emitted"][FIRST_SYMBOL:].T.reshape(self.shapes["emissionprob"])
        counts = counts + (self.prior if self.allowed is None else self.prior * self.allowed)
        return {"emissionprob": normalise_rows(counts, params["emissionprob"])}

    def log_prior(self, params: Arrays, fixed: Collection[str]) -> float:
        prior = 0.0 if "emissionprob" in fixed else self.prior
        return dirichlet_log_prior(params["emissionprob"], prior)

    def coordinates(self, steps: Array) -> Array:
        # Arbitrary but fixed points, so that different symbols are about equally far apart.
        n_codes = FIRST_SYMBOL + self.n_symbols
        points = np.random.default_rng(0).standard_normal((n_codes, _N_COORDINATES))
        return points[steps[:, 0]]

    def guesses(self) -> list[Guess]:
        def by_symbol(sample: Sample, n_states: int, rng: np.random.Generator) -> Array:
            shares = rng.dirichlet(np.ones(n_states), FIRST_SYMBOL + self.n_symbols)
            return shares[sample.steps[:, 0]]

        return [by_symbol]

    def start(self, sample: Sample, shares: Array, rng: np.random.Generator) -> Arrays:
        uniform = {"emissionprob": np.full((self.n_states, self.n_symbols), 1 / self.n_symbols)}
        plain = Categorical(self.n_states, self.n_symbols, self.unknown_probability)
        counted = plain.fit_sample(uniform, sample, shares)["emissionprob"]
        # A zero could never grow, and the sample may have missed a symbol.
        return {"emissionprob": 0.95 * counted + 0.05 / self.n_symbols}

    def draw(self, params: Arrays, before: Array, states: Array, rng: np.random.Generator) -> Array:
        return FIRST_SYMBOL + draw_from_rows(params["emissionprob"], states, rng)[:, np.newaxis]

    def predict(self, params: Arrays, before: Array, states: Array) -> Arrays:
        return {"symbol_proba": states @ params["emissionprob"]}

    def _free_in_rows(self) -> Array:
        if self.allowed is None:
            return np.full(self.shapes["emissionprob"][:-1], self.n_symbols - 1)
        return self.allowed.sum(axis=-1) - 1

    def count_free(self, allowed_moves: Array) -> dict[str, int]:
        return {"emissionprob": int(self._free_in_rows().sum())}

    def sort_keys(self, params: Arrays) -> Array:
        return params["emissionprob"] @ np.arange(self.n_symbols)[:, np.newaxis]

    def reorder_statistics(self, statistics: Arrays, order: Array) -> Arrays:
        return {"emitted": statistics["emitted"][:, order]}
