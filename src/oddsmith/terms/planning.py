"""Making a plan: from the text of a formula, or from a schema that is to be learnt again."""

from collections.abc import Collection

from oddsmith.io.table import Table
from oddsmith.terms.formula.expansion import Expansion, Formula
from oddsmith.terms.formula.expression import Expression
from oddsmith.terms.formula.plan import Plan
from oddsmith.terms.kinds import TERM_FUNCTIONS
from oddsmith.terms.schema import Schema


def interpret(text: str, table: Table, not_implied: Collection[str]) -> Formula:
    """Read a formula against a table's columns.

    `.` stands for all of them but the target's, the offset's and those that are `not_implied`.
    """
    return Expansion(text, table, TERM_FUNCTIONS, not_implied).formula()


def interpret_test(text: str, table: Table) -> Expression:
    """A column's name, or a test such as `age >= 18`, as an expression."""
    if table.has(text):
        return Expression.of(table.column(text).name)
    return Expression(text, interpret(f"({text}) ~ 1", table, ()).target.steps)


def plan_of(schema: Schema) -> Plan:
    """The typed plan that would learn this schema again, from other rows."""
    tried = *schema.terms, *schema.unused
    numbers = [each for term in tried for each in term.inputs() if each.kind == "number"]
    return Plan(
        tuple(filter(None, (term.planned() for term in tried))),
        schema.has_constant,
        recognises=False,
        special={each.column: each.special for term in tried for each in term.variables},
        notations={each.name: each.notation for each in numbers},
    )
