"""Parquet files. `io/streams/files.py` reads those that are too large for memory."""

from typing import Any

import pyarrow as pa

from oddsmith.io.dialect import Dialect
from oddsmith.io.formats.frames import from_arrow
from oddsmith.io.table import Table, require_room


def read_parquet(content: bytes, source: object, dialect: Dialect) -> Table:
    file = open_parquet(pa.BufferReader(content), source)
    require_room(source, file.metadata.num_rows, file.metadata.num_columns)
    return from_arrow(file.read(), dialect, typed=True)


def open_parquet(file: Any, source: object, **more: Any) -> Any:
    """Arrow's `ParquetFile`, which verifies the checksums of the pages that it reads."""
    from pyarrow.parquet import ParquetFile

    found = ParquetFile(
        file, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True, **more
    )
    require_room(source, 0, found.metadata.num_columns)
    return found
