"""Moved."""

from oddsmith.fitting.assembly import with_codebooks as with_codebooks  # noqa: F401, PLC0414, I001  SHIM
