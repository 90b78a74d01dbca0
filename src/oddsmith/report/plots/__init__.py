"""Plots of a model. Each draws on the Matplotlib axes given, or on new ones, and returns them.

`effects` has many panels, so it gives a figure.
Those of performance take a model and rows, or else the result of `evaluate`.
"""

from oddsmith.report.plots.effect_plots import effect_curve, forest, odds_ratio_curve
from oddsmith.report.plots.nomogram_plot import nomogram
from oddsmith.report.plots.performance_plots import (
    calibration,
    decision_curve,
    loss_history,
    residuals,
    roc,
    score_distribution,
)
from oddsmith.report.plots.study_plots import balance
from oddsmith.report.plots.term_plots import effects

__all__ = [
    "balance",
    "calibration",
    "decision_curve",
    "effect_curve",
    "effects",
    "forest",
    "loss_history",
    "nomogram",
    "odds_ratio_curve",
    "residuals",
    "roc",
    "score_distribution",
]
