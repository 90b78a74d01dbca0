"""Moved."""

__all__ = ["published"]  # SHIM

from oddsmith.fitting.from_equation import result_of_equation as published  # noqa: F401, PLC0414, I001  SHIM
