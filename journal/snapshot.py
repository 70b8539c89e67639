"""A journal's tables at one moment, for checking them. It changes nothing, and trusts nothing that it reads."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from journal.errors import JournalDamaged
from journal.frames import unpack, unpack_letter
from journal.locations import is_postgres
from journal.records import Record
from journal.store import Posted, RunRow

_TABLES = {"runs": "id", "frames": "run", "inbox": "run"}


class Summary(NamedTuple):
    row: RunRow
    length: int
    """How many records the run had when the row was written."""
    letters: int
    """The number of its latest letter."""


class Snapshot(ABC):
    """Its methods raise JournalDamaged for what cannot be read."""

    @abstractmethod
    async def _query(self, statement: str, *parameters: object) -> list[Any]:
        """`{}` comes before a table's name, and `?` is the one parameter."""

    @abstractmethod
    async def _own_faults(self) -> list[str]:
        """What the database itself finds wrong."""

    @abstractmethod
    async def close(self) -> None: ...

    def has_held(self) -> bool:
        """False if a writer has changed what was being read."""
        return True

    async def survey(self) -> tuple[list[str], list[str]]:
        """The faults of the database, and the runs that any table names."""
        faults, ids = await self._own_faults(), set[str]()
        for table, column in _TABLES.items():
            try:
                found = {id for (id,) in await self._query(f"SELECT DISTINCT {column} FROM {{}}{table}")}
            except JournalDamaged:
                faults.append(f"the table {table} cannot be read to its end")
                continue
            ids |= (names := {id for id in found if isinstance(id, str)})
            if names != found:
                faults.append(f"the table {table} has a row whose run is not text")
        return faults, sorted(ids)

    async def summary(self, run: str) -> Summary | None:
        columns = ", ".join(RunRow._fields)
        rows = await self._query(f"SELECT {columns}, length, letters FROM {{}}runs WHERE id = ?", run)
        if not rows:
            return None
        *row, length, letters = rows[0]
        if not (type(length) is type(letters) is int):
            raise JournalDamaged("its row holds a value of the wrong type")
        return Summary(RunRow(*row), length, letters)

    async def records(self, run: str, at_least: int) -> Sequence[Record]:
        statement = "SELECT position, checksum, data FROM {}frames WHERE run = ? ORDER BY position"
        return unpack(run, await self._query(statement, run), at_least)

    async def inbox(self, run: str) -> list[Posted]:
        rows = await self._query("SELECT number, data, key FROM {}inbox WHERE run = ? ORDER BY number", run)
        return [
            Posted(
                unpack_letter(run, number, data), key.decode(errors="replace") if type(key) is bytes else key
            )
            for number, data, key in rows
        ]


async def open_snapshot(location: str) -> Snapshot:
    if is_postgres(location):
        from journal.postgres.snapshot import PostgresSnapshot

        return await PostgresSnapshot.open(location)
    from journal.sqlite.snapshot import SqliteSnapshot

    return await SqliteSnapshot.open(location)
