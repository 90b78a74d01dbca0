"""`oddsmith filter` and `learn`, which take a message from a delivery agent or a mail client."""

import sys
from typing import Annotated

from typer import Argument, Context, Option

from oddsmith.cli.arguments import ModelFile
from oddsmith.errors import OddsmithError
from oddsmith.util.files import write_atomically
from oddsmith.util.restating import restated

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
        raise OddsmithError("Give it a message, as in: oddsmith filter MODEL < message.")
    message = sys.stdin.buffer.read()
    try:
        from oddsmith.filtering.marking import with_flag
        from oddsmith.filtering.verdict import MailFilter
        from oddsmith.result import file

        if not model_file or context.args:
            raise OddsmithError("Name one model, as in: oddsmith filter MODEL < message.")
        content = with_flag(message, MailFilter(file.load(model_file)).verdict(message))
    except BaseException as error:
        write_atomically(None, message)
        # The text of an unexpected error might quote the message, so only its type is given.
        is_own = isinstance(error, OddsmithError)
        why = restated(error) if is_own else f"It failed ({type(error).__name__})."
        print(f"Error: {why}", file=sys.stderr)
        raise SystemExit(_TRY_LATER) from None
    write_atomically(None, content)


def learn(
    model_file: ModelFile,
    spam: Annotated[bool, Option("--spam", help="The message is spam.")] = False,
    ham: Annotated[bool, Option("--ham", help="The message is good mail.")] = False,
) -> None:
    """Learn the message on standard input, and update the model's file in place.

    Several may run at once, and while the model is served.
    """
    if spam == ham or sys.stdin.isatty():
        raise OddsmithError(
            "Give it a message and one of --spam and --ham, as in: oddsmith learn MODEL --spam < "
            "message."
        )
    from oddsmith.filtering import learning
    from oddsmith.io.formats.mail.mailboxes import split_mbox

    content = sys.stdin.buffer.read()
    if len(messages := split_mbox(content)) > 1:
        raise OddsmithError(
            f"This is an mbox of {len(messages):,} messages, and learn takes one. Give mailboxes "
            "to oddsmith update."
        )
    before, after = learning.learn(model_file, content, spam)
    change = f"Its probability of spam was {before.risk:.4f}, and is now {after.risk:.4f}"
    print(f"Learnt it as {'spam' if spam else 'ham'}. {change}.", file=sys.stderr)
