"""What a model should hold, before any rows have been seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from oddsmith.caching import cached_property
from oddsmith.schema.bins import Binning, Bins
from oddsmith.schema.category import Category
from oddsmith.schema.curves import Polynomial, Spline
from oddsmith.schema.expression import Expression
from oddsmith.schema.notation import PLAIN, Notation
from oddsmith.schema.schema import Schema
from oddsmith.schema.terms import Factor, Gap, Numeric, factors_of, variables_of
from oddsmith.schema.words import Text


@dataclass(frozen=True)
class Wanted:
    """One factor of a term."""

    form: Literal["plain", "category", "text", "spline", "poly", "raw"]
    label: str
    expression: Expression = field(compare=False)
    size: int = 0
    """The number of knots, or the degree."""
    points: tuple[float, ...] = ()
    """Knots that the user chose."""
    reference: str | None = None
    binning: Binning | None = None
    """If it is to be cut into bins."""
    implied: bool = field(default=False, compare=False)
    """Whether it came in with all the other columns, and so may be left out as an identifier."""

    @classmethod
    def of(cls, column: str, implied: bool) -> "Wanted":
        return cls("plain", column, Expression.of(column), implied=implied)

    @property
    def column(self) -> str | None:
        """If it is just a column."""
        return self.expression.columns[0] if self.expression.kind == "column" else None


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
    def of_columns(cls, names: Sequence[str], **marks: Any) -> "Plan":
        return cls(tuple((Wanted.of(name, implied=True),) for name in names), **marks)

    def notation(self, column: str) -> Notation:
        return self.notations.get(column, PLAIN)

    @cached_property
    def factors(self) -> list[Wanted]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))


def plan_of(schema: Schema) -> Plan:
    """The settled plan that would learn this schema again, from other rows."""
    terms = [
        tuple(map(_wanted, factors_of(term)))
        for term in (*schema.terms, *schema.unused)
        if not isinstance(term, Gap)
    ]
    variables = [each for term in schema.terms for each in variables_of(term)]
    bins = [term for term in (*schema.terms, *schema.unused) if isinstance(term, Bins)]
    special = {each.column: each.special for each in variables}
    notations = {each.column: each.notation for each in variables}
    notations |= {each.column: each.notation for each in bins}
    return Plan(tuple(terms), schema.intercept, special=special, notations=notations)


def _wanted(term: Factor | Numeric | Text | Bins) -> Wanted:
    if isinstance(term, Bins):
        form: Literal["plain", "category"] = "category" if term.category else "plain"
        return Wanted(form, term.column, Expression.of(term.column), binning=term.asked)
    if isinstance(term, Numeric):
        return Wanted.of(term.column, implied=False)
    if isinstance(term, Category):
        return Wanted("category", term.column, Expression.of(term.column), reference=term.levels[0])
    if isinstance(term, Text):
        return Wanted("text", term.column, Expression.of(term.column))
    if isinstance(term, Spline):
        points = () if term.asked_for else term.knots
        return Wanted("spline", term.label, term.expression, term.asked_for, points)
    if isinstance(term, Polynomial):
        return Wanted("poly" if term.norms else "raw", term.label, term.expression, term.width)
    return Wanted("plain", term.label, term.expression)
