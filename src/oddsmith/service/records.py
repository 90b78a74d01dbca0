"""From JSON records to what `predict` would write for each. No record affects another."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError, quietly
from oddsmith.output.predictions import prediction_table
from oddsmith.result import card
from oddsmith.result.result import Result
from oddsmith.result.scorer import record_bins, record_scorer
from oddsmith.spec import Unseen
from oddsmith.tables.table import as_table, name_key
from oddsmith.terms.inputs import inputs_of
from oddsmith.wording import listing, quote

Answer = dict[str, Any]


class Scorer:
    def __init__(self, model: Result, reasons: int | None, unseen: Unseen) -> None:
        model.distribution.require_risks("predictions to serve")
        self.model, self._unseen = model, unseen
        self._reasons = (4 if model.scale else 0) if reasons is None else reasons
        self.kinds = {
            name: each.kind == "number" and not each.dates
            for name, each in inputs_of(model.schema).items()
        }
        """By column, whether it holds numbers."""
        self.kinds |= dict.fromkeys(model.roles.offset.columns if model.roles.offset else (), True)
        self._optional = [model.roles.sets] if model.roles.sets else []
        # Dates are read, and an equation's labels are checked, by the whole of their column.
        self._may_share = not (
            self._optional
            or any(each.dates for each in inputs_of(model.schema).values())
            or any(each.open for term in model.schema.terms for each in term.categories)
        )
        fills = model.settings.missing != "error"
        self._predictor = record_scorer(model.schema, model.estimates, model.roles, fills)
        if model.scale:
            self._places = record_bins(model.schema, model.roles, fills)
            keys, self._names = card.reason_keys(model)
            self._base = card.card_records(model)[0]["points"]
            self._bins = [(card.points_of(model, at).tolist(), keys[at].tolist()) for at in keys]
        # Scoring no rows shows the answer's columns, and at once any option that cannot be met.
        self.columns = self._table({name: [] for name in self.kinds or [""]}).schema
        self._titles = self.columns.names

    def quickly(self, record: Any) -> Answer | None:
        """If it is a plain record of a model that needs no table."""
        model, scale, reasons = self.model, self.model.scale, list[Any]()
        if not isinstance(record, dict) or (self._reasons and not scale):
            return None
        if scale:
            if (places := self._places(record)) is None:
                return None
            pairs = list(zip(self._bins, places, strict=True))
            points = self._base + sum([own[at] for (own, _), at in pairs])
            keys = [
                *sorted([own[at] for (_, own), at in pairs], reverse=True),
                *[0] * self._reasons,
            ]
            predictor: Floats = np.array([scale.log_odds(points)])
            reasons = [self._names[key] for key in keys[: self._reasons]]
        elif not math.isfinite((predictor := self._predictor(record)).sum()):
            return None
        values = [each.item() for _, each in model.output_columns(predictor, None)]
        return dict(zip(self._titles, [*values, *reasons, None], strict=True))

    def all_of(self, records: list[Any]) -> list[Answer]:
        answers: list[Any] = list(map(self.quickly, records))
        rest = [at for at, answer in enumerate(answers) if answer is None]
        # Text among numbers is read by what stands beside it, so such a record is read alone.
        typed = {at for at in rest if self._is_typed(records[at])}
        for some in [sorted(typed)] * bool(typed) + [[at] for at in rest if at not in typed]:
            for at, answer in zip(some, self._together([records[at] for at in some]), strict=True):
                answers[at] = answer
        return answers

    def _is_typed(self, record: Any) -> bool:
        def fits(value: Any, is_number: bool) -> bool:
            return value is None or (
                type(value) in (int, float) and abs(value) < 2**53
                if is_number
                else type(value) is str
            )

        return (
            isinstance(record, dict)
            and self._may_share
            and all(
                name in record and fits(record[name], is_number)
                for name, is_number in self.kinds.items()
            )
        )

    def _together(self, records: list[Any]) -> list[Answer]:
        try:
            return self._table(self._columns(records)).to_pylist()
        except OddsmithError as error:
            problem = str(error)
        except Exception as error:  # Its message or its traceback might put the record in a log.
            problem = f"The record could not be read ({type(error).__name__})."
        if records[1:]:
            return [answer for record in records for answer in self._together([record])]
        return [dict.fromkeys(self._titles) | {"problem": problem}]

    def _columns(self, records: list[Any]) -> dict[str, list[Any]]:
        if not isinstance(first := records[0], dict):
            raise OddsmithError("A record is a JSON object of values by column.")
        keys = {name_key(name) for name in (*self.kinds, *self._optional)}
        columns = {
            name: [each[name] for each in records]
            for name in (self.kinds if records[1:] else first)
            if name_key(name) in keys
        }
        if nested := [
            name for name, values in columns.items() if isinstance(values[0], dict | list)
        ]:
            raise OddsmithError(
                f"Column {quote(nested[0])} has a list or an object, and needs one value."
            )
        if self.kinds and not columns:
            raise OddsmithError(f"The record has none of the columns {listing(self.kinds)}.")
        return columns or {"": [None] * len(records)}

    def _table(self, columns: Mapping[str, list[Any]]) -> Any:
        with quietly():
            table = as_table(dict(columns))
            return prediction_table(
                self.model, table, reasons=self._reasons, unseen=self._unseen, on_error="null"
            )
