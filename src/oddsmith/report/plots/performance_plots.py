"""Plots of how well a model predicts, and of how gradient descent's loss fell."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import expit

from oddsmith.analysis.evaluation import evaluate
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.linalg.arrays import Floats
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.evaluation import Evaluation
from oddsmith.metrics.multiclass import Multiclass
from oddsmith.metrics.regression import Regression
from oddsmith.options import Unseen
from oddsmith.report.plots.drawing import (
    DASHED,
    EVENT,
    GUIDE,
    INK,
    MOST_CLASSES_DRAWN,
    as_amounts,
    as_percentages,
    axes_or_new,
    band,
    class_style,
    legend,
    round_ticks,
)
from oddsmith.report.plots.study_plots import marker_roc
from oddsmith.report.scorecard import least_approved
from oddsmith.report.studies.accuracy import DiagnosticAccuracy
from oddsmith.result.card import scale_of
from oddsmith.result.result import Result, ResultHolder, result_of
from oddsmith.terms.quantiles import lower_quantiles
from oddsmith.util.wording import a_or_an

_MOST_DOTS, _BARS = 2000, 40
_SMOOTHED = "smoothed, 95% band"
# The height of the histogram under a calibration curve, as a share of the curve's own.
_STRIP = 0.28


def roc(
    model: ResultHolder | Evaluation | DiagnosticAccuracy,
    data: Any = None,
    ax: Axes | None = None,
    *,
    unseen: Unseen = "auto",
) -> Axes:
    """Sensitivity against the false-positive rate, of a model or of a diagnostic test.

    Args:
        model: A fitted model, the result of its `evaluate`, or a `DiagnosticAccuracy`.
        data: Rows with known outcomes. They are needed only with a model.
        ax: The Matplotlib axes to draw on. By default new ones are made.
        unseen: What to do with a level that training never saw: "error" refuses it, "average" gives
            it the mean effect, and "auto" averages only for a penalised model.

    Returns:
        The Matplotlib axes.

    Examples:
        >>> ax = oddsmith.plots.roc(model, new_patients)
    """
    if isinstance(model, DiagnosticAccuracy):
        return marker_roc(model, ax)
    scored, ax = _evaluation(model, data, unseen, Binary, Multiclass), axes_or_new(ax)
    classes = _each_class(scored) if isinstance(scored, Multiclass) else {"": scored}
    ax.plot([0, 1], [0, 1], **DASHED)
    lines = []
    for place, each in enumerate(classes.values()):
        curve = each.roc_curve()
        curve = curve.iloc[np.unique(np.linspace(0, len(curve) - 1, _MOST_DOTS).astype(int))]
        lines += ax.plot(curve["false_positive_rate"], curve["sensitivity"], **class_style(place))
    ax.set(xlabel="false-positive rate", ylabel="sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01))
    as_percentages(ax.xaxis, ax.yaxis)
    legend(ax, lines, [f"{name} AUC {each.auc:.3f}".strip() for name, each in classes.items()])
    return _titled(ax, scored)


def calibration(
    model: ResultHolder | Evaluation,
    data: Any = None,
    ax: Axes | None = None,
    *,
    unseen: Unseen = "auto",
) -> Axes:
    """The smoothed outcome against the prediction, over a histogram of the predictions.

    Dots are tenths of the rows.

    Args:
        model: A fitted model, or the result of its `evaluate`.
        data: Rows with known outcomes. They are needed only with a model.
        ax: The Matplotlib axes to draw on. By default new ones are made.
        unseen: What to do with a level that training never saw: "error" refuses it, "average" gives
            it the mean effect, and "auto" averages only for a penalised model.

    Returns:
        The Matplotlib axes.

    Examples:
        >>> ax = oddsmith.plots.calibration(model, new_patients)
    """
    scored, ax = _evaluation(model, data, unseen, Binary, Multiclass, Regression), axes_or_new(ax)
    if isinstance(scored, Regression):
        _calibration_of_means(ax, scored)
    elif isinstance(scored, Binary):
        _calibration_of_risks(ax, scored)
    else:
        _calibration_of_classes(ax, _each_class(scored))
    return _titled(ax, scored)


def decision_curve(
    model: ResultHolder | Evaluation,
    data: Any = None,
    ax: Axes | None = None,
    *,
    unseen: Unseen = "auto",
) -> Axes:
    """The net benefit of acting on the model, against acting on everyone or on no one.

    Args:
        model: A fitted model, or the result of its `evaluate`.
        data: Rows with known outcomes. They are needed only with a model.
        ax: The Matplotlib axes to draw on. By default new ones are made.
        unseen: What to do with a level that training never saw: "error" refuses it, "average" gives
            it the mean effect, and "auto" averages only for a penalised model.

    Returns:
        The Matplotlib axes.

    Examples:
        >>> ax = oddsmith.plots.decision_curve(model.evaluate(new_patients))
    """
    scored, ax = _evaluation(model, data, unseen, Binary), axes_or_new(ax)
    highest = min(float(expit(lower_quantiles(scored.predictor, scored.weights, [0.99])[0])), 0.95)
    curve = scored.decision_curve(np.linspace(0, highest, 200))
    ax.plot(curve["threshold"], curve["net_benefit"], color=INK, label="model")
    ax.plot(curve["threshold"], curve["treat_all"], label="act on all", **DASHED)
    ax.axhline(0, color=GUIDE, linewidth=1, label="act on none")
    top = curve["treat_all"].iloc[0] or 1.0
    ax.set(xlabel="threshold risk", ylabel="net benefit", ylim=(-0.15 * top, 1.1 * top))
    as_percentages(ax.xaxis)
    legend(ax, *ax.get_legend_handles_labels())
    return _titled(ax, scored)


def residuals(
    model: ResultHolder | Evaluation,
    data: Any = None,
    ax: Axes | None = None,
    *,
    unseen: Unseen = "auto",
) -> Axes:
    """The errors of a linear or Poisson model against its predictions. Dots are sized by weight.

    Where the variance grows with the mean they are Pearson's, so that their spread should be even.

    Args:
        model: A fitted model, or the result of its `evaluate`.
        data: Rows with known outcomes. They are needed only with a model.
        ax: The Matplotlib axes to draw on. By default new ones are made.
        unseen: What to do with a level that training never saw: "error" refuses it, "average" gives
            it the mean effect, and "auto" averages only for a penalised model.

    Returns:
        The Matplotlib axes.

    Examples:
        >>> linear = oddsmith.fit(patients, formula="age ~ menopause + nodes")
        >>> ax = oddsmith.plots.residuals(linear, patients)
    """
    scored, ax = _evaluation(model, data, unseen, Regression), axes_or_new(ax)
    family, means = scored.outcome.distribution, scored.means
    errors, name = scored.response - means, "observed less predicted"
    if not family.has_dispersion:
        # Rows are evaluated under the canonical link, where the mean's slope is the variance.
        errors, name = errors / np.sqrt(family.link.slope(scored.predictor)), "Pearson residual"
    some = slice(None, None, math.ceil(len(means) / _MOST_DOTS))
    areas = 12 * np.minimum(scored.weights / scored.weights.mean(), 10)
    style: Any = {"color": INK, "alpha": 0.35, "linewidths": 0, "rasterized": True}
    ax.scatter(means[some], errors[some], areas[some], **style)
    as_amounts(ax.xaxis)
    ax.axhline(0, color=GUIDE, linewidth=1)
    ax.set(xlabel="predicted", ylabel=name)
    return _titled(ax, scored)


def score_distribution(
    model: ResultHolder | Result, data: Any, ax: Axes | None = None, *, unseen: Unseen = "auto"
) -> Axes:
    """A scorecard's points in each class.

    Args:
        model: A scorecard.
        data: Rows with known outcomes, or the result of the card's `evaluate`.
        ax: The Matplotlib axes to draw on. By default new ones are made.
        unseen: What to do with a level that training never saw: "error" refuses it, "average" gives
            it the mean effect, and "auto" averages only for a penalised model.

    Returns:
        The Matplotlib axes.

    Examples:
        >>> ax = oddsmith.plots.score_distribution(card, loans)
    """
    model = result_of(model)
    scale, ax = scale_of(model), axes_or_new(ax)
    scored = data if isinstance(data, Binary) else _evaluation(model, data, unseen, Binary)
    points = scale.points(scored.predictor)
    edges, bars = np.histogram_bin_edges(points, 24), list[Any]()
    for label in model.classes:
        is_event = label == model.event
        weights = scored.weights * (scored.response == is_event)
        shares = np.histogram(points, edges, weights=weights)[0] / (weights.sum() or 1)
        color = EVENT if is_event else INK
        ax.stairs(shares, edges, fill=True, alpha=0.15, color=color)
        bars.append(ax.stairs(shares, edges, color=color, linewidth=1.5))
    names = list(model.classes)
    if model.threshold != 0.5 and 0 < model.threshold < 1:
        bars.append(ax.axvline(float(least_approved(model, model.threshold)), **DASHED))
        names.append("cut-off")
    ax.set(xlabel="points", ylabel="share of the class")
    as_percentages(ax.yaxis)
    legend(ax, bars, names)
    return _titled(ax, scored)


def loss_history(model: ResultHolder | Result, ax: Axes | None = None) -> Axes:
    """Gradient descent's loss at each step, and on the validation rows if there were any.

    Args:
        model: A model that was fitted with `solver="gd"`.
        ax: The Matplotlib axes to draw on. By default new ones are made.

    Returns:
        The Matplotlib axes.

    Examples:
        >>> descended = oddsmith.fit(patients, formula="relapse ~ menopause", solver="gd")
        >>> ax = oddsmith.plots.loss_history(descended)
    """
    model = result_of(model)
    if not model.loss_history:
        raise OddsmithError("Only gradient descent keeps its losses. Fit with solver='gd'.")
    ax = axes_or_new(ax)
    ax.plot(model.loss_history, label="training")
    if model.validation_history:
        ax.plot(model.validation_history, label="validation")
        kept = int(np.argmin(model.validation_history))
        ax.axvline(kept, color="grey", linestyle=":", label="weights kept")
        legend(ax, *ax.get_legend_handles_labels())
    ax.set(xlabel="step", ylabel="loss")
    return ax


def _evaluation(
    model: ResultHolder | Result | Evaluation, data: Any, unseen: Unseen, *kinds: type
) -> Any:
    """Evaluate the model, unless that is done already. The plot takes only these `kinds`."""
    if isinstance(model, Evaluation):
        outcome, scored = model.outcome, model
    else:
        model = result_of(model)
        outcome, scored = model.outcome, evaluate(ModelFrame(model, data, unseen=unseen))
    if not isinstance(scored, kinds):
        raise OddsmithError(
            f"This plot does not apply to {a_or_an(outcome.distribution.title)}. A calibration "
            "plot suits most models."
        )
    return scored


def _each_class(scored: Multiclass) -> dict[Any, Binary]:
    """Each class against the rest, for the first few that the rows have."""
    present = [(label, each) for label, each in scored.by_class().items() if each.ranking.has_both]
    return dict(present[:MOST_CLASSES_DRAWN])


def _titled(ax: Axes, scored: Evaluation) -> Axes:
    if scored.on_training_rows:
        ax.set_title("on the training rows", fontsize="medium")
    return ax


def _calibration_of_risks(ax: Axes, scored: Binary) -> None:
    risks, tenths, curve = expit(scored.predictor), scored.gains(), _smoothed(scored)
    rates = tenths["event_rate"].to_numpy()
    observed = rates if curve is None else np.concatenate([rates, curve["observed"]])
    highest_risk = lower_quantiles(risks, scored.weights, [0.995])[0]
    top = min(1.1 * max(highest_risk, observed.max(), tenths["mean_risk"].max()), 1.0) or 1.0
    # Where nearly every row is an event, the plot need not start from zero.
    least = min(risks.min(), observed.min())
    bottom = float(np.floor(10 * least - 1) / 10) if least > 0.4 else 0.0
    keys = {}
    if curve is not None:
        (keys[_SMOOTHED],) = ax.plot(curve["predicted"], curve["observed"], color=INK)
        band(ax, curve["predicted"], curve["lower"].clip(lower=bottom), curve["upper"], INK)
    (keys["tenths of rows"],) = ax.plot(
        tenths["mean_risk"], rates, "o", color=INK, markersize=4, clip_on=False
    )
    events = scored.weights * scored.response
    keys["risks of events"], keys["risks of others"] = _histogram(
        ax, risks, [events, scored.weights - events], bottom, top
    )
    _calibration_axes(ax, bottom, top, of_risks=True)
    legend(ax, list(keys.values()), list(keys))


def _calibration_of_classes(ax: Axes, classes: dict[Any, Binary]) -> None:
    lines = []
    for place, each in enumerate(classes.values()):
        curve = _smoothed(each)
        if curve is None:
            names = {"mean_risk": "predicted", "event_rate": "observed"}
            curve = each.gains().rename(columns=names)
        lines += ax.plot(curve["predicted"], curve["observed"], **class_style(place))
    if classes:
        risks = np.concatenate([expit(each.predictor) for each in classes.values()])
        weights = np.concatenate([each.weights for each in classes.values()])
        _histogram(ax, risks, [weights], 0, 1)
    _calibration_axes(ax, 0, 1, of_risks=True)
    legend(ax, lines, list(classes))


def _calibration_of_means(ax: Axes, scored: Regression) -> None:
    curve = scored.calibration_curve()
    keys = ax.plot(curve["predicted"], curve["observed"], color=INK)
    band(ax, curve["predicted"], curve["lower"], curve["upper"], INK)
    # Under a log link a band can run far above the curve, and would squeeze it into a corner.
    is_symmetric = scored.outcome.distribution.has_dispersion
    shown = (curve if is_symmetric else curve.drop(columns="upper")).to_numpy()
    low, high = float(shown.min()), float(shown.max())
    if not low < high:
        low, high = low - 1, high + 1
    keys += _histogram(ax, scored.means, [scored.weights], low, high)
    _calibration_axes(ax, low, high, of_risks=bool(scored.outcome.counted))
    legend(ax, keys, [_SMOOTHED, "predictions"])


def _smoothed(scored: Binary) -> Any:
    """Risks that part the outcomes perfectly have no curve, as its shape would be a prior's."""
    return None if scored.ranking.is_separated else scored.calibration_curve()


