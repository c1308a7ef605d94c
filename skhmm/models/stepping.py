"""Filtering for a stream. A single step is too small a job for the readers and the engine."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._jit import lean_kernel
from .._memo import until_changed
from .._typing import Array
from ..emissions.base import Emission
from ..emissions.categorical import Categorical
from ..inference import queries
from ..inference.lanes import to_lanes
from ..inference.scratch import lane_array
from ..sequences.alphabet import MISSING, UNKNOWN, encoder_of
from ..sequences.batch import Batch
from ..sequences.numbers import LARGEST_VALUE
from ..sequences.packed import Sequences
from .ready import Ready

if TYPE_CHECKING:
    from .hmm import HMMEstimator

_NUMBERS, _SYMBOLS = {float, int, np.float64, np.int64}, (str, int, np.integer)
_NEGLIGIBLE_LOG = -460.0  # states less likely than this, about 1e-200, are left out of a sum
_TRUSTED = 1e-150  # a sum at least this large is exact without them


class Filtered(NamedTuple):
    log_likelihood: float
    states: Array
    """The distribution after each step."""
    log_last: Array


class Stepper(Ready):
    """Filters further steps, given the log distribution after the earlier ones, if any."""

    def __init__(self, hmm: "HMMEstimator") -> None:
        super().__init__(model := hmm._model(), hmm.n_jobs)
        self.emission = family = model.emission
        is_plain = type(family) is Categorical or type(family)._encode is Emission._encode
        self.reads_steps = self.has_matrix and is_plain and not hmm._columns()
        if type(family) is Categorical:
            self.encoder = encoder_of(family._symbols(), False)

    def filter(self, batch: Batch, log_before: Array | None) -> Filtered:
        if self.has_matrix and batch.offsets[-1] == 1:
            return self._filter_one([to_lanes(np.asarray(x)) for x in batch.values], log_before)
        runner = self.runner(batch, True, log_before is not None).without_end()
        totals, states, last = queries.filtered(runner, log_before)
        return Filtered(float(totals[0]), states, last.ravel())

    def filter_plain(self, step: Any, log_before: Array | None) -> Filtered | None:
        """Take one plain symbol, or one row of plain numbers. All else is left to the readers."""
        if not self.reads_steps:
            return None
        if type(step) is np.ndarray and step.shape[:-1] in ((), (1,)) and step.dtype.kind in "iuf":
            step = step.ravel().tolist()
        items, family = step if type(step) is list else [step], self.emission
        observed = (self._symbol if type(family) is Categorical else self._numbers)(items, family)
        return None if observed is None else self._filter_one([observed], log_before)

    def _filter_one(self, observed: list[Array], log_before: Array | None) -> Filtered:
        start, moves = self.transitions.startprob, self.transitions.transmat
        if log_before is not None and log_before.shape != start.shape:
            raise ValueError("The stream's model has changed its states. Start a new stream.")
        scores, rows = lane_array("scores", 1, len(start)), np.empty((2, len(start)))
        self.scorer.log_likelihood(observed, scores)
        is_first = log_before is None
        gain = _forward(start, moves, is_first, start if is_first else log_before, scores, rows)
        return Filtered(gain, rows[:1], rows[1])

    def _symbol(self, items: list, family: Any) -> Array | None:
        if len(items) != 1 or not (isinstance(symbol := items[0], _SYMBOLS) or symbol is None):
            return None
        code = MISSING if symbol is None else self.encoder.codes.get(symbol, UNKNOWN)
        if code == UNKNOWN and (
            family._refuses_unknown or (isinstance(symbol, str) and not self.encoder.has_words)
        ):
            return None
        observed = lane_array("step", 1, 1, dtype=np.int32)
        observed.fill(code)
        return observed

    def _numbers(self, items: list, family: Emission) -> Array | None:
        if len(items) != family.n_columns_ or not _NUMBERS.issuperset(map(type, items)):
            return None
        if not -LARGEST_VALUE < min(items) <= max(items) < LARGEST_VALUE:
            return None
        row = np.array([items], float)
        if family.support != "real":
            family._check_support(Sequences.single(row))
        features = family._features(row)
        observed = lane_array("step", 1, features.shape[1])
        observed[...] = features.T
        return observed


# A stream's model is its own copy, and comparing its tables would cost more than a step.
stepper = until_changed(Stepper, is_watched=lambda name: False)


@lean_kernel
def _forward(
    start: Array, moves: Array, is_first: bool, log_before: Array, scores: Array, rows: Array
) -> float:
    """Take one step of the forward recursion, and return its log-likelihood.

    ``rows`` gets the filtered probabilities, and then their logs. Sums that might have underflowed
    are redone in log space.
    """
    n_states = len(start)
    for j in range(n_states):
        rows[0, j] = start[j] if is_first else 0.0
    for i in range(0 if is_first else n_states):
        if log_before[i] > _NEGLIGIBLE_LOG:
            before = math.exp(log_before[i])
            for j in range(n_states):
                rows[0, j] += before * moves[i, j]
    centre = -math.inf
    for j in range(n_states):
        predicted = math.log(rows[0, j])
        if rows[0, j] < _TRUSTED and not is_first:
            predicted = -math.inf
            for i in range(n_states):
                if moves[i, j] > 0:
                    predicted = np.logaddexp(predicted, log_before[i] + math.log(moves[i, j]))
        rows[1, j] = predicted
        centre = max(centre, predicted + scores[0, j, 0])
    top, total = -math.inf, 0.0
    for j in range(n_states):
        # An outlier's score is so large that adding it whole would round the prediction away.
        rows[1, j] += scores[0, j, 0] - centre
        top = max(top, rows[1, j])
    for j in range(n_states):
        rows[0, j] = math.exp(rows[1, j] - top)
        total += rows[0, j]
    for j in range(n_states):
        rows[0, j] /= total
        rows[1, j] = rows[1, j] - top - math.log(total)
    return centre + (top + math.log(total)) if centre > -math.inf else centre
