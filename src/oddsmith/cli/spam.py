"""A message with a model's verdict in its headers, and otherwise byte for byte as it was."""

import math
import re

from oddsmith.errors import OddsmithError
from oddsmith.io.mail.message import head_of, record_of
from oddsmith.io.table import name_key
from oddsmith.result.result import Result
from oddsmith.result.scorer import record_scorer
from oddsmith.terms.inputs import inputs_of
from oddsmith.util.wording import listing, quote

_VERDICTS = re.compile(rb"(?im)^X-Spam-(?:Flag|Probability)[ \t]*:.*\n?(?:[ \t].*\n?)*")
# An envelope stays first, and nothing may follow ours that would be read as more of them.
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?(?:From .*\n)?(?:[ \t].*\n)*")
_WANTED = frozenset(["ham", "inbox", "archive", "good", "mail"])


def marked(message: bytes, model: Result) -> bytes:
    risk = _risk(message, model)
    preamble = _PREAMBLE.match(head := head_of(message))
    assert preamble is not None
    start, end = preamble.end(), len(head)
    ending = "\r\n" if message[start:].partition(b"\n")[0].endswith(b"\r") else "\n"
    flag = "YES" if risk >= model.threshold else "NO"
    ours = f"X-Spam-Flag: {flag}{ending}X-Spam-Probability: {risk:.6f}{ending}".encode()
    return message[:start] + ours + _VERDICTS.sub(b"", message[start:end]) + message[end:]


def _risk(message: bytes, model: Result) -> float:
    if not model.distribution.has_event:
        raise OddsmithError("A filter needs a model of two classes, such as ham and spam.")
    model.outcome.require_sure_event("A filter")
    if str(model.event).casefold() in _WANTED:
        raise OddsmithError(
            f"The model's event is {quote(model.event)}. Fit it with the spam as --event."
        )
    own, inputs = record_of(message), inputs_of(model.schema)
    record = {name: own[name_key(name)] for name in inputs if name_key(name) in own}
    if [each.kind for each in inputs.values()] == ["text"] and not record:
        record = dict.fromkeys(inputs, f"{own['subject']}\n{own['body']}")
    if lacking := [name for name in inputs if name not in record]:
        raise OddsmithError(
            f"The model needs {listing(lacking)}, which a message lacks. Fit it to folders of mail."
        )
    predictor = record_scorer(model.schema, model.estimates, model.roles, True)(record)
    if not math.isfinite(predictor.sum()):
        predictor = model.predictor(model.table_of(record), "average")
    return float(model.distribution.mean(predictor)[0])
