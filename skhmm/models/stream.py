"""Filtering one sequence as it arrives."""

import copy
from typing import Any

import numpy as np

from .._base import Saveable, public
from .._typing import Array
from ..inference import queries
from ..sequences.numbers import is_missing
from ..sequences.packed import as_batch
from ..sequences.reading import is_sequence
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

    def _as_steps(self, steps: Any) -> Any:
        """Wrap a single observation in a list."""
        model = self.model
        if model._is_symbolic:
            is_known = isinstance(steps, str | tuple) and steps in model._alphabet().tolist()
            if isinstance(steps, str):
                return [steps] if is_known or model._has_words() else steps
            return [steps] if is_known or not is_sequence(steps) else steps
        n_channels = model.n_features_in_
        if not is_sequence(steps):
            return [[None] * n_channels if is_missing(steps) else steps]
        items = np.asarray(steps, dtype=object)
        is_one_row = n_channels > 1 and items.ndim == 1 and not any(map(is_sequence, items))
        if is_one_row and hasattr(steps, "to_frame") and hasattr(steps, "index"):
            return steps.to_frame().T  # a row of a pandas DataFrame, whose names can be checked
        return [items] if is_one_row and len(items) else steps

    def update(self, steps: Any) -> Array:
        """Take in new observations.

        Parameters
        ----------
        steps : one observation, or a sequence of them
            A symbol, a number or a row of channels is one observation. None and NaN are
            missing ones. If the steps are refused, the stream is left as it was.

        Returns
        -------
        ndarray of shape (n_new_steps, n_states)
            The probability of each state after each new step.
        """
        data = self.model._read(as_batch([self._as_steps(steps)]))
        data = self.model._encode(data, warn=len(data.values) > 1)
        runner = self.model._runner(
            data, going_on=True, open_ended=True, continued=self.n_steps_ > 0
        )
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
