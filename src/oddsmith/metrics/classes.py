"""Moved."""

from oddsmith.metrics.evaluation import Classes as Classes
