"""Hears that runs have letters, and hands those to the attempts that this process is driving."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import Context

from msgspec import Struct

from durable.runtime.tasks import start_task
from journal import JournalError, Store
from journal.records import Letter

POLL_INTERVAL = 1.0
"""A ring can be lost, so the store is also asked this often."""


class Mailbox(Struct):
    """Exists from before a run's records are read, so no letter can fall between."""

    read: int = 0
    receiver: Callable[[list[Letter] | JournalError], None] | None = None
    make_sure: Callable[[], Awaitable[None]] | None = None
    """That the run is still ours."""
    is_rung: bool = False
    is_fetching: bool = False


class Mailroom:
    def __init__(self, store: Store) -> None:
        self.boxes: dict[str, Mailbox] = {}
        """One for each run that this process holds."""
        self.workers: set[asyncio.Event] = set()
        """Set when a run may have become ready."""
        self._store = store
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self, owner: str) -> None:
        await self._store.listen(self.ring)
        self._tasks.add(start_task(self._poll(owner), context=Context()))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def attach(
        self,
        id: str,
        read: int,
        receiver: Callable[[list[Letter] | JournalError], None],
        make_sure: Callable[[], Awaitable[None]],
    ) -> None:
        box = self.boxes[id]
        box.read, box.receiver, box.make_sure = read, receiver, make_sure
        if box.is_rung:
            self.ring(id)

    def ring(self, id: str) -> None:
        if (box := self.boxes.get(id)) is None:
            self.wake_workers()
            return
        box.is_rung = True
        if box.receiver and not box.is_fetching:
            box.is_fetching = True
            self._tasks.add(task := start_task(self._fetch(id, box), context=Context()))
            task.add_done_callback(self._tasks.discard)

    def wake_workers(self) -> None:
        for worker in self.workers:
            worker.set()

    async def catch_up(self, id: str) -> None:
        """Hand over the letters that are in the inbox now, whether or not their ring has come."""
        box = self.boxes[id]
        if (letters := await self._store.letters(id, box.read)) and box.receiver:
            box.read = max(box.read, letters[-1].number)
            box.receiver(letters)

    async def _fetch(self, id: str, box: Mailbox) -> None:
        try:
            while box.is_rung and box.receiver:
                box.is_rung = False
                await self.catch_up(id)
        except JournalError as error:
            if box.receiver:
                box.receiver(error)
        finally:
            box.is_fetching = False

    async def _poll(self, owner: str) -> None:
        known_term = self._store.term()
        while True:
            await asyncio.sleep(POLL_INTERVAL)
            # After a lapse, a run that only waits may have been taken. No write would show that, and no letter come.
            if (term := self._store.term()) not in (None, known_term):
                known_term = term
                for held in list(self.boxes.values()):
                    if held.make_sure:
                        await held.make_sure()
            try:
                unread = await self._store.unread(owner) if self.boxes else []
            except JournalError:
                continue  # the runs' own writes will report it
            for id, latest in unread:
                if (box := self.boxes.get(id)) and latest > box.read:
                    self.ring(id)
