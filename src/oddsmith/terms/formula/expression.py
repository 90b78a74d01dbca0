"""Arithmetic on columns, as a list of steps from a closed set.

It is data, and is never run as code.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from oddsmith.io.columns.base import Column, NumberColumn
from oddsmith.io.columns.labels import is_missing_marker, match_labels
from oddsmith.linalg.arrays import Floats
from oddsmith.options import DateOrder
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.columns.markers import without_markers
from oddsmith.terms.columns.notation import PLAIN_NOTATION, Notation
from oddsmith.terms.reader import Reader
from oddsmith.terms.tagged import Tagged
from oddsmith.util.wording import quote

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
}
UNARY: dict[str, Callable[..., Any]] = FUNCTIONS | {
    "negate": np.negative,
    "!": lambda value: value == 0,
}
TESTS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
BINARY = TESTS | {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}


class Variable(Tagged, tag="column", frozen=True):
    """A column of numbers or dates, and how to read it. In a plan it has only its name."""

    column: str
    fill: float | None = None
    """What stands in for a missing value. Without one, the result is missing too."""
    expected: bool = True
    """Whether training had missing values."""
    dates: DateOrder | None = None
    special: tuple[float, ...] = ()
    """Codes such as -999 that are not amounts, and so are filled as gaps are."""
    notation: Notation = PLAIN_NOTATION

    def values(self, reader: Reader) -> Floats:
        return reader.numbers(self, self.fill, self.expected, self.special)[0]


class HasLabel(Tagged, tag="is", frozen=True):
    """1 where a column has this label, and 0 elsewhere."""

    column: str
    label: str
    spellings: tuple[str, ...] = ()
    """The ways in which training had the label written."""

    may_have_gaps: ClassVar[bool] = True

    def values(self, reader: Reader) -> Floats:
        labels = reader.table.column(self.column).labels_like([self.label])
        if reader.keeps_gaps and not is_missing_marker(self.label):
            labels = without_markers(labels)
        found = [match is not None for match in match_labels(labels.levels, [self.label])]
        return np.array([*found, np.nan if reader.keeps_gaps else 0.0])[labels.codes]


Step: TypeAlias = float | str | Variable | HasLabel


class Expression(Tagged, tag="expression", frozen=True):
    text: str
    """As it is shown."""
    steps: tuple[Step, ...]
    """In postfix order: a value is put on a stack, and an operator takes its operands off it."""

    def __post_init__(self) -> None:
        if len(self.steps) == 1 and isinstance(self.steps[0], Variable):
            return
        depth = 0
        for step in self.steps:
            if isinstance(step, str) and step not in UNARY and step not in BINARY:
                raise ValueError(f"the operator {quote(step)} is unknown")
            if not isinstance(step, str):
                depth += 1
            elif step in BINARY:
                depth -= 1
            if depth < 1:
                raise ValueError("an operator has no operand")
        if depth != 1 or not self.columns:
            raise ValueError("an expression is incomplete")

    @classmethod
    def of(cls, column: str) -> "Expression":
        return cls(column, (Variable(column),))

    @property
    def columns(self) -> list[str]:
        reads = (step for step in self.steps if isinstance(step, Variable | HasLabel))
        return list(dict.fromkeys(step.column for step in reads))

    @property
    def variables(self) -> list[Variable]:
        return [step for step in self.steps if isinstance(step, Variable)]

    @property
    def kind(self) -> Literal["column", "test", "number"]:
        last = self.steps[-1]
        if isinstance(last, Variable):
            return "column"
        return "test" if isinstance(last, HasLabel) or last in TESTS or last == "!" else "number"

    def fold(self, read: Callable[[Variable | HasLabel], Any], apply: Callable[..., Any]) -> Any:
        """Its value in any arithmetic, given ways to `read` a column and to `apply` an operator."""
        stack: list[Any] = []
        for step in self.steps:
            if isinstance(step, str):
                operands = slice(-2 if step in BINARY else -1, None)
                stack[operands] = [apply(step, *stack[operands])]
            else:
                stack.append(read(step) if isinstance(step, Variable | HasLabel) else float(step))
        return stack[0]

    def values(self, reader: Reader) -> Floats:
        """Its value in each row. It is NaN at a gap, and an error where it is undefined."""
        last = self.steps[-1]
        if isinstance(last, Variable):
            return last.values(reader)
        gaps = np.zeros(reader.table.rows, dtype=bool)

        def read(step: Variable | HasLabel) -> Floats:
            values = step.values(reader)
            gaps[np.isnan(values)] = True
            return values

        def apply(operator: str, *operands: Any) -> Floats:
            function = BINARY.get(operator) or UNARY[operator]
            return checked(function(*operands), np.isnan)

        def checked(values: Any, is_wrong: Any) -> Floats:
            wrong = is_wrong(values) & ~gaps
            if wrong.any():
                raise reader.table.column(self.columns[0]).error(
                    wrong,
                    f"a value for which {self.text} is undefined or infinite",
                    "Correct it, or change the formula, as with log(x + 1) for a column with "
                    "zeros.",
                )
            return np.asarray(values, np.float64)

        # A step on the way may be infinite, as log(0) is in exp(log(0)). The result may not.
        with np.errstate(all="ignore"):
            values = checked(self.fold(read, apply), np.isinf)
        return np.where(gaps, np.nan, values) if gaps.any() else values

    def column(self, reader: Reader) -> Column:
        """Its values as a column. A bare column is given as it is, even if it holds labels."""
        first = reader.table.column(self.columns[0])
        if self.kind == "column":
            return first
        return NumberColumn(self.text, first.origin, self.values(reader), self.kind == "test")


def number_input(of: Variable) -> Input:
    typical, dates = of.fill or 0.0, of.dates
    return Input(
        of.column, "number", typical, dates=dates, special=of.special, notation=of.notation
    )
