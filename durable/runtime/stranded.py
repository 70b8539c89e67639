"""An attempt that a failed write has stopped could not say so, and its process would hold the run while it lives."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from durable.runtime.connection import Connection
from durable.runtime.idle import Amendment
from durable.runtime.mailroom import POLL_INTERVAL
from journal import JournalDamaged, JournalError


async def let_go(connection: Connection, id: str, reason: str) -> None:
    """Leave the run `interrupted`, as soon as the journal can be written again."""
    while True:
        await asyncio.sleep(2 * POLL_INTERVAL)  # a worker tries again sooner
        with suppress(JournalError):
            if await _has_let_go(connection, id, reason):
                return


async def _has_let_go(connection: Connection, id: str, reason: str) -> bool:
    try:
        owner, history = await connection.owner(), await connection.load(id)
    except JournalDamaged:
        return True  # nobody can go on with it
    if history.ending or not history.attempts or history.attempts[-1].start.owner != owner:
        return True
    if id in connection.mailroom.boxes:
        return False
    return await Amendment(connection, id, history).end("interrupted", reason)
