"""An HMM estimator's standard errors, summary and residuals."""

from collections.abc import Callable
from itertools import islice
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from .._checks import ParameterError, check_non_negative, warn_user
from .._typing import Array, Arrays, Data, Seed
from ..emissions.product import Product, part_name
from ..sequences.batch import Batch
from ..sequences.frames import index_of, is_frame
from ..sequences.packed import Sequences
from ..training.cluster import Partitions, is_bag
from ..training.corpus import Corpus
from ..transitions.matrix import Transitions
from ..uncertainty import errors, rows
from ..uncertainty.residuals import pseudo_residuals
from ..uncertainty.summary import ModelSummary
from ..uncertainty.surface import Surface, check_count
from . import learning
from .base import drop_weightless
from .conditioning import allowance
from .parts import families_of

if TYPE_CHECKING:
    from .hmm import HMMEstimator

_NOTES = {
    "boundary": "boundary: at the edge of its range, where a standard error has no meaning. The "
    "other errors take it as known.",
    "fixed": "fixed: set by the model, and not estimated.",
}


def standard_errors(hmm: "HMMEstimator", X: Data, sample_weight: Data) -> Arrays:
    found = _measure(hmm, _read(hmm, X, sample_weight), lambda moves: moves.values())
    return {name + "_": value for name, value in found.errors.items()}


def _read(hmm: "HMMEstimator", X: Data, sample_weight: Data) -> Corpus:
    """Read X as ``fit`` does, so without its outliers."""
    hmm._check_fitted()
    check_count(hmm._count_parameters())

    def encode(part: Data) -> Batch:
        return hmm._encode_training(*drop_weightless(hmm._read(part), sample_weight))

    if is_bag(X) and sample_weight is not None:
        raise ValueError("A Dask bag can't be paired with sample_weight. Omit it.")
    corpus = Corpus(Partitions.of_bag(X).then(encode).keep() if is_bag(X) else encode(X))
    if not corpus.n_steps or not any(corpus.collect(lambda batch: batch.count_observed(enough=1))):
        raise ValueError("X has no observed step, so it gives no standard errors.")
    return corpus


def _measure(
    hmm: "HMMEstimator", corpus: Corpus, report: Callable[[Transitions], Arrays]
) -> errors.Errors:
    hmm._check_params()
    learner, model = learning.as_in_training(hmm)
    surface = Surface(model, learner, corpus, hmm.n_jobs)
    is_trained = check_non_negative("n_steps_seen_", hmm.n_steps_seen_) > 0
    found = errors.standard_errors(surface, is_trained, report)
    for message in found.warnings:
        warn_user(message)
    return found


def summary(hmm: "HMMEstimator", X: Data, sample_weight: Data, level: float) -> ModelSummary:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ParameterError(f"level must be between 0 and 1, such as 0.95; got {level!r}.")
    corpus = _read(hmm, X, sample_weight)
    found, design = _measure(hmm, corpus, _with_implied), hmm._transition_design()
    layouts = rows.transition_layouts(design.names if design else [])
    layouts = _emission_layouts(hmm) | {n: v for n, v in layouts.items() if n in found.estimates}
    table = rows.make_rows(found, layouts, float(level))
    statuses = {row["status"] for row in table}
    notes = [note for status, note in _NOTES.items() if status in statuses]
    if design:
        notes.append("transmat, mean_stay and long_run_share hold at the covariates' centre.")
    if n_outliers := sum(corpus.collect(lambda batch: len(batch.outliers))):
        notes.append(f"Outliers left out, as in the fit: {n_outliers:,}.")

    n_steps, tallies = map(sum, zip(*corpus.collect(lambda b: _count(hmm, b)), strict=True))
    deviance, n_parameters = -2 * (found.log_likelihood + allowance(tallies)), hmm.n_parameters_
    if allowance(tallies):
        notes.append(
            "AIC and BIC scale the log-likelihood up to the steps that are conditioned on."
        )
    return ModelSummary(
        model=type(hmm).__name__,
        n_states=int(hmm.n_states),
        n_sequences=round(corpus.n_sequences),
        n_steps=round(n_steps),
        n_parameters=int(n_parameters),
        log_likelihood=found.log_likelihood,
        aic=float(deviance + 2 * n_parameters),
        bic=float(deviance + n_parameters * np.log(max(n_steps, 1))),
        level=float(level),
        rows=table,
        notes=notes + found.warnings,
    )


