"""Moved."""

# mypy: implicit-reexport

from oddsmith.terms.guesses import PlainTerm as Plain  # noqa: F401, I001  SHIM
from oddsmith.terms.guesses import Fills as Fills  # SHIM
