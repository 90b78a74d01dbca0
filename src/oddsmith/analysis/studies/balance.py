"""How alike the arms are, before and after weighting, and whether they overlap."""

from collections.abc import Iterator, Sequence
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.analysis.studies.arms import Cases, Comparison
from oddsmith.data import Data, added
from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.rows import Rows

# A row that has under this share of the usual chance of some arm has few like it there.
RARE_CHANCE = 0.1


def balance(plan: Comparison, frame: ModelFrame, parts: Data[tuple[Rows, Cases]]) -> pd.DataFrame:
    """Standardised differences from the reference arm, as in cobalt. Of several, the largest.

    Both are over the spread before weighting: that of the treated for "att", or else the pooled.
    """
    inputs = list(frame.inputs.values())

    def sums(pair: tuple[Rows, Cases]) -> list[Any]:
        table, part = pair[0].one_outcome_each().table, pair[1]
        weights = part.weights, part.weights * part.weighting.balancing
        return [
            part.own @ part.units.copies,
            *(_sums(each, table, part, weights) for each in inputs),
        ]

    cases, *totals = parts.reduce(sums, added)
    rows: dict[str, Floats] = {}
    for each, (weights, firsts, squares) in zip(inputs, totals, strict=True):
        with np.errstate(all="ignore"):
            means = firsts / weights
            variances = squares[0] / weights[0] - means[0] ** 2
            if each.kind == "number" and not frame.two_values(each.name):
                variances *= (cases / (cases - 1))[:, None]
            pooled = variances.mean(axis=0)
            variance = (
                np.where(variances[1] > 0, variances[1], pooled)
                if plan.estimand == "att"
                else pooled
            )
            differences = (means[:, 1:] - means[:, :1]) / np.sqrt(variance)
        largest = np.take_along_axis(differences, np.abs(differences).argmax(axis=1)[:, None], 1)[
            :, 0
        ]
        rows |= {name: largest[:, at] for at, name in _names(each)}
    table = pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="name"), ["before", "after"], float
    )
    return table.assign(after=np.nan) if plan.method == "standardize" else table


def _names(each: Input) -> Iterator[tuple[int, str]]:
    """Of two levels the second says it all."""
    if each.kind == "number":
        yield 0, each.name
        return
    levels = [f"{each.name}[{level}]" for level in each.level_names]
    yield from list(enumerate(levels))[len(levels) <= 2 :]


def _sums(each: Input, table: Table, part: Cases, weights: Sequence[Floats]) -> Floats:
    """The powers 0, 1 and 2 of a number or of each level's flag, by weighting and then by arm."""
    if each.kind == "number":
        values = each.values(table) - each.typical
        known = ~np.isnan(values)
        powers = [known, values := np.where(known, values, 0.0), values**2]
        return np.array([[part.own @ (own * power) for own in weights] for power in powers])[
            ..., None
        ]
    shape = len(part.own), len(each.levels)
    cells = part.arms * shape[1] + each.labels(table).codes
    sizes = np.array([np.bincount(cells, own, np.prod(shape)).reshape(shape) for own in weights])
    return np.array([0 * sizes + sizes.sum(axis=2, keepdims=True), sizes, sizes])


def effective_rows(parts: Data[Cases]) -> Floats:
    """Kish's effective sample size of each arm."""

    def sums(part: Cases) -> Floats:
        weights = part.weights * part.weighting.balancing
        return np.array([part.own @ weights, part.own @ (weights**2 / part.units.copies)])

    total, squares = parts.reduce(sums, add)
    return np.asarray(total**2 / squares)


def share_without_overlap(parts: Data[Cases]) -> float:
    """The share of the target population that some arm hardly has."""
    sizes = parts.reduce(lambda part: part.own @ part.weights, add)
    least = RARE_CHANCE * sizes[:, None] / sizes.sum()

    def sums(part: Cases) -> Floats:
        target = part.weights * part.weighting.target
        return np.array([target @ (part.chances < least).any(axis=0), target.sum()])

    return float(np.divide(*parts.reduce(sums, add)))
