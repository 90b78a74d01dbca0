"""Moved."""

from oddsmith.linalg.sparse import Codes as Codes  # noqa: F401, PLC0414, I001  SHIM
