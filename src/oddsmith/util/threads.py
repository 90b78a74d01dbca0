"""Threads that share the batches of a pass without changing its result."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from oddsmith.util.quota import allowed_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


def available_threads() -> int:
    """The usable cores, or fewer if a quota or an environment variable says so, as in joblib."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
    asked = [int(limit) for limit in limits if limit.isdecimal()]
    return max(1, min([cores or 1, *allowed_cores(), *asked]))


def in_order(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    """`map`, on threads. An error or Ctrl-C cancels the items that have not begun."""
    if threads == 1 or len(items) == 1 or getattr(_this_thread, "is_worker", False):
        return map(function, items)
    return _on_threads(function, items, threads)


def _on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    """The caller works too while it waits, as waking a thread takes as long as a small item."""
    errors: Any = np.geterr()
    results = deque(Future[Result]() for _ in items)
    pending = deque(zip(items, results, strict=True))

    def work_on_next() -> bool:
        try:
            item, result = pending.popleft()
        except IndexError:
            return False
        _this_thread.is_worker = True
        try:
            result.set_result(function(item))
        except BaseException as error:  # The caller raises it, in its turn.
            pending.clear()
            result.set_exception(error)
        finally:
            _this_thread.is_worker = False
        return True

    def help_out() -> None:
        with np.errstate(**errors):
            while work_on_next():
                pass

    with own_threads():
        try:
            for _ in range(min(threads, len(items)) - 1):
                own_threads.pool(threads - 1).submit(help_out)
            while results:
                while not results[0].done() and work_on_next():
                    pass
                yield results.popleft().result()
        finally:
            pending.clear()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _OwnThreads:
    """While any fit runs, keeps our threads alive and holds BLAS to one.

    BLAS threads would compete with ours, and would make sums depend on their number. The setting
    belongs to the process, so the first fit to start changes it and the last to end restores it.
    Our threads end then too, so that none is left to be broken by a fork.
    """

    def __init__(self) -> None:
        self.reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._fits = 0
        self._pools: dict[int, ThreadPoolExecutor] = {}

    def pool(self, threads: int) -> ThreadPoolExecutor:
        with self._lock:
            if threads not in self._pools:
                self._pools[threads] = ThreadPoolExecutor(threads)
            return self._pools[threads]

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._fits == 0:
                self._limit = _blas().limit(limits=1)
            self._fits += 1
        try:
            yield
        finally:
            with self._lock:
                self._fits -= 1
                if self._fits == 0:
                    self._limit.restore_original_limits()
                    while self._pools:
                        self._pools.popitem()[1].shutdown(cancel_futures=True)


own_threads = _OwnThreads()


@contextmanager
def computing() -> Iterator[None]:
    """The engine checks its own results, so NumPy's warnings on trial steps would only be noise."""
    with own_threads(), np.errstate(all="ignore"):
        yield
