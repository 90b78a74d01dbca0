"""The nomogram: each column's effect as a scale of points, and their total as a prediction."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, pairwise, product
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from oddsmith.analysis.effects import choices_of, quantiles_of, rows_at, spelt
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame, frame_to_describe
from oddsmith.linalg.arrays import Floats
from oddsmith.report.effects import is_in_own_units
from oddsmith.report.facts import event_of
from oddsmith.report.numbers import percentage
from oddsmith.report.plots.drawing import GUIDE, INK, axes_or_new, round_ticks, shortened
from oddsmith.report.summary import risk_title
from oddsmith.result.result import Result, ResultHolder, result_of
from oddsmith.terms.columns.inputs import Input
from oddsmith.util.wording import listing

_MOST_RULERS, _MOST_LEVELS, _GRID = 40, 24, 400
# A step between two marks that takes over this share of its ruler gets finer marks of its own.
# That is repeated so many times.
_WIDE_STEP, _REFINEMENTS = 0.2, 3
_RISKS = np.array([0.001, 0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99])


class Ruler(NamedTuple):
    """One line of a nomogram."""

    title: str
    ends: Floats
    marks: list[tuple[float, str]]
    """Each one's place and name. If they are crowded, the earlier ones are kept."""

    def measured(self, zero: float, unit: float) -> "Ruler":
        """With its places counted from this zero, in this unit."""
        marks = [((at - zero) / unit, name) for at, name in self.marks]
        return Ruler(self.title, (self.ends - zero) / unit, marks)


@dataclass(frozen=True)
class Nomogram:
    rulers: list[Ruler]
    """Those of the columns. A place on one is what that value adds to the predictor."""
    least: float
    """The predictor of a row that has no points."""
    unit: float
    """What one point adds to the predictor."""
    most: float
    """The most points that a row can have."""


def nomogram(model: ResultHolder | Result, data: Any, ax: Axes | None = None) -> Axes:
    """Scales on which each column gives points, whose total gives the prediction.

    Args:
        model: A fitted model of one equation, with no free text or offset.
        data: The rows that give each column's range.
        ax: The Matplotlib axes to draw on. By default new ones are made.

    Returns:
        The Matplotlib axes.

    Examples:
        >>> ax = oddsmith.plots.nomogram(model, patients)
    """
    model = result_of(model)
    layout = nomogram_of(frame_to_describe(model, data).complete)
    ax = axes_or_new(ax, (10, 1.8 + 0.55 * len(layout.rulers)))
    # Every ruler is drawn on an axis from 0 to 100, so the total's is squeezed to fit.
    totals = [at for at in round_ticks(10).tick_values(0, layout.most) if at >= 0]
    squeeze, whole = totals[-1] / 100, np.array([0, 100])
    rows = [(Ruler("Points", whole, [(at, f"{at}") for at in range(0, 101, 10)]), GUIDE)]
    rows += ((ruler.measured(0, layout.unit), INK) for ruler in layout.rulers)
    rows.append((Ruler("Total points", whole, [(at / squeeze, f"{at:g}") for at in totals]), GUIDE))
    for ruler in _prediction_rulers(model, layout):
        rows.append((ruler.measured(layout.least, layout.unit * squeeze), "black"))
    for row, (ruler, color) in enumerate(rows):
        _draw_ruler(ax, row, ruler, color)
    titles = [
        textwrap.fill(shortened(ruler.title, 60), 30, break_long_words=False) for ruler, _ in rows
    ]
    ax.set_yticks(range(len(rows)), titles, parse_math=False)
    ax.set(xlim=(-5, 105), ylim=(len(rows) - 0.4, -0.6), xticks=[])
    ax.tick_params(axis="y", length=0)
    ax.spines[:].set_visible(False)
    return ax


