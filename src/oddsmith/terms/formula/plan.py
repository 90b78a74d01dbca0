"""`Plan`: the terms that a model should have, before anything has been learnt from rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from oddsmith.options import Direction
from oddsmith.options.table import MissingPoints
from oddsmith.terms.columns.notation import PLAIN_NOTATION, Notation
from oddsmith.terms.formula.expression import Expression, Variable
from oddsmith.terms.tagged import Tagged
from oddsmith.util.caching import cached_property

MOST_BINS = 200


class Binning(Tagged, tag="binning", frozen=True):
    """What the user asked of a column's bins.

    Older files lack `max_bins` and `min_events`, and had no such limits.
    """

    direction: Direction = "auto"
    """How the risk must move as the value rises."""
    special: tuple[float, ...] = ()
    """Codes that are not measurements, each of which gets a bin of its own."""
    cuts: tuple[float, ...] | None = None
    min_size: float = 0.02
    groups: tuple[tuple[str, ...], ...] | None = None
    """A category's levels, as the user grouped them. Those not listed make one more group."""
    codes: tuple[str, ...] = ()
    """Levels that each get a bin of their own."""
    max_bins: int = MOST_BINS
    min_events: float = 0.0
    gaps: MissingPoints | int = "own"
    """What gaps earn. A number is the place of the user's range or group that they join."""


@dataclass(frozen=True)
class Factor:
    """A column or a function of columns, as a plan asks for it. A term is a product of factors."""

    form: str
    """Which kind of term learns it. A bare column is "plain" until `typed_plan` has seen it."""
    label: str
    expression: Expression = field(compare=False)
    size: int = 0
    """The number of knots, or the degree."""
    points: tuple[float, ...] = ()
    """Knots or breaks that the user chose."""
    reference: str | None = None
    levels: tuple[str, ...] = ()
    """A category's levels in the order that the user gave, or the names of ranges."""
    closed: tuple[bool, bool] = (True, False)
    """R's `right` and `include.lowest`.

    They say whether a range includes its upper end rather than its lower, and whether the outermost
    range includes both.
    """
    ordered: bool = False
    binning: Binning | None = None
    """How it is to be cut into bins, if it is."""
    shrunk: bool = False
    """Whether even its line, or its levels, are drawn towards no effect."""
    implied: bool = field(default=False, compare=False)
    """Whether it came in with all the other columns, and so may be left out as an identifier."""
    guarded: bool = field(default=False, compare=False)
    """Whether labels that describe a few people are pooled, as they are if nobody named the column.
    """

    def __hash__(self) -> int:
        return hash(self.label)

    @classmethod
    def of(cls, column: str, implied: bool = False, form: str = "plain", **more: Any) -> "Factor":
        return cls(form, column, Expression.of(column), implied=implied, **more)

    @property
    def reads_labels(self) -> bool:
        return self.form in ("category", "text")

    @property
    def is_smooth(self) -> bool:
        return self.form == "smooth" or self.shrunk

    @property
    def is_bare(self) -> bool:
        """Whether it is a column of numbers or labels, just as it stands."""
        is_plain = self.form in ("plain", "category") and not (self.shrunk or self.binning)
        return is_plain and self.column is not None

    @cached_property
    def column(self) -> str | None:
        """The column's name, if it is just a column and not arithmetic."""
        last = self.expression.steps[-1]
        return last.column if isinstance(last, Variable) else None


@dataclass(frozen=True)
class Plan:
    """The terms to learn, each a product of factors, and what is known of their columns."""

    terms: tuple[tuple[Factor, ...], ...]
    intercept: bool = True
    categorical: frozenset[str] = frozenset()
    text: frozenset[str] = frozenset()
    """The columns that the user declared to be categories, and to be free text."""
    brief: frozenset[str] = frozenset()
    """The texts of a few words that stand beside longer ones."""
    private: frozenset[str] = frozenset()
    """The texts of which even the common words are names and addresses."""
    recognises: bool = True
    """Whether identifiers, free text and special codes are looked for."""
    special: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """The special codes of each column for which they are already known."""
    notations: Mapping[str, Notation] = field(default_factory=dict)
    """How each column of numbers or dates is written. `typed_plan` fills this in."""

    @classmethod
    def of_columns(cls, names: Sequence[str], **marks: Any) -> "Plan":
        return cls(tuple((Factor.of(name, implied=True),) for name in names), **marks)

    def notation(self, column: str) -> Notation:
        return self.notations.get(column, PLAIN_NOTATION)

    @cached_property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @property
    def numbers(self) -> list[str]:
        """The columns that are read as numbers or dates."""
        numeric = (factor for factor in self.factors if not factor.reads_labels)
        steps = [step for factor in numeric for step in factor.expression.steps]
        return list(dict.fromkeys([step.column for step in steps if isinstance(step, Variable)]))
