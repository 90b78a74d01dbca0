"""What one pass shows of the rows that are used: exact counts, their outcomes and a sample."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any

import numpy as np

from oddsmith.data import Data, InMemory
from oddsmith.fitting.samples import Draw, joined
from oddsmith.io.columns import NumberColumn
from oddsmith.io.table import table_of_columns
from oddsmith.options import Spec
from oddsmith.terms.outcome import MOST_CLASSES, Outcome
from oddsmith.terms.rows import Rows

# Two rows each of more values than there can be classes.
_ENOUGH_OUTCOMES = 2 * MOST_CLASSES + 2
_HEAVY, _FEW_CASES, _SOME = 100, 5, 0.05


@dataclass(frozen=True)
class Census:
    rows: int
    weight: float
    """The sum of the weights as they were given, before any trials are counted."""
    weighted: bool
    fractional: bool
    light: int
    """The rows whose weight is small enough to be a count of a few cases."""
    log_orderings: float
    cases: int
    """The rows, once each has one outcome."""
    outcomes: Rows
    """With one outcome each. Of many parts, a few rows with the same classes and totals."""
    lightest: float = 1.0
    """The least weight of any outcome, if there are many parts."""
    parts: int = 1

    @classmethod
    def of(cls, rows: Rows) -> "Census":
        count, weights = rows.table.rows, rows.weight_values()
        weighted = weights is not None
        weight = count if weights is None else float(weights.sum())
        fractional = weights is not None and bool((weights != np.rint(weights)).any())
        orderings, cases = rows.log_orderings(), rows.one_outcome_each()
        light = count if weights is None else int(np.count_nonzero(weights <= _FEW_CASES))
        return cls(count, weight, weighted, fractional, light, orderings, cases.table.rows, cases)

    def __add__(self, other: "Census") -> "Census":
        return Census(
            self.rows + other.rows,
            self.weight + other.weight,
            self.weighted,
            self.fractional or other.fractional,
            self.light + other.light,
            self.log_orderings + other.log_orderings,
            self.cases + other.cases,
            _condensed(joined([self.outcomes, other.outcomes])),
            min(self.lightest, other.lightest),
            self.parts + other.parts,
        )

    @property
    def total_weight(self) -> float:
        """With each trial counted."""
        weights = self.outcomes.weight_values()
        return self.cases if weights is None else float(weights.sum())

    def mean_response(self, outcome: Outcome) -> Any:
        """The event rate, the mean of a measurement, or the share of each of several classes."""
        response = outcome.response(self.outcomes.target)
        return np.average(response, axis=-1, weights=self.outcomes.weight_values()).tolist()

    def is_sampled(self, spec: Spec) -> bool:
        """Whether a weight marks one row that stands for many, rather than counting rows."""
        if spec.weighting == "auto":
            return self.fractional
        return self.weighted and spec.weighting == "sampling"

    @property
    def may_be_rounded(self) -> bool:
        """Whether whole weights may be a survey's. Among large counts, some are usually small."""
        is_heavy = self.weight > _HEAVY * self.rows and self.light < _SOME * self.rows
        return is_heavy and not self.fractional


def surveyed(parts: Data[Rows], notes: list[Any]) -> tuple[Census, Rows]:
    """With a sample that has one outcome each. In memory, that is all the rows."""
    if isinstance(parts, InMemory):
        census = Census.of(parts.part)
        return census, census.outcomes
    return _finished(parts, parts.reduce(_survey, _merged), notes)


def surveyed_if(
    holds: Callable[[Rows], bool], parts: Data[Rows], notes: list[Any]
) -> tuple[Census, Rows] | None:
    """The same, unless the same pass finds a part of which something is not true."""
    found = parts.reduce(lambda rows: holds(rows) and _survey(rows), _merged)
    return _finished(parts, found, notes) if found else None


def _survey(rows: Rows) -> Any:
    census = Census.of(rows)
    weights = census.outcomes.weight_values()
    lightest = 1.0 if weights is None else float(weights.min(initial=np.inf, where=weights > 0))
    return replace(census, outcomes=_condensed(census.outcomes), lightest=lightest), Draw.of(rows)


def _merged(one: Any, other: Any) -> Any:
    return one and other and tuple(map(add, one, other))


def _finished(parts: Data[Rows], found: Any, notes: list[Any]) -> tuple[Census, Rows]:
    census, draw = found
    if draw.share < draw.needed:  # Many rows were left out, or the parts are far from alike.
        draw = parts.reduce(partial(Draw.of, share=draw.needed), add)
    return census, draw.sample(notes)


def every_outcome(parts: Data[Rows]) -> Rows:
    """A census's `outcomes`, with all the values of a target that it took for a measurement."""

    def of(rows: Rows) -> Rows:
        return _condensed(rows.one_outcome_each(), whole=True)

    return parts.reduce(of, lambda one, other: of(joined([one, other])))


def _condensed(rows: Rows, whole: bool = False) -> Rows:
    """Two rows of each class, which share its weight. Of a measurement, some and then the mean."""
    target, weights, last = rows.target, rows.weight_values(), _ENOUGH_OUTCOMES
    is_long = not whole and target.kind() == "number" and rows.table.rows > last
    if is_long and len(np.unique(target.numbers()[:last])) > MOST_CLASSES:
        values = target.numbers()
        weights = np.ones(len(values)) if weights is None else weights
        mean = np.average(values[last:], weights=weights[last:])
        target = NumberColumn(target.name, None, np.append(values[:last], mean))
        weights = np.append(weights[:last], weights[last:].sum())
    else:
        labels = target.labels()
        order = np.argsort(labels.codes, kind="stable")
        codes = labels.codes[order]
        chosen = order[np.concatenate([[True, True], codes[2:] != codes[:-2]])[: len(codes)]]
        target, codes = target.take(chosen), labels.codes[chosen]
        weights = labels.counts(weights)[codes] / np.bincount(codes)[codes]
    return Rows(table_of_columns([], len(weights)), target, NumberColumn("weights", None, weights))
