"""What a model should hold, before any rows have been seen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from oddsmith.terms.columns.notation import PLAIN, Notation
from oddsmith.terms.formula.expression import Expression, Variable
from oddsmith.util.caching import cached_property

if TYPE_CHECKING:
    from oddsmith.terms.kinds.binning import Binning
    from oddsmith.terms.schema import Schema


@dataclass(frozen=True)
class Wanted:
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
    def of(cls, column: str, implied: bool = False, form: str = "plain", **more: Any) -> Wanted:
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
    terms: tuple[tuple[Wanted, ...], ...]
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
    def of_columns(cls, names: Sequence[str], **marks: Any) -> Plan:
        return cls(tuple((Wanted.of(name, implied=True),) for name in names), **marks)

    def notation(self, column: str) -> Notation:
        return self.notations.get(column, PLAIN)

    @cached_property
    def factors(self) -> list[Wanted]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @property
    def numbers(self) -> list[str]:
        """The columns that are read as numbers or dates."""
        steps = [s for each in self.factors if not each.reads_labels for s in each.expression.steps]
        return list(dict.fromkeys([step.column for step in steps if isinstance(step, Variable)]))


def plan_of(schema: Schema) -> Plan:
    """The settled plan that would learn this schema again, from other rows."""
    tried = *schema.terms, *schema.unused
    numbers = [each for term in tried for each in term.inputs() if each.kind == "number"]
    return Plan(
        tuple(wanted for term in tried if (wanted := term.wanted())),
        schema.has_constant,
        recognises=False,
        special={each.column: each.special for term in tried for each in term.variables},
        notations={each.name: each.notation for each in numbers},
    )
