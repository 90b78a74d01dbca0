"""What a reader can change in a row, one thing at a time, while all else stays typical.

That is a column, with every term that reads it: `x` and `I(x^2)` cannot change apart. Arithmetic
that has its columns to itself, such as a ratio or a test, is a quantity of its own.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any

import numpy as np
from msgspec.structs import replace as changed
from scipy import sparse

from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.columns import Column
from oddsmith.io.table import Table, name_key, table_of_columns
from oddsmith.linalg.arrays import Floats
from oddsmith.result.result import Result
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.formula.expression import Expression, HasLabel, Variable
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.kinds.category import LevelGap, categories_of
from oddsmith.terms.kinds.curve import Computed, Curve
from oddsmith.terms.kinds.numbers import Gap
from oddsmith.terms.kinds.ranges import Ranges
from oddsmith.terms.quantiles import lower_quantiles
from oddsmith.terms.reader import Reader
from oddsmith.terms.schema import Schema
from oddsmith.terms.term import Term
from oddsmith.util.caching import cached_property

# What one unit more of each logarithm is.
FOLDS = {"log2": "per doubling", "log10": "per 10-fold increase", "log": "per 2.718-fold increase"}


@dataclass(frozen=True)
class Quantity:
    key: str
    """The name of its column in a table of rows to compare."""
    title: str
    terms: tuple[Term, ...]
    """The terms that change with it."""
    source: Input
    """How a column of it is made from values, and which value is typical."""
    values: Callable[[Table], Floats]
    """Each row's amount, or the value that stands for its level. NaN where it is not known."""
    levels: Mapping[str, float] | None = None
    """For each level's name, a value in that level."""
    expression: Expression | None = None
    """Its arithmetic, if it is not a column."""

    @property
    def columns(self) -> list[str]:
        return self.expression.columns if self.expression else [self.key]

    @property
    def own_terms(self) -> list[Term]:
        """Its terms that change with no other quantity."""
        return [
            term
            for term in self.terms
            if set(term.columns) <= set(self.columns)
            and not (
                self.expression
                and {each.expression.text for each in curves_of(term)} != {self.expression.text}
            )
        ]

    @property
    def main_terms(self) -> list[Term]:
        """Its own terms, without the indicators of its gaps and codes."""
        return [term for term in self.own_terms if not isinstance(term, Gap | LevelGap)]

    @property
    def is_only_marked(self) -> bool:
        """Whether only the indicators of its codes are left, as arithmetic has taken its place."""
        return all(isinstance(term, Gap | LevelGap) for term in self.terms)

    @property
    def name(self) -> str:
        """The name of its term if it has just one, and otherwise its own."""
        terms = self.main_terms
        if len(terms) == 1:
            return terms[0].label
        return self.expression.text if self.expression else self.key

    @property
    def is_straight(self) -> bool:
        """Whether each unit of it does the same, wherever it starts."""
        return all(sum(map(self._degree, term.factors)) <= 1 for term in self.terms)

    def _degree(self, factor: Term) -> float:
        if self.expression:
            is_own = isinstance(factor, Curve) and factor.expression.text == self.expression.text
            degree = float(is_own)
        elif isinstance(factor, Gap | LevelGap) or self.key not in factor.columns:
            return 0.0
        else:
            degree = _degree(factor.expression, self.key) if isinstance(factor, Curve) else 1.0
        return inf if degree and (factor.is_curved or isinstance(factor, Ranges | Bins)) else degree


def curves_of(term: Term) -> list[Curve]:
    return [each for each in term.factors if isinstance(each, Curve)]


