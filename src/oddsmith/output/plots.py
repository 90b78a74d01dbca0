"""Plots of a model. Each draws on the Matplotlib axes given, or on new ones, and returns them.

Those of performance take a model and rows, or else the result of `evaluate`.
"""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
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
from oddsmith.output.forest import as_ratios, draw_forest, forest_frame
from oddsmith.output.nomogram import draw_nomogram, scales_of
from oddsmith.result import card
from oddsmith.result.figures import shortened
from oddsmith.result.result import Result
from oddsmith.spec import Unseen
from oddsmith.wording import printable

_INK, _GUIDE, _EVENT = "#1f5f8b", "#8a8f98", "#c2571a"
_DASHED: Any = {"linestyle": "--", "color": _GUIDE, "linewidth": 1}
_MOST_LINES, _MOST_DOTS = 10, 2000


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
        ax.legend()
    ax.set(xlabel="step", ylabel="loss")
    return ax


def forest(
    model: Result, data: Any, ax: Axes | None = None, *, per: Per = None, of_class: Any = None
) -> Axes:
    """The adjusted odds ratios, or differences, of the model's table, with their numbers."""
    rows = frame_to_describe(model, data).complete
    intervals = penalised_intervals(rows, 0.95) if isinstance(rows, Study) else None
    frame = forest_frame(rows, per, of_class, intervals)
    return draw_forest(model, frame, _axes(ax, (8, 1 + 0.3 * len(frame))))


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
    for place in range(min(len(middle), _MOST_LINES)):
        (line,) = ax.plot(grid, middle[place], color=None if several else _INK)
        _band(ax, grid, lower[place], upper[place], line.get_color())
    if several:
        _legend(ax, list(ax.lines), [model.classes[at] for at in model.compared_classes])
    ax.axhline(1, **_DASHED)
    ax.set(yscale="log", ylabel="odds ratio against the median")
    as_ratios(ax.yaxis)
    return _along(ax, model.label_of(column), grid, values)


def effect_curve(model: Result, data: Any, column: str, ax: Axes | None = None) -> Axes:
    """The prediction across the bulk of a number's values, with other columns at typical ones."""
    grid, curves, values = effect_curve_of(frame_to_describe(model, data).complete, column)
    ax, middle = _axes(ax), model.distribution.mean_name
    classes = model.outcome.judged.classes
    several, risks = model.outcome.judged.distribution.by_class, model.distribution.has_classes
    for place in range(min(len(classes), _MOST_LINES)) if several else [...]:
        (line,) = ax.plot(grid, curves[middle][place], color=None if several else _INK)
        _band(ax, grid, curves["lower"][place], curves["upper"][place], line.get_color())
    if several:
        _legend(ax, list(ax.lines), list(classes))
    ax.set_ylabel(
        "predicted risk" if risks else _plain(model.label_of(model.target), 30), parse_math=False
    )
    if risks:
        ax.set_ylim(bottom=0)
    return _along(ax, model.label_of(column), grid, values)


def _along(ax: Axes, label: str, grid: Any, values: Any) -> Axes:
    """With marks where the rows lie."""
    on_the_axis = ax.get_xaxis_transform()
    ax.plot(values, np.zeros(len(values)), "|", color=_GUIDE, alpha=0.4, transform=on_the_axis)
    ax.set_xlabel(textwrap.fill(_plain(label, 90), 45), parse_math=False)
    if grid.dtype.kind == "M":
        ax.tick_params(axis="x", rotation=30)
    return ax


