"""Moved."""

from oddsmith.fitting.row_selection import given_rows as given_rows
from oddsmith.fitting.row_selection import usable_rows as usable  # noqa: F401  SHIM
