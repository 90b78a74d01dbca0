"""SpamAssassin's protocol, in which a connection carries one request and one answer.

On any failure the answer is an error or nothing, and the client then keeps the message as it was.
"""

import asyncio
import re
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import EX_DATAERR, EX_PROTOCOL, EX_SOFTWARE, EX_TEMPFAIL, EX_UNAVAILABLE
from typing import Any, NamedTuple

from oddsmith.errors import OddsmithError
from oddsmith.filtering.learning import learn
from oddsmith.filtering.marking import with_status
from oddsmith.filtering.verdict import REQUIRED_POINTS, Verdict
from oddsmith.service.clients import Client
from oddsmith.service.limits import MOST_HEADER_BYTES
from oddsmith.service.turns import SMALL_BODY, Busy, Turns
from oddsmith.service.watching import Watched

_FIRST_LINE = re.compile(
    r"(CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|TELL|PING|SKIP) SPAMC/(\d\.\d)"
)
_END_OF_REQUEST_HEAD = re.compile(rb"\n\r?\n")
# Where spamc puts the body back, after it has asked for the headers alone.
_END_OF_MESSAGE_HEAD = re.compile(rb"\r\n\r\n|\n\n|\Z")
_OK = b"SPAMD/1.1 0 EX_OK\r\n"


class Refusal(Exception):
    def __init__(self, status: int, why: str) -> None:
        self.answer = f"SPAMD/1.0 {status} {why}\r\n".encode()


class Request(NamedTuple):
    command: str
    version: str
    headers: dict[str, str]
    length: int | None
    """That of the message. With none, it ends when the client stops sending."""

    @classmethod
    def of(cls, head: bytes) -> "Request":
        first, *lines = head.decode("latin-1").lower().split("\n")
        pairs = (line.partition(":") for line in lines)
        headers = {name.strip(): value.strip() for name, _, value in pairs}
        known, length = _FIRST_LINE.fullmatch(first.strip().upper()), headers.get("content-length")
        if not known or not (length is None or re.fullmatch("[0-9]{1,18}", length)):
            raise Refusal(EX_PROTOCOL, "This is not a request of spamc")
        if known[1] in ("PING", "SKIP"):
            length = "0"
        return cls(known[1], known[2], headers, None if length is None else int(length))


@dataclass(frozen=True)
class Spamd:
    """What each request is answered."""

    watched: Watched
    scoring: Turns
    learning: Turns | None
    """It has its own turns, so that no message waits for it. It is `None` if it is not allowed."""
    most_bytes: int

    def require_small(self, size: int) -> None:
        if size > self.most_bytes:
            raise Refusal(EX_DATAERR, f"A message may have at most {self.most_bytes} bytes")

    def answer(self, request: Request, content: bytes) -> bytes:
        if request.command in ("PING", "SKIP"):
            return b"SPAMD/1.5 0 PONG\r\n" if request.command == "PING" else b""
        message = self._unpacked(request, content)
        if request.command == "TELL":
            return self._told(request, message)
        verdict = self.watched.scorer.mail_filter.verdict(message)
        score = f"{verdict.is_spam} ; {verdict.points:.1f} / {REQUIRED_POINTS:.1f}"
        body = _body(request.command, message, verdict)
        # Exim, which speaks version 1.2, cannot read a report that has a length.
        has_length = request.command == "PROCESS" or (
            request.command != "CHECK" and request.version > "1.2"
        )
        length = b"Content-length: %d\r\n" % len(body) if has_length else b""
        return b"%s%sSpam: %s\r\n\r\n%s" % (_OK, length, score.encode(), body)

    def turns_for(self, request: Request, content: bytes) -> Turns | None:
        """Where the request must wait, unless it can be answered at once."""
        if request.command == "TELL":
            return self.learning
        return self.scoring if len(content) > SMALL_BODY or "compress" in request.headers else None

    def _unpacked(self, request: Request, content: bytes) -> bytes:
        if "compress" not in request.headers:
            return content
        unpacker = zlib.decompressobj()
        try:
            message = unpacker.decompress(content, self.most_bytes + 1)
        except zlib.error:
            message = b""
        self.require_small(len(message))
        if not unpacker.eof:
            raise Refusal(EX_PROTOCOL, "The message is not sound zlib")
        return message

    def _told(self, request: Request, message: bytes) -> bytes:
        if not self.learning:
            # spamc shows only its exit status.
            print("Did not learn a message, as --allow-tell is off.", file=sys.stderr, flush=True)
            raise Refusal(EX_UNAVAILABLE, "Learning is off: serve with --allow-tell")
        kind, places = request.headers.get("message-class"), request.headers.get("set", "")
        if kind not in ("spam", "ham") or "local" not in places:
            raise Refusal(EX_UNAVAILABLE, "A message can only be learnt, as spam or as ham")
        try:
            learn(self.watched.path, message, kind == "spam")
        except OddsmithError as error:
            print(f"Did not learn a message. {error}", file=sys.stderr, flush=True)
            raise Refusal(EX_TEMPFAIL, "It could not be learnt: see the service's log") from None
        self.watched.refresh()
        return _OK + b"DidSet: local\r\n\r\n"


