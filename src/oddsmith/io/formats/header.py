"""Finding a header among a sheet's first records, and naming the columns below it."""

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
from oddsmith.notes.reading import TitleLinesSkipped

SNIFFED_RECORDS = 200
_NUMBER = re.compile(r"[+-]?[\d.,]+")


@dataclass(frozen=True)
class Header:
    names: list[str]
    skipped: int = 0
    """The records before the first row of data, empty ones too."""
    titles: int = 0
    """Those of them that hold something and are not the header."""
    evidence: tuple[int, ...] = ()
    """For a delimiter: the names found, the records as wide, and the width under stated names."""

    @property
    def notes(self) -> tuple[Note, ...]:
        return (TitleLinesSkipped(self.titles),) if self.titles else ()


def find_header(records: Sequence[list[str]], dialect: Dialect) -> Header | None:
    """The stated row, or the one with the columns asked for, or else the first that is no title."""
    rows = {place: cells for place, cells in enumerate(records) if any(cells)}
    keys = {place: list(map(name_key, cells)) for place, cells in rows.items()}
    wanted, stated = set(map(name_key, dialect.wanted)), list(dialect.columns or ())
    if not rows or (dialect.header_row and dialect.header_row - 1 not in rows):
        return None
    if dialect.header_row:
        place = dialect.header_row - 1
    elif stated:  # The file may have that very header after all.
        place = next((at for at in rows if keys[at] == list(map(name_key, stated))), -1)
    else:
        # A spreadsheet pads a title with empty cells, so go by the cells that hold something.
        # An empty first cell counts for half, as it may stand over an index.
        filled = {at: sum(map(bool, row)) + (not row[0]) / 2 for at, row in rows.items()}
        usual = max(median(filled.values()), min(max(filled.values()), 2))
        first = next(at for at in rows if 2 * filled[at] > usual)
        # What recurs in its column, or stands beside a number, is a value that is spelt as a name.
        seen = Counter(cell for at in rows for cell in enumerate(keys[at]) if cell[1] in wanted)
        holds = {at: sum(seen[cell] == 1 for cell in enumerate(keys[at])) for at in rows}
        holds[first] = len(wanted.intersection(keys[first]))
        near = (at for at in rows if at < first + 20 and not any(map(_NUMBER.fullmatch, rows[at])))
        place = max([first, *near], key=holds.__getitem__)
    names, below = stated or rows[place], [cells for at, cells in rows.items() if at > place]
    # A delimiter may end the header alone, or every line but the header.
    width = mode(map(len, below or [names]))
    if not any(names[width:]) and not any(any(cells[len(names) : width]) for cells in below):
        names = (names + [""] * width)[:width]
    agreement = sum(len(cells) == len(names) > 1 for cells in rows.values())
    evidence = len(wanted.intersection(map(name_key, names))), agreement, width if stated else 0
    return Header(names, place + 1, sum(at < place for at in rows), evidence)


def named_table(cells: Any, header: Header, dialect: Dialect, notes: Sequence[Note] = ()) -> Table:
    cells = named_cells(cells, header)
    return from_arrow(cells, dialect, typed=False, notes=(*notes, *header.notes))


def named_cells(cells: Any, header: Header, keeps_empty: bool = False, is_last: bool = True) -> Any:
    """From an Arrow table of text. A column with neither name nor values is left out.

    One part of a file cannot tell which those are, so it `keeps_empty` ones.
    """
    places = enumerate(header.names)
    used = [at for at, name in places if name or keeps_empty or cells[at].null_count < len(cells)]
    cells = cells.select(used).rename_columns([header.names[at] or f"{UNNAMED}{at}" for at in used])
    # A spreadsheet leaves empty rows at the end. Others are kept, so that predictions line up.
    if is_last and used[2:] and len(cells) and not any(each[-1].is_valid for each in cells.columns):
        filled = pa.compute.indices_nonzero(pa.compute.coalesce(*cells.columns).is_valid())
        cells = cells.slice(0, filled[-1].as_py() + 1 if len(filled) else 0)
    return cells
