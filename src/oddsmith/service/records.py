"""From JSON records to what `predict` would write for each. No record affects another."""

import json
import math
from collections.abc import KeysView
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.analysis.predictions import prediction_table
from oddsmith.errors import OddsmithError, quietly
from oddsmith.io.table import Table, name_key
from oddsmith.linalg.arrays import Floats
from oddsmith.options import Unseen
from oddsmith.result import card
from oddsmith.result.card import USUAL_REASONS
from oddsmith.result.result import Result
from oddsmith.result.single_record import record_bins, record_scorer
from oddsmith.service.cells import table_of_cells
from oddsmith.service.limits import USUAL_BODY, Limits
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.formula.expression import number_input
from oddsmith.terms.schema import inputs_of
from oddsmith.util.restating import restated
from oddsmith.util.wording import listing, quote

if TYPE_CHECKING:
    from oddsmith.filtering.verdict import MailFilter

Answer = dict[str, Any]

# For more records than this, a table is quicker than plain Python.
_FEW_RECORDS = 50
_LONGEST_NAME = 1000
# So many tries find a few records that make a whole table fail, and bound the work if all do.
_MOST_TRIES = 64
_NESTED = {dict, list}


def _integer(digits: str) -> int | float:
    """A JSON integer. One that is too long to be a code is an amount, perhaps an infinite one."""
    return int(digits) if len(digits) < 40 else float(digits)


_DECODER = json.JSONDecoder(parse_int=_integer)


def decoded(body: bytes) -> Any:
    """The body's JSON. Stricter decoders would refuse a whole list for one NaN or 1e999."""
    return _DECODER.decode(body.decode("utf-8-sig"))


