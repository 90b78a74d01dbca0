"""A column of labels, with a coefficient for each level."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.errors import OddsmithError
from oddsmith.io.columns.labels import (
    KnownLabels,
    Label,
    Labels,
    has_value_labels,
    is_missing_marker,
    label_key,
    match_labels,
)
from oddsmith.io.streams.sums import KeyedSums
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.notes.base import Note
from oddsmith.notes.columns import LetterCaseIgnored, PersonalLabelsPooled, SingleLevel
from oddsmith.terms.algebra import Walk
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.columns.markers import (
    FEWEST_GAPS,
    markers_among,
    rare_characters,
    without_markers,
)
from oddsmith.terms.columns.personal import private_labels
from oddsmith.terms.encoded import CodedColumns, DenseColumns
from oddsmith.terms.formula.expression import HasLabel
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.formula.scope import CATEGORY_FUNCTIONS, Scope
from oddsmith.terms.formula.syntax import Node
from oddsmith.terms.learners import Learner, LearningContext, Observations
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import OneColumn, Term
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import listing, quote, suggestion, unlike

MOST_LEVELS = 1_000_000
OTHER = "(other)"
"""The level of the labels that are too personal to be saved."""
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
    characters: str = ""
    """The `rare_characters` of the other spellings that training took for its levels."""
    open: bool = False
    """Whether any other label is the reference, as in an equation that does not name that."""
    ordered: bool = False
    """Whether the formula says that its levels run from least to greatest."""
    averaged: tuple[str, ...] = ()
    """Labels that only incomplete training rows had. They count as the average level."""
    pooled: bool = False
    """Whether any other label is the level `OTHER` or, if there is none, the average."""

    def __post_init__(self) -> None:
        if not len(self.levels) == len(self.shares) > 0:
            raise ValueError("levels and shares do not match")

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
        return (yield from learn_levels(factor, context, notes))[0]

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
        typical, names = int(np.argmax(self.shares)), tuple(self.level_names)
        own: dict[str, Any] = {"averaged": self.averaged, "other": OTHER if self.pooled else None}
        return [
            Input(self.column, "category", typical, self.levels, names, shares=self.shares, **own)
        ]

    def planned(self) -> tuple[Factor, ...]:
        first, guarded = self.levels[0], self.pooled
        return (Factor.of(self.column, form="category", reference=first, guarded=guarded),)

    def with_every_level(self) -> Term:
        return changed(self, reference=False, penalized=True)

    def encode(self, reader: Reader) -> CodedColumns | DenseColumns:
        codes, gaps = self.codes(reader)
        levels, guesses = CodedColumns(codes, self.shares, self.reference), reader.guesses or {}
        if gaps is None or (self.column, self.levels[0]) not in guesses:
            return levels
        # A gap is shared out among the levels, beside any level of its own.
        columns = levels.sparse().T.toarray(order="C")
        for values, level in zip(columns, self.levels[self.reference :], strict=True):
            if level is not None:
                np.copyto(values, guesses[self.column, level], where=gaps)
        return DenseColumns(list(columns))

    def codes(self, reader: Reader) -> tuple[Indices, Mask | None]:
        """Those of `CodedColumns`, and where any gaps are."""
        column = reader.table.column(self.column)
        labels, average = column.labels_like(self.levels), len(self.levels)
        codes = self._recoded(labels)
        if codes.min(initial=0) >= 0:
            return codes, None

        gaps, strangers = codes == _GAP, codes == _UNSEEN
        missing = self._places.get(None, average)
        reader.allow_gaps(column, gaps)
        if gaps.any() and missing == average and not self.expected:
            reader.unexpected(self.column, gaps, "the training average")
        if self.open and reader.unseen == "error" and _is_coded_otherwise(labels, strangers, gaps):
            raise column.error(
                strangers,
                lambda at: f"the label {quote(labels.levels[labels.codes[at]])}",
                f"The equation knows only {listing(self.levels)}, which no row has, and its "
                "reference can be only one of these labels. Recode the column, or name each label "
                "that is the reference with a coefficient of 0.",
            )
        if strangers.any() and reader.unseen == "error" and not self.open:

            def level(position: int) -> str:
                return str(labels.levels[labels.codes[position]])

            known = [level for level in self.levels if level is not None]
            hint = suggestion(level(int(strangers.argmax())), known, "known levels")
            raise column.error(
                strangers,
                lambda at: f"the level {quote(level(at))}, which training never saw,",
                f"{hint} To score such rows as the training average, use unseen='average' "
                "(--unseen average).",
            )
        new = np.int32(average + self.penalized)
        codes = np.where(gaps, np.int32(missing), np.where(strangers, new, codes))
        return codes, gaps if gaps.any() else None

    def _recoded(self, labels: Labels) -> Indices:
        codes, levels = labels.codes, labels.levels
        if len(levels) > len(codes):  # A small part should cost no more than its own levels.
            present, codes = np.unique(np.append(codes, -1), return_inverse=True)
            labels = Labels(codes[:-1] - 1, [levels[at] for at in present[1:].tolist()])
        size, pooled = len(self.levels), self._places.get(OTHER, len(self.levels))
        codes_of = [self._places.get(str(label), _UNSEEN) for label in labels.levels]
        if others := [at for at, code in enumerate(codes_of) if code == _UNSEEN]:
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

    # Finding these two takes a look at every level, which no later part or request should repeat.

    @cached_property
    def _known(self) -> KnownLabels:
        return KnownLabels((*self.levels, *self.averaged))

    @cached_property
    def _markers(self) -> frozenset[str]:
        return markers_among((*self.levels, *self.averaged))

    def times(self, walk: Walk, inner: Callable[[Floats], Any], rows: Floats) -> Any:
        nothing, algebra = np.zeros(rows.shape[1]), walk.algebra
        rows = np.vstack([*[nothing] * self.reference, rows])
        effects = dict(zip(self.levels, map(inner, rows), strict=True))
        named = {level: effect for level, effect in effects.items() if level is not None}
        average = inner(np.array(self.shares) @ rows)
        missing = effects.get(None, average)
        if (self.column, self.levels[0]) in walk.guesses:
            shares = (walk.guesses[self.column, level] for level in named)
            shared = map(partial(algebra.apply, "*"), named.values(), shares)
            missing = algebra.total([effects.get(None, 0.0), *shared])
        # A zero is still unknown if the other factors are.
        new = inner(nothing) if self.penalized else average
        new = named.get(OTHER, average) if self.pooled else new if self.open else walk.new(new)
        return walk.by_level(
            self, named | dict.fromkeys(self.averaged, average), walk.gap(missing), new
        )

    def known_values(self, reader: Reader) -> Floats:
        """For guesses: a row for each level, with NaN where it is not known."""
        size = len(self.levels)
        values = np.column_stack([np.eye(size), np.full(size, np.nan)])
        return values.take(self.codes(reader)[0], axis=1)

    def distances(self, walk: Walk, guesses: Iterator[Any]) -> Iterator[Any]:
        """Of the known values from the next of some guesses, or else 0."""
        apply = walk.algebra.apply
        for level, guess in zip(self.levels, guesses, strict=False):
            own = {str(each): apply("-", float(each == level), guess) for each in self.levels}
            yield walk.by_level(self, own, 0.0, own[OTHER] if self.pooled else walk.new(0.0))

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
        return walk.by_level(own, values, walk.gap(worth * (self.level is None)), 0.0)


def _is_coded_otherwise(labels: Labels, strangers: Mask, gaps: Mask) -> bool:
    """Whether a whole column of several labels has none that an equation names."""
    is_whole = np.count_nonzero(strangers) >= FEWEST_GAPS and (strangers | gaps).all()
    return bool(is_whole and np.ptp(labels.codes[strangers]))


def learn_levels(
    factor: Factor, context: LearningContext, notes: list[Note]
) -> Learner[tuple[Category, Floats]]:
    """For bins, also the weight of each level's events and of its other rows."""
    name, reference, binned = factor.label, factor.reference, factor.binning is not None
    found, gaps, respelt = yield lambda part: _count_levels(part, name, binned)
    keys, totals = found.items()
    declared = context.sample.rows.table.column(name).labels().levels
    order, listed = _in_order(keys, declared), _as_labels(factor.levels or (), declared)
    if reference is not None:
        (reference,) = _as_labels([reference], declared)
    if any(map(is_missing_marker, keys)) and not is_missing_marker(reference or ""):
        kept = without_markers(Labels(np.arange(len(keys)), keys.tolist())).codes >= 0
        gaps, order = gaps + totals[~kept].sum(axis=0), order[kept[order]]
    levels, totals, whole = keys[order].tolist(), totals[order], context.whole.get(name)
    if (private := _private(factor, context, levels, totals, gaps)).any():
        notes.append(PersonalLabelsPooled(name, int(private.sum()), OTHER))
        levels = [*compress(levels, ~private), OTHER]
        totals = np.vstack([totals[~private], totals[private].sum(axis=0)])
    if pooled := bool(private.any() or (whole and whole.pooled)):
        matches = match_labels(list(respelt), levels)
        respelt = [label for label, at in zip(respelt, matches, strict=True) if at is not None]
    if gaps[0] and (binned or not levels or (context.marks_gaps and max(gaps[:2]) >= FEWEST_GAPS)):
        levels, totals = [*levels, None], np.vstack([totals, gaps])
    if len(levels) > MOST_LEVELS:
        raise OddsmithError(
            f"{quote(name)} has {len(levels):,} levels, and the limit is {MOST_LEVELS:,}. Leave it "
            "out, or group its rare levels."
        )
    if listed:
        order = np.array(_as_listed(name, levels, listed))
        levels, totals = [levels[at] for at in order], totals[order]
    if reference is not None and not binned:
        (first,) = match_labels([reference], levels)
        if first is None:  # These rows may lack a level that their table knows.
            require_level(name, declared, reference)
        else:
            order = np.argsort(np.arange(len(levels)) != first, kind="stable")
            levels, totals = [levels[at] for at in order], totals[order]
    if len(levels) == 1:
        notes.append(SingleLevel(name))
    if respelt:
        notes.append(LetterCaseIgnored(name, tuple(respelt)))
    context.absences[name, None], characters = int(gaps[0]), rare_characters(respelt)
    shares = tuple((totals[:, 1] / totals[:, 1].sum()).tolist())
    term = Category(
        name,
        tuple(levels),
        shares,
        reference=True,
        expected=bool(gaps[0] or (whole and whole.expected)),
        characters=whole.characters if whole else characters,
        ordered=factor.ordered,
        averaged=tuple(sorted({*whole.levels} - {*levels, None, OTHER})) if whole else (),
        pooled=pooled,
    )
    return term, totals[:, 2:]


