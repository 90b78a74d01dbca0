"""Moved."""

# mypy: implicit-reexport

from oddsmith.terms.kinds.spline import MOST_KNOTS as MOST_KNOTS  # noqa: I001  SHIM
from oddsmith.terms.kinds.polynomial import MOST_DEGREE as MOST_DEGREE  # SHIM
from oddsmith.terms.kinds.spline import ON_ARRAYS as ON_ARRAYS  # SHIM
from oddsmith.terms.kinds.curve import Curve as Curve  # SHIM
from oddsmith.terms.kinds.curve import learnt_expression as learnt_expression  # SHIM
from oddsmith.terms.kinds.curve import known_values as known_values  # SHIM
from oddsmith.terms.kinds.curve import Computed as Computed  # SHIM
from oddsmith.terms.kinds.spline import Spline as Spline  # SHIM
from oddsmith.terms.kinds.polynomial import Polynomial as Polynomial  # SHIM
from oddsmith.terms.kinds.spline import harrell_knots as harrell_knots  # SHIM
