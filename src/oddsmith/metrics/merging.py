"""An evaluation of more rows than can be kept, from digests of its parts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.metrics.evaluation import Binary, Evaluation, Multiclass, Regression
from oddsmith.metrics.ranking import Ranking
from oddsmith.schema.outcome import Outcome

# Past this many rows, those whose log odds agree this closely are merged at their mean.
_MOST_CELLS, _CELL = 2**20, 1e-4


@dataclass(frozen=True)
class _Cells:
    """Weighted rows of a binary evaluation."""

    response: Floats
    predictor: Floats
    weights: Floats
    called: Floats

    def adding(self, other: "_Cells") -> "_Cells":
        response, predictor, weights, called = (
            np.concatenate(pair)
            for pair in zip(vars(self).values(), vars(other).values(), strict=True)
        )
        if len(weights) <= _MOST_CELLS:
            return _Cells(response, predictor, weights, called)
        # Far from even odds, the cells widen, so that there can never be too many.
        places = np.rint(np.arcsinh(predictor / 4) * 4 / _CELL)
        _, first, cell = np.unique(
            4 * places + 2 * response + called, return_index=True, return_inverse=True
        )
        sizes: Any = np.bincount(cell, weights)
        return _Cells(
            response[first], np.bincount(cell, weights * predictor) / sizes, sizes, called[first]
        )


@dataclass(frozen=True)
class Digest:
    rows: int
    weight: float
    sums: dict[str, Any]
    """Of the figures that are means over the rows."""
    cells: list[_Cells]
    """For each class that is ranked against the rest."""
    mean: Floats
    scatter: Floats
    """Of a linear model's predictor and error, about that mean."""

    @classmethod
    def of(cls, scored: Evaluation) -> "Digest":
        weight, pair = float(scored.weights.sum()), np.zeros((2, len(scored.weights)))
        sums: dict[str, Any]
        if isinstance(scored, Regression):
            pair, binaries = np.array([scored.predictor, scored.response - scored.predictor]), []
            sums = {"mae": weight * scored.mae, "loss": weight * scored.rmse**2 / 2}
        else:
            assert isinstance(scored, Binary | Multiclass)
            binaries = [scored] if isinstance(scored, Binary) else list(scored.by_class().values())
            sums = {
                "loss": weight * scored.log_loss,
                "brier": weight * scored.brier,
                "confusion": scored.counts,
            }
        cells = [
            _Cells(each.response, each.predictor, each.weights, each.called) for each in binaries
        ]
        mean = pair @ scored.weights / weight
        centred = pair - mean[:, None]
        return cls(scored.rows, weight, sums, cells, mean, centred * scored.weights @ centred.T)

    def adding(self, other: "Digest") -> "Digest":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        return Digest(
            self.rows + other.rows,
            weight,
            {name: each + other.sums[name] for name, each in self.sums.items()},
            list(map(_Cells.adding, self.cells, other.cells)),
            self.mean + gap * other.weight / weight,
            self.scatter + other.scatter + np.outer(gap, gap) * self.weight * other.weight / weight,
        )

    def evaluation(
        self, outcome: Outcome, threshold: float, is_training: Callable[[float, float], bool]
    ) -> Any:
        about: Any = self.rows, threshold, is_training(self.weight, self.sums["loss"])
        if outcome.distribution.has_event:
            (cells,) = self.cells
            return Binary(outcome, cells.response, cells.predictor, cells.weights, *about)
        figures: dict[str, Any]
        if not outcome.distribution.has_classes:
            (spread, shared), (_, errors) = self.scatter
            with np.errstate(all="ignore"):
                figures = {
                    "rmse": np.sqrt(2 * self.sums["loss"] / self.weight),
                    "mae": self.sums["mae"] / self.weight,
                    "r2": 1 - 2 * self.sums["loss"] / (spread + 2 * shared + errors),
                    "calibration_slope": 1 + shared / spread,
                    "calibration_intercept": self.mean[1],
                }
        else:
            aucs = [
                Ranking.of(each.response, each.predictor, each.weights).auc for each in self.cells
            ]
            figures = {
                "auc": np.nan if np.isnan(aucs).all() else np.nanmean(aucs),
                "log_loss": self.sums["loss"] / self.weight,
                "brier": self.sums["brier"] / self.weight,
            }
        kind = Regression if not outcome.distribution.has_classes else Multiclass
        scored = kind(outcome, np.empty(0), np.empty(0), np.empty(0), *about)
        # Each figure is worked out on first use and then remembered, so these stand in for that.
        vars(scored).update(
            {name: float(value) for name, value in figures.items()},
            counts=self.sums.get("confusion"),
        )
        return scored
