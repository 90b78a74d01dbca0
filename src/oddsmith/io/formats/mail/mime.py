"""A message's parts, as the standard library parses them, within bounds on the work.

A message that is past a bound is read in part, and never refused.
"""

import binascii
import re
from collections.abc import Sequence
from contextlib import suppress
from email import policy
from email.feedparser import BytesFeedParser
from email.message import Message
from functools import lru_cache
from typing import Any, AnyStr

from oddsmith.io.formats.mail.charsets import decoded
from oddsmith.util.caching import cached_property

_MOST_BYTES, _MOST_LINES, _MOST_SECTIONS = 2**20, 30_000, 2000
_MOST_PARTS, _MOST_DEPTH = 200, 16
# In characters: of one header that describes a part, and of all such headers in a message.
_LONGEST_DESCRIPTION, _ALL_DESCRIPTIONS = 1000, 16_000

# A section starts the message, or follows what may be a boundary between parts.
_BETWEEN_SECTIONS = b"\n--"
_SPACED_NAME = re.compile(rb"(?m)^([\w-]++)[ \t]++:")
_UP_TO_LAST_HEADER = re.compile(rb"(?s).*\n[!-9;-~]++:")
_STRAY_LINE = re.compile(rb"\n(?![!-9;-~]++:|[ \t])")
# A boundary is parsed as a stand-in. Senders leave out the quotes that one such as "----=_1" needs,
# and without it most headers are ones that have been parsed before.
_BOUNDARY, _STAND_IN = re.compile(r'(?i)(;\s*+boundary\s*+=\s*+"?)([^\s";()\\]++)'), "~"
_NOT_BASE64 = re.compile(rb"[^A-Za-z0-9+/=]+")


class _Spent(Exception):
    """The message has had its share of the work."""


class Part(Message):
    """Its type, encoding and disposition are read by the modern policy, which knows comments."""

    def __init__(self, reading: "_Reading") -> None:
        super().__init__()
        self._reading, self._depth = reading, 0
        self._descriptions: dict[str, Any] = {}

    def attach(self, payload: Any) -> None:
        payload._depth = self._depth + 1
        super().attach(payload)

    def get_content_type(self) -> str:
        header = self._description("content-type")
        kind = header.content_type if header else self.get_default_type()
        # What is nested too deep is read as it stands.
        holds_parts = kind.startswith(("multipart/", "message/"))
        return "text/plain" if holds_parts and self._depth >= _MOST_DEPTH else kind

    def get_boundary(self, failobj: Any = None) -> Any:
        boundary = self.parameter("boundary")
        if written := _BOUNDARY.search(self.headers.get("content-type", "")[:_LONGEST_DESCRIPTION]):
            boundary = boundary.replace(_STAND_IN, written[2], 1)
        return boundary.rstrip() or failobj

    def parameter(self, name: str, header: str = "content-type") -> str:
        found = self._description(header)
        return found.params.get(name, "") if found else ""

    @property
    def file_name(self) -> str:
        return self.parameter("filename", "content-disposition") or self.parameter("name")

    @cached_property
    def headers(self) -> dict[str, str]:
        """The first header of each name, as it was written, by its name in lower case."""
        return {name.lower(): value for name, value in reversed(list(self.raw_items()))}

    @property
    def encoding(self) -> str:
        header = self._description("content-transfer-encoding")
        return header.cte if header else ""

    @cached_property
    def content(self) -> bytes:
        """The bytes that it was sent to carry."""
        encoding = self.encoding
        del self["content-transfer-encoding"]
        self["content-transfer-encoding"] = "8bit" if encoding == "base64" else encoding
        content: Any = self.get_payload(decode=True) or b""
        return _from_base64(content) if encoding == "base64" else content

    def text(self) -> str:
        return decoded(self.content, self.parameter("charset"))

    def _description(self, name: str) -> Any:
        if name not in self._descriptions:
            value = self.headers.get(name, "")[:_LONGEST_DESCRIPTION]
            self._descriptions[name] = value and self._reading.described(name, value)
        return self._descriptions[name]


class _Reading:
    """What has been read of one message."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._described = 0

    def new_part(self, policy: object = None) -> Part:
        if len(self.parts) > _MOST_PARTS:
            raise _Spent
        self.parts.append(Part(self))
        return self.parts[-1]

    def described(self, name: str, value: str) -> Any:
        self._described += len(value)
        value = _BOUNDARY.sub(lambda found: found[1] + _STAND_IN, value.replace("\n", ""), 1)
        return _parsed_header(name, value) if self._described <= _ALL_DESCRIPTIONS else None


def parts_of(content: bytes) -> list[Part]:
    """The message itself, and then each part within it, in order."""
    reading = _Reading()
    parser = BytesFeedParser(reading.new_part)
    reading.parts.clear()  # The parser makes one part to try its factory.
    with suppress(_Spent):
        parser.feed(_prepared(content))
        parser.close()
    return reading.parts


def shared_out(pieces: Sequence[AnyStr], most: int) -> list[AnyStr]:
    """The longest pieces cut short, so that all together have no more than `most`."""
    longest = _fair_share(list(map(len, pieces)), most)
    return [piece[:longest] for piece in pieces]


def _fair_share(sizes: Sequence[int], most: int) -> int:
    """The largest size to which pieces can be cut, if they are to have `most` in all."""
    for place, size in enumerate(sorted(sizes)):
        if size > (share := most // (len(sizes) - place)):
            return share
        most -= size
    return max(sizes, default=0)


def _prepared(content: bytes) -> bytes:
    """The message within the bounds on bytes and lines, with headers that the parser can follow.

    Each section gets its share, so that a large attachment does not crowd out the text after it.
    """
    sections = content.removeprefix(b"\xef\xbb\xbf").split(_BETWEEN_SECTIONS, _MOST_SECTIONS)
    sections = [
        each.removesuffix(b"\r").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        for each in shared_out(sections, _MOST_BYTES)
    ]
    lines = _fair_share([each.count(b"\n") for each in sections], _MOST_LINES)
    return _BETWEEN_SECTIONS.join(_mended(_within(each, lines)) for each in sections)


def _within(section: bytes, lines: int) -> bytes:
    """Lines past so many are run together, as the parser's time goes by lines."""
    if section.count(b"\n") <= lines:
        return section
    *first, rest = section.split(b"\n", lines)
    return b"\n".join([*first, rest.replace(b"\n", b" ")])


def _mended(section: bytes) -> bytes:
    """The parser ends the headers at a line that is not one, but a mail client reads on."""
    head, gap, body = section.partition(b"\n\n")
    if not gap or section.startswith(b"\n"):
        return section
    head = _SPACED_NAME.sub(rb"\1:", head)
    # A stray line continues the header before it. After the last header, it starts the text.
    end = found.end() if (found := _UP_TO_LAST_HEADER.match(head)) else 0
    return _STRAY_LINE.sub(b"\n ", head[:end]) + head[end:] + gap + body


@lru_cache(maxsize=1024)
def _parsed_header(name: str, value: str) -> Any:
    try:
        return policy.default.header_factory(name, value)
    except Exception:  # The parser fails in many ways on what is malformed.
        kind, parameters, _ = value.partition(";")
        return _parsed_header(name, kind) if parameters else None


def _from_base64(content: bytes) -> bytes:
    """A mail client reads on past padding and stray characters, where the library stops."""
    runs = _NOT_BASE64.sub(b"", content).split(b"=")
    whole = (run[:-1] if len(run) % 4 == 1 else run for run in runs if run)
    return b"".join(binascii.a2b_base64(run + b"==") for run in whole)
