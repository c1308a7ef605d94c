"""How far apart two models of sequences are."""

import copy
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from ._checks import ParameterError, check_flag, check_integer, make_generator
from ._typing import Array, Seed
from .emissions import ZeroInflated
from .markov_chain.estimator import MarkovChain
from .models.base import check_model, share_alphabet
from .models.hmm import HMMEstimator
from .models.parts import families_of
from .sequences.features import check_channel_names, read_input

_LONG_RUN = 2000  # steps
_MOST_SYMBOLS = 200  # beyond this, a Markov chain's matrix costs more than the simulation


class Divergence(NamedTuple):
    """An estimated Kullback-Leibler rate, in nats a step."""

    divergence: float
    standard_error: float


def hmm_divergence(
    model_a: HMMEstimator | MarkovChain,
    model_b: HMMEstimator | MarkovChain,
    *,
    symmetric: bool = False,
    n_sequences: int = 100,
    n_steps: int | None = None,
    random_state: Seed = None,
) -> Divergence:
    """Estimate the Kullback-Leibler rate from one model to another, by simulation.

    It is the mean of ``log p_a(x) - log p_b(x)`` a step, over sequences drawn from ``model_a``.
    Classes whose models are close are the ones that a recogniser will confuse.

    Parameters
    ----------
    model_a, model_b : fitted HMMs or Markov chains
        Both of symbols, both of counts, or both of real numbers.
    symmetric : bool, default=False
        Whether to average the two directions.
    n_sequences : int, default=100
        How many sequences to draw; their spread gives the standard error.
    n_steps : int, default=None
        The length of each, unless it ends sooner. None is 2,000 or, for a model that leaves its
        first states for good, as a left-right one does, the length of one pass through it.
    random_state : int, RandomState or Generator, default=None
        The seed.

    Returns
    -------
    Divergence
        A named tuple of ``divergence``, in nats a step, and ``standard_error``. They are
        ``(inf, 0)`` if a drawn sequence is impossible under the other model.

    Examples
    --------
    >>> from skhmm import GaussianHMMEstimator, hmm_divergence
    >>> def normal(mean):
    ...     return GaussianHMMEstimator.from_parameters(
    ...         startprob=[1], transmat=[[1]], means=[mean], covariances=[1]
    ...     )
    >>> round(hmm_divergence(normal(0), normal(1), random_state=0).divergence, 1)
    0.5
    """
    check_flag("symmetric", symmetric)
    check_integer("n_sequences", n_sequences, low=2)
    for name, model in (("model_a", model_a), ("model_b", model_b)):
        if not isinstance(check_model(name, model), HMMEstimator | MarkovChain):
            raise ParameterError(f"{name} must be an HMM with transmat_, or a MarkovChain.")
        model._check_fitted()
        if model._covariates():
            raise ParameterError(f"{name} has covariates, so it can't generate sequences alone.")
    if _discreteness(model_a) != _discreteness(model_b):
        raise ParameterError("A discrete model can't be compared with a continuous one.")
    if (model_a._alphabet() is None) != (model_b._alphabet() is None):
        raise ParameterError("A model of symbols can't be compared with a model of counts.")
    if hasattr(model_a, "endprob_") != hasattr(model_b, "endprob_"):
        raise ParameterError("Only one of the models has model_end, so they can't be compared.")
    if isinstance(model_a, HMMEstimator) and isinstance(model_b, HMMEstimator):
        check_channel_names(model_a._names(), model_b._names())
    models = [copy.copy(model_a), copy.copy(model_b)]
    share_alphabet(models)
    rng = make_generator(random_state)
    directions = [models, models[::-1]] if symmetric else [models]
    rates, errors = np.transpose([_one_way(a, b, n_sequences, n_steps, rng) for a, b in directions])
    error = np.linalg.norm(errors) / len(errors) if np.isfinite(rates).all() else 0.0
    return Divergence(float(rates.mean()), float(error))


def _discreteness(model: HMMEstimator | MarkovChain) -> set[tuple[bool, bool]]:
    """Whether the model's families are discrete, and whether they have extra zeros."""
    if not isinstance(model, HMMEstimator):
        return {(True, False)}
    families = families_of(model._emission())
    return {(f._is_discrete, isinstance(f, ZeroInflated) and not f._is_discrete) for f in families}


def _natural_length(model: HMMEstimator | MarkovChain) -> int:
    """Return a length at which the states that a chain settles in don't drown out the others."""
    if isinstance(model, MarkovChain) and (model.order != 1 or len(model.symbols_) > _MOST_SYMBOLS):
        return _LONG_RUN
    transitions = model._transitions().geometric()
    start, moves = transitions.startprob, transitions.transmat
    # Smoothing leaves a trace of every move. One too rare to be seen in a long run is no way out.
    is_move = moves > 1 / _LONG_RUN
    _, components = connected_components(is_move, connection="strong")
    can_end = moves.sum(axis=1) < 1 - 1 / _LONG_RUN
    is_exit = can_end | (is_move & (components[:, np.newaxis] != components)).any(axis=1)
    is_transient = np.isin(components, components[is_exit])
    if is_transient.all():
        return _LONG_RUN  # the sequences end by themselves
    among = moves[np.ix_(is_transient, is_transient)]
    occupancy = np.linalg.solve(np.eye(len(among)) - among.T, start[is_transient])
    leaving = 1 - moves.diagonal()
    n_visits = occupancy @ leaving[is_transient]
    if n_visits < 0.5:
        return _LONG_RUN  # most sequences start where they stay
    # An absorbing state has no duration of its own, so it gets that of the states before it.
    rates = np.where(leaving > 1 / _LONG_RUN, leaving, n_visits / occupancy.sum())[~is_transient]
    last_part = np.sum(1 / rates) / len(set(components[~is_transient]))
    return min(round(occupancy.sum() + last_part), _LONG_RUN)


def _one_way(
    source: HMMEstimator | MarkovChain,
    other: HMMEstimator | MarkovChain,
    n_sequences: int,
    n_steps: int | None,
    rng: np.random.Generator,
) -> tuple[float, float]:
    n_steps = _natural_length(source) if n_steps is None else n_steps
    batch = source.sample(n_sequences, n_steps, rng)[0]
    if batch.ndim > 1:  # three axes are read as a batch by every model, and with no copy
        batch = batch.reshape(*batch.shape[:2], -1)
    lengths = np.array(list(map(len, batch)))
    # A sequence that was cut off has not ended, so its end must not be scored.
    is_cut = lengths == n_steps
    gaps = np.zeros(n_sequences)
    for chosen, has_ended in ((is_cut, False), (~is_cut, True)):
        if chosen.any():
            mine, theirs = (_score(model, batch[chosen], has_ended) for model in (source, other))
            gaps[chosen] = mine - theirs
    if not np.isfinite(gaps).all():
        return np.inf, 0.0
    rate = gaps.sum() / max(lengths.sum(), 1)
    residuals = gaps - rate * lengths
    return rate, residuals.std(ddof=1) * np.sqrt(n_sequences) / max(lengths.sum(), 1)


def _score(model: HMMEstimator | MarkovChain, batch: Array, has_ended: bool) -> Array:
    # A model's own samples need no check for a user's mistakes.
    read = partial(read_input, model, batch, model._rows, reset=False, columns=model._columns())
    data = model._encode(read(tuples_are_symbols=model._is_symbolic), warn=False)
    if has_ended:
        return model._log_likelihoods(data)
    return data.sum_by_sequence(model._step_log_likelihoods(data))
