"""Bringing together rows that are in many parts, for the models that need some of them at once."""

import pickle
import shutil
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import ceil
from operator import add
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np

from oddsmith.data import Data, InMemory
from oddsmith.errors import OddsmithError
from oddsmith.fitting.encoding import label_keys
from oddsmith.fitting.first_pass import joined
from oddsmith.options import Missing
from oddsmith.terms.rows import Roles, Rows
from oddsmith.util.memory import require_memory

_LARGEST_PART = 2**26


def brought_together(
    parts: Data[Rows], roles: Roles, missing: Missing, is_correlated: bool = False
) -> Data[Rows]:
    """Imputation needs all the rows at once, and a model of groups needs each group whole."""
    if missing == "impute":
        return gathered(parts, "Imputation")
    return _with_whole_sets(parts) if roles.sets or is_correlated else parts


def gathered(parts: Data[Rows], what: str) -> InMemory[Rows]:
    if isinstance(parts, InMemory):
        return parts
    require_memory(4 * _bytes(parts), what, "Use fewer rows or columns.")
    return InMemory(joined(parts.reduce(lambda rows: [joined([rows])], add)))


def _with_whole_sets(parts: Data[Rows]) -> Data[Rows]:
    """In parts that split no set or cluster. Each is collected by a pass, and kept in a file."""
    count = 1 if isinstance(parts, InMemory) else ceil(_bytes(parts) / _LARGEST_PART)
    if count == 1:
        return gathered(parts, "A model of groups")
    folder, paths = _Folder(), []
    for number in range(count):
        if found := parts.reduce(partial(_share, number, count), add):
            paths.append(Path(folder.name, str(number)))
            try:
                paths[-1].write_bytes(pickle.dumps(joined(found), 5))
            except OSError as error:
                problem = f"Cannot keep the groups in {folder.name}: {error.strerror}."
                raise OddsmithError(f"{problem} Point TMPDIR at a disk with room.") from None
    return _PartsInFiles(folder, tuple(paths))


class _Folder:
    """It lasts as long as any parts that are read from it."""

    def __init__(self) -> None:
        self.name = mkdtemp(prefix="oddsmith")
        weakref.finalize(self, shutil.rmtree, self.name, ignore_errors=True)


def _bytes(parts: Data[Rows]) -> int:
    return parts.reduce(lambda rows: 8 * rows.table.rows * (len(rows.table.names) + 4), add)


def _share(number: int, count: int, rows: Rows) -> list[Rows]:
    chosen = np.flatnonzero(
        np.asarray(label_keys(rows.sets or rows.cluster)) % np.uint64(count) == number
    )
    return [joined([rows.take(chosen)])] if len(chosen) else []


@dataclass(frozen=True)
class _PartsInFiles(Data[Any]):
    """Files that this process wrote, in a folder that only its user can enter."""

    folder: _Folder
    paths: tuple[Path, ...]
    changes: tuple[Callable[[Any], Any], ...] = ()

    def map(self, function: Callable[[Any], Any]) -> "_PartsInFiles":
        return replace(self, changes=(*self.changes, function))

    def reduce(self, of: Callable[[Any], Any], merge: Callable[[Any, Any], Any]) -> Any:
        return reduce(merge, (of(part) for part in map(self._part, self.paths) if part is not None))

    def kept(self) -> "_PartsInFiles":
        return self

    def _part(self, path: Path) -> Any:
        part = pickle.loads(path.read_bytes())
        for change in self.changes:
            part = None if part is None else change(part)
        return part
