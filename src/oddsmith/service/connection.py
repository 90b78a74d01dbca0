"""An HTTP connection, held to the limits on clients.

uvicorn's quick parser has none, and its other parser is slower.
"""

from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from oddsmith.service.clients import Client
from oddsmith.service.limits import MOST_HEADER_BYTES

_MOST_UNANSWERED = 100
# Limits are checked after each piece of this size, so that none is passed by much.
_PIECE = 4096


class Connection(HttpToolsProtocol, Client):
    def __init__(self, *arguments: Any, most_body_bytes: int, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._most_body_bytes = most_body_bytes
        self._received = self._body = 0
        """The bytes so far of the request that is coming, and of its body."""
        self._unanswered = 0
        """The requests that have come whole. It is -1 if one was refused before its end."""
        self._plain_head = b""
        """A request's head without its offer of another protocol, until it is parsed again."""

    @property
    def is_waiting(self) -> bool:
        return self._unanswered <= 0 or self.transport.get_write_buffer_size() > 0

    @property
    def held_bytes(self) -> int:
        return self._body * (self._unanswered >= 0) + self.transport.get_write_buffer_size()

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.start_limits(self._most_body_bytes)

    def connection_lost(self, exc: Exception | None) -> None:
        self.end_limits()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        for start in range(0, len(data), _PIECE):
            self._parse(bytes(data[start : start + _PIECE]))
            # A chunked body has its own framing, which counts with the headers past a quarter.
            if self._received - 1.25 * self._body > MOST_HEADER_BYTES:
                self._refuse(431, f"Headers may have at most {MOST_HEADER_BYTES:,} bytes.")
            elif self._unanswered > _MOST_UNANSWERED:
                self.drop()
            if self.transport.is_closing():
                return
        if self._body > _PIECE:
            self.make_room()

    def pause_writing(self) -> None:
        super().pause_writing()
        self.make_room()

    def shutdown(self) -> None:
        super().shutdown()
        self.hurry()

    # What the parser and uvicorn call as a request passes.

    def on_headers_complete(self) -> None:
        method = self.parser.get_method()
        if not self.parser.should_upgrade() or method == b"CONNECT":
            super().on_headers_complete()
            return
        # Java's client offers HTTP/2 with each request, and the parser would then skip the body.
        first = b"%s %s HTTP/%s" % (method, self.url, self.parser.get_http_version().encode())
        kept = (b"%s: %s" % pair for pair in self.headers if pair[0] != b"upgrade")
        self._plain_head = b"\r\n".join([first, *kept, b"", b""])

    def on_body(self, body: bytes) -> None:
        self._body += len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._plain_head:
            self._received = self._body = 0
            self._unanswered += 1
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._unanswered -= 1
        self.waiting_since = self.loop.time()
        super().on_response_complete()

    def _parse(self, piece: bytes) -> None:
        self._received += len(piece)
        while piece:
            try:
                self.parser.feed_data(piece)
                return
            except httptools.HttpParserError:
                self._refuse(400, "This is not an HTTP request.")
                return
            except httptools.HttpParserUpgrade as offer:
                if not self._plain_head:
                    self.drop()
                    return
                piece, self._plain_head = self._plain_head + piece[offer.args[0] :], b""
                self.parser = httptools.HttpRequestParser(self)

    def _refuse(self, status: int, problem: str) -> None:
        body = b'{"problem":"%s"}' % problem.encode()
        head = b"HTTP/1.1 %d Refused\r\ncontent-type: application/json\r\nconnection: close\r\n"
        self.transport.write(head % status + b"content-length: %d\r\n\r\n%s" % (len(body), body))
        self.transport.close()
