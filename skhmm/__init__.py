"""Fast, exact hidden Markov models that are scikit-learn estimators."""

from ._base import blank_instance
from .divergence import Divergence, hmm_divergence
from .field.estimator import HiddenMarkovField
from .inference.trellis import ForwardBackward
from .markov_chain.estimator import MarkovChain
from .models.hmm import HMMEstimator
from .models.presets import (
    ArcEmissionHMMEstimator,
    GaussianHMMEstimator,
    GaussianMixtureHMMEstimator,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
)
from .models.results import MixedForecast, NumericForecast, SymbolForecast
from .models.stream import HMMStream
from .preprocessing.deltas import Deltas
from .preprocessing.per_step import PerStep
from .preprocessing.quantizer import VectorQuantizer
from .profile.estimator import ProfileHMMEstimator
from .recognition.classifier import HMMClassifier
from .recognition.clusterer import HMMClusterer
from .recognition.detector import HMMOutlierDetector
from .recognition.discriminative import DiscriminativeHMMClassifier
from .recognition.fisher import FisherScores
from .selection import (
    KLPermutationSelector,
    differential_entropy,
    kl_divergence,
    kl_permutation_test,
)
from .sequences.utilities import find_segments, group_sequences, split_sequences, unpad
from .tagging.crf import DiscriminativeHMMTagger
from .tagging.tagger import HMMTagger
from .transcription.transcriber import HMMTranscriber
from .uncertainty.summary import ModelSummary

__version__ = "0.1.0"

__all__ = [
    "ArcEmissionHMMEstimator",
    "Deltas",
    "DiscriminativeHMMClassifier",
    "DiscriminativeHMMTagger",
    "Divergence",
    "FisherScores",
    "ForwardBackward",
    "GaussianHMMEstimator",
    "GaussianMixtureHMMEstimator",
    "HMMClassifier",
    "HMMClusterer",
    "HMMEstimator",
    "HMMOutlierDetector",
    "HMMStream",
    "HMMTagger",
    "HMMTranscriber",
    "HiddenMarkovField",
    "KLPermutationSelector",
    "MarkovChain",
    "MixedForecast",
    "ModelSummary",
    "MultinomialHMMEstimator",
    "NumericForecast",
    "PerStep",
    "PoissonHMMEstimator",
    "ProfileHMMEstimator",
    "SymbolForecast",
    "VectorQuantizer",
    "blank_instance",
    "differential_entropy",
    "find_segments",
    "group_sequences",
    "hmm_divergence",
    "kl_divergence",
    "kl_permutation_test",
    "split_sequences",
    "unpad",
]
