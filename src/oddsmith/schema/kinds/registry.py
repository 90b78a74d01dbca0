"""The registry of the kinds of term."""

from typing import TypeAlias

from oddsmith.schema.kinds.bins import Bins
from oddsmith.schema.kinds.category import Category
from oddsmith.schema.kinds.curves import Computed, Polynomial, Spline
from oddsmith.schema.kinds.interaction import Factor, Interaction
from oddsmith.schema.kinds.numbers import Gap, Numeric
from oddsmith.schema.kinds.text import Text
from oddsmith.schema.term import Term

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
