"""Keeps the disk up with an attempt's history."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from durable.replay.history import History
from durable.runtime.connection import Connection
from durable.runtime.rows import row_of
from journal.commit import Appender
from journal.records import End

_ROW_INTERVAL = 1.0


class Scribe:
    def __init__(
        self, connection: Connection, id: str, history: History, on_commit: Callable[[], None]
    ) -> None:
        """Make it before adding to the history. `on_commit` hears of failed writes too, and must call `committed`."""
        self.is_writing = False
        """Nothing is written while an attempt is only planned."""
        self.is_resting = False
        self.appender = Appender(connection.commits, id, history.records, on_commit, history.base)
        self.appender.progressed = False
        self._id = id
        self._history = history
        self._clock = connection.clock
        self._follows_crash = len(history.attempts) > 1 and history.ending is None
        self._row_due = 0.0
        self._row_shows: tuple[object, ...] = ()
        self._looked_at = len(history.records)
        self._on_disk: asyncio.Future[None] | None = None

    @property
    def has_progressed(self) -> bool:
        """Whether a call of this attempt has ended, and that is on disk."""
        return self.appender.progressed and self.appender.synced >= self._looked_at

    def flush(self) -> None:
        history, appender = self._history, self.appender
        if not self.is_writing or appender.synced == len(history.records):
            return
        appender.records = history.records
        if not appender.progressed:
            new, self._looked_at = history.records[self._looked_at :], len(history.records)
            appender.progressed = history.ending is not None or End in map(type, new)
        # Relatives in other processes read the spending, and workers whether a crash has been got past.
        shows = (
            self.is_resting,
            len(history.questions),
            history.ending,
            (history.usage, history.agents) if history.has_relatives else None,
            appender.progressed and self._follows_crash,
        )
        if (moment := time.monotonic()) >= self._row_due or shows != self._row_shows:
            self._row_due, self._row_shows = moment + _ROW_INTERVAL, shows
            appender.row = row_of(self._id, history, self._clock.now(), is_resting=self.is_resting)
        appender.flush()

    def committed(self) -> None:
        if self._on_disk and not self._on_disk.done():
            if self.appender.error:
                self._on_disk.set_exception(self.appender.error)
            elif self.appender.synced == len(self._history.records):
                self._on_disk.set_result(None)

    async def until_on_disk(self) -> None:
        if self.appender.error:
            raise self.appender.error
        if self.appender.synced < len(self._history.records):
            self._on_disk = asyncio.get_running_loop().create_future()
            self.flush()
            await self._on_disk
