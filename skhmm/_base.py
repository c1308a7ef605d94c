"""What every public object shares: a lasting saved form and all-or-nothing fitting."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

FORMAT_VERSION = 1
_FORMAT_KEY = "_skhmm_format"

Method = TypeVar("Method", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)


def public(cls: Class) -> Class:
    """Make saved files name the class ``skhmm.Name``, so that its source file can move."""
    cls.__module__ = "skhmm"
    return cls


class Saveable:
    """Stamps the format version on a pickle. List it before ``BaseEstimator``."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), _FORMAT_KEY: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop(_FORMAT_KEY)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format version {version}, but this "
                f"release of skhmm reads versions up to {FORMAT_VERSION}. Upgrade skhmm to load it."
            )
        vars(self).update(state)


def all_or_nothing(fit: Method) -> Method:
    """Put the estimator back as it was if ``fit`` fails or is interrupted.

    The snapshot is shallow, so ``fit`` must replace attributes and never write into them.
    """

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(Method, guarded)


def forget_fit(estimator: Any) -> None:
    """Drop every fitted attribute, so that none outlives the fit that set it."""
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)
