"""Moved."""

from oddsmith.analysis.effects import _CURVE_POINTS as _CURVE_POINTS  # noqa: I001  SHIM
from oddsmith.analysis.effects import _RUG_MARKS as _RUG_MARKS
from oddsmith.analysis.effects import _varying as _varying
from oddsmith.analysis.effects import quantiles_of as quantiles_of
from oddsmith.analysis.effects import spelt as spelt
from oddsmith.analysis.effects import effect_curve_of as effect_curve_of
