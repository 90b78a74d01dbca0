"""Moved."""

from oddsmith.solve.default_solver import solve as solve  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.solve.default_solver import Separated as Separated  # noqa: F401, PLC0414, I001  SHIM
