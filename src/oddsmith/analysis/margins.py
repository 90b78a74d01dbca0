"""Average marginal effects, as differences or as ratios of standardised risks."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from oddsmith.analysis.intervals import errors_of
from oddsmith.analysis.ordered import level_risks, with_cuts
from oddsmith.analysis.steps import Unstepped, unstepped
from oddsmith.design.arrays import Floats
from oddsmith.design.matrix import Design
from oddsmith.result.inference import wald_columns
from oddsmith.result.result import Result
from oddsmith.spec import Unseen, require_choice
from oddsmith.tables.columns import Column
from oddsmith.terms.inputs import Input, inputs_of
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.kinds.ranges import Ranges

Scale: TypeAlias = Literal["difference", "ratio"]


def marginal_effects(
    model: Result, data: Any, level: float, unseen: Unseen = "auto", scale: Scale = "difference"
) -> pd.DataFrame:
    require_choice("scale", scale, Scale)
    if scale == "ratio":
        model.require_classes()
    model.distribution.require_risks("marginal effects")
    table, weights = model.weighted_table(data)
    offset = model.roles.offset_column(table)
    names, effects, errors, risks = [], [], [], []
    # One reader serves every change, so that what stands in for other columns' gaps stays put.
    reader = model.reader(table, unseen)
    model.schema.design(reader)  # For its errors, as a changed column has gaps in place of codes.
    reader = replace(reader, missing="fill")
    parted = unstepped(model.schema, reader)

    def mean_at(column: Column, counted: Floats) -> tuple[Floats, Floats]:
        changed = replace(reader, table=parted.table.with_column(column))
        shares = counted * (1.0 if weights is None else weights)
        return _mean_prediction(model, parted.schema.design(changed), shares, offset)

    for each in inputs_of(parted.schema).values():
        if (found := _changes(each, parted, scale == "ratio")) is None:
            continue
        base, changes, step, counted = found
        below = mean_at(base, counted)
        for name, column in changes:
            above = mean_at(column, counted)
            effect, gradient = ((a - b) / step for a, b in zip(above, below, strict=True))
            if scale == "ratio":
                effect = np.log(above[0] / below[0])
                gradient = above[1] / above[0][:, None] - below[1] / below[0][:, None]
            names.append(name)
            effects.append(effect)
            errors.append(errors_of(model, gradient))
            risks.append((below[0], above[0]))
    columns = wald_columns(model, np.ravel(effects, "F"), np.ravel(errors, "F"), level, odds=False)
    if scale == "ratio":
        columns |= {name: np.exp(columns[name]) for name in ("estimate", "lower", "upper")}
        before, after = (np.ravel([pair[side] for pair in risks], "F") for side in (0, 1))
        columns["std_error"] = columns["std_error"] * columns["estimate"]
        columns |= {"reference_risk": before, "risk": after, "difference": after - before}
    index = pd.Index(names, name="name")
    if (judged := model.outcome.judged).distribution.by_class:
        index = pd.MultiIndex.from_product([list(judged.classes), names], names=["class", "name"])
    return pd.DataFrame(columns, index)


def _changes(
    each: Input, parted: Unstepped, by_a_unit: bool
) -> tuple[Column, Iterable[tuple[str, Column]], float, Floats] | None:
    """The column before; each change by name, with the column after; their size; who counts."""
    table = parted.table
    everyone = np.ones(table.rows)
    if (bins := parted.bins.get(each.name)) or each.kind == "category":
        named = _value_in_each_bin(bins) if bins else zip(each.level_names, count())
        label = bins.label if bins else each.name
        columns = ((f"{label}[{name}]", each.column(np.full(table.rows, at))) for name, at in named)
        return next(columns)[1], columns, 1.0, everyone
    if each.kind != "number" or each.name in parted.hinges:
        return None
    values = each.values(table)
    present = ~np.isnan(values)
    if np.isin(values[present], (0, 1)).all():  # A flag has no slope, only a difference.
        low, step = 0 * values, 1.0
    elif by_a_unit:
        low, step = values, 1.0
    else:
        step = 1e-5 * float(np.std(values[present]) or 1.0)
        low = values - step / 2
    return each.column(low), [(each.name, each.column(low + step))], step, 1.0 * present


def _value_in_each_bin(bins: Bins | Ranges) -> list[tuple[str, float]]:
    """A number, or the position of a level, for each bin that had training rows."""
    if isinstance(bins, Ranges):
        return list(zip(bins.level_names, bins.insides, strict=True))
    inside: dict[int, float] = {}
    if bins.category is None:
        # A range holds its lower end, unless that is a special code.
        ends = [np.nextafter(cut, np.inf) for cut in bins.cuts]
        inside = dict(enumerate([bins.in_first, *ends, *bins.asked.special, np.nan]))
    for level, group in enumerate(bins.groups):
        inside.setdefault(group, level)
    return [(bins.bin_names[place], value) for place, value in inside.items() if bins.sizes[place]]


def _mean_prediction(
    model: Result, design: Design, weights: Floats, offset: Any
) -> tuple[Floats, Floats]:
    """For each class, and its gradient in the coefficients."""
    predictor = design.predict(design.working(model.estimates))
    predictor = predictor if offset is None else predictor + offset.numbers()
    shares, width = weights / weights.sum(), len(model.names)
    if model.outcome.is_ordered:
        risks, slopes = level_risks(model, predictor)
        gradient = design.placed(design.totals(-slopes.sum(axis=1) * shares), width)
        for at, own in enumerate(slopes @ shares):
            with_cuts(model, at, own, gradient[at])
        return risks @ shares, gradient
    means = np.atleast_2d(model.distribution.mean(predictor))
    slopes = model.distribution.mean_slopes(predictor)
    gradient = design.totals(slopes.reshape(-1, design.rows) * shares)
    return means @ shares, design.placed(gradient, width).reshape(len(means), -1)
