"""The scores of a linear-chain conditional random field, in the engine's terms.

A tagging y of a sequence scores ``sum_t moves[y[t - 1], y[t]] + features[t] @ weights[:, y[t]]``,
and its probability is the exponential of that, over the sum Z for all taggings. An HMM's
recursions need no sums of 1, so the forward one gives log Z, and one E-step its gradient.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._checks import check_size
from .._jit import kernel
from .._simd import LANES, fma, load, splat, store
from .._typing import Array, Arrays
from ..inference.chain import make_chain
from ..inference.queries import expected_counts
from ..inference.runner import Runner, Scorer
from ..sequences.batch import Batch

_LOWEST_LOG = -700.0  # its exponential is still above 0


class _Rows(NamedTuple):
    """A sparse matrix by rows. Its indices are unsigned, which spares a test at each use."""

    bounds: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, matrix: csr_array) -> "_Rows":
        """Put an empty row first, as the engine's idle lanes have the step number 0."""
        bounds = np.append(0, matrix.indptr).astype(np.uint32)
        return cls(bounds, matrix.indices.astype(np.uint32), np.array(matrix.data, float))


class _Terms(NamedTuple):
    """What each step adds up, from a table of weights whose rows are vectors."""

    vectors: _Rows
    """Features with many labels. Each has a weight for every label, in rows from this one on."""
    singles: _Rows
    """The weights of the other features, one by one, as places in the flattened table."""
    labels: Array
    """The label of each such place."""


@kernel
def _score(terms: _Terms, table: Array, steps: Array, out: Array) -> None:
    (vectors, singles, labels), n_labels = terms, out.shape[1]
    sums = np.empty((-(-n_labels // LANES), LANES))
    scores, weights = sums.ravel(), table.ravel()
    for row in range(len(steps)):
        for lane in range(LANES):
            step = steps[row, 0, lane]
            for block in range(len(sums)):
                total = splat(0.0)
                for i in range(vectors.bounds[step], vectors.bounds[step + 1]):
                    total = fma(load(table, vectors.columns[i] + block), vectors.values[i], total)
                store(sums, block, total)
            for i in range(singles.bounds[step], singles.bounds[step + 1]):
                place = singles.columns[i]
                scores[labels[place]] += singles.values[i] * weights[place]
            for label in range(n_labels):
                out[row, label, lane] = scores[label]


@kernel
def _add_expected(terms: _Terms, steps: Array, posteriors: Array, table: Array) -> None:
    (vectors, singles, labels), n_labels = terms, posteriors.shape[1]
    shares = np.zeros((LANES, -(-n_labels // LANES), LANES))
    by_label, sums = shares.reshape(LANES, -1), table.ravel()
    for row in range(len(steps)):
        for label in range(n_labels):
            for lane in range(LANES):
                by_label[lane, label] = posteriors[row, label, lane]
        for lane in range(LANES):
            step = steps[row, 0, lane]
            for block in range(shares.shape[1]):
                share = load(shares, (lane, block))
                for i in range(vectors.bounds[step], vectors.bounds[step + 1]):
                    place = vectors.columns[i] + block
                    store(table, place, fma(share, vectors.values[i], load(table, place)))
            for i in range(singles.bounds[step], singles.bounds[step + 1]):
                single = singles.columns[i]
                sums[single] += singles.values[i] * by_label[lane, labels[single]]


class CRFScorer:
    """Some sequences, ready to be scored under any values of the weights.

    ``features`` has a row for each step. ``pairs`` has an entry for each feature and label that
    have a weight. The last row of ``is_allowed`` is about starts, and its last column about ends.
    """

    def __init__(
        self,
        features: csr_array,
        pairs: csr_array,
        offsets: Array,
        is_allowed: Array,
        n_jobs: int | None,
    ) -> None:
        (n_features, n_labels), counts = pairs.shape, np.diff(pairs.indptr)
        n_blocks = -(-n_labels // LANES)
        # A feature is added as whole vectors where those are fewer than its weights.
        is_wide = counts > n_blocks
        rows, n_rows = (np.cumsum(is_wide) - 1) * n_blocks, np.count_nonzero(is_wide) * n_blocks
        owners = np.repeat(np.arange(n_features), counts)
        is_single = ~is_wide[owners]
        singles = n_rows * LANES + np.cumsum(is_single) - 1
        self._places = np.where(is_single, singles, rows[owners] * LANES + pairs.indices)
        self._shape = n_rows + np.count_nonzero(is_single) // LANES + 1, LANES
        labels = np.zeros(self._shape[0] * LANES, np.uint16)
        labels[self._places] = pairs.indices
        n_terms = int(np.where(is_wide, 1, counts)[features.indices].sum())
        check_size("The steps' weights", max(n_terms, len(labels)), "Pass fewer steps or features.")

        def terms(sources: Array, targets: Array) -> _Rows:
            entries = np.ones(len(sources)), (sources, targets)
            return _Rows.of(features @ csr_array(entries, (n_features, len(labels))))

        vectors = terms(np.flatnonzero(is_wide), rows[is_wide])
        self._terms = _Terms(vectors, terms(owners[is_single], singles[is_single]), labels)
        self.batch = Batch((np.arange(1, offsets[-1] + 1, dtype=np.int32)[:, np.newaxis],), offsets)
        self._is_allowed, self._n_jobs = 1.0 * is_allowed, n_jobs

    def runner(self, weights: Array, moves: Array, batch: Batch) -> Runner:
        """Its totals lack ``moves.max()`` for each move, as the engine takes no factor above 1."""
        allowed, table = self._is_allowed, np.zeros(self._shape)
        table.ravel()[self._places] = weights
        factors = np.exp((moves - moves.max()).clip(_LOWEST_LOG)) * allowed[:-1, :-1]
        chain = make_chain(allowed[-1, :-1].copy(), factors, allowed[:-1, -1].copy())
        scorer = Scorer(len(moves), lambda steps, out: _score(self._terms, table, steps[0], out))
        return Runner(chain, scorer, batch, self._n_jobs)

    def log_sums(self, weights: Array, moves: Array, batch: Batch) -> tuple[Array, Array]:
        """Return log Z over the taggings that a batch allows, and its weighted sum's gradient."""
        runner = self.runner(weights, moves, batch)

        def add(steps: Sequence[Array], posteriors: Array, sums: Arrays) -> None:
            _add_expected(self._terms, steps[0], posteriors, sums["weights"])

        totals, sums = expected_counts(runner, {"weights": np.zeros(self._shape)}, add, False, None)
        gradient = np.append(sums["weights"].take(self._places), sums["moves"])
        return totals + moves.max() * (batch.lengths - 1).clip(0), gradient
