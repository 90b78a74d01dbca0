"""Moved."""

# mypy: implicit-reexport

from oddsmith.data import KeyedSums as Keyed  # noqa: F401  SHIM
from oddsmith.data import KeyedSums as KeyedSums  # SHIM
from oddsmith.data import added as added  # SHIM
