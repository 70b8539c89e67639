"""What replay saved a run. Only its records tell, so the list asks for it after it has opened."""

from __future__ import annotations

import asyncio
from typing import Any

from durable.runtime.connection import Connection
from durable.runtime.documents import usage_document
from durable.runtime.summary import summarize
from durable.runtime.view import RunView, view_of
from durable.web.lanes import Lanes
from journal import JournalError, RunRow

_KEPT = 5000


def saved_by(run: RunView) -> dict[str, Any] | None:
    """In its latest attempt. None unless that reused something."""
    if len(run.history.attempts) < 2 or not run.history.attempts[-1].start.owner:
        return None
    summary = summarize(run)
    return {"calls": len(summary.reused), **usage_document(summary.saved)} if summary.reused else None


class Savings:
    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._lock = asyncio.Lock()  # a request that comes again must not read a large run again
        self._known: dict[RunRow, dict[str, Any] | None] = {}

    async def of(self, ids: list[str]) -> dict[str, dict[str, Any] | None]:
        async def of_each(connection: Connection) -> dict[str, dict[str, Any] | None]:
            return {id: await self._of(connection, id) for id in ids}

        async with self._lock:
            return await self._lanes.run(of_each)

    async def _of(self, connection: Connection, id: str) -> dict[str, Any] | None:
        row = await connection.store.row(id)
        if row is None or row.owner:
            return None
        if row not in self._known:
            if len(self._known) >= _KEPT:
                self._known.clear()
            try:
                self._known[row] = saved_by(await view_of(connection, id))
            except JournalError:  # its own page says what is wrong
                return None
        return self._known[row]