def _private(
    factor: Factor, context: LearningContext, levels: list[str], totals: Floats, gaps: Floats
) -> Mask:
    if whole := context.whole.get(factor.label):  # All the rows have decided that.
        known = set(whole.levels) - {OTHER}
        return np.array([whole.pooled and level not in known for level in levels], dtype=bool)
    if not factor.guarded:
        return np.zeros(len(levels), dtype=bool)
    column = context.sample.rows.table.column(factor.label)
    # A sampling weight says nothing of how many people a label describes.
    sizes = totals[:, which := int(context.sample.row_weight == 1)]
    rows = sizes.sum() + gaps[which]
    private = private_labels(factor.label, levels, sizes, rows, column.declared)
    return private | (private.any() & np.equal(levels, OTHER)) if levels else private


def _as_labels(named: Sequence[str], levels: Sequence[Label]) -> Sequence[str]:
    """A formula may name value labels by their codes."""
    if not has_value_labels(levels):
        return named
    matches = zip(named, match_labels(named, levels), strict=True)
    return [each if at is None else str(levels[at]) for each, at in matches]


def _as_listed(name: str, levels: list[str | None], listed: Sequence[str]) -> list[int]:
    named = [level for level in levels if level is not None]
    places = match_labels(named, listed)
    if strangers := [level for level, at in zip(named, places, strict=True) if at is None]:
        raise OddsmithError(
            f"{quote(name)} has {listing(strangers)}, which the formula's levels do not list. Add "
            "each, or leave those rows out."
        )
    return [
        *sorted(range(len(named)), key=lambda at: places[at] or 0),
        *range(len(named), len(levels)),
    ]


