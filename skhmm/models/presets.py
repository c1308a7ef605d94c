"""HMMs with one family, whose settings and fitted parameters stand on the estimator itself."""

from collections.abc import Collection, Hashable

from numpy.typing import ArrayLike

from .._typing import Fixed, Seed
from ..emissions import Categorical, Gaussian, GaussianMixture, Poisson
from ..emissions.arc import ArcCategorical
from ..transitions.topology import TopologyLike
from .flat import preset
from .hmm import HMMEstimator


@preset(Categorical)
class MultinomialHMMEstimator(HMMEstimator):
    """A hidden Markov model in which each state emits one symbol a step.

    Symbols are any hashable values: characters, words, integers. hmmlearn calls this model
    ``CategoricalHMM``. Learned ergodic states are sorted by the mean position in ``symbols_``
    of what they emit.

    Parameters
    ----------
    n_states : int, default=3
        The number of hidden states, at most 5,000.
    symbols : str or list of hashables, default=None
        The alphabet, in order. None takes the symbols that ``fit`` sees, sorted.
    handle_unknown : {"auto", "smooth", "error"}, default="auto"
        What a symbol outside the alphabet does. "smooth" gives it ``unknown_prob_`` in every
        state. "auto" is "error" if ``symbols`` is given, and "smooth" otherwise.
    emission_prior : float or array-like, default=0.2
        A pseudo-count added to each emission count; 0 gives plain maximum likelihood. An array
        gives one for each of ``symbols_``, or is shaped like ``emissionprob_``.
    emissionprob_init : array-like, default=None
        Where ``emissionprob_`` starts. Zeros stay zero.
    topology : str or boolean array of shape (n_states, n_states), default="ergodic"
        The allowed moves: "ergodic", "left-right", "left-right-skip", "parallel" or "chain".
    model_end : bool, default=False
        Whether to learn where sequences stop, in ``endprob_``.
    stationary_start : bool, default=False
        Whether ``startprob_`` is the chain's stationary distribution.
    durations, max_duration
        The distribution of how long each state lasts, and its limit; see :doc:`/durations`.
    algorithm : {"baum-welch", "viterbi"}, default="baum-welch"
        Whether to re-estimate from all paths or from the best ones.
    transition_prior : float or array-like, default=0.01
        A pseudo-count added to each allowed start, move and end.
    startprob_init, transmat_init, duration_proba_init : array-like, default=None
        Where those fitted attributes start. Zeros stay zero.
    fixed : tuple of str or dict, default=()
        Parameters that stay at their ``*_init``, such as ``("transmat",)``, or a mask for each.
    keep_outliers : bool, default=False
        Has no effect on symbols.
    n_init : int or "auto", default="auto"
        The number of starts.
    max_iter : int, default=1000
        The most passes over the data in one start.
    tol : float, default=1e-6
        Training has converged when a pass gains less than this a step.
    warm_start : bool, default=False
        Whether ``fit`` continues from the last fit.
    n_jobs, random_state, verbose
        The number of threads, the seed, and whether to show progress.

    Attributes
    ----------
    emissionprob_ : ndarray of shape (n_states, n_symbols)
        The probability of each symbol in each state.
    symbols_ : ndarray of shape (n_symbols,)
        The alphabet.
    unknown_prob_ : float
        The probability of a symbol outside it: half an occurrence in the training data.
    startprob_, transmat_, endprob_, duration_proba_, converged_, n_iter_, history_, n_parameters_
        As in :class:`HMMEstimator`, which describes the shared parameters in full too.

    Examples
    --------
    >>> from skhmm import MultinomialHMMEstimator
    >>> X = ["aaaaaabbbbbb", "bbbbbbaaaa", "aaaaaaaabbbbb"]
    >>> model = MultinomialHMMEstimator(n_states=2, random_state=0).fit(X)
    >>> model.predict(["aaabbb"])[0]
    array([0, 0, 0, 1, 1, 1])
    """

    def __init__(
        self,
        n_states: int = 3,
        *,
        symbols: Collection[Hashable] | None = None,
        handle_unknown: str = "auto",
        emission_prior: ArrayLike = 0.2,
        emissionprob_init: ArrayLike | None = None,
        topology: TopologyLike = "ergodic",
        model_end: bool = False,
        stationary_start: bool = False,
        durations: str | None = None,
        max_duration: int | str = "auto",
        algorithm: str = "baum-welch",
        transition_prior: float | ArrayLike = 0.01,
        startprob_init: ArrayLike | None = None,
        transmat_init: ArrayLike | None = None,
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


@preset(ArcCategorical)
class ArcEmissionHMMEstimator(HMMEstimator):
    """A hidden Markov model in which each move emits a symbol: a Mealy machine.

    T symbols take T moves. ``startprob_`` is about the state before the first of them, and a
    path lists the state that each move reaches. A decoded path's probability sums over the
    state before it.

    Parameters
    ----------
    n_states : int, default=3
        The number of hidden states, at most 5,000.
    symbols : str or list of hashables, default=None
        The alphabet, in order. None takes the symbols that ``fit`` sees, sorted.
    handle_unknown : {"auto", "smooth", "error"}, default="auto"
        What a symbol outside the alphabet does. "smooth" gives it ``unknown_prob_`` in every
        state. "auto" is "error" if ``symbols`` is given, and "smooth" otherwise.
    emission_prior : float or array-like, default=0.2
        A pseudo-count added to each emission count; 0 gives plain maximum likelihood. An array
        gives one for each of ``symbols_``, or is shaped like ``emissionprob_``.
    emissionprob_init : array-like, default=None
        Where ``emissionprob_`` starts. Zeros stay zero.
    topology : str or boolean array of shape (n_states, n_states), default="ergodic"
        The allowed moves: "ergodic", "left-right", "left-right-skip", "parallel" or "chain".
    model_end : bool, default=False
        Whether to learn where sequences stop, in ``endprob_``.
    stationary_start : bool, default=False
        Whether ``startprob_`` is the chain's stationary distribution.
    durations, max_duration
        The distribution of how long each state lasts, and its limit; see :doc:`/durations`.
    algorithm : {"baum-welch", "viterbi"}, default="baum-welch"
        Whether to re-estimate from all paths or from the best ones.
    transition_prior : float or array-like, default=0.01
        A pseudo-count added to each allowed start, move and end.
    startprob_init, transmat_init, duration_proba_init : array-like, default=None
        Where those fitted attributes start. Zeros stay zero.
    fixed : tuple of str or dict, default=()
        Parameters that stay at their ``*_init``, such as ``("transmat",)``, or a mask for each.
    keep_outliers : bool, default=False
        Has no effect on symbols.
    n_init : int or "auto", default="auto"
        The number of starts.
    max_iter : int, default=1000
        The most passes over the data in one start.
    tol : float, default=1e-6
        Training has converged when a pass gains less than this a step.
    warm_start : bool, default=False
        Whether ``fit`` continues from the last fit.
    n_jobs, random_state, verbose
        The number of threads, the seed, and whether to show progress.

    Attributes
    ----------
    emissionprob_ : ndarray of shape (n_states, n_states, n_symbols)
        The probability of each symbol on the move from one state to another. A move that can't
        happen may have all zeros.
    symbols_ : ndarray of shape (n_symbols,)
        The alphabet.
    unknown_prob_ : float
        The probability of a symbol outside it: half an occurrence in the training data.
    startprob_, transmat_, endprob_, duration_proba_, converged_, n_iter_, history_, n_parameters_
        As in :class:`HMMEstimator`, which describes the shared parameters in full too.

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

    __init__ = MultinomialHMMEstimator.__init__


@preset(Gaussian)
class GaussianHMMEstimator(HMMEstimator):
    """A hidden Markov model in which each state emits from a normal distribution.

    Missing steps and channels are marginalised exactly. Learned ergodic states are sorted by
    their mean in the first channel or, where that hardly differs, by their variance.

    Parameters
    ----------
    n_states : int, default=3
        The number of hidden states, at most 5,000.
    covariance_type : {"diag", "full", "tied", "spherical"}, default="diag"
        The form of the covariances, as in ``sklearn.mixture``. "spherical" has one variance for
        all channels, so it alone depends on their units.
    reg_covar : float or "auto", default="auto"
        A floor under variances (eigenvalues, for matrices), as a fraction of ``spread_ ** 2``.
        "auto" is 0.001, and less for states that really are narrower.
    means_init, covariances_init : array-like, default=None
        Where ``means_`` and ``covariances_`` start.
    topology : str or boolean array of shape (n_states, n_states), default="ergodic"
        The allowed moves: "ergodic", "left-right", "left-right-skip", "parallel" or "chain".
    model_end : bool, default=False
        Whether to learn where sequences stop, in ``endprob_``.
    stationary_start : bool, default=False
        Whether ``startprob_`` is the chain's stationary distribution.
    durations, max_duration
        The distribution of how long each state lasts, and its limit; see :doc:`/durations`.
    algorithm : {"baum-welch", "viterbi"}, default="baum-welch"
        Whether to re-estimate from all paths or from the best ones.
    transition_prior : float or array-like, default=0.01
        A pseudo-count added to each allowed start, move and end.
    startprob_init, transmat_init, duration_proba_init : array-like, default=None
        Where those fitted attributes start. Zeros stay zero.
    fixed : tuple of str or dict, default=()
        Parameters that stay at their ``*_init``, such as ``("transmat",)``, or a mask for each.
    keep_outliers : bool, default=False
        Whether to train on lone, wild readings, such as one -9999.
    n_init : int or "auto", default="auto"
        The number of starts.
    max_iter : int, default=1000
        The most passes over the data in one start.
    tol : float, default=1e-6
        Training has converged when a pass gains less than this a step.
    warm_start : bool, default=False
        Whether ``fit`` continues from the last fit.
    n_jobs, random_state, verbose
        The number of threads, the seed, and whether to show progress.

    Attributes
    ----------
    means_ : ndarray of shape (n_states, n_channels)
        Each state's mean.
    covariances_ : ndarray
        ``(n_states, n_channels)`` if "diag", ``(n_states, n_channels, n_channels)`` if "full",
        ``(n_channels, n_channels)`` if "tied", and ``(n_states,)`` if "spherical".
    centre_, spread_ : ndarray of shape (n_channels,)
        The median and a robust standard deviation of each training channel.
    startprob_, transmat_, endprob_, duration_proba_, converged_, n_iter_, history_, n_parameters_
        As in :class:`HMMEstimator`, which describes the shared parameters in full too.

    Examples
    --------
    >>> import numpy as np
    >>> from skhmm import GaussianHMMEstimator
    >>> series = np.array([[0.1], [-0.2], [0.0], [5.1], [4.8], [5.2], [0.2], [-0.1]])
    >>> GaussianHMMEstimator(n_states=2, random_state=0).fit(series).predict(series)
    array([0, 0, 0, 1, 1, 1, 0, 0])
    """

    def __init__(
        self,
        n_states: int = 3,
        *,
        covariance_type: str = "diag",
        reg_covar: float | str = "auto",
        means_init: ArrayLike | None = None,
        covariances_init: ArrayLike | None = None,
        topology: TopologyLike = "ergodic",
        model_end: bool = False,
        stationary_start: bool = False,
        durations: str | None = None,
        max_duration: int | str = "auto",
        algorithm: str = "baum-welch",
        transition_prior: float | ArrayLike = 0.01,
        startprob_init: ArrayLike | None = None,
        transmat_init: ArrayLike | None = None,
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


@preset(GaussianMixture)
class GaussianMixtureHMMEstimator(HMMEstimator):
    """A hidden Markov model in which each state emits from a mixture of normal distributions.

    Learned ergodic states are sorted by their overall mean or variance, as Gaussian ones are.

    Parameters
    ----------
    n_states : int, default=3
        The number of hidden states, at most 5,000.
    n_mix : int, default=2
        The number of components in each state, at most 1,000.
    weights_init : array-like of shape (n_states, n_mix), default=None
        Where ``weights_`` starts.
    covariance_type : {"diag", "full", "tied", "spherical"}, default="diag"
        The form of the covariances, as in ``sklearn.mixture``. "spherical" has one variance for
        all channels, so it alone depends on their units.
    reg_covar : float or "auto", default="auto"
        A floor under variances (eigenvalues, for matrices), as a fraction of ``spread_ ** 2``.
        "auto" is 0.001, and less for states that really are narrower.
    means_init, covariances_init : array-like, default=None
        Where ``means_`` and ``covariances_`` start.
    topology : str or boolean array of shape (n_states, n_states), default="ergodic"
        The allowed moves: "ergodic", "left-right", "left-right-skip", "parallel" or "chain".
    model_end : bool, default=False
        Whether to learn where sequences stop, in ``endprob_``.
    stationary_start : bool, default=False
        Whether ``startprob_`` is the chain's stationary distribution.
    durations, max_duration
        The distribution of how long each state lasts, and its limit; see :doc:`/durations`.
    algorithm : {"baum-welch", "viterbi"}, default="baum-welch"
        Whether to re-estimate from all paths or from the best ones.
    transition_prior : float or array-like, default=0.01
        A pseudo-count added to each allowed start, move and end.
    startprob_init, transmat_init, duration_proba_init : array-like, default=None
        Where those fitted attributes start. Zeros stay zero.
    fixed : tuple of str or dict, default=()
        Parameters that stay at their ``*_init``, such as ``("transmat",)``, or a mask for each.
    keep_outliers : bool, default=False
        Whether to train on lone, wild readings, such as one -9999.
    n_init : int or "auto", default="auto"
        The number of starts.
    max_iter : int, default=1000
        The most passes over the data in one start.
    tol : float, default=1e-6
        Training has converged when a pass gains less than this a step.
    warm_start : bool, default=False
        Whether ``fit`` continues from the last fit.
    n_jobs, random_state, verbose
        The number of threads, the seed, and whether to show progress.

    Attributes
    ----------
    weights_ : ndarray of shape (n_states, n_mix)
        The share of each component in its state.
    means_ : ndarray of shape (n_states, n_mix, n_channels)
        Each component's mean.
    covariances_ : ndarray
        For each state, what ``sklearn.mixture.GaussianMixture`` holds. So "tied" shares one
        matrix among the components of a state.
    centre_, spread_ : ndarray of shape (n_channels,)
        The median and a robust standard deviation of each training channel.
    startprob_, transmat_, endprob_, duration_proba_, converged_, n_iter_, history_, n_parameters_
        As in :class:`HMMEstimator`, which describes the shared parameters in full too.

    Examples
    --------
    >>> import numpy as np
    >>> from skhmm import GaussianMixtureHMMEstimator
    >>> series = np.random.default_rng(0).normal(size=(300, 2))
    >>> GaussianMixtureHMMEstimator(2, n_mix=3, random_state=0).fit(series).means_.shape
    (2, 3, 2)
    """

    def __init__(
        self,
        n_states: int = 3,
        *,
        n_mix: int = 2,
        weights_init: ArrayLike | None = None,
        covariance_type: str = "diag",
        reg_covar: float | str = "auto",
        means_init: ArrayLike | None = None,
        covariances_init: ArrayLike | None = None,
        topology: TopologyLike = "ergodic",
        model_end: bool = False,
        stationary_start: bool = False,
        durations: str | None = None,
        max_duration: int | str = "auto",
        algorithm: str = "baum-welch",
        transition_prior: float | ArrayLike = 0.01,
        startprob_init: ArrayLike | None = None,
        transmat_init: ArrayLike | None = None,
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


@preset(Poisson)
class PoissonHMMEstimator(HMMEstimator):
    """A hidden Markov model in which each state emits Poisson counts.

    The channels are independent, given the state. Learned ergodic states are sorted by their
    rate in the first channel.

    Parameters
    ----------
    n_states : int, default=3
        The number of hidden states, at most 5,000.
    rates_init : array-like of shape (n_states, n_channels), default=None
        Where ``rates_`` starts.
    topology : str or boolean array of shape (n_states, n_states), default="ergodic"
        The allowed moves: "ergodic", "left-right", "left-right-skip", "parallel" or "chain".
    model_end : bool, default=False
        Whether to learn where sequences stop, in ``endprob_``.
    stationary_start : bool, default=False
        Whether ``startprob_`` is the chain's stationary distribution.
    durations, max_duration
        The distribution of how long each state lasts, and its limit; see :doc:`/durations`.
    algorithm : {"baum-welch", "viterbi"}, default="baum-welch"
        Whether to re-estimate from all paths or from the best ones.
    transition_prior : float or array-like, default=0.01
        A pseudo-count added to each allowed start, move and end.
    startprob_init, transmat_init, duration_proba_init : array-like, default=None
        Where those fitted attributes start. Zeros stay zero.
    fixed : tuple of str or dict, default=()
        Parameters that stay at their ``*_init``, such as ``("transmat",)``, or a mask for each.
    keep_outliers : bool, default=False
        Whether to train on lone, wild readings, such as one -9999.
    n_init : int or "auto", default="auto"
        The number of starts.
    max_iter : int, default=1000
        The most passes over the data in one start.
    tol : float, default=1e-6
        Training has converged when a pass gains less than this a step.
    warm_start : bool, default=False
        Whether ``fit`` continues from the last fit.
    n_jobs, random_state, verbose
        The number of threads, the seed, and whether to show progress.

    Attributes
    ----------
    rates_ : ndarray of shape (n_states, n_channels)
        The mean count in each state. A learned rate is at least 1e-8.
    startprob_, transmat_, endprob_, duration_proba_, converged_, n_iter_, history_, n_parameters_
        As in :class:`HMMEstimator`, which describes the shared parameters in full too.

    Examples
    --------
    >>> import numpy as np
    >>> from skhmm import PoissonHMMEstimator
    >>> counts = np.array([[1], [0], [2], [1], [19], [21], [20], [1], [1]])
    >>> PoissonHMMEstimator(n_states=2, random_state=0).fit(counts).rates_.round()
    array([[ 1.],
           [20.]])
    """

    def __init__(
        self,
        n_states: int = 3,
        *,
        rates_init: ArrayLike | None = None,
        topology: TopologyLike = "ergodic",
        model_end: bool = False,
        stationary_start: bool = False,
        durations: str | None = None,
        max_duration: int | str = "auto",
        algorithm: str = "baum-welch",
        transition_prior: float | ArrayLike = 0.01,
        startprob_init: ArrayLike | None = None,
        transmat_init: ArrayLike | None = None,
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
