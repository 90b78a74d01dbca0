"""`oddsmith filter`, which adds a model's verdict to a message for a delivery agent."""

import math
import re
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context

from oddsmith.errors import OddsmithError
from oddsmith.util.files import write_atomically
from oddsmith.util.wording import listing, quote

if TYPE_CHECKING:
    from oddsmith.result.result import Result


# EX_TEMPFAIL, on which a mail server keeps the message and does not return it.
_TRY_LATER = 75
_VERDICTS = re.compile(rb"(?im)^X-Spam-(?:Flag|Probability)[ \t]*:.*\n?(?:[ \t].*\n?)*")
# What must stay ahead of the verdict: a byte-order mark, an mbox envelope, and any indented lines,
# which would otherwise be read as a continuation of the verdict's last header.
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?(?:From .*\n)?(?:[ \t].*\n)*")
_NAMES_FOR_HAM = frozenset(["ham", "inbox", "archive", "good", "mail"])


def filter_message(
    context: Context,
    model_file: Annotated[
        str, Argument(metavar="MODEL", help="A saved model.", show_default=False)
    ] = "",
) -> None:
    """Copy a message from standard input, with X-Spam-Flag and X-Spam-Probability.

    On any failure it comes out as it went in, and the status is 75.
    """
    if sys.stdin.isatty():
        raise OddsmithError("Give it a message, as in: oddsmith filter MODEL < message.")
    message = sys.stdin.buffer.read()
    try:
        from oddsmith.result import file

        if not model_file or context.args:
            raise OddsmithError("Name one model, as in: oddsmith filter MODEL < message.")
        content = _marked(message, file.load(model_file))
    except BaseException as error:
        write_atomically(None, message)
        # The text of an unexpected error might quote the message, so only its type is given.
        why = error if isinstance(error, OddsmithError) else f"It failed ({type(error).__name__})."
        print(f"Error: {why}", file=sys.stderr)
        raise SystemExit(_TRY_LATER) from None
    write_atomically(None, content)


def _marked(message: bytes, model: "Result") -> bytes:
    """The message with the verdict in its headers, and otherwise byte for byte as it was."""
    from oddsmith.io.formats.mail import head_of

    risk, head = _risk(message, model), head_of(message)
    preamble = _PREAMBLE.match(head)
    assert preamble is not None
    start, end = preamble.end(), len(head)
    ending = "\r\n" if message[start:].partition(b"\n")[0].endswith(b"\r") else "\n"
    flag = "YES" if risk >= model.threshold else "NO"
    ours = f"X-Spam-Flag: {flag}{ending}X-Spam-Probability: {risk:.6f}{ending}".encode()
    return message[:start] + ours + _VERDICTS.sub(b"", message[start:end]) + message[end:]


def _risk(message: bytes, model: "Result") -> float:
    from oddsmith.io.formats.mail import record_of
    from oddsmith.io.table import name_key
    from oddsmith.result.single_record import record_scorer
    from oddsmith.terms.schema import inputs_of

    if not model.distribution.has_event:
        raise OddsmithError("A filter needs a model of two classes, such as ham and spam.")
    model.outcome.require_sure_event("A filter")
    if str(model.event).casefold() in _NAMES_FOR_HAM:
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
