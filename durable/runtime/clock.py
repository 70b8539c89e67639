"""The one source of time for calls and timers."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_STALL_FROM = 0.02
_LONGEST_NAP = 60.0  # the loop's own clock stands still while the machine is suspended


class Clock:
    _stalled = 0.0
    _stalling_since: float | None = None

    @property
    def stalled(self) -> float:
        """The seconds for which workflow code has held up the loop. Timeouts do not count them."""
        so_far = 0.0 if self._stalling_since is None else time.monotonic() - self._stalling_since
        return self._stalled + so_far if so_far > _STALL_FROM else self._stalled

    def stalling(self, step: Callable[[], T]) -> T:
        self._stalling_since = since = time.monotonic()
        try:
            return step()
        finally:
            self._stalling_since = None
            if (took := time.monotonic() - since) > _STALL_FROM:
                self._stalled += took

    def now(self) -> float:
        return time.time()

    def steady(self) -> float:
        """For lengths of time. It does not jump when the wall clock is set."""
        return time.monotonic()

    def nap(self, seconds: float, callback: Callable[[], None]) -> asyncio.Handle:
        return asyncio.get_running_loop().call_later(min(seconds, _LONGEST_NAP), callback)


class Alarm:
    """Calls back at a time on the wall clock, and no later if that clock is then set back.

    A patient alarm is for a timeout, so it counts only the time in which a call could work: not a jump of the wall
    clock, a suspended machine, or workflow code that stalls.
    """

    def __init__(
        self, clock: Clock, due: float, callback: Callable[[], None], *, patient: bool = False
    ) -> None:
        self.due = due
        self._clock = clock
        self._callback = callback
        self._stalled = clock.stalled if patient else None
        seconds = due - clock.now()
        self._end = clock.steady() + seconds
        self._handle = clock.nap(seconds, self._check)

    def _check(self) -> None:
        clock = self._clock
        left = self._end - clock.steady()
        if self._stalled is None:
            left = min(left, self.due - clock.now())
        else:
            left += clock.stalled - self._stalled
        if left > 0:
            self._handle = clock.nap(left, self._check)
        else:
            self._callback()

    def cancel(self) -> None:
        self._handle.cancel()
