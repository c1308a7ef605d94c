"""The HMM estimator, which joins transitions and emissions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from .._base import all_or_nothing, saveable
from .._checks import (
    ParameterError,
    as_real_array,
    check_flag,
    check_integer,
    check_non_negative,
    check_option,
    check_running_options,
    check_size,
)
from .._typing import Array, Arrays, Covariates, Data, Fixed, Seed
from ..emissions.base import Emission, Summary
from ..emissions.categorical import Categorical
from ..emissions.product import Product
from ..emissions.symbols import Alphabet
from ..inference import queries, trellis
from ..inference.queries import check_possible
from ..inference.runner import Runner
from ..inference.trellis import ForwardBackward
from ..sequences.batch import Batch, Outlier
from ..sequences.design import Design, read_given
from ..sequences.features import (
    check_channel_count,
    check_channel_names,
)
from ..sequences.frames import library_of
from ..sequences.packed import Sequences, as_batch
from ..sequences.reading import Reading
from ..training.corpus import Corpus
from ..training.model import Model
from ..transitions.matrix import Transitions
from ..transitions.topology import TopologyLike
from ..uncertainty.summary import ModelSummary
from . import assessment, conditioning, diagnostics, encoding, generating, learning, moves, parts
from .base import SequenceModel
from .conditioning import Lags
from .covariates import (
    Table,
    check_no_cycle,
    covariates_of,
    encode_transition_covariates,
    transition_columns,
)
from .diagnostics import Finding
from .generating import Origin
from .output import OutputColumns
from .ready import ready
from .results import Forecast
from .stream import HMMStream

MOST_STATES = 5000
_FEWER_PATHS = "Ask for a smaller n, or pass a shorter sequence."


@saveable
class HMMEstimator(SequenceModel):
    """A hidden Markov model with any emission families, a different one for each column if wanted.

    X is one series as a table, or a batch of tables. Learned ergodic states are sorted by the
    first mean or variance that clearly differs between them.

    Parameters
    ----------
    n_states : int, default=3
        The number of hidden states, at most 5,000.
    emissions : Emission, dict or list, default=None
        One family of ``skhmm.emissions`` takes every column but the covariates. A dict gives a
        family for each column, or tuple of columns, by name or position; the other columns are
        ignored. A list holds ``(name, family, columns)``. The parts are independent, given the
        state, and a search reaches their settings as ``emissions__<name>__<setting>``. None takes
        ``Gaussian`` for numbers, and ``Categorical`` for text, booleans and categories.
    emissions_init : dict, default=None
        Where emission parameters start, by name: ``"means"`` for one family, or ``"step__means"``
        for a part. ``fixed`` takes these names too.
    transition_covariates : list of str or int, default=None
        Columns of X on which the moves depend. Row ``t`` drives the move into step ``t``, so only
        a sequence's first row may lack them. They may be numbers or categories.
    topology : str or boolean array of shape (n_states, n_states), default="ergodic"
        The allowed moves: "ergodic" (all), "left-right" (stay or advance), "left-right-skip"
        (may skip one), "parallel" (two left-right branches that share a first and a last state)
        or "chain" (one state a position; the last repeats). All the named ones but "ergodic"
        start in state 0.
    model_end : bool, default=False
        Whether to learn where sequences stop, in ``endprob_``.
    stationary_start : bool, default=False
        Whether ``startprob_`` is the chain's stationary distribution, and not free.
    durations : {"poisson", "negative-binomial", "free"}, default=None
        The distribution of how long each state lasts: one step plus such a count, or any table.
        ``transmat_`` then says where each stay leads. See :doc:`/durations`.
    max_duration : int or "auto", default="auto"
        The longest possible stay, at most 100,000. "auto" is four times the longest that an
        ordinary HMM finds in the training data, or more if the fitted distribution needs it.
    algorithm : {"baum-welch", "viterbi"}, default="baum-welch"
        Whether to re-estimate from all paths or from the best ones.
    transition_prior : float or array-like of shape (n_states, n_states), default=0.01
        A pseudo-count added to each allowed start, move and end; 0 gives plain maximum likelihood.
        An array has one for each move, and starts and ends get its smallest.
    startprob_init : array-like of shape (n_states,), default=None
        Where ``startprob_`` starts. Zeros stay zero.
    transmat_init : array-like of shape (n_states, n_states), default=None
        Where ``transmat_`` starts. Zeros stay zero. With ``model_end``, what a row lacks of 1
        is its probability of ending; if no row lacks any, the ends are learned from scratch.
    transition_coef_init : array-like of shape (n_states, n_states, n_terms), default=None
        Where ``transition_coef_`` starts.
    duration_proba_init : array-like of shape (n_states, longest), default=None
        Where ``duration_proba_`` starts. In a free table, zeros stay zero.
    fixed : tuple of str or dict, default=()
        Parameters that stay at their ``*_init``, such as ``("transmat",)``. A dict gives a boolean
        mask for each name, and holds those entries alone.
    keep_outliers : bool, default=False
        Whether to train on lone, wild readings, such as one -9999. By default they are left out,
        with a warning.
    n_init : int or "auto", default="auto"
        The number of starts; "auto" is 10, or 1 where they would all be alike. 1 is one plain run
        of EM. From 3 up, an ergodic model without given values also splits and merges states, for
        a time that grows with ``n_init``.
    max_iter : int, default=1000
        The most passes over the data in one start.
    tol : float, default=1e-6
        Training has converged when a pass gains less than this a step. 0 runs every pass.
    warm_start : bool, default=False
        Whether ``fit`` continues from the last fit.
    n_jobs : int, default=None
        The number of threads; -1 means all cores. Results don't depend on it.
    random_state : int, RandomState or Generator, default=None
        The seed of the starts, and the default seed for sampling.
    verbose : int, default=0
        1 shows progress bars.

    Attributes
    ----------
    emissions_ : Emission or dict
        The fitted family, or the fitted family of each part. Where ``emissions`` leaves columns
        that need families of their own, as several categorical ones do, each is a part.
    startprob_ : ndarray of shape (n_states,)
        The probability of starting in each state.
    transmat_ : ndarray of shape (n_states, n_states)
        The probability of moving from the row's state to the column's.
    endprob_ : ndarray of shape (n_states,)
        With ``model_end``, the probability of stopping; with a row of ``transmat_`` it sums to 1.
    transition_coef_ : ndarray of shape (n_states, n_states, n_terms)
        With ``transition_covariates``, the effect of each term on the log odds of each move
        against staying. ``transmat_`` is then derived: it is the matrix at the training means.
    transition_terms_ : list of str
        The names of those terms, as in ``["heat", "season[winter]"]``.
    transition_intercept_ : ndarray of shape (n_states, n_states)
        Those log odds where every term is 0, or ``-inf`` for a forbidden move.
    duration_proba_ : ndarray of shape (n_states, longest)
        With ``durations``, the probability that a stay lasts 1, 2, ... steps.
    duration_means_, duration_shapes_ : ndarray of shape (n_states,)
        The parameters behind it: the mean stay and, if it is negative binomial, its shape.
    converged_ : bool
        Whether the winning start met ``tol``.
    n_iter_ : int
        The passes that it took.
    history_ : ndarray of shape (n_passes,)
        Its log-likelihood plus log prior, pass by pass.
    start_scores_ : ndarray of shape (n_starts,)
        Where each start ended, as in ``history_``, best first.
    statistics_ : dict of ndarray
        The sufficient statistics behind the parameters, from which ``partial_fit`` goes on.
    n_parameters_ : int
        The free parameters that ``aic`` and ``bic`` count.
    n_steps_seen_ : float
        The weighted number of training steps.

    Examples
    --------
    >>> import numpy as np
    >>> from skhmm import HMMEstimator
    >>> from skhmm.emissions import Bernoulli, Gamma
    >>> rng, is_tired = np.random.default_rng(0), np.repeat([0, 1] * 10, 50)
    >>> X = np.column_stack([rng.gamma(9, (1 + is_tired) / 9), rng.random(1000) < 0.4 * is_tired])
    >>> model = HMMEstimator(2, emissions={0: Gamma(), 1: Bernoulli()}, random_state=0).fit(X)
    >>> model.emissions_[0].means_.round(1)
    array([[1.],
           [2.]])
    """

    _rows: ClassVar[Reading] = "steps"
    n_states: int
    emissions: Any
    emissions_init: Mapping[str, ArrayLike] | None
    transition_covariates: Covariates = None
    topology: TopologyLike
    model_end: bool
    stationary_start: bool = False
    durations: str | None = None
    max_duration: int | str = "auto"
    algorithm: str
    transition_prior: float | ArrayLike
    startprob_init: ArrayLike | None
    transmat_init: ArrayLike | None
    transition_coef_init: ArrayLike | None = None
    duration_proba_init: ArrayLike | None = None
    fixed: Fixed
    keep_outliers: bool
    n_init: int | str
    max_iter: int
    tol: float
    warm_start: bool
    n_jobs: int | None
    verbose: int
    emissions_: Any
    startprob_: Array
    transmat_: Array
    endprob_: Array
    transition_coef_: Array
    transition_intercept_: Array
    duration_proba_: Array
    statistics_: Arrays
    history_: Array
    start_scores_: Array
    converged_: bool
    n_iter_: int
    n_features_in_: int
    feature_names_in_: Array
    _checksum_: int | None
    """Of the parameters that ``statistics_`` belong to, so that an edit shows."""
    _n_assumed_steps_: float
    """The weight in ``statistics_`` that stands for given parameters, and not for data."""
    _ignores_modes_: bool
    """Whether ``fit`` found the regimes by looking past a repeated value, as later calls must."""
    _last_state_: Array | None
    """The distribution of the state at the end of the last series, if the next may continue it."""
    _last_lags_: Lags
    """What the regressions need of that series' last steps, if there are any with lags."""
    _transition_design_: dict[str, Any]
    """The ``Design`` of the transition covariates, if there are any."""

    def __init__(
        self,
        n_states: int = 3,
        *,
        emissions: Emission | Mapping | list | None = None,
        emissions_init: Mapping[str, ArrayLike] | None = None,
        transition_covariates: Covariates = None,
        topology: TopologyLike = "ergodic",
        model_end: bool = False,
        stationary_start: bool = False,
        durations: str | None = None,
        max_duration: int | str = "auto",
        algorithm: str = "baum-welch",
        transition_prior: float | ArrayLike = 0.01,
        startprob_init: ArrayLike | None = None,
        transmat_init: ArrayLike | None = None,
        transition_coef_init: ArrayLike | None = None,
        duration_proba_init: ArrayLike | None = None,
        fixed: Fixed = (),
        keep_outliers: bool = False,
        n_init: int | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-6,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def _store(self, arguments: dict[str, object]) -> None:
        """Keep a constructor's ``locals()``. scikit-learn needs each signature spelled out."""
        vars(self).update({name: value for name, value in arguments.items() if name != "self"})

    @classmethod
    def from_parameters(
        cls,
        *,
        startprob: ArrayLike | None = None,
        transmat: ArrayLike | None = None,
        endprob: ArrayLike | None = None,
        duration_proba: ArrayLike | None = None,
        transition_coef: ArrayLike | None = None,
        transition_intercept: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Build a model from known parameters.

        Parameters
        ----------
        startprob : array-like of shape (n_states,)
            The probability of starting in each state. ``stationary_start=True`` takes its place.
        transmat : array-like of shape (n_states, n_states)
            The probability of each move.
        endprob : array-like of shape (n_states,), default=None
            The probability of stopping in each state, if the model has an end.
        duration_proba : array-like of shape (n_states, longest), default=None
            The probability that a stay lasts 1, 2, ... steps. ``transmat`` then has a diagonal of
            zeros.
        transition_coef : array-like of shape (n_states, n_states, n_covariates), default=None
            The effect of each of ``transition_covariates``, all numeric, on each move's logit.
        transition_intercept : array-like of shape (n_states, n_states), default=None
            The logits where every covariate is 0, in place of ``transmat``, the matrix there.
        **params : dict
            Every emission parameter, named and shaped as its fitted attribute: ``emissionprob``,
            ``rates``, or ``means`` and ``covariances``, with ``weights`` for a mixture; for a
            part of ``emissions``, as in ``step__means``. One channel may be given as flat lists.
            Constructor parameters go here too. By default ``symbols`` is 0, 1, 2 and so on, and
            ``covariance_type`` is what the shape shows.

        Returns
        -------
        self
            A model that needs no ``fit``. If it is fitted, it starts from these parameters.
        """
        given = {
            "startprob": startprob,
            "transmat": transmat,
            "endprob": endprob,
            "duration_proba": duration_proba,
            "transition_coef": transition_coef,
            "transition_intercept": transition_intercept,
        }
        sizing = "transmat" if startprob is None and transmat is not None else "startprob"
        n_states = len(np.atleast_1d(as_real_array(sizing, given[sizing])))
        implied: dict[str, Any] = {"n_states": n_states, "model_end": endprob is not None}
        for name, value in implied.items():
            if params.get(name, value) != value:
                raise ParameterError(
                    f"{name}={params[name]!r} disagrees with the parameters, which imply "
                    f"{name}={value}. An end is given as endprob=."
                )
        model = cls()
        settings = {name: params.pop(name) for name in vars(model) if name in params}
        model._store(settings | implied)
        learning.declare(model, params, list(settings), moves.declare_transitions(model, given))
        return model

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters, and if ``deep``, those of each part of ``emissions``."""
        params = super().get_params(deep)
        return params | parts.nested_params(params.get("emissions")) if deep else params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, those of the parts of ``emissions`` included."""
        return super().set_params(**parts.resolve_nested(vars(self).get("emissions"), params))

    def __sklearn_tags__(self) -> Tags:
        tags, emissions = super().__sklearn_tags__(), self.emissions
        if isinstance(emissions, Emission):
            tags.input_tags.categorical = emissions._is_discrete
            tags.input_tags.positive_only = emissions.support not in ("real", "angle")
        return tags

    def _check_params(self) -> None:
        check_integer("n_states", self.n_states, high=MOST_STATES)
        for name in ("model_end", "warm_start", "keep_outliers"):
            check_flag(name, getattr(self, name))
        check_option("algorithm", self.algorithm, ("baum-welch", "viterbi"))
        check_non_negative("tol", self.tol)
        check_integer("max_iter", self.max_iter)
        if not (isinstance(self.n_init, str) and self.n_init == "auto"):
            check_integer("n_init, unless it is 'auto',", self.n_init)
        check_running_options(self.n_jobs, self.verbose)
        moves.check_settings(self)
        if not isinstance(self.emissions_init, Mapping | None):
            raise ParameterError(f"emissions_init must be a dict; got {self.emissions_init!r:.60}.")
        parts.make_emission(self.emissions, None)._check_settings()
        if self._covariates():
            check_no_cycle(self.emissions)

    def _check_series(self, is_fitting: bool) -> None:
        if self.model_end if is_fitting else hasattr(self, "endprob_"):
            raise ValueError(
                "model_end=True models where whole sequences stop, but X is one series. Pass a "
                "list of sequences, or set model_end=False."
            )

    # The model, as it stands in the fitted attributes

    def _emission(self) -> Emission:
        fitted = self.emissions_
        return Product(fitted) if isinstance(fitted, dict) else fitted

    def _set_emission(self, emission: Emission) -> None:
        self.emissions_ = emission.parts if type(emission) is Product else emission

    def _transitions(self) -> Transitions:
        self._check_fitted()
        return moves.fitted_transitions(self)

    def _transition_design(self) -> Design | None:
        saved = getattr(self, "_transition_design_", None)
        return None if saved is None else Design.checked(saved)

    @property
    def transition_terms_(self) -> list[str]:
        if (design := self._transition_design()) is None:
            raise AttributeError("Only a fit with transition_covariates has transition_terms_.")
        return design.names

    def _model(self) -> Model:
        """A checked copy of the parameters: users may edit them, and kernels trust them."""
        transitions = self._transitions()
        return Model(transitions, self._emission()._checked(transitions.n_states))

    def _alphabet(self) -> Alphabet | None:
        return emission if isinstance(emission := self._emission(), Categorical) else None

    def _widen(self, symbols: Array, unknown_prob: float) -> None:
        self._set_emission(
            self.emissions_._widened(symbols, 0.0)._replace(unknown_prob_=unknown_prob)
        )

    # Reading and encoding

    @property
    def _is_symbolic(self) -> bool:
        return isinstance(self.emissions, Categorical) and not self._covariates()

    def _covariates(self) -> list[str | int]:
        return covariates_of(self)

    def _columns(self) -> list[str | int] | None:
        if not (named := parts.read_parts(self.emissions)):
            return None
        observed = [column for part in named for column in part.columns]
        return observed + [column for column in self._covariates() if column not in observed]

    def _names(self) -> list[str] | None:
        names = getattr(self, "feature_names_in_", None)
        return None if names is None or self._rows != "steps" else list(names)

    def _observed_labels(self) -> list | None:
        """What to call the emission's columns, unless they are simply numbered."""
        columns = self._output_columns()
        return columns.names or columns.positions or self._names()

    def _output_columns(self) -> OutputColumns:
        return OutputColumns.of(self)

    def _read(
        self, X: Data, reset: bool = False, is_training: bool = False, y: Data = None
    ) -> Sequences:
        data = super()._read(X, reset, is_training, y)
        if reset and data.channel_names:
            self._library_ = library_of(X)
        if reset and (named := parts.read_parts(self.emissions)):
            columns = self._output_columns()  # a name and a position may mean one column
            n_observed = sum(len(part.columns) for part in named)
            parts.check_apart((columns.names or columns.positions or [])[:n_observed])
        return data

    def _summarise(self, data: Sequences, weights: Array) -> Summary:
        return encoding.summarise(self, Table.of(self, data), weights)

    def _fit_encoder(self, summaries: list[Summary], continuing: bool) -> None:
        encoding.fit_encoder(self, summaries, continuing)

    def _encode(
        self,
        data: Sequences,
        warn: bool = True,
        is_training: bool = False,
        lags: Lags | None = None,
    ) -> Batch:
        """With ``lags``, even empty ones, the one sequence goes on from earlier steps."""
        emission = conditioning.after(self._emission(), lags)
        if self._rows == "steps" and isinstance(self.emissions, Emission | None):
            check_channel_names(data.channel_names, self._names())
            check_channel_count(data, self.n_features_in_, type(self).__name__)
        outliers: list[Outlier] | None = [] if is_training and not self.keep_outliers else None
        table, is_series = Table.of(self, data), data.form == "series"
        values = emission._encode(table.inputs(emission), warn, outliers)
        batch = Batch(values, data.offsets, is_series=is_series, outliers=outliers or [])
        if design := self._transition_design():
            covariates = table.covariates(transition_columns(self))
            batch.covariates = encode_transition_covariates(design, covariates, lags is not None)
        return batch

    def _encode_next(self, data: Sequences) -> Batch:
        return self._encode(
            data, is_training=True, lags=self._lags_to_continue(data.form == "series")
        )

    def _lags_to_continue(self, is_series: bool) -> Lags | None:
        is_continued = is_series and self._last_state_ is not None
        return getattr(self, "_last_lags_", {}) if is_continued else None

    def _tally_unscored(self, batch: Batch) -> Array:
        return conditioning.tally(self, self._emission(), batch)

    def _encodes_like(self, other: SequenceModel) -> bool:
        if not isinstance(other, HMMEstimator) or self._covariates() != other._covariates():
            return False
        mine, theirs = self._transition_design(), other._transition_design()
        return (
            (mine.equals(theirs) if mine and theirs else mine is theirs)
            and self._names() == other._names()
            and self._emission()._encodes_like(other._emission())
        )

    # Learning

    def _discarded(self) -> list[Finding]:
        return learning.discarded(self)

    def _train(self, corpus: Corpus, continuing: bool) -> list[Finding]:
        conditioning.check_scored(self._emission(), corpus)
        findings = learning.train(self, corpus, continuing)
        self._keep_last_lags(corpus, None)
        return findings

    def _keep_last_lags(self, corpus: Corpus, earlier: Lags | None) -> None:
        if corpus.batch is None or self._last_state_ is None:
            return
        if lags := conditioning.last_lags(self._emission(), corpus.batch, earlier):
            self._last_lags_ = lags

    def _train_partly(self, corpus: Corpus) -> list[Finding]:
        if not self.__sklearn_is_fitted__():
            findings = [f for f in self._train(corpus, continuing=False) if f.kind != "convergence"]
            return findings + learning.review_first_batch(self, corpus)
        if corpus.n_steps:
            earlier = self._lags_to_continue(corpus.batch is not None and corpus.batch.is_series)
            learning.train_one_step(self, corpus)
            self._keep_last_lags(corpus, earlier)
        return []

    @all_or_nothing
    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learn from one more batch, by stepwise EM.

        The first batch is fitted as by ``fit``, so it should show every state. Each later one
        costs a single pass. Symbols that are new join the alphabet, unless it was declared.
        Parameters from ``from_parameters`` weigh as much as 500 steps in each state. Parameters
        that were edited since the last call take the place of all that was learned.

        Parameters
        ----------
        X : batch of sequences or one series
            The batch. In an ergodic model without an end, one series continues the last call's,
            so it may be a single row. To start afresh, pass ``[X]``.
        y : array-like of shape (n_samples,), default=None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each sequence counts.

        Returns
        -------
        self
            The updated estimator.
        """
        is_later = self.__sklearn_is_fitted__()
        corpus, findings = self._prepare(X, y, sample_weight, is_later, is_next=is_later)
        diagnostics.warn_of(findings + self._train_partly(corpus))
        return self

    # Inference

    def _runner(self, batch: Batch) -> Runner:
        return ready(self).runner(batch)

    def _log_likelihoods(self, batch: Batch) -> Array:
        return queries.log_likelihoods(self._runner(batch))

    def _step_log_likelihoods(self, batch: Batch) -> Array:
        return queries.step_log_likelihoods(self._runner(batch))

    def predict(self, X: Data) -> Array:
        """Find the most likely path of states, by Viterbi's algorithm.

        Parameters
        ----------
        X : batch of sequences or one series
            The data.

        Returns
        -------
        ndarray
            A state for each step: ``(steps,)`` for one series, ``(n, steps)`` for a rectangular
            array or DataFrame, and otherwise a 1-D object array of paths.
        """
        return self.decode(X)[1]

    def decode(self, X: Data, method: str = "viterbi") -> tuple[Array | float, Array]:
        """Find a path of states for each sequence, with its probability.

        Parameters
        ----------
        X : batch of sequences or one series
            The data.
        method : {"viterbi", "posterior"}, default="viterbi"
            The most likely whole path, or the most likely state at each step. The latter may
            use a forbidden move, and then has log probability ``-inf``.

        Returns
        -------
        log_probability : ndarray of shape (n_sequences,), or float for one series
            The log joint probability of each sequence and its path.
        paths : ndarray
            As ``predict`` returns.
        """
        check_option("method", method, ("viterbi", "posterior"))
        data, batch = self._read_encoded(X)
        if method == "viterbi":
            totals, paths = check_possible(queries.best_paths(self._runner(batch)))
        else:
            paths = check_possible(queries.smoothed(self._runner(batch)))[1].argmax(axis=1)
            totals = queries.best_paths(self._runner(replace(batch, states=paths)))[0]
        return float(totals[0]) if data.form == "series" else totals, data.shape_like_input(paths)

    def predict_proba(self, X: Data) -> Array:
        """Compute the probability of each state at each step, given the whole sequence.

        Parameters
        ----------
        X : batch of sequences or one series
            The data.

        Returns
        -------
        ndarray
            Shaped as ``predict`` returns, with a last axis of ``n_states``.
        """
        data, batch = self._read_encoded(X)
        return data.shape_like_input(check_possible(queries.smoothed(self._runner(batch)))[1])

    def filter_proba(self, X: Data) -> Array:
        """Compute the probability of each state at each step, given the steps so far alone.

        Parameters
        ----------
        X : batch of sequences or one series
            The data. The sequences are assumed to go on, even with ``model_end``.

        Returns
        -------
        ndarray
            Shaped as ``predict_proba`` returns.
        """
        data, batch = self._read_encoded(X)
        results = queries.filtered(self._runner(batch).without_end())
        return data.shape_like_input(check_possible(results)[1])

    def stationary_distribution(self) -> Array:
        """Compute the long-run share of time that the chain spends in each state.

        Periodic chains have one too. Where a chain has several stationary distributions, this
        is the one that ``startprob_`` leads to. With ``model_end``, each row of ``transmat_``
        is first rescaled to sum to 1. Transition covariates are held at their training means.

        Returns
        -------
        ndarray of shape (n_states,)
            A distribution that the transitions leave unchanged.
        """
        return self._transitions().long_run()

    def transition_matrix(self, n_steps: int = 1, *, covariates: Data = None) -> Array:
        """Compute the probability of each state ``n_steps`` after each other.

        With ``model_end``, each row of ``transmat_`` is first rescaled to sum to 1.

        Parameters
        ----------
        n_steps : int, default=1
            How far to look ahead; 0 gives the identity.
        covariates : table or dict, default=None
            Values of ``transition_covariates``, which hold throughout. None takes their means.

        Returns
        -------
        ndarray of shape (n_states, n_states)
            Row i is the distribution that follows from state i. Several rows of ``covariates``
            give a matrix for each, along a first axis.
        """
        transitions, n_steps = self._transitions(), check_integer("n_steps", n_steps, low=0)
        if covariates is None:
            return transitions.matrix(n_steps)
        if (design := self._transition_design()) is None:
            raise ValueError("This model has no transition_covariates. Leave covariates= out.")
        terms = np.concatenate(design.encode_ahead(read_given(covariates, design.columns, None)))
        check_size("The matrices", len(terms) * transitions.transmat.size, "Pass fewer rows.")
        return transitions.matrix(n_steps, terms[0] if len(terms) == 1 else terms)

    def _one_possible_sequence(self, sequence: Data) -> Runner | None:
        """Return a runner for the sequence, or None if it has no steps."""
        runner = self._runner(self._read_encoded(as_batch([sequence]))[1])
        check_possible([queries.log_likelihoods(runner)])
        return runner if runner.n_steps else None

    def forward_backward(self, sequence: Data) -> ForwardBackward:
        """Compute the textbook tables for one sequence.

        Parameters
        ----------
        sequence : str, list or array-like of shape (steps,) or (steps, channels)
            One sequence, not a batch.

        Returns
        -------
        ForwardBackward
            A named tuple of ``log_alpha``, ``log_beta``, ``gamma``, ``xi`` and
            ``log_likelihood``.
        """
        runner = self._one_possible_sequence(sequence)
        transitions = self._transitions().transmat
        if runner is None:
            alpha, beta, gamma = np.empty((3, 0, len(transitions)))
            return ForwardBackward(alpha, beta, gamma, np.empty((0, *transitions.shape)), 0.0)
        check_size("The table xi", runner.n_steps * transitions.size, "Use predict_proba.")
        return trellis.forward_backward(runner, transitions)

    def n_best(self, sequence: Data, n: int) -> tuple[Array, Array]:
        """Find the n most likely paths of states for one sequence.

        Parameters
        ----------
        sequence : str, list or array-like of shape (steps,) or (steps, channels)
            One sequence, not a batch.
        n : int
            How many paths. Fewer come back if fewer are possible.

        Returns
        -------
        log_probabilities : ndarray of shape (n,)
            The log joint probability of the sequence and each path, best first.
        paths : ndarray of shape (n, steps)
            The paths.
        """
        n = check_integer("n", n)
        runner = self._one_possible_sequence(sequence)
        if runner is None:
            return np.zeros(1), np.empty((1, 0), np.int64)
        n_steps = runner.n_steps
        n = min(n, runner.chain.n_states ** min(n_steps, 64))
        check_size("The paths", max(n, runner.chain.n_states) * n_steps, _FEWER_PATHS)
        return trellis.n_best(runner, n)

    def sample_paths(self, sequence: Data, n: int = 1, random_state: Seed = None) -> Array:
        """Draw paths of states from their posterior distribution, given one sequence.

        Parameters
        ----------
        sequence : str, list or array-like of shape (steps,) or (steps, channels)
            One sequence, not a batch.
        n : int, default=1
            How many paths.
        random_state : int, RandomState or Generator, default=None
            The seed. None uses the estimator's own.

        Returns
        -------
        ndarray of shape (n, steps)
            Independent draws.
        """
        n, rng = check_integer("n", n), self._generator(random_state)
        runner = self._one_possible_sequence(sequence)
        if runner is None:
            return np.empty((n, 0), np.int64)
        check_size("The paths", max(n, runner.chain.n_states) * runner.n_steps, _FEWER_PATHS)
        return trellis.sample_paths(runner, n, rng)

    def sample(
        self,
        n_sequences: int = 1,
        n_steps: int = 100,
        random_state: Seed = None,
        *,
        covariates: Data = None,
    ) -> tuple[Array, Array]:
        """Generate sequences, with the states behind them.

        Parameters
        ----------
        n_sequences : int, default=1
            How many sequences.
        n_steps : int, default=100
            The length of each; with ``model_end``, the length at which one is cut off.
        random_state : int, RandomState or Generator, default=None
            The seed. None uses the estimator's own.
        covariates : table, batch of tables or dict, default=None
            The model's covariates at the steps to come: a table for all the sequences or one for
            each, or a dict by column. A single row holds at every step.

        Returns
        -------
        X : ndarray of shape (n_sequences, n_steps) or (n_sequences, n_steps, channels)
            Symbols or numbers. With ``model_end``, a 1-D object array of sequences; and from an
            ``HMMEstimator`` with named columns, a 1-D object array of frames. The covariates are
            among the columns.
        states : ndarray of shape (n_sequences, n_steps)
            The state at each step. With ``model_end``, a 1-D object array of paths.
        """
        shape, rng = self._plan_sample(n_sequences, n_steps, random_state)
        return generating.sample(self, shape, rng, covariates)

    def forecast(self, X: Data, horizon: int = 1, *, covariates: Data = None) -> Forecast:
        """Predict the states and observations that follow each sequence.

        Parameters
        ----------
        X : batch of sequences or one series
            The steps so far. The sequences are assumed to go on, even with ``model_end``.
        horizon : int, default=1
            How many steps to predict.
        covariates : table, batch of tables or dict, default=None
            The model's covariates at the steps to come: a table for all the sequences or one for
            each, or a dict by column. A single row holds at every step.

        Returns
        -------
        SymbolForecast, NumericForecast or MixedForecast
            A named tuple of ``state_proba``, with ``symbol_proba`` for symbols, and ``mean`` and
            ``variance`` for numbers. Each is ``(n_sequences, horizon, ...)``, or
            ``(horizon, ...)`` for one series.
        """
        data, batch = self._read_encoded(X)
        runner, is_new = ready(self).runner(batch, True).without_end(), batch.lengths == 0
        _, last = check_possible(list(queries.last_filtered(runner)))
        origin = Origin(last, is_new, conditioning.last_lags(self._emission(), batch))
        return generating.forecast(self, origin, horizon, covariates, data.form == "series")

    def standard_errors(self, X: Data, sample_weight: Data = None) -> Arrays:
        """Compute the standard error of each parameter, from the observed information.

        It warns where the information is singular, or the model is not at an optimum for X. A
        model may have up to 2,000 free parameters. See :doc:`/inference`.

        Parameters
        ----------
        X : batch of sequences, one series or dask.bag.Bag
            The training data.
        sample_weight : array-like of shape (n_samples,), default=None
            Its weights, as ``fit`` had them.

        Returns
        -------
        dict of ndarray
            Keyed and shaped like the fitted attributes, as in ``"transmat_"``, ``"means_"`` or
            ``"step__means_"``. An error is 0 for a fixed or forbidden entry, and NaN for one that
            is on a boundary or that X doesn't determine.
        """
        return assessment.standard_errors(self, X, sample_weight)

    def summary(self, X: Data, sample_weight: Data = None, *, level: float = 0.95) -> ModelSummary:
        """Tabulate the estimates with their standard errors and confidence intervals.

        Parameters
        ----------
        X, sample_weight
            As for ``standard_errors``.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        ModelSummary
            It prints as a table, which has each state's mean stay and long-run share too, and the
            log-likelihood, AIC and BIC.
        """
        return assessment.summary(self, X, sample_weight, level)

    def residuals(self, X: Data, random_state: Seed = None) -> Any:
        """Compute pseudo-residuals: where each value lies in its forecast from the earlier steps.

        Under the model, those of each column are independent and standard normal. Counts and
        symbols are randomised. Symbols rank as in ``symbols_``, so unless that order means
        something, neither does the sign or size of a single residual.

        Parameters
        ----------
        X : batch of sequences or one series
            The data. The sequences are assumed to go on, even with ``model_end``.
        random_state : int, RandomState or Generator, default=None
            The seed. None uses the estimator's own.

        Returns
        -------
        ndarray or DataFrame
            Shaped like X, with NaN for what the model doesn't score. From an ``HMMEstimator`` with
            named columns, a frame of the emitted ones for each sequence.
        """
        return assessment.residuals(self, X, random_state)

    def stream(self) -> HMMStream:
        """Start filtering one sequence as its observations arrive.

        Returns
        -------
        HMMStream
            It holds a copy of this model, so later fits don't affect it.
        """
        self._model()
        return HMMStream(self)
