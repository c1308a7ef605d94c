"""Fast, exact hidden Markov models that are scikit-learn estimators."""

import importlib
from typing import TYPE_CHECKING

from ._base import blank_instance
from .inference.trellis import ForwardBackward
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
from .sequences.utilities import find_segments, group_sequences, split_sequences, unpad
from .uncertainty.summary import ModelSummary

if TYPE_CHECKING:
    from .divergence import Divergence, hmm_divergence
    from .field.estimator import HiddenMarkovField
    from .markov_chain.estimator import MarkovChain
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
    from .tagging.crf import DiscriminativeHMMTagger
    from .tagging.tagger import HMMTagger
    from .transcription.transcriber import HMMTranscriber

# What is built on the models is imported on first use, as it needs much more of scikit-learn.
_MODULES = {
    "Divergence": ".divergence",
    "hmm_divergence": ".divergence",
    "HiddenMarkovField": ".field.estimator",
    "MarkovChain": ".markov_chain.estimator",
    "Deltas": ".preprocessing.deltas",
    "PerStep": ".preprocessing.per_step",
    "VectorQuantizer": ".preprocessing.quantizer",
    "ProfileHMMEstimator": ".profile.estimator",
    "HMMClassifier": ".recognition.classifier",
    "HMMClusterer": ".recognition.clusterer",
    "HMMOutlierDetector": ".recognition.detector",
    "DiscriminativeHMMClassifier": ".recognition.discriminative",
    "FisherScores": ".recognition.fisher",
    "KLPermutationSelector": ".selection",
    "differential_entropy": ".selection",
    "kl_divergence": ".selection",
    "kl_permutation_test": ".selection",
    "DiscriminativeHMMTagger": ".tagging.crf",
    "HMMTagger": ".tagging.tagger",
    "HMMTranscriber": ".transcription.transcriber",
}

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


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if any(module.split(".")[1] == name for module in _MODULES.values()):
            return importlib.import_module("." + name, __name__)
        if name not in _MODULES:
            raise AttributeError(f"module 'skhmm' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_MODULES[name], __name__), name)
        return globals()[name]
