"""One message as a record of what its sender wrote. No message is too malformed to give one."""

import email
import html
import re
from contextlib import suppress
from datetime import UTC, datetime
from email.header import decode_header
from email.message import Message
from email.utils import parsedate_to_datetime
from typing import Any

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