def _with_implied(transitions: Transitions) -> Arrays:
    values = transitions.values()
    if "duration_means" in values:  # the mean stays say the same, and the table follows from them
        del values["duration_means"], values["duration_proba"]
    return values | {
        "mean_stay": transitions.mean_stays(),
        "long_run_share": transitions.long_run(),
    }


def _count(hmm: "HMMEstimator", batch: Batch) -> tuple[float, Array]:
    """The weighted number of observed steps, and the weighted tallies for ``allowance``."""
    tallies = (hmm._tally_unscored(batch) * batch.weights).sum(axis=2)
    order = np.argsort(batch.weights)
    weights, firsts = np.unique(batch.weights[order], return_index=True)
    groups = map(batch.take, np.split(order, firsts[1:])) if len(weights) > 1 else [batch]
    return float(weights @ [group.count_observed() for group in groups]), tallies


def _emission_layouts(hmm: "HMMEstimator") -> dict[str, rows.Layout]:
    emission, columns = hmm._model().emission, hmm._output_columns()
    names: list[Any] | None = columns.names or hmm._names()
    prefixes = [part_name(k) + "__" for k in emission.parts] if type(emission) is Product else [""]
    layouts, first = {}, 0
    for prefix, family in zip(prefixes, families_of(emission), strict=True):
        mine = range(first, first := first + family.n_columns_)
        own = [names[i] if names else f"x{(columns.positions or range(first))[i]}" for i in mine]
        labels = {
            "column": own if len(own) > 1 else [""],
            "symbol": getattr(family, "symbols_", ()),
            "term": getattr(family, "terms_", ()),
        }
        for name, (constraint, _) in family._free(np.ones((hmm.n_states,) * 2, bool)).items():
            layouts[prefix + name] = rows.Layout(constraint, family._axes(name), labels)
    return layouts


def residuals(hmm: "HMMEstimator", X: Data, random_state: Seed) -> Any:
    (data, batch), rng = hmm._read_encoded(X), hmm._generator(random_state)
    model, columns = hmm._model(), hmm._output_columns()
    width = sum(family.n_columns_ for family in families_of(model.emission))
    values = pseudo_residuals(model, batch, width, hmm.n_jobs, rng)
    if columns.names:
        frames = columns.frames(dict(enumerate(values.T)), data.offsets)
        return _with_index(frames[0], index_of(X)) if data.form == "series" else frames
    if columns.positions:
        everything = np.full((len(values), columns.width), np.nan)
        everything[:, columns.positions[:width]] = values
        values = everything
    return data.shape_like_input(values if _has_column_axis(hmm, X, data) else values[:, 0])


def _with_index(frame: Any, index: Any) -> Any:
    return frame if index is None or index_of(frame) is None else frame.set_index(index)


def _has_column_axis(hmm: "HMMEstimator", X: Data, data: Sequences) -> bool:
    """Tell whether each step of X is a row, and not a bare number or symbol."""
    if data.n_channels > 1 or data.form == "series" or is_frame(X):
        return data.n_channels > 1 or (data.form == "series" and np.ndim(X) > 1)
    longest = next(islice(iter(X), int(data.lengths.argmax()), None))
    is_nested = isinstance(longest, list | tuple) and not hmm._is_symbolic
    return (np.ndim(longest) if is_nested else len(getattr(longest, "shape", ()))) > 1
