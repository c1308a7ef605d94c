"""Reading the ``emissions`` parameter: which family takes which columns."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, cast

import numpy as np
from sklearn.base import clone

from .._checks import ParameterError, check_integer
from ..emissions.base import Emission
from ..emissions.categorical import Categorical
from ..emissions.gaussian import Gaussian
from ..emissions.product import Product, part_name
from ..emissions.regression import Regression
from ..sequences.design import listed_columns
from ..sequences.mistakes import check_categories
from ..sequences.packed import Sequences


class Part(NamedTuple):
    key: Hashable
    family: Emission
    columns: tuple[str | int, ...]


def read_parts(emissions: object) -> list[Part] | None:
    """Return the parts of a dict or a list, or None where one family takes every column."""
    if emissions is None or isinstance(emissions, Emission):
        return None
    entries: Any = emissions
    if isinstance(emissions, Mapping):
        entries = [(key, family, key) for key, family in emissions.items()]
    is_list = isinstance(entries, list | tuple) and len(entries) > 0
    if not is_list or not all(isinstance(e, list | tuple) and len(e) == 3 for e in entries):
        raise ParameterError(
            "emissions must be a family such as Gaussian(), a dict such as {'x': Gaussian()}, or a "
            f"list of (name, family, columns); got {emissions!r:.60}."
        )
    parts = [Part(key, family, tuple(np.array(c, object, ndmin=1))) for key, family, c in entries]
    for key, family, columns in parts:
        if not isinstance(family, Emission):
            raise ParameterError(
                f"emissions must give a family for {key!r}, such as Gamma(), or "
                f"ScipyFamily(distribution) for one of SciPy's; got {family!r:.60}."
            )
        if not columns or not all(isinstance(c, str | Integral) and c is not True for c in columns):
            raise ParameterError(f"emissions must give columns by name or position; got {columns}.")
    check_apart([part_name(part.key) for part in parts])
    check_apart([column for part in parts for column in part.columns])
    return parts


def named_families(emissions: Any) -> list[Emission]:
    """The families in ``emissions``. Every call asks, so the usual forms skip ``read_parts``."""
    found = list(emissions.values()) if isinstance(emissions, dict) else [emissions]
    if all(isinstance(family, Emission) for family in found):
        return found
    return [part.family for part in read_parts(emissions) or ()]


def check_apart(names: Sequence[Hashable]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ParameterError(f"emissions names {repeated[0]!r} twice. Its parts must be apart.")


def make_emission(emissions: Any, data: Sequences | None) -> Emission:
    """Return the unfitted emission for some data, which holds the parts' columns alone."""
    parts = read_parts(emissions)
    if parts is None:
        if data is None:
            return Gaussian() if emissions is None else with_terms(emissions)
        columns: tuple[str | int, ...] = data.channel_names or (*range(data.n_channels),)
        families = [emissions] if emissions is not None else _default_families(data)
        is_split = has_symbols(families[0]) and len(columns) > 1
        if len(set(map(type, families))) == 1 and not is_split:
            return with_terms(families[0])
        parts = [Part(c, families[i % len(families)], (c,)) for i, c in enumerate(columns)]
    sized: list[tuple[Hashable, Emission]] = []
    for key, family, columns in parts:
        if has_symbols(family) and len(columns) > 1:  # each has its own alphabet
            sized += [(column, _sized(family, (column,))) for column in columns]
        else:
            sized.append((key, _sized(family, columns)))
    check_apart([part_name(key) for key, _ in sized])
    return Product(dict(sized))


def with_terms(family: Emission) -> Emission:
    """Put a regression in the place of a family that has covariates or lags."""
    if isinstance(family, Regression):
        return Regression(family.family._replace())  # a copy, as set_params changes the original
    has_lags = check_integer("lags", family.lags, low=0) > 0
    has_terms = has_lags or listed_columns("covariates", family.covariates)
    return Regression(family._replace()) if has_terms else family


def _sized(family: Emission, columns: tuple[str | int, ...]) -> Emission:
    family = with_terms(family)._replace(n_columns_=len(columns))
    return family._replace(_labels_=list(columns)) if isinstance(family, Regression) else family


def has_symbols(family: Emission) -> bool:
    return isinstance(family.family if isinstance(family, Regression) else family, Categorical)


def alphabet_of(family: Emission) -> Categorical:
    """What holds the alphabet of a fitted family that ``has_symbols``."""
    return cast(Categorical, family.family_ if isinstance(family, Regression) else family)


def _default_families(data: Sequences) -> list[Emission]:
    check_categories(data, "If these are categories, name its family in emissions=.")
    return [Categorical() if kind == "category" else Gaussian() for kind in data.kinds]


def families_of(emission: Emission) -> list[Emission]:
    """The families that take the columns in turn."""
    return list(emission.parts.values()) if type(emission) is Product else [emission]


def named_by(data: Sequences, columns: list | None) -> Sequences:
    """Let messages call unnamed columns by the positions that the user gave."""
    if data.channel_names or not columns:
        return data
    return data.labelled(columns)


def nested_params(emissions: object) -> dict[str, Any]:
    """The parts and their settings, as ``get_params`` names them."""
    try:
        parts = read_parts(emissions) or []
    except ParameterError:  # scikit-learn leaves all checks to fit
        return {}
    params: dict[str, Any] = {}
    for key, family, _ in parts:
        prefix = f"emissions__{part_name(key)}"
        params |= {prefix: family} | {f"{prefix}__{n}": v for n, v in family.get_params().items()}
    return params


def resolve_nested(emissions: object, params: dict[str, Any]) -> dict[str, Any]:
    """Turn the settings of parts, which scikit-learn can't reach, into new ``emissions``."""
    nested = {
        n.removeprefix("emissions__"): params[n] for n in params if n.startswith("emissions__")
    }
    emissions = params.get("emissions", emissions)
    if not nested or isinstance(emissions, Emission):
        return params
    others = {name: value for name, value in params.items() if not name.startswith("emissions__")}
    return others | {"emissions": with_nested_params(emissions, nested)}


def with_nested_params(emissions: Any, params: dict[str, Any]) -> Any:
    """Return a dict or list of parts with new families or settings, named ``part__setting``."""
    parts, left = read_parts(emissions) or [], dict(params)
    for i, (key, family, _) in enumerate(parts):
        name = part_name(key)
        family = left.pop(name, family)
        mine = {n[len(name) + 2 :]: left.pop(n) for n in list(left) if n.startswith(name + "__")}
        parts[i] = parts[i]._replace(family=clone(family).set_params(**mine) if mine else family)
    if left:
        raise ParameterError(
            f"emissions__{next(iter(left))} can't be set: the parts of emissions are "
            f"{[part_name(part.key) for part in parts]}. Name the family in emissions= first."
        )
    if isinstance(emissions, Mapping):
        return {part.key: part.family for part in parts}
    return [
        (key, part.family, columns)
        for (key, _, columns), part in zip(emissions, parts, strict=True)
    ]
