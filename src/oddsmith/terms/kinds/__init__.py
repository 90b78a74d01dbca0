"""A file for each kind of term. To register a new one, add it to `Crossable` or `Standalone`."""

from collections.abc import Callable
from typing import TypeAlias, get_args

from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.formula.scope import Scope
from oddsmith.terms.formula.syntax import Node
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.kinds.category import Category, LevelGap
from oddsmith.terms.kinds.curve import Computed
from oddsmith.terms.kinds.numbers import Gap, Numeric
from oddsmith.terms.kinds.polynomial import Polynomial, Scaled
from oddsmith.terms.kinds.ranges import Ranges
from oddsmith.terms.kinds.smooth import Smooth
from oddsmith.terms.kinds.spline import NaturalSpline, Spline
from oddsmith.terms.kinds.text import HashedText, Vocabulary
from oddsmith.terms.term import Term

Crossable: TypeAlias = (
    Category | Computed | Spline | NaturalSpline | Ranges | Scaled | Polynomial | Smooth
)
"""The kinds that can be a factor of an interaction."""
Standalone: TypeAlias = Numeric | Gap | LevelGap | HashedText | Vocabulary | Bins
"""The kinds that can only be a term by themselves."""

_REGISTERED: tuple[type[Term], ...] = get_args(Crossable | Standalone)

KINDS: dict[str, type[Term]] = {form: kind for kind in _REGISTERED for form in kind.forms}
"""The kind that learns each form that a plan may ask for."""
TERM_FUNCTIONS: dict[str, Callable[[Node, Scope], Factor]] = {
    name: kind.from_call for kind in _REGISTERED for name in kind.functions
}
"""What reads a formula's call to each function that makes a term."""
