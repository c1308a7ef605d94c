"""How an HMM estimator turns its constructor parameters into a fit, and keeps the result."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .._checks import (
    ParameterError,
    check_floats,
    check_integer,
    check_non_negative,
    check_option,
    check_probabilities,
    make_generator,
)
from .._typing import Array, Arrays
from ..emissions.arithmetic import log_of
from ..emissions.base import Emission
from ..sequences.numbers import NOTHING_MESSAGE
from ..training.corpus import Corpus
from ..training.em import Fit, Trainer
from ..training.model import Model
from ..training.repeats import CLEAR_GAIN, gain_from_order, look_past_repeats, without_modes
from ..training.search import scores_of, search, stands_alone
from ..training.second_stage import extend_best, extend_given
from ..training.starts import find_twins, make_starts, rests_on_given, stalled_states
from ..transitions.learner import TransitionLearner
from ..transitions.matrix import Transitions
from ..transitions.topology import Topology
from . import diagnostics
from .diagnostics import HMMLEARN_NAMES, Finding
from .encoding import is_edited
from .moves import transition_learner
from .parts import families_of, make_emission, read_parts

if TYPE_CHECKING:
    from .hmm import HMMEstimator

_PARAMETERS = (
    "startprob",
    "transmat",
    "transition_coef",
    "duration_proba",
    "emissions",
    "emissionprob",
    "means",
    "covariances",
    "weights",
    "rates",
)


def discarded(hmm: "HMMEstimator") -> list[Finding]:
    if not (names := [n for n in (*_PARAMETERS, *HMMLEARN_NAMES) if n + "_" in vars(hmm)]):
        return []
    if is_fitted := hmm.__sklearn_is_fitted__():
        try:
            if not is_edited(hmm, hmm._model()):
                return []
        except ValueError:  # the settings have changed, so a new fit is plainly wanted
            return []
    return [diagnostics.discarded_attributes(names, is_fitted)]


def _set_up(hmm: "HMMEstimator", continuing: bool) -> tuple[Trainer, Model | Emission]:
    """Return the trainer, and the model to continue or else the emission to start."""
    transitions, given = transition_learner(hmm), dict(hmm.emissions_init or {})
    model = hmm._model() if continuing else None
    if model is not None:
        transitions.check_continues(model.transitions)
    emission = hmm._emission() if model is None else model.emission
    names = emission._names()
    for name in given:
        check_option("Each name in emissions_init", name, names)
    for name in transitions.fixed:
        check_option("Each name in fixed", name, [*transitions.names, *names])
        if name not in given and name not in transitions.given and not hmm._is_warm():
            init = name + "_init" if hasattr(hmm, name + "_init") else "emissions_init"
            raise ParameterError(f"fixed holds {name!r}, so {init} must give its value.")
    masks = {name: mask for name, mask in transitions.fixed.items() if name in names}
    emission = emission._for_training(hmm.n_states, given, masks)
    trainer = Trainer(transitions, hmm.algorithm == "viterbi", hmm.max_iter, hmm.tol)
    return trainer, emission if model is None else Model(model.transitions, emission)


def as_in_training(hmm: "HMMEstimator") -> tuple[TransitionLearner, Model]:
    """Return the learner of the transitions, and the model with what is given and fixed in it."""
    trainer, model = _set_up(hmm, continuing=True)
    assert isinstance(model, Model)
    return trainer.transitions, model


def train(hmm: "HMMEstimator", corpus: Corpus, continuing: bool) -> list[Finding]:
    final, start = _set_up(hmm, continuing)
    transitions, rng = final.transitions.plain(), make_generator(hmm.random_state)
    if not corpus.n_steps:
        raise ValueError("There is nothing to learn from: every sequence is empty.")
    if not (continuing or any(corpus.collect(lambda batch: batch.count_observed(enough=1)))):
        raise ValueError(NOTHING_MESSAGE)
    n_starts, twins = None if isinstance(hmm.n_init, str) else hmm.n_init, np.zeros(0, bool)
    topology, is_given = transitions.topology, False
    if isinstance(start, Emission):
        is_given = rests_on_given(start, topology, corpus)
        # States that the topology gives different roles come apart by themselves.
        roles = {"roles": topology.roles()}
        twins = find_twins(dict(start._given) | roles if is_given else {}, hmm.n_states)
    is_rich = transitions is not final.transitions
    is_staged = is_rich and not (continuing or is_given)
    trainer = replace(final, transitions=transitions) if is_staged else final
    is_numbered = continuing or hmm.emissions_init or corpus.is_labelled
    is_numbered = is_numbered or final.transitions.tells_states_apart
    is_numbered = is_numbered or (isinstance(start, Emission) and _has_state_priors(start))
    are_interchangeable = not is_numbered and topology.moves.all()

    def fit_to(data: Corpus) -> list[Fit]:
        if isinstance(start, Model):
            return search(trainer, [start], data, hmm.n_jobs, hmm.verbose)
        starts = make_starts(transitions, start, twins, data, n_starts, rng)
        if is_rich and is_given:
            starts = extend_given(starts, final.transitions, data)
        splits = are_interchangeable and data.is_sole and _may_split(trainer, start)
        return search(trainer, starts, data, hmm.n_jobs, hmm.verbose, rng if splits else None)

    fits = fit_to(corpus)
    if is_given and not twins.any() and (twins := stalled_states(fits[0], topology, corpus)).any():
        second = fit_to(corpus)  # with further starts, which set the twins apart
        fits = second if second[0].history[-1] > fits[0].history[-1] + CLEAR_GAIN else fits
    fits = look_past_repeats(fits, trainer, corpus, fit_to)
    is_lone = corpus.is_sole and stands_alone(scores := scores_of(fits), corpus.n_steps)
    findings = [diagnostics.lone_optimum(scores)] if is_lone else []
    if is_staged:
        fits = extend_best(fits, final, corpus, hmm.n_jobs, hmm.verbose)
    fit, hmm.start_scores_ = fits[0], scores_of(fits)
    if are_interchangeable:
        fit.model, fit.statistics = fit.model.in_standard_order(fit.statistics)
    _keep(hmm, fit, final.transitions, len(fit.history), corpus.n_steps)
    hmm._n_assumed_steps_ = 0.0
    hmm._last_state_ = _last_state(transitions, corpus, fit, fit.statistics)
    findings += diagnostics.unused_states(fit) if is_given else []
    return _review(hmm, fit, topology, corpus, twins) + findings


def _has_state_priors(emission: Emission) -> bool:
    return any(np.ndim(prior) > 1 for prior in emission._pseudo_counts().values())


def _may_split(trainer: Trainer, emission: Emission) -> bool:
    """Without a floor under variances, a wider search would only find more ways to collapse."""
    is_bounded = all(family._has_floor or family._is_discrete for family in families_of(emission))
    return is_bounded and not (trainer.best_only or emission._emits_on_arcs)


def review_first_batch(hmm: "HMMEstimator", corpus: Corpus) -> list[Finding]:
    """Later batches refine the states of the first, and can't make up for ones that it lacked."""
    if hmm.n_states == 1 or hmm.emissions_init or not hmm.transmat_.all():
        return []
    gain = gain_from_order(Fit(hmm._model(), hmm.statistics_), corpus)
    return [diagnostics.NO_STATES_SEEN] if gain < CLEAR_GAIN else []


