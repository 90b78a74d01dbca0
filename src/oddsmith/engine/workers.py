"""Threads that share the batches of a pass without changing its result."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_threads() -> int:
    """The usable cores, or fewer where the environment says so, as it does in joblib's workers."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
    return max(1, min([cores or 1, *(int(limit) for limit in limits if limit.isdecimal())]))


def in_order(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    """`map`, on threads that end with the pass: none is left to be broken by a fork."""
    if threads == 1 or len(items) == 1:
        yield from map(function, items)
        return
    errors: Any = np.geterr()
    with ThreadPoolExecutor(threads, initializer=lambda: np.seterr(**errors)) as pool:
        yield from pool.map(function, items)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs.

    BLAS threads would compete with ours, and would make sums depend on their number. The setting
    belongs to the process, so the first fit to start changes it and the last to end restores it.
    """

    def __init__(self) -> None:
        self.reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._fits = 0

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


serial_blas = _SerialBlas()
