"""Expanding a formula into its target and its terms, by R's rules.

The set of functions is closed, and no part of a formula is evaluated as Python.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from oddsmith.io.table import Table
from oddsmith.terms.formula.expression import Expression
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.formula.scope import CATEGORY_FUNCTIONS, Scope, TermFunctions
from oddsmith.terms.formula.syntax import Node, parse

MOST_TERMS = 10_000
# A term is a set of factors, each known by its order of first appearance. The dict serves as an
# ordered set of terms.
_Terms: TypeAlias = dict[frozenset[int], None]


@dataclass(frozen=True)
class Formula:
    target: Expression
    """If there are `others`, this is the number of events."""
    others: Expression | None
    """The number of trials that were not events."""
    labelled: bool
    """Whether the target is marked as a category."""
    terms: tuple[tuple[Factor, ...], ...]
    intercept: bool
    offset: Expression | None
    sets: str | None = None
    """The column of matched sets, or of the groups that have a random intercept."""
    grouping: Literal["matched", "random"] | None = None
    levels: tuple[str, ...] = ()
    """The target's levels, if the formula lists them."""
    ordered: bool = False


class Expansion(Scope):
    """Expands one formula. It gathers the factors, offsets and intercept as it meets them."""

    def __init__(
        self, text: str, table: Table, functions: TermFunctions, not_implied: Collection[str]
    ) -> None:
        super().__init__(text, table, functions)
        self._not_implied = set(not_implied)
        self._factors: dict[Factor, int] = {}
        self._named: set[Factor] = set()
        self._offsets: list[Node] = []
        self._intercept = True

    def formula(self) -> Formula:
        left, right = parse(self._text)
        labelled = left.calls(*CATEGORY_FUNCTIONS)
        marks = self.arguments(left, "x", "levels", "ordered") if labelled else {"x": left}
        target, others = self._response(marks["x"])
        levels = self.labels(marks.get("levels"))
        ordered = left.calls("ordered") or self.truth(marks.get("ordered"), False)

        # `.` leaves out the columns that already have another role.
        offsets = [node.children[0] for node in right.children if node.calls("offset")]
        for expression in target, others, *map(self.expression, offsets):
            self._not_implied.update(expression.columns if expression else ())
        right, sets, grouping = self._without_groups(right)

        found = self._terms(right, adding=True)
        factors = [replace(factor, implied=factor not in self._named) for factor in self._factors]
        # As in R: main effects first, then pairs, and the target never predicts itself.
        terms = [tuple(factors[at] for at in sorted(term)) for term in sorted(found, key=len)]
        terms = [term for term in terms if [each.label for each in term] != [target.text]]
        return Formula(
            target=target,
            others=others,
            labelled=labelled,
            terms=tuple(terms),
            intercept=self._intercept,
            offset=self._total_offset(),
            sets=sets,
            grouping=grouping,
            levels=levels,
            ordered=ordered,
        )

    def _total_offset(self) -> Expression | None:
        if not self._offsets:
            return None
        plus = ("+",) * (len(self._offsets) - 1)
        total = Node("chain", "", self._offsets[0].position, tuple(self._offsets), plus)
        return self.expression(total)

    def _without_groups(self, right: Node) -> tuple[Node, str | None, Any]:
        """The rest of the right side, and the column and the kind of any groups."""
        is_sum = right.kind == "chain" and set(right.operators) <= set("+-")
        parts = list(right.children if is_sum else [right])
        places = [at for at, each in enumerate(parts) if _is_grouping(each)]
        if not places:
            return right, None, None
        node = parts[places[-1]]
        if len(places) > 1:
            raise self.mistake(node, "A model takes one strata() or one (1 | group), not several.")
        if node.kind == "call":
            grouping, column = "matched", self.arguments(node, "set")["set"]
        else:
            grouping = "random"
            varying, column = node.children[0].children[:2]
            if str(varying) != "1" or column.kind != "name":
                problem = "Only an intercept can be random, and by one column, as in (1 | site)."
                raise self.mistake(node, problem)
        name = self.column(column)
        self._not_implied.add(name)
        parts[places[0]] = Node("group", "", node.position)
        return replace(right, children=tuple(parts)) if is_sum else parts[0], name, grouping

    def _response(self, node: Node) -> tuple[Expression, Expression | None]:
        """The target, and for events out of trials, the trials that were not events.

        Those may be written `cbind(events, others)`, `events / trials` or `events | trials(n)`.
        """
        if node.calls("cbind"):
            parts = self.arguments(node, "events", "others", least=2)
            return self.expression(parts["events"]), self.expression(parts["others"])
        if node.operators in (("/",), ("|",)):
            events, trials = node.children
            marked = trials.calls("trials")
            if marked or (node.operators == ("/",) and events.kind == trials.kind == "name"):
                trials = self.arguments(trials, "n")["n"] if marked else trials
                rest = Node("chain", "", node.position, (trials, events), ("-",))
                return self.expression(events), self.expression(rest)
        return self.expression(node), None

    def _terms(self, node: Node, adding: bool) -> _Terms:
        """The terms that a node stands for. It is not `adding` them if it follows a minus."""
        if _is_grouping(node):
            raise self.mistake(node, "Groups must be a term of their own, added to the others.")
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
            return self._limited(node, (self._term(Factor.of(name, True)) for name in columns))
        if node.calls("offset"):
            offset = self.arguments(node, "x")["x"]
            if adding:
                self._offsets.append(offset)
            return {}
        if node.operators == ("%in%",) and not node.children[1].calls("c"):  # Nesting, as in R.
            return self._terms(replace(node, operators=(":",)), adding)
        if node.calls("s") and (product := self._as_product(node)):
            return self._terms(product, adding)
        if node.kind in ("name", "call") or node.operators == ("%in%",):
            factor = self.factor(node)
            self._named.add(factor)
            return {self._term(factor): None}
        if node.kind != "chain" or not set(node.operators) <= set("+-*/:^"):
            raise self.mistake(node, "This is not a term. Put arithmetic or a test inside I().")

        return self._power(node, adding) if node.operators == ("^",) else self._chain(node, adding)

    def _as_product(self, call: Node) -> Node | None:
        """`s(x, z)` is `s(x) * s(z)`, and `s(x, by=g)` is `s(x):g + g`."""
        given = self.arguments(call, "x", "z", "by", "k", "bs")
        options = [
            each for each in call.children if each.kind == "keyword" and each.text in ("k", "bs")
        ]

        def joined(operator: str, *nodes: Node) -> Node:
            return Node("chain", "", call.position, nodes, (operator,))

        def alone(name: str) -> Node:
            return replace(call, children=(given[name], *options))

        if "z" in given and "by" in given:
            raise self.mistake(given["by"], "s() takes a second column or by=, not both.")
        if "by" in given:
            return joined("+", joined(":", alone("x"), given["by"]), given["by"])
        return joined("*", alone("x"), alone("z")) if "z" in given else None

    def _power(self, node: Node, adding: bool) -> _Terms:
        """`(a + b + c)^2` is those terms and all their pairs."""
        terms = singles = self._terms(node.children[0], adding)
        power = self.count(node.children[1], 1, MOST_TERMS, "A power")
        if len(singles) == 1 and power > 1:  # R would silently drop the power.
            raise self.mistake(node, f"For a power of a column, write I({node}).")
        for _ in range(min(power, len(singles)) - 1):
            terms = self._limited(node, [*terms, *self._crossed(node, terms, singles)])
        return terms

    def _chain(self, node: Node, adding: bool) -> _Terms:
        """Terms that are added, removed, crossed or nested, from left to right."""
        terms = self._terms(node.children[0], adding)
        for operator, child in zip(node.operators, node.children[1:], strict=True):
            right = self._terms(child, adding != (operator == "-"))
            if operator not in "+-" and not (terms and right):
                raise self.mistake(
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
        # Many products may be the same term, so only a far larger number is refused unseen.
        self._require_few(node, len(left) * len(right) // 20)
        return self._limited(node, (one | other for one in left for other in right))

    def _limited(self, node: Node, terms: Iterable[frozenset[int]]) -> _Terms:
        found = dict.fromkeys(terms)
        self._require_few(node, len(found))
        return found

    def _require_few(self, node: Node, count: int) -> None:
        if count > MOST_TERMS:
            problem = f"This expands to more than {MOST_TERMS:,} terms, which is the limit."
            raise self.mistake(node, f"{problem} Cross fewer columns.")

    def _term(self, factor: Factor) -> frozenset[int]:
        return frozenset([self._factors.setdefault(factor, len(self._factors))])


def _is_grouping(node: Node) -> bool:
    is_bar = node.kind == "group" and [each.operators for each in node.children] == [("|",)]
    return is_bar or node.calls("strata")