def _review(
    hmm: "HMMEstimator", fit: Fit, topology: Topology, corpus: Corpus, twins: Array
) -> list[Finding]:
    emission = fit.model.emission
    if twins.any():
        is_stalled = stalled_states(fit, topology, corpus) & (hmm.n_init == 1)
        values = {name: value.round(8) for name, value in emission._values().items()}
        twins = twins & (find_twins(values, len(twins)) | is_stalled)
    n_columns = sum(family.n_columns_ for family in families_of(emission))
    columns = hmm._observed_labels() or range(n_columns)
    n_values = max(corpus.n_rows, corpus.n_steps) * n_columns
    too_many = diagnostics.too_many_parameters(hmm.n_parameters_, n_values)
    return [
        *diagnostics.convergence(type(hmm).__name__, fit, hmm.max_iter),
        *diagnostics.omitted_modes(fit),
        *diagnostics.twin_states(np.flatnonzero(twins).tolist()),
        # The first explains the second.
        *(too_many or diagnostics.floored_variances(emission, fit.occupancy, columns)),
    ]


def train_one_step(hmm: "HMMEstimator", corpus: Corpus) -> None:
    """Take a later batch by one pass of stepwise EM."""
    trainer, model = _set_up(hmm, continuing=True)
    assert isinstance(model, Model)
    log_entry = None
    if hmm._last_state_ is not None and _may_continue(trainer.transitions, corpus):
        log_entry = log_of(
            check_probabilities(
                "_last_state_", hmm._last_state_, (model.transitions.n_chain_states,)
            )
        )
    n_seen = check_non_negative("n_steps_seen_", hmm.n_steps_seen_)
    weight = n_seen + check_non_negative("_n_assumed_steps_", hmm._n_assumed_steps_)
    if ignores_modes := hmm._ignores_modes_ is True:
        corpus = without_modes(corpus, model.emission)
    fit, batch = trainer.step(Fit(model, hmm.statistics_), weight, corpus, hmm.n_jobs, log_entry)
    fit.ignores_modes = ignores_modes
    _keep(
        hmm,
        fit,
        trainer.transitions,
        check_integer("n_iter_", hmm.n_iter_, low=0) + 1,
        n_seen + corpus.n_steps,
    )
    hmm._last_state_ = _last_state(trainer.transitions, corpus, fit, batch)


