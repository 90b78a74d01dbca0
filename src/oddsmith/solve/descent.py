"""Moved."""

from oddsmith.solve.gradient_descent import descend as descend  # noqa: I001  SHIM
from oddsmith.solve.gradient_descent import Schedule as Schedule
