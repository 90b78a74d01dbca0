"""A model's arithmetic and its intervals as a list of steps, which `program.js` runs.

The list is data, never code.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import stdtrit

from oddsmith.export.walk import through_link
from oddsmith.fitting.curvature import root_of
from oddsmith.result.result import Result
from oddsmith.terms.algebra import ExportedColumn, Walk

# Past this many coefficients the page would be megabytes of covariance.
_MOST_FOR_INTERVALS = 300


class Program:
    """The calculator's `Algebra`. A value is the position of a step, as text.

    Each step uses only those before it.
    """

    name = "a calculator"

    def __init__(self) -> None:
        self.steps: list[list[Any]] = []
        self.numbers: dict[str, ExportedColumn] = {}
        self.levels: dict[str, dict[str, None]] = {}
        self.open: dict[str, bool] = {}
        """By column of labels, whether one that is not listed can be scored."""
        self._places: dict[str, int] = {}

    def place(self, value: Any) -> int:
        return int(value if isinstance(value, str) else self._step("constant", _finite(value)))

    def number(
        self, source: ExportedColumn, missing: Any, usual: Any, codes: Mapping[float, Any]
    ) -> str:
        self.numbers[source.column] = source
        special = {**codes, **dict.fromkeys(source.absent_numbers, missing)}
        pairs = [[code, self.place(each)] for code, each in special.items()]
        return self._step(
            "number",
            source.column,
            self.place(missing),
            None if usual is None else self.place(usual),
            pairs,
        )

    def named(self, values: Sequence[Any], name: str = "") -> Sequence[Any]:
        return values

    def apply(self, operator: str, *operands: Any) -> str:
        return self._step("apply", operator, list(map(self.place, operands)))

    def total(self, parts: Sequence[Any]) -> str:
        return self.weighted([1.0] * len(parts), parts)

    def weighted(self, weights: Any, parts: Sequence[Any]) -> str:
        return self._step("sum", list(map(float, weights)), list(map(self.place, parts)))

    def by_level(
        self, source: ExportedColumn, values: dict[str, Any], missing: Any, other: Any
    ) -> str:
        self.levels.setdefault(source.column, {}).update(dict.fromkeys(values))
        scores = isinstance(other, str) or not math.isnan(other)
        self.open[source.column] = self.open.get(source.column, True) and scores
        pairs = [[label, self.place(each)] for label, each in values.items()]
        return self._step("level", source.column, self.place(missing), self.place(other), pairs)

    def by_range(
        self, value: Any, cuts: Sequence[float], values: Sequence[float], codes: dict[float, float]
    ) -> str:
        pairs = [[code, _finite(each)] for code, each in codes.items()]
        return self._step("range", self.place(value), list(cuts), list(map(_finite, values)), pairs)

    def _step(self, *step: Any) -> str:
        if (key := repr(step)) not in self._places:
            self._places[key] = len(self.steps)
            self.steps.append(list(step))
        return str(self._places[key])


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def interval_ends(
    model: Result, walk: Walk, program: Program, scores: list[Any], shown: list[Any]
) -> list[tuple[Any, ...]]:
    """The ends of each result's interval, by the delta method, as `predict_interval` gives them."""
    known, apply = model.uncertainty, program.apply
    if known is None or model.estimates.size > _MOST_FOR_INTERVALS:
        return [()] * len(shown)
    columns: list[Any] = [1.0] * model.schema.intercept + [0.0] * len(model.schema.cuts or ())
    columns += [term.export(walk, own) for term in model.schema.terms for own in np.eye(term.width)]
    # With nearly collinear columns, even the smallest direction may move a score much.
    root = root_of(known.matrix, least=0.0).reshape(-1, len(scores), len(columns))
    # How far each of the covariance's independent directions moves each score.
    moves = [[program.weighted(own, columns) for own in direction] for direction in root]
    reach = -float(stdtrit(model.test_df, 0.025))

    def around(middle: Any, slopes: list[Any], extra: Any = 0.0) -> list[Any]:
        error = apply("sqrt", program.total([extra, *(apply("*", each, each) for each in slopes)]))
        return [program.weighted([1, side * reach], [middle, error]) for side in (-1, 1)]

    def risk(log_odds: Any) -> Any:
        return apply("expit", log_odds)

    if groups := model.random_intercept:
        ends = around(scores[0], [each for (each,) in moves], groups.exported_variance(walk))
        return [tuple(risk(groups.export(walk, end)) for end in ends)]
    if len(shown) == 1:
        ends = around(scores[0], [each for (each,) in moves])
        ends = [through_link(model, program, end) for end in ends]
        return [tuple(map(risk, ends) if model.distribution.has_classes else ends)]
    if model.outcome.is_ordered:
        places, changes = model.outcome.band_cuts, []
        below = [risk(apply("-", float(cut), scores[0])) for cut in model.estimates[places]]
        densities = [apply("*", each, apply("-", 1.0, each)) for each in below]
        for direction, (move,) in zip(root, moves, strict=True):
            shifts = (apply("-", float(each), move) for each in direction[0, places])
            rises = [0.0, *(apply("*", *pair) for pair in zip(densities, shifts, strict=True)), 0.0]
            changes.append([apply("-", upper, lower) for lower, upper in pairwise(rises)])
    else:
        means = (
            program.total([apply("*", *pair) for pair in zip(shown, own, strict=True)])
            for own in moves
        )
        changes = [
            [
                apply("*", share, apply("-", move, mean))
                for share, move in zip(shown, own, strict=True)
            ]
            for own, mean in zip(moves, means, strict=True)
        ]
    found = []
    for at, share in enumerate(shown):
        rest = apply("-", 1.0, share)
        slopes = [apply("/", own[at], apply("*", share, rest)) for own in changes]
        found.append(tuple(map(risk, around(apply("log", apply("/", share, rest)), slopes))))
    return found
