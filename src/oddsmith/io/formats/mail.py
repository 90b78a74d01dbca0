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
from oddsmith.notes.base import Note
from oddsmith.notes.reading import FilesWithoutMail
from oddsmith.util.memory import require_memory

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
"""The first line of an mbox; or else headers, at least one of which only a message would have."""
_NEXT_MESSAGE = re.compile(rb"(?<=\n)(?=%s)" % _ENVELOPE)
_MBOX_ENDINGS = ".mbox", ".mbx"
# The folders of a Maildir that hold its messages.
_BOXES = "cur", "new"
_LOOKED_AT, _FIRST_BYTES = 12, 2**15


def are_mail(paths: Sequence[Path]) -> bool:
    """Whether a third of a sample are mail, as mail programs keep other files beside messages."""
    sample = paths[:: (len(paths) // _LOOKED_AT) | 1]
    return 3 * sum(map(_is_mail, sample)) >= len(sample) > 0


def _is_mail(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):  # A pipe can be read only once.
        return False
    if path.suffix.lower() in (".eml", *_MBOX_ENDINGS):
        return True
    maildir = path.parent.parent
    if path.parent.name in _BOXES and (maildir / "cur").is_dir() and (maildir / "tmp").is_dir():
        return True
    with path.open("rb") as file:
        return bool(re.match(MAIL_START, file.read(_FIRST_BYTES)))


def message_files(paths: Sequence[Path]) -> tuple[list[Path], list[Note]]:
    """Those of the `paths` that hold mail, and a note if any others are left out."""
    maildirs = {path.parent.parent for path in paths if path.parent.name in _BOXES}

    def is_housekeeping(path: Path) -> bool:
        """A Maildir keeps its indexes at its top, and messages that are still arriving in tmp."""
        folder = path.parent
        return folder in maildirs or (folder.name == "tmp" and folder.parent in maildirs)

    candidates = [path for path in paths if not is_housekeeping(path)]
    certain = set(filter(_is_mail, candidates))
    # A file that is named like the messages is one, however malformed.
    endings = {path.suffix for path in certain}
    kept = [path for path in candidates if path.suffix in endings]
    left_out = len(candidates) - len(kept)
    return kept, [FilesWithoutMail(left_out)] if left_out else []


def messages_in(paths: Sequence[Path], top: Path) -> Iterator[tuple[str, str, bytes]]:
    """Each message's folder, its file and its bytes."""
    for path in paths:
        require_memory(4 * path.stat().st_size, f"Reading {path}", "Split the mailbox.")
        is_single = path.parent.name in _BOXES or path.suffix.lower() == ".eml"
        messages = [path.read_bytes()] if is_single else split_mbox(path.read_bytes())
        is_mbox = len(messages) > 1 or path.suffix.lower() in _MBOX_ENDINGS
        folder = _folder_of(path, top, is_mbox).removeprefix(".")
        yield from ((folder, str(path), each) for each in messages)


def _folder_of(path: Path, top: Path, is_mbox: bool) -> str:
    """The name that gives a message its class, such as "spam".

    It is that of the first folder below the `top`. Failing that it is the name of the mbox file, or
    of the folder that the message is in.
    """
    below = [name for name in path.absolute().relative_to(top).parts[:-1] if name not in _BOXES]
    if below:
        return below[0]
    if is_mbox:
        return path.stem
    return next((name for name in reversed(path.absolute().parts[:-1]) if name not in _BOXES), "")


def split_mbox(content: bytes) -> list[bytes]:
    """Split only at a whole envelope line, as many programs leave "From " in a body as it is."""
    if content.startswith(b"From "):
        return _NEXT_MESSAGE.split(content)
    return [content] if content else []


def mail_table(
    messages: Iterable[tuple[str | None, str, bytes]], dialect: Dialect, notes: Sequence[Note] = ()
) -> Table:
    """From each message's folder, its file and its bytes."""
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
    # Even the sender's domain is hashed as text, since a category's levels would be saved in the
    # model.
    return replace(
        table,
        defaults={"time": ("date",), "text": TEXTS, "exclude": ("file", "date", "message_id")},
    )


def read_mail(content: bytes, source: Any, dialect: Dialect) -> Table:
    """From the content of one file: a message or an mbox."""
    return mail_table(((None, str(source), each) for each in split_mbox(content)), dialect)
