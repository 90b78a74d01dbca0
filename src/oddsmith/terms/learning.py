"""Moved."""

# mypy: implicit-reexport

from oddsmith.terms.learn.schema import learn_schema as learn_schema  # noqa: I001  SHIM
from oddsmith.terms.learn.schema import checked_schema as checked  # noqa: F401  SHIM
from oddsmith.terms.learn.schema import coded_terms as coded_terms  # SHIM
