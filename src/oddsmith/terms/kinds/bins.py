"""A column cut into bins, each of which stands for its weight of evidence."""

from collections.abc import Iterator
from itertools import pairwise
from math import nan
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats, Indices
from oddsmith.errors import OddsmithError
from oddsmith.tables.dialect import DateOrder
from oddsmith.terms.algebra import Walk
from oddsmith.terms.columns.notation import PLAIN, Notation
from oddsmith.terms.encoded import Numbers
from oddsmith.terms.formula.expression import Variable
from oddsmith.terms.inputs import Input, number_input
from oddsmith.terms.kinds.binning import Binning, group_levels, learn_ranges
from oddsmith.terms.kinds.category import Category, learn_levels
from oddsmith.terms.learners import Learner, Lesson
from oddsmith.terms.plan import Wanted
from oddsmith.terms.quantiles import ranges_of
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import OneColumn, Term
from oddsmith.wording import quote


class Bins(OneColumn, tag="bins", frozen=True):
    """The bins are the ranges or groups of levels, then the special codes, then missing values."""

    asked: Binning
    events: tuple[float, ...]
    others: tuple[float, ...]
    evidence: tuple[float, ...]
    """The log of a bin's share of the other rows over its share of the events: higher is safer."""
    cuts: tuple[float, ...] = ()
    """A range holds its lower end, and not its upper."""
    dates: DateOrder | None = None
    category: Category | None = None
    groups: tuple[int, ...] = ()
    """The bin of each of the category's levels."""
    notation: Notation = PLAIN

    def __post_init__(self) -> None:
        size = len(self.evidence)
        if self.category is None:
            fits = size == len(self.cuts) + len(self.asked.special) + 2
        else:
            fits = len(self.groups) == len(self.category.levels)
        ordered = all(low < high for low, high in pairwise(self.cuts))
        placed = all(0 <= group < size for group in self.groups)
        figures = self.events + self.others
        counted = len(self.events) == len(self.others) == size and min(figures, default=-1) >= 0
        if not (fits and ordered and placed and counted and any(self.events) and any(self.others)):
            raise ValueError("bins and their figures do not match")

    @classmethod
    def learn(cls, wanted: Wanted, lesson: Lesson, notes: list[str]) -> Learner[Term]:
        name, asked = wanted.label, wanted.binning
        assert asked is not None
        if wanted.form == "text" or (wanted.reads_labels and asked.cuts):
            raise OddsmithError(
                f"{quote(name)} holds text, which cannot be cut into ranges. Leave it out."
            )
        if wanted.reads_labels:
            category, sides = yield from learn_levels(wanted, lesson, [])
            groups, figures = group_levels(sides, None in category.levels, asked)
            return cls(name, asked, *figures, category=category, groups=groups)
        variable = lesson.variables[name]
        codes = (*(asked.special or variable.special), *variable.notation.codes.values())
        asked = changed(asked, special=tuple(dict.fromkeys(codes)))
        cuts, figures = yield from learn_ranges(variable, asked, lesson)
        return cls(name, asked, *figures, cuts, variable.dates, notation=variable.notation)

    def wanted(self) -> tuple[Wanted, ...]:
        form = "category" if self.category else "plain"
        return (Wanted.of(self.column, form=form, binning=self.asked),)

    def inputs(self) -> list[Input]:
        if self.category:
            return self.category.inputs()
        ranges = np.cumsum(self.sizes[: len(self.cuts) + 1])
        middle = int(np.searchsorted(ranges, ranges[-1] / 2))
        typical = self.cuts[middle - 1] if middle else self.cuts[0] - 1 if self.cuts else 0.0
        words = tuple(self.notation.codes.values())
        variable = Variable(self.column, typical, True, self.dates, words, self.notation)
        return [number_input(variable)]

    @property
    def names(self) -> list[str]:
        return [f"bins({self.column})"]

    @property
    def sizes(self) -> Floats:
        return np.add(self.events, self.others)

    @property
    def information_value(self) -> float:
        events, others = (np.divide(side, sum(side)) for side in (self.events, self.others))
        return float((others - events) @ self.evidence)

    @cached_property
    def values(self) -> Floats:
        """The evidence of each bin, and then the training average."""
        return np.append(self.evidence, self.sizes @ self.evidence / self.sizes.sum())

    @cached_property
    def bin_names(self) -> list[str]:
        if self.category is not None:
            members: list[list[str]] = [[] for _ in self.evidence[1:]]
            for level, group in zip(self.category.levels, self.groups, strict=True):
                if level is not None and group < len(members):
                    members[group].append(level)
            return [*(" | ".join(each) for each in members), "missing"]
        cuts = list(map(self._spelt, self.cuts))
        ranges = [f"{low} to under {high}" for low, high in pairwise(cuts)]
        ranges = [f"under {cuts[0]}", *ranges, f"{cuts[-1]} and over"] if cuts else ["any value"]
        words = {code: word for word, code in self.notation.codes.items()}
        codes = (words.get(code) or f"code {self._spelt(code)}" for code in self.asked.special)
        return [*ranges, *codes, "missing"]

    def positions(self, reader: Reader) -> Indices:
        """Each row's bin. One past the last stands for the training average."""
        missing = len(self.evidence) - 1
        if self.category is not None:
            codes, gaps = self.category.codes(reader)
            found = np.array([*self.groups, missing + 1])[codes]
            return found if gaps is None else np.where(gaps, missing, found)
        values, gaps = reader.numbers(self, None, True)
        found = ranges_of(values, self.cuts, self.asked.special)
        if gaps is not None:
            reader.allow_gaps(reader.table.column(self.column), gaps)
            if not self.sizes[-1]:
                reader.unexpected(self.column, gaps, "the training average")
        return found

    def encode(self, reader: Reader) -> Numbers:
        return Numbers([self.values.take(self.positions(reader), mode="clip")])

    def export(self, walk: Walk, coefficients: Floats) -> Any:
        effects = (coefficients[0] * self.values).tolist()
        missing, ranges = walk.gap(effects[-2]), len(self.cuts) + 1
        if self.category is not None:
            pairs = zip(self.category.levels, self.groups, strict=True)
            named = {level: effects[group] for level, group in pairs if level is not None}
            return walk.by_level(self.category, named, missing, walk.new(effects[-1]))
        codes = dict(zip(self.asked.special, effects[ranges:], strict=False))
        found = walk.algebra.by_range(walk.number(self, nan), self.cuts, effects[:ranges], codes)
        return walk.number(self, missing, found)

    def definitions(self) -> list[str]:
        pairs = zip(self.bin_names, self.evidence, strict=True)
        listed = "; ".join(f"{each:.10g} for {name}" for name, each in pairs)
        return [f"{self.names[0]} = {listed}"]

    def reasons(
        self, reader: Reader, coefficients: Floats, typical: Reader, most: int
    ) -> Iterator[tuple[Floats, Any]]:
        """By what a row's bin loses against the column's best."""
        places, effects = self.positions(reader), coefficients[0] * self.values
        names = self._named([*self.bin_names, "a new level"])
        yield effects[places] - effects[:-1][self.sizes > 0].min(), names[places]

    def _spelt(self, value: float) -> str:
        if self.dates:
            return str(np.datetime_as_string(np.datetime64(round(86400 * value), "s"), unit="auto"))
        return repr(value).removesuffix(".0")
