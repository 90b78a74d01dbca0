"""The routes and the server. Nothing here writes a record, or any part of a request, to a log."""

import asyncio
import hmac
import ipaddress
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import msgspec

from oddsmith.errors import OddsmithError
from oddsmith.output.calculator import to_calculator
from oddsmith.service.description import openapi
from oddsmith.service.records import Scorer
from oddsmith.service.watching import Watched
from oddsmith.spec import Unseen

try:
    import uvicorn
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.requests import ClientDisconnect, Request
    from starlette.responses import HTMLResponse, Response
    from starlette.routing import Route
except ImportError:
    raise OddsmithError(
        "Serving needs the serve extra: pip install '.[serve]' in the clone."
    ) from None

Endpoint = Callable[[Request], Awaitable[Response]]
TOKEN = "ODDSMITH_TOKEN"
_SECONDS_BETWEEN_LOOKS = 0.2


def run(
    path: Path, host: str, port: int, reasons: int | None, unseen: Unseen, most_bytes: int
) -> None:
    if (token := os.environ.get(TOKEN)) == "":
        raise OddsmithError(f"{TOKEN} is set but empty. Give it a secret, or unset it.")
    watched = Watched(path, partial(Scorer, reasons=reasons, unseen=unseen))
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
    print(
        f"Serving {path} on http://{f'[{address}]' if ':' in address else address}:{port}",
        file=sys.stderr,
        flush=True,
    )
    if not (is_local or token):
        print(
            f"Note: anyone who can reach it may use it. Set {TOKEN}.", file=sys.stderr, flush=True
        )
    app = application(watched, token, most_bytes, is_local)
    # uvicorn finishes what is in hand and then passes the signal on. For a service it is no error.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    with listener:
        uvicorn.Server(
            uvicorn.Config(app, access_log=False, log_level="warning", server_header=False)
        ).run([listener])


def application(watched: Watched, token: str | None, most_bytes: int, is_local: bool) -> Starlette:
    def guarded(endpoint: Endpoint) -> Endpoint:
        async def answer(request: Request) -> Response:
            if token:
                scheme, _, given = request.headers.get("authorization", "").partition(" ")
                if scheme.lower() != "bearer" or not hmac.compare_digest(
                    given.encode("latin-1"), token.encode()
                ):
                    return _refusal(401, "Send the token, as in Authorization: Bearer TOKEN.")
            elif is_local and not _names_this_machine(request.headers.get("host", "localhost")):
                # A web page could otherwise reach it by pointing a name of its own here.
                return _refusal(403, f"Call it as localhost, or set {TOKEN} to use another name.")
            return await endpoint(request)

        return answer

    async def predict(request: Request) -> Response:
        too_large = partial(
            _refusal, 413, f"A request may have at most {most_bytes:,} bytes. Send fewer records."
        )
        if int(request.headers.get("content-length", 0)) > most_bytes:
            return too_large()
        body = bytearray()
        try:
            async for chunk in request.stream():
                if len(body) + len(chunk) > most_bytes:
                    return too_large()
                body += chunk
            records = msgspec.json.decode(body)
        except (ValueError, RecursionError, ClientDisconnect):
            return _refusal(400, "The body is not JSON. Send a record, or a list of them.")
        scorer = watched.scorer
        if isinstance(records, list):
            return _json(await run_in_threadpool(scorer.all_of, records))
        if not isinstance(records, dict):
            return _refusal(400, "Send a record, or a list of them.")
        return _json(
            scorer.quickly(records) or (await run_in_threadpool(scorer.all_of, [records]))[0]
        )

    async def health(request: Request) -> Response:
        return _json({"status": "ok", "loads": watched.loads, "stale": watched.is_stale})

    async def described(request: Request) -> Response:
        return _json(openapi(watched.scorer, bool(token)))

    async def calculator(request: Request) -> Response:
        try:
            return HTMLResponse(await run_in_threadpool(page, watched.scorer))
        except OddsmithError as error:
            return _refusal(404, f"This model has no calculator. {error}")

    @lru_cache(maxsize=1)
    def page(scorer: Scorer) -> str:
        return to_calculator(scorer.model)

    @asynccontextmanager
    async def watching(app: Starlette) -> AsyncIterator[None]:
        async def watch() -> None:
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
                await asyncio.to_thread(watched.refresh)

        task = asyncio.create_task(watch())
        yield
        task.cancel()

    routes = [
        Route("/predict", guarded(predict), methods=["POST"]),
        Route("/health", health),
        Route("/openapi.json", guarded(described)),
        Route("/", guarded(calculator)),
    ]
    return Starlette(routes=routes, lifespan=watching)


@lru_cache(maxsize=16)
def _names_this_machine(host: str) -> bool:
    name = host.rpartition("]")[0][1:] if host.startswith("[") else host.partition(":")[0]
    try:
        return name.lower() == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def _refusal(status: int, problem: str) -> Response:
    return _json(
        {"problem": problem}, status, {"www-authenticate": "Bearer"} if status == 401 else None
    )
