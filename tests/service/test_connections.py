"""Slow, large and odd clients, on loopback."""

import asyncio
import json
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import pytest
import uvicorn

import oddsmith
from oddsmith.service import connection
from oddsmith.service.records import Scorer
from oddsmith.service.routes import Service
from oddsmith.service.turns import Turns
from oddsmith.service.watching import Watched

HEAD = b"POST /predict HTTP/1.1\r\nHost: localhost\r\n"
RECORD = b'{"x": 0}'
REQUEST = HEAD + b"Content-Length: 8\r\n\r\n" + RECORD
OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"


@pytest.fixture
def serving(tmp_path, monkeypatch):
    """In this process, so that a test can make a limit small."""
    oddsmith.from_equation("y ~ x", {"Intercept": 0, "x": 1}).save(path := tmp_path / "m.json")

    @contextmanager
    def run(**limits):
        for name, value in limits.items():
            monkeypatch.setattr(f"oddsmith.service.clients.{name}", value)
        watched = Watched(path, partial(Scorer, reasons=None, unseen="auto"))
        application = Service(watched, Turns(10**6), None, 10**6, 10**6, True).application()
        http = partial(connection.Connection, most_body_bytes=1_000_000)
        server = uvicorn.Server(uvicorn.Config(application, http=http, ws="none", log_config=None))
        with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as clients:
            address = listener.getsockname()
            thread = threading.Thread(target=lambda: asyncio.run(server.serve([listener])))
            thread.start()

            def client(sent=b""):
                link = clients.enter_context(socket.create_connection(address, 15))
                with suppress(ConnectionError):
                    link.sendall(sent)
                return link

            try:
                assert status_of(client(REQUEST)) == 200
                yield client
            finally:
                server.should_exit = True
                thread.join(15)  # While its clients are still connected.
            assert not thread.is_alive()

    return run


def received(link):
    """Nothing, if the service has dropped it."""
    with suppress(ConnectionError):
        return link.recv(100_000)
    return b""


def status_of(link):
    """Of one small answer, which is read to its end."""
    answer = received(link)
    while answer and not answer.endswith(b"}") and (more := received(link)):
        answer += more
    if answer.startswith(b"HTTP/1.1 200"):
        assert json.loads(answer.partition(b"\r\n\r\n")[2])["p_1"] == 0.5
    return int(answer.split()[1]) if answer else None


@pytest.mark.parametrize(
    "rest",
    [b"Content-Length: 8\r\n\r\n" + RECORD, b"Transfer-Encoding: chunked\r\n\r\n8\r\n" + RECORD],
    ids=["length", "chunks"],
)
def test_an_offer_of_http_2_is_passed_over(serving, rest):
    request = HEAD + OFFER + rest + b"\r\n0\r\n\r\n" * (b"chunked" in rest)
    with serving() as client:
        link = client()
        for each in request, REQUEST, request:
            link.sendall(each)
            assert status_of(link) == 200
        for at in range(len(request)):
            link.sendall(request[at : at + 1])
        assert status_of(link) == 200


def test_headers_have_a_limit(serving):
    def with_header(size):
        return HEAD + b"X-A: %s\r\n" % (b"a" * size) + REQUEST.removeprefix(HEAD)

    with serving() as client:
        assert status_of(client(with_header(60_000))) == 200
        assert status_of(client(with_header(70_000))) == 431
        assert status_of(client(b"\x16\x03\x01 a handshake for TLS")) == 400


@pytest.mark.parametrize("sent", [b"", HEAD, REQUEST[:-1]], ids=["nothing", "head", "body"])
def test_a_stalled_client_is_dropped(serving, sent):
    with serving(SECONDS_FOR_A_CLIENT=0.5) as client:
        assert received(client(sent)) == b""


def test_a_stalled_client_does_not_hold_up_the_shutdown(serving):
    with serving(SECONDS_FOR_A_CLIENT=1000, SECONDS_AT_SHUTDOWN=0.1) as client:
        stalled = client(REQUEST[:-1])
        assert status_of(client(REQUEST)) == 200
        watcher = stalled.dup()
    with watcher:
        assert received(watcher) == b""


@pytest.mark.parametrize(
    ("limit", "sent"),
    [
        ({"MOST_CONNECTIONS": 3}, HEAD),
        ({"_BODIES_HELD": 2}, HEAD + b"Content-Length: 999999\r\n\r\n" + b" " * 900_000),
    ],
    ids=["connections", "memory"],
)
def test_the_slowest_client_makes_room_for_a_new_one(serving, limit, sent):
    with serving(SECONDS_FOR_A_CLIENT=1000, SECONDS_AT_SHUTDOWN=0.1, **limit) as client:
        first, *_ = (client(sent) for _ in range(5))
        assert received(first) == b""
        assert status_of(client(REQUEST)) == 200


def test_a_flood_of_requests_that_are_never_read_is_dropped(serving):
    with serving() as client:
        link, answers = client(REQUEST * 1000), b""
        while more := received(link):
            answers += more
    assert answers.count(b"HTTP/1.1 200") < 1000
