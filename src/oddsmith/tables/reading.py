"""`oddsmith.read`: a file of any supported kind, known by what it holds and not by its name."""

import gzip
import os
import re
import sys
import zlib
from collections.abc import Sequence
from contextlib import nullcontext
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import charset_normalizer
import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.files import PathLike
from oddsmith.memory import require_memory
from oddsmith.tables import cells, libsvm
from oddsmith.tables.delimited import read_blocks
from oddsmith.tables.dialect import PLAIN, DateOrder, Decimal, Dialect
from oddsmith.tables.frames import from_arrow, from_frame
from oddsmith.tables.table import Table, as_table

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*["}]')
_UNPACKED_AT_ONCE = 2**27


def read(
    data: Any,
    *,
    columns: str | Sequence[str] | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    dates: DateOrder | None = None,
    keep_case: bool = False,
) -> Table:
    """Open a file or a frame as a table, which `fit` and a model's methods take as their data.

    They take a path too. This is for saying what the file leaves open.

    Args:
        data: A path, a pattern or a list of paths, "-" for standard input, or a frame.
        columns: The names of the columns, for a file with no header.
        sheet: The sheet of a workbook.
        delimiter: What parts the fields, if it is not a comma, semicolon, tab or bar.
        encoding: That of a text file, if it is not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark, for numbers such as 1,234.
        dates: The order of day, month and year, for dates such as 01/02/2024.
        keep_case: Whether labels that differ only in letter case are different levels.
    """
    return as_table(data, Dialect.among(locals()))


def opened(data: Any, dialect: Dialect = PLAIN) -> Table:
    if not isinstance(data, str | os.PathLike):
        return from_frame(data, dialect)
    content, source = _content(data), "standard input" if data == "-" else data
    if content.startswith(b"PAR1"):
        return _read_parquet(content, source, dialect)
    if form_of(content, dialect) == "workbook":
        return cells.read_workbook(content, source, dialect)
    text = as_utf8(content, source, dialect)
    if (form := form_of(text, dialect)) == "json":
        return cells.read_json(text, source, dialect)
    if form == "libsvm":
        return libsvm.read_libsvm(text, source)
    return next(read_blocks([text], source, dialect))


def form_of(start: bytes, dialect: Dialect) -> Literal["workbook", "json", "libsvm", "delimited"]:
    if start.startswith(_WORKBOOKS):
        return "workbook"
    if _JSON.match(start):
        return "json"
    is_libsvm = libsvm.LINE.match(start[:100_000]) and dialect.columns is None
    return "libsvm" if is_libsvm else "delimited"


def _content(path: PathLike) -> bytes:
    remedy = "Use a smaller file."
    try:
        with (
            nullcontext(sys.stdin.buffer)
            if path == "-"
            else Path(path).expanduser().open("rb") as file
        ):
            if path != "-":
                require_memory(3 * os.fstat(file.fileno()).st_size, f"Reading {path}", remedy)
            content = file.read()
    except OSError as error:
        raise OddsmithError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if not content.startswith(GZIP):
        return content
    parts: list[bytes] = []
    try:
        with gzip.open(BytesIO(content)) as packed:
            while part := packed.read(_UNPACKED_AT_ONCE):
                parts.append(part)
                require_memory(2 * sum(map(len, parts)), f"Unpacking {path}", remedy)
    except (OSError, EOFError, zlib.error) as error:
        raise OddsmithError(f"{path} is not sound gzip ({error}). Copy it again.") from None
    return b"".join(parts)


def as_utf8(content: bytes, source: object, dialect: Dialect) -> bytes:
    if dialect.encoding or not content.isascii():
        tried = [dialect.encoding] if dialect.encoding else _ENCODINGS
        found = charset_normalizer.from_bytes(content, cp_isolation=tried, threshold=1000, steps=1)
        # Text that is valid UTF-8 is UTF-8, however odd it looks.
        best = min(found, key=lambda each: "utf_8" not in each.could_be_from_charset, default="\0")
        content = str(best).encode()
    if b"\0" in content:
        raise OddsmithError(
            f"{source} is not text in {dialect.encoding or 'UTF-8, UTF-16 or Windows-1252'}, nor "
            "Parquet or Excel. Save it as CSV in UTF-8, or name its encoding (--encoding)."
        )
    return content


def _read_parquet(content: bytes, source: object, dialect: Dialect) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        return from_arrow(ParquetFile(pa.BufferReader(content)).read(), dialect, typed=True)
    except (pa.ArrowException, OSError) as error:
        raise unsound_parquet(source, error) from None


def unsound_parquet(source: object, error: Exception) -> OddsmithError:
    return OddsmithError(f"{source} is not sound Parquet ({error}). Export it again.")
