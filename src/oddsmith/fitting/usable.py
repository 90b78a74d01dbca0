"""Moved."""

__all__ = ["given_rows", "usable"]  # SHIM

from oddsmith.fitting.row_selection import given_rows as given_rows  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.fitting.row_selection import usable_rows as usable  # noqa: F401, PLC0414, I001  SHIM
