"""What a model should hold, before any rows have been seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from oddsmith.terms.columns.notation import PLAIN_NOTATION, Notation
from oddsmith.terms.formula.expression import Expression, Variable
from oddsmith.terms.tagged import Tagged
from oddsmith.util.caching import cached_property

MOST_BINS = 200


Direction: TypeAlias = Literal["auto", "increasing", "decreasing", "peak", "valley", "none"]


class Binning(Tagged, tag="binning", frozen=True):
    """What was asked of the bins. A file that lacks the last two had no such limits."""

    direction: Direction = "auto"
    """Of the risk as the value rises."""
    special: tuple[float, ...] = ()
    """Codes that are not measurements, each of which gets a bin of its own."""
    cuts: tuple[float, ...] | None = None
    min_size: float = 0.02
    groups: tuple[tuple[str, ...], ...] | None = None
    """Of a category's levels. Those that are not listed make one more."""
    codes: tuple[str, ...] = ()
    """Levels that each get a bin of their own."""
    max_bins: int = MOST_BINS
    min_events: float = 0.0


@dataclass(frozen=True)
class Factor:
    """One factor of a term."""

    form: str
    """Its key in the registry of terms."""
    label: str
    expression: Expression = field(compare=False)
    size: int = 0
    """The number of knots, or the degree."""
    points: tuple[float, ...] = ()
    """Knots or breaks that the user chose."""
    reference: str | None = None
    levels: tuple[str, ...] = ()
    """A category's in the order that the user gave, or the names of ranges."""
    closed: tuple[bool, bool] = (True, False)
    """Whether a range holds its upper end rather than its lower, and the outermost both."""
    ordered: bool = False
    binning: Binning | None = None
    """If it is to be cut into bins."""
    implied: bool = field(default=False, compare=False)
    """Whether it came in with all the other columns, and so may be left out as an identifier."""
    guarded: bool = field(default=False, compare=False)
    """Whether labels that describe a few people are pooled, as nobody named the column."""

    def __hash__(self) -> int:
        return hash(self.label)

    @classmethod
    def of(cls, column: str, implied: bool = False, form: str = "plain", **more: Any) -> "Factor":
        return cls(form, column, Expression.of(column), implied=implied, **more)

    @property
    def reads_labels(self) -> bool:
        return self.form in ("category", "text")

    @cached_property
    def column(self) -> str | None:
        """If it is just a column."""
        last = self.expression.steps[-1]
        return last.column if isinstance(last, Variable) else None


@dataclass(frozen=True)
class Plan:
    terms: tuple[tuple[Factor, ...], ...]
    intercept: bool = True
    categorical: frozenset[str] = frozenset()
    text: frozenset[str] = frozenset()
    recognises: bool = True
    """Whether identifiers, free text and special codes are looked for."""
    special: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """The codes of each column for which they are settled."""
    notations: Mapping[str, Notation] = field(default_factory=dict)
    """How each column of numbers or dates is written, once that is settled."""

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
        steps = [s for each in self.factors if not each.reads_labels for s in each.expression.steps]
        return list(dict.fromkeys([step.column for step in steps if isinstance(step, Variable)]))
