"""A column of labels, with a coefficient for each level."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.glm.penalties.blocks import LearntBlock, PenaltyBlock
from oddsmith.io.columns.base import Column
from oddsmith.io.columns.labels import KnownLabels, Labels
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.notes.base import Note
from oddsmith.options import Label
from oddsmith.terms.algebra import Walk
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.columns.markers import (
    FEWEST_GAPS,
    markers_among,
)
from oddsmith.terms.columns.personal import OTHER
from oddsmith.terms.formula.expression import HasLabel
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.formula.scope import CATEGORY_FUNCTIONS, Scope
from oddsmith.terms.formula.syntax import Node
from oddsmith.terms.kinds.levels import LearntLevels, learn_levels
from oddsmith.terms.learners import Learner, LearningContext
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import CodedColumns, DenseColumns, OneColumn, Term
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import listing, quote, suggestion, unlike

_GAP, _UNSEEN = -1, -2


class Category(OneColumn, tag="category", frozen=True):
    forms = ("category",)
    functions = CATEGORY_FUNCTIONS

    levels: tuple[str | None, ...]
    """`None` is the level of missing values."""
    shares: tuple[float, ...]
    """Each level's share of the training rows."""
    reference: bool
    """Whether the first level is the reference, and so has no coefficient."""
    expected: bool = False
    """Whether training had missing values, even if too few for a level."""
    penalized: bool = False
    """Whether a penalty draws every level towards zero, which is then a new level's effect."""
    spellings: tuple[str, ...] = ()
    """The other ways in which training had its levels written. Exports need them."""
    open: bool = False
    """Whether any unknown label is the reference, as for a published equation that omits it."""
    ordered: bool = False
    """Whether the formula says that its levels run from least to greatest."""
    averaged: tuple[str, ...] = ()
    """Labels that only incomplete training rows had. They count as the average level."""
    pooled: bool = False
    """Whether any unknown label is the level `OTHER` or, if there is none, the average."""
    shrunk: bool = False
    """Whether the penalty is its own, as that of `s(region)` is."""

    def __post_init__(self) -> None:
        if not len(self.levels) == len(self.shares) > 0:
            raise ValueError("levels and shares do not match")

    @property
    def may_have_gaps(self) -> bool:
        return self.expected

    @property
    def gap_name(self) -> str:
        return unlike("missing", (*self.levels, *self.averaged))

    @property
    def level_names(self) -> list[str]:
        return [self.gap_name if level is None else level for level in self.levels]

    @classmethod
    def from_call(cls, call: Node, scope: Scope) -> Factor:
        # In R's factor() and ordered() the levels come second, and elsewhere the reference does.
        if call.text in ("factor", "ordered"):
            names = "x", "levels", "reference", "ordered"
        else:
            names = "x", "reference", "levels", "ordered"
        given = scope.arguments(call, *names, ref="reference", base="reference")
        inner, first, listed = given["x"], given.get("reference"), given.get("levels")
        if listed and not listed.calls("c") and not first:  # A single label is a reference.
            first, listed = listed, None
        levels = scope.labels(listed)
        while inner.calls(*cls.functions):  # As in relevel(factor(x, levels), reference).
            levels = levels or scope.factor(inner).levels
            inner = inner.children[0]
        if first and first.calls("Treatment"):
            first = scope.arguments(first, "reference")["reference"]
        column = scope.column(inner)

        reference, ordered = None, False
        if first:
            reference = first.text if first.kind in ("string", "name") else str(first)
        elif levels:
            ordered = scope.truth(given.get("ordered"), default=call.text == "ordered")
        return Factor.of(
            column, form="category", reference=reference or None, levels=levels, ordered=ordered
        )

    @classmethod
    def learn(cls, factor: Factor, context: LearningContext, notes: list[Note]) -> Learner[Term]:
        return cls.of(factor, (yield from learn_levels(factor, context, notes)))

    @classmethod
    def of(cls, factor: Factor, learnt: LearntLevels) -> "Category":
        return cls(
            factor.label,
            learnt.levels,
            learnt.shares,
            reference=not factor.shrunk,
            penalized=factor.shrunk,
            shrunk=factor.shrunk,
            expected=learnt.expected,
            spellings=learnt.spellings,
            ordered=factor.ordered,
            averaged=learnt.averaged,
            pooled=learnt.pooled,
        )

    @property
    def is_fixed(self) -> bool:
        return not self.expected

    @property
    def has_levels(self) -> bool:
        return True

    @property
    def width(self) -> int:
        return len(self.levels) - self.reference

    @cached_property
    def names(self) -> list[str]:
        return [f"{self.column}[{level}]" for level in self.level_names[self.reference :]]

    def inputs(self) -> list[Input]:
        own = Input(
            self.column,
            "category",
            typical=int(np.argmax(self.shares)),
            levels=self.levels,
            level_names=tuple(self.level_names),
            shares=self.shares,
            averaged=self.averaged,
            other=OTHER if self.pooled else None,
        )
        return [own]

    def planned(self) -> tuple[Factor, ...]:
        more = {"reference": self.levels[0], "guarded": self.pooled, "shrunk": self.shrunk}
        return (Factor.of(self.column, False, "category", **more),)

    @property
    def is_shrunk(self) -> bool:
        return self.shrunk

    def penalty_blocks(self) -> tuple[PenaltyBlock, ...]:
        return (LearntBlock.of(range(self.width), "levels"),) if self.shrunk else ()

    def with_every_level(self) -> Term:
        return changed(self, reference=False, penalized=True)

    def encode(self, reader: Reader) -> CodedColumns | DenseColumns:
        codes, gaps = self.codes(reader)
        levels, guesses = CodedColumns(codes, self.shares, self.reference), reader.guesses or {}
        if gaps is None or (self.column, self.levels[0]) not in guesses:
            return levels
        # A gap is shared out among the levels by its guesses, besides having any level of its own.
        columns = levels.sparse().T.toarray(order="C")
        for values, level in zip(columns, self.levels[self.reference :], strict=True):
            if level is not None:
                np.copyto(values, guesses[self.column, level], where=gaps)
        return DenseColumns(list(columns))

    def codes(self, reader: Reader) -> tuple[Indices, Mask | None]:
        """Each row's code for `CodedColumns`, and a mask of the gaps if there are any."""
        column = reader.table.column(self.column)
        labels, average = column.labels_like(self.levels), len(self.levels)
        codes = self._recoded(labels)
        if codes.min(initial=0) >= 0:
            return codes, None
        gaps, unseen = codes == _GAP, codes == _UNSEEN
        missing = self._places.get(None, average)
        reader.check_gaps(column, gaps)
        if gaps.any() and missing == average and not self.expected:
            reader.record_surprise(self.column, gaps, "the training average")
        if reader.unseen == "error":
            self._refuse_unseen(column, labels, unseen, gaps)
        new = np.int32(average + 1 if self.penalized else average)
        codes = np.where(gaps, np.int32(missing), np.where(unseen, new, codes))
        return codes, gaps if gaps.any() else None

    def _refuse_unseen(self, column: Column, labels: Labels, unseen: Mask, gaps: Mask) -> None:
        def label(position: int) -> Label:
            return labels.levels[labels.codes[position]]

        if self.open and _is_coded_otherwise(labels, unseen, gaps):
            raise column.error(
                unseen,
                lambda at: f"the label {quote(label(at))}",
                f"The equation knows only {listing(self.levels)}, which no row has, and its "
                "reference can be only one of these labels. Recode the column, or name each label "
                "that is the reference with a coefficient of 0.",
            )
        if not self.open and unseen.any():
            known = [level for level in self.levels if level is not None]
            hint = suggestion(str(label(int(unseen.argmax()))), known, "known levels")
            raise column.error(
                unseen,
                lambda at: f"the level {quote(str(label(at)))}, which training never saw,",
                f"{hint} To score such rows as the training average, use unseen='average'.",
            )

    def _recoded(self, labels: Labels) -> Indices:
        """Each row's position among the levels, or `_GAP` or `_UNSEEN`."""
        codes, levels = labels.codes, labels.levels
        if len(levels) > len(codes):
            # A small part shares the levels of the whole table, but should pay only for those that
            # it has.
            present, codes = np.unique(np.append(codes, -1), return_inverse=True)
            labels = Labels(codes[:-1] - 1, [levels[at] for at in present[1:].tolist()])
        size, pooled = len(self.levels), self._places.get(OTHER, len(self.levels))
        codes_of = [self._places.get(str(label), _UNSEEN) for label in labels.levels]
        others = [at for at, code in enumerate(codes_of) if code == _UNSEEN]
        if others:  # They may be other spellings of a level, or of a gap.
            spelt = [labels.levels[at] for at in others]
            for at, label, match in zip(others, spelt, self._known.places(spelt), strict=True):
                if match is not None:
                    codes_of[at] = min(match, size)
                elif str(label).casefold() in self._markers:
                    codes_of[at] = _GAP
                elif self.pooled:
                    codes_of[at] = pooled
        return labels.recoded(codes_of, _GAP)

    @cached_property
    def _places(self) -> dict[str | None, int]:
        places = {level: place for place, level in enumerate(self.levels)}
        return places | dict.fromkeys(self.averaged, len(self.levels))

    # These two look at every level, so they are cached for later parts and requests.

    @cached_property
    def _known(self) -> KnownLabels:
        return KnownLabels((*self.levels, *self.averaged))

    @cached_property
    def _markers(self) -> frozenset[str]:
        return markers_among((*self.levels, *self.averaged))

    def times(self, walk: Walk, inner: Callable[[Floats], Any], rows: Floats) -> Any:
        nothing, algebra = np.zeros(rows.shape[1]), walk.algebra
        rows = np.vstack([nothing, rows]) if self.reference else rows
        effects = dict(zip(self.levels, map(inner, rows), strict=True))
        named = {level: effect for level, effect in effects.items() if level is not None}
        average = inner(np.array(self.shares) @ rows)
        missing = effects.get(None, average)
        if (self.column, self.levels[0]) in walk.guesses:
            shares = (walk.guesses[self.column, level] for level in named)
            shared = map(partial(algebra.apply, "*"), named.values(), shares)
            missing = algebra.total([effects.get(None, 0.0), *shared])
        # No effect goes through `inner` too, as it is still unknown if the other factors are.
        new = inner(nothing) if self.penalized else average
        if self.pooled:
            new = named.get(OTHER, average)
        elif not self.open:
            new = walk.at_new_level(new)
        by_label = named | dict.fromkeys(self.averaged, average)
        return walk.by_level(self, by_label, walk.at_gap(missing), new)

    def known_values(self, reader: Reader) -> Floats:
        """For `Fills`: a row of indicators for each level, with NaN where it is not known."""
        size = len(self.levels)
        values = np.column_stack([np.eye(size), np.full(size, np.nan)])
        return values.take(self.codes(reader)[0], axis=1)

    def residuals(self, walk: Walk, guesses: Iterator[Any]) -> Iterator[Any]:
        """For `Fills`: each level's indicator less the next of the `guesses`, or 0 at a gap."""
        apply = walk.algebra.apply
        for level, guess in zip(self.levels, guesses, strict=False):
            own = {str(each): apply("-", float(each == level), guess) for each in self.levels}
            yield walk.by_level(
                self, own, 0.0, own[OTHER] if self.pooled else walk.at_new_level(0.0)
            )

    def reasons(
        self, reader: Reader, coefficients: Floats, typical: Reader, most: int
    ) -> Iterator[tuple[Floats, Any]]:
        average = CodedColumns(np.array([len(self.levels)]), self.shares, self.reference)
        names = self._named([*self.level_names, "missing", "a new level"])
        rise = self.encode(reader).effect(coefficients) - average.effect(coefficients)
        yield rise, names[self.codes(reader)[0]]


