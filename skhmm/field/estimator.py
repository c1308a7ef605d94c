"""The hidden Markov field estimator."""

from functools import cache, partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, all_or_nothing, forget_fit, saveable
from .._checks import (
    ParameterError,
    check_flag,
    check_integer,
    check_non_negative,
    check_running_options,
    check_weights,
    make_generator,
    relative_weights,
)
from .._typing import Array, Data, Seed
from ..emissions.base import Emission
from ..emissions.gaussian import Gaussian
from ..emissions.product import Product
from ..models import diagnostics, parts
from ..models.base import drop_weightless
from ..models.hmm import MOST_STATES
from ..sequences.batch import Batch, Outlier
from ..sequences.features import read_input
from ..sequences.mistakes import check_ignored_labels
from ..sequences.numbers import NOTHING_MESSAGE
from ..sequences.packed import Sequences
from ..training.model import standard_order
from .covariance import with_suited_covariance
from .graph import Graph, check_table_size, read_connectivity
from .learning import FieldTrainer, potts_of
from .propagation import HIGHEST_COUPLING, MOST_SWEEPS, Propagation
from .repeats import look_past_repeats
from .sites import Potts, Sites


@saveable
class HiddenMarkovField(ClusterMixin, Estimator):
    """Hidden states on a graph, such as an image's pixels, where neighbours tend to agree.

    The prior is Potts's: each edge whose ends are in the same state multiplies a labelling's
    probability by ``exp(coupling)``. Inference is by belief propagation, which is exact on trees
    alone. X is one field, as a table with one row a site, or a batch of such tables. States are
    sorted as an HMM's are. See :doc:`/fields`.

    Parameters
    ----------
    n_states : int, default=2
        The number of hidden states.
    connectivity : sparse matrix, array-like or callable, default=None
        Of shape ``(n_sites, n_sites)``. Two different sites are neighbours if either of their
        entries is not 0. A function is given each field of X, and returns such a matrix. None
        joins each row to the next.
    emissions : Emission, dict or list, default=None
        What each state emits, as in :class:`HMMEstimator`, but without lags or covariates. None
        is Categorical for text and Gaussian for numbers. If all the columns are numbers, it
        also models any noise that they share, as a colour's channels do.
    coupling : float or "auto", default="auto"
        How strongly neighbours agree, from 0 to 100. "auto" learns it: by maximum likelihood if
        the graph has no loops, and otherwise so as to predict each site best from the rest.
    keep_outliers : bool, default=False
        Whether to train on lone, wild readings, such as hot pixels. By default they are left out,
        with a warning.
    n_init : int, default=6
        The number of starts, which smooth the data by different amounts.
        Each gets a few passes, and the best runs to the end.
    max_iter : int, default=1000
        The most passes in one run of EM.
    tol : float, default=1e-6
        Training has converged when a pass gains less than this a site.
    n_jobs : int, default=None
        The number of threads for the starts; -1 means all cores. Results don't depend on it.
    random_state : int, RandomState or Generator, default=None
        The seed of the starts.
    verbose : int, default=0
        1 shows progress bars.

    Attributes
    ----------
    emissions_ : Emission or dict
        The fitted family, or the fitted family of each part.
    coupling_ : float
        The coupling.
    labels_ : ndarray
        What ``predict`` gives for the training data.
    converged_ : bool
        Whether the last run of EM met ``tol``.
    n_iter_ : int
        The passes that it took.
    n_parameters_ : int
        The free parameters that ``bic`` counts.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.feature_extraction.image import grid_to_graph
    >>> from skhmm import HiddenMarkovField
    >>> truth = np.zeros((40, 40), int)
    >>> truth[10:30, 10:30] = 1
    >>> image = np.random.default_rng(0).normal(truth, 0.6)
    >>> field = HiddenMarkovField(2, connectivity=grid_to_graph(40, 40), random_state=0)
    >>> labels = field.fit_predict(image.reshape(-1, 1)).reshape(40, 40)
    >>> bool(np.mean(labels == truth) > 0.99)
    True
    """

    emissions_: Any
    coupling_: float
    n_parameters_: int

    def __init__(
        self,
        n_states: int = 2,
        *,
        connectivity: Data = None,
        emissions: Any = None,
        coupling: float | str = "auto",
        keep_outliers: bool = False,
        n_init: int = 6,
        max_iter: int = 1000,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_states = n_states
        self.connectivity = connectivity
        self.emissions = emissions
        self.coupling = coupling
        self.keep_outliers = keep_outliers
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters, and if ``deep``, those of each part of ``emissions``."""
        return super().get_params(deep) | parts.nested_params(self.emissions if deep else None)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, those of the parts of ``emissions`` included."""
        return super().set_params(**parts.resolve_nested(self.emissions, params))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _check_params(self) -> None:
        check_integer("n_states", self.n_states, high=MOST_STATES)
        check_flag("keep_outliers", self.keep_outliers)
        check_integer("n_init", self.n_init)
        check_integer("max_iter", self.max_iter)
        check_non_negative("tol", self.tol)
        check_running_options(self.n_jobs, self.verbose)
        emission = parts.make_emission(self.emissions, None)
        emission._check_settings()
        for family in parts.families_of(emission):
            for name, value in family.get_params().items():
                if (name.endswith("lags") and value) or (
                    name.endswith("covariates") and value is not None
                ):
                    raise ParameterError(
                        f"A field's emissions can't be regressions, but one has {name}={value!r}. "
                        "Leave it out."
                    )

    def _read(self, X: Data, y: Data = None, reset: bool = False) -> Sequences:
        if not reset:
            check_is_fitted(self)
        named = parts.read_parts(self.emissions)
        columns = [column for part in named for column in part.columns] if named else None
        # The checks for mistakes are about series, and would take an image's margin for padding.
        is_chain = self.connectivity is None
        data = read_input(self, X, "steps", reset=reset, columns=columns, check=is_chain)
        check_ignored_labels(y, data)
        return parts.named_by(data, columns)

    def _graph(self, X: Data, data: Sequences, numbers: Array, n_states: int) -> Graph:
        """Join the fields of the data, which have these positions in X, into one graph."""
        given, lengths = self.connectivity, data.lengths.tolist()
        if callable(given):
            fields = [X] if data.form == "series" else list(X)
            pairs = zip(numbers, lengths, strict=True)
            blocks = [read_connectivity(given(fields[i]), n, n_states) for i, n in pairs if n]
        else:
            read = cache(lambda n_sites: read_connectivity(given, n_sites, n_states))
            blocks = [read(n) for n in lengths if n]
        check_table_size(sum(lengths), sum(block.nnz for block in blocks), n_states)
        if not blocks:
            raise ValueError("X has no sites: every field in it is empty.")
        return Graph.of(blocks[0] if len(blocks) == 1 else sparse.block_diag(blocks, "csr"))

    def _emission(self) -> Emission:
        """The parameters, checked each time: users may edit them, and kernels trust them."""
        fitted = Product(self.emissions_) if isinstance(self.emissions_, dict) else self.emissions_
        return fitted._checked(parts.families_of(fitted)[0].n_states_)

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learn the emissions and the coupling, and label the sites.

        Parameters
        ----------
        X : array-like of shape (n_sites, n_columns), or a batch of those
            One field, or several. Any value may be missing.
        y : array-like of shape (n_samples,), default=None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each field of a batch counts. If most weights are below 1, they are
            taken as relative to their median. The sites of one field must weigh the same.

        Returns
        -------
        self
            The fitted estimator. If fitting fails, the estimator is left as it was.
        """
        self._check_params()
        is_auto = isinstance(self.coupling, str) and self.coupling == "auto"
        coupling = None if is_auto else _check_coupling("coupling, unless 'auto',", self.coupling)
        rng = make_generator(self.random_state)
        forget_fit(self)
        everything = self._read(X, y, reset=True)
        data, weights, numbers = drop_weightless(everything, sample_weight)
        graph, weights = self._graph(X, data, numbers, self.n_states), relative_weights(weights)

        emission = parts.make_emission(self.emissions, data)
        emission = emission._fit_encoder([emission._summarise(data, weights)], None, {})
        emission = emission._for_training(self.n_states, {}, {})
        outliers: list[Outlier] = []
        values = emission._encode(data, True, None if self.keep_outliers else outliers)
        batch = Batch(values, data.offsets, weights, numbers=numbers, outliers=outliers)
        batch.is_series = data.form == "series"
        if not batch.count_observed(enough=1):
            raise ValueError(NOTHING_MESSAGE)
        sites = Sites.of(graph, values, weights.repeat(data.lengths), graph.rows)
        if self.emissions is None and type(emission) is Gaussian:
            emission = with_suited_covariance(emission, sites)
        trainer = FieldTrainer(coupling, self.max_iter, self.tol, self.verbose)
        fit_to = partial(trainer.fit, emission, self.n_init, self.n_jobs, rng)
        fit = look_past_repeats(sites, fit_to)

        order = standard_order(fit.model.emission)
        emission = fit.model.emission._reorder(order, fit.statistics)[0]._after_training()
        self.emissions_ = emission.parts if type(emission) is Product else emission
        self.coupling_ = potts_of(fit).coupling
        self.converged_, self.n_iter_ = fit.converged, len(fit.history)
        self.n_parameters_ = emission._count_free(np.ones((self.n_states,) * 2, bool)) + is_auto
        columns = data.channel_names or range(data.n_channels)
        findings = [
            *diagnostics.outliers(batch),
            *diagnostics.convergence(type(self).__name__, fit, self.max_iter),
            *diagnostics.floored_variances(emission, fit.statistics["occupancy"][order], columns),
        ]
        del fit, sites  # their tables would double the memory that labelling takes
        beliefs = self._beliefs(X, everything, graph if data is everything else None)
        self.labels_ = everything.shape_like_input(beliefs.argmax(axis=1))
        diagnostics.warn_of(findings)
        return self

    def _infer(
        self, X: Data, data: Sequences, graph: Graph | None = None, as_trained: bool = False
    ) -> tuple[Sites, Propagation]:
        emission = self._emission()
        coupling = _check_coupling("coupling_", self.coupling_)
        graph = graph or self._graph(X, data, np.arange(len(data)), emission.n_states_)
        values = emission._encode(data, True, [] if as_trained and not self.keep_outliers else None)
        sites = Sites.of(graph, values, np.ones(graph.n_sites), graph.rows)
        return sites, sites.propagation(emission).run(coupling, MOST_SWEEPS)

    def _beliefs(self, X: Data, data: Sequences, graph: Graph | None = None) -> Array:
        sites, propagation = self._infer(X, data, graph)
        if propagation.tops.min() == -np.inf:
            raise sites.explain_impossible((Potts(self.coupling_), self._emission()))
        return sites.graph.in_given_order(propagation.conclude(sites.weights)[0])

    def predict(self, X: Data) -> Array:
        """Find the most probable state of each site.

        Parameters
        ----------
        X : array-like of shape (n_sites, n_columns), or a batch of those
            One field, or several.

        Returns
        -------
        ndarray
            ``(n_sites,)`` for one field, ``(n_fields, n_sites)`` for a 3-D array, and otherwise a
            1-D object array with the states of each field.
        """
        data = self._read(X)
        return data.shape_like_input(self._beliefs(X, data).argmax(axis=1))

    def predict_proba(self, X: Data) -> Array:
        """Compute the probability of each state at each site, given the whole field.

        Parameters
        ----------
        X : array-like of shape (n_sites, n_columns), or a batch of those
            One field, or several.

        Returns
        -------
        ndarray
            Shaped as ``predict`` returns, with a last axis of ``n_states``.
        """
        data = self._read(X)
        return data.shape_like_input(self._beliefs(X, data))

    def score_samples(self, X: Data) -> Array:
        """Compute the log-likelihood of each site's data, given that of all the other sites.

        Parameters
        ----------
        X : array-like of shape (n_sites, n_columns), or a batch of those
            One field, or several.

        Returns
        -------
        ndarray of shape (n_samples,)
            A value for each site of one field, or their sum for each field of a batch. A missing
            site scores 0, and an impossible one ``-inf``.
        """
        data = self._read(X)
        sites, propagation = self._infer(X, data)
        scores = sites.graph.in_given_order(propagation.leave_one_out())
        return scores if data.form == "series" else Batch((), data.offsets).sum_by_sequence(scores)

    def _penalised(self, X: Data, y: Data, sample_weight: Data) -> tuple[float, float]:
        """Return the samples' weighted scores less BIC's penalty, and the sum of their weights."""
        data = self._read(X, y)
        sites, propagation = self._infer(X, data, as_trained=True)
        weights = check_weights(sample_weight, data.n_samples)
        by_row = weights if data.form == "series" else weights.repeat(data.lengths)
        by_site, n_sites = by_row[sites.graph.rows], sites.graph.n_sites
        n_observed = Batch(sites.values, np.array([0, n_sites])).count_observed() * by_site.mean()
        n_parameters = check_non_negative("n_parameters_", self.n_parameters_)
        penalty = n_parameters * np.log(max(n_observed, 1)) / 2
        scores = np.where(by_site > 0, propagation.leave_one_out(), 0.0)
        return scores @ by_site - penalty, weights.sum()

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Compute the mean of ``score_samples``, less a penalty for the number of parameters.

        A state that no site uses costs a field nothing, so without the penalty a search could
        not tell enough states from too many.

        Parameters
        ----------
        X : array-like of shape (n_sites, n_columns), or a batch of those
            One field, or several.
        y : array-like of shape (n_samples,), default=None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each sample counts.

        Returns
        -------
        float
            ``-bic(X) / (2 * n_samples)``. Higher is better.
        """
        total, weight = self._penalised(X, y, sample_weight)
        return float(total / weight)

    def bic(self, X: Data) -> float:
        """Compute the Bayesian information criterion, ``p log n - 2 log L``.

        Parameters
        ----------
        X : array-like of shape (n_sites, n_columns), or a batch of those
            One field, or several.

        Returns
        -------
        float
            Lower is better. ``log L`` is the sum of ``score_samples(X)``, without the outliers
            that ``fit`` leaves out, and ``n`` counts the observed sites.
        """
        return float(-2 * self._penalised(X, None, None)[0])


def _check_coupling(name: str, value: object) -> float:
    if (coupling := check_non_negative(name, value)) > HIGHEST_COUPLING:
        raise ParameterError(f"{name} must be at most {HIGHEST_COUPLING}; got {value!r}.")
    return coupling
