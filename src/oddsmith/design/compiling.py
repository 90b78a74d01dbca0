"""Compiling a kernel once, and keeping it on disk. Importing this module imports Numba."""

import hashlib
import inspect
import threading
from collections.abc import Callable
from functools import cache, wraps
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba import types

FLOATS = types.Array(types.float64, 1, "C", readonly=True)
INDICES = types.Array(types.intp, 1, "C", readonly=True)

_compiling = threading.Lock()


def any_matrix(dtype: np.dtype[Any]) -> Any:
    """One signature for every memory order, so that each needs no compilation of its own."""
    return types.Array(numba.from_dtype(dtype), 2, "A", readonly=True, aligned=False)


def once(build: Callable[..., Any]) -> Callable[..., Any]:
    """Remember what `build` returns. Threads wait for one that is building."""
    remembered = cache(build)

    @wraps(build)
    def locked(*arguments: Any) -> Any:
        with _compiling:
            return remembered(*arguments)

    return locked


def compile_kernel(
    function: Callable[..., Any], signature: tuple[Any, ...], name: str, *sources: ModuleType
) -> Any:
    # Numba's disk cache notices changes to the function's own file only. Naming the kernel after
    # the other sources that it is built from keeps an upgrade from running old machine code.
    digest = hashlib.sha256("".join(map(inspect.getsource, sources)).encode()).hexdigest()
    function.__qualname__ = f"{name}_{digest[:12]}"
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    try:
        return numba.njit(signature, cache=True, **options)(function)
    except (RuntimeError, OSError):  # Nowhere is writable: compile for this process alone.
        return numba.njit(signature, **options)(function)
