"""Running work side by side: threads within a pass, joblib for whole jobs."""

import contextvars
import functools
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

from joblib import cpu_count, effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

Item = TypeVar("Item")
Result = TypeVar("Result")

# One list for each enclosing call to run_jobs or run_threads; a call that ends early fills its own.
_stop_signals: contextvars.ContextVar[tuple[list[bool], ...]] = contextvars.ContextVar(
    "stop_signals", default=()
)


def stop_if_abandoned() -> None:
    """End a worker whose caller has gone. Ctrl-C reaches the main thread alone."""
    if any(_stop_signals.get()):
        raise CancelledError


def _run_with(signals: tuple[list[bool], ...], function: Callable[..., Any], *args: Any) -> Any:
    token = _stop_signals.set(signals)
    try:
        return function(*args)
    finally:
        _stop_signals.reset(token)


def count_workers(n_jobs: int | None) -> int:
    """Return how many workers ``n_jobs`` stands for under the active joblib backend."""
    return 1 if n_jobs == 1 else int(effective_n_jobs(n_jobs))


def progress_bar(label: str, verbose: int, total: int | None, items: Any = None) -> Any:
    """Return a tqdm bar on standard error, which is silent unless ``verbose``."""
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, disable=not verbose)


def run_jobs(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    *,
    label: str = "",
    verbose: int = 0,
) -> list[Result]:
    """Map over whole jobs with joblib: in threads, unless the user has chosen a backend.

    The multiprocessing backend uses plain pickle, so ``function`` can't be a lambda or a closure.
    """
    stop: list[bool] = []
    results: Iterable[Result]
    if len(items) < 2 or count_workers(n_jobs) == 1:
        results = map(function, items)
    else:
        signals = (*_stop_signals.get(), stop)
        # A generator moves the progress bar as jobs end, but not every backend has one.
        is_lazy = get_active_backend(prefer="threads")[0].supports_return_generator
        parallel = Parallel(n_jobs, prefer="threads", return_as="generator" if is_lazy else "list")
        results = parallel(delayed(_run_with)(signals, function, item) for item in items)
    try:
        return list(progress_bar(label, verbose, len(items), results) if verbose else results)
    finally:
        stop.append(True)


_count_cores = functools.cache(cpu_count)  # it reads several files each time


def _count_threads(n_jobs: int | None) -> int:
    wanted = count_workers(None) if n_jobs is None else n_jobs
    return max(1, min(wanted if wanted > 0 else _count_cores() + 1 + wanted, _count_cores()))


@functools.cache
def _pool(n_threads: int) -> ThreadPoolExecutor:
    # Kept between calls: starting a thread costs as much as scoring 50,000 steps.
    return ThreadPoolExecutor(n_threads, thread_name_prefix="skhmm")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run_threads(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    tidy: Callable[[], None] = lambda: None,
) -> list[Result]:
    """Map over the short tasks of one pass, for which joblib's polling is too slow.

    Each thread that shares the work calls ``tidy`` when none is left.
    """
    n_threads = _count_threads(n_jobs) if len(items) > 1 else 1
    if n_threads == 1:
        return list(map(function, items))
    results: list[Any] = [None] * len(items)
    waiting = enumerate(items)

    def work() -> None:
        for position, item in waiting:
            results[position] = function(item)
        tidy()

    stop: list[bool] = []
    signals = (*_stop_signals.get(), stop)
    n_helpers = min(n_threads, len(items)) - 1
    helpers = [_pool(n_threads - 1).submit(_run_with, signals, work) for _ in range(n_helpers)]
    try:
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        stop.append(True)
    return results
