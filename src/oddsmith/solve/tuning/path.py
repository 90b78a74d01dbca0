"""Moved."""

from oddsmith.solve.newton.path import Path as Path  # noqa: F401, PLC0414, I001  SHIM
