"""Moved."""

from oddsmith.fitting.column_lists import with_names as with_names  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.fitting.column_lists import named as named  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.fitting.column_lists import numbers_in as numbers_in  # noqa: F401, PLC0414, I001  SHIM