def roc(
    model: Result | Evaluation, data: Any = None, ax: Axes | None = None, *, unseen: Unseen = "auto"
) -> Axes:
    """Sensitivity against the false-positive rate."""
    scored, ax = _scored(model, data, unseen, Binary, Multiclass), _axes(ax)
    (parts, color), lines = _each_class(scored), []
    ax.plot([0, 1], [0, 1], **_DASHED)
    for each in parts.values():
        curve = each.roc_curve()
        curve = curve.iloc[np.unique(np.linspace(0, len(curve) - 1, _MOST_DOTS).astype(int))]
        lines += ax.plot(curve["false_positive_rate"], curve["sensitivity"], color=color)
    names = [f"{name} AUC {each.auc:.3f}".strip() for name, each in parts.items()]
    _legend(ax, lines, names, "lower right")
    ax.set(xlabel="false-positive rate", ylabel="sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01))
    return _labelled(ax, scored)


def calibration(
    model: Result | Evaluation, data: Any = None, ax: Axes | None = None, *, unseen: Unseen = "auto"
) -> Axes:
    """The smoothed outcome against the prediction. Dots are tenths of the rows."""
    scored, ax = _scored(model, data, unseen, Binary, Multiclass, Regression), _axes(ax)
    (parts, color), lines = _each_class(scored), []
    for each in parts.values():
        curve = each.calibration_curve()
        lines += ax.plot(curve["predicted"], curve["observed"], color=color)
        if len(parts) == 1:
            _band(ax, curve["predicted"], curve["lower"], curve["upper"], color)
    if isinstance(scored, Binary):
        bands = scored.gains()
        ax.plot(bands["mean_risk"], bands["event_rate"], "o", color=_INK, markersize=4)
    if isinstance(scored, Multiclass):
        _legend(ax, lines, list(parts))
    ax.axline((ax.get_xlim()[0],) * 2, slope=1, **_DASHED)
    risk = "" if isinstance(scored, Regression) else " risk"
    ax.set(xlabel=f"predicted{risk}", ylabel=f"observed{risk}")
    return _labelled(ax, scored)


def decision_curve(
    model: Result | Evaluation, data: Any = None, ax: Axes | None = None, *, unseen: Unseen = "auto"
) -> Axes:
    """The net benefit of acting on the model, against acting on everyone or on no one."""
    scored, ax = _scored(model, data, unseen, Binary), _axes(ax)
    highest = min(float(expit(np.quantile(scored.predictor, 0.99))), 0.95)
    curve = scored.decision_curve(np.linspace(0, highest, 200))
    ax.plot(curve["threshold"], curve["net_benefit"], color=_INK, label="model")
    ax.plot(curve["threshold"], curve["treat_all"], label="act on all", **_DASHED)
    ax.axhline(0, color=_GUIDE, linewidth=1, label="act on none")
    top = curve["treat_all"].iloc[0] or 1.0
    ax.set(xlabel="threshold", ylabel="net benefit", ylim=(-0.15 * top, 1.1 * top))
    ax.legend(frameon=False)
    return _labelled(ax, scored)


def residuals(
    model: Result | Evaluation, data: Any = None, ax: Axes | None = None, *, unseen: Unseen = "auto"
) -> Axes:
    """A linear model's errors against its predictions. The dots should show no pattern."""
    scored, ax = _scored(model, data, unseen, Regression), _axes(ax)
    some = slice(None, None, -(-len(scored.predictor) // _MOST_DOTS))
    errors = scored.response - scored.predictor
    ax.plot(scored.predictor[some], errors[some], ".", color=_INK, alpha=0.35, rasterized=True)
    ax.axhline(0, color=_GUIDE, linewidth=1)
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
        color = _EVENT if label == model.event else _INK
        bars.append(ax.stairs(shares, edges, fill=True, alpha=0.5, color=color))
    _legend(ax, bars, model.classes)
    ax.set(xlabel="points", ylabel="share of the class")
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


def _each_class(scored: Any) -> tuple[dict[Any, Any], str | None]:
    """With the colour of the line, if there is only one."""
    if not isinstance(scored, Multiclass):
        return {"": scored}, _INK
    present = [(label, each) for label, each in scored.by_class().items() if each.ranking.has_both]
    return dict(present[:_MOST_LINES]), None


def _band(ax: Axes, along: Any, lower: Any, upper: Any, color: Any) -> None:
    ax.fill_between(along, lower, upper, color=color, alpha=0.15, linewidth=0)


def _labelled(ax: Axes, scored: Evaluation) -> Axes:
    if scored.on_training_rows:
        ax.set_title("on the training rows", fontsize="medium")
    return ax


def _legend(ax: Axes, handles: list[Any], names: list[Any], place: Any = "best") -> None:
    """Matplotlib would read dollar signs as mathematics, and skip a name that starts with _."""
    legend = ax.legend(handles, ["."] * len(handles), frameon=False, loc=place)
    for text, name in zip(legend.get_texts(), names, strict=False):
        text.set(text=_plain(name, 40), parse_math=False)


def _plain(name: object, most: int) -> str:
    return shortened(printable(str(name)), most)
