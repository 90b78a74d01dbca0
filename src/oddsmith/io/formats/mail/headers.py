"""The headers that may be predictors: those that a sender or a relay writes, without their dates.

They are listed, and all others are left out. No list of what mailboxes and filters add could be
complete, and any one of those would give the folder away.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from oddsmith.io.formats.mail.charsets import header_text
from oddsmith.io.formats.mail.mime import Part

_MOST_HEADERS, _LONGEST = 100, 2000
_AS_WRITTEN = frozenset(
    """
    from sender reply-to to cc return-path errors-to organization precedence importance x-priority
    x-msmail-priority mime-version x-mailer user-agent x-mimeole auto-submitted list-id list-help
    list-post list-archive list-subscribe list-unsubscribe
    """.split()  # noqa: SIM905
)
# Of these only the domains are kept, as the rest of an ID often spells the time.
_OF_IDS = frozenset(["message-id", "in-reply-to", "references"])
_DOMAIN = re.compile(r"@([\w.-]+)")
_SIGNER = re.compile(r"(?:^|;) ?d=([\w.-]+)")
# After the hosts and the protocol come an ID, the mailbox and the time.
_END_OF_ROUTE = re.compile(r"(?i);| (?:id|for) ")
# What a filter puts before a subject, as in "[SPAM]" and "*****SPAM(7.2)*****".
_VERDICT = re.compile(
    r"[\[{(*]{1,9} ?(?:\w{1,12} )?(?:spam|junk)[^\w\]}*]?[\d.]{0,6}\)? ?[\]})*]{1,9}:?\s*"
    r"|^SPAM:\s*",
    re.I,
)


class Headers:
    """A message's own headers. `charset` is that of its text."""

    def __init__(self, message: Part, charset: str | None) -> None:
        self._message, self._charset = message, charset

    def first(self, name: str) -> str:
        return self._text(self._message.headers.get(name, ""))

    @property
    def subject(self) -> str:
        return _VERDICT.sub("", self.first("subject"))

    @property
    def sender_domain(self) -> str:
        """The last domain in From, as the name before the address may look like another."""
        return "".join(_DOMAIN.findall(self.first("from"))[-1:]).lower()

    @property
    def date(self) -> datetime | None:
        return _date(self.first("date")) or _date(self.first("received").rpartition(";")[2])

    def telling_lines(self) -> list[str]:
        lines = list[str]()
        for written, value in self._message.raw_items():
            if (text := self._telling(name := written.lower(), value)) is not None:
                lines.append(f"{name}: {text}")
                if len(lines) == _MOST_HEADERS:
                    break
        return lines

    def _telling(self, name: str, value: str) -> str | None:
        if name in _AS_WRITTEN:
            return self._text(value)
        if name in _OF_IDS:
            return " ".join(_DOMAIN.findall(self._text(value)))
        if name in ("dkim-signature", "domainkey-signature"):
            return " ".join(_SIGNER.findall(self._text(value)))
        if name == "received" and "with SpamAssassin" not in (route := self._text(value)):
            return _END_OF_ROUTE.split(route, maxsplit=1)[0]
        return None

    def _text(self, value: str) -> str:
        return header_text(value[:_LONGEST], self._charset)


def _date(value: str) -> datetime | None:
    with suppress(ValueError, OverflowError, IndexError):
        moment = parsedate_to_datetime(value)
        moment = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
        return moment if 1970 <= moment.year < 2200 else None
    return None
