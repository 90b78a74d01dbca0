"""Compiling a kernel once, and keeping it on disk. Importing this module imports Numba."""

import hashlib
import inspect
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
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


def run_kernel(
    function: Callable[..., Any], arguments: tuple[Any, ...], *sources: ModuleType
) -> Any:
    """Compiled for the types of these arguments, whose arrays are in C order."""
    return _kernel_for(function, _kind(arguments), sources)(*arguments)


def _kind(value: Any) -> Any:
    """Far quicker than Numba's own `typeof`."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.writeable
    return (tuple, *map(_kind, value)) if isinstance(value, tuple) else type(value)


def _numba_type(kind: Any) -> Any:
    if not isinstance(kind, tuple):
        return numba.typeof(kind())
    if kind[0] is tuple:
        return types.Tuple([*map(_numba_type, kind[1:])])
    return types.Array(numba.from_dtype(kind[0]), kind[1], "C", readonly=not kind[2])


@once
def _kernel_for(function: Any, kind: Any, sources: tuple[ModuleType, ...]) -> Any:
    return compile_kernel(function, tuple(map(_numba_type, kind[1:])), function.__name__, *sources)


def compile_kernel(
    function: Callable[..., Any], signature: tuple[Any, ...], name: str, *sources: ModuleType
) -> Any:
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # Compiled code warns of nothing either.
    # Numba's disk cache notices changes to the function's own file only. Naming the kernel after
    # the other sources that it is built from keeps an upgrade from running old machine code.
    digest = hashlib.sha256("".join(map(inspect.getsource, sources)).encode()).hexdigest()
    function.__qualname__ = f"{name}_{digest[:12]}"
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    try:
        kernel = numba.njit(cache=True, **options)(function)
        folder, pattern = Path(kernel.stats.cache_path), f"*.{function.__qualname__}-*.nb[ic]"
        for path in folder.glob(pattern):
            _discard_if_damaged(path)
        kernel.compile(signature)
        kernel.disable_compile()
        for path in folder.glob(pattern) if kernel.stats.cache_misses else ():
            with suppress(OSError):  # It will be compiled again.
                _checksum_file(path).write_bytes(_checksum(path))
        return kernel
    except (RuntimeError, OSError):  # Nowhere is writable: compile for this process alone.
        return numba.njit(signature, **options)(function)


def _discard_if_damaged(path: Path) -> None:
    """Numba trusts its files: a short one fails every later run, and a spoilt one is executed."""
    with suppress(FileNotFoundError):
        if _checksum_file(path).read_bytes() == _checksum(path):
            return
    path.unlink(missing_ok=True)


def _checksum(path: Path) -> bytes:
    return b"%08x" % zlib.crc32(path.read_bytes())


def _checksum_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.crc")
