"""When a run that only waits is unloaded."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from durable.runtime.clock import Alarm, Clock

_SOON = 1.0
_LONG_BACK_OFF = 60.0
_LINGER_FROM = 200
_LINGER_A_RECORD = 0.001
_LONGEST_LINGER = 5.0


class Rest(NamedTuple):
    """What a run that has nothing to do is waiting for."""

    timer: float | None
    retry: float | None

    @property
    def due(self) -> float | None:
        return min((time for time in self if time is not None), default=None)


def linger(waits: bool, is_served: bool, records: int, rest: Rest, now: float) -> float | None:
    """The seconds for which it stays in memory; None for as long as this wait lasts."""
    if rest.retry is not None and rest.retry - now < _LONG_BACK_OFF:
        return None
    if not waits:
        return 0.0
    if not is_served:
        return None
    # A long run is slow to replay, so it stays a little in case more comes.
    seconds = min(records * _LINGER_A_RECORD, _LONGEST_LINGER) if records >= _LINGER_FROM else 0.0
    return None if rest.due is not None and rest.due - now < max(seconds, _SOON) else seconds


class Lingering:
    """It begins when it is first asked about, and ends with a wake-up."""

    def __init__(self, clock: Clock, wake: Callable[[], None]) -> None:
        self.alarm: Alarm | None = None
        self._clock = clock
        self._wake = wake
        self._has_rung = False

    def has_lasted(self, seconds: float) -> bool:
        if not seconds:
            return True
        self.alarm = self.alarm or Alarm(self._clock, self._clock.now() + seconds, self._ring)
        return self._has_rung

    def _ring(self) -> None:
        self._has_rung = True
        self._wake()

    def stop(self) -> None:
        if self.alarm:
            self.alarm.cancel()
        self.alarm, self._has_rung = None, False
