"""Finding a header among a sheet's first records, and naming the columns below it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.tables.dialect import Dialect
from oddsmith.tables.frames import from_arrow
from oddsmith.tables.table import MOST_COLUMNS, Table, name_key
from oddsmith.wording import count


@dataclass(frozen=True)
class Header:
    names: list[str]
    skipped: int
    """The records before the first row of data."""
    titles: int
    """Those of them that are not the header."""
    agreement: int
    """How many records have as many fields as it has."""


def find_header(records: Sequence[Sequence[str]], stated: Sequence[str] | None) -> Header | None:
    """The first record with the usual number of fields that is not a title. None is empty."""
    if not records:
        return None
    width, agreement = Counter(map(len, records)).most_common(1)[0]
    if stated is not None:
        width, agreement = len(stated), sum(len(cells) == len(stated) for cells in records)
        place = next((at for at, cells in enumerate(records) if len(cells) == width), None)
        if place is None:
            return None
        repeats = list(map(name_key, records[place])) == list(map(name_key, stated))
        # Without a header to mark the start, a short first row could be data, so it is an error.
        skipped = place + 1 if repeats else 0
        return Header(list(stated), skipped, place * repeats, agreement)
    used = max(sum(map(bool, cells)) for cells in records)
    for place, cells in enumerate(records):
        # A spreadsheet pads a title with empty cells, so go by the cells that hold something.
        filled = sum(map(bool, cells))
        if 2 * filled > min(width, used) or (len(cells) == width == 2 and cells[1]):
            return Header(list(cells), place + 1, place, agreement if width > 1 else 0)
    return None


def require_few_columns(width: int, source: object) -> None:
    if width > MOST_COLUMNS:
        raise OddsmithError(
            f"{source} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Use a sparse "
            "format such as LIBSVM, or check the delimiter."
        )


def named_table(
    cells: Any, header: Header, dialect: Dialect, notes: Sequence[str] = (), is_last: bool = True
) -> Table:
    """From an Arrow table of text."""
    # A delimiter at the end of every line makes a column with neither name nor values.
    used = [
        place
        for place, name in enumerate(header.names)
        if name or cells.column(place).null_count < cells.num_rows
    ]
    names = [header.names[place] or f"Unnamed: {place}" for place in used]
    cells = cells.select(used).rename_columns(names)
    # A spreadsheet leaves empty rows at the end. Others are kept, so that predictions line up.
    if (
        is_last
        and len(used) > 2
        and cells.num_rows
        and not any(each[-1].is_valid for each in cells.columns)
    ):
        filled = pa.compute.indices_nonzero(pa.compute.coalesce(*cells.columns).is_valid())
        cells = cells.slice(0, filled[-1].as_py() + 1 if len(filled) else 0)
    if header.titles:
        notes = [*notes, f"Skipped {count(header.titles, 'line')} above the header."]
    return from_arrow(cells, dialect, typed=False, notes=tuple(notes))
