"""`Curve`, the base of the terms that are a function of one number, and plain arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.io.columns.labels import PADDING, match_labels
from oddsmith.linalg.arrays import Floats
from oddsmith.notes.base import Note
from oddsmith.terms.algebra import Walk
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.formula.expression import Expression, HasLabel, Step, Variable, number_input
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.kinds.levels import require_level
from oddsmith.terms.learners import Learner, LearningContext, Observations
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import DenseColumns, Term


class Curve(Term, frozen=True):
    """Columns that are computed from the value of an expression.

    A subclass gives its `width`, and its columns twice: as `basis` for arrays, and as
    `exported_basis` for any algebra.
    """

    label: str
    expression: Expression

    @property
    def columns(self) -> list[str]:
        return self.expression.columns

    @property
    def width(self) -> int:
        return 1

    @property
    def names(self) -> list[str]:
        return [f"{self.label}[{place + 1}]" for place in range(self.width)]

    @property
    def measurements(self) -> list[bool]:
        return [True] * self.width

    def basis(self, values: Floats) -> list[Floats]:
        """Its columns, from the expression's values."""
        return [values]

    def encode(self, reader: Reader) -> DenseColumns:
        return DenseColumns(self.basis(self.expression.values(reader)))

    @property
    def variables(self) -> list[Variable]:
        return self.expression.variables

    def inputs(self) -> list[Input]:
        inputs = []
        for step in self.expression.steps:
            if isinstance(step, Variable):
                inputs.append(number_input(step))
            elif isinstance(step, HasLabel):
                levels, names = (None, step.label), ("other", step.label)
                inputs.append(Input(step.column, "category", 0, levels, names))
        return inputs

    def rewritten(self, change: Callable[[Expression], Expression]) -> Term:
        return changed(self, expression=change(self.expression))

    def exported_basis(self, apply: Callable[..., Any], value: Any) -> list[Any]:
        """The same columns, built with an algebra's `apply`."""
        return [value]

    def times(self, walk: Walk, inner: Callable[[Floats], Any], rows: Floats) -> Any:
        apply = walk.algebra.apply
        pairs = zip(self.exported_basis(apply, walk.expression(self.expression)), rows, strict=True)
        return walk.algebra.total([apply("*", inner(row), column) for column, row in pairs])

    @property
    def is_curved(self) -> bool:
        return self.width > 1

    def hypotheses(self) -> list[tuple[str, slice]]:
        """The first column is taken to be the straight line, so the others test for a bend."""
        whole = self.label, slice(None)
        return [whole, (f"{self.label} nonlinear", slice(1, None))] if self.width > 1 else [whole]


def learnt_expression(expression: Expression, context: LearningContext) -> Expression:
    """The expression, with what training found of each column that it reads."""

    def learnt(step: Step) -> Step:
        if isinstance(step, Variable):
            return context.variables[step.column]
        if not isinstance(step, HasLabel):
            return step
        labels = context.sample.rows.table.column(step.column).labels()
        require_level(step.column, labels.levels, step.label)
        found = [*map(str, labels.levels), *labels.respelt]
        places = match_labels([each.strip(PADDING) for each in found], [step.label])
        own = {each for each, at in zip(found, places, strict=True) if at is not None}
        return changed(step, spellings=tuple(sorted(own - {step.label})))

    return Expression(expression.text, tuple(map(learnt, expression.steps)))


def known_values(expression: Expression, part: Observations) -> tuple[Floats, Floats | None]:
    """The expression's values and their weights, without the rows that have a gap."""
    values, weights = expression.values(part.reader), part.weights
    present = ~np.isnan(values)
    if present.all():
        return values, weights
    return values[present], None if weights is None else weights[present]


class Computed(Curve, tag="computed", frozen=True):
    """One column of arithmetic, such as `log(x)` or `I(age > 65)`."""

    forms = ("plain",)

    @classmethod
    def learn(cls, factor: Factor, context: LearningContext, notes: list[Note]) -> Learner[Term]:
        yield from ()  # It needs no pass.
        return cls(factor.label, learnt_expression(factor.expression, context))

    def planned(self) -> tuple[Factor, ...]:
        return (Factor("plain", self.label, self.expression),)

    @property
    def names(self) -> list[str]:
        return [self.label]
