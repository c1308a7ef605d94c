"""The shared ``transform`` of estimators that map each step of a table or a batch."""

from typing import Any

from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .features import read_input
from .packed import Sequences


def _given_table(self: Any, X: Any, table: Any) -> Any:
    return table


class _TableOutput(TransformerMixin):
    # scikit-learn wraps this method, and so puts the table in the set_output container.
    transform: Any = _given_table


class _StepTransform:
    """Not a ``TransformerMixin``, which would wrap batches too."""

    def _transform_steps(self, X: Any, data: Sequences) -> Any:
        """Return one row for each step of ``data``, which is X as it was read."""
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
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
        steps = self._transform_steps(X, data)
        if data.form == "series":
            return _TableOutput.transform(self, X, steps)
        return data.shape_like_input(steps)

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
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
        return self.fit(X, y, **fit_params).transform(X)  # type: ignore[attr-defined]


class BatchOutputMixin(_StepTransform, _TableOutput):
    """List this first among the bases, and implement ``_transform_steps``."""
