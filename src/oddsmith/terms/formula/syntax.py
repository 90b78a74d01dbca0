"""Parsing a formula's text into a tree. Nothing here knows what the names mean."""

import re
from dataclasses import dataclass
from typing import Literal

from oddsmith.errors import FormulaError
from oddsmith.util.wording import quote

LONGEST, DEEPEST = 100_000, 50

# A name may hold any letter or accent, so it is told by what it may not hold.
_NOT_IN_A_NAME = r"\s`'\"~+\-*/^:()\[\],=<>!&|%$@#;\\{}?"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)(?![^{_NOT_IN_A_NAME}])
    |`(?P<quoted>[^`]+)` | (?P<string>"[^"]*"|'[^']*') | (?P<name>(?![0-9])[^{_NOT_IN_A_NAME}]+)
    |(?P<mark>%in%|\*\*|[<>=!]=|[~+\-*/^:()\[\],=<>!&|]) | (?P<end>\Z) | (?P<wrong>\S))""",
    re.VERBOSE,
)
# The binary operators, from the one that binds most loosely to the tightest, as in R.
_LEVELS = [
    ("|",),
    ("&",),
    ("<", "<=", ">", ">=", "==", "!="),
    ("+", "-"),
    ("*", "/"),
    ("%in%",),
    (":",),
]
# The prefix operators that may start an operand at each of those levels.
_PREFIXES = {2: ("!",), 3: ("+", "-")}


@dataclass(frozen=True)
class Node:
    """A part of a formula.

    A chain has an operator between each pair of its children, so a long sum is not a deep tree.
    """

    kind: Literal["name", "dot", "number", "string", "call", "prefix", "chain", "group", "keyword"]
    text: str
    position: int
    children: tuple["Node", ...] = ()
    operators: tuple[str, ...] = ()

    def calls(self, *functions: str) -> bool:
        return self.kind == "call" and self.text in functions

    def __str__(self) -> str:
        parts = list(map(str, self.children))
        if self.kind == "chain":
            marks = (mark if mark in "^:" else f" {mark} " for mark in self.operators)
            return parts[0] + "".join(map(str.__add__, marks, parts[1:]))
        forms = {"call": "{}({})", "group": "{}({})", "keyword": "{}={}", "string": '"{}"{}'}
        return forms.get(self.kind, "{}{}").format(self.text, ", ".join(parts))


def mistake(formula: str, position: int, problem: str) -> FormulaError:
    """An error that shows the formula around a position, with a mark beneath that place."""
    start = max(position - 40, 0)
    shown = "".join(c if c.isprintable() else " " for c in formula[start : position + 40])
    return FormulaError(f"{problem}\n  {shown}\n  {' ' * (position - start)}^")


def parse(formula: str) -> tuple[Node, Node]:
    """The left side and the right side."""
    if len(formula) > LONGEST:
        raise FormulaError(
            f"The formula has {len(formula):,} characters, and the limit is {LONGEST:,}. Use . for "
            "all the other columns."
        )
    parser = _Parser(formula)
    response = parser.expression()
    parser.expect("~", "A formula needs a ~ after the target, as in y ~ age + sex.")
    terms = parser.expression()
    parser.expect("", "An operator is missing here. Put a name that has spaces in `backticks`.")
    return response, terms


class _Parser:
    """A parser by recursive descent, which looks one token ahead."""

    def __init__(self, formula: str) -> None:
        self._formula, self._end, self._depth = formula, 0, 0
        self._advance()

    def expect(self, mark: str, problem: str) -> None:
        if not self._take(mark):
            raise mistake(self._formula, self._position, problem)

    def expression(self, level: int = 0) -> Node:
        if level == len(_LEVELS):
            return self._power()
        position = self._position
        if mark := self._take(*_PREFIXES.get(level, ())):
            # `!` applies to a whole comparison, but a sign only to the first operand of a sum.
            operand = self._nested(level if mark == "!" else level + 1)
            first = Node("prefix", mark, position, (operand,))
        else:
            first = self.expression(level + 1)
        operands, operators = [first], []
        while mark := self._take(*_LEVELS[level]):
            operators.append(mark)
            operands.append(self.expression(level + 1))
        return (
            Node("chain", "", position, tuple(operands), tuple(operators)) if operators else first
        )

    def _power(self) -> Node:
        position = self._position
        if mark := self._take("-", "+"):
            return Node("prefix", mark, position, (self._nested(len(_LEVELS)),))
        base = self._atom()
        if not self._take("^", "**"):
            return base
        return Node("chain", "", position, (base, self._nested(len(_LEVELS))), ("^",))

    def _atom(self) -> Node:
        kind, text, position = self._kind, self._text, self._position
        if self._take("("):
            inner = self._nested(0)
            self.expect(")", "A ) or an operator is missing here.")
            return Node("group", "", position, (inner,))
        if self._take("["):
            return Node("call", "c", position, self._arguments("]"))
        if kind in ("mark", "end"):
            raise mistake(self._formula, position, "A column, a number or a ( is needed here.")
        self._advance()
        if kind == "name" and self._take("("):
            return Node("call", text, position, self._arguments(")"))
        if kind == "string":
            return Node("string", text[1:-1], position)
        if kind == "number":
            return Node("number", text, position)
        return Node("dot" if (kind, text) == ("name", ".") else "name", text, position)

    def _arguments(self, closing: str) -> tuple[Node, ...]:
        arguments: list[Node] = []
        while not arguments or self._take(","):
            argument = self._nested(0)
            if argument.kind == "name" and self._take("="):
                argument = Node("keyword", argument.text, argument.position, (self._nested(0),))
            arguments.append(argument)
        self.expect(closing, f"A {closing} or a comma is missing here.")
        return tuple(arguments)

    def _nested(self, level: int) -> Node:
        self._depth += 1
        if self._depth > DEEPEST:
            problem = (
                f"The formula nests more than {DEEPEST} deep, which is the limit. Simplify it."
            )
            raise mistake(self._formula, self._position, problem)
        node = self.expression(level)
        self._depth -= 1
        return node

    def _take(self, *marks: str) -> str | None:
        """Consume the next token and give it, if it is one of these marks. "" is the end."""
        if self._kind not in ("mark", "end") or self._text not in marks:
            return None
        taken = self._text or "end"
        self._advance()
        return taken

    def _advance(self) -> None:
        token = _TOKEN.match(self._formula, self._end)
        assert token is not None
        assert token.lastgroup is not None
        self._kind, self._text = token.lastgroup, token[token.lastgroup]
        self._position, self._end = token.start(self._kind), token.end()
        if self._kind == "wrong":
            problem = (
                f"{quote(self._text)} is out of place, or is never closed. Put a name that starts "
                "with a digit or holds such a sign in `backticks`."
            )
            raise mistake(self._formula, self._position, problem)
