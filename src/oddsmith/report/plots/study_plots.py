"""Plots of a study's result: a forest of subgroups or centres, balance, and a test's ROC curve."""

import numpy as np
from matplotlib.axes import Axes

from oddsmith.errors import OddsmithError
from oddsmith.report.plots.drawing import (
    DASHED,
    EVENT,
    INK,
    as_percentages,
    axes_or_new,
    class_style,
    forest_axes,
    legend,
    shortened,
)
from oddsmith.report.studies.accuracy import DiagnosticAccuracy
from oddsmith.report.studies.base import StudyResult
from oddsmith.report.studies.centres import CentreValidation
from oddsmith.report.studies.treatment import TreatmentEffect

_LONGEST_LABEL, _MOST_COVARIATES, _MOST_POINTS = 44, 60, 2000
_SMALL_DIFFERENCE = 0.1


def study_forest(result: StudyResult, figure: str | None, ax: Axes | None) -> Axes:
    if not isinstance(result, TreatmentEffect | CentreValidation):
        raise OddsmithError("A test's accuracy has no forest. Use roc.")
    forest = result._forest(figure)
    ax = axes_or_new(ax, (8, 1.2 + 0.28 * len(forest.lines)))
    for at, line in enumerate(forest.lines):
        if line.figures:
            color, mark = (EVENT, "D") if line.is_summary else (INK, "s")
            ax.plot(line.figures[1:], [at, at], color=color)
            ax.plot(line.figures[0], at, mark, color=color, markersize=5)
    indent = "\N{EM SPACE}" * any(not line.figures for line in forest.lines)
    labels = [
        indent * bool(line.figures) + shortened(line.label, _LONGEST_LABEL) for line in forest.lines
    ]
    forest_axes(ax, labels, [line.text for line in forest.lines], forest.neutral, forest.is_ratio)
    if any("%" in line.text for line in forest.lines):
        as_percentages(ax.xaxis)
    ax.set_xlabel(forest.axis_title)
    ax.set_title(forest.title, fontsize="medium")
    return ax


def balance(effect: TreatmentEffect, ax: Axes | None = None) -> Axes:
    """How the arms differ in each covariate, before and after weighting. The worst is first.

    Args:
        effect: The result of `treatment_effect`, with columns in `adjust`.
        ax: The Matplotlib axes to draw on. By default new ones are made.

    Returns:
        The Matplotlib axes.

    Examples:
        >>> study = patients, "relapse", "tamoxifen", "age + nodes"
        >>> ax = oddsmith.plots.balance(oddsmith.treatment_effect(*study, method="weight"))
    """
    if not isinstance(effect, TreatmentEffect) or not len(
        sizes := effect._labelled_balance().abs()
    ):
        raise OddsmithError("balance draws the result of a study that has columns in adjust=.")
    worst = sizes.max(axis=1).to_numpy().argsort()[::-1][:_MOST_COVARIATES]
    sizes = sizes.iloc[worst].dropna(axis=1, how="all")
    ax, places = axes_or_new(ax, (7, 1.6 + 0.26 * len(sizes))), np.arange(len(sizes))
    ax.axvline(_SMALL_DIFFERENCE, **DASHED)
    marks = ax.plot(sizes["before"], places, "o", color=EVENT, fillstyle="none")
    if "after" in sizes:
        marks += ax.plot(sizes["after"], places, "o", color=INK)
    forest_axes(ax, [shortened(name, _LONGEST_LABEL) for name in sizes.index], [], 0.0, False)
    ax.set_xlabel("absolute standardised difference")
    legend(ax, marks, ["before weighting", "after weighting"])
    return ax


def marker_roc(result: DiagnosticAccuracy, ax: Axes | None) -> Axes:
    """With a dot at each test's cut-off."""
    ax, lines, names = axes_or_new(ax), [], []
    ax.plot([0, 1], [0, 1], **DASHED)
    for place, own in enumerate(filter(None, [result, result.other])):
        ranking = own._found.tests[0].ranking
        shown = np.unique(np.linspace(0, len(ranking.scores), _MOST_POINTS).astype(int))
        rates = (
            np.append(0, each)[shown] for each in (ranking.false_positive_rate, ranking.sensitivity)
        )
        lines += ax.plot(*rates, **class_style(place))
        ax.plot(1 - own.specificity, own.sensitivity, "o", color=lines[-1].get_color())
        names.append(f"{own._label(own._found.tests[0])}, AUC {own.auc:.3f}")
    ax.set(xlabel="1 - specificity", ylabel="sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01))
    as_percentages(ax.xaxis, ax.yaxis)
    legend(ax, lines, names)
    return ax
