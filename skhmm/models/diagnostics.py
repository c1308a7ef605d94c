"""What a user should be told about a fit."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._checks import warn_user
from .._typing import Array
from ..emissions.base import Emission
from ..sequences.batch import Batch
from ..training.em import Fit

_MOST_LISTED = 5
HMMLEARN_NAMES = {"covars": "covariances", "lambdas": "rates"}


class Finding(NamedTuple):
    kind: str
    message: str


NO_STATES_SEEN = Finding(
    "first batch",
    "The first batch of partial_fit shows no clear pattern of states, and later batches only "
    "refine what it found. Begin with a batch that shows every state, or with from_parameters.",
)


def warn_of(findings: Iterable[Finding]) -> None:
    """Warn of the first finding of each kind."""
    first: dict[str, str] = {}
    for kind, message in findings:
        first.setdefault(kind, message)
    for kind, message in first.items():
        warn_user(message, ConvergenceWarning if kind == "convergence" else UserWarning)


def kinds_for_labelled(is_symbolic: bool) -> set[str]:
    """What matters in a classifier or a tagger.

    There, large tables of symbols are the rule, and a floor under some states only regularises.
    """
    return {"convergence", "outliers", "twins", "floor throughout"} | (
        set() if is_symbolic else {"size"}
    )


def _listed(items: Sequence[str]) -> str:
    rest = f"; and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return "; ".join(items[:_MOST_LISTED]) + rest


def outliers(batch: Batch) -> list[Finding]:
    places = []
    for step, channel, value in sorted(batch.outliers):
        sequence = int(np.searchsorted(batch.offsets, step, side="right")) - 1
        within = "" if batch.is_series else f" of sequence {batch.number(sequence)}"
        places.append(f"{value:g} in {channel}, row {step - batch.offsets[sequence]}{within}")
    message = (
        f"Training left out lone readings that lie far from all the others: {_listed(places)}. "
        "Each would take a state of its own. Mark them as missing with NaN or, if they are real, "
        "set keep_outliers=True on the HMM."
    )
    return [Finding("outliers", message)] if places else []


def discarded_attributes(names: Iterable[str], is_fitted: bool) -> Finding:
    names = [HMMLEARN_NAMES.get(name, name) + "_" for name in names]
    inits = ", ".join(name + "init=" for name in names)
    fix = "set warm_start=True" if is_fitted else "build the model with from_parameters"
    return Finding(
        "discarded",
        f"fit starts afresh, so it discards the values that were set in {', '.join(names)}. To "
        f"start from them, pass {inits}, or {fix}.",
    )


def convergence(name: str, fit: Fit, max_iter: int) -> list[Finding]:
    message = f"{name} did not converge in max_iter={max_iter} passes. Raise max_iter or tol."
    if fit.is_stuck:
        message = (
            f"{name} did not converge: the emission family's update lowers the likelihood, even "
            "in short steps. Check the family with skhmm.testing.check_emission."
        )
    return [] if fit.converged else [Finding("convergence", message)]


def lone_optimum(scores: Array) -> Finding:
    return Finding(
        "convergence",
        f"Only one of the starts reached the best optimum found, and the next best ended "
        f"{scores[0] - scores[1]:,.1f} lower in log-likelihood, so a better one may exist. Raise "
        "n_init, or use fewer states. start_scores_ shows where each start ended.",
    )


def too_many_parameters(n_parameters: int, n_values: float) -> list[Finding]:
    message = (
        f"The model has {n_parameters:,} free parameters, but X has only {n_values:,.0f} values, "
        "so the fit says little. Use fewer states, a simpler family or more data."
    )
    return [Finding("size", message)] if n_parameters > n_values else []


def floored_variances(
    emission: Emission, occupancy: Array, columns: Sequence[object]
) -> list[Finding]:
    is_floored = emission._on_floor(occupancy)
    cells = np.argwhere(is_floored).tolist()
    message = (
        "Some variances rest on their floor: "
        f"{_listed([f'state {k} in column {columns[column]!r}' for k, column in cells])}. Such a "
        "state holds one repeated value, or very few steps, and its likelihood depends on the "
        "floor. Unless it is truly constant, use fewer states, ZeroInflated or a lower reg_covar."
    )
    kind = "floor throughout" if is_floored.all(axis=0).any() else "floor"
    return [Finding(kind, message)] if cells else []


def omitted_modes(fit: Fit) -> list[Finding]:
    message = (
        "Training left out the commonest value of a column, as it lies far from every regime and "
        "comes at random, like a mark for 'no data'. Mark it as missing with NaN or, if it is "
        "real, add a state for it or use ZeroInflated."
    )
    return [Finding("outliers", message)] if fit.omits_modes else []


def twin_states(twins: Sequence[int]) -> list[Finding]:
    message = (
        f"States {list(twins)} started with equal emissions, or nearly so, and training could not "
        "tell them apart. Give them different starting values, or leave n_init at 'auto'."
    )
    return [Finding("twins", message)] if twins else []


def unused_states(fit: Fit) -> list[Finding]:
    unused = np.flatnonzero(fit.occupancy < 1e-6 * fit.occupancy.max()).tolist()
    message = (
        f"States {unused} explain no step of X, so training could not move them from their "
        "starting values. Start them nearer to the data, or give no starting values."
    )
    return [Finding("unused", message)] if unused else []
