"""Any scikit-learn transformer, applied to each step of a batch."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._base import all_or_nothing, forget_fit, saveable
from .._checks import ParameterError, check_weights
from .._typing import Array, Data
from ..sequences.features import read_input
from ..sequences.packed import Sequences
from ..sequences.reading import is_sequence, read_sequences
from ..sequences.steps import plain_values, read_step_labels, step_table
from ..sequences.transformers import BatchOutputMixin


@saveable
class PerStep(BatchOutputMixin, BaseEstimator):
    """Applies a scikit-learn transformer to every step, fitted on all the steps pooled.

    Parameters
    ----------
    transformer : transformer
        Such as ``StandardScaler()`` or ``PCA(5)``. It sees one row a step.

    Attributes
    ----------
    transformer_ : transformer
        The fitted clone.
    n_features_in_ : int
        The number of channels.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.preprocessing import MinMaxScaler
    >>> from skhmm import PerStep
    >>> X = [np.array([0.0, 1.0, 2.0]), np.array([4.0])]
    >>> PerStep(MinMaxScaler()).fit_transform(X)[0].ravel()
    array([0.  , 0.25, 0.5 ])
    """

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.transformer, "__sklearn_tags__"):
            inner = get_tags(self.transformer)
            for name in ("allow_nan", "categorical", "positive_only", "string"):
                setattr(tags.input_tags, name, getattr(inner.input_tags, name))
            tags.target_tags.required = inner.target_tags.required
            tags.transformer_tags = inner.transformer_tags or tags.transformer_tags
        tags.input_tags.three_d_array = True
        return tags

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, **fit_params: Any) -> Self:
        """Fit the transformer on the pooled steps.

        Parameters
        ----------
        X : table or batch of sequences
            The training data.
        y : array-like, default=None
            One label a sequence, which each of its steps takes, or one label a step. Anything
            else, such as transcripts, is ignored unless the transformer requires ``y``.
        **fit_params : dict
            Passed to the transformer. For a batch, ``sample_weight`` and ``groups`` have one
            entry a sequence, which each of its steps takes. With metadata routing on, the
            transformer gets only those that it requests.

        Returns
        -------
        self
            The fitted transformer.
        """
        data, y, fit_params = self._start_fit("fit", X, y, fit_params)
        self.transformer_.fit(step_table(X, data), y, **fit_params)
        return self

    @all_or_nothing
    def _fit_transform(self, X: Data, y: Data, **fit_params: Any) -> Any:
        # A transformer's own fit_transform may differ: TargetEncoder's hides each row's label.
        if not hasattr(self.transformer, "fit_transform"):
            return super()._fit_transform(X, y, **fit_params)
        data, y, fit_params = self._start_fit("fit_transform", X, y, fit_params)
        steps = self.transformer_.fit_transform(step_table(X, data), y, **fit_params)
        return self._arrange(X, data, steps if data.form == "series" else _dense(steps))

    def _start_fit(
        self, method: str, X: Data, y: Data, params: dict[str, Any]
    ) -> tuple[Sequences, Any, dict[str, Any]]:
        """Clone the transformer, and return X as read, with the labels and parameters for it."""
        if isinstance(self.transformer, type) or not hasattr(self.transformer, "transform"):
            raise ParameterError(
                f"transformer must be one such as StandardScaler(); got {self.transformer!r}."
            )
        forget_fit(self)
        data = read_input(self, X, "steps", reset=True)
        self.transformer_ = clone(self.transformer)
        if get_config()["enable_metadata_routing"]:
            # Weights that a Pipeline sends for its model are no concern of a scaler's.
            requested = self.get_metadata_routing().consumes(method, params)
            params = {name: params[name] for name in requested}
            params = process_routing(self, method, **params).transformer[method]
        params = dict(params)
        for name, given in params.items() if data.form != "series" else ():
            # An inner Pipeline takes them as step__sample_weight.
            if name.endswith("sample_weight") and given is not None:
                params[name] = np.repeat(check_weights(given, len(data)), data.lengths)
            elif name == "groups" and given is not None:
                params[name] = _step_labels(given, data)
        try:
            return data, _step_labels(y, data), params
        except ValueError:
            if get_tags(self).target_tags.required:
                raise
            return data, None, params  # y is for a later step, as a transcriber's words are

    def get_metadata_routing(self) -> MetadataRouter:
        """Say that the parameters of ``fit`` and ``fit_transform`` go to the transformer.

        Returns
        -------
        MetadataRouter
            The routing.
        """
        mapping = MethodMapping().add(caller="fit", callee="fit")
        mapping.add(caller="fit_transform", callee="fit_transform")
        router = MetadataRouter(owner=type(self).__name__)
        return router.add(transformer=self.transformer, method_mapping=mapping)

    def _transform_steps(self, X: Data, data: Sequences) -> Any:
        return _apply(self.transformer_.transform, X, data)

    @available_if(lambda self: hasattr(self.transformer, "inverse_transform"))
    def inverse_transform(self, X: Data) -> Any:
        """Undo ``transform``.

        Parameters
        ----------
        X : table or batch of sequences
            Transformed data.

        Returns
        -------
        table or batch of sequences
            In the form that ``transform`` returns.
        """
        check_is_fitted(self)
        data = read_sequences(X, "steps")
        return data.shape_like_input(_apply(self.transformer_.inverse_transform, X, data))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the output channels, as the transformer does.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input channels.

        Returns
        -------
        ndarray of str
            The names.
        """
        check_is_fitted(self)
        return self.transformer_.get_feature_names_out(input_features)


def _apply(method: Any, X: Data, data: Sequences) -> Any:
    if data.form == "series":
        return method(step_table(X, data))
    if not len(data.values):
        return np.asarray(data.values)
    return _dense(method(step_table(X, data)))


def _dense(steps: Any) -> Array:
    return steps.toarray() if issparse(steps) else np.asarray(steps)


def _step_labels(y: Data, data: Sequences) -> Any:
    if y is None or data.form == "series":
        return y
    is_column = getattr(y, "shape", None) == (len(data), 1)
    if is_column or (is_sequence(y) and len(y) == len(data) and not any(map(is_sequence, y))):
        return np.repeat(np.ravel(y), data.lengths)
    return plain_values(read_step_labels(y, data))[:, 0]
