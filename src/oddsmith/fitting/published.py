"""Moved."""

from oddsmith.fitting.from_equation import result_of_equation as published  # noqa: F401  SHIM
