"""Moved."""

# mypy: implicit-reexport

from oddsmith.terms.kinds.spline import NaturalSpline as Natural  # noqa: F401, I001  SHIM
from oddsmith.terms.kinds.polynomial import Scaled as Scaled  # SHIM
