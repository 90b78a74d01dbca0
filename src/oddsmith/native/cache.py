"""The file that holds the machine code of every kernel, and how it comes to be filled."""

import hashlib
import marshal
import os
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.native.processors import TUNING
from oddsmith.version import __version__

PACKAGE = Path(__file__).parents[1]
# The kernels are built from these files, so a change to any of them makes the cache stale.
SOURCES = "kernels/*.py", "native/*.py", "glm/elementary.py", "glm/families/*.py", "glm/links/*.py"
# A filling that began this many seconds ago has failed, and may be tried again.
_PATIENCE = 1800
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class MachineCode(NamedTuple):
    """One kernel, as an object file."""

    image: bytes
    symbol: str
    parameters: str
    """A letter for each: `a` for an array, `i` for an integer and `f` for a float."""


def read(level: str) -> dict[str, MachineCode] | None:
    """The kernels by name, or `None` if no file is whole and was made for this level."""
    if (found := _find(level)) is None:
        return None
    return {name: MachineCode(*code) for name, code in marshal.loads(found[1]).items()}


def write(level: str, kernels: dict[str, MachineCode], folder: Path) -> None:
    """The file appears whole or not at all, as other processes may be looking for it."""
    content = marshal.dumps({name: tuple(code) for name, code in kernels.items()})
    path = folder / _name(level)
    partial = path.with_suffix(f".{os.getpid()}")
    try:
        partial.write_bytes(_checksum(level, content) + content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    with suppress(OSError):
        path.with_suffix(".filling").unlink()


def writable_folder() -> Path | None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def fill(level: str) -> Path:
    """The file for this level. If there is none, another process makes it while this one waits."""
    if not _find(level):
        if writable_folder() is None:
            raise OddsmithError(
                "No folder for the compiled code can be written. Name one in NUMBA_CACHE_DIR."
            )
        printed = _filling(level, stderr=subprocess.PIPE, text=True).communicate()[1]
    if found := _find(level):
        return found[0]
    raise OddsmithError(f"The kernels could not be compiled.\n{printed}")


def fill_in_background(level: str) -> None:
    """The same without waiting, unless another process is at it or has lately failed."""
    # Where Python is embedded or frozen, the executable is some other program.
    if not Path(sys.executable or "").name.lower().startswith("python"):
        return
    if (folder := writable_folder()) is None or _find(level):
        return
    marker = (folder / _name(level)).with_suffix(".filling")
    with suppress(OSError):
        if time.time() - marker.stat().st_mtime > _PATIENCE:
            marker.unlink()
    with suppress(OSError):
        marker.touch(exist_ok=False)
        no_window = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        process = _filling(
            level, stderr=subprocess.DEVNULL, start_new_session=True, creationflags=no_window
        )
        process.returncode = 0  # It is meant to outlive us, so Popen need not warn of that.
        if hasattr(os, "setpriority"):
            os.setpriority(os.PRIO_PROCESS, process.pid, 19)


def _filling(level: str, **options: Any) -> "subprocess.Popen[Any]":
    """A process that fills the cache of this very copy of the package, wherever it was found."""
    program = "import sys; sys.path[:] = sys.argv[1:]; import oddsmith.kernels.__main__"
    paths = [PACKAGE.parent, *(each for each in sys.path if each)]
    settings = {"NUMBA_CPU_NAME": level, "NUMBA_CPU_FEATURES": TUNING, "NUMBA_DISABLE_JIT": "0"}
    return subprocess.Popen(
        [sys.executable, "-P", "-c", program, *map(str, paths)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        env=os.environ | settings,
        **options,
    )


def _find(level: str) -> tuple[Path, bytes] | None:
    for folder in _folders():
        with suppress(OSError):
            stored = (path := folder / _name(level)).read_bytes()
            checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == _checksum(level, content):
                return path, content
    return None


def _folders() -> Iterator[Path]:
    """The folder that NUMBA_CACHE_DIR names, or else the package's own and then the user's."""
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(named)
        return
    yield PACKAGE / "kernels" / "__pycache__"
    from platformdirs import user_cache_path

    yield user_cache_path("oddsmith")


def _checksum(level: str, content: bytes) -> bytes:
    """It covers the file's name too, so a stale or foreign file fails even if it is renamed."""
    return hashlib.sha256(_name(level).encode() + content).digest()


@cache
def _name(level: str) -> str:
    """Kernels read arrays in place, so they depend on how Python and NumPy lay them out."""
    layout = sysconfig.get_platform(), object.__basicsize__, np.__version__.partition(".")[0]
    digest = hashlib.sha256(repr((__version__, layout)).encode())
    for pattern in SOURCES:
        for path in sorted(PACKAGE.glob(pattern)):
            digest.update(path.read_bytes())
    return f"oddsmith-{level}-{digest.hexdigest()[:16]}.kernels"
