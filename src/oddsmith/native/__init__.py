"""Running the machine code of the kernels, which are written in `oddsmith.kernels`.

Importing Numba takes longer than most fits do. So Numba only fills a cache on disk, and a fit links
that code with LLVM alone. A process that finds no cache fits with NumPy, and has the cache filled
when it ends.
"""

from oddsmith.native.running import are_ready, run, run_or_interpret

__all__ = ["are_ready", "run", "run_or_interpret"]
