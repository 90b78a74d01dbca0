"""The model in a file, for as long as the file holds a sound one."""

import sys
import threading
from collections.abc import Callable
from pathlib import Path

from oddsmith.result import file
from oddsmith.result.result import Result
from oddsmith.service.records import Scorer


class Watched:
    """A request takes `scorer` once, so it is answered wholly by the old model or by the new."""

    def __init__(self, path: Path, scorer_of: Callable[[Result], Scorer]) -> None:
        self.path, self._scorer_of = path, scorer_of
        self._loading = threading.Lock()
        self._seen = self._stamp()
        self.scorer = scorer_of(file.load(path))
        self.loads = 1
        self.is_stale = False
        """Whether the file now holds something that could not be served."""

    def refresh(self) -> None:
        """When it returns, the scorer is of the file as it was when it was called, or later."""
        with self._loading:
            self._refresh()

    def _refresh(self) -> None:
        if (stamp := self._stamp()) == self._seen:
            return
        self._seen = stamp
        try:
            self.scorer = self._scorer_of(file.load(self.path))
        except Exception as error:  # Whatever is wrong with it, the old model goes on serving.
            self.is_stale = True
            print(f"Kept the old model. {error}", file=sys.stderr, flush=True)
        else:
            self.loads, self.is_stale = self.loads + 1, False
            print(f"Now serving the new {self.path}.", file=sys.stderr, flush=True)

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
