"""A column cut into bins, each of which stands for its weight of evidence."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import compress, pairwise
from math import ceil, floor, inf, log10, nan, nextafter
from typing import Any, TypeAlias

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.data import KeyedSums
from oddsmith.errors import OddsmithError
from oddsmith.io.columns.labels import label_key, match_labels, plain_number
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.notes.base import Note
from oddsmith.options import DateOrder
from oddsmith.terms.algebra import Walk
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.columns.markers import FEWEST_GAPS
from oddsmith.terms.columns.notation import PLAIN_NOTATION, Notation
from oddsmith.terms.columns.personal import OTHER
from oddsmith.terms.formula.expression import Variable, number_input
from oddsmith.terms.formula.plan import Binning, Factor
from oddsmith.terms.formula.scope import Scope
from oddsmith.terms.formula.syntax import Node
from oddsmith.terms.kinds.asked_bins import binning_from
from oddsmith.terms.kinds.binning import group_levels, learn_ranges
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.levels import learn_levels, require_level
from oddsmith.terms.learners import Learner, LearningContext, Observations
from oddsmith.terms.quantiles import as_written, ranges_of
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import DenseColumns, OneColumn, Term
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import quote, unlike

# This many values are enough to show whether all are whole numbers.
_ENOUGH = 50_000
Ends: TypeAlias = tuple[float | None, float | None]
_NO_ENDS: Ends = None, None


class Bins(OneColumn, tag="bins", frozen=True):
    """The bins are the ranges or groups of levels, then the special codes, then missing values."""

    forms = ("bins",)
    functions = ("bins",)

    asked: Binning
    events: tuple[float, ...]
    others: tuple[float, ...]
    evidence: tuple[float, ...]
    """The log of a bin's share of the non-events over its share of the events: higher is safer."""
    cuts: tuple[float, ...] = ()
    """A range holds its lower end, and not its upper."""
    dates: DateOrder | None = None
    category: Category | None = None
    groups: tuple[int, ...] = ()
    """The bin of each of the category's levels."""
    notation: Notation = PLAIN_NOTATION
    coded: int = 0
    """How many of a category's groups are special codes. They come after the others."""
    neutral: float | None = None
    """The evidence given to a value that is in no bin. Older files use the training average."""
    limits: Ends = _NO_ENDS
    """A number beyond these may be an undeclared code, so it is neutral and not taken for safe."""
    suspect: Ends = _NO_ENDS
    """The same where the end bin is risky. A number beyond these stays in it, with a warning."""
    least: float | None = None
    """The lowest value, if all are whole numbers."""
    rounded: tuple[float, ...] = ()
    """If given, they replace the `values`, having been moved a little to give whole points."""
    left_out: str = ""
    """Why the model does not use it."""
    overrides: tuple[tuple[int, float], ...] = ()
    """Each bin whose points were set by hand, with the evidence that stands for them."""

    def __post_init__(self) -> None:
        size = len(self.evidence)
        if self.category is None:
            has_every_bin = size == len(self.cuts) + len(self.asked.special) + 2
        else:
            has_every_bin = len(self.groups) == len(self.category.levels)
        checks = (
            has_every_bin,
            all(low < high for low, high in pairwise(self.cuts)),
            all(0 <= group < size for group in self.groups),
            len(self.events) == len(self.others) == size,
            min(self.events + self.others, default=-1) >= 0,
            any(self.events) and any(self.others),
            len(self.rounded) in (0, size + 1),
            0 <= self.coded < size - 1,
            all(0 <= at < size for at, _ in self.overrides),
        )
        if not all(checks):
            raise ValueError("bins and their figures do not match")

    @classmethod
    def from_call(cls, call: Node, scope: Scope) -> Factor:
        names = "x", "cuts", "direction", "special", "min_size", "max_bins"
        given = scope.arguments(call, *names, breaks="cuts")
        inner = scope.factor(given.pop("x"))
        if inner.column is None or inner.form not in ("plain", "category"):
            raise scope.mistake(call, "bins() takes a column.")
        asked: dict[str, Any] = {}
        for name, value in given.items():
            if name == "direction":
                asked[name] = value.text
                continue
            numbers = list(map(scope.number, value.children if value.calls("c") else [value]))
            if name == "min_size":
                asked[name] = numbers[0]
            elif name == "max_bins":
                asked[name] = round(numbers[0])
            else:
                asked[name] = numbers
        try:
            return replace(inner, binning=binning_from(**asked))
        except ValueError as error:
            raise scope.mistake(call, str(error)) from None

    @classmethod
    def learn(cls, factor: Factor, context: LearningContext, notes: list[Note]) -> Learner[Term]:
        asked = factor.binning
        assert asked is not None
        if factor.form == "text":
            raise OddsmithError(
                f"{quote(factor.label)} holds text, which cannot be cut into bins. Leave it out."
            )
        learn = cls._of_levels if factor.reads_labels else cls._of_numbers
        return (yield from learn(factor, asked, context))

    @classmethod
    def _of_numbers(cls, factor: Factor, asked: Binning, context: LearningContext) -> Learner[Term]:
        variable = context.variables[factor.label]
        codes = (*(asked.special or variable.special), *variable.notation.codes.values())
        asked = changed(asked, special=tuple(dict.fromkeys(codes)))
        cuts, (events, others, evidence) = yield from learn_ranges(variable, asked, context)

        values = _amounts(variable, asked.special, context.sample)
        low, high = _range_of(values)
        if not context.has_every_row:  # A sample seldom has the extremes.
            ends = yield partial(_extremes, variable, asked.special)
            low, high = _range_of(ends.items()[0])
        limits = suspect = _NO_ENDS
        least = None
        if low < high and not variable.dates:
            limits, suspect = _limits(low, high, cuts, evidence)
            are_whole = not (values[:: len(values) // _ENOUGH + 1] % 1 > 0).any()
            whole_cuts = tuple(float(ceil(cut)) for cut in cuts)
            if are_whole and len(set(whole_cuts)) == len(cuts):
                least, cuts = low, asked.cuts or whole_cuts
        return cls(
            factor.label,
            asked,
            events,
            others,
            evidence,
            cuts,
            variable.dates,
            notation=variable.notation,
            neutral=0.0,
            limits=limits,
            suspect=suspect,
            least=least,
        )

    @classmethod
    def _of_levels(cls, factor: Factor, asked: Binning, context: LearningContext) -> Learner[Term]:
        name, column = factor.label, context.sample.rows.table.column(factor.label)
        if asked.cuts:
            raise OddsmithError(
                f"{quote(name)} holds labels, which cannot be cut into ranges. Give groups of "
                "them, as in [['a', 'b'], ['c']]."
            )
        learnt = yield from learn_levels(factor, context, [])
        category, class_counts = Category.of(factor, learnt), learnt.class_counts
        levels = [level for level in category.levels if level is not None]
        codes = [*asked.codes, *map(plain_number, asked.special)]
        coded = np.zeros(len(class_counts), dtype=bool)
        coded[[at for at in match_labels(codes, levels) if at is not None]] = True
        real = list(compress(levels, ~coded))
        needs_order = asked.direction not in ("auto", "none") and len(real) > 2
        is_declared = factor.levels or asked.groups or getattr(column, "ordered", False)
        if needs_order and not is_declared and _are_alphabetical(real):
            raise OddsmithError(
                f"A direction needs an order among the levels of {quote(name)}. Give them in "
                "order in bins=, each as a group of its own, or make it an ordered categorical."
            )
        given = None
        if asked.groups:
            given = np.full(len(class_counts), len(asked.groups))
            for number, group in enumerate(asked.groups):
                for level, at in zip(group, match_labels(group, levels), strict=True):
                    require_level(name, column.labels().levels, level)
                    if at is not None:
                        given[at] = number
        groups, figures = group_levels(class_counts, coded, None in category.levels, asked, given)
        return cls(
            name,
            asked,
            *figures,
            category=category,
            groups=groups,
            coded=int(coded.sum()),
            neutral=0.0,
        )

    def planned(self) -> tuple[Factor, ...]:
        category = self.category
        form = "category" if category or self.asked.groups else "plain"
        guarded = bool(category and category.pooled)
        levels = tuple(filter(None, category.levels)) if category and not guarded else ()
        return (
            Factor.of(self.column, form=form, binning=self.asked, levels=levels, guarded=guarded),
        )

    def unused(self, why: str) -> "Bins":
        """Marked as left out. It scores no labels, so it keeps them only if none is rare."""
        category = self.category
        if category is None or min(category.shares) * self.sizes.sum() >= FEWEST_GAPS:
            return changed(self, left_out=why)
        bare = Category(self.column, (OTHER,), (1.0,), True, pooled=True)
        return changed(self, left_out=why, category=bare, groups=(0,))

    def inputs(self) -> list[Input]:
        if self.category:
            return self.category.inputs()
        ranges = np.cumsum(self.sizes[: len(self.cuts) + 1])
        middle = int(np.searchsorted(ranges, ranges[-1] / 2))
        typical = self.cuts[middle - 1] if middle else self.in_first
        variable = Variable(
            self.column, typical, True, self.dates, self.asked.special, self.notation
        )
        return [number_input(variable)]

    @property
    def names(self) -> list[str]:
        return [f"bins({self.column})"]

    @property
    def sizes(self) -> Floats:
        return np.add(self.events, self.others)

    @property
    def is_flat(self) -> bool:
        """Whether every bin that has rows has the same evidence, so that it predicts nothing."""
        return not np.ptp(np.compress(self.sizes > 0, self.evidence))

    @property
    def information_value(self) -> float:
        events, others = (np.divide(side, sum(side)) for side in (self.events, self.others))
        return float((others - events) @ self.evidence)

    @cached_property
    def values(self) -> Floats:
        """What a row can be encoded as: the evidence of each bin, and then the neutral evidence."""
        average = self.sizes @ self.evidence / self.sizes.sum()
        by_hand = dict(self.overrides)
        own = [by_hand.get(at, each) for at, each in enumerate(self.evidence)]
        if by_hand and len(own) - 1 not in by_hand:  # A rule for the gaps outlasts other edits.
            if self.asked.gaps == "worst":
                own[-1] = min(compress(own[:-1], self.sizes))
            elif self.joined is not None:
                own[-1] = own[self.joined]
        return np.array(self.rounded or (*own, average if self.neutral is None else self.neutral))

    @property
    def joined(self) -> int | None:
        """The bin whose evidence the gaps were asked to share, if training had it."""
        place, groups = self.asked.gaps, self.asked.groups
        if isinstance(place, str):
            return None
        if not (groups and self.category):
            return place
        levels = match_labels(groups[place], self.category.levels)
        return next((self.groups[at] for at in levels if at is not None), None)

    @property
    def has_rule_for_gaps(self) -> bool:
        """Whether the user said what they earn."""
        return self.asked.gaps != "own" or len(self.evidence) - 1 in dict(self.overrides)

    @property
    def in_first(self) -> float:
        """A number that is in the first range, and near its top."""
        low, high = self.limits
        top = self.cuts[0] if self.cuts else 1.0 if high is None else high
        value = top - 1 if low is None else max(top - 1, low)
        return nextafter(value, inf) if value in self.asked.special else value

    @property
    def real(self) -> int:
        """How many of the bins are ranges or groups of levels, and not of codes or gaps."""
        return len(self.evidence) - 1 - (self.coded if self.category else len(self.asked.special))

    @property
    def slot_names(self) -> list[str]:
        """The name of each of the `values`."""
        return [*self.bin_names, "a new level" if self.category else "out of range"]

    def shortfalls(self, coefficient: float) -> Floats:
        """How far each of the `values` raises the risk above that of the safest real value."""
        effects = coefficient * self.values
        known = self.sizes[: self.real] > 0
        return effects - (effects[: self.real][known] if known.any() else effects).min()

    @property
    def members(self) -> list[list[str]]:
        """For a category, the labels in each bin but that of the gaps."""
        assert self.category is not None
        members: list[list[str]] = [[] for _ in self.evidence[1:]]
        for level, group in zip(self.category.levels, self.groups, strict=True):
            if level is not None and group < len(members):
                members[group].append(level)
        return members

    @property
    def exact_ranges(self) -> list[tuple[str, int]]:
        """For a number, named ranges that leave no value out, each with its place in `values`.

        The `bin_names` of whole numbers skip the fractions between them, and ignore the `limits`.
        """
        (low, high), neutral = self.limits, len(self.evidence)
        ranges = list(zip(self._range_names(low, high), range(self.real), strict=True))
        if low is not None:
            ranges.insert(0, (f"under {self._spelt(low)} (out of range)", neutral))
        if high is not None:
            ranges.append((f"over {self._spelt(high)} (out of range)", neutral))
        return ranges

    def _range_names(self, least: float | None, most: float | None) -> list[str]:
        ends = [None if each is None else self._spelt(each) for each in (least, *self.cuts, most)]
        *closed, (low, high) = pairwise(ends)
        names = [f"{start} to under {end}" if start else f"under {end}" for start, end in closed]
        if high:
            return [*names, f"{low} to {high} inclusive" if low else f"{high} and under"]
        return [*names, f"{low} and over" if low else "any value"]

    @cached_property
    def bin_names(self) -> list[str]:
        if self.category is not None:
            names = [" | ".join(each) for each in self.members]
            return [*names, unlike("missing", [name.casefold() for name in names])]
        ranges = self._range_names(None, None)
        if self.cuts and self.least is not None and not any(cut % 1 for cut in self.cuts):
            spans = pairwise([min(self.least, self.cuts[0] - 1), *self.cuts])
            ranges[:-1] = [
                f"{low:.0f} to {high - 1:.0f}" if high - low > 1 else f"{low:.0f}"
                for low, high in spans
            ]
            if self.least not in (0, 1):  # Unlike a count, it may well go lower in new rows.
                ranges[0] = f"up to {self.cuts[0] - 1:.0f}"
        words = {code: word for word, code in self.notation.codes.items()}
        codes = (words.get(code) or f"code {self._spelt(code)}" for code in self.asked.special)
        return [*ranges, *codes, self.notation.spelt(None)]

    @cached_property
    def _expecting_gaps(self) -> Category:
        """The category, kept from saying that a gap gets the training average, as here it does not.

        It is made once, so that it keeps its tables of levels from one batch to the next.
        """
        assert self.category is not None
        return self.category if self.category.expected else changed(self.category, expected=True)

    def positions(self, reader: Reader) -> Indices:
        """Each row's place in `values`: its bin, or one past the last for neutral."""
        missing = len(self.evidence) - 1
        if self.category is not None:
            codes, gaps = self._expecting_gaps.codes(reader)
            if gaps is not None and not (self.category.expected or self.has_rule_for_gaps):
                reader.record_surprise(self.column, gaps, "a neutral score")
            found = np.array([*self.groups, missing + 1])[codes]
            return found if gaps is None else np.where(gaps, missing, found)
        values, gaps = reader.numbers(self, None, True)
        found, far = self.placed(values)
        odd = self.beyond(self.suspect, values, found)
        for rows, used in (far, "a neutral score"), (odd, "the nearest bin"):
            if rows is not None:
                reader.record_surprise(self.column, rows, used, "far out of range")
        if gaps is not None:
            reader.check_gaps(reader.table.column(self.column), gaps)
            if not (self.sizes[-1] or self.has_rule_for_gaps):
                reader.record_surprise(self.column, gaps, "a neutral score")
        return found

    def placed(self, values: Floats) -> tuple[Indices, Mask | None]:
        """Each number's place in `values`, and which are beyond the `limits`, if any are."""
        found = ranges_of(values, self.cuts, self.asked.special)
        far = self.beyond(self.limits, values, found)
        return found if far is None else np.where(far, len(self.evidence), found), far

    def beyond(self, ends: Ends, values: Floats, places: Indices) -> Mask | None:
        """Which numbers of the ranges are beyond these ends, or `None` if none is."""
        if ends == _NO_ENDS:
            return None
        low, high = -inf if ends[0] is None else ends[0], inf if ends[1] is None else ends[1]
        far: Mask = (values < low) | (values > high)
        if far.any():
            far &= places < self.real  # A special code keeps its own bin.
        return far if far.any() else None

    def with_whole_points(self, factor: float) -> "Bins":
        """With `values` that are whole numbers once they are multiplied by the factor."""
        points = np.rint(factor * changed(self, rounded=()).values)
        return changed(self, rounded=tuple((points / factor).tolist()))

    def encode(self, reader: Reader) -> DenseColumns:
        return DenseColumns([self.values.take(self.positions(reader), mode="clip")])

    def export(self, walk: Walk, coefficients: Floats) -> Any:
        return self.looked_up(walk, (coefficients[0] * self.values).tolist())

    def looked_up(self, walk: Walk, results: list[Any]) -> Any:
        """Export a row's entry of `results`, which has one for each of the `values`."""
        missing = walk.at_gap(results[-2])
        if self.category is not None:
            pairs = zip(self.category.levels, self.groups, strict=True)
            named = {level: results[group] for level, group in pairs if level is not None}
            new = named[OTHER] if self.category.pooled else walk.at_new_level(results[-1])
            return walk.by_level(self.category, named, missing, new)
        codes = dict(zip(self.asked.special, results[self.real :], strict=False))
        cuts, slots = self.stretches
        return walk.by_bins(self, cuts, [results[at] for at in slots], codes, missing)

    @property
    def stretches(self) -> tuple[list[float], list[int]]:
        """For a number, its cuts and limits in order, and each range's place in `values`."""
        (low, high), neutral = self.limits, len(self.evidence)
        cuts, slots = list(self.cuts), list(range(self.real))
        if low is not None:
            cuts, slots = [low, *cuts], [neutral, *slots]
        if high is not None:
            cuts, slots = [*cuts, nextafter(high, inf)], [*slots, neutral]
        return cuts, slots

    def definitions(self) -> list[str]:
        slots = [(name, at) for at, name in enumerate(self.bin_names)]
        if self.category is None:
            slots[: self.real] = self.exact_ranges
        listed = "; ".join(f"{self.values[at]:.10g} for {name}" for name, at in slots)
        return [f"{self.names[0]} = {listed}"]

    def reasons(
        self, reader: Reader, coefficients: Floats, typical: Reader, most: int
    ) -> Iterator[tuple[Floats, Any]]:
        places = self.positions(reader)
        yield self.shortfalls(coefficients[0])[places], self._named(self.slot_names)[places]

    def _spelt(self, value: float) -> str:
        if self.dates:
            return str(np.datetime_as_string(np.datetime64(round(86400 * value), "s"), unit="auto"))
        return repr(as_written(value)).removesuffix(".0")


def _amounts(variable: Variable, special: tuple[float, ...], part: Observations) -> Floats:
    values = part.reader.unfilled(variable)
    return values[~np.isin(values, special)] if special else values


def _range_of(values: Floats) -> list[float]:
    return [float(end.reduce(values, initial=nan)) for end in (np.fmin, np.fmax)]


def _extremes(variable: Variable, special: tuple[float, ...], part: Observations) -> KeyedSums:
    ends = np.array(_range_of(_amounts(variable, special, part)))
    return KeyedSums.of(ends, np.ones((2, 1)))


def _are_alphabetical(levels: list[str]) -> bool:
    """Whether they are words in the order of their spelling, which says nothing of their risk."""
    return levels == sorted(levels) and any(isinstance(label_key(each), str) for each in levels)


def _limits(
    low: float, high: float, cuts: tuple[float, ...], evidence: tuple[float, ...]
) -> tuple[Ends, Ends]:
    """Round numbers about the training range's own width beyond it: the `limits` and the `suspect`.

    The lower is not below zero if no value was. It is a limit if its bin is safer than average.
    """
    power = floor(log10(high - low))
    step = 10.0**power
    lowest = round(floor((2 * low - high) / step) * step, -power)
    highest = round(ceil((2 * high - low) / step) * step, -power)
    lowest = max(lowest, 0.0) if low >= 0 else lowest
    has_lower = evidence[0] > 0 and lowest < min(cuts, default=inf)
    has_upper = evidence[len(cuts)] > 0 and highest >= max(cuts, default=-inf)
    limits = lowest if has_lower else None, highest if has_upper else None
    return limits, (None if has_lower else lowest, None if has_upper else highest)
