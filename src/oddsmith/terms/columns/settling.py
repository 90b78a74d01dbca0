"""Moved."""

# mypy: implicit-reexport

from oddsmith.terms.column_types.rules import typed_plan as settled  # noqa: F401, I001  SHIM
from oddsmith.terms.column_types.rules import incomplete_rows as incomplete_rows  # SHIM
