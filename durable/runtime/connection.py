"""An open journal. All who use one journal on one event loop share it, and so share their commits."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeAlias

from durable.api.shielding import to_its_end
from durable.replay.calls import forget_large_values
from durable.replay.errors import UsageError
from durable.replay.history import History
from durable.runtime.clock import Clock
from durable.runtime.gate import Gate
from durable.runtime.mailroom import Mailroom
from durable.runtime.tasks import result_of, start_task
from journal import RunRow, Store, anchored, locate, open_store
from journal.commit import GroupCommit
from journal.store import MOVED

Location: TypeAlias = str | os.PathLike[str] | None


class Connection:
    def __init__(self, store: Store, clock: Clock) -> None:
        self.store = store
        self.clock = clock
        self.commits = GroupCommit(store)
        self.gate = Gate(clock, store)
        self.mailroom = Mailroom(store)
        self._owner: str | None = None
        self._becoming_owner = asyncio.Lock()

    async def owner(self) -> str:
        if self._owner is None:
            async with self._becoming_owner:
                if self._owner is None:
                    owner = await self.store.owner()
                    await self.mailroom.open(owner)
                    self._owner = owner
        return self._owner

    async def load(self, id: str) -> History:
        """Empty if there is no such run."""
        base, records, letters = await self.store.load(id)
        return History(records, base, letters)

    async def history(self, id: str) -> History:
        """Raises UsageError if there is no such run."""
        if (history := await self.load(id)).records:
            return history
        raise _unknown(id)

    async def row(self, id: str) -> RunRow:
        if row := await self.store.row(id):
            if row.status == MOVED:
                await self.store.load(id)  # its refusal says where to
            return row
        raise _unknown(id)

    async def is_running_elsewhere(self, history: History) -> bool:
        if not history.attempts or (last := history.attempts[-1]).end:
            return False
        return last.start.owner != self._owner and await self.store.is_alive(last.start.owner)

    async def is_held(self, id: str, history: History) -> bool:
        """Whether a live process has an attempt open."""
        return history.ending is None and await self._holds(history.attempts[-1].start.owner, id)

    async def _holds(self, owner: str, id: str) -> bool:
        return id in self.mailroom.boxes if owner == self._owner else await self.store.is_alive(owner)

    async def status(self, id: str, history: History) -> str:
        if end := history.ending:
            return end.status
        return "running" if await self.is_held(id, history) else "interrupted"

    async def status_of(self, row: RunRow) -> str:
        """A crash leaves a row that says the run is held."""
        is_claimed_here = row.owner == self._owner and bool(self.mailroom.workers)
        return (
            row.status
            if not row.owner or is_claimed_here or await self._holds(row.owner, row.id)
            else "interrupted"
        )


def _unknown(id: str) -> UsageError:
    return UsageError(f"there is no run {id!r} in this journal")


class _Lease:
    def __init__(self, location: Location, create: bool, clock: Clock | None) -> None:
        self.users = 0
        self.opening = start_task(self._open(location, create, clock))

    async def _open(self, location: Location, create: bool, clock: Clock | None) -> Connection:
        return Connection(await open_store(location, create=create), clock or Clock())

    async def close(self) -> None:
        try:
            connection = await self.opening
        except Exception:
            return  # its users have been told
        try:
            await connection.mailroom.close()
            await connection.gate.close()
            await connection.commits.drain()
        finally:
            forget_large_values()
            await connection.store.close()


_leases: dict[tuple[object, ...], _Lease] = {}


@asynccontextmanager
async def connect(
    location: Location, *, create: bool = True, clock: Clock | None = None
) -> AsyncIterator[Connection]:
    where = locate(location)
    key = asyncio.get_running_loop(), anchored(where), create, clock
    lease = _leases.get(key) or _leases.setdefault(key, _Lease(where, create, clock))
    lease.users += 1
    try:
        yield await result_of(lease.opening)
    finally:
        lease.users -= 1
        if not lease.users:
            del _leases[key]
            await to_its_end(lease.close())
