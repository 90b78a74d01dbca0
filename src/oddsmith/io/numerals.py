"""Moved."""

# mypy: implicit-reexport

from oddsmith.io.columns.numerals import SNIFFED_ROWS as SNIFFED_ROWS  # noqa: I001  SHIM
from oddsmith.io.columns.numerals import NUMERAL as NUMERAL  # SHIM
from oddsmith.io.columns.numerals import NUMERAL_START as NUMERAL_START  # SHIM
from oddsmith.io.columns.numerals import BOOLEAN as BOOLEAN  # SHIM
from oddsmith.io.columns.numerals import as_floats as floats  # noqa: F401  SHIM
from oddsmith.io.columns.numerals import evident_decimal as evident_decimal  # SHIM
from oddsmith.io.columns.numerals import split_units as split_units  # SHIM
from oddsmith.io.columns.numerals import parse_numerals as parse_numerals  # SHIM
