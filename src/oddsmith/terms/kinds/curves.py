"""Moved."""

# mypy: implicit-reexport

from oddsmith.terms.kinds.spline import MOST_KNOTS as MOST_KNOTS  # noqa: I001  SHIM
from oddsmith.terms.kinds.polynomial import MOST_DEGREE as MOST_DEGREE
from oddsmith.terms.kinds.spline import ON_ARRAYS as ON_ARRAYS
from oddsmith.terms.kinds.curve import Curve as Curve
from oddsmith.terms.kinds.curve import learnt_expression as learnt_expression
from oddsmith.terms.kinds.curve import known_values as known_values
from oddsmith.terms.kinds.curve import Computed as Computed
from oddsmith.terms.kinds.spline import Spline as Spline
from oddsmith.terms.kinds.polynomial import Polynomial as Polynomial
from oddsmith.terms.kinds.spline import harrell_knots as harrell_knots
