"""Moved."""

from oddsmith.analysis.posterior_update import update as update  # noqa: F401, PLC0414, I001  SHIM
