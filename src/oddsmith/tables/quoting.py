"""Quotes in delimited text: those that enclose a field, and stray ones that are just text.

A stray quote at the start of a field makes an ordinary CSV parser swallow rows up to the next
quote. So text whose quotes are in any doubt is first rewritten into a form that leaves none.
"""

import re
from statistics import mode

import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = re.compile(rb"\s*[+-]?[\d.,]+([eE][+-]?\d+)?\s*")


def plainly_quoted(text: bytes, delimiter: str) -> bool:
    """Whether every quoted field is closed, on its own line, just before a delimiter."""
    if b'"' not in text:
        return True
    mark = rf"\x{ord(delimiter):02x}"
    field = rf'("([^"\r\n]|"")*"| *([^" {mark}\r\n][^{mark}\r\n]*)?)'
    bounds = pa.array([0, len(text)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, pa.py_buffer(text)])
    return pc.match_substring_regex(whole, rf"^({field}[{mark}\r\n])*{field}$")[0].as_py()


def requoted(text: bytes, delimiter: str) -> bytes:
    mark = re.escape(delimiter.encode())
    pad = b"" if delimiter == " " else b" *+"
    opening = re.compile(rb"(?<![^" + mark + rb"\r\n])" + pad + rb'"')
    enclosed = re.compile(pad + rb'("(?:[^"]++|"")*+")' + pad + rb"(?![^" + mark + rb"\r\n])")
    literal = re.compile(rb"[^" + mark + rb"\r\n]*")
    pieces, done = [], 0
    while found := opening.search(text, done):
        pieces.append(text[done : found.start()])
        field = enclosed.match(text, found.start())
        if field and not (b"\n" in field[1] and _swallows_rows(text, field, delimiter.encode())):
            pieces.append(field[1])
        else:
            field = literal.match(text, found.start())
            assert field is not None
            pieces.append(b'"' + field[0].replace(b'"', b'""') + b'"')
        done = field.end()
    return b"".join([*pieces, text[done:]])


def _swallows_rows(text: bytes, field: re.Match[bytes], delimiter: bytes) -> bool:
    """Whether the lines of a field look like rows of the table, and not like a paragraph."""
    start, end = text.rfind(b"\n", 0, field.start()) + 1, text.find(b"\n", field.end())
    end = len(text) if end < 0 else end
    first, *rest = (line.split(delimiter) for line in text[start:end].splitlines())
    if len(first) < 2 or any(len(cells) != len(first) for cells in rest):
        return False
    own = text.count(delimiter, start, field.start())
    nearby = (
        text[max(start - 20_000, 0) : start].splitlines() + text[end : end + 20_000].splitlines()
    )
    widths = [
        line.count(delimiter) + 1 for line in nearby if delimiter in line and b'"' not in line
    ]
    if widths and mode(widths) > len(first):  # These are the two halves of one row.
        return False
    rows = [cells for line in nearby if len(cells := line.split(delimiter)) == len(first)]
    seen = [set(column) for column in zip(first, *rows, strict=True)]

    def fits(place: int, cell: bytes) -> bool:
        return cell in seen[place] or bool(
            _NUMBER.fullmatch(cell) and _NUMBER.fullmatch(first[place])
        )

    checks = [fits(at, cell) for cells in rest for at, cell in enumerate(cells) if at != own]
    return 2 * sum(checks) > len(checks)
