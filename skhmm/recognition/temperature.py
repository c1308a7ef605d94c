"""The temperature that turns held-out log-likelihoods into honest probabilities."""

from typing import NamedTuple

import numpy as np

from .._typing import Array

# Each grid starts at 1, so that plain Bayes wins a tie.
_COARSE_GRID = 2.0 ** np.array([*range(21), -1, -2])
_FINE_GRID = 2 ** (np.array([0, 1, -1, 2, -2, 3, -3]) / 4)
_LEAST_PROBABILITY = 1e-6  # so that one absurd sequence can't flatten all the probabilities


class Calibration(NamedTuple):
    temperature: float
    error: float
    """The error rate, plus half the Brier score, which tells apart equal rates."""


def count_sequences(weights: Array) -> float:
    """Weights are repeat counts; but however light, a sequence is one piece of evidence."""
    return float(np.maximum(weights, 1.0).sum())


def calibrate(scores: Array, targets: Array, weights: Array, priors: Array) -> Calibration:
    """Find the temperature with the least log-loss, where the classes occur as ``priors`` says.

    As in Platt's scaling, the labels are doubted a little, here in favour of the nearest rival.
    Otherwise a few sequences that all came out right would give a temperature of 0.
    """
    is_scored = np.isfinite(scores[np.arange(len(targets)), targets]) & (priors[targets] > 0)
    scores, targets, weights = scores[is_scored], targets[is_scored], weights[is_scored]
    if len(np.unique(targets)) < 2:
        return Calibration(1.0, np.inf)
    rows, is_own = np.arange(len(targets)), targets[:, np.newaxis] == np.arange(len(priors))
    shares = weights * priors[targets] / np.bincount(targets, weights)[targets]
    shares /= shares.sum()
    doubt = 1 / (count_sequences(weights) + 2)
    rivals = np.where(is_own, -np.inf, scores).argmax(axis=1)

    gaps = scores - np.where(priors > 0, scores, -np.inf).max(axis=1, keepdims=True)

    def probabilities(temperatures: Array) -> Array:
        odds = np.exp(np.clip(gaps / temperatures[:, np.newaxis, np.newaxis], -50, 0)) * priors
        return odds / odds.sum(axis=2, keepdims=True)

    def least_loss(temperatures: Array) -> Array:
        logs = np.log(probabilities(temperatures)[:, rows, [targets, rivals]] + _LEAST_PROBABILITY)
        losses = -([1 - doubt, doubt] @ logs @ shares).round(9)
        return temperatures[[losses.argmin()]]

    temperature = least_loss(least_loss(_COARSE_GRID) * _FINE_GRID)
    found = probabilities(temperature)[0]
    errors = (found.argmax(axis=1) != targets) + ((found - is_own) ** 2).sum(axis=1) / 2
    return Calibration(temperature.item(), round(float(shares @ errors), 9))