class Quantities:
    """The quantities of a frame's model. Arithmetic that the user `named` is one, if it can be."""

    def __init__(self, frame: ModelFrame, named: Sequence[str] = ()) -> None:
        self.frame, self._named = frame, set(map(name_key, named))
        self._terms = [term for term in frame.model.schema.terms if term.width]
        self._factors: dict[str, list[Term]] = {}
        for term in self._terms:
            for factor in term.factors:
                for column in factor.columns if not isinstance(factor, Gap | LevelGap) else ():
                    self._factors.setdefault(column, []).append(factor)
        curves = (each for term in self._terms for each in curves_of(term))
        self._apart = {each.expression.text: each for each in curves if self._stands_apart(each)}

    @cached_property
    def by_key(self) -> dict[str, Quantity]:
        """The quantities, in the order of the terms."""
        moved: dict[str, list[Term]] = {}
        for term in self._terms:
            for key in self.keys_of(term):
                moved.setdefault(key, []).append(term)
        inputs, found = self.frame.inputs, {}
        for key, terms in moved.items():
            if curve := self._apart.get(key.removesuffix("\0")) if key.endswith("\0") else None:
                found[key] = self._of_arithmetic(key, curve, tuple(terms))
            elif key in self._factors and inputs[key].kind != "text":
                found[key] = self._of_column(inputs[key], tuple(terms))
        return found

    def keys_of(self, term: Term) -> list[str]:
        return self._rewritten(term).columns

    def design_rows(
        self,
        model: Result,
        rows: Sequence[Mapping[str, float]],
        moved: Sequence[str],
        more: Sequence[Input] = (),
    ) -> Any:
        """Rows of the design as a sparse array, with only the terms that the `moved` keys change.

        The model may be any whose terms read these quantities, or `more` columns.
        """
        sources = {each.name: each for each in more}

        def column(key: str) -> Column:
            source = sources.get(key) or self.by_key[key].source
            return source.column(np.array([row.get(key, source.typical) for row in rows], float))

        blocks, places = [], list[int]()
        for term, span in self._moving(model, moved):
            table = table_of_columns(list(map(column, term.columns)), len(rows))
            blocks.append(term.encode(Reader(table, unseen="average")).sparse())
            places += range(span.start, span.stop)
        shape = len(rows), len(model.names)
        if not blocks:
            return sparse.csr_array(shape)
        own = sparse.hstack(blocks, "coo") if blocks[1:] else blocks[0].tocoo()
        return sparse.csr_array((own.data, (own.row, np.array(places)[own.col])), shape)

    def _moving(self, model: Result, moved: Sequence[str]) -> Iterator[tuple[Term, slice]]:
        if model.schema not in self._indexes:
            index = self._indexes[model.schema] = {}
            for term, span in zip(model.schema.terms, model.schema.places, strict=True):
                for key in (own := self._rewritten(term)).columns if term.width else ():
                    index.setdefault(key, {})[span.start] = own, span
        found = {
            at: own for key in moved for at, own in self._indexes[model.schema].get(key, {}).items()
        }
        return iter(found.values())

    @cached_property
    def _indexes(self) -> dict[Schema, dict[str, dict[int, tuple[Term, slice]]]]:
        """For each model, by key, the terms that it moves."""
        return {}

    def _rewritten(self, term: Term) -> Term:
        """The term as it would be if each quantity were a column."""

        def as_column(expression: Expression) -> Expression:
            if expression.text not in self._apart:
                return expression
            return Expression(expression.text, (Variable(f"{expression.text}\0", 0.0),))

        return term.rewritten(as_column) if self._apart else term

    def _stands_apart(self, curve: Curve) -> bool:
        expression = curve.expression
        rivals = [each for column in expression.columns for each in self._factors[column]]
        if not all(isinstance(each, Curve) for each in rivals):
            return False
        if all(each.expression.kind == "test" for each in rivals):  # type: ignore[attr-defined]
            return True
        if any(each.expression.text != expression.text for each in rivals):  # type: ignore[attr-defined]
            return False
        if isinstance(curve, Ranges):
            return all(each.label == curve.label for each in rivals)
        if expression.columns[1:] or expression.kind == "column":
            return bool(expression.columns[1:])
        if name_key(expression.text) in self._named:
            return True
        is_plain = all(isinstance(each, Computed) for each in rivals)
        return (
            is_plain
            and bool(fold_of(expression))
            and name_key(expression.columns[0]) not in self._named
        )

    def _of_column(self, source: Input, terms: tuple[Term, ...]) -> Quantity:
        name, title = source.name, self.frame.model.label_of(source.name)
        if source.kind == "number":
            if (pair := self.frame.two_values(name)) and source.typical not in pair:
                source = changed(source, typical=pair[0])  # A median may lie between the two.
            return Quantity(name, title, terms, source, source.values)
        if any(own.open and own.column == name for term in terms for own in categories_of(term)):
            # An equation that does not name its reference: that is whatever it does not name.
            other = "any other label"
            names: Any = (other, *source.level_names)
            shares = (1 / len(names),) * len(names)
            source = changed(source, levels=names, level_names=names, shares=shares, other=other)
        levels = {
            shown: float(at)
            for at, (level, shown) in enumerate(zip(source.levels, source.level_names, strict=True))
            if level is not None or not source.shares
        }
        if source.shares and levels:
            source = changed(source, typical=int(np.argmax(source.shares[: len(levels)])))
        return Quantity(name, title, terms, source, partial(places_of, source), levels)

    def _of_arithmetic(self, key: str, curve: Curve, terms: tuple[Term, ...]) -> Quantity:
        frame, expression = self.frame, curve.expression

        def values(table: Table) -> Floats:
            reader = Reader(table, keeps_gaps=True)
            if isinstance(curve, Ranges):
                return np.append(curve.insides, np.nan)[curve.codes(reader)[0]]
            return expression.values(reader)

        known = values(frame.observations.rows.table)
        weights = frame.observations.each_weight[is_known := ~np.isnan(known)]
        typical = (
            float(lower_quantiles(known[is_known], weights, [0.5 - 1e-12])[0])
            if is_known.any()
            else 0.0
        )
        if fold_of(expression) and frame.model.rows:  # An equation knows no typical value.
            column = frame.inputs[expression.columns[0]].typical_column(1)
            typical = float(expression.values(Reader(table_of_columns([column], 1)))[0])
        levels = (
            dict(zip(curve.level_names, curve.insides, strict=True))
            if isinstance(curve, Ranges)
            else None
        )
        source = Input(key, "number", typical)
        return Quantity(key, self._title(expression), terms, source, values, levels, expression)

    def _title(self, expression: Expression) -> str:
        """The expression's text, with labels in place of its columns' names."""
        model = self.frame.model
        if expression.kind == "column" or (
            fold_of(expression) and name_key(expression.text) not in self._named
        ):
            return model.label_of(expression.columns[0])
        names = "|".join(map(re.escape, sorted(expression.columns, key=len, reverse=True)))
        text = re.sub(r"^I\((.*)\)$", r"\1", expression.text)
        return re.sub(
            rf"(?<![\w'\"])`?({names})`?(?![\w(])", lambda found: model.label_of(found[1]), text
        )


