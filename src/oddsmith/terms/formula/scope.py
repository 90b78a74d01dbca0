"""Reading the arguments of a formula's functions as columns, arithmetic, numbers and lists."""

from collections.abc import Callable, Mapping
from math import isfinite
from typing import TypeAlias

from oddsmith.errors import FormulaError
from oddsmith.io.table import Table
from oddsmith.terms.formula.expression import FUNCTIONS, Expression, HasLabel, Step, Variable
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.formula.syntax import Node, mistake
from oddsmith.util.wording import quote, suggestion

CATEGORY_FUNCTIONS = ("C", "factor", "as.factor", "ordered", "relevel")
TermFunctions: TypeAlias = Mapping[str, Callable[[Node, "Scope"], Factor]]


class Scope:
    """The columns and functions that a formula may name.

    Each method reads one node as what a function needs there, or raises a `FormulaError` that
    points at it. A kind of term uses them to read its own arguments, in `Term.from_call`.
    """

    def __init__(self, text: str, table: Table, functions: TermFunctions) -> None:
        self._text, self._table, self._functions = text, table, functions

    def factor(self, node: Node) -> Factor:
        """A call to a function that makes a term, or else a column or arithmetic."""
        if node.calls(*self._functions):
            return self._functions[node.text](node, self)
        expression = self.expression(node)
        return Factor("plain", expression.text, expression)

    def expression(self, node: Node) -> Expression:
        """Arithmetic or a test, which must read at least one column."""
        steps = tuple(self._steps(node))
        if not any(isinstance(step, Variable | HasLabel) for step in steps):
            raise self.mistake(node, "This needs a column.")
        last = steps[-1]
        return Expression(last.column if isinstance(last, Variable) else str(node), steps)

    def _steps(self, node: Node) -> list[Step]:
        """The node's arithmetic, in postfix order."""
        if node.kind == "number":
            return [self.number(node)]
        if node.kind == "name":
            if node.text.upper() in ("TRUE", "FALSE") and not self._table.has(node.text):
                return [float(node.text.upper() == "TRUE")]
            return [Variable(self.column(node))]
        if node.kind in ("group", "prefix"):
            signs: dict[str, list[Step]] = {"-": ["negate"], "!": ["!"]}
            return self._steps(node.children[0]) + signs.get(node.text, [])
        if node.calls("I", *FUNCTIONS):
            inner = self._steps(self.arguments(node, "x")["x"])
            return inner if node.calls("I") else [*inner, node.text]
        if node.kind == "call":
            raise self._misplaced_function(node)
        if node.kind != "chain" or ":" in node.operators:
            raise self.mistake(node, "A column, a number or arithmetic is needed here.")
        if "%in%" in node.operators:
            return self._membership(node)
        if node.operators in (("==",), ("!=",)) and node.children[1].kind == "string":
            test: list[Step] = [HasLabel(self.column(node.children[0]), node.children[1].text)]
            return [*test, "!"] if node.operators == ("!=",) else test
        steps = self._steps(node.children[0])
        for operator, child in zip(node.operators, node.children[1:], strict=True):
            steps += [*self._steps(child), operator]
        return steps

    def _membership(self, node: Node) -> list[Step]:
        """`x %in% c(a, b)` is `x == a | x == b`."""
        left, among = node.children[0], node.children[-1]
        first, *others = (
            self._steps(Node("chain", "", node.position, (left, member), ("==",)))
            for member in (among.children if among.calls("c") else [among])
        )
        return [*first, *(step for test in others for step in (*test, "|"))]

    def _misplaced_function(self, call: Node) -> FormulaError:
        known = [*self._functions, "strata", "offset", "I", *FUNCTIONS]
        hint = "It must be a term of its own."
        if call.text not in known:
            bare = call.text.rpartition(".")[2]  # As in np.log.
            hint = suggestion(bare if bare in known else call.text, known, "functions")
        problem = f"{quote(call.text)} is not a function that can be used here."
        return self.mistake(call, f"{problem} {hint}")

    def column(self, node: Node) -> str:
        """The name of a column, as the table spells it."""
        if node.kind != "name":
            raise self.mistake(node, "The name of a column is needed here.")
        try:
            return self._table.spellings(node.text)[0]
        except ValueError as error:
            raise self.mistake(node, str(error)) from None

    def arguments(self, call: Node, *names: str, least: int = 1, **aliases: str) -> dict[str, Node]:
        """A call's arguments by name, given by position or by keyword.

        The first `least` of the `names` are required. `aliases` are other keywords for them.
        """
        given = {}
        for place, node in enumerate(call.children):
            name = aliases.get(node.text, node.text) if node.kind == "keyword" else None
            name = name or (names[place] if place < len(names) else "")
            if name not in names or name in given:
                raise self.mistake(
                    node, f"{call.text}() takes only these, once each: {', '.join(names)}."
                )
            given[name] = node.children[0] if node.kind == "keyword" else node
        if not set(names[:least]) <= set(given):
            raise self.mistake(call, f"{call.text}() needs {' and '.join(names[:least])}.")
        return given

    def numbers(self, node: Node) -> list[float]:
        """One number or a list of them, in which Inf and -Inf are allowed."""
        listed = node.children if node.calls("c") else [node]
        return [
            float(str(each)) if str(each) in ("Inf", "-Inf") else self.number(each)
            for each in listed
        ]

    def labels(self, node: Node | None) -> tuple[str, ...]:
        """A list of labels, or none if the argument was not given."""
        if node and not node.calls("c"):
            raise self.mistake(node, "A list is needed here, such as c('low', 'high').")
        return tuple(
            each.text if each.kind == "string" else str(each)
            for each in (node.children if node else ())
        )

    def truth(self, node: Node | None, default: bool) -> bool:
        if node and str(node).upper() not in ("T", "TRUE", "F", "FALSE"):
            raise self.mistake(node, "TRUE or FALSE is needed here.")
        return str(node).upper().startswith("T") if node else default

    def number(self, node: Node) -> float:
        if (node.kind, node.text) == ("prefix", "-"):
            return -self.number(node.children[0])
        if node.kind != "number" or not isfinite(float(node.text)):
            raise self.mistake(node, "A finite number is needed here.")
        return float(node.text)

    def count(self, node: Node, least: int, most: int, what: str) -> int:
        """A whole number within limits. `what` names it in the error."""
        value = self.number(node)
        if value % 1 or not least <= value <= most:
            raise self.mistake(node, f"{what} must be a whole number from {least} to {most:,}.")
        return int(value)

    def mistake(self, node: Node, problem: str) -> FormulaError:
        return mistake(self._text, node.position, problem)
