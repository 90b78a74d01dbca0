"""Plots of a model. Each draws on the Matplotlib axes given, or on new ones, and returns them.

Those of performance take a model and rows, or else the result of `evaluate`.
"""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from scipy.special import expit

from oddsmith.analysis.comparisons import Per
from oddsmith.analysis.evaluation import evaluate
from oddsmith.analysis.overview import effect_curve_of
from oddsmith.analysis.ratios import penalised_intervals
from oddsmith.analysis.study import Study, frame_to_describe
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.evaluation import Evaluation, Regression
from oddsmith.metrics.multiclass import Multiclass
from oddsmith.options import Unseen
from oddsmith.report.calibration_plot import draw_classes, draw_measurement, draw_risks
from oddsmith.report.drawing import (
    DASHED,
    EVENT,
    GUIDE,
    INK,
    as_amounts,
    as_percentages,
    as_ratios,
    band,
    class_look,
    legend,
    plain,
)
from oddsmith.report.forest import draw_forest, forest_frame, forest_rows
from oddsmith.report.nomogram import draw_nomogram, scales_of
from oddsmith.result import card
from oddsmith.result.result import Result
from oddsmith.terms.quantiles import lower_quantiles

MOST_LINES, MOST_BANDS = 12, 3
"""Of the classes in one plot: how many are drawn, and how many may overlap with their intervals."""
_MOST_DOTS = 2000


def loss_history(model: Result, ax: Axes | None = None) -> Axes:
    """Gradient descent's loss at each step, and on the validation rows if there were any."""
    if not model.loss_history:
        raise OddsmithError("Only gradient descent keeps its losses. Fit with solver='gd'.")
    ax = _axes(ax)
    ax.plot(model.loss_history, label="training")
    if model.validation_history:
        ax.plot(model.validation_history, label="validation")
        kept = int(np.argmin(model.validation_history))
        ax.axvline(kept, color="grey", linestyle=":", label="weights kept")
        legend(ax, *ax.get_legend_handles_labels())
    ax.set(xlabel="step", ylabel="loss")
    return ax


def forest(
    model: Result, data: Any, ax: Axes | None = None, *, per: Per = None, of_class: Any = None
) -> Axes:
    """The adjusted odds ratios, or differences, of the model's table, with their numbers."""
    rows = frame_to_describe(model, data).complete
    intervals = penalised_intervals(rows, 0.95) if isinstance(rows, Study) else None
    frame, on_the_rest = forest_frame(rows, per, of_class, intervals)
    ax = draw_forest(model, frame, _axes(ax, (8, 1 + 0.26 * len(forest_rows(frame)))))
    if on_the_rest:
        ax.set_title(textwrap.fill(on_the_rest, 50), fontsize="medium")
    return ax


def nomogram(model: Result, data: Any, ax: Axes | None = None) -> Axes:
    """Scales on which each column gives points, whose total gives the prediction."""
    scales = scales_of(frame_to_describe(model, data).complete)
    return draw_nomogram(model, scales, _axes(ax, (10, 1.8 + 0.55 * len(scales.lines))))


def odds_ratio_curve(model: Result, data: Any, column: str, ax: Axes | None = None) -> Axes:
    """The odds ratio across the bulk of a number's values, against its median."""
    model.require_classes()
    grid, curves, values = effect_curve_of(
        frame_to_describe(model, data).complete, column, as_ratio=True
    )
    ax, several = _axes(ax), model.distribution.by_class
    middle, lower, upper = (
        np.exp(np.clip(np.atleast_2d(curves[name]), -30, 30))
        for name in ("estimate", "lower", "upper")
    )
    names = {at: model.classes[at] for at in model.compared_classes} if several else {}
    _curves(ax, grid, middle, lower, upper, names)
    ax.axhline(1, **DASHED)
    ax.set(yscale="log", ylabel="odds ratio against the median")
    as_ratios(ax.yaxis)
    return _along(ax, model.label_of(column), grid, values)


def effect_curve(model: Result, data: Any, column: str, ax: Axes | None = None) -> Axes:
    """The prediction across the bulk of a number's values, with other columns at typical ones."""
    grid, curves, values = effect_curve_of(frame_to_describe(model, data).complete, column)
    ax, middle = _axes(ax), model.distribution.mean_name
    classes = model.outcome.judged.classes
    several, risks = model.outcome.judged.distribution.by_class, model.distribution.has_classes
    own, lower, upper = (np.atleast_2d(curves[name]) for name in (middle, "lower", "upper"))
    _curves(ax, grid, own, lower, upper, dict(enumerate(classes)) if several else {})
    ax.set_ylabel(
        "predicted risk" if risks else plain(model.label_of(model.target), 30), parse_math=False
    )
    if risks:
        ax.set_ylim(0, min(ax.get_ylim()[1], 1))
        as_percentages(ax.yaxis)
    return _along(ax, model.label_of(column), grid, values)


def _curves(
    ax: Axes, grid: Any, middle: Any, lower: Any, upper: Any, names: dict[int, Any]
) -> None:
    """Each has a row for each of the classes that are named by their places, or else just one."""
    for place, own in enumerate(middle[:MOST_LINES]):
        (line,) = ax.plot(grid, own, **class_look(list(names)[place] if names else 0))
        if len(middle) <= MOST_BANDS:
            band(ax, grid, lower[place], upper[place], line.get_color())
    if names:
        legend(ax, list(ax.lines), list(names.values()))


def _along(ax: Axes, label: str, grid: Any, values: Any) -> Axes:
    """With marks where the rows lie."""
    on_the_axis = ax.get_xaxis_transform()
    ax.plot(values, np.zeros(len(values)), "|", color=GUIDE, alpha=0.4, transform=on_the_axis)
    ax.set_xlabel(textwrap.fill(plain(label, 90), 45), parse_math=False)
    if grid.dtype.kind == "M":
        locator = AutoDateLocator(minticks=2, maxticks=6)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        as_amounts(ax.xaxis)
    return ax


