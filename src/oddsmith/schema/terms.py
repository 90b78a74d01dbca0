"""The registry of the kinds of term."""

from typing import TypeAlias

from oddsmith.schema.bins import Bins
from oddsmith.schema.category import Category
from oddsmith.schema.curves import Computed, Polynomial, Spline
from oddsmith.schema.interaction import Factor, Interaction
from oddsmith.schema.numbers import Gap, Numeric
from oddsmith.schema.term import Term
from oddsmith.schema.words import Text

SavedTerm: TypeAlias = Numeric | Gap | Factor | Interaction | Text | Bins
"""What a model file may hold."""

KINDS: dict[str, type[Term]] = {
    "plain": Computed,
    "category": Category,
    "text": Text,
    "spline": Spline,
    "poly": Polynomial,
    "raw": Polynomial,
    "bins": Bins,
}
"""What learns each form that a plan may ask for."""
