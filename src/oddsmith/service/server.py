"""Listening on a port until a signal comes."""

import ipaddress
import signal
import socket
import sys
from functools import partial
from pathlib import Path
from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.options import Unseen
from oddsmith.service.records import Scorer
from oddsmith.service.watching import Watched

try:
    import uvicorn

    from oddsmith.service.access import TOKEN, Token
    from oddsmith.service.connection import SECONDS_AT_SHUTDOWN, Connection
    from oddsmith.service.routes import Service
except ImportError:
    raise OddsmithError(
        "Serving needs the serve extra: pip install '.[serve]' in the clone."
    ) from None


def run(
    path: Path, host: str, port: int, reasons: int | None, unseen: Unseen, most_bytes: int
) -> None:
    token = Token.of_environment()
    watched = Watched(path, partial(Scorer, reasons=reasons, unseen=unseen, most_bytes=most_bytes))
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise OddsmithError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Choose another."
        ) from None
    # Connections inherit this, without which each small answer would wait 40 ms for an
    # acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address, port = listener.getsockname()[:2]
    is_local = ipaddress.ip_address(address).is_loopback
    connection: Any = partial(Connection, most_body_bytes=most_bytes)
    settings = uvicorn.Config(
        Service(watched, token, most_bytes, is_local).application(),
        http=connection,
        ws="none",
        access_log=False,
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=int(4 * SECONDS_AT_SHUTDOWN),
    )
    # uvicorn finishes what is in hand and then passes the signal on. For a service it is no error.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    print(
        f"Serving {path} on http://{f'[{address}]' if ':' in address else address}:{port}",
        file=sys.stderr,
        flush=True,
    )
    if not (is_local or token):
        print(
            f"Note: anyone who can reach it may use it. Set {TOKEN}.", file=sys.stderr, flush=True
        )
    with listener:
        uvicorn.Server(settings).run([listener])
