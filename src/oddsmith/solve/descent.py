"""Moved."""

from oddsmith.solve.gradient_descent import descend as descend  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.solve.gradient_descent import Schedule as Schedule  # noqa: F401, PLC0414, I001  SHIM
