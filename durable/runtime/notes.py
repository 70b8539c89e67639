"""What activities say while they run: log lines, heartbeats and progress."""

from __future__ import annotations

from collections.abc import Callable

from durable.replay.history import Entry, History
from durable.runtime.clock import Alarm, Clock
from journal.records import Heartbeat, Log

_HEARTBEAT_INTERVAL = 0.2


class Notes:
    def __init__(self, history: History, clock: Clock, show: Callable[[Log], None]) -> None:
        self.progress: dict[int, str] = {}
        """The latest line of each running call, by its position."""
        self.show = show
        self.flush: Callable[[], None] = lambda: None
        self.history = history
        self._clock = clock
        self._unwritten: dict[int, bytes] = {}
        self._resting: dict[int, Alarm] = {}

    def log(self, entry: Entry, level: str, event: str, fields: dict[str, str]) -> None:
        line = Log(self._clock.now(), level, event, fields, call=entry.position, scope=entry.start.scope)
        self.history.add(line)
        self.flush()
        self.show(line)

    def show_progress(self, entry: Entry, text: str) -> None:
        self.progress[entry.position] = text

    def heartbeat(self, entry: Entry, state: bytes) -> None:
        """A tight loop must not flood the journal, so only the latest state of each interval is written."""
        self._unwritten[entry.position] = state
        if entry.position not in self._resting:
            self._beat(entry.position)

    def _beat(self, position: int) -> None:
        self._resting.pop(position, None)
        if self._write(position):
            due = self._clock.now() + _HEARTBEAT_INTERVAL
            self._resting[position] = Alarm(self._clock, due, lambda: self._beat(position))

    def _write(self, position: int) -> bool:
        if (state := self._unwritten.pop(position, None)) is None:
            return False
        self.history.add(Heartbeat(position, self._clock.now(), self.history.store(state)))
        self.flush()
        return True

    def try_ended(self, position: int) -> None:
        if self.progress:
            self.progress.pop(position, None)
        if self._resting and (alarm := self._resting.pop(position, None)):
            alarm.cancel()
            self._write(position)
