"""A nomogram: each column's effect as a scale of points, and their total as a prediction."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, pairwise, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import logit

from oddsmith.analysis.effects import design_rows
from oddsmith.analysis.overview import quantiles_of, spelt
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.table import table_of_columns
from oddsmith.linalg.arrays import Floats
from oddsmith.report.drawing import GUIDE, INK
from oddsmith.report.numbers import shortened
from oddsmith.report.summary import risk_title
from oddsmith.result.result import Result
from oddsmith.terms.inputs import Input, inputs_of
from oddsmith.util.wording import listing, printable

_MOST_LINES, _MOST_LEVELS, _GRID = 40, 24, 400
# So many times, any step of over this share of a scale gets marks of its own.
_FINER, _WIDE = 3, 0.2
_RISKS = np.array([0.001, 0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99])


@dataclass(frozen=True)
class Scales:
    lines: list[tuple[str, Floats, list[tuple[float, str]]]]
    """Each one's title, the effects at its two ends, and those of its marks with their names."""
    least: float
    """The predictor of a row that has no points."""
    unit: float
    """What one point adds to it."""
    most: float
    """The points that a row can have."""


def scales_of(frame: ModelFrame) -> Scales:
    """Columns that share a term are read together, as their effects do not add up."""
    model, inputs = frame.model, frame.inputs
    model.distribution.require_risks("nomogram")
    if model.distribution.by_class or model.schema.has_text or model.roles.offset or not inputs:
        raise OddsmithError(
            "A nomogram needs one equation with some terms, and no free text or offset."
        )
    sets = [{name} for name in inputs]
    for term in model.schema.terms:
        joined = [each for each in sets if not each.isdisjoint(term.columns)]
        sets = (
            [
                set().union(*joined) if each is joined[0] else each
                for each in sets
                if each not in joined[1:]
            ]
            if joined
            else sets
        )
    typical = float(_predictors(model, {})[0])
    lines, least, spans = [], typical, list[float]()
    for names in sets:
        own = list(_lines(frame, [each for name, each in inputs.items() if name in names]))
        low, high = (
            pick(np.concatenate([ends for _, ends, _ in own])) for pick in (np.min, np.max)
        )
        lines += [
            (title, ends - low, [(at - low, name) for at, name in marks])
            for title, ends, marks in own
        ]
        least, spans = least + low - typical, [*spans, high - low]
    if len(lines) > _MOST_LINES or not max(spans):
        raise OddsmithError(
            f"A nomogram has 1 to {_MOST_LINES} scales that give points. Use the calculator."
        )
    return Scales(lines, least, max(spans) / 100, 100 * sum(spans) / max(spans))


def _predictors(model: Result, values: dict[str, Any]) -> Floats:
    rows = max(map(np.size, values.values()), default=1)
    columns = [
        each.column(np.broadcast_to(values[name], rows).astype(float))
        if name in values
        else each.typical_column(rows)
        for name, each in inputs_of(model.schema).items()
    ]
    return design_rows(model, table_of_columns(columns, rows)) @ model.estimates


def _lines(frame: ModelFrame, inputs: list[Input]) -> Iterator[Any]:
    model, choices = frame.model, {each.name: _choices(frame, each) for each in inputs}
    measured = [each for each in inputs if choices[each.name] is None]
    if measured[1:]:
        raise OddsmithError(
            f"A nomogram cannot show how {listing(e.name for e in measured)} interact. Use the "
            "calculator."
        )
    along = measured[0] if measured else max(inputs, key=lambda each: len(choices[each.name] or ()))
    others = {name: own for name, own in choices.items() if own and name != along.name}
    for picked in product(*(own.items() for own in others.values())):
        held = {name: value for name, (_, value) in zip(others, picked, strict=True)}
        where = ", ".join(
            f"{model.label_of(name)}: {level}"
            for name, (level, _) in zip(others, picked, strict=True)
        )
        title = model.label_of(along.name) + f" ({where})" * bool(where)
        if levels := choices[along.name]:
            effects = _predictors(model, held | {along.name: list(levels.values())})
            yield (
                title,
                np.array([effects.min(), effects.max()]),
                list(zip(effects, levels, strict=True)),
            )
            continue
        # A skewed number earns most of its points in a small part of its range.
        spaced = quantiles_of(frame, along.name, np.linspace(0.01, 0.99, _GRID))
        grid = np.union1d(spaced, np.linspace(spaced[0], spaced[-1], _GRID))
        effects = _predictors(model, held | {along.name: grid})
        # A curve that turns back gets a scale for each stretch, or its marks would run into each
        # other.
        moving = np.flatnonzero(np.diff(effects))
        turns = moving[1:][np.diff(np.sign(np.diff(effects)[moving])) != 0]
        for start, end in pairwise([0, *turns, len(grid) - 1]):
            low, high = grid[start], grid[end]
            marks = _marks(grid[start : end + 1], effects[start : end + 1])
            names = [spelt(along, at if along.dates else float(f"{at:.3g}")) for at in (low, high)]
            found = _predictors(model, held | {along.name: marks}) if len(marks) else marks
            inner = zip(found, (spelt(along, at) for at in marks), strict=True)
            yield (
                title,
                effects[[start, end]],
                [*zip(effects[[start, end]], names, strict=True), *inner],
            )


