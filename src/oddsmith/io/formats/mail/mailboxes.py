"""Finding the messages in single files, mbox files and Maildirs, and the folder of each."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from oddsmith.errors import OddsmithError
from oddsmith.io.formats.compression import open_unpacked, read_whole
from oddsmith.io.formats.mail.folders import names_ham, names_spam
from oddsmith.notes.base import Note
from oddsmith.notes.columns import FilesWithoutMail

# Thunderbird may leave the sender and the time out of this line, or write it twice.
_ENVELOPE = (
    rb"From (?:[^\n]{0,300}\d:\d\d[^\n]{0,60}|-? ?\r?)\n(?:>From [^\n]{0,400}\n)?(?=[!-9;-~]+:)"
)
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
_END_OF_HEADERS = re.compile(rb"\n\r?\n|\Z")
# An mbox keeps a deleted or moved message until it is compacted. Thunderbird marks it by a bit in
# the first header, and an IMAP server by a letter. The latter also keeps a message of its own.
_GONE = re.compile(
    rb"\A(?:(?:>?From |X-(?:Account-Key|UIDL):).*\n)*+X-Mozilla-Status: \w{3}[89a-fA-F]"
    rb"|\nX-Status: [A-Z]*D|\nX-IMAP: "
)
_MBOX_ENDINGS, _PACKED_ENDINGS = (".mbox", ".mbx"), (".gz", ".bz2", ".xz", ".zst")
# The folders of a Maildir that hold its messages.
_BOXES = "cur", "new"
_TRASHED = re.compile(r"[:;!]2,[A-S]*T[A-Za-z]*$")
_LOOKED_AT, _FIRST_BYTES = 12, 2**15


def are_mail(paths: Sequence[Path]) -> bool:
    """Whether a third of a sample are mail, as mail programs keep other files beside messages."""
    sample = paths[:: (len(paths) // _LOOKED_AT) | 1]
    return 3 * sum(map(_is_mail, sample)) >= len(sample) > 0


def _is_mail(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):  # A pipe can be read only once.
        return False
    if _ending(path) in (".eml", *_MBOX_ENDINGS):
        return True
    maildir = path.parent.parent
    if path.parent.name in _BOXES and (maildir / "cur").is_dir() and (maildir / "tmp").is_dir():
        return True
    if path.suffix.lower() not in _PACKED_ENDINGS:
        with path.open("rb") as file:
            return bool(re.match(MAIL_START, file.read(_FIRST_BYTES)))
    # Whatever reads a damaged file will say what is wrong with it.
    with suppress(OddsmithError), open_unpacked(path) as file:
        return bool(re.match(MAIL_START, file.read(_FIRST_BYTES)))
    return False


def _unpacked_name(path: Path) -> Path:
    return Path(path.stem if path.suffix.lower() in _PACKED_ENDINGS else path.name)


def _ending(path: Path) -> str:
    return _unpacked_name(path).suffix.lower()


def message_files(paths: Sequence[Path]) -> tuple[list[Path], list[Note]]:
    """Those of the `paths` that hold mail, and a note if any others are left out."""
    maildirs = {path.parent.parent for path in paths if path.parent.name in _BOXES}

    def is_housekeeping(path: Path) -> bool:
        """A Maildir keeps its indexes at its top, and messages that are still arriving in tmp."""
        folder = path.parent
        if folder.name in _BOXES:
            return len(paths) > 1 and bool(_TRASHED.search(path.name))
        return folder in maildirs or (folder.name == "tmp" and folder.parent in maildirs)

    candidates = [path for path in paths if not is_housekeeping(path)]
    certain = set(filter(_is_mail, candidates))
    # A file that is named like the messages is one, however malformed.
    endings = {path.suffix for path in certain} - set(_PACKED_ENDINGS)
    kept = [path for path in candidates if path in certain or path.suffix in endings]
    left_out = len(candidates) - len(kept)
    return kept, [FilesWithoutMail(left_out)] if left_out else []


def messages_in(path: Path) -> tuple[list[bytes], bool]:
    """The messages of a file, and whether it is surely an mbox."""
    with open_unpacked(path) as file:
        content = read_whole(file, path, path.stat().st_size)
    if content.startswith(b"Dovecot-LZ4"):
        raise OddsmithError(f"{path} is in Dovecot's LZ4 format. Copy it out with doveadm backup.")
    if path.parent.name in _BOXES or _ending(path) == ".eml":
        return [content], False
    messages, name = split_mbox(content), _unpacked_name(path).name
    is_named = name.isalpha() and (names_spam(name) or names_ham(name))
    is_mbox = len(messages) > 1 or is_named or _ending(path) in _MBOX_ENDINGS
    return without_deleted(messages), is_mbox


def split_mbox(content: bytes) -> list[bytes]:
    """Split only at a whole envelope line, as many programs leave "From " in a body as it is."""
    content = content.removeprefix(b"\xef\xbb\xbf")
    if content.startswith(b"From "):
        return _NEXT_MESSAGE.split(content)
    return [content] if content else []


def without_deleted(messages: list[bytes]) -> list[bytes]:
    def is_gone(message: bytes) -> bool:
        end = _END_OF_HEADERS.search(message)
        return bool(end and message.startswith(b"From ") and _GONE.search(message, 0, end.start()))

    return [message for message in messages if not is_gone(message)]


def folder_of(path: Path, top: Path, is_mbox: bool) -> str:
    """The name that gives a message its class, such as "spam".

    It is that of the first folder below the `top`, where an mbox counts as a folder, unless one
    within that is named for spam. With none, it is that of the folder that the message is in.
    """
    folders = [name for name in path.absolute().parts[:-1] if name not in _BOXES]
    below = [name for name in path.absolute().relative_to(top).parts[:-1] if name not in _BOXES]
    if is_mbox:
        name = _unpacked_name(path)
        below.append(name.name if names_spam(name.suffix) else name.stem)
    names = [name.removeprefix(".").removesuffix(".sbd") for name in below or folders[-1:]]
    return names[0] if names[0] == "ham" else next(filter(names_spam, names), names[0])
