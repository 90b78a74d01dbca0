"""Writing a file whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from oddsmith.errors import OddsmithError

PathLike: TypeAlias = str | os.PathLike[str]


def require_not_an_input(output: PathLike, *inputs: object) -> None:
    for path in inputs:
        if isinstance(path, str | os.PathLike):
            with suppress(OSError):  # What cannot be found cannot be overwritten.
                given = (
                    os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).expanduser().stat()
                )
                written = Path(output).expanduser()
                if written.is_file() and os.path.samestat(written.stat(), given):
                    raise OddsmithError(
                        f"Writing {output} would overwrite an input. Choose another name."
                    )


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write beside the file and rename, so that a failure leaves what was there."""
    path = Path(path).expanduser()
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            with path.open("wb") as file:
                yield file
            return
        destination = path.resolve()
        draft = destination.with_name(f".oddsmith-{secrets.token_hex(8)}")
        try:
            with draft.open("xb") as file:
                if destination.exists():
                    shutil.copymode(destination, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(destination)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OddsmithError(
            f"Cannot write {path}: {error.strerror}. Name a file in a folder that you can write to."
        ) from None


def write_atomically(path: PathLike, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
