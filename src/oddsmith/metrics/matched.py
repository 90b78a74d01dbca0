"""The evaluation of a conditional model of matched sets."""

from typing import Self

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families.grouped import in_groups
from oddsmith.glm.families.matched import Matched
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.sums import pass_sums
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.metrics.evaluation import Evaluation
from oddsmith.solve.default_solver import solve
from oddsmith.util.caching import cached_property
from oddsmith.util.threads import computing


class WithinSets(Evaluation):
    """What `Model.evaluate` returns for a conditional model of matched sets.

    Rows are compared only with those of their own set, which are its clusters.

    Attributes:
        rows: How many rows were evaluated.
        on_training_rows: Whether all or most of them are those that the model was fitted on.
        auc: The chance that an event outscores another row of its set, with ties counting half.
        log_loss: Minus the conditional log-likelihood, for each event.
        calibration_slope: It is ideally 1. Below 1, the predictions are too extreme.

    Examples:
        >>> infert = "examples/studies/infert.csv"
        >>> matched = oddsmith.fit(infert, formula="case ~ spontaneous + strata(stratum)")
        >>> round(matched.evaluate(infert).auc, 2)
        0.68
    """

    FIGURES = VALIDATED = ("auc", "log_loss", "calibration_slope")

    @cached_property
    def auc(self) -> float:
        """The chance that an event outscores another row of its set, with ties counting half."""
        order = np.lexsort((self.predictor, np.asarray(self._data.links)))
        sets, scores = np.asarray(self._data.links)[order], self.predictor[order]
        is_new_set = np.r_[True, sets[1:] != sets[:-1]]
        starts = np.flatnonzero(is_new_set | np.r_[True, scores[1:] != scores[:-1]])
        counts = self.scored.cases_or_weights
        sides = self.weights * self.response, counts * (1 - self.response)
        events, others = (np.add.reduceat(each[order], starts) for each in sides)
        member, before = np.cumsum(is_new_set[starts]) - 1, np.cumsum(others) - others
        beaten = before - before[is_new_set[starts]][member] + others / 2
        return float(events @ beaten / (events @ np.bincount(member, others)[member] or np.nan))

    @cached_property
    def log_loss(self) -> float:
        """Minus the conditional log-likelihood, for each event."""
        with computing():
            loss = pass_sums(in_groups(Matched(), self._data), Matched(), np.ones(1), None).loss
        return loss / float(self.weights @ self.response or np.nan)

    @cached_property
    def calibration_slope(self) -> float:
        if np.isnan(self.auc):
            return np.nan
        try:
            with computing():
                found = solve(in_groups(Matched(), self._data), Matched(), Penalty(np.zeros(1)))
        except OddsmithError:
            return np.nan
        return float(found.coefficients[0])

    @cached_property
    def _data(self) -> Dataset:
        if (sets := self.scored.clusters) is None:
            raise OddsmithError(
                "A conditional model is judged within its sets. Supply their column."
            )
        design = Design.of(Dense(self.predictor[:, None]))
        return Dataset(design, self.response, self.weights, cases=self.scored.cases, links=sets)

    def _pooled(self, room: int) -> Self:
        return self
