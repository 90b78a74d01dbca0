"""`oddsmith serve`."""

from typing import Annotated

from typer import Option

from oddsmith.cli.arguments import ModelFile, UnseenLevels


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
        str, Option(help="Refuse a request that is larger than this.", metavar="SIZE")
    ] = "1MB",
) -> None:
    """Score JSON records over HTTP. If ODDSMITH_TOKEN is set, requests must bear it."""
    from oddsmith.service.server import run
    from oddsmith.util.memory import parse_size

    run(model_file, host, port, reasons, unseen, int(parse_size(max_body)))
