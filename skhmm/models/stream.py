"""Filtering one sequence as it arrives."""

import copy
from typing import TYPE_CHECKING

import numpy as np

from .._base import saveable
from .._typing import Array, Data, Seed
from ..sequences.batch import Batch
from ..sequences.features import fitted_width
from ..sequences.streamed import read_steps
from . import conditioning, generating
from .conditioning import Lags
from .generating import Origin
from .parts import alphabet_of, has_symbols
from .results import Forecast
from .stepping import stepper

if TYPE_CHECKING:
    from .hmm import HMMEstimator


@saveable
class HMMStream:
    """Filters observations as they arrive, in constant memory. It can be pickled midway.

    Get one from a fitted model's ``stream()``.

    Parameters
    ----------
    model : fitted HMM
        The model, which is copied. To filter with other parameters, start a new stream.

    Attributes
    ----------
    log_likelihood_ : float
        The log-likelihood of all the steps so far.
    n_steps_ : int
        How many steps there have been.

    Examples
    --------
    >>> from skhmm import MultinomialHMMEstimator
    >>> model = MultinomialHMMEstimator.from_parameters(
    ...     startprob=[0.5, 0.5],
    ...     transmat=[[0.9, 0.1], [0.1, 0.9]],
    ...     emissionprob=[[0.8, 0.2], [0.2, 0.8]],
    ...     symbols="ab",
    ... )
    >>> stream = model.stream()
    >>> stream.update("a")
    array([[0.8, 0.2]])
    >>> stream.update("ab").round(2)
    array([[0.92, 0.08],
           [0.56, 0.44]])
    """

    _lags: Lags = {}

    def __init__(self, model: "HMMEstimator") -> None:
        self.model = copy.deepcopy(model)
        self.log_likelihood_ = 0.0
        self.n_steps_ = 0
        # Kept as logs, since later evidence may need a state whose share has underflowed.
        self._log_filtered = np.zeros(len(model.startprob_))

    def update(self, steps: Data) -> Array:
        """Take in new observations.

        Parameters
        ----------
        steps : one observation, or a sequence of them
            A symbol, a number or a row of channels is one observation. A row may be a list,
            tuple, array, dict, namedtuple or pandas row. None and NaN are missing
            observations. If the steps are refused, the stream is left as it was.

        Returns
        -------
        ndarray of shape (n_new_steps, n_states)
            The probability of each state after each new step.
        """
        engine, lags = stepper(self.model), self._lags if self.n_steps_ else None
        log_before = self._log_filtered if self.n_steps_ else None
        if (found := engine.filter_plain(steps, log_before)) is None:
            batch = self._encode(steps, lags)
            found = engine.filter(batch, log_before)
            lags = conditioning.last_lags(engine.emission, batch, lags)
        if found.log_likelihood == -np.inf:
            raise ValueError("These steps are impossible after the earlier ones, so were left out.")
        if len(found.states):
            self._log_filtered, self._lags = found.log_last, lags or {}
            self.log_likelihood_ += found.log_likelihood
            self.n_steps_ += len(found.states)
        return found.states

    def _encode(self, steps: Data, lags: Lags | None) -> Batch:
        model = self.model
        width = fitted_width(model) or len(model._columns() or ())
        family = model._emission()
        is_symbolic = has_symbols(family) and (model._rows == "symbols" or width <= 1)
        data = read_steps(
            steps,
            n_channels=1 if is_symbolic else width,
            names=getattr(model, "feature_names_in_", None),
            symbols=alphabet_of(family)._symbols() if is_symbolic else None,
        )
        return model._encode(model._read(data), warn=len(data.values) > 1, lags=lags)

    def forecast(self, horizon: int = 1, *, covariates: Data = None) -> Forecast:
        """Predict the coming states and observations.

        Parameters
        ----------
        horizon : int, default=1
            How many steps to predict.
        covariates : table or dict, default=None
            The model's covariates at those steps. A single row holds at every step.

        Returns
        -------
        SymbolForecast, NumericForecast or MixedForecast
            As the model's ``forecast`` gives for one series.
        """
        return generating.forecast(self.model, self._origin(), horizon, covariates, is_single=True)

    def sample(
        self,
        n_sequences: int = 1,
        n_steps: int = 100,
        random_state: Seed = None,
        *,
        covariates: Data = None,
    ) -> tuple[Array, Array]:
        """Draw ways in which the sequence may go on. The stream itself stays where it is.

        Parameters
        ----------
        n_sequences : int, default=1
            How many independent continuations.
        n_steps : int, default=100
            The length of each; with ``model_end``, the length at which one is cut off. It may
            then end at once, with no steps.
        random_state : int, RandomState or Generator, default=None
            The seed. None uses the model's own.
        covariates : table, batch of tables or dict, default=None
            As in the model's ``sample``.

        Returns
        -------
        X, states : ndarray
            As the model's ``sample`` gives.
        """
        shape, rng = self.model._plan_sample(n_sequences, n_steps, random_state)
        return generating.sample(self.model, shape, rng, covariates, self._origin())

    def _origin(self) -> Origin:
        return Origin(self._log_filtered[np.newaxis], np.array([self.n_steps_ == 0]), self._lags)
