"""What some rows are made of, in one pass: their outcomes, and each column's values and gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.streams.sums import added
from oddsmith.linalg.arrays import Floats
from oddsmith.terms.inputs import Input
from oddsmith.terms.rows import Rows

_QUARTILES = [0.5, 0.25, 0.75]


@dataclass(frozen=True)
class Makeup:
    """Tallies of some rows. Each has the cases and then their weight, which differ in a survey."""

    rows: int
    total: Floats
    outcomes: Floats
    """The tally of the events, or of each class. A measurement has none."""
    levels: dict[str, Floats]
    """By column: the tally of each of its `level_names`, and last that of any other value."""
    gaps: dict[str, Floats]
    """By column: the tally of its gaps and of each special code, before any row is left out."""
    offered: Floats
    """The tally of the rows that those are out of."""
    quartiles: dict[str, Floats]
    """By number, and for a measured outcome by the target: the median and the two quartiles."""
    in_known_groups: int
    """The rows whose group has a random intercept of its own."""


def level_names(each: Input) -> list[str]:
    return [*(level for level in each.levels if level is not None), *each.averaged]


def makeup_of(frame: ModelFrame, inputs: Sequence[Input]) -> Makeup:
    model = frame.model
    numbers = [each for each in inputs if each.kind == "number"]
    pairs = {each.name: pair for each in numbers if (pair := frame.two_values(each.name))}
    levelled = [each for each in inputs if each.kind == "category" or each.name in pairs]

    def weighed(used: Rows) -> tuple[Rows, Floats]:
        rows = used.one_outcome_each()
        weights = rows.weight_values()
        weights = np.ones(rows.table.rows) if weights is None else weights
        return rows, np.array([used.sampled_cases() if frame.is_sampled else weights, weights])

    def of_levels(each: Input, rows: Rows, sizes: Floats) -> Floats:
        if pair := pairs.get(each.name):
            values, size = each.values(rows.table), 2
            codes = np.select(
                [np.isnan(values), values == pair[0], values == pair[1]], [-1, 0, 1], 2
            )
        else:
            size = len(level_names(each))
            codes = np.minimum(each.labels(rows.table).codes, size)
        return np.array([np.bincount(codes + 1, own, size + 2)[1:] for own in sizes])

    def of_values(used: Rows) -> list[Any]:
        rows, sizes = weighed(used)
        response = np.atleast_2d(model.outcome.judged_response(rows.target))
        known, own = 0, model.random_intercept
        if own:
            known = int((own.places(used.sets, used.table.rows) < len(own.levels)).sum())
        levels = (of_levels(each, rows, sizes) for each in levelled)
        return [used.table.rows, known, sizes.sum(axis=1), sizes @ response.T, *levels]

    def of_gaps(used: Rows) -> list[Any]:
        rows, sizes = weighed(used)
        marks = (
            [each.gaps(rows.table), *(each.codes(rows.table).values() if each.special else ())]
            for each in inputs
        )
        return [sizes.sum(axis=1), *(sizes @ np.transpose(own) for own in marks)]

    rows, known, total, outcomes, *levels = frame.parts.reduce(of_values, added)
    offered, *gaps = frame.offered.reduce(of_gaps, added)
    measured = {each.name: frame.amounts(each.name) for each in numbers if each.name not in pairs}
    if not (model.outcome.classes or model.outcome.counted):
        measured[model.target] = model.outcome.response(frame.sample.rows.target)
        outcomes = outcomes[:, :0]
    return Makeup(
        int(rows),
        total,
        outcomes,
        {each.name: own for each, own in zip(levelled, levels, strict=True)},
        {each.name: own for each, own in zip(inputs, gaps, strict=True)},
        offered,
        {name: frame.quantiles(values, _QUARTILES) for name, values in measured.items()},
        int(known),
    )
