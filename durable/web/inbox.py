"""A page of the open questions, which reads only the runs on it."""

from __future__ import annotations

import asyncio

from durable.replay.questions import Question
from durable.runtime import acts
from durable.runtime.connection import Connection
from durable.web.lanes import Lanes
from journal import JournalDamaged, RunRow


class Inbox:
    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._lock = asyncio.Lock()
        self._answered: set[RunRow] = set()
        """A row says that its run asks until a process has read the answer, which may be long."""

    async def page(self, offset: int, limit: int) -> tuple[int, list[Question]]:
        """How many runs ask, and the questions of `limit` of them, the oldest run first."""
        async with self._lock:
            return await self._lanes.run(self._page, offset, limit)

    async def _page(self, connection: Connection, offset: int, limit: int) -> tuple[int, list[Question]]:
        asking = await connection.store.list_runs(asking=True)
        self._answered.intersection_update(asking)
        rows = sorted((row for row in asking if row not in self._answered), key=lambda row: row.created)
        total, found = len(rows), list[list[Question]]()
        for row in rows[offset:]:
            if len(found) == limit:
                break
            if questions := await _questions(connection, row):
                found.append(questions)
                continue
            total -= 1
            if not row.owner:  # so whatever reopens a question also changes the row
                self._answered.add(row)
        return total, [question for questions in found for question in questions]


async def _questions(connection: Connection, row: RunRow) -> list[Question]:
    try:
        return await acts.questions(connection, row.id)
    except JournalDamaged:  # its own page says how
        return []
