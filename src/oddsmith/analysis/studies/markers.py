"""A diagnostic test's results as scores that rise with the risk, and the cut-off among them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np

from oddsmith.analysis.studies.frames import levels_of
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.columns import Label, match_labels
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats
from oddsmith.metrics.auc import Ranking
from oddsmith.metrics.scored import Scored
from oddsmith.options.entry import is_number
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.event import choose_event
from oddsmith.terms.target import is_ordered
from oddsmith.util.wording import listing, quote

Direction: TypeAlias = Literal["auto", "higher", "lower"]
_BELOW = re.compile(r"[<≤]|under|below|less")
_NUMBER = re.compile(r"-?(?:\d[\d.,]*|[.,]\d+)")


@dataclass(frozen=True)
class Marker:
    column: Input
    labels: Sequence[Label] = ()
    """Of a test with two results or with ordered grades. Each is scored by its position."""
    sign: float = 1.0
    """It is -1 if lower results point to the event."""
    threshold: float = np.nan
    """The least score that is positive."""
    is_chosen: bool = False
    """Whether the threshold comes from these rows."""

    @classmethod
    def of(cls, frame: ModelFrame, name: str) -> Self:
        column = frame.inputs.get(name)
        if column is None or column.kind == "text" or column.dates:
            raise OddsmithError(f"The test {quote(name)} must hold numbers, grades or two results.")
        if column.kind == "number":
            pair = None if column.special else frame.two_values(name)
            return cls(column, pair or ())
        cells, known = frame.sample.table.column(name), len(column.levels) - (None in column.levels)
        labels = levels_of(frame, column)[:known]
        if len(labels) != 2 and not (cells.coded or is_ordered(cells)):
            limits = [_limit(str(label), ".") for label in labels]
            if None not in limits:  # A short scale, such as <2, 2, 3 and 4+.
                return cls(column, sorted(labels, key=lambda e: _limit(str(e), ".") or (0.0, 0)))
            raise OddsmithError(
                f"The test {quote(name)} has the results {listing(labels)}. It needs two, or "
                "numbers, or an ordered categorical. To leave out results that tell nothing, name "
                "them in missing_values=."
            )
        return cls(column, labels)

    @property
    def is_yes_or_no(self) -> bool:
        return len(self.labels) == 2

    def scores(self, table: Table) -> Floats:
        """With NaN for a gap. A result such as `<5` ranks just beyond its limit."""
        if self.column.kind == "category":
            places = match_labels(self.column.level_names, self.labels)
            return self.sign * np.array([*places, None], float)[self.column.labels(table).codes]
        values = self.column.values(table)
        if self.labels:
            return self.sign * np.where(np.isnan(values), np.nan, values == self.labels[1])
        marks = self.column.codes(table)
        for code, (limit, side) in self._limits().items():
            values = np.where(marks[code], limit + side * 1e-9 * (abs(limit) or 1.0), values)
        return self.sign * values

    def _limits(self) -> dict[float, tuple[float, int]]:
        """By code: the limit of detection that it names, and the side on which the result lies."""
        notation = self.column.notation
        codes = set(self.column.special) - set(notation.unknowns(self.column.special))
        limits = {code: _limit(notation.spelt(code), notation.decimal) for code in codes}
        return {code: limit for code, limit in limits.items() if limit}

    def settled(self, rows: Scored, cutoff: Label | None, direction: Direction) -> Self:
        """With its direction and threshold, from what was given or else from the `rows`."""
        if not np.ptp(rows.predictor):
            raise OddsmithError(f"The test {quote(self.column.name)} has only one result here.")
        if self.is_yes_or_no:
            positive = self._positive(cutoff, direction)
            return replace(self, sign=2.0 * positive - 1, threshold=1.0 * positive)
        ranking = Ranking.of(rows)
        sign = (
            1.0 if direction == "higher" or (direction == "auto" and ranking.auc >= 0.5) else -1.0
        )
        if cutoff is not None:
            return replace(self, sign=sign, threshold=sign * self._score_of(cutoff))
        if sign < 0:
            ranking = Ranking(-ranking.scores[::-1], ranking.events[::-1], ranking.others[::-1])
        return replace(self, sign=sign, threshold=youden_threshold(ranking), is_chosen=True)

    def _positive(self, cutoff: Label | None, direction: Direction) -> int:
        """The place of the positive result. The outcomes never decide, or no test could fail."""
        if self.column.kind == "number":
            if cutoff is not None and match_labels([cutoff], self.labels) != [None]:
                return int(self._score_of(cutoff))
            return int(direction != "lower")
        if cutoff is not None:
            return int(self._score_of(cutoff))
        place, reason, _ = choose_event(self.labels, [0.5, 0.5], False)
        if reason == "sorted":
            raise OddsmithError(
                f"Which of {listing(self.labels)} is a positive {quote(self.column.name)}? Give "
                "it as the cutoff."
            )
        return place

    def _score_of(self, cutoff: Label) -> float:
        name = quote(self.column.name)
        if self.labels:
            (place,) = match_labels([cutoff], self.labels)
            if place is None:
                raise OddsmithError(
                    f"{name} has no result {quote(cutoff)}. Choose from {listing(self.labels)}."
                )
            return place
        if not is_number(cutoff, -np.inf):
            raise OddsmithError(f"The cutoff of {name} must be a number, not {quote(cutoff)}.")
        for limit, side in self._limits().values():
            if side * (float(cutoff) - limit) > 0:
                raise OddsmithError(
                    f"Some results of {name} are known only to lie beyond {limit:g}, so they may "
                    f"be on either side of {cutoff}. Use a cutoff within the measured range."
                )
        return float(cutoff)

    def in_own_units(self, threshold: float) -> Label:
        """A threshold as a result of the test."""
        if self.labels:
            return self.labels[int(self.sign * np.ceil(threshold))]
        return float(f"{self.sign * threshold:.12g}")


def _limit(result: str, decimal: str | None) -> tuple[float, int] | None:
    """The number in a result, and whether the result lies below it (-1), at it or above it."""
    if len(numbers := _NUMBER.findall(result)) != 1:
        return None
    text = numbers[0].replace("." if decimal == "," else ",", "").replace(",", ".")
    if text.count(".") > 1:
        return None
    return float(text), -1 if _BELOW.match(result) else int(numbers[0] != result)


def youden_threshold(ranking: Ranking) -> float:
    """The one with the most sensitivity plus specificity, midway between two scores as in pROC."""
    if len(ranking.scores) < 2:
        return float(ranking.scores[0])
    best = np.round(ranking.sensitivity - ranking.false_positive_rate, 12)[:-1].argmax()
    return float(ranking.scores[best : best + 2].mean())
