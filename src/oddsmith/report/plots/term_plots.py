"""The picture of a model: each term's curve, levels or surface, on one scale."""

import textwrap
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oddsmith.analysis.shapes import Shape, Side, panel_of, shape_of
from oddsmith.errors import OddsmithError
from oddsmith.options import require_count
from oddsmith.report.plots.drawing import DASHED, INK, band, class_style, legend, shortened
from oddsmith.report.plots.effect_plots import MOST_BANDS, draw_column_axis, place_of_class
from oddsmith.result.importance import by_importance
from oddsmith.result.result import Result, ResultHolder, result_of
from oddsmith.terms.term import Term
from oddsmith.util.wording import quote, suggestion

_ACROSS, _PANEL = 3, (3.6, 2.9)
_MOST_MEASURED = 200
# The common scale reaches at most this share past the estimates, however wide a band is.
_PAST_THE_ESTIMATES = 0.35


def effects(
    model: ResultHolder | Result,
    terms: Sequence[str] | str | None = None,
    *,
    most: int = 12,
    of_class: Any = None,
    figure: Figure | None = None,
) -> Figure:
    """A panel for each term, the most important first, with its 95% band. It needs no rows.

    Args:
        model: A fitted model.
        terms: Those to draw, as `importance()` names them. By default it draws the `most` first.
        most: How many terms to draw at most, if `terms` is not given.
        of_class: For a multinomial model, the class whose log odds are drawn. By default the last.
        figure: An empty figure to draw on.

    Returns:
        The Matplotlib figure.

    Examples:
        >>> figure = oddsmith.plots.effects(model, ["age", "nodes"])
    """
    model = result_of(model)
    require_count("most", most, 1, 200)
    if hasattr(terms, "columns"):
        raise OddsmithError("This plot needs no rows. Give only the model, and any of its terms.")
    shapes = shapes_of(model, [terms] if isinstance(terms, str) else terms, most, of_class)
    if not shapes:
        raise OddsmithError(
            "There is no term to draw. Free text has no picture, and an equation or an estimator's "
            "plain model does not know the range of its numbers. Use effect_curve or forest."
        )
    across = min(len(shapes), _ACROSS)
    down = -(-len(shapes) // across)
    if figure is None:
        from matplotlib import pyplot  # This chooses a backend, which the report does without.

        figure = pyplot.figure(figsize=(_PANEL[0] * across, _PANEL[1] * down), layout="constrained")
    scale = common_scale(shapes)
    for place, shape in enumerate(shapes):
        ax = figure.add_subplot(down, across, place + 1)
        draw_shape(model, shape, scale, ax)
        ax.set_title(_wrapped(shortened(title_of(model, shape), 90)), parse_math=False)
    figure.supylabel(scale_title(model, of_class), fontsize="medium", parse_math=False)
    return figure


def _wrapped(title: str) -> str:
    """A column's long name is broken after an underscore."""
    lines = textwrap.fill(title.replace("_", "_ "), 32)
    return lines.replace("_ ", "_")


def shapes_of(
    model: Result, labels: Sequence[str] | None, most: int, of_class: Any = None
) -> list[Shape]:
    ranked = {each.term.label: each for each in by_importance(model)}
    for label in (each for each in labels or () if each not in ranked):
        hint = suggestion(label, list(ranked), "terms")
        raise OddsmithError(f"The model has no term {quote(label)}. {hint}")
    equation = _equation(model, of_class)

    panels: dict[tuple[str, ...], Term] = {}
    for label in labels or ranked:
        panels.setdefault(panel_of(ranked[label].term), ranked[label].term)
    shapes = filter(None, (shape_of(model, each, equation) for each in panels.values()))
    if model.statistics.spreads is None and not labels:  # Their heights must rank them instead.
        return sorted(islice(shapes, _MOST_MEASURED), key=lambda each: -each.estimate.std())[:most]
    return list(islice(shapes, None if labels else most))


def _equation(model: Result, of_class: Any) -> int:
    if of_class is None or not model.distribution.by_class:
        return -1
    return place_of_class(of_class, [model.classes[at] for at in model.compared_classes])


def scale_title(model: Result, of_class: Any = None) -> str:
    text = f"effect on the {model.outcome.scale}"
    if not model.distribution.by_class:
        return text
    return f"{text} of {model.classes[model.compared_classes[_equation(model, of_class)]]}"


def title_of(model: Result, shape: Shape) -> str:
    if not shape.sides:
        return shape.term.label
    title = " with ".join(model.label_of(each.source.name) for each in shape.sides)
    is_part = any(len(each.values) < len(each.source.levels) for each in shape.sides)
    return f"{title} (commonest levels)" if is_part and shape.sides[1:] else title


def common_scale(shapes: Sequence[Shape]) -> tuple[float, float]:
    estimates, ends = (
        np.concatenate(
            [[0.0], *(getattr(each, name)[each.is_common] for each in shapes for name in names)]
        )
        for names in (["estimate"], ["estimate", "lower", "upper"])
    )
    span = np.ptp(estimates) or 1.0
    low = max(np.nanmin(ends), estimates.min() - _PAST_THE_ESTIMATES * span)
    high = min(np.nanmax(ends), estimates.max() + _PAST_THE_ESTIMATES * span)
    return float(low - 0.04 * span), float(high + 0.04 * span)


def draw_shape(model: Result, shape: Shape, scale: tuple[float, float], ax: Axes) -> None:
    sides = shape.sides
    ax.spines[["top", "right"]].set_visible(False)
    if len(sides) == 2 and _is_range(sides[0]) == _is_range(sides[1]):
        _draw_surface(model, shape, max(map(abs, scale)), ax)
        return
    ax.axhline(0, **DASHED)
    ax.set_ylim(scale)
    if any(map(_is_range, sides)):
        _draw_curves(model, shape, ax)
        return
    estimate, lower, upper = map(np.atleast_1d, (shape.estimate, shape.lower, shape.upper))
    ax.vlines(range(len(estimate)), lower, upper, color=INK)
    ax.plot(estimate, "o", color=INK, markersize=4.5)
    ax.set_xlim(-0.6, len(estimate) - 0.4)
    _name_the_levels(ax, _names(sides[0]) if sides else [""])
    if sides and len(estimate) < (count := len(sides[0].source.levels)):
        ax.set_xlabel(f"the {len(estimate)} commonest of {count:,} levels")


def _draw_curves(model: Result, shape: Shape, ax: Axes) -> None:
    """One curve, or one for each level of the other column."""
    place = list(map(_is_range, shape.sides)).index(True)
    along, others = shape.sides[place], shape.sides[:place] + shape.sides[place + 1 :]
    grid, lines = _on_axis(along, along.values), []
    curves = (
        np.atleast_2d(np.moveaxis(e, place, -1)) for e in (shape.estimate, shape.lower, shape.upper)
    )
    middles, lowers, uppers = curves
    for at, middle in enumerate(middles):
        lines += ax.plot(grid, middle, **class_style(at))
        if len(middles) <= MOST_BANDS:
            band(ax, grid, lowers[at], uppers[at], lines[-1].get_color())
    label = model.label_of(along.source.name) if others else ""
    draw_column_axis(ax, label, grid, _on_axis(along, along.marks))
    if others:
        legend(ax, lines, _names(others[0]))


def _draw_surface(model: Result, shape: Shape, reach: float, ax: Axes) -> None:
    across, up = shape.sides
    is_grid = _is_range(across)
    grids = [_on_axis(e, e.values) if is_grid else np.arange(len(e.values)) for e in shape.sides]
    colours: Any = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach, "rasterized": True}
    ax.figure.colorbar(ax.pcolormesh(*grids, shape.estimate.T, shading="nearest", **colours), ax=ax)
    if is_grid:
        draw_column_axis(ax, "", grids[0], _on_axis(across, across.marks))
        # Its band is shown as the edge of where that leaves out zero.
        clear = np.nan_to_num(np.maximum(shape.lower, -shape.upper).T, nan=-1.0)
        if clear.min() < 0 < clear.max():
            ax.contour(*grids, clear, [0.0], colors="#333333", linewidths=0.6, linestyles=":")
    else:
        _name_the_levels(ax, _names(across))
        ax.set_yticks(grids[1], [shortened(each, 20) for each in _names(up)], parse_math=False)
    ax.set_xlabel(shortened(model.label_of(across.source.name), 30), parse_math=False)
    ax.set_ylabel(shortened(model.label_of(up.source.name), 24), parse_math=False)


def _is_range(side: Side) -> bool:
    """A number that has only two values is drawn as levels are."""
    return side.is_number and len(side.values) > 2


def _names(side: Side) -> list[str]:
    return [f"{each:,.6g}" for each in side.values] if side.is_number else side.names


def _on_axis(side: Side, values: Any) -> Any:
    return np.rint(86400 * values).astype("datetime64[s]") if side.source.dates else values


def _name_the_levels(ax: Axes, names: Sequence[str]) -> None:
    names = [shortened(each, 22) for each in names]
    is_crowded = len(names) * (max(map(len, names)) + 1) > 30
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(range(len(names)), names, parse_math=False, fontsize="small", **slant)
