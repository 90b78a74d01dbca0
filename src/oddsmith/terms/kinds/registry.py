"""Moved."""

from oddsmith.terms.kinds import KINDS as KINDS  # SHIM
from oddsmith.terms.schema import SavedTerm as SavedTerm  # SHIM
