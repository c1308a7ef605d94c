"""How models of numbers read their steps."""

from typing import Any, ClassVar

import numpy as np

from .._typing import Array
from ..sequences.features import check_channel_count, check_channel_names
from ..sequences.mapped import blocks
from ..sequences.numbers import NOTHING_MESSAGE, find_missing, to_numbers
from ..sequences.packed import Sequences
from ..sequences.reading import Reading
from .base import SequenceModel


class NumericModel(SequenceModel):
    """Sets ``n_features_in_``, the number of channels, and encodes steps as float64."""

    _rows: ClassVar[Reading] = "steps"
    n_features_in_: int

    def _survey(self, data: Sequences, weights: Array) -> dict[str, Any]:
        is_observed = any(not find_missing(block).all() for _, block in blocks(data.values))
        return {
            "n_channels": data.n_channels,
            "names": data.channel_names,
            "is_observed": is_observed,
        }

    def _adopt(self, surveys: list[dict[str, Any]], continuing: bool) -> None:
        if continuing:
            return
        observed = [survey for survey in surveys if survey["is_observed"]]
        if not observed:
            raise ValueError(NOTHING_MESSAGE)
        counts = {survey["n_channels"] for survey in observed}
        if len(counts) > 1:
            raise ValueError(f"The sequences differ in their number of channels: {sorted(counts)}.")
        self.n_features_in_ = counts.pop()
        for survey in observed:
            if survey["names"] and self._names() is None:
                self.feature_names_in_ = np.array(survey["names"], dtype=object)

    def _names(self) -> Any:
        return getattr(self, "feature_names_in_", None)

    def _encode(self, data: Sequences, warn: bool = True) -> Sequences:
        if not len(data.values):
            return data.with_values(np.empty((0, self.n_features_in_)))
        check_channel_names(data.channel_names, self._names())
        data = to_numbers(data)
        check_channel_count(data, self.n_features_in_, type(self).__name__)
        return data

    def _encodes_like(self, other: Any) -> bool:
        return (
            type(self) is type(other)
            and self.n_features_in_ == other.n_features_in_
            and np.array_equal(self._names(), other._names())
        )

    def _decode(self, values: Array) -> Array:
        return values
