"""Moved."""

from oddsmith.glm.penalties.penalty import Penalty as Penalty  # noqa: F401, PLC0414, I001  SHIM
