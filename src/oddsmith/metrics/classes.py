"""What the evaluations of models whose outcome is a class share."""

from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.metrics.evaluation import Evaluation
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import printable

if TYPE_CHECKING:
    import pandas as pd


class Classes(Evaluation):
    @property
    def log_loss(self) -> float:
        return float(self._totals["loss"] / self._totals["weight"])

    @property
    def brier(self) -> float:
        """With more than two classes, summed over them."""
        return float(self._totals["brier"] / self._totals["weight"])

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / self.counts.sum())

    def confusion(self) -> "pd.DataFrame":
        """The weight of each actual class, by the class predicted."""
        import pandas as pd

        classes = pd.Index(self.outcome.classes)
        return pd.DataFrame(self.counts, classes.rename("actual"), classes.rename("predicted"))

    def as_data(self) -> dict[str, Any]:
        table = {"classes": list(self.outcome.classes), "confusion": self.counts.tolist()}
        return super().as_data() | table

    def __repr__(self) -> str:
        names = [printable(str(label)) for label in self.outcome.classes]
        if len(names) > 12:
            return super().__repr__()
        cells = [names, *([f"{weight:,.8g}" for weight in row] for row in self.counts)]
        width = 2 + max(len(cell) for row in cells for cell in row)
        titles = ["Actual, by predicted", *(f"  {name}" for name in names)]
        table = (
            f"{title:21}" + "".join(cell.rjust(width) for cell in row)
            for title, row in zip(titles, cells, strict=True)
        )
        return "\n".join([super().__repr__(), "", *table])

    @cached_property
    def counts(self) -> Floats:
        return self._confusion() + self.lost.get("confusion", 0.0)

    def _confusion(self) -> Floats:
        family, event = self.outcome.class_family, self.outcome.event_place
        actual, size = family.places(self.response, event), len(self.outcome.classes)
        cells = actual * size + family.predicted(self.predictor, event, self.threshold)
        return np.bincount(cells, self.weights, size**2).reshape(size, size) + 0.0

    def _sums(self) -> dict[str, Any]:
        loss, errors, _ = self.outcome.distribution.loss_derivatives(self.predictor, self.response)
        brier = self.weights @ np.atleast_2d(errors**2).sum(axis=0)
        return {"weight": self.weights.sum(), "loss": self.weights @ loss, "brier": brier}