def _count_levels(
    part: Observations, name: str, by_class: bool
) -> tuple[KeyedSums, Floats, Counter[str]]:
    """The rows and the weight of each level that occurs and of the gaps, and other spellings."""
    labels = part.rows.table.column(name).labels()
    weightings: list[Any] = [part.firsts, part.weights]
    weightings += list(part.sides.T) if by_class else []
    totals = np.array(list(map(labels.counts, weightings)), dtype=np.float64).T
    present = np.flatnonzero(totals[:-1, 1])
    keys = np.array([str(labels.levels[at]) for at in present.tolist()], dtype=object)
    return KeyedSums.distinct(keys, totals[present]), totals[-1], Counter(labels.respelt)


def _in_order(found: Any, declared: Sequence[Label]) -> Indices:
    """As the column declares its levels. If it does not know them all, numbers and then words."""
    ranks: dict[str, Any] = {str(level): place for place, level in enumerate(declared)}
    if not all(level in ranks for level in found):
        ranks = {level: (isinstance(key := label_key(level), str), key, level) for level in found}
    keys = [ranks[level] for level in found]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)


def require_level(column: str, levels: Sequence[Label], level: str) -> None:
    if match_labels([level], names := list(map(str, levels))) == [None]:
        hint = suggestion(level, names, "levels")
        raise OddsmithError(f"Column {quote(column)} has no level {quote(level)}. {hint}")
