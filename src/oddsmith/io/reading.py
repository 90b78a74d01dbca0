"""`oddsmith.read`, and `as_table`, which makes a table of anything that a user gives as data."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oddsmith.io.dialect import DEFAULT_DIALECT, Dialect
from oddsmith.io.table import Table, matrix_table, sparse_table
from oddsmith.options import DateOrder, DecimalMark
from oddsmith.util.files import remember_inputs

MAY_NAME_FILES = str, os.PathLike, list, tuple


def as_table(data: Any, dialect: Dialect = DEFAULT_DIALECT) -> Table:
    """From a path, a pandas, polars or pyarrow frame, a dict of columns or a matrix of numbers."""
    if isinstance(data, Table):
        return data
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind in "biuf":
        return matrix_table(data)
    if hasattr(data, "tocsr") and data.ndim == 2:
        return sparse_table(data)

    # Imported here because arrays need neither Arrow nor pandas.
    from oddsmith.io.formats.frames import from_frame

    if not isinstance(data, MAY_NAME_FILES):  # A first fit to a frame waits for no file format.
        return from_frame(data, dialect)
    from oddsmith.io.folders import files_of, read_files, read_mail_files
    from oddsmith.io.formats.mail.mailboxes import are_mail
    from oddsmith.io.formats.registry import read_file

    if isinstance(data, str) and data == "-":
        return read_file(data, dialect)
    files = files_of(data)
    paths = [path for path, _ in files]
    remember_inputs(paths)
    if not files:
        return from_frame(data, dialect)
    if are_mail(paths):
        return read_mail_files(data, paths, dialect)
    return read_files(files, dialect)


def read(
    data: Any,
    *,
    columns: str | Sequence[str] | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
    dates: DateOrder | None = None,
    keep_case: bool = False,
    missing_values: Any = None,
) -> Table:
    """Open a file or a frame as a table, which `fit` and a model's methods take as their data.

    They also take a path directly. Use this to say how a file is written, where that is unclear.

    Args:
        data: A path, a pattern, a folder or a list of them, "-" for standard input, or a frame.
        columns: The names of the columns, for a file with no header.
        header_row: The row that holds the names, where 1 is the first.
        sheet: The sheet of a workbook, or the data frame of an R file.
        delimiter: What separates the fields, if it is not a comma, semicolon, tab or bar.
        encoding: The encoding of a text file, if it is not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark, for numbers such as 1,234.
        dates: The order of day, month and year, for dates such as 01/02/2024.
        keep_case: Whether labels that differ only in letter case are different levels.
        missing_values: Codes or words that mean "missing", in every column or by column.

    Returns:
        A table to give as `data`. Its `names` are those of its columns, and `rows` is their length.

    Examples:
        >>> table = oddsmith.read("examples/gbsg.csv", delimiter=",")
        >>> table.names[:3]
        ['age', 'menopause', 'size']
    """
    table = as_table(data, Dialect.among(locals()))
    return table if missing_values is None else replace(table, missing_values=missing_values)
