"""Terms that are computed from numbers: an expression, a spline or a polynomial."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.linalg.arrays import Floats
from oddsmith.notes.base import Note
from oddsmith.terms.algebra import Walk
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.columns.markers import rare_characters
from oddsmith.terms.encoded import DenseColumns
from oddsmith.terms.formula.expression import Expression, HasLabel, Step, Variable, number_input
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.kinds.category import require_level
from oddsmith.terms.learners import Learner, LearningContext, Observations
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import Term


class Curve(Term, frozen=True):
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
        return [values]

    def encode(self, reader: Reader) -> DenseColumns:
        return DenseColumns(self.basis(self.expression.values(reader)))

    @property
    def variables(self) -> list[Variable]:
        return self.expression.variables

    def inputs(self) -> list[Input]:
        return [
            number_input(step)
            if isinstance(step, Variable)
            else Input(step.column, "category", 0, (None, step.label), ("other", step.label))
            for step in self.expression.steps
            if isinstance(step, Variable | HasLabel)
        ]

    def rewritten(self, change: Callable[[Expression], Expression]) -> Term:
        return changed(self, expression=change(self.expression))

    def exported_basis(self, apply: Callable[..., Any], value: Any) -> list[Any]:
        return [value]

    def times(self, walk: Walk, inner: Callable[[Floats], Any], rows: Floats) -> Any:
        apply = walk.algebra.apply
        pairs = zip(self.exported_basis(apply, walk.expression(self.expression)), rows, strict=True)
        return walk.algebra.total([apply("*", inner(row), column) for column, row in pairs])

    @property
    def is_curved(self) -> bool:
        return self.width > 1

    def hypotheses(self) -> list[tuple[str, slice]]:
        bends = [(f"{self.label} nonlinear", slice(1, None))] * (self.width > 1)
        return [(self.label, slice(None)), *bends]


def learnt_expression(expression: Expression, context: LearningContext) -> Expression:
    def learnt(step: Step) -> Step:
        if not isinstance(step, HasLabel):
            return context.variables[step.column] if isinstance(step, Variable) else step
        labels = context.sample.rows.table.column(step.column).labels()
        require_level(step.column, labels.levels, step.label)
        return changed(step, characters=rare_characters([*labels.levels, *labels.respelt]))

    return Expression(expression.text, tuple(map(learnt, expression.steps)))


def known_values(expression: Expression, part: Observations) -> tuple[Floats, Floats | None]:
    values, weights = expression.values(part.reader), part.weights
    if (present := ~np.isnan(values)).all():
        return values, weights
    return values[present], None if weights is None else weights[present]


class Computed(Curve, tag="computed", frozen=True):
    forms = ("plain",)

    @classmethod
    def learn(cls, factor: Factor, context: LearningContext, notes: list[Note]) -> Learner[Term]:
        yield from ()
        return cls(factor.label, learnt_expression(factor.expression, context))

    def planned(self) -> tuple[Factor, ...]:
        return (Factor("plain", self.label, self.expression),)

    @property
    def names(self) -> list[str]:
        return [self.label]
