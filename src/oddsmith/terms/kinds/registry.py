"""The registry of the kinds of term."""

from typing import TypeAlias

from oddsmith.terms.kinds.as_in_r import Natural, Scaled
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.kinds.category import Category, LevelGap
from oddsmith.terms.kinds.curves import Computed, Polynomial, Spline
from oddsmith.terms.kinds.interaction import Factor, Interaction
from oddsmith.terms.kinds.numbers import Gap, Numeric
from oddsmith.terms.kinds.ranges import Ranges
from oddsmith.terms.kinds.text import Text
from oddsmith.terms.kinds.vocabulary import Vocabulary
from oddsmith.terms.term import Term

SavedTerm: TypeAlias = Numeric | Gap | LevelGap | Factor | Interaction | Text | Vocabulary | Bins
"""What a model file may hold."""

KINDS: dict[str, type[Term]] = {
    "plain": Computed,
    "category": Category,
    "text": Text,
    "spline": Spline,
    "poly": Polynomial,
    "raw": Polynomial,
    "ns": Natural,
    "scale": Scaled,
    "cut": Ranges,
    "bins": Bins,
}
"""What learns each form that a plan may ask for."""
