"""What a formula means. The set of functions is closed, and no part is evaluated as Python."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, Literal, TypeAlias

from oddsmith.errors import FormulaError
from oddsmith.tables.table import Table
from oddsmith.terms.formula.expression import FUNCTIONS, Expression, Is, Step, Variable
from oddsmith.terms.formula.syntax import Node, mistake, parse
from oddsmith.terms.kinds.binning import binning_from
from oddsmith.terms.kinds.curves import MOST_DEGREE, MOST_KNOTS
from oddsmith.terms.plan import Wanted
from oddsmith.wording import quote, suggestion

MOST_TERMS = 10_000
_DEFAULT_KNOTS = 5
_CATEGORIES = ("C", "factor", "as.factor", "relevel")
_TERM_FUNCTIONS = [
    *_CATEGORIES,
    "spline",
    "rcs",
    "poly",
    "text",
    "bins",
    "strata",
    "offset",
    "I",
    *FUNCTIONS,
]

# A term is a set of factors, known by their order of first appearance. A dict is an ordered set.
_Terms: TypeAlias = dict[frozenset[int], None]


@dataclass(frozen=True)
class Formula:
    target: Expression
    """With `others`, the number of events."""
    others: Expression | None
    """The number of trials that were not events."""
    labelled: bool
    """Whether the target is marked as a category."""
    terms: tuple[tuple[Wanted, ...], ...]
    intercept: bool
    offset: Expression | None
    sets: str | None = None
    """The column of matched sets, or of the groups that have a random intercept."""
    grouping: Literal["matched", "random"] | None = None


def interpret(text: str, table: Table, not_implied: Collection[str]) -> Formula:
    """`.` stands for the table's columns but the target's, the offset's and those `not_implied`."""
    return _Interpreter(text, table, not_implied).formula()


def interpret_test(text: str, table: Table) -> Expression:
    """A column's name, or a test as inside `I()`."""
    if table.has(text):
        return Expression.of(table.column(text).name)
    return Expression(text, interpret(f"({text}) ~ 1", table, ()).target.steps)


