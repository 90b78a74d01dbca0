"""Refusing work that would not fit in memory, before any of it is allocated."""

import re

from oddsmith.errors import OddsmithError
from oddsmith.util.quota import allowed_bytes

# Any machine has this much to spare, so a smaller request skips the slow check.
_ALWAYS_THERE = 2**26


def available_bytes() -> int:
    """What the machine has free, or less where a control group or `ulimit` says so."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available, *allowed_bytes()]
    if hasattr(process, "rlimit"):
        for kind, taken in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (limit := process.rlimit(kind)[0]) > 0:
                room.append(limit - taken)
    return max(min(room), 0)


def require_memory(needed: float, what: str, remedy: str) -> None:
    if needed > _ALWAYS_THERE and needed > (available := available_bytes()):
        raise OddsmithError(
            f"{what} needs about {size_in_words(needed)} of memory, and "
            f"{size_in_words(available)} is free. {remedy}"
        )


def parse_size(size: object) -> float:
    """A size in bytes, from a number or from text such as "500MB", "1.5 GB" or "2GiB"."""
    found = re.fullmatch(r"(\d+\.?\d*) ?(?:([kmgt])(i?))?b?", str(size).strip().lower())
    number = 0.0
    if found:
        digits, prefix, is_binary = found.groups()
        power = "kmgt".index(prefix) + 1 if prefix else 0
        number = float(digits) * (1024 if is_binary else 1000) ** power
    if number < 1000:
        raise OddsmithError(f"memory cannot be {size!r}. Use a size such as '500MB' or '2GB'.")
    return number


def size_in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
