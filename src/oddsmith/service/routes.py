"""What each route answers. Nothing here writes a record, or any part of a request, to a log."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qs

import jinja2
import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from oddsmith.errors import OddsmithError
from oddsmith.export.calculator.page import to_calculator
from oddsmith.service.access import TOKEN, Token, names_this_machine
from oddsmith.service.limits import TooLarge
from oddsmith.service.openapi import openapi
from oddsmith.service.records import Scorer, decoded
from oddsmith.service.turns import SMALL_BODY, Busy, Turns
from oddsmith.service.watching import Watched

_SECONDS_BETWEEN_LOOKS = 0.2
_MOST_CHOICES = 10_000
_ENVIRONMENT = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)


class Service:
    def __init__(
        self,
        watched: Watched,
        turns: Turns,
        token: Token | None,
        most_bytes: int,
        most_mail_bytes: int,
        is_local: bool,
    ) -> None:
        self._watched, self._turns, self._token = watched, turns, token
        self._most_bytes, self._most_mail_bytes = most_bytes, most_mail_bytes
        self._is_local = is_local

    def application(self) -> Starlette:
        routes = [
            Route("/predict", self.predict, methods=["POST"]),
            Route("/health", self.health),
            Route("/openapi.json", self.described),
            Route("/", self.calculator, methods=["GET", "POST"] if self._token else ["GET"]),
        ]
        handlers: dict[Any, Any] = {HTTPException: _refusal}
        return Starlette(routes=routes, exception_handlers=handlers, lifespan=self._watching)

    async def predict(self, request: Request) -> Response:
        self._admit(request)
        if request.headers.get("content-type", "").lower().startswith("message/rfc822"):
            return await self._of_message(request)
        body, scorer = await _body(request, self._most_bytes), self._watched.scorer
        if len(body) <= SMALL_BODY and (answer := scorer.quickly(_records(body))):
            return _json(answer)
        return await self._in_turn(lambda: _json(_answer(scorer, _records(body))))

    async def health(self, request: Request) -> Response:
        watched = self._watched
        return _json({"status": "ok", "loads": watched.loads, "stale": watched.is_stale})

    async def described(self, request: Request) -> Response:
        self._admit(request)
        return _json(openapi(self._watched.scorer, bool(self._token)))

    async def calculator(self, request: Request) -> Response:
        token, scorer = self._token, self._watched.scorer
        if token is None:
            self._admit(request)
        elif request.method == "POST":
            return await _sign_in(request, token)
        elif not (token.is_borne_by(request) or token.has_signed_in(request)):
            return _sign_in_page("This calculator needs the token of its service.")
        status, page = await self._in_turn(lambda: _calculator_page(scorer))
        # The model's file may change, so no copy of the page is to be used without asking.
        return HTMLResponse(page, status, {"cache-control": "private, no-cache"})

    def _admit(self, request: Request) -> None:
        if self._token:
            if not self._token.is_borne_by(request):
                raise HTTPException(401, "Send the token, as in Authorization: Bearer TOKEN.")
        elif self._is_local and not names_this_machine(request.headers.get("host", "localhost")):
            raise HTTPException(403, f"Call it as localhost, or set {TOKEN} to use another name.")

    async def _of_message(self, request: Request) -> Response:
        scorer = self._watched.scorer
        try:
            scorer.mail_filter  # noqa: B018
        except OddsmithError as error:
            raise HTTPException(415, str(error)) from None
        message = await _body(request, self._most_mail_bytes, "Send its first part.")
        return await self._in_turn(lambda: _json(scorer.of_message(message)), len(message))

    async def _in_turn(self, work: Callable[[], Any], size: int = 0) -> Any:
        try:
            return await self._turns.take(work, size)
        except Busy:
            raise HTTPException(
                503, "Too many requests are waiting. Try again in a moment."
            ) from None

    @asynccontextmanager
    async def _watching(self, app: Starlette) -> AsyncIterator[None]:
        async def watch() -> None:
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
                await asyncio.to_thread(self._watched.refresh)

        task = asyncio.create_task(watch())
        yield
        task.cancel()
        self._turns.stop()


async def _body(request: Request, most_bytes: int, remedy: str = "Send fewer records.") -> bytes:
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    try:
        if declared <= most_bytes:
            async for chunk in request.stream():
                body += chunk
                if len(body) > most_bytes:
                    break
    except ClientDisconnect:
        raise HTTPException(400, "The request was cut off.") from None
    if max(declared, len(body)) > most_bytes:
        raise HTTPException(413, f"A request may have at most {most_bytes:,} bytes. {remedy}")
    return bytes(body)


def _records(body: bytes) -> Any:
    try:
        records = decoded(body)
    except (ValueError, RecursionError):
        raise HTTPException(
            400, "The body is not JSON. Send a record, or a list of them."
        ) from None
    if not isinstance(records, dict | list):
        raise HTTPException(400, "Send a record, or a list of them.")
    return records


def _answer(scorer: Scorer, records: Any) -> Any:
    try:
        return scorer.all_of([records])[0] if isinstance(records, dict) else scorer.all_of(records)
    except TooLarge as error:
        raise HTTPException(413, str(error)) from None


async def _sign_in(request: Request, token: Token) -> Response:
    form = parse_qs((await _body(request, SMALL_BODY)).decode(errors="replace"))
    if not token.is_spelt(form.get("token", [""])[0].encode()):
        return _sign_in_page("That is not the token. Ask whoever runs this service.")
    response = RedirectResponse("./", 303)
    is_secure = request.url.scheme == "https"
    response.set_cookie(token.cookie_name, token.cookie, secure=is_secure, httponly=True)
    return response


def _sign_in_page(text: str) -> Response:
    page = _notice(heading="Sign in", text=text, asks_for_token=True)
    return HTMLResponse(page, 401, {"www-authenticate": "Bearer"})


@lru_cache(maxsize=1)
def _calculator_page(scorer: Scorer) -> tuple[int, bytes]:
    try:
        if sum(len(own.levels) for own in scorer.inputs.values()) > _MOST_CHOICES:
            raise OddsmithError(f"It has over {_MOST_CHOICES:,} levels, too many to choose among.")
        return 200, to_calculator(scorer.model).encode()
    except OddsmithError as error:
        text = f"{error} Programs can still send records to /predict."
        return 404, _notice(heading="This model has no calculator", text=text)


def _notice(**parts: Any) -> bytes:
    return _ENVIRONMENT.get_template("notice.html").render(parts).encode()


def _json(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


async def _refusal(request: Request, error: HTTPException) -> Response:
    hints = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}
    status = error.status_code
    return _json({"problem": error.detail}, status, error.headers or hints.get(status))