def nomogram_of(frame: ModelFrame) -> Nomogram:
    model, inputs = frame.model, frame.inputs
    model.distribution.require_risks("nomogram")
    if model.distribution.by_class or model.schema.has_text or model.roles.offset or not inputs:
        raise OddsmithError(
            "A nomogram needs one equation with some terms, and no free text or offset."
        )
    typical = float(_predictors(model, {})[0])
    rulers: list[Ruler] = []
    least, spans = typical, []
    for names in _columns_read_together(model, list(inputs)):
        own = list(_column_rulers(frame, [each for name, each in inputs.items() if name in names]))
        ends = np.concatenate([ruler.ends for ruler in own])
        rulers += (ruler.measured(ends.min(), 1) for ruler in own)
        least += ends.min() - typical
        spans.append(np.ptp(ends))
    if len(rulers) > _MOST_RULERS or not max(spans):
        raise OddsmithError(
            f"A nomogram has 1 to {_MOST_RULERS} scales that give points. Use the calculator."
        )
    return Nomogram(rulers, least, max(spans) / 100, 100 * sum(spans) / max(spans))


def _columns_read_together(model: Result, names: list[str]) -> list[set[str]]:
    """Columns that share a term belong to one set, as their effects do not add up."""
    sets = [{name} for name in names]
    for term in model.schema.terms:
        sharing = [each for each in sets if not each.isdisjoint(term.columns)]
        for other in sharing[1:]:
            sets.remove(other)
            sharing[0].update(other)
    return sets


def _predictors(model: Result, values: dict[str, Any]) -> Floats:
    """The predictor at these values of some columns, with the others at their typical ones."""
    return rows_at(model, values) @ model.estimates


def _column_rulers(frame: ModelFrame, inputs: list[Input]) -> Iterator[Ruler]:
    """One column runs along the rulers, which are repeated for each choice of the others."""
    model, choices = frame.model, {each.name: _choices(frame, each) for each in inputs}
    measured = [each for each in inputs if not choices[each.name]]
    if len(measured) > 1:
        raise OddsmithError(
            f"A nomogram cannot show how {listing(each.name for each in measured)} interact. Use "
            "the calculator."
        )
    along = measured[0] if measured else max(inputs, key=lambda each: len(choices[each.name]))
    levels = choices.pop(along.name)
    for picked in product(*choices.values()):
        chosen = dict(zip(choices, picked, strict=True))
        held = {name: choices[name][level] for name, level in chosen.items()}
        title = model.label_of(along.name)
        if chosen:
            where = (f"{model.label_of(name)}: {level}" for name, level in chosen.items())
            title += f" ({', '.join(where)})"
        if levels:
            effects = _predictors(model, held | {along.name: list(levels.values())})
            ends = np.array([effects.min(), effects.max()])
            yield Ruler(title, ends, list(zip(effects, levels, strict=True)))
        else:
            yield from _number_rulers(frame, along, held, title)


def _number_rulers(
    frame: ModelFrame, number: Input, held: dict[str, Any], title: str
) -> Iterator[Ruler]:
    """A curve that turns back gets a ruler for each stretch, or its marks would overlap."""

    def effects_at(values: Floats) -> Floats:
        return _predictors(frame.model, held | {number.name: values}) if len(values) else values

    # The grid has quantiles too, as a skewed number earns most points in a small part of its range.
    quantiles = quantiles_of(frame, number.name, np.linspace(0.01, 0.99, _GRID))
    grid = np.union1d(quantiles, np.linspace(quantiles[0], quantiles[-1], _GRID))
    # Where nearly every quantile is whole, so are the values, and no mark should fall between them.
    if are_whole := not number.dates and np.mean(quantiles % 1 == 0) > 0.9:
        grid = np.unique(np.rint(grid))
    effects = effects_at(grid)
    moving = np.flatnonzero(np.diff(effects))
    turns = moving[1:][np.diff(np.sign(np.diff(effects)[moving])) != 0]
    for start, end in pairwise([0, *turns, len(grid) - 1]):
        outer = [at if number.dates else float(f"{at:.3g}") for at in grid[[start, end]]]
        inner = _round_values(grid[start : end + 1], effects[start : end + 1])
        if are_whole:
            inner = inner[inner % 1 == 0]
        ends = effects[[start, end]]
        names = (spelt(number, at) for at in [*outer, *inner])
        stretch = f", {spelt(number, outer[0])} to {spelt(number, outer[1])}" * bool(len(turns))
        marks = list(zip([*ends, *effects_at(inner)], names, strict=True))
        yield Ruler(title + stretch, ends, marks)


