"""Moved."""

from oddsmith.metrics.multiclass import Ordered as Ordered  # SHIM
