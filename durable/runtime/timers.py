"""The sleeps and timeouts of one run, fired in the order of their deadlines."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heapify, heappop, heappush

from durable.replay.calls import Call
from durable.runtime.clock import Alarm, Clock


def _is_over(call: Call) -> bool:
    return call.dropped or call.recorded.end is not None


class Timers:
    def __init__(self, clock: Clock, wake: Callable[[], None]) -> None:
        self._clock = clock
        self._wake = wake
        self.heap: list[tuple[float, int, float, Call]] = []
        self._alarm: Alarm | None = None
        self._compact_at = 64

    def add(self, call: Call, deadline: float) -> None:
        heappush(self.heap, (deadline, call.recorded.position, self._clock.stalled, call))
        if len(self.heap) > self._compact_at:
            self.heap = [item for item in self.heap if not _is_over(item[-1])]
            heapify(self.heap)
            self._compact_at = 2 * len(self.heap) + 64

    @property
    def next_due(self) -> float | None:
        """As of the last `take_due`."""
        return self.heap[0][0] if self.heap else None

    def take_due(self) -> Call | None:
        """The next timer to fire. If none is due, it sets the alarm."""
        heap = self.heap
        now, stalled_now = self._clock.now(), self._clock.stalled
        while heap and (heap[0][0] <= now or _is_over(heap[0][-1])):
            deadline, position, stalled, call = heappop(heap)
            if _is_over(call):
                continue
            if call.action.kind != "timeout" or deadline + stalled_now - stalled <= now:
                return call
            heappush(heap, (deadline + stalled_now - stalled, position, stalled_now, call))
        if heap and (self._alarm is None or heap[0][0] < self._alarm.due):
            self._disarm()
            self._alarm = Alarm(self._clock, heap[0][0], self._ring)
        return None

    def _ring(self) -> None:
        self._alarm = None
        self._wake()

    def _disarm(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm = None

    def clear(self) -> None:
        self._disarm()
        self.heap.clear()
