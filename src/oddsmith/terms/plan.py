"""Moved."""

# mypy: implicit-reexport

from oddsmith.terms.formula.plan import Factor as Wanted  # noqa: F401  SHIM
from oddsmith.terms.formula.plan import Plan as Plan  # SHIM
from oddsmith.terms.planning import plan_of as plan_of  # SHIM
