"""Fills the cache, for the level of processor that NUMBA_CPU_NAME names or else for this one."""

from oddsmith.kernels.building import fill_cache

fill_cache()
