"""The HMM for counts."""

from typing import Any, Self

import numpy as np

from .._base import public
from .._typing import Seed
from ..emissions.poisson import Poisson
from ..sequences.mapped import blocks
from ..sequences.packed import Sequences
from .docstrings import fill_sections
from .hmm import BaseHMM
from .numeric import NumericModel

_LARGEST_COUNT = 2**53


@public
@fill_sections
class PoissonHMMEstimator(NumericModel, BaseHMM):
    """A hidden Markov model in which each state emits Poisson counts.

    The channels are independent, given the state. Learned ergodic states are sorted by their
    rate in the first channel.

    Parameters
    ----------
    <n_states>
    rates_init : array-like of shape (n_states, n_channels), default=None
        Where ``rates_`` starts.
    <common_parameters>

    Attributes
    ----------
    rates_ : ndarray of shape (n_states, n_channels)
        The mean count in each state. A learned rate is at least 1e-8.
    <common_attributes>

    Examples
    --------
    >>> import numpy as np
    >>> from skhmm import PoissonHMMEstimator
    >>> counts = np.array([[1], [0], [2], [1], [19], [21], [20], [1], [1]])
    >>> PoissonHMMEstimator(n_states=2, random_state=0).fit(counts).rates_.round()
    array([[ 1.],
           [20.]])
    """

    _emission_names = ("rates",)
    rates_init: Any

    def __init__(
        self,
        n_states: int = 3,
        *,
        rates_init: Any = None,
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
        cls, *, startprob: Any, transmat: Any, rates: Any, endprob: Any = None, **params: Any
    ) -> Self:
        """Build a model from known parameters.

        Parameters
        ----------
        startprob : array-like of shape (n_states,)
            The probability of starting in each state.
        transmat : array-like of shape (n_states, n_states)
            The probability of each move.
        rates : array-like of shape (n_states, n_channels) or (n_states,)
            The mean count in each state.
        endprob : array-like of shape (n_states,), default=None
            The probability of stopping in each state, if the model has an end.
        **params : dict
            Other constructor parameters.

        Returns
        -------
        self
            A model that needs no ``fit``. If it is fitted, it starts from these parameters.
        """
        given = {"startprob": startprob, "transmat": transmat, "rates": rates, "endprob": endprob}
        model = cls._unfitted_from(given, params)
        if model.rates_init.ndim < 2:
            model.rates_init = model.rates_init.reshape(-1, 1)
        model.n_features_in_ = max(model.rates_init.shape[1], 1)
        return model._become(endprob)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        tags.input_tags.positive_only = True
        return tags

    def _encode(self, data: Sequences, warn: bool = True) -> Sequences:
        encoded = super()._encode(data)
        for _, counts in blocks(encoded.values):
            for is_wrong, problem in (
                (counts < 0, "Negative values in data: X holds the negative count"),
                (np.floor(counts) < counts, "X holds the fractional count"),
                (counts > _LARGEST_COUNT, "X holds a count above 2**53,"),
            ):
                if is_wrong.any():
                    raise ValueError(
                        f"{problem} {counts[is_wrong][0]:g}. PoissonHMMEstimator takes whole "
                        "numbers from 0 up; use GaussianHMMEstimator for other values."
                    )
        return encoded

    def _family(self, n_states: int) -> Poisson:
        return Poisson(n_states, self.n_features_in_)
