"""Moved."""

# mypy: implicit-reexport

from oddsmith.terms.columns.markers import FEWEST_GAPS as FEWEST_GAPS  # SHIM
from oddsmith.terms.learn.numbers import NumberSummary as Amounts  # noqa: F401  SHIM
from oddsmith.terms.learn.numbers import learn_variable as learn_variable  # SHIM
from oddsmith.terms.learn.numbers import may_be_code as may_be_code  # SHIM
