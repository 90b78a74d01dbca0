"""The formats that can be read. A file's format is known by what it holds, not by its name."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import charset_normalizer

from oddsmith.errors import OddsmithError
from oddsmith.io.dialect import DEFAULT_DIALECT, Dialect
from oddsmith.io.formats.compression import open_unpacked, read_whole, source_name
from oddsmith.io.formats.delimited import read_delimited
from oddsmith.io.formats.excel import read_workbook
from oddsmith.io.formats.json_records import read_json
from oddsmith.io.formats.libsvm import LIBSVM_START, read_libsvm
from oddsmith.io.formats.mail.mailboxes import MAIL_START
from oddsmith.io.formats.parquet import read_parquet
from oddsmith.io.table import Table

Read: TypeAlias = Callable[[bytes, object, Dialect], Table]
"""Makes a table from a file's content, the name that messages give it, and a dialect."""


class Format(NamedTuple):
    name: str
    signature: bytes
    """A regular expression that matches the start of such a file."""
    read: Read
    is_text: bool = False
    """Whether the content is converted to UTF-8 before it is read."""


def _on_first_use(module: str, function: str) -> Read:
    """The reader of a rarer format, which the usual formats should not wait to import."""

    def read(content: bytes, source: object, dialect: Dialect) -> Table:
        reader = getattr(import_module(f"oddsmith.io.formats.{module}"), function)
        return reader(content, source, dialect)

    return read


_R_START = rb"RD[ABX][23]\r?\n|X\n\0\0\0[\2\3]|B\n[\2\3]\0\0\0|A\r?\n[23](\r?\n\d{6}){2}\r?\n"
_ARFF_START = rb"(?i)(?:\xef\xbb\xbf)?(?:\s|%.*\n)*+@relation\s"
# After a comment or a Markdown fence it is still JSON, so that the error can name that line.
_JSON_START = rb'(?:\s*(?://|#|/\*|```).*\n)*+\s*(\[\s*)?\{\s*["}]'
_SIGNATURE_BYTES = 100_000

LIBSVM = Format("LIBSVM", LIBSVM_START, read_libsvm, is_text=True)
CSV = Format("CSV", b"", read_delimited, is_text=True)
FORMATS = (
    Format("Parquet", rb"PAR1", read_parquet),
    Format("Excel", rb"PK\x03\x04|\xd0\xcf\x11\xe0", read_workbook),
    Format(
        "Stata",
        rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
        _on_first_use("stata_spss_sas", "read_stata"),
    ),
    Format("SPSS", rb"\$FL[23]", _on_first_use("stata_spss_sas", "read_spss")),
    Format("SAS", rb"\x00{12}\xc2\xea\x81\x60", _on_first_use("stata_spss_sas", "read_sas")),
    Format(
        "SAS transport",
        rb"HEADER RECORD\*{7}LIB",
        _on_first_use("stata_spss_sas", "read_sas_transport"),
    ),
    Format("R data", _R_START, _on_first_use("r_data", "read_r")),
    Format("ARFF", _ARFF_START, _on_first_use("arff", "read_arff"), is_text=True),
    Format("mail", MAIL_START, _on_first_use("mail.table", "read_mail")),
    Format("JSON", _JSON_START, read_json, is_text=True),
    LIBSVM,
    CSV,
)
"""The first whose signature matches is used. CSV matches anything, so it comes last."""


def read_file(path: Any, dialect: Dialect = DEFAULT_DIALECT) -> Table:
    """One file of any format, which may be compressed. "-" is standard input."""
    source = source_name(path)
    with reading_as("zip", source), open_unpacked(path) as file:
        content = read_whole(file, source, 0 if path == "-" else Path(path).stat().st_size)
    found = format_of(content, dialect)
    if found.is_text:
        # In an encoding such as UTF-16, a signature shows only after conversion.
        content = as_utf8(content, source, dialect.encoding)
        found = format_of(content, dialect)
    with reading_as(found.name, source):
        return found.read(content, source, dialect)


def format_of(content: bytes, dialect: Dialect) -> Format:
    """A file for which the user names the columns is never taken for LIBSVM."""
    start = content[:_SIGNATURE_BYTES]
    candidates = (each for each in FORMATS if not (each is LIBSVM and dialect.columns))
    return next(each for each in candidates if re.match(each.signature, start))


@contextmanager
def reading_as(form: str, source: object) -> Iterator[None]:
    """Turn any error of a library into one that names the file and its format.

    Each library has its own errors for a damaged file, and few of them are documented.
    """
    try:
        yield
    except OddsmithError:
        raise
    except Exception as error:
        if cause := getattr(error, "strerror", None):
            raise OddsmithError(f"Cannot read {source}: {cause}. Check the path.") from None
        raise OddsmithError(f"{source} is not sound {form} ({error}). Save it again.") from error


def as_utf8(content: bytes, source: object, encoding: str | None) -> bytes:
    """Text in the named encoding, or else in UTF-8, UTF-16 or Windows-1252, converted to UTF-8."""
    if encoding or not content.isascii():
        tried = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
        found = charset_normalizer.from_bytes(content, cp_isolation=tried, threshold=1000, steps=1)
        # Text that is valid UTF-8 is UTF-8, however odd it looks.
        best = min(found, key=lambda each: "utf_8" not in each.could_be_from_charset, default="\0")
        content = str(best).encode()
    if b"\0" in content:
        raise OddsmithError(
            f"{source} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}, nor any other "
            "known kind of table. Save it as CSV in UTF-8, or name its encoding with encoding=."
        )
    return content
