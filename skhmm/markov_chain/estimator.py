"""Markov chains, whose states are the symbols themselves."""

from collections.abc import Collection, Hashable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._base import all_or_nothing, saveable
from .._checks import (
    ParameterError,
    check_floats,
    check_integer,
    check_non_negative,
    check_size,
    make_generator,
)
from .._jit import read_only
from .._typing import Array, Data, Seed
from ..emissions.arithmetic import log_of
from ..emissions.symbols import Alphabet, SymbolSummary, join_summaries, pooled_unknown_prob
from ..inference.queries import check_possible
from ..models.base import SequenceModel
from ..models.diagnostics import Finding
from ..models.results import SymbolForecast
from ..sequences.alphabet import FIRST_SYMBOL, MISSING, UNKNOWN, sorted_symbols, symbol_array
from ..sequences.batch import Batch
from ..sequences.packed import Sequences
from ..sequences.reading import Reading
from ..training.corpus import Corpus
from ..transitions.dynamics import long_run, power
from ..transitions.matrix import Transitions
from .contexts import (
    ALTERED_MESSAGE,
    ROOT,
    START,
    ContextTree,
    check_links,
    follow_symbols,
    generate,
    read_tree,
    run_through,
    tabulate,
)
from .ngrams import NGrams, add_ngrams, count_ngrams, ngrams_of_matrix, ngrams_of_tree, smooth

HIGHEST_ORDER = 32


def _keeps_counts(chain: "MarkovChain") -> bool:
    return not hasattr(chain, "tree_") or "count" in chain.tree_


