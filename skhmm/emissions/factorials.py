"""The ``1 / x!`` that families of counts share."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from .._jit import kernel
from .._simd import LANES, any_lane, load, store, where
from .._typing import Array
from ..inference.runner import Scorer
from ..inference.scratch import lane_array

_LOG_FACTORIALS = gammaln(np.arange(1024) + 1.0)


@kernel
def _divide_by_factorials(counts: Array, table: Array, total: Array, logs: Array) -> None:
    for row in range(len(counts)):
        store(total, 0, 0.0)
        for d in range(counts.shape[1]):
            x = load(counts, (row, d))
            store(total, 1, where(x < len(table), x, 0.0))  # so that the usual case has no branch
            for lane in range(LANES):
                total[0, lane] += table[np.uint32(total[1, lane])]
            for lane in range(LANES if any_lane(x >= len(table)) else 0):
                if counts[row, d, lane] >= len(table):
                    total[0, lane] += math.lgamma(counts[row, d, lane] + 1)
        for k in range(logs.shape[1]):
            store(logs, (row, k), load(logs, (row, k)) - load(total, 0))


def over_factorials(scorer: Scorer) -> Scorer:
    """Divide a scorer's likelihoods by the factorial of each count."""

    def log_likelihood(observed: Sequence[Array], out: Array) -> None:
        scorer.log_likelihood(observed, out)
        _divide_by_factorials(observed[0], _LOG_FACTORIALS, lane_array("factorials", 2), out)

    return Scorer(scorer.width, log_likelihood)
