"""What every public object shares: a lasting saved form and all-or-nothing fitting."""

import functools
import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from sklearn.utils import Tags

from ._migration import upgrade

if TYPE_CHECKING:
    # scikit-learn has no types, and mypy lets a class with an untyped base have any attribute.
    class Estimator:
        def get_params(self, deep: bool = True) -> dict[str, Any]: ...
        def set_params(self, **params: Any) -> Self: ...
        def __sklearn_tags__(self) -> Tags: ...
else:
    from sklearn.base import BaseEstimator as Estimator

__all__ = ["Estimator", "all_or_nothing", "blank_instance", "forget_fit", "saveable"]

FORMAT_VERSION = 2
_FORMAT_KEY = "_skhmm_format"

Method = TypeVar("Method", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)


def blank_instance(name: str) -> object:
    """Make an empty object of a public class, for a saved file to fill.

    Saved files call this function. They therefore name no module of skhmm, and outlast changes
    to its layout.

    Parameters
    ----------
    name : str
        The name of a class in ``skhmm`` or ``skhmm.emissions``.

    Returns
    -------
    object
        An instance with no attributes.

    Examples
    --------
    >>> from skhmm import blank_instance
    >>> type(blank_instance("MarkovChain")).__name__
    'MarkovChain'
    """
    for module in map(importlib.import_module, ("skhmm", "skhmm.emissions")):
        if name in module.__all__:
            return object.__new__(getattr(module, name))
    raise ValueError(f"This release of skhmm has no class {name!r}. Upgrade skhmm to load it.")


blank_instance.__module__ = "skhmm"


def saveable(cls: Class) -> Class:
    """Make pickles name a public class by its name alone, and carry the format version."""

    def reduce(self: object, protocol: int) -> object:
        if type(self) is not cls:  # a user's subclass goes by its own module
            return object.__reduce_ex__(self, protocol)
        return blank_instance, (cls.__name__,), _get_state(self)

    methods = {"__reduce_ex__": reduce, "__getstate__": _get_state, "__setstate__": _set_state}
    for name, method in methods.items():
        setattr(cls, name, method)
    return cls


def _get_state(self: object) -> dict[str, Any]:
    return {**vars(self), _FORMAT_KEY: FORMAT_VERSION}


def _set_state(self: object, state: dict[str, Any]) -> None:
    vars(self).update(state)
    version = vars(self).pop(_FORMAT_KEY)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {type(self).__name__} was saved in format version {version}, but this "
            f"release of skhmm reads versions up to {FORMAT_VERSION}. Upgrade skhmm to load it."
        )
    upgrade(self, version)


def all_or_nothing(fit: Method) -> Method:
    """Put the estimator back as it was if ``fit`` fails or is interrupted.

    The snapshot is shallow, so ``fit`` must replace attributes and never write into them.
    """

    @functools.wraps(fit)
    def guarded(self: object, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(Method, guarded)


def forget_fit(estimator: object) -> None:
    """Drop every fitted attribute, so that none outlives the fit that set it."""
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        del vars(estimator)[name]
