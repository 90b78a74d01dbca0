"""Compressed files, and zip archives that hold one table."""

import bz2
import gzip
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.util.memory import require_memory
from oddsmith.util.wording import listing

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK\x03\x04|PK\x05\x06",
}
_OPENERS: dict[str, Any] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": lambda file: BufferedReader(pa.CompressedInputStream(file, "zstd")),
}
_SIGNATURE_BYTES, _MOST_LAYERS, _UNPACKED_AT_ONCE = 10, 4, 2**24
_WORKBOOK_PARTS = frozenset(["[Content_Types].xml", "xl/workbook.xml", "META-INF/manifest.xml"])
# Entries of a zip that are not its table: folders, what macOS and Windows leave in them, and the
# documents that come with data.
_NO_TABLE = re.compile(
    r"(?i)/$|(^|/)(__MACOSX/|\.[^./]|Thumbs\.db$|desktop\.ini$)"
    r"|(^|/)(readme|licen[cs]e)(\.txt)?$|\.(md|pdf|docx?|html?)$"
)


@contextmanager
def open_unpacked(path: Any) -> Iterator[Any]:
    """The table's own bytes, as a file. A workbook is a zip too, and is left as it is."""
    stdin: Any = sys.stdin
    source, layers = source_name(path), list[str]()
    with ExitStack() as stack:
        file: Any = BufferedReader(stdin.buffer) if path == "-" else Path(path).open("rb")  # noqa: SIM115
        stack.enter_context(file)
        stack.enter_context(_naming_damage(source, layers))
        while packing := _packing_of(file):
            if len(layers) == _MOST_LAYERS:
                raise OddsmithError(f"{source} is packed over {_MOST_LAYERS} times. Unpack it.")
            layers.append(packing)
            if packing in _OPENERS:
                file = stack.enter_context(_OPENERS[packing](file))
                continue
            if layers[1:] or not file.seekable():  # A zip's list of files is at its end.
                file = BufferedReader(BytesIO(read_whole(file, source)))
            archive = stack.enter_context(ZipFile(file))
            if _is_workbook(archive):
                _require_room(sum(each.file_size for each in archive.infolist()), source)
                file.seek(0)
                break
            file = stack.enter_context(archive.open(_only_table(archive, source)))
        yield file


def source_name(path: Any) -> object:
    """What messages call a file."""
    return "standard input" if path == "-" else path


def read_whole(file: Any, source: object, size: int = 0) -> bytes:
    """All the bytes of a file that has about this `size`.

    A few bytes may unpack to any number, so memory is checked as they come.
    """
    parts: list[bytes] = []
    _require_room(3 * size, source)
    while part := file.read(max(size, _UNPACKED_AT_ONCE)):
        parts.append(part)
        _require_room(2 * sum(map(len, parts)), source)
    return b"".join(parts)


def read_lines(file: Any, source: object) -> Iterator[bytes]:
    """The lines of a file. Memory is checked here too, as all of it may be one line."""
    parts, size = list[bytes](), 0
    while part := file.readline(_UNPACKED_AT_ONCE):
        parts.append(part)
        size += len(part)
        _require_room(4 * size, source)
        if part.endswith(b"\n"):
            yield b"".join(parts)
            parts = []
    if parts:
        yield b"".join(parts)


def stated_size(path: Path) -> int | None:
    """The size that a compressed file says it unpacks to, or 0 if it does not say.

    It is `None` for a file that is not compressed.
    """
    with path.open("rb") as file:
        packing = _packing_of(file)
        if packing == "gzip":
            # gzip stores the size modulo 4 GB, in its last four bytes.
            file.seek(max(file.seek(0, os.SEEK_END) - 4, 0))
            return int.from_bytes(file.read(4), "little")
        if packing == "zip":
            # Reading it will report any damage.
            with suppress(BadZipFile, ValueError, NotImplementedError), ZipFile(file) as archive:
                sizes = [each.file_size for each in _tables(archive)]
                return None if _is_workbook(archive) or len(sizes) != 1 else sizes[0]
        return 0 if packing else None


def _packing_of(file: Any) -> str | None:
    first = file.peek(_SIGNATURE_BYTES)
    return next((name for name, start in _SIGNATURES.items() if re.match(start, first)), None)


def _is_workbook(archive: ZipFile) -> bool:
    return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())


def _tables(archive: ZipFile) -> list[ZipInfo]:
    return [each for each in archive.infolist() if not _NO_TABLE.search(each.filename)]


def _only_table(archive: ZipFile, source: object) -> ZipInfo:
    tables = _tables(archive)
    if len(tables) != 1:
        names = listing([each.filename for each in tables])
        problem = f"several files: {names}" if tables else "no table"
        raise OddsmithError(f"{source} is a zip of {problem}. Unzip it, and name the one to read.")
    if tables[0].flag_bits & 1:
        raise OddsmithError(f"{source} is a zip with a password. Unzip it first.")
    # With any other method, `zipfile` sets no limit on what one read unpacks to.
    if tables[0].compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise OddsmithError(f"{source} is zipped by another method than Deflate. Unzip it first.")
    return tables[0]


def _require_room(size: int, source: object) -> None:
    require_memory(size, f"Reading {source}", "Use a smaller file.")


@contextmanager
def _naming_damage(source: object, layers: list[str]) -> Iterator[None]:
    """Turn an error of a decompressor into one that names the file and its innermost layer."""
    try:
        yield
    except (BadZipFile, EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        if not layers or getattr(error, "strerror", None):
            raise
        form = "Excel or zip" if layers[-1] == "zip" else layers[-1]
        cause = "it is cut short" if "not a zip file" in str(error) else error
        raise OddsmithError(f"{source} is not sound {form} ({cause}). Save it again.") from error
