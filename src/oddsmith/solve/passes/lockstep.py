"""Moved."""

from oddsmith.glm.stream import Lockstep as Lockstep  # noqa: F401, PLC0414, I001  SHIM
