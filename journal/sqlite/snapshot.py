"""A snapshot of a SQLite journal: one read transaction."""

from __future__ import annotations

import os
import sqlite3
from contextlib import closing
from functools import partial
from typing import Any

from journal.errors import JournalDamaged, JournalError
from journal.snapshot import Snapshot
from journal.sqlite.database import Database
from journal.sqlite.statements import SCHEMA

_DEFINITIONS = "SELECT name, sql FROM sqlite_schema WHERE sql IS NOT NULL"


class SqliteSnapshot(Snapshot):
    def __init__(self, database: Database, damage: JournalDamaged | None) -> None:
        self._database = database
        self._damage = [each.why for each in (database.loss, damage) if each]
        self._modified = os.stat(database.path).st_mtime_ns

    @classmethod
    async def open(cls, location: str) -> SqliteSnapshot:
        opened = partial(Database.open, location, create=False, to_inspect=True)
        try:
            snapshot = cls(await opened(), None)
        except JournalDamaged as damage:
            snapshot = cls(await opened(lenient=True), damage)
        await snapshot._database.query("BEGIN")
        return snapshot

    def has_held(self) -> bool:
        database = self._database
        return database.takes_locks or os.stat(database.path).st_mtime_ns == self._modified

    async def _query(self, statement: str, *parameters: object) -> list[Any]:
        try:
            return await self._database.query(statement.format(""), *parameters)
        except JournalError as error:  # such as a table that is gone, or a bad sector
            raise JournalDamaged(getattr(error, "why", str(error))) from None

    async def _own_faults(self) -> list[str]:
        faults = list(self._damage)
        try:
            faults += _changed(dict(await self._query(_DEFINITIONS)))
            found = await self._query("PRAGMA integrity_check(10)")
        except JournalDamaged as error:
            return [*faults, f"SQLite cannot finish its integrity check: {error.why}"]
        lines = (line for (text,) in found for line in text.splitlines())
        return faults + [f"SQLite: {line}" for line in lines if line != "ok" and not line.startswith("***")]

    async def close(self) -> None:
        await self._database.close()


def _changed(definitions: dict[str, Any]) -> list[str]:
    with closing(sqlite3.connect(":memory:")) as new:
        new.executescript(SCHEMA)
        return [
            f"the definition of {name} is missing, or has been changed"
            for name, text in new.execute(_DEFINITIONS)
            if str(definitions.get(name)).split() != text.split()
        ]
