"""The calibration plot: a curve, over a histogram that shows where the predictions lie."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import expit

from oddsmith.linalg.arrays import Floats
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.evaluation import Regression
from oddsmith.report.drawing import (
    DASHED,
    EVENT,
    GUIDE,
    INK,
    as_amounts,
    as_percentages,
    band,
    class_look,
    legend,
)
from oddsmith.terms.quantiles import lower_quantiles

_BARS, _SMOOTHED = 40, "smoothed, 95% band"
# The histogram's strip, as a share of the height of the curve's part of the plot.
_STRIP = 0.28


def draw_risks(ax: Axes, scored: Binary) -> None:
    keys, risks, tenths = {}, expit(scored.predictor), scored.gains()
    tops = [lower_quantiles(risks, scored.weights, [0.995])[0], tenths["event_rate"].max()]
    if (curve := _curve(scored)) is not None:
        (keys[_SMOOTHED],) = ax.plot(curve["predicted"], curve["observed"], color=INK)
        tops.append(curve["observed"].max())
    (keys["tenths of rows"],) = ax.plot(
        tenths["mean_risk"], tenths["event_rate"], "o", color=INK, markersize=4, clip_on=False
    )
    top = min(1.1 * max(*tops, tenths["mean_risk"].max()), 1.0) or 1.0
    # Where nearly every row is an event, the plot need not start from zero.
    least = min(
        risks.min(), tenths["event_rate"].min(), 1 if curve is None else curve["observed"].min()
    )
    bottom = float(np.floor(10 * least - 1) / 10) if least > 0.4 else 0.0
    if curve is not None:
        band(ax, curve["predicted"], curve["lower"].clip(lower=bottom), curve["upper"], INK)
    events = scored.weights * scored.response
    keys["risks of events"], keys["risks of others"] = _histogram(
        ax, risks, [events, scored.weights - events], bottom, top
    )
    _finish(ax, bottom, top, " risk")
    legend(ax, list(keys.values()), list(keys))


def draw_classes(ax: Axes, classes: dict[Any, Binary]) -> None:
    lines = []
    for place, each in enumerate(classes.values()):
        if (curve := _curve(each)) is None:
            curve = each.gains().rename(
                columns={"mean_risk": "predicted", "event_rate": "observed"}
            )
        lines += ax.plot(curve["predicted"], curve["observed"], **class_look(place))
    if classes:
        risks = np.concatenate([expit(each.predictor) for each in classes.values()])
        weights = np.concatenate([each.weights for each in classes.values()])
        _histogram(ax, risks, [weights], 0, 1)
    _finish(ax, 0, 1, " risk")
    legend(ax, lines, list(classes))


def draw_measurement(ax: Axes, scored: Regression) -> None:
    curve = scored.calibration_curve()
    keys = ax.plot(curve["predicted"], curve["observed"], color=INK)
    band(ax, curve["predicted"], curve["lower"], curve["upper"], INK)
    low, high = float(curve.to_numpy().min()), float(curve.to_numpy().max())
    low, high = (low, high) if low < high else (low - 1, high + 1)
    keys += _histogram(ax, scored.predictor, [scored.weights], low, high)
    _finish(ax, low, high, "")
    legend(ax, keys, [_SMOOTHED, "predictions"])


def _curve(scored: Binary) -> Any:
    """Predictions that part the outcomes perfectly have none: all its shape would be a prior's."""
    return None if scored.ranking.is_separated else scored.calibration_curve()


def _histogram(ax: Axes, values: Floats, sides: list[Floats], low: float, high: float) -> list[Any]:
    """Under the plot. Of two sides, the first points up and the second down.

    Each has its own scale, or rare events would not show. The end bars hold what lies beyond them.
    """
    edges, height = np.linspace(low, high, _BARS + 1), _STRIP * (high - low)
    reach = 0.8 * height / len(sides)
    base, bars = low - 0.15 * height - reach, []
    colours = [EVENT, GUIDE][-len(sides) :]
    for weights, direction, color in zip(sides, (1, -1), colours, strict=False):
        sizes = np.histogram(np.clip(values, low, high), edges, weights=weights)[0]
        ends = base + direction * reach * sizes / (sizes.max() or 1)
        bars.append(ax.stairs(ends, edges, baseline=base, fill=True, color=color, linewidth=0))
    return bars


def _finish(ax: Axes, low: float, high: float, what: str) -> None:
    span = high - low
    ax.plot([low, high], [low, high], **DASHED)
    ax.set(xlabel=f"predicted{what}", ylabel=f"observed{what}")
    ax.set(
        xlim=(low - 0.02 * span, high + 0.02 * span), ylim=(low - _STRIP * span, high + 0.02 * span)
    )
    if what:
        as_percentages(ax.xaxis, ax.yaxis)
    else:
        as_amounts(ax.xaxis)
    # The strip is not on the scale, so it has no marks.
    marks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
    ax.set_yticks(marks[(marks >= low) & (marks <= high * (1 + 1e-9 * np.sign(high)))])
    ax.spines["left"].set_bounds(low, high)
