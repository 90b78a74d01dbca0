"""Learning a column of numbers: its fill, its gaps, and codes such as -999 for "not known"."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import copysign, inf
from operator import attrgetter
from typing import Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.linalg.arrays import Floats
from oddsmith.terms.columns.markers import FEWEST_GAPS
from oddsmith.terms.formula.expression import TESTS, Variable
from oddsmith.terms.formula.plan import Plan
from oddsmith.terms.learners import Learner, LearningContext, Observations
from oddsmith.terms.quantiles import median
from oddsmith.util.wording import quote

# Codes such as 99 and -999. A plain 9 is too often an amount.
_NINES = frozenset(sign * (10.0**digits - 1) for digits in range(1, 16) for sign in (-1, 1)) - {9}
# Other kinds of "not known" count down from such a code, as in -9, -8, -7 and 999, 998.
_NEIGHBOURS = {code - copysign(step, code): code for code in _NINES for step in (1, 2, 3)}
_CODES = _NINES | _NEIGHBOURS.keys()


@dataclass(frozen=True)
class NumberSummary:
    """What a pass finds of a column of numbers. Two summaries add up."""

    absences: dict[float | None, int]
    """The number of rows of each special code, and under `None` of the gaps."""
    gap_weight: float
    low: float
    high: float
    """The least and the greatest of the other values."""
    has_inner: bool
    """Whether any value lies strictly between those two."""
    passed_over: tuple[float, ...] = ()
    """Values that would have been taken for codes, had the user not named others."""

    @classmethod
    def of(cls, variable: Variable, seeks: bool, part: Observations) -> "NumberSummary":
        """If it `seeks` codes, any values at either end that may be codes are counted apart too."""
        values, gaps = part.reader.numbers(variable, None, True)
        absences: dict[float | None, int] = {}
        gap_weight = 0.0
        if gaps is not None:
            absences[None] = part.count(gaps)
            gap_weight = float(gaps.sum() if part.weights is None else part.weights[gaps].sum())

        # Peel off codes until neither end of the rest could be one.
        rest, codes = values, set(variable.special)
        while True:
            if codes:
                counts = {code: part.count(values == code) for code in codes}
                absences |= {code: rows for code, rows in counts.items() if rows}
                rest = rest[~np.isin(rest, list(codes))]
            low, high = np.fmin.reduce(rest, initial=inf), np.fmax.reduce(rest, initial=-inf)
            codes = {float(low), float(high)} & _CODES if seeks else set()
            if not codes:
                break
        # The first few values usually settle this.
        has_inner = any(((low < some) & (some < high)).any() for some in (rest[:16], rest))
        return cls(absences, gap_weight, float(low), float(high), has_inner)

    def __add__(self, other: "NumberSummary") -> "NumberSummary":
        return NumberSummary(
            Counter(self.absences) + Counter(other.absences),
            self.gap_weight + other.gap_weight,
            min(self.low, other.low),
            max(self.high, other.high),
            other.has_inner or self._has_inner_with([other.low, other.high]),
        )

    @property
    def has_two_values(self) -> bool:
        return self.low < self.high and not self.has_inner

    @property
    def has_many_gaps(self) -> bool:
        return max(self.absences.get(None, 0), self.gap_weight) >= FEWEST_GAPS

    def keeping(self, codes: Collection[float]) -> "NumberSummary":
        """With all but these codes taken as amounts."""
        kept = {key: rows for key, rows in self.absences.items() if key is None or key in codes}
        others = [key for key in self.absences if key is not None and key not in codes]
        ends = min([self.low, *others]), max([self.high, *others])
        return NumberSummary(kept, self.gap_weight, *ends, self._has_inner_with(others))

    def _has_inner_with(self, values: list[float]) -> bool:
        return self.has_inner or len({self.low, self.high, *values} - {inf, -inf}) > 2

    def special_codes(self, tests: Sequence[Callable[[float], Any]] = ()) -> tuple[float, ...]:
        """The repeated values such as 999 that lie far outside the others, with their neighbours.

        Far means further from the others than those are wide, and than they are from zero, so that
        the year 99 is not a code. A negative value is also far if none of the others is negative.

        A code is left alone if one of the formula's `tests` separates it from all other values, as
        I(days == 999) does, since the formula has then dealt with it.
        """
        found = _CODES & self.absences.keys()
        repeated = {code for code in found if self.absences[code] > 1}
        # A negative neighbour needs no nines beside it, as it could hardly be an amount.
        repeated = {code for code in repeated if code in _NINES or code < 0}
        repeated |= {code for code in found if _NEIGHBOURS.get(code) in repeated}
        rest = {self.low, self.high, *found} - {inf, -inf}
        while rest and (ends := {min(rest), max(rest)} & repeated):
            rest -= ends
        if len(rest) < 2:
            return ()
        low, high = min(rest), max(rest)
        reach = max(high - low, abs(low), abs(high))

        def is_far(code: float) -> bool:
            return max(code - high, low - code) > reach or code < 0 <= low

        def is_tested(code: float) -> bool:
            return any(test(low) == test(high) != test(code) for test in tests)

        return tuple(sorted(code for code in repeated if is_far(code) and not is_tested(code)))


def learn_variable(
    name: str, plan: Plan, context: LearningContext, seeks: bool, fills: bool, spanned: bool
) -> Learner[tuple[Variable, NumberSummary]]:
    """Learn how to read one column of numbers or dates.

    Args:
        name: The column.
        plan: It gives the column's notation, and any codes that the user declared.
        context: It gives the sample, from which the median is taken.
        seeks: Whether to look for special codes.
        fills: Whether a median is needed to fill gaps. Only bins do without one.
        spanned: Whether the sample has the column's least and greatest values, and a gap if there
            are any. A column with neither gaps nor codes then needs no pass.
    """
    sample = context.sample
    column, notation = sample.rows.table.column(name), plan.notation(name)
    kind, special = column.kind(), plan.special.get(name, ())
    dates = column.days(None, notation.last_year)[1] if kind == "date" else None
    if notation.words:
        special = tuple(dict.fromkeys((*special, *notation.codes.values())))
    seeks = seeks and kind == "number"

    unfilled = Variable(name, None, True, dates, special, notation)
    summarise = partial(NumberSummary.of, unfilled, seeks)
    summary = summarise(sample) if spanned and not special else None
    if summary is None or summary.absences:
        summary = yield summarise
    if seeks and summary.absences:
        found = summary.special_codes(_tests_of(name, plan))
        special = special if name in plan.special else found + special
        passed_over = tuple(code for code in found if code not in special)
        summary = replace(summary.keeping(special), passed_over=passed_over)

    fill = None
    if fills:
        if summary.low > summary.high:
            raise OddsmithError(f"Column {quote(name)} has no values. Leave it out.")
        fill = _median_of(notation.values(column, dates), special, summary, sample)
    expected = None in summary.absences or (name in context.whole and context.whole[name].expected)
    return Variable(name, fill, expected, dates, special, notation), summary


def _median_of(
    values: Floats, special: tuple[float, ...], summary: NumberSummary, sample: Observations
) -> float:
    """The median of the sample's amounts or, if it has none, the middle of their range."""
    rows: Any
    if summary.absences:
        rows = ~np.isnan(values) & ~np.isin(values, special)
        weights = None if sample.weights is None else sample.weights[rows]
    else:  # With nothing to fill it is only a typical value, so fewer rows will do.
        rows, weights = sample.typical
    values = values[rows]
    return median(values, weights) if len(values) else summary.low / 2 + summary.high / 2


def _tests_of(name: str, plan: Plan) -> list[Callable[[float], Any]]:
    """The formula's comparisons of this column with a constant."""
    found: list[Callable[[float], Any]] = []

    def apply(operator: str, *operands: Any) -> Any:
        if operator == "negate" and isinstance(operands[0], float):
            return -operands[0]
        if operator in TESTS and name in operands and float in map(type, operands):

            def test(value: float) -> Any:
                return TESTS[operator](*(value if each == name else each for each in operands))

            found.append(test)
        return None

    for each in plan.factors:
        each.expression.fold(attrgetter("column"), apply)
    return found


def may_be_code(value: float) -> bool:
    return value in _CODES
