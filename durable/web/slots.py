"""How many processes the server has at once, and the line of requests that wait for one to end."""

from __future__ import annotations

import asyncio

from durable.web.replies import Refused


class Slots:
    def __init__(self, most: int, *, line: int = 200, patience: float = 20) -> None:
        """A request in the line keeps its body in memory, and its sender waiting, so the line has bounds too."""
        self._most, self._line, self._patience = most, line, patience
        self._free = asyncio.Semaphore(most)
        self._waiting = 0

    async def take(self) -> None:
        """In the order of asking."""
        if self._waiting >= self._line:
            raise self._full()
        self._waiting += 1
        try:
            async with asyncio.timeout(self._patience):
                await self._free.acquire()
        except TimeoutError:
            raise self._full() from None
        finally:
            self._waiting -= 1

    def give_back(self) -> None:
        self._free.release()

    def _full(self) -> Refused:
        return Refused(
            503,
            f"this server has as many runs going as it may have, {self._most}. Try again later. "
            "Its operator can raise --processes, or give --queue and start workers.",
        )
