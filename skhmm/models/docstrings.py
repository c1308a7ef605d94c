"""Docstring sections that the HMM estimators share."""

from .._base import Class

_SECTIONS = {
    "n_states": """
    n_states : int, default=3
        The number of hidden states, at most 5,000.""",
    "alphabet": """
    symbols : str or list of hashables, default=None
        The alphabet, in order. None takes the symbols that ``fit`` sees, sorted.
    handle_unknown : {"auto", "smooth", "error"}, default="auto"
        What a symbol outside the alphabet does. "smooth" gives it ``unknown_prob_`` in every
        state. "auto" is "error" if ``symbols`` is given, and "smooth" otherwise.""",
    "symbol_parameters": """
    emission_prior : float, default=0.2
        A pseudo-count added to each emission count; 0 gives plain maximum likelihood.
    emissionprob_init : array-like, default=None
        Where ``emissionprob_`` starts. Zeros stay zero.""",
    "gaussian_parameters": """
    covariance_type : {"diag", "full", "tied", "spherical"}, default="diag"
        The form of the covariances, as in ``sklearn.mixture``. "spherical" has one variance for
        all channels, so it alone depends on their units.
    reg_covar : float, default=1e-3
        A floor under variances (eigenvalues, for matrices), as a fraction of ``spread_ ** 2``.
    means_init, covariances_init : array-like, default=None
        Where ``means_`` and ``covariances_`` start.""",
    "common_parameters": """
    topology : str or boolean array of shape (n_states, n_states), default="ergodic"
        The allowed moves: "ergodic" (all), "left-right" (stay or advance), "left-right-skip"
        (may skip one), "parallel" (two left-right branches that share a first and a last state)
        or "chain" (one state a position; the last repeats). All the named ones but "ergodic"
        start in state 0.
    model_end : bool, default=False
        Whether to learn where sequences stop, in ``endprob_``.
    algorithm : {"baum-welch", "viterbi"}, default="baum-welch"
        Whether to re-estimate from all paths or from the best ones.
    transition_prior : float, default=0.01
        A pseudo-count added to each allowed start, move and end.
    startprob_init : array-like of shape (n_states,), default=None
        Where ``startprob_`` starts. Zeros stay zero.
    transmat_init : array-like of shape (n_states, n_states), default=None
        Where ``transmat_`` starts. Zeros stay zero. With ``model_end``, what a row lacks of 1
        is its probability of ending; if no row lacks any, the ends are learned from scratch.
    fixed : tuple of str, default=()
        Parameters that stay at their ``*_init``, such as ``("transmat",)``.
    n_init : int or "auto", default="auto"
        The number of starts. Each gets 20 passes, and the best two run to the end. "auto" is 10,
        or 1 where the starts would all be alike.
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
        1 shows progress bars.""",
    "alphabet_attributes": """
    symbols_ : ndarray of shape (n_symbols,)
        The alphabet.
    unknown_prob_ : float
        The probability of a symbol outside it: half an occurrence in the training data.""",
    "gaussian_attributes": """
    centre_, spread_ : ndarray of shape (n_channels,)
        The median and a robust standard deviation of each training channel.""",
    "common_attributes": """
    startprob_ : ndarray of shape (n_states,)
        The probability of starting in each state.
    transmat_ : ndarray of shape (n_states, n_states)
        The probability of moving from the row's state to the column's.
    endprob_ : ndarray of shape (n_states,)
        With ``model_end``, the probability of stopping; with a row of ``transmat_`` it sums to 1.
    converged_ : bool
        Whether the winning start met ``tol``.
    n_iter_ : int
        The passes that it took.
    history_ : ndarray of shape (n_passes,)
        Its log-likelihood plus log prior, pass by pass.
    statistics_ : dict of ndarray
        The sufficient statistics behind the parameters, from which ``partial_fit`` goes on.
    n_parameters_ : int
        The free parameters that ``aic`` and ``bic`` count.
    n_steps_seen_ : float
        The weighted number of training steps.""",
}


def fill_sections(cls: Class) -> Class:
    """Replace each ``<name>`` line of a class's docstring by that section."""
    indent = "\n    " if "\n    Parameters" in (cls.__doc__ or "") else "\n"  # 3.13 dedents
    for name, text in _SECTIONS.items():
        section = text.replace("\n    ", indent)
        cls.__doc__ = (cls.__doc__ or "").replace(f"{indent}<{name}>", section)
    return cls
