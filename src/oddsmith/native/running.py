"""Calling a kernel by its name, such as `dense.gram`: its module and function in `kernels/`."""

import atexit
import ctypes
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from llvmlite import binding

from oddsmith.native import processors
from oddsmith.native.cache import MachineCode, fill_in_background, read

# Python takes about as long over so many steps of a loop as Numba does to compile it.
_STEPS_WORTH_COMPILING = 2 * 10**7
_PARAMETERS: dict[str, Any] = {"a": ctypes.py_object, "i": ctypes.c_int64, "f": ctypes.c_double}
# Numba's functions take places for the result and for an exception first, and return a status.
_OUTPUTS = ctypes.c_double * 2

_linked: dict[str, Any] = {}
_interpreted_steps = Counter[str]()
_lock = threading.Lock()


def are_ready() -> bool:
    """Whether the kernels can run without a wait.

    The cache is read once in a process, so that the same fit always gives the same digits there.
    """
    return not _is_switched_off() and _cached() is not None


def run(name: str, *arguments: Any) -> float:
    """Run a kernel without the GIL. If the cache lacks it, it is first compiled."""
    function, outputs = _linked.get(name) or _link(name), _OUTPUTS()
    if function(outputs, outputs, *arguments):
        kinds = [getattr(each, "dtype", type(each)) for each in arguments]
        raise RuntimeError(f"The kernel {name} ran out of memory, or cannot take these: {kinds}.")
    return outputs[0]


def run_or_interpret(name: str, steps: int, *arguments: Any) -> float:
    """For a kernel that NumPy cannot stand in for, and whose loops take about so many `steps`.

    Without a cache it runs as Python, until that would have cost as much as compiling it.
    """
    if are_ready():
        return run(name, *arguments)
    _interpreted_steps[name] += steps
    if _interpreted_steps[name] > _STEPS_WORTH_COMPILING and not _is_switched_off():
        return run(name, *arguments)
    with np.errstate(all="ignore"):  # Compiled code warns of nothing either.
        return source_of(name)(*arguments)


def source_of(name: str) -> Callable[..., float]:
    module, _, function = name.partition(".")
    return getattr(import_module(f"oddsmith.kernels.{module}"), function)


def _is_switched_off() -> bool:
    """Numba's own switch for debugging. Importing Numba only to ask would delay the fit."""
    if settings := sys.modules.get("numba.core.config"):
        with suppress(AttributeError):  # Another thread may still be importing it.
            return bool(settings.DISABLE_JIT)
    return _is_off_in_environment()


@cache
def _is_off_in_environment() -> bool:
    return os.environ.get("NUMBA_DISABLE_JIT", "0").strip("0 ").isdecimal()


@cache
def _cached() -> dict[str, MachineCode] | None:
    level = processors.to_run()
    if (kernels := read(level)) is None:
        # By then it takes no time from the fits, and a container that ends has wasted none.
        atexit.register(fill_in_background, level)
    return kernels


def _link(name: str) -> Any:
    with _lock:
        if name not in _linked:
            if (code := (_cached() or {}).get(name)) is None:
                building = import_module("oddsmith.kernels.building")
                code = building.compiled(name, processors.to_run())
            builder = binding.JITLibraryBuilder().add_object_img(code.image).add_current_process()
            library = builder.export_symbol(code.symbol).link(_linker(), name)
            parameters = [_PARAMETERS[letter] for letter in code.parameters]
            kind = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, *parameters)
            function: Any = kind(library[code.symbol])
            function.library = library  # The code lasts only as long as this does.
            _linked[name] = function
        return _linked[name]


@cache
def _linker() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.create_lljit_compiler()


def _unlock() -> None:
    """A forked process lacks the thread that may have held the lock."""
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock)