class Scorer:
    def __init__(
        self, model: Result, reasons: int | None, unseen: Unseen, most_bytes: int = USUAL_BODY
    ) -> None:
        model.distribution.require_risks("predictions to serve")
        self.model, self.inputs = model, _inputs(model)
        self._reasons = (USUAL_REASONS if model.scale else 0) if reasons is None else reasons
        # An equation refuses a table whose labels all seem to be in another code, but no one label.
        categories = model.schema.categories
        is_open = categories and all(each.open for each in categories)
        self._unseen: Unseen = "average" if is_open else unseen

        self.required = _required(model, self.inputs)
        self._by_key = {name_key(name): name for name in self.inputs}
        self._known = set(self.inputs)

        fills, reason_names = model.settings.missing != "error", list[str]()
        self._predictor = record_scorer(model.schema, model.estimates, model.roles, fills)
        if model.scale:
            self._places = record_bins(model.schema, model.roles, fills)
            self._card_reasons = card.reasons_in(model)
            reason_names = [name for each in self._card_reasons for name in each.names]
            self._base = card.card_records(model)[0]["points"]
            self._points = {at: card.points_of(model, at).tolist() for at in model.schema.bins}

        # Scoring no rows shows the answer's columns, and at once any option that cannot be met.
        self.columns = self._predictions(self._table([])[0]).schema
        self._titles = self.columns.names
        inputs = list(self.inputs.values())
        self.limits = Limits.of(
            model, inputs, self._titles, self._reasons, reason_names, most_bytes
        )
        # Whatever a model prepares for its first unknown label should not delay a request.
        self.all_of(
            [
                dict.fromkeys(self.inputs)
                | {own.name: "\ufffd" for own in inputs if own.kind != "number"}
            ]
        )

    @cached_property
    def mail_filter(self) -> "MailFilter":
        from oddsmith.filtering.verdict import MailFilter

        return MailFilter(self.model)

    def of_message(self, message: bytes) -> Answer:
        return self.all_of([self.mail_filter.worst_reading(message)[0]], is_bounded=True)[0]

    def quickly(self, record: Any) -> Answer | None:
        """The answer, if this is a plain record and the model needs no table to score it."""
        model, scale, reasons = self.model, self.model.scale, list[Any]()
        if not isinstance(record, dict) or (self._reasons and not scale):
            return None
        if scale:
            if model.roles.offset or (places := self._places(record)) is None:
                return None
            slots = dict(zip(self._points, places, strict=True))
            points = {at: self._points[at][slot] for at, slot in slots.items()}
            predictor: Floats = np.array([scale.log_odds(self._base + sum(points.values()))])
            losses = [
                (lost, names[slots[own[0]]])
                for own, mark, names in self._card_reasons
                if (lost := mark - sum(map(points.__getitem__, own))) > 0
            ]
            reasons = [name for _, name in sorted(losses, reverse=True)] + [None] * self._reasons
            del reasons[self._reasons :]
        elif not math.isfinite((predictor := self._predictor(record)).sum()):
            return None
        values = [each.item() for _, each in model.output_columns(predictor, None)]
        return dict(zip(self._titles, [*values, *reasons, None], strict=True))

    def all_of(self, records: list[Any], is_bounded: bool = False) -> list[Answer]:
        """Text that `is_bounded` already, as a message's is, is never refused for its length."""
        self.limits.require_few_records(records)
        found = list(map(self._by_column, records))
        rest = {at: each for at, each in enumerate(found) if not isinstance(each, str)}
        if not is_bounded:
            self.limits.require_little_text(rest.values())
        answers: list[Any] = [self._refusal(e) if isinstance(e, str) else None for e in found]
        if len(rest) <= _FEW_RECORDS:
            for at, record in rest.items():
                answers[at] = self.quickly(record)
            rest = {at: record for at, record in rest.items() if answers[at] is None}
        batches, tries = [list(rest)] if rest else [], 0
        while batches:
            places, tries = batches.pop(), tries + 1
            try:
                scored = self._together([rest[at] for at in places])
            except Exception as error:
                if places[1:] and tries + len(batches) < _MOST_TRIES:
                    batches += [places[len(places) // 2 :], places[: len(places) // 2]]
                    continue
                # Any other message might quote another record, and a traceback would reach a log.
                is_own = isinstance(error, OddsmithError) and not places[1:]
                problem = f"The record could not be read ({type(error).__name__})."
                scored = [self._refusal(str(error) if is_own else problem)] * len(places)
            for at, answer in zip(places, scored, strict=True):
                answers[at] = answer
        return answers

    def _by_column(self, record: Any) -> dict[str, Any] | str:
        """The record under the model's own names for its columns, or else its problem."""
        if type(record) is not dict:
            return "A record is a JSON object of values by column."
        if not self._known.issuperset(record):
            own = {key: value for key, value in record.items() if key in self._known}
            if len(own) < len(self._known):
                respelt = {}
                for key in record.keys() - own.keys():
                    name = self._by_key.get(name_key(key)) if len(key) <= _LONGEST_NAME else None
                    if name in respelt:
                        return f"The record has two values for the column {quote(name)}."
                    if name is not None and name not in own:
                        respelt[name] = record[key]
                own |= respelt
            record = own
        if not self.required <= record.keys():
            lacking = (name for name in self.required if name not in record)
            return f"The record lacks {listing(lacking, 3)}. Send null for what is not known."
        if not _NESTED.isdisjoint(map(type, record.values())):
            name = next(name for name, value in record.items() if type(value) in _NESTED)
            return f"Column {quote(name)} has a list or an object, and needs one value."
        return record

    def _together(self, records: list[dict[str, Any]]) -> list[Answer]:
        table, problems = self._table(records)
        if problems:
            table = table.take(np.delete(np.arange(table.rows), list(problems)))
        scored = iter(self._predictions(table).to_pylist())
        return [
            self._refusal(problems[at]) if at in problems else next(scored)
            for at in range(len(records))
        ]

    def _table(self, records: list[dict[str, Any]]) -> tuple[Table, dict[int, str]]:
        cells, refuses_gaps = {}, self.model.settings.missing == "error"
        for name, own in self.inputs.items():
            # A number that a record may lack has no effect, so any value will do.
            absent = own.typical if refuses_gaps and own.kind == "number" else None
            cells[name] = [record.get(name, absent) for record in records]
        return table_of_cells(cells, len(records), self.inputs, self.model.roles)

    def _predictions(self, table: Table) -> Any:
        with quietly():
            return prediction_table(
                self.model, table, reasons=self._reasons, unseen=self._unseen, on_error="null"
            )

    def _refusal(self, problem: str) -> Answer:
        return dict.fromkeys(self._titles) | {"problem": restated(problem)}


def _inputs(model: Result) -> dict[str, Input]:
    """The columns that the model reads: those of its terms, of any offset and of any groups."""
    inputs, offset = inputs_of(model.schema), model.roles.offset
    others = [*map(number_input, offset.variables if offset else ())]
    labelled = [*(offset.columns if offset else ()), *filter(None, [model.roles.sets])]
    for each in [*others, *(Input(name, "category") for name in labelled)]:
        inputs.setdefault(each.name, each)
    return inputs


def _required(model: Result, inputs: dict[str, Input]) -> KeysView[str]:
    """The columns that a record must have.

    A number with no effect is not needed. A label always is, as it may be a new one.
    """
    pairs = zip(model.schema.terms, model.schema.places, strict=True)
    used = (term for term, place in pairs if term.has_levels or model.estimates[..., place].any())
    needed = {each.name for term in used for each in term.inputs()}
    needed.update(model.roles.offset.columns if model.roles.offset else ())
    return dict.fromkeys(name for name in inputs if name in needed).keys()
