"""Plots of what the columns do: the forest, and the curves across one number."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from oddsmith.analysis.comparisons import Per
from oddsmith.analysis.effects import choices_of, effect_curve_of, input_named, quantiles_of, spelt
from oddsmith.analysis.odds_ratios import penalised_intervals
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame, frame_to_describe
from oddsmith.io.columns import match_labels
from oddsmith.report.effects import (
    EffectLine,
    effect_lines,
    effect_text,
    effect_title,
    effects_by_class,
    is_in_own_units,
    shortlist,
    word_effects,
)
from oddsmith.report.plots.drawing import (
    DASHED,
    GUIDE,
    INK,
    MOST_CLASSES_DRAWN,
    as_amounts,
    as_percentages,
    as_ratios,
    axes_or_new,
    band,
    class_style,
    forest_axes,
    legend,
    shortened,
)
from oddsmith.report.plots.study_plots import study_forest
from oddsmith.report.studies.base import StudyResult
from oddsmith.result.result import Result, ResultHolder, result_of
from oddsmith.terms.columns.inputs import Input
from oddsmith.util.wording import a_or_an, quote, suggestion

MOST_BANDS = 3
"""With more classes than this, their intervals would hide each other and are not drawn."""
_LABEL_WIDTH = 44


def forest(
    model: ResultHolder | Result | StudyResult,
    data: Any = None,
    ax: Axes | None = None,
    *,
    per: Per = None,
    of_class: Any = None,
    figure: str | None = None,
) -> Axes:
    """The adjusted effects of the model's table, with their numbers.

    They are odds ratios, or whichever ratios the link gives, or else differences.

    In place of a model and its rows it takes a treatment's effect, or a validation by centre. Then
    `figure` says what is drawn, such as "difference" or "calibration_slope".

    Args:
        model: A fitted model, a `TreatmentEffect` or a `CentreValidation`.
        data: The model's rows. A study's result needs none.
        ax: The Matplotlib axes to draw on. By default new ones are made.
        per: By column, the unit that an effect is for, as in `{"age": 10}`.
        of_class: For a multinomial model, the class whose effects are drawn. By default the last.
        figure: For a study's result, the name of the figure to draw.

    Returns:
        The Matplotlib axes.

    Examples:
        >>> ax = oddsmith.plots.forest(model, patients, per={"age": 10})
    """
    if isinstance(model, StudyResult):
        return study_forest(model, figure, ax)
    model = result_of(model)
    frame, on_the_rest = _forest_frame(frame_to_describe(model, data).complete, per, of_class)
    lines = [piece for line in effect_lines(frame) for piece in _wrapped(line)]
    ax = axes_or_new(ax, (8, 1 + 0.26 * len(lines)))
    _draw_forest(ax, model, frame, lines)
    if on_the_rest:
        ax.set_title(textwrap.fill(on_the_rest, 50), fontsize="medium")
    return ax


def odds_ratio_curve(
    model: ResultHolder | Result,
    data: Any,
    column: str,
    ax: Axes | None = None,
    *,
    by: str | None = None,
) -> Axes:
    """The odds ratio across the bulk of a number's values, against its median.

    Under another link it is that link's ratio, such as the rate ratio.

    Args:
        model: A fitted model.
        data: The rows that give the column's range.
        column: The name of the numeric column to vary.
        ax: The Matplotlib axes to draw on. By default new ones are made.
        by: A category or a flag of the model. Each of its levels gets a curve of its own.

    Returns:
        The Matplotlib axes.

    Examples:
        >>> ax = oddsmith.plots.odds_ratio_curve(model, patients, "nodes")
    """
    model = result_of(model)
    if not model.outcome.ratio:
        raise OddsmithError(
            f"The effects of {a_or_an(model.distribution.title)} are differences, not odds "
            "ratios. Use effect_curve()."
        )
    rows = frame_to_describe(model, data).complete
    classes = {}
    if model.distribution.by_class:
        classes = {at: model.classes[at] for at in model.compared_classes}
    number = _number_named(rows, column)
    ax = _draw_along(rows, number, by, classes, True, ax)
    ax.axhline(1, **DASHED)
    median = float(quantiles_of(rows, number.name, [0.5])[0])
    against = spelt(number, median if number.dates else float(f"{median:.4g}"))
    ax.set(yscale="log", ylabel=f"{model.outcome.ratio} against the median, {against}")
    as_ratios(ax.yaxis)
    return ax


def effect_curve(
    model: ResultHolder | Result,
    data: Any,
    column: str,
    ax: Axes | None = None,
    *,
    by: str | None = None,
) -> Axes:
    """The prediction across the bulk of a number's values, with other columns at typical ones.

    Any offset is 0, so a count is that for one unit of exposure.

    Args:
        model: A fitted model.
        data: The rows that give the column's range.
        column: The name of the numeric column to vary.
        ax: The Matplotlib axes to draw on. By default new ones are made.
        by: A category or a flag of the model. Each of its levels gets a curve of its own.

    Returns:
        The Matplotlib axes.

    Examples:
        >>> ax = oddsmith.plots.effect_curve(model, patients, "nodes")
    """
    model = result_of(model)
    outcome = model.outcome
    rows, judged = frame_to_describe(model, data).complete, outcome.judged
    classes = dict(enumerate(judged.classes)) if judged.distribution.by_class else {}
    ax = _draw_along(rows, _number_named(rows, column), by, classes, False, ax)
    if outcome.target_classes:
        ax.set(ylabel="predicted risk", ylim=(0, min(ax.get_ylim()[1], 1)))
        as_percentages(ax.yaxis)
    elif is_in_own_units(outcome):
        ax.set_ylabel(shortened(model.label_of(model.target), 30), parse_math=False)
    else:
        ax.set_ylabel(
            f"{outcome.mean_name} at offset 0" if model.roles.offset else outcome.mean_name
        )
    return ax


def _number_named(rows: ModelFrame, column: str) -> Input:
    numbers = [name for name, each in rows.inputs.items() if each.kind == "number"]
    return input_named(rows, column, "number", numbers)


def _draw_along(
    rows: ModelFrame,
    number: Input,
    by: str | None,
    names: dict[int, Any],
    as_ratio: bool,
    ax: Axes | None,
) -> Axes:
    """A curve for each class that has one of the `names`, or for each level of `by`."""
    model, groups = rows.model, [dict[str, float]()]
    if by is not None:
        if names:
            raise OddsmithError("Each class has a curve of its own already. Leave by= out.")
        others = (each for each in rows.inputs.values() if each.name != number.name)
        choices = {each.name: choices_of(rows, each) for each in others if each.kind != "text"}
        by = input_named(rows, by, "category", [name for name in choices if choices[name]]).name
        if len(choices[by]) > MOST_CLASSES_DRAWN:
            raise OddsmithError(f"by= takes at most {MOST_CLASSES_DRAWN} levels. Group them first.")
        groups = [{by: value} for value in choices[by].values()]
        names = {at: f"{model.label_of(by)}: {level}" for at, level in enumerate(choices[by])}
    grids, found, rugs = zip(
        *(effect_curve_of(rows, number, held, as_ratio) for held in groups), strict=True
    )
    keys = "estimate" if as_ratio else model.outcome.mean_column, "lower", "upper"
    curves = [np.vstack([each[key] for each in found]) for key in keys]
    ax = axes_or_new(ax)
    _draw_curves(ax, grids[0], [np.exp(e.clip(-30, 30)) if as_ratio else e for e in curves], names)
    draw_column_axis(ax, model.label_of(number.name), grids[0], rugs[0])
    crossed = (term.columns for term in model.schema.terms if number.name in term.columns)
    if partners := sorted({name for own in crossed for name in own} - {number.name, by}):
        held = ", ".join(f"{model.label_of(e)}: {_typical(rows.inputs[e])}" for e in partners)
        ax.set_title(textwrap.fill(f"At {held}", 60), fontsize="medium", parse_math=False)
    return ax


def _typical(each: Input) -> str:
    """The value at which it is held."""
    if each.kind == "number":
        return spelt(each, each.typical)
    return each.level_names[int(each.typical)] if each.levels else "none"


def _forest_frame(rows: ModelFrame, per: Per, of_class: Any) -> tuple[pd.DataFrame, str]:
    """One equation's `shortlist`, followed by the words of any free text."""
    model = rows.model
    intervals = penalised_intervals(rows, 0.95) if rows.is_training else None
    frames = effects_by_class(rows, per, intervals)
    coefficients, chosen = model.estimates, -1
    if model.distribution.by_class:
        if of_class is not None:
            chosen = place_of_class(of_class, list(frames))
        coefficients = coefficients[model.compared_classes[chosen]]
    frame, on_the_rest = shortlist(list(frames.values())[chosen])
    records = [*frame.to_dict("records"), *word_effects(model, coefficients).to_dict("records")]
    return pd.DataFrame(records, columns=frame.columns), on_the_rest


