"""A model's verdict on one message."""

import math
from typing import Any, NamedTuple

from oddsmith.errors import OddsmithError
from oddsmith.io.formats.mail.folders import names_ham
from oddsmith.io.formats.mail.message import TEXTS, readings_of
from oddsmith.io.table import name_key
from oddsmith.result.result import Result
from oddsmith.result.single_record import record_scorer
from oddsmith.terms.schema import inputs_of
from oddsmith.util.wording import listing, quote

REQUIRED_POINTS = 5.0
"""The score from which SpamAssassin calls a message spam, as its clients' settings assume."""
_LEAST_RISK = 1e-15


class Verdict(NamedTuple):
    risk: float
    threshold: float

    @property
    def is_spam(self) -> bool:
        return self.risk >= self.threshold

    @property
    def points(self) -> float:
        """The log odds, moved so that the threshold is at `REQUIRED_POINTS`.

        They are rounded down to a tenth, as some clients compare them and ignore the verdict.
        """
        tenths = math.floor(10 * (_log_odds(self.risk) - _log_odds(self.threshold)))
        return REQUIRED_POINTS + (max(tenths, 0) if self.is_spam else min(tenths, -1)) / 10


def _log_odds(risk: float) -> float:
    return math.log(max(risk, _LEAST_RISK) / max(1 - risk, _LEAST_RISK))


class MailFilter:
    """It refuses a model that could not judge a message."""

    def __init__(self, model: Result) -> None:
        if not model.distribution.has_event:
            raise OddsmithError("A filter needs a model of two classes, such as ham and spam.")
        model.outcome.require_sure_event("A filter")
        if names_ham(model.event):
            raise OddsmithError(
                f"The model's event is {quote(model.event)}. Fit it with the spam as event=."
            )
        self.model, self._inputs = model, inputs_of(model.schema)
        lacking = [e for e in self._inputs if name_key(e) not in (*TEXTS, "date", "message_id")]
        # A model of one text, as of short messages, is given the subject and the body.
        self._joins = bool(lacking) and [each.kind for each in self._inputs.values()] == ["text"]
        if lacking and not self._joins:
            raise OddsmithError(
                f"The model needs {listing(lacking)}, which a message lacks. Fit it to folders of "
                "mail."
            )
        self._predictor = record_scorer(model.schema, model.estimates, model.roles, True)

    def verdict(self, message: bytes) -> Verdict:
        return self.worst_reading(message)[1]

    def worst_reading(self, message: bytes) -> tuple[dict[str, Any], Verdict]:
        """The message as the model's record, and the verdict on that.

        A sender could forge a filter's report around a harmless message, so both are judged.
        """
        records = map(self.model_record, readings_of(message))
        judged = [(each, Verdict(self._risk(each), self.model.threshold)) for each in records]
        return max(judged, key=lambda pair: pair[1].risk)

    def model_record(self, record: dict[str, Any]) -> dict[str, Any]:
        if self._joins:
            return dict.fromkeys(self._inputs, f"{record['subject']}\n{record['body']}")
        return {name: record[name_key(name)] for name in self._inputs}

    def _risk(self, record: dict[str, Any]) -> float:
        model, predictor = self.model, self._predictor(record)
        if not math.isfinite(predictor.sum()):
            predictor = model.quiet_predictor(model.table_of(record), "average")[0]
        return float(model.distribution.mean(predictor)[0])
