"""Several families at once, independent given the state."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Self, TypeVar

import numpy as np

from .._checks import ParameterError
from .._typing import Array, Arrays
from ..inference.runner import Adder, Scorer
from ..inference.scratch import lane_array
from ..sequences.batch import Outlier
from ..sequences.mapped import Steps
from ..sequences.packed import Sequences
from .base import Emission, Summary
from .guesses import Sample

Value = TypeVar("Value")


def part_name(key: Hashable) -> str:
    """Spell a key of ``emissions`` as it stands in a parameter's name."""
    return "_".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _within(prefix: str, named: Mapping[str, Value]) -> dict[str, Value]:
    return {n.removeprefix(prefix): value for n, value in named.items() if n.startswith(prefix)}


def _prefixed(prefix: str, named: Arrays) -> Arrays:
    return {prefix + name: value for name, value in named.items()}


@contextmanager
def _naming(prefix: str) -> Iterator[None]:
    """Say which part a mistake in the parameters is in."""
    try:
        yield
    except ParameterError as error:
        raise ParameterError(f"In the part {prefix.removesuffix('__')!r}: {error}") from None


class Product(Emission):
    """Hands each call to its parts. Their parameters and statistics are named ``part__name``.

    Each part takes the next few columns.
    """

    def __init__(self, parts: dict[Hashable, Emission]) -> None:
        self.parts = parts

    def _parts(self) -> dict[Hashable, Emission]:
        return self.parts

    def _with_parts(self, parts: Sequence[Emission]) -> Self:
        return self._replace(parts=dict(zip(self.parts, parts, strict=True)))

    def _inputs(self, data: Sequences) -> Iterator[Sequences]:
        """The data of each part."""
        first, width = 0, sum(part._n_inputs for part in self.parts.values())
        if width != data.n_channels and len(data.values):
            raise ValueError(
                f"The fitted parts take {width} columns, but emissions names {data.n_channels}. "
                "Fit again after changing the parts."
            )
        for part in self.parts.values():
            yield data.select(range(first, first := first + part._n_inputs))

    def _each(self) -> Iterator[tuple[str, Emission, slice]]:
        """Each part, with its prefix and its share of the encoded arrays."""
        first = 0
        for key, part in self._parts().items():
            yield part_name(key) + "__", part, slice(first, first := first + part._n_arrays)

    @property
    def _n_arrays(self) -> int:  # type: ignore[override]
        return sum(part._n_arrays for part in self._parts().values())

    @property
    def _is_exact(self) -> bool:  # type: ignore[override]
        return all(part._is_exact for part in self._parts().values())

    @property
    def _starts_vary(self) -> bool:  # type: ignore[override]
        return any(part._starts_vary for part in self._parts().values())

    @property
    def _width(self) -> int:
        return self.n_states_ + max(part._width for part in self._parts().values())

    def _names(self) -> list[str]:
        return [prefix + name for prefix, part, _ in self._each() for name in part._names()]

    def _places(self, given: Mapping[str, Array]) -> bool:
        return any(part._places(_within(prefix, given)) for prefix, part, _ in self._each())

    def _values(self) -> Arrays:
        return {p + n: v for p, part, _ in self._each() for n, v in part._values().items()}

    def _with_values(self, values: Mapping[str, Array]) -> Self:
        return self._with_parts([f._with_values(_within(p, values)) for p, f, _ in self._each()])

    def _check_settings(self) -> None:
        for key, part in self._parts().items():
            with _naming(part_name(key)):
                part._check_settings()

    def _checked(self, n_states: int, suffix: str = "_") -> Self:
        parts = []
        for prefix, part, _ in self._each():
            with _naming(prefix):
                parts.append(part._checked(n_states, suffix))
        return self._with_parts(parts)._replace(n_states_=n_states)

    def _declare(self, values: Arrays) -> Self:
        return self._with_parts([f._declare(_within(p, values)) for p, f, _ in self._each()])

    def _for_training(
        self, n_states: int, given: Mapping[str, object], fixed: Mapping[str, Array]
    ) -> Self:
        parts = []
        checked: Arrays = {}
        masks: Arrays = {}
        for prefix, part, _ in self._each():
            fixed_here = _within(prefix, fixed)
            with _naming(prefix):
                parts.append(part._for_training(n_states, _within(prefix, given), fixed_here))
            checked |= _prefixed(prefix, dict(parts[-1]._given))
            masks |= _prefixed(prefix, dict(parts[-1]._fixed))
        return self._with_parts(parts)._replace(n_states_=n_states, _given=checked, _fixed=masks)

    def _after_training(self) -> Self:
        parts = [part._after_training() for part in self._parts().values()]
        return Emission._after_training(self._with_parts(parts))

    def _owner(self, name: str) -> tuple[Emission, str]:
        """The part that has a parameter, and its name there."""
        return next((f, n) for p, f, _ in self._each() for n in f._names() if p + n == name)

    def _unless_fixed(self, name: str, value: Array) -> Array:
        part, name = self._owner(name)
        return part._unless_fixed(name, value)

    def _axes(self, name: str) -> tuple[str, ...]:
        part, name = self._owner(name)
        return part._axes(name)

    def _free(self, allowed_moves: Array) -> dict[str, tuple[str, Array]]:
        return {p + n: v for p, f, _ in self._each() for n, v in f._free(allowed_moves).items()}

    def _reorder(self, order: Array, statistics: Arrays) -> tuple[Self, Arrays]:
        parts = []
        reordered: Arrays = {}
        for prefix, part, _ in self._each():
            part, mine = part._reorder(order, _within(prefix, statistics))
            parts.append(part)
            reordered |= _prefixed(prefix, mine)
        return self._with_parts(parts), reordered

    def _sort_keys(self) -> tuple[Array, Array]:
        means, variances = zip(*(part._sort_keys() for part in self.parts.values()), strict=True)
        return np.hstack(means), np.hstack(variances)

    def _summarise(self, data: Sequences, weights: Array) -> Summary:
        pairs = zip(self._parts().values(), self._inputs(data), strict=True)
        return [part._summarise(mine, weights) for part, mine in pairs]

    def _fit_encoder(
        self, summaries: list[Summary], old: Self | None, given: Mapping[str, object]
    ) -> Self:
        olds = old._parts() if old else {}
        return self._with_parts(
            [
                part._fit_encoder(list(mine), olds.get(key), _within(part_name(key) + "__", given))
                for (key, part), *mine in zip(self._parts().items(), *summaries, strict=True)
            ]
        )

    def _encode(
        self, data: Sequences, warn: bool = True, outliers: list[Outlier] | None = None
    ) -> tuple[Steps, ...]:
        pairs = zip(self._parts().values(), self._inputs(data), strict=True)
        return tuple(array for f, mine in pairs for array in f._encode(mine, warn, outliers))

    def _without_mode(self, encoded: Sequence[Steps]) -> tuple[Steps, ...]:
        return tuple(x for _, part, mine in self._each() for x in part._without_mode(encoded[mine]))

    def _encodes_like(self, other: Emission) -> bool:
        mine, theirs = self._parts(), other._parts() if isinstance(other, Product) else {}
        return list(mine) == list(theirs) and all(
            f._encodes_like(theirs[k]) for k, f in mine.items()
        )

    def _scorers(self) -> list[Scorer]:
        return [part._scorer() for part in self._parts().values()]

    def _scorer(self) -> Scorer:
        arrays_by_part = [arrays for _, _, arrays in self._each()]
        (first, mine), *others = zip(self._scorers(), arrays_by_part, strict=True)

        def log_likelihood(observed: Sequence[Array], out: Array) -> None:
            first.log_likelihood(observed[mine], out)
            for scorer, arrays in others:
                term = lane_array(type(self).__name__, *out.shape[:2])
                scorer.log_likelihood(observed[arrays], term)
                out += term

        return Scorer(self._width, log_likelihood)

    def _zero_statistics(self) -> Arrays:
        return {p + n: v for p, f, _ in self._each() for n, v in f._zero_statistics().items()}

    def _adder(self) -> Adder:
        adders = [(prefix, part._adder(), arrays) for prefix, part, arrays in self._each()]

        def add(observed: Sequence[Array], posteriors: Array, sums: Arrays) -> None:
            for prefix, add_part, arrays in adders:
                add_part(observed[arrays], posteriors, _within(prefix, sums))

        return add

    def _maximise(self, statistics: Arrays) -> Self:
        return self._with_parts([f._maximise(_within(p, statistics)) for p, f, _ in self._each()])

    def _halfway_to(self, old: Self) -> Self:
        pairs = zip(self._parts().values(), old._parts().values(), strict=True)
        return self._with_parts([part._halfway_to(before) for part, before in pairs])

    def _on_floor(self, counts: Array) -> Array:
        return np.hstack([part._on_floor(counts) for part in self.parts.values()])

    def _has_spike(self, counts: Array) -> bool:
        return any(part._has_spike(counts) for part in self._parts().values())

    def _pseudo_counts(self) -> dict[str, Array | float]:
        return {p + n: v for p, f, _ in self._each() for n, v in f._pseudo_counts().items()}

    def _log_prior(self) -> float:
        return sum(part._log_prior() for part in self._parts().values())

    def _restate(self, statistics: Arrays, old: Self) -> Arrays:
        restated: Arrays = {}
        for (prefix, part, _), before in zip(self._each(), old._parts().values(), strict=True):
            restated |= _prefixed(prefix, part._restate(_within(prefix, statistics), before))
        return restated

    def _own_statistics(self, count: float) -> Arrays:
        return {p + n: v for p, f, _ in self._each() for n, v in f._own_statistics(count).items()}

    def _for_gradient(self) -> Self:
        return self._with_parts([part._for_gradient() for part in self._parts().values()])

    def _gradient(self, statistics: Arrays) -> Arrays:
        gradient: Arrays = {}
        for prefix, part, _ in self._each():
            gradient |= _prefixed(prefix, part._gradient(_within(prefix, statistics)))
        return gradient

    def _tails(self, encoded: Sequence[Array]) -> Array:
        return np.concatenate([f._tails(encoded[arrays]) for _, f, arrays in self._each()], axis=-1)

    def _coordinates(self, encoded: Sequence[Array], weights: Array) -> Array:
        return np.hstack(
            [f._coordinates(encoded[arrays], weights) for _, f, arrays in self._each()]
        )

    def _start(self, sample: Sample, responsibilities: Array, rng: np.random.Generator) -> Self:
        parts = []
        for _, part, arrays in self._each():
            mine = part._sample(sample.steps[arrays], sample.weights, sample.follows)
            parts.append(part._start(mine, responsibilities, rng))
        return self._with_parts(parts)

    def _constrained(self) -> Self:
        return self._with_parts([part._constrained() for part in self._parts().values()])
