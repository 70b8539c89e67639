"""A clock that keeps real time, and can jump ahead."""

from __future__ import annotations

import asyncio
import itertools
import math
import time
from collections.abc import Callable
from heapq import heappop, heappush

from durable.runtime.clock import Clock


class JumpingClock(Clock):
    def __init__(self, start: float) -> None:
        self._offset = start - time.monotonic()
        self._naps: list[tuple[float, int, asyncio.Handle, Callable[[], None]]] = []
        self._order = itertools.count()
        self._timer: asyncio.TimerHandle | None = None

    def now(self) -> float:
        return time.monotonic() + self._offset

    steady = now

    def nap(self, seconds: float, callback: Callable[[], None]) -> asyncio.Handle:
        handle = asyncio.Handle(callback, (), asyncio.get_running_loop())
        heappush(self._naps, (self.now() + seconds, next(self._order), handle, callback))
        self._set_timer()
        return handle

    @property
    def next_due(self) -> float:
        while self._naps and self._naps[0][2].cancelled():
            heappop(self._naps)
        return self._naps[0][0] if self._naps else math.inf

    def jump_to(self, moment: float) -> None:
        self._offset += max(moment - self.now(), 0)
        self._ring()

    def clear(self) -> None:
        """The next run may be on another event loop."""
        self._naps.clear()
        self._set_timer()

    def _ring(self) -> None:
        now = self.now()
        while self.next_due <= now:
            heappop(self._naps)[3]()
        self._set_timer()

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        if (due := self.next_due) < math.inf:
            self._timer = asyncio.get_running_loop().call_later(due - self.now(), self._ring)
