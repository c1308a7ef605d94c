"""Training and scoring one model a class, on data that is encoded once for all of them."""

from collections.abc import Hashable
from functools import partial

import numpy as np

from .._checks import ParameterError
from .._parallel import run_threads
from .._typing import Array
from ..emissions.base import Summary
from ..models.base import SequenceModel
from ..models.diagnostics import Finding, kinds_for_labelled
from ..models.hmm import HMMEstimator
from ..models.ready import ready
from ..sequences.batch import Batch
from ..sequences.packed import Sequences
from ..training.cluster import Partitions
from ..training.corpus import Corpus
from .channels import score_by_channel_groups
from .side_by_side import is_quicker, log_likelihoods

_REGULARISING_FLOOR = 0.01


def copy_fit(source: SequenceModel, target: SequenceModel) -> None:
    vars(target).update({name: value for name, value in vars(source).items() if name.endswith("_")})


def fit_encoders(models: list[SequenceModel], summaries: list[Summary], continuing: bool) -> None:
    first, *others = models
    first._fit_encoder(summaries, continuing)
    for model in others:
        if continuing:
            model._fit_encoder(summaries, continuing)
        else:
            copy_fit(first, model)


def encode_for(
    models: list[SequenceModel], data: Sequences, is_training: bool = False
) -> list[Batch]:
    """Encode once for all, except for models that were built apart and read the data otherwise."""
    first, *others = models
    shared = first._encode(data, True, is_training)
    return [
        shared,
        *(
            shared if m._encodes_like(first) else m._encode(data, False, is_training)
            for m in others
        ),
    ]


def train_class(
    job: tuple[Hashable, SequenceModel, Batch | Partitions | None], partly: bool
) -> tuple[SequenceModel, list[Finding]]:
    label, model, batch = job
    if batch is None:
        return model, []
    try:
        corpus = Corpus(batch)
        findings = model._train_partly(corpus) if partly else model._train(corpus, model._is_warm())
    except ParameterError:
        raise
    except ValueError as error:
        raise ValueError(f"In class {label!r}: {error}") from error
    kinds, floor = kinds_for_labelled(model._is_symbolic), getattr(model, "reg_covar", "auto")
    if floor != "auto" and float(floor) >= _REGULARISING_FLOOR:  # it is meant to hold states up
        kinds -= {"floor throughout", "size"}
    return model, [
        Finding(kind, f"In class {label!r}: {text}") for kind, text in findings if kind in kinds
    ]


def score_sequences(
    models: list[SequenceModel], data: Sequences, lacks: Array | None, n_jobs: int | None
) -> Array:
    """Return ``(sequences, classes)`` log-likelihoods. ``lacks``: the channels that each lacks."""
    if lacks is not None and lacks.any():
        return score_by_channel_groups([partial(_encode_and_score, m) for m in models], data, lacks)
    batches = encode_for(models, data)
    hmms = [ready(m) for m in models if isinstance(m, HMMEstimator) and m.__sklearn_is_fitted__()]
    if len(hmms) == batches.count(batches[0]) == len(models) and is_quicker(hmms, batches[0]):
        return log_likelihoods(hmms, batches[0])
    jobs = list(zip(models, batches, strict=True))
    return np.column_stack(run_threads(lambda job: _score(*job), jobs, n_jobs))


def score_steps(
    models: list[SequenceModel], data: Sequences, lacks: Array | None, n_jobs: int | None
) -> Array:
    """Return ``(steps, classes)`` log-likelihoods, which add up to those of the sequences."""
    if lacks is None or not lacks.any():
        jobs = list(zip(models, encode_for(models, data), strict=True))
        return np.column_stack(run_threads(lambda job: _score_steps(*job), jobs, n_jobs))
    # Lacking channels are made up for in totals, so each step gets what it adds to the total.
    totals = score_by_channel_groups([partial(_running_totals, m) for m in models], data, lacks)
    earlier = np.roll(totals, 1, axis=0)
    earlier[data.offsets[:-1][data.lengths > 0]] = 0.0
    return totals - np.where(earlier > -np.inf, earlier, 0.0)


def _score(model: SequenceModel, batch: Batch) -> Array:
    is_fitted = model.__sklearn_is_fitted__()
    return model._log_likelihoods(batch) if is_fitted else np.full(len(batch), -np.inf)


def _score_steps(model: SequenceModel, batch: Batch) -> Array:
    is_fitted = model.__sklearn_is_fitted__()
    return model._step_log_likelihoods(batch) if is_fitted else np.full(batch.offsets[-1], -np.inf)


def _encode_and_score(model: SequenceModel, data: Sequences) -> Array:
    return _score(model, model._encode(data, warn=False))


def _running_totals(model: SequenceModel, data: Sequences) -> Array:
    steps = _score_steps(model, model._encode(data, warn=False))
    return np.concatenate([part.cumsum() for part in np.split(steps, data.offsets[1:-1])])
