"""What a model should hold, before any rows have been seen."""

from dataclasses import dataclass, field
from typing import Literal

from oddsmith.schema.expression import Expression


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
    """Whether identifiers and free text are looked for."""

    @property
    def factors(self) -> list[Wanted]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))
