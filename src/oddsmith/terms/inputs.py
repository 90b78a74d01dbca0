"""Moved."""

# mypy: implicit-reexport

from oddsmith.terms.columns.inputs import Input as Input  # noqa: I001  SHIM
from oddsmith.terms.schema import inputs_of as inputs_of  # SHIM
from oddsmith.terms.formula.expression import number_input as number_input  # SHIM
