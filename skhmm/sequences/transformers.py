"""The shared ``transform`` of estimators that map each step of a table or a batch."""

from typing import Any

from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._typing import Data
from .features import read_input
from .packed import Sequences


class _TableOutput(TransformerMixin):
    """Lends its ``transform``, which scikit-learn wraps to obey ``set_output``."""

    def transform(self: Any, X: Data, table: Any) -> Any:
        return table


# Without the keyword, scikit-learn would put batches in set_output's container too.
class BatchOutputMixin(TransformerMixin, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """List this first among the bases, and implement ``_transform_steps``."""

    def _transform_steps(self, X: Data, data: Sequences) -> Any:
        """Return one row for each step of ``data``, which is X as it was read."""
        raise NotImplementedError

    def _fit_transform(self, X: Data, y: Data, **fit_params: Any) -> Any:
        return self.fit(X, y, **fit_params).transform(X)

    def _arrange(self, X: Data, data: Sequences, steps: Any) -> Any:
        """Give transformed steps the form of X."""
        if data.form == "series":
            return _TableOutput.transform(self, X, steps)
        return data.shape_like_input(steps)

    def transform(self, X: Data) -> Any:
        """Transform each row of a table, or each step of a batch of sequences.

        Parameters
        ----------
        X : table or batch of sequences
            The data, with the columns or channels seen in ``fit``.

        Returns
        -------
        table or batch of sequences
            A table for a table, a 3-D array for a 3-D array, and otherwise a 1-D object array
            of ``(steps, channels)`` arrays. ``set_output`` applies to tables alone.
        """
        check_is_fitted(self)
        data = read_input(self, X, "steps", reset=False)
        return self._arrange(X, data, self._transform_steps(X, data))

    def fit_transform(self, X: Data, y: Data = None, **fit_params: Any) -> Any:
        """Fit to X, then transform it.

        Parameters
        ----------
        X : table or batch of sequences
            The training data.
        y : array-like of shape (n_samples,), default=None
            The labels, where ``fit`` uses them.
        **fit_params : dict
            Passed to ``fit``.

        Returns
        -------
        table or batch of sequences
            As ``transform`` returns.
        """
        return self._fit_transform(X, y, **fit_params)
