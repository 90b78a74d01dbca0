"""Single messages, mbox files and Maildirs, as one table with a row for each message."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from oddsmith.io.dialect import Dialect
from oddsmith.io.formats.frames import from_arrow
from oddsmith.io.table import Table
from oddsmith.util.memory import require_memory
from oddsmith.util.wording import count

_ENVELOPE = rb"From [^\n]{0,300}\d:\d\d[^\n]{0,60}\n(?=[!-9;-~]+:)"
_FIELD = rb"[\w-]+:[^\n]*\n(?:[ \t][^\n]*\n)*+"
_KNOWN = rb"(?=(?i:from|to|subject|date|received|return-path|message-id|mime-version):)"
MAIL_START = rb"(?:\xef\xbb\xbf)?(?:%s|(?=%s(?:%s|\r?\n))(?:%s)*?%s)" % (
    _ENVELOPE,
    _FIELD,
    _FIELD,
    _FIELD,
    _KNOWN,
)
"""An mbox's first line; or headers, of which one is a message's own."""
_NEXT_MESSAGE = re.compile(rb"(?<=\n)(?=%s)" % _ENVELOPE)
_ENDINGS, _BOXES = (".eml", ".mbox", ".mbx"), ("cur", "new")
_LOOKED_AT, _FIRST_BYTES = 12, 2**15


def are_mail(paths: Sequence[Path]) -> bool:
    """By a sample of them, as mail programs keep other files beside the messages."""
    sample = paths[:: (len(paths) // _LOOKED_AT) | 1]
    return 3 * sum(map(_is_mail, sample)) >= len(sample) > 0


def _is_mail(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):  # A pipe can be read only once.
        return False
    if path.suffix.lower() in _ENDINGS or (
        path.parent.name in _BOXES
        and (path.parent.parent / "cur").is_dir()
        and (path.parent.parent / "tmp").is_dir()
    ):
        return True
    with path.open("rb") as file:
        return bool(re.match(MAIL_START, file.read(_FIRST_BYTES)))


def messages_in(
    paths: Sequence[Path], top: Path, notes: list[str]
) -> Iterator[tuple[str, str, bytes]]:
    """Each one's folder, its file and its bytes. A class's folder is one of those in the `top`."""
    maildirs = {path.parent.parent for path in paths if path.parent.name in _BOXES}
    paths = [
        e
        for e in paths
        if e.parent not in maildirs and not (e.parent.name == "tmp" and e.parent.parent in maildirs)
    ]
    are_sure = list(map(_is_mail, paths))
    # A file that is named like the messages is one, however malformed.
    endings = {path.suffix for path, is_sure in zip(paths, are_sure, strict=True) if is_sure}
    kept = [
        path
        for path, is_sure in zip(paths, are_sure, strict=True)
        if is_sure or path.suffix in endings
    ]
    notes += [f"Left out {count(len(paths) - len(kept), 'file')} that held no mail."] * (
        len(kept) < len(paths)
    )
    for path in kept:
        require_memory(4 * path.stat().st_size, f"Reading {path}", "Split the mailbox.")
        is_single = path.parent.name in _BOXES or path.suffix.lower() == ".eml"
        messages = [path.read_bytes()] if is_single else split_mbox(path.read_bytes())
        below = [name for name in path.absolute().relative_to(top).parts[:-1] if name not in _BOXES]
        is_box = len(messages) > 1 or path.suffix.lower() in _ENDINGS[1:]
        above = next(
            (name for name in reversed(path.absolute().parts[:-1]) if name not in _BOXES), ""
        )
        folder = below[0] if below else path.stem if is_box else above
        yield from ((folder.removeprefix("."), str(path), each) for each in messages)


def split_mbox(content: bytes) -> list[bytes]:
    """Only at a whole envelope line, as many programs leave "From " in a body as it is."""
    return (
        _NEXT_MESSAGE.split(content) if content.startswith(b"From ") else [content] * bool(content)
    )


def mail_table(
    messages: Iterable[tuple[str | None, str, bytes]], dialect: Dialect, notes: Sequence[str] = ()
) -> Table:
    from oddsmith.io.formats.mail_message import TEXTS, record_of

    def printable(name: str | None) -> str | None:
        return name and name.encode(errors="replace").decode()

    records: list[dict[str, Any]] = [
        {"folder": printable(folder), "file": printable(file), **record_of(content)}
        for folder, file, content in messages
    ]
    kinds = {"folder": pa.string(), "file": pa.string(), "date": pa.timestamp("s", "UTC")}
    cells = pa.Table.from_pylist(
        records,
        pa.schema(kinds | dict.fromkeys([*TEXTS, "message_id"], pa.large_string())),
    )
    table = from_arrow(cells, dialect, typed=True, notes=tuple(notes))
    # Even a domain is hashed, as a category's levels would be saved in the model.
    return replace(
        table,
        defaults={"time": ("date",), "text": TEXTS, "exclude": ("file", "date", "message_id")},
    )


def read_mail(content: bytes, source: Any, dialect: Dialect) -> Table:
    return mail_table(((None, str(source), each) for each in split_mbox(content)), dialect)
