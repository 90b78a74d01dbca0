"""`oddsmith filter`, for a delivery agent."""

import sys
from typing import Annotated

from typer import Argument, Context

import oddsmith
from oddsmith.util.files import write_atomically

# EX_TEMPFAIL, on which a mail server keeps the message and does not return it.
_TRY_LATER = 75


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
        raise oddsmith.OddsmithError("Give it a message, as in: oddsmith filter MODEL < message.")
    message = sys.stdin.buffer.read()
    try:
        from oddsmith.cli.spam import marked
        from oddsmith.result import file

        if not model_file or context.args:
            raise oddsmith.OddsmithError("Name one model, as in: oddsmith filter MODEL < message.")
        content = marked(message, file.load(model_file))
    except BaseException as error:
        write_atomically(None, message)
        # Another error's own words might quote the message.
        why = (
            error
            if isinstance(error, oddsmith.OddsmithError)
            else f"It failed ({type(error).__name__})."
        )
        print(f"Error: {why}", file=sys.stderr)
        raise SystemExit(_TRY_LATER) from None
    write_atomically(None, content)