def _may_continue(transitions: TransitionLearner, corpus: Corpus) -> bool:
    return corpus.batch is not None and corpus.batch.is_series and transitions.topology.is_ergodic()


def _last_state(
    transitions: TransitionLearner, corpus: Corpus, fit: Fit, statistics: Arrays
) -> Array | None:
    return (
        fit.model.transitions.last_state(statistics) if _may_continue(transitions, corpus) else None
    )


def _keep(
    hmm: "HMMEstimator", fit: Fit, learner: TransitionLearner, n_iter: int, n_steps: float
) -> None:
    transitions, emission = fit.model
    hmm.n_parameters_ = learner.count_free(transitions) + emission._count_free(
        learner.topology.moves
    )
    vars(hmm).update({name + "_": value for name, value in transitions.values().items()})
    hmm._set_emission(emission._after_training())
    hmm.statistics_, hmm._checksum_ = fit.statistics, fit.model.checksum()
    hmm.history_, hmm.converged_ = np.array(fit.history), bool(fit.converged)
    hmm.n_iter_, hmm.n_steps_seen_, hmm._ignores_modes_ = n_iter, n_steps, fit.ignores_modes


def declare(
    hmm: "HMMEstimator", params: dict[str, object], known: list[str], transitions: Transitions
) -> None:
    """Make a new estimator ready, with these emission parameters as its fit and its start."""
    hmm._check_params()
    emission = make_emission(hmm.emissions, None)
    if set(params) != set(emission._names()):
        raise ParameterError(
            f"from_parameters needs the emission parameters {emission._names()}, and takes "
            f"constructor parameters beside them; got {list(params)}."
        )
    values = {name: check_floats(name, value) for name, value in params.items()}
    if "emissions" not in vars(hmm):  # a preset, whose family's settings are its own
        vars(hmm).update(emission._implied_settings(values, known))
    emission = make_emission(hmm.emissions, None)._declare(values)
    model = Model(transitions, emission._checked(transitions.n_states, suffix=""))
    model.emitter._scorer()  # it checks the emissions against the moves
    hmm.emissions_init = emission._values()
    columns = [column for part in read_parts(hmm.emissions) or () for column in part.columns]
    if not columns and hmm._rows == "steps":
        hmm.n_features_in_ = emission.n_columns_ + len(hmm._covariates())
    elif columns and len(columns) != sum(f.n_columns_ for f in families_of(emission)):
        raise ParameterError(f"The emission parameters must be for the columns {columns}.")
    hmm._set_emission(model.emission)
    trainer, start = _set_up(hmm, continuing=False)
    assert isinstance(start, Emission)
    _keep(hmm, Fit(Model(transitions, start), converged=True), trainer.transitions, 0, 0.0)
    hmm._n_assumed_steps_, hmm._last_state_, hmm.start_scores_ = 0.0, None, np.zeros(0)
