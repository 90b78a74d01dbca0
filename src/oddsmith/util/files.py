"""Writing outputs whole or not at all, and never over an input."""

import errno
import io
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, TypeAlias

from oddsmith.errors import OddsmithError

PathLike: TypeAlias = str | os.PathLike[str]

# Endings that promise a format to whoever opens the file.
_FORMATS = {
    *(".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".ods", ".dta", ".sav", ".json", ".jsonl"),
    *(".html", ".htm", ".pdf", ".docx", ".md", ".tex", ".png", ".svg"),
    *(".sql", ".onnx", ".pmml", ".xml", ".yaml", ".gz", ".zip"),
}
_MOST_LINKS = 40
_NO_ROOM = "Make room, or write somewhere else."
_REMEDIES = {
    errno.ENOSPC: _NO_ROOM,
    errno.EDQUOT: _NO_ROOM,
    errno.EFBIG: _NO_ROOM,
    errno.EPIPE: "What was reading it stopped early. Write to a file to get all of it.",
}

# The files that the process has read. They are kept for all of it, because a table or a model may
# be written out long after the call that read its file.
_inputs: set[tuple[int, ...]] = set()
_drafts: ContextVar[list[tuple[Path, Path]] | None] = ContextVar("drafts", default=None)


def remember_inputs(paths: Iterable[PathLike]) -> None:
    """No output may replace these files, under any name, for as long as they are unchanged."""
    _inputs.update(filter(None, map(_identity, paths)))


@contextmanager
def own_inputs() -> Iterator[None]:
    """Start with no remembered inputs, so that a command may replace what an earlier one read."""
    earlier = set(_inputs)
    _inputs.clear()
    try:
        yield
    finally:
        _inputs.clear()
        _inputs.update(earlier)


def require_writable(output: PathLike) -> None:
    path = Path(output).expanduser()
    with _explaining(output):
        if path.is_dir() or not path.parent.is_dir():
            raise OddsmithError(f"Cannot write {output}. Name a file in a folder that exists.")
    _require_not_an_input(path, output)


def ending_of(output: PathLike, known: Collection[str]) -> str:
    """Which of the `known` endings the name has. A device, or a name with none, gets the first."""
    path, (usual, *others) = Path(output).expanduser(), known
    if (ending := path.suffix.lower()) in known:
        return ending
    with _explaining(output):
        if not ending or _is_device(path):
            return usual
    choice = f"{', '.join([usual, *others[:-1]])} or {others[-1]}" if others else usual
    raise OddsmithError(
        f"Cannot write {output}: a name decides the format, and {ending} is not one for this "
        f"output. End the name in {choice}."
    )


def require_ending(output: PathLike, ending: str) -> None:
    """Refuse a name whose ending belongs to another format. Any other ending is allowed."""
    if Path(output).suffix.lower() in _FORMATS:
        ending_of(output, [ending])


@contextmanager
def together() -> Iterator[list[tuple[Path, Path]]]:
    """The files that are written within this context all appear when it ends, or none does."""
    drafts = _drafts.get()
    if drafts is not None:
        yield drafts
        return
    drafts = []
    token = _drafts.set(drafts)
    try:
        yield drafts
        _publish(drafts)
    finally:
        _drafts.reset(token)
        for draft, _ in drafts:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def writing(output: PathLike | None) -> Iterator[BinaryIO]:
    """Open an output, where `None` is standard output.

    A file is written under a temporary name in its own folder, and is renamed once it is whole.
    """
    if output is None:
        with _explaining("standard output"), _standard_output() as file:
            yield file
        return
    require_writable(output)
    path = Path(output).expanduser()
    with together() as drafts, _explaining(output):
        descriptor = _descriptor_of(path)
        if descriptor is not None or _is_device(path):
            with _opened(path if descriptor is None else os.dup(descriptor), "wb") as file:
                yield file
            return
        destination = Path(os.path.realpath(path))
        draft = _beside(destination)
        drafts.append((draft, destination))
        with _opened(draft, "xb") as file:
            if destination.exists():
                _copy_access(destination, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait until no other process holds this file, and hold it. It may then be replaced."""
    if sys.platform == "win32":
        raise OddsmithError("Windows cannot replace a locked file. Use oddsmith update.")
    import fcntl

    while True:
        with ExitStack() as holding:
            try:
                file = holding.enter_context(Path(path).expanduser().open("rb"))
                fcntl.flock(file, fcntl.LOCK_EX)
            except OSError as error:
                raise OddsmithError(
                    f"Cannot read {path}: {error.strerror}. Check the path."
                ) from None
            # Whoever held it may have replaced it, and then the new file is the one to hold.
            if _identity(file.fileno()) == _identity(path):
                yield
                return


def write_atomically(output: PathLike | None, content: bytes) -> None:
    if output is None and sys.stdout and not hasattr(sys.stdout, "buffer"):  # As in a notebook.
        sys.stdout.write(content.decode())
        return
    with writing(output) as file:
        file.write(content)


def _identity(file: PathLike | int) -> tuple[int, ...] | None:
    """What identifies a regular file. Its size and time tell it from a later one at that inode."""
    with suppress(OSError):
        status = os.fstat(file) if isinstance(file, int) else Path(file).expanduser().stat()
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _require_not_an_input(file: Path | int, name: object) -> None:
    identity = _identity(file)
    if identity and (identity in _inputs or identity == _identity(0)):
        raise OddsmithError(f"Writing {name} would overwrite an input. Choose another name.")


def _is_device(path: Path) -> bool:
    """Whether it is a device or a pipe, which is written to and never replaced."""
    return path.exists() and not path.is_file()


def _descriptor_of(path: Path) -> int | None:
    """The descriptor by which the process already has this file open, if it has.

    Writing through it keeps the position that the shell chose, as for `>>`.
    """
    link, descriptors = path, os.path.realpath("/dev/fd")
    for _ in range(_MOST_LINKS):
        if link.name.isdecimal() and os.path.realpath(link.parent) == descriptors:
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    identity = _identity(path)
    return next((each for each in (1, 2) if identity and _identity(each) == identity), None)


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    """Standard output with its own buffer, as an unbuffered one would not report a short write."""
    if sys.stdout is None:
        raise OddsmithError("Standard output is closed. Leave it open, or send it to a file.")
    sys.stdout.flush()
    try:
        descriptor = sys.stdout.fileno()
    except io.UnsupportedOperation:
        descriptor = None
    if descriptor is None:
        yield sys.stdout.buffer
        return
    _require_not_an_input(descriptor, "standard output")
    with _opened(os.dup(descriptor), "wb") as file:
        yield file


@contextmanager
def _opened(target: Path | int, mode: str) -> Iterator[BinaryIO]:
    """Open it so that a failure drops what is buffered. Flushing to a pipe might block forever."""
    with io.FileIO(target, mode) as raw:
        file = io.BufferedWriter(raw)
        yield file
        file.flush()


def _copy_access(source: Path, draft: Path) -> None:
    """Those who could read a file can read what replaces it, even if root writes that."""
    status = source.stat()
    if sys.platform != "win32":
        for owner in (-1, status.st_gid), (status.st_uid, -1):
            with suppress(OSError):
                os.chown(draft, *owner)
    shutil.copymode(source, draft)


def _beside(destination: Path) -> Path:
    return destination.with_name(f".oddsmith-{secrets.token_hex(8)}")


def _publish(drafts: list[tuple[Path, Path]]) -> None:
    """Rename each draft. If one cannot be, put back what the earlier ones replaced."""
    with ExitStack() as tidying, ExitStack() as undoing:
        for draft, destination in drafts:
            with _explaining(destination):
                if not destination.exists():
                    undoing.callback(destination.unlink, missing_ok=True)
                elif draft != drafts[-1][0]:
                    copy = _beside(destination)
                    tidying.callback(copy.unlink, missing_ok=True)
                    shutil.copy2(destination, copy)
                    undoing.callback(copy.replace, destination)
                draft.replace(destination)
        undoing.pop_all()


@contextmanager
def _explaining(name: object) -> Iterator[None]:
    """Turn the system's error in writing that output into ours, with a remedy."""
    try:
        yield
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "Name a file in a folder that you can write to.")
        raise OddsmithError(f"Cannot write {name}: {error.strerror or error}. {remedy}") from None
