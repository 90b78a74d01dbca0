"""`oddsmith.read`: a file of any supported kind, known by what it holds and not by its name."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.io import cells, libsvm, packing
from oddsmith.io.delimited import read_text
from oddsmith.io.dialect import PLAIN, DateOrder, Decimal, Dialect
from oddsmith.io.frames import from_arrow, from_frame
from oddsmith.io.mail import boxes
from oddsmith.io.table import Table, as_table, require_room

_SIGNATURES: dict[str, Any] = {
    "Parquet": rb"PAR1",
    "Excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]",
    "SAS": rb"\x00{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "R data": rb"RD[ABX][23]\r?\n|X\n\0\0\0[\2\3]|B\n[\2\3]\0\0\0|A\r?\n[23](\r?\n\d{6}){2}\r?\n",
    "ARFF": rb"(?i)(?:\xef\xbb\xbf)?(?:\s|%.*\n)*+@relation\s",
    "mail": boxes.START,
    # After a comment or a Markdown fence it is still JSON, so that the error can name that line.
    "JSON": rb'(?:\s*(?://|#|/\*|```).*\n)*+\s*(\[\s*)?\{\s*["}]',
    "LIBSVM": libsvm.LINE,
}
_READERS = {
    "Excel": cells.read_workbook,
    "JSON": cells.read_json,
    "LIBSVM": libsvm.read_libsvm,
    "mail": boxes.read_mail,
}


def read(
    data: Any,
    *,
    columns: str | Sequence[str] | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    dates: DateOrder | None = None,
    keep_case: bool = False,
    missing_values: Any = None,
) -> Table:
    """Open a file or a frame as a table, which `fit` and a model's methods take as their data.

    They take a path too. This is for saying what the file leaves open.

    Args:
        data: A path, a pattern, a folder or a list of them, "-" for standard input, or a frame.
        columns: The names of the columns, for a file with no header.
        header_row: The row that holds the names, where 1 is the first.
        sheet: The sheet of a workbook, or the data frame of an R file.
        delimiter: What parts the fields, if it is not a comma, semicolon, tab or bar.
        encoding: That of a text file, if it is not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark, for numbers such as 1,234.
        dates: The order of day, month and year, for dates such as 01/02/2024.
        keep_case: Whether labels that differ only in letter case are different levels.
        missing_values: Codes or words that mean "missing", in every column or by column.
    """
    table = as_table(data, Dialect.among(locals()))
    return table if missing_values is None else replace(table, missing_values=missing_values)


def opened(data: Any, dialect: Dialect = PLAIN) -> Table:
    if not isinstance(data, str | os.PathLike):
        return from_frame(data, dialect)
    source = packing.name_of(data)
    with reading_as("zip", source), packing.unpacked(data) as file:
        content = packing.whole(file, source, 0 if data == "-" else Path(data).stat().st_size)
    if (form := form_of(content, dialect)) in ("ARFF", "JSON", "LIBSVM", "CSV"):
        form = form_of(content := as_utf8(content, source, dialect.encoding), dialect)
    with reading_as(form, source):
        if form == "Parquet":
            file = parquet(pa.BufferReader(content), source)
            require_room(source, file.metadata.num_rows, file.metadata.num_columns)
            return from_arrow(file.read(), dialect, typed=True)
        if form == "CSV":
            return read_text(content, source, dialect)
        if form in _READERS:
            return _READERS[form](content, source, dialect)
        # Imported here so that the usual formats do not wait for them.
        from oddsmith.io import arff, r_data, statistical

        if form == "ARFF":
            return arff.read_arff(content, source, dialect)
        if form == "R data":
            return r_data.read_r(content, source, dialect)
        return statistical.read_labelled(content, form, source, dialect)


def form_of(content: bytes, dialect: Dialect) -> str:
    found = (form for form, start in _SIGNATURES.items() if re.match(start, content[:100_000]))
    return next((form for form in found if form != "LIBSVM" or not dialect.columns), "CSV")


@contextmanager
def reading_as(form: str, source: object) -> Iterator[None]:
    """Each library has its own errors for a damaged file, and few of them are documented."""
    try:
        yield
    except OddsmithError:
        raise
    except Exception as error:
        if cause := getattr(error, "strerror", None):
            raise OddsmithError(f"Cannot read {source}: {cause}. Check the path.") from None
        raise OddsmithError(f"{source} is not sound {form} ({error}). Save it again.") from error


def as_utf8(content: bytes, source: object, encoding: str | None) -> bytes:
    if encoding or not content.isascii():
        tried = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
        found = charset_normalizer.from_bytes(content, cp_isolation=tried, threshold=1000, steps=1)
        # Text that is valid UTF-8 is UTF-8, however odd it looks.
        best = min(found, key=lambda each: "utf_8" not in each.could_be_from_charset, default="\0")
        content = str(best).encode()
    if b"\0" in content:
        raise OddsmithError(
            f"{source} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}, nor any other "
            "known kind of table. Save it as CSV in UTF-8, or name its encoding (--encoding)."
        )
    return content


def parquet(file: Any, source: object, **more: Any) -> Any:
    from pyarrow.parquet import ParquetFile

    found = ParquetFile(
        file, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True, **more
    )
    require_room(source, 0, found.metadata.num_columns)
    return found
