"""Moved."""

from oddsmith.terms.formula.expansion import MOST_TERMS as MOST_TERMS
from oddsmith.terms.formula.expansion import Formula as Formula
from oddsmith.terms.planning import interpret as interpret
from oddsmith.terms.planning import interpret_test as interpret_test
