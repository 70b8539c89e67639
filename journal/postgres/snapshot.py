"""A snapshot of a PostgreSQL journal: one read-only transaction, which a standby can serve too."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from journal.errors import JournalDamaged
from journal.postgres.address import Address
from journal.postgres.link import FAULTS, Server
from journal.postgres.schema import format_of
from journal.snapshot import Snapshot

if TYPE_CHECKING:
    from journal.postgres.link import Db

_CHECKER = """
SELECT pronamespace::regnamespace::text FROM pg_proc
WHERE proname = 'bt_index_check' AND pronargs = 2 AND has_function_privilege(oid, 'EXECUTE')
"""
_INDEXES = """
SELECT indexrelid::regclass::text, indisvalid FROM pg_index JOIN pg_class ON pg_class.oid = indrelid
WHERE relnamespace = ?::text::regnamespace ORDER BY 1
"""


class PostgresSnapshot(Snapshot):
    def __init__(self, server: Server, db: Db) -> None:
        self._server = server
        self._db = db
        self._schema = f'"{server.address.schema}"'

    @classmethod
    async def open(cls, url: str) -> PostgresSnapshot:
        server = Server(Address.parse(url))
        async with server.opening() as db:
            await format_of(db, server.address, create=False)
            await db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SAVEPOINT sound")
        return cls(server, db)

    async def _query(self, statement: str, *parameters: object) -> list[Any]:
        try:
            return await self._db.fetch(statement.replace("?", "$1").format(f"{self._schema}."), *parameters)
        except FAULTS as error:
            if isinstance(explained := self._server.explain(error), JournalDamaged):
                await self._db.execute("ROLLBACK TO sound")
            raise explained from None

    async def _own_faults(self) -> list[str]:
        """The indexes are compared with their tables if the amcheck extension is there for this role."""
        faults, checkers = [], await self._query(_CHECKER)
        for index, is_valid in await self._query(_INDEXES, self._schema):
            try:
                for (home,) in checkers if is_valid else ():
                    await self._query(f"SELECT {home}.bt_index_check(?::text::regclass, true)", index)
            except JournalDamaged:
                is_valid = False
            if not is_valid:
                faults.append(f"PostgreSQL: the index {index} is damaged. REINDEX it.")
        return faults

    async def close(self) -> None:
        self._db.terminate()
