"""Filtering one sequence as it arrives."""

import copy
from typing import Any

import numpy as np

from .._base import Saveable, public
from .._typing import Array
from ..inference import queries
from ..sequences.streamed import read_steps
from .results import NumericForecast, SymbolForecast


@public
class HMMStream(Saveable):
    """Filters observations as they arrive, in constant memory. It can be pickled midway.

    Get one from a fitted model's ``stream()``.

    Parameters
    ----------
    model : fitted HMM
        The model, which is copied.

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

    def __init__(self, model: Any) -> None:
        self.model = copy.deepcopy(model)
        self.log_likelihood_ = 0.0
        self.n_steps_ = 0
        # Kept as logs, since later evidence may need a state whose share has underflowed.
        self._log_filtered = np.zeros(len(model.startprob_))

    def update(self, steps: Any) -> Array:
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
        model = self.model
        data = read_steps(
            steps,
            n_channels=1 if model._is_symbolic else model.n_features_in_,
            names=getattr(model, "feature_names_in_", None),
            symbols=model._alphabet() if model._is_symbolic else None,
        )
        data = model._encode(model._read(data), warn=len(data.values) > 1)
        runner = model._runner(data, going_on=True, open_ended=True, continued=self.n_steps_ > 0)
        totals, filtered, last = queries.filtered(
            runner, self._log_filtered if self.n_steps_ else None
        )
        if totals[0] == -np.inf:
            raise ValueError("These steps are impossible after the earlier ones, so were left out.")
        if len(filtered):
            self._log_filtered = last[0].copy()
            self.log_likelihood_ += float(totals[0])
            self.n_steps_ += len(filtered)
        return filtered

    def forecast(self, horizon: int = 1) -> SymbolForecast | NumericForecast:
        """Predict the coming states and observations.

        Parameters
        ----------
        horizon : int, default=1
            How many steps to predict.

        Returns
        -------
        SymbolForecast or NumericForecast
            As the model's ``forecast`` gives for one series.
        """
        is_empty = np.array([self.n_steps_ == 0])
        return self.model._forecast_from(self._log_filtered[np.newaxis], is_empty, horizon, True)
