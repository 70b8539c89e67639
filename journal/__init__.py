"""The append-only journal: its records, the codec for values, and the stores."""

import os

from journal.errors import JournalDamaged, JournalError, RunBusy
from journal.extras import needs_extra
from journal.locations import POSTGRES_SCHEMES, anchored, locate, shown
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
    where = locate(location)
    scheme, is_url, _ = anchored(where).partition("://")  # the rest of a URL may hold a password
    if not is_url:
        from journal.sqlite import SqliteStore

        return await SqliteStore.open(where, create=create)
    if scheme not in POSTGRES_SCHEMES:
        raise JournalError(
            f"a journal is a file path or a postgresql:// URL; {scheme}:// URLs are not supported"
        )
    try:
        from journal.postgres import PostgresStore
    except ModuleNotFoundError as error:
        if error.name != "asyncpg":
            raise
        raise JournalError(needs_extra("a PostgreSQL journal", "postgres", error)) from None
    return await PostgresStore.open(where, create=create)
