"""Moved."""

from oddsmith.glm.sums import HessianRequest as Curvature  # noqa: F401, PLC0414, I001  SHIM
