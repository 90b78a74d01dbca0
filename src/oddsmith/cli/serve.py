"""`oddsmith serve`."""

from typing import Annotated

from typer import Option

from oddsmith.cli.arguments import ModelFile, UnseenLevels
from oddsmith.errors import OddsmithError


def serve(
    model_file: ModelFile,
    port: Annotated[
        int, Option(min=0, max=65535, help="The port to listen on. With 0, any free port is taken.")
    ] = 8000,
    host: Annotated[
        str, Option(help="The address to listen on. 0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    reasons: Annotated[
        int | None, Option(help="How many adverse reasons to add. A scorecard adds 4 by default.")
    ] = None,
    unseen: UnseenLevels = "auto",
    max_body: Annotated[
        str | None,
        Option(
            help="Refuse a request that is larger than this. By default it is 1MB for records, and "
            "64MB for a mail message.",
            metavar="SIZE",
        ),
    ] = None,
    spamd: Annotated[
        int | None,
        Option(
            min=0,
            max=65535,
            metavar="PORT",
            help="Also speak SpamAssassin's protocol on this port of this machine, for spamc, Exim "
            "and milters. They expect 783.",
        ),
    ] = None,
    allow_tell: Annotated[
        bool,
        Option("--allow-tell", help="Let any user of this machine teach the model with spamc -L."),
    ] = False,
) -> None:
    """Score JSON records over HTTP. If ODDSMITH_TOKEN is set, requests must bear it."""
    from oddsmith.service.server import run
    from oddsmith.util.memory import parse_size

    if allow_tell and spamd is None:
        raise OddsmithError("--allow-tell is for spamc. Give its port with --spamd.")
    most_bytes = None if max_body is None else int(parse_size(max_body))
    run(model_file, host, port, reasons, unseen, most_bytes, spamd, allow_tell)
