"""Writing a verdict into a message's headers, which leaves the rest byte for byte as it was."""

import re

from oddsmith.filtering.verdict import REQUIRED_POINTS, Verdict
from oddsmith.version import __version__

# What must stay ahead of the verdict: a byte-order mark, an mbox envelope, and any indented lines,
# which would otherwise be read as a continuation of the verdict's last header.
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?(?:From .*\n)?(?:[ \t].*\n)*+")
_OURS = "Flag", "Probability"
_SPAMASSASSINS = "Status", "Level", "Checker-Version", "Report"
_MOST_STARS = 50


def with_flag(message: bytes, verdict: Verdict) -> bytes:
    """As `oddsmith filter` writes it."""
    flag = "YES" if verdict.is_spam else "NO"
    return _marked(message, {"Flag": flag, "Probability": f"{verdict.risk:.6f}"}, _OURS)


def with_status(message: bytes, verdict: Verdict) -> bytes:
    """As SpamAssassin writes it. Only spam has a flag, as a milter may reject any that has one."""
    answer = "Yes" if verdict.is_spam else "No"
    headers = {"Flag": "YES"} if verdict.is_spam else {}
    headers |= {
        "Checker-Version": f"oddsmith {__version__}",
        "Level": "*" * min(int(verdict.points), _MOST_STARS),
        "Status": f"{answer}, score={verdict.points:.1f} required={REQUIRED_POINTS:.1f}",
        "Probability": f"{verdict.risk:.6f}",
    }
    return _marked(message, headers, _OURS + _SPAMASSASSINS)


def _marked(message: bytes, headers: dict[str, str], removed: tuple[str, ...]) -> bytes:
    """With these X-Spam headers at its top, and without any of the `removed` that it came with."""
    preamble = _PREAMBLE.match(message)
    assert preamble is not None
    start = preamble.end()
    line_end = message.find(b"\n", start)
    has_returns = line_end > start and message[line_end - 1] == ord("\r")
    # Where lines end in a bare line feed, procmail takes one that holds a return for a header.
    blank = re.compile(rb"(?m)^\r?\n" if has_returns else rb"(?m)^\n").search(message, start)
    end = blank.start() if blank else len(message)
    forged = rb"(?im)^X-Spam-(?:%s)[ \t]*:.*\n?(?:[ \t].*\n?)*+" % "|".join(removed).encode()
    ending = "\r\n" if has_returns else "\n"
    ours = "".join(f"X-Spam-{name}: {value}{ending}" for name, value in headers.items()).encode()
    return message[:start] + ours + re.sub(forged, b"", message[start:end]) + message[end:]
