"""A long text file as blocks of whole records, in UTF-8."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from oddsmith.tables import reading
from oddsmith.tables.dialect import Dialect

# A quote that is still open after this many bytes is a stray one.
_LONGEST_FIELD = 2**17


@contextmanager
def _opened(path: Path, dialect: Dialect) -> Iterator[Any]:
    """Unpacked, and in an encoding whose lines can be cut at a byte."""
    with path.open("rb") as file:
        packing = "gzip" if file.read(2) == reading.GZIP else None
    with pa.input_stream(path, packing) as file:
        wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    with pa.input_stream(path, packing) as file:
        encoding = dialect.encoding or ("utf_16" if wide else "utf_8")
        yield pa.transcoding_input_stream(file, encoding, "utf_8")


def is_delimited(path: Path, dialect: Dialect) -> bool:
    with _opened(path, dialect) as file:
        return reading.form_of(file.read(_LONGEST_FIELD), dialect) == "delimited"


def text_blocks(path: Path, dialect: Dialect, size: int) -> Iterator[bytes]:
    """At least one. None ends inside a quoted field."""
    marks = re.escape(f"{dialect.delimiter or ''},;|\t\r\n".encode())
    open_field = re.compile(rb"(?<![^" + marks + rb']) *"(?:[^"]++|"")*+\Z')
    recoded, block, is_first = replace(dialect, encoding=None), b"", True
    with _opened(path, dialect) as file:
        while more := file.read(size):
            block += more
            cut = last = _line_start(block, len(block))
            while b'"' in block[(start := max(cut - _LONGEST_FIELD, 0)) : cut] and (
                field := open_field.search(block, start, cut)
            ):
                cut = _line_start(block, field.start())
            if cut := cut or last * (len(block) > size + _LONGEST_FIELD):
                yield reading.as_utf8(block[:cut], path, recoded)
                block, is_first = block[cut:], False
    if block or is_first:
        yield reading.as_utf8(block, path, recoded)


def _line_start(block: bytes, place: int) -> int:
    return block.rfind(b"\n", 0, place) + 1 or block.rfind(b"\r", 0, place) + 1
