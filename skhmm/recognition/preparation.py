"""The transformers that come before a classifier's models. All the classes share them."""

from typing import TypeAlias

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .._checks import ParameterError
from .._typing import Array, Data
from ..models import diagnostics
from ..models.base import SequenceModel
from ..models.diagnostics import Finding
from ..models.presets import GaussianHMMEstimator
from ..preprocessing.deltas import Deltas
from ..sequences.features import find_columns
from ..sequences.packed import Sequences, concatenated_ranges
from ..sequences.reading import read_sequences
from ..sequences.transformers import BatchOutputMixin

ModelOrPipeline: TypeAlias = SequenceModel | Pipeline


def model_of(estimator: object) -> SequenceModel:
    """Return the model itself, or the last step of a Pipeline."""
    is_pipeline = isinstance(estimator, Pipeline) and estimator.steps
    model = estimator[-1] if is_pipeline else estimator  # type: ignore[index]
    if not isinstance(model, SequenceModel):
        raise ParameterError(
            "estimator must be an skhmm model, such as GaussianHMMEstimator(), or a Pipeline that "
            f"ends in one; got {estimator!r:.60}."
        )
    return model


def transformers_of(estimator: ModelOrPipeline | None) -> list[Data]:
    steps = estimator.steps[:-1] if isinstance(estimator, Pipeline) else []
    return [step for _, step in steps if step not in (None, "passthrough")]


def with_model(estimator: ModelOrPipeline, model: SequenceModel) -> ModelOrPipeline:
    """Put another model behind the very same transformers."""
    if not isinstance(estimator, Pipeline):
        return model
    return Pipeline([*estimator.steps[:-1], (estimator.steps[-1][0], model)])


def hide_outliers(
    data: Sequences, weights: Array, numbers: Array
) -> tuple[Sequences, list[Finding]]:
    """Mark lone, wild readings as missing, before a filter smears them over their neighbours."""
    reader = GaussianHMMEstimator()
    reader._fit_encoder([reader._summarise(data, weights)], continuing=False)
    batch = reader._encode_training(data, weights, numbers)
    return data.with_values(batch.values[0]), diagnostics.outliers(batch)


def starts_with_deltas(estimator: ModelOrPipeline) -> bool:
    return any(isinstance(step, Deltas) for step in transformers_of(estimator)[:1])


def prepare(
    estimator: ModelOrPipeline,
    X: Data,
    data: Sequences,
    y: Array | None = None,
    weights: Array | None = None,
) -> Sequences:
    """Pass X, which was read as ``data``, through the transformers. With ``y``, fit them too."""
    if not (transformers := transformers_of(estimator)):
        return data
    X = data if starts_with_deltas(estimator) else X
    for step in transformers:
        if isinstance(step, BatchOutputMixin):  # left alone, it would take 2-D input for one series
            packed = read_sequences(X, "sequences")
            X = X if packed.channel_names else packed
        if y is None:
            X = step.transform(X)
        elif weights is not None and has_fit_parameter(step, "sample_weight"):
            X = step.fit_transform(X, y, sample_weight=weights)
        else:
            X = step.fit_transform(X, y)
    model = model_of(estimator)
    prepared = read_sequences(X, "sequences", model._is_symbolic)
    if len(prepared) != len(data):
        raise ValueError(
            f"The transformers in estimator turned {len(data)} sequences into {len(prepared)}. "
            "Each must return one sequence for each that it gets."
        )
    if columns := model._columns():
        return prepared.select(find_columns(columns, prepared.channel_names, prepared.n_channels))
    return prepared


def undo_thinning(
    estimator: ModelOrPipeline, data: Sequences, prepared: Sequences, per_step: Array
) -> Array:
    """Share each row among the original steps that ``Deltas`` merged, and arrange them as X was.

    Where another transformer has changed the lengths, the rows remain those of its output.
    """
    deltas = [step for step in transformers_of(estimator) if isinstance(step, Deltas)]
    strides = [max(1, round(d.scale)) if d.stride == "auto" else int(d.stride) for d in deltas]
    stride = int(np.prod(strides))
    if not np.array_equal(-(-data.lengths // stride), prepared.lengths):
        return prepared.shape_like_input(per_step)
    positions = concatenated_ranges(np.zeros(len(data), int), data.lengths)
    rows = prepared.offsets[:-1].repeat(data.lengths) + positions // stride
    return data.shape_like_input(per_step[rows] / np.bincount(rows)[rows, np.newaxis])
