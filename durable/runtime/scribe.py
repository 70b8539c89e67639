"""Keeps the disk up with an attempt's history."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress

from durable.replay.history import History
from durable.runtime.connection import Connection
from durable.runtime.rows import row_of
from journal.commit import Appender
from journal.records import End
from journal.store import Append

_ROW_INTERVAL = 1.0


class Scribe(Appender):
    is_writing = False
    """Nothing is written while an attempt is only planned."""
    is_resting = False
    _row_due = 0.0
    _row_shows: tuple[object, ...] = ()
    _on_disk: asyncio.Future[None] | None = None

    def __init__(
        self, connection: Connection, id: str, history: History, on_commit: Callable[[], None]
    ) -> None:
        """Make it before adding to the history. `on_commit` hears of failed writes too, and must call `committed`."""
        super().__init__(connection.commits, id, history.records, on_commit, history.base)
        self.progressed = False
        self._history = history
        self._clock = connection.clock
        self._follows_crash = len(history.attempts) > 1 and history.ending is None
        self._looked_at = self.synced

    @property
    def has_progressed(self) -> bool:
        """Whether a call of this attempt has ended, and that is on disk."""
        return self.progressed and self.synced >= self._looked_at

    def flush(self) -> None:
        if self.is_writing and self.synced < len(self._history.records):
            self._commits.submit(self)

    def take(self) -> Append:
        history = self._history
        self.records = records = history.records
        if self.synced == len(records):
            return super().take()
        if not self.progressed:
            self.progressed = history.ending is not None or End in map(type, records[self._looked_at :])
            self._looked_at = len(records)
        # Relatives in other processes read the spending, and workers whether a crash has been got past.
        shows = (
            self.is_resting,
            len(history.questions),
            history.ending,
            (history.usage, history.agents) if history.has_relatives else None,
            self.progressed and self._follows_crash,
        )
        if (moment := self._clock.steady()) >= self._row_due or shows != self._row_shows:
            self._row_due, self._row_shows = moment + _ROW_INTERVAL, shows
            self.row = row_of(self.run, history, self._clock.now(), is_resting=self.is_resting)
        return super().take()

    def committed(self) -> None:
        if self._on_disk and not self._on_disk.done():
            if self.error:
                self._on_disk.set_exception(self.error)
            elif self.synced == len(self._history.records):
                self._on_disk.set_result(None)

    async def make_sure(self) -> None:
        if self.is_resting and not self._history.ending:
            with suppress(Exception):  # `on_commit` has heard of it
                await self.until_sure()

    def when_on_disk(self, done: asyncio.Future[None]) -> asyncio.Future[None]:
        """Ends the future once all the records are on disk, or with the error that keeps them from it."""
        self._on_disk = done
        self.committed()
        self.flush()
        return done
