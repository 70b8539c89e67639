"""Group commit: all that gathers while one commit is under way, from any run, goes into the next."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextvars import Context
from typing import TypeAlias

from journal.errors import JournalError, RunBusy, taken
from journal.records import Letter, Record
from journal.store import Append, RunRow, Store


def _nobody() -> None:
    pass


class Appender:
    """Carries the growing list of a run's records to disk."""

    def __init__(
        self,
        commits: GroupCommit,
        run: str,
        records: Sequence[Record],
        on_commit: Callable[[], None],
        base: int = 0,
    ) -> None:
        self.run = run
        self.synced = len(records)
        """How many records are on disk."""
        self.error: Exception | None = None
        """Why a write failed. Nothing is written after one."""
        self.row: RunRow | None = None
        self.progressed = True
        self.letters: list[tuple[str, Letter]] = []
        """For other runs. They go with the next records."""
        self.term: int | None = None
        """The store's term in which this process was last seen to have the run."""
        self._base = base
        self.records = records
        self._commits = commits
        self.on_commit = on_commit

    def flush(self) -> None:
        """Begin to write the new records. `on_commit` is called after each commit, or failure."""
        if self.error is None and self.synced < len(self.records):
            self._commits.submit(self)

    async def until_sure(self) -> None:
        """For the last moment before a body begins, since the process may have been frozen since its commit.

        If the run is lost, this raises once `on_commit` has heard of it.
        """
        while self.error is None and self.term is not None and self.term != self._commits.term():
            if error := (await self._commits.confirm([self])).get(self):
                self.error = error
                self.on_commit()
        if self.error:
            raise self.error

    def close(self) -> None:
        """`on_commit` is called no more."""
        self.on_commit = _nobody

    def take(self) -> Append:
        synced = self.synced
        append = Append(self.run, self._base + synced, self.records[synced:], self.row, (), self.progressed)
        self.row = None
        if self.letters:
            append.letters, self.letters = self.letters, []
        return append

    def done(self, append: Append, error: Exception | None) -> None:
        if error is None:
            self.synced += len(append.records)
        else:
            self.error = self.error or error


Batch: TypeAlias = dict[Appender, Append]


def _tell(appenders: Iterable[Appender]) -> None:
    for appender in appenders:
        appender.on_commit()


class GroupCommit:
    def __init__(self, store: Store) -> None:
        self.term = store.term
        self._store = store
        self._waiting: dict[Appender, None] = {}
        self._writer: asyncio.Task[None] | None = None

    def submit(self, appender: Appender) -> None:
        self._waiting[appender] = None
        if self._writer is None:
            # Never eager, since the records are still gathering, and in no run's context.
            self._writer = asyncio.Task(self._write_all(), context=Context())

    async def append(
        self,
        run: str,
        position: int,
        records: list[Record],
        row: RunRow,
        letters: Iterable[tuple[str, Letter]] = (),
    ) -> None:
        """For records that no attempt is driving. Raises RunBusy if the run has gone on meanwhile."""
        committed, pending = asyncio.Event(), list[Record]()
        appender = Appender(self, run, pending, committed.set, position)
        pending += records
        appender.row, appender.letters = row, list(letters)
        appender.flush()
        await committed.wait()
        if appender.error:
            raise appender.error

    async def drain(self) -> None:
        if self._writer:
            await asyncio.wait([self._writer])

    async def confirm(self, appenders: list[Appender]) -> dict[Appender, Exception]:
        """The errors of those whose runs this process cannot show that it still has."""
        try:
            while True:
                term = self.term()
                lost = set(await self._store.overtaken([appender.run for appender in appenders]))
                if term is not None and term == self.term():
                    break
        except JournalError as error:
            return dict.fromkeys(appenders, error)
        for appender in appenders:
            appender.term = term
        return {each: taken(each.run) for each in appenders if each.run in lost}

    async def _write_all(self) -> None:
        try:
            while self._waiting:
                waiting, self._waiting = self._waiting, {}
                if batch := {
                    each: new for each in waiting if not each.error and (new := each.take()).records
                }:
                    await self._write(batch)
                    if self._waiting:  # their commit begins first, and goes on while these runs work
                        asyncio.get_running_loop().call_soon(_tell, batch)
                    else:
                        _tell(batch)
        finally:
            self._writer = None

    async def _write(self, batch: Batch) -> None:
        failures: dict[Appender, Exception] = {}
        try:
            term = self.term()
            await self._store.write(list(batch.values()))
            if term is not None and term == self.term():
                for appender in batch:
                    appender.term = term
            # The answer is old, and calls must not begin on the strength of it.
            elif held := [each for each, append in batch.items() if not append.row or append.row.owner]:
                failures = await self.confirm(held)
        except asyncio.CancelledError:
            # Only a loop that is shutting down cancels this, and the commit may or may not have happened.
            for appender, append in batch.items():
                appender.done(append, InterruptedError("the event loop closed during a commit"))
            _tell(batch)
            raise
        except Exception as error:
            if isinstance(error, RunBusy) and len(batch) > 1:  # one stale owner must not take the others down
                for appender, append in batch.items():
                    await self._write({appender: append})
                return
            failures = dict.fromkeys(batch, error)
        for appender, append in batch.items():
            appender.done(append, failures.get(appender))