@saveable
class MarkovChain(Alphabet, SequenceModel):
    """A Markov chain of any order over observed symbols: an n-gram model.

    Only the contexts that were seen are stored. Scoring sums over missing steps exactly;
    fitting counts the runs of symbols between them.

    Parameters
    ----------
    order : int, default=1
        How many earlier symbols the next one depends on, from 0 to 32.
    symbols : str or list of hashables, default=None
        The alphabet, in order. None takes the symbols that ``fit`` sees, sorted.
    handle_unknown : {"auto", "smooth", "error"}, default="auto"
        What a symbol outside the alphabet does. "smooth" gives it ``unknown_prob_`` in every
        state. "auto" is "error" if ``symbols`` is given, and "smooth" otherwise.
    transition_prior : float, default=0.01
        A pseudo-count added to each start and move of a first-order chain, or to each symbol's
        overall count at other orders.
    interpolation : float, default=1.0
        Above first order, how far each context leans on the one a symbol shorter: a pseudo-count
        for each distinct symbol that followed it (Witten-Bell). With both at 0, the estimates
        are relative frequencies.
    random_state : int, RandomState or Generator, default=None
        The default seed for sampling. Fitting is not random.

    Attributes
    ----------
    symbols_ : ndarray of shape (n_symbols,)
        The alphabet.
    unknown_prob_ : float
        The probability of a symbol outside it: half an occurrence in the training data.
    tree_ : dict of ndarray
        The contexts, with their probabilities and counts.
    n_parameters_ : int
        The free parameters that ``aic`` and ``bic`` count: ``n_symbols ** (order + 1) - 1``,
        less any zeros given to ``from_parameters``.
    n_steps_seen_ : float
        The weighted number of training steps.

    Examples
    --------
    >>> from skhmm import MarkovChain
    >>> chain = MarkovChain(transition_prior=0).fit(["aaab", "abba"])
    >>> chain.transmat_
    array([[0.5, 0.5],
           [0.5, 0.5]])
    """

    _rows: ClassVar[Reading] = "symbols"

    def __init__(
        self,
        order: int = 1,
        *,
        symbols: Collection[Hashable] | None = None,
        handle_unknown: str = "auto",
        transition_prior: float = 0.01,
        interpolation: float = 1.0,
        random_state: Seed = None,
    ) -> None:
        self.order = order
        self.symbols = symbols
        self.handle_unknown = handle_unknown
        self.transition_prior = transition_prior
        self.interpolation = interpolation
        self.random_state = random_state

    @classmethod
    def from_parameters(cls, *, startprob: ArrayLike, transmat: ArrayLike, **params: Any) -> Self:
        """Build a first-order chain from known probabilities.

        Parameters
        ----------
        startprob : array-like of shape (n_symbols,)
            The probability of each first symbol.
        transmat : array-like of shape (n_symbols, n_symbols)
            The probability of the column's symbol after the row's.
        **params : dict
            Other constructor parameters. ``symbols`` defaults to 0, 1, 2 and so on.

        Returns
        -------
        self
            A chain that needs no ``fit``.
        """
        checked = Transitions.checked(startprob, transmat, None, suffix="")
        start, transitions = checked.startprob, checked.transmat
        n_symbols = len(start)
        chain = cls(**params)
        chain.symbols = list(range(n_symbols)) if chain.symbols is None else chain.symbols
        chain._check_params()
        chain.symbols_, chain.unknown_prob_ = chain._declared_alphabet(n_symbols)
        if chain.order != 1:
            raise ParameterError(f"from_parameters builds chains of order 1; got {chain.order}.")
        chain._keep(ngrams_of_matrix(start, transitions), 0.0, 0.0)
        chain.n_parameters_ = int(
            np.count_nonzero(start) + np.count_nonzero(transitions) - n_symbols - 1
        )
        return chain

    def _check_params(self) -> None:
        check_integer("order", self.order, low=0, high=HIGHEST_ORDER)
        check_non_negative("transition_prior", self.transition_prior)
        check_non_negative("interpolation", self.interpolation)
        self._check_alphabet_settings()
        if self.random_state is not None:
            make_generator(self.random_state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _alphabet(self) -> Alphabet:
        return self

    def _fit_encoder(self, summaries: list[SymbolSummary], continuing: bool) -> None:
        if not continuing:
            self.symbols_, self.unknown_prob_ = self._new_alphabet(summaries)
            return
        (found, n_steps), known = join_summaries(summaries), self._symbols().tolist()
        self.unknown_prob_ = pooled_unknown_prob([self], n_steps)
        if self.symbols is None and (new := found.difference(known)):
            ngrams = self._ngrams() if self.__sklearn_is_fitted__() else None
            self.symbols_ = symbol_array([*known, *sorted_symbols(new)])
            if ngrams is not None:
                self._keep_counts(ngrams, self.n_steps_seen_)

    def _encode(self, data: Sequences, warn: bool = True, is_training: bool = False) -> Batch:
        codes = self._encode_symbols(data, warn)
        return Batch((codes,), data.offsets, is_series=data.form == "series")

    def _encodes_like(self, other: SequenceModel) -> bool:
        return self._reads_codes_of(other._alphabet())

    def _train(self, corpus: Corpus, continuing: bool) -> list[Finding]:
        order, n_codes, n_steps = self.order, FIRST_SYMBOL + len(self.symbols_), corpus.n_steps

        def count(batch: Batch) -> NGrams:
            codes = np.asarray(batch.values[0])[:, 0]
            return count_ngrams(codes, batch.offsets, batch.weights, order, n_codes)

        counts = corpus.collect(count)
        if continuing:
            counts.insert(0, self._ngrams())
            n_steps += check_non_negative("n_steps_seen_", self.n_steps_seen_)
        ngrams = add_ngrams(counts, order, n_codes) if len(counts) > 1 else counts[0]
        self._keep_counts(ngrams, n_steps)
        return []

    def _train_partly(self, corpus: Corpus) -> list[Finding]:
        return self._train(corpus, self.__sklearn_is_fitted__())

    @available_if(_keeps_counts)
    @all_or_nothing
    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Add the counts of one more batch, which gives what ``fit`` would on all the batches.

        Symbols that are new join the alphabet, unless it was declared. A chain from
        ``from_parameters`` has no counts, and so lacks this method.

        Parameters
        ----------
        X : batch of sequences or one series
            The batch. One series counts as a sequence of its own.
        y : array-like of shape (n_samples,), default=None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each sequence counts.

        Returns
        -------
        self
            The updated chain.
        """
        self._train_partly(self._prepare(X, y, sample_weight, self.__sklearn_is_fitted__())[0])
        return self

    def _ngrams(self) -> NGrams:
        tree = self._tree()
        return ngrams_of_tree(tree, check_floats("tree_", self.tree_["count"], tree.code.shape))

    def _keep_counts(self, ngrams: NGrams, n_steps: float) -> None:
        self._keep(ngrams, self.transition_prior, n_steps)
        self.tree_["count"] = ngrams.weight
        self.n_parameters_ = len(self.symbols_) ** (int(self.order) + 1) - 1

    def _keep(self, ngrams: NGrams, prior: float, n_steps: float) -> None:
        n_symbols = len(self.symbols_)
        base = np.append(np.zeros(FIRST_SYMBOL), np.full(n_symbols, 1 / n_symbols))
        self.tree_ = smooth(ngrams, self.order, prior, self.interpolation, base)._asdict()
        self.n_steps_seen_ = n_steps

    def _widen(self, symbols: Array, unknown_prob: float) -> None:
        n_new = len(symbols) - len(self._symbols())
        self.tree_ = self.tree_ | {"base": np.pad(self.tree_["base"], (0, n_new))}
        self.symbols_, self.unknown_prob_ = symbols, unknown_prob

    def _tree(self) -> ContextTree:
        return check_links(self._unchecked_tree())

    def _unchecked_tree(self) -> ContextTree:
        self._check_fitted()
        tree = read_tree(self.tree_, len(self._symbols()))
        tree.base[UNKNOWN] = check_non_negative("unknown_prob_", self.unknown_prob_)
        return tree

    def _run(self, batch: Batch, horizon: int = 0) -> tuple[Array, Array]:
        """Return each step's log-likelihood, and each sequence's coming symbols."""
        tree, likelihoods = self._tree(), np.empty(batch.offsets[-1])
        shape = (len(batch), horizon, len(tree.base))
        check_size("The forecast", 2 * shape[0] * shape[1] * shape[2], "Shorten the horizon.")
        coming = np.zeros(shape)
        run_through(tree, np.asarray(batch.values[0]).ravel(), batch.offsets, likelihoods, coming)
        return log_of(likelihoods), coming[..., FIRST_SYMBOL:].clip(0)

    def _step_log_likelihoods(self, batch: Batch) -> Array:
        codes, likelihoods = np.asarray(batch.values[0]).ravel(), np.empty(batch.offsets[-1])
        if MISSING in codes:  # only a sum over every symbol needs the whole tree
            return self._run(batch)[0]
        follow_symbols(self._unchecked_tree(), codes, batch.offsets, likelihoods)
        if np.isnan(likelihoods).any():
            raise ValueError(ALTERED_MESSAGE)
        return log_of(likelihoods)

    def _log_likelihoods(self, batch: Batch) -> Array:
        return batch.sum_by_sequence(self._step_log_likelihoods(batch))

    def _rows_after(self, contexts: Array, name: str) -> Array:
        if self.order != 1:
            raise AttributeError(
                f"Only a chain of order 1 has {name}; this has order {self.order}."
            )
        tree, n_symbols = self._tree(), len(self._symbols())
        check_size(name, len(contexts) * n_symbols, "Use forecast.")
        rows = np.empty((len(contexts), n_symbols))
        tabulate(tree, contexts, rows)
        return read_only(rows)  # it is computed from the tree, so a change would be lost

    @property
    def startprob_(self) -> Array:
        """At first order, the probability of each first symbol."""
        return self._rows_after(np.array([START]), "startprob_")[0]

    @property
    def transmat_(self) -> Array:
        """At first order, the probability of the column's symbol after the row's."""
        tree = self._tree()
        contexts = np.full(len(tree.base), ROOT)
        singles = np.arange(tree.first_child[ROOT], tree.first_child[ROOT + 1])
        contexts[tree.code[singles]] = singles
        return self._rows_after(contexts[FIRST_SYMBOL:], "transmat_")

    def _transitions(self) -> Transitions:
        if self.order != 1:
            raise ValueError(
                f"This needs a chain of order 1, but order={self.order}. Use forecast."
            )
        return Transitions(self.startprob_, self.transmat_)

    def stationary_distribution(self) -> Array:
        """Compute the long-run share of each symbol, for a chain of order 1.

        Returns
        -------
        ndarray of shape (n_symbols,)
            Of the distributions that ``transmat_`` leaves unchanged, the one that ``startprob_``
            leads to.
        """
        transitions = self._transitions()
        return long_run(transitions.startprob, transitions.transmat)

    def transition_matrix(self, n_steps: int = 1) -> Array:
        """Compute the probability of each symbol ``n_steps`` after each other, at order 1.

        Parameters
        ----------
        n_steps : int, default=1
            How far to look ahead; 0 gives the identity.

        Returns
        -------
        ndarray of shape (n_symbols, n_symbols)
            Row i is the distribution that follows from symbol i.
        """
        return power(self._transitions().transmat, check_integer("n_steps", n_steps, low=0))

    def forecast(self, X: Data, horizon: int = 1) -> SymbolForecast:
        """Predict the symbols that follow each sequence.

        Parameters
        ----------
        X : batch of sequences or one series
            The steps so far.
        horizon : int, default=1
            How many steps to predict.

        Returns
        -------
        SymbolForecast
            A named tuple of ``state_proba`` and ``symbol_proba``, which here are equal. Each is
            ``(n_sequences, horizon, n_symbols)``, or ``(horizon, n_symbols)`` for one series.
        """
        data, batch = self._read_encoded(X)
        log_likelihoods, coming = self._run(batch, check_integer("horizon", horizon))
        check_possible([batch.sum_by_sequence(log_likelihoods)])
        coming = coming[0] if data.form == "series" else coming
        return SymbolForecast(coming, coming.copy())

    def sample(
        self, n_sequences: int = 1, n_steps: int = 100, random_state: Seed = None
    ) -> tuple[Array, Array]:
        """Generate sequences.

        Parameters
        ----------
        n_sequences : int, default=1
            How many sequences.
        n_steps : int, default=100
            The length of each.
        random_state : int, RandomState or Generator, default=None
            The seed. None uses the estimator's own.

        Returns
        -------
        X : ndarray of shape (n_sequences, n_steps)
            The symbols.
        states : ndarray of shape (n_sequences, n_steps)
            Their positions in ``symbols_``.
        """
        shape, rng = self._plan_sample(n_sequences, n_steps, random_state)
        check_size("The sample", shape[0] * shape[1], "Draw it in parts.")
        states = np.zeros(shape, np.int64)
        generate(self._tree(), rng.random(shape), states)
        return self._symbols()[states], states