def place_of_class(wanted: Any, classes: list[Any]) -> int:
    (place,) = match_labels([wanted], classes)
    if place is None:
        hint = suggestion(str(wanted), list(map(str, classes)), "classes")
        raise OddsmithError(f"The model has no equation for {quote(wanted)}. {hint}")
    return place


def _wrapped(line: EffectLine) -> list[EffectLine]:
    """A long label is broken between words, and its effect is drawn beside its last piece."""
    indent = "\N{EM SPACE}" if line.indented else ""
    *above, last = textwrap.wrap(
        shortened(line.label.strip(), 3 * _LABEL_WIDTH),
        _LABEL_WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent}\N{EN SPACE}",
        break_long_words=False,
        break_on_hyphens=False,
    ) or [""]
    return [*map(EffectLine, above), EffectLine(last, line.effect)]


def _draw_forest(ax: Axes, model: Result, frame: pd.DataFrame, lines: list[EffectLine]) -> None:
    has_ratios = bool(model.outcome.ratio)
    places = np.flatnonzero([line.effect is not None for line in lines])
    values: Any = frame[["estimate", "lower", "upper"]].astype(float)
    if has_ratios:
        values = np.exp(values.clip(-50, 50))
    estimates, is_reference = values["estimate"], (frame["kind"] == "reference").to_numpy()
    texts = ["" if line.effect is None else effect_text(model, line.effect) for line in lines]
    forest_axes(ax, [line.label for line in lines], texts, 1 if has_ratios else 0, has_ratios)
    ax.hlines(places, values["lower"], values["upper"], color=INK)
    hollow: Any = {"color": GUIDE, "fillstyle": "none", "markersize": 4}
    ax.plot(estimates[is_reference], places[is_reference], "o", **hollow)
    ax.plot(estimates[~is_reference], places[~is_reference], "s", color=INK, markersize=4.5)
    ax.set_xlabel(effect_title(model))


