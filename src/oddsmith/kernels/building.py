"""From a kernel's source to an object file that needs only the C library."""

from importlib import import_module
from typing import Any

import numba
from llvmlite import binding
from numba.extending import overload, register_jitable

from oddsmith.kernels import declaring, memory
from oddsmith.kernels.elementary import OPTIONS
from oddsmith.native import cache, processors
from oddsmith.native.running import source_of

MODULES = "dense", "classes", "newton", "sparse", "descent", "quadrature", "tables"

# All that a kernel may call, besides LLVM's own functions.
_C_LIBRARY = {"calloc", "free", "sqrt"}


def fill_cache() -> None:
    for module in MODULES:
        import_module(f"oddsmith.kernels.{module}")
    level, folder = processors.to_build(), cache.writable_folder()
    assert folder is not None
    cache.write(level, {name: compiled(name, level) for name in declaring.SIGNATURES}, folder)


def compiled(name: str, level: str) -> cache.MachineCode:
    function = source_of(name)
    while declaring.HELPERS:
        helper, options = declaring.HELPERS.pop()
        register_jitable(**OPTIONS | options)(helper)
    signatures = declaring.SIGNATURES[name]
    passed = (numba.types.StarArgTuple(memory.passed_as(signatures[0])),)
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    entry = numba.njit(numba.float64(*passed), **OPTIONS, **wrappers)(_entry(function, signatures))
    (result,) = entry.overloads.values()
    module = binding.parse_assembly(entry.inspect_llvm(passed))
    needed = {each.name for each in module.functions if each.is_declaration} - _C_LIBRARY
    if foreign := sorted(each for each in needed if not each.startswith("llvm.")):
        raise RuntimeError(f"The kernel {name} needs {foreign}, which only Numba has.")
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(level, processors.TUNING, opt=3, reloc="pic", jit=True)
    letters = "".join({int: "i", float: "f"}.get(each, "a") for each in signatures[0])  # type: ignore[arg-type]
    return cache.MachineCode(machine.emit_object(module), result.fndesc.mangled_name, letters)


def _entry(function: Any, signatures: tuple[declaring.Signature, ...]) -> Any:
    """A function of numbers and addresses, which tries each signature in turn."""
    if not signatures:
        return _refuse
    fits, unpacked = memory.unpacking(signatures[0])
    otherwise = register_jitable(**OPTIONS)(_entry(function, signatures[1:]))

    def entry(*passed: Any) -> float:
        if fits(passed):
            return _number(function(*unpacked(passed)))
        return _number(otherwise(*passed))

    return entry


def _refuse(*passed: Any) -> None:
    raise TypeError


def _number(result: float | None) -> float:
    raise NotImplementedError


@overload(_number, jit_options=OPTIONS, strict=False)
def _compiled_number(result: Any) -> Any:
    return (lambda result: 0.0) if result == numba.types.none else (lambda result: 1.0 * result)
