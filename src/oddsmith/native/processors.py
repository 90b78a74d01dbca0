"""The kind of processor that machine code is made for.

Code is made for a standard level of instructions, and not for one model of processor. So a cache
that one machine fills serves most others.
"""

import os
import platform
from functools import cache

from llvmlite import binding

# From the oldest level, each with the features that it adds to those before it.
_X86_LEVELS = {
    "x86-64": "",
    "x86-64-v2": "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3",
    "x86-64-v3": "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
    "x86-64-v4": "avx512bw avx512cd avx512dq avx512f avx512vl",
}
WITH_AVX512 = "x86-64-v4"
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
TUNING = "-prefer-256-bit" if _IS_X86 else ""
"""Without it, LLVM would vectorise a loop with half of each AVX-512 register."""


def levels() -> list[str]:
    """Every level of this machine's architecture, from the oldest."""
    return list(_X86_LEVELS) if _IS_X86 else ["generic"]


@cache
def supported() -> list[str]:
    """The levels that this machine can run."""
    found = levels()[:1]
    for level in levels()[1:]:
        features = binding.get_host_cpu_features()
        if not all(features.get(name) for name in _X86_LEVELS[level].split()):
            break
        found.append(level)
    return found


def to_run() -> str:
    """The newest level that this machine has, unless NUMBA_CPU_NAME names an older one."""
    return to_build() if to_build() in supported() else supported()[-1]


def to_build() -> str:
    """The same, except that NUMBA_CPU_NAME may name a level that this machine lacks."""
    named = os.environ.get("NUMBA_CPU_NAME", "")
    return named if named in levels() else supported()[-1]