def _histogram(ax: Axes, values: Floats, sides: list[Floats], low: float, high: float) -> list[Any]:
    """Draw the values under the plot, once for each side's weights. A second side points down.

    Each has its own scale, or rare events would not show. The end bars hold what lies beyond them.
    """
    edges, height = np.linspace(low, high, _BARS + 1), _STRIP * (high - low)
    reach = 0.8 * height / len(sides)
    base, bars = low - 0.15 * height - reach, []
    colours = [EVENT, GUIDE] if len(sides) == 2 else [GUIDE]
    for weights, direction, color in zip(sides, (1, -1), colours, strict=False):
        sizes = np.histogram(np.clip(values, low, high), edges, weights=weights)[0]
        ends = base + direction * reach * sizes / (sizes.max() or 1)
        bars.append(ax.stairs(ends, edges, baseline=base, fill=True, color=color, linewidth=0))
    return bars


def _calibration_axes(ax: Axes, low: float, high: float, of_risks: bool) -> None:
    """Draw the diagonal, and leave room under it for the histogram."""
    span = high - low
    ax.plot([low, high], [low, high], **DASHED)
    ax.set_xlim(low - 0.02 * span, high + 0.02 * span)
    ax.set_ylim(low - _STRIP * span, high + 0.02 * span)
    if of_risks:
        ax.set(xlabel="predicted risk", ylabel="observed risk")
        as_percentages(ax.xaxis, ax.yaxis)
    else:
        ax.set(xlabel="predicted", ylabel="observed")
        as_amounts(ax.xaxis)
    # The histogram is not on the axis's scale, so no ticks go beside it.
    ticks = np.asarray(round_ticks(6).tick_values(low, high))
    ax.set_yticks(ticks[(ticks >= low) & (ticks <= high + 1e-9 * abs(high))])
    ax.spines["left"].set_bounds(low, high)
