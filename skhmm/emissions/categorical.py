"""One symbol a step, drawn from a table for each state."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base import saveable
from .._checks import ParameterError, check_floats
from .._jit import lean_kernel
from .._simd import LANES
from .._typing import Array, Arrays, Covariates
from ..inference.runner import Adder, Scorer
from ..inference.transpose import SLICE_WIDTH, add_to_slices, read_slices
from ..sequences.alphabet import FIRST_SYMBOL, MISSING, UNKNOWN, find_places, sorted_symbols
from ..sequences.batch import Outlier
from ..sequences.mapped import Steps
from ..sequences.packed import Sequences
from . import tails
from .arithmetic import draw_from_rows, log_of, normalise_rows, over_probabilities
from .base import Emission
from .constraints import check_emission_prior
from .guesses import STICKINESS, Guess, Sample
from .symbols import Alphabet, SymbolSummary, join_summaries, pooled_unknown_prob

_N_COORDINATES = 16


@lean_kernel
def _look_up(table: Array, codes: Array, out: Array) -> None:
    width = table.shape[1]
    in_slices = width // SLICE_WIDTH * SLICE_WIDTH
    for row in range(len(codes)):
        for k in range(0, in_slices, SLICE_WIDTH):
            read_slices(table, codes, row, width, k, out, row * width + k)
        for k in range(in_slices, width):
            for lane in range(LANES):
                out[row, np.uint64(k), lane] = table[np.uint32(codes[row, 0, lane]), np.uint64(k)]


@lean_kernel
def _add_counts(codes: Array, posteriors: Array, columns: Array, counts: Array) -> None:
    width = len(columns)
    in_slices = width // SLICE_WIDTH * SLICE_WIDTH if width == counts.shape[1] else 0
    for row in range(len(codes)):
        for k in range(0, in_slices, SLICE_WIDTH):
            add_to_slices(counts, codes, row, width, k, posteriors, row * width + k)
        for k in range(in_slices, width):
            column = columns[np.uint64(k)]
            for lane in range(LANES):
                counts[np.uint32(codes[row, 0, lane]), column] += posteriors[
                    row, np.uint64(k), lane
                ]


def table_scorer(table: Array) -> Scorer:
    """Score each code by its row of ``table``, ``(codes, scores)``, whose values are at most 1."""
    logs: list[Array] = []

    def log_likelihood(codes: Sequence[Array], out: Array) -> None:
        if not logs:
            logs.append(log_of(table))
        _look_up(logs[0], codes[0], out)

    return Scorer(table.shape[1], log_likelihood, lambda codes, out: _look_up(table, codes[0], out))


@saveable
class Categorical(Alphabet, Emission):
    """One symbol a step: a letter, a word, a category, or any other hashable value.

    Given several columns, ``HMMEstimator`` fits one for each.

    Parameters
    ----------
    symbols : str or list of hashables, default=None
        The alphabet, in order. None takes the symbols that ``fit`` sees, sorted.
    handle_unknown : {"auto", "smooth", "error"}, default="auto"
        What a symbol outside the alphabet does. "smooth" gives it ``unknown_prob_`` in every
        state. "auto" is "error" if ``symbols`` is given, and "smooth" otherwise.
    emission_prior : float or array-like, default=0.2
        A pseudo-count added to each emission count; 0 gives plain maximum likelihood. An array
        gives one for each of ``symbols_``, or is shaped like ``emissionprob_``.
    covariates : list of str or int, default=None
        Columns of X on which each symbol's logit depends linearly. See ``Regression``.
    lags : int, default=0
        How many earlier steps it depends on too.

    Attributes
    ----------
    emissionprob_ : ndarray of shape (n_states, n_symbols)
        The probability of each symbol in each state.
    symbols_ : ndarray of shape (n_symbols,)
        The alphabet.
    unknown_prob_ : float
        The probability of a symbol outside it: half an occurrence in the training data.

    Examples
    --------
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.Categorical(emission_prior=0))
    >>> model.fit(["abbb"]).emissions_.emissionprob_
    array([[0.25, 0.75]])
    """

    parameters = {"emissionprob": "simplex"}
    n_columns_ = 1
    _is_exact = _is_discrete = True
    _location = "emissionprob"
    emissionprob_: Array

    def __init__(
        self,
        *,
        symbols: Any = None,
        handle_unknown: str = "auto",
        emission_prior: ArrayLike = 0.2,
        covariates: Covariates = None,
        lags: int = 0,
    ) -> None:
        self.symbols = symbols
        self.handle_unknown = handle_unknown
        self.emission_prior = emission_prior
        self.covariates = covariates
        self.lags = lags

    def _check_settings(self) -> None:
        self._check_alphabet_settings()
        check_emission_prior(self.emission_prior)

    def parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"emissionprob": (self.n_states_, len(self._symbols()))}

    def _implied_settings(self, values: Arrays, known: Sequence[str]) -> dict[str, object]:
        n_symbols = _count_symbols(values["emissionprob"])
        return {"symbols": list(range(n_symbols))} if self.symbols is None else {}

    def _declare(self, values: Arrays) -> Self:
        symbols, unknown = self._declared_alphabet(_count_symbols(values["emissionprob"]))
        declared = symbols.tolist() if self.symbols is None else self.symbols
        return self._replace(
            symbols=declared, symbols_=symbols, unknown_prob_=unknown
        )._with_values(values)

    def _for_training(
        self, n_states: int, given: Mapping[str, object], fixed: Mapping[str, Array]
    ) -> Self:
        given = {n: self._padded(check_floats(n + "_init", table)) for n, table in given.items()}
        fixed = {name: self._padded(mask) for name, mask in fixed.items()}
        return super()._for_training(n_states, given, fixed)

    def _padded(self, table: Array) -> Array:
        """Add zeros for the symbols that other models have appended to a declared alphabet."""
        if self.symbols is None or not table.ndim:
            return table
        shape = *table.shape[:-1], len(self._symbols()) - len(self.symbols)
        return np.concatenate([table, np.zeros(shape, table.dtype)], axis=-1)

    def _allowed(self) -> Array:
        """Which entries may be above zero."""
        if self._given:
            return self._given["emissionprob"] > 0
        return np.broadcast_to(True, self.parameter_shapes()["emissionprob"])

    def _free(self, allowed_moves: Array) -> dict[str, tuple[str, Array]]:
        is_free = self._allowed() & ~self._held("emissionprob") if self._fixed else self._allowed()
        if self._emits_on_arcs:
            is_free = is_free & allowed_moves[:, :, np.newaxis]
        return {"emissionprob": ("simplex", is_free)}

    def _reorder(self, order: Array, statistics: Arrays) -> tuple[Self, Arrays]:
        new = self._replace(emissionprob_=self.emissionprob_[order])
        return new, {"emitted": statistics["emitted"][:, order]}

    def mean_and_variance(self) -> tuple[Array, Array]:
        """Give each state's mean position in ``symbols_``, by which states are numbered, and 0."""
        means = self.emissionprob_ @ np.arange(self.emissionprob_.shape[-1])[:, np.newaxis]
        return means, 0 * means

    def _fit_encoder(
        self, summaries: list[SymbolSummary], old: Self | None, given: Mapping[str, object]
    ) -> Self:
        found, n_steps = join_summaries(summaries)
        if old is not None:
            new, known = self._continuing(old), set(old._symbols().tolist())
            new.unknown_prob_ = pooled_unknown_prob([old], n_steps)
            if self.symbols is not None or given or found <= known:
                return new
            return new._widened(sorted_symbols(found | known), new.unknown_prob_)
        symbols, unknown_prob = self._new_alphabet(summaries)
        n_given = _count_symbols(given["emissionprob"]) if given else len(symbols)
        if self.symbols is None and len(found) != n_given:
            if not found < set(range(n_given)):
                raise ParameterError(
                    f"emissionprob_init has {n_given} symbols, but X has {len(found)}. Say which "
                    "symbol each column is with symbols=."
                )
            symbols = np.arange(n_given)
        return self._replace(symbols_=symbols, unknown_prob_=unknown_prob)

    def _widened(self, symbols: Array, probability: float) -> Self:
        """Move to a larger alphabet, whose new symbols start with about this probability."""
        if len(symbols) == len(self._symbols()):
            return self
        new, places = self._replace(symbols_=symbols), find_places(self._symbols(), symbols)
        if hasattr(self, "emissionprob_"):
            table = np.full((*np.shape(self.emissionprob_)[:-1], len(symbols)), probability)
            table[..., places] = self.emissionprob_
            new.emissionprob_ = table / (1 + probability * (len(symbols) - len(places)))
        return new

    def _restate(self, statistics: Arrays, old: Self) -> Arrays:
        if len(self.symbols_) == len(old.symbols_):
            return statistics
        emitted = np.zeros((FIRST_SYMBOL + len(self.symbols_), statistics["emitted"].shape[1]))
        places = FIRST_SYMBOL + find_places(old._symbols(), self.symbols_)
        emitted[places] = statistics["emitted"][FIRST_SYMBOL:]
        return statistics | {"emitted": emitted}

    def _encode(
        self, data: Sequences, warn: bool = True, outliers: list[Outlier] | None = None
    ) -> tuple[Steps, ...]:
        return (self._encode_symbols(data, warn),)

    def _encodes_like(self, other: Emission) -> bool:
        return self._reads_codes_of(other)

    def _emitters(self) -> Array:
        """One row of symbol probabilities for each emission score."""
        return self.emissionprob_

    def _scorer(self) -> Scorer:
        emitters = self._emitters()
        table = np.empty((FIRST_SYMBOL + emitters.shape[1], len(emitters)))
        table[MISSING], table[UNKNOWN] = 1.0, self._unknown_prob()
        table[FIRST_SYMBOL:] = emitters.T
        return table_scorer(table)

    def _zero_statistics(self) -> Arrays:
        n_rows = self.n_states_ ** (1 + self._emits_on_arcs)
        return {"emitted": np.zeros((FIRST_SYMBOL + len(self.symbols_), n_rows))}

    def _emitter_columns(self) -> Array:
        """The column of the counts to which each emission score's posteriors are added."""
        return np.arange(self.n_states_)

    def _adder(self) -> Adder:
        columns = self._emitter_columns().astype(np.uint32)
        return lambda codes, weights, sums: _add_counts(codes[0], weights, columns, sums["emitted"])

    def _counts(self, statistics: Arrays) -> Array:
        return statistics["emitted"][FIRST_SYMBOL:].T.reshape(self.emissionprob_.shape)

    def _maximise(self, statistics: Arrays) -> Self:
        if self._is_fixed("emissionprob"):
            return self
        prior = self._pseudo_counts()["emissionprob"] * (self._allowed() if self._given else 1)
        table = normalise_rows(self._counts(statistics) + prior, self.emissionprob_)
        return self._replace(emissionprob_=self._unless_fixed("emissionprob", table))

    def _pseudo_counts(self) -> dict[str, Array | float]:
        prior = check_emission_prior(self.emission_prior)
        if isinstance(prior, np.ndarray):
            prior = check_emission_prior(
                self._padded(prior), self.parameter_shapes()["emissionprob"]
            )
        return {"emissionprob": prior}

    def _gradient(self, statistics: Arrays) -> Arrays:
        return {"emissionprob": over_probabilities(self._counts(statistics), self.emissionprob_)}

    def _axes(self, name: str) -> tuple[str, ...]:
        return ("state", "to", "symbol") if self._emits_on_arcs else ("state", "symbol")

    def _by_source(self) -> Array:
        """The probability of each symbol, given the state on which it depends."""
        return self.emissionprob_

    def _tails(self, encoded: Sequence[Array]) -> Array:
        positions = encoded[0][:, 0].astype(np.int64) - FIRST_SYMBOL
        return tails.of_symbols(self._by_source()[np.newaxis], positions)

    def _own_statistics(self, count: float) -> Arrays:
        statistics = self._zero_statistics()
        emitted = statistics["emitted"][FIRST_SYMBOL:]
        emitted += self.emissionprob_.reshape(-1, len(emitted)).T
        emitted *= count * self.n_states_ / emitted.shape[1]
        return statistics

    def _coordinates(self, encoded: Sequence[Array], weights: Array) -> Array:
        # Arbitrary but fixed points, so that different symbols are about equally far apart.
        shape = FIRST_SYMBOL + len(self.symbols_), _N_COORDINATES
        return np.random.default_rng(0).normal(0, _N_COORDINATES**-0.5, shape)[encoded[0][:, 0]]

    def _guesses(self) -> Sequence[tuple[Guess, float]]:
        def by_symbol(sample: Sample, n_states: int, rng: np.random.Generator) -> Array:
            responsibilities = rng.dirichlet(np.ones(n_states), FIRST_SYMBOL + len(self.symbols_))
            return responsibilities[sample.steps[0][:, 0]]

        return [(by_symbol, stickiness) for stickiness in STICKINESS]

    def _start(self, sample: Sample, responsibilities: Array, rng: np.random.Generator) -> Self:
        n_symbols = len(self.symbols_)
        by_state = Categorical()._replace(n_states_=self.n_states_, symbols_=self.symbols_)
        weights = responsibilities * sample.weights[:, np.newaxis]
        counts = by_state._sum_steps(sample.steps, weights)["emitted"][FIRST_SYMBOL:].T
        # A zero could never grow, and the sample may have missed a symbol.
        table = (
            0.95 * normalise_rows(counts, np.full(counts.shape, 1 / n_symbols)) + 0.05 / n_symbols
        )
        table = table * self._allowed()
        return self._replace(emissionprob_=normalise_rows(table, table))

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        rows = self.emissionprob_.reshape(-1, len(self.symbols_))
        return self._symbols()[draw_from_rows(rows, states, rng)][:, np.newaxis]

    def _forecast(self, before: Array, states: Array) -> Arrays:
        return {"symbol_proba": states @ self.emissionprob_}


def _count_symbols(emissionprob: object) -> int:
    table = check_floats("emissionprob_init", emissionprob)
    if table.ndim < 2 or not table.size:
        raise ParameterError(
            "emissionprob, or emissionprob_init, must have a row of probabilities for each state; "
            f"got the shape {table.shape}."
        )
    return table.shape[-1]
