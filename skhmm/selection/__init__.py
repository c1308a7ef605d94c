"""Feature selection by a permutation test of the Kullback-Leibler divergence between classes."""

from .estimates import differential_entropy, kl_divergence
from .selector import KLPermutationSelector, kl_permutation_test

__all__ = ["KLPermutationSelector", "differential_entropy", "kl_divergence", "kl_permutation_test"]