def _body(command: str, message: bytes, verdict: Verdict) -> bytes:
    if command == "PROCESS":
        return with_status(message, verdict)
    if command == "HEADERS":
        end = _END_OF_MESSAGE_HEAD.search(message)
        return with_status(message[: end and end.end()], verdict)
    if command == "SYMBOLS":
        return b"ODDSMITH_SPAM" if verdict.is_spam else b"ODDSMITH_HAM"
    if command == "REPORT" or (command == "REPORT_IFSPAM" and verdict.is_spam):
        report = b"The probability of spam is %.6f, and the threshold is %.6f.\n"
        return report % (verdict.risk, verdict.threshold)
    return b""


class SpamdConnection(asyncio.Protocol, Client):
    def __init__(self, spamd: Spamd, connections: set[Any], most_body_bytes: int) -> None:
        self._spamd, self._most_body_bytes = spamd, most_body_bytes
        self.connections, self.loop = connections, asyncio.get_running_loop()
        self._received = bytearray()
        self._request: Request | None = None
        self._task: asyncio.Task[None] | None = None
        self._is_reading, self._is_working, self._has_ended = True, False, False

    @property
    def is_waiting(self) -> bool:
        return not self._is_working

    @property
    def held_bytes(self) -> int:
        return len(self._received) + self.transport.get_write_buffer_size()

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self.connections.add(self)
        self.start_limits(self._most_body_bytes)

    def connection_lost(self, exc: Exception | None) -> None:
        self.connections.discard(self)
        self.end_limits()

    def data_received(self, data: bytes) -> None:
        if self._is_reading:
            self._received += data
            self._send(_safely(self._read))

    def eof_received(self) -> bool:
        self._has_ended = True
        if self._is_reading:
            self._send(_safely(self._read))
        return self._is_working  # The connection stays open only for an answer still to come.

    def pause_writing(self) -> None:
        self.make_room()

    def shutdown(self) -> None:
        self.hurry()

    def _read(self) -> bytes | None:
        """The answer, if the request is whole and can be answered at once."""
        request = self._request = self._request or self._head()
        size = len(self._received)
        if request:
            self._spamd.require_small(size if request.length is None else request.length)
        if not request or (
            not self._has_ended if request.length is None else size < request.length
        ):
            if self._has_ended:
                raise Refusal(EX_PROTOCOL, "The request was cut off")
            self.make_room()
            return None
        content = bytes(memoryview(self._received)[: request.length])
        work = partial(self._spamd.answer, request, content)
        if not (turns := self._spamd.turns_for(request, content)):
            return work()
        self._received, self._is_reading, self._is_working = bytearray(), False, True
        self._task = self.loop.create_task(self._in_turn(turns, work, size))
        return None

    def _head(self) -> Request | None:
        if not (end := _END_OF_REQUEST_HEAD.search(self._received, 0, MOST_HEADER_BYTES)):
            if len(self._received) >= MOST_HEADER_BYTES:
                raise Refusal(EX_PROTOCOL, "The request's headers are too long")
            return None
        head, self._received = self._received[: end.start()], self._received[end.end() :]
        return Request.of(bytes(head))

    async def _in_turn(self, turns: Turns, work: Callable[[], bytes], size: int) -> None:
        try:
            self._send(await turns.take(partial(_safely, work), size))
        except Busy:
            self._send(Refusal(EX_TEMPFAIL, "Too many messages are waiting").answer)

    def _send(self, answer: bytes | None) -> None:
        if answer is None or self.transport.is_closing():
            return
        self._received, self._is_reading, self._is_working = bytearray(), False, False
        self.waiting_since = self.loop.time()
        self.transport.write(answer)
        # To close while the client still sends would reset the connection, and lose the answer.
        if self._has_ended:
            self.transport.close()
        else:
            try:
                self.transport.write_eof()
            except OSError:
                self.drop()


def _safely(work: Callable[[], bytes | None]) -> bytes | None:
    try:
        return work()
    except Refusal as refusal:
        return refusal.answer
    except Exception as error:  # Its text might quote the message, so only its type is given.
        return Refusal(EX_SOFTWARE, f"It failed ({type(error).__name__})").answer
