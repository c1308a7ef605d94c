"""Filtering one sequence as it arrives."""

import copy
from typing import TYPE_CHECKING

import numpy as np

from .._base import saveable
from .._typing import Array, Data
from ..inference import queries
from ..sequences.features import fitted_width
from ..sequences.streamed import read_steps
from . import generating
from .results import Forecast

if TYPE_CHECKING:
    from .hmm import HMMEstimator


@saveable
class HMMStream:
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
        model, alphabet = self.model, self.model._alphabet()
        data = read_steps(
            steps,
            n_channels=1 if alphabet else fitted_width(model) or len(model._columns() or ()),
            names=getattr(model, "feature_names_in_", None),
            symbols=alphabet._symbols() if alphabet else None,
        )
        batch = model._encode(model._read(data), warn=len(data.values) > 1)
        runner = model._model().runner(batch, model.n_jobs, True, self.n_steps_ > 0).without_end()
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

    def forecast(self, horizon: int = 1) -> Forecast:
        """Predict the coming states and observations.

        Parameters
        ----------
        horizon : int, default=1
            How many steps to predict.

        Returns
        -------
        SymbolForecast, NumericForecast or MixedForecast
            As the model's ``forecast`` gives for one series.
        """
        model, columns = self.model._model(), self.model._output_columns()
        log_last, is_new = self._log_filtered[np.newaxis], np.array([self.n_steps_ == 0])
        return generating.forecast(model, columns, log_last, is_new, horizon, is_single=True)
