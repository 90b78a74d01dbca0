"""Moved."""

from oddsmith.glm.sums import HessianRequest as Curvature  # noqa: F401  SHIM
