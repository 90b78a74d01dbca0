"""Limits on what a client may hold of the service: its time, its connections and its memory.

They are shared by all connections, in whichever protocol.
"""

import asyncio
from operator import attrgetter
from typing import Any

from oddsmith.service.limits import USUAL_BODY

SECONDS_FOR_A_CLIENT = 20.0
"""The time to send a whole request, from the opening or the last answer; or to read one."""
SECONDS_AT_SHUTDOWN = 2.0
MOST_CONNECTIONS = 500
_BODIES_HELD = 128
"""All that clients have half sent, or not yet taken, may be so many times the largest body."""


class Client:
    """When room runs out, the client that has kept the service waiting the longest is dropped."""

    loop: asyncio.AbstractEventLoop
    transport: asyncio.Transport
    connections: set[Any]

    @property
    def is_waiting(self) -> bool:
        """Whether the service is waiting for the client, rather than working on its request."""
        raise NotImplementedError

    @property
    def held_bytes(self) -> int:
        raise NotImplementedError

    def start_limits(self, most_body_bytes: int) -> None:
        """For when the connection has been made, and is among the `connections`."""
        self._most_held = _BODIES_HELD * max(most_body_bytes, USUAL_BODY)
        # Where larger bodies are allowed, each further megabyte gets a second.
        self._patience = SECONDS_FOR_A_CLIENT + max(most_body_bytes / USUAL_BODY - 1, 0)
        self.waiting_since = self.loop.time()
        self._timer = self.loop.call_later(self._patience, self._check_time)
        if len(self.connections) > MOST_CONNECTIONS:
            self._slowest()[0].drop()  # There is always one, as this connection is waiting.

    def end_limits(self) -> None:
        self._timer.cancel()

    def hurry(self) -> None:
        """For when the service is stopping."""
        self._patience, self.waiting_since = SECONDS_AT_SHUTDOWN, self.loop.time()
        self._timer.cancel()
        self._check_time()

    def drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()

    def _check_time(self) -> None:
        left = self._patience
        if self.is_waiting:
            left += self.waiting_since - self.loop.time()
        if left > 0:
            self._timer = self.loop.call_later(left, self._check_time)
        else:
            self.drop()

    def make_room(self) -> None:
        holders = [each for each in self._slowest() if each.held_bytes]
        excess = sum(each.held_bytes for each in holders) - self._most_held
        for each in holders:
            if excess <= 0:
                return
            excess -= each.held_bytes
            each.drop()

    def _slowest(self) -> list["Client"]:
        waiting = (e for e in self.connections if isinstance(e, Client) and e.is_waiting)
        return sorted(waiting, key=attrgetter("waiting_since"))
