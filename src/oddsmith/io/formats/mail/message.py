"""One message as a record: what a mail client shows of it, and what else it tells."""

import re
from typing import Any

from oddsmith.io.formats.mail.headers import Headers
from oddsmith.io.formats.mail.html import Shown, shown_of
from oddsmith.io.formats.mail.mime import Part, parts_of, shared_out

TEXTS = "subject", "body", "sender_domain", "headers", "links"
"""The predictors."""
BRIEF_TEXTS = "subject", "sender_domain", "links"
"""Those of a few words, each of which would otherwise outweigh many of the body's."""

# In characters.
_LONGEST_SOURCE, _LONGEST_BODY, _LONGEST_OTHER = 400_000, 100_000, 20_000
_MOST_LINKS = 1000
_LINK = re.compile(r"""(?:https?://|www\.)[^\s<>"]+""")
# A line that an mbox would take for the start of a message has a ">" put before it.
_ESCAPED = re.compile(r"(?m)^>(>*From )")


def record_of(content: bytes) -> dict[str, Any]:
    """The message's date, its `TEXTS` and its ID. Of a filter's report, those of what it wraps."""
    return readings_of(content)[-1]


def readings_of(content: bytes) -> list[dict[str, Any]]:
    """The message's record and, if it is SpamAssassin's report, that of the message within it."""
    parts = parts_of(content)
    records = [_record(parts)]
    attached = parts[0].get_payload() if parts[0].is_multipart() else ()
    for part in attached:
        if isinstance(part, Part) and part.parameter("x-spam-type") == "original":
            original = list(part.walk())[1:] or parts_of(part.content)
            return [*records, _record(original)]
    return records


def _record(parts: list[Part]) -> dict[str, Any]:
    # A multipart whose boundary never comes is shown as it is.
    leaves = [part for part in parts if not part.is_multipart()]
    texts = [part for part in leaves if part.get_content_maintype() in ("text", "multipart")]
    shown = _shown(texts)
    charsets = filter(None, (part.parameter("charset") for part in texts))
    headers = Headers(parts[0], next(charsets, None))
    body = "\n".join(filter(None, _within([each.text for each in shown], _LONGEST_BODY)))
    lines = [*headers.telling_lines(), *map(_description, parts)]
    links = [link for each in shown for link in each.links]
    return {
        "date": headers.date,
        "subject": headers.subject,
        "body": _ESCAPED.sub(r"\1", body.replace("\r\n", "\n")).strip(),
        "sender_domain": headers.sender_domain,
        "headers": "\n".join(shared_out(lines, _LONGEST_OTHER)),
        "links": "\n".join(shared_out(links[:_MOST_LINKS], _LONGEST_OTHER)),
        "message_id": headers.first("message-id"),
    }


def _shown(parts: list[Part]) -> list[Shown]:
    found = []
    for part, text in zip(parts, _within([e.text() for e in parts], _LONGEST_SOURCE), strict=True):
        kind = part.get_content_type()
        is_html = kind == "text/html" or (kind != "text/plain" and "</" in text)
        text, links = shown_of(text) if is_html else (text, [])
        found.append(Shown(text, [*links, *_LINK.findall(text)]))
    return found


def _within(texts: list[str], most: int) -> list[str]:
    """Padding with spaces is squeezed out before any words are cut."""
    if sum(map(len, texts)) > most:
        texts = [" ".join(text.split()) for text in texts]
    return shared_out(texts, most)


def _description(part: Part) -> str:
    words = part.get_content_type(), part.parameter("charset"), part.encoding, part.file_name
    return " ".join(["part:", *filter(None, words)]).encode(errors="replace").decode()
