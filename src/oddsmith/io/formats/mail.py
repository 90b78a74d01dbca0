"""Single messages, mbox files and Maildirs, as one table with a row for each message."""

import email
import html
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from email.header import decode_header
from email.message import Message
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from oddsmith.io.dialect import Dialect
from oddsmith.io.formats.frames import from_arrow
from oddsmith.io.table import Table
from oddsmith.notes.base import Note
from oddsmith.notes.columns import FilesWithoutMail
from oddsmith.util.memory import require_memory

TEXTS = "subject", "body", "sender_domain"
"""The predictors. They include no header that a server or a filter added on the way."""

# Each of these patterns also matches up to the end of the text, so that an unclosed tag cannot make
# the search quadratic.
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1\s*>|\Z)", re.I | re.S)
_BREAK = re.compile(
    r"</?(?:p|br|div|t[dhr]|table|h[1-6r]|li|[uod]l|d[dt]|blockquote|pre|title|option|center|body|img)\b[^>]*>?",
    re.I,
)
_TAG = re.compile(r"<[a-z/!?][^>]*>?", re.I)
_BLANK_LINE, _SPACED_NAME = re.compile(rb"(?m)^\r?\n"), re.compile(rb"(?m)^([\w-]+)[ \t]+:")
_DOMAIN = re.compile(r"@([\w.-]+)")
# What a filter puts before a subject, as in "[SPAM]" and "*****SPAM(7.2)*****".
_VERDICT = re.compile(
    r"[\[{(*]{1,9} ?(?:\w{1,12} )?(?:spam|junk)[^\w\]}*]?[\d.]{0,6}\)? ?[\]})*]{1,9}:?\s*"
    r"|^SPAM:\s*",
    re.I,
)
# Mail that declares the first of each pair is often in the second, which includes it.
_WIDER = {"iso-8859-1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932"}
_ENVELOPE = rb"From [^\n]{0,300}\d:\d\d[^\n]{0,60}\n(?=[!-9;-~]+:)"
_FIELD = rb"[\w-]+:[^\n]*\n(?:[ \t][^\n]*\n)*+"
_KNOWN = rb"(?=(?i:from|to|subject|date|received|return-path|message-id|mime-version):)"
MAIL_START = rb"(?:\xef\xbb\xbf)?(?:%s|(?=%s(?:%s|\r?\n))(?:%s)*?%s)" % (
    _ENVELOPE,
    _FIELD,
    _FIELD,
    _FIELD,
    _KNOWN,
)
"""The first line of an mbox; or else headers, at least one of which only a message would have."""
_NEXT_MESSAGE = re.compile(rb"(?<=\n)(?=%s)" % _ENVELOPE)
_MBOX_ENDINGS = ".mbox", ".mbx"
# The folders of a Maildir that hold its messages.
_BOXES = "cur", "new"
_LOOKED_AT, _FIRST_BYTES = 12, 2**15


def head_of(content: bytes) -> bytes:
    """The headers: all that comes before the first blank line."""
    return content[: blank.start()] if (blank := _BLANK_LINE.search(content)) else content


def record_of(content: bytes) -> dict[str, Any]:
    """The message's date, its `TEXTS` and its ID."""
    content = content.removeprefix(b"\xef\xbb\xbf")
    head = head_of(content)
    # The standard library would take an old-fashioned "Name : value" for the start of the body.
    content = _SPACED_NAME.sub(rb"\1:", head) + content[len(head) :]
    try:
        message = email.message_from_bytes(content)
        parts = list(map(_text_of, message.walk()))
    except Exception:
        # For example, its parts are nested too deep. Its raw text is still worth scoring.
        message, parts = Message(), [_decoded(content, None)]
    headers = {name.lower(): value for name, value in reversed(list(message.raw_items()))}
    body = "\n".join(filter(None, parts))
    domains = _DOMAIN.findall(_header(headers.get("from", "")))
    received_at = headers.get("received", "").rpartition(";")[2]
    return {
        "date": _date(headers.get("date", "")) or _date(received_at),
        "subject": _VERDICT.sub("", " ".join(_header(headers.get("subject", "")).split())),
        "body": re.sub(r"(?m)^>(>*From )", r"\1", body.replace("\r\n", "\n")).strip(),
        "sender_domain": domains[-1].lower() if domains else "",
        "message_id": _header(headers.get("message-id", "")).strip(),
    }


def _text_of(part: Message) -> str:
    """The text that a reader would see of one part of a message."""
    kind = part.get_content_type()
    # A multipart whose boundary never comes is shown as it is.
    if part.is_multipart() or not kind.startswith(("text/", "multipart/")):
        return ""
    payload = part.get_payload(decode=True)
    text = _decoded(payload if isinstance(payload, bytes) else b"", part.get_content_charset())
    if kind == "text/plain" or not (kind == "text/html" or "</" in text):
        return text
    return html.unescape(_TAG.sub("", _BREAK.sub(" ", _HIDDEN.sub("", text))))


