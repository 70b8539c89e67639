"""The views of the runs that are being looked at, kept so that a second look costs only what is new."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from durable.replay.history import History
from durable.runtime.connection import Connection
from durable.runtime.view import RunView
from durable.web.lanes import Lanes
from durable.web.replies import Refused
from journal import RunRow
from journal.store import since_restart

T = TypeVar("T")

_KEPT = 8


@dataclass
class _Kept:
    run: RunView
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    created: float | None = None
    """As its row had it. It tells the run from a later one with the same id."""

    async def read(self, connection: Connection, reader: Callable[[RunView], T]) -> T:
        run, store, history = self.run, connection.store, self.run.history
        row = await _row(connection, run.id)
        # Asked first, or a run that ends in between would pass for interrupted.
        is_gone = bool(row.owner) and not await store.is_alive(row.owner)
        is_known = (history.base, self.created) == (row.base, row.created)
        records = await store.tail(row.id, history.base + len(history.records)) if is_known else []
        if not is_known or since_restart(records).base > history.base:
            base, records, _ = await store.load(row.id)
            if not records:
                raise Refused(404, f"run {row.id!r} has been removed")
            run.follow(History(base=base))
            self.created = row.created
        for record in records:
            run.history.add(record)
        run.is_live = not is_gone or run.history.attempts[-1].start.owner != row.owner
        return reader(run)


class Views:
    def __init__(self, connection: Connection, lanes: Lanes) -> None:
        self._connection = connection
        self._lanes = lanes
        self._kept: dict[str, _Kept] = {}

    async def row(self, id: str) -> RunRow:
        return await _row(self._connection, id)

    async def read(self, id: str, reader: Callable[[RunView], T]) -> T:
        """`reader` has the view to itself, in a lane, and must not let it out."""
        await self.row(id)
        kept = self._kept.pop(id) if id in self._kept else _Kept(RunView(id, History()))
        self._kept[id] = kept  # the latest goes last
        if len(self._kept) > _KEPT:
            del self._kept[next(iter(self._kept))]
        async with kept.lock:
            return await self._lanes.run(kept.read, reader)


async def _row(connection: Connection, id: str) -> RunRow:
    if not id.isprintable() or (row := await connection.store.row(id)) is None:
        raise Refused(404, f"there is no run {id!r} in this journal")
    return row


def version_of(run: RunView) -> str:
    """It changes whenever the view does."""
    return f"{run.created}-{run.history.base + len(run.history.records)}-{run.status}"
