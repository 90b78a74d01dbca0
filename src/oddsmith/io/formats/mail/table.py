"""Messages as one table, with a row for each."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from oddsmith.io.dialect import DEFAULT_DIALECT, Dialect
from oddsmith.io.formats.frames import from_arrow
from oddsmith.io.formats.mail.folders import names_trash
from oddsmith.io.formats.mail.mailboxes import (
    folder_of,
    message_files,
    messages_in,
    split_mbox,
    without_deleted,
)
from oddsmith.io.formats.mail.message import BRIEF_TEXTS, TEXTS, record_of
from oddsmith.io.table import Table
from oddsmith.notes.base import Note
from oddsmith.notes.rows import RowsLeftOut
from oddsmith.util.wording import listing

_COLUMNS = pa.schema(
    {"folder": pa.string(), "file": pa.string(), "date": pa.timestamp("s", "UTC")}
    | dict.fromkeys([*TEXTS, "message_id"], pa.large_string())
)
# Even the sender's domain is hashed as text, since a category's levels would be saved in the model.
_DEFAULTS = {
    "time": ("date",),
    "text": TEXTS,
    "brief": BRIEF_TEXTS,
    "private": ("headers", "links"),
    "folders": ("folder",),
    "exclude": ("file", "date", "message_id"),
}


def read_mailboxes(paths: Sequence[Path], top: Path, dialect: Dialect) -> Table:
    """From the files below the folder `top`."""
    kept, notes = message_files(paths)
    files, with_mboxes = [], set[Path]()
    for path in kept:
        messages, is_mbox = messages_in(path)
        has_envelope = any(message.startswith(b"From ") for message in messages)
        files.append((path, is_mbox, has_envelope, list(map(record_of, messages))))
        if is_mbox:
            with_mboxes.add(path.parent)
    rows = []
    for path, is_mbox, has_envelope, records in files:
        # A file of one message may have an envelope line too, but it does not lie among mboxes.
        folder = folder_of(path, top, is_mbox or (has_envelope and path.parent in with_mboxes))
        place = {"folder": _printable(folder), "file": _printable(path)}
        rows += [place | record for record in records]
    trash = set(filter(names_trash, {row["folder"] for row in rows}))
    if trash and (others := [row for row in rows if row["folder"] not in trash]):
        why = f"in {listing(sorted(trash))}, which may hold spam as well as good mail"
        rows, notes = others, [*notes, RowsLeftOut(len(rows) - len(others), why)]
    return mail_table(rows, dialect, notes)


def read_mail(content: bytes, source: object, dialect: Dialect) -> Table:
    """From the content of one file: a message or an mbox."""
    messages = without_deleted(split_mbox(content))
    return mail_table([{"file": _printable(source)} | record_of(e) for e in messages], dialect)


def mail_table(
    rows: list[dict[str, Any]], dialect: Dialect = DEFAULT_DIALECT, notes: Sequence[Note] = ()
) -> Table:
    cells = pa.Table.from_pylist(rows, _COLUMNS)
    return replace(from_arrow(cells, dialect, typed=True, notes=tuple(notes)), defaults=_DEFAULTS)


def _printable(name: object) -> str:
    return str(name).encode(errors="replace").decode()
