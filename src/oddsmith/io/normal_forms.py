"""Moved."""

from oddsmith.io.columns.labels import normalized as normalized  # SHIM
