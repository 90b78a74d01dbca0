"""Moved."""

# mypy: implicit-reexport

from oddsmith.io.columns.numerals import SNIFFED_ROWS as SNIFFED_ROWS  # noqa: I001  SHIM
from oddsmith.io.columns.numerals import NUMERAL as NUMERAL
from oddsmith.io.columns.numerals import NUMERAL_START as NUMERAL_START
from oddsmith.io.columns.numerals import BOOLEAN as BOOLEAN
from oddsmith.io.columns.numerals import as_floats as floats  # noqa: F401  SHIM
from oddsmith.io.columns.numerals import evident_decimal as evident_decimal
from oddsmith.io.columns.numerals import split_units as split_units
from oddsmith.io.columns.numerals import parse_numerals as parse_numerals
