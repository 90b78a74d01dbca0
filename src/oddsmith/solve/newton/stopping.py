"""Moved."""

from oddsmith.solve.newton.loop import OnDrift as OnDrift  # noqa: F401, PLC0414, I001  SHIM
