"""HMMs that emit one symbol a step, from a state or from a move."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from .._base import public
from .._checks import ParameterError, check_floats, check_non_negative
from .._typing import Array, Seed
from ..emissions.arc import ArcCategorical
from ..emissions.categorical import Categorical
from ..sequences.alphabet import FIRST_SYMBOL
from .docstrings import fill_sections
from .hmm import BaseHMM
from .symbolic import SymbolModel


class _SymbolHMM(SymbolModel, BaseHMM):
    _emission_names = ("emissionprob",)
    _family_class: ClassVar[type[Categorical]]
    emission_prior: float
    emissionprob_init: Any
    emissionprob_: Array

    def __init__(
        self,
        n_states: int = 3,
        *,
        symbols: Any = None,
        handle_unknown: str = "auto",
        emission_prior: float = 0.2,
        emissionprob_init: Any = None,
        topology: Any = "ergodic",
        model_end: bool = False,
        algorithm: str = "baum-welch",
        transition_prior: float = 0.01,
        startprob_init: Any = None,
        transmat_init: Any = None,
        fixed: Any = (),
        n_init: int | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-6,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    @classmethod
    def from_parameters(
        cls, *, startprob: Any, transmat: Any, emissionprob: Any, endprob: Any = None, **params: Any
    ) -> Self:
        """Build a model from known probabilities.

        Parameters
        ----------
        startprob : array-like of shape (n_states,)
            The probability of starting in each state.
        transmat : array-like of shape (n_states, n_states)
            The probability of each move.
        emissionprob : array-like, shaped as ``emissionprob_``
            The probability of each symbol.
        endprob : array-like of shape (n_states,), default=None
            The probability of stopping in each state, if the model has an end.
        **params : dict
            Other constructor parameters. ``symbols`` defaults to 0, 1, 2 and so on.

        Returns
        -------
        self
            A model that needs no ``fit``. If it is fitted, it starts from these parameters.
        """
        given = {"startprob": startprob, "transmat": transmat, "emissionprob": emissionprob}
        model = cls._unfitted_from(given | {"endprob": endprob}, params)
        model._declare(model._n_given_symbols())
        return model._become(endprob)

    def _check_params(self) -> None:
        super()._check_params()
        self._check_alphabet_params()
        check_non_negative("emission_prior", self.emission_prior)

    def _n_given_symbols(self) -> int:
        table = check_floats("emissionprob_init", self.emissionprob_init)
        if table.ndim < 2 or not table.size:
            raise ParameterError(
                "emissionprob, or emissionprob_init, must have a row of probabilities for each "
                f"state; got the shape {table.shape}."
            )
        return table.shape[-1]

    def _choose_symbols(self, found: set) -> Array:
        if self.symbols is None and self.emissionprob_init is not None:
            n_symbols = self._n_given_symbols()
            if len(found) < n_symbols and found <= set(range(n_symbols)):
                return np.arange(n_symbols)
            if len(found) != n_symbols:
                raise ParameterError(
                    f"emissionprob_init has {n_symbols} symbols, but X has {len(found)}. Say "
                    "which symbol each column is with symbols=."
                )
        return super()._choose_symbols(found)

    def _may_grow(self) -> bool:
        return super()._may_grow() and self.emissionprob_init is None

    def _renumber_symbols(self, places: Array, probability: float) -> None:
        old = np.asarray(self.emissionprob_)
        table = np.full((*old.shape[:-1], len(self.symbols_)), probability)
        table[..., places] = old
        self.emissionprob_ = table / (1 + probability * (len(self.symbols_) - len(places)))
        if self.emissionprob_init is not None:
            start = np.zeros(table.shape)
            start[..., places] = self.emissionprob_init
            self.emissionprob_init = start
        if self.statistics_:
            old = self.statistics_["emitted"]
            emitted = np.zeros((FIRST_SYMBOL + len(self.symbols_), old.shape[1]))
            emitted[FIRST_SYMBOL + places] = old[FIRST_SYMBOL:]
            self.statistics_ = self.statistics_ | {"emitted": emitted}

    def _family(self, n_states: int) -> Categorical:
        unknown = min(check_non_negative("unknown_prob_", self.unknown_prob_), 1.0)
        return self._family_class(n_states, len(self._alphabet()), unknown, self.emission_prior)

    def _learning_family(self) -> Categorical:
        family = self._family(self.n_states)
        given = self._given_emissions(family)
        return replace(family, allowed=given["emissionprob"] > 0) if given else family


@public
@fill_sections
class MultinomialHMMEstimator(_SymbolHMM):
    """A hidden Markov model in which each state emits one symbol a step.

    Symbols are any hashable values: characters, words, integers. hmmlearn calls this model
    ``CategoricalHMM``. Learned ergodic states are sorted by the mean position in ``symbols_``
    of what they emit.

    Parameters
    ----------
    <n_states>
    <alphabet>
    <symbol_parameters>
    <common_parameters>

    Attributes
    ----------
    emissionprob_ : ndarray of shape (n_states, n_symbols)
        The probability of each symbol in each state.
    <alphabet_attributes>
    <common_attributes>

    Examples
    --------
    >>> from skhmm import MultinomialHMMEstimator
    >>> X = ["aaaaaabbbbbb", "bbbbbbaaaa", "aaaaaaaabbbbb"]
    >>> model = MultinomialHMMEstimator(n_states=2, random_state=0).fit(X)
    >>> model.predict(["aaabbb"])[0]
    array([0, 0, 0, 1, 1, 1])
    """

    _family_class = Categorical


@public
@fill_sections
class ArcEmissionHMMEstimator(_SymbolHMM):
    """A hidden Markov model in which each move emits a symbol: a Mealy machine.

    T symbols take T moves. ``startprob_`` is about the state before the first of them, and a
    path lists the state that each move reaches. A decoded path's probability sums over the
    state before it.

    Parameters
    ----------
    <n_states>
    <alphabet>
    <symbol_parameters>
    <common_parameters>

    Attributes
    ----------
    emissionprob_ : ndarray of shape (n_states, n_states, n_symbols)
        The probability of each symbol on the move from one state to another. A move that can't
        happen may have all zeros.
    <alphabet_attributes>
    <common_attributes>

    Examples
    --------
    A machine that says whether it stayed or changed:

    >>> from skhmm import ArcEmissionHMMEstimator
    >>> model = ArcEmissionHMMEstimator.from_parameters(
    ...     startprob=[1, 0],
    ...     transmat=[[0.5, 0.5], [0.5, 0.5]],
    ...     emissionprob=[[[1, 0], [0, 1]], [[0, 1], [1, 0]]],
    ...     symbols=["stay", "change"],
    ... )
    >>> model.predict([["stay", "change", "stay", "change"]])[0]
    array([0, 1, 1, 0])
    """

    _family_class = ArcCategorical
