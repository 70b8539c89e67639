"""Connections that are made again when they break.

Every operation is one statement, so a frozen client holds no lock and a pooler needs no session. Each can
be sent twice without harm, since nobody knows whether one whose answer was lost has been carried out.
"""

from __future__ import annotations

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import asyncpg

from journal.errors import JournalError, damaged, disk_full
from journal.postgres.address import Address, malformed

if TYPE_CHECKING:
    Db: TypeAlias = asyncpg.Connection[asyncpg.Record]

FAULTS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
# By SQLSTATE: connection, deadlock, shutdown, too many clients, and a primary that has become a standby.
_PASSING = ("08", "40", "57", "53300", "25006")
_SESSION = """
SET default_transaction_isolation = 'read committed'; SET jit = off; SET enable_seqscan = off;
SET plan_cache_mode = force_generic_plan
"""
_chance = random.SystemRandom().random


class Unreachable(JournalError):
    """The statement may or may not have been carried out."""


class Server:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.is_pooled = False

    async def connect(self) -> Db:
        try:
            db: Db = await asyncpg.connect(
                self.address.dsn,
                timeout=self.address.connect_timeout,
                statement_cache_size=0 if self.is_pooled else 100,
                max_cached_statement_lifetime=0,
            )
        except asyncpg.ClientConfigurationError as error:
            raise self.explain(error) from None
        except (ValueError, OverflowError, IndexError) as error:
            if isinstance(error, OSError):  # a bad certificate is both
                raise
            raise malformed() from None
        if self.is_pooled:
            return db
        try:
            async with asyncio.timeout(self.address.connect_timeout):
                # A pooler makes up the process id that it greets a client with.
                if await db.execute(f"SELECT WHERE pg_backend_pid() = {db.get_server_pid()}") == "SELECT 1":
                    await db.execute(_SESSION)
                    return db
        except BaseException:
            db.terminate()
            raise
        db.terminate()
        self.is_pooled = True
        return await self.connect()

    @asynccontextmanager
    async def opening(self) -> AsyncIterator[Db]:
        """A first connection, which stays open unless the block fails."""
        try:
            db = await self.connect()
            try:
                yield db
            except BaseException:
                db.terminate()
                raise
        except FAULTS as error:
            raise self.explain(error) from None

    def explain(self, error: Exception) -> JournalError:
        name, why = self.address.name, reason(error)
        if isinstance(error, asyncpg.DiskFullError):
            return disk_full(name)
        if isinstance(error, asyncpg.DataCorruptedError | asyncpg.IndexCorruptedError):
            return damaged(name, why)
        if isinstance(error, asyncpg.InvalidPasswordError):
            why += ". Give the password in the URL, in PGPASSWORD or in ~/.pgpass."
        return JournalError(f"cannot use the journal {name}: {why}")


def reason(error: Exception) -> str:
    """The first line alone: a server's details quote the rows."""
    return str(error).partition("\n")[0] or "the server did not answer in time"


def pause_after(failures: int) -> float:
    return min(0.01 * 2.0 ** min(failures, 10), 1.0) * _chance()


class Link:
    """At most `size` connections, opened as they are needed."""

    def __init__(self, server: Server, size: int) -> None:
        self._server = server
        self._room = asyncio.Semaphore(size)
        self._idle: list[Db] = []
        self._is_closed = False

    def adopt(self, db: Db) -> None:
        self._idle.append(db)

    async def fetch(
        self,
        statement: str,
        *parameters: object,
        on_doubt: Callable[[], None] | None = None,
        timeout: float = 30,
    ) -> list[Any]:
        """`on_doubt` is called before the statement is sent again. A UniqueViolationError is the caller's."""
        failures, deadline = 0, None
        while True:
            try:
                async with self._room:
                    return await self._try(statement, parameters, timeout)
            except asyncpg.UniqueViolationError:
                raise
            except FAULTS as error:
                if not _may_pass(error):
                    raise self._server.explain(error) from None
                address = self._server.address
                deadline = deadline or time.monotonic() + address.patience
                if time.monotonic() >= deadline:
                    raise Unreachable(
                        f"the journal {address.name} has been out of reach for {address.patience:g} s: "
                        f"{reason(error)}. What was recorded is intact: resume when it is back."
                    ) from None
                if isinstance(error, TimeoutError):  # it may only be large
                    timeout *= 4
            if on_doubt:
                on_doubt()
            await asyncio.sleep(pause_after(failures := failures + 1))

    async def _try(self, statement: str, parameters: tuple[object, ...], timeout: float) -> list[Any]:
        if self._is_closed:
            raise JournalError(f"the journal {self._server.address.name} has been closed")
        while self._idle and self._idle[-1].is_closed():
            self._idle.pop()
        db = self._idle.pop() if self._idle else await self._server.connect()
        # Cutting the connection ends the wait. The driver's own timeout would wait for the server to cancel.
        cut = asyncio.get_running_loop().call_later(timeout, db.terminate)
        is_sound = False
        try:
            rows = await db.fetch(statement, *parameters)
            is_sound = True
            return rows
        except FAULTS as error:
            is_sound = not _may_pass(error)
            if asyncio.get_running_loop().time() >= cut.when() and not is_sound:
                raise TimeoutError from None
            raise
        finally:
            cut.cancel()
            if is_sound and not self._is_closed:
                self._idle.append(db)
            else:
                db.terminate()

    def close(self) -> None:
        self._is_closed = True
        while self._idle:
            self._idle.pop().terminate()


def _may_pass(error: Exception) -> bool:
    if isinstance(error, asyncpg.PostgresError):
        return str(getattr(error, "sqlstate", "")).startswith(_PASSING)
    return not isinstance(error, ValueError) or isinstance(error, OSError)
