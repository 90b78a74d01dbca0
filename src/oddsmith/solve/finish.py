"""Moved."""

from oddsmith.solve.null_model import intercept_only as intercept_only  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.solve.solution import plain_result as plain_result  # noqa: F401, PLC0414, I001  SHIM
