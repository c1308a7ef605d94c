"""The Fisher scores of one HMM.

By Fisher's identity, the gradient of a sequence's log-likelihood is its expected statistics, less
what the model expects of them. Each entry is divided by the root of its information a step, as if
the states were known, and by the sequence's length.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array, csr_array

from .._typing import Array
from ..emissions.categorical import Categorical
from ..emissions.regression import Regression
from ..inference import queries
from ..inference.by_sequence import expected_moves, moment_residuals
from ..inference.runner import Runner
from ..models.conditioning import regressions
from ..models.covariates import Table
from ..models.hmm import HMMEstimator
from ..models.parts import families_of
from ..sequences.alphabet import FIRST_SYMBOL
from ..sequences.batch import Batch
from ..sequences.numbers import to_numbers
from ..sequences.packed import Sequences
from ..transitions.matrix import Transitions

_LEAST_SHARE = 0.01  # of an even one; a state that training never used must not swamp the rest


def state_shares(occupancy: Array) -> Array:
    """Turn the expected number of training steps in each state into shares above 0."""
    even = 1 / len(occupancy)
    return (1 - _LEAST_SHARE) * occupancy / occupancy.sum() + _LEAST_SHARE * even


def normal_scores(runner: Runner, means: Array, variances: Array, shares: Array) -> Array:
    """Score each state's share, means and variances: ``(sequences, states * (1 + 2 * channels))``.

    The channels are those of the last array of the runner's batch.
    """
    scores = queries.check_possible(moment_residuals(runner, means, variances))[1]
    lengths, shares = runner.batch.lengths[:, np.newaxis], shares[:, np.newaxis]
    scores[:, :, 0] -= lengths * shares.T
    spreads = shares**0.5 * np.hstack([np.ones(shares.shape), variances**0.5, 2**0.5 * variances])
    scores *= 1 / np.where(spreads > 0, spreads, np.inf)
    scores *= 1 / lengths.clip(1)[:, np.newaxis]
    return scores.reshape(len(scores), -1)


def model_scores(hmm: HMMEstimator, data: Sequences, batch: Batch, n_jobs: int | None) -> Array:
    """Score any HMM: its states' shares and numeric columns, its moves, then its symbols."""
    model = hmm._model()
    transmat, n_states = model.transitions.transmat, model.transitions.n_states
    shares = state_shares(hmm.statistics_["moves"].sum(axis=0) + hmm.statistics_["starts"])
    columns: list[int] = []
    moments, tables, column, array = [np.zeros((2, n_states, 0))], [], 0, 0
    for family in families_of(model.emission):
        if isinstance(family, Categorical):
            tables.append((family.emissionprob_, np.asarray(batch.values[array])[:, 0]))
        elif not isinstance(family, Regression):
            columns += range(column, column + family.n_columns_)
            moments.append(np.array(family._sort_keys()))
        column, array = column + family.n_columns_, array + family._n_arrays
    # The families may have encoded their columns as anything, so the plain numbers go last.
    observed = Table.of(hmm, data).observations().select(columns)
    numbers = to_numbers(observed).values if columns else np.zeros((len(data.values), 1))
    runner = model.runner(replace(batch, values=(*batch.values, numbers)), n_jobs)
    means, variances = np.concatenate(moments, axis=2)
    scores = normal_scores(runner, means, variances, shares)

    posteriors = queries.smoothed(runner)[1]
    is_constant = type(model.transitions) is Transitions  # else no one matrix predicts the moves
    counts = [(transmat, expected_moves(runner, transmat, posteriors))] if is_constant else []
    counts += [(table, _emitted(codes, posteriors, batch, table)) for table, codes in tables]
    totals = [_table_scores(*pair, shares) for pair in counts]
    for _, family, arrays in regressions(model.emission):
        totals.append(_regression_scores(family, batch, arrays, posteriors / np.sqrt(shares)))
    lengths = batch.lengths.clip(1)[:, np.newaxis]
    return np.hstack([scores, *(total / lengths for total in totals)])


def _regression_scores(family: Regression, batch: Batch, arrays: slice, weights: Array) -> Array:
    """Score the coefficients of each state and output, and the spread around them."""
    y, design = map(np.asarray, batch.values[arrays])
    residuals, weights = family._pearson([y, design]), weights.T[:, np.newaxis]
    sums = csr_array((np.ones(len(y)), np.arange(len(y)), batch.offsets), (len(batch), len(y)))

    def total(scores: Array) -> Array:
        return np.asarray(
            sums @ np.nan_to_num(weights * scores).reshape(len(weights) * len(scores[0]), -1).T
        )

    spread = total((residuals**2 - 1) / 2**0.5)
    return np.hstack([spread, *(total(residuals * term) for term in design.T)])


def _emitted(codes: Array, posteriors: Array, batch: Batch, table: Array) -> Array:
    """Return how often each state emits each symbol: ``(sequences, states, symbols)``."""
    n_symbols, steps = table.shape[1], np.flatnonzero(codes >= FIRST_SYMBOL)
    cells = np.arange(len(batch)).repeat(batch.lengths)[steps] * n_symbols + codes[steps]
    shape = len(batch) * n_symbols, len(codes)
    sums = coo_array((np.ones(len(steps)), (cells - FIRST_SYMBOL, steps)), shape) @ posteriors
    return sums.reshape(len(batch), n_symbols, -1).swapaxes(1, 2)


def _table_scores(table: Array, counts: Array, shares: Array) -> Array:
    """Score the logits of a table of probabilities with a row a state, but for its zeros."""
    residuals = counts - counts.sum(axis=2, keepdims=True) * table / table.sum(
        1, keepdims=True
    ).clip(1e-300)
    return residuals[:, table > 0] / np.sqrt(shares[:, np.newaxis] * table)[table > 0]


def normalised(scores: Array) -> Array:
    """Take signed square roots, so that no burst dominates, and give each row unit length."""
    roots = np.abs(scores)
    totals = roots.sum(axis=1, keepdims=True)
    roots /= np.where(totals > 0, totals, 1.0)
    return np.copysign(np.sqrt(roots, out=roots), scores, out=roots)
