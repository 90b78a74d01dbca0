"""Moved."""

from oddsmith.glm.fused import prepare as prepare  # noqa: F401, PLC0414, I001  SHIM
