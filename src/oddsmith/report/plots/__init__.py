"""Plots of a model. Each draws on the Matplotlib axes given, or on new ones, and returns them.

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

__all__ = [
    "calibration",
    "decision_curve",
    "effect_curve",
    "forest",
    "loss_history",
    "nomogram",
    "odds_ratio_curve",
    "residuals",
    "roc",
    "score_distribution",
]
