"""From JSON records to what `predict` would write for each. No record affects another."""

import json
import math
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError, quietly
from oddsmith.output.exporting import USUAL_REASONS
from oddsmith.output.predictions import prediction_table
from oddsmith.result import card
from oddsmith.result.result import Result
from oddsmith.result.scorer import record_bins, record_scorer
from oddsmith.spec import Unseen
from oddsmith.tables.records import lone_column
from oddsmith.tables.table import name_key, table_of_columns
from oddsmith.terms.inputs import inputs_of
from oddsmith.wording import listing, quote

Answer = dict[str, Any]

ANSWER_TIMES_BODY = 16
"""An answer may be about so many times the largest body."""
# In bytes: a number with its punctuation, a problem, and a column's cell while it is scored.
_NUMBER_SIZE, _PROBLEM_SIZE, _CELL_SIZE = 28, 300, 16
# For more records than this, a table is quicker than plain Python.
_FEW_RECORDS = 50
_LONGEST_NAME = 1000
# So many tries find a few records that make a whole table fail, and bound the work if all do.
_MOST_TRIES = 64
_NESTED = {dict, list}


def _integer(digits: str) -> int | float:
    """One that is too long to be a code is an amount, and perhaps an infinite one."""
    return int(digits) if len(digits) < 40 else float(digits)


_DECODER = json.JSONDecoder(parse_int=_integer)


def decoded(body: bytes) -> Any:
    """Stricter decoders refuse a whole list for one NaN, 1e999 or half of a surrogate pair."""
    return _DECODER.decode(body.decode("utf-8-sig"))


class Scorer:
    def __init__(
        self, model: Result, reasons: int | None, unseen: Unseen, most_bytes: int = 1_000_000
    ) -> None:
        model.distribution.require_risks("predictions to serve")
        self.model, self._inputs = model, inputs_of(model.schema)
        self._reasons = (USUAL_REASONS if model.scale else 0) if reasons is None else reasons
        # An equation refuses a table whose labels all seem to be in another code, but no one label.
        categories = [each for term in model.schema.terms for each in term.categories]
        is_open = categories and all(each.open for each in categories)
        self._unseen: Unseen = "average" if is_open else unseen

        self.kinds = {
            name: each.kind == "number" and not each.dates for name, each in self._inputs.items()
        }
        """By column, whether it holds numbers."""
        offset = model.roles.offset.columns if model.roles.offset else []
        self.kinds |= dict.fromkeys(offset, True)
        needed = {*offset, *_columns_with_effects(model)}
        self.required = dict.fromkeys(name for name in self.kinds if name in needed).keys()
        self._names = list(dict.fromkeys([*self.kinds, *filter(None, [model.roles.sets])]))
        self._by_key = {name_key(name): name for name in self._names}
        self._known = set(self._names)

        fills, reason_names = model.settings.missing != "error", list[str | None]()
        self._predictor = record_scorer(model.schema, model.estimates, model.roles, fills)
        if model.scale:
            self._places = record_bins(model.schema, model.roles, fills)
            keys, reason_names = card.reason_keys(model)
            self._base = card.card_records(model)[0]["points"]
            self._bins = [(card.points_of(model, at).tolist(), keys[at].tolist()) for at in keys]
        self._reason_names = reason_names

        # Scoring no rows shows the answer's columns, and at once any option that cannot be met.
        self.columns = self._table([]).schema
        self._titles = self.columns.names
        self.most_records = ANSWER_TIMES_BODY * max(most_bytes, 1_000_000) // self._record_size()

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
            reasons = [self._reason_names[key] for key in keys[: self._reasons]]
        elif not math.isfinite((predictor := self._predictor(record)).sum()):
            return None
        values = [each.item() for _, each in model.output_columns(predictor, None)]
        return dict(zip(self._titles, [*values, *reasons, None], strict=True))

    def all_of(self, records: list[Any]) -> list[Answer]:
        is_few = len(records) <= _FEW_RECORDS
        answers: list[Any] = list(map(self.quickly, records)) if is_few else [None] * len(records)
        rest = {}
        for at, record in enumerate(records):
            if answers[at] is None:
                found = self._by_column(record)
                if isinstance(found, str):
                    answers[at] = self._refusal(found)
                else:
                    rest[at] = found
        batches, tries = [list(rest)] if rest else [], 0
        while batches:
            places, tries = batches.pop(), tries + 1
            try:
                scored = self._table([rest[at] for at in places]).to_pylist()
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

    def _table(self, records: list[dict[str, Any]]) -> Any:
        columns = []
        for name in self._names:
            known, holds_numbers = self._inputs.get(name), self.kinds.get(name, False)
            # A column that a record may lack has no effect, but the model may refuse a gap in it.
            is_strict = known and holds_numbers and self.model.settings.missing == "error"
            absent = known.typical if known and is_strict else None
            values = [record.get(name, absent) for record in records]
            mark = known.notation.decimal if known else None
            columns.append(lone_column(name, values, holds_numbers, mark))
        with quietly():
            table = table_of_columns(columns, len(records))
            return prediction_table(
                self.model, table, reasons=self._reasons, unseen=self._unseen, on_error="null"
            )

    def _refusal(self, problem: str) -> Answer:
        return dict.fromkeys(self._titles) | {"problem": problem}

    def _record_size(self) -> int:
        """About the most bytes that one record can take, in the answer and in a table."""
        levels = (f"{name}: {at}" for name, own in self._inputs.items() for at in own.level_names)
        reason = max(map(len, filter(None, self._reason_names or levels)), default=0)
        predicted = max((len(str(label)) for label in self.model.classes), default=0)
        titles = sum(len(title.encode()) + _NUMBER_SIZE for title in self._titles)
        texts = self._reasons * reason + predicted + _PROBLEM_SIZE
        return titles + texts + _CELL_SIZE * len(self._names)


def _columns_with_effects(model: Result) -> list[str]:
    """Labels always count, as one may be new."""
    pairs = zip(model.schema.terms, model.schema.places, strict=True)
    used = (term for term, place in pairs if term.categories or model.estimates[..., place].any())
    return [each.name for term in used for each in term.inputs()]
