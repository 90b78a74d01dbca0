"""Moved."""

# mypy: implicit-reexport

from oddsmith.terms.column_types.identifiers import is_identifier as is_identifier  # noqa: I001  SHIM
from oddsmith.terms.column_types.identifiers import may_number_rows as may_number_rows  # SHIM
from oddsmith.terms.column_types.identifiers import may_identify as may_identify  # SHIM
from oddsmith.terms.column_types.identifiers import identifier_reason as on_identifier  # noqa: F401  SHIM
from oddsmith.terms.column_types.identifiers import is_free_text as is_free_text  # SHIM
