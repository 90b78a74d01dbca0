"""Moved."""

from oddsmith.terms.kinds import KINDS as KINDS
from oddsmith.terms.schema import SavedTerm as SavedTerm
