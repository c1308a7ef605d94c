"""Another family, with extra zeros."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Self

import numpy as np

from .._base import saveable
from .._checks import ParameterError
from .._typing import Array, Arrays
from ..inference.runner import Scorer
from ..sequences.mapped import convert_steps
from ..sequences.numbers import to_numbers
from ..sequences.packed import Sequences
from .arithmetic import log_of
from .base import Emission, Summary
from .bernoulli import Bernoulli
from .categorical import Categorical
from .exponential_family import linear_scorer
from .product import Product


def _is_zero(x: Array) -> Array:
    return np.where(x == x, x == 0, np.nan)


def _without_zeros(x: Array) -> Array:
    return np.where(x == 0, np.nan, x)


@saveable
class ZeroInflated(Product):
    """Exactly 0 with some probability, and otherwise a draw from another family.

    It suits dry days, resting animals and unchanged prices. A family of counts can give 0 too.

    Parameters
    ----------
    family : Emission
        A family of numbers with independent columns, such as ``Gamma()`` or ``Poisson()``.

    Attributes
    ----------
    zero_ : Bernoulli
        Its ``probabilities_`` are those of an extra zero.
    family_ : Emission
        The fitted family.

    Examples
    --------
    >>> from skhmm import HMMEstimator, emissions
    >>> model = HMMEstimator(1, emissions=emissions.ZeroInflated(emissions.Gamma()))
    >>> model.fit([[0], [0], [0], [1.5], [4.5]]).emissions_.zero_.probabilities_
    array([[0.6]])
    """

    zero_: Bernoulli
    family_: Emission

    def __init__(self, family: Emission) -> None:
        self.family = family

    @property
    def _is_discrete(self) -> bool:
        return self.family._is_discrete

    def _check_settings(self) -> None:
        family = self.family
        if (
            not isinstance(family, Emission)
            or isinstance(family, Categorical | Product)
            or family.is_joint
        ):
            raise ParameterError(f"family must be one of numbers, such as Gamma(); got {family!r}.")
        if family.covariates is not None or family.lags:
            raise ParameterError("ZeroInflated takes a family without covariates or lags.")
        family._check_settings()

    def _parts(self) -> dict[Hashable, Emission]:
        if hasattr(self, "family_"):
            return {"zero": self.zero_, "family": self.family_}
        return {"zero": Bernoulli(), "family": self.family}

    def _with_parts(self, parts: Sequence[Emission]) -> Self:
        return self._replace(zero_=parts[0], family_=parts[1], n_columns_=parts[0].n_columns_)

    def _declare(self, values: Arrays) -> Self:
        new = super()._declare(values)  # checking the parameters then shows if the widths differ
        return new._with_parts([new.zero_._replace(n_columns_=new.family_.n_columns_), new.family_])

    def _inputs(self, data: Sequences) -> Iterator[Sequences]:
        data = to_numbers(data)
        return (data.with_values(convert_steps(data.values, f)) for f in (_is_zero, _without_zeros))

    def _zeros(self) -> tuple[tuple[Summary, ...], Array]:
        """Return a 0 in each column in turn, encoded, and the family's own probability of each."""
        steps = np.where(np.eye(self.n_columns_), 0.0, np.nan)
        encoded = (self.family_._features(steps),)
        return encoded, np.exp(self.family_._log_likelihoods(encoded)).T

    def _scorers(self) -> list[Scorer]:
        if not self._is_discrete:
            return super()._scorers()
        extra = self.zero_.probabilities_
        slopes = [log_of(extra + (1 - extra) * self._zeros()[1]), log_of(1 - extra)]
        return [linear_scorer(slopes, 0 * extra), self.family_._scorer()]

    def _with_zeros_shared(self, statistics: Arrays) -> Arrays:
        """Hand a family of counts its share of the zeros, which all went to ``zero_``."""
        if not self._is_discrete:
            return statistics
        (zeros, own), extra = self._zeros(), self.zero_.probabilities_
        totals = statistics["zero__total"].copy()
        share = (1 - extra) * own / np.maximum(extra + (1 - extra) * own, 1e-300)
        handed = totals[:, : self.n_columns_] * share
        totals += np.hstack([-handed, handed])
        statistics = statistics | {"zero__total": totals}
        for name, value in self.family_._sum_steps(zeros, handed.T).items():
            statistics["family__" + name] = statistics["family__" + name] + value
        return statistics

    def _maximise(self, statistics: Arrays) -> Self:
        return super()._maximise(self._with_zeros_shared(statistics))

    def _gradient(self, statistics: Arrays) -> Arrays:
        return super()._gradient(self._with_zeros_shared(statistics))

    def _observed(self, encoded: Sequence[Array]) -> Array:
        return np.where(
            self.zero_._observed(encoded) == 1, 0.0, self.family_._observed(encoded[1:])
        )

    def _tails(self, encoded: Sequence[Array]) -> Array:
        x = self._observed(encoded)
        with np.errstate(divide="ignore"):  # the family may take the logarithm of a 0
            own = self.family_._tails([self.family_._features(x)])
        extra = self.zero_.probabilities_
        return (1 - extra) * own + extra * np.array([x > 0, x == 0, x < 0])[:, :, np.newaxis]

    def sample(self, states: Array, rng: np.random.Generator) -> Array:
        return np.where(self.zero_.sample(states, rng), 0, self.family_.sample(states, rng))

    def mean_and_variance(self) -> tuple[Array, Array]:
        (mean, variance), extra = self.family_.mean_and_variance(), self.zero_.probabilities_
        return (1 - extra) * mean, (1 - extra) * (variance + extra * mean**2)

    def _on_floor(self, counts: Array) -> Array:
        return self.family_._on_floor(counts)

    _sort_keys, _own_statistics = Emission._sort_keys, Emission._own_statistics
