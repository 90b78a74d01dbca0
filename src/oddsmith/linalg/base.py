"""Moved."""

from oddsmith.linalg.matrix import Block as Block  # noqa: F401, PLC0414, I001  SHIM