def roc(
    model: Result | Evaluation, data: Any = None, ax: Axes | None = None, *, unseen: Unseen = "auto"
) -> Axes:
    """Sensitivity against the false-positive rate."""
    scored, ax = _scored(model, data, unseen, Binary, Multiclass), _axes(ax)
    parts, lines = _each_class(scored), []
    ax.plot([0, 1], [0, 1], **DASHED)
    for place, each in enumerate(parts.values()):
        curve = each.roc_curve()
        curve = curve.iloc[np.unique(np.linspace(0, len(curve) - 1, _MOST_DOTS).astype(int))]
        look = class_look(place) if isinstance(scored, Multiclass) else {"color": INK}
        lines += ax.plot(curve["false_positive_rate"], curve["sensitivity"], **look)
    ax.set(xlabel="false-positive rate", ylabel="sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01))
    as_percentages(ax.xaxis, ax.yaxis)
    legend(ax, lines, [f"{name} AUC {each.auc:.3f}".strip() for name, each in parts.items()])
    return _labelled(ax, scored)


def calibration(
    model: Result | Evaluation, data: Any = None, ax: Axes | None = None, *, unseen: Unseen = "auto"
) -> Axes:
    """The smoothed outcome against the prediction, over a histogram of the predictions.

    Dots are tenths of the rows.
    """
    scored, ax = _scored(model, data, unseen, Binary, Multiclass, Regression), _axes(ax)
    if isinstance(scored, Regression):
        draw_measurement(ax, scored)
    elif isinstance(scored, Binary):
        draw_risks(ax, scored)
    else:
        draw_classes(ax, _each_class(scored))
    return _labelled(ax, scored)


def decision_curve(
    model: Result | Evaluation, data: Any = None, ax: Axes | None = None, *, unseen: Unseen = "auto"
) -> Axes:
    """The net benefit of acting on the model, against acting on everyone or on no one."""
    scored, ax = _scored(model, data, unseen, Binary), _axes(ax)
    highest = min(float(expit(lower_quantiles(scored.predictor, scored.weights, [0.99])[0])), 0.95)
    curve = scored.decision_curve(np.linspace(0, highest, 200))
    ax.plot(curve["threshold"], curve["net_benefit"], color=INK, label="model")
    ax.plot(curve["threshold"], curve["treat_all"], label="act on all", **DASHED)
    ax.axhline(0, color=GUIDE, linewidth=1, label="act on none")
    top = curve["treat_all"].iloc[0] or 1.0
    ax.set(xlabel="threshold risk", ylabel="net benefit", ylim=(-0.15 * top, 1.1 * top))
    as_percentages(ax.xaxis)
    legend(ax, *ax.get_legend_handles_labels())
    return _labelled(ax, scored)


def residuals(
    model: Result | Evaluation, data: Any = None, ax: Axes | None = None, *, unseen: Unseen = "auto"
) -> Axes:
    """A linear model's errors against its predictions. Dots are sized by their weights."""
    scored, ax = _scored(model, data, unseen, Regression), _axes(ax)
    some = slice(None, None, -(-len(scored.predictor) // _MOST_DOTS))
    areas = 12 * np.minimum(scored.weights / scored.weights.mean(), 10)
    errors = scored.response - scored.predictor
    look: Any = {"color": INK, "alpha": 0.35, "linewidths": 0, "rasterized": True}
    ax.scatter(scored.predictor[some], errors[some], areas[some], **look)
    as_amounts(ax.xaxis)
    ax.axhline(0, color=GUIDE, linewidth=1)
    ax.set(xlabel="predicted", ylabel="observed less predicted")
    return _labelled(ax, scored)


def score_distribution(
    model: Result, data: Any, ax: Axes | None = None, *, unseen: Unseen = "auto"
) -> Axes:
    """A scorecard's points in each class. `data` may also be the result of `evaluate`."""
    scale, ax = card.scale_of(model), _axes(ax)
    scored = data if isinstance(data, Binary) else evaluate(ModelFrame(model, data, unseen=unseen))
    points = scale.points(scored.predictor)
    edges, bars = np.histogram_bin_edges(points, 24), []
    for label in model.classes:
        weights = scored.weights * (scored.response == (label == model.event))
        shares = np.histogram(points, edges, weights=weights)[0] / (weights.sum() or 1)
        color = EVENT if label == model.event else INK
        bars.append(ax.stairs(shares, edges, fill=True, alpha=0.5, color=color))
    ax.set(xlabel="points", ylabel="share of the class")
    as_percentages(ax.yaxis)
    legend(ax, bars, model.classes)
    return _labelled(ax, scored)


def _axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def _scored(model: Result | Evaluation, data: Any, unseen: Unseen, *kinds: type) -> Any:
    scored = (
        evaluate(ModelFrame(model, data, unseen=unseen)) if isinstance(model, Result) else model
    )
    if not isinstance(scored, kinds):
        raise OddsmithError(
            f"This plot does not apply to a {scored.outcome.family} model. Use another."
        )
    return scored


def _each_class(scored: Any) -> dict[Any, Any]:
    if not isinstance(scored, Multiclass):
        return {"": scored}
    present = [(label, each) for label, each in scored.by_class().items() if each.ranking.has_both]
    return dict(present[:MOST_LINES])


def _labelled(ax: Axes, scored: Evaluation) -> Axes:
    if scored.on_training_rows:
        ax.set_title("on the training rows", fontsize="medium")
    return ax