def _decoded(content: bytes, charset: str | None) -> str:
    declared = "utf-8" if charset in (None, "us-ascii") else _WIDER.get(str(charset), str(charset))
    try:
        text = content.decode(declared, "strict" if declared == "utf-8" else "replace")
    except (LookupError, ValueError):
        text = content.decode("cp1252", "replace")
    return text.encode(errors="replace").decode()  # UTF-7 can spell half a character.


def _header(value: str) -> str:
    text = _decoded(value.encode("ascii", "surrogateescape"), None)[:10_000]
    with suppress(Exception):
        # An encoded word that is malformed stays as it is.
        return "".join(
            each if isinstance(each, str) else _decoded(each, charset or "raw-unicode-escape")
            for each, charset in decode_header(text)
        )
    return text


def _date(value: str) -> datetime | None:
    with suppress(ValueError, OverflowError, IndexError):
        moment = parsedate_to_datetime(value)
        moment = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
        return moment if 1970 <= moment.year < 2200 else None
    return None


def are_mail(paths: Sequence[Path]) -> bool:
    """Whether a third of a sample are mail, as mail programs keep other files beside messages."""
    sample = paths[:: (len(paths) // _LOOKED_AT) | 1]
    return 3 * sum(map(_is_mail, sample)) >= len(sample) > 0


def _is_mail(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):  # A pipe can be read only once.
        return False
    if path.suffix.lower() in (".eml", *_MBOX_ENDINGS):
        return True
    maildir = path.parent.parent
    if path.parent.name in _BOXES and (maildir / "cur").is_dir() and (maildir / "tmp").is_dir():
        return True
    with path.open("rb") as file:
        return bool(re.match(MAIL_START, file.read(_FIRST_BYTES)))


def message_files(paths: Sequence[Path]) -> tuple[list[Path], list[Note]]:
    """Those of the `paths` that hold mail, and a note if any others are left out."""
    maildirs = {path.parent.parent for path in paths if path.parent.name in _BOXES}

    def is_housekeeping(path: Path) -> bool:
        """A Maildir keeps its indexes at its top, and messages that are still arriving in tmp."""
        folder = path.parent
        return folder in maildirs or (folder.name == "tmp" and folder.parent in maildirs)

    candidates = [path for path in paths if not is_housekeeping(path)]
    certain = set(filter(_is_mail, candidates))
    # A file that is named like the messages is one, however malformed.
    endings = {path.suffix for path in certain}
    kept = [path for path in candidates if path.suffix in endings]
    left_out = len(candidates) - len(kept)
    return kept, [FilesWithoutMail(left_out)] if left_out else []


def messages_in(paths: Sequence[Path], top: Path) -> Iterator[tuple[str, str, bytes]]:
    """Each message's folder, its file and its bytes."""
    for path in paths:
        require_memory(4 * path.stat().st_size, f"Reading {path}", "Split the mailbox.")
        is_single = path.parent.name in _BOXES or path.suffix.lower() == ".eml"
        messages = [path.read_bytes()] if is_single else split_mbox(path.read_bytes())
        is_mbox = len(messages) > 1 or path.suffix.lower() in _MBOX_ENDINGS
        folder = _folder_of(path, top, is_mbox).removeprefix(".")
        yield from ((folder, str(path), each) for each in messages)


def _folder_of(path: Path, top: Path, is_mbox: bool) -> str:
    """The name that gives a message its class, such as "spam".

    It is that of the first folder below the `top`. Failing that it is the name of the mbox file, or
    of the folder that the message is in.
    """
    below = [name for name in path.absolute().relative_to(top).parts[:-1] if name not in _BOXES]
    if below:
        return below[0]
    if is_mbox:
        return path.stem
    return next((name for name in reversed(path.absolute().parts[:-1]) if name not in _BOXES), "")


def split_mbox(content: bytes) -> list[bytes]:
    """Split only at a whole envelope line, as many programs leave "From " in a body as it is."""
    if content.startswith(b"From "):
        return _NEXT_MESSAGE.split(content)
    return [content] if content else []


def mail_table(
    messages: Iterable[tuple[str | None, str, bytes]], dialect: Dialect, notes: Sequence[Note] = ()
) -> Table:
    """From each message's folder, its file and its bytes."""

    def printable(name: str | None) -> str | None:
        return name and name.encode(errors="replace").decode()

    records: list[dict[str, Any]] = [
        {"folder": printable(folder), "file": printable(file), **record_of(content)}
        for folder, file, content in messages
    ]
    kinds = {"folder": pa.string(), "file": pa.string(), "date": pa.timestamp("s", "UTC")}
    cells = pa.Table.from_pylist(
        records,
        pa.schema(kinds | dict.fromkeys([*TEXTS, "message_id"], pa.large_string())),
    )
    table = from_arrow(cells, dialect, typed=True, notes=tuple(notes))
    # Even the sender's domain is hashed as text, since a category's levels would be saved in the
    # model.
    return replace(
        table,
        defaults={"time": ("date",), "text": TEXTS, "exclude": ("file", "date", "message_id")},
    )


def read_mail(content: bytes, source: Any, dialect: Dialect) -> Table:
    """From the content of one file: a message or an mbox."""
    return mail_table(((None, str(source), each) for each in split_mbox(content)), dialect)
