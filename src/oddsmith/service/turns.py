"""Work that would hold up other clients, done in turn by a thread of its own."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_MOST_WAITING = 200
SMALL_BODY = 16_000
"""A body up to this size is worked on at once, as to hand it over would take longer."""


class Busy(Exception):
    """Too many requests are waiting."""


class Turns:
    """Python does one thing at a time however many threads it has, and each holds memory."""

    def __init__(self, most_bytes: int) -> None:
        self._worker, self._most_bytes = ThreadPoolExecutor(1), _MOST_WAITING * most_bytes
        self._waiting = self._bytes = 0

    async def take(self, work: Callable[[], Any], size: int = 0) -> Any:
        """`size` is that of what the work holds while it waits."""
        if self._waiting >= _MOST_WAITING or self._bytes > self._most_bytes:
            raise Busy
        self._waiting, self._bytes = self._waiting + 1, self._bytes + size
        try:
            return await asyncio.get_running_loop().run_in_executor(self._worker, work)
        finally:
            self._waiting, self._bytes = self._waiting - 1, self._bytes - size

    def stop(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)
