"""From an HMM estimator's settings and attributes to its transitions, and to their learner."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._checks import (
    ParameterError,
    check_flag,
    check_floats,
    check_integer,
    check_mask,
    check_option,
    check_prior,
)
from .._typing import Arrays
from ..emissions.arithmetic import log_of
from ..sequences.design import Design
from ..transitions.durations import (
    N_PARAMETERS,
    DurationLearner,
    DurationTransitions,
    check_no_stays,
    without_stays,
)
from ..transitions.learner import TransitionLearner
from ..transitions.logistic import LogisticLearner, LogisticTransitions
from ..transitions.matrix import Transitions
from ..transitions.stationary import StationaryLearner, tied
from ..transitions.stays import LONGEST_STAY
from ..transitions.topology import make_topology
from .covariates import transition_columns

if TYPE_CHECKING:
    from .hmm import HMMEstimator


def check_settings(hmm: "HMMEstimator") -> None:
    check_flag("stationary_start", hmm.stationary_start)
    check_prior("transition_prior", hmm.transition_prior, (hmm.n_states, hmm.n_states))
    if hmm.durations is not None:
        check_option("durations, unless it is None,", hmm.durations, N_PARAMETERS)
    if not (isinstance(hmm.max_duration, str) and hmm.max_duration == "auto"):
        check_integer("max_duration, unless it is 'auto',", hmm.max_duration, high=LONGEST_STAY)
    if not isinstance(hmm.fixed, Collection):
        raise ParameterError(
            f"fixed must be a tuple of parameter names, or a dict of masks; got {hmm.fixed!r}."
        )
    is_set = {
        "durations": hmm.durations is not None,
        "transition_covariates": bool(transition_columns(hmm)),
        "stationary_start": hmm.stationary_start,
        "model_end": hmm.model_end and hmm.durations is None,
    }
    if len(names := [name for name, value in is_set.items() if value]) > 1:
        raise ParameterError(f"{names[0]} can't be combined with {names[1]}. Drop one of them.")
    for init, needed in (
        ("duration_proba", "durations"),
        ("transition_coef", "transition_covariates"),
    ):
        if getattr(hmm, init + "_init") is not None and not is_set[needed]:
            raise ParameterError(f"{init}_init has no effect without {needed}. Set that too.")


def _fixed_masks(fixed: Any) -> Arrays:
    """A name alone holds a whole parameter, as a mask of no dimensions does."""
    if not isinstance(fixed, Mapping):
        return dict.fromkeys([fixed] if isinstance(fixed, str) else fixed, np.ones((), bool))
    masks = {name: check_mask(f"fixed[{name!r}]", mask) for name, mask in fixed.items()}
    return {name: mask for name, mask in masks.items() if mask.any()}


def transition_learner(hmm: "HMMEstimator") -> TransitionLearner:
    topology = make_topology(hmm.topology, hmm.n_states, hmm.model_end)
    prior, fixed = np.asarray(hmm.transition_prior, float), _fixed_masks(hmm.fixed)
    inits = hmm.startprob_init, hmm.transmat_init
    if hmm.durations is not None:
        if hmm.transmat_init is not None:
            moves = check_floats("transmat_init", hmm.transmat_init, topology.moves.shape)
            check_no_stays("transmat_init", moves)
        longest = None if isinstance(hmm.max_duration, str) else hmm.max_duration
        return DurationLearner(
            without_stays(topology) if hmm.transmat_init is None else topology,
            prior,
            fixed=fixed,
            n_parameters=N_PARAMETERS[hmm.durations],
            max_duration=longest,
        ).with_given(*inits).with_given_table(hmm.duration_proba_init)  # fmt: skip
    if design := hmm._transition_design():
        learner = LogisticLearner(
            topology, prior, fixed=fixed, centre=design.centre, scale=design.scale
        )
        return learner.with_given(*inits).with_given_coef(hmm.transition_coef_init)
    if not hmm.stationary_start:
        return TransitionLearner(topology, prior, fixed=fixed).with_given(*inits)
    if hmm.startprob_init is not None:
        raise ParameterError("With stationary_start, the moves set the start. Omit startprob_init.")
    stationary = StationaryLearner(topology, prior, fixed=fixed).with_given(*inits)
    if not stationary.topology.is_ergodic():
        raise ParameterError(
            "stationary_start needs a chain in which every state can be reached from every other. "
            "Change the topology, or the zeros of transmat_init."
        )
    return stationary


def fitted_transitions(hmm: "HMMEstimator") -> Transitions:
    """Check the fitted attributes, which users may have edited."""
    state = vars(hmm)
    if "transition_coef_" in state and (design := hmm._transition_design()):
        logits = state.get("transition_intercept_"), state["transition_coef_"]
        return LogisticTransitions.checked_logits(
            hmm.startprob_, *logits, design.centre, design.scale
        )
    moves = Transitions.checked(hmm.startprob_, hmm.transmat_, state.get("endprob_"))
    if "duration_proba_" not in state:
        return moves
    named = state.get("duration_means_"), state.get("duration_shapes_")
    return DurationTransitions.checked_stays(moves, hmm.duration_proba_, *named)


def declare_transitions(hmm: "HMMEstimator", given: dict[str, Any]) -> Transitions:
    """Check the transitions that ``from_parameters`` got, and make them the start of a fit."""
    start, moves, end = given["startprob"], given["transmat"], given["endprob"]
    coef, intercept, table = (
        given[n] for n in ("transition_coef", "transition_intercept", "duration_proba")
    )
    columns = transition_columns(hmm)
    if bool(columns) != (coef is not None) or (intercept is not None and coef is None):
        raise ParameterError("transition_covariates and transition_coef must be given together.")
    if (moves is None) == (intercept is None):
        raise ParameterError("from_parameters needs transmat, or else transition_intercept.")
    if start is None and not hmm.stationary_start:
        raise ParameterError("from_parameters needs startprob, unless stationary_start=True.")
    if hmm.durations is not None and table is None:
        raise ParameterError("With durations, from_parameters needs duration_proba.")
    if intercept is None:
        n_states = len(np.atleast_1d(check_floats("transmat", moves)))
        even = np.full(n_states, 1 / max(n_states, 1))
        transitions = Transitions.checked(even if start is None else start, moves, end, suffix="")
    if columns:
        design = Design.of_numbers(columns)
        hmm._transition_design_ = design._asdict()
        if intercept is None:  # the matrix where every covariate is 0
            intercept = log_of(transitions.transmat)
        transitions = LogisticTransitions.checked_logits(
            start, intercept, coef, design.centre, design.scale, ""
        )
        transitions = transitions.against_references()
        hmm.transition_coef_init = transitions.transition_coef.copy()
    elif table is not None:
        transitions = DurationTransitions.checked_stays(transitions, table, None, None, suffix="")
        hmm.durations = hmm.durations or "free"
        hmm.duration_proba_init = transitions.duration_proba.copy()
    if hmm.stationary_start and type(transitions) is Transitions and end is None:
        transitions = tied(transitions.transmat)
    else:
        hmm.startprob_init = transitions.startprob.copy()
    hmm.transmat_init = transitions.transmat.copy()
    return transitions