class _Interpreter:
    def __init__(self, text: str, table: Table, not_implied: Collection[str]) -> None:
        self._text, self._table, self._not_implied = text, table, set(not_implied)
        self._factors: dict[Wanted, int] = {}
        self._named: set[Wanted] = set()
        self._offsets: list[Node] = []
        self._intercept = True

    def formula(self) -> Formula:
        left, right = parse(self._text)
        labelled = left.calls(*_CATEGORIES)
        target, others = self._response(self._arguments(left, "x")["x"] if labelled else left)
        offsets = [n.children[0] for n in right.children if n.calls("offset")]
        for each in target, others, *map(self._expression, offsets):
            self._not_implied.update(each.columns if each else ())
        right, sets, grouping = self._without_groups(right)
        found = self._terms(right, adding=True)
        factors = [replace(factor, implied=factor not in self._named) for factor in self._factors]
        # As in R: main effects first, then pairs, and the target never predicts itself.
        terms = [tuple(factors[at] for at in sorted(term)) for term in sorted(found, key=len)]
        terms = [term for term in terms if [each.label for each in term] != [target.text]]
        offset = None
        if self._offsets:
            plus = ("+",) * (len(self._offsets) - 1)
            total = Node("chain", "", self._offsets[0].position, tuple(self._offsets), plus)
            offset = self._expression(total)
        rest = self._intercept, offset, sets, grouping
        return Formula(target, others, labelled, tuple(terms), *rest)

    def _without_groups(self, right: Node) -> tuple[Node, str | None, Any]:
        """The rest of the right side, and the column and the kind of any groups."""
        is_sum = right.kind == "chain" and set(right.operators) <= set("+-")
        parts = list(right.children if is_sum else [right])
        if not (places := [at for at, each in enumerate(parts) if _is_grouping(each)]):
            return right, None, None
        node = parts[places[-1]]
        if places[1:]:
            raise self._mistake(node, "A model takes one strata() or one (1 | group), not several.")
        if node.kind == "call":
            grouping, column = "matched", self._arguments(node, "set")["set"]
        else:
            grouping, (varying, column, *_) = "random", node.children[0].children
            if str(varying) != "1" or column.kind != "name":
                problem = "Only an intercept can be random, and by one column, as in (1 | site)."
                raise self._mistake(node, problem)
        self._not_implied.add(name := self._column(column))
        parts[places[0]] = Node("group", "", node.position)
        return replace(right, children=tuple(parts)) if is_sum else parts[0], name, grouping

    def _response(self, node: Node) -> tuple[Expression, Expression | None]:
        if node.calls("cbind"):
            parts = self._arguments(node, "events", "others", least=2)
            return self._expression(parts["events"]), self._expression(parts["others"])
        if node.operators in (("/",), ("|",)):
            events, trials = node.children
            marked = trials.calls("trials")
            if marked or (node.operators == ("/",) and events.kind == trials.kind == "name"):
                trials = self._arguments(trials, "n")["n"] if marked else trials
                rest = Node("chain", "", node.position, (trials, events), ("-",))
                return self._expression(events), self._expression(rest)
        return self._expression(node), None

    def _terms(self, node: Node, adding: bool) -> _Terms:
        if _is_grouping(node):
            raise self._mistake(node, "Groups must be a term of their own, added to the others.")
        if node.kind == "group":
            return self._terms(node.children[0], adding) if node.children else {}
        if node.kind == "number" and node.text in ("0", "1"):
            self._intercept = (node.text == "1") == adding
            return {}
        if node.kind == "prefix" and node.text in "+-":
            terms = self._terms(node.children[0], adding == (node.text == "+"))
            return terms if node.text == "+" else {}
        if node.kind == "dot":
            columns = [name for name in self._table.names if name not in self._not_implied]
            return self._limited(node, (self._term(Wanted.of(name, True)) for name in columns))
        if node.calls("offset"):
            self._offsets += [self._arguments(node, "x")["x"]] * adding
            return {}
        if node.kind in ("name", "call"):
            self._named.add(factor := self._factor(node))
            return {self._term(factor): None}
        if node.kind != "chain" or not set(node.operators) <= set("+-*/:^"):
            raise self._mistake(node, "This is not a term. Put arithmetic or a test inside I().")

        terms = self._terms(node.children[0], adding)
        if node.operators == ("^",):
            singles, power = terms, self._count(node.children[1], 1, MOST_TERMS, "A power")
            if len(singles) == 1 and power > 1:  # R would silently drop the power.
                raise self._mistake(node, f"For a power of a column, write I({node}).")
            for _ in range(min(power, len(singles)) - 1):
                terms = self._limited(node, [*terms, *self._crossed(node, terms, singles)])
            return terms
        for operator, child in zip(node.operators, node.children[1:], strict=True):
            right = self._terms(child, adding != (operator == "-"))
            if operator not in "+-" and not (terms and right):
                raise self._mistake(
                    child, f"{operator} needs terms on both sides. For arithmetic, use I()."
                )
            if operator == "-":
                for term in right:
                    terms.pop(term, None)
            elif operator == "+":
                terms.update(right)
            elif operator == "/":
                terms.update(self._crossed(child, {frozenset().union(*terms): None}, right))
            else:
                crossed = self._crossed(child, terms, right)
                terms = crossed if operator == ":" else terms | right | crossed
            self._require_few(child, len(terms))
        return terms

    def _crossed(self, node: Node, left: _Terms, right: _Terms) -> _Terms:
        self._require_few(node, len(left) * len(right) // 20)
        return self._limited(node, (one | other for one in left for other in right))

    def _limited(self, node: Node, terms: Iterable[frozenset[int]]) -> _Terms:
        found = dict.fromkeys(terms)
        self._require_few(node, len(found))
        return found

    def _require_few(self, node: Node, count: int) -> None:
        if count > MOST_TERMS:
            problem = f"This expands to more than {MOST_TERMS:,} terms, which is the limit."
            raise self._mistake(node, f"{problem} Cross fewer columns.")

    def _term(self, factor: Wanted) -> frozenset[int]:
        return frozenset([self._factors.setdefault(factor, len(self._factors))])

    def _factor(self, node: Node) -> Wanted:
        function = node.text if node.kind == "call" else None
        if function in _CATEGORIES:
            given = self._arguments(node, "x", "reference", ref="reference", base="reference")
            named, level = given["x"], given.get("reference")
            while named.calls(*_CATEGORIES):
                named = named.children[0]
            if level and level.calls("Treatment"):
                level = self._arguments(level, "reference")["reference"]
            column = self._column(named)
            reference = level and (level.text if level.kind in ("string", "name") else str(level))
            return Wanted.of(column, form="category", reference=reference or None)
        if function == "text":
            column = self._column(self._arguments(node, "x")["x"])
            return Wanted.of(column, form="text")
        if function in ("spline", "rcs"):
            given = self._arguments(node, "x", "knots", "df", k="knots", nk="knots")
            inner, knots, size, points = self._expression(given["x"]), given.get("knots"), 0, []
            if knots is None:
                df = given.get("df")
                size = 1 + self._count(df, 2, MOST_KNOTS - 1, "df") if df else _DEFAULT_KNOTS
            elif not knots.calls("c"):
                size = self._count(knots, 3, MOST_KNOTS, "The number of knots")
            elif not 3 <= len(points := sorted({*map(self._number, knots.children)})) <= MOST_KNOTS:
                raise self._mistake(knots, f"A spline needs 3 to {MOST_KNOTS} different knots.")
            return Wanted("spline", f"spline({inner.text})", inner, size, tuple(points))
        if function == "bins":
            return self._bins(node)
        if function == "poly":
            given = self._arguments(node, "x", "degree", "raw")
            degree = 1
            if "degree" in given:
                degree = self._count(given["degree"], 1, MOST_DEGREE, "A degree")
            inner, raw = self._expression(given["x"]), str(given.get("raw", "F")).upper()
            if raw not in ("T", "TRUE", "F", "FALSE"):
                raise self._mistake(given["raw"], "raw is TRUE or FALSE.")
            return Wanted("raw" if raw[0] == "T" else "poly", f"poly({inner.text})", inner, degree)
        expression = self._expression(node)
        return Wanted("plain", expression.text, expression)

    def _bins(self, node: Node) -> Wanted:
        given = self._arguments(
            node, "x", "cuts", "direction", "special", "min_size", breaks="cuts"
        )
        inner, asked = self._factor(given.pop("x")), dict[str, Any]()
        if inner.column is None or inner.form not in ("plain", "category"):
            raise self._mistake(node, "bins() takes a column.")
        for name, value in given.items():
            listed = value.children if value.calls("c") else [value]
            if name == "direction":
                asked[name] = value.text
            else:
                numbers = [self._number(each) for each in listed]
                asked[name] = numbers[0] if name == "min_size" else numbers
        try:
            return replace(inner, binning=binning_from(**asked))
        except ValueError as error:
            raise self._mistake(node, str(error)) from None

    def _expression(self, node: Node) -> Expression:
        steps = tuple(self._steps(node))
        if not any(isinstance(step, Variable | Is) for step in steps):
            raise self._mistake(node, "This needs a column.")
        last = steps[-1]
        return Expression(last.column if isinstance(last, Variable) else str(node), steps)

    def _steps(self, node: Node) -> list[Step]:
        if node.kind == "number":
            return [self._number(node)]
        if node.kind == "name":
            if node.text.upper() in ("TRUE", "FALSE") and not self._table.has(node.text):
                return [float(node.text.upper() == "TRUE")]
            return [Variable(self._column(node))]
        if node.kind in ("group", "prefix"):
            signs: dict[str, list[Step]] = {"-": ["negate"], "!": ["!"]}
            return self._steps(node.children[0]) + signs.get(node.text, [])
        if node.calls("I", *FUNCTIONS):
            applied: list[Step] = [node.text] * (node.text != "I")
            return self._steps(self._arguments(node, "x")["x"]) + applied
        if node.kind == "call":
            hint = "It must be a term of its own."
            if node.text not in _TERM_FUNCTIONS:
                hint = suggestion(node.text, _TERM_FUNCTIONS, "functions")
            raise self._mistake(
                node, f"{quote(node.text)} is not a function that can be used here. {hint}"
            )
        if node.kind != "chain" or ":" in node.operators:
            raise self._mistake(node, "A column, a number or arithmetic is needed here.")
        if node.operators in (("==",), ("!=",)) and node.children[1].kind == "string":
            test: list[Step] = [Is(self._column(node.children[0]), node.children[1].text)]
            return [*test, "!"] if node.operators == ("!=",) else test
        steps = self._steps(node.children[0])
        for operator, child in zip(node.operators, node.children[1:], strict=True):
            steps += [*self._steps(child), operator]
        return steps

    def _column(self, node: Node) -> str:
        if node.kind != "name":
            raise self._mistake(node, "The name of a column is needed here.")
        try:
            return self._table.spellings(node.text)[0]
        except ValueError as error:
            raise self._mistake(node, str(error)) from None

    def _arguments(
        self, call: Node, *names: str, least: int = 1, **aliases: str
    ) -> dict[str, Node]:
        given = {}
        for place, node in enumerate(call.children):
            name = aliases.get(node.text, node.text) if node.kind == "keyword" else None
            name = name or (names[place] if place < len(names) else "")
            if name not in names or name in given:
                raise self._mistake(
                    node, f"{call.text}() takes only these, once each: {', '.join(names)}."
                )
            given[name] = node.children[0] if node.kind == "keyword" else node
        if not set(names[:least]) <= set(given):
            raise self._mistake(call, f"{call.text}() needs {' and '.join(names[:least])}.")
        return given

    def _number(self, node: Node) -> float:
        if (node.kind, node.text) == ("prefix", "-"):
            return -self._number(node.children[0])
        if node.kind != "number" or not isfinite(float(node.text)):
            raise self._mistake(node, "A finite number is needed here.")
        return float(node.text)

    def _count(self, node: Node, least: int, most: int, what: str) -> int:
        if (value := self._number(node)) % 1 or not least <= value <= most:
            raise self._mistake(node, f"{what} must be a whole number from {least} to {most:,}.")
        return int(value)

    def _mistake(self, node: Node, problem: str) -> FormulaError:
        return mistake(self._text, node.position, problem)


def _is_grouping(node: Node) -> bool:
    is_bar = node.kind == "group" and [each.operators for each in node.children] == [("|",)]
    return is_bar or node.calls("strata")
