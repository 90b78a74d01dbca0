"""Moved."""

from oddsmith.solve.default_solver import solve as solve  # noqa: I001  SHIM
from oddsmith.solve.default_solver import Separated as Separated
