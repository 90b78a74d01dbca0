"""The model in a file, for as long as the file holds a sound one."""

import sys
from collections.abc import Callable
from pathlib import Path

from oddsmith.result import file
from oddsmith.result.result import Result
from oddsmith.service.records import Scorer


class Watched:
    """A request takes `scorer` once, so it is answered wholly by the old model or by the new."""

    def __init__(self, path: Path, scorer_of: Callable[[Result], Scorer]) -> None:
        self._path, self._scorer_of = path, scorer_of
        self._seen = self._stamp()
        self.scorer = scorer_of(file.load(path))
        self.loads = 1
        self.is_stale = False
        """Whether the file now holds something that could not be served."""

    def refresh(self) -> None:
        if (stamp := self._stamp()) == self._seen:
            return
        self._seen = stamp
        try:
            self.scorer = self._scorer_of(file.load(self._path))
        except Exception as error:  # Whatever is wrong with it, the old model goes on serving.
            self.is_stale = True
            print(f"Kept the old model. {error}", file=sys.stderr, flush=True)
        else:
            self.loads, self.is_stale = self.loads + 1, False
            print(f"Now serving the new {self._path}.", file=sys.stderr, flush=True)

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = self._path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
