"""How well predictions match outcomes. Weights count as repeated rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from oddsmith.design.arrays import Floats
from oddsmith.engine.families import LOGISTIC, MULTINOMIAL


@dataclass(frozen=True)
class ClassificationMetrics:
    rows: int
    auc: float
    """NaN when the rows hold only one class."""
    log_loss: float
    brier: float
    accuracy: float
    threshold: float

    def __str__(self) -> str:
        auc = "undefined: only one class occurs" if np.isnan(self.auc) else f"{self.auc:.4f}"
        return (
            f"Rows         {self.rows:,}\n"
            f"AUC          {auc}\n"
            f"Log loss     {self.log_loss:.4f}\n"
            f"Brier score  {self.brier:.4f}\n"
            f"Accuracy     {self.accuracy:.4f} at a threshold of {self.threshold:g}"
        )


@dataclass(frozen=True)
class MulticlassMetrics:
    rows: int
    auc: float
    """The mean, over the classes that occur, of each one's against the rest."""
    log_loss: float
    brier: float
    """Summed over the classes."""
    accuracy: float

    def __str__(self) -> str:
        return (
            f"Rows         {self.rows:,}\n"
            f"Mean AUC     {self.auc:.4f}\n"
            f"Log loss     {self.log_loss:.4f}\n"
            f"Brier score  {self.brier:.4f}\n"
            f"Accuracy     {self.accuracy:.4f}"
        )


@dataclass(frozen=True)
class RegressionMetrics:
    rows: int
    rmse: float
    mae: float
    r2: float
    """NaN when the target is constant."""

    def __str__(self) -> str:
        return (
            f"Rows       {self.rows:,}\n"
            f"RMSE       {self.rmse:.6g}\n"
            f"MAE        {self.mae:.6g}\n"
            f"R-squared  {self.r2:.4f}"
        )


def classification_metrics(
    response: Floats, log_odds: Floats, weights: Floats | None, threshold: float
) -> ClassificationMetrics:
    loss, residual, _ = LOGISTIC.terms(log_odds, response)
    return ClassificationMetrics(
        rows=len(response),
        auc=_auc(response, log_odds, np.ones_like(response) if weights is None else weights),
        log_loss=float(np.average(loss, weights=weights)),
        brier=float(np.average(residual**2, weights=weights)),
        accuracy=float(np.average((expit(log_odds) >= threshold) == response, weights=weights)),
        threshold=threshold,
    )


def multiclass_metrics(
    response: Floats, predictor: Floats, weights: Floats | None
) -> MulticlassMetrics:
    loss, residual, shares = MULTINOMIAL.terms(predictor, response)
    counts = np.ones(len(loss)) if weights is None else weights
    aucs = [_auc(1.0 * own, share, counts) for own, share in zip(response, shares, strict=True)]
    return MulticlassMetrics(
        rows=len(loss),
        auc=np.nan if np.isnan(aucs).all() else float(np.nanmean(aucs)),
        log_loss=float(np.average(loss, weights=counts)),
        brier=float(np.average((residual**2).sum(axis=0), weights=counts)),
        accuracy=float(
            np.average(shares.argmax(axis=0) == response.argmax(axis=0), weights=counts)
        ),
    )


def regression_metrics(
    response: Floats, prediction: Floats, weights: Floats | None
) -> RegressionMetrics:
    squared_error = np.average((response - prediction) ** 2, weights=weights)
    variance = np.average((response - np.average(response, weights=weights)) ** 2, weights=weights)
    return RegressionMetrics(
        rows=len(response),
        rmse=float(np.sqrt(squared_error)),
        mae=float(np.average(np.abs(response - prediction), weights=weights)),
        r2=float(1 - squared_error / variance) if np.ptp(response) else np.nan,
    )


def _auc(response: Floats, scores: Floats, weights: Floats) -> float:
    """The chance that an event outscores a non-event, with ties counting half."""
    rank = np.unique(scores, return_inverse=True)[1]
    events, others = (np.bincount(rank, weights * side) for side in (response, 1 - response))
    pairs = events.sum() * others.sum()
    return float(events @ (np.cumsum(others) - others / 2) / pairs) if pairs else np.nan