def _draw_curves(ax: Axes, grid: Any, curves: list[Any], classes: dict[int, Any]) -> None:
    """`curves` are the middle, lower and upper values, each with a row for any of the `classes`.

    A class's key is its place among all the model's, so that it has one colour in every plot.
    """
    middle, lower, upper = map(np.atleast_2d, curves)
    for row, place in enumerate(list(classes)[:MOST_CLASSES_DRAWN] or [0]):
        (line,) = ax.plot(grid, middle[row], **class_style(place))
        if len(middle) <= MOST_BANDS:
            band(ax, grid, lower[row], upper[row], line.get_color())
    if classes:
        legend(ax, list(ax.lines), list(classes.values()))


def draw_column_axis(ax: Axes, label: str, grid: Any, rug: Any) -> None:
    """The `rug` marks where the rows lie."""
    on_the_axis = ax.get_xaxis_transform()
    ax.plot(rug, np.zeros(len(rug)), "|", color=GUIDE, alpha=0.4, transform=on_the_axis)
    ax.set_xlabel(textwrap.fill(shortened(label, 90), 45), parse_math=False)
    if np.issubdtype(grid.dtype, np.datetime64):
        locator = AutoDateLocator(minticks=2, maxticks=6)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        as_amounts(ax.xaxis)