def fold_of(expression: Expression) -> str | None:
    """For the logarithm of a column, what one more unit of it means, such as a doubling."""
    first, *rest = expression.steps
    return FOLDS.get(str(rest[0])) if isinstance(first, Variable) and len(rest) == 1 else None


def places_of(source: Input, table: Table) -> Floats:
    """Each row's position among the levels of a category, or NaN."""
    if not source.shares:  # Only one of its labels is tested for.
        return HasLabel(source.name, str(source.levels[1])).values(Reader(table, keeps_gaps=True))
    codes = source.labels(table).codes
    gap = source.levels.index(None) if None in source.levels else np.nan
    return np.where(
        codes < 0,
        gap,
        np.where(codes < len(source.levels) - (None in source.levels), codes, np.nan),
    )


def _degree(expression: Expression, column: str) -> float:
    """The expression's degree as a polynomial in one column. It is infinite if it is none."""

    def apply(operator: str, *operands: Any) -> Any:
        degrees = [each[0] if isinstance(each, tuple) else 0.0 for each in operands]
        if operator in ("+", "-", "negate") or (operator == "/" and not degrees[1]):
            return (max(degrees),)
        return (sum(degrees) if operator == "*" else inf if any(degrees) else 0.0,)

    return float(expression.fold(lambda step: (float(step.column == column),), apply)[0])
