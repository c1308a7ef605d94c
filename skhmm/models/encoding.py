"""Fitting an HMM's encoder: the alphabets and scales that must be known before training."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._checks import (
    check_non_negative,
)
from .._typing import Array
from ..emissions.base import Emission, Summary
from ..sequences.design import Column, ColumnSummary, Design, summarise_columns
from ..sequences.features import check_channel_count
from ..sequences.frames import as_names
from ..sequences.numbers import NOTHING_MESSAGE
from ..training.model import Model
from .covariates import Table, first_rows, transition_columns
from .parts import families_of, make_emission, with_terms

if TYPE_CHECKING:
    from .hmm import HMMEstimator

_STEPS_OF_A_GIVEN_STATE = 500.0


class DataSummary(NamedTuple):
    """What one batch, or one partition of a bag, says of the encoder."""

    emission: Emission
    summary: Summary
    """None if there are no steps."""
    n_channels: int
    names: tuple[str, ...] | None
    transition_columns: tuple[Column, ...]
    transition_summary: list[ColumnSummary]


def summarise(hmm: "HMMEstimator", table: Table, weights: Array) -> DataSummary:
    data = table.data
    if not hmm.__sklearn_is_fitted__() or hmm._columns():
        emission = make_emission(
            hmm.emissions, table.observations() if hmm._rows == "steps" else None
        )
    else:  # the first batch has settled what each column is
        if hmm._rows == "steps":
            check_channel_count(data, hmm.n_features_in_, type(hmm).__name__)
        is_same = hmm.emissions is None or isinstance(hmm.emissions_, dict)
        emission = hmm._emission() if is_same else with_terms(hmm.emissions)
    summary = emission._summarise(table.inputs(emission), weights) if len(data.values) else None
    labels: tuple[Column, ...] = ()
    moves = []
    if (columns := transition_columns(hmm)) and len(data.values):
        covariates = table.covariates(columns)
        labels = covariates.channel_names or ()
        moves = summarise_columns(covariates, weights, unused=first_rows(covariates))
    return DataSummary(
        emission, summary, data.n_channels, as_names(data.channel_names or ()), labels, moves
    )


def fit_encoder(hmm: "HMMEstimator", summaries: list[DataSummary], continuing: bool) -> None:
    filled = [part for part in summaries if part.summary is not None]
    given = dict(hmm.emissions_init or {})
    if not filled:
        if continuing:
            return
        raise ValueError(NOTHING_MESSAGE)
    first, found = filled[0], [part.summary for part in filled]
    if len(counts := {part.n_channels for part in filled}) > 1:
        raise ValueError(f"The sequences differ in their number of channels: {sorted(counts)}.")
    if len({_structure(part.emission) for part in filled}) > 1:
        raise ValueError("The partitions differ in their columns' types. Name the emissions.")
    if not continuing:
        if hmm._rows == "steps" and not hmm._columns():
            hmm.n_features_in_ = first.n_channels
            if names := next((part.names for part in filled if part.names), None):
                hmm.feature_names_in_ = np.array(names, dtype=object)
        hmm._set_emission(first.emission._fit_encoder(found, None, given))
        if columns := first.transition_columns:
            design = Design.fit(columns, [part.transition_summary for part in filled])
            hmm._transition_design_ = design._asdict()
        return
    known = hmm._transition_design()
    if len(first.transition_columns) != (len(known.columns) if known else 0):
        raise ValueError(
            "transition_covariates has changed since the last fit. Call fit with warm_start=False."
        )
    # A classifier's model may have had no data so far.
    model = _with_true_statistics(hmm) if hmm.__sklearn_is_fitted__() else None
    old = model.emission if model else hmm._emission()
    if _structure(old) != _structure(first.emission):
        raise ValueError(
            "emissions has changed since the last fit. Call fit with warm_start=False."
        )
    new = first.emission._fit_encoder(found, old, given)
    hmm._set_emission(new)
    if model:
        hmm.statistics_ = hmm.statistics_ | new._restate(hmm.statistics_, old)
        hmm._checksum_ = Model(model.transitions, new).checksum()


def _structure(emission: Emission) -> tuple:
    return tuple(emission._names()), tuple(map(type, families_of(emission)))


def is_edited(hmm: "HMMEstimator", model: Model) -> bool:
    """Tell whether the parameters have changed since they were learned or given."""
    return not isinstance(hmm._checksum_, int) or hmm._checksum_ != model.checksum()


def _with_true_statistics(hmm: "HMMEstimator") -> Model:
    """Return the model. If it was given or edited, replace its statistics by ones that suit it."""
    model = hmm._model()
    if not hmm.statistics_ or is_edited(hmm, model):
        n_states = model.transitions.n_states
        n_seen = check_non_negative("n_steps_seen_", hmm.n_steps_seen_)
        n_assumed = check_non_negative("_n_assumed_steps_", hmm._n_assumed_steps_)
        hmm._n_assumed_steps_ = n_assumed if n_seen else _STEPS_OF_A_GIVEN_STATE * n_states
        hmm.statistics_ = model.own_statistics((n_seen + hmm._n_assumed_steps_) / n_states)
        hmm._last_state_ = None
    return model
