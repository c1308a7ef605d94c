"""The models among which a classifier chooses. The first of each list is the best all-rounder.

The lists come from cross-validation on the training parts of public data sets. The small ergodic
HMMs rarely win there; they are for data that such a model really generated.
"""

import math
from typing import NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from .._typing import Array
from ..markov_chain.estimator import MarkovChain
from ..models.choice import default_model, holds_numbers
from ..models.hmm import HMMEstimator
from ..models.presets import GaussianHMMEstimator, MultinomialHMMEstimator
from ..preprocessing.deltas import Deltas
from ..sequences.alphabet import find_symbols
from ..sequences.mapped import blocks
from ..sequences.missing import find_missing
from ..sequences.numbers import as_floats
from ..sequences.packed import Sequences
from .preparation import ModelOrPipeline

_MOST_FULL_CHANNELS = 48  # derivatives included; a full covariance costs their square
_MOST_POSITIONS = 300
_SPARSE = 100  # possible pairs of symbols a step
_FEW_SEQUENCES, _STEPS_A_STATE = 5, 10
_LEAST_SCALE = 0.8  # narrower windows give noisy second derivatives


class _Recipe(NamedTuple):
    """Derivatives up to ``order``, thinned to about ``n_points`` steps, then a Gaussian HMM."""

    n_points: float
    order: int
    n_states: int
    topology: str
    floor: float
    covariance_type: str = "diag"

    def suited_to(self, length: int) -> "_Recipe":
        """Ask for no more steps than a typical sequence has, and no more states than are left."""
        n_points = min(self.n_points, length / _LEAST_SCALE)
        n_left = math.ceil(length / round(length / n_points))
        return self._replace(n_points=n_points, n_states=min(self.n_states, n_left))

    def build(self, length: int) -> Pipeline:
        scale = length / self.n_points
        stride = round(scale)
        deltas = Deltas(self.order, scale=round(scale, 1), stride=stride, smooth=stride > 1)
        hmm = GaussianHMMEstimator(self.n_states, topology=self.topology, n_init=1, tol=0.05)
        hmm.set_params(covariance_type=self.covariance_type, reg_covar=self.floor)
        return Pipeline([("deltas", deltas), ("hmm", hmm)])


_RECIPES = [
    _Recipe(160, 2, 80, "left-right-skip", 0.1),  # shapes, at three levels of detail
    _Recipe(40, 2, 40, "left-right-skip", 0.1),
    _Recipe(24, 1, 24, "left-right-skip", 0.2),
    _Recipe(50, 2, 30, "left-right-skip", 0.15, "full"),
    _Recipe(50, 1, 75, "chain", 0.1),  # events at fixed times
    _Recipe(100, 2, 24, "ergodic", 0.1),  # repeated motion, and outlines with no fixed start
    _Recipe(math.inf, 2, 4, "ergodic", 0.02),  # texture, which smoothing would erase
    _Recipe(math.inf, 2, 1, "ergodic", 0.01, "full"),  # channels that move together
]
_CHAINS = [(2, 5.0), (0, 1.0), (1, 1.0), (3, 25.0), (5, 5.0), (5, 25.0), (8, 5.0)]
"""Orders, each with its interpolation."""


def list_candidates(data: Sequences, targets: Array, weights: Array) -> list[list[ModelOrPipeline]]:
    """Return the candidates for each reading of the data. Integers have two, likelier first."""
    length = max(int(np.quantile(data.lengths, 0.5, weights=weights, method="inverted_cdf")), 1)
    guess = default_model(data, targets)
    if type(guess) is HMMEstimator:
        return [_for_mixed_columns(length)]
    counts = np.bincount(targets, np.maximum(weights, 1.0))
    fewest = counts[counts > 0].min()
    parts = [block for _, block in blocks(data.values)] if data.n_channels == 1 else []
    is_numeric = "category" not in data.kinds and all(map(holds_numbers, parts))
    if not parts or (is_numeric and any((np.floor(x) < x).any() for x in map(as_floats, parts))):
        return [_for_numbers(length, data.n_channels, fewest)]
    are_aligned = 2 * weights[data.lengths == length].sum() > weights.sum()
    has_gaps = any(find_missing(part).any() for part in parts)
    # In a large vocabulary, most pairs of symbols are never seen.
    is_sparse = len(find_symbols(data)) ** 2 > _SPARSE * (np.maximum(weights, 1.0) @ data.lengths)
    for_symbols = _for_symbols(length, are_aligned, has_gaps, is_sparse)
    if not is_numeric:
        return [for_symbols]
    readings = [for_symbols, _for_numbers(length, 1, fewest)]
    return readings[::-1] if isinstance(guess, GaussianHMMEstimator) else readings


def _for_numbers(length: int, n_channels: int, fewest: float) -> list[ModelOrPipeline]:
    """``fewest`` is the number of sequences in the smallest class."""
    usual, recipes = _RECIPES[0], []
    # With two sequences in some classes, this gained 4 to 6 points over the usual first recipe.
    n_states = math.ceil(max(fewest, 2) * min(length, usual.n_points) / _STEPS_A_STATE)
    cautious = usual._replace(n_states=max(n_states, 3), floor=0.3)
    for recipe in [cautious, *_RECIPES] if fewest < _FEW_SEQUENCES else _RECIPES:
        is_full = recipe.covariance_type == "full"
        if length == 1 or (is_full and 3 * n_channels > _MOST_FULL_CHANNELS):
            recipe = recipe._replace(order=0)
        if not is_full or n_channels <= _MOST_FULL_CHANNELS:
            recipes.append(recipe.suited_to(length))
    plain = GaussianHMMEstimator(min(3, length), n_init=1, tol=3e-3)  # for levels, however narrow
    return [*(recipe.build(length) for recipe in dict.fromkeys(recipes)), plain]


def _for_symbols(
    length: int, are_aligned: bool, has_gaps: bool, is_sparse: bool
) -> list[ModelOrPipeline]:
    def hmm(n_states: int, **settings: object) -> ModelOrPipeline:
        return MultinomialHMMEstimator(n_states, n_init=1, tol=3e-3).set_params(**settings)

    candidates: list[ModelOrPipeline] = [
        MarkovChain(order, transition_prior=1.0, interpolation=interpolation)
        for order, interpolation in (sorted(_CHAINS) if is_sparse else _CHAINS)
        if order <= 2 or not has_gaps  # summing over a gap visits every context
    ]
    candidates.append(hmm(min(length // 2 + 1, 40), topology="left-right", model_end=True))
    candidates.append(hmm(4, n_init=2, tol=3e-4))
    if are_aligned:
        candidates.append(hmm(min(length, _MOST_POSITIONS), topology="chain"))
    return candidates


def _for_mixed_columns(length: int) -> list[ModelOrPipeline]:
    shapes = [(3, "ergodic"), (1, "ergodic"), (8, "ergodic")]
    shapes += [(4, "left-right"), (12, "left-right-skip"), (32, "left-right-skip")]
    return [
        HMMEstimator(min(n_states, length), topology=topology, n_init=1, tol=3e-3)
        for n_states, topology in shapes
    ]
