"""Listening on a port until a signal comes."""

import asyncio
import ipaddress
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.options import Unseen
from oddsmith.result.result import Result
from oddsmith.service.clients import SECONDS_AT_SHUTDOWN
from oddsmith.service.limits import USUAL_BODY, USUAL_MESSAGE
from oddsmith.service.records import Scorer
from oddsmith.service.turns import Turns
from oddsmith.service.watching import Watched

try:
    import uvicorn

    from oddsmith.service.access import TOKEN, Token
    from oddsmith.service.connection import Connection
    from oddsmith.service.routes import Service
except ImportError:
    raise OddsmithError(
        "Serving needs the serve extra: pip install '.[serve]' in the clone."
    ) from None

_BACKLOG = 2048


class _Server(uvicorn.Server):
    """It may also listen for spamc, whose connections then count, and end, with the others."""

    spamd_listeners: tuple[socket.socket, ...] = ()
    spamd_connection: Callable[[set[Any]], asyncio.Protocol]

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in self.spamd_listeners:
            connection = partial(self.spamd_connection, self.server_state.connections)
            loop = asyncio.get_running_loop()
            self.servers.append(
                await loop.create_server(connection, sock=listener, backlog=_BACKLOG)
            )


def run(
    path: Path,
    host: str,
    port: int,
    reasons: int | None,
    unseen: Unseen,
    most_body: int | None,
    spamd_port: int | None = None,
    allows_tell: bool = False,
) -> None:
    token = Token.of_environment()
    most_bytes, most_mail_bytes = most_body or USUAL_BODY, most_body or USUAL_MESSAGE

    def scorer_of(model: Result) -> Scorer:
        scorer = Scorer(model, reasons, unseen, most_bytes)
        if spamd_port is not None:  # This refuses a model that is no filter, and warms one that is.
            scorer.mail_filter.verdict(b"Subject: a\nContent-Type: text/html\n\n<p>a</p>")
        if allows_tell:
            from oddsmith.filtering.learning import require_learner

            require_learner(model)
        return scorer

    watched, turns = Watched(path, scorer_of), Turns(most_bytes)
    listener = _listener(host, port)
    address, port = listener.getsockname()[:2]
    is_local = ipaddress.ip_address(address).is_loopback
    connection: Any = partial(Connection, most_body_bytes=most_bytes)
    settings = uvicorn.Config(
        Service(watched, turns, token, most_bytes, most_mail_bytes, is_local).application(),
        http=connection,
        ws="none",
        access_log=False,
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=int(4 * SECONDS_AT_SHUTDOWN),
    )
    server = _Server(settings)
    if spamd_port is not None:
        from oddsmith.service.spamd import Spamd, SpamdConnection

        spamd = Spamd(watched, turns, Turns(most_bytes) if allows_tell else None, most_mail_bytes)
        server.spamd_connection = partial(SpamdConnection, spamd, most_body_bytes=most_bytes)
        server.spamd_listeners = _on_loopback(spamd_port)
    # uvicorn finishes what is in hand and then passes the signal on. For a service it is no error.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    print(
        f"Serving {path} on http://{f'[{address}]' if ':' in address else address}:{port}",
        file=sys.stderr,
        flush=True,
    )
    for each in server.spamd_listeners[:1]:
        print(
            f"Serving spamc on 127.0.0.1 port {each.getsockname()[1]}", file=sys.stderr, flush=True
        )
    if not (is_local or token):
        print(
            f"Note: anyone who can reach it may use it. Set {TOKEN}.", file=sys.stderr, flush=True
        )
    with listener:
        server.run([listener])


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise OddsmithError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Choose another."
        ) from None
    # Connections inherit this, without which each small answer would wait 40 ms for an
    # acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _on_loopback(port: int) -> tuple[socket.socket, ...]:
    """spamc has no way to show a token, so only this machine may use it, by either address."""
    first = _listener("127.0.0.1", port)
    with suppress(OddsmithError):
        return first, _listener("::1", first.getsockname()[1])
    return (first,)