def _round_values(grid: Floats, places: Floats) -> Floats:
    """Round values within the grid: evenly spaced ones, then finer ones where those lie far apart.

    `places` says where each value of the grid lies on the ruler.
    """
    low, high, distances = grid[0], grid[-1], np.abs(places - places[0])

    def between(low: float, high: float, most: int) -> list[float]:
        slack = 1e-9 * (high - low)
        found = round_ticks(most).tick_values(low, high)
        return [float(f"{at:.12g}") for at in found if low + slack < at < high - slack]

    values = between(low, high, 10) if low < high else []
    for _ in range(_REFINEMENTS):
        ends = [low, *sorted(values), high]
        steps = np.diff(np.interp(ends, grid, distances))
        wide = compress(pairwise(ends), steps > _WIDE_STEP * distances[-1])
        values += [at for pair in wide for at in between(*pair, 4)]
    return np.array(values)


def _choices(frame: ModelFrame, each: Input) -> dict[str, float]:
    if len(each.levels) > _MOST_LEVELS:
        raise OddsmithError(
            f"A nomogram takes at most {_MOST_LEVELS} levels of a column. Use the calculator."
        )
    return choices_of(frame, each)


def _prediction_rulers(model: Result, layout: Nomogram) -> Iterator[Ruler]:
    """A place on one is a predictor. They have only the marks that some total can reach."""
    grid = np.linspace(layout.least, layout.least + layout.unit * layout.most, _GRID)
    for title, predictors, names in _predictions(model, grid):
        pairs = zip(predictors, names, strict=True)
        if marks := [(at, name) for at, name in pairs if grid[0] <= at <= grid[-1]]:
            places = [at for at, _ in marks]
            yield Ruler(title, np.array([min(places), max(places)]), marks)


def _predictions(model: Result, grid: Floats) -> Iterator[tuple[str, Floats, list[str]]]:
    """Each ruler's title, and the predictor and the name of each round prediction."""
    outcome, link = model.outcome, model.distribution.link
    target, event = model.label_of(model.target), event_of(outcome)
    at_risks, risks = link.predictor(_RISKS), list(map(percentage, _RISKS))
    if outcome.is_ordered:
        for at in outcome.band_cuts:
            yield (
                f"Risk of {target} over {model.classes[at]}",
                at_risks + model.estimates[at],
                risks,
            )
    elif groups := model.random_intercept:
        predictors = np.interp(at_risks, groups.added(grid, None), grid, np.nan, np.nan)
        yield f"Risk of {target} in a new group", predictors, risks
    elif event is not None:
        yield risk_title(model, event), at_risks, risks
    else:
        if is_in_own_units(outcome):
            means = np.asarray(MaxNLocator(10).tick_values(grid[0], grid[-1]))
        else:
            means = _round_values(link.mean(grid), grid)
        yield f"Predicted {target}", link.predictor(means), [f"{at:,.10g}" for at in means]


def _draw_ruler(ax: Axes, row: int, ruler: Ruler, color: str) -> None:
    """A mark's name goes above the line or below it, wherever there is room."""
    ax.plot(ruler.ends, [row, row], color=color, linewidth=1.2)
    # By side, the middle and half the width of each name that is drawn.
    taken: dict[int, list[tuple[float, float]]] = {-1: [], 1: []}
    for at, full_name in ruler.marks:
        name = shortened(full_name, 26)
        half = 0.45 * len(name) + 0.5
        free = [
            side
            for side, spans in taken.items()
            if all(abs(at - other) > half + own for other, own in spans)
        ]
        if free or not name[:1].isdigit():  # A number can be read off the others, but a level not.
            side = free[0] if free else min(taken, key=lambda side: len(taken[side]))
            taken[side].append((at, half))
            ax.plot([at, at], [row, row + 0.09 * side], color=color, linewidth=1)
            edge = "bottom" if side < 0 else "top"
            ax.text(at, row + 0.11 * side, name, ha="center", va=edge, fontsize=8, parse_math=False)
