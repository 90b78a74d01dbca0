"""A model together with the rows that it was fitted on, which it does not keep itself."""

from dataclasses import replace
from typing import Any

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.data.protocol import InMemory
from oddsmith.design.arrays import Indices
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.estimate import Estimate
from oddsmith.engine.solve import solve
from oddsmith.errors import OddsmithError
from oddsmith.fitting.listed import as_saved
from oddsmith.fitting.run import dataset, solved
from oddsmith.fitting.training import Training
from oddsmith.options import Options
from oddsmith.penalties import Penalty
from oddsmith.result.cautions import on_errors
from oddsmith.result.result import Result
from oddsmith.schema.plan import plan_of
from oddsmith.schema.reader import Reader
from oddsmith.schema.settling import incomplete_rows
from oddsmith.wording import count

# What a refit on some of the rows must not decide afresh.
_SETTLED = ("formula", "missing", "weighting")


class NotTheTrainingRows(OddsmithError):
    pass


class Study:
    """Refuses any other rows, or the same rows with other values. Their order does not matter."""

    def __init__(self, model: Result, data: Any) -> None:
        self.model, self.family, self.table = model, model.distribution, model.table_of(data)
        settled = {name: getattr(model.settings, name) for name in _SETTLED}
        self.plan, self.options = (
            plan_of(model.schema),
            as_saved(
                Options.among(model.settings.as_requested() | settled),
                model.schema,
                self.table.names,
            ),
        )
        self.notes: list[str] = []
        given = model.roles.rows(self.table)
        used = given.usable(self.notes, model.outcome.classes)
        if model.settings.missing == "drop":
            used = used.without(incomplete_rows(self.plan, used.table), "with a gap", self.notes)
        self.rows = used.one_outcome_each()
        self.training = Training.of(InMemory(used), model.schema, given=given)
        if used.table.rows != model.rows:
            raise self._refusal(
                f"it had {count(model.rows, 'row')}, and these give {used.table.rows:,}"
            )
        self.response = model.outcome.response(self.rows.target)
        reader = Reader(self.rows.table, "fill", "average")
        self.predictor = model.schema.predictor(reader, model.estimates)
        if (offset := self.rows.offset_values()) is not None:
            self.predictor += offset
        if not model.is_training(self.response, self.predictor, self.rows.weight_values()):
            raise self._refusal("some of their values differ")
        # What was fitted to these rows is the model before any correction for its population.
        self.predictor -= model.prior.shift if model.prior else 0.0

    @classmethod
    def of(cls, model: Result, data: Any) -> "Study":
        return data if isinstance(data, Study) and data.model is model else cls(model, data)

    @cached_property
    def data(self) -> Dataset:
        return dataset(self.training, self.model.outcome, self.options)

    @cached_property
    def estimate(self) -> Estimate:
        """The unpenalised fit again, with the digits that a saved covariance lacks."""
        model, unpenalized = self.model, Penalty(np.zeros(self.data.design.width))
        options = Options(
            l2=0.0, weighting=self.options.weighting, firth=model.method == "firth" or "auto"
        )
        return solved(self.training, self.data, self.family, unpenalized, options)

    def refit(self, positions: Indices) -> Estimate:
        """On the coefficients at these positions alone. It has only those, in their order."""
        design = self.data.design.select(
            np.flatnonzero(np.isin(self.data.design.positions, positions))
        )
        design = replace(design, positions=np.argsort(np.argsort(design.positions)))
        data = self.data.with_design(design)
        return solve(data, self.family, Penalty(np.zeros(design.width)))

    @staticmethod
    def _refusal(why: str) -> NotTheTrainingRows:
        return NotTheTrainingRows(
            f"These are not the rows that the model was fitted on: {why}. Give it the same table. "
            "To judge it on other rows, use evaluate."
        )


def require_errors(model: Result, what: str) -> None:
    if model.covariance is None:
        raise OddsmithError(f"This model supports no {what}. {on_errors(model)}")
