"""Learning a matrix whose own stationary distribution is the start."""

import numpy as np
from scipy.special import xlogy

from .._typing import Array, Arrays
from ..emissions.arithmetic import ratio
from .dynamics import long_run, stationary, stationary_gradient
from .learner import TransitionLearner
from .matrix import Transitions

_MOST_ROUNDS, _MOST_HALVINGS = 20, 20
_SETTLED = 1e-8  # nats


def tied(transmat: Array) -> Transitions:
    """The transitions that start from a matrix's stationary distribution."""
    if transmat.all():
        return Transitions(stationary(transmat), transmat)
    return Transitions(long_run(np.ones(len(transmat)), transmat), transmat)


class StationaryLearner(TransitionLearner):
    """The starts now bear on the matrix too, so its M-step has no closed form."""

    names = ("transmat",)

    def start(self, length: float, stickiness: float) -> Transitions:
        return tied(super().start(length, stickiness).transmat)

    def _pull(self, transitions: Transitions, starts: Array) -> Array:
        """The derivative of ``starts @ log(startprob)`` by each move; no row's is negative."""
        shares = transitions.startprob
        try:
            pull = stationary_gradient(
                transitions.transmat, shares, ratio(starts, shares, 0 * shares)
            )
        except np.linalg.LinAlgError:  # with no prior, the chain may have fallen apart
            return np.zeros(transitions.transmat.shape)
        return pull - pull.min(axis=1, keepdims=True)

    def maximise(self, old: Transitions, statistics: Arrays) -> Transitions:
        """Climb by growth transforms, which add the start's pull to the counts of the moves."""
        starts, moves = statistics["starts"], statistics["moves"]

        def objective(at: Transitions) -> float:
            terms = xlogy(starts, at.startprob).sum() + xlogy(moves, at.transmat).sum()
            return float(terms) + self.log_prior(at)

        best = tied(old.transmat)
        height = objective(best)
        for _ in range(_MOST_ROUNDS):
            counts = moves + best.transmat * self._pull(best, starts)
            trial = tied(self._moves.maximise(counts, best.transmat))
            for _ in range(_MOST_HALVINGS):
                if (reached := objective(trial)) >= height - _SETTLED:
                    break
                trial = tied((trial.transmat + best.transmat) / 2)
            else:
                break
            gain, best, height = reached - height, trial, reached
            if not gain > _SETTLED:
                break
        return best

    def log_prior(self, transitions: Transitions) -> float:
        return self._moves.log_prior(transitions.transmat)

    def free(self, transitions: Transitions) -> dict[str, tuple[str, Array]]:
        return {"transmat": super().free(transitions)["transmat"]}

    def estimates(self, transitions: Transitions) -> Arrays:
        return {"transmat": transitions.transmat}

    def with_estimates(self, transitions: Transitions, values: Arrays) -> Transitions:
        return tied(values.get("transmat", transitions.transmat))

    def gradient(self, transitions: Transitions, statistics: Arrays) -> Arrays:
        direct = super().gradient(transitions, statistics)["transmat"]
        return {"transmat": direct + self._pull(transitions, statistics["starts"])}
