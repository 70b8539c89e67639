"""The append-only journal: its records, the codec for values, and the stores."""

import os

from journal.errors import JournalDamaged, JournalError, RunBusy
from journal.locations import anchored, is_postgres, locate, shown
from journal.store import Append, RunRow, Store

__all__ = [
    "Append",
    "JournalDamaged",
    "JournalError",
    "RunBusy",
    "RunRow",
    "Store",
    "anchored",
    "locate",
    "open_store",
    "shown",
]


async def open_store(location: str | os.PathLike[str] | None, *, create: bool = True) -> Store:
    if is_postgres(where := locate(location)):
        from journal.postgres import PostgresStore

        return await PostgresStore.open(where, create=create)
    from journal.sqlite import SqliteStore

    return await SqliteStore.open(where, create=create)
