"""How much searching by splits and merges a fit can afford.

On small data it may take about 1.5 times as long as the starts, and on large data far less.
Costs are counted, not timed, so that results repeat. The formula was fitted to the times of passes
over 100 to 16,000 steps, with 2 to 25 states and ten families; its unit took 2.5 ns.
"""

import numpy as np

from .._simd import LANES
from ..emissions.adapter import COUNTS
from ..sequences.batch import Batch
from .em import Fit

_OVERHEAD = 40_000  # of any pass
_NUMPY_SLOWDOWN = 8
_PASSES_A_START = 5  # what it costs to make one
_SMALL_ALLOWANCE, _MOST_SMALL_ROWS = 85_000, 5000  # for each pass spent so far
_SHARE = 0.12  # of the work done so far
_FEWEST_PASSES, _FEWEST_ROWS_A_STATE = 32, 10
_MOST_CELLS = 2**16  # rows times states; each of the ensemble's four arrays then takes 8 MB


def afford(fits: list[Fit], sample: Batch, n_rows: float) -> tuple[int, int]:
    """Return the most rows that the ensemble may take, and its number of passes."""
    emission = fits[0].model.emission
    n_states, n_values = emission.n_states_, sum(v.size for v in emission._values().values())
    slowdown = _NUMPY_SLOWDOWN if _runs_in_numpy(fits[0], sample) else 1
    # A row of lanes costs at least the first, and the second if it reads every parameter.
    least_cost = slowdown * n_states * (n_states + 12)
    row_cost = least_cost + slowdown * n_values / 2
    n_spent = sum(len(fit.history) + _PASSES_A_START for fit in fits)
    allowance = _SMALL_ALLOWANCE * min(_MOST_SMALL_ROWS / n_rows, 1) ** 1.5
    if len(sample) >= LANES:  # the starts were quicker, as they left no lane idle
        allowance *= 2 / 3
    budget = n_spent * (allowance + _SHARE * (_OVERHEAD + n_rows * least_cost / LANES))
    most_rows = min(int((budget / _FEWEST_PASSES - _OVERHEAD) / row_cost), _MOST_CELLS // n_states)
    if (n_rows := min(n_rows, most_rows)) < _FEWEST_ROWS_A_STATE * n_states:
        return 0, 0
    # Few states have few ways to be split. At 5 and 6, these passes sufficed on real series.
    n_useful = n_spent * min(n_states**2 / 36, 0.75)
    return most_rows, int(min(budget / (_OVERHEAD + n_rows * row_cost), n_useful))


def _runs_in_numpy(fit: Fit, sample: Batch) -> bool:
    """Some families have no kernels, and covariance matrices have none for steps with gaps."""
    if any(name.endswith(COUNTS) for name in fit.statistics):
        return True
    free = fit.model.emission._free(fit.model.transitions.transmat > 0)
    has_matrices = any(constraint == "covariance" for constraint, _ in free.values())
    return has_matrices and any(np.isnan(part).any() for part in sample.values)