def _marks(grid: Floats, effects: Floats) -> Floats:
    """Round values along a stretch: the evenly spaced, and finer ones where those lie far apart."""
    low, high, ranked = grid[0], grid[-1], np.abs(effects - effects[0])

    def between(low: float, high: float, most: int) -> list[float]:
        found = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
        return [
            float(f"{at:.12g}")
            for at in found
            if low + 1e-9 * (high - low) < at < high - 1e-9 * (high - low)
        ]

    marks = between(low, high, 10) if low < high else []
    for _ in range(_FINER):
        ends = [low, *sorted(marks), high]
        widths = np.diff(np.interp(ends, grid, ranked))
        wide = compress(pairwise(ends), widths > _WIDE * ranked[-1])
        marks += [at for pair in wide for at in between(*pair, 4)]
    return np.array(marks)


def _choices(frame: ModelFrame, each: Input) -> dict[str, float] | None:
    """By name, the values of a category or a flag."""
    if each.kind == "number":
        pair = frame.two_values(each.name)
        return {spelt(each, at): at for at in pair} if pair else None
    if len(each.levels) > _MOST_LEVELS:
        raise OddsmithError(
            f"A nomogram takes at most {_MOST_LEVELS} levels of a column. Use the calculator."
        )
    return {name: float(at) for at, name in enumerate(each.level_names)}


def draw_nomogram(model: Result, scales: Scales, ax: Axes) -> Axes:
    totals = [
        at for at in MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(0, scales.most) if at >= 0
    ]
    stretch = 100 / totals[-1]
    rows: list[Any] = [("Points", (0, 100), [(at, f"{at}") for at in range(0, 101, 10)], GUIDE)]
    rows += [
        (title, ends / scales.unit, [(at / scales.unit, name) for at, name in marks], INK)
        for title, ends, marks in scales.lines
    ]
    rows.append(("Total points", (0, 100), [(at * stretch, f"{at:g}") for at in totals], GUIDE))
    for title, predictors, names in _predictions(model, scales):
        places = (predictors - scales.least) / scales.unit
        marks = [
            (at * stretch, name)
            for at, name in zip(places, names, strict=True)
            if 0 <= at <= scales.most
        ]
        rows += [(title, (marks[0][0], marks[-1][0]), marks, "black")] if marks else []
    for at, (_, ends, marks, color) in enumerate(rows):
        ax.plot(ends, [at, at], color=color, linewidth=1.2)
        _mark(ax, at, marks, color)
    titles = [
        textwrap.fill(shortened(printable(row[0]), 60), 30, break_long_words=False) for row in rows
    ]
    ax.set_yticks(range(len(rows)), titles, parse_math=False)
    ax.set(xlim=(-5, 105), ylim=(len(rows) - 0.4, -0.6), xticks=[])
    ax.tick_params(axis="y", length=0)
    ax.spines[:].set_visible(False)
    return ax


def _predictions(model: Result, scales: Scales) -> Iterator[tuple[str, Floats, list[str]]]:
    """Each scale's title, and the predictor at each of its marks with their names."""
    ends, names = (
        (scales.least, scales.least + scales.unit * scales.most),
        [f"{100 * at:g}%" for at in _RISKS],
    )
    target = model.label_of(model.target)
    if model.outcome.is_ordered:
        for at in model.outcome.band_cuts:
            yield (
                f"Risk of {target} over {model.classes[at]}",
                logit(_RISKS) + model.estimates[at],
                names,
            )
    elif own := model.random_intercept:
        grid = np.linspace(*ends, _GRID)
        predictors = np.interp(logit(_RISKS), own.added(grid, None), grid, np.nan, np.nan)
        yield f"Risk of {target} in a new group", predictors, names
    elif model.distribution.has_event:
        yield risk_title(model, model.event), logit(_RISKS), names
    else:
        marks = np.asarray(MaxNLocator(10).tick_values(*ends))
        yield f"Predicted {target}", marks, [f"{at:,.10g}" for at in marks]


def _mark(ax: Axes, row: int, marks: list[tuple[float, str]], color: str) -> None:
    """A name goes above or below, wherever there is room. The first marks come first."""
    taken: dict[int, list[tuple[float, float]]] = {-1: [], 1: []}
    for at, name in marks:
        name = shortened(printable(name), 26)
        half = 0.45 * len(name) + 0.5
        free = [
            side
            for side, spans in taken.items()
            if all(abs(at - other) > half + own for other, own in spans)
        ]
        if free or not name[:1].isdigit():  # A level is never left out.
            side = free[0] if free else min(taken, key=lambda side: len(taken[side]))
            taken[side].append((at, half))
            ax.plot([at, at], [row, row + 0.09 * side], color=color, linewidth=1)
            edge = "bottom" if side < 0 else "top"
            ax.text(at, row + 0.11 * side, name, ha="center", va=edge, fontsize=8, parse_math=False)
