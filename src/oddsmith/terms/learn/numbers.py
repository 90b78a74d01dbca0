"""Learning a column of numbers: its fill, its gaps, and codes such as -999 for "not known"."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from math import copysign, inf
from operator import attrgetter
from typing import Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.terms.columns.markers import FEWEST_GAPS
from oddsmith.terms.formula.expression import TESTS, Variable
from oddsmith.terms.formula.plan import Plan
from oddsmith.terms.learners import Learner, LearningContext, Observations
from oddsmith.terms.quantiles import median
from oddsmith.util.wording import quote

# A 9 is too often an amount.
_NINES = frozenset(sign * (10.0**digits - 1) for digits in range(1, 16) for sign in (-1, 1)) - {9}
# Other kinds of "not known" count down from such a code, as in -9, -8, -7 and 999, 998.
_NEIGHBOURS = {code - copysign(step, code): code for code in _NINES for step in (1, 2, 3)}
_CODES = _NINES | _NEIGHBOURS.keys()


@dataclass(frozen=True)
class NumberSummary:
    absences: dict[float | None, int]
    """The rows of each code, and under `None` those with a gap."""
    gap_weight: float
    low: float
    high: float
    """Of the other values."""
    has_inner: bool
    """Whether any lies between those two."""

    @classmethod
    def of(cls, written: Variable, seeks: bool, part: Observations) -> "NumberSummary":
        """If it `seeks` codes, values at either end that may be codes are counted apart too."""
        values, gaps = part.reader.numbers(written, None, True)
        absences: dict[float | None, int] = {}
        rest, gap_weight, codes = values, 0.0, set(written.special)
        if gaps is not None:
            absences[None] = part.count(gaps)
            gap_weight = float(gaps.sum() if part.weights is None else part.weights[gaps].sum())
        while True:
            if codes:
                absences |= {code: rows for code in codes if (rows := part.count(values == code))}
                rest = rest[~np.isin(rest, list(codes))]
            low, high = np.fmin.reduce(rest, initial=inf), np.fmax.reduce(rest, initial=-inf)
            if not (seeks and (codes := {float(low), float(high)} & _CODES)):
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
        """Repeated all-nines values that lie far outside the others, with their neighbours.

        That is further from them than they are wide, and than they are from zero, as a year 99 is
        not; or below zero where none of them is. A formula has itself dealt with a code that one
        of its `tests` parts from all the others, as I(days == 999) does.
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
        far = (code for code in repeated if max(code - high, low - code) > reach or code < 0 <= low)
        left = (c for c in far if not any(test(low) == test(high) != test(c) for test in tests))
        return tuple(sorted(left))


def learn_variable(
    name: str, plan: Plan, context: LearningContext, seeks: bool, fills: bool, spanned: bool
) -> Learner[tuple[Variable, NumberSummary]]:
    """Only bins do without `fills`. If it `seeks` codes, the plan names none.

    If the column is `spanned`, the sample has its least and greatest values, and a gap if any.
    """
    sample = context.sample
    column, notation = sample.rows.table.column(name), plan.notation(name)
    kind, special = column.kind(), plan.special.get(name, ())
    dates = column.days(None, notation.last_year)[1] if kind == "date" else None
    if notation.words:
        special = tuple(dict.fromkeys((*special, *notation.codes.values())))
    written, seeks = (
        Variable(name, None, True, dates, special, notation),
        seeks and kind == "number",
    )
    counted = partial(NumberSummary.of, written, seeks)
    if not spanned or special or (amounts := counted(sample)).absences:
        amounts = yield counted
    if seeks and amounts.absences:
        special = amounts.special_codes(_tests_of(name, plan)) + special
        amounts = amounts.keeping(special)
    fill = None
    if fills:
        if amounts.low > amounts.high:
            raise OddsmithError(f"Column {quote(name)} has no values. Leave it out.")
        values = notation.values(column, dates)
        rows: Any
        if amounts.absences:
            rows = ~np.isnan(values) & ~np.isin(values, special)
            weights = None if sample.weights is None else sample.weights[rows]
        else:  # The median then takes no part in the fit, and is only a typical value.
            rows, weights = sample.typical
        values = values[rows]
        fill = median(values, weights) if len(values) else amounts.low / 2 + amounts.high / 2
    expected = None in amounts.absences or (name in context.whole and context.whole[name].expected)
    return Variable(name, fill, expected, dates, special, notation), amounts


def _tests_of(name: str, plan: Plan) -> list[Callable[[float], Any]]:
    """The formula's comparisons of this column with a constant."""
    found: list[Callable[[float], Any]] = []

    def apply(operator: str, *operands: Any) -> Any:
        if operator == "negate" and isinstance(operands[0], float):
            return -operands[0]
        if operator in TESTS and name in operands and float in map(type, operands):
            found.append(lambda at: TESTS[operator](*(at if e == name else e for e in operands)))
        return None

    for each in plan.factors:
        each.expression.fold(attrgetter("column"), apply)
    return found


def may_be_code(value: float) -> bool:
    return value in _CODES
