"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path
from typing import TypeAlias

from oddsmith.errors import OddsmithError

PathLike: TypeAlias = str | os.PathLike[str]


def write_atomically(path: PathLike, content: bytes) -> None:
    """Write beside the file and rename, so that a failure leaves what was there."""
    path = Path(path).expanduser()
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(content)
            return
        destination = path.resolve()
        draft = destination.with_name(f".oddsmith-{secrets.token_hex(8)}")
        try:
            with draft.open("xb") as file:
                if destination.exists():
                    shutil.copymode(destination, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(destination)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OddsmithError(
            f"Cannot write {path}: {error.strerror}. Name a file in a folder that you can write to."
        ) from None
