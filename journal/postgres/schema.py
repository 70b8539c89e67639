"""Makes the tables, or brings them up to date. Any number of processes may try at once."""

from __future__ import annotations

from importlib.resources import files
from typing import TYPE_CHECKING

import asyncpg

from journal.errors import JournalError, NoJournal, too_new
from journal.postgres.address import Address

if TYPE_CHECKING:
    from journal.postgres.link import Db

MIGRATIONS = ("format_1.sql",)
FORMAT_VERSION = len(MIGRATIONS)

# One message is one transaction. Whoever comes second waits at the lock, and finds the work done.
_MIGRATE = """
SELECT pg_advisory_xact_lock(hashtext('durable'), hashtext('{name}'));
DO $migrate$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '{name}') THEN
        CREATE SCHEMA {schema};
    END IF;
    IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = '{name}' AND tablename = 'durable_format') THEN
        CREATE TABLE {schema}.durable_format AS SELECT 0 AS version;
    END IF;
    IF (SELECT version FROM {schema}.durable_format) = {before} THEN
        {step}
        UPDATE {schema}.durable_format SET version = version + 1;
    END IF;
END $migrate$
"""


async def format_of(db: Db, address: Address, *, create: bool) -> int:
    """0 if there is no journal yet, and one may be created."""
    try:
        version: int = await db.fetchval(f'SELECT version FROM "{address.schema}".durable_format')
    except (asyncpg.UndefinedTableError, asyncpg.InvalidSchemaNameError):
        if not create:
            raise NoJournal(f"there is no journal at {address.name}") from None
        return 0
    if version > FORMAT_VERSION:
        raise too_new(address.name, version, FORMAT_VERSION)
    return version


async def prepare(db: Db, address: Address, *, create: bool) -> None:
    schema = f'"{address.schema}"'
    if (isolation := await db.fetchval("SHOW transaction_isolation")) != "read committed":
        raise JournalError(
            f"{address.name} begins transactions as {isolation}. Behind a pooler, a journal needs: "
            "ALTER ROLE ... SET default_transaction_isolation = 'read committed'"
        )
    for before in range(await format_of(db, address, create=create), FORMAT_VERSION):
        step = files(__package__).joinpath(MIGRATIONS[before]).read_text("utf-8").replace("{schema}", schema)
        try:
            await db.execute(_MIGRATE.format(name=address.schema, schema=schema, before=before, step=step))
        except (asyncpg.DuplicateTableError, asyncpg.DuplicateFunctionError) as error:
            raise JournalError(
                f"the schema {schema} of {address.name} is another program's: {error}. Name another, with ?schema="
            ) from None
