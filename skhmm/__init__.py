"""Fast, exact hidden Markov models that are scikit-learn estimators."""

from .classifier import HMMClassifier
from .divergence import Divergence, hmm_divergence
from .inference.trellis import ForwardBackward
from .models.gaussian import GaussianHMMEstimator, GaussianMixtureHMMEstimator
from .models.markov_chain import MarkovChain
from .models.multinomial import ArcEmissionHMMEstimator, MultinomialHMMEstimator
from .models.poisson import PoissonHMMEstimator
from .models.results import NumericForecast, SymbolForecast
from .models.stream import HMMStream
from .preprocessing.per_step import PerStep
from .preprocessing.quantizer import VectorQuantizer
from .selection import (
    KLPermutationSelector,
    differential_entropy,
    kl_divergence,
    kl_permutation_test,
)
from .sequences.utilities import find_segments, group_sequences, split_sequences, unpad
from .tagging.tagger import HMMTagger

__version__ = "0.1.0"

__all__ = [
    "ArcEmissionHMMEstimator",
    "Divergence",
    "ForwardBackward",
    "GaussianHMMEstimator",
    "GaussianMixtureHMMEstimator",
    "HMMClassifier",
    "HMMStream",
    "HMMTagger",
    "KLPermutationSelector",
    "MarkovChain",
    "MultinomialHMMEstimator",
    "NumericForecast",
    "PerStep",
    "PoissonHMMEstimator",
    "SymbolForecast",
    "VectorQuantizer",
    "differential_entropy",
    "find_segments",
    "group_sequences",
    "hmm_divergence",
    "kl_divergence",
    "kl_permutation_test",
    "split_sequences",
    "unpad",
]
