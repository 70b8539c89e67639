"""One aiosqlite connection to a journal, in autocommit mode: opening it, asking it, and closing it."""

from __future__ import annotations

import asyncio
import sqlite3
import sys
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import aiosqlite

from journal.errors import JournalError, NoJournal, too_new
from journal.sqlite import statements as sql
from journal.sqlite.errors import FAULTS, explain, read_only
from journal.sqlite.files import (
    OpenFiles,
    beside,
    find_file,
    is_writable,
    keep_private,
    owners_folder,
    refuse_network,
    size_of,
)
from journal.sqlite.folding import fold_log
from journal.sqlite.leftovers import has_commit
from journal.sqlite.pins import JournalPins
from journal.sqlite.used import mark

BUSY_SECONDS = 30.0
_COMMITS_A_LOG = 200
"""A short log is written over in place, which syncs faster than one that grows."""
_MEASURE_AFTER = 64
_OLDEST_SQLITE = 3, 35  # for RETURNING
_WRITING, _BESIDE_WRITERS = "mode=rw", "mode=ro&readonly_shm=1"
_WITHOUT_LOCKS = f"mode=ro&vfs={'win32' if sys.platform == 'win32' else 'unix'}-none"
_TAKES_NUMBERS_FOR_NAMES = (3, 12) <= sys.version_info[:3] < (3, 12, 4)


def _bound(statement: str, parameters: tuple[object, ...]) -> Any:
    """Some Pythons warn unless `?1` is given its value by name, and an application may make warnings errors."""
    if _TAKES_NUMBERS_FOR_NAMES and "?1" in statement:
        return {str(number): value for number, value in enumerate(parameters, 1)}
    return parameters


class Database:
    def __init__(self, path: Path, connection: aiosqlite.Connection, pins: JournalPins, options: str) -> None:
        self.path = path
        self.connection = connection
        self.files = OpenFiles(path)
        self.loss = pins.loss
        self.takes_locks = options in (_WRITING, _BESIDE_WRITERS)
        self._pins = pins
        self._commits = 0
        self._unmeasured = _MEASURE_AFTER

    @classmethod
    async def open(
        cls, location: str, *, create: bool, to_inspect: bool = False, lenient: bool = False
    ) -> Database:
        """`to_inspect`, it makes and changes no file, and bears with a damaged log.

        If `lenient`, SQLite reads what it can of a file that is cut short, or whose schema is damaged.
        """
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise JournalError(
                f"a journal needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}. "
                "Use a newer build of Python, or a postgresql:// journal."
            )
        path = find_file(location, create=create)
        only_reads = to_inspect or not is_writable(path)
        if only_reads and create:
            raise read_only(path)
        if not only_reads:
            refuse_network(path)
        pins = JournalPins.join(path)
        try:
            async with AsyncExitStack() as on_failure:
                on_failure.callback(pins.leave)
                if pins.loss and not to_inspect:
                    raise pins.loss
                options = await _reading(path, pins) if only_reads else _WRITING
                uri = f"{path.as_uri()}?{options}"
                connection = await aiosqlite.connect(
                    uri, uri=True, isolation_level=None, timeout=BUSY_SECONDS
                )
                on_failure.push_async_callback(connection.close)
                if options == _WITHOUT_LOCKS:  # keeps the log's index in memory
                    await connection.executescript("PRAGMA locking_mode = EXCLUSIVE")
                if lenient:
                    await connection.executescript("PRAGMA writable_schema = ON")
                await _prepare(connection, path, only_reads)
                if not only_reads:
                    pins.hold()
                    mark(path, owners_folder(path))
                    # As a function of SQL, it takes its turn with the connection's writes.
                    await connection.create_function("fold_log", 0, partial(fold_log, uri))
                on_failure.pop_all()
        except NoJournal as empty:
            raise (pins.loss or empty) from None
        except (*FAULTS, OSError) as error:
            raise explain(error, path) from None
        return cls(path, connection, pins, options)

    async def query(self, statement: str, *parameters: object) -> list[Any]:
        try:
            fetched: Any = await self.connection.execute_fetchall(statement, _bound(statement, parameters))
        except UnicodeEncodeError as error:
            raise JournalError(f"{error.object[:80]!r} is not valid text, so no journal holds it") from None
        except FAULTS as error:
            raise explain(error, self.path) from None
        rows = list(fetched)
        fetched.clear()  # the connection's thread holds it until the next statement, and it may be a whole run
        return rows

    async def committed(self, pages: int) -> None:
        """`pages` is a rough count. Raises JournalError if they went into a file that is no longer the journal."""
        self.files.check()
        self._commits += 1
        self._unmeasured += pages
        is_due = self._commits >= _COMMITS_A_LOG
        if self._unmeasured >= _MEASURE_AFTER:  # not each time, for the reason in `OpenFiles.check`
            self._unmeasured = 0
            is_due |= size_of(beside(self.path, "wal")) > sql.LOG_BYTES
        if is_due:
            await self.fold_log()

    async def fold_log(self) -> None:
        self._commits = 0
        await self.query("SELECT fold_log()")

    async def script(self, script: str) -> None:
        try:
            await self.connection.executescript(script)
        except FAULTS as error:
            raise explain(error, self.path) from None

    async def close(self) -> None:
        try:
            if self.files.is_displaced():
                # The log goes into the file that it belongs to. SQLite would apply it to whatever has its name.
                with suppress(JournalError):
                    await self.query(sql.EMPTY_LOG)
        finally:
            self._pins.loosen()
            try:
                await self.connection.close()
            finally:
                self._pins.leave()


async def _reading(path: Path, pins: JournalPins) -> str:
    """With `mode=ro` alone, SQLite would make the log and its index, or fail where it cannot."""
    for _ in range(100):
        if pins.hold_file():
            break
        await asyncio.sleep(0.01)
    if not has_commit(path):  # SQLite would wait for such a log to settle or, without locks, delete it
        return "immutable=1"
    return _BESIDE_WRITERS if beside(path, "shm").exists() else _WITHOUT_LOCKS


async def _prepare(connection: aiosqlite.Connection, path: Path, only_reads: bool) -> None:
    [(application, version, tables, mode)] = await connection.execute_fetchall(sql.IDENTIFY)
    is_new = application == 0 and tables == 0
    if not is_new and application != sql.APPLICATION_ID:
        raise JournalError(f"{path} is not a journal: it is another program's SQLite database")
    if version > sql.FORMAT_VERSION:
        raise too_new(path, version, sql.FORMAT_VERSION)
    if is_new and only_reads:
        raise NoJournal(f"there is no journal at {path}: the file is empty")
    if is_new:
        keep_private(path)
    if mode != "wal" and not only_reads:  # also a copy from VACUUM INTO
        await _enter_wal_mode(connection, path)
    if is_new:
        await connection.executescript(sql.SCHEMA)
    await connection.executescript(sql.SESSION)


async def _enter_wal_mode(connection: aiosqlite.Connection, path: Path) -> None:
    # This switch does not wait for a lock as other statements do.
    deadline = asyncio.get_running_loop().time() + BUSY_SECONDS
    while True:
        try:
            await connection.executescript("PRAGMA auto_vacuum = INCREMENTAL")
            [(mode,)] = await connection.execute_fetchall("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            is_busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
            if not is_busy or asyncio.get_running_loop().time() > deadline:
                raise
            await asyncio.sleep(0.01)
    if mode != "wal":
        raise JournalError(f"cannot use the journal {path}: SQLite has no WAL mode on that file system")
