"""Moved."""

from oddsmith.terms.formula.expansion import MOST_TERMS as MOST_TERMS  # SHIM
from oddsmith.terms.formula.expansion import Formula as Formula  # SHIM
from oddsmith.terms.planning import interpret as interpret  # SHIM
from oddsmith.terms.planning import interpret_test as interpret_test  # SHIM
