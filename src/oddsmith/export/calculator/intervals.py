"""Moved."""

from oddsmith.export.calculator.program import _MOST_FOR_INTERVALS as _MOST_FOR_INTERVALS
from oddsmith.export.calculator.program import interval_ends as interval_ends
