"""The bytes of a message's parts and headers, as text."""

from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header

import webencodings

# Mail clients read these, which the web has dropped.
_ONLY_IN_MAIL = "utf-7", "iso-2022-kr", "hz-gb-2312"


def decoded(content: bytes, charset: str | None) -> str:
    """Text in its declared character set. With none that is known, it is UTF-8 or Windows-1252."""
    name = (charset or "").strip().lower().encode("ascii", "replace").decode()
    if name in _ONLY_IN_MAIL:
        # UTF-7 can spell half a character, which could not be stored.
        return content.decode(name, "replace").encode(errors="replace").decode()
    known = webencodings.lookup(name)
    if name in ("us-ascii", "ascii") or not known or known.name == "replacement":
        return _undeclared(content, "windows-1252")
    return webencodings.decode(content, known)[0]


def header_text(value: str, charset: str | None) -> str:
    """A header on one line. Bytes that are in no encoded word may be in the message's `charset`."""
    if not value.isascii():
        value = _undeclared(value.encode("ascii", "surrogateescape"), charset)
    value = " ".join(value.split())
    if "=?" in value:
        # An encoded word that is malformed stays as it is.
        with suppress(HeaderParseError, UnicodeError):
            pieces = decode_header(value.encode().decode("latin-1"))
            if isinstance(pieces[0][0], bytes):
                return " ".join("".join(decoded(*piece) for piece in pieces).split())
    return value


def _undeclared(content: bytes, otherwise: str | None) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return decoded(content, otherwise)