def categories_of(term: Term) -> tuple[Category, ...]:
    """Those of a term's factors that are categories."""
    return tuple(factor for factor in term.factors if isinstance(factor, Category))


class LevelGap(OneColumn, tag="level gap", frozen=True):
    """The indicator of a category's gaps, or of a `level` that only incomplete rows had."""

    category: Category
    level: str | None = None

    @property
    def label(self) -> str:
        return f"{self.column}[{self.level or self.category.gap_name}]"

    def encode(self, reader: Reader) -> DenseColumns:
        if self.level is not None:
            return DenseColumns([HasLabel(self.column, self.level).values(Reader(reader.table))])
        gaps = self.category.codes(Reader(reader.table, unseen="average"))[1]
        return DenseColumns([np.zeros(reader.table.rows) if gaps is None else 1.0 * gaps])

    def export(self, walk: Walk, coefficients: Floats) -> Any:
        worth, own = float(coefficients[0]), self.category
        values = {str(each): worth * (each == self.level) for each in (*own.levels, *own.averaged)}
        return walk.by_level(own, values, walk.at_gap(worth * (self.level is None)), 0.0)


def _is_coded_otherwise(labels: Labels, unseen: Mask, gaps: Mask) -> bool:
    """Whether a column has many rows and several labels, but none that an equation names."""
    is_whole = np.count_nonzero(unseen) >= FEWEST_GAPS and (unseen | gaps).all()
    return bool(is_whole and np.ptp(labels.codes[unseen]))
