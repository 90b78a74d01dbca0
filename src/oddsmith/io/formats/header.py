"""Finding the header among the first records of a CSV or a sheet, and naming the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median, mode
from typing import Any

import pyarrow as pa

from oddsmith.io.dialect import Dialect
from oddsmith.io.formats.frames import from_arrow
from oddsmith.io.table import UNNAMED, Table, name_key
from oddsmith.notes.base import Note
from oddsmith.notes.columns import TitleLinesSkipped

SNIFFED_RECORDS = 200
_NUMBER = re.compile(r"[+-]?[\d.,]+")


@dataclass(frozen=True)
class Header:
    names: list[str]
    skipped: int = 0
    """The number of records before the first row of data, empty ones too."""
    titles: int = 0
    """How many of those hold something and are not the header."""
    evidence: tuple[int, ...] = ()
    """How well the delimiter fits, to compare with others.

    It is the number of wanted names that were found, the number of records as wide as the header,
    and the width of the records if the user stated the names.
    """

    @property
    def notes(self) -> tuple[Note, ...]:
        return (TitleLinesSkipped(self.titles),) if self.titles else ()


def find_header(records: Sequence[list[str]], dialect: Dialect) -> Header | None:
    """The stated row, or the one with the columns asked for, or else the first that is no title."""
    rows = {place: cells for place, cells in enumerate(records) if any(cells)}
    if not rows or (dialect.header_row and dialect.header_row - 1 not in rows):
        return None
    keys = {place: list(map(name_key, cells)) for place, cells in rows.items()}
    wanted, stated = set(map(name_key, dialect.wanted)), list(dialect.columns or ())
    if dialect.header_row:
        place = dialect.header_row - 1
    elif stated:
        # The user has named the columns, but the file may have that very header after all.
        stated_keys = list(map(name_key, stated))
        place = next((at for at in rows if keys[at] == stated_keys), -1)
    else:
        place = _row_with_most_names(rows, keys, wanted, _first_full_row(rows))

    names = stated or rows[place]
    below = [cells for at, cells in rows.items() if at > place]
    # A delimiter may end the header alone, or every line but the header.
    width = mode(map(len, below or [names]))
    if not any(names[width:]) and not any(any(cells[len(names) : width]) for cells in below):
        names = (names + [""] * width)[:width]

    found = len(wanted.intersection(map(name_key, names)))
    as_wide = sum(len(cells) == len(names) > 1 for cells in rows.values())
    titles = sum(at < place for at in rows)
    return Header(names, place + 1, titles, (found, as_wide, width if stated else 0))


def _first_full_row(rows: dict[int, list[str]]) -> int:
    """The first that is not a title, which fills under half as many cells as is usual."""
    # A spreadsheet pads a title with empty cells, so only cells that hold something are counted.
    # An empty first cell counts for half, as it may stand over an index.
    filled = {at: sum(map(bool, row)) + (0 if row[0] else 0.5) for at, row in rows.items()}
    usual = max(median(filled.values()), min(max(filled.values()), 2))
    return next(at for at in rows if 2 * filled[at] > usual)


def _row_with_most_names(
    rows: dict[int, list[str]], keys: dict[int, list[str]], wanted: set[str], first: int
) -> int:
    """The `first` full row, unless one near it holds more of the `wanted` names."""
    # A name that recurs in its column, or stands beside a number, is only a value spelt the same.
    seen = Counter(cell for at in rows for cell in enumerate(keys[at]) if cell[1] in wanted)
    names = {at: sum(seen[cell] == 1 for cell in enumerate(keys[at])) for at in rows}
    names[first] = len(wanted.intersection(keys[first]))
    near = (at for at in rows if at < first + 20 and not any(map(_NUMBER.fullmatch, rows[at])))
    return max([first, *near], key=names.__getitem__)


def named_table(cells: Any, header: Header, dialect: Dialect, notes: Sequence[Note] = ()) -> Table:
    cells = named_cells(cells, header)
    return from_arrow(cells, dialect, typed=False, notes=(*notes, *header.notes))


def named_cells(cells: Any, header: Header, keeps_empty: bool = False, is_last: bool = True) -> Any:
    """An Arrow table of text under the header's names, less columns with neither name nor values.

    One part of a file cannot tell which columns those are, so it `keeps_empty` ones.
    """
    places = enumerate(header.names)
    used = [at for at, name in places if name or keeps_empty or cells[at].null_count < len(cells)]
    cells = cells.select(used).rename_columns([header.names[at] or f"{UNNAMED}{at}" for at in used])
    # A spreadsheet leaves empty rows at the end. Others are kept, so that predictions line up.
    may_trim = is_last and len(used) > 2 and len(cells)
    if may_trim and not any(each[-1].is_valid for each in cells.columns):
        filled = pa.compute.indices_nonzero(pa.compute.coalesce(*cells.columns).is_valid())
        cells = cells.slice(0, filled[-1].as_py() + 1 if len(filled) else 0)
    return cells
