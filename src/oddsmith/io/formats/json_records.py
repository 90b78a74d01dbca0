"""JSON records. Their values become text, and are then typed as a CSV's cells are."""

import json

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.io.dialect import Dialect
from oddsmith.io.formats.frames import cell_text, from_arrow
from oddsmith.io.table import Table, require_room


def read_json(text: bytes, source: object, dialect: Dialect) -> Table:
    """From one object on each line, or from one list of objects."""
    listed, records = text.lstrip().startswith(b"["), []
    for number, line in enumerate([text] if listed else text.splitlines(), start=1):
        try:
            records += json.loads(line if listed else b"[%b]" % line)
        except json.JSONDecodeError as error:
            place = f"Line {number + error.lineno - 1} of {source}"
            raise OddsmithError(f"{place} is not sound JSON ({error.msg}). Correct it.") from None
    for number, record in enumerate(records, start=1):
        if not isinstance(record, dict):
            raise OddsmithError(f"Record {number} of {source} is no object. Give one for each row.")
    names = list(dict.fromkeys(name for record in records for name in record))
    require_room(source, len(records), len(names))
    columns = {
        name: pa.array([cell_text(row.get(name)) for row in records], "utf8") for name in names
    }
    return from_arrow(pa.table(columns), dialect, typed=False)
